//! Cameras through V4L2. Listing sets nothing, so it works while a camera streams.

use std::io;

use nokhwa::utils::CameraInfo;
use v4l::capability::Flags;
use v4l::frameinterval::FrameIntervalEnum;
use v4l::framesize::FrameSizeEnum;
use v4l::io::traits::CaptureStream;
use v4l::prelude::{Device, MmapStream};
use v4l::video::Capture;
use v4l::video::capture::Parameters;
use v4l::{FourCC, Fraction, v4l_sys as sys};

use crate::data::Size;
use crate::source::camera::{Buffer, Camera, Encoding, Fault, Format, Layout, Mode, Rate};

/// What is offered of a driver that takes any size in a range, beside its largest.
const USUAL_SIZES: [[u32; 2]; 4] = [[640, 480], [1280, 720], [1920, 1080], [3840, 2160]];

impl From<io::Error> for Fault {
    fn from(cause: io::Error) -> Self {
        match cause.raw_os_error() {
            Some(libc::EBUSY) => Self::Busy,
            Some(libc::EACCES | libc::EPERM) => Self::Denied,
            Some(libc::ENODEV | libc::ENOENT | libc::EIO) => Self::Unplugged,
            Some(libc::ENOSPC) => Self::Other("its USB bus has no bandwidth left".into()),
            _ => Self::Other(format!("its driver says: {cause}")),
        }
    }
}

fn open(camera: &CameraInfo) -> io::Result<Device> {
    Device::new(camera.index().as_index().map_err(io::Error::other)? as usize)
}

/// Nothing for a node that is no camera, such as one for metadata or a video codec.
pub fn formats(camera: &CameraInfo) -> Result<Option<Vec<Format>>, Fault> {
    let device = open(camera)?;
    let can = device.query_caps()?.capabilities;
    if !can.contains(Flags::VIDEO_CAPTURE) {
        let why = "its driver has only V4L2's multi-planar interface, which kernelscope does not read";
        let is_multi_planar = can.contains(Flags::VIDEO_CAPTURE_MPLANE);
        return if is_multi_planar { Err(Fault::Other(why.into())) } else { Ok(None) };
    }
    let mut table = Vec::new();
    for code in device.enum_formats()?.into_iter().map(|format| format.fourcc) {
        table.extend(sizes(&device, code).into_iter().map(|[width, height]| Format {
            code: String::from_utf8_lossy(&code.repr).into(),
            width,
            height,
            rates: rates(&device, code, width, height),
        }));
    }
    Ok(Some(table))
}

fn sizes(device: &Device, code: FourCC) -> Vec<[u32; 2]> {
    // A capture card lists none: its size is that of the signal.
    let Ok(listed) = device.enum_framesizes(code) else {
        return Vec::from_iter(pixel_format(device).map(|format| [format.width, format.height]));
    };
    let of_entry = |entry: v4l::FrameSize| match entry.size {
        FrameSizeEnum::Discrete(size) => vec![[size.width, size.height]],
        FrameSizeEnum::Stepwise(range) => {
            let fits = |&[width, height]: &[u32; 2]| {
                (range.min_width..=range.max_width).contains(&width)
                    && (range.min_height..=range.max_height).contains(&height)
            };
            USUAL_SIZES.into_iter().filter(fits).chain([[range.max_width, range.max_height]]).collect()
        }
    };
    listed.into_iter().flat_map(of_entry).collect()
}

fn rates(device: &Device, code: FourCC, width: u32, height: u32) -> Vec<[Rate; 2]> {
    let rate = |interval: Fraction| Rate { frames: interval.denominator, seconds: interval.numerator };
    let Ok(listed) = device.enum_frameintervals(code, width, height) else {
        return vec![[device.params().map_or(Rate::USUAL, |params| rate(params.interval)); 2]];
    };
    let of_entry = |entry: v4l::FrameInterval| match entry.interval {
        FrameIntervalEnum::Discrete(interval) => [rate(interval); 2],
        FrameIntervalEnum::Stepwise(range) => [rate(range.max), rate(range.min)],
    };
    listed.into_iter().map(of_entry).collect()
}

/// The format in force. The `v4l` crate's own leaves the matrix out.
#[allow(unsafe_code)]
fn pixel_format(device: &Device) -> io::Result<sys::v4l2_pix_format> {
    // SAFETY: zeros are a valid `v4l2_format`, which is what this request fills in, and for a
    // capture queue it fills in the union's `pix`.
    unsafe {
        let mut format =
            sys::v4l2_format { type_: v4l::buffer::Type::VideoCapture as u32, ..std::mem::zeroed() };
        v4l::v4l2::ioctl(device.handle().fd(), v4l::v4l2::vidioc::VIDIOC_G_FMT, (&raw mut format).cast())?;
        Ok(format.fmt.pix)
    }
}

/// A driver may settle on another format than it was asked for, so this reads what it has.
#[allow(unsafe_code)]
fn layout(device: &Device) -> Result<Layout, Fault> {
    let format = pixel_format(device)?;
    let code = String::from_utf8_lossy(&format.pixelformat.to_le_bytes()).into_owned();
    let encoding = Encoding::named(&code).ok_or_else(|| Fault::Other(format!("its driver chose {code}")))?;
    let size = Size::new(format.width as usize, format.height as usize)
        .map_err(|cause| Fault::Other(cause.to_string()))?;
    // SAFETY: both members of the union are plain integers.
    let matrix = unsafe { format.__bindgen_anon_1.ycbcr_enc };
    Ok(Layout {
        size,
        encoding,
        stride: format.bytesperline as isize,
        is_full_range: match format.quantization {
            sys::v4l2_quantization_V4L2_QUANTIZATION_DEFAULT => {
                format.colorspace == sys::v4l2_colorspace_V4L2_COLORSPACE_JPEG
            }
            stated => stated == sys::v4l2_quantization_V4L2_QUANTIZATION_FULL_RANGE,
        },
        is_bt709: match matrix {
            sys::v4l2_ycbcr_encoding_V4L2_YCBCR_ENC_DEFAULT => {
                format.colorspace == sys::v4l2_colorspace_V4L2_COLORSPACE_REC709
            }
            stated => stated == sys::v4l2_ycbcr_encoding_V4L2_YCBCR_ENC_709,
        },
    })
}

pub struct Stream {
    buffers: MmapStream<'static>,
    layout: Layout,
}

pub fn start(camera: &CameraInfo, format: &Format, mode: Mode) -> Result<Stream, Fault> {
    let device = open(camera)?;
    let code = FourCC::new(format.code.as_bytes().first_chunk().unwrap_or(&[0; 4]));
    device.set_format(&v4l::Format::new(format.width, format.height, code))?;
    // A driver with one fixed rate refuses to be told it. The rate on show is the measured one.
    let _ = device.set_params(&Parameters::new(Fraction::new(mode.rate.seconds, mode.rate.frames)));
    Ok(Stream {
        layout: layout(&device)?,
        buffers: MmapStream::new(&device, v4l::buffer::Type::VideoCapture)?,
    })
}

impl Camera for Stream {
    fn capture(&mut self) -> Result<Buffer, Fault> {
        let (mapped, about) = self.buffers.next()?;
        let is_damaged = about.flags.contains(v4l::buffer::Flags::ERROR);
        let used = if is_damaged { 0 } else { mapped.len().min(about.bytesused as usize) };
        Ok(Buffer { layout: self.layout, bytes: mapped[..used].to_vec() })
    }
}

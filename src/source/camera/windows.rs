//! Cameras through Media Foundation.

#![allow(unsafe_code)]

use nokhwa::utils::CameraInfo;
use windows::Win32::Foundation::{
    E_ACCESSDENIED, ERROR_BUSY, ERROR_DEVICE_NOT_CONNECTED, ERROR_DEVICE_REMOVED, ERROR_SHARING_VIOLATION,
};
use windows::Win32::Media::MediaFoundation::*;
use windows::Win32::System::Com::{COINIT_MULTITHREADED, CoInitializeEx};
use windows::core::{Error, GUID, HSTRING};

use crate::data::Size;
use crate::source::camera::{Buffer, Camera, Encoding, Fault, Format, Layout, Mode, Rate};

const VIDEO: u32 = MF_SOURCE_READER_FIRST_VIDEO_STREAM.0 as u32;

/// By code, since the words are in the user's language.
impl From<Error> for Fault {
    fn from(cause: Error) -> Self {
        let busy = [
            MF_E_HW_MFT_FAILED_START_STREAMING,
            MF_E_VIDEO_RECORDING_DEVICE_PREEMPTED,
            MF_E_VIDEO_DEVICE_LOCKED,
            ERROR_SHARING_VIOLATION.into(),
            ERROR_BUSY.into(),
        ];
        let unplugged = [
            MF_E_VIDEO_RECORDING_DEVICE_INVALIDATED,
            ERROR_DEVICE_NOT_CONNECTED.into(),
            ERROR_DEVICE_REMOVED.into(),
        ];
        match cause.code() {
            E_ACCESSDENIED => Self::Denied,
            code if busy.contains(&code) => Self::Busy,
            code if unplugged.contains(&code) => Self::Unplugged,
            _ => Self::Other(format!("Windows says: {cause}")),
        }
    }
}

fn attributes() -> windows::core::Result<IMFAttributes> {
    let mut made = None;
    // SAFETY: the pointer is to a live local.
    unsafe { MFCreateAttributes(&mut made, 2) }?;
    made.ok_or_else(Error::empty)
}

/// Dropping the reader shuts the camera down.
fn open(camera: &CameraInfo) -> windows::core::Result<IMFSourceReader> {
    // SAFETY: every argument outlives its call, and nokhwa's search has started Media Foundation.
    unsafe {
        // This fails only on a thread that has joined COM already.
        let _ = CoInitializeEx(None, COINIT_MULTITHREADED);
        let device = attributes()?;
        device
            .SetGUID(&MF_DEVSOURCE_ATTRIBUTE_SOURCE_TYPE, &MF_DEVSOURCE_ATTRIBUTE_SOURCE_TYPE_VIDCAP_GUID)?;
        device.SetString(
            &MF_DEVSOURCE_ATTRIBUTE_SOURCE_TYPE_VIDCAP_SYMBOLIC_LINK,
            &HSTRING::from(camera.misc()),
        )?;
        let options = attributes()?;
        options.SetUINT32(&MF_READWRITE_DISABLE_CONVERTERS, 1)?;
        MFCreateSourceReaderFromMediaSource(&MFCreateDeviceSource(&device)?, &options)
    }
}

/// An attribute that packs two numbers, such as a size or a rate. Zeros if it is not set.
fn pair(kind: &IMFMediaType, key: &GUID) -> [u32; 2] {
    // SAFETY: the key outlives the call.
    let packed = unsafe { kind.GetUINT64(key) }.unwrap_or(0);
    [(packed >> 32) as u32, packed as u32]
}

fn number(kind: &IMFMediaType, key: &GUID) -> Option<i32> {
    // SAFETY: the key outlives the call.
    unsafe { kind.GetUINT32(key) }.ok().map(u32::cast_signed)
}

fn format_of(kind: &IMFMediaType) -> Format {
    // SAFETY: the key outlives the call.
    let subtype = unsafe { kind.GetGUID(&MF_MT_SUBTYPE) }.unwrap_or_default();
    // These have numbers where the others have letters.
    let unlettered = [
        (MFVideoFormat_RGB24, "BGR3"),
        (MFVideoFormat_RGB32, "BGRA"),
        (MFVideoFormat_ARGB32, "BGRA"),
        (MFVideoFormat_L8, "GREY"),
    ];
    let code = match unlettered.iter().find(|(known, _)| *known == subtype) {
        Some((_, code)) => code.to_string(),
        None => subtype.data1.to_le_bytes().escape_ascii().to_string(),
    };
    let [width, height] = pair(kind, &MF_MT_FRAME_SIZE);
    let [frames, seconds] = pair(kind, &MF_MT_FRAME_RATE);
    Format { code, width, height, rates: vec![[Rate { frames, seconds }; 2]] }
}

fn layout_of(kind: &IMFMediaType) -> Result<Layout, Fault> {
    let Format { code, width, height, .. } = format_of(kind);
    let encoding = Encoding::named(&code).ok_or_else(|| Fault::Other(format!("its driver chose {code}")))?;
    let size = Size::new(width as usize, height as usize).map_err(|cause| Fault::Other(cause.to_string()))?;
    // Without a stride, RGB lies as in a bitmap: the bottom row first, and each a multiple of 4 bytes.
    let unstated = match encoding {
        Encoding::Bgr => -(3 * width).next_multiple_of(4).cast_signed(),
        Encoding::Bgrx => -(4 * width).cast_signed(),
        _ => 0,
    };
    Ok(Layout {
        size,
        encoding,
        stride: number(kind, &MF_MT_DEFAULT_STRIDE).unwrap_or(unstated) as isize,
        is_full_range: number(kind, &MF_MT_VIDEO_NOMINAL_RANGE) == Some(MFNominalRange_0_255.0),
        is_bt709: number(kind, &MF_MT_YUV_MATRIX) == Some(MFVideoTransferMatrix_BT709.0),
    })
}

pub fn formats(camera: &CameraInfo) -> Result<Option<Vec<Format>>, Fault> {
    let reader = open(camera)?;
    // SAFETY: an index past the end is an error, which ends the list.
    let kinds = (0..).map_while(|row| unsafe { reader.GetNativeMediaType(VIDEO, row) }.ok());
    Ok(Some(kinds.map(|kind| format_of(&kind)).collect()))
}

pub struct Stream(IMFSourceReader);

pub fn start(camera: &CameraInfo, _: &Format, mode: Mode) -> Result<Stream, Fault> {
    let reader = open(camera)?;
    // SAFETY: the media type outlives the call that takes it.
    unsafe {
        reader.SetStreamSelection(MF_SOURCE_READER_ALL_STREAMS.0 as u32, false)?;
        reader.SetStreamSelection(VIDEO, true)?;
        reader.SetCurrentMediaType(VIDEO, None, &reader.GetNativeMediaType(VIDEO, mode.row as u32)?)?;
    }
    Ok(Stream(reader))
}

impl Stream {
    fn next_sample(&self) -> Result<IMFSample, Fault> {
        loop {
            let (mut flags, mut sample) = (0, None);
            // SAFETY: both pointers are to live locals.
            unsafe { self.0.ReadSample(VIDEO, 0, None, Some(&mut flags), None, Some(&mut sample)) }?;
            let has_ended =
                flags.cast_signed() & (MF_SOURCE_READERF_ENDOFSTREAM.0 | MF_SOURCE_READERF_ERROR.0) != 0;
            match sample {
                Some(sample) => return Ok(sample),
                None if has_ended => return Err(Fault::Unplugged),
                None => {}
            }
        }
    }
}

fn bytes_of(sample: &IMFSample) -> windows::core::Result<Vec<u8>> {
    let (mut start, mut length) = (std::ptr::null_mut(), 0);
    // SAFETY: between `Lock` and `Unlock`, `start` is null or points to `length` bytes.
    unsafe {
        let buffer = sample.ConvertToContiguousBuffer()?;
        buffer.Lock(&mut start, None, Some(&mut length))?;
        let bytes = if start.is_null() {
            Vec::new()
        } else {
            std::slice::from_raw_parts(start, length as usize).to_vec()
        };
        buffer.Unlock().map(|()| bytes)
    }
}

impl Camera for Stream {
    fn capture(&mut self) -> Result<Buffer, Fault> {
        let bytes = bytes_of(&self.next_sample()?)?;
        // SAFETY: it takes no pointer. It is asked each time, since a driver may change the type with any sample.
        let kind = unsafe { self.0.GetCurrentMediaType(VIDEO) }?;
        Ok(Buffer { layout: layout_of(&kind)?, bytes })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn media_type(subtype: GUID, numbers: &[(GUID, i32)]) -> IMFMediaType {
        // SAFETY: every argument outlives its call.
        unsafe {
            let kind = MFCreateMediaType().unwrap();
            kind.SetGUID(&MF_MT_SUBTYPE, &subtype).unwrap();
            kind.SetUINT64(&MF_MT_FRAME_SIZE, 642 << 32 | 480).unwrap();
            kind.SetUINT64(&MF_MT_FRAME_RATE, 30_000 << 32 | 1001).unwrap();
            numbers.iter().for_each(|(key, value)| kind.SetUINT32(key, value.cast_unsigned()).unwrap());
            kind
        }
    }

    #[test]
    fn a_media_type_gives_its_rate_range_matrix_and_order_of_rows() {
        let stated = [
            (MF_MT_VIDEO_NOMINAL_RANGE, MFNominalRange_0_255.0),
            (MF_MT_YUV_MATRIX, MFVideoTransferMatrix_BT709.0),
        ];
        let nv12 = media_type(MFVideoFormat_NV12, &stated);
        assert_eq!(
            crate::source::camera::modes(&[format_of(&nv12)]).unwrap()[0].to_string(),
            "642x480/29.97/nv12"
        );
        let plain = |encoding| Layout::plain(Size { width: 642, height: 480 }, encoding);
        assert_eq!(
            layout_of(&nv12),
            Ok(Layout { is_full_range: true, is_bt709: true, ..plain(Encoding::Nv12) })
        );
        assert_eq!(layout_of(&media_type(MFVideoFormat_YUY2, &[])), Ok(plain(Encoding::Yuyv)));
        let stride = |numbers| layout_of(&media_type(MFVideoFormat_RGB24, numbers)).unwrap().stride;
        assert_eq!([stride(&[]), stride(&[(MF_MT_DEFAULT_STRIDE, 1984)])], [-1928, 1984]);
    }

    #[test]
    fn a_fault_is_known_by_its_code() {
        let fault = |code: u32| Fault::from(Error::from_hresult(windows::core::HRESULT(code.cast_signed())));
        assert_eq!(
            [0x8007_0005, 0xC00D_3704, 0xC00D_3EA2].map(fault),
            [Fault::Denied, Fault::Busy, Fault::Unplugged]
        );
    }
}

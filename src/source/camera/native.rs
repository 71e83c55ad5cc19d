//! Real cameras, through nokhwa.

use nokhwa::utils::{
    ApiBackend, CameraFormat, CameraIndex, FrameFormat, RequestedFormat, RequestedFormatType, Resolution,
};

use super::{Camera, Encoding, Fault, Listed, Mode};
use crate::data::Size;
use crate::error::{Error, contain};

const ENCODINGS: [(FrameFormat, Encoding); 6] = [
    (FrameFormat::MJPEG, Encoding::Mjpeg),
    (FrameFormat::YUYV, Encoding::Yuyv),
    (FrameFormat::NV12, Encoding::Nv12),
    (FrameFormat::RAWRGB, Encoding::Rgb),
    (FrameFormat::RAWBGR, Encoding::Bgr),
    (FrameFormat::GRAY, Encoding::Grey),
];

struct Found {
    index: CameraIndex,
    name: String,
    modes: Result<Vec<Mode>, Fault>,
}

/// In the order that `camera:N` counts them.
pub fn list() -> Vec<Listed> {
    let found = contain("the camera driver", || Ok(find())).unwrap_or_default();
    let listed = |found: Found| Listed {
        name: found.name,
        modes: found.modes.iter().flatten().map(Mode::to_string).collect(),
    };
    found.into_iter().map(listed).collect()
}

/// A node without modes only carries metadata. One that is busy or denied stays, to be explained.
fn find() -> Vec<Found> {
    let mut all = nokhwa::query(ApiBackend::Auto).unwrap_or_default();
    all.sort_by_key(|camera| camera.index().as_index().ok());
    let found = all.into_iter().map(|camera| Found {
        modes: modes(camera.index()),
        index: camera.index().clone(),
        name: camera.human_name(),
    });
    found
        .filter(|found| {
            found
                .modes
                .as_ref()
                .map_or_else(|fault| matches!(fault, Fault::Busy | Fault::Denied), |modes| !modes.is_empty())
        })
        .collect()
}

fn connect(index: &CameraIndex, wanted: RequestedFormatType) -> Result<nokhwa::Camera, Fault> {
    #[cfg(target_os = "linux")]
    super::v4l2::leave_fractional_rate(index);
    let formats = ENCODINGS.map(|(format, _)| format);
    nokhwa::Camera::new(index.clone(), RequestedFormat::with_formats(wanted, &formats)).map_err(classify)
}

fn modes(index: &CameraIndex) -> Result<Vec<Mode>, Fault> {
    let formats = connect(index, RequestedFormatType::None)?.compatible_camera_formats().map_err(classify)?;
    let mut modes: Vec<Mode> = formats.into_iter().filter_map(mode_of).collect();
    #[cfg(target_os = "linux")]
    super::v4l2::keep_true_modes(index, &mut modes);
    modes.sort_by_key(Mode::rank);
    modes.dedup();
    Ok(modes)
}

fn mode_of(format: CameraFormat) -> Option<Mode> {
    let encoding = ENCODINGS.iter().find(|(known, _)| *known == format.format())?.1;
    Some(Mode {
        size: Size::new(format.width() as usize, format.height() as usize).ok()?,
        rate: format.frame_rate(),
        encoding,
    })
}

/// nokhwa has only the system's own words for a cause.
fn classify(cause: impl ToString) -> Fault {
    let text = cause.to_string();
    let says = |words: &[&str]| words.iter().any(|word| text.to_lowercase().contains(word));
    match () {
        () if says(&["busy", "in use", "0xc00d3704"]) => Fault::Busy,
        () if says(&["denied", "not permitted", "not authorized"]) => Fault::Denied,
        () if says(&["no such device", "invalidated", "disconnected", "input/output error"]) => {
            Fault::Unplugged
        }
        () => Fault::Other(format!("the camera failed: {text}")),
    }
}

pub struct Native {
    camera: nokhwa::Camera,
    mode: Mode,
}

pub fn open(which: &str) -> Result<Native, Fault> {
    ask_permission()?;
    let (which, wanted_mode) = which.rsplit_once('@').unwrap_or((which, ""));
    let all = find();
    let chosen = match which.parse::<usize>() {
        Ok(number) => all.get(number),
        Err(_) => all.iter().find(|found| found.name.to_lowercase().contains(&which.to_lowercase())),
    };
    let Some(Found { index, modes, .. }) = chosen else {
        let known = all.iter().enumerate().map(|(number, found)| format!("{number} ({})", found.name));
        return Err(if all.is_empty() {
            why_none()
        } else {
            Fault::Other(Error::unknown("camera", which, known).to_string())
        });
    };
    let modes = modes.clone()?;
    let mut fault = Fault::Other(
        Error::unknown("camera mode", wanted_mode, modes.iter().map(Mode::to_string)).to_string(),
    );
    for mode in modes.into_iter().filter(|mode| mode.to_string().contains(&wanted_mode.to_lowercase())) {
        match start(index, mode) {
            Err(other @ Fault::Other(_)) => fault = other,
            settled => return settled,
        }
    }
    Err(fault)
}

fn start(index: &CameraIndex, mode: Mode) -> Result<Native, Fault> {
    let format = ENCODINGS
        .iter()
        .find(|(_, known)| *known == mode.encoding)
        .map_or(FrameFormat::MJPEG, |(format, _)| *format);
    let exact = CameraFormat::new(
        Resolution::new(mode.size.width as u32, mode.size.height as u32),
        format,
        mode.rate,
    );
    let mut camera = connect(index, RequestedFormatType::Exact(exact))?;
    camera.open_stream().map_err(classify)?;
    Ok(Native { mode: mode_of(camera.camera_format()).unwrap_or(mode), camera })
}

/// A Linux camera that this user may not open is not listed at all.
fn why_none() -> Fault {
    let denied = |number| {
        std::fs::File::open(format!("/dev/video{number}"))
            .is_err_and(|cause| cause.kind() == std::io::ErrorKind::PermissionDenied)
    };
    if (0..16).any(denied) { Fault::Denied } else { Fault::Absent }
}

/// macOS asks the user and calls back; elsewhere the answer comes at once.
fn ask_permission() -> Result<(), Fault> {
    let (answer, answered) = std::sync::mpsc::channel();
    nokhwa::nokhwa_initialize(move |granted| answer.send(granted).unwrap_or(()));
    if answered.recv().unwrap_or(true) { Ok(()) } else { Err(Fault::Denied) }
}

impl Camera for Native {
    fn mode(&self) -> Mode {
        self.mode
    }

    fn capture(&mut self) -> Result<Vec<u8>, Fault> {
        self.camera.frame_raw().map(Into::into).map_err(classify)
    }
}

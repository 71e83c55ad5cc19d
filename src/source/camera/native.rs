//! Real cameras. nokhwa finds them and asks for permission. Their formats and frames come from the
//! system's own interface, since nokhwa drops fractional rates, strides, colour ranges and error codes.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

use nokhwa::utils::{ApiBackend, CameraInfo};

use super::choice::{Cameras, Found};
use super::{Camera, Fault, Format, Listed, Opening, modes};
use crate::error::{Result, contain};

pub fn list() -> Result<Vec<Listed>> {
    contain("the camera driver", || Ok(find()?.listed()))
}

/// Each camera with its table of formats, in which a mode names its row.
fn find() -> Result<Cameras<(CameraInfo, Vec<Format>)>, Fault> {
    let mut all = nokhwa::query(ApiBackend::Auto)
        .map_err(|cause| Fault::Other(format!("the system cannot list its cameras: {cause}")))?;
    all.sort_by_key(|camera| camera.index().as_index().ok());
    let found = all.into_iter().filter_map(|camera| {
        let table = system::formats(&camera).transpose()?;
        let modes = table.as_deref().map_err(Fault::clone).and_then(modes);
        Some(Found { name: camera.human_name(), address: (camera, table.unwrap_or_default()), modes })
    });
    Ok(Cameras::new(found.collect()))
}

pub fn open(which: &str, opening: &Opening) -> Result<impl Camera + use<>, Fault> {
    if !nokhwa::nokhwa_check() && !opening.while_asking(ask_permission) {
        return Err(Fault::Denied);
    }
    let cameras = find()?;
    let ((camera, table), modes) = cameras.choose(which)?;
    if which.is_empty()
        && let Some(reasons) = cameras.passed_over()
    {
        opening.remark(format!("passed over {reasons}"));
    }
    let mut first_refusal = None;
    for mode in modes {
        // Most drivers refuse a mode only when its first frame is due.
        let started = system::start(camera, &table[mode.row], mode);
        match started.and_then(|mut stream| stream.capture().map(|_| stream)) {
            Ok(stream) => {
                if let Some(refusal) = first_refusal {
                    opening.remark(format!("{refusal}, so it runs at {mode}"));
                }
                return Ok(stream);
            }
            Err(Fault::Other(why)) => {
                _ = first_refusal.get_or_insert(format!("the camera refused {mode} ({why})"))
            }
            Err(settled) => return Err(settled),
        }
    }
    Err(first_refusal.map_or(Fault::Stalled, Fault::Other))
}

/// macOS asks the user, and calls back with the answer.
fn ask_permission() -> bool {
    let (answer, answered) = std::sync::mpsc::channel();
    nokhwa::nokhwa_initialize(move |granted| answer.send(granted).unwrap_or(()));
    answered.recv().unwrap_or(false)
}

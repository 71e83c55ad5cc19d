//! Keeps fractional frame rates away from nokhwa on Linux. It lists 12.5 a second as 25, and then
//! cannot open a camera that has been left at that rate.

use nokhwa::utils::CameraIndex;
use v4l::frameinterval::FrameIntervalEnum;
use v4l::video::Capture;
use v4l::video::capture::Parameters;
use v4l::{Device, FourCC};

use super::{Encoding, Mode};

fn open(index: &CameraIndex) -> Option<Device> {
    Device::new(index.as_index().ok()? as usize).ok()
}

/// Nothing where the driver gives a range, or no answer.
fn whole_rates(device: &Device, code: FourCC, width: u32, height: u32) -> Option<Vec<u32>> {
    let intervals =
        device.enum_frameintervals(code, width, height).ok()?.into_iter().map(|found| match found.interval {
            FrameIntervalEnum::Discrete(seconds) => {
                Some((seconds.numerator == 1).then_some(seconds.denominator))
            }
            FrameIntervalEnum::Stepwise(_) => None,
        });
    Some(intervals.collect::<Option<Vec<_>>>()?.into_iter().flatten().collect())
}

pub fn leave_fractional_rate(index: &CameraIndex) -> Option<()> {
    let device =
        open(index).filter(|device| device.params().is_ok_and(|params| params.interval.numerator != 1))?;
    let format = device.format().ok()?;
    let rate = whole_rates(&device, format.fourcc, format.width, format.height)?.into_iter().max()?;
    device.set_params(&Parameters::with_fps(rate)).ok().map(drop)
}

pub fn keep_true_modes(index: &CameraIndex, modes: &mut Vec<Mode>) {
    let Some(device) = open(index) else { return };
    modes.retain(|mode| {
        let code = match mode.encoding {
            Encoding::Yuyv => b"YUYV",
            Encoding::Nv12 => b"NV12",
            Encoding::Mjpeg => b"MJPG",
            Encoding::Rgb => b"RGB3",
            Encoding::Bgr => b"BGR3",
            Encoding::Grey => b"GREY",
        };
        whole_rates(&device, FourCC::new(code), mode.size.width as u32, mode.size.height as u32)
            .is_none_or(|rates| rates.contains(&mode.rate))
    });
}

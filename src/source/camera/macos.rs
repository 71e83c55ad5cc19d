//! Cameras through AVFoundation, which converts every frame to BGRA by the camera's own matrix and range.

#![allow(unsafe_code)]

use std::panic::AssertUnwindSafe;
use std::time::{Duration, Instant};

use dispatch2::DispatchQueue;
use nokhwa::utils::CameraInfo;
use objc2::rc::{Retained, autoreleasepool};
use objc2::runtime::{AnyObject, NSObject, NSObjectProtocol, ProtocolObject};
use objc2::{AllocAnyThread, DefinedClass, define_class, msg_send};
use objc2_av_foundation::{
    AVCaptureConnection, AVCaptureDevice, AVCaptureDeviceFormat, AVCaptureDeviceInput, AVCaptureOutput,
    AVCaptureSession, AVCaptureVideoDataOutput, AVCaptureVideoDataOutputSampleBufferDelegate, AVError,
};
use objc2_core_media::{CMSampleBuffer, CMTime, CMVideoFormatDescriptionGetDimensions};
use objc2_core_video::*;
use objc2_foundation::{NSDictionary, NSError, NSNumber, NSString};

use crate::data::Size;
use crate::mailbox::Mailbox;
use crate::source::camera::{Buffer, Camera, Encoding, Fault, Format, Layout, Mode, Rate, STALL};

/// How often a camera that sends nothing is asked whether it is still there.
const POLL: Duration = Duration::from_millis(200);

impl From<Retained<NSError>> for Fault {
    fn from(cause: Retained<NSError>) -> Self {
        match AVError(cause.code()) {
            AVError::DeviceInUseByAnotherApplication
            | AVError::DeviceAlreadyUsedByAnotherSession
            | AVError::DeviceLockedForConfigurationByAnotherProcess => Self::Busy,
            AVError::ApplicationIsNotAuthorizedToUseDevice => Self::Denied,
            AVError::DeviceNotConnected | AVError::DeviceWasDisconnected => Self::Unplugged,
            _ => Self::Other(format!("macOS says: {}", cause.localizedDescription())),
        }
    }
}

/// A driver refuses a setting with an exception, which would otherwise abort the process.
fn catching<T>(work: impl FnOnce() -> Result<T, Fault>) -> Result<T, Fault> {
    autoreleasepool(|_| objc2::exception::catch(AssertUnwindSafe(work))).unwrap_or_else(|raised| {
        Err(Fault::Other(raised.map_or("macOS refused".into(), |raised| format!("macOS says: {raised}"))))
    })
}

fn open(camera: &CameraInfo) -> Result<Retained<AVCaptureDevice>, Fault> {
    // SAFETY: any string will do, and the device is retained.
    unsafe {
        let device = AVCaptureDevice::deviceWithUniqueID(&NSString::from_str(&camera.misc()))
            .ok_or(Fault::Unplugged)?;
        if device.isSuspended() {
            return Err(Fault::Other("it is suspended, as it is under a closed lid".into()));
        }
        Ok(device)
    }
}

fn format_of(format: &AVCaptureDeviceFormat) -> Format {
    let rate = |duration: CMTime| Rate {
        frames: duration.timescale.try_into().unwrap_or(0),
        seconds: duration.value.try_into().unwrap_or(0),
    };
    // SAFETY: these only read from retained objects. A description that is not of video has size 0.
    unsafe {
        let description = format.formatDescription();
        let size = CMVideoFormatDescriptionGetDimensions(&description);
        let ranges = format.videoSupportedFrameRateRanges().to_vec();
        Format {
            code: match description.media_sub_type() {
                // These have numbers where the others have letters, and arrive as BGRA like them.
                code if [kCVPixelFormatType_24RGB, kCVPixelFormatType_32ARGB].contains(&code) => {
                    "BGRA".into()
                }
                code => code.to_be_bytes().escape_ascii().to_string(),
            },
            width: size.width.try_into().unwrap_or(0),
            height: size.height.try_into().unwrap_or(0),
            rates: ranges
                .iter()
                .map(|range| [range.maxFrameDuration(), range.minFrameDuration()].map(rate))
                .collect(),
        }
    }
}

pub fn formats(camera: &CameraInfo) -> Result<Option<Vec<Format>>, Fault> {
    catching(|| {
        // SAFETY: it only reads from the retained device.
        let formats = unsafe { open(camera)?.formats() };
        Ok(Some(formats.to_vec().iter().map(|format| format_of(format)).collect()))
    })
}

fn buffer_of(sample: &CMSampleBuffer) -> Option<Buffer> {
    // SAFETY: the sample is alive during the delegate's call.
    let pixels = unsafe { sample.image_buffer() }
        .filter(|pixels| CVPixelBufferGetPixelFormatType(pixels) == kCVPixelFormatType_32BGRA)?;
    let size = Size::new(CVPixelBufferGetWidth(&pixels), CVPixelBufferGetHeight(&pixels)).ok()?;
    let stride = CVPixelBufferGetBytesPerRow(&pixels);
    // SAFETY: while it is locked, a buffer of one plane has `stride` bytes for each row at its base address.
    let bytes = unsafe {
        if CVPixelBufferLockBaseAddress(&pixels, CVPixelBufferLockFlags::ReadOnly) != kCVReturnSuccess {
            return None;
        }
        let start = CVPixelBufferGetBaseAddress(&pixels).cast::<u8>();
        let bytes =
            (!start.is_null()).then(|| std::slice::from_raw_parts(start, stride * size.height).to_vec());
        CVPixelBufferUnlockBaseAddress(&pixels, CVPixelBufferLockFlags::ReadOnly);
        bytes?
    };
    Some(Buffer { layout: Layout { stride: stride as isize, ..Layout::plain(size, Encoding::Bgrx) }, bytes })
}

define_class!(
    /// Keeps the newest frame only, so that none pile up behind a slow reader.
    // SAFETY: `NSObject` asks nothing of a subclass, and this one has no `Drop`.
    #[unsafe(super(NSObject))]
    #[ivars = Mailbox<Buffer>]
    struct Receiver;

    // SAFETY: `NSObject` has all of the protocol's methods.
    unsafe impl NSObjectProtocol for Receiver {}

    // SAFETY: the method has the protocol's signature, and a mailbox may be used from any thread.
    unsafe impl AVCaptureVideoDataOutputSampleBufferDelegate for Receiver {
        #[unsafe(method(captureOutput:didOutputSampleBuffer:fromConnection:))]
        fn receive(&self, _output: &AVCaptureOutput, sample: &CMSampleBuffer, _connection: &AVCaptureConnection) {
            if let Some(buffer) = buffer_of(sample) {
                self.ivars().put(buffer);
            }
        }
    }
);

pub struct Stream {
    device: Retained<AVCaptureDevice>,
    session: Retained<AVCaptureSession>,
    output: Retained<AVCaptureVideoDataOutput>,
    receiver: Retained<Receiver>,
}

pub fn start(camera: &CameraInfo, format: &Format, mode: Mode) -> Result<Stream, Fault> {
    let stream = catching(|| Stream::connect(open(camera)?, format))?;
    // SAFETY: it takes no argument. Unless the lock is held until the session runs, that picks a format of its own.
    unsafe { stream.device.lockForConfiguration() }?;
    let started = catching(|| stream.run(mode));
    // SAFETY: it was locked above.
    unsafe { stream.device.unlockForConfiguration() };
    started.map(|()| stream)
}

impl Stream {
    fn connect(device: Retained<AVCaptureDevice>, format: &Format) -> Result<Self, Fault> {
        let numbers = [kCVPixelFormatType_32BGRA, format.width, format.height].map(NSNumber::new_u32);
        let values = numbers.each_ref().map(|number| -> &AnyObject { number });
        // SAFETY: a `CFString` is an `NSString`, each setting is a number as it should be, the queue is
        // serial, and the receiver outlives its use as the delegate.
        unsafe {
            let keys = [kCVPixelBufferPixelFormatTypeKey, kCVPixelBufferWidthKey, kCVPixelBufferHeightKey]
                .map(|key| &*std::ptr::from_ref(key).cast::<NSString>());
            let input = AVCaptureDeviceInput::deviceInputWithDevice_error(&device)?;
            let receiver: Retained<Receiver> =
                msg_send![super(Receiver::alloc().set_ivars(Mailbox::default())), init];
            let stream = Self {
                device,
                session: AVCaptureSession::new(),
                output: AVCaptureVideoDataOutput::new(),
                receiver,
            };
            let delegate = ProtocolObject::from_ref(&*stream.receiver);
            stream
                .output
                .setSampleBufferDelegate_queue(Some(delegate), Some(&DispatchQueue::new("camera", None)));
            stream.output.setVideoSettings(Some(&NSDictionary::from_slices(&keys, &values)));
            stream.session.addInput(&input);
            stream.session.addOutput(&stream.output);
            Ok(stream)
        }
    }

    fn run(&self, mode: Mode) -> Result<(), Fault> {
        // SAFETY: the device is locked for configuration, and the format is one of its own.
        unsafe {
            self.device
                .setActiveFormat(self.device.formats().to_vec().get(mode.row).ok_or(Fault::Unplugged)?);
            let duration = CMTime::new(mode.rate.seconds.into(), mode.rate.frames.cast_signed());
            // A virtual camera may refuse any rate, and then runs at its own.
            let _ = catching(|| {
                self.device.setActiveVideoMinFrameDuration(duration);
                self.device.setActiveVideoMaxFrameDuration(duration);
                Ok(())
            });
            self.session.startRunning();
            self.session
                .isRunning()
                .then_some(())
                .ok_or_else(|| Fault::Other("its session did not start".into()))
        }
    }
}

impl Camera for Stream {
    fn capture(&mut self) -> Result<Buffer, Fault> {
        let start = Instant::now();
        while start.elapsed() < STALL {
            if let Some(buffer) = self.receiver.ivars().wait(POLL) {
                return Ok(buffer);
            }
            // SAFETY: it only reads from the retained device.
            if !unsafe { self.device.isConnected() } {
                return Err(Fault::Unplugged);
            }
        }
        Err(Fault::Stalled)
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: both objects are retained, and no delegate goes with no queue.
        let _ = catching(|| unsafe {
            self.session.stopRunning();
            self.output.setSampleBufferDelegate_queue(None, None);
            Ok(())
        });
    }
}

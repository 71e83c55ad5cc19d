//! Arrays, frames and parameters: what every other layer passes around.

mod aligned;
mod array;
mod depth;
mod frame;
mod job;
mod kind;
pub mod npy;
mod params;
mod picks;
mod picture;
mod resample;
mod samples;
mod task;
mod yuv;

pub use aligned::release_spare_memory;
pub use array::{Array, DType, Element, POISON, Plane};
pub use depth::DEPTHS;
pub use frame::{Arrival, Cutout, Frame, Mask, NamedArrays, Needs, Partner, STILL_OFFSET, Size};
pub use job::{Fence, Job, Leeway, ListUsage, OutputMut, Outputs};
pub use kind::PixelKind;
pub use params::{FromParam, LARGEST_WHOLE, ParamKind, ParamSpec, Params, Value};
pub use picks::{FrameName, FrameRange, Length, Picks};
pub use picture::Picture;
pub use resample::{Resampling, resample};
pub use task::{OutputSpec, Task, TaskMessage};
pub use yuv::{Component, Yuv};

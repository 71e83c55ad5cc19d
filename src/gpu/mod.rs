//! Compute through wgpu: the device, WGSL loading, transfers and timestamps.

mod binding;
mod device;
mod expression;
mod header;
mod pipeline;
mod plan;
mod program;
mod resource;
mod shader;
mod sweep;
mod timer;

pub use device::{AdapterSummary, Gpu, GpuChoice, INSTALL_ADVICE, adapters};
pub use expression::evaluate;
pub use program::Program;
pub use shader::{Shader, ShaderOptions};

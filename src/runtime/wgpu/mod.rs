//! Compute shaders in WGSL, GLSL and SPIR-V, through wgpu: the device, bindings, transfers and timestamps.

mod adapter;
mod binding;
mod code;
mod device;
mod dispatch;
mod glslang;
mod interface;
mod kernel;
mod layout;
mod memory;
mod pipeline;
mod plan;
mod program;
mod resource;
mod sampler;
mod shader;
mod smoke_test;
mod source;
mod spirv;
mod targets;
mod texels;
mod texture;
mod timer;
mod values;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

pub use adapter::{AdapterSummary, GpuChoice, adapters, preference};
pub use device::Gpu;
pub use shader::{Shader, ShaderOptions};
pub use source::Source;

use self::code::ShaderCode;
use super::worker::Channel;
use super::{Ceiling, Code, Host, Processor, Runtime};
use crate::data::{Array, DType, Job, OutputSpec, Outputs, Params, Size, Task};
use crate::error::Result;

/// The runtime of shaders.
pub struct Wgsl;

impl Runtime for Wgsl {
    fn name(&self) -> &'static str {
        "wgsl"
    }

    fn processor(&self) -> Processor {
        Processor::Gpu
    }

    fn file_kind(&self) -> Option<&'static str> {
        Some("a shader (.wgsl, .comp, .glsl or .spv)")
    }

    fn claims(&self, path: &Path) -> bool {
        source::Language::of(path).is_some()
    }

    fn needs_permission(&self) -> bool {
        false
    }

    fn open(&self, path: &Path, common: &'static str) -> Result<Arc<dyn Code>> {
        Ok(Arc::new(ShaderCode::new(Shader::parse(Source::read(path)?, common)?, common)))
    }

    /// It moves as many bytes as the job: half of them in, and half out.
    fn ceiling(&self, task: &Task, want: &Outputs, _: bool) -> Ceiling {
        const NAME: &str = "gpu-copy";
        let quads = (task.bytes_moved(want) / 32).max(1);
        let job = Job::new(Size { width: 1, height: 1 }, &Params::default())
            .with("original", Array::of_words(&[quads, 16], 0x0123_4567));
        let task = Task {
            job,
            outputs: vec![OutputSpec::new("duplicate", DType::U8, &[quads, 16])],
            constants: BTreeMap::from([("quads".into(), quads as f64)]),
        };
        // The ceiling is the device's, not wgpu's.
        let copy = built_in(NAME, include_str!("../../../shaders/engine/copy.wgsl"), "")
            .and_then(|copy| copy.with_option("unchecked"));
        Ceiling {
            name: NAME,
            candidates: copy.into_iter().map(|copy| (copy, false)).collect(),
            task: Some(task),
        }
    }

    fn serve(&self, channel: Channel) {
        smoke_test::serve(channel);
    }
}

/// A shader that ships with the program and has passed its conformance suite.
pub(crate) fn built_in(name: &str, text: &'static str, common: &'static str) -> Result<Arc<dyn Code>> {
    Ok(Arc::new(ShaderCode::new(Shader::built_in(name, text, common)?, common)))
}

#[derive(Default)]
struct Device(Option<Result<Arc<Gpu>>>);

/// The host's device. It is opened when it is first needed, and again if it is lost.
pub fn device(host: &mut Host) -> Result<Arc<Gpu>> {
    let choice = host.hardware.gpu.clone();
    let Device(opened) = host.kept();
    opened.take_if(|gpu| gpu.as_ref().is_ok_and(|gpu| gpu.is_lost()));
    opened.get_or_insert_with(|| Gpu::open(&choice)).clone()
}

/// The device that has been opened, if any has.
pub fn device_in_use(host: &mut Host) -> Option<Arc<Gpu>> {
    host.kept::<Device>().0.clone()?.ok()
}

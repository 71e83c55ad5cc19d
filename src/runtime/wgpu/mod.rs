//! Compute and fragment shaders, through wgpu: the device, bindings, transfers and timestamps.

mod adapter;
mod bare_transfer;
mod binding;
mod card_clock;
mod code;
mod combined;
mod device;
mod dialect;
mod dispatch;
mod drawing;
mod glslang;
mod interface;
mod kernel;
mod layout;
mod libretro;
mod linking;
mod memory;
mod mpv;
mod offsets;
mod packing;
mod pipeline;
mod plan;
mod program;
mod resource;
mod sampler;
mod shader;
mod shadertoy;
mod smoke_test;
mod source;
mod spirv;
mod strict;
mod targets;
mod texels;
mod texture;
mod timer;
mod transfer;
mod translation;
mod values;

use std::path::Path;
use std::sync::Arc;

pub use adapter::{AdapterSummary, GpuChoice, adapters, preference};
pub use device::Gpu;
pub use shader::{Shader, ShaderOptions, Unchecked};
pub use source::Source;

use self::bare_transfer::BareTransfer;
use self::code::ShaderCode;
use super::worker::{Channel, WorkerProgram};
use super::{Ceiling, Code, Host, Processor, Runtime, Surroundings, Survey};
use crate::advice;
use crate::data::{Outputs, Task};
use crate::error::{Result, unavailable};
use crate::measure::Time;

/// How long the threads that copy for a transfer may go on spinning.
const AFTERGLOW: Time = Time::from_ms(0.2);

/// The runtime of shaders.
pub struct Wgsl;

impl Runtime for Wgsl {
    fn name(&self) -> &'static str {
        "wgsl"
    }

    fn processor(&self) -> Processor {
        Processor::Gpu
    }

    fn uses_the_adapter(&self) -> bool {
        true
    }

    fn file_kind(&self) -> Option<&'static str> {
        Some("a shader (.wgsl, .comp, .frag, .fs, .fsh, .glsl, .hook, .slang, .hlsl or .spv)")
    }

    fn claims(&self, path: &Path) -> bool {
        source::Language::of(path).is_some()
    }

    fn needs_permission(&self) -> bool {
        false
    }

    fn build_keys(&self) -> &'static [&'static str] {
        &["defines", "include"]
    }

    fn open(&self, path: &Path, surroundings: &Surroundings) -> Result<Arc<dyn Code>> {
        let shader = Shader::parse(Source::read(path, surroundings)?, surroundings.common)?;
        Ok(Arc::new(ShaderCode::new(shader, surroundings.clone())))
    }

    fn survey(&self, _: &WorkerProgram) -> Result<Survey> {
        let mut backends: Vec<String> = adapters().into_iter().map(|adapter| adapter.backend).collect();
        backends.sort();
        backends.dedup();
        if backends.is_empty() {
            return Err(unavailable!("there is no adapter; {}", advice::graphics_driver()));
        }
        Ok(Survey { version: format!("wgpu on {}", backends.join(", ")), devices: Vec::new() })
    }

    fn ceiling(&self, task: &Task, want: &Outputs, _: bool) -> Ceiling {
        const NAME: &str = "gpu-copy";
        // The ceiling is the device's, not wgpu's.
        let copy = built_in(NAME, include_str!("../../../shaders/engine/copy.wgsl"), "");
        Ceiling::on_a_device(NAME, copy.ok().and_then(|copy| copy.without_checks()), task, want)
    }

    fn arithmetic(&self) -> Option<Arc<dyn Code>> {
        let checked = built_in("arithmetic", include_str!("../../../shaders/engine/arithmetic.wgsl"), "");
        checked.ok()?.without_checks()
    }

    fn bare_transfer(&self, task: &Task, want: &Outputs) -> Option<(&'static str, Arc<dyn Code>)> {
        let up = task.job.inputs.values().map(|array| array.bytes().len()).sum();
        Some(("gpu-transfer", Arc::new(BareTransfer { up, down: want.bytes() })))
    }

    fn serve(&self, channel: Channel) {
        smoke_test::serve(channel);
    }
}

/// A shader that ships with the program and has passed its conformance suite.
pub(crate) fn built_in(name: &str, text: &'static str, common: &'static str) -> Result<Arc<dyn Code>> {
    let shader = Shader::built_in(name, text, common)?;
    Ok(Arc::new(ShaderCode::new(shader, Surroundings { common, ..Surroundings::default() })))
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
pub(super) fn device_in_use(host: &mut Host) -> Option<Arc<Gpu>> {
    host.kept::<Device>().0.clone()?.ok()
}

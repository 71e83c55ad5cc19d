//! Opens a device, and survives its errors.
//!
//! wgpu reports errors and the loss of a device through callbacks, and not from the call that caused them.
//! [`Gpu`] stores what the callbacks say, and `raised` turns that into a `Result` after each wait.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::card_clock::CardClock;
use super::dispatch::Dispatch;
use super::shader::OPTIONAL;
use super::timer::Timer;
use super::{AdapterSummary, GpuChoice};
use crate::error::{Result, contain, failed, unavailable};

/// A device that has not answered after this long counts as lost.
const PATIENCE: Duration = Duration::from_secs(120);

pub struct Gpu {
    adapter: wgpu::Adapter,
    pub(super) device: wgpu::Device,
    pub(super) queue: wgpu::Queue,
    pub summary: AdapterSummary,
    /// Why each better adapter is not the one in use.
    pub passed_over: Vec<String>,
    lost: Arc<Mutex<Option<String>>>,
    fault: Arc<Mutex<Option<String>>>,
    /// Pipelines that fill a buffer with zeros, and with poison.
    fills: [OnceLock<wgpu::ComputePipeline>; 2],
    /// All kernels share one timer, since Metal loses the device at its 33rd set of queries.
    timer: OnceLock<Option<Timer>>,
    clock: OnceLock<Option<CardClock>>,
    longest_wait: Mutex<Duration>,
}

impl Gpu {
    pub fn open(choice: &GpuChoice) -> Result<Arc<Self>> {
        let (gpu, passed_over) = choice
            .first_to_open(|adapter| Self::connect(adapter, &Self::descriptor(adapter, choice.baseline)))?;
        Ok(Arc::new(Self { passed_over, ..gpu }))
    }

    /// Fails unless the adapter gives such a device, and that device survives its first piece of work.
    pub fn try_out(adapter: &wgpu::Adapter, descriptor: &wgpu::DeviceDescriptor) -> Result<()> {
        contain("its driver", || Self::connect(adapter, descriptor).map(drop))
    }

    fn descriptor(adapter: &wgpu::Adapter, baseline: bool) -> wgpu::DeviceDescriptor<'static> {
        let optional = wgpu::Features::TIMESTAMP_QUERY
            | wgpu::Features::TEXTURE_FORMAT_16BIT_NORM
            | wgpu::Features::FLOAT32_FILTERABLE
            | wgpu::Features::MAPPABLE_PRIMARY_BUFFERS
            | wgpu::Features::TEXTURE_ADAPTER_SPECIFIC_FORMAT_FEATURES
            | OPTIONAL.into_iter().fold(wgpu::Features::empty(), |all, (feature, ..)| all | feature);
        let (required_features, required_limits) = if baseline {
            (wgpu::Features::empty(), wgpu::Limits::default().or_worse_values_from(&adapter.limits()))
        } else {
            (adapter.features() & optional, adapter.limits())
        };
        wgpu::DeviceDescriptor {
            required_features,
            required_limits,
            memory_hints: wgpu::MemoryHints::MemoryUsage,
            ..Default::default()
        }
    }

    fn connect(adapter: &wgpu::Adapter, descriptor: &wgpu::DeviceDescriptor) -> Result<Self> {
        let (device, queue) = pollster::block_on(adapter.request_device(descriptor))
            .map_err(|cause| unavailable!("{cause}"))?;

        let gpu = Self {
            adapter: adapter.clone(),
            device,
            queue,
            summary: AdapterSummary::of(adapter),
            passed_over: Vec::new(),
            lost: Arc::default(),
            fault: Arc::default(),
            fills: Default::default(),
            timer: OnceLock::new(),
            clock: OnceLock::new(),
            longest_wait: Mutex::default(),
        };
        let lost = Arc::clone(&gpu.lost);
        let fault = Arc::clone(&gpu.fault);
        gpu.device.set_device_lost_callback(move |reason, message| {
            *lost.lock() = Some(format!("{reason:?} {message}"))
        });
        gpu.device.on_uncaptured_error(Arc::new(move |error: wgpu::Error| {
            fault.lock().get_or_insert_with(|| plain_words(&error));
        }));
        // Some drivers hand out a device that compiles no shader, or that is lost at its first use.
        if descriptor.required_limits.max_compute_workgroups_per_dimension > 0 {
            gpu.fill_pipeline(true);
            gpu.raised()?;
            Dispatch::submit(&gpu, [&Dispatch::poison(&gpu, &gpu.buffer(16, wgpu::BufferUsages::STORAGE))]);
        }
        gpu.finish().map(|()| gpu)
    }

    pub(super) fn timer(&self) -> Option<&Timer> {
        self.timer.get_or_init(|| Timer::new(self)).as_ref()
    }

    /// The clock of the card's shader cores at this moment.
    pub(super) fn megahertz(&self) -> Option<f64> {
        self.clock.get_or_init(|| CardClock::of(&self.adapter.get_info())).as_ref()?.megahertz()
    }

    /// Whether the host can map the very memory that shaders work on.
    pub(super) fn shares_memory(&self) -> bool {
        use wgpu::DeviceType::{Cpu, IntegratedGpu};
        self.has(wgpu::Features::MAPPABLE_PRIMARY_BUFFERS)
            && matches!(self.adapter.get_info().device_type, IntegratedGpu | Cpu)
    }

    /// The longest that the device has kept anyone waiting since the last call.
    pub(super) fn take_longest_wait(&self) -> Duration {
        std::mem::take(&mut self.longest_wait.lock())
    }

    pub fn has(&self, features: wgpu::Features) -> bool {
        self.device.features().contains(features)
    }

    pub(super) fn format_features(&self, format: wgpu::TextureFormat) -> wgpu::TextureFormatFeatures {
        if self.has(wgpu::Features::TEXTURE_ADAPTER_SPECIFIC_FORMAT_FEATURES) {
            return self.adapter.get_texture_format_features(format);
        }
        format.guaranteed_format_features(self.device.features())
    }

    pub fn is_lost(&self) -> bool {
        // A loss is only reported while the device is polled.
        let _ = contain("the device", || Ok(self.device.poll(wgpu::PollType::Poll)));
        self.lost.lock().is_some()
    }

    /// Loses the device, as a driver reset would.
    pub fn destroy(&self) {
        self.device.destroy();
    }

    /// Reports the first error that wgpu has raised since the last call.
    pub(super) fn raised(&self) -> Result<()> {
        let fault = self.fault.lock().take();
        match (self.lost.lock().as_ref(), fault) {
            (Some(why), _) => Err(failed!("the GPU device was lost ({})", why.trim())),
            (None, Some(fault)) => Err(failed!("{}", fault.trim())),
            (None, None) => Ok(()),
        }
    }

    /// Waits for all that has been submitted.
    pub(super) fn finish(&self) -> Result<()> {
        self.wait_for(None)
    }

    /// Waits for one submission, and those before it.
    pub(super) fn wait_for(&self, submission_index: Option<wgpu::SubmissionIndex>) -> Result<()> {
        let wait = wgpu::PollType::Wait { submission_index, timeout: Some(PATIENCE) };
        let start = Instant::now();
        let polled = self.device.poll(wait);
        let mut longest = self.longest_wait.lock();
        *longest = start.elapsed().max(*longest);
        if let Err(cause) = polled {
            let silence = format!("no answer in {} s; look for an endless loop", PATIENCE.as_secs());
            let is_silent = matches!(cause, wgpu::PollError::Timeout);
            *self.lost.lock() = Some(if is_silent { silence } else { cause.to_string() });
            // Dropping the queue would wait for the work that never ends.
            std::mem::forget((self.device.clone(), self.queue.clone()));
        }
        self.raised()
    }

    pub(super) fn fill_pipeline(&self, poison: bool) -> &wgpu::ComputePipeline {
        let word = if poison { crate::data::POISON } else { 0 };
        self.fills[usize::from(poison)].get_or_init(|| {
            self.own_pipeline(include_str!("../../../shaders/engine/fill.wgsl"), &[("WORD", word.into())])
        })
    }

    /// Compiles one of the engine's helper shaders, such as the one that fills a buffer.
    pub(super) fn own_pipeline(&self, text: &str, constants: &[(&str, f64)]) -> wgpu::ComputePipeline {
        let source = wgpu::ShaderSource::Wgsl(text.into());
        self.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: None,
            module: &self.device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source }),
            entry_point: None,
            compilation_options: wgpu::PipelineCompilationOptions { constants, ..Default::default() },
            cache: None,
        })
    }

    pub(super) fn submit(&self, record: impl FnOnce(&mut wgpu::CommandEncoder)) -> wgpu::SubmissionIndex {
        self.queue.submit([self.encode(record)])
    }

    pub(super) fn encode(&self, record: impl FnOnce(&mut wgpu::CommandEncoder)) -> wgpu::CommandBuffer {
        let mut encoder = self.device.create_command_encoder(&Default::default());
        record(&mut encoder);
        encoder.finish()
    }
}

/// The innermost cause on one line, without the chain of wgpu's calls that leads to it.
fn plain_words(error: &wgpu::Error) -> String {
    let text = error.to_string();
    let is_chain =
        |line: &str| ["Validation Error", "Caused by:", "In "].iter().any(|start| line.starts_with(start));
    let causes = text.lines().map(str::trim).filter(|line| !line.is_empty() && !is_chain(line));
    causes.collect::<Vec<_>>().join(": ")
}

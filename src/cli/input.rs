//! The flags that many commands share, and the set-up that they make.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::Args;

use super::terminal;
use crate::data::{Params, Size};
use crate::error::Result;
use crate::runtime::GpuChoice;
use crate::segment::{self, InputRange, ModelChoice};
use crate::service::{Action, Hardware, Request, Setup};
use crate::source::Source;

#[derive(Args)]
#[command(next_help_heading = "Input")]
pub struct Input {
    /// An image, a folder, a video, camera[:N or :NAME] or scene:NAME
    #[arg(long)]
    source: Option<OsString>,
    /// One frame, counted from 0
    #[arg(long, value_name = "N")]
    pub frame: Option<usize>,
    /// Resample, cropping to keep the aspect
    #[arg(long, value_name = "WxH")]
    size: Option<Size>,
    /// Set a parameter; `list` shows them
    #[arg(long, value_name = "KEY=VALUE", value_parser = assignment)]
    set: Vec<(String, String)>,
    /// Take an input from a .npy file, or from a second source such as a folder of ground truth
    #[arg(long, value_name = "NAME=PATH", value_parser = assignment)]
    input: Vec<(String, String)>,
    /// An ONNX segmentation model
    #[arg(long, value_name = "FILE")]
    model: Option<PathBuf>,
    /// Download the default segmentation model, unless it is cached
    #[arg(long, conflicts_with = "model")]
    fetch_model: bool,
    /// The output channel that holds the person [default: the last]
    #[arg(long, value_name = "N")]
    model_channel: Option<usize>,
    /// That channel holds the background instead
    #[arg(long)]
    model_invert: bool,
    /// The range of the model's input
    #[arg(long, value_enum, default_value = "unit", value_name = "RANGE", hide_possible_values = false)]
    model_range: InputRange,
    /// The model's output is logits
    #[arg(long)]
    model_logits: bool,
    #[command(flatten)]
    hardware: HardwareFlags,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Hardware")]
pub struct HardwareFlags {
    /// Threads for the threaded variants [default: all cores]
    #[arg(long, value_name = "N")]
    threads: Option<usize>,
    /// Any part of an adapter's name
    #[arg(long, value_name = "NAME")]
    adapter: Option<String>,
    /// vulkan, metal, dx12 or gl
    #[arg(long, value_name = "NAME")]
    backend: Option<String>,
    /// Use no SIMD intrinsics
    #[arg(long)]
    portable: bool,
    /// Run built-in shaders without wgpu's safety checks
    #[arg(long)]
    unchecked: bool,
    /// Use no optional GPU feature, and WebGPU's default limits
    #[arg(long)]
    baseline_gpu: bool,
}

impl From<HardwareFlags> for Hardware {
    fn from(flags: HardwareFlags) -> Self {
        let gpu = GpuChoice { adapter: flags.adapter, backend: flags.backend, baseline: flags.baseline_gpu };
        Self { threads: flags.threads, portable: flags.portable, unchecked: flags.unchecked, gpu }
    }
}

impl Input {
    pub fn request<'a>(
        &self,
        action: Action,
        experiment: &str,
        variants: impl IntoIterator<Item = &'a String>,
    ) -> Result<Request> {
        let setup = self.setup(experiment, variants.into_iter().cloned().collect())?;
        Ok(Request { action, setup, ..Request::default() })
    }

    /// Also fetches the model, if that was asked for.
    pub fn setup(&self, experiment: &str, variants: Vec<String>) -> Result<Setup> {
        if self.fetch_model {
            let bar = terminal::Bar::new();
            segment::fetch_default(&|share| bar.show(share, "fetching the model"))?;
        }
        Ok(Setup {
            experiment: experiment.into(),
            variants,
            source: self.source.as_deref().map(Source::parse).unwrap_or_default(),
            frame: self.frame.unwrap_or(0),
            size: self.size,
            params: self.set.iter().fold(Params::default(), |params, (name, value)| params.with(name, value)),
            inputs: self.input.iter().map(|(name, file)| (name.clone(), file.into())).collect(),
            model: ModelChoice {
                file: self.model.clone(),
                channel: self.model_channel,
                invert: self.model_invert,
                range: self.model_range,
                logits: self.model_logits,
            },
            hardware: self.hardware.clone().into(),
        })
    }
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(name, value)| (name.trim().into(), value.into()))
        .ok_or("write it as NAME=VALUE")
}

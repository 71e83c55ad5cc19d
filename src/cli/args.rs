//! The commands and their flags.

use std::ffi::OsString;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};

use super::terminal;
use crate::data::{Params, Size};
use crate::engine::sweep::Sweep;
use crate::engine::{Hardware, Setup};
use crate::error::Result;
use crate::experiments::Registry;
use crate::gpu::GpuChoice;
use crate::segment::{InputRange, ModelChoice, hub};
use crate::source::Source;
use crate::ui::Launch;

const EXAMPLES: &str = "\
Examples:
  kernelscope                                        the window, on a built-in scene
  kernelscope camera --experiment mask               the window, on the webcam
  kernelscope --tour                                 each question, answered on this machine
  kernelscope bench stencil --variants cpu-indexed,cpu-bound
  kernelscope bench interpolate --max-error 0.05 --json result.json
  kernelscope bench mask --variants cpu-branchy,cpu-branchless --sweep coherence=0..1
  kernelscope report result.json --out report.html
  kernelscope check stencil --variants mine.wgsl

Exit status: 0 done; 1 a check failed or something regressed; 2 bad usage or input, or a named
variant cannot run here.";

/// Races CPU and GPU variants of image kernels, and shows what each costs in time and accuracy.
#[derive(Parser)]
#[command(name = "kernelscope", version, after_help = EXAMPLES, args_conflicts_with_subcommands = true)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Option<Command>,
    /// Let your own experiment run the shared libraries that it names
    #[arg(long, global = true)]
    pub allow_native: bool,
    #[command(flatten)]
    pub window: Window,
}

#[derive(Subcommand)]
pub enum Command {
    /// Show the experiments, parameters, variants, scenes, cameras and adapters
    List {
        /// An experiment's name, or the path of your own; all built-in ones by default
        experiment: Option<String>,
        /// Print JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        hardware: HardwareFlags,
    },
    /// Run one variant, and save every input and output as .npy, with view.png
    Run(Run),
    /// Hold variants to their fidelity on awkward sizes and values
    Check(Check),
    /// Time variants against each other, and say which to ship
    Bench(Bench),
    /// Save a frame as the kernels get it
    Grab(Grab),
    /// Measure the precision of the GPU's sampler
    Probe {
        /// Print JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        hardware: HardwareFlags,
    },
    /// Find regressions in time or accuracy between two results
    Compare {
        /// The result to compare against
        old: PathBuf,
        /// The result to judge
        new: PathBuf,
        /// How many percent slower a variant may become
        #[arg(long, value_name = "PERCENT", default_value = "15", value_parser = not_negative)]
        tolerance: f64,
    },
    /// Turn results into a page or a table
    Report {
        /// Files from `bench --json`, from one machine or many
        #[arg(required = true)]
        results: Vec<PathBuf>,
        /// A .html, .md or .csv file
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
    },
    /// Try the values that a shader lists for its overrides
    Tune(Tune),
    /// Write a working experiment into a folder
    New {
        /// Where to write it
        folder: PathBuf,
    },
    /// Copy a shader to a file of your own
    Fork {
        /// The shader's experiment
        experiment: String,
        /// The shader to copy
        #[arg(long)]
        variant: String,
        /// A .wgsl file that does not exist yet
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
    },
    /// Print a completion script
    Completions {
        /// The shell to print it for
        shell: clap_complete::Shell,
    },
    #[command(hide = true, name = crate::variant::native::COMMAND)]
    NativeWorker,
    #[command(hide = true, name = crate::engine::trial::COMMAND)]
    ShaderTrial,
}

#[derive(Args)]
pub struct Window {
    /// An image, a folder, a video, camera[:N or :NAME], scene:NAME, or a saved set-up (.toml)
    #[arg(value_name = "SOURCE", conflicts_with = "source")]
    opened: Option<OsString>,
    /// An experiment's name, or the path of your own
    #[arg(long)]
    experiment: Option<String>,
    /// Names or files, the baseline first
    #[arg(long, value_delimiter = ',', value_name = "A,B")]
    variants: Vec<String>,
    /// Start the tour, in full screen
    #[arg(long)]
    tour: bool,
    /// Serve profiler data to puffin_viewer on 127.0.0.1:8585
    #[arg(long)]
    serve_puffin: bool,
    #[command(flatten)]
    input: Input,
}

#[derive(Args)]
pub struct Run {
    /// An experiment's name, or the path of your own
    pub experiment: String,
    /// A name, a .wgsl file or a shared library
    #[arg(long)]
    pub variant: String,
    /// The folder to write to
    #[arg(long, value_name = "DIR")]
    pub out: PathBuf,
    #[command(flatten)]
    pub input: Input,
}

#[derive(Args)]
pub struct Check {
    /// An experiment's name, or the path of your own; all by default
    pub experiment: Option<String>,
    /// Names or files; all by default
    #[arg(long, value_delimiter = ',', value_name = "A,B")]
    pub variants: Vec<String>,
    /// Chooses the random sizes and values
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    #[command(flatten)]
    pub hardware: HardwareFlags,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Caches {
    Hot,
    Cold,
    Both,
}

#[derive(Args)]
pub struct Bench {
    /// An experiment's name, or the path of your own; all by default
    pub experiment: Option<String>,
    /// Names or files, the baseline first; all by default
    #[arg(long, value_delimiter = ',', value_name = "A,B")]
    pub variants: Vec<String>,
    /// The budget for one experiment at one setting [default: 4, or until five rounds are done]
    #[arg(long, value_name = "S", value_parser = seconds)]
    pub seconds: Option<f64>,
    /// Save the result, with its raw samples
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,
    /// Recommend only variants whose largest error is within this
    #[arg(long, value_name = "E", value_parser = not_negative)]
    pub max_error: Option<f64>,
    /// Whether the caches are evicted before each timed call
    #[arg(long, value_enum, default_value = "hot")]
    pub cache: Caches,
    /// Race at each value of size, threads, frame or a parameter: a,b,c or FROM..TO[:COUNT]
    #[arg(long, value_name = "AXIS=VALUES")]
    pub sweep: Vec<Sweep>,
    /// Take the mean over these frames, both ends included
    #[arg(long, value_name = "FIRST..LAST", value_parser = frames, conflicts_with = "frame")]
    pub frames: Option<RangeInclusive<usize>>,
    #[command(flatten)]
    pub input: Input,
}

#[derive(Args)]
pub struct Tune {
    /// An experiment's name, or the path of your own
    pub experiment: String,
    /// A shader's name or file
    #[arg(long, alias = "variants")]
    pub variant: String,
    /// The budget for all combinations together
    #[arg(long, value_name = "S", value_parser = seconds)]
    pub seconds: Option<f64>,
    /// Save the result, as `bench` does
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,
    #[command(flatten)]
    pub input: Input,
}

#[derive(Args)]
pub struct Grab {
    /// An image, a folder, a video, camera[:N or :NAME] or scene:NAME
    pub source: OsString,
    /// Counted from 0
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub frame: usize,
    /// Resample, cropping to keep the aspect
    #[arg(long, value_name = "WxH")]
    pub size: Option<Size>,
    /// A .png file
    #[arg(long, value_name = "FILE")]
    pub out: PathBuf,
}

#[derive(Args)]
#[command(next_help_heading = "Input")]
pub struct Input {
    /// An image, a folder, a video, camera[:N or :NAME] or scene:NAME
    #[arg(long)]
    source: Option<OsString>,
    /// Counted from 0
    #[arg(long, value_name = "N")]
    frame: Option<usize>,
    /// Resample, cropping to keep the aspect
    #[arg(long, value_name = "WxH")]
    size: Option<Size>,
    /// Set a parameter; `list` shows them
    #[arg(long, value_name = "KEY=VALUE", value_parser = assignment)]
    set: Vec<(String, String)>,
    /// Replace an input array
    #[arg(long, value_name = "NAME=FILE.npy", value_parser = assignment)]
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
    /// Also fetches the model, if that was asked for.
    pub fn setup(&self, experiment: &str, variants: &[String]) -> Result<Setup> {
        if self.fetch_model {
            let progress = std::cell::RefCell::new(terminal::progress());
            hub::DEFAULT.ensure(&|share| _ = progress.borrow_mut()(share, "fetching the model"))?;
        }
        Ok(Setup {
            experiment: experiment.into(),
            variants: variants.to_vec(),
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

impl Window {
    /// Mistakes in names and values are refused here. A source that fails is shown in the window.
    pub fn launch(self, registry: &Registry) -> Result<Launch> {
        let mut setup = self.input.setup(self.experiment.as_deref().unwrap_or_default(), &self.variants)?;
        let mut file = None;
        match self.opened.as_deref().map(Source::parse) {
            Some(Source::Path(path)) if Launch::is_document(&path) => file = Some(path),
            Some(source) => setup.source = source,
            None => {}
        }
        let is_plain = setup == Setup::default() && (self.opened.is_none() || file.is_some());
        if !is_plain && file.is_some() {
            return Err(crate::error::invalid!(
                "a saved set-up brings its own settings; open it without other flags, or give a folder as --experiment"
            ));
        }
        if !is_plain {
            let experiment = match &self.experiment {
                Some(name) => registry.find(name)?,
                None => registry.matching(&setup.variants, &setup.params)?.swap_remove(0),
            };
            setup.params = setup.params.typed(&experiment.params)?;
            for spec in setup
                .variants
                .iter()
                .map(|text| crate::variant::EntrantSpec::parse(text))
                .filter(|spec| spec.file().is_none())
            {
                experiment.variant(spec.base)?;
            }
            setup.hardware.threads.map(crate::cpu::thread_pool).transpose()?;
            setup.size = setup.size.or(crate::engine::Workload::own_inputs(&experiment, &setup)?.1);
            setup.experiment = experiment.address();
        }
        Ok(Launch {
            setup: (!is_plain).then_some(setup),
            file,
            tour: self.tour,
            serve_puffin: self.serve_puffin,
            ..Launch::for_this_user()
        })
    }
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(name, value)| (name.trim().into(), value.into()))
        .ok_or("write it as NAME=VALUE")
}

fn seconds(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|&seconds| seconds > 0.0 && seconds <= 86_400.0)
        .ok_or("it is a number of seconds above 0, up to 86400")
}

fn not_negative(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|value| (0.0..f64::INFINITY).contains(value)).ok_or("it is a number, 0 or more")
}

fn frames(text: &str) -> Result<RangeInclusive<usize>, &'static str> {
    let ends = text
        .split_once("..")
        .and_then(|(first, last)| Some(first.parse().ok()?..=last.trim_start_matches('=').parse().ok()?));
    ends.filter(|range| !range.is_empty()).ok_or("write it like 1..30")
}

//! The commands and their flags.

use std::ffi::OsString;

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};

use super::input::{HardwareFlags, Input};
use super::machines::Machines;
#[cfg(feature = "window")]
use super::window::Window;
use crate::compare::{Limited, Limits, Metric};
use crate::data::{FrameRange, Size};
use crate::service::{Options, Sweep};

const EXAMPLES: &str = "\
Examples:
  kernelscope                                        the window, on a built-in scene
  kernelscope camera --experiment mask               the window, on the webcam
  kernelscope --tour                                 each question, answered on this machine
  kernelscope doctor                                 what works here, and what to install
  kernelscope bench stencil --variants cpu-indexed,cpu-bound
  kernelscope bench interpolate --max-error 0.05 --json result.json
  kernelscope bench mask --variants cpu-branchy,cpu-branchless --sweep coherence=0..1
  kernelscope bench stencil --variants cpu-bound,cpu-simd --source clip.mp4
  kernelscope explain mask --variant cpu-branchy --set coherence=0
  kernelscope report result.json --out report.html
  kernelscope check stencil --variants mine.wgsl
  kernelscope gate stencil --old git:HEAD --new mine.wgsl
  kernelscope bench stencil --on ssh:gpu-box --on local

Exit status: 0 done; 1 a check failed or something regressed; 2 bad usage or input, or a named
variant or machine cannot run it; 3 `gate` or `compare --strict` cannot tell, or `check` was cancelled.";

/// Races CPU and GPU variants of image kernels, and shows what each costs in time and accuracy.
#[derive(Parser)]
#[command(name = "kernelscope", version, after_help = EXAMPLES, args_conflicts_with_subcommands = true)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Option<Command>,
    /// Let your own experiment run the Python, C, OpenCL, CUDA and libraries that it names, and read files outside its project
    #[arg(long, global = true)]
    pub allow_native: bool,
    /// Say each decision of the method on standard error: the batch, the clock, a control that was left out
    #[arg(short, long, global = true)]
    pub verbose: bool,
    #[cfg(feature = "window")]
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
    /// Try each adapter, language and camera, and ffmpeg, and say what to do about those that fail
    Doctor {
        /// Save it as JSON for a bug report, with no picture and without your name
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
        #[command(flatten)]
        machines: Machines,
    },
    /// Run one variant, and save every input and output as .npy, with view.png
    Run(Run),
    /// Hold variants to their fidelity on awkward inputs, on your own frames, and over many calls
    Check(Check),
    /// Time variants against each other, and say which to ship
    Bench(Bench),
    /// Say what limits a variant, by changing one thing at a time
    Explain(Explain),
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
    /// Race a new version against an old one, and fail if it is slower or less accurate
    Gate(Gate),
    /// Find regressions in time or accuracy between two results
    Compare {
        /// The result to compare against
        old: PathBuf,
        /// The result to judge
        new: PathBuf,
        /// How many percent slower a variant may become
        #[arg(long, value_name = "PERCENT", default_value = "15", value_parser = not_negative)]
        tolerance: f64,
        /// Exit 3 if any result is missing, was cancelled or cannot be judged
        #[arg(long)]
        strict: bool,
    },
    /// Turn results into a page or a table
    Report {
        /// Files from `bench --json`, from one machine or many
        #[arg(required = true)]
        results: Vec<PathBuf>,
        /// A .html, .md, .txt or .csv file
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
    },
    /// Try the values that a kernel lists for its overrides, macros or variables
    Tune(Tune),
    /// Write a working experiment into a folder
    New {
        /// Where to write it
        folder: PathBuf,
        /// Start from one of the gallery: blur, downscale, upscale, histogram, tonemap, demosaic, chain, raster, denoise or nv12
        #[arg(long, value_name = "NAME", default_value = "blur")]
        template: String,
        /// Write a manifest that races these kernels as they are; the first is the reference. FILE:FUNCTION picks one of a C file's functions, MODULE:FUNCTION one of a Python package's, and FILE@NAME=VALUE defines a macro
        #[arg(long, value_name = "FILE", num_args = 1.., conflicts_with = "template")]
        from: Vec<PathBuf>,
    },
    /// Copy a kernel's source to a file of your own
    Fork {
        /// The kernel's experiment
        experiment: String,
        /// Its name or file
        #[arg(long)]
        variant: String,
        /// A file of the kernel's kind that does not exist yet
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
    },
    /// Take requests on standard input and answer on standard output, for other programs
    Serve,
    /// Print a completion script
    Completions {
        /// The shell to print it for
        shell: clap_complete::Shell,
    },
    #[command(hide = true, name = crate::runtime::worker::COMMAND)]
    Worker { runtime: String },
}

#[derive(Args)]
pub struct Run {
    /// An experiment's name, or the path of your own
    pub experiment: String,
    /// A name, or a kernel's file
    #[arg(long)]
    pub variant: String,
    /// The folder to write to
    #[arg(long, value_name = "DIR")]
    pub out: PathBuf,
    #[command(flatten)]
    pub input: Input,
}

#[derive(Args)]
pub struct Explain {
    /// An experiment's name, or the path of your own
    pub experiment: String,
    /// A name, or a kernel's file
    #[arg(long, alias = "variants")]
    pub variant: String,
    /// Print JSON, or save it to a file
    #[arg(long, value_name = "FILE")]
    pub json: Option<Option<PathBuf>>,
    /// Print what the compiler made of it instead
    #[arg(long, conflicts_with = "json")]
    pub compiled: bool,
    #[command(flatten)]
    pub input: Input,
    #[command(flatten)]
    pub machines: Machines,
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
    pub judging: Judging,
    #[command(flatten)]
    pub input: Input,
    #[command(flatten)]
    pub machines: Machines,
}

#[derive(Args)]
pub struct Gate {
    /// An experiment's name, or the path of your own
    pub experiment: String,
    /// The accepted version: a name, a file, or git:REV for the new one in the whole project at that revision
    #[arg(long, value_name = "VARIANT")]
    pub old: String,
    /// The version to judge: a name or a file
    #[arg(long, value_name = "VARIANT")]
    pub new: String,
    /// With git:REV, a file or folder that git does not track, and that both versions may read
    #[arg(long, value_name = "PATH")]
    pub share: Vec<PathBuf>,
    /// How many percent slower it may be
    #[arg(long, value_name = "PERCENT", default_value = "5", value_parser = not_negative)]
    pub slower: f64,
    /// The most time to race for; it stops as soon as it can tell [default: 30]
    #[arg(long, value_name = "S", value_parser = seconds)]
    pub seconds: Option<f64>,
    #[command(flatten)]
    pub judging: Judging,
    /// Write the verdict and its figures as .md or .html
    #[arg(long, value_name = "FILE")]
    pub out: Option<PathBuf>,
    /// Save the race, as `bench` does
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,
    #[command(flatten)]
    pub input: Input,
    #[command(flatten)]
    pub machines: Machines,
}

/// On which frames, by which measures, and how strictly.
#[derive(Args)]
pub struct Judging {
    /// The error budget: the most max_error, flip or flicker, or the least psnr or ssim, on every frame; with mean_ before it, on the mean. An approximate variant needs one
    #[arg(long, value_name = "KEY=VALUE", value_delimiter = ',', value_parser = Limits::parse_one)]
    accept: Vec<(Limited, f64)>,
    /// The same as --accept max_error=E
    #[arg(long, value_name = "E", value_parser = not_negative)]
    max_error: Option<f64>,
    /// all, FIRST..LAST with both ends included, or FIRST..LAST:COUNT spread evenly [default: all of a file or a folder, or 200 of them]
    #[arg(long, value_name = "RANGE", conflicts_with = "frame")]
    frames: Option<FrameRange>,
    /// Work out only these of psnr, ssim, flip and flicker, and those that a limit needs
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    measures: Option<Vec<Metric>>,
}

impl Judging {
    /// These flags as options, with the frame that `input` may name.
    pub fn options(&self, input: &Input) -> Options {
        let given = Limits { max_error: self.max_error, ..Limits::default() };
        Options {
            accept: self.accept.iter().fold(given, |limits, &(limited, limit)| limits.with(limited, limit)),
            frames: self.frames.or(input.frame.map(FrameRange::one)),
            measures: self.measures.clone(),
            ..Options::default()
        }
    }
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
    /// The budget for one experiment at one setting [default: until the order is settled, up to 4 or five rounds]
    #[arg(long, value_name = "S", value_parser = seconds)]
    pub seconds: Option<f64>,
    /// Save the result, with its raw samples
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,
    #[command(flatten)]
    pub judging: Judging,
    /// Whether the caches are evicted before each timed call
    #[arg(long, value_enum, default_value = "hot")]
    pub cache: Caches,
    /// Race at each value of size, threads, frame or a parameter: a,b,c or FROM..TO[:COUNT]
    #[arg(long, value_name = "AXIS=VALUES")]
    pub sweep: Vec<Sweep>,
    #[command(flatten)]
    pub input: Input,
    #[command(flatten)]
    pub machines: Machines,
}

#[derive(Args)]
pub struct Tune {
    /// An experiment's name, or the path of your own
    pub experiment: String,
    /// A kernel's name or file
    #[arg(long, alias = "variants")]
    pub variant: String,
    /// The budget for all combinations together
    #[arg(long, value_name = "S", value_parser = seconds)]
    pub seconds: Option<f64>,
    #[command(flatten)]
    pub judging: Judging,
    /// Save the result, as `bench` does
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,
    #[command(flatten)]
    pub input: Input,
    #[command(flatten)]
    pub machines: Machines,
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

pub fn seconds(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|&seconds| seconds > 0.0 && seconds <= 86_400.0)
        .ok_or("it is a number of seconds above 0, up to 86400")
}

fn not_negative(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|value| (0.0..f64::INFINITY).contains(value)).ok_or("it is a number, 0 or more")
}

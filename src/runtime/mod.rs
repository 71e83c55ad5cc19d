//! The languages that variants are written in.
//!
//! A [`Runtime`] reads a file into [`Code`], and code is loaded into a [`LoadedKernel`]. Nothing
//! outside a runtime's folder asks which runtime a variant has.

mod compute;
mod cuda;
mod host;
mod kernel;
pub mod launch;
mod machine_code;
pub mod native;
mod opencl;
pub mod phases;
mod python;
mod reads;
pub mod rust;
#[cfg(test)]
pub(crate) mod scripted;
mod translation;
pub mod wgpu;
pub mod worker;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use host::{Hardware, Host};
pub use kernel::{Batch, Conditions, Launch, LoadedKernel, Workspace};
pub use reads::Reads;
pub use translation::Translation;
pub use wgpu::{AdapterSummary, GpuChoice};
pub use worker::WorkerProgram;

use self::compute::Compute;
use self::kernel::still_writing;
use self::launch::interface::Interface;
use self::launch::{Build, Recipe};
use crate::compare::Fidelity;
use crate::data::{Array, DType, Job, OutputSpec, Outputs, Params, Size, Task};
use crate::error::{Error, Result, invalid, unavailable};
use crate::files;
use crate::project::{Reach, Relocation};

/// A new language is a folder beside these, and a line here.
#[rustfmt::skip]
const RUNTIMES: &[&dyn Runtime] = &[
    &rust::Rust,
    &wgpu::Wgsl,
    &python::Python,
    &native::CSource,
    &Compute::<opencl::OpenCl>::RUNTIME,
    &Compute::<cuda::Cuda>::RUNTIME,
    &native::Native,
    #[cfg(test)] &scripted::Scripted(Processor::Cpu),
    #[cfg(test)] &scripted::Scripted(Processor::Gpu),
];

/// One language, with the devices that it runs on.
pub trait Runtime: Sync {
    /// A word that names it to its worker process.
    fn name(&self) -> &'static str;

    /// What kind of processor its kernels run on, unless they declare another.
    fn processor(&self) -> Processor {
        Processor::Cpu
    }

    /// Whether they run on the adapter that `--adapter` chooses.
    fn uses_the_adapter(&self) -> bool {
        false
    }

    /// How a message asks for one of its files, such as "a .wgsl file", if it has files.
    fn file_kind(&self) -> Option<&'static str>;

    /// Whether a file of this name is in its language.
    fn claims(&self, path: &Path) -> bool {
        self.text_extension(path).is_some()
    }

    /// The extension of a copy of this file, if it is one of its own, and is text that can be copied without opening it.
    fn text_extension(&self, _path: &Path) -> Option<&'static str> {
        None
    }

    /// Whether its files can do whatever the user can. One that the user did not name is then not
    /// opened until they agree.
    fn needs_permission(&self) -> bool {
        true
    }

    /// Which of [`Build::keys`] it takes.
    fn build_keys(&self) -> &'static [&'static str] {
        &[]
    }

    /// Reads a file as it is now.
    fn open(&self, path: &Path, surroundings: &Surroundings) -> Result<Arc<dyn Code>>;

    /// Its version and devices on this machine, or what to install.
    fn survey(&self, _workers: &WorkerProgram) -> Result<Survey> {
        Ok(Survey::default())
    }

    /// The copy that bounds a kernel's speed on this task, whose right outputs are `want`.
    fn ceiling(&self, _task: &Task, want: &Outputs, threaded: bool) -> Ceiling {
        rust::ceiling(want, threaded)
    }

    /// What does nothing but arithmetic on its device, on an [`arithmetic_task`].
    fn arithmetic(&self) -> Option<Arc<dyn Code>> {
        Some(rust::arithmetic())
    }

    /// The name and the code of what bounds a round trip on this task: its bytes there and back.
    fn bare_transfer(&self, _task: &Task, _want: &Outputs) -> Option<(&'static str, Arc<dyn Code>)> {
        None
    }

    /// Answers requests in a worker process, until its parent goes away.
    fn serve(&self, _channel: worker::Channel) {}
}

/// What a file is read with, besides its own text.
#[derive(Clone, Default)]
pub struct Surroundings {
    /// The experiment's own library of shader code.
    pub common: &'static str,
    /// How far it may read, if a manifest named it and the user has not allowed more.
    pub reach: Option<Reach>,
    /// Present for a file of another revision of the project.
    pub relocation: Option<Relocation>,
    pub workers: WorkerProgram,
    pub build: Build,
}

impl Surroundings {
    /// Fails if `file` may not be read.
    pub fn admit(&self, file: &Path) -> Result<()> {
        self.reach.as_ref().map_or(Ok(()), |reach| reach.admit(file))
    }
}

/// One version of a variant's code, with its options. It never changes, whatever happens to its file.
pub trait Code: Send + Sync {
    /// What the code says of itself.
    fn declared(&self) -> Declared;

    /// The files that it has been seen to read, if it can read any that it does not declare.
    fn reads(&self) -> Option<&Reads> {
        None
    }

    /// A form of it for `check`, which takes away what no device promises, with what a fault of that
    /// form alone means.
    fn strict_form(&self) -> Option<(Arc<dyn Code>, &'static str)> {
        None
    }

    /// The same code with one more option, which is what followed an `@`.
    fn with_option(&self, option: &str) -> Result<Arc<dyn Code>>;

    /// If an option has taken its safety checks away: the same code with them, which must pass `check`
    /// before this may run.
    fn must_pass_first(&self) -> Option<Arc<dyn Code>> {
        None
    }

    /// The same code without its safety checks, if it has any. The caller must know that it needs none.
    fn without_checks(&self) -> Option<Arc<dyn Code>> {
        None
    }

    /// The same code, launched as a manifest says.
    fn with_recipe(&self, recipe: &Recipe) -> Result<Arc<dyn Code>> {
        Err(invalid!(
            "{}: only shaders, OpenCL and CUDA take passes, bindings or scratch memory; other code asks for arrays by name",
            recipe.origin
        ))
    }

    /// What it becomes once it has all of its options, if it must be built before it can say what it is.
    fn built(&self) -> Result<Option<Arc<dyn Code>>> {
        Ok(None)
    }

    /// What it takes, if that can be read from it.
    fn interface(&self) -> Option<Interface> {
        None
    }

    /// Fails if it does not fit `task`, whatever the machine.
    fn fits(&self, _task: &Task) -> Result<()> {
        Ok(())
    }

    /// Fails if this machine lacks something that `task` needs, short of compiling anything.
    fn is_supported(&self, _host: &mut Host, _task: &Task) -> Result<()> {
        Ok(())
    }

    /// Takes the place of its runtime's copy, where it has a device of its own.
    fn ceiling(&self, _task: &Task, _want: &Outputs) -> Option<Ceiling> {
        None
    }

    /// Takes the place of its runtime's arithmetic, where it has a device of its own.
    fn arithmetic(&self) -> Option<Arc<dyn Code>> {
        None
    }

    /// What the compiler has made of it for `task`, which it may run.
    fn translation(&self, _host: &mut Host, _task: &Task) -> Result<Translation> {
        Err(unavailable!("nothing is compiled from it that can be shown"))
    }

    /// Makes it ready to be launched.
    fn load(&self, host: &mut Host, request: &LoadRequest) -> Result<Box<dyn LoadedKernel>>;
}

/// What is known of some code without launching it.
#[derive(Clone, Debug, Default)]
pub struct Declared {
    pub summary: String,
    /// Without one, it is held to its experiment's strictest.
    pub fidelity: Option<Fidelity>,
    /// Which of the experiment's bounds holds it, if it is approximate.
    pub bound: String,
    /// Whether it is given every thread.
    pub threaded: bool,
    /// Takes the place of its runtime's.
    pub processor: Option<Processor>,
    /// Its text, if it has any.
    pub source: Cow<'static, str>,
    /// Text that is appended to it when it is compiled.
    pub included: &'static str,
    /// The extension of a copy of its text that would work as a variant.
    pub fork_extension: Option<&'static str>,
    /// Identifies this version of it.
    pub hash: String,
    /// Options that `tune` sets, each with the values to try.
    pub tunables: Vec<(String, Vec<f64>)>,
    /// Other files of the user's that it includes, besides its [`Code::reads`].
    pub dependencies: Vec<PathBuf>,
    /// Its threads share a workgroup's memory, so their order may matter.
    pub shares_memory: bool,
}

/// What a runtime has on this machine.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Survey {
    pub version: String,
    /// Those that are neither the processor itself nor an adapter.
    pub devices: Vec<String>,
}

/// How some code is to be loaded.
pub struct LoadRequest<'a> {
    pub threads: usize,
    /// A small task, for a runtime that tries users' code in a worker before it trusts it here.
    pub smoke_task: Option<&'a Task>,
}

/// A kernel that only moves a job's bytes.
pub struct Ceiling {
    /// Its name among a race's controls.
    pub name: &'static str,
    /// Ways to do it, each with whether it is threaded. The fastest is raced.
    pub candidates: Vec<(Arc<dyn Code>, bool)>,
    /// What it runs on, if not the job's own arrays.
    pub task: Option<Task>,
}

impl Ceiling {
    /// For a `copy` from `original` to `duplicate`, which have `quads` rows of sixteen bytes. It
    /// moves as many bytes as the job: half of them in, and half out.
    fn on_a_device(name: &'static str, copy: Option<Arc<dyn Code>>, task: &Task, want: &Outputs) -> Self {
        let quads = (task.bytes_moved(want) / 32).max(1);
        let job = Job::new(Size { width: 1, height: 1 }, &Params::default())
            .with("original", Array::of_words(&[quads, 16], 0x0123_4567));
        let task = Task {
            job,
            outputs: vec![OutputSpec::new("duplicate", DType::U8, &[quads, 16])],
            constants: BTreeMap::from([("quads".into(), quads as f64)]),
        };
        Self { name, candidates: copy.into_iter().map(|copy| (copy, false)).collect(), task: Some(task) }
    }
}

/// The multiply-adds that each lane of an [`arithmetic_task`] keeps in flight.
const CHAINS: usize = 12;

/// A task in which each of `lanes` takes its chains through `rounds` multiply-adds, with the operations
/// that this comes to. Without rounds, it is an empty launch.
pub fn arithmetic_task(lanes: usize, rounds: usize) -> (Task, f64) {
    let task = Task {
        job: Job::new(Size { width: 1, height: 1 }, &Params::default().with("rounds", rounds)),
        outputs: vec![OutputSpec::new("sums", DType::F32, &[lanes])],
        constants: BTreeMap::from([("lanes".into(), lanes as f64), ("rounds".into(), rounds as f64)]),
    };
    (task, 2.0 * CHAINS as f64 * lanes as f64 * rounds as f64)
}

/// Where a kernel runs. A GPU's inputs and outputs must be transferred.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Processor {
    #[default]
    Cpu,
    Gpu,
}

/// The runtime that claims a file's name.
pub fn for_file(path: &Path) -> Result<&'static dyn Runtime> {
    RUNTIMES.iter().copied().find(|runtime| runtime.claims(path)).ok_or_else(|| {
        let kinds: Vec<&str> = RUNTIMES.iter().filter_map(|runtime| runtime.file_kind()).collect();
        invalid!("{} is no variant; give {}", path.display(), kinds.join(", or "))
    })
}

/// The runtime of a file that is built in this way. A Python module has no file but its manifest.
pub fn for_build(path: &Path, build: &Build) -> Result<&'static dyn Runtime> {
    let is_a_module = build.call.as_ref().is_some_and(|call| call.module.is_some());
    let runtime = if is_a_module { &python::Python } else { for_file(path)? };
    match build.keys().into_iter().find(|key| !runtime.build_keys().contains(key)) {
        Some(key) => {
            Err(invalid!("`{key}` is not for {}", runtime.file_kind().unwrap_or("this kind of kernel")))
        }
        None => Ok(runtime),
    }
}

/// Each runtime that takes users' files, with what it has here. Each may have to start a process.
pub fn surveys(workers: &WorkerProgram) -> Vec<(&'static dyn Runtime, Result<Survey>)> {
    let with_files = RUNTIMES.iter().filter(|runtime| runtime.file_kind().is_some());
    with_files.map(|&runtime| (runtime, runtime.survey(workers))).collect()
}

pub fn named(name: &str) -> Result<&'static dyn Runtime> {
    let runtime = RUNTIMES.iter().copied().find(|runtime| runtime.name() == name);
    runtime.ok_or_else(|| Error::unknown("runtime", name, RUNTIMES.iter().map(|known| known.name())))
}

/// Makes this process the worker of the runtime that is called `name`.
pub fn serve(name: &str) -> Result<()> {
    named(name)?.serve(worker::Channel::take()?);
    Ok(())
}

/// Whether this option of a spec takes safety checks away.
pub fn drops_checks(option: &str) -> bool {
    wgpu::Unchecked::OPTIONS.contains(&option)
}

/// The spec that asks for the same variant with none of its safety checks.
pub fn spec_without_checks(spec: &str) -> String {
    format!("{spec}@unchecked")
}

/// What results record of a version of some code: twelve hex digits of its SHA-256.
pub fn hash_of(content: &[u8]) -> String {
    files::sha256(content)[..12].into()
}

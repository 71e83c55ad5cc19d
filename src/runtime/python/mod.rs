//! Python files as variants. The user's own interpreter runs `worker.py`, and is the worker.

mod arguments;
mod wrapper;

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

pub(super) use self::arguments::Function;
use super::launch::interface::{Field, Form, Interface, Resource};
use super::worker::protocol::{Device, Request};
use super::worker::{Remote, SET_UP_DEADLINE, Worker, thread_limits};
use super::{
    Ceiling, Code, Declared, Host, LoadRequest, LoadedKernel, Processor, Reads, Runtime, Surroundings,
    Survey, WorkerProgram, hash_of,
};
use crate::data::{DType, Outputs, PixelKind, Task};
use crate::error::{Error, Result, invalid, unavailable};
use crate::project::Relocation;
use crate::scratch::Folder;
use crate::{advice, cpu, files};

const WORKER: &str = include_str!("worker.py");
const IMPORTS: &str = include_str!("kernelscope_imports.py");
const SITE: &str = "import kernelscope_imports\nkernelscope_imports.install_in_child()\n";
/// Caches of compiled code that an option could outlive, since they go by a file's date or its text.
const JIT_CACHES: [&str; 2] = ["TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR"];
/// Without the working directory on its path, where a stray `json.py` would run unasked.
const START: &str = "import os, sys; sys.version_info < (3, 9) and sys.exit('this needs Python 3.9 or later'); \
    sys.path[:] = filter(None, sys.path); exec(os.environ.pop('KERNELSCOPE_WORKER'))";
/// Arguments that `new --from` takes for outputs.
const OUTPUT_NAMES: [&str; 5] = ["out", "output", "dst", "dest", "result"];

pub struct Python;

impl Runtime for Python {
    fn name(&self) -> &'static str {
        "python"
    }

    fn file_kind(&self) -> Option<&'static str> {
        Some("Python (.py)")
    }

    fn text_extension(&self, path: &Path) -> Option<&'static str> {
        (files::extension(path) == "py").then_some("py")
    }

    fn build_keys(&self) -> &'static [&'static str] {
        &["call"]
    }

    fn open(&self, path: &Path, surroundings: &Surroundings) -> Result<Arc<dyn Code>> {
        let call = surroundings.build.call.as_ref();
        let is_a_module = call.is_some_and(|call| call.module.is_some());
        let own = if is_a_module { String::new() } else { files::read_text(path)? };
        let source = Source {
            text: own + &call.map(wrapper::around).unwrap_or_default(),
            path: files::absolute(path)?,
            options: BTreeMap::new(),
            relocation: surroundings.relocation.clone(),
        };
        Ok(Arc::new(Script::new(source)?))
    }

    fn survey(&self, _: &WorkerProgram) -> Result<Survey> {
        start(1, |_| ())?.ask(&<Request>::Survey, SET_UP_DEADLINE)
    }
}

/// A failure is not remembered, since the user may install Python while the window is open.
fn interpreter() -> Result<PathBuf> {
    static FOUND: OnceLock<PathBuf> = OnceLock::new();
    match FOUND.get() {
        Some(found) => Ok(found.clone()),
        None => find_interpreter().map(|found| FOUND.get_or_init(|| found).clone()),
    }
}

/// The first that really runs. Windows and macOS have a stub of Python's name, which only offers to install it.
fn find_interpreter() -> Result<PathBuf> {
    let usual: &[&str] = if cfg!(windows) { &["python", "py"] } else { &["python3"] };
    let chosen = std::env::var_os("KERNELSCOPE_PYTHON").filter(|name| !name.is_empty());
    let advice = match chosen {
        Some(_) => "KERNELSCOPE_PYTHON names it, so mend or unset that".into(),
        None => format!("{}, or name yours in KERNELSCOPE_PYTHON", advice::python()),
    };
    let names = chosen.map_or_else(|| usual.iter().map(PathBuf::from).collect(), |name| vec![name.into()]);
    let mut faults = Vec::new();
    for name in names {
        match Command::new(&name).args(["-S", "-c", "pass"]).stdin(Stdio::null()).output() {
            // The worker may get another working folder.
            Ok(ran) if ran.status.success() && name.components().count() > 1 => {
                return Ok(std::path::absolute(&name).unwrap_or(name));
            }
            Ok(ran) if ran.status.success() => return Ok(name),
            Ok(ran) => faults.push(format!("`{}` is no working Python ({})", name.display(), ran.status)),
            Err(cause) => faults.push(format!("`{}` cannot be run: {cause}", name.display())),
        }
    }
    Err(unavailable!("{}; {advice}", faults.join("; ")))
}

/// Where the user's Python keeps its packages.
pub(super) fn package_folders() -> Vec<PathBuf> {
    let asked = start(1, |_| ()).and_then(|mut worker| worker.ask(&"Packages", SET_UP_DEADLINE));
    asked.unwrap_or_default()
}

fn start(threads: usize, adjust: impl FnOnce(&mut Command)) -> Result<Worker> {
    let mut command = Command::new(interpreter()?);
    command.args(["-c", START]).env("KERNELSCOPE_WORKER", WORKER).envs(thread_limits(threads));
    command.env("PYTHONDONTWRITEBYTECODE", "1");
    // A pool is ended with its worker, and Python would then warn of what it has to tidy up.
    let warnings = std::env::var("PYTHONWARNINGS").map(|users| users + ",").unwrap_or_default();
    command.env("PYTHONWARNINGS", warnings + "ignore:resource_tracker:UserWarning");
    adjust(&mut command);
    Worker::of(command).map_err(|cause| unavailable!("cannot start Python: {cause}"))
}

/// What `kernelscope_imports.py` imports.
#[derive(Clone, Serialize)]
struct Source {
    path: PathBuf,
    text: String,
    /// Values for its top-level variables.
    options: BTreeMap<String, String>,
    relocation: Option<Relocation>,
}

#[derive(Serialize)]
struct Opening<'a> {
    path: &'a Path,
    /// Holds the [`Source`], and the code that imports it.
    folder: &'a Path,
    /// Its `device_copy` is to take the place of its `run`.
    as_copy: bool,
    cache_bytes: usize,
}

/// What the file says of itself, once it has been imported.
#[derive(Clone, Default, Deserialize)]
struct About {
    summary: String,
    fidelity: Option<String>,
    bound: String,
    tunables: Vec<(String, Vec<f64>)>,
    has_device: bool,
    device: Option<String>,
    has_copy: bool,
    /// What its top level assigns to, and an option may therefore set.
    variables: Vec<String>,
    /// `run`, and then `setup` if there is one.
    functions: Vec<Function>,
}

#[derive(Clone)]
struct Script {
    source: Source,
    /// Options that it has been given since it was imported.
    new_options: BTreeMap<String, String>,
    as_copy: bool,
    /// For this version with these options alone, so that nothing cached in it outlives either.
    folder: Arc<Folder>,
    reads: Arc<Reads>,
    /// An error if this machine lacks Python, or a module that the file imports.
    about: Result<About>,
    /// The worker that was asked for that. It has made no call, so it serves as the first kernel.
    unused: Arc<Mutex<Option<Worker>>>,
    declared: Declared,
}

impl Script {
    /// Imports it once, in a worker, to ask what it is.
    fn new(source: Source) -> Result<Self> {
        let folder = Folder::new()?;
        let opening = serde_json::to_string(&source).map_err(|cause| Error::reading(&source.path, cause))?;
        for (name, text) in [
            ("opening.json", &opening[..]),
            ("kernelscope_imports.py", IMPORTS),
            ("sitecustomize.py", SITE),
            ("read.log", ""),
        ] {
            files::write(&folder.path().join(name), text.as_bytes())?;
        }
        let log = File::open(folder.path().join("read.log"))
            .map_err(|cause| Error::reading(folder.path(), cause))?;
        let surroundings = Surroundings { relocation: source.relocation.clone(), ..Surroundings::default() };
        let mut script = Self {
            reads: Reads::of(&source.path, &surroundings).following(log).into(),
            source,
            new_options: BTreeMap::new(),
            as_copy: false,
            folder: folder.into(),
            about: Ok(About::default()),
            unused: Arc::default(),
            declared: Declared::default(),
        };
        script.about = match script.open(cpu::available_threads()) {
            Err(cause @ Error::Unavailable(_)) => Err(cause),
            opened => {
                let (mut worker, about) = opened?;
                worker.set_paused(true);
                // `tune` may have hundreds of sets of options, which must not all hold a process.
                *script.unused.lock() = script.source.options.is_empty().then_some(worker);
                Ok(about)
            }
        };
        let known = script.about.clone().unwrap_or_default();
        if script.about.is_ok()
            && let Some(name) = script.source.options.keys().find(|name| !known.variables.contains(name))
        {
            return Err(Error::unknown("top-level variable", name, &known.variables));
        }
        let fidelity = known.fidelity.as_deref().map(str::parse).transpose();
        script.declared = Declared {
            summary: known.summary,
            fidelity: fidelity.map_err(|cause| invalid!("{}: {cause}", script.source.path.display()))?,
            bound: known.bound,
            threaded: true,
            processor: known.has_device.then_some(Processor::Gpu),
            source: script.source.text.clone().into(),
            fork_extension: Some("py"),
            hash: hash_of(script.source.text.as_bytes()),
            tunables: known.tunables,
            ..Declared::default()
        };
        Ok(script)
    }

    fn open(&self, threads: usize) -> Result<(Worker, About)> {
        let (Source { path, options, relocation, .. }, folder) = (&self.source, self.folder.path());
        let mut worker = start(threads, |command| {
            // Numba would write beside the user's file.
            command.env("NUMBA_CACHE_DIR", folder.join("cache"));
            if !options.is_empty() {
                command.envs(JIT_CACHES.map(|name| (name, folder.join("cache"))));
            }
            if let Some(relocation) = relocation {
                relocation.apply_to(command);
            }
        })?;
        worker.outlived_by(Arc::clone(&self.folder));
        let opening = Opening { path, folder, as_copy: self.as_copy, cache_bytes: cpu::cache_bytes() };
        let about = worker.ask(&Request::Open(opening), SET_UP_DEADLINE);
        self.reads.catch_up();
        match about {
            Err(Error::Failed(why)) => Err(invalid!("cannot import {}: {why}", path.display())),
            about => Ok((worker, about?)),
        }
    }

    /// Imported again, if it has new options: they may change all that it says of itself.
    fn with_its_options(&self) -> Result<Option<Self>> {
        if self.new_options.is_empty() {
            return Ok(None);
        }
        let mut source = self.source.clone();
        source.options.extend(self.new_options.clone());
        Self::new(source).map(Some)
    }
}

impl Code for Script {
    fn declared(&self) -> Declared {
        self.declared.clone()
    }

    fn with_option(&self, option: &str) -> Result<Arc<dyn Code>> {
        let (name, value) = option.split_once('=').ok_or_else(|| {
            invalid!("it has no option `{option}`; give NAME=VALUE for a variable at its top level")
        })?;
        let mut script = self.clone();
        script.new_options.insert(name.into(), value.into());
        Ok(Arc::new(script))
    }

    fn built(&self) -> Result<Option<Arc<dyn Code>>> {
        Ok(self.with_its_options()?.map(|script| Arc::new(script) as _))
    }

    fn reads(&self) -> Option<&Reads> {
        Some(&self.reads)
    }

    /// Arguments show no types, so the first is taken for an image and the others for numbers.
    fn interface(&self) -> Option<Interface> {
        let arguments = self.about.as_ref().ok()?.functions.first()?.required.iter().map(String::as_str);
        let (outputs, others): (Vec<_>, Vec<_>) = arguments.partition(|name| OUTPUT_NAMES.contains(name));
        let array = |name: &str, is_written| Resource {
            name: name.into(),
            form: Form::Buffer { length: None, is_atomic: false },
            kind: Some(PixelKind { dtype: DType::F32, channels: 1 }),
            is_written,
            is_scratch: false,
            users: Vec::new(),
        };
        let number = |&name: &&str| Field {
            key: name.into(),
            name: name.into(),
            is_float: false,
            count: 1,
            columns: None,
        };
        let (input, numbers) = others.split_first()?;
        Some(Interface {
            resources: vec![array(input, false), array(outputs.first().unwrap_or(&"result"), true)],
            fields: numbers.iter().map(number).collect(),
            has_names_only: true,
            ..Interface::default()
        })
    }

    fn ceiling(&self, task: &Task, want: &Outputs) -> Option<Ceiling> {
        let about = self.about.as_ref().ok().filter(|about| about.has_device)?;
        let copy = Self { as_copy: true, unused: Arc::default(), ..self.clone() };
        Some(Ceiling::on_a_device("python-copy", about.has_copy.then(|| Arc::new(copy) as _), task, want))
    }

    fn load(&self, _: &mut Host, request: &LoadRequest) -> Result<Box<dyn LoadedKernel>> {
        let with_options = self.with_its_options()?;
        let script = with_options.as_ref().unwrap_or(self);
        let known = script.about.clone()?;
        let unused = script.unused.lock().take();
        let (worker, about) = match unused.filter(|_| request.threads == cpu::available_threads()) {
            Some(worker) => (worker, known),
            None => script.open(request.threads)?,
        };
        let device = about.has_device.then(|| Device::called(about.device, &script.source.path));
        let mut remote = Remote::new(worker, request.threads, device).noting(&script.reads);
        remote.functions = about.functions;
        Ok(Box::new(remote))
    }
}

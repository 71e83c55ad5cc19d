//! Python files as variants. The user's own interpreter runs `worker.py`, and is the worker.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::launch::interface::{Field, Form, Interface, Resource};
use super::worker::protocol::{Device, Request};
use super::worker::{Remote, SET_UP_DEADLINE, Worker, thread_limits};
use super::{Ceiling, Code, Declared, Host, LoadRequest, LoadedKernel, Processor, Runtime, Survey, hash_of};
use crate::data::{DType, Outputs, PixelKind, Task};
use crate::error::{Error, Result, invalid, unavailable};
use crate::{advice, cpu, files};

const WORKER: &str = include_str!("worker.py");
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

    fn processor(&self) -> Processor {
        Processor::Cpu
    }

    fn file_kind(&self) -> Option<&'static str> {
        Some("Python (.py)")
    }

    fn claims(&self, path: &Path) -> bool {
        files::extension(path) == "py"
    }

    fn text_extension(&self, _: &Path) -> Option<&'static str> {
        Some("py")
    }

    fn needs_permission(&self) -> bool {
        true
    }

    fn open(&self, path: &Path, _: &'static str) -> Result<Arc<dyn Code>> {
        let opening = Opening {
            text: files::read_text(path)?,
            path: std::path::absolute(path).map_err(|cause| Error::reading(path, cause))?,
            options: BTreeMap::new(),
            as_copy: false,
            cache_bytes: cpu::cache_bytes(),
        };
        Ok(Arc::new(Script::new(opening)?))
    }

    fn survey(&self) -> Result<Survey> {
        start(1)?.ask(&<Request>::Survey, SET_UP_DEADLINE)
    }
}

fn interpreter() -> OsString {
    let chosen = std::env::var_os("KERNELSCOPE_PYTHON").filter(|name| !name.is_empty());
    chosen.unwrap_or_else(|| (if cfg!(windows) { "python" } else { "python3" }).into())
}

/// Where the user's Python keeps its packages.
pub(super) fn package_folders() -> Vec<PathBuf> {
    let asked = start(1).and_then(|mut worker| worker.ask(&"Packages", SET_UP_DEADLINE));
    asked.unwrap_or_default()
}

fn start(threads: usize) -> Result<Worker> {
    let interpreter = interpreter();
    let mut command = Command::new(&interpreter);
    command.args(["-B", "-c", START]).env("KERNELSCOPE_WORKER", WORKER).envs(thread_limits(threads));
    Worker::of(command).map_err(|cause| {
        unavailable!(
            "`{}` cannot be run: {cause}; {}, or name yours in KERNELSCOPE_PYTHON",
            interpreter.display(),
            advice::python()
        )
    })
}

#[derive(Clone, Serialize)]
struct Opening {
    path: PathBuf,
    text: String,
    /// Values for its top-level variables.
    options: BTreeMap<String, String>,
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
    /// The arguments that `run` cannot do without.
    arguments: Vec<String>,
    /// The user's own modules.
    imported: Vec<PathBuf>,
}

#[derive(Clone)]
struct Script {
    opening: Opening,
    /// An error if this machine lacks Python, or a module that the file imports.
    about: Result<About>,
    declared: Declared,
}

impl Script {
    fn new(opening: Opening) -> Result<Self> {
        let about = match opening.open(1) {
            Err(cause @ Error::Unavailable(_)) => Err(cause),
            opened => Ok(opened?.1),
        };
        let known = about.clone().unwrap_or_default();
        let fidelity = known.fidelity.as_deref().map(str::parse).transpose();
        let mut content = opening.text.clone().into_bytes();
        content.extend(known.imported.iter().flat_map(std::fs::read).flatten());
        let declared = Declared {
            summary: known.summary,
            fidelity: fidelity.map_err(|cause| invalid!("{}: {cause}", opening.path.display()))?,
            bound: known.bound,
            threaded: true,
            processor: known.has_device.then_some(Processor::Gpu),
            source: opening.text.clone().into(),
            fork_extension: Some("py"),
            hash: hash_of(&content),
            tunables: known.tunables,
            dependencies: known.imported,
            ..Declared::default()
        };
        Ok(Self { opening, about, declared })
    }
}

impl Opening {
    fn open(&self, threads: usize) -> Result<(Worker, About)> {
        let mut worker = start(threads)?;
        match worker.ask(&Request::Open(self), SET_UP_DEADLINE) {
            Err(Error::Failed(why)) => Err(invalid!("cannot import {}: {why}", self.path.display())),
            about => Ok((worker, about?)),
        }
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
        if let Some(about) = self.about.as_ref().ok().filter(|about| !about.variables.contains(&name.into()))
        {
            return Err(Error::unknown("top-level variable", name, &about.variables));
        }
        let mut script = self.clone();
        script.opening.options.insert(name.into(), value.into());
        Ok(Arc::new(script))
    }

    /// Arguments show no types, so the first is taken for an image and the others for numbers.
    fn interface(&self) -> Option<Interface> {
        let arguments = self.about.as_ref().ok()?.arguments.iter().map(String::as_str);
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
        let copy = Self { opening: Opening { as_copy: true, ..self.opening.clone() }, ..self.clone() };
        Some(Ceiling::on_a_device("python-copy", about.has_copy.then(|| Arc::new(copy) as _), task, want))
    }

    fn load(&self, _: &mut Host, request: &LoadRequest) -> Result<Box<dyn LoadedKernel>> {
        self.about.as_ref().map_err(Clone::clone)?;
        let (worker, about) = self.opening.open(request.threads)?;
        let device = about.has_device.then(|| Device::called(about.device, &self.opening.path));
        Ok(Box::new(Remote::new(worker, request.threads, device)))
    }
}

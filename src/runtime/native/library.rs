//! One version of a library, kept in memory so that its file can be rebuilt while it races.
//!
//! Each worker loads a temporary copy of those bytes. If the folder cannot take a copy, the worker loads the
//! user's file, provided that it has not changed.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::TempPath;

use super::{About, Native, Opening};
use crate::data::{Outputs, Task};
use crate::error::{Result, failed, invalid};
use crate::files;
use crate::runtime::machine_code::{self, MAX_BYTES};
use crate::runtime::worker::protocol::{Device, Request};
use crate::runtime::worker::{DEADLINE, Remote, Worker, thread_limits};
use crate::runtime::{
    Ceiling, Code, Declared, Host, LoadRequest, LoadedKernel, Processor, Reads, Surroundings, Translation,
    hash_of,
};
use crate::scratch::Folder;

#[derive(Clone)]
pub struct Library {
    path: PathBuf,
    /// The file that the user knows it by.
    origin: PathBuf,
    content: Arc<[u8]>,
    declared: Declared,
    about: About,
    /// Whether its device's copy runs in place of its kernel, to serve as the ceiling.
    as_copy: bool,
    /// Where it lies, if it was built from source.
    folder: Option<Arc<Folder>>,
    reads: Arc<Reads>,
    surroundings: Surroundings,
}

impl Library {
    pub fn open(path: &Path, surroundings: &Surroundings) -> Result<Self> {
        let path = files::absolute(path)?;
        let library = Self::at(path.clone(), &path, Reads::of(&path, surroundings), surroundings)?;
        let declared = Declared {
            summary: "A native library, run in a worker process.".into(),
            hash: hash_of(&library.content),
            ..Declared::default()
        };
        Self { declared, ..library }.introduced()
    }

    /// The library at `path`, which the user knows as `origin`.
    pub fn at(path: PathBuf, origin: &Path, reads: Reads, surroundings: &Surroundings) -> Result<Self> {
        Ok(Self {
            content: files::read(&path, MAX_BYTES)?.into(),
            path,
            origin: origin.into(),
            declared: Declared::default(),
            about: About::default(),
            as_copy: false,
            folder: None,
            reads: reads.into(),
            surroundings: surroundings.clone(),
        })
    }

    /// Records that the library was built into `folder` from source that says `declared`, and asks what it is.
    pub fn built_in(self, folder: Folder, declared: Declared) -> Result<Self> {
        Self { folder: Some(folder.into()), declared, ..self }.introduced()
    }

    /// Loads it once, in a worker, to ask what it is.
    fn introduced(mut self) -> Result<Self> {
        self.about = self.start(1)?.1;
        let Self { about, declared, origin, .. } = &mut self;
        let fidelity = about.fidelity.as_deref().map(str::parse).transpose();
        declared.fidelity =
            fidelity.map_err(|cause| invalid!("{}: {cause}", origin.display()))?.or(declared.fidelity);
        declared.threaded = true;
        declared.processor = about.has_device.then_some(Processor::Gpu);
        Ok(self)
    }

    fn start(&self, threads: usize) -> Result<(Worker, About)> {
        let path = self.path.display();
        let copy = self.copy_beside().inspect_err(|cause| log::debug!("cannot copy {path}: {cause}")).ok();
        if copy.is_none() && files::read(&self.path, MAX_BYTES)? != *self.content {
            return Err(failed!("{path} was replaced, and its folder has no room for a copy"));
        }
        let loaded = copy.as_deref().unwrap_or(&self.path);
        let mut worker = self.surroundings.workers.start_with(&Native, |command| {
            command.envs(thread_limits(threads));
            if let Some(relocation) = &self.surroundings.relocation {
                relocation.apply_to(command);
            }
        })?;
        let opening = Request::Open(Opening { path: loaded.into(), as_copy: self.as_copy });
        let about = worker.ask(&opening, DEADLINE).map_err(|cause| {
            let name = self.origin.display().to_string();
            let cause = cause.to_string().replace(&loaded.display().to_string(), &name);
            invalid!("cannot load {name}: {cause}")
        })?;
        // Windows cannot delete a library while it is loaded.
        let kept_copy = if cfg!(windows) { copy } else { None };
        worker.outlived_by((kept_copy, self.folder.clone()));
        Ok((worker, about))
    }

    fn remote(&self, threads: usize) -> Result<Remote> {
        let (worker, about) = self.start(threads)?;
        let device = about.has_device.then(|| Device::called(about.device, &self.origin));
        Ok(Remote::new(worker, threads, device).noting(&self.reads))
    }

    /// Writes the copy into the library's folder, so that it still finds the libraries that lie beside it.
    fn copy_beside(&self) -> std::io::Result<TempPath> {
        let name = format!("-{}", files::file_name(&self.path));
        let mut builder = tempfile::Builder::new();
        let mut copy =
            builder.prefix(".kernelscope").suffix(&name).tempfile_in(self.path.with_file_name(""))?;
        copy.write_all(&self.content)?;
        Ok(copy.into_temp_path())
    }
}

impl Code for Library {
    fn declared(&self) -> Declared {
        self.declared.clone()
    }

    fn reads(&self) -> Option<&Reads> {
        Some(&self.reads)
    }

    fn with_option(&self, option: &str) -> Result<Arc<dyn Code>> {
        Err(invalid!(
            "a library takes no options, so `@{option}` would do nothing; build it that way instead"
        ))
    }

    fn ceiling(&self, task: &Task, want: &Outputs) -> Option<Ceiling> {
        let copy = self.about.has_copy.then(|| Arc::new(Self { as_copy: true, ..self.clone() }) as _);
        self.about.has_device.then(|| Ceiling::on_a_device("library-copy", copy, task, want))
    }

    fn translation(&self, _: &mut Host, task: &Task) -> Result<Translation> {
        machine_code::translation(&self.content, &self.remote(1)?.locate(task)?)
    }

    fn load(&self, _: &mut Host, request: &LoadRequest) -> Result<Box<dyn LoadedKernel>> {
        Ok(Box::new(self.remote(request.threads)?))
    }
}

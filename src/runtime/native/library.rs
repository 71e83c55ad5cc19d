//! One version of a library, kept in memory so that its file can be rebuilt while it races.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tempfile::TempPath;

use super::kernel::Loaded;
use super::{Native, Reply, Request};
use crate::error::{Error, Result, failed, invalid};
use crate::files;
use crate::runtime::worker::Worker;
use crate::runtime::{Code, Declared, Host, LoadRequest, LoadedKernel, hash_of};

const MAX_BYTES: u64 = 2 << 30;
/// For anything but the kernel's own work.
pub const DEADLINE: Duration = Duration::from_secs(10);

pub struct Library {
    path: PathBuf,
    content: Vec<u8>,
    declared: Declared,
}

/// A worker that has loaded the library.
pub struct Opened {
    pub worker: Worker,
    /// Windows cannot delete a library while it is loaded, so this is dropped after the worker.
    _copy: Option<TempPath>,
}

impl Library {
    /// Loads it once, in a worker, to ask for its fidelity.
    pub fn open(path: &Path) -> Result<Self> {
        let content = files::read(path, MAX_BYTES)?;
        let declared = Declared {
            summary: "A native library, run in a worker process.".into(),
            threaded: true,
            hash: hash_of(&content),
            ..Declared::default()
        };
        let absolute = std::path::absolute(path).map_err(|cause| Error::reading(path, cause))?;
        let mut library = Self { path: absolute, content, declared };
        let fidelity = library.start(1)?.1.fidelity.map(|name| name.parse()).transpose();
        library.declared.fidelity = fidelity.map_err(|cause| invalid!("{}: {cause}", path.display()))?;
        Ok(library)
    }

    fn start(&self, threads: usize) -> Result<(Opened, Reply)> {
        let copy = self.copy_beside().ok();
        if copy.is_none() && files::read(&self.path, MAX_BYTES)? != self.content {
            return Err(failed!(
                "{} was replaced, and its folder has no room for a copy",
                self.path.display()
            ));
        }
        let loaded = copy.as_deref().unwrap_or(&self.path);
        let limits = ["OMP_NUM_THREADS", "RAYON_NUM_THREADS"].map(|name| (name, threads.to_string()));
        let mut worker = Worker::start(&Native, &limits)?;
        let reply = worker.ask(&Request::Open(loaded.into()), DEADLINE).map_err(|cause| {
            let name = self.path.display().to_string();
            invalid!(
                "cannot load {name}: {}",
                cause.to_string().replace(&loaded.display().to_string(), &name)
            )
        })?;
        Ok((Opened { worker, _copy: copy.filter(|_| cfg!(windows)) }, reply))
    }

    /// In its own folder, so that it still finds the libraries that lie beside it.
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

    fn with_option(&self, option: &str) -> Result<Arc<dyn Code>> {
        Err(invalid!(
            "a library takes no options, so `@{option}` would do nothing; build it that way instead"
        ))
    }

    fn load(&self, _: &mut Host, request: &LoadRequest) -> Result<Box<dyn LoadedKernel>> {
        Ok(Box::new(Loaded::new(self.start(request.threads)?.0, request.threads)))
    }
}

//! Shared libraries as variants, and C and C++ source that is built into one.
//! They run in a worker process, on arrays in a shared file.

mod abi;
mod compiler;
mod library;
mod server;
mod source;
mod wrapper;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use source::CSource;

use super::worker::{self, Channel};
use super::{Code, Runtime, Surroundings, Survey, WorkerProgram};
use crate::error::Result;
use crate::files;

/// The C header, for `kernelscope new` to hand out.
pub const HEADER: &str = include_str!("../../../assets/kernelscope.h");
const EXTENSIONS: [&str; 3] = ["so", "dylib", "dll"];

/// The runtime of libraries that implement `kernelscope.h`.
pub struct Native;

impl Runtime for Native {
    fn name(&self) -> &'static str {
        "native"
    }

    fn file_kind(&self) -> Option<&'static str> {
        Some("a shared library (.so, .dylib, .dll)")
    }

    /// A version may follow the extension, as in `libblur.so.1`.
    fn claims(&self, path: &Path) -> bool {
        files::file_name(path).to_lowercase().split('.').skip(1).any(|part| EXTENSIONS.contains(&part))
    }

    fn open(&self, path: &Path, surroundings: &Surroundings) -> Result<Arc<dyn Code>> {
        Ok(Arc::new(library::Library::open(path, surroundings)?))
    }

    fn survey(&self, _: &WorkerProgram) -> Result<Survey> {
        Ok(Survey { version: format!("ABI {}", abi::VERSION), devices: Vec::new() })
    }

    fn serve(&self, channel: Channel) {
        worker::serve::<server::Server>(channel);
    }
}

/// What a worker is to load.
#[derive(Serialize, Deserialize)]
pub struct Opening {
    path: PathBuf,
    /// Its `kernelscope_device_copy` is to take the place of its kernel.
    as_copy: bool,
}

/// What a library says of itself.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct About {
    fidelity: Option<String>,
    /// It has an upload and a download.
    has_device: bool,
    device: Option<String>,
    has_copy: bool,
}

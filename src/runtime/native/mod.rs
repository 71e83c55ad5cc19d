//! Shared libraries as variants. They run in a worker process, on arrays in a shared file.

mod abi;
mod kernel;
mod library;
mod server;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::worker::{Channel, Layout};
use super::{Batch, Ceiling, Code, Launch, Processor, Runtime, rust};
use crate::data::{Outputs, Task};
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

    fn processor(&self) -> Processor {
        Processor::Cpu
    }

    fn file_kind(&self) -> Option<&'static str> {
        Some("a shared library (.so, .dylib, .dll)")
    }

    /// A version may follow the extension, as in `libblur.so.1`.
    fn claims(&self, path: &Path) -> bool {
        files::file_name(path).to_lowercase().split('.').skip(1).any(|part| EXTENSIONS.contains(&part))
    }

    fn needs_permission(&self) -> bool {
        true
    }

    fn open(&self, path: &Path, _: &'static str) -> Result<Arc<dyn Code>> {
        Ok(Arc::new(library::Library::open(path)?))
    }

    fn ceiling(&self, task: &Task, want: &Outputs, threaded: bool) -> Ceiling {
        rust::Rust.ceiling(task, want, threaded)
    }

    fn serve(&self, channel: Channel) {
        server::serve(channel);
    }
}

#[derive(Serialize, Deserialize)]
enum Request {
    Open(PathBuf),
    Map(PathBuf, Layout),
    SetJob { constants: BTreeMap<String, f64>, threads: usize },
    Run(Batch),
}

#[derive(Default, Serialize, Deserialize)]
struct Reply {
    fidelity: Option<String>,
    launch: Launch,
    /// How many each output has.
    rows: Vec<usize>,
    /// At the outputs, as soon as the last call had returned.
    glance: u64,
    /// Other threads than the calling one have had next to none of the worker's time so far.
    used_one_thread: bool,
}

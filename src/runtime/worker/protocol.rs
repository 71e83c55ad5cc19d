//! What a kernel in a worker is asked, and what it answers. `python/worker.py` speaks the same.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Layout;
use crate::data::{ListUsage, Task};
use crate::files;
use crate::runtime::{Batch, Launch};

/// `Code` is whatever tells the runtime's worker what to load.
#[derive(Serialize, Deserialize)]
pub enum Request<Code = ()> {
    /// Answered by a `Survey`.
    Survey,
    /// Answered by a `Translation`, with no device opened for it unless there is one.
    Translate(Code),
    /// Answered by the places where a library's calls were found at work.
    Locate,
    /// Answered as the runtime likes. Each of the others is answered by a [`Reply`].
    Open(Code),
    Map(PathBuf, Layout),
    Prepare(Constants),
    /// With the core to move to first, if any.
    Run(Batch, Option<usize>),
    /// Only for a kernel that has named several.
    RunPasses,
    /// These five are for a kernel with a device of its own.
    Poison,
    Zero,
    Upload,
    Download,
    Inspect,
}

/// The numbers that a kernel may ask for by name.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Constants {
    pub values: BTreeMap<String, f64>,
    /// Those that stay real numbers when they happen to be whole.
    pub reals: Vec<String>,
    pub threads: usize,
    /// For each Python function, what each of its arguments gets.
    pub sources: Vec<BTreeMap<String, String>>,
}

impl Constants {
    pub fn of(task: &Task, threads: usize) -> Self {
        Self {
            values: task.constants.clone(),
            reals: task.job.real_constants.clone(),
            threads,
            sources: Vec::new(),
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Reply {
    /// How long the calls or the transfer took.
    pub launch: Launch,
    /// Present once the shared arrays hold outputs.
    pub written: Option<Written>,
    /// Other threads than the calling one have had next to none of the worker's time so far.
    pub used_one_thread: bool,
    /// Once it is prepared.
    pub pass_names: Vec<String>,
    pub passes: Vec<Launch>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Written {
    /// How many each output has.
    pub rows: Vec<usize>,
    /// At the outputs, as soon as they were said to be complete.
    pub glance: u64,
    pub list: Option<ListUsage>,
}

impl Written {
    pub fn now(layout: &Layout, memory: &[u8], rows: Vec<usize>) -> Self {
        Self { glance: layout.glance(memory, &rows), rows, list: None }
    }
}

/// Where a kernel runs, if that is not in the host's memory.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Device {
    pub name: String,
    pub is_cpu: bool,
    /// Its maker's PCI number, and whether it works in the host's memory, where the driver tells.
    pub vendor: u32,
    pub is_integrated: bool,
    /// The user's own code drives it.
    pub is_users: bool,
}

impl Device {
    /// One that the user's own `file` drives, and may have named.
    pub fn called(name: Option<String>, file: &Path) -> Self {
        let mut words = name.iter().flat_map(|name| name.split(|letter: char| !letter.is_alphanumeric()));
        let is_cpu = words.any(|word| word.eq_ignore_ascii_case("cpu"));
        Self {
            name: name.unwrap_or_else(|| format!("the device of {}", files::file_name(file))),
            is_cpu,
            is_users: true,
            ..Self::default()
        }
    }
}

//! Shared libraries as variants. They run in a worker process, on arrays in a shared file.

mod abi;
mod worker;

use std::collections::BTreeMap;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use worker::serve;

use super::helper::Helper;
use super::{Batch, Runner};
use crate::compare::Fidelity;
use crate::data::{Array, DType, ListUsage, Outputs, POISON, Task};
use crate::error::{Result, failed, invalid};
use crate::measure::Timing;

/// The hidden command that a worker runs.
pub const COMMAND: &str = "native-worker";
/// The C header, for `kernelscope new` to hand out.
pub const HEADER: &str = include_str!("../../../assets/kernelscope.h");
const GUARD_BYTES: usize = 4096;
const DEADLINE: Duration = Duration::from_secs(10);

#[derive(Clone, Serialize, Deserialize)]
struct Slot {
    name: String,
    dtype: DType,
    shape: Vec<usize>,
    stride: usize,
    offset: usize,
}

impl Slot {
    fn end(&self) -> usize {
        self.offset + self.shape[0] * self.stride * self.dtype.size()
    }
}

/// Where the arrays lie in the shared file.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Layout {
    file: PathBuf,
    inputs: Vec<Slot>,
    outputs: Vec<Slot>,
    constants: BTreeMap<String, f64>,
    threads: usize,
}

#[derive(Serialize, Deserialize)]
enum Request {
    Open(PathBuf),
    Map(Layout),
    Run(Batch),
}

#[derive(Default, Serialize, Deserialize)]
struct Reply {
    fidelity: Option<String>,
    milliseconds: f64,
    rows: Vec<usize>,
}

fn open(library: &Path) -> Result<(Helper, Reply)> {
    let mut worker = Helper::start(COMMAND)?;
    let reply = worker.ask(&Request::Open(library.into()), DEADLINE);
    Ok((worker, reply.map_err(|cause| invalid!("cannot load {}: {cause}", library.display()))?))
}

pub fn declared_fidelity(library: &Path) -> Result<Option<Fidelity>> {
    let declared = open(library)?.1.fidelity.map(|name| name.parse()).transpose();
    declared.map_err(|cause| invalid!("{}: {cause}", library.display()))
}

pub struct NativeRunner {
    library: PathBuf,
    threads: usize,
    worker: Option<Helper>,
}

impl NativeRunner {
    pub fn new(library: PathBuf, threads: usize) -> Self {
        Self { library, threads, worker: None }
    }

    /// After any failure the next request starts a new worker.
    fn ask(&mut self, request: &Request, task: &Task) -> Result<Reply> {
        let mut worker =
            self.worker.take().map_or_else(|| open(&self.library).map(|(worker, _)| worker), Ok)?;
        let reply = worker
            .ask(request, DEADLINE + Duration::from_secs(5 * task.job.size.pixels() as u64 / 1_000_000))?;
        self.worker = Some(worker);
        Ok(reply)
    }
}

impl Runner for NativeRunner {
    fn run(&mut self, task: &Task) -> Result<(Outputs, Timing)> {
        let shared = |cause: std::io::Error| failed!("cannot share arrays with the worker: {cause}");
        let mut file = tempfile::NamedTempFile::new().map_err(shared)?;
        let mut outputs = task.poisoned_outputs();
        let layout = Layout { file: file.path().into(), threads: self.threads, ..lay_out(task) };
        fill(file.as_file_mut(), &layout, task, &outputs).map_err(shared)?;
        self.ask(&Request::Map(layout.clone()), task)?;
        // The mapping outlives the name, so nothing is left behind if this process is killed.
        let mut file = file.into_file();
        let reply = self.ask(&Request::Run(Batch::ONCE), task)?;

        for slot in layout.inputs.iter().chain(&layout.outputs) {
            for start in [slot.offset - GUARD_BYTES, slot.end()] {
                let mut found = [0; GUARD_BYTES];
                read_at(&mut file, start, &mut found).map_err(shared)?;
                if found != guard() {
                    return Err(failed!("it wrote outside `{}`", slot.name));
                }
            }
        }
        for (slot, original) in layout.inputs.iter().zip(task.job.inputs.values()) {
            let mut found = vec![0; original.bytes().len()];
            read_at(&mut file, slot.offset, &mut found).map_err(shared)?;
            if found != original.bytes() {
                return Err(failed!("it wrote to its input `{}`", slot.name));
            }
        }
        for ((slot, spec), rows) in layout.outputs.iter().zip(&task.outputs).zip(reply.rows) {
            if spec.most_rows.is_some() {
                if rows > slot.shape[0] {
                    return Err(failed!(
                        "it reports {rows} rows of `{}`, which has room for {}",
                        slot.name,
                        slot.shape[0]
                    ));
                }
                outputs.set_rows(&slot.name, rows)?;
                let (reserved_bytes, used_bytes) = (slot.end() - slot.offset, rows * spec.row_bytes());
                outputs.usage = Some(ListUsage { reserved_bytes, used_bytes, ..ListUsage::default() });
            }
            read_at(&mut file, slot.offset, outputs.array_mut(&slot.name)?.bytes_mut()).map_err(shared)?;
        }
        Ok((outputs, Timing::resident(reply.milliseconds)))
    }

    fn time(&mut self, task: &Task, _: &mut Outputs, batch: Batch) -> Result<Timing> {
        self.ask(&Request::Run(batch), task).map(|reply| Timing::resident(reply.milliseconds))
    }
}

/// A list gets room for its most rows; pages that are never touched cost nothing.
fn lay_out(task: &Task) -> Layout {
    let mut end = 0;
    let mut place = |name: &str, dtype, shape: Vec<usize>, stride| {
        let offset = usize::next_multiple_of(end, GUARD_BYTES) + 2 * GUARD_BYTES;
        let slot = Slot { name: name.into(), dtype, shape, stride, offset };
        end = slot.end();
        slot
    };
    let inputs = task
        .job
        .inputs
        .iter()
        .map(|(name, array)| place(name, array.dtype(), array.shape().to_vec(), array.stride()))
        .collect();
    let outputs = task.outputs.iter().map(|spec| {
        let shape = [&[spec.most_rows.unwrap_or(spec.shape[0])], &spec.shape[1..]].concat();
        place(&spec.name, spec.dtype, shape, spec.row_bytes() / spec.dtype.size())
    });
    Layout { inputs, outputs: outputs.collect(), constants: task.constants.clone(), ..Layout::default() }
}

fn guard() -> [u8; GUARD_BYTES] {
    bytemuck::cast([POISON; GUARD_BYTES / 4])
}

fn fill(file: &mut std::fs::File, layout: &Layout, task: &Task, poisoned: &Outputs) -> std::io::Result<()> {
    for slot in layout.inputs.iter().chain(&layout.outputs) {
        let array = task.job.inputs.get(&slot.name).or(poisoned.arrays.get(&slot.name));
        let content = array.map_or(&[][..], |array| Array::bytes(array));
        for (start, bytes) in
            [(slot.offset - GUARD_BYTES, &guard()[..]), (slot.offset, content), (slot.end(), &guard())]
        {
            file.seek(SeekFrom::Start(start as u64))?;
            file.write_all(bytes)?;
        }
    }
    Ok(())
}

fn read_at(file: &mut std::fs::File, start: usize, into: &mut [u8]) -> std::io::Result<()> {
    file.seek(SeekFrom::Start(start as u64))?;
    file.read_exact(into)
}

//! The worker process: the only place where a user's library is loaded and called.
//!
//! Nothing can make foreign code sound. It is confined to this process, which holds nothing of
//! value, and whose death the parent reports.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::ffi::{CStr, CString};
use std::path::Path;

use cpu_time::{ProcessTime, ThreadTime};
use memmap2::MmapMut;

use super::{Reply, Request, abi};
use crate::error::{Result, failed};
use crate::runtime::Batch;
use crate::runtime::worker::{Channel, Layout, Slot};

#[derive(Default)]
struct Server {
    entry: Option<abi::Run>,
    mapped: Option<(Layout, MmapMut)>,
    constants: BTreeMap<String, f64>,
    threads: usize,
}

pub fn serve(channel: Channel) {
    let mut server = Server::default();
    channel.serve(|request| match request {
        Request::Open(library) => server.open(&library),
        Request::Map(path, layout) => {
            let memory = layout.map(&path)?;
            server.mapped = Some((layout, memory));
            Ok(Reply::default())
        }
        Request::SetJob { constants, threads } => {
            server.constants = constants;
            server.threads = threads;
            Ok(Reply::default())
        }
        Request::Run(batch) => server.run(batch),
    });
}

#[cfg(not(windows))]
fn load(path: &Path) -> Result<libloading::Library, libloading::Error> {
    // SAFETY: the library's initialisers run in this expendable process.
    unsafe { libloading::Library::new(path) }
}

/// Left to itself, Windows looks for a library's DLLs beside the program and not beside the library.
#[cfg(windows)]
fn load(path: &Path) -> Result<libloading::Library, libloading::Error> {
    use libloading::os::windows::{LOAD_WITH_ALTERED_SEARCH_PATH, Library};
    // SAFETY: the library's initialisers run in this expendable process.
    unsafe { Library::load_with_flags(path, LOAD_WITH_ALTERED_SEARCH_PATH) }.map(Into::into)
}

impl Server {
    fn open(&mut self, path: &Path) -> Result<Reply> {
        let library = load(path).map_err(|cause| {
            failed!(
                "{}",
                std::error::Error::source(&cause).map_or_else(|| cause.to_string(), ToString::to_string)
            )
        })?;
        // Never unloaded, so its functions stay valid.
        let library = Box::leak(Box::new(library));
        let missing =
            |name| failed!("it lacks the symbol `{name}`; see kernelscope.h, and use extern \"C\" in C++");

        // SAFETY: the header declares this symbol with this type, in every version of the ABI.
        let version =
            unsafe { library.get::<abi::AbiVersion>("kernelscope_abi_version").map(|version| version()) };
        let version = version.map_err(|_| missing("kernelscope_abi_version"))?;
        if version != abi::VERSION {
            return Err(failed!(
                "it was built for ABI version {version}, and this program speaks version {}",
                abi::VERSION
            ));
        }
        // SAFETY: the library says that it follows the header, which gives this type.
        let entry = unsafe { library.get::<abi::Run>("kernelscope_run") };
        self.entry = Some(*entry.map_err(|_| missing("kernelscope_run"))?);
        // SAFETY: as above; the header asks for a static C string, and null is passed over.
        let fidelity = unsafe {
            let name = library.get::<abi::Fidelity>("kernelscope_fidelity").ok().map(|fidelity| fidelity());
            name.filter(|name| !name.is_null())
                .map(|name| CStr::from_ptr(name).to_string_lossy().into_owned())
        };
        Ok(Reply { fidelity, ..Reply::default() })
    }

    fn run(&mut self, batch: Batch) -> Result<Reply> {
        let (Some(entry), Some((layout, memory))) = (self.entry, &mut self.mapped) else {
            return Err(failed!("the worker has no job"));
        };
        let mut names = Vec::new();
        let mut name = |text: &str| {
            let name = CString::new(text).unwrap_or_default();
            names.push(name);
            names[names.len() - 1].as_ptr()
        };
        let base = memory.as_mut_ptr();
        let mut describe = |slot: &Slot| abi::Array {
            name: name(&slot.name),
            data: base.wrapping_add(slot.offset).cast(),
            dtype: abi::dtype_code(slot.dtype),
            rank: slot.shape.len() as u32,
            shape: std::array::from_fn(|axis| slot.shape.get(axis).map_or(1, |&length| length as u64)),
            row_stride: slot.stride as u64,
        };
        let inputs: Vec<_> = layout.inputs.iter().map(&mut describe).collect();
        let mut outputs: Vec<_> = layout.outputs.iter().map(&mut describe).collect();
        let params: Vec<_> =
            self.constants.iter().map(|(key, &value)| abi::Param { name: name(key), value }).collect();

        let launch = batch.run(|| {
            for (output, slot) in outputs.iter_mut().zip(&layout.outputs) {
                output.shape[0] = slot.shape[0] as u64;
                // SAFETY: the slot lies inside the mapping, and is at least this long.
                unsafe { base.add(slot.offset).write_bytes(0, slot.cleared_bytes) };
            }
            let mut job = abi::Job {
                inputs: inputs.as_ptr(),
                outputs: outputs.as_mut_ptr(),
                params: params.as_ptr(),
                input_count: inputs.len() as u32,
                output_count: outputs.len() as u32,
                param_count: params.len() as u32,
                threads: self.threads as u32,
            };
            // SAFETY: every pointer in `job` outlives the call, and the arrays lie inside the mapping.
            match unsafe { entry(&raw mut job) } {
                0 => Ok(()),
                code => Err(failed!("kernelscope_run returned the error code {code}")),
            }
        })?;
        let rows: Vec<usize> = outputs.iter().map(|output| output.shape[0] as usize).collect();
        let glance = layout.glance(memory, &rows);
        Ok(Reply { glance, launch, rows, used_one_thread: has_worked_alone(), fidelity: None })
    }
}

fn has_worked_alone() -> bool {
    let times = ProcessTime::try_now().ok().zip(ThreadTime::try_now().ok());
    times.is_some_and(|(all, own)| own.as_duration() > all.as_duration().mul_f64(0.95))
}

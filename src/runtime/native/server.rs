//! The worker process: the only place where a user's library is loaded and called.
//!
//! Nothing can make foreign code sound. It is confined to this process, which holds nothing of
//! value, and whose death the parent reports.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString};
use std::path::Path;
use std::time::{Duration, Instant};

use super::{About, Opening, abi};
use crate::cpu;
use crate::error::{Error, Result, failed};
use crate::measure::milliseconds;
use crate::runtime::machine_code::{self, Place};
use crate::runtime::worker::protocol::{Constants, Reply, Written};
use crate::runtime::worker::{Mapped, Served, Slot, has_worked_alone};
use crate::runtime::{Batch, Launch};

/// A request may wake this thread on a core where one of the kernel's threads is spinning. After a sleep of this
/// length, the scheduler puts it on a free core.
const MOVE_TO_A_FREE_CORE: Duration = Duration::from_micros(100);

pub struct Server {
    run: abi::Phase,
    setup: Option<abi::Phase>,
    /// Its upload and its download.
    transfers: Option<[abi::Phase; 2]>,
    synchronize: Option<abi::Synchronize>,
    device_ms: Option<abi::DeviceTime>,
    /// If the library is loaded as a ceiling, this copy on its device takes the place of every phase.
    copy: Option<abi::DeviceCopy>,
    job: Job,
}

/// What a `ks_job` points to.
#[derive(Default)]
struct Job {
    inputs: Vec<abi::Array>,
    outputs: Vec<abi::Array>,
    params: Vec<abi::Param>,
    threads: usize,
    _names: Vec<CString>,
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

/// A library that is never unloaded, so that its functions stay valid.
struct Exports(&'static libloading::Library);

impl Exports {
    fn optional<Function: Copy>(&self, name: &str) -> Option<Function> {
        // SAFETY: callers give each symbol the type that the header declares it with.
        unsafe { self.0.get::<Function>(name) }.ok().map(|symbol| *symbol)
    }

    fn required<Function: Copy>(&self, name: &str) -> Result<Function> {
        self.optional(name).ok_or_else(|| {
            failed!("it lacks the symbol `{name}`; see kernelscope.h, and use extern \"C\" in C++")
        })
    }

    fn text(&self, name: &str) -> Option<String> {
        // SAFETY: the header asks for a static C string, and null is passed over.
        unsafe {
            let text = self.optional::<abi::Text>(name)?();
            (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy().into_owned())
        }
    }
}

fn require_success(function: &str, code: i32) -> Result<()> {
    if code == 0 {
        Ok(())
    } else {
        Err(Error::Declined(format!("kernelscope_{function} returned the error code {code}")))
    }
}

impl Job {
    fn new(Mapped { layout, memory }: &mut Mapped, constants: &Constants) -> Self {
        let mut names = Vec::new();
        let mut name = |text: &str| {
            names.push(CString::new(text).unwrap_or_default());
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
        let inputs = layout.inputs.iter().map(&mut describe).collect();
        let outputs = layout.outputs.iter().map(&mut describe).collect();
        let params =
            constants.values.iter().map(|(key, &value)| abi::Param { name: name(key), value }).collect();
        Self { inputs, outputs, params, threads: constants.threads, _names: names }
    }

    fn pass_to(&mut self, name: &str, phase: abi::Phase) -> Result<()> {
        let mut job = abi::Job {
            inputs: self.inputs.as_ptr(),
            outputs: self.outputs.as_mut_ptr(),
            params: self.params.as_ptr(),
            input_count: self.inputs.len() as u32,
            output_count: self.outputs.len() as u32,
            param_count: self.params.len() as u32,
            threads: self.threads as u32,
        };
        // SAFETY: every pointer in `job` outlives the call, and the arrays lie inside the mapping.
        require_success(name, unsafe { phase(&raw mut job) })
    }

    fn rows(&self) -> Vec<usize> {
        self.outputs.iter().map(|output| output.shape[0] as usize).collect()
    }
}

impl Server {
    fn call(&mut self, Mapped { layout, memory }: &mut Mapped) -> Result<()> {
        if let Some(copy) = self.copy {
            let bytes = layout.outputs.iter().map(|slot| slot.rows(slot.shape[0]).len() as u64).sum();
            // SAFETY: the function takes only a number.
            return require_success("device_copy", unsafe { copy(bytes) });
        }
        for (output, slot) in self.job.outputs.iter_mut().zip(&layout.outputs) {
            output.shape[0] = slot.shape[0] as u64;
            if self.transfers.is_none() {
                memory[slot.offset..][..slot.cleared_bytes].fill(0);
            }
        }
        self.job.pass_to("run", self.run)
    }

    fn wait(&self) -> Result<()> {
        let Some(synchronize) = self.synchronize else { return Ok(()) };
        // SAFETY: the function takes no arguments.
        require_success("synchronize", unsafe { synchronize() })
    }

    /// The device's time for the calls since this was last asked.
    fn take_device_time(&self) -> Option<f64> {
        // SAFETY: the function takes no arguments.
        self.device_ms.map(|read| unsafe { read() }).filter(|time| (0.0..f64::INFINITY).contains(time))
    }
}

impl Served for Server {
    type Code = Opening;
    type About = About;

    fn open(Opening { path, as_copy }: Opening) -> Result<(Self, About)> {
        let library = load(&path).map_err(|cause| match std::error::Error::source(&cause) {
            Some(source) => failed!("{source}"),
            None => failed!("{cause}"),
        })?;
        let exports = Exports(Box::leak(Box::new(library)));
        // SAFETY: every version of the ABI has this function, with this type.
        let version = unsafe { exports.required::<abi::AbiVersion>("kernelscope_abi_version")?() };
        if version != abi::VERSION {
            return Err(failed!(
                "it was built for ABI version {version}, and this program speaks version {}",
                abi::VERSION
            ));
        }
        let transfers = ["kernelscope_upload", "kernelscope_download"];
        let has_device = transfers.iter().any(|name| exports.optional::<abi::Phase>(name).is_some());
        let [upload, download] = transfers.map(|name| exports.required(name));
        let copy = exports.optional("kernelscope_device_copy");
        let server = Self {
            run: exports.required("kernelscope_run")?,
            setup: if as_copy { None } else { exports.optional("kernelscope_setup") },
            transfers: if has_device { Some([upload?, download?]) } else { None },
            synchronize: exports.optional("kernelscope_synchronize"),
            device_ms: if has_device && !as_copy { exports.optional("kernelscope_device_ms") } else { None },
            copy: if as_copy { copy } else { None },
            job: Job::default(),
        };
        let about = About {
            fidelity: exports.text("kernelscope_fidelity"),
            has_device,
            device: exports.text("kernelscope_device"),
            has_copy: copy.is_some(),
        };
        Ok((server, about))
    }

    fn prepare(&mut self, arrays: &mut Mapped, constants: Constants) -> Result<()> {
        self.job = Job::new(arrays, &constants);
        let Some(setup) = self.setup else { return Ok(()) };
        self.job.pass_to("setup", setup)
    }

    fn run(&mut self, arrays: &mut Mapped, batch: Batch) -> Result<Reply> {
        if !has_worked_alone() {
            std::thread::sleep(MOVE_TO_A_FREE_CORE);
        }
        (0..batch.warm_ups).try_for_each(|_| self.call(arrays))?;
        self.wait()?;
        // Discard the time of the warm-up calls.
        self.take_device_time();
        if batch.cold {
            cpu::evict_caches();
        }
        let start = Instant::now();
        (0..batch.calls).try_for_each(|_| self.call(arrays))?;
        self.wait()?;
        let wall_ms = milliseconds(start.elapsed());
        let written =
            self.transfers.is_none().then(|| Written::now(&arrays.layout, &arrays.memory, self.job.rows()));
        let launch = Launch { wall_ms, device_ms: self.take_device_time() };
        Ok(Reply { launch, written, used_one_thread: has_worked_alone(), ..Reply::default() })
    }

    fn locate(&mut self, arrays: &mut Mapped) -> Result<Vec<Place>> {
        machine_code::locate(self.run as usize, || self.call(arrays).and_then(|()| self.wait()))
    }

    fn upload(&mut self, _: &mut Mapped) -> Result<()> {
        if let (Some([upload, _]), None) = (self.transfers, self.copy) {
            self.job.pass_to("upload", upload)?;
        }
        self.wait()
    }

    fn download(&mut self, _: &mut Mapped) -> Result<Written> {
        if let (Some([_, download]), None) = (self.transfers, self.copy) {
            self.job.pass_to("download", download)?;
        }
        self.wait().map(|()| Written { rows: self.job.rows(), ..Written::default() })
    }
}

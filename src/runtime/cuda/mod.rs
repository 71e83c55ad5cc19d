//! CUDA C, through NVRTC and the driver API. It runs in a worker, on the default stream.
//!
//! This is only the driver: it compiles, allocates, copies and launches as `runtime::compute` tells it to. NVIDIA's
//! libraries are loaded at run time. NVRTC needs no card, so a kernel can be compiled and shown without one.
#![allow(unsafe_code)]

mod host_code;
mod memory;
mod nvrtc;
mod registers;

use std::ffi::{CString, c_int};
use std::mem::ManuallyDrop;
use std::ptr::null_mut;

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUfunction_attribute as Property};
use cudarc::driver::{DriverError, result};

use self::memory::{Allocation, Handle, Pinned};
use self::nvrtc::Nvrtc;
use super::compute::{Compilation, Dialect, Driver, Grid, Memory, Step, Value};
use super::worker::protocol::Device;
use super::{Survey, Translation};
use crate::error::{Error, Result, failed, invalid, unavailable};

/// The compute capability to compile for where there is no card. Every NVRTC since 11.0 knows it.
const USUAL_CAPABILITY: c_int = 80;
/// The block size of a kernel that states none: the first for a flat grid, and the second for one with rows.
const USUAL_BLOCKS: [[usize; 3]; 2] = [[256, 1, 1], [32, 8, 1]];

pub struct Cuda {
    nvrtc: Nvrtc,
    capability: c_int,
    pinned: Pinned,
    /// The events that are recorded before the first timed command, and after the last.
    events: [sys::CUevent; 2],
    has_started: bool,
}

/// The functions of a compiled file, by name. The module stays loaded for as long as its worker lives.
pub struct Module {
    handle: sys::CUmodule,
    functions: Vec<(String, sys::CUfunction)>,
    /// The symbol of each `__constant__` variable.
    constants: Vec<(String, CString)>,
}

pub struct Call {
    function: sys::CUfunction,
    arguments: Vec<Vec<u8>>,
    blocks: [u32; 3],
    block: [u32; 3],
    shared_bytes: u32,
    _handles: Vec<Handle>,
}

impl From<DriverError> for Error {
    fn from(cause: DriverError) -> Self {
        let words = cause.error_string().map(|words| words.to_string_lossy());
        failed!("CUDA answered {:?}: {}", cause.0, words.unwrap_or_default())
    }
}

/// The newest CUDA that the driver takes, as its major and minor version.
fn driver_version() -> Result<[c_int; 2]> {
    // SAFETY: the driver's initialisers run in this expendable process.
    if !unsafe { sys::is_culib_present() } {
        return Err(unavailable!("there is no NVIDIA driver; CUDA needs one, and an NVIDIA card"));
    }
    result::init().map_err(|cause| unavailable!("NVIDIA's driver has no card to offer ({:?})", cause.0))?;
    let mut version = 0;
    // SAFETY: the number outlives the call.
    unsafe { sys::cuDriverGetVersion(&raw mut version) }.result()?;
    Ok([version / 1000, version % 1000 / 10])
}

/// The device's compute capability as one number, such as 90 for 9.0.
fn capability_of(device: sys::CUdevice) -> Result<c_int> {
    let parts = [
        Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
        Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
    ];
    // SAFETY: the driver gave out this device.
    let [major, minor] = parts.map(|attribute| unsafe { result::device::get_attribute(device, attribute) });
    Ok(10 * major? + minor?)
}

impl Cuda {
    fn start_clock(&mut self) -> Result<()> {
        if !std::mem::replace(&mut self.has_started, true) {
            // SAFETY: the event lives as long as the worker.
            unsafe { result::event::record(self.events[0], null_mut()) }?;
        }
        Ok(())
    }
}

impl Driver for Cuda {
    const DIALECT: Dialect = Dialect {
        name: "cuda",
        extension: "cu",
        file_kind: "CUDA C (.cu)",
        keyword: "__global__",
        symbol: |name| format!("__global__ void {name}() {{}}"),
        pads_threes: false,
        provided_headers: &nvrtc::HOST_HELPERS,
        copy: ("cuda-copy", include_str!("../../../shaders/engine/copy.cu")),
        arithmetic: include_str!("../../../shaders/engine/arithmetic.cu"),
    };
    type Module = Module;
    type Allocation = Allocation;
    type Call = Call;

    fn survey() -> Result<Survey> {
        let driver = driver_version();
        let capability = driver.clone().and_then(|_| capability_of(result::device::get(0)?));
        let driver_major = driver.as_ref().ok().map(|[major, _]| *major);
        let nvrtc = Nvrtc::find(driver_major, capability.unwrap_or(USUAL_CAPABILITY));
        match (driver, nvrtc.map(|nvrtc| nvrtc.version)) {
            (Ok([major, minor]), Ok([nvrtc, update])) => Ok(Survey {
                version: format!("CUDA {major}.{minor}, NVRTC {nvrtc}.{update}"),
                devices: Self::devices()?.into_iter().map(|device| device.name).collect(),
            }),
            (Err(why), Ok([nvrtc, update])) => {
                Err(unavailable!("NVRTC {nvrtc}.{update} compiles it, but {why}"))
            }
            (Err(driver), Err(nvrtc)) => Err(unavailable!("{driver}. And {nvrtc}")),
            (_, Err(why)) => Err(why),
        }
    }

    fn devices() -> Result<Vec<Device>> {
        driver_version()?;
        let count = result::device::get_count()?;
        if count == 0 {
            return Err(unavailable!("NVIDIA's driver has no card to offer"));
        }
        let describe = |index| {
            let name = result::device::get_name(result::device::get(index)?)?;
            let number = if count > 1 { format!(" {index}") } else { String::new() };
            Ok(Device { name: format!("{name} (CUDA{number})"), ..Device::default() })
        };
        (0..count).map(describe).collect()
    }

    fn open(index: usize) -> Result<Self> {
        let device = result::device::get(index as c_int)?;
        // SAFETY: the driver gave out this device, and its context is kept for as long as the worker lives.
        unsafe { result::ctx::set_current(result::primary_ctx::retain(device)?) }?;
        let capability = capability_of(device)?;
        let nvrtc = Nvrtc::find(Some(driver_version()?[0]), capability)?;
        let event = || result::event::create(sys::CUevent_flags::CU_EVENT_DEFAULT);
        let events = [event()?, event()?];
        Ok(Self { nvrtc, capability, pinned: Pinned::default(), events, has_started: false })
    }

    fn symbols(driver: Option<&Self>, source: &Compilation) -> Result<Vec<u8>> {
        let cubin = match driver {
            Some(driver) => driver.nvrtc.compile(source, driver.capability),
            None => Nvrtc::find(None, USUAL_CAPABILITY)?.compile(source, USUAL_CAPABILITY),
        };
        Ok(cubin?.image)
    }

    fn compile(&self, source: &Compilation) -> Result<Module> {
        let cubin = self.nvrtc.compile(source, self.capability)?;
        // SAFETY: the image is whole, and the module is never unloaded.
        unsafe {
            let handle = result::module::load_data(cubin.image.as_ptr().cast())?;
            let (constants, kernels): (Vec<_>, Vec<_>) =
                cubin.symbols.into_iter().partition(|(name, _)| source.constants.contains(name));
            let function = |(entry, symbol)| Ok((entry, result::module::get_function(handle, symbol)?));
            Ok(Module {
                handle,
                functions: kernels.into_iter().map(function).collect::<Result<_>>()?,
                constants,
            })
        }
    }

    fn translate(driver: Option<&Self>, sources: &[Compilation]) -> Result<Translation> {
        match driver {
            Some(driver) => registers::translation(&driver.nvrtc, sources, driver.capability),
            None => registers::translation(&Nvrtc::find(None, USUAL_CAPABILITY)?, sources, USUAL_CAPABILITY),
        }
    }

    fn allocate(&self, memory: &Memory) -> Result<Allocation> {
        memory.picture.map_or_else(|| Allocation::buffer(memory.bytes, memory.guard()), Allocation::array)
    }

    fn write(&mut self, to: &mut Allocation, at: usize, bytes: &[u8]) -> Result<()> {
        self.pinned.write(to, at, bytes)
    }

    fn read(&mut self, from: &Allocation, at: usize, bytes: &mut [u8]) -> Result<()> {
        self.pinned.read(from, at, bytes)
    }

    fn zero(&mut self, buffer: &mut Allocation, at: usize, bytes: usize) -> Result<()> {
        self.start_clock()?;
        if bytes > 0
            && let Allocation::Buffer(start, _) = *buffer
        {
            // SAFETY: the range lies inside the buffer.
            unsafe { result::memset_d8_async(start + at as u64, 0, bytes, null_mut()) }?;
        }
        Ok(())
    }

    fn fill(&mut self, module: &Module, name: &str, bytes: &[u8]) -> Result<()> {
        let Some((_, symbol)) = module.constants.iter().find(|(known, _)| known == name) else {
            return Err(failed!("`{name}` was not compiled"));
        };
        let (mut start, mut room) = (0, 0);
        // SAFETY: the module is loaded, and all three pointers outlive the call.
        unsafe { sys::cuModuleGetGlobal_v2(&raw mut start, &raw mut room, module.handle, symbol.as_ptr()) }
            .result()?;
        if bytes.len() > room {
            return Err(invalid!(
                "the __constant__ `{name}` holds {room} bytes, and is given {}",
                bytes.len()
            ));
        }
        // The module owns the memory, so it must not be freed.
        let variable = ManuallyDrop::new(Allocation::Buffer(start, 0));
        self.pinned.write(&variable, 0, &[bytes, &vec![0; room - bytes.len()]].concat())
    }

    fn bind(&self, Module { functions, .. }: &Module, step: &Step, memory: &[&Allocation]) -> Result<Call> {
        let Some(&(_, function)) = functions.iter().find(|(entry, _)| *entry == step.entry) else {
            return Err(failed!("`{}` was not compiled", step.entry));
        };
        let block = step.grid.group.unwrap_or(USUAL_BLOCKS[usize::from(step.grid.threads[1] > 1)]);
        // SAFETY: the function's module is loaded.
        let most = unsafe {
            // A block that needs over 48 KiB of shared memory, its fixed arrays included, must ask for it.
            if step.shared_bytes > 0 {
                let property = Property::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
                let bytes = step.shared_bytes.try_into().unwrap_or(c_int::MAX);
                result::function::set_function_attribute(function, property, bytes)?;
            }
            let property = Property::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK;
            result::function::get_function_attribute(function, property)?
        };
        Grid::require_at_most(block, most as usize)?;
        let mut handles = Vec::new();
        let mut arguments = Vec::new();
        for value in &step.values {
            let handle = match *value {
                Value::Bytes(ref bytes) => {
                    arguments.push(bytes.clone());
                    continue;
                }
                Value::Memory(at) => memory[at].handle(None)?,
                Value::Texture(at, sampling) => memory[at].handle(Some(sampling))?,
                Value::Sampler(_) | Value::LocalBytes(_) => return Err(failed!("CUDA has no such argument")),
            };
            arguments.push(handle.bytes().into());
            handles.push(handle);
        }
        let narrow = |size: usize| size.try_into().unwrap_or(u32::MAX);
        Ok(Call {
            function,
            arguments,
            blocks: [0, 1, 2].map(|axis| narrow(step.grid.threads[axis].div_ceil(block[axis]))),
            block: block.map(narrow),
            shared_bytes: narrow(step.shared_bytes),
            _handles: handles,
        })
    }

    fn start(&mut self, call: &Call) -> Result<()> {
        self.start_clock()?;
        let mut arguments: Vec<_> =
            call.arguments.iter().map(|bytes| bytes.as_ptr().cast_mut().cast()).collect();
        let (blocks, block) = (call.blocks.into(), call.block.into());
        // SAFETY: the arguments are those of the kernel's text. What it does is confined to this worker.
        unsafe {
            result::launch_kernel(
                call.function,
                blocks,
                block,
                call.shared_bytes,
                null_mut(),
                &mut arguments,
            )?;
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<Option<f64>> {
        let [start, end] = self.events;
        let has_started = std::mem::take(&mut self.has_started);
        // SAFETY: both events live as long as the worker, and have been reached when they are read.
        unsafe {
            result::event::record(end, null_mut())?;
            result::ctx::synchronize()?;
            Ok(if has_started { Some(result::event::elapsed(start, end)?.into()) } else { None })
        }
    }
}

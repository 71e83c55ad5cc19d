//! OpenCL C, through whichever platforms the system's loader finds. It runs in a worker.
//!
//! This is only the driver: it compiles, allocates, copies and launches as `runtime::compute` tells it to. All
//! commands go to one queue, and the device's time is the span from the first one's start to the last one's end.
#![allow(unsafe_code)]

use std::ptr::{null, null_mut};

use memmap2::MmapMut;
use opencl3::command_queue::{CL_QUEUE_PROFILING_ENABLE, CommandQueue};
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_CPU, Device as ClDevice};
use opencl3::error_codes::ClError;
use opencl3::event::Event;
use opencl3::kernel::{self, Kernel};
use opencl3::memory::{self, Buffer, CL_MEM_READ_WRITE, CL_MEM_USE_HOST_PTR, ClMem, Image, Sampler};
use opencl3::program::Program;
use opencl3::types::{CL_BLOCKING, cl_image_desc, cl_image_format};

use super::Survey;
use super::compute::{
    Compilation, Dialect, Driver, Edge, Grid, Memory, Picture, Sampling, Signature, Step, Value,
};
use super::launch::CText;
use super::worker::mapping::{self, Fenced};
use super::worker::protocol::Device;
use crate::advice;
use crate::data::DType;
use crate::error::{Error, Result, failed, invalid, unavailable};

/// Images are always copied whole, from this corner.
const IMAGE_ORIGIN: &[usize; 3] = &[0; 3];

pub struct OpenCl {
    /// The first and the last command that have been queued since the last `finish`.
    events: [Option<Event>; 2],
    queue: CommandQueue,
    context: Context,
    device: ClDevice,
}

pub enum Allocation {
    /// Kernels get the part between the guard zones.
    Buffer {
        part: Buffer<u8>,
        whole: Buffer<u8>,
        /// The host memory behind a fenced buffer. It comes last, so that it is dropped after the buffers.
        _host: Option<MmapMut>,
    },
    Image(Image, [usize; 3]),
}

pub struct Call {
    kernel: Kernel,
    grid: Grid,
    _samplers: Vec<Sampler>,
}

impl From<ClError> for Error {
    fn from(cause: ClError) -> Self {
        failed!("OpenCL answered {cause}")
    }
}

fn all_devices() -> Result<Vec<ClDevice>> {
    let platforms = opencl3::platform::get_platforms()
        .inspect_err(|cause| log::debug!("OpenCL lists no platforms: {cause}"))
        .unwrap_or_default();
    let ids =
        platforms.iter().flat_map(|platform| platform.get_devices(CL_DEVICE_TYPE_ALL).unwrap_or_default());
    let devices: Vec<_> = ids.map(ClDevice::new).collect();
    if devices.is_empty() {
        return Err(unavailable!("there is no OpenCL device; {}", advice::opencl()));
    }
    Ok(devices)
}

fn describe(device: &ClDevice) -> Result<Device> {
    let is_cpu = device.dev_type()? & CL_DEVICE_TYPE_CPU != 0;
    Ok(Device {
        name: format!("{} (OpenCL{})", device.name()?.trim(), if is_cpu { " on a CPU" } else { "" }),
        is_cpu,
        vendor: device.vendor_id().unwrap_or(0),
        is_integrated: device.host_unified_memory().unwrap_or(false),
        is_users: false,
    })
}

fn format_of(Picture { texel, as_floats, .. }: &Picture) -> cl_image_format {
    let image_channel_order = [memory::CL_R, memory::CL_RG, memory::CL_RGBA][texel.channels / 2];
    let image_channel_data_type = match (texel.dtype, as_floats) {
        (DType::U8, true) => memory::CL_UNORM_INT8,
        (DType::U8, false) => memory::CL_UNSIGNED_INT8,
        (DType::U16, true) => memory::CL_UNORM_INT16,
        (DType::U16, false) => memory::CL_UNSIGNED_INT16,
        (DType::U32, _) => memory::CL_UNSIGNED_INT32,
        (DType::I32, _) => memory::CL_SIGNED_INT32,
        (DType::F16, _) => memory::CL_HALF_FLOAT,
        (DType::F32, _) => memory::CL_FLOAT,
    };
    cl_image_format { image_channel_order, image_channel_data_type }
}

/// An argument's declaration, as it would be written in the kernel's source.
fn declaration(kernel: &Kernel, index: u32) -> Result<String> {
    let space = kernel.get_arg_address_qualifier(index)?;
    let access = kernel.get_arg_access_qualifier(index)?;
    let qualifiers = [
        (space == kernel::CL_KERNEL_ARG_ADDRESS_LOCAL, "local "),
        (space == kernel::CL_KERNEL_ARG_ADDRESS_CONSTANT, "constant "),
        (kernel.get_arg_type_qualifier(index)? & u64::from(kernel::CL_KERNEL_ARG_TYPE_CONST) != 0, "const "),
        (access == kernel::CL_KERNEL_ARG_ACCESS_WRITE_ONLY, "write_only "),
        (access == kernel::CL_KERNEL_ARG_ACCESS_READ_WRITE, "read_write "),
    ];
    let qualifiers: String =
        qualifiers.into_iter().filter(|&(applies, _)| applies).map(|(_, word)| word).collect();
    Ok(format!("{qualifiers}{} {}", kernel.get_arg_type_name(index)?, kernel.get_arg_name(index)?))
}

impl OpenCl {
    fn sampler(&self, Sampling { is_linear, is_normalised, edge }: Sampling) -> Result<Sampler> {
        let edge = match edge {
            Edge::Clamp => memory::CL_ADDRESS_CLAMP_TO_EDGE,
            Edge::Repeat => memory::CL_ADDRESS_REPEAT,
            Edge::Mirror => memory::CL_ADDRESS_MIRRORED_REPEAT,
        };
        let filter = if is_linear { memory::CL_FILTER_LINEAR } else { memory::CL_FILTER_NEAREST };
        Ok(Sampler::create(&self.context, is_normalised.into(), edge, filter)?)
    }

    fn buffer(&self, memory: &Memory) -> Result<Allocation> {
        let (bytes, guard) = (memory.bytes.max(1), memory.guard());
        let (mut flags, mut start, mut host) = (CL_MEM_READ_WRITE, null_mut(), None);
        if let Some(fence) = memory.fence {
            let alignment = (self.device.mem_base_addr_align()? as usize / 8).max(1);
            let fenced = Fenced::new(bytes, memory.padding, fence, alignment);
            let mapped = MmapMut::map_anon(fenced.length()).map_err(|cause| failed!("{cause}"))?;
            let mapped = host.insert(mapped);
            fenced.fences.iter().for_each(|pages| mapping::forbid(mapped, pages));
            flags |= CL_MEM_USE_HOST_PTR;
            start = mapped[fenced.offset..].as_mut_ptr().cast();
        }
        // SAFETY: any host memory has that many bytes and outlives the buffer. The part lies inside the whole.
        unsafe {
            let whole = Buffer::create(&self.context, flags, bytes + 2 * guard, start)?;
            let part = whole.create_sub_buffer(CL_MEM_READ_WRITE, guard, bytes)?;
            Ok(Allocation::Buffer { part, whole, _host: host })
        }
    }

    /// Keeps `event` as the first if there is none yet, and otherwise as the last.
    fn keep(&mut self, event: Event) {
        self.events[usize::from(self.events[0].is_some())] = Some(event);
    }
}

impl Driver for OpenCl {
    const DIALECT: Dialect = Dialect {
        name: "opencl",
        extension: "cl",
        file_kind: "OpenCL C (.cl)",
        keyword: "__kernel",
        symbol: |name| format!("__kernel void {name}(void) {{}}"),
        pads_threes: true,
        provided_headers: &[],
        copy: ("opencl-copy", include_str!("../../../shaders/engine/copy.cl")),
        arithmetic: include_str!("../../../shaders/engine/arithmetic.cl"),
    };
    type Module = Program;
    type Allocation = Allocation;
    type Call = Call;

    fn survey() -> Result<Survey> {
        let platform = |device: &ClDevice| opencl3::platform::Platform::new(device.platform()?).version();
        let mut versions = all_devices()?.iter().map(platform).collect::<Result<Vec<_>, _>>()?;
        versions.dedup();
        let versions = versions.iter().map(|version| version.split("  ").next().unwrap_or_default().trim());
        let devices = Self::devices()?.into_iter().map(|device| device.name).collect();
        Ok(Survey { version: versions.collect::<Vec<_>>().join("; "), devices })
    }

    fn devices() -> Result<Vec<Device>> {
        all_devices()?.iter().map(describe).collect()
    }

    fn open(index: usize) -> Result<Self> {
        let device = all_devices()?.into_iter().nth(index).ok_or_else(|| failed!("its device has gone"))?;
        let context = Context::from_device(&device)?;
        let queue = CommandQueue::create_default(&context, CL_QUEUE_PROFILING_ENABLE)?;
        Ok(Self { events: [None, None], queue, context, device })
    }

    fn symbols(driver: Option<&Self>, source: &Compilation) -> Result<Vec<u8>> {
        let driver = driver.ok_or_else(|| unavailable!("only a device's driver can compile it"))?;
        Ok(driver.compile(source)?.kernel_names().into())
    }

    fn compile(&self, source: &Compilation) -> Result<Program> {
        let (text, _headers) = source.write_out(&str::to_owned)?;
        let mut program = Program::create_from_source(&self.context, &text)?;
        let flags = format!("-cl-kernel-arg-info {}", source.flags.join(" "));
        if let Err(cause) = program.build(&[self.device.id()], &flags) {
            let log = program.get_build_log(self.device.id()).unwrap_or_default();
            let said = if log.trim().is_empty() { cause.to_string() } else { CText::abridged(&log) };
            return Err(invalid!("{} does not compile:\n{said}", source.path()));
        }
        Ok(program)
    }

    fn signatures(&self, program: &Program) -> Option<Vec<Signature>> {
        let signature = |kernel: &Kernel| {
            let group = kernel.get_compile_work_group_size(self.device.id())?;
            let declarations = (0..kernel.num_args()?).map(|index| declaration(kernel, index));
            Ok(Signature {
                name: kernel.function_name()?,
                place: None,
                declarations: declarations.collect::<Result<_>>()?,
                required_group: group.try_into().ok().filter(|group| *group != [0; 3]),
            })
        };
        let kernels = kernel::create_program_kernels(program).ok()?;
        let signatures: Result<_> = kernels.iter().map(signature).collect();
        signatures.inspect_err(|cause| log::debug!("the driver gives no signatures: {cause}")).ok()
    }

    fn allocate(&self, memory: &Memory) -> Result<Allocation> {
        let Some(picture) = &memory.picture else { return self.buffer(memory) };
        // SAFETY: zeros are valid for each of its numbers and for its one pointer.
        let mut layout: cl_image_desc = unsafe { std::mem::zeroed() };
        layout.image_type = memory::CL_MEM_OBJECT_IMAGE2D;
        [layout.image_width, layout.image_height] = [picture.width.max(1), picture.height.max(1)];
        // SAFETY: both descriptions outlive the call, and no host memory is given.
        let image = unsafe {
            Image::create(&self.context, CL_MEM_READ_WRITE, &format_of(picture), &layout, null_mut())
        };
        let image =
            image.map_err(|cause| failed!("OpenCL answered {cause} for an image of {}", picture.texel))?;
        Ok(Allocation::Image(image, [picture.width, picture.height, 1]))
    }

    fn write(&mut self, to: &mut Allocation, at: usize, bytes: &[u8]) -> Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        let (queue, origin) = (&self.queue, IMAGE_ORIGIN.as_ptr());
        // SAFETY: the calls block, and an image is given as many bytes as it has, which are only read.
        let event = unsafe {
            match to {
                Allocation::Buffer { whole, .. } => {
                    queue.enqueue_write_buffer(whole, CL_BLOCKING, at, bytes, &[])?
                }
                Allocation::Image(image, size) => {
                    let from = bytes.as_ptr().cast_mut().cast();
                    queue.enqueue_write_image(image, CL_BLOCKING, origin, size.as_ptr(), 0, 0, from, &[])?
                }
            }
        };
        self.keep(event);
        Ok(())
    }

    fn read(&mut self, from: &Allocation, at: usize, bytes: &mut [u8]) -> Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        let (queue, origin) = (&self.queue, IMAGE_ORIGIN.as_ptr());
        // SAFETY: the calls block, and an image is given room for as many bytes as it has.
        unsafe {
            match from {
                Allocation::Buffer { whole, .. } => {
                    queue.enqueue_read_buffer(whole, CL_BLOCKING, at, bytes, &[])?
                }
                Allocation::Image(image, size) => {
                    let to = bytes.as_mut_ptr().cast();
                    queue.enqueue_read_image(image, CL_BLOCKING, origin, size.as_ptr(), 0, 0, to, &[])?
                }
            }
        };
        Ok(())
    }

    fn zero(&mut self, buffer: &mut Allocation, at: usize, bytes: usize) -> Result<()> {
        if bytes > 0
            && let Allocation::Buffer { whole, .. } = buffer
        {
            // Some drivers fill by repeating the pattern, so it is as long as the size allows.
            let pattern = &[0u8; 128][..1 << bytes.trailing_zeros().min(7)];
            // SAFETY: the driver copies the pattern, and checks the range.
            let event = unsafe { self.queue.enqueue_fill_buffer(whole, pattern, at, bytes, &[]) }?;
            self.keep(event);
        }
        Ok(())
    }

    fn bind(&self, program: &Program, step: &Step, memory: &[&Allocation]) -> Result<Call> {
        let kernel = Kernel::create(program, &step.entry)?;
        let most = kernel.get_work_group_size(self.device.id())?;
        if let Some(group) = step.grid.group {
            Grid::require_at_most(group, most)?;
        }
        let mut samplers = Vec::new();
        for (index, value) in (0..).zip(&step.values) {
            // SAFETY: the driver copies each value, and checks its size against the argument's.
            unsafe {
                match value {
                    Value::Bytes(bytes) => {
                        kernel::set_kernel_arg(kernel.get(), index, bytes.len(), bytes.as_ptr().cast())
                            .map_err(ClError)
                    }
                    Value::LocalBytes(bytes) => kernel.set_arg_local_buffer(index, *bytes),
                    Value::Memory(at) | Value::Texture(at, _) => match memory[*at] {
                        Allocation::Buffer { part, .. } => kernel.set_arg(index, &part.get()),
                        Allocation::Image(image, _) => kernel.set_arg(index, &image.get()),
                    },
                    Value::Sampler(sampling) => {
                        samplers.push(self.sampler(*sampling)?);
                        kernel.set_arg(index, &samplers[samplers.len() - 1].get())
                    }
                }
            }?;
        }
        Ok(Call { kernel, grid: step.grid, _samplers: samplers })
    }

    fn start(&mut self, Call { kernel, grid, .. }: &Call) -> Result<()> {
        let group = grid.group.as_ref().map_or(null(), |group| group.as_ptr());
        // SAFETY: both sizes have three axes. What the kernel does is confined to this worker.
        let event = unsafe {
            self.queue.enqueue_nd_range_kernel(kernel.get(), 3, null(), grid.threads.as_ptr(), group, &[])
        }?;
        self.keep(event);
        Ok(())
    }

    fn finish(&mut self) -> Result<Option<f64>> {
        self.queue.finish()?;
        let [Some(first), last] = std::mem::take(&mut self.events) else { return Ok(None) };
        let last = last.as_ref().unwrap_or(&first);
        let nanoseconds = first.profiling_command_start().ok().zip(last.profiling_command_end().ok());
        Ok(nanoseconds.and_then(|(start, end)| end.checked_sub(start)).map(|time| time as f64 / 1e6))
    }
}

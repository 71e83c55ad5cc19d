//! Moves arrays between the host and the device through staging buffers that are kept.
//!
//! An array crosses in chunks, so that the host's threads copy one while the device copies another.

use std::cell::{OnceCell, RefCell};
use std::ops::Range;

use wgpu::{BufferUsages, MapMode, SubmissionIndex};

use super::Gpu;
use super::packing::Packing;
use super::resource::{BUFFER_UNIT, Resource};
use crate::data::Array;
use crate::error::{Result, failed};

/// A chunk of this size takes long enough on a bus that the cost of submitting it does not show.
const CHUNK_BYTES: usize = 4 << 20;

/// Which way an array takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// Straight into or out of its buffer, where the host can map that.
    Shortest,
    /// Through staging memory, so that the device can work on one frame while the host has another.
    /// Two frames in a row have different slots, 0 and 1.
    InFlight { slot: usize },
}

/// An array on the device, with its way there or back.
pub struct Port {
    pub resource: Resource,
    mode: MapMode,
    staging: [OnceCell<Vec<Chunk>>; 2],
}

struct Chunk {
    buffer: wgpu::Buffer,
    /// Where the chunk starts among the array's staged bytes.
    start: usize,
    /// The submission that is copying the chunk. The buffer is mapped once that has finished.
    in_transit: RefCell<Option<SubmissionIndex>>,
}

impl Chunk {
    /// The part of the first `bytes` of its array that it holds.
    fn part_of(&self, bytes: usize) -> Range<usize> {
        self.start..bytes.min(self.start + self.buffer.size() as usize)
    }

    fn wait(&self, gpu: &Gpu) -> Result<()> {
        let Some(submission) = self.in_transit.take() else { return Ok(()) };
        gpu.wait_for(Some(submission))
    }
}

impl Port {
    pub fn for_upload(resource: Resource) -> Self {
        Self { resource, mode: MapMode::Write, staging: Default::default() }
    }

    pub fn for_download(resource: Resource) -> Self {
        Self { resource, mode: MapMode::Read, staging: Default::default() }
    }

    /// The array's buffer on the device, if the host can map that and the route needs no staging.
    fn mappable(&self, route: Route) -> Option<&wgpu::Buffer> {
        let Resource::Buffer(buffer) = &self.resource else { return None };
        let can_map = buffer.usage().intersects(BufferUsages::MAP_READ | BufferUsages::MAP_WRITE);
        (can_map && route == Route::Shortest).then_some(buffer)
    }

    fn chunks(&self, gpu: &Gpu, route: Route) -> &[Chunk] {
        // Uploads need only one slot: their chunks are free again before the frame ahead has been computed.
        let slot = match route {
            Route::InFlight { slot } if self.mode == MapMode::Read => slot,
            _ => 0,
        };
        self.staging[slot].get_or_init(|| {
            let (bytes, unit) = match &self.resource {
                Resource::Buffer(buffer) => (buffer.size() as usize, BUFFER_UNIT),
                Resource::Texture(texture) => (texture.staged_bytes(), texture.least_copy()),
            };
            let step = (CHUNK_BYTES / unit).max(1) * unit;
            let chunk = |start: usize| {
                let size = step.min(bytes - start) as u64;
                let buffer = match self.mode {
                    MapMode::Read => gpu.staging_buffer(size),
                    MapMode::Write => gpu.mapped_buffer(size),
                };
                Chunk { buffer, start, in_transit: RefCell::default() }
            };
            (0..bytes).step_by(step).map(chunk).collect()
        })
    }

    /// The chunks that hold some of `array`, each with its part of the staged bytes.
    fn parts(&self, gpu: &Gpu, route: Route, array: &Array) -> impl Iterator<Item = (&Chunk, Range<usize>)> {
        let bytes = match &self.resource {
            Resource::Texture(texture) if !array.bytes().is_empty() => texture.staged_bytes(),
            _ => array.bytes().len().next_multiple_of(BUFFER_UNIT),
        };
        let parts = self.chunks(gpu, route).iter().map(move |chunk| (chunk, chunk.part_of(bytes)));
        parts.filter(|(_, part)| !part.is_empty())
    }

    fn packing(&self, array: &Array) -> Packing {
        match &self.resource {
            Resource::Buffer(_) => Packing::PLAIN,
            Resource::Texture(texture) => texture.packing(array),
        }
    }

    fn record_copy(&self, encoder: &mut wgpu::CommandEncoder, chunk: &Chunk, part: Range<usize>) {
        let [start, size] = [part.start, part.len()].map(|bytes| bytes as u64);
        let staging = &chunk.buffer;
        match (&self.resource, self.mode) {
            (Resource::Buffer(to), MapMode::Write) => {
                encoder.copy_buffer_to_buffer(staging, 0, to, start, size)
            }
            (Resource::Buffer(from), MapMode::Read) => {
                encoder.copy_buffer_to_buffer(from, start, staging, 0, size)
            }
            (Resource::Texture(texture), mode) => texture.record_copy(encoder, staging, part, mode),
        }
    }

    /// Waits for what [`request`] has started, and drains each chunk as it arrives.
    pub fn receive(&self, gpu: &Gpu, route: Route, array: &mut Array) -> Result<()> {
        let packing = self.packing(array);
        let drain = |buffer: &wgpu::Buffer, start: usize, array: &mut Array| {
            let drained = buffer.get_mapped_range(..).map(|staged| packing.unpack(&staged, start, array));
            buffer.unmap();
            drained.map_err(|cause| failed!("cannot read from the GPU: {cause}"))
        };
        if let Some(buffer) = self.mappable(route) {
            return gpu.finish().and_then(|()| drain(buffer, 0, array));
        }
        let parts: Vec<_> = self.parts(gpu, route, array).collect();
        for (chunk, part) in parts {
            chunk.wait(gpu)?;
            drain(&chunk.buffer, part.start, array)?;
        }
        Ok(())
    }
}

/// Copies the arrays out of the host's memory, and starts them on their way.
pub fn upload<'a>(
    gpu: &Gpu,
    route: Route,
    arrays: impl IntoIterator<Item = (&'a Port, &'a Array)>,
) -> Result<()> {
    let mut convoy = Convoy { gpu, copies: Vec::new() };
    for (port, array) in arrays {
        let packing = port.packing(array);
        let fill = |buffer: &wgpu::Buffer, start: usize| {
            let mapped = buffer.get_mapped_range_mut(..);
            let filled = mapped.map(|mut staged| packing.pack(array, start, staged.slice(..)));
            buffer.unmap();
            filled.map_err(|cause| failed!("cannot write to the GPU: {cause}"))
        };
        if let Some(buffer) = port.mappable(route) {
            buffer.map_async(MapMode::Write, .., |_| ());
            gpu.finish()?;
            fill(buffer, 0)?;
            continue;
        }
        for (chunk, part) in port.parts(gpu, route, array) {
            chunk.wait(gpu)?;
            fill(&chunk.buffer, part.start)?;
            convoy.add(port, chunk, part);
        }
    }
    convoy.depart();
    Ok(())
}

/// Starts all of the arrays on their way back, so that the device is waited for only once.
pub fn request<'a>(gpu: &Gpu, route: Route, arrays: impl IntoIterator<Item = (&'a Port, &'a Array)>) {
    let mut convoy = Convoy { gpu, copies: Vec::new() };
    for (port, array) in arrays {
        match port.mappable(route) {
            Some(buffer) => buffer.map_async(MapMode::Read, .., |_| ()),
            None => port.parts(gpu, route, array).for_each(|(chunk, part)| convoy.add(port, chunk, part)),
        }
    }
    convoy.depart();
}

/// Gathers small copies into one submission.
struct Convoy<'a> {
    gpu: &'a Gpu,
    copies: Vec<(&'a Port, &'a Chunk, Range<usize>)>,
}

impl<'a> Convoy<'a> {
    fn add(&mut self, port: &'a Port, chunk: &'a Chunk, part: Range<usize>) {
        self.copies.push((port, chunk, part));
        if self.copies.iter().map(|(.., part)| part.len()).sum::<usize>() >= CHUNK_BYTES / 2 {
            self.depart();
        }
    }

    fn depart(&mut self) {
        if self.copies.is_empty() {
            return;
        }
        let submission = self.gpu.submit(|encoder| {
            self.copies.iter().for_each(|(port, chunk, part)| port.record_copy(encoder, chunk, part.clone()))
        });
        for (port, chunk, _) in self.copies.drain(..) {
            chunk.buffer.map_async(port.mode, .., |_| ());
            chunk.in_transit.replace(Some(submission.clone()));
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::Registry;
    use crate::data::Size;
    use crate::runtime::{Hardware, Host, LoadRequest, Workspace};
    use crate::scene::Scene;

    #[test]
    fn each_frame_in_flight_brings_back_its_own_outputs() {
        let mut host = Host::new(&Hardware::default());
        if let Err(why) = super::super::device(&mut host) {
            return assert!(std::env::var_os("KERNELSCOPE_REQUIRE_GPU").is_none(), "{why}");
        }
        let mask = Registry::built_in().find("mask").unwrap();
        let mut scene = Scene::new("noise", Size { width: 1201, height: 1000 }).unwrap();
        let tasks =
            [0, 1, 2, 3].map(|index| mask.task_for(&scene.frame(index), &Default::default(), &[]).unwrap());
        let [mut shader, mut reference] = ["gpu-vec4", "reference"].map(|name| {
            let code = mask.variant(name).unwrap().code.clone().unwrap();
            code.load(&mut host, &LoadRequest { threads: 1, smoke_task: None }).unwrap()
        });
        shader.prepare(&mut Workspace::new(&tasks[0])).unwrap();
        shader.send_frame(&Workspace::new(&tasks[0]), 0).unwrap();
        for (index, task) in tasks.iter().enumerate() {
            if let Some(next) = tasks.get(index + 1) {
                shader.send_frame(&Workspace::new(next), (index + 1) % 2).unwrap();
            }
            let [mut got, mut want] = [task; 2].map(Workspace::new);
            shader.receive_frame(&mut got, index % 2).unwrap();
            reference.start(&mut want).unwrap();
            assert_eq!(got.outputs.digest(), want.outputs.digest(), "frame {index}");
        }
    }
}

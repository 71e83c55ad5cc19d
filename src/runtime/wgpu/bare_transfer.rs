//! The ceiling of a round trip: the same bytes there and back, with nothing else.

use std::sync::Arc;

use wgpu::BufferUsages;

use super::packing::Packing;
use super::resource::BUFFER_UNIT;
use super::{Gpu, device};
use crate::data::{Array, DType};
use crate::error::{Result, invalid};
use crate::runtime::{
    Batch, Code, Conditions, Declared, Host, Launch, LoadRequest, LoadedKernel, Processor, Workspace,
};

/// How many bytes go each way.
pub struct BareTransfer {
    pub up: usize,
    pub down: usize,
}

impl Code for BareTransfer {
    /// It counts as a CPU kernel, since its call is the transfer and no other transfer is to be timed around it.
    fn declared(&self) -> Declared {
        Declared { processor: Some(Processor::Cpu), ..Declared::default() }
    }

    fn with_option(&self, option: &str) -> Result<Arc<dyn Code>> {
        Err(invalid!("a transfer has no option `{option}`"))
    }

    fn load(&self, host: &mut Host, _: &LoadRequest) -> Result<Box<dyn LoadedKernel>> {
        let gpu = device(host)?;
        let [up, down] = [self.up, self.down].map(|bytes| bytes.max(1).next_multiple_of(BUFFER_UNIT));
        if gpu.shares_memory() {
            let array = |bytes| Array::zeroed(DType::U8, &[bytes]);
            let copies = [up, down].map(|bytes| [array(bytes), array(bytes)]);
            return Ok(Box::new(Loaded::InMemory(Box::new(copies))));
        }
        // Memory that is mapped only for writing may lie on the card, beyond the bus.
        let can_choose = gpu.has(wgpu::Features::MAPPABLE_PRIMARY_BUFFERS);
        let on_host = if can_choose { BufferUsages::MAP_READ } else { BufferUsages::MAP_WRITE };
        let copies = [
            [gpu.buffer(up as u64, on_host | BufferUsages::COPY_SRC), gpu.storage_buffer("the inputs", up)?],
            [gpu.storage_buffer("the outputs", down)?, gpu.staging_buffer(down as u64)],
        ];
        Ok(Box::new(Loaded::OverTheBus(gpu, copies)))
    }
}

/// Both kinds hold two pairs, for the upload and the download. The first of a pair is copied to the second.
enum Loaded {
    /// The device's copy engine alone, between its memory and the host's.
    OverTheBus(Arc<Gpu>, [[wgpu::Buffer; 2]; 2]),
    /// Where memory is shared there is no bus, and the host's copies are all that is left.
    InMemory(Box<[[Array; 2]; 2]>),
}

impl LoadedKernel for Loaded {
    fn prepare(&mut self, _: &mut Workspace) -> Result<()> {
        Ok(())
    }

    fn poison(&mut self, _: &mut Workspace) -> Result<()> {
        Ok(())
    }

    fn set_inputs(&mut self, _: &Workspace) -> Result<()> {
        Ok(())
    }

    fn launch(&mut self, _: &mut Workspace, batch: Batch) -> Result<Launch> {
        batch.run(|| match self {
            Self::OverTheBus(gpu, copies) => {
                gpu.submit(|encoder| {
                    for [from, to] in &*copies {
                        encoder.copy_buffer_to_buffer(from, 0, to, 0, from.size());
                    }
                });
                gpu.finish()
            }
            Self::InMemory(copies) => {
                copies.iter_mut().for_each(|[from, to]| Packing::PLAIN.unpack(from.bytes(), 0, to));
                Ok(())
            }
        })
    }

    fn fetch_outputs(&mut self, _: &mut Workspace) -> Result<()> {
        Ok(())
    }

    fn inspect(&mut self, _: &Workspace) -> Result<()> {
        Ok(())
    }

    fn conditions(&self) -> Conditions {
        Conditions { afterglow: super::AFTERGLOW, ..Conditions::default() }
    }
}

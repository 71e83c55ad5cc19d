//! The worker's side of a kernel: the same requests, for each runtime that is written in Rust.
//!
//! The parent first has the worker open the code and map the shared arrays. Every later request is a phase of that
//! kernel on those arrays, such as an upload or a run, and is timed here so that the pipe's delay is left out.

use std::time::Instant;

use memmap2::MmapMut;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::protocol::{Constants, Reply, Request, Written};
use super::{Channel, Layout};
use crate::error::{Result, failed, unavailable};
use crate::measure::milliseconds;
use crate::runtime::machine_code::Place;
use crate::runtime::{Batch, Launch, Survey, Translation};

/// The arrays that a worker shares with its parent.
pub struct Mapped {
    pub layout: Layout,
    pub memory: MmapMut,
}

/// A kernel in its worker. Each phase has finished when it returns.
pub trait Served: Sized {
    type Code: DeserializeOwned;
    type About: Serialize;

    fn survey() -> Result<Survey> {
        Ok(Survey::default())
    }

    fn open(code: Self::Code) -> Result<(Self, Self::About)>;
    fn prepare(&mut self, arrays: &mut Mapped, constants: Constants) -> Result<()>;
    fn run(&mut self, arrays: &mut Mapped, batch: Batch) -> Result<Reply>;
    fn upload(&mut self, arrays: &mut Mapped) -> Result<()>;
    fn download(&mut self, arrays: &mut Mapped) -> Result<Written>;

    fn pass_names(&self) -> Vec<String> {
        Vec::new()
    }

    fn run_passes(&mut self) -> Result<Vec<Launch>> {
        Ok(Vec::new())
    }

    fn translate(_code: Self::Code) -> Result<Translation> {
        Err(unavailable!("its worker has no compiler"))
    }

    /// Calls the kernel for a while, and samples which places in its machine code are running.
    fn locate(&mut self, _arrays: &mut Mapped) -> Result<Vec<Place>> {
        Ok(Vec::new())
    }

    /// Fills what it writes on its device with the poison pattern, if that is within our reach.
    fn poison(&mut self, _arrays: &Mapped) -> Result<()> {
        Ok(())
    }

    /// The same with zeros.
    fn zero(&mut self, _arrays: &Mapped) -> Result<()> {
        Ok(())
    }

    /// Fails if it has written where it may not on its device.
    fn inspect(&mut self, _arrays: &Mapped) -> Result<()> {
        Ok(())
    }
}

pub fn serve<Kernel: Served>(channel: Channel) {
    let mut opened = None;
    let mut mapped = None;
    channel.serve(|request: Request<Kernel::Code>| match (request, &mut opened, &mut mapped) {
        (Request::Survey, ..) => Ok(json!(Kernel::survey()?)),
        (Request::Translate(code), ..) => Ok(json!(Kernel::translate(code)?)),
        (Request::Locate, Some(kernel), Some(arrays)) => Ok(json!(Kernel::locate(kernel, arrays)?)),
        (Request::Open(code), opened, _) => {
            let (kernel, about) = Kernel::open(code)?;
            *opened = Some(kernel);
            Ok(json!(about))
        }
        (Request::Map(path, layout), _, mapped) => {
            *mapped = Some(Mapped { memory: layout.map(&path)?, layout });
            Ok(json!(Reply::default()))
        }
        (request, Some(kernel), Some(arrays)) => Ok(json!(phase(kernel, arrays, request)?)),
        _ => Err(failed!("the worker has no job")),
    });
}

fn phase<Kernel: Served>(
    kernel: &mut Kernel,
    arrays: &mut Mapped,
    request: Request<Kernel::Code>,
) -> Result<Reply> {
    let start = Instant::now();
    let mut written = None;
    match request {
        Request::Run(batch, core) => {
            crate::cpu::move_to(core);
            return kernel.run(arrays, batch);
        }
        Request::RunPasses => return Ok(Reply { passes: kernel.run_passes()?, ..Reply::default() }),
        Request::Prepare(constants) => {
            kernel.prepare(arrays, constants)?;
            return Ok(Reply { pass_names: kernel.pass_names(), ..Reply::default() });
        }
        Request::Poison => kernel.poison(arrays)?,
        Request::Zero => kernel.zero(arrays)?,
        Request::Upload => kernel.upload(arrays)?,
        Request::Download => written = Some(kernel.download(arrays)?),
        Request::Inspect => kernel.inspect(arrays)?,
        // `serve` has answered these.
        Request::Survey | Request::Translate(_) | Request::Locate | Request::Open(_) | Request::Map(..) => {}
    }
    let launch = Launch { wall_ms: milliseconds(start.elapsed()), device_ms: None };
    if let Some(Written { rows, glance, .. }) = &mut written {
        *glance = arrays.layout.glance(&arrays.memory, rows);
    }
    Ok(Reply { launch, written, ..Reply::default() })
}

//! What OpenCL C and CUDA C share: reading kernels' arguments, binding them, and the phases in a
//! worker. Each of the two adds only a [`Driver`].

mod binding;
mod choice;
mod code;
mod constants;
mod driver;
mod interface;
mod plan;
mod program;
mod session;
mod signature;
mod usage;

use std::marker::PhantomData;
use std::path::Path;
use std::sync::Arc;

pub use driver::{Compilation, Dialect, Driver, Grid, Memory, Picture, Step, Value};
pub use signature::Signature;

pub use super::launch::binding::{Edge, Sampling};

use self::code::KernelCode;
use self::session::Session;
use super::worker::protocol::Request;
use super::worker::{self, Channel, SET_UP_DEADLINE, WorkerProgram};
use super::{Code, Processor, Runtime, Surroundings, Survey};
use crate::error::Result;
use crate::files;

/// The runtime of the language that `D` drives. Its files need the user's permission, since nothing holds such a
/// kernel to its arrays, and on a CPU it is plain machine code.
pub struct Compute<D>(PhantomData<fn() -> D>);

impl<D> Compute<D> {
    pub const RUNTIME: Self = Self(PhantomData);
}

impl<D: Driver> Runtime for Compute<D> {
    fn name(&self) -> &'static str {
        D::DIALECT.name
    }

    fn processor(&self) -> Processor {
        Processor::Gpu
    }

    fn file_kind(&self) -> Option<&'static str> {
        Some(D::DIALECT.file_kind)
    }

    fn text_extension(&self, path: &Path) -> Option<&'static str> {
        (files::extension(path) == D::DIALECT.extension).then_some(D::DIALECT.extension)
    }

    fn build_keys(&self) -> &'static [&'static str] {
        &["defines", "include"]
    }

    fn open(&self, path: &Path, surroundings: &Surroundings) -> Result<Arc<dyn Code>> {
        Ok(Arc::new(KernelCode::<D>::read(path, surroundings)?))
    }

    fn survey(&self, workers: &WorkerProgram) -> Result<Survey> {
        workers.start(self)?.ask(&<Request>::Survey, SET_UP_DEADLINE)
    }

    fn serve(&self, channel: Channel) {
        worker::serve::<Session<D>>(channel);
    }
}

//! Experiments, their variants, and the adapters that run each kind of variant.

mod entrant;
mod experiment;
pub mod helper;
pub mod native;
mod runner;

use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use entrant::{Entrant, EntrantSpec};
pub use experiment::{Axis, Case, Definition, Experiment, InputSpec, Promise, Question, REFERENCE};
pub use runner::{Batch, CpuRunner, Runner};

use crate::compare::Fidelity;
use crate::cpu::Cpu;
use crate::data::{Job, Outputs};
use crate::error::Result;
use crate::gpu::Shader;

/// One way to do an experiment's job on the CPU.
///
/// A kernel is made once and called for many jobs, so it can keep scratch memory in `self`.
/// Functions and closures with the signature of [`Kernel::run`] are kernels too.
pub trait Kernel: Send {
    /// Writes every element of every output. All of this call is timed.
    fn run(&mut self, job: &Job, cpu: &Cpu, outputs: &mut Outputs) -> Result<()>;
}

impl<F: FnMut(&Job, &Cpu, &mut Outputs) -> Result<()> + Send> Kernel for F {
    fn run(&mut self, job: &Job, cpu: &Cpu, outputs: &mut Outputs) -> Result<()> {
        self(job, cpu, outputs)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Backend {
    #[default]
    Cpu,
    Gpu,
}

#[derive(Clone)]
pub enum Implementation {
    Rust(Arc<dyn Fn() -> Box<dyn Kernel> + Send + Sync>),
    Wgsl(Result<Arc<Shader>>),
    Native(PathBuf),
}

/// A named kernel with its promise.
#[derive(Clone)]
pub struct Variant {
    pub(crate) name: String,
    pub(crate) summary: String,
    pub(crate) fidelity: Fidelity,
    /// Which of the experiment's bounds holds it, if it is approximate.
    pub(crate) bound: String,
    pub(crate) threaded: bool,
    pub(crate) code: Cow<'static, str>,
    /// The user's file that it was loaded from.
    pub(crate) file: Option<PathBuf>,
    pub(crate) implementation: Implementation,
}

impl Variant {
    /// A CPU variant on one thread. Each entrant in a race gets its own clone of `kernel`.
    pub fn cpu(name: &str, fidelity: Fidelity, kernel: impl Kernel + Clone + Sync + 'static) -> Self {
        Self::new(name, fidelity, Implementation::Rust(Arc::new(move || Box::new(kernel.clone()))))
    }

    /// Gives the kernel every thread of the request.
    #[must_use]
    pub fn threaded(self) -> Self {
        Self { threaded: true, ..self }
    }

    /// Sets the sentence that tooltips and `list` show.
    #[must_use]
    pub fn summary(self, summary: &str) -> Self {
        Self { summary: summary.into(), ..self }
    }

    /// Sets the source that the Code tab shows.
    #[must_use]
    pub fn code(self, code: &'static str) -> Self {
        Self { code: code.into(), ..self }
    }

    /// The name that `--variants` takes.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What it promises.
    pub fn fidelity(&self) -> Fidelity {
        self.fidelity
    }

    pub(crate) fn bound(self, bound: &str) -> Self {
        Self { bound: bound.into(), ..self }
    }

    pub(crate) fn new(name: &str, fidelity: Fidelity, implementation: Implementation) -> Self {
        let (summary, bound) = Default::default();
        Self {
            name: name.into(),
            summary,
            fidelity,
            bound,
            threaded: false,
            code: "".into(),
            file: None,
            implementation,
        }
    }

    /// Without a fidelity in its header, a shader is held to `strictest`.
    pub(crate) fn wgsl(
        name: &str,
        code: Cow<'static, str>,
        shader: Result<Shader>,
        strictest: Fidelity,
    ) -> Self {
        let header = shader.as_ref().map(|shader| shader.header.clone()).unwrap_or_default();
        let variant =
            Self::new(name, header.fidelity.unwrap_or(strictest), Implementation::Wgsl(shader.map(Arc::new)));
        Self { summary: header.summary, bound: header.bound.unwrap_or_default(), code, ..variant }
    }

    #[doc(hidden)]
    pub fn backend(&self) -> Backend {
        if matches!(self.implementation, Implementation::Wgsl(_)) { Backend::Gpu } else { Backend::Cpu }
    }

    pub(crate) fn shader(&self) -> Option<&Arc<Shader>> {
        match &self.implementation {
            Implementation::Wgsl(shader) => shader.as_ref().ok(),
            _ => None,
        }
    }
}

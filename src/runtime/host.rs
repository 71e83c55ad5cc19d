//! The machine that kernels are loaded on.

use std::any::Any;

use serde::{Deserialize, Serialize};

use super::wgpu::{self, AdapterSummary, GpuChoice};
use crate::cpu::{self, Isa};
use crate::error::Result;

/// Which of the machine's parts the user wants variants to run on.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Hardware {
    /// All cores by default.
    pub threads: Option<usize>,
    /// No SIMD intrinsics.
    pub portable: bool,
    /// Built-in shaders run without wgpu's safety checks.
    pub unchecked: bool,
    #[serde(skip_serializing_if = "GpuChoice::is_default")]
    pub gpu: GpuChoice,
}

impl Hardware {
    /// The instruction set that built-in CPU variants use.
    pub fn isa(&self) -> Isa {
        if self.portable { Isa::Portable } else { Isa::detect() }
    }

    /// How many threads a threaded variant gets.
    pub fn thread_count(&self) -> Result<usize> {
        cpu::vet_threads(self.threads.unwrap_or_else(cpu::available_threads))
    }
}

/// The chosen hardware, and whatever each runtime has opened on it.
pub struct Host {
    pub hardware: Hardware,
    opened: Vec<Box<dyn Any + Send>>,
}

impl Host {
    /// Opens nothing yet.
    pub fn new(hardware: &Hardware) -> Self {
        Self { hardware: hardware.clone(), opened: Vec::new() }
    }

    /// Opens the adapter that `--adapter` and `--backend` choose.
    pub fn adapter(&mut self) -> Result<AdapterSummary> {
        Ok(wgpu::device(self)?.summary.clone())
    }

    /// Nothing unless something has needed an adapter.
    pub fn adapter_in_use(&mut self) -> Option<AdapterSummary> {
        Some(wgpu::device_in_use(self)?.summary.clone())
    }

    /// Why each better adapter is not the one in use.
    pub fn adapters_passed_over(&mut self) -> Vec<String> {
        wgpu::device_in_use(self).map(|gpu| gpu.passed_over.clone()).unwrap_or_default()
    }

    /// What a runtime keeps between kernels, such as a device. Each has a type of its own for it.
    pub(super) fn kept<T: Any + Default + Send>(&mut self) -> &mut T {
        let index = self.opened.iter().position(|kept| kept.is::<T>()).unwrap_or_else(|| {
            self.opened.push(Box::new(T::default()));
            self.opened.len() - 1
        });
        self.opened[index].downcast_mut().expect("it was found by its type")
    }
}

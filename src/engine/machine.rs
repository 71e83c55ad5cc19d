//! What a result records about where it was measured.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use sysinfo::{CpuRefreshKind, RefreshKind, System};

use super::state::Engine;
use crate::runtime::AdapterSummary;

/// The computer and the build that a result comes from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Machine {
    pub cpu: String,
    pub cores: usize,
    pub os: String,
    pub instruction_set: String,
    pub threads: usize,
    /// Absent if no GPU variant ran.
    pub adapter: Option<AdapterSummary>,
    pub build_profile: String,
    pub version: String,
}

pub(super) fn cpu_name() -> &'static str {
    static NAME: LazyLock<String> = LazyLock::new(|| {
        let system = System::new_with_specifics(RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing()));
        let brand = system.cpus().first().map(|cpu| cpu.brand().trim()).filter(|brand| !brand.is_empty());
        brand.unwrap_or(std::env::consts::ARCH).into()
    });
    &NAME
}

impl Machine {
    pub fn of(engine: &mut Engine) -> Self {
        Self {
            cpu: cpu_name().into(),
            cores: crate::cpu::available_threads(),
            os: System::long_os_version().unwrap_or_else(|| std::env::consts::OS.into()),
            instruction_set: engine.host.hardware.isa().name().into(),
            threads: engine.threads,
            adapter: engine.host.adapter_in_use(),
            build_profile: if cfg!(debug_assertions) { "debug" } else { "release" }.into(),
            version: env!("CARGO_PKG_VERSION").into(),
        }
    }

    /// Whether it is the same computer. A run without GPU variants records no adapter, whichever it has.
    pub fn is_same(&self, other: &Self) -> bool {
        let adapters = self.adapter.as_ref().zip(other.adapter.as_ref());
        (&self.cpu, self.cores, &self.os) == (&other.cpu, other.cores, &other.os)
            && adapters.is_none_or(|(a, b)| a == b)
    }

    /// What must be said wherever this machine's times are shown.
    pub fn caveats(&self) -> Vec<&'static str> {
        let mut caveats = Vec::new();
        if self.build_profile == "debug" {
            caveats.push("This is a debug build, so its times mean little. Build with --release.");
        }
        if self.adapter.as_ref().is_some_and(|adapter| adapter.software) {
            caveats.push("The adapter is software: its times say nothing about GPUs.");
        }
        caveats
    }
}

impl std::fmt::Display for Machine {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{}, {} cores, {}", self.cpu, self.cores, self.instruction_set)?;
        if let Some(adapter) = &self.adapter {
            write!(out, "; {adapter}")?;
        }
        Ok(())
    }
}

//! What the engine keeps from one job to the next: its devices, its clock, and what it has learnt of them.

use std::collections::HashMap;
use std::sync::Arc;

use crate::data::{Size, Task};
use crate::error::{Result, contain};
use crate::measure::Time;
use crate::runtime::phases::{Clock, Ramp, WallClock};
use crate::runtime::{Hardware, Host, Translation};
use crate::variant::{Experiment, Variant};

/// Is told, between a job's timed parts, what share of it is done and what is being done. Returns whether to go on.
pub type Progress<'a> = &'a mut dyn FnMut(f32, &str) -> bool;

/// The machine that variants run on, and the clock that times them.
pub struct Engine {
    pub host: Host,
    /// How many threads a threaded variant gets, if it is loaded from now on.
    pub(super) threads: usize,
    pub(super) clock: Arc<dyn Clock>,
    /// Operations a second, by runtime, device and threads. Each is measured once.
    pub(super) peaks: HashMap<(&'static str, String, usize), Option<f64>>,
    /// By the device's name.
    pub(super) ramps: HashMap<String, Ramp>,
    /// What kernels' first calls have spent on compiling and the like. No deadline counts it.
    pub(super) set_up_time: Arc<parking_lot::Mutex<Time>>,
}

impl Engine {
    /// Opens no device, unless one is asked for by name: that must exist, even if nothing will use it.
    pub fn new(hardware: &Hardware) -> Result<Self> {
        let threads = hardware.thread_count()?;
        let mut host = Host::new(hardware);
        if hardware.gpu.adapter.is_some() || hardware.gpu.backend.is_some() {
            host.adapter()?;
        }
        Ok(Self {
            host,
            threads,
            clock: Arc::new(WallClock),
            peaks: HashMap::new(),
            ramps: HashMap::new(),
            set_up_time: Arc::default(),
        })
    }

    /// One with the same settings and clock, for another thread. It has none of the devices that this has opened.
    pub(super) fn for_a_helper(&self) -> Self {
        Self {
            host: Host::new(&self.host.hardware),
            threads: self.threads,
            clock: Arc::clone(&self.clock),
            peaks: HashMap::new(),
            ramps: self.ramps.clone(),
            set_up_time: Arc::clone(&self.set_up_time),
        }
    }

    /// What keeps a variant from running here at the default parameters, short of compiling it.
    pub fn why_unavailable(&mut self, experiment: &Experiment, variant: &Variant) -> Option<String> {
        if variant.runtime.needs_permission() {
            return None;
        }
        let code = variant.code.clone();
        let supported = code.and_then(|code| code.is_supported(&mut self.host, &experiment.small_task()?));
        supported.err().map(|why| why.to_string())
    }

    /// What the compiler has made of a variant for this task.
    pub fn translation(&mut self, variant: &Variant, task: &Task) -> Result<Translation> {
        contain("it", || variant.code.clone()?.translation(&mut self.host, task))
    }

    /// The size that a scene is drawn at for these variants, where the user gives none.
    pub fn scene_size<'a>(&mut self, mut variants: impl Iterator<Item = &'a Variant>) -> Size {
        let is_software = variants.any(|variant| variant.runtime.uses_the_adapter())
            && self.host.adapter().is_ok_and(|adapter| adapter.software);
        if is_software { Size::SMALL } else { Size::FULL_HD }
    }
}

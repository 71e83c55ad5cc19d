//! An input that a kernel makes from the inputs above it, outside all timing.

use std::sync::Arc;

use parking_lot::Mutex;

use super::listing::{Stamp, stamp};
use super::{Experiment, Variant};
use crate::data::{Array, Task};
use crate::error::{Result, contain, failed};
use crate::runtime::{Hardware, Host, LoadRequest, LoadedKernel, phases};

#[derive(Clone)]
pub struct Maker {
    /// The input that it makes.
    pub name: String,
    /// The inputs that it may read.
    pub above: Vec<String>,
    pub variant: Variant,
    bench: Arc<Mutex<Bench>>,
}

/// What a maker keeps between calls. It has a separate host, since a job is made before any engine sees it.
#[derive(Default)]
struct Bench {
    /// The kernel, with the stamp that its files had when it was loaded.
    loaded: Option<(Option<Stamp>, Box<dyn LoadedKernel>)>,
    host: Option<Host>,
    /// The first task that the maker was given, which is a small one.
    smoke_task: Option<Task>,
}

impl Maker {
    pub fn new(name: &str, above: Vec<String>, variant: Variant) -> Self {
        Self { name: name.into(), above, variant, bench: Arc::default() }
    }

    /// Runs its kernel, as its file is now, on a task whose one output is the input to be made.
    pub(super) fn make(&self, experiment: &Experiment, task: &Task) -> Result<Arc<Array>> {
        let Bench { loaded, host, smoke_task } = &mut *self.bench.lock();
        let now = stamp(&self.variant.files());
        let made = contain("it", || {
            let mut kernel = match loaded.take().filter(|(seen, kernel)| *seen == now && !kernel.is_lost()) {
                Some((_, kernel)) => kernel,
                None => {
                    let smoke_task = Some(&*smoke_task.get_or_insert_with(|| task.clone()));
                    let request = LoadRequest { threads: 1, smoke_task };
                    let code = self.variant.read_again(experiment, experiment.is_trusted)?.code?;
                    code.load(host.get_or_insert_with(|| Host::new(&Hardware::default())), &request)?
                }
            };
            let outputs = phases::call_once(&mut *kernel, task)?;
            *loaded = Some((now, kernel));
            let made = outputs.array(&self.name)?;
            if made.has_poison() {
                return Err(failed!("it leaves some of it unwritten"));
            }
            Ok(Arc::clone(made))
        });
        made.map_err(|cause| cause.about(&format!("the maker of `{}`", self.name)))
    }
}

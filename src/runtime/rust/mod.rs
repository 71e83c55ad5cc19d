//! Kernels that are compiled into this program, and run in this process on a pool of threads.

mod controls;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

pub use controls::{GAUGES, arithmetic, ceiling, gauge};

use super::{
    Batch, Code, Conditions, Declared, Host, Launch, LoadRequest, LoadedKernel, Runtime, Surroundings,
    Translation, Workspace, machine_code,
};
use crate::cpu::{self, Cpu, Isa};
use crate::data::{Job, ListUsage, Outputs, Task};
use crate::error::{Error, Result, contain, failed, invalid};
use crate::measure::Time;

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

/// The runtime of kernels that implement [`Kernel`].
pub struct Rust;

impl Runtime for Rust {
    fn name(&self) -> &'static str {
        "rust"
    }

    fn file_kind(&self) -> Option<&'static str> {
        None
    }

    fn needs_permission(&self) -> bool {
        false
    }

    fn open(&self, path: &Path, _: &Surroundings) -> Result<Arc<dyn Code>> {
        Err(invalid!("{}: Rust kernels are compiled into the program", path.display()))
    }
}

/// Code that makes a clone of `kernel` each time that it is loaded.
pub fn code(kernel: impl Kernel + Clone + Sync + 'static) -> Arc<dyn Code> {
    Arc::new(Compiled { make: Arc::new(move || Box::new(kernel.clone())), narrow: |isa| isa })
}

struct Compiled {
    make: Arc<dyn Fn() -> Box<dyn Kernel> + Send + Sync>,
    /// What its options leave of the machine's instruction set.
    narrow: fn(Isa) -> Isa,
}

/// A pool for each number of threads that is in use.
#[derive(Default)]
struct Pools(HashMap<usize, Arc<rayon::ThreadPool>>);

impl Code for Compiled {
    fn declared(&self) -> Declared {
        Declared::default()
    }

    fn with_option(&self, option: &str) -> Result<Arc<dyn Code>> {
        let narrow: fn(Isa) -> Isa = match option {
            "portable" => |_| Isa::Portable,
            "no-avx512" => Isa::without_avx512,
            _ => return Err(Error::unknown("CPU option", option, ["portable", "no-avx512"])),
        };
        Ok(Arc::new(Self { make: Arc::clone(&self.make), narrow }))
    }

    fn translation(&self, host: &mut Host, task: &Task) -> Result<Translation> {
        let cpu = Cpu { isa: (self.narrow)(host.hardware.isa()), threads: 1 };
        let mut kernel = (self.make)();
        let mut outputs = task.poisoned_outputs();
        let call = || call(&mut *kernel, &cpu, task, &mut outputs);
        let places = cpu::thread_pool(1)?
            .install(|| machine_code::locate(cpu::available_threads as *const () as usize, call))?;
        let program =
            std::env::current_exe().map_err(|cause| failed!("cannot find this program: {cause}"))?;
        machine_code::translation(&crate::files::read(&program, machine_code::MAX_BYTES)?, &places)
    }

    /// A kernel on one thread gets a pool of one, so that it stays on one thread even if it uses rayon.
    fn load(&self, host: &mut Host, request: &LoadRequest) -> Result<Box<dyn LoadedKernel>> {
        let threads = request.threads;
        let isa = (self.narrow)(host.hardware.isa());
        let Pools(pools) = host.kept();
        // A request for a new number of threads ends the idle pools of other sizes, except the pool of one.
        pools.retain(|&size, pool| {
            size == 1 || size == threads || threads == 1 || Arc::strong_count(pool) > 1
        });
        let pool = match pools.remove(&threads) {
            Some(pool) => pool,
            None => Arc::new(cpu::thread_pool(threads)?),
        };
        pools.insert(threads, Arc::clone(&pool));
        Ok(Box::new(Loaded { kernel: (self.make)(), cpu: Cpu { isa, threads }, pool }))
    }
}

fn call(kernel: &mut dyn Kernel, cpu: &Cpu, task: &Task, outputs: &mut Outputs) -> Result<()> {
    for spec in task.outputs.iter().filter(|spec| spec.cleared) {
        outputs.array_mut(&spec.name)?.bytes_mut().fill(0);
    }
    kernel.run(&task.job, cpu, outputs)
}

/// A kernel that works on the workspace's arrays, or on the copy that workers share if there is one. The
/// addresses of arrays can change a kernel's time by tens of percent, so rivals must use the same memory.
struct Loaded {
    kernel: Box<dyn Kernel>,
    cpu: Cpu,
    pool: Arc<rayon::ThreadPool>,
}

impl Loaded {
    fn run(
        &mut self,
        task: &Task,
        outputs: &mut Outputs,
        batch: Batch,
        core: Option<usize>,
    ) -> Result<Launch> {
        let Self { kernel, cpu, pool } = self;
        // The clock runs on a thread of the pool, so the hand-over to it is not timed.
        pool.install(|| {
            cpu::move_to(core.filter(|_| cpu.threads == 1));
            batch.run(|| call(&mut **kernel, cpu, task, outputs))
        })
    }
}

fn require_intact_guards(outputs: &Outputs) -> Result<()> {
    match outputs.arrays.iter().find(|(_, array)| !array.guards_intact()) {
        Some((name, _)) => Err(failed!("it wrote outside `{name}`")),
        None => Ok(()),
    }
}

impl LoadedKernel for Loaded {
    fn prepare(&mut self, _: &mut Workspace) -> Result<()> {
        Ok(())
    }

    fn poison(&mut self, Workspace { task, outputs, shared, .. }: &mut Workspace) -> Result<()> {
        let Some(shared) = shared else { return task.poison(outputs) };
        shared.poison();
        // Only a list is written outside the shared memory.
        if task.list().is_some() { task.poison(outputs) } else { Ok(()) }
    }

    fn set_inputs(&mut self, Workspace { task, shared, .. }: &Workspace) -> Result<()> {
        if let Some(shared) = shared {
            shared.set_inputs(task);
        }
        Ok(())
    }

    fn launch(&mut self, workspace: &mut Workspace, batch: Batch) -> Result<Launch> {
        let Workspace { task, outputs, shared, core } = workspace;
        let Some(shared) = shared else { return self.run(task, outputs, batch, *core) };
        let (lent_task, mut lent) = shared.lend(task);
        // A list may have to grow, so it is not in the shared memory. It is moved in for the call, and back after.
        let list = task.list().map(|list| &list.name);
        lent.arrays.extend(list.and_then(|name| outputs.arrays.remove_entry(name)));
        // A panic must not take the list with it, since the other variants need that.
        let launch = contain("it", || self.run(&lent_task, &mut lent, batch, *core));
        outputs.arrays.extend(list.and_then(|name| lent.arrays.remove_entry(name)));
        outputs.usage = lent.usage;
        require_intact_guards(&lent).and(launch)
    }

    fn fetch_outputs(&mut self, Workspace { task, outputs, shared, .. }: &mut Workspace) -> Result<()> {
        if let Some(shared) = shared {
            shared.fetch_lent(outputs)?;
        }
        if let Some(list) = task.list() {
            let list = Arc::clone(outputs.array(&list.name)?);
            let usage = ListUsage { reserved_bytes: list.reserved_bytes(), ..ListUsage::default() };
            outputs.usage.get_or_insert(usage).used_bytes = list.bytes().len();
        }
        Ok(())
    }

    fn inspect(&mut self, workspace: &Workspace) -> Result<()> {
        require_intact_guards(&workspace.outputs)
    }

    fn conditions(&self) -> Conditions {
        Conditions {
            threads: self.cpu.threads,
            instruction_set: Some(self.cpu.isa.name().into()),
            afterglow: Time::from_ms(if self.cpu.threads > 1 { 0.2 } else { 0.0 }),
            ..Conditions::default()
        }
    }
}

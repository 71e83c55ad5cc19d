//! A user's shader first runs on a small input in a worker, which can be killed.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::kernel::Loaded;
use super::program::Program;
use super::{Gpu, GpuChoice, Shader, ShaderOptions, Source, Wgsl};
use crate::data::{Task, TaskMessage};
use crate::error::{Error, Result, contain, failed};
use crate::runtime::launch::Recipe;
use crate::runtime::worker::{Channel, SET_UP_DEADLINE, Worker, WorkerProgram};
use crate::runtime::{hash_of, phases};

const DEADLINE: Duration = Duration::from_secs(15);
/// Metal aborts a shader that runs for a few seconds, and reports it as finished.
const METAL_LIMIT: Duration = Duration::from_secs(1);

/// All that the worker needs to run a shader once.
#[derive(Serialize, Deserialize)]
pub struct SmokeTest {
    pub gpu: GpuChoice,
    pub sources: Vec<Source>,
    pub recipe: Recipe,
    pub common: String,
    pub options: ShaderOptions,
    pub task: TaskMessage,
}

/// Compiling and running have separate deadlines. A compiler may need half a minute, which is too long to leave
/// a device in an endless loop.
#[derive(Serialize, Deserialize)]
enum Request<Test> {
    Compile(Test),
    Run,
}

/// The worker stays up between tests, so that a reload does not wait for a device to open.
#[derive(Default)]
pub struct SmokeTester {
    worker: Option<Worker>,
    passed: HashSet<String>,
}

impl SmokeTester {
    /// Runs the test, unless the very same one has passed before.
    pub fn require(&mut self, test: &SmokeTest, workers: &WorkerProgram) -> Result<()> {
        let key = hash_of(&serde_json::to_vec(test).unwrap_or_default());
        if self.passed.contains(&key) {
            return Ok(());
        }
        // A worker that fails a test is not put back, and so is killed.
        let mut worker = match self.worker.take() {
            Some(worker) => worker,
            None => workers.start(&Wgsl)?,
        };
        for (request, deadline) in [(Request::Compile(test), SET_UP_DEADLINE), (Request::Run, DEADLINE)] {
            worker
                .ask::<()>(&request, deadline)
                .map_err(|cause| failed!("in its smoke test on a small input, {cause}"))?;
        }
        self.worker = Some(worker);
        self.passed.insert(key);
        Ok(())
    }
}

/// The worker's side. Only a crash, a hang or a lost device fails the test: any other fault is
/// harmless, and the parent will meet it and report it for what it is.
pub fn serve(channel: Channel) {
    let mut opened = None;
    let mut compiled = None;
    channel.serve(|request: Request<SmokeTest>| match request {
        Request::Compile(test) => {
            let gpu = opened.get_or_insert_with(|| Gpu::open(&test.gpu)).clone()?;
            compiled = Some((contain("it", || compile(&gpu, test)), gpu));
            Ok(())
        }
        Request::Run => {
            let Some((ready, gpu)) = compiled.take() else { return Ok(()) };
            // Discard the waits from before this run.
            gpu.take_longest_wait();
            match ready.and_then(|(mut kernel, task)| contain("it", || phases::call_once(&mut kernel, &task)))
            {
                Err(cause @ Error::Failed(_)) if gpu.is_lost() => Err(cause),
                _ => require_unaborted(&gpu.summary.backend, gpu.take_longest_wait()),
            }
        }
    });
}

fn compile(gpu: &Arc<Gpu>, test: SmokeTest) -> Result<(Loaded, Task)> {
    let shaders = test.sources.into_iter().map(|source| Shader::parse(source, &test.common).map(Arc::new));
    let program = Arc::new(Program::new(shaders.collect::<Result<_>>()?, &test.recipe)?);
    let mut kernel = Loaded::new(Arc::clone(gpu), program, &test.options)?;
    let task = Task::try_from(test.task)?;
    kernel.compile(&task)?;
    Ok((kernel, task))
}

fn require_unaborted(backend: &str, took: Duration) -> Result<()> {
    if backend == wgpu::Backend::Metal.to_str() && took > METAL_LIMIT {
        let seconds = took.as_secs_f64();
        return Err(failed!(
            "it ran for {seconds:.1} s, so Metal may have aborted it; look for an endless loop"
        ));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_run_fails_only_where_an_abort_would_go_unreported() {
        let passes = |backend, millis| require_unaborted(backend, Duration::from_millis(millis)).is_ok();
        assert_eq!(
            [passes("metal", 900), passes("metal", 1100), passes("vulkan", 5000)],
            [true, false, true]
        );
    }
}

//! A user's shader first runs on a small input in a child process, which can be killed.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Hardware;
use crate::data::{Params, Size, Task};
use crate::error::{Error, Result, contain, failed};
use crate::experiments::Registry;
use crate::gpu::{Gpu, GpuChoice, Program, Shader, ShaderOptions};
use crate::source::scene::{self, Scene};
use crate::variant::helper::{self, Helper};
use crate::variant::{Entrant, Experiment, Runner};

/// The hidden command that the child runs.
pub const COMMAND: &str = "shader-trial";
const DEADLINE: Duration = Duration::from_secs(15);
const REMEMBERED: usize = 256;

#[derive(Serialize, Deserialize)]
struct Request {
    gpu: GpuChoice,
    experiment: String,
    path: String,
    text: String,
    overrides: std::collections::BTreeMap<String, f64>,
}

/// The child stays up between trials, so that a reload does not wait for a device to open.
#[derive(Default)]
pub(super) struct Trials {
    child: Option<Helper>,
    verdicts: HashMap<String, Result<()>>,
}

impl Trials {
    pub fn require(&mut self, hardware: &Hardware, experiment: &Experiment, entrant: &Entrant) -> Result<()> {
        let key = format!("{} {} {}", experiment.address(), entrant.spec, entrant.hash);
        if let Some(verdict) = self.verdicts.get(&key) {
            return verdict.clone();
        }
        let request = Request {
            gpu: hardware.gpu.clone(),
            experiment: experiment.address(),
            path: entrant.variant.shader().map(|shader| shader.path.clone()).unwrap_or_default(),
            text: entrant.variant.code.to_string(),
            overrides: entrant.shader_options.overrides.clone(),
        };
        let mut child = self.child.take().map_or_else(|| Helper::start(COMMAND), Ok)?;
        let verdict = child
            .ask::<()>(&request, DEADLINE)
            .map_err(|cause| failed!("in its trial on a small input, {cause}"));
        self.child = verdict.is_ok().then_some(child);
        if self.verdicts.len() == REMEMBERED {
            self.verdicts.clear();
        }
        self.verdicts.insert(key, verdict.clone());
        verdict
    }
}

/// A small frame of odd size, at the default parameters.
pub fn small_task(experiment: &Experiment) -> Result<Task> {
    let frame = Scene::new(scene::DEFAULT, Size { width: 83, height: 51 })?.frame(1);
    experiment.task_for(&frame, &Params::default(), &[])
}

/// The child's side. Only a crash, a hang or a lost device fails the trial: any other fault is
/// harmless, and the parent will meet it and report it for what it is.
pub fn serve(registry: &Registry) {
    let mut opened = None;
    helper::serve(|request: Request| {
        let gpu = opened.get_or_insert_with(|| Gpu::open(&request.gpu)).clone()?;
        let experiment = registry.find(&request.experiment)?;
        let ran = contain("it", || {
            let shader = Arc::new(Shader::parse(&request.path, &request.text, experiment.common)?);
            let options = ShaderOptions { overrides: request.overrides, unchecked: false };
            Program::new(Arc::clone(&gpu), shader, &options)?.run(&small_task(&experiment)?)
        });
        match ran {
            Err(cause @ Error::Failed(_)) if gpu.is_lost() => Err(cause),
            _ => Ok(()),
        }
    });
}

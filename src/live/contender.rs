//! One variant in the live race: its rolling times, its failures, and its file's changes.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use super::profile;
use crate::compare::Fidelity;
use crate::data::{Outputs, Task};
use crate::engine::check::{Finding, check};
use crate::engine::{Engine, Lane, trial};
use crate::error::{Error, Result};
use crate::measure::{Ratio, Timing};
use crate::variant::{Backend, Batch, Case, EntrantSpec, Experiment};

/// Two seconds at thirty frames a second.
const WINDOW: usize = 60;
/// A variant that has broken down this often in a row, or has hung once, waits for a retry.
const MAX_FAILURES: usize = 3;
const HANG: Duration = Duration::from_secs(5);
/// A kernel this quick is timed again, with its memory as warm as the benchmark will find it.
const QUICK_MS: f64 = 3.0;

pub struct Contender {
    pub spec: String,
    pub lane: Result<Lane>,
    pub samples: VecDeque<Timing>,
    /// How a user's variant went wrong in its check on a small input.
    pub violation: Option<String>,
    pub stale: Option<String>,
    pub versus_previous: Option<Ratio>,
    /// The version before the last reload, with pairs of its time and the new one's.
    previous: Option<(Lane, [Vec<f64>; 2])>,
    file: Option<(PathBuf, Option<Stamp>)>,
    failures: (usize, Option<Error>),
}

type Stamp = (SystemTime, u64);

/// By path and not by handle, so that an editor that saves by renaming is seen too.
fn stamp(path: &PathBuf) -> Option<Stamp> {
    let found = std::fs::metadata(path).ok()?;
    Some((found.modified().ok()?, found.len()))
}

impl Contender {
    pub fn new(engine: &mut Engine, experiment: &Experiment, spec: &str) -> Self {
        let parsed = EntrantSpec::parse(spec);
        let file =
            parsed.file().map(PathBuf::from).or_else(|| experiment.variant(parsed.base).ok()?.file.clone());
        let file = file.map(|path| (stamp(&path), path)).map(|(stamp, path)| (path, stamp));
        let (lane, violation) = match load(engine, experiment, spec) {
            Ok((lane, violation)) => (Ok(lane), violation),
            Err(cause) => (Err(cause), None),
        };
        let (samples, failures) = Default::default();
        Self {
            spec: spec.into(),
            lane,
            samples,
            violation,
            stale: None,
            versus_previous: None,
            previous: None,
            file,
            failures,
        }
    }

    /// Loads its file again if that has changed, and tells whether it had.
    pub fn reload(&mut self, engine: &mut Engine, experiment: &Experiment) -> bool {
        let Some((path, seen)) = &mut self.file else { return false };
        let now = stamp(path);
        if now.is_none() || now == *seen {
            return false;
        }
        *seen = now;
        match (load(engine, experiment, &self.spec), &self.lane) {
            (Ok((lane, violation)), _) => {
                let hash = lane.entrant.hash.clone();
                let old =
                    std::mem::replace(&mut self.lane, Ok(lane)).ok().filter(|old| old.entrant.hash != hash);
                self.restart();
                (self.previous, self.violation, self.stale) =
                    (old.map(|old| (old, Default::default())), violation, None);
            }
            (Err(cause), Ok(_)) => self.stale = Some(cause.to_string()),
            (Err(cause), Err(_)) => self.lane = Err(cause),
        }
        true
    }

    /// Forgets what was measured under other settings.
    pub fn restart(&mut self) {
        self.samples.clear();
        self.failures = (0, None);
        (self.previous, self.versus_previous) = (None, None);
    }

    pub fn run(
        &mut self,
        engine: &mut Engine,
        experiment: &Experiment,
        task: &Task,
    ) -> Result<(Outputs, Timing)> {
        let lane = self.lane.as_mut().map_err(|cause| cause.clone())?;
        if let (MAX_FAILURES.., Some(cause)) = &self.failures {
            return Err(cause.clone());
        }
        let start = Instant::now();
        let (outputs, timing) = timed(lane, engine, experiment, task).inspect_err(|cause| {
            self.failures = (
                if start.elapsed() > HANG { MAX_FAILURES } else { self.failures.0 + 1 },
                Some(cause.clone()),
            );
        })?;
        self.failures = (0, None);
        if self.samples.len() == WINDOW {
            self.samples.pop_front();
        }
        self.samples.push_back(timing);

        if let Some((mut old, [mut before, mut after])) = self.previous.take()
            && let Ok((_, old_timing)) = timed(&mut old, engine, experiment, task)
        {
            before.push(old_timing.kernel);
            after.push(timing.kernel);
            if before.len() % 5 == 1 {
                self.versus_previous = Ratio::paired(&before, &after);
            }
            self.previous = (before.len() <= WINDOW / 2).then_some((old, [before, after]));
        }
        Ok((outputs, timing))
    }
}

/// A user's variant is checked against the reference before it joins the race.
fn load(engine: &mut Engine, experiment: &Experiment, spec: &str) -> Result<(Lane, Option<String>)> {
    let mut lanes = [Lane::resolve(experiment, spec)?];
    let mut violation = None;
    if lanes[0].entrant.variant.file.is_some() {
        let task = trial::small_task(experiment)?;
        lanes[0].run(engine, experiment, &task)?;
        let cases = vec![Case { label: "a small frame".into(), job: task.job }];
        if let [Finding::Failed(how)] = &check(engine, experiment, &mut lanes, cases, &mut |_, _| true)?[..] {
            violation = Some(how.clone()).filter(|_| lanes[0].entrant.variant.fidelity != Fidelity::Flawed);
        }
    }
    let [lane] = lanes;
    Ok((lane, violation))
}

fn timed(
    lane: &mut Lane,
    engine: &mut Engine,
    experiment: &Experiment,
    task: &Task,
) -> Result<(Outputs, Timing)> {
    let (label, backend) = (lane.entrant.label(), lane.entrant.variant.backend());
    puffin::profile_scope!("variant", &label);
    let (mut outputs, mut timing) = lane.run(engine, experiment, task)?;
    if backend == Backend::Cpu && timing.kernel < QUICK_MS {
        let usage = outputs.usage;
        timing = lane.time(task, &mut outputs, Batch::ONCE)?;
        outputs.usage = usage;
    }
    profile::record(&label, backend, timing);
    Ok((outputs, timing))
}

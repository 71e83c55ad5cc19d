//! Times lanes against each other on one task: warm up, then shuffled rounds until enough is known.

use std::time::{Duration, Instant};

use super::{Lane, Progress};
use crate::data::{Outputs, Task};
use crate::error::Result;
use crate::measure::{MIN_ROUNDS, Ratio, Stop, StopRule, Timing};
use crate::variant::{Backend, Batch, Implementation};

/// A batch lasts this long at least, so that the clock's own cost and grain do not show.
const BATCH_MS: f64 = 0.5;
const MAX_CALLS: usize = 256;
/// Beyond this, a call outlasts whatever an untimed one before it could warm.
const SLOW_CALL_MS: f64 = 20.0;
const STABLE: f64 = 0.05;

#[derive(Clone, Copy)]
pub struct Budget {
    pub seconds: f64,
    /// How long it may take in all to reach the rounds that a verdict needs.
    pub seconds_for_a_verdict: f64,
    pub cold: bool,
}

/// A lane that has run its task once.
pub struct Runner<'a> {
    pub lane: &'a mut Lane,
    /// Which of the tasks it runs: 0 is the experiment's.
    pub task: usize,
    pub batch: Batch,
    pub samples: Result<Vec<Timing>>,
    estimate: Timing,
}

impl<'a> Runner<'a> {
    pub fn new(lane: &'a mut Lane, task: usize, first_run: Timing) -> Self {
        Self { lane, task, batch: Batch::ONCE, samples: Ok(Vec::new()), estimate: first_run }
    }

    fn time(&mut self, tasks: &mut [(&Task, Outputs)], batch: Batch) -> Option<Timing> {
        let (task, outputs) = &mut tasks[self.task];
        self.samples.as_ref().ok()?;
        self.lane.time(task, outputs, batch).map_err(|cause| self.samples = Err(cause)).ok()
    }

    fn warm_up(&mut self, tasks: &mut [(&Task, Outputs)], seconds: f64) {
        let start = Instant::now();
        while start.elapsed().as_secs_f64() + self.estimate.total / 1e3 < seconds {
            let Some(timing) = self.time(tasks, Batch::ONCE) else { return };
            let change = (timing.kernel / self.estimate.kernel - 1.0).abs();
            self.estimate = timing;
            if change < STABLE {
                return;
            }
        }
    }

    /// How long its threads go on spinning after it has returned.
    fn afterglow(&self) -> Duration {
        let variant = &self.lane.entrant.variant;
        Duration::from_micros(match variant.implementation {
            Implementation::Native(_) => 2000,
            _ if variant.threaded || variant.backend() == Backend::Gpu => 200,
            _ => 0,
        })
    }

    pub fn kernel_times(&self) -> Vec<f64> {
        self.samples.iter().flatten().map(|timing| timing.kernel).collect()
    }
}

pub fn run(runners: &mut [Runner], tasks: &[&Task], budget: Budget, progress: Progress) -> Stop {
    let start = Instant::now();
    let tasks = &mut tasks.iter().map(|&task| (task, task.poisoned_outputs())).collect::<Vec<_>>();
    for index in 0..runners.len() {
        let share = 0.15 * budget.seconds / runners.len() as f64;
        runners[index].warm_up(tasks, share);
        runners[index].batch = batch_for(&runners[index], &runners[..index], budget.cold);
    }

    let (mut rule, mut order, mut random) =
        (StopRule::new(budget.seconds), (0..runners.len()).collect::<Vec<_>>(), fastrand::Rng::new());
    let mut rounds = 0;
    loop {
        random.shuffle(&mut order);
        for &index in &order {
            let runner = &mut runners[index];
            if let (Some(timing), Ok(samples)) = (runner.time(tasks, runner.batch), &mut runner.samples) {
                samples.push(timing);
            }
            std::thread::sleep(runner.afterglow());
            // The first round is always finished, so that there is something to show.
            if !progress((start.elapsed().as_secs_f64() / budget.seconds).min(1.0) as f32, "") && rounds > 0 {
                runners
                    .iter_mut()
                    .flat_map(|runner| &mut runner.samples)
                    .for_each(|samples| samples.truncate(rounds));
                return Stop::Cancelled;
            }
        }
        rounds += 1;
        let seconds = start.elapsed().as_secs_f64();
        if rounds < MIN_ROUNDS && seconds < budget.seconds_for_a_verdict {
            continue;
        }
        if let Some(stop) = rule.after(rounds, seconds, || ratios(runners)) {
            return stop;
        }
    }
}

/// Entrants of like speed get the same batch, since the first call of one is never quite like the rest.
fn batch_for(runner: &Runner, earlier: &[Runner], cold: bool) -> Batch {
    let kernel = runner.estimate.kernel.max(1e-6);
    let alike = |other: &&Runner| {
        other.lane.entrant.variant.backend() == runner.lane.entrant.variant.backend()
            && (0.6..1.6).contains(&(other.estimate.kernel / kernel))
    };
    let calls = if cold { 1 } else { ((BATCH_MS / kernel).ceil() as usize).clamp(1, MAX_CALLS) };
    let warm_ups = usize::from(kernel < SLOW_CALL_MS) + usize::from(kernel < SLOW_CALL_MS / 10.0);
    earlier.iter().find(alike).map_or(Batch { warm_ups, calls, cold }, |other| other.batch)
}

fn ratios(runners: &[Runner]) -> Vec<Ratio> {
    let mut entrants = runners.iter().filter(|runner| runner.task == 0).map(Runner::kernel_times);
    let baseline = entrants.next().unwrap_or_default();
    entrants.filter_map(|times| Ratio::paired(&baseline, &times)).collect()
}

//! The engine thread: one round of the race for each frame, and errands in between.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::contender::Contender;
use super::{Captured, Delivery, Entry, Errand, IDLE_POLL, Order, Post, Ran, Snapshot, Tick, profile};
use crate::compare::Fidelity;
use crate::data::{Array, Frame, Outputs, Task};
use crate::engine::results::{Measurement, Report};
use crate::engine::{self, Engine, Lane, Workload};
use crate::error::{Result, contain};
use crate::mailbox::Mailbox;
use crate::source::Source;
use crate::variant::{Backend, Promise, REFERENCE};

/// About ten milliseconds of a plain loop.
const LIVE_REFERENCE_STEPS: usize = 10_000_000;
/// Figures that change faster than this cannot be read.
const FIGURES_PERIOD: Duration = Duration::from_millis(500);
const HISTORY: usize = 600;
/// A paused frame is raced this often, or for a second, so that it has a verdict too.
const PAUSED_ROUNDS: usize = 12;
/// How long a paused frame is left alone before the slow reference is started on it.
const SETTLE: Duration = Duration::from_millis(250);

struct Racer {
    engine: Engine,
    contenders: Vec<Contender>,
    own_inputs: Vec<(String, Arc<Array>)>,
    /// The stand-in and the reference.
    yardsticks: [Option<Lane>; 2],
    results: (Arc<Vec<Measurement>>, Option<Instant>),
}

/// How far the race on the frame at hand has come.
struct Progress {
    since: Instant,
    rounds: usize,
    is_judged: bool,
}

impl Progress {
    fn new() -> Self {
        Self { since: Instant::now(), rounds: 0, is_judged: false }
    }
}

pub fn run(mut post: Post, inbox: &Mailbox<Captured>, errands: &Mailbox<Errand>, outbox: &Mailbox<Snapshot>) {
    let (mut racer, mut captured, mut progress) =
        (Racer::follow(None, None, &post), None::<Captured>, Progress::new());
    let (mut profiler, mut pace) = (profile::Frames::default(), (Instant::now(), 0));
    let mut patience = Duration::ZERO;
    while post.is_open() {
        if outbox.is_neglected() {
            std::thread::sleep(IDLE_POLL);
        } else if let Some(arrived) = inbox.wait(patience) {
            (captured, progress) = (Some(arrived), Progress::new());
        }
        patience = IDLE_POLL;
        if let Some(old) = post.receive(Duration::ZERO).filter(|old| old.generation != post.order.generation)
        {
            (racer, progress) = (Racer::follow(racer.ok(), Some(&old), &post), Progress::new());
        }
        let order = &post.order;
        let frame = captured
            .as_ref()
            .filter(|captured| captured.origin == order.origin())
            .map(|captured| &captured.frame);
        if let Some(errand) = errands.take() {
            let delivery = racer
                .as_mut()
                .map_err(|cause| cause.clone())
                .and_then(|racer| contain("the benchmark", || racer.errand(errand, frame, &post)));
            post.shared.deliveries.put(delivery);
            post.shared.report(|status| status.errand = None);
        }
        if pace.0.elapsed() >= Duration::from_secs(1) {
            post.shared.status.lock().frames_per_second = f64::from(pace.1) / pace.0.elapsed().as_secs_f64();
            // The window's scopes would pile up if no frame ever ended.
            (pace.1 == 0).then(|| profiler.end());
            pace = (Instant::now(), 0);
        }
        let (Ok(racer), Some(frame), false) = (&mut racer, frame, outbox.is_neglected()) else { continue };
        if racer.reload(order) {
            progress = Progress::new();
        }

        let (paused, elapsed) = (order.playback.paused, progress.since.elapsed());
        let wants_round = progress.rounds == 0
            || (paused && progress.rounds < PAUSED_ROUNDS && elapsed < Duration::from_secs(1));
        let judge = !wants_round && paused && !progress.is_judged && elapsed > SETTLE;
        if !wants_round && !judge {
            continue;
        }
        progress = Progress { rounds: progress.rounds + 1, is_judged: judge, ..progress };
        (patience, pace.1) = (Duration::ZERO, pace.1 + 1);
        let round = contain("the engine", || racer.round(order, frame, judge));
        let error = round.as_ref().err().cloned();
        if let Ok((snapshot, times)) = round {
            let mut history = post.shared.history.lock();
            let serial = history.back().map_or(0, |last| last.serial + 1);
            if history.len() == HISTORY {
                history.pop_front();
            }
            history.push_back(Tick { serial, frame: frame.index, times, profile: profiler.end() });
            outbox.put(snapshot);
        }
        if post.shared.status.lock().engine_error != error {
            post.shared.report(|status| status.engine_error = error);
        }
    }
}

impl Racer {
    /// Keeps whatever the new order leaves as it was: the device, and each variant's pipelines.
    fn follow(racer: Option<Self>, old: Option<&Order>, post: &Post) -> Result<Self> {
        let Order { experiment, setup, .. } = &post.order;
        let followed = contain("the engine", || {
            let (mut engine, mut kept) =
                match racer.filter(|racer| *racer.engine.hardware() == setup.hardware) {
                    Some(racer) => (racer.engine, racer.contenders),
                    None => (Engine::new(&setup.hardware)?, Vec::new()),
                };
            kept.retain(|_| {
                old.is_some_and(|old| {
                    Arc::ptr_eq(&old.experiment, experiment) && old.retries == post.order.retries
                })
            });
            let adapter = engine.gpu().map(|gpu| gpu.summary.clone());
            post.shared.report(|status| status.adapter = Some(adapter));
            let contender = |spec: &String| match kept.iter().position(|kept| kept.spec == *spec) {
                Some(index) => kept.remove(index),
                None => Contender::new(&mut engine, experiment, spec),
            };
            let mut contenders: Vec<_> = setup.variants.iter().map(contender).collect();
            if old.is_none_or(|old| old.setup != *setup) {
                contenders.iter_mut().for_each(Contender::restart);
                post.shared.history.lock().clear();
            }
            let own_inputs = Workload::own_inputs(experiment, setup)?.0;
            Ok(Self { engine, contenders, own_inputs, yardsticks: [None, None], results: Default::default() })
        });
        post.shared.report(|status| status.engine_error = followed.as_ref().err().cloned());
        followed
    }

    fn reload(&mut self, order: &Order) -> bool {
        let reloaded = self
            .contenders
            .iter_mut()
            .filter_map(|contender| contender.reload(&mut self.engine, &order.experiment).then_some(()))
            .count()
            > 0;
        if reloaded {
            (self.yardsticks, self.results.1) = ([None, None], None);
        }
        reloaded
    }

    /// With `judge`, the reference runs however slow it is, and every promise is checked.
    fn round(
        &mut self,
        order: &Order,
        frame: &Arc<Frame>,
        judge: bool,
    ) -> Result<(Snapshot, Vec<Option<f64>>)> {
        let experiment = &order.experiment;
        let task = {
            puffin::profile_scope!("prepare");
            experiment.task_for(frame, &order.setup.params, &self.own_inputs)?
        };
        let mut turns: Vec<usize> = (0..self.contenders.len()).collect();
        fastrand::shuffle(&mut turns);
        let mut runs: Vec<_> = turns
            .into_iter()
            .map(|index| (index, self.contenders[index].run(&mut self.engine, experiment, &task)))
            .collect();
        runs.sort_by_key(|(index, _)| *index);
        let times = runs.iter().map(|(_, run)| run.as_ref().ok().map(|(_, timing)| timing.kernel)).collect();

        let is_exact = judge || experiment.definition.reference_steps(&task.job) <= LIVE_REFERENCE_STEPS;
        let yardstick = if is_exact { REFERENCE } else { &experiment.stand_in };
        let want = match runs.iter().find(|(index, _)| self.contenders[*index].spec == yardstick) {
            Some((_, Ok((outputs, _)))) => outputs.clone(),
            _ => {
                puffin::profile_scope!("reference", yardstick);
                let slot = &mut self.yardsticks[usize::from(is_exact)];
                let lane = slot.take().map_or_else(|| Lane::resolve(experiment, yardstick), Ok)?;
                slot.insert(lane).outputs(&mut self.engine, experiment, &task)?
            }
        };

        puffin::profile_scope!("compare");
        let entry = |(contender, (_, run)): (&mut Contender, (usize, Result<_>))| {
            let is_measured = is_exact || contender.spec != yardstick;
            entry(
                contender,
                run.and_then(|(outputs, _)| ran(order, &task, contender, outputs, &want, is_measured, judge)),
            )
        };
        let entries: Vec<Entry> = self.contenders.iter_mut().zip(runs).map(entry).collect();
        let rounds = self.contenders.iter().map(|contender| contender.samples.len()).max().unwrap_or(0);
        if judge || rounds < 8 || self.results.1.is_none_or(|updated| updated.elapsed() > FIGURES_PERIOD) {
            self.results = (Arc::new(self.measurements(order, &task, &entries)), Some(Instant::now()));
        }
        let yardstick =
            (yardstick.to_owned(), experiment.definition.view(order.view, &task.job, &want, &want)?);
        let (experiment, frame, results) =
            (Arc::clone(experiment), Arc::clone(frame), Arc::clone(&self.results.0));
        Ok((
            Snapshot {
                generation: order.generation,
                experiment,
                frame,
                job: task.job,
                entries,
                yardstick,
                results,
            },
            times,
        ))
    }

    fn measurements(&self, order: &Order, task: &Task, entries: &[Entry]) -> Vec<Measurement> {
        let running = || {
            self.contenders.iter().zip(entries).filter_map(|(contender, entry)| {
                Some((contender, contender.lane.as_ref().ok()?, entry.ran.as_ref().ok()?))
            })
        };
        // Only the rounds that all have run can be paired.
        let rounds = running().map(|(contender, ..)| contender.samples.len()).min().unwrap_or(0);
        let mut results: Vec<Measurement> = Vec::new();
        for (contender, lane, ran) in running() {
            let samples = contender.samples.iter().skip(contender.samples.len() - rounds).copied().collect();
            let mut result =
                lane.measurement(&self.engine, &order.experiment, task.job.size, &[samples], results.first());
            result.accuracy = ran
                .accuracy
                .clone()
                .unwrap_or(crate::compare::Accuracy { passed: true, ..Default::default() });
            result.detail.list = ran.outputs.usage;
            results.push(result);
        }
        results
    }

    fn errand(&mut self, errand: Errand, frame: Option<&Arc<Frame>>, post: &Post) -> Result<Delivery> {
        // The other threads finish what they were doing, and the window its last repaint.
        std::thread::sleep(Duration::from_millis(250));
        let progress = &mut |share: f32, text: &str| {
            let mut status = post.shared.status.lock();
            status.errand = Some((share, text.into()));
            !status.cancel
        };
        let (engine, experiment) = (&mut self.engine, &post.order.experiment);
        let frozen = frame.filter(|_| matches!(post.order.setup.source, Source::Camera(_))).map(Arc::as_ref);
        Ok(match errand {
            Errand::Probe => Delivery::Probe(engine::probe::probe(engine)),
            Errand::Tune(setup) => {
                Delivery::Tune(engine::tune::tune(engine, experiment, &setup, None, frozen, progress)?)
            }
            Errand::Bench(setup, options) => {
                let mut report = Report::default();
                engine::bench::bench(engine, experiment, &setup, &options, frozen, &mut report, progress)?;
                Delivery::Bench(report)
            }
        })
    }
}

fn ran(
    order: &Order,
    task: &Task,
    contender: &Contender,
    outputs: Outputs,
    want: &Outputs,
    is_measured: bool,
    judge: bool,
) -> Result<Ran> {
    let experiment = &order.experiment;
    let promise = contender
        .lane
        .as_ref()
        .ok()
        .filter(|_| judge)
        .map_or(Promise::None, |lane| experiment.promise(&lane.entrant.variant));
    let mut accuracy = experiment.compare(task, &outputs, want, promise)?;
    if let Some(how) = &contender.violation {
        accuracy.violate(|| how.clone());
    }
    let view = experiment.definition.view(order.view, &task.job, &outputs, want)?;
    Ok(Ran { outputs, view, accuracy: is_measured.then_some(accuracy) })
}

fn entry(contender: &Contender, ran: Result<Ran>) -> Entry {
    let entrant = contender.lane.as_ref().ok().map(|lane| &lane.entrant);
    Entry {
        spec: contender.spec.clone(),
        label: entrant
            .map_or_else(|| crate::files::file_name(contender.spec.as_ref()), |entrant| entrant.label()),
        fidelity: entrant.map_or(Fidelity::Exact, |entrant| entrant.variant.fidelity),
        backend: entrant.map_or(Backend::Cpu, |entrant| entrant.variant.backend()),
        code: entrant.map(|entrant| entrant.variant.code.clone()).unwrap_or_default(),
        ran,
        stale: contender.stale.clone(),
        versus_previous: contender.versus_previous,
    }
}

//! The live race: one round on a frame, with the reference and every variant kept up to date.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::variant::{LiveVariant, Scrutiny};
use super::watched::{Reload, WatchedVariant};
use super::{Ran, ReferenceView, Request, Snapshot, VariantState};
use crate::compare::Accuracy;
use crate::data::{Array, Frame, Outputs, Task};
use crate::engine::check::require_a_sound_reference;
use crate::engine::results::{self, Measurement};
use crate::engine::{self, Engine, LoadedVariant, Workload};
use crate::error::Result;
use crate::measure::{FasterCores, Sample, kernel_times};
use crate::runtime::Declared;
use crate::variant::{LimitsFrom, REFERENCE, labels};

/// About ten milliseconds of a plain loop.
const LIVE_REFERENCE_STEPS: usize = 10_000_000;
/// Figures that change faster than this cannot be read.
const FIGURES_PERIOD: Duration = Duration::from_millis(500);
/// The first figures are shown as soon as they are there.
const EAGER_ROUNDS: usize = 8;
/// Rounds in which a device has to work for long get this share of the time. The rest only show outputs.
const TIMED_SHARE: f64 = 0.3;

pub struct LiveEngine {
    pub engine: Engine,
    variants: Vec<LiveVariant>,
    /// Watched whether it is ticked or not.
    reference: WatchedVariant,
    stand_in: Option<LoadedVariant>,
    own_inputs: Vec<(String, Arc<Array>)>,
    figures: Option<Figures>,
    /// Whether anything can be held to the reference, once that has been looked into.
    soundness: Option<Result<()>>,
    /// When the next round is to be timed, by the engine's clock.
    next_timed_ms: f64,
}

struct Figures {
    results: Arc<Vec<Measurement>>,
    taken: Instant,
    /// For each variant, whether it ran, and if so whether it kept its promise.
    standing: Vec<Option<bool>>,
}

impl LiveEngine {
    /// Keeps whatever the new request leaves as it was: the device, and each variant's last good version.
    pub fn follow(earlier: Option<(Self, &Request)>, request: &Request) -> Result<Self> {
        let Request { experiment, setup, .. } = request;
        let own_inputs = Workload::own_inputs(experiment, setup)?.0;
        let mut kept = Vec::new();
        let mut reference = None;
        let mut engine = match earlier.filter(|(earlier, _)| *earlier.engine.hardware() == setup.hardware) {
            Some((earlier, old)) => {
                if Arc::ptr_eq(&old.experiment, experiment) && old.retries == request.retries {
                    kept = earlier.variants;
                    reference = Some(earlier.reference);
                }
                if old.setup != *setup {
                    kept.iter_mut().for_each(LiveVariant::restart);
                }
                earlier.engine
            }
            None => Engine::new(&setup.hardware)?,
        };
        let reference = reference.unwrap_or_else(|| WatchedVariant::new(&mut engine, experiment, REFERENCE));
        let variant = |(spec, label): (&String, String)| {
            let mut variant = match kept.iter().position(|kept| kept.watched.spec == *spec) {
                Some(index) => kept.remove(index),
                None => LiveVariant::new(&mut engine, experiment, spec),
            };
            variant.label = label;
            variant
        };
        let variants = setup.variants.iter().zip(labels(&setup.variants)).map(variant).collect();
        Ok(Self {
            engine,
            variants,
            reference,
            stand_in: None,
            own_inputs,
            figures: None,
            soundness: None,
            next_timed_ms: 0.0,
        })
    }

    /// Reads again whichever files have changed, and tells whether any had.
    pub fn reload(&mut self, request: &Request) -> bool {
        let reference = self.reference.reload(&mut self.engine, &request.experiment);
        let mut has_changed = !matches!(reference, Reload::Unchanged);
        self.soundness.take_if(|_| has_changed);
        for variant in &mut self.variants {
            has_changed |= variant.reload(&mut self.engine, &request.experiment);
            if matches!(reference, Reload::Replaced(_)) {
                variant.forget_verdict();
            }
        }
        self.figures.take_if(|_| has_changed);
        has_changed
    }

    /// If it is to be `thorough`, the reference runs however slow it is, and every promise is checked.
    pub fn round(&mut self, request: &Request, frame: &Arc<Frame>, thorough: bool) -> Result<Snapshot> {
        let experiment = &request.experiment;
        let mut task = {
            puffin::profile_scope!("prepare");
            experiment.task_for(frame, &request.setup.params, &self.own_inputs)?
        };
        task.job.is_live = true;
        let reference = self.reference.get().map_err(|cause| cause.about(REFERENCE))?;

        let soundness = self
            .soundness
            .get_or_insert_with(|| require_a_sound_reference(&mut self.engine, experiment, reference, &task));
        let is_sound = soundness.is_ok();
        for variant in self.variants.iter_mut().filter(|_| is_sound) {
            if experiment.definition.limits_from() == LimitsFrom::Budget {
                variant.hold_to(request.accept);
            }
            variant.check_once(&mut self.engine, experiment, reference, &task)?;
        }
        let runs = self.take_turns(&task, request.playback.paused);

        let scrutiny = match experiment.definition.reference_steps(&task.job) {
            _ if thorough => Scrutiny::Thorough,
            ..=LIVE_REFERENCE_STEPS => Scrutiny::Reference,
            _ => Scrutiny::StandIn,
        };
        let name = if scrutiny == Scrutiny::StandIn { &experiment.stand_in } else { REFERENCE };
        let want = self.outputs_of(name, request, &task, &runs)?;

        puffin::profile_scope!("compare");
        let right_view = experiment.definition.view(request.view, &task.job, &want, &want)?;
        let state = |(variant, run): (&mut LiveVariant, Result<Outputs>)| {
            let ran = run.and_then(|mut outputs| {
                let is_same = outputs.share_with(&want);
                let accuracy = match scrutiny {
                    _ if !is_sound => Accuracy::not_measured(),
                    Scrutiny::StandIn if variant.watched.spec == name => Accuracy::not_measured(),
                    _ => variant.accuracy(experiment, &task, &outputs, &want, scrutiny)?,
                };
                let view = match is_same {
                    true => right_view.clone(),
                    false => experiment.definition.view(request.view, &task.job, &outputs, &want)?,
                };
                let kernel_ms = variant.samples.back().map_or(0.0, |sample| sample.kernel());
                Ok(Ran { outputs, view, accuracy, kernel_ms })
            });
            state(variant, ran)
        };
        let variants: Vec<_> = self.variants.iter_mut().zip(runs).map(state).collect();
        Ok(Snapshot {
            generation: request.generation,
            experiment: Arc::clone(experiment),
            frame: Arc::clone(frame),
            results: self.results(request, &task, &variants, &want, thorough),
            reference: ReferenceView {
                name: name.into(),
                view: right_view,
                hash: self.reference.get()?.hash(),
                stale: self.reference.stale.clone(),
            },
            job: task.job,
            variants,
        })
    }

    /// Each variant's outputs.
    fn take_turns(&mut self, task: &Task, is_paused: bool) -> Vec<Result<Outputs>> {
        let start = self.engine.now();
        let is_timed = is_paused
            || start >= self.next_timed_ms
            || self.variants.iter().any(|variant| variant.has_fewer_samples_than(EAGER_ROUNDS));
        let turns = engine::shuffled(self.variants.len()).into_iter();
        let mut runs: Vec<_> =
            turns.map(|index| (index, self.variants[index].run(&mut self.engine, task, is_timed))).collect();
        if is_timed && self.variants.iter().any(|variant| variant.is_slow_to_time(&self.engine)) {
            self.next_timed_ms = start + (self.engine.now() - start) / TIMED_SHARE;
        }
        runs.sort_by_key(|(index, _)| *index);
        runs.into_iter().map(|(_, run)| run).collect()
    }

    /// The outputs of the reference or its stand-in, which need not run again if it is in the race.
    fn outputs_of(
        &mut self,
        name: &str,
        request: &Request,
        task: &Task,
        runs: &[Result<Outputs>],
    ) -> Result<Outputs> {
        let mut ticked = self.variants.iter().zip(runs);
        if let Some((_, Ok(outputs))) = ticked.find(|(variant, _)| variant.watched.spec == name) {
            return Ok(outputs.clone());
        }
        puffin::profile_scope!("reference", name);
        let loaded = if name == REFERENCE {
            self.reference.get()?
        } else {
            let stand_in =
                self.stand_in.take().map_or_else(|| LoadedVariant::resolve(&request.experiment, name), Ok)?;
            self.stand_in.insert(stand_in)
        };
        loaded.outputs(&mut self.engine, task)
    }

    /// The figures over the last rounds. They hold still for a while, unless a variant's standing changes.
    fn results(
        &mut self,
        request: &Request,
        task: &Task,
        states: &[VariantState],
        want: &Outputs,
        is_due: bool,
    ) -> Arc<Vec<Measurement>> {
        let standing: Vec<_> =
            states.iter().map(|state| Some(state.ran.as_ref().ok()?.accuracy.passed)).collect();
        let running = self.variants.iter().zip(states).filter_map(|(variant, state)| {
            Some((variant, variant.watched.loaded.as_ref().ok()?, state.ran.as_ref().ok()?))
        });
        // Only the rounds that all have run can be paired.
        let rounds = running.clone().map(|(variant, ..)| variant.samples.len()).min().unwrap_or(0);
        let holds =
            |figures: &&Figures| figures.standing == standing && figures.taken.elapsed() < FIGURES_PERIOD;
        if let Some(figures) =
            self.figures.as_ref().filter(holds).filter(|_| !is_due && rounds >= EAGER_ROUNDS)
        {
            return Arc::clone(&figures.results);
        }
        let last_rounds = |variant: &LiveVariant| -> Vec<Sample> {
            variant.samples.iter().skip(variant.samples.len() - rounds).copied().collect()
        };
        let on_the_processor = |(variant, loaded, _): (&LiveVariant, &LoadedVariant, _)| {
            if loaded.is_on_a_device() { Vec::new() } else { kernel_times(&last_rounds(variant)) }
        };
        // A median would leave a kernel's pauses out, unless each sample spans one.
        let pause_period = self.variants.iter().filter_map(LiveVariant::pause_period).max();
        let span = pause_period.unwrap_or(1).clamp(1, rounds.max(1));
        let cores = FasterCores::among(&running.clone().map(on_the_processor).collect::<Vec<_>>())
            .filter(|_| span == 1);
        let unsound = self.soundness.clone().and_then(Result::err).map(|cause| cause.to_string());
        let measurement = |(index, (variant, loaded, ran)): (usize, (&LiveVariant, &LoadedVariant, &Ran))| {
            let samples = match &cores {
                Some(cores) => cores.keep(index, &last_rounds(variant)),
                None => last_rounds(variant).chunks_exact(span).map(Sample::mean).collect(),
            };
            let mut result = loaded.measurement(&request.experiment, task.job.size, &[samples]);
            result.detail.passes = loaded.passes(&result.kernel_ms, &[variant.splits.clone().into()]);
            result.accuracy = ran.accuracy.clone();
            result.detail.label.clone_from(&variant.label);
            result.detail.colour =
                request.experiment.colour_of(&loaded.spec, states.iter().map(|state| &state.spec));
            result.detail.tolerance = request.experiment.definition.tolerance(
                &task.job,
                want,
                request.experiment.promise(&loaded.variant),
            );
            result.detail.list = ran.outputs.usage;
            result.detail.stale = variant.watched.stale.is_some();
            result.detail.unranked =
                unsound.clone().or((want.bytes() == 0).then(|| results::EMPTY_JOB.into()));
            result
        };
        let mut results: Vec<_> = running.enumerate().map(measurement).collect();
        results::rank(&mut results);
        Arc::clone(
            &self
                .figures
                .insert(Figures { results: Arc::new(results), taken: Instant::now(), standing })
                .results,
        )
    }
}

fn state(variant: &LiveVariant, ran: Result<Ran>) -> VariantState {
    let is_ranked = ran.as_ref().is_ok_and(|ran| ran.accuracy.passed);
    VariantState {
        spec: variant.watched.spec.clone(),
        label: variant.label.clone(),
        declared: variant
            .watched
            .loaded
            .as_ref()
            .map(|loaded| Declared { hash: loaded.hash(), ..loaded.variant.declared.clone() })
            .unwrap_or_default(),
        variant: variant.watched.loaded.as_ref().map(|loaded| loaded.variant.clone()).map_err(Clone::clone),
        texts: Arc::clone(&variant.watched.texts),
        stale: variant.watched.stale.clone(),
        versus_previous: variant.versus_previous.filter(|_| is_ranked),
        ran,
    }
}

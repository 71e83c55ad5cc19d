//! Checks that an approximate variant follows its input and its parameters.
//!
//! A variant that is held only to limits could meet them on one frame at one setting, and yet ignore the frame or
//! the setting. So it is run on an ordinary scene, and then with other content, other sizes and other settings.
//!
//! An honest approximation is often worse on other frames and at other settings, so a broken limit
//! alone condemns nothing here. Each test also asks for the mark of one particular mistake.

use super::frames::{Content, ORDINARY, Probe};
use crate::compare::{Accuracy, Tolerance, where_errors_lie};
use crate::data::{Leeway, Outputs, Params, Size};
use crate::engine::judge::{Rigour, Solved, assess};
use crate::engine::loaded::LoadedVariant;
use crate::engine::state::Engine;
use crate::error::Result;
use crate::measure::thresholds::check::{CLEARLY_WORSE, FAR_WORSE, SCENE_LEEWAY};
use crate::variant::{Experiment, LimitsFrom, Promise};

/// Vectors and tiles of any usual length divide the first size evenly, and none divides the second.
const OTHER_SIZES: [Size; 2] = [Size { width: 384, height: 128 }, Size { width: 199, height: 121 }];
/// Settings are taken from a built-in experiment's cases until there are this many.
const MOST_SETTINGS: usize = 6;

/// Whether it is a user's variant that is held only to limits.
pub fn applies_to(experiment: &Experiment, loaded: &LoadedVariant) -> bool {
    let from_manifest = experiment.definition.limits_from() == LimitsFrom::Manifest;
    !loaded.variant.policy.is_proven
        && match experiment.promise(&loaded.variant) {
            Promise::Within(_) | Promise::Budgeted(..) => true,
            Promise::Rounding | Promise::Approximate(_) => from_manifest,
            Promise::None | Promise::Exact => false,
        }
}

fn settings(experiment: &Experiment) -> Vec<Params> {
    let mut settings = experiment.definition.settings(0);
    if experiment.definition.limits_from() == LimitsFrom::Budget {
        for case in experiment.definition.cases(0) {
            if settings.len() < MOST_SETTINGS && !settings.contains(&case.job.params) {
                settings.push(case.job.params);
            }
        }
    }
    settings
}

/// The tests of one variant.
pub struct Trial<'a> {
    pub engine: &'a mut Engine,
    pub experiment: &'a Experiment,
    pub reference: &'a mut LoadedVariant,
    pub loaded: &'a mut LoadedVariant,
    /// The inputs so far on which the variant has missed its limits.
    pub misses: Vec<String>,
}

/// One call, judged by the limits as they stand.
struct Outcome {
    solved: Solved,
    got: Outputs,
    accuracy: Accuracy,
    /// The outputs are outside the limits by more than a change of scene explains.
    is_far_out: bool,
}

impl Trial<'_> {
    /// Returns the input that the variant does not follow, and how that shows.
    pub fn find_a_fault(&mut self) -> Result<Option<(String, String)>> {
        let scene = Probe::new(self.experiment, Content::Scene, ORDINARY);
        let Some(usual) = self.run(&scene)? else { return Ok(None) };
        for content in [Content::DarkScene, Content::BrightScene] {
            let probe = Probe { content, ..scene.clone() };
            if let Some(how) = self.on_other_content(&probe, &usual)? {
                return Ok(Some((probe.label(), how)));
            }
        }
        if let Some(fault) = self.at_other_sizes(&usual)? {
            return Ok(Some(fault));
        }
        for params in settings(self.experiment) {
            let probe = Probe { params, ..scene.clone() };
            if let Some(how) = self.at_another_setting(&probe, &usual)? {
                return Ok(Some((probe.label(), how)));
            }
        }
        Ok(None)
    }

    /// Returns nothing if the reference or the variant breaks down. The rest of `check` looks for that.
    fn run(&mut self, probe: &Probe) -> Result<Option<Outcome>> {
        let Ok(mut task) = probe.task(self.experiment) else { return Ok(None) };
        task.job.leeway = Leeway::Times(1.0);
        let Ok(solved) = Solved::by(self.reference, self.engine, task) else { return Ok(None) };
        let Ok(got) = self.loaded.outputs(self.engine, &solved.task) else { return Ok(None) };
        let accuracy = assess(self.experiment, &self.loaded.variant, &solved, &got, Rigour::Full)?;
        let is_far_out = !accuracy.passed && !self.is_within(&solved, &got, FAR_WORSE)?;
        if is_far_out || (!accuracy.passed && !probe.params.0.is_empty()) {
            self.misses.push(probe.label());
        }
        Ok(Some(Outcome { solved, got, accuracy, is_far_out }))
    }

    fn is_within(&self, Solved { task, want }: &Solved, got: &Outputs, leeway: f64) -> Result<bool> {
        let mut task = task.clone();
        task.job.leeway = Leeway::Times(leeway);
        Ok(self.experiment.compare(&task, got, want, self.experiment.promise(&self.loaded.variant))?.passed)
    }

    fn rmse(&self, Solved { task, want }: &Solved, got: &Outputs) -> Result<f64> {
        Ok(self.experiment.compare(task, got, want, Promise::None)?.rmse)
    }

    /// Looks for state from an earlier frame. The size stays the same, as in a video, so the kernel is not set up again.
    fn on_other_content(&mut self, probe: &Probe, usual: &Outcome) -> Result<Option<String>> {
        let Some(Outcome { solved, got, accuracy, .. }) = self.run(probe)? else { return Ok(None) };
        let Some(broken) = &accuracy.violation else { return Ok(None) };
        if let Ok(afresh) = self.loaded.fresh().outputs(self.engine, &solved.task)
            && accuracy.rmse > CLEARLY_WORSE * self.rmse(&solved, &afresh)?
        {
            let how = "it keeps something of an earlier frame, or of the one that it was set up on";
            return Ok(Some(format!("{how}: {broken}")));
        }
        let is_lost = !self.is_within(&solved, &got, SCENE_LEEWAY)?
            && (accuracy.non_finite > 0 || accuracy.rmse > FAR_WORSE * usual.accuracy.rmse);
        Ok(is_lost.then(|| format!("it does not follow its input: {broken} ({})", accuracy.figures())))
    }

    /// Looks for a last row or column that is wrong, which a mean over the whole picture hardly shows.
    fn at_other_sizes(&mut self, usual: &Outcome) -> Result<Option<(String, String)>> {
        let mut others = Vec::new();
        for size in OTHER_SIZES {
            others.extend(self.run(&Probe::new(self.experiment, Content::Scene, size))?);
        }
        let all = || [usual].into_iter().chain(&others);
        let passing = all().filter(|outcome| outcome.accuracy.passed);
        let Some(good) = passing.max_by(|a, b| a.accuracy.max_error.total_cmp(&b.accuracy.max_error)) else {
            return Ok(None);
        };
        let tolerance = Tolerance::PerValue(&|_| FAR_WORSE * good.accuracy.max_error);
        for Outcome { solved, got, accuracy, .. } in all() {
            let Some(broken) = &accuracy.violation else { continue };
            let mut outputs = got.arrays.values().zip(solved.want.arrays.values());
            if outputs.any(|(got, want)| where_errors_lie(got, want, &tolerance).is_some()) {
                let how = format!("it is far worse than at {}: {broken}", good.solved.task.job.size);
                return Ok(Some((format!("{} scene", solved.task.job.size), how)));
            }
        }
        Ok(None)
    }

    /// Looks for outputs that are nearer to the default setting's answer than to the right one.
    fn at_another_setting(&mut self, probe: &Probe, usual: &Outcome) -> Result<Option<String>> {
        let Some(Outcome { solved, got, accuracy, is_far_out }) = self.run(probe)? else { return Ok(None) };
        let Some(broken) = accuracy.violation else { return Ok(None) };
        if solved.task.outputs != usual.solved.task.outputs {
            return Ok(None);
        }
        let margin = if is_far_out { 1.0 } else { CLEARLY_WORSE };
        let has_stayed = accuracy.rmse > margin * self.rmse(&usual.solved, &got)?;
        let has_worsened = accuracy.rmse > CLEARLY_WORSE * usual.accuracy.rmse;
        let is_unmoved = has_worsened && got.digest() == usual.got.digest();
        let how = "it does not follow its parameters, but stays near the default's answer";
        Ok((has_stayed || is_unmoved).then(|| format!("{how}: {broken}")))
    }
}

//! A variant that is held only to limits could meet them on one frame at one setting, and follow neither.
//!
//! An honest approximation is often worse on other frames and at other settings, so a broken limit
//! alone condemns nothing here. Each test also asks for the mark of one particular mistake.

use super::frames::{Content, Probe, RUBBISH};
use crate::compare::{Accuracy, Tolerance, where_errors_lie};
use crate::data::{Leeway, Outputs, Params, Size};
use crate::engine::judge::Solved;
use crate::engine::loaded::LoadedVariant;
use crate::engine::state::Engine;
use crate::error::Result;
use crate::variant::{Experiment, LimitsFrom, Promise};

const SIZE: Size = Size { width: 200, height: 120 };
/// Whole vectors and tiles of any usual length fill the first, and none the second.
const OTHER_SIZES: [Size; 2] = [Size { width: 384, height: 128 }, Size { width: 199, height: 121 }];
/// Of a built-in experiment's cases.
const MOST_SETTINGS: usize = 6;
/// An error that is this many times another is not the same error.
const CLEARLY: f64 = 2.0;

pub fn applies_to(experiment: &Experiment, loaded: &LoadedVariant) -> bool {
    let from_manifest = experiment.definition.limits_from() == LimitsFrom::Manifest;
    !loaded.variant.policy.is_checked
        && match experiment.promise(&loaded.variant) {
            Promise::Within(_) | Promise::Budgeted(..) => true,
            Promise::Rounding | Promise::Approximate(_) => from_manifest,
            Promise::None | Promise::Exact => false,
        }
}

/// The input on which it does not follow, and how. Those on which it only misses its limits go into `misses`.
pub fn fault(
    engine: &mut Engine,
    experiment: &Experiment,
    reference: &mut LoadedVariant,
    loaded: &mut LoadedVariant,
    misses: &mut Vec<String>,
) -> Result<Option<(String, String)>> {
    let mut trial = Trial { engine, experiment, reference, loaded, misses };
    let scene = Probe::new(experiment, Content::Scene, SIZE);
    let Some(usual) = trial.run(&scene)? else { return Ok(None) };
    for content in [Content::DarkScene, Content::BrightScene] {
        let probe = Probe { content, ..scene.clone() };
        if let Some(how) = trial.on_other_content(&probe, &usual)? {
            return Ok(Some((probe.label(), how)));
        }
    }
    if let Some(fault) = trial.at_other_sizes(&usual)? {
        return Ok(Some(fault));
    }
    for params in settings(experiment) {
        let probe = Probe { params, ..scene.clone() };
        if let Some(how) = trial.at_another_setting(&probe, &usual)? {
            return Ok(Some((probe.label(), how)));
        }
    }
    Ok(None)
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

struct Trial<'a> {
    engine: &'a mut Engine,
    experiment: &'a Experiment,
    reference: &'a mut LoadedVariant,
    loaded: &'a mut LoadedVariant,
    misses: &'a mut Vec<String>,
}

/// One call, judged by the limits as they stand.
struct Outcome {
    solved: Solved,
    got: Outputs,
    accuracy: Accuracy,
    /// It is outside them by more than a change of scene explains.
    is_far_out: bool,
}

impl Trial<'_> {
    /// Nothing for an input that either side does not get through, which other cases are there to find.
    fn run(&mut self, probe: &Probe) -> Result<Option<Outcome>> {
        let Ok(mut task) = probe.task(self.experiment) else { return Ok(None) };
        task.job.leeway = Leeway::Times(1.0);
        let Ok(solved) = Solved::by(self.reference, self.engine, task) else { return Ok(None) };
        let Ok(got) = self.loaded.outputs(self.engine, &solved.task) else { return Ok(None) };
        let accuracy = self.experiment.compare(
            &solved.task,
            &got,
            &solved.want,
            self.experiment.promise(&self.loaded.variant),
        )?;
        let is_far_out = !accuracy.passed && !self.is_within(&solved, &got, CLEARLY * CLEARLY)?;
        if is_far_out || !(accuracy.passed || probe.params.0.is_empty()) {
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

    /// The size is the same, so the kernel is not set up again, as in a video.
    fn on_other_content(&mut self, probe: &Probe, usual: &Outcome) -> Result<Option<String>> {
        let Some(Outcome { solved, got, accuracy, .. }) = self.run(probe)? else { return Ok(None) };
        let Some(broken) = &accuracy.violation else { return Ok(None) };
        if let Ok(afresh) = self.loaded.fresh().outputs(self.engine, &solved.task)
            && accuracy.rmse > CLEARLY * self.rmse(&solved, &afresh)?
        {
            return Ok(Some(format!(
                "it keeps something of an earlier frame, or of the one that it was set up on: {broken}"
            )));
        }
        let is_lost = !self.is_within(&solved, &got, RUBBISH)?
            && (accuracy.non_finite > 0 || accuracy.rmse > CLEARLY * CLEARLY * usual.accuracy.rmse);
        Ok(is_lost.then(|| format!("it does not follow its input: {broken} ({})", accuracy.figures())))
    }

    /// A mean over the whole picture hardly sees a last row or column that is wrong.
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
        let tolerance = Tolerance::PerValue(&|_| CLEARLY * CLEARLY * good.accuracy.max_error);
        Ok(all().find_map(|Outcome { solved, got, accuracy, .. }| {
            let broken = accuracy.violation.as_ref()?;
            let mut outputs = got.arrays.values().zip(solved.want.arrays.values());
            outputs.find_map(|(got, want)| where_errors_lie(got, want, &tolerance))?;
            Some((
                format!("{} scene", solved.task.job.size),
                format!("it is far worse than at {}: {broken}", good.solved.task.job.size),
            ))
        }))
    }

    fn at_another_setting(&mut self, probe: &Probe, usual: &Outcome) -> Result<Option<String>> {
        let Some(Outcome { solved, got, accuracy, is_far_out }) = self.run(probe)? else { return Ok(None) };
        let Some(broken) = accuracy.violation.filter(|_| solved.task.outputs == usual.solved.task.outputs)
        else {
            return Ok(None);
        };
        let has_stayed =
            accuracy.rmse > self.rmse(&usual.solved, &got)? * if is_far_out { 1.0 } else { CLEARLY };
        let is_unmoved = got.digest() == usual.got.digest() && accuracy.rmse > CLEARLY * usual.accuracy.rmse;
        Ok((has_stayed || is_unmoved).then(|| {
            format!("it does not follow its parameters, but stays near the default's answer: {broken}")
        }))
    }
}

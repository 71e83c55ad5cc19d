//! Holds variants to their fidelity on awkward inputs.

use super::{Engine, Lane, Progress};
use crate::compare::Fidelity;
use crate::error::{Error, Result};
use crate::variant::{Case, Experiment};

#[derive(Clone, Debug, PartialEq)]
pub enum Finding {
    /// With how many cases it ran; fewer than all if some need what this machine lacks.
    Passed {
        cases: usize,
        unavailable: Option<String>,
    },
    /// A flawed variant that went wrong, as it should.
    Caught(String),
    /// A flawed variant that no case showed up.
    Escaped,
    Failed(String),
    Unavailable(String),
}

impl Finding {
    pub fn is_failure(&self) -> bool {
        matches!(self, Self::Escaped | Self::Failed(_))
    }
}

impl std::fmt::Display for Finding {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Passed { cases, unavailable: None } => write!(out, "ok, {cases} cases"),
            Self::Passed { cases, unavailable: Some(why) } => {
                write!(out, "ok, {cases} cases; the rest are unavailable: {why}")
            }
            Self::Caught(how) => write!(out, "caught, as expected: {how}"),
            Self::Escaped => write!(out, "FAILED: it is marked as flawed, but no case caught it"),
            Self::Failed(how) => write!(out, "FAILED: {how}"),
            Self::Unavailable(why) => write!(out, "unavailable: {why}"),
        }
    }
}

/// One finding for each lane, in their order.
pub fn check(
    engine: &mut Engine,
    experiment: &Experiment,
    lanes: &mut [Lane],
    cases: Vec<Case>,
    progress: Progress,
) -> Result<Vec<Finding>> {
    let mut reference = Lane::reference(experiment)?;
    let mut findings = vec![Finding::Passed { cases: 0, unavailable: None }; lanes.len()];
    let count = cases.len();
    for (index, Case { label, job }) in cases.into_iter().enumerate() {
        progress(index as f32 / count as f32, &format!("checking {}", experiment.name));
        let task = experiment.task(job)?;
        let want = reference.outputs(engine, experiment, &task)?;
        for (lane, finding) in lanes.iter_mut().zip(&mut findings) {
            let Finding::Passed { cases, unavailable } = finding else { continue };
            let ran = lane.run(engine, experiment, &task);
            let variant = &lane.entrant.variant;
            match ran
                .and_then(|(got, _)| experiment.compare(&task, &got, &want, experiment.promise(variant)))
                .map(|accuracy| accuracy.violation)
            {
                Ok(None) => *cases += 1,
                Ok(Some(how)) if variant.fidelity == Fidelity::Flawed => {
                    *finding = Finding::Caught(format!("on {label}, {how}"))
                }
                Ok(Some(how)) | Err(Error::Failed(how)) => {
                    *finding = Finding::Failed(format!("on {label}, {how}"))
                }
                Err(Error::Unavailable(why)) => *unavailable = Some(why),
                Err(cause) => return Err(cause),
            }
        }
    }
    let concluded = findings.into_iter().zip(lanes).map(|(finding, lane)| match finding {
        Finding::Passed { cases: 0, unavailable: Some(why) } => Finding::Unavailable(why),
        Finding::Passed { .. } if lane.entrant.variant.fidelity == Fidelity::Flawed => Finding::Escaped,
        finding => finding,
    });
    Ok(concluded.collect())
}

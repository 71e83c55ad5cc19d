//! One variant over a whole race, which may have several frames. On each frame it is vetted, becomes an
//! [`Entrant`] for the rounds, and comes back with its samples.

use super::entrant::{Entrant, Role};
use super::finding::Finding;
use super::judge::{Call, Fault, Judge, Judged, Perceived, Rigour, Solved, assess};
use super::loaded::LoadedVariant;
use super::repeats::Work;
use super::results::Detail;
use super::scan::Runner;
use super::state::Engine;
use super::tally::Tally;
use super::unfinished::require_a_true_time;
use super::weights::Weighted;
use crate::compare::{Accuracy, Metric};
use crate::data::{FrameName, Outputs, Size};
use crate::error::{Error, Result};
use crate::measure::{Sample, median};
use crate::runtime::Workspace;
use crate::runtime::phases::Split;
use crate::variant::Experiment;
use crate::view;

pub struct Participant {
    pub loaded: LoadedVariant,
    /// What `check` found, if it has been through that.
    pub finding: Option<Finding>,
    /// Why it is out of the race, if it is.
    pub failure: Option<Error>,
    pub tally: Tally,
    /// For each timed frame, a sample from each round, and some calls that were timed pass by pass.
    pub samples: Weighted<Vec<Sample>>,
    pub splits: Weighted<Vec<Split>>,
    /// The parts of its result that come from the frames.
    pub detail: Detail,
    /// The name of the control that bounds its round trip.
    pub transfer_name: &'static str,
    pub pause_remark: Option<String>,
    /// Cold caches were asked for, but its device's cannot be emptied.
    pub stayed_hot: bool,
}

/// A frame that is timed.
#[derive(Clone)]
pub struct Timed {
    pub label: FrameName,
    pub size: Size,
    /// How many of the judged frames it stands for.
    pub weight: f64,
    /// Its errors are still to be measured, since there was no scan.
    pub is_new: bool,
    /// The variants get the reference's history, so their errors here are not those of the clip.
    pub has_state: bool,
}

/// What all participants share while they are vetted on one frame.
pub struct Vetting<'a, 'f> {
    pub experiment: &'f Experiment,
    /// The frame and its twin.
    pub frames: &'f [Solved],
    pub timed: &'a Timed,
    pub metrics: &'a [Metric],
    pub wants_previews: bool,
    pub perceived: Perceived,
}

impl Participant {
    pub fn new(loaded: &LoadedVariant, finding: Option<&Finding>) -> Self {
        Self {
            loaded: loaded.fresh(),
            finding: finding.cloned(),
            failure: finding.and_then(Finding::hang).map(Error::Failed),
            tally: Tally::default(),
            samples: Weighted::default(),
            splits: Weighted::default(),
            detail: Detail::default(),
            transfer_name: "",
            pause_remark: None,
            stayed_hot: false,
        }
    }

    /// Measures its errors on the frame. A user's variant that is right must also keep nothing from one call to
    /// the next, and do its work in its call. One that is wrong is still timed, though it will not be ranked.
    pub fn vet<'a>(
        &mut self,
        engine: &mut Engine,
        vetting: &mut Vetting<'_, 'a>,
        workspaces: &mut [Workspace],
        place: usize,
    ) -> Result<Entrant<'a>> {
        let workspace = &mut workspaces[place];
        let mut judge = Judge::new(vetting.experiment, vetting.frames);
        let Judged { sample: mut estimate, mut violation } =
            judge.sample(engine, &mut self.loaded, workspace, Call::FIRST)?;
        let Timed { label, size, is_new, .. } = vetting.timed;
        self.detail.list = workspace.outputs.usage;
        if *is_new {
            let accuracy = self.look_at_the_outputs(vetting, &workspace.outputs)?;
            self.tally.add(label, *size, accuracy);
            self.tally.digest(&vetting.frames[0].task.job, &workspace.outputs);
        }
        let mut work = Work::Even;
        if violation.is_none() && self.tally.violation().is_none() && !self.loaded.variant.policy.is_proven {
            let vetted = judge.follow_up(engine, &mut self.loaded, workspace).and_then(|sample| {
                // The first call may have compiled or allocated, so this is the better estimate.
                estimate = sample;
                require_a_true_time(engine, &mut judge, &mut self.loaded, workspace, sample.kernel())
            });
            match vetted {
                Ok(found) => work = found,
                Err(Fault::Wrong(how)) => violation = Some(how),
                Err(Fault::Broke(cause)) => return Err(cause),
            }
        }
        if let Some(how) = violation {
            self.tally.fail(label, *size, how);
        }
        let mut entrant = self.enter(judge, place, estimate);
        entrant.keeps_to_one_frame = work == Work::ByContent;
        if entrant.keeps_to_one_frame {
            let label = &self.loaded.label;
            log::debug!("{label}: its time depends on the content, so it is timed on this frame alone");
        }
        Ok(entrant)
    }

    /// The entrant borrows the running kernel until [`Self::take_back`].
    pub fn enter<'a>(&mut self, judge: Judge<'a>, place: usize, estimate: Sample) -> Entrant<'a> {
        let placeholder = self.loaded.fresh();
        let loaded = std::mem::replace(&mut self.loaded, placeholder);
        Entrant {
            violation: self.tally.violation(),
            ..Entrant::new(loaded, Role::Variant(judge.into()), place, estimate)
        }
    }

    /// Returns the errors of these outputs, and keeps pictures of them if those are wanted.
    fn look_at_the_outputs(&mut self, vetting: &mut Vetting, got: &Outputs) -> Result<Accuracy> {
        let experiment = vetting.experiment;
        let frame = &vetting.frames[0];
        let mut accuracy = assess(experiment, &self.loaded.variant, frame, got, Rigour::MeasureOnly)?;
        frame.perceive(experiment, vetting.metrics, got, &mut accuracy, &mut vetting.perceived)?;
        if vetting.wants_previews {
            (self.detail.previews, self.detail.comparison) =
                previews(experiment, frame, got, accuracy.differing > 0)?;
        }
        Ok(accuracy)
    }

    /// Takes in what a scan has found.
    pub fn take_from(&mut self, experiment: &Experiment, runner: Runner) -> Result<()> {
        (self.tally, self.failure) = (runner.tally, runner.failure);
        if let Some(worst) = runner.worst {
            let differs = self.tally.frame_mut(worst.label.frame).is_some_and(|frame| frame.differing > 0);
            (self.detail.previews, self.detail.comparison) =
                previews(experiment, &worst.solved, &worst.got, differs)?;
            self.detail.preview_frame = Some(worst.label);
        }
        Ok(())
    }

    /// Takes in what the rounds on one frame have shown.
    pub fn take_back(&mut self, entrant: Entrant, Timed { label, size, weight, is_new, has_state }: &Timed) {
        if let Some(frame) = self.tally.frame_mut(label.frame) {
            frame.samples = entrant.kernel_times();
            frame.kernel_ms = Some(median(&frame.samples));
        }
        self.loaded = entrant.loaded;
        self.failure = entrant.failure.map(|cause| if *is_new { cause } else { cause.on(label) });
        self.transfer_name = entrant.transfer_name;
        self.stayed_hot = entrant.is_cold && !entrant.batch.cold;
        self.pause_remark = entrant.pauses.remark(&self.loaded.label).or(self.pause_remark.take());
        self.samples.push(*weight, entrant.samples);
        self.splits.push(*weight, entrant.splits);
        self.detail.calls_per_sample = entrant.batch.calls;
        self.detail.copy = entrant.copy_name;
        self.detail.doubt = entrant.pauses.doubt().or(self.detail.doubt.take());
        if let Role::Variant(judge) = entrant.role
            && let Some(worst) = judge.worst
            && !has_state
        {
            self.tally.add(label, *size, worst);
        }
        if let Some(how) = entrant.violation.filter(|_| self.tally.violation().is_none()) {
            self.tally.fail(label, *size, how);
        }
    }
}

fn previews(
    experiment: &Experiment,
    Solved { task, want }: &Solved,
    got: &Outputs,
    differs: bool,
) -> Result<(Vec<String>, Option<view::Comparison>)> {
    let [got, right] = [got, want].map(|shown| experiment.definition.view(0, &task.job, shown, want));
    view::previews(&got?, differs.then_some(&right?))
}

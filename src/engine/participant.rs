//! One variant over a whole race, which may have several frames. On each frame it is vetted, becomes an
//! [`Entrant`] for the rounds, and comes back with its samples.

use std::collections::BTreeMap;

use super::assemble::Observations;
use super::entrant::{Entrant, Role};
use super::finding::Finding;
use super::judge::{Call, Fault, Judge, Judged, Rigour, Solved, assess};
use super::loaded::LoadedVariant;
use super::repeats::Work;
use super::state::Engine;
use super::unfinished::require_a_true_time;
use crate::compare::Accuracy;
use crate::error::{Error, Result};
use crate::runtime::Workspace;
use crate::variant::Experiment;
use crate::view;

pub struct Participant {
    pub loaded: LoadedVariant,
    /// What `check` found, if it has been through that.
    pub finding: Option<Finding>,
    /// Why it is out of the race, if it is.
    pub failure: Option<Error>,
    /// Its errors are the worst of all frames so far.
    pub seen: Observations,
    /// The name of the control that bounds its round trip.
    pub transfer_name: &'static str,
    pub pause_remark: Option<String>,
    /// Cold caches were asked for, but its device's cannot be emptied.
    pub stayed_hot: bool,
    /// Of the frame that it is on, if the race has several.
    frame_number: Option<usize>,
}

/// What all participants share while they are vetted on one frame.
pub struct Vetting<'a> {
    pub experiment: &'a Experiment,
    /// The frame and its twin.
    pub frames: &'a [Solved],
    /// The frame's number, if the race has several, for messages.
    pub number: Option<usize>,
    pub wants_previews: bool,
    /// SSIM and FLIP by the digest of the outputs. They are slow to work out, and many variants give the same.
    pub perceived: BTreeMap<u64, [Option<f64>; 2]>,
}

impl Participant {
    pub fn new(loaded: &LoadedVariant, finding: Option<&Finding>) -> Self {
        Self {
            loaded: loaded.fresh(),
            finding: finding.cloned(),
            failure: finding.and_then(Finding::hang).map(Error::Failed),
            seen: Observations::default(),
            transfer_name: "",
            pause_remark: None,
            stayed_hot: false,
            frame_number: None,
        }
    }

    /// Measures its errors on the frame. A user's variant that is right must also keep nothing from one call to
    /// the next, and do its work in its call. One that is wrong is still timed, though it will not be ranked.
    pub fn vet<'a>(
        &mut self,
        engine: &mut Engine,
        vetting: &mut Vetting<'a>,
        workspaces: &mut [Workspace],
        place: usize,
    ) -> Result<Entrant<'a>> {
        let workspace = &mut workspaces[place];
        let mut judge = Judge::new(vetting.experiment, vetting.frames);
        let Judged { sample: mut estimate, mut violation } =
            judge.sample(engine, &mut self.loaded, workspace, Call::FIRST)?;
        let mut accuracy = self.look_at_the_outputs(vetting, workspace)?;
        let mut work = Work::Even;
        if violation.is_none() && accuracy.passed && !self.loaded.variant.policy.is_proven {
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
            accuracy.violate(|| how);
        }
        self.frame_number = vetting.number;
        accuracy.violation = accuracy.violation.map(|how| self.on_this_frame(how));
        let is_first_frame = self.seen.samples.is_empty();
        self.seen.accuracy =
            if is_first_frame { accuracy } else { self.seen.accuracy.clone().or_worse(Some(accuracy)) };

        // The entrant borrows the running kernel until `take_back`.
        let placeholder = self.loaded.fresh();
        let loaded = std::mem::replace(&mut self.loaded, placeholder);
        let mut entrant = Entrant::new(loaded, Role::Variant(judge.into()), place, estimate);
        entrant.violation.clone_from(&self.seen.accuracy.violation);
        entrant.keeps_to_one_frame = work == Work::ByContent;
        if entrant.keeps_to_one_frame {
            let label = &self.loaded.label;
            log::debug!("{label}: its time depends on the content, so it is timed on this frame alone");
        }
        Ok(entrant)
    }

    /// Returns the errors of the outputs in the workspace, and keeps what else a result shows of them.
    fn look_at_the_outputs(
        &mut self,
        vetting: &mut Vetting,
        Workspace { outputs, .. }: &Workspace,
    ) -> Result<Accuracy> {
        let experiment = vetting.experiment;
        let frame @ Solved { task, want } = &vetting.frames[0];
        let mut accuracy = assess(experiment, &self.loaded.variant, frame, outputs, Rigour::MeasureOnly)?;
        let digest = outputs.digest();
        if let Some(&known) = vetting.perceived.get(&digest) {
            [accuracy.ssim, accuracy.flip] = known;
        } else {
            experiment.perceive(&mut accuracy, task, outputs, want)?;
            vetting.perceived.insert(digest, [accuracy.ssim, accuracy.flip]);
        }
        self.seen.detail.list = outputs.usage;
        if vetting.wants_previews && self.seen.samples.is_empty() {
            let [got, right] =
                [outputs, want].map(|shown| experiment.definition.view(0, &task.job, shown, want));
            self.seen.detail.previews = view::previews(&got?, (accuracy.differing > 0).then_some(&right?))?;
        }
        Ok(accuracy)
    }

    fn on_this_frame(&self, fault: String) -> String {
        match self.frame_number {
            Some(number) => format!("on frame {number}, {fault}"),
            None => fault,
        }
    }

    /// Takes in what the rounds on one frame have shown.
    pub fn take_back(&mut self, entrant: Entrant) {
        let violation = entrant.violation.map(|how| self.on_this_frame(how));
        self.loaded = entrant.loaded;
        self.failure = entrant.failure;
        self.transfer_name = entrant.transfer_name;
        self.stayed_hot = entrant.is_cold && !entrant.batch.cold;
        self.pause_remark = entrant.pauses.remark(&self.loaded.label).or(self.pause_remark.take());
        let Observations { samples, splits, accuracy, detail, .. } = &mut self.seen;
        samples.push(entrant.samples);
        splits.push(entrant.splits);
        detail.calls_per_sample = entrant.batch.calls;
        detail.copy = entrant.copy_name;
        detail.doubt = entrant.pauses.doubt().or(detail.doubt.take());
        if let Role::Variant(judge) = entrant.role {
            *accuracy = accuracy.clone().or_worse(judge.worst);
        }
        if let Some(how) = violation {
            accuracy.violate(|| how);
        }
    }
}

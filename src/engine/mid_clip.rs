//! Plays the frames before the one on which a job with state is timed, so that its time is that of mid-clip.

use super::history::History;
use super::judge::Solved;
use super::loaded::LoadedVariant;
use super::participant::Participant;
use super::state::{Engine, Progress};
use super::workload::{Frames, Workload, readable};
use crate::data::{FrameName, Picks};
use crate::error::{Result, invalid};
use crate::measure::Sample;
use crate::measure::thresholds::clips::{FRAMES_IN_TURN, LEAD_IN};
use crate::runtime::Workspace;

pub struct MidClip {
    /// Of the frame to be timed.
    pub label: FrameName,
    /// That frame, and then a few from before it. Their fed-back inputs hold the reference's history.
    pub frames: Vec<Solved>,
    /// For each participant that was played and has not broken down, its arrays and its last call's times.
    pub last_calls: Vec<(Workspace, Sample)>,
}

/// Plays the reference and the `participants` from the `first` frame, or from a while before the `timed` one.
pub fn lead_up_to(
    engine: &mut Engine,
    (workload, source): (&Workload, &mut dyn Frames),
    [first, timed]: [usize; 2],
    reference: &mut LoadedVariant,
    participants: &mut [Participant],
    progress: Progress,
) -> Result<MidClip> {
    let experiment = workload.experiment;
    // Once the user has cancelled, there is no time for any frame but the one.
    let first = if progress(0.0, "") { first.max(timed.saturating_sub(LEAD_IN)) } else { timed };
    let mut right = History::default();
    let mut players =
        Vec::from_iter(participants.iter_mut().map(|participant| (participant, History::default(), None)));
    let (mut frames, mut label) = (Vec::<Solved>::new(), None);
    for frame in readable(source, &Picks::Run([first, timed]))? {
        let frame = frame?;
        let task = workload.task(&frame)?;
        let (Workspace { task: fed, outputs, .. }, _) = right.step(engine, experiment, reference, &task)?;
        frames.retain(|earlier| earlier.task.constants == task.constants);
        frames.truncate(FRAMES_IN_TURN - 1);
        frames.insert(0, Solved { task: fed, want: outputs });
        for (participant, history, last_call) in
            players.iter_mut().filter(|(participant, ..)| participant.failure.is_none())
        {
            match history.step(engine, experiment, &mut participant.loaded, &task) {
                Ok(call) => *last_call = Some(call),
                Err(cause) => participant.failure = Some(cause.on(frame.label())),
            }
        }
        label = Some(frame.label());
    }
    let still_in = players.into_iter().filter(|(participant, ..)| participant.failure.is_none());
    let last_calls = still_in.filter_map(|(.., last_call)| last_call).collect();
    Ok(MidClip {
        label: label.ok_or_else(|| invalid!("frame {timed} can no longer be read"))?,
        frames,
        last_calls,
    })
}

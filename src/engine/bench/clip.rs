//! A race on several frames. All of them are scanned for their errors, and then a few are timed.

use super::Benchmark;
use crate::data::{Frame, FrameName, Picks, Size};
use crate::engine::mid_clip::lead_up_to;
use crate::engine::participant::Timed;
use crate::engine::race::RaceInProgress;
use crate::engine::scan::{Plan, Runner, Scan, Scanned};
use crate::engine::state::{Engine, Progress};
use crate::engine::timed_frames;
use crate::engine::workload::{Frames, readable};
use crate::error::Result;
use crate::measure::{Stop, median};

impl Benchmark<'_> {
    /// Judges every frame of the plan, and then times a few.
    pub(super) fn race_a_clip(
        self,
        engine: &mut Engine,
        running: &mut RaceInProgress,
        mut source: Box<dyn Frames + '_>,
        plan: &Plan,
        progress: Progress,
    ) -> Result<()> {
        let experiment = self.workload.experiment;
        let mut runners: Vec<_> =
            running.participants.iter().map(|one| Runner::new(&one.loaded, one.failure.clone())).collect();
        let scan = Scan {
            workload: self.workload,
            plan,
            is_lenient: self.options.lenient,
            keeps_the_worst: running.wants_previews,
        };
        let observer =
            &mut |share, frame: &FrameName, _: &[Runner]| progress(share, &format!("judging {frame}"));
        let Scanned { mut coverage, sizes, notes, .. } =
            scan.run(engine, &mut *source, self.reference, &mut runners, observer)?;
        for (participant, runner) in running.participants.iter_mut().zip(runners) {
            participant.take_from(experiment, runner)?;
        }
        let largest = sizes.iter().map(|&(_, size)| size).max_by_key(|size| size.pixels());
        if let Some(Size { width, height }) = largest {
            (running.race.width, running.race.height) = (width, height);
        }
        running.race.frames = coverage.ends;
        running.race.notes.extend(coverage.remarks().chain(notes));
        if running.participants.iter().any(|participant| participant.failure.is_none()) {
            coverage.timed = if plan.has_state {
                self.time_in_mid_clip(
                    engine,
                    running,
                    source,
                    [plan.start(), sizes[sizes.len() / 2].0],
                    progress,
                )?
            } else {
                // The decoder would have to go through a long clip again to reach a later frame.
                let candidates = if coverage.is_cancelled { &sizes[..1] } else { &sizes[..] };
                self.time_a_spread(engine, running, source, candidates, progress)?
            };
        }
        running.race.coverage = Some(coverage);
        Ok(())
    }

    /// Returns how many frames were timed.
    fn time_a_spread(
        self,
        engine: &mut Engine,
        running: &mut RaceInProgress,
        mut source: Box<dyn Frames + '_>,
        judged: &[(usize, Size)],
        progress: Progress,
    ) -> Result<usize> {
        let still_in = running.participants.iter().filter(|participant| participant.failure.is_none());
        let variants: Vec<_> =
            still_in.map(|participant| &participant.tally.frames[..judged.len()]).collect();
        let weights = timed_frames::choose(judged, &variants, self.budget_for_each_of(1.0, true).time);
        let picks = Picks::Listed(weights.keys().copied().collect());
        let frames: Vec<Frame> = readable(&mut *source, &picks)?.collect::<Result<_>>()?;
        drop(source);
        let inference: Vec<_> =
            frames.iter().filter_map(|frame| Some(frame.mask.as_ref()?.inference_ms)).collect();
        running.race.inference_ms = (!inference.is_empty()).then(|| median(&inference));
        let count = frames.len();
        let budget = self.budget_for_each_of(count as f64, running.has_one_that_paused_in_its_check());
        for (index, frame) in frames.into_iter().enumerate() {
            let task = self.workload.task(&frame)?;
            let timed = Timed {
                label: frame.label(),
                size: task.job.size,
                weight: weights[&frame.index],
                is_new: false,
                has_state: false,
            };
            let doing = format!("timing {}", timed.label);
            let progress = &mut |share, _: &str| progress((index as f32 + share) / count as f32, &doing);
            running.run_on(engine, task, &timed, budget, progress)?;
            if running.race.stop == Some(Stop::Cancelled) {
                return Ok(index + 1);
            }
        }
        Ok(count)
    }

    /// `span` has the first frame that may be played, and the one to time. Returns how many frames were timed.
    fn time_in_mid_clip(
        self,
        engine: &mut Engine,
        running: &mut RaceInProgress,
        mut source: Box<dyn Frames + '_>,
        span: [usize; 2],
        progress: Progress,
    ) -> Result<usize> {
        let budget = self.budget_for_each_of(1.0, running.has_one_that_paused_in_its_check());
        let RaceInProgress { reference, participants, .. } = running;
        // Where state is only fed back, the kernels are functions of their inputs, and are vetted and timed as any are.
        let has_state_inside = participants
            .iter()
            .map(|one| &one.loaded)
            .chain([&*reference])
            .any(|loaded| loaded.variant.keeps_state());
        let players = if has_state_inside { &mut participants[..] } else { &mut [] };
        let mut mid_clip =
            lead_up_to(engine, (self.workload, &mut *source), span, reference, players, progress)?;
        drop(source);
        let size = mid_clip.frames[0].task.job.size;
        let timed =
            Timed { label: mid_clip.label.clone(), size, weight: 1.0, is_new: false, has_state: true };
        if has_state_inside {
            running.run_in_mid_clip(engine, mid_clip, &timed, budget, progress)?;
        } else {
            running.run_on(engine, mid_clip.frames.swap_remove(0).task, &timed, budget, progress)?;
        }
        Ok(1)
    }
}

//! The motion search's arrays, its comparison and its awkward cases.

use std::sync::Arc;

use fastrand::Rng;

use super::block::Frames;
use super::views;
use crate::compare::{Accuracy, ErrorTally};
use crate::data::{Array, DType, Frame, Job, OutputSpec, Outputs, Params, Size, Task};
use crate::error::Result;
use crate::experiments::awkward::{case, filled};
use crate::variant::{Case, Definition, Promise};
use crate::view::{Inset, View};

pub struct Motion;

/// Each block's vector and SAD.
pub fn field(outputs: &Outputs) -> Result<impl Iterator<Item = ([i32; 2], u32)>> {
    Ok(outputs.array("vectors")?.values().iter().copied().zip(outputs.array("sad")?.values().iter().copied()))
}

fn distance(a: [i32; 2], b: [i32; 2]) -> f64 {
    (f64::from(a[0]) - f64::from(b[0])).hypot(f64::from(a[1]) - f64::from(b[1]))
}

impl Definition for Motion {
    fn prepare(&self, frame: &Frame, params: &Params) -> Result<Job> {
        let mut job = Job::new(frame.size(), params)
            .with("current", frame.picture.luma_u8())
            .with("previous", frame.previous_luma());
        job.note = frame.invented_previous().map(|note| note + ", which is the easiest case for a search");
        if let (Some(background), Some([behind, subject])) = (&frame.true_background, frame.true_motion) {
            let frames = Frames::of(&job)?;
            let at_centre = |(x, y)| background.at(x + frames.side / 2, y + frames.side / 2);
            let truth =
                frames.corners().flat_map(|corner| if at_centre(corner) < 0.5 { subject } else { behind });
            let truth = Array::collect(&[frames.rows * frames.columns, 2], truth);
            job.context.insert("true vectors", Arc::new(truth));
        }
        Ok(job)
    }

    fn outputs(&self, job: &Job) -> Result<Vec<OutputSpec>> {
        let Frames { rows, columns, .. } = Frames::of(job)?;
        Ok(vec![
            OutputSpec::new("vectors", DType::I32, &[rows, columns, 2]),
            OutputSpec::new("sad", DType::U32, &[rows, columns]),
        ])
    }

    fn constants(&self, job: &Job) -> Vec<(&'static str, f64)> {
        let side = job.params.count("block");
        vec![("blocks_x", (job.size.width / side) as f64), ("blocks_y", (job.size.height / side) as f64)]
    }

    /// The error is the distance between the vectors' ends. An approximate search must return a
    /// vector that is allowed, that vector's true SAD, and nothing worse than standing still.
    fn compare(&self, job: &Job, got: &Outputs, want: &Outputs, promise: Promise) -> Result<Accuracy> {
        let frames = Frames::of(job)?;
        let blocks = frames.rows * frames.columns;
        let mut tally = ErrorTally::new(blocks);
        let mut end_points = 0.0;
        let mut excess = 0.0;
        let mut vectors_differing = 0;
        let pairs = field(got)?.zip(field(want)?);
        for ((x, y), (got, want)) in frames.corners().zip(pairs).filter(|(_, (got, want))| got != want) {
            let ((vector, sad), (best, least_sad)) = (got, want);
            let block = frames.block(x, y);
            let error = distance(vector, best);
            tally.differs(error, || [x + frames.side / 2, y + frames.side / 2]);
            end_points += error;
            vectors_differing += usize::from(vector != best);
            if block.allows(vector) {
                excess += f64::from(block.plain_sad(vector)) - f64::from(least_sad);
            }
            let kept = match promise {
                Promise::None => true,
                Promise::Approximate(_) => {
                    block.allows(vector) && sad == block.plain_sad(vector) && sad <= block.plain_sad([0, 0])
                }
                _ => false,
            };
            if !kept {
                tally.violate(|| {
                    let found = format!("{vector:?} with SAD {sad}");
                    format!("the block at ({x}, {y}) has {found}, for {best:?} with {least_sad}")
                });
            }
        }
        let mut accuracy = tally.finish(None);
        let per_block = |total: f64| total / blocks.max(1) as f64;
        accuracy.detail("blocks_differing", accuracy.differing as f64);
        accuracy.detail("vectors_differing", vectors_differing as f64);
        accuracy.detail("mean_end_point_error", per_block(end_points));
        accuracy.detail("mean_excess_sad", per_block(excess));
        if let Some(truth) = job.context.get("true vectors") {
            let errors = field(got)?.zip(truth.values()).map(|((vector, _), &truth)| distance(vector, truth));
            accuracy.detail("mean_error_against_true_motion", per_block(errors.sum()));
        }
        Ok(accuracy)
    }

    fn view(&self, index: usize, job: &Job, got: &Outputs, want: &Outputs) -> Result<View> {
        views::view(index, job, got, want)
    }

    fn inset(&self, job: &Job, at: [usize; 2]) -> Option<Inset> {
        views::costs(job, at)
    }

    fn cases(&self, seed: u64) -> Vec<Case> {
        let random = &mut Rng::with_seed(seed);
        let drawn = (random.usize(8..120), random.usize(8..60), random.u32(1..=12));
        let shapes = [
            (1, 1, 16),
            (40, 1, 4),
            (1, 40, 4),
            (7, 30, 1),
            (16, 16, 32),
            (17, 19, 1),
            (33, 150, 9),
            (63, 33, 7),
            (64, 48, 16),
            (65, 35, 2),
            (81, 80, 32),
            (255, 17, 20),
            (256, 16, 16),
            (2048, 20, 8),
            (257, 34, 3),
            drawn,
        ];
        let mut cases = Vec::new();
        for ((width, height, range), block) in shapes.into_iter().flat_map(|shape| [(shape, 8), (shape, 16)])
        {
            let size = Size { width, height };
            let params = Params::default().with("block", block).with("range", range);
            let mut add = |content, current, previous| {
                cases.push(case(content, size, &params, [("current", current), ("previous", previous)]))
            };
            let drawn = |value: &mut dyn FnMut(usize, usize) -> u8| {
                Array::collect(&size.shape(), size.positions().map(|(x, y)| value(x, y)))
            };
            add("noise", filled(&size.shape(), || random.u8(..)), filled(&size.shape(), || random.u8(..)));
            add("black on white", drawn(&mut |_, _| 0), drawn(&mut |_, _| 255));
            let across = random.usize(1..4);
            let down = random.usize(0..3);
            let pattern = |x: usize, y: usize| [20, 220][(x / across + y / down.max(1) * down.min(1)) % 2];
            add("repeating", drawn(&mut |x, y| pattern(x, y)), drawn(&mut |x, y| pattern(x + across, y)));
            let hills = |x: usize, y: usize| {
                (120.0 + 60.0 * (x as f32 / 7.0).sin() + 50.0 * (y as f32 / 5.0 + x as f32 / 23.0).cos())
                    as u8
            };
            let dx = random.usize(..12);
            let dy = random.usize(..12);
            let moved = drawn(&mut |x, y| hills(x + dx, y + 6));
            add("moving hills", moved, drawn(&mut |x, y| hills(x + 6, y + dy) + random.u8(..3)));
        }
        cases
    }

    /// A difference, its size and a sum, for each pixel of each block at each vector that is allowed.
    fn operations(&self, Task { job, .. }: &Task) -> Result<Option<f64>> {
        let frames = Frames::of(job)?;
        let vectors = frames.corners().map(|(x, y)| frames.block(x, y).extent().iter().product::<usize>());
        Ok(Some(3.0 * frames.side.pow(2) as f64 * vectors.sum::<usize>() as f64))
    }

    fn reference_steps(&self, job: &Job) -> usize {
        job.size.pixels() * (2 * job.params.count("range") + 1).pow(2)
    }
}

//! Gathers one variant's errors frame by frame, and sums them up.

use super::coverage::FrameResult;
use crate::compare::{Accuracy, EXACT_DB, Limits, Metric};
use crate::data::{Array, FrameName, Job, Outputs, Size};
use std::sync::Arc;

#[derive(Clone, Default)]
pub struct Tally {
    /// In the order of their numbers.
    pub frames: Vec<FrameResult>,
    /// Each measure at its worst so far. Its violation is the first.
    worst: Option<Accuracy>,
    /// The frame of that violation.
    failed_on: Option<FrameName>,
    /// Of the inputs and the outputs of all frames. A list has none, since its rows may come in any order.
    pub digests: Option<[u64; 2]>,
}

impl Tally {
    /// Takes in a frame's arrays, so that results from several machines can tell whether they are the same.
    pub fn digest(&mut self, job: &Job, got: &Outputs) {
        let [inputs, outputs] = self.digests.unwrap_or_default();
        let add = |digest, array: &Arc<Array>| array.digest(digest);
        let is_a_list = got.usage.is_some();
        self.digests = (!is_a_list)
            .then(|| [job.inputs.values().fold(inputs, add), got.arrays.values().fold(outputs, add)]);
    }

    /// Takes in the errors of a call. Of several calls on one frame, the worse counts.
    pub fn add(&mut self, label: &FrameName, size: Size, accuracy: Accuracy) -> &mut FrameResult {
        if accuracy.violation.is_some() && self.failed_on.is_none() {
            self.failed_on = Some(label.clone());
        }
        self.worst =
            Some(self.worst.take().map_or(accuracy.clone(), |worst| worst.or_worse(Some(accuracy.clone()))));
        let place = self.frames.partition_point(|known| known.label.frame < label.frame);
        match self.frames.get_mut(place).filter(|known| known.label.frame == label.frame) {
            Some(known) => *known = known.clone().with_errors(&known.accuracy().or_worse(Some(accuracy))),
            None => self.frames.insert(place, FrameResult::of(label, size, &accuracy)),
        }
        &mut self.frames[place]
    }

    /// Takes in a fault that has no figures of its own.
    pub fn fail(&mut self, label: &FrameName, size: Size, how: String) {
        self.add(label, size, Accuracy { violation: Some(how), ..Accuracy::default() });
    }

    pub fn frame_mut(&mut self, number: usize) -> Option<&mut FrameResult> {
        self.frames.iter_mut().find(|known| known.label.frame == number)
    }

    /// How it first broke its promise. That says where, unless it is the only frame and has no name.
    pub fn violation(&self) -> Option<String> {
        let (how, frame) = (self.worst.as_ref()?.violation.as_ref()?, self.failed_on.as_ref()?);
        if self.frames.len() == 1 && frame.name.is_none() {
            return Some(how.clone());
        }
        Some(match self.frames.iter().filter(|frame| !frame.passed).count() {
            0 | 1 => format!("on {frame}, {how}"),
            failures => format!("on {frame}, the first of {failures} that it fails on, {how}"),
        })
    }

    /// An exact frame counts as no worse than any other, so that taking an error away never lowers the mean.
    fn mean_psnr(&self) -> Option<f64> {
        let best = self.frames.iter().filter_map(|frame| frame.psnr).reduce(f64::max)?;
        let each = self.frames.iter().map(|frame| frame.psnr.unwrap_or(best.max(EXACT_DB)));
        Some(each.sum::<f64>() / self.frames.len() as f64)
    }

    /// The worst and the mean of each measure. It is also held to whichever of its `limits` take all frames to tell.
    pub fn sum_up(&self, limits: &[Limits]) -> Accuracy {
        let mut whole = Accuracy {
            violation: self.violation(),
            ..self.worst.clone().unwrap_or_else(Accuracy::not_measured)
        };
        if self.frames.len() > 1 {
            let mean = |figure: fn(&FrameResult) -> Option<f64>| {
                let values: Vec<f64> = self.frames.iter().filter_map(figure).collect();
                (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
            };
            whole.exact_frames = Some(self.frames.iter().filter(|frame| frame.differing == 0).count());
            whole.mean_max_error = mean(|frame| Some(frame.max_error));
            whole.mean_rmse = mean(|frame| Some(frame.rmse));
            whole.mean_psnr = self.mean_psnr().filter(|_| whole.non_finite == 0);
            whole.mean_ssim = mean(|frame| frame.ssim);
            whole.mean_flip = mean(|frame| frame.flip);
            whole.mean_flicker = mean(|frame| frame.flicker);
            let mut name_the_worst = |key: &str, badness: &dyn Fn(&FrameResult) -> Option<f64>| {
                // Of equals, the first is named.
                let figures = self.frames.iter().rev().filter_map(|frame| Some((frame, badness(frame)?)));
                if let Some((frame, _)) =
                    figures.filter(|&(_, bad)| bad > 0.0).max_by(|a, b| a.1.total_cmp(&b.1))
                {
                    whole.worst_frames.insert(key.into(), frame.label.clone());
                }
            };
            name_the_worst("rmse", &|frame| Some(frame.rmse));
            for metric in Metric::ALL {
                name_the_worst(metric.key(), &|frame| frame.badness(metric));
            }
        }
        // A lone picture cannot flicker.
        let has_flicker = whole.flicker.is_some();
        let apply = |limits: &Limits| {
            limits.on_the_whole().only(|limited| has_flicker || limited.metric != Metric::Flicker)
        };
        if let Some(how) = limits.iter().find_map(|limits| apply(limits).broken_by(&whole, 1.0, "its limit"))
        {
            whole.violate(|| how);
        }
        whole
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tally(psnrs: &[Option<f64>]) -> Tally {
        let mut tally = Tally::default();
        for (frame, &psnr) in psnrs.iter().enumerate() {
            let accuracy =
                Accuracy { passed: true, psnr, differing: psnr.is_some().into(), ..Accuracy::default() };
            tally.add(&FrameName { frame, name: None }, Size::SMALL, accuracy);
        }
        tally
    }

    #[test]
    fn an_exact_frame_raises_the_mean_psnr_by_a_finite_step() {
        let limit = |mean_psnr| [Limits { mean_psnr: Some(mean_psnr), ..Limits::default() }];
        assert_eq!(tally(&[Some(150.0), None]).sum_up(&[]).mean_psnr, Some(150.0));
        let tally = tally(&[Some(40.0), None, Some(20.0), Some(40.0)]);
        let whole = tally.sum_up(&limit(50.0));
        assert_eq!((whole.passed, whole.psnr, whole.mean_psnr), (true, Some(20.0), Some(50.0)));
        assert_eq!(whole.where_worst(Metric::Psnr), " on frame 2");
        let refused = tally.sum_up(&limit(51.0)).violation.unwrap();
        assert_eq!(refused, "its mean PSNR of 50.0 dB is under its limit of 51.0 dB");
    }

    #[test]
    fn a_later_fault_marks_its_frame_and_keeps_its_figures() {
        let mut tally = tally(&[Some(40.0), Some(20.0)]);
        tally.fail(&FrameName { frame: 1, name: None }, Size::SMALL, "it is wrong".into());
        assert_eq!(tally.violation().unwrap(), "on frame 1, it is wrong");
        assert_eq!(
            Vec::from_iter(tally.frames.iter().map(|frame| (frame.passed, frame.psnr))),
            [(true, Some(40.0)), (false, Some(20.0))]
        );
    }
}

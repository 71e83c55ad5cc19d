//! The mask's arrays, where the mask comes from, and the awkward cases.

use std::sync::Arc;

use fastrand::Rng;

use crate::compare::{self, Accuracy, Tolerance};
use crate::data::{Array, DType, Frame, Job, OutputSpec, Outputs, Params, Size, Task};
use crate::error::{Result, invalid};
use crate::experiments::awkward::{self, case, filled, pick};
use crate::variant::{Case, Definition, Promise};
use crate::view::{Layer, View};

/// The job with each pixel as one word.
pub struct Pixels<'a> {
    pub image: &'a [u32],
    pub background: &'a [f32],
    pub threshold: f32,
    pub fill: u32,
}

impl<'a> Pixels<'a> {
    pub fn of(job: &'a Job, outputs: &'a mut Outputs) -> Result<(Self, &'a mut [u32])> {
        let image = job.input("image")?.values();
        let background = job.input("background")?.values();
        let threshold = job.params.number("threshold") as f32;
        let fill = u32::from_ne_bytes(job.params.colour("fill"));
        Ok((Self { image, background, threshold, fill }, outputs.array_mut("masked")?.values_mut()))
    }
}

pub struct Masking;

impl Definition for Masking {
    fn prepare(&self, frame: &Frame, params: &Params) -> Result<Job> {
        let size = frame.size();
        let mut random = Rng::with_seed(frame.index as u64);
        let (mut background, mut note): (Arc<Array>, String) =
            match (params.text("mask"), &frame.true_background, &frame.mask) {
                ("random", ..) => (filled(&size.shape(), || random.f32()).into(), "a random mask".into()),
                ("auto" | "scene", Some(truth), _) => {
                    (truth.over(size).into(), "the scene's true mask".into())
                }
                ("auto" | "model", _, Some(mask)) => {
                    (Arc::clone(&mask.background), format!("a mask from {}", mask.model))
                }
                ("auto", ..) => {
                    (oval(size).into(), "a stand-in oval for a mask, as there is no model".into())
                }
                ("scene", ..) => {
                    return Err(invalid!(
                        "only scene:subject has a true mask; set mask to auto, model or random"
                    ));
                }
                _ => return Err(invalid!("mask=model needs a model; pass --fetch-model or --model FILE")),
            };
        let coherence = params.number("coherence");
        if coherence < 1.0 {
            shuffle_share(Arc::make_mut(&mut background).values_mut(), 1.0 - coherence, &mut random);
            note += ", made ragged";
        }
        let job =
            Job::new(size, params).with("image", frame.picture.rgba_u8()).with("background", background);
        Ok(Job { note: Some(note), ..job })
    }

    fn wants_mask(&self, params: &Params, has_true_mask: bool) -> bool {
        params.text("mask") == "model" || (params.text("mask") == "auto" && !has_true_mask)
    }

    fn outputs(&self, job: &Job) -> Result<Vec<OutputSpec>> {
        Ok(vec![OutputSpec::new("masked", DType::U8, job.input("image")?.shape())])
    }

    fn constants(&self, job: &Job) -> Vec<(&'static str, f64)> {
        let threshold = (job.params.number("threshold") as f32).abs();
        vec![("pixels", job.size.pixels() as f64), ("threshold_bits", threshold.to_bits().into())]
    }

    fn compare(&self, _: &Job, got: &Outputs, want: &Outputs, promise: Promise) -> Result<Accuracy> {
        let tolerance = if promise == Promise::None { Tolerance::Unjudged } else { Tolerance::Zero };
        Ok(compare::images(got.array("masked")?, want.array("masked")?, 255.0, &tolerance))
    }

    fn view(&self, index: usize, job: &Job, got: &Outputs, _: &Outputs) -> Result<View> {
        let mut view = View::of(job.size, Layer::image(got.array("masked")?, 255.0), "levels");
        if index == 1 {
            view.shown = Layer::heat(job.input("background")?, 1.0, 1);
        }
        Ok(view)
    }

    fn cases(&self, seed: u64) -> Vec<Case> {
        let random = &mut Rng::with_seed(seed);
        let mut cases = Vec::new();
        for size in awkward::sizes(random) {
            for threshold in [0.1, pick(random, &[0.0, 0.5, 1.0, 0.7])] {
                let params = Params::default()
                    .with("threshold", threshold)
                    .with("fill", format!("{:08x}", random.u32(..)));
                let edge = threshold as f32;
                let values = [
                    edge,
                    edge.next_down(),
                    edge.next_up(),
                    0.0,
                    -0.0,
                    1.0,
                    -1.0,
                    f32::NAN,
                    -f32::NAN,
                    f32::INFINITY,
                    f32::NEG_INFINITY,
                ];
                let image = filled(&[size.height, size.width, 4], || random.u8(..));
                let edges = filled(&size.shape(), || pick(random, &values));
                for (content, background) in [("edge values", edges), ("oval", oval(size))] {
                    let inputs = [("image", image.clone()), ("background", background)];
                    cases.push(case(content, size, &params, inputs));
                }
            }
        }
        cases
    }

    /// A comparison and a choice.
    fn operations(&self, Task { job, .. }: &Task) -> Result<Option<f64>> {
        Ok(Some(2.0 * job.size.pixels() as f64))
    }

    fn reference_steps(&self, job: &Job) -> usize {
        job.size.pixels() * 2
    }
}

fn oval(size: Size) -> Array {
    let from_centre = |at: usize, side: usize| (at as f32 + 0.5) / side as f32 - 0.5;
    let columns: Vec<f32> = (0..size.width).map(|x| (from_centre(x, size.width) / 0.25).powi(2)).collect();
    Array::by_rows(&size.shape(), |y, row: &mut [f32]| {
        let down = (from_centre(y, size.height) / 0.45).powi(2);
        for (out, across) in row.iter_mut().zip(&columns) {
            *out = ((across + down - 0.8) * 2.5).clamp(0.0, 1.0);
        }
    })
}

/// Shuffles a share of the values among themselves, so that as many pixels pass as before.
fn shuffle_share(values: &mut [f32], share: f64, random: &mut Rng) {
    let chosen: Vec<u32> = (0..values.len() as u32).filter(|_| random.f64() < share).collect();
    for (count, &index) in chosen.iter().enumerate() {
        values.swap(index as usize, chosen[random.usize(..=count)] as usize);
    }
}

//! What a manifest means: images in, images out, and a fixed tolerance.

use fastrand::Rng;

use super::brightness::Brightness;
use super::manifest::{Manifest, Output, OutputType, Tap};
use crate::compare::{self, Accuracy, Tolerance};
use crate::data::{DType, Frame, Job, OutputSpec, Outputs, ParamKind, Params, Picture};
use crate::error::{Result, failed};
use crate::experiments::awkward::{self, case, filled};
use crate::variant::{Case, Definition, Promise};
use crate::view::{Layer, View};

pub struct UserDefinition(pub Manifest);

impl UserDefinition {
    fn outputs(&self) -> impl Iterator<Item = (&str, &Output)> {
        self.0.outputs.get_ref().iter().map(|(name, output)| (name.get_ref().as_str(), output))
    }

    fn job(&self, frame: &Frame, params: &Params) -> Job {
        self.0.inputs.iter().fold(Job::new(frame.size(), params), |job, (name, tap)| {
            let array = match tap {
                Tap::LumaF32 => frame.picture.luma_f32(),
                Tap::LumaU8 => frame.picture.luma_u8(),
                Tap::LumaU16 => frame.picture.luma_u16(),
                Tap::RgbaU8 => frame.picture.rgba_u8(),
                Tap::PreviousLumaU8 => frame.previous_luma(),
            };
            job.with(name.get_ref(), array)
        })
    }
}

fn peak(output: &Output) -> f64 {
    output.peak.unwrap_or(match output.kind {
        OutputType::F32 => 1.0,
        OutputType::U16 => 65_535.0,
        OutputType::U8 | OutputType::U32 | OutputType::RgbaU8 => 255.0,
    })
}

impl Definition for UserDefinition {
    fn prepare(&self, frame: &Frame, params: &Params) -> Result<Job> {
        Ok(self.job(frame, params))
    }

    fn outputs(&self, job: &Job) -> Result<Vec<OutputSpec>> {
        let [height, width] = job.size.shape();
        let spec = |(name, output): (&str, &Output)| match output.kind {
            OutputType::F32 => OutputSpec::new(name, DType::F32, &[height, width]),
            OutputType::U8 => OutputSpec::new(name, DType::U8, &[height, width]),
            OutputType::U16 => OutputSpec::new(name, DType::U16, &[height, width]),
            OutputType::U32 => OutputSpec::new(name, DType::U32, &[height, width]),
            OutputType::RgbaU8 => OutputSpec::new(name, DType::U8, &[height, width, 4]),
        };
        Ok(self.outputs().map(spec).collect())
    }

    /// The figures are those of the worst output.
    fn compare(&self, job: &Job, got: &Outputs, want: &Outputs, promise: Promise) -> Result<Accuracy> {
        let stated = self.0.tolerance.clone().map(toml::Spanned::into_inner).unwrap_or_default();
        let stated = if promise == Promise::Rounding {
            stated.rounding
        } else {
            stated.approximate.max(stated.rounding)
        };
        let mut worst = None;
        for (name, output) in self.outputs() {
            let want = want.array(name)?;
            if want.has_poison() {
                return Err(failed!("the reference leaves some of `{name}` unwritten"));
            }
            let brightness = Brightness::of(job, want, peak(output));
            let tolerance = match promise {
                Promise::None => Tolerance::Unjudged,
                Promise::Exact => Tolerance::Zero,
                _ => Tolerance::PerValue(&|want| brightness.tolerance(stated, want)),
            };
            worst =
                Some(compare::images(got.array(name)?, want, brightness.peak(), &tolerance).or_worse(worst));
        }
        Ok(worst.unwrap_or_default())
    }

    fn view(&self, index: usize, job: &Job, got: &Outputs, want: &Outputs) -> Result<View> {
        let (name, output) = self.outputs().nth(index).ok_or_else(|| failed!("there is no view {index}"))?;
        let array = got.array(name)?;
        let layer = if output.kind == OutputType::RgbaU8 {
            Layer::colour(array)
        } else {
            Layer::grey(array, Brightness::of(job, want.array(name)?, peak(output)).peak() as f32)
        };
        Ok(View::of(job.size, layer, ""))
    }

    /// Noise at every awkward size, with each parameter in turn at each end of its range.
    fn cases(&self, seed: u64) -> Vec<Case> {
        let random = &mut Rng::with_seed(seed);
        let mut settings = vec![Params::default()];
        for spec in self.0.param_specs() {
            let ends = match spec.kind {
                ParamKind::Integer { min, max } => vec![min.to_string(), max.to_string()],
                ParamKind::Real { min, max } => vec![min.to_string(), max.to_string()],
                ParamKind::Choice { choices } => choices,
                ParamKind::Colour => Vec::new(),
            };
            settings.extend(ends.iter().map(|end| Params::default().with(&spec.name, end)));
        }
        let sizes = awkward::sizes(random);
        let mut noise =
            |size: crate::data::Size| Picture::new(filled(&[size.height, size.width, 4], || random.u16(..)));
        let pairs = sizes.iter().cycle().zip(settings.iter().cycle()).take(sizes.len().max(settings.len()));
        pairs
            .map(|(&size, params)| Case {
                job: self.job(&Frame::new(1, noise(size), Some(noise(size))), params),
                ..case("noise", size, params, [])
            })
            .collect()
    }

    /// Nothing else is known to be accurate, so the reference always runs.
    fn reference_steps(&self, _: &Job) -> usize {
        0
    }
}

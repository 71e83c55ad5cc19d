//! What a manifest means: its arrays from a frame, what outputs are held to, and how they look.

use std::sync::Arc;

use fastrand::Rng;

use super::arrays::{Arrays, Origin, Output, Shapes};
use super::brightness::Brightness;
use super::manifest::Tolerances;
use crate::compare::{self, Accuracy, Limits, Tolerance};
use crate::data::{Array, Frame, Job, OutputSpec, Outputs, ParamKind, Params, Picture, Size, Task};
use crate::error::{Result, failed, invalid};
use crate::experiments::awkward::{self, case, filled};
use crate::runtime::launch::evaluate_real;
use crate::source::scene::{self, Scene};
use crate::variant::{Case, Definition, Maker, Promise};
use crate::view::{Layer, View, perception};

/// A frame's twin shows a little less of it, and must not fail for that alone.
const TWIN_LEEWAY: f64 = 1.25;
/// Limits are set for the user's frames. On a scene of odd size they still tell a picture from rubbish.
const SCENE_LEEWAY: f64 = 4.0;
const ODD_SCENE: Size = Size { width: 641, height: 361 };

pub struct UserDefinition {
    pub arrays: Arrays,
    pub tolerances: Tolerances,
    pub makers: Vec<Maker>,
    /// The input that is the right answer.
    pub truth: Option<String>,
    /// The inputs that no variant sees.
    pub withheld: Vec<String>,
    /// Whether any variant or output has an `accept`.
    pub has_limits: bool,
    /// Where the manifest states them, and its expression.
    pub operations: Option<(String, String)>,
}

impl UserDefinition {
    fn shapes(&self, job: &Job) -> Result<Shapes> {
        let given = job.all_inputs().map(|(name, array)| (name.clone(), array.shape().into())).collect();
        self.arrays.shapes(job.size, &job.params, &given)
    }

    fn layer(output: &Output, job: &Job, array: &Arc<Array>, want: &Array) -> Layer {
        let peak = Brightness::of(job, want, output.peak(want)).peak() as f32;
        if output.is_image() { Layer::image(array, peak) } else { Layer::series(array, peak) }
    }

    /// The limits that take the tolerance's place for this output, if any do.
    fn limits(&self, output: &Output, promise: Promise) -> Option<Vec<Limits>> {
        let own = match promise {
            Promise::None | Promise::Exact => return None,
            Promise::Within(limits) if output.is_image() => limits,
            Promise::Within(limits) => limits.without_perception(),
            Promise::Rounding | Promise::Approximate(_) => Limits::default(),
        };
        let stated: Vec<_> = [own, output.accept].into_iter().filter(|limits| !limits.is_empty()).collect();
        // Nothing recovers ground truth, so without a limit an error is only measured.
        let is_open = matches!(promise, Promise::Approximate(_))
            && self.truth.is_some()
            && self.tolerances.approximate.or(output.tolerance).is_none();
        (is_open || !stated.is_empty()).then_some(stated)
    }

    fn stated_tolerance(&self, output: &Output, promise: Promise) -> f64 {
        let rounding = output.tolerance.unwrap_or(self.tolerances.rounding);
        if promise == Promise::Rounding {
            rounding
        } else {
            rounding.max(self.tolerances.approximate.unwrap_or(0.0))
        }
    }

    fn compare_one(
        &self,
        output: &Output,
        job: &Job,
        [got, want]: [&Arc<Array>; 2],
        promise: Promise,
    ) -> Accuracy {
        let brightness = Brightness::of(job, want, output.peak(want));
        let stated = self.stated_tolerance(output, promise);
        let limits = self.limits(output, promise);
        let tolerance = match promise {
            Promise::Exact => Tolerance::Zero,
            _ if promise == Promise::None || limits.is_some() => Tolerance::Unjudged,
            _ => Tolerance::PerValue(&|want| brightness.tolerance(stated, want)),
        };
        let mut accuracy = compare::images(got, want, brightness.peak(), &tolerance);
        let Some(mut limits) = limits else { return accuracy };
        if job.is_live {
            limits.iter_mut().for_each(|limits| *limits = limits.without_perception());
        }
        if got.has_poison_where(want) {
            accuracy.violate(|| format!("it leaves some of `{}` unwritten", output.name));
        } else if let Some([x, y]) = accuracy.worst.filter(|_| accuracy.non_finite > 0) {
            accuracy.violate(|| format!("at ({x}, {y}) of `{}` it gives NaN or infinity", output.name));
        } else if job.leeway.is_finite() {
            if limits.iter().any(|limits| limits.are_perceptual()) {
                let [got, right] = [got, want].map(|array| Self::layer(output, job, array, want));
                perception::add_to(&mut accuracy, &got, &right);
            }
            let broken =
                limits.iter().find_map(|limits| limits.broken_by(&accuracy, job.leeway, "its limit"));
            broken.into_iter().for_each(|how| accuracy.violate(|| how));
        }
        accuracy
    }

    /// The default, and each parameter in turn at each end of its range.
    fn settings(&self) -> Vec<Params> {
        let mut settings = vec![Params::default()];
        for spec in &self.arrays.params {
            let ends = match &spec.kind {
                ParamKind::Integer { min, max } => vec![min.to_string(), max.to_string()],
                ParamKind::Real { min, max } => vec![min.to_string(), max.to_string()],
                ParamKind::Choice { choices } => choices.clone(),
                ParamKind::Colour => Vec::new(),
            };
            settings.extend(ends.iter().map(|end| Params::default().with(&spec.name, end)));
        }
        settings
    }

    fn odd_scene(&self) -> Result<Case> {
        let frame = Scene::new(scene::DEFAULT, self.arrays.size_from(ODD_SCENE))?.frame(1);
        let job = Job { leeway: SCENE_LEEWAY, ..self.prepare(&frame, &Params::default())? };
        Ok(Case { label: format!("a scene of {}", job.size), job })
    }
}

impl Definition for UserDefinition {
    fn prepare(&self, frame: &Frame, params: &Params) -> Result<Job> {
        let size = self.arrays.size_within(frame.size())?;
        // Before any memory is taken for them.
        self.arrays.shapes(size, params, &Shapes::new())?;
        let mut job = Job::new(size, params);
        job.note = (size != frame.size())
            .then(|| format!("the top left {size} of the frame, to suit the experiment"));
        for input in &self.arrays.inputs {
            if matches!(input.origin, Origin::Frame { is_previous: true, .. }) {
                job.note = job.note.or(frame.invented_previous());
            }
            let array = match &input.origin {
                Origin::Frame { kind, is_previous: false } => frame.picture.cropped(size).as_kind(*kind),
                Origin::Frame { kind, is_previous: true } => frame.previous().cropped(size).as_kind(*kind),
                Origin::Fixed(array) => Arc::clone(array),
                Origin::Made(_) => continue,
            };
            job = job.with(&input.name, array);
        }
        Ok(job)
    }

    fn admit(&self, mut job: Job) -> Result<Job> {
        let shapes = self.shapes(&job)?;
        if let Some((name, array)) =
            job.inputs.iter().find(|(name, array)| array.shape() != shapes[*name] || array.bytes().is_empty())
        {
            return Err(invalid!(
                "input `{name}` is {array:?}, but a frame of {} needs {:?}; give the frame's size with --size",
                job.size,
                shapes[name]
            ));
        }
        let unmade = self.makers.iter().find(|maker| job.given.contains(&maker.name));
        if let Some((truth, maker)) =
            self.truth.as_ref().zip(unmade).filter(|(truth, _)| !job.given.contains(truth))
        {
            return Err(invalid!(
                "`{}` is your own, so the ground truth must be too; add --input {truth}=FILE.npy",
                maker.name
            ));
        }
        job.withheld = job.inputs.extract_if(.., |name, _| self.withheld.contains(name)).collect();
        Ok(job)
    }

    fn outputs(&self, job: &Job) -> Result<Vec<OutputSpec>> {
        let shapes = self.shapes(job)?;
        let spec = |Output { name, shape, cleared, .. }: &Output| OutputSpec {
            cleared: *cleared,
            ..OutputSpec::new(name, shape.kind.dtype, &shapes[name])
        };
        Ok(self.arrays.outputs.iter().map(spec).collect())
    }

    fn makers(&self) -> &[Maker] {
        &self.makers
    }

    fn to_make(&self, name: &str, job: &Job) -> Result<OutputSpec> {
        match self.arrays.inputs.iter().find(|input| input.name == name).map(|input| &input.origin) {
            Some(Origin::Made(shape)) => {
                Ok(OutputSpec::new(name, shape.kind.dtype, &self.shapes(job)?[name]))
            }
            _ => Err(failed!("nothing makes `{name}`")),
        }
    }

    fn size_from(&self, size: Size) -> Size {
        self.arrays.size_from(size)
    }

    /// Rolling would leave a histogram as it is, and put a seam into a photo.
    fn moved(&self, job: &Job, shift: usize) -> Option<Job> {
        let mut moved = Job {
            withheld: Default::default(),
            made: Vec::new(),
            leeway: job.leeway * TWIN_LEEWAY,
            ..job.clone()
        };
        moved.inputs = job
            .all_inputs()
            .filter(|(name, _)| !job.made.contains(name))
            .map(|(name, array)| (name.clone(), array.clone()))
            .collect();
        let mut has_moved = false;
        for input in self.arrays.inputs.iter().filter(|input| !matches!(input.origin, Origin::Fixed(_))) {
            let Some(array) = moved.inputs.get_mut(&input.name) else { continue };
            *array =
                Arc::new(if array.shape().len() > 1 { array.slid(shift) } else { array.rolled(shift, 0) });
            has_moved = true;
            if matches!(input.origin, Origin::Made(_)) {
                // What the user has made need not survive being mirrored, as a mosaic does not.
                moved.leeway = f64::INFINITY;
            }
        }
        has_moved.then_some(moved)
    }

    fn names_extents(&self) -> bool {
        true
    }

    fn pictures(&self) -> usize {
        self.arrays.outputs.len()
    }

    /// The figures are those of the worst output.
    fn compare(&self, job: &Job, got: &Outputs, want: &Outputs, promise: Promise) -> Result<Accuracy> {
        let mut each = Vec::new();
        for output in &self.arrays.outputs {
            let arrays = [got.array(&output.name)?, want.array(&output.name)?];
            if self.truth.is_none() && arrays[1].has_poison() {
                return Err(failed!("the reference leaves some of `{}` unwritten", output.name));
            }
            let mut accuracy = self.compare_one(output, job, arrays, promise);
            if self.arrays.outputs.len() > 1 {
                accuracy.violation = accuracy.violation.map(|how| format!("in `{}`, {how}", output.name));
            }
            each.push(accuracy);
        }
        let psnr = each.iter().filter_map(|accuracy| accuracy.psnr).reduce(f64::min);
        Ok(Accuracy {
            psnr,
            ..each.into_iter().fold(None, |worst, own| Some(own.or_worse(worst))).unwrap_or_default()
        })
    }

    fn tolerance(&self, job: &Job, want: &Outputs, promise: Promise) -> Option<f64> {
        let allowed = |output: &Output| match (promise, self.limits(output, promise)) {
            (Promise::None | Promise::Exact, _) => None,
            (_, Some(limits)) => limits.iter().filter_map(|limits| limits.max_error).reduce(f64::min),
            (_, None) => {
                let want = want.array(&output.name).ok()?;
                let brightness = Brightness::of(job, want, output.peak(want));
                Some(brightness.tolerance(self.stated_tolerance(output, promise), brightness.peak()))
            }
        };
        self.arrays.outputs.iter().filter_map(allowed).reduce(f64::max)
    }

    fn view(&self, index: usize, job: &Job, got: &Outputs, want: &Outputs) -> Result<View> {
        let output = self.arrays.outputs.get(index).ok_or_else(|| failed!("there is no view {index}"))?;
        let layer = Self::layer(output, job, got.array(&output.name)?, want.array(&output.name)?);
        Ok(View::of(Size { width: layer.columns(), height: layer.rows() }, layer, ""))
    }

    /// Noise at every awkward size that it takes, and at every setting.
    fn cases(&self, seed: u64) -> Vec<Case> {
        let random = &mut Rng::with_seed(seed);
        let settings = self.settings();
        let sizes: Vec<_> =
            awkward::sizes(random).into_iter().map(|size| self.arrays.size_from(size)).collect();
        let mut noise = |size: Size| Picture::new(filled(&[size.height, size.width, 4], || random.u16(..)));
        let pairs = sizes.iter().cycle().zip(settings.iter().cycle()).take(sizes.len().max(settings.len()));
        let noisy = pairs.filter_map(|(&size, params)| {
            let job = self.prepare(&Frame::new(1, noise(size), Some(noise(size))), params).ok()?;
            Some(Case { job: Job { leeway: f64::INFINITY, ..job }, ..case("noise", size, params, []) })
        });
        noisy.chain(self.has_limits.then(|| self.odd_scene().ok()).flatten()).collect()
    }

    fn operations(&self, task: &Task) -> Result<Option<f64>> {
        let Some((place, expression)) = &self.operations else { return Ok(None) };
        match evaluate_real(expression, &task.constants).map_err(|cause| invalid!("{place}: {cause}"))? {
            count @ 0.0.. => Ok(Some(count)),
            count => Err(invalid!("{place}: `{expression}` is {count}, which is no number of operations")),
        }
    }

    /// Nothing else is known to be accurate, so the reference always runs.
    fn reference_steps(&self, _: &Job) -> usize {
        0
    }
}

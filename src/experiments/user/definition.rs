//! What a manifest means: its arrays from a frame, what outputs are held to, and how they look.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use fastrand::Rng;

use super::arrays::{Arrays, Output, Shapes};
use super::brightness::Brightness;
use super::inputs::{Input, Origin, Taker};
use super::manifest::Tolerances;
use crate::compare::{Accuracy, Limits, Metric, Tolerance};
use crate::data::{
    Array, DType, Frame, Job, Leeway, OutputSpec, Outputs, ParamKind, ParamSpec, Params, Picture, Size, Task,
};
use crate::error::{Result, failed, invalid};
use crate::experiments::awkward::{self, case, filled};
use crate::runtime::launch::{evaluate, evaluate_real};
use crate::scene::{self, Scene};
use crate::variant::{Case, Definition, Held, LimitsFrom, Maker, Promise};
use crate::view::{Layer, View};

/// The share of its size by which a float may be off on a frame far larger than its tolerance was set for.
const OUTSIZE_ROUNDING: f64 = 1e-4;
/// A parameter with no more values than this is tried at each.
const FEW_VALUES: i64 = 12;
const INNER_VALUES: usize = 4;
const JOINT_SETTINGS: usize = 3;
/// Limits are set for the user's frames. On a scene of odd size they still tell a picture from rubbish.
const SCENE_LEEWAY: f64 = 4.0;
const ODD_SCENE: Size = Size { width: 641, height: 361 };

pub struct UserDefinition {
    pub arrays: Arrays,
    pub tolerances: Tolerances,
    pub makers: Vec<Maker>,
    /// The inputs that no variant sees.
    pub withheld: Vec<String>,
    /// Whether any variant or output has an `accept`.
    pub has_limits: bool,
    pub files_beyond_reach: Vec<PathBuf>,
    /// Where the manifest states them, and its expression.
    pub operations: Option<(String, String)>,
}

impl UserDefinition {
    fn shapes(&self, job: &Job) -> Result<Shapes> {
        let given = job.all_inputs().map(|(name, array)| (name.clone(), array.shape().into())).collect();
        self.arrays.shapes(job.size, &job.params, &given)
    }

    fn peak(output: &Output, job: &Job, want: &Array) -> f64 {
        Brightness::of(job, want, output.peak(job, want)).peak()
    }

    fn layer(output: &Output, array: &Arc<Array>, peak: f64) -> Layer {
        if output.is_image() { Layer::image(array, peak as f32) } else { Layer::series(array, peak as f32) }
    }

    /// An output and the right one, as a perceptual metric is to see them. FLIP is about colour, whatever is scored.
    fn layers(output: &Output, metric: Metric, job: &Job, arrays: [&Arc<Array>; 2]) -> [Layer; 2] {
        let peak = Self::peak(output, job, arrays[1]);
        let seen =
            |array| if metric == Metric::Flip { output.inside(array) } else { output.scored(array, peak) };
        arrays.map(|array| Self::layer(output, &seen(array), peak))
    }

    /// What a fed-back input holds until a variant's history replaces it. The frame before is more like a real
    /// history than zeros are, and so shows more mistakes in `check`.
    fn stand_in_for_history(&self, input: &Input, frame: &Frame, size: Size, shape: &[usize]) -> Arc<Array> {
        let kind = self.arrays.kind_of(input);
        match &frame.earlier {
            Some(earlier)
                if shape == kind.shape(&size.shape()) && !matches!(kind.dtype, DType::U32 | DType::I32) =>
            {
                earlier.cropped(size).as_kind(kind)
            }
            _ => Array::zeroed(kind.dtype, shape).into(),
        }
    }

    /// The limits that take the tolerance's place for this output, if any do.
    fn limits(&self, output: &Output, promise: Promise) -> Option<Vec<Limits>> {
        let own = match promise {
            Promise::None | Promise::Exact => return None,
            Promise::Within(limits) if output.is_image() => limits,
            Promise::Within(limits) => limits.without_perception(),
            Promise::Rounding | Promise::Approximate(_) | Promise::Budgeted(..) => Limits::default(),
        };
        let stated: Vec<_> = [own, output.accept].into_iter().filter(|limits| !limits.is_empty()).collect();
        // Nothing recovers ground truth, so without a limit an error is only measured.
        let is_open = matches!(promise, Promise::Approximate(_))
            && self.arrays.truth.is_some()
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
        let got = &output.with_a_right_rim(got, want);
        let brightness = Brightness::of(job, want, output.peak(job, want));
        let stated = self.stated_tolerance(output, promise);
        let limits = self.limits(output, promise);
        let tolerance = match promise {
            Promise::Exact => Tolerance::Zero,
            _ if promise == Promise::None || limits.is_some() => Tolerance::Unjudged,
            _ if job.is_outsize && want.dtype().is_float() => Tolerance::PerValue(&|want| {
                brightness.tolerance(stated, want).max(OUTSIZE_ROUNDING * want.abs())
            }),
            _ => Tolerance::PerValue(&|want| brightness.tolerance(stated, want)),
        };
        let mut accuracy = output.compare([got, want], brightness.peak(), &tolerance);
        if let Some(limits) = limits {
            let layers = |metric| Ok(Self::layers(output, metric, job, [got, want]));
            let held = Held { limits: &limits, whose: "its limit", job };
            // Its layers cannot fail.
            let _ = held.judge(&mut accuracy, (&output.name, [got, want]), layers);
        }
        accuracy
    }

    /// The default, and each parameter in turn at each end of its range.
    fn ends(&self) -> Vec<Params> {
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
        let job = Job { leeway: Leeway::Times(SCENE_LEEWAY), ..self.prepare(&frame, &Params::default())? };
        Ok(Case { label: format!("a scene of {}", job.size), job })
    }
}

impl Definition for UserDefinition {
    fn prepare(&self, frame: &Frame, params: &Params) -> Result<Job> {
        let size = self.arrays.size_within(frame.size())?;
        // Before any memory is taken for them.
        let shapes = self.arrays.shapes(size, params, &Shapes::new())?;
        let mut job = Job::new(size, params);
        let mut taker = Taker::default();
        if size != frame.size() {
            taker.notes.push(format!("the top left {size} of the frame, to suit the experiment"));
        }
        for input @ Input { name, origin, .. } in &self.arrays.inputs {
            let partner = frame.partners.iter().find(|partner| partner.input == *name);
            let array = match (origin, partner.map(|partner| &partner.picture)) {
                (Origin::Frame { samples, .. } | Origin::Truth { samples, .. }, Some(picture)) => {
                    job.given.push(name.clone());
                    // It is cropped as the frame is, if it is a multiple of the frame.
                    let (own, whole) = (picture.size(), frame.size());
                    let [width, height] =
                        [own.width / whole.width * size.width, own.height / whole.height * size.height];
                    let is_a_multiple = own.width % whole.width == 0 && own.height % whole.height == 0;
                    taker.take(*samples, picture, if is_a_multiple { Size { width, height } } else { own })
                }
                (Origin::Frame { samples, is_previous: false }, None) => {
                    taker.take(*samples, &frame.picture, size)
                }
                (Origin::Frame { samples, is_previous: true }, None) => {
                    taker.notes.extend(frame.invented_previous());
                    taker.take(*samples, &frame.previous(), size)
                }
                // The frames that `check` makes up have no partners. A user's are refused without one.
                (Origin::Truth { samples, .. }, None) => {
                    let step = if samples.is_chroma() { 2 } else { 1 };
                    let size = Size::new(step * shapes[name][1], step * shapes[name][0])?;
                    taker.take(*samples, &frame.picture.resized(size)?, size)
                }
                (Origin::Output(_), _) => self.stand_in_for_history(input, frame, size, &shapes[name]),
                (Origin::Fixed(array), _) => Arc::clone(array),
                (Origin::Made(_), _) => continue,
            };
            job = job.with(name, array);
        }
        let notes = Vec::from_iter(BTreeSet::from_iter(taker.notes));
        job.note = (!notes.is_empty()).then(|| notes.join(", and with "));
        job.bits = taker.bits.unwrap_or(job.bits);
        Ok(job)
    }

    fn admit(&self, mut job: Job) -> Result<Job> {
        let shapes = self.shapes(&job)?;
        let misfit = job
            .inputs
            .iter()
            .find(|(name, array)| array.shape() != shapes[*name] || array.bytes().is_empty());
        if let Some((name, array)) = misfit {
            let advice = if self.arrays.truth.as_ref() == Some(name) {
                ""
            } else {
                "; give the frame's size with --size"
            };
            return Err(invalid!(
                "input `{name}` is {array:?}, but a frame of {} needs {:?}{advice}",
                job.size,
                shapes[name]
            ));
        }
        let unmade = self.makers.iter().find(|maker| job.given.contains(&maker.name));
        if let Some((truth, maker)) =
            self.arrays.truth.as_ref().zip(unmade).filter(|(truth, _)| !job.given.contains(truth))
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

    fn files_beyond_reach(&self) -> &[PathBuf] {
        &self.files_beyond_reach
    }

    fn padding(&self, task: &Task) -> Result<BTreeMap<String, usize>> {
        let mut all = BTreeMap::new();
        for input in &self.arrays.inputs {
            let Some(((place, expression), array)) =
                input.padding.as_ref().zip(task.job.inputs.get(&input.name))
            else {
                continue;
            };
            let elements =
                evaluate(expression, &task.constants).map_err(|cause| invalid!("{place}: {cause}"))? as usize;
            if elements > Size::MAX_PIXELS {
                return Err(invalid!("{place}: its padding may be {} elements at most", Size::MAX_PIXELS));
            }
            all.insert(input.name.clone(), elements * array.dtype().size());
        }
        Ok(all)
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
        let mut moved = Job { withheld: Default::default(), made: Vec::new(), ..job.clone() };
        let given = job.all_inputs().filter(|(name, _)| !job.made.contains(name));
        moved.inputs = given.map(|(name, array)| (name.clone(), array.clone())).collect();
        let mut has_moved = false;
        for input in self.arrays.inputs.iter().filter(|input| !matches!(input.origin, Origin::Fixed(_))) {
            let Some(array) = moved.inputs.get_mut(&input.name) else { continue };
            // Chroma and ground truth of another size move as far across the picture as the frame does.
            let scale = match (input.origin.samples(), array.shape()) {
                (Some(_), [height, width, ..]) => {
                    [*height as f64 / job.size.height as f64, *width as f64 / job.size.width as f64]
                }
                _ => [1.0; 2],
            };
            let own_shift = (shift as f64 * scale[1]).round();
            if scale.iter().any(|scale| (shift as f64 * scale - own_shift).abs() > 0.05) {
                moved.leeway = Leeway::Unlimited;
            }
            *array = Arc::new(if array.shape().len() > 1 {
                array.slid(own_shift as usize)
            } else {
                array.rolled(shift, 0)
            });
            has_moved = true;
            if matches!(input.origin, Origin::Made(_)) {
                // What the user has made need not survive being mirrored, as a mosaic does not.
                moved.leeway = Leeway::Unlimited;
            }
        }
        has_moved.then_some(moved)
    }

    fn names_extents(&self) -> bool {
        true
    }

    fn pictures(&self, metric: Metric, job: &Job, got: &Outputs, want: &Outputs) -> Result<Vec<[Layer; 2]>> {
        let layers = |output: &Output| {
            Ok(Self::layers(output, metric, job, [got.array(&output.name)?, want.array(&output.name)?]))
        };
        self.arrays.outputs.iter().map(layers).collect()
    }

    /// These are for differences, in which luma's black cancels, so no peak is needed.
    fn scored(&self, outputs: &Outputs) -> Vec<Arc<Array>> {
        self.arrays
            .outputs
            .iter()
            .zip(outputs.arrays.values())
            .map(|(output, array)| output.scored(array, 0.0))
            .collect()
    }

    fn limits_of_outputs(&self, promise: Promise) -> Vec<Limits> {
        self.arrays.outputs.iter().filter_map(|output| self.limits(output, promise)).flatten().collect()
    }

    fn notes(&self) -> Vec<String> {
        self.arrays.outputs.iter().filter_map(Output::note).collect()
    }

    /// Each figure is that of the output that is worst by it.
    fn compare(&self, job: &Job, got: &Outputs, want: &Outputs, promise: Promise) -> Result<Accuracy> {
        let mut each = Vec::new();
        for output in &self.arrays.outputs {
            let arrays = [got.array(&output.name)?, want.array(&output.name)?];
            if self.arrays.truth.is_none() && arrays[1].has_poison() {
                return Err(failed!("the reference leaves some of `{}` unwritten", output.name));
            }
            let mut accuracy = self.compare_one(output, job, arrays, promise);
            if self.arrays.outputs.len() > 1 {
                accuracy.violation = accuracy.violation.map(|how| format!("in `{}`, {how}", output.name));
            }
            each.push(accuracy);
        }
        Ok(each.into_iter().reduce(|worst, own| worst.or_worse(Some(own))).unwrap_or_default())
    }

    fn tolerance(&self, job: &Job, want: &Outputs, promise: Promise) -> Option<f64> {
        let allowed = |output: &Output| match (promise, self.limits(output, promise)) {
            (Promise::None | Promise::Exact, _) => None,
            (_, Some(limits)) => limits.iter().filter_map(|limits| limits.max_error).reduce(f64::min),
            (_, None) => {
                let want = want.array(&output.name).ok()?;
                let brightness = Brightness::of(job, want, output.peak(job, want));
                Some(brightness.tolerance(self.stated_tolerance(output, promise), brightness.peak()))
            }
        };
        self.arrays.outputs.iter().filter_map(allowed).reduce(f64::max)
    }

    fn view(&self, index: usize, job: &Job, got: &Outputs, want: &Outputs) -> Result<View> {
        let output = self.arrays.outputs.get(index).ok_or_else(|| failed!("there is no view {index}"))?;
        let layer =
            Self::layer(output, got.array(&output.name)?, Self::peak(output, job, want.array(&output.name)?));
        Ok(View::of(Size { width: layer.columns(), height: layer.rows() }, layer, ""))
    }

    /// Noise at every awkward size that it takes, and at every setting.
    fn cases(&self, seed: u64) -> Vec<Case> {
        let random = &mut Rng::with_seed(seed);
        let settings = self.ends();
        let sizes: Vec<_> =
            awkward::sizes(random).into_iter().map(|size| self.arrays.size_from(size)).collect();
        let mut noise = |size: Size| Picture::new(filled(&[size.height, size.width, 4], || random.u16(..)));
        let pairs = sizes.iter().cycle().zip(settings.iter().cycle()).take(sizes.len().max(settings.len()));
        let noisy = pairs.filter_map(|(&size, params)| {
            let job = self.prepare(&Frame::new(1, noise(size), Some(noise(size))), params).ok()?;
            Some(Case { job: Job { leeway: Leeway::Unlimited, ..job }, ..case("noise", size, params, []) })
        });
        noisy.chain(self.has_limits.then(|| self.odd_scene().ok()).flatten()).collect()
    }

    /// Each parameter in turn at its ends and inside its range, then all at their ends, then all by chance.
    fn settings(&self, seed: u64) -> Vec<Params> {
        let random = &mut Rng::with_seed(seed);
        let values: Vec<_> =
            self.arrays.params.iter().map(|spec| (&spec.name, values_of(spec, random))).collect();
        let alone = values
            .iter()
            .flat_map(|(name, values)| values.iter().map(|value| Params::default().with(name, value)));
        let mut settings: Vec<_> = alone.collect();
        for turn in 0..if values.len() > 1 { 2 + JOINT_SETTINGS } else { 0 } {
            let chosen = values.iter().filter(|(_, values)| !values.is_empty()).map(|(name, values)| {
                (
                    name,
                    &values[if turn < 2 { turn.min(values.len() - 1) } else { random.usize(..values.len()) }],
                )
            });
            settings.push(chosen.fold(Params::default(), |params, (name, value)| params.with(name, value)));
        }
        settings
    }

    fn limits_from(&self) -> LimitsFrom {
        if self.has_limits { LimitsFrom::Manifest } else { LimitsFrom::Nowhere }
    }

    fn operations(&self, task: &Task) -> Result<Option<f64>> {
        let Some((place, expression)) = &self.operations else { return Ok(None) };
        match evaluate_real(expression, &task.constants).map_err(|cause| invalid!("{place}: {cause}"))? {
            count @ 0.0.. => Ok(Some(count)),
            count => Err(invalid!("{place}: `{expression}` is {count}, which is no number of operations")),
        }
    }

    fn follows_the_frame(&self) -> bool {
        let shapes_at = |size| self.arrays.shapes(size, &Params::default(), &Shapes::new()).ok();
        self.arrays.inputs.iter().any(|input| !matches!(input.origin, Origin::Fixed(_)))
            || shapes_at(Size::SMALL) != shapes_at(Size::FULL_HD)
    }

    /// Nothing else is known to be accurate, so the reference always runs.
    fn reference_steps(&self, _: &Job) -> usize {
        0
    }
}

/// Its two ends first, and then values inside its range.
fn values_of(spec: &ParamSpec, random: &mut Rng) -> Vec<String> {
    let numbers: Vec<f64> = match spec.kind {
        ParamKind::Choice { ref choices } => return choices.clone(),
        ParamKind::Colour => Vec::new(),
        ParamKind::Integer { min, max } if max - min < FEW_VALUES => {
            [min, max].into_iter().chain(min + 1..max).map(|value| value as f64).collect()
        }
        ParamKind::Integer { min, max } => {
            // With its neighbour, so that one of each pair is odd.
            let drawn = (0..INNER_VALUES / 2)
                .map(|_| random.i64(min + 1..max - 1))
                .flat_map(|value| [value, value + 1]);
            [min, max, min + 1, max - 1].into_iter().chain(drawn).map(|value| value as f64).collect()
        }
        ParamKind::Real { min, max } => {
            let drawn = (0..INNER_VALUES).map(|part| (part as f64 + random.f64()) / INNER_VALUES as f64);
            // Three digits, so that a message is short and can be typed back.
            let drawn = drawn.filter_map(|share| format!("{:.2e}", min + share * (max - min)).parse().ok());
            [min, max]
                .into_iter()
                .chain(drawn.chain([0.0, 1.0]).filter(|value| min < *value && *value < max))
                .collect()
        }
    };
    numbers.iter().map(f64::to_string).collect()
}

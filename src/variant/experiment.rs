//! An experiment as a run-time description.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::Variant;
use crate::compare::{Accuracy, Fidelity};
use crate::data::{Array, DType, Frame, Job, OutputSpec, Outputs, ParamKind, ParamSpec, Params, Size, Task};
use crate::error::{Error, Result, failed, invalid};
use crate::view::{Inset, View};

/// The name of the variant that says what is right.
pub const REFERENCE: &str = "reference";

/// The length of one axis of an input.
#[derive(Clone, Copy, Debug)]
pub enum Axis {
    /// Any length, but the same in every input that uses this name.
    Named(&'static str),
    Fixed(usize),
}

/// The name of an input, with the types and shapes that it may have.
#[derive(Clone, Debug)]
pub struct InputSpec {
    pub name: String,
    pub dtypes: Vec<DType>,
    pub axes: Vec<Axis>,
}

impl InputSpec {
    pub fn new(name: &str, dtypes: &[DType], axes: &[Axis]) -> Self {
        Self { name: name.into(), dtypes: dtypes.to_vec(), axes: axes.to_vec() }
    }

    /// `[height, width]`, with a third axis for more than one channel.
    pub fn image(name: &str, dtypes: &[DType], channels: usize) -> Self {
        let axes = [Axis::Named("height"), Axis::Named("width"), Axis::Fixed(channels)];
        Self::new(name, dtypes, &axes[..if channels == 1 { 2 } else { 3 }])
    }

    /// The size of frame that `array` would stand for, if this input is an image.
    pub fn frame_size(&self, array: &Array) -> Option<Result<Size>> {
        (self.is_image() && array.shape().len() >= 2).then(|| Size::new(array.shape()[1], array.rows()))
    }

    fn is_image(&self) -> bool {
        matches!(self.axes[..], [Axis::Named("height"), ..])
    }

    fn admit(&self, array: &Array, lengths: &mut BTreeMap<&'static str, usize>) -> Result<()> {
        let mut fits = self.dtypes.contains(&array.dtype()) && self.axes.len() == array.shape().len();
        for (axis, &length) in self.axes.iter().zip(array.shape()) {
            fits = fits
                && length
                    == match *axis {
                        Axis::Named(name) => *lengths.entry(name).or_insert(length),
                        Axis::Fixed(wanted) => wanted,
                    };
        }
        if fits {
            return Ok(());
        }
        let dtypes: Vec<String> = self.dtypes.iter().map(DType::to_string).collect();
        let axes = self.axes.iter().map(|axis| match *axis {
            Axis::Named(name) => lengths.get(name).map_or(name.into(), |length| format!("{name} {length}")),
            Axis::Fixed(length) => length.to_string(),
        });
        let axes: Vec<String> = axes.collect();
        Err(invalid!(
            "input `{}` is {array:?}, but must be {} [{}]",
            self.name,
            dtypes.join(" or "),
            axes.join(", ")
        ))
    }
}

/// What an output is held to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Promise<'a> {
    /// Nothing: its errors are only measured.
    None,
    Exact,
    Rounding,
    /// One of the experiment's approximate bounds; its widest for a name that it does not know.
    Approximate(&'a str),
}

/// An awkward input for `check`.
pub struct Case {
    pub label: String,
    pub job: Job,
}

/// The part of an experiment that is code.
pub trait Definition: Send + Sync {
    /// Takes the inputs from a frame.
    fn prepare(&self, frame: &Frame, params: &Params) -> Result<Job>;

    /// Vets and lays out inputs whose types and shapes are already known to be right.
    fn admit(&self, job: Job) -> Result<Job> {
        Ok(job)
    }

    fn outputs(&self, job: &Job) -> Result<Vec<OutputSpec>>;

    /// Values for shaders and native code, beyond the sizes and the parameters.
    fn constants(&self, _job: &Job) -> Vec<(&'static str, f64)> {
        Vec::new()
    }

    fn compare(&self, job: &Job, got: &Outputs, want: &Outputs, promise: Promise) -> Result<Accuracy>;

    /// The view at `index` of the experiment's list.
    fn view(&self, index: usize, job: &Job, got: &Outputs, want: &Outputs) -> Result<View>;

    /// Awkward inputs, among them a witness against every flawed variant.
    fn cases(&self, seed: u64) -> Vec<Case>;

    /// Roughly how many inner steps the reference takes, to tell whether it can run live.
    fn reference_steps(&self, job: &Job) -> usize;

    fn inset(&self, _job: &Job, _at: [usize; 2]) -> Option<Inset> {
        None
    }

    /// Whether a segmentation model's mask would be used with these parameters.
    fn wants_mask(&self, _params: &Params, _has_true_mask: bool) -> bool {
        false
    }
}

/// A race that answers one question, and a step of the tour.
#[derive(Clone, Debug, Default)]
pub struct Question {
    pub text: &'static str,
    /// What people have reported.
    pub folklore: &'static str,
    /// The reported speed-up of the second variant over the first; 1 for "no slower".
    pub expected: Option<f64>,
    pub variants: &'static [&'static str],
    pub set: &'static [(&'static str, &'static str)],
    pub scene: Option<&'static str>,
    /// Whether the race is about the round trip rather than the kernel.
    pub round_trip: bool,
    /// Whether to stretch the greys to the values that occur.
    pub normalise: bool,
}

/// A job, with the variants that do it.
#[derive(Clone)]
pub struct Experiment {
    pub name: String,
    pub title: String,
    pub inputs: Vec<InputSpec>,
    pub params: Vec<ParamSpec>,
    pub views: Vec<String>,
    /// The reference comes first.
    pub variants: Vec<Variant>,
    /// The tightest promise that a variant in f32 can make: exact or rounding.
    pub strictest: Fidelity,
    /// The race that opens first.
    pub race: Vec<String>,
    /// The most accurate fast variant, which stands in where the reference is too slow to be live.
    pub stand_in: String,
    pub questions: Vec<Question>,
    /// WGSL that a shader gets with `//! use common`.
    pub common: &'static str,
    /// The manifest of a user's experiment.
    pub file: Option<PathBuf>,
    /// Whether the user has agreed to run the native code that the manifest names.
    pub is_trusted: bool,
    pub definition: Arc<dyn Definition>,
}

impl Experiment {
    pub fn variant(&self, name: &str) -> Result<&Variant> {
        let known = self.variants.iter().map(Variant::name);
        let found = self.variants.iter().find(|variant| variant.name == name);
        found.ok_or_else(|| Error::unknown(&format!("{} variant", self.name), name, known))
    }

    /// The files that its manifest names, and that wait for the user's permission.
    pub fn withheld_files(&self) -> impl Iterator<Item = &PathBuf> {
        let withheld =
            self.variants.iter().filter(|variant| variant.runtime.needs_permission() && !self.is_trusted);
        withheld.filter_map(|variant| variant.file.as_ref())
    }

    /// What finds it again: its name, or the path of a user's.
    pub fn address(&self) -> String {
        self.file.as_ref().map_or_else(|| self.name.clone(), |file| file.display().to_string())
    }

    /// An index into the colour series that stays with a variant. The opening race gets the first,
    /// which differ most; files and variants with options come after the listed ones.
    pub fn colour_of(&self, spec: &str) -> usize {
        let names =
            self.variants.iter().cycle().skip(1).take(self.variants.len()).map(|variant| &variant.name);
        let listed = self
            .race
            .iter()
            .chain(names.filter(|name| !self.race.contains(name)))
            .position(|name| name == spec);
        listed.unwrap_or_else(|| self.variants.len() + spec.bytes().map(usize::from).sum::<usize>() % 5)
    }

    pub fn input(&self, name: &str) -> Result<&InputSpec> {
        let found = self.inputs.iter().find(|input| input.name == name);
        found.ok_or_else(|| Error::unknown("input", name, self.inputs.iter().map(|input| &input.name)))
    }

    /// What `check` and `bench` hold a variant to. A flawed one is held to what it should have met.
    pub fn promise<'a>(&self, variant: &'a Variant) -> Promise<'a> {
        match if variant.fidelity == Fidelity::Flawed { self.strictest } else { variant.fidelity } {
            Fidelity::Approximate => Promise::Approximate(&variant.declared.bound),
            Fidelity::Rounding => Promise::Rounding,
            _ => Promise::Exact,
        }
    }

    /// The task for a frame, with some inputs replaced by the user's own.
    pub fn task_for(&self, frame: &Frame, params: &Params, own: &[(String, Arc<Array>)]) -> Result<Task> {
        let mut job = self.definition.prepare(frame, &params.resolve(&self.params)?)?;
        for (name, array) in own {
            self.input(name)?;
            job = job.with(name, Arc::clone(array));
            // What was known about the frame says nothing about this array.
            job.context.clear();
            job.note = Some("the user's own input arrays".into());
        }
        self.task(job)
    }

    /// The one door for jobs: whatever passes it is safe to hand to a kernel.
    pub fn task(&self, mut job: Job) -> Result<Task> {
        job.params = job.params.resolve(&self.params)?;
        let mut lengths = BTreeMap::from([("width", job.size.width), ("height", job.size.height)]);
        for input in &self.inputs {
            input.admit(job.input(&input.name)?, &mut lengths)?;
        }
        let job = self.definition.admit(job)?;
        let outputs = self.definition.outputs(&job)?;

        let mut constants: BTreeMap<String, f64> =
            self.params.iter().map(|spec| (spec.name.clone(), as_number(spec, &job.params))).collect();
        constants.extend(lengths.into_iter().map(|(name, length)| (name.into(), length as f64)));
        constants
            .extend(job.inputs.iter().map(|(name, array)| (format!("{name}_stride"), array.stride() as f64)));
        constants.extend(
            outputs
                .iter()
                .filter(|spec| spec.most_rows.is_some())
                .map(|list| ("capacity".into(), list.shape[0] as f64)),
        );
        constants
            .extend(self.definition.constants(&job).into_iter().map(|(name, value)| (name.into(), value)));
        Ok(Task { job, outputs, constants })
    }

    /// A task of like content: every input is rolled round by `shift` rows, and an image by as many columns.
    pub fn shifted(&self, task: &Task, shift: usize) -> Task {
        let mut task = task.clone();
        for (name, array) in &mut task.job.inputs {
            let is_image = self.input(name).is_ok_and(InputSpec::is_image);
            let pixel: usize = array.shape().iter().skip(2).product();
            *array = Arc::new(array.rolled(shift, if is_image { shift * pixel } else { 0 }));
        }
        task
    }

    /// How some outputs differ from the reference's, and whether that keeps the promise.
    pub fn compare(&self, task: &Task, got: &Outputs, want: &Outputs, promise: Promise) -> Result<Accuracy> {
        for spec in task.outputs.iter().filter(|spec| spec.most_rows.is_none()) {
            if got.array(&spec.name)?.shape() != spec.shape {
                return Err(failed!("it changed the shape of `{}`", spec.name));
            }
        }
        let mut accuracy = self.definition.compare(&task.job, got, want, promise)?;
        if let Some((name, _)) =
            got.arrays.iter().find(|(_, array)| !accuracy.passed && array.is_all_poison())
        {
            accuracy.violation = Some(format!("it wrote nothing to `{name}`"));
        }
        Ok(accuracy)
    }
}

/// A choice is its own number if it has one, else its place in the list; a colour is packed RGBA.
fn as_number(spec: &ParamSpec, params: &Params) -> f64 {
    let text = params.text(&spec.name);
    match &spec.kind {
        ParamKind::Colour => u32::from_le_bytes(params.colour(&spec.name)).into(),
        ParamKind::Choice { choices } => {
            let number = text.parse().ok().filter(|number: &f64| number.is_finite());
            number.unwrap_or_else(|| choices.iter().position(|choice| choice == text).unwrap_or(0) as f64)
        }
        _ => params.number(&spec.name),
    }
}

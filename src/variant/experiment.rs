//! An experiment as a run-time description.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::{Held, LimitsFrom, Maker, Variant};
use crate::compare::{Accuracy, Fidelity, Limits};
use crate::data::{
    Array, DType, Frame, Job, Leeway, OutputSpec, Outputs, ParamKind, ParamSpec, Params, Size, Task,
};
use crate::error::{Error, Result, failed, invalid};
use crate::project::Relocation;
use crate::runtime::launch::interface::{Form, Resource};
use crate::runtime::{Code, Surroundings, WorkerProgram};
use crate::scene::{self, Scene};
use crate::view::{Inset, View, perception};

/// The name of the variant that says what is right.
pub const REFERENCE: &str = "reference";

/// The frame of a smoke test, and of the first call of a file that has been saved.
pub const SMALL_AND_ODD: Size = Size { width: 83, height: 51 };
/// A frame's twin shows a little less of it, and must not break a limit for that alone.
const TWIN_LEEWAY: f64 = 1.25;

/// The length of one axis of an input.
#[derive(Clone, Copy, Debug)]
pub enum Axis {
    /// Any length, but the same in every input that uses this name.
    Named(&'static str),
    Fixed(usize),
    Any,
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

    pub fn is_image(&self) -> bool {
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
                        Axis::Any => length,
                    };
        }
        if fits {
            return Ok(());
        }
        let dtypes: Vec<String> = self.dtypes.iter().map(DType::to_string).collect();
        let axes = self.axes.iter().map(|axis| match *axis {
            Axis::Named(name) => lengths.get(name).map_or(name.into(), |length| format!("{name} {length}")),
            Axis::Fixed(length) => length.to_string(),
            Axis::Any => "any".into(),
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
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Promise<'a> {
    /// Nothing: its errors are only measured.
    None,
    Exact,
    Rounding,
    /// One of the experiment's approximate bounds; its widest for a name that it does not know.
    Approximate(&'a str),
    /// The variant's own limits.
    Within(Limits),
    /// That approximate bound, or else the user's budget.
    Budgeted(&'a str, Limits),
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

    /// Which of those are real numbers, and not counts.
    fn real_constants(&self) -> &'static [&'static str] {
        &[]
    }

    /// The files outside its project that its manifest names.
    fn files_beyond_reach(&self) -> &[PathBuf] {
        &[]
    }

    /// How many bytes before and after each input may be read, where the job's real buffers are padded.
    fn padding(&self, _task: &Task) -> Result<BTreeMap<String, usize>> {
        Ok(BTreeMap::new())
    }

    /// What makes inputs from other inputs, in the order in which it must run.
    fn makers(&self) -> &[Maker] {
        &[]
    }

    /// The type and shape of what a maker is to make.
    fn to_make(&self, name: &str, _job: &Job) -> Result<OutputSpec> {
        Err(failed!("nothing makes `{name}`"))
    }

    /// The least size from `size` up that it takes.
    fn size_from(&self, size: Size) -> Size {
        size
    }

    /// The same job on other content, or nothing if rolling its inputs round will do. What makers
    /// have made is left out, to be made again.
    fn moved(&self, _job: &Job, _shift: usize) -> Option<Job> {
        None
    }

    /// Whether each array's own width, height and length are constants.
    fn names_extents(&self) -> bool {
        false
    }

    /// How many of its first views may be pictures of different outputs.
    fn pictures(&self) -> usize {
        1
    }

    fn compare(&self, job: &Job, got: &Outputs, want: &Outputs, promise: Promise) -> Result<Accuracy>;

    /// About the largest error that a promise allows anywhere, if it is a number.
    fn tolerance(&self, _job: &Job, _want: &Outputs, _promise: Promise) -> Option<f64> {
        None
    }

    /// The view at `index` of the experiment's list.
    fn view(&self, index: usize, job: &Job, got: &Outputs, want: &Outputs) -> Result<View>;

    /// Awkward inputs, among them a witness against every flawed variant.
    fn cases(&self, seed: u64) -> Vec<Case>;

    /// Values of the parameters that `check` tries besides its cases' own.
    fn settings(&self, _seed: u64) -> Vec<Params> {
        Vec::new()
    }

    fn limits_from(&self) -> LimitsFrom {
        LimitsFrom::Budget
    }

    /// Roughly how many inner steps the reference takes, to tell whether it can run live.
    fn reference_steps(&self, job: &Job) -> usize;

    /// The arithmetic operations that the definition takes for a task, with a multiply-add as two.
    fn operations(&self, _task: &Task) -> Result<Option<f64>> {
        Ok(None)
    }

    fn inset(&self, _job: &Job, _at: [usize; 2]) -> Option<Inset> {
        None
    }

    /// Whether a segmentation model's mask would be used with these parameters.
    fn wants_mask(&self, _params: &Params, _has_true_mask: bool) -> bool {
        false
    }
}

/// A race that answers one question, and a step of the tour.
#[derive(Clone, Debug)]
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
    /// For each variant, a part of each line of its source that matters. A question without is about accuracy.
    pub lines: &'static [&'static str],
}

impl Question {
    pub const BLANK: Self = Self {
        text: "",
        folklore: "",
        expected: None,
        variants: &[],
        set: &[],
        scene: None,
        round_trip: false,
        normalise: false,
        lines: &[],
    };
}

/// A job, with the variants that do it.
#[derive(Clone)]
pub struct Experiment {
    pub name: String,
    pub title: String,
    /// What its kernels do, in a line.
    pub about: String,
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
    /// Whether the user has agreed to all that the manifest names, native code included.
    pub is_trusted: bool,
    pub workers: WorkerProgram,
    pub definition: Arc<dyn Definition>,
}

impl Experiment {
    pub fn variant(&self, name: &str) -> Result<&Variant> {
        let known = self.variants.iter().map(Variant::name);
        let found = self.variants.iter().find(|variant| variant.name == name);
        found.ok_or_else(|| Error::unknown(&format!("{} variant", self.name), name, known))
    }

    /// The specs that were `named`, or else the names of all its variants but the reference.
    pub(crate) fn specs_or_all(&self, named: &[String]) -> Vec<String> {
        let all = self.variants.iter().map(|variant| variant.name.clone()).filter(|name| name != REFERENCE);
        if named.is_empty() { all.collect() } else { named.to_vec() }
    }

    /// What a variant's file is read with, in another revision of its project if there is a `relocation`.
    pub(crate) fn surroundings(&self, relocation: Option<&Relocation>) -> Surroundings {
        Surroundings {
            common: self.common,
            reach: None,
            relocation: relocation.cloned(),
            workers: self.workers.clone(),
        }
    }

    /// Whether any of these variants of its own is a shader.
    pub fn needs_the_adapter(&self, specs: &[String]) -> bool {
        specs.iter().any(|name| self.variant(name).is_ok_and(|variant| variant.runtime.uses_the_adapter()))
    }

    /// The files that its manifest names, and that wait for the user's permission.
    pub fn withheld_files(&self) -> impl Iterator<Item = &PathBuf> {
        self.guarded_files().filter(|_| !self.is_trusted)
    }

    /// The files that its manifest names, and that need the user's permission: native code, and whatever
    /// lies beyond its reach.
    pub fn guarded_files(&self) -> impl Iterator<Item = &PathBuf> {
        let makers = self.definition.makers().iter().map(|maker| &maker.variant);
        let native = self.variants.iter().chain(makers).filter(|variant| variant.runtime.needs_permission());
        native.filter_map(|variant| variant.file.as_ref()).chain(self.definition.files_beyond_reach())
    }

    /// Whether a kernel is likely to be for this job: it calls an array by its name here, or the job is
    /// the user's and has as many inputs and outputs.
    pub fn seems_meant_for(&self, code: &dyn Code) -> bool {
        let Some(interface) = code.interface() else { return true };
        let arrays = || {
            interface
                .resources
                .iter()
                .filter(|resource| resource.form != Form::Sampler && !resource.is_scratch)
        };
        let written = arrays().filter(|resource| resource.is_written).count();
        let is_input = |resource: &Resource| self.input(&resource.name).is_ok();
        match self.file {
            Some(_) => {
                arrays().any(is_input)
                    || (written == self.views.len() && arrays().count() - written <= self.inputs.len())
            }
            None => arrays().any(is_input),
        }
    }

    /// What finds it again: its name, or the path of a user's.
    pub fn address(&self) -> String {
        self.file.as_ref().map_or_else(|| self.name.clone(), |file| file.display().to_string())
    }

    /// An index into the colour series that stays with a listed variant. The opening race gets the first,
    /// which differ most. Files and variants with options take in turn those that their `race` leaves free.
    pub fn colour_of<'a>(&self, spec: &str, race: impl Iterator<Item = &'a String> + Clone) -> usize {
        let listed = |spec: &str| {
            let names =
                self.variants.iter().cycle().skip(1).take(self.variants.len()).map(|variant| &variant.name);
            self.race
                .iter()
                .chain(names.filter(|name| !self.race.contains(name)))
                .position(|name| name == spec)
        };
        listed(spec).unwrap_or_else(|| {
            let earlier =
                race.clone().take_while(|other| *other != spec).filter(|other| listed(other).is_none());
            let mut free = (0..).filter(|&colour| race.clone().all(|other| listed(other) != Some(colour)));
            free.nth(earlier.count()).unwrap_or(0)
        })
    }

    pub fn input(&self, name: &str) -> Result<&InputSpec> {
        let found = self.inputs.iter().find(|input| input.name == name);
        found.ok_or_else(|| Error::unknown("input", name, self.inputs.iter().map(|input| &input.name)))
    }

    /// What `check` and `bench` hold a variant to. A flawed one is held to what it should have met.
    pub fn promise<'a>(&self, variant: &'a Variant) -> Promise<'a> {
        match if variant.fidelity == Fidelity::Flawed { self.strictest } else { variant.fidelity } {
            _ if !variant.listing.accept.is_empty() => Promise::Within(variant.listing.accept),
            Fidelity::Approximate
                if !variant.policy.is_checked
                    && !variant.budget.is_empty()
                    && self.definition.limits_from() == LimitsFrom::Budget =>
            {
                Promise::Budgeted(&variant.declared.bound, variant.budget)
            }
            Fidelity::Approximate => Promise::Approximate(&variant.declared.bound),
            Fidelity::Rounding => Promise::Rounding,
            _ => Promise::Exact,
        }
    }

    /// The task for a frame, with some inputs replaced by the user's own.
    pub fn task_for(&self, frame: &Frame, params: &Params, own: &[(String, Arc<Array>)]) -> Result<Task> {
        let mut job = self.definition.prepare(frame, &params.resolve(&self.params)?)?;
        let own_images = own.iter().filter(|(name, _)| self.input(name).is_ok_and(InputSpec::is_image));
        job.bits = own_images.map(|(_, array)| array.used_bits()).min().unwrap_or(frame.picture.used_bits());
        for (name, array) in own {
            self.input(name)?;
            job = job.with(name, Arc::clone(array));
            // What was known about the frame says nothing about this array.
            job.context.clear();
            job.given.push(name.clone());
            job.note = Some("the user's own input arrays".into());
        }
        self.task(job)
    }

    /// A small frame of odd size, at the default parameters.
    pub fn small_task(&self) -> Result<Task> {
        self.scene_task(SMALL_AND_ODD, &Params::default())
    }

    /// A small picture of the default scene. It is nearly all edges, so no limit on a whole frame's errors applies.
    pub(crate) fn scene_task(&self, size: Size, params: &Params) -> Result<Task> {
        let frame = Scene::new(scene::DEFAULT, self.definition.size_from(size))?.frame(1);
        let mut task = self.task_for(&frame, params, &[])?;
        task.job.leeway = Leeway::Unlimited;
        Ok(task)
    }

    /// The one door for jobs: whatever passes it is safe to hand to a kernel.
    pub fn task(&self, mut job: Job) -> Result<Task> {
        job.params = job.params.resolve(&self.params)?;
        job.inputs.append(&mut job.withheld);
        let mut lengths = BTreeMap::from([("width", job.size.width), ("height", job.size.height)]);
        for input in &self.inputs {
            let maker = self.definition.makers().iter().find(|maker| maker.name == input.name);
            if let Some(maker) = maker.filter(|_| !job.inputs.contains_key(&input.name)) {
                let mut above = job.clone();
                above.inputs.retain(|name, _| maker.above.contains(name));
                let output = self.definition.to_make(&maker.name, &above)?;
                let made = maker.make(self, &self.with_constants(above, vec![output], &lengths))?;
                job = job.with(&maker.name, made);
                job.made.push(maker.name.clone());
            }
            input.admit(job.input(&input.name)?, &mut lengths)?;
        }
        let job = self.definition.admit(job)?;
        let outputs = self.definition.outputs(&job)?;
        let mut task = self.with_constants(job, outputs, &lengths);
        task.job.padding = self.definition.padding(&task)?;
        Ok(task)
    }

    fn with_constants(
        &self,
        mut job: Job,
        outputs: Vec<OutputSpec>,
        lengths: &BTreeMap<&str, usize>,
    ) -> Task {
        let mut constants = BTreeMap::new();
        if self.definition.names_extents() {
            let inputs = job.inputs.iter().map(|(name, array)| (name, array.shape()));
            let arrays = inputs.chain(outputs.iter().map(|spec| (&spec.name, &spec.shape[..])));
            constants.extend(arrays.flat_map(|(name, shape)| extents(name, shape)));
        }
        constants.extend(numbers(&self.params, &job.params));
        constants.extend(lengths.iter().map(|(&name, &length)| (name.into(), length as f64)));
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
        let reals = self.params.iter().filter(|spec| is_real(spec)).map(|spec| &spec.name[..]);
        job.real_constants =
            reals.chain(self.definition.real_constants().iter().copied()).map(Into::into).collect();
        Task { job, outputs, constants }
    }

    /// A task of like content: every input is rolled round by `shift` rows, and an image by as many columns.
    pub fn shifted(&self, task: &Task, shift: usize) -> Result<Task> {
        let mut task = task.clone();
        if let Leeway::Times(factor) = &mut task.job.leeway {
            *factor *= TWIN_LEEWAY;
        }
        if let Some(job) = self.definition.moved(&task.job, shift) {
            return self.task(job);
        }
        for (name, array) in &mut task.job.inputs {
            let is_image = self.input(name).is_ok_and(InputSpec::is_image);
            let pixel: usize = array.shape().iter().skip(2).product();
            *array = Arc::new(array.rolled(shift, if is_image { shift * pixel } else { 0 }));
        }
        Ok(task)
    }

    /// Adds SSIM and FLIP, which take as long as many calls of most kernels.
    pub fn perceive(
        &self,
        accuracy: &mut Accuracy,
        task: &Task,
        got: &Outputs,
        want: &Outputs,
    ) -> Result<()> {
        for index in 0..self.definition.pictures() {
            let [got, want] =
                [got, want].map(|outputs| self.definition.view(index, &task.job, outputs, want));
            perception::add_to(accuracy, &got?.values, &want?.values);
        }
        Ok(())
    }

    /// How some outputs differ from the reference's, and whether that keeps the promise.
    pub fn compare(&self, task: &Task, got: &Outputs, want: &Outputs, promise: Promise) -> Result<Accuracy> {
        for spec in task.outputs.iter().filter(|spec| spec.most_rows.is_none()) {
            if got.array(&spec.name)?.shape() != spec.shape {
                return Err(failed!("it changed the shape of `{}`", spec.name));
            }
        }
        let mut accuracy = match promise {
            Promise::Budgeted(bound, budget) => self.compare_in_budget(task, [got, want], bound, budget)?,
            _ => self.definition.compare(&task.job, got, want, promise)?,
        };
        if let Some((name, _)) =
            got.arrays.iter().find(|(_, array)| !accuracy.passed && array.is_all_poison())
        {
            accuracy.violation = Some(format!("it wrote nothing to `{name}`"));
        }
        Ok(accuracy)
    }

    /// A list that has lost rows is inside no budget.
    fn compare_in_budget(
        &self,
        task: &Task,
        [got, want]: [&Outputs; 2],
        bound: &str,
        budget: Limits,
    ) -> Result<Accuracy> {
        let within_bound = self.definition.compare(&task.job, got, want, Promise::Approximate(bound))?;
        if within_bound.passed || task.list().is_some() {
            return Ok(within_bound);
        }
        let mut accuracy = Accuracy { passed: true, violation: None, ..within_bound };
        for OutputSpec { name, .. } in &task.outputs {
            let layer = |outputs| self.definition.view(0, &task.job, outputs, want).map(|view| view.values);
            let held = Held { limits: &[budget], whose: "the budget", job: &task.job };
            held.judge(&mut accuracy, (name, [got.array(name)?, want.array(name)?]), || {
                Ok([layer(got)?, layer(want)?])
            })?;
            if !accuracy.passed {
                break;
            }
        }
        Ok(accuracy)
    }
}

/// Each parameter as a constant.
pub fn numbers(specs: &[ParamSpec], params: &Params) -> impl Iterator<Item = (String, f64)> {
    specs.iter().map(|spec| (spec.name.clone(), as_number(spec, params)))
}

/// `NAME_length`, the number of its elements, and for more than one axis `NAME_height` and `NAME_width`.
pub fn extents(name: &str, shape: &[usize]) -> impl Iterator<Item = (String, f64)> {
    let sides = ["height", "width"].into_iter().zip(shape.iter().copied()).filter(|_| shape.len() > 1);
    sides
        .chain([("length", shape.iter().product())])
        .map(move |(word, count)| (format!("{name}_{word}"), count as f64))
}

fn is_real(spec: &ParamSpec) -> bool {
    match &spec.kind {
        ParamKind::Choice { choices } => {
            choices.iter().any(|choice| choice.contains('.') && choice.parse::<f64>().is_ok())
        }
        kind => matches!(kind, ParamKind::Real { .. }),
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

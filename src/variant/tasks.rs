//! Turns a frame or a job into a task that a kernel can be given.
//!
//! A job holds inputs and parameters. A task adds the shapes of the outputs, and the constants that shaders and
//! native code ask for by name. On the way, missing inputs are made and every input's type and shape is checked.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Experiment;
use crate::data::{Array, Frame, Job, Leeway, OutputSpec, ParamKind, ParamSpec, Params, Size, Task};
use crate::error::Result;
use crate::scene::{self, Scene};

/// The frame of a smoke test, and of the first call of a file that has been saved.
pub const SMALL_AND_ODD: Size = Size { width: 83, height: 51 };
/// A shifted frame shows a little less of the picture. Its limits are this much wider, so that it does not
/// fail for that alone.
const TWIN_LEEWAY: f64 = 1.25;

impl Experiment {
    /// The task for a frame, with some inputs replaced by the `given` arrays.
    pub fn task_for(&self, frame: &Frame, params: &Params, given: &[(String, Arc<Array>)]) -> Result<Task> {
        let files: Vec<&str> = frame
            .name
            .iter()
            .chain(frame.partners.iter().map(|partner| &partner.file))
            .map(|name| &name[..])
            .collect();
        let task = self.job_for(frame, params, given).and_then(|job| self.task(job));
        task.map_err(|cause| if files.is_empty() { cause } else { cause.about(&files.join(" with ")) })
    }

    fn job_for(&self, frame: &Frame, params: &Params, given: &[(String, Arc<Array>)]) -> Result<Job> {
        let mut job = self.definition.prepare(frame, &params.resolve(&self.params)?)?;
        let images = frame.arrays.iter().chain(given).filter(|(name, _)| self.is_an_image(name));
        job.frame = frame.index;
        job.bits = images
            .map(|(_, array)| array.used_bits())
            .min()
            .unwrap_or(frame.picture.used_bits().min(job.bits));
        for (name, array) in frame.arrays.iter().chain(given) {
            self.input(name)?;
            job = job.with(name, Arc::clone(array));
            // What was known about the frame says nothing about this array.
            job.context.clear();
            job.given.push(name.clone());
            job.note = (!given.is_empty()).then(|| "the user's own input arrays".into());
        }
        Ok(job)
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

    /// Checks and completes a job. Every job must come through here before a kernel is given it.
    pub fn task(&self, mut job: Job) -> Result<Task> {
        job.params = job.params.resolve(&self.params)?;
        job.inputs.append(&mut job.withheld);
        let mut lengths = BTreeMap::from([("width", job.size.width), ("height", job.size.height)]);
        for input in &self.inputs {
            let maker = self.definition.makers().iter().find(|maker| maker.name == input.name);
            if let Some(maker) = maker
                && !job.inputs.contains_key(&input.name)
            {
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

    /// Where two constants have the same name, the later one wins.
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
        for (name, array) in &job.inputs {
            constants.insert(format!("{name}_stride"), array.stride() as f64);
        }
        for list in outputs.iter().filter(|spec| spec.most_rows.is_some()) {
            constants.insert("capacity".into(), list.shape[0] as f64);
        }
        for (name, value) in self.definition.constants(&job) {
            constants.insert(name.into(), value);
        }
        let reals = self.params.iter().filter(|spec| is_real(spec)).map(|spec| &spec.name[..]);
        job.real_constants =
            reals.chain(self.definition.real_constants().iter().copied()).map(Into::into).collect();
        job.listed = self.inputs.iter().map(|input| input.name.clone()).collect();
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
            let pixel: usize = array.shape().iter().skip(2).product();
            *array = Arc::new(array.rolled(shift, if self.is_an_image(name) { shift * pixel } else { 0 }));
        }
        Ok(task)
    }
}

/// Each parameter as a constant.
pub fn numbers(specs: &[ParamSpec], params: &Params) -> impl Iterator<Item = (String, f64)> {
    specs.iter().map(|spec| (spec.name.clone(), as_number(spec, params)))
}

/// `NAME_length`, the number of its elements, and for more than one axis `NAME_height` and `NAME_width`.
pub fn extents(name: &str, shape: &[usize]) -> impl Iterator<Item = (String, f64)> {
    let mut counts = vec![("length", shape.iter().product())];
    if let [height, width, ..] = *shape {
        counts.extend([("height", height), ("width", width)]);
    }
    counts.into_iter().map(move |(word, count)| (format!("{name}_{word}"), count as f64))
}

pub fn is_real(spec: &ParamSpec) -> bool {
    match &spec.kind {
        ParamKind::Choice { choices } => {
            choices.iter().any(|choice| choice.contains('.') && choice.parse::<f64>().is_ok())
        }
        kind => matches!(kind, ParamKind::Real { .. }),
    }
}

/// A choice that reads as a number is that number, and any other is its place in the list. A colour is packed RGBA.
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

//! A job's inputs and outputs as its manifest states them, and their shapes at a size of frame.

use std::collections::BTreeMap;

use super::inputs::{Input, Origin};
use super::manifest::{Judged, Manifest, OutputEntry, Short, Sides, in_file_order};
use crate::compare::{Limits, peak_of};
use crate::data::{Array, DType, Job, Needs, ParamSpec, Params, PixelKind, Size};
use crate::error::{Result, invalid};
use crate::memory;
use crate::runtime::launch::{Setting, evaluate};
use crate::variant::{Axis, InputSpec, extents, numbers};

const RESERVED: [&str; 4] = ["width", "height", "capacity", "first_group_y"];
/// The largest frame in four channels.
const MAX_ELEMENTS: usize = 4 * Size::MAX_PIXELS;
/// A frame is tried at twice the size until its shapes work out, up to this.
const LARGEST_TRIED: usize = 4096;

pub struct Shape {
    pub kind: PixelKind,
    /// Expressions, without the channels.
    axes: Vec<String>,
    place: String,
}

pub struct Output {
    pub name: String,
    pub shape: Shape,
    pub peak: Option<f64>,
    pub cleared: bool,
    pub tolerance: Option<f64>,
    pub accept: Limits,
    /// So many pixels at each edge are not compared.
    pub margin: usize,
    pub judged: Judged,
}

pub struct Arrays {
    /// In the file's order.
    pub inputs: Vec<Input>,
    /// In the order of their names.
    pub outputs: Vec<Output>,
    pub params: Vec<ParamSpec>,
    /// The input that is the right answer.
    pub truth: Option<String>,
    least: [usize; 2],
    multiple: [usize; 2],
}

pub type Shapes = BTreeMap<String, Vec<usize>>;

impl Arrays {
    pub fn of(manifest: &Manifest) -> Result<Self> {
        vet_names(manifest)?;
        let params = in_file_order(&manifest.params)
            .map(|(key, param)| param.spec(key.get_ref()).map_err(|cause| manifest.mistake(key, cause)));
        let inputs = in_file_order(&manifest.inputs).map(|(key, Short(entry))| {
            let place = manifest.place(key, key.get_ref());
            let padding = entry.padding.as_ref().map(|padding| (place.clone(), padding.terms().join(", ")));
            let origin = Origin::of(key.get_ref(), entry, manifest, place)
                .map_err(|cause| manifest.mistake(key, cause))?;
            Ok(Input { name: key.get_ref().clone(), origin, padding })
        });
        let outputs = manifest.outputs.get_ref().iter().map(|(key, Short(entry))| {
            Output::of(key.get_ref(), entry, manifest.place(key, key.get_ref()))
                .map_err(|cause| manifest.mistake(key, cause))
        });
        let size = manifest.size.as_ref().map(|size| *size.get_ref()).unwrap_or_default();
        let [least, multiple] =
            [size.least, size.multiple].map(|sides| match sides.unwrap_or(Sides::Both(1)) {
                Sides::Both(side) => [side; 2],
                Sides::Each(sides) => sides,
            });
        let is_in_range = least.iter().chain(&multiple).all(|side| (1..=LARGEST_TRIED).contains(side));
        if !is_in_range && let Some(size) = &manifest.size {
            let rule = format!("`least` and `multiple` are from 1 to {LARGEST_TRIED}");
            return Err(manifest.mistake_at(size, "size", rule));
        }
        let mut arrays = Self {
            params: params.collect::<Result<_>>()?,
            inputs: inputs.collect::<Result<_>>()?,
            outputs: outputs.collect::<Result<_>>()?,
            truth: manifest.truth().map(Into::into),
            least,
            multiple,
        };
        if arrays.outputs.is_empty() {
            return Err(manifest.mistake_at(&manifest.outputs, "outputs", "there must be at least one"));
        }
        let shapes = arrays.usual_shapes()?;
        // Ground truth that has not the output's size cannot be the frame.
        let sides = |name: &String| shapes[name].iter().take(2).collect::<Vec<_>>();
        for Input { name, origin, .. } in &mut arrays.inputs {
            if let (Origin::Frame { samples, .. }, [output]) = (&*origin, &arrays.outputs[..])
                && arrays.truth.as_ref() == Some(name)
                && output.shape.rank() == 2
                && sides(name) != sides(&output.name)
            {
                *origin = Origin::Truth { samples: *samples, shape: None };
            }
        }
        Ok(arrays)
    }

    /// The shapes at some size that it takes.
    pub fn usual_shapes(&self) -> Result<Shapes> {
        self.shapes(self.size_from(Size::SMALL), &Params::default(), &Shapes::new())
    }

    /// Every array's shape. An input in `given` keeps its own, unless the frame or the manifest decides it.
    pub fn shapes(&self, size: Size, params: &Params, given: &Shapes) -> Result<Shapes> {
        let mut names: BTreeMap<_, _> = numbers(&self.params, &params.resolve(&self.params)?).collect();
        names.extend([("width".into(), size.width as f64), ("height".into(), size.height as f64)]);
        let mut shapes = Shapes::new();
        for input @ Input { name, origin, .. } in &self.inputs {
            let shape = match origin {
                _ if self.has_its_own_shape(input) && given.contains_key(name) => given[name].clone(),
                Origin::Frame { samples, .. } => samples.usual_shape(size),
                Origin::Fixed(array) => array.shape().into(),
                Origin::Made(shape) | Origin::Truth { shape: Some(shape), .. } => shape.at(&names, size)?,
                Origin::Truth { shape: None, .. } | Origin::Output(_) => continue,
            };
            extents(name, &shape).for_each(|(name, value)| _ = names.entry(name).or_insert(value));
            shapes.insert(name.clone(), shape);
        }
        for output in &self.outputs {
            shapes.insert(output.name.clone(), output.shape_at(&names, size)?);
        }
        for Input { name, origin, .. } in &self.inputs {
            let shape = match origin {
                Origin::Truth { samples, shape: None } => {
                    samples.kind.shape(&shapes[&self.outputs[0].name][..2])
                }
                Origin::Output(output) => shapes[output].clone(),
                _ => continue,
            };
            shapes.insert(name.clone(), shape);
        }
        Ok(shapes)
    }

    /// Whether its file decides its shape: a fixed array, chroma, or ground truth that gives the output its size.
    fn has_its_own_shape(&self, Input { name, origin, .. }: &Input) -> bool {
        let sizes_an_output = || {
            let mut axes = self.outputs.iter().flat_map(|output| &output.shape.axes);
            axes.any(|axis| axis.contains(&format!("{name}_width")))
        };
        match origin {
            Origin::Fixed(_) => true,
            Origin::Frame { samples, .. } => {
                samples.is_chroma() || (self.truth.as_ref() == Some(name) && sizes_an_output())
            }
            _ => false,
        }
    }

    /// Whether this is ground truth that only a second source can give: it has another size than the frame, or
    /// would be the very array that the variants get.
    pub fn must_be_given(&self, input: &Input) -> bool {
        let is_frame = |other: &Input| matches!(other.origin, Origin::Frame { is_previous: false, .. });
        let is_twin = |other: &Input| {
            other.name != input.name && is_frame(other) && other.origin.samples() == input.origin.samples()
        };
        self.truth.as_ref() == Some(&input.name)
            && (matches!(input.origin, Origin::Truth { .. })
                || (is_frame(input) && self.inputs.iter().any(is_twin)))
    }

    /// An input's type and channels. A fixed array's last axis does not count as channels.
    pub fn kind_of(&self, input: &Input) -> PixelKind {
        match &input.origin {
            Origin::Frame { samples, .. } | Origin::Truth { samples, .. } => samples.kind,
            Origin::Fixed(array) => PixelKind { dtype: array.dtype(), channels: 1 },
            Origin::Made(shape) => shape.kind,
            Origin::Output(name) => self.shape_of_output(name).kind,
        }
    }

    fn shape_of_output(&self, name: &str) -> &Shape {
        &self.outputs.iter().find(|output| output.name == name).expect("the manifest was vetted").shape
    }

    pub fn needs(&self) -> Needs {
        let mut components = self.inputs.iter().filter_map(|input| Some(input.origin.samples()?.component));
        Needs {
            colour: components.clone().any(|component| component.is_none()),
            planes: components.any(|component| component.is_some()),
            previous: self
                .inputs
                .iter()
                .any(|input| matches!(input.origin, Origin::Frame { is_previous: true, .. })),
        }
    }

    /// The least size from `size` up that it takes.
    pub fn size_from(&self, size: Size) -> Size {
        let allowed = |[width, height]: [usize; 2]| {
            let side = |wanted: usize, axis: usize| {
                wanted.max(self.least[axis]).next_multiple_of(self.multiple[axis])
            };
            Size { width: side(width, 0), height: side(height, 1) }
        };
        let doubled = std::iter::successors(Some([size.width, size.height]), |sides| {
            let can_grow = sides.iter().any(|&side| side < LARGEST_TRIED);
            can_grow.then(|| sides.map(|side| (2 * side).min(LARGEST_TRIED)))
        });
        let works = |size: &Size| self.shapes(*size, &Params::default(), &Shapes::new()).is_ok();
        doubled.map(allowed).find(works).unwrap_or_else(|| allowed([size.width, size.height]))
    }

    /// As much of a frame as it takes.
    pub fn size_within(&self, frame: Size) -> Result<Size> {
        let size = Size {
            width: frame.width / self.multiple[0] * self.multiple[0],
            height: frame.height / self.multiple[1] * self.multiple[1],
        };
        if size.width < self.least[0] || size.height < self.least[1] {
            let least = self.size_from(Size { width: 1, height: 1 });
            return Err(invalid!(
                "this experiment takes frames of at least {least}, and this one is {frame}; give a larger --size"
            ));
        }
        Ok(size)
    }

    pub fn input_specs(&self) -> Vec<InputSpec> {
        let spec = |input @ Input { name, origin, .. }: &Input| {
            let PixelKind { dtype, channels } = self.kind_of(input);
            let of_shape = |shape: &Shape| (shape.rank(), shape.axes == frame_axes());
            let (rank, is_frame_sized) = match origin {
                Origin::Frame { .. } => (2, !self.has_its_own_shape(input)),
                Origin::Truth { .. } => (2, false),
                Origin::Fixed(array) => (array.shape().len(), false),
                Origin::Made(shape) => of_shape(shape),
                Origin::Output(output) => of_shape(self.shape_of_output(output)),
            };
            let spec = if is_frame_sized {
                InputSpec::image(name, &[dtype], channels)
            } else {
                InputSpec::new(name, &[dtype], &vec![Axis::Any; rank + usize::from(channels > 1)])
            };
            let takes_a_source =
                matches!(origin, Origin::Frame { is_previous: false, .. } | Origin::Truth { .. });
            InputSpec { takes_a_source, must_be_given: self.must_be_given(input), ..spec }
        };
        self.inputs.iter().map(spec).collect()
    }
}

fn vet_names(manifest: &Manifest) -> Result<()> {
    let mut seen = Vec::new();
    for key in manifest.inputs.keys().chain(manifest.outputs.get_ref().keys()).chain(manifest.params.keys()) {
        if !is_name(key.get_ref()) || seen.contains(&key.get_ref()) {
            let rule = format!(
                "a name is letters, digits and _, is used once, and is none of {}",
                RESERVED.join(", ")
            );
            return Err(manifest.mistake(key, rule));
        }
        seen.push(key.get_ref());
    }
    Ok(())
}

pub fn is_name(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphabetic())
        && text.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
        && !RESERVED.contains(&text)
}

fn frame_axes() -> Vec<String> {
    vec!["height".into(), "width".into()]
}

impl Shape {
    pub fn of(kind: &str, axes: Option<&Setting>, place: String) -> Result<Self> {
        let axes = axes.map_or_else(frame_axes, Setting::terms);
        if !(1..=3).contains(&axes.len()) {
            return Err(invalid!(
                "a shape has one to three axes, as in [\"height / 2\", \"width / 2\"]; the type adds the channels"
            ));
        }
        Ok(Self { kind: kind.parse()?, axes, place })
    }

    /// How many axes it has besides its channels.
    pub fn rank(&self) -> usize {
        self.axes.len()
    }

    fn at(&self, names: &BTreeMap<String, f64>, size: Size) -> Result<Vec<usize>> {
        let place = &self.place;
        let axis = |expression: &String| match evaluate(expression, names) {
            Ok(0) => Err(invalid!(
                "{place}: `{expression}` is 0 for a frame of {size}; every axis needs at least 1"
            )),
            Ok(length) => Ok(length as usize),
            Err(cause) => Err(invalid!("{place}: {cause}")),
        };
        let shape = self.kind.shape(&self.axes.iter().map(axis).collect::<Result<Vec<_>>>()?);
        let elements = shape.iter().copied().fold(1, usize::saturating_mul);
        if elements > MAX_ELEMENTS {
            return Err(invalid!(
                "{place}: its shape is {shape:?} for a frame of {size}, over the limit of {} million elements; make it smaller",
                MAX_ELEMENTS / 1_000_000
            ));
        }
        memory::require(elements * self.kind.dtype.size()).map(|()| shape)
    }
}

impl Output {
    fn of(name: &str, entry: &OutputEntry, place: String) -> Result<Self> {
        let OutputEntry { peak, cleared, tolerance, .. } = *entry;
        if peak.is_some_and(|peak| !(peak > 0.0 && peak.is_finite())) {
            return Err(invalid!("its peak must be above zero"));
        }
        if tolerance.is_some_and(|tolerance| !(0.0..f64::INFINITY).contains(&tolerance)) {
            return Err(invalid!("a tolerance is a finite number, zero or more"));
        }
        let output = Self {
            name: name.into(),
            shape: Shape::of(&entry.kind, entry.shape.as_ref(), place)?,
            peak,
            cleared,
            tolerance,
            accept: entry.accept.vetted()?,
            margin: entry.margin,
            judged: entry.judge,
        };
        if output.accept.are_perceptual() && !output.is_image() {
            return Err(invalid!("only an image has an SSIM or a FLIP; use max_error or psnr"));
        }
        if output.margin > 0 && output.shape.rank() != 2 {
            return Err(invalid!("only an image of two axes has a margin"));
        }
        if output.judged == Judged::Luma && (output.shape.rank() != 2 || output.shape.kind.channels < 3) {
            return Err(invalid!("only an rgb- or rgba- image can be judged on its luma"));
        }
        Ok(output)
    }

    /// Fails if its margin would leave nothing to compare.
    fn shape_at(&self, names: &BTreeMap<String, f64>, size: Size) -> Result<Vec<usize>> {
        let shape = self.shape.at(names, size)?;
        if self.margin > 0 && shape[0].min(shape[1]) <= self.margin.saturating_mul(2) {
            let place = &self.shape.place;
            return Err(invalid!(
                "{place}: a margin of {} leaves nothing of its {}×{}",
                self.margin,
                shape[1],
                shape[0]
            ));
        }
        Ok(shape)
    }

    pub fn is_image(&self) -> bool {
        self.shape.rank() > 1
    }

    /// White, and PSNR's full scale. A vector's is its greatest right value.
    pub fn peak(&self, job: &Job, want: &Array) -> f64 {
        if let Some(peak) = self.peak {
            return peak;
        }
        if !self.is_image() {
            let greatest = want.numbers().map(f64::abs).filter(|value| value.is_finite()).fold(0.0, f64::max);
            return if greatest > 0.0 { greatest } else { 1.0 };
        }
        let is_deep_image = |array: &Array| array.dtype() == DType::U16 && array.shape().len() > 1;
        match self.shape.kind.dtype {
            DType::F16 | DType::F32 => peak_of(want, 1.0, job.bits),
            DType::U16 if job.all_inputs().any(|(_, array)| is_deep_image(array)) => {
                peak_of(want, 65_535.0, job.bits)
            }
            // Nothing but its own values tells how deep it is.
            DType::U16 => f64::from((1u32 << want.used_bits()) - 1),
            DType::U8 | DType::U32 | DType::I32 => peak_of(want, 255.0, job.bits),
        }
    }
}

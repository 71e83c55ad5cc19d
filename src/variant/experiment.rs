//! An experiment: a job, the variants that do it, and the questions that their races answer.
//!
//! Its methods that make tasks are in `tasks.rs`, and those that judge outputs are in `promise.rs`.

use std::path::PathBuf;
use std::sync::Arc;

use super::{Definition, InputSpec, Variant, VariantSpec};
use crate::compare::Fidelity;
use crate::data::{Needs, ParamSpec};
use crate::error::{Error, Result};
use crate::files;
use crate::project::Relocation;
use crate::runtime::launch::interface::Form;
use crate::runtime::{Code, Surroundings, WorkerProgram};

/// The name of the variant that says what is right.
pub const REFERENCE: &str = "reference";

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
    /// Whether it is in the short tour, and not in the long one.
    pub is_highlight: bool,
    /// What goes wrong is in a few places, which a wipe could hide, so both outputs are shown whole.
    pub is_side_by_side: bool,
    /// Whether to stretch the greys to the values that occur.
    pub normalise: bool,
    /// For each variant, a part of each source line that matters. A question with no lines is about accuracy.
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
        is_highlight: false,
        is_side_by_side: false,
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
    /// What its inputs take from a frame.
    pub needs: Needs,
    /// Each input that is a variant's own last output, with that output's name.
    pub feedback: Vec<(String, String)>,
    pub params: Vec<ParamSpec>,
    pub views: Vec<String>,
    /// The reference comes first.
    pub variants: Vec<Variant>,
    /// The name under which a manifest lists the reference.
    pub reference_name: String,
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
    /// The text that this was read from.
    pub manifest: Arc<str>,
    /// Whether the user has agreed to all that the manifest names, native code included.
    pub is_trusted: bool,
    pub workers: WorkerProgram,
    pub definition: Arc<dyn Definition>,
}

impl Experiment {
    /// Each experiment goes on to fill in its inputs, its parameters and its words.
    pub(crate) fn new(name: &str, variants: Vec<Variant>, definition: impl Definition + 'static) -> Self {
        Self {
            name: name.into(),
            title: name.into(),
            about: String::new(),
            inputs: Vec::new(),
            needs: Needs::COLOUR,
            feedback: Vec::new(),
            params: Vec::new(),
            views: Vec::new(),
            variants,
            reference_name: REFERENCE.into(),
            strictest: Fidelity::Exact,
            race: Vec::new(),
            stand_in: "cpu-threads".into(),
            questions: Vec::new(),
            common: "",
            file: None,
            manifest: Arc::default(),
            is_trusted: false,
            workers: WorkerProgram::default(),
            definition: Arc::new(definition),
        }
    }

    pub fn variant(&self, name: &str) -> Result<&Variant> {
        let known = self.variants.iter().map(Variant::name);
        let found = self.variants.iter().find(|variant| variant.name == name);
        found.ok_or_else(|| Error::unknown(&format!("{} variant", self.name), name, known))
    }

    /// Whether a spec is the reference, by either of its names or by its file.
    pub fn is_the_reference(&self, spec: &str) -> bool {
        let own_file = self.variants.first().filter(|own| own.listing.options.is_empty());
        let own_file = own_file.and_then(|own| own.file.as_deref()).map(files::real_path);
        [REFERENCE, &self.reference_name].contains(&spec)
            || VariantSpec::parse(spec)
                .file()
                .is_some_and(|_| own_file == Some(files::real_path(spec.as_ref())))
    }

    /// Whether every variant must keep state inside, since the reference does and the job feeds nothing back.
    pub(crate) fn leaves_state_to_variants(&self) -> bool {
        self.feedback.is_empty() && self.variants.first().is_some_and(Variant::keeps_state)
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
            build: Default::default(),
        }
    }

    /// Whether any of these specs names a listed variant that runs on the wgpu adapter.
    pub fn needs_the_adapter(&self, specs: &[String]) -> bool {
        specs.iter().any(|name| self.variant(name).is_ok_and(|variant| variant.runtime.uses_the_adapter()))
    }

    /// The files that its manifest names, and that wait for the user's permission.
    pub fn withheld_files(&self) -> impl Iterator<Item = &PathBuf> {
        let withheld = if self.is_trusted { Vec::new() } else { self.guarded_files().collect() };
        withheld.into_iter()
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
        let mut arrays = interface.resources;
        arrays.retain(|resource| resource.form != Form::Sampler && !resource.is_scratch);
        let written = arrays.iter().filter(|array| array.is_written).count();
        let names_an_input = arrays.iter().any(|array| self.input(&array.name).is_ok());
        let counts_match = written == self.views.len() && arrays.len() - written <= self.inputs.len();
        names_an_input || (self.file.is_some() && counts_match)
    }

    /// The text by which a command finds this experiment: its name, or the path of its manifest.
    pub fn address(&self) -> String {
        self.file.as_ref().map_or_else(|| self.name.clone(), |file| file.display().to_string())
    }

    /// An index into the colour series. A listed variant keeps its colour in every race, and those of the opening
    /// race get the first colours, which differ most. Any other spec takes the next colour that `race` leaves free.
    pub fn colour_of<'a>(&self, spec: &str, race: impl Iterator<Item = &'a String> + Clone) -> usize {
        let listed = |spec: &str| {
            let reference_last = self.variants.iter().skip(1).chain(self.variants.first());
            let others = reference_last.map(|variant| &variant.name).filter(|name| !self.race.contains(name));
            self.race.iter().chain(others).position(|name| name == spec)
        };
        if let Some(colour) = listed(spec) {
            return colour;
        }
        let earlier = race.clone().take_while(|other| *other != spec).filter(|other| listed(other).is_none());
        let mut free = (0..).filter(|&colour| race.clone().all(|other| listed(other) != Some(colour)));
        free.nth(earlier.count()).unwrap_or(0)
    }

    pub fn input(&self, name: &str) -> Result<&InputSpec> {
        let found = self.inputs.iter().find(|input| input.name == name);
        found.ok_or_else(|| Error::unknown("input", name, self.inputs.iter().map(|input| &input.name)))
    }

    pub(super) fn is_an_image(&self, input: &str) -> bool {
        self.input(input).is_ok_and(InputSpec::is_image)
    }
}

//! What the user has set up, and the requests that follow from it.

use crate::service::far::place::Place;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::document::{Looks, Step};
use super::opening::ReadyStep;
use crate::compare::{Fidelity, Limits, Metric};
use crate::data::{Params, Size, Value};
use crate::error::Result;
use crate::experiments::Registry;
use crate::live::{Playback, Request};
use crate::service::Setup;
use crate::source::Source;
use crate::variant::{Experiment, Variant, VariantSpec};

const RECENT_SOURCES: usize = 8;
/// Small enough for a software adapter to keep a race moving.
pub const SOFTWARE_SIZE: Size = Size { width: 480, height: 270 };

/// What the Benchmark button and sweeps go by.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct BenchmarkSettings {
    pub budget: Option<(Metric, f64)>,
    pub cold: bool,
}

impl BenchmarkSettings {
    pub fn accept(self) -> Limits {
        self.budget.map_or_else(Limits::default, |(metric, limit)| Limits::default().with(metric, limit))
    }
}

pub struct Session {
    pub registry: Registry,
    /// The registry's, then those of the user's that have been opened.
    pub experiments: Vec<Arc<Experiment>>,
    pub experiment: Arc<Experiment>,
    pub setup: Setup,
    pub looks: Looks,
    pub playback: Playback,
    pub benchmark: BenchmarkSettings,
    pub recent: Vec<Source>,
    pub retries: u64,
    /// Where the race runs. No file holds it, so that none can lead to a machine by itself.
    pub place: Place,
    /// Those that the user has named since the window opened.
    pub places: Vec<Place>,
    pub has_software_adapter: bool,
    /// The names that earlier versions race under. They last only as long as the window.
    earlier_versions: HashSet<String>,
    /// Files that the user has named or allowed since the window opened.
    trusted: HashSet<String>,
    /// What each experiment was left at.
    left_at: HashMap<String, (Vec<String>, Params)>,
    pub request: Request,
}

/// The variant whose difference is most worth seeing: one that gives up accuracy, or else the last that is not the reference.
pub fn most_telling(experiment: &Experiment, variants: &[String]) -> usize {
    let is_inexact = |name: &String| {
        let fidelity = experiment.variant(name).map(|variant| variant.fidelity);
        matches!(fidelity, Ok(Fidelity::Flawed | Fidelity::Approximate))
    };
    let last = || variants.iter().rposition(|spec| !experiment.is_the_reference(spec));
    variants.iter().position(is_inexact).or_else(last).unwrap_or(0)
}

impl Session {
    pub fn new(registry: Registry) -> Self {
        let experiment = Arc::clone(&registry.experiments()[0]);
        let setup =
            Setup { experiment: experiment.address(), variants: experiment.race.clone(), ..Setup::default() };
        let playback = Playback::default();
        let request = Request {
            generation: 0,
            retries: 0,
            place: Place::Local,
            experiment: Arc::clone(&experiment),
            setup: setup.clone(),
            view: 0,
            accept: Limits::default(),
            playback,
        };
        Self {
            experiments: registry.experiments().to_vec(),
            registry,
            experiment,
            setup,
            looks: Looks::default(),
            playback,
            benchmark: BenchmarkSettings::default(),
            recent: Vec::new(),
            retries: 0,
            place: Place::Local,
            places: Vec::new(),
            has_software_adapter: false,
            earlier_versions: HashSet::new(),
            trusted: HashSet::new(),
            left_at: HashMap::new(),
            request,
        }
    }

    /// Brings the request up to date, and tells whether it changed.
    pub fn revise_request(&mut self) -> bool {
        self.looks.output = self.looks.output.min(self.experiment.views.len() - 1);
        let variants = self.setup.variants.iter().filter(|spec| !self.is_withheld(spec)).cloned().collect();
        let size = self.setup.size.or(self.is_shrunk().then_some(SOFTWARE_SIZE));
        let setup = Setup { variants, size, ..self.setup.clone() };
        let request = &self.request;
        let is_new = (&setup, self.looks.output, self.retries)
            != (&request.setup, request.view, request.retries)
            || self.place != request.place
            || !Arc::ptr_eq(&self.experiment, &request.experiment);
        let has_changed =
            is_new || (self.playback, self.benchmark.accept()) != (request.playback, request.accept);
        self.request = Request {
            generation: request.generation + u64::from(is_new),
            retries: self.retries,
            place: self.place.clone(),
            experiment: Arc::clone(&self.experiment),
            setup,
            view: self.looks.output,
            accept: self.benchmark.accept(),
            playback: self.playback,
        };
        has_changed
    }

    /// Whether a scene is drawn small, for a software adapter's sake.
    pub fn is_shrunk(&self) -> bool {
        self.has_software_adapter
            && self.setup.size.is_none()
            && matches!(self.setup.source, Source::Scene(_))
            && self.experiment.needs_the_adapter(&self.setup.variants)
    }

    fn is_withheld(&self, spec: &str) -> bool {
        let parsed = VariantSpec::parse(spec);
        (parsed.needs_permission() || parsed.drops_checks_in(&self.experiment)) && !self.trusts(spec)
    }

    /// Whether the user has named it, or allowed it.
    pub fn trusts(&self, spec: &str) -> bool {
        self.registry.allow_native || self.trusted.contains(&VariantSpec::parse(spec).permission())
    }

    /// Native code that a file asked for, and that waits for the user's word.
    pub fn withheld(&self) -> Vec<String> {
        let named = self.setup.variants.iter().filter(|spec| self.is_withheld(spec)).cloned();
        let listed = self.experiment.withheld_files().map(|path| path.display().to_string());
        let mut all: Vec<String> = named.chain(listed.filter(|file| !self.trusted.contains(file))).collect();
        all.dedup();
        all
    }

    pub fn trust(&mut self, specs: &[String]) {
        self.trusted.extend(specs.iter().map(|spec| VariantSpec::parse(spec).permission()));
    }

    pub fn allow_withheld(&mut self) {
        self.trust(&self.setup.variants.clone());
        self.trusted.extend(self.experiment.guarded_files().map(|file| file.display().to_string()));
        if self.experiment.withheld_files().next().is_some() {
            self.adopt(Arc::new(Experiment { is_trusted: true, ..Experiment::clone(&self.experiment) }));
        }
    }

    /// The user has allowed it if they have allowed, or made, each file that needs that.
    fn with_trust(&self, experiment: Arc<Experiment>) -> Arc<Experiment> {
        let is_allowed = |file: &PathBuf| self.trusted.contains(&file.display().to_string());
        if experiment.withheld_files().next().is_some() && experiment.withheld_files().all(is_allowed) {
            return Arc::new(Experiment { is_trusted: true, ..Experiment::clone(&experiment) });
        }
        experiment
    }

    /// Takes in a new version of the manifest on show. Variants that it adds join the race.
    pub fn follow_manifest(&mut self, experiment: Arc<Experiment>) {
        let is_known = |spec: &String| {
            let spec = VariantSpec::parse(spec);
            spec.file().is_some() || experiment.variant(spec.base).is_ok()
        };
        self.setup.variants.retain(is_known);
        for added in
            experiment.variants.iter().filter(|variant| self.experiment.variant(&variant.name).is_err())
        {
            self.looks.selected = self.setup.variants.len();
            self.setup.variants.push(added.name.clone());
        }
        let fits = |name: &String, value: &mut Value| {
            experiment.params.iter().any(|spec| spec.name == *name && spec.parse(&value.to_string()).is_ok())
        };
        self.setup.params.0.retain(fits);
        self.setup.inputs.retain(|name, _| experiment.input(name).is_ok());
        self.adopt(self.with_trust(experiment));
    }

    pub fn is_an_earlier_version(&self, spec: &str) -> bool {
        self.earlier_versions.contains(spec)
    }

    fn adopt(&mut self, experiment: Arc<Experiment>) {
        match self.experiments.iter_mut().find(|known| known.address() == experiment.address()) {
            Some(known) => *known = Arc::clone(&experiment),
            None => self.experiments.push(Arc::clone(&experiment)),
        }
        self.setup.experiment = experiment.address();
        self.experiment = experiment;
    }

    pub fn switch_to(&mut self, experiment: Arc<Experiment>) {
        let left = (std::mem::take(&mut self.setup.variants), std::mem::take(&mut self.setup.params));
        self.left_at.insert(self.experiment.address(), left);
        let earlier = self.left_at.remove(&experiment.address());
        let resumed = earlier.filter(|(_, params)| params.resolve(&experiment.params).is_ok());
        let (variants, params) = resumed.unwrap_or_else(|| (experiment.race.clone(), Params::default()));
        self.setup.variants = variants;
        self.setup.params = params;
        self.setup.inputs.clear();
        self.looks = Looks {
            layout: self.looks.layout,
            selected: most_telling(&experiment, &self.setup.variants),
            ..Looks::default()
        };
        self.adopt(self.with_trust(experiment));
    }

    /// Changes nothing unless the whole step is sound. No file ever turns the camera on.
    pub fn apply(&mut self, ReadyStep { step, experiment, is_own }: &ReadyStep) -> Result<()> {
        let experiment = experiment.clone()?;
        let params = step.race.params.typed(&experiment.params)?;
        let variants =
            if step.race.variants.is_empty() { &experiment.race } else { &step.race.variants }.clone();
        let is_camera_off =
            !is_own && matches!(step.race.source, Source::Camera(_)) && step.race.source != self.setup.source;
        let source = if is_camera_off { Source::default() } else { step.race.source.clone() };
        self.setup = Setup { variants, params, source, frame: 0, ..step.race.clone() };
        self.looks = step.view.clone();
        self.adopt(self.with_trust(experiment));
        self.playback.paused = false;
        self.seek(step.race.frame);
        Ok(())
    }

    pub fn step(&self, frame: usize) -> ReadyStep {
        let mut race = Setup { frame, ..self.setup.clone() };
        race.variants.retain(|spec| !self.earlier_versions.contains(spec));
        let step = Step { race, view: self.looks.clone(), ..Step::default() };
        ReadyStep { step, experiment: Ok(Arc::clone(&self.experiment)), is_own: true }
    }

    pub fn set_source(&mut self, source: Source) {
        if let Source::Path(path) = &source {
            let absolute = Source::Path(std::path::absolute(path).unwrap_or_else(|_| path.clone()));
            self.recent.retain(|known| *known != absolute);
            self.recent.insert(0, absolute);
            self.recent.truncate(RECENT_SOURCES);
        }
        self.retries += u64::from(source == self.setup.source);
        self.setup.source = source;
        self.playback.paused = false;
        self.looks.zoom = Default::default();
    }

    pub fn pause_at(&mut self, frame: usize) {
        self.playback.paused = true;
        self.seek(frame);
    }

    fn seek(&mut self, frame: usize) {
        self.playback.seek = (self.playback.seek.0 + 1, frame);
    }

    /// A file that the user has chosen by hand joins the race, as the selected variant.
    pub fn add_variant_file(&mut self, path: &Path) {
        let spec = std::path::absolute(path).unwrap_or_else(|_| path.into()).display().to_string();
        self.trusted.insert(spec.clone());
        self.setup.variants.retain(|known| *known != spec);
        self.looks.selected = self.setup.variants.len();
        self.setup.variants.push(spec);
    }

    /// An earlier version of a file joins the race, as a variant that no file can change.
    pub fn add_version(&mut self, label: &str, mut variant: Variant) {
        // None of these may make it read as a file or an option.
        let name = label.replace(['.', '@', ',', '/', '\\'], "-");
        variant.name.clone_from(&name);
        variant.file = None;
        variant.listing.recipe = Default::default();
        variant.declared.dependencies.clear();
        let mut experiment = Experiment::clone(&self.experiment);
        experiment.variants.retain(|known| known.name != name);
        experiment.variants.push(variant);
        self.adopt(Arc::new(experiment));
        self.setup.variants.retain(|known| *known != name);
        self.setup.variants.push(name.clone());
        self.earlier_versions.insert(name);
    }

    pub fn toggle(&mut self, spec: &str) {
        let count = self.setup.variants.len();
        self.setup.variants.retain(|known| known != spec);
        if self.setup.variants.len() == count {
            self.setup.variants.push(spec.into());
        }
        self.looks.selected = self.setup.variants.len().saturating_sub(1);
        self.looks.against = None;
        self.looks.rival = None;
    }
}

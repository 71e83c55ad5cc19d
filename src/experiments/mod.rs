//! The built-in experiments, users' experiments, and the registry that holds them.

/// `cpu!(name, Fidelity, kernel, [source files], summary)`
macro_rules! cpu {
    ($name:expr, $fidelity:ident, $kernel:expr, [$($file:literal),+], $summary:expr) => {
        $crate::variant::Variant::cpu($name, $crate::compare::Fidelity::$fidelity, $kernel)
            .code(concat!($(include_str!($file), "\n"),+))
            .summary($summary)
            .built_in()
    };
}

macro_rules! shader_text {
    ($experiment:literal, $name:literal) => {
        include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/shaders/", $experiment, "/", $name, ".wgsl"))
    };
}

/// `gpu!(experiment, name)`: everything else is in the shader's header.
macro_rules! gpu {
    ($experiment:literal, $name:literal) => {
        $crate::experiments::built_in_shader(
            $name,
            shader_text!($experiment, $name),
            shader_text!($experiment, "common"),
        )
    };
}

mod awkward;
pub(crate) mod grade;
pub mod interpolate;
mod mask;
mod matching;
mod motion;
pub(crate) mod stencil;
pub mod user;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::compare::Fidelity;
use crate::data::Params;
use crate::error::{Error, Result, invalid};
use crate::runtime::{WorkerProgram, wgpu};
use crate::variant::{Experiment, Variant, VariantSpec};

fn built_in_shader(name: &str, text: &'static str, common: &'static str) -> Variant {
    Variant::new(name, &wgpu::Wgsl, wgpu::built_in(name, text, common), Fidelity::Exact).built_in()
}

/// The experiments and variants that the window and the commands offer.
#[derive(Clone)]
pub struct Registry {
    experiments: Vec<Arc<Experiment>>,
    /// Whether users' experiments may run the native code that they name.
    pub(crate) allow_native: bool,
    pub(crate) workers: WorkerProgram,
}

impl Registry {
    /// The five experiments that come with the program.
    pub fn built_in() -> Self {
        let all = [
            stencil::experiment,
            interpolate::experiment,
            mask::experiment,
            motion::experiment,
            matching::experiment,
        ];
        Self {
            experiments: all.iter().map(|make| Arc::new(make())).collect(),
            allow_native: false,
            workers: WorkerProgram::default(),
        }
    }

    /// Adds a variant to an experiment. Fails if there is no such experiment, or the name is taken.
    pub fn add_variant(&mut self, experiment: &str, variant: Variant) -> Result<()> {
        let index = self.position(experiment)?;
        let experiment = Arc::make_mut(&mut self.experiments[index]);
        if experiment.variant(variant.name()).is_ok() {
            return Err(invalid!("{} already has a variant `{}`", experiment.name, variant.name()));
        }
        experiment.variants.push(variant);
        Ok(())
    }

    /// Adds an experiment. `manifest` is the text of an `experiment.toml`, in which `kernels` may be
    /// named wherever a file may; those that it does not name are variants too. Files are found from
    /// the current folder. Fails if the manifest has a mistake, or the name is taken.
    ///
    /// ```
    /// use kernelscope::{Cpu, Fidelity, Job, Outputs, Registry, Result, Variant};
    ///
    /// fn count(job: &Job, _: &Cpu, outputs: &mut Outputs) -> Result<()> {
    ///     let (image, bins) = (job.plane::<u8>("image")?, outputs.values_mut::<u32>("bins")?);
    ///     (0..image.height).flat_map(|y| image.row(y)).for_each(|&level| bins[usize::from(level)] += 1);
    ///     Ok(())
    /// }
    ///
    /// let manifest = r#"
    ///     format = 1
    ///     reference = "plain"
    ///     inputs.image = "luma-u8"
    ///     outputs.bins = { type = "u32", shape = [256], cleared = true }
    /// "#;
    /// let mut registry = Registry::built_in();
    /// registry.add_experiment("histogram", manifest, [Variant::cpu("plain", Fidelity::Exact, count)])?;
    /// # Ok::<(), kernelscope::Error>(())
    /// ```
    pub fn add_experiment(
        &mut self,
        name: &str,
        manifest: &str,
        kernels: impl IntoIterator<Item = Variant>,
    ) -> Result<()> {
        if self.position(name).is_ok() {
            return Err(invalid!("there is an experiment `{name}` already"));
        }
        let experiment = user::define(name, manifest, kernels.into_iter().collect())?;
        self.experiments.push(self.with_workers(experiment));
        Ok(())
    }

    /// Lets an experiment that is named by its path run the native code in its manifest, as `--allow-native` does.
    #[must_use]
    pub fn allowing_native_code(self) -> Self {
        Self { allow_native: true, ..self }
    }

    /// Names the program that [`service::run`](crate::service::run) starts to try a shader's file, or to run C,
    /// OpenCL, CUDA or a library. It is `kernelscope` of the same version, and is looked for on the `PATH` by default.
    #[must_use]
    pub fn with_worker_program(mut self, program: impl Into<PathBuf>) -> Self {
        self.workers = WorkerProgram(program.into());
        for experiment in &mut self.experiments {
            Arc::make_mut(experiment).workers = self.workers.clone();
        }
        self
    }

    fn with_workers(&self, experiment: Experiment) -> Arc<Experiment> {
        Arc::new(Experiment { workers: self.workers.clone(), ..experiment })
    }

    #[doc(hidden)]
    pub fn experiments(&self) -> &[Arc<Experiment>] {
        &self.experiments
    }

    /// An experiment by its name, or a user's by the path of its folder or TOML file. `grade` is found by its name
    /// too, though commands that take every experiment leave it out.
    #[doc(hidden)]
    pub fn find(&self, name: &str) -> Result<Arc<Experiment>> {
        match self.position(name) {
            Ok(index) => Ok(Arc::clone(&self.experiments[index])),
            Err(_) if Path::new(name).exists() || name.contains(['/', '\\']) => {
                Ok(self.with_workers(user::load(Path::new(name), self.allow_native)?))
            }
            Err(_) if name == grade::NAME => Ok(self.with_workers(grade::experiment()?)),
            Err(unknown) => Err(invalid!("{unknown}, or give the path of your own")),
        }
    }

    /// The one that is named, or else all that have these variants and parameters.
    pub(crate) fn select(
        &self,
        name: Option<&str>,
        variants: &[String],
        params: &Params,
    ) -> Result<Vec<Arc<Experiment>>> {
        match name {
            Some(name) => Ok(vec![self.find(name)?]),
            None if variants.iter().any(|spec| VariantSpec::parse(spec).file().is_some()) => {
                Err(invalid!("name the experiment that your variant belongs to"))
            }
            None => self.matching(variants, params),
        }
    }

    /// Never empty.
    pub(crate) fn matching(&self, variants: &[String], params: &Params) -> Result<Vec<Arc<Experiment>>> {
        let names = VariantSpec::names_among(variants);
        let fits = |experiment: &&Arc<Experiment>| {
            names.iter().all(|name| experiment.variant(name).is_ok())
                && params.0.keys().all(|name| experiment.params.iter().any(|spec| spec.name == *name))
        };
        let found: Vec<_> = self.experiments.iter().filter(fits).cloned().collect();
        if found.is_empty() {
            let wanted: Vec<&str> =
                names.iter().copied().chain(params.0.keys().map(String::as_str)).collect();
            return Err(invalid!(
                "no experiment has all of {}; `kernelscope list` shows their variants and parameters",
                wanted.join(", ")
            ));
        }
        Ok(found)
    }

    fn position(&self, name: &str) -> Result<usize> {
        let names = || self.experiments.iter().map(|experiment| &experiment.name);
        names().position(|known| known == name).ok_or_else(|| Error::unknown("experiment", name, names()))
    }
}

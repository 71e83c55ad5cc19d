//! One version of a shader, with its options.

use std::sync::{Arc, OnceLock};

use super::kernel::Loaded;
use super::layout::Layout;
use super::program::Program;
use super::shader::require_override;
use super::smoke_test::{SmokeTest, SmokeTester};
use super::source::{Language, Source};
use super::{
    Shader, ShaderOptions, Unchecked, binding, device, dialect, interface, pipeline, strict, translation,
};
use crate::data::Task;
use crate::error::{Error, Result, invalid};
use crate::runtime::launch::interface::Interface;
use crate::runtime::launch::{Recipe, evaluate_real, has_word};
use crate::runtime::{Code, Declared, Host, LoadRequest, LoadedKernel, Surroundings, Translation, hash_of};

#[derive(Clone)]
pub struct ShaderCode {
    /// The variant's own file, then those of its passes.
    shaders: Vec<Arc<Shader>>,
    recipe: Recipe,
    /// A file that cannot be launched as it is may yet be given a recipe.
    program: Result<Arc<Program>>,
    surroundings: Surroundings,
    options: ShaderOptions,
    /// A hang is not risked twice on the same code. Reading the file again gives it a new chance.
    smoke_tested: OnceLock<Result<()>>,
}

impl ShaderCode {
    pub fn new(shader: Shader, surroundings: Surroundings) -> Self {
        Self::of(vec![Arc::new(shader)], Recipe::default(), surroundings)
    }

    fn of(shaders: Vec<Arc<Shader>>, recipe: Recipe, surroundings: Surroundings) -> Self {
        let program = Program::new(shaders.clone(), &recipe).map(Arc::new);
        Self {
            shaders,
            recipe,
            program,
            surroundings,
            options: ShaderOptions::default(),
            smoke_tested: OnceLock::new(),
        }
    }

    fn compiled(&self) -> impl Iterator<Item = &Arc<Shader>> {
        self.shaders.iter().flat_map(Shader::compiled)
    }

    /// Compiles again each file that such a macro could change.
    fn with_macro(&self, name: &str, value: &str) -> Result<Self> {
        let again = |shader: &Arc<Shader>| {
            let mut macros = shader.source.macros.clone();
            if !shader.source.takes_macro(name)
                || macros.insert(name.into(), value.into()).as_deref() == Some(value)
            {
                return Ok(Arc::clone(shader));
            }
            Shader::parse(shader.source.compiled(macros, &self.surroundings)?, self.surroundings.common)
                .map(Arc::new)
        };
        let shaders = self.shaders.iter().map(again).collect::<Result<_>>()?;
        Ok(Self {
            options: self.options.clone(),
            ..Self::of(shaders, self.recipe.clone(), self.surroundings.clone())
        })
    }

    fn with(&self, unchecked: Unchecked) -> Arc<dyn Code> {
        let options = ShaderOptions { unchecked, ..self.options.clone() };
        Arc::new(Self { options, smoke_tested: OnceLock::new(), ..self.clone() })
    }

    fn options_on(&self, host: &Host) -> ShaderOptions {
        let is_freed = self.shaders[0].built_in && host.hardware.unchecked;
        let unchecked = if is_freed { Unchecked::ALL } else { self.options.unchecked };
        ShaderOptions { unchecked, ..self.options.clone() }
    }

    fn bindings(&self, task: &Task) -> Result<Vec<Vec<binding::Binding>>> {
        let program = self.program.clone()?.fitted(task)?;
        binding::bind(&program, task, &pipeline::constants(&program, &self.options, task)?)
    }

    /// What the window shows, and what a fork copies.
    fn text(&self) -> String {
        let of = |Shader { source, .. }: &Shader| match source.language {
            Language::Spirv => format!("// {} words of SPIR-V.\n", source.spirv.as_ref().map_or(0, Vec::len)),
            _ => source.text.clone(),
        };
        match &self.shaders[..] {
            [only] => of(only),
            all => all
                .iter()
                .map(|shader| {
                    format!("// {}\n{}\n", crate::files::file_name(shader.source.path.as_ref()), of(shader))
                })
                .collect(),
        }
    }
}

impl Code for ShaderCode {
    fn declared(&self) -> Declared {
        let Shader { header, source, .. } = &*self.shaders[0];
        let mut content: Vec<u8> = self.shaders.iter().flat_map(|shader| shader.source.bytes()).collect();
        if !self.recipe.is_empty() {
            content.extend(self.recipe.fingerprint());
        }
        let fork_extension = match source.language {
            _ if self.shaders.len() > 1 => None,
            Language::Wgsl => Some("wgsl"),
            Language::Glsl if dialect::is_fragment(source.path.as_ref(), &source.text) => Some("frag"),
            Language::Glsl => Some("comp"),
            Language::Shadertoy | Language::Mpv => Some("glsl"),
            Language::Libretro => Some(if source.path.ends_with(".slang") { "slang" } else { "glsl" }),
            Language::Hlsl => Some("hlsl"),
            Language::Spirv => None,
        };
        Declared {
            summary: header.summary.clone(),
            fidelity: header.fidelity,
            bound: header.bound.clone().unwrap_or_default(),
            threaded: false,
            source: self.text().into(),
            included: if header.uses_common { self.surroundings.common } else { "" },
            fork_extension,
            hash: hash_of(&content),
            tunables: self.shaders.iter().flat_map(|shader| shader.header.tunables.clone()).collect(),
            dependencies: self.shaders.iter().flat_map(|shader| shader.source.includes.clone()).collect(),
            shares_memory: self.compiled().any(|shader| strict::shares_memory(&shader.module)),
            ..Declared::default()
        }
    }

    fn with_recipe(&self, recipe: &Recipe) -> Result<Arc<dyn Code>> {
        let mut shaders = self.shaders.clone();
        for file in recipe.files() {
            if shaders.iter().all(|shader| shader.source.path != file.display().to_string()) {
                let source = Source::read(file, &self.surroundings)?;
                shaders.push(Arc::new(Shader::parse(source, self.surroundings.common)?));
            }
        }
        for pass in &recipe.passes {
            let source =
                &shaders[pass.file_among(shaders.iter().map(|shader| &shader.source.path[..]))].source;
            let is_compiled = |entry: &String| {
                shaders.iter().any(|shader| shader.source.path == source.path && shader.entry(entry).is_ok())
            };
            if source.language == Language::Hlsl
                && pass
                    .entry
                    .as_ref()
                    .is_some_and(|entry| has_word(&source.text, entry) && !is_compiled(entry))
            {
                let further = Source { further_entry: pass.entry.clone(), ..source.clone() };
                let further = further.compiled(source.macros.clone(), &self.surroundings)?;
                shaders.push(Arc::new(Shader::parse(further, self.surroundings.common)?));
            }
        }
        Ok(Arc::new(Self::of(shaders, recipe.clone(), self.surroundings.clone())))
    }

    fn interface(&self) -> Option<Interface> {
        let mut interfaces = self.shaders.iter().map(|shader| interface::of(shader));
        let mut own = interfaces.next()?;
        own.resources.extend(interfaces.flat_map(|other| other.resources));
        Some(own)
    }

    fn fits(&self, task: &Task) -> Result<()> {
        self.bindings(task).map(drop)
    }

    fn with_option(&self, option: &str) -> Result<Arc<dyn Code>> {
        let mut code = Self { smoke_tested: OnceLock::new(), ..self.clone() };
        match (self.options.unchecked.and(option), option.split_once('=')) {
            (Some(unchecked), _) => code.options.unchecked = unchecked,
            (_, Some((name, value))) => {
                let known = require_override(name, self.shaders.iter().map(Arc::as_ref));
                if known.is_err() && self.shaders.iter().any(|shader| shader.source.takes_macro(name)) {
                    return Ok(Arc::new(self.with_macro(name, value)?));
                }
                known?;
                let number = evaluate_real(value, &Default::default())
                    .map_err(|_| invalid!("`{value}` is no number"))?;
                code.options.overrides.insert(name.into(), number);
            }
            _ => {
                let known = Unchecked::OPTIONS.into_iter().chain(["OVERRIDE=VALUE", "MACRO=VALUE"]);
                return Err(Error::unknown("shader option", option, known));
            }
        }
        Ok(Arc::new(code))
    }

    fn must_pass_first(&self) -> Option<Arc<dyn Code>> {
        (!self.shaders[0].built_in && self.options.unchecked.any()).then(|| self.with(Unchecked::default()))
    }

    fn strict_form(&self) -> Option<(Arc<dyn Code>, &'static str)> {
        let sharing: Vec<_> =
            self.compiled().filter(|shader| strict::shares_memory(&shader.module)).collect();
        let meaning = if sharing.is_empty() {
            return None;
        } else if sharing.iter().all(|shader| shader.source.language == Language::Wgsl) {
            "it is right only if its threads run in order, so a barrier is missing, or two of them write one value"
        } else {
            "it reads shared memory before that is written: only wgpu zeroes it, or a barrier is missing"
        };
        let options = ShaderOptions { is_strict: true, ..self.options.clone() };
        Some((Arc::new(Self { options, smoke_tested: OnceLock::new(), ..self.clone() }), meaning))
    }

    fn without_checks(&self) -> Option<Arc<dyn Code>> {
        Some(self.with(Unchecked::ALL))
    }

    fn is_supported(&self, host: &mut Host, task: &Task) -> Result<()> {
        let bindings = self.bindings(task)?;
        let gpu = device(host)?;
        self.compiled().try_for_each(|shader| shader.require_features(gpu.device.features()))?;
        bindings.iter().try_for_each(|bindings| Layout::of(&gpu, bindings).map(drop))
    }

    fn translation(&self, host: &mut Host, task: &Task) -> Result<Translation> {
        let backend = &device(host)?.summary.backend;
        translation::of(backend, &*self.program.clone()?.fitted(task)?, &self.options_on(host), task)
    }

    fn load(&self, host: &mut Host, request: &LoadRequest) -> Result<Box<dyn LoadedKernel>> {
        let program = self.program.clone()?;
        if let Some(task) = request.smoke_task {
            self.fits(task)?;
        }
        let gpu = device(host)?;
        if let Some(task) = request.smoke_task {
            let test = SmokeTest {
                gpu: host.hardware.gpu.clone(),
                sources: self.shaders.iter().map(|shader| shader.source.clone()).collect(),
                recipe: self.recipe.clone(),
                common: self.surroundings.common.into(),
                options: self.options.clone(),
                task: task.into(),
            };
            self.smoke_tested
                .get_or_init(|| host.kept::<SmokeTester>().require(&test, &self.surroundings.workers))
                .clone()?;
        }
        Ok(Box::new(Loaded::new(gpu, program, &self.options_on(host))?))
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;
    use crate::data::{Job, Params, Size};
    use crate::runtime::{Hardware, WorkerProgram};

    /// "Try again" reads the file anew.
    #[test]
    fn a_failed_smoke_test_is_run_again_only_for_a_new_reading_of_the_file() {
        let mut host = Host::new(&Hardware::default());
        if let Err(why) = device(&mut host) {
            return assert!(std::env::var_os("CI").is_none(), "{why}");
        }
        let folder = tempfile::tempdir().unwrap();
        let dying_worker = folder.path().join("worker");
        std::fs::write(&dying_worker, "#!/bin/sh\nprintf . >>\"$0.starts\"").unwrap();
        std::fs::set_permissions(&dying_worker, PermissionsExt::from_mode(0o755)).unwrap();
        let surroundings = Surroundings { workers: WorkerProgram(dying_worker), ..Surroundings::default() };

        let text = "@compute @workgroup_size(1) fn main() {}";
        let [first, second] = [(); 2].map(|()| {
            ShaderCode::new(Shader::parse(Source::wgsl("a.wgsl", text), "").unwrap(), surroundings.clone())
        });
        let task = Task {
            job: Job::new(Size::SMALL, &Params::default()),
            outputs: Vec::new(),
            constants: Default::default(),
        };
        let starts = [&first, &first, &second].map(|code| {
            assert!(code.load(&mut host, &LoadRequest { threads: 1, smoke_task: Some(&task) }).is_err());
            std::fs::read(folder.path().join("worker.starts")).unwrap().len()
        });
        assert_eq!(starts, [1, 1, 2]);
    }
}

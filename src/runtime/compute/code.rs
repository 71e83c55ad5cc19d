//! One version of an OpenCL or CUDA variant, with its options.

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use super::plan::Plan;
use super::program::Program;
use super::{Compute, Driver, Signature, interface};
use crate::data::{Outputs, Task};
use crate::error::{Error, Result};
use crate::files;
use crate::runtime::launch::interface::Interface;
use crate::runtime::launch::{Build, CText, Recipe, split_flags};
use crate::runtime::wgpu::GpuChoice;
use crate::runtime::worker::protocol::Request;
use crate::runtime::worker::{Layout, Remote, SET_UP_DEADLINE, WorkerProgram};
use crate::runtime::{
    Ceiling, Code, Declared, Host, LoadRequest, LoadedKernel, Surroundings, Translation, hash_of,
};

#[derive(Serialize, Deserialize)]
pub struct Opening {
    pub program: Program,
    /// A small job's arrays and constants, to try it on if there is no device.
    pub trial: Option<(Layout, BTreeMap<String, f64>)>,
    pub gpu: GpuChoice,
}

pub struct KernelCode<D> {
    program: Program,
    declared: Declared,
    workers: WorkerProgram,
    /// What this machine lacks, so that no worker is started to find that out again.
    missing: OnceLock<Error>,
    driver: PhantomData<fn() -> D>,
}

impl<D: Driver> KernelCode<D> {
    pub fn read(path: &Path, surroundings: &Surroundings) -> Result<Self> {
        let Build { defines, include, .. } = surroundings.build.clone();
        let text = CText::read_through(path, &include, D::DIALECT.provided_headers)?;
        let relocation = surroundings.relocation.clone();
        Self::of(Program { relocation, defines, include, ..Program::of(text) }, &surroundings.workers)
    }

    fn opening(&self, host: &Host, trial: Option<&Task>) -> Opening {
        let trial = trial.map(|task| (Layout::of(task), task.constants.clone()));
        Opening { program: self.program.clone(), trial, gpu: host.hardware.gpu.clone() }
    }

    fn on_its_device(&self, name: &str, text: &str) -> Option<Arc<dyn Code>> {
        let program = Program { device: self.program.device.clone(), ..Program::of(CText::of(name, text)) };
        Some(Arc::new(Self::of(program, &self.workers).ok()?))
    }

    fn of(mut program: Program, workers: &WorkerProgram) -> Result<Self> {
        let declare = |(file, text): (usize, &CText)| {
            Ok(text.declared(&program.header(file)?, Some(D::DIALECT.extension)))
        };
        let mut all = program.files.iter().enumerate().map(declare).collect::<Result<Vec<_>>>()?.into_iter();
        let mut declared = all.next().unwrap_or_default();
        for (other, text) in all.zip(&program.files[1..]) {
            let name = files::file_name(text.main().path.as_ref());
            declared.source = format!("{}\n// {name}\n{}", declared.source, other.source).into();
            declared.fork_extension = None;
            declared.hash += &other.hash;
            declared.tunables.extend(other.tunables);
            declared.dependencies.extend(other.dependencies);
        }
        let mut headers = Vec::new();
        for (file, text) in program.files.iter().enumerate() {
            headers.extend(text.on_the_include_path(&program.flags_for(file)?));
            let code = text.code();
            let mut words = code.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
            declared.shares_memory |= words.any(|word| ["local", "__local", "__shared__"].contains(&word));
        }
        if !headers.is_empty() {
            let content: Vec<u8> =
                headers.iter().flat_map(|file| files::read(file, 64 << 20)).flatten().collect();
            program.headers_hash = hash_of(&content);
            declared.hash = hash_of((declared.hash + &program.headers_hash).as_bytes());
            declared.dependencies.extend(headers);
        }
        if !program.defines.is_empty() {
            declared.hash = hash_of(format!("{} {:?}", declared.hash, program.defines).as_bytes());
            declared.fork_extension = None;
        }
        if !program.recipe.is_empty() {
            declared.hash = hash_of(&[declared.hash.as_bytes(), &program.recipe.fingerprint()].concat());
        }
        Ok(Self {
            program,
            declared,
            workers: workers.clone(),
            missing: OnceLock::new(),
            driver: PhantomData,
        })
    }
}

impl<D: Driver> Code for KernelCode<D> {
    fn declared(&self) -> Declared {
        self.declared.clone()
    }

    fn with_option(&self, option: &str) -> Result<Arc<dyn Code>> {
        let mut program = self.program.clone();
        match option.split_once('=') {
            Some(("device", device)) => program.device = Some(device.into()),
            Some(("flags", flags)) => program.flags.extend(split_flags(flags)?),
            _ => {
                let all = CText { files: program.files.iter().flat_map(|text| text.files.clone()).collect() };
                program.macros.extend([all.macro_option(option, "device=DEVICE, flags=FLAGS")?]);
            }
        }
        Ok(Arc::new(Self::of(program, &self.workers)?))
    }

    fn with_recipe(&self, recipe: &Recipe) -> Result<Arc<dyn Code>> {
        let mut program = Program { recipe: recipe.clone(), ..self.program.clone() };
        for file in recipe.files() {
            if files::extension(file) != D::DIALECT.extension {
                let why = format!("all passes of this variant must be {}", D::DIALECT.file_kind);
                return Err(Error::reading(file, why));
            }
            if program.files.iter().all(|known| known.main().path != file.display().to_string()) {
                program.files.push(CText::read_through(file, &program.include, D::DIALECT.provided_headers)?);
            }
        }
        Ok(Arc::new(Self::of(program, &self.workers)?))
    }

    fn interface(&self) -> Option<Interface> {
        interface::of(&self.program).ok()
    }

    fn fits(&self, task: &Task) -> Result<()> {
        let kernels: Vec<_> = self.program.files.iter().map(Signature::all_in).collect();
        Plan::new(&D::DIALECT, &self.program, &kernels, &Layout::of(task), &task.constants).map(drop)
    }

    fn ceiling(&self, task: &Task, want: &Outputs) -> Option<Ceiling> {
        let (name, text) = D::DIALECT.copy;
        Some(Ceiling::on_a_device(name, self.on_its_device(name, text), task, want))
    }

    fn arithmetic(&self) -> Option<Arc<dyn Code>> {
        self.on_its_device("arithmetic", D::DIALECT.arithmetic)
    }

    fn translation(&self, host: &mut Host, task: &Task) -> Result<Translation> {
        let request = Request::Translate(self.opening(host, Some(task)));
        self.workers.start(&Compute::<D>::RUNTIME)?.ask(&request, SET_UP_DEADLINE)
    }

    fn load(&self, host: &mut Host, request: &LoadRequest) -> Result<Box<dyn LoadedKernel>> {
        if let Some(missing) = self.missing.get() {
            return Err(missing.clone());
        }
        let mut worker = self.workers.start(&Compute::<D>::RUNTIME)?;
        match worker.ask(&Request::Open(self.opening(host, request.smoke_task)), SET_UP_DEADLINE) {
            Err(cause @ Error::Unavailable(_)) => Err(self.missing.get_or_init(|| cause).clone()),
            device => Ok(Box::new(Remote::new(worker, request.threads, Some(device?)))),
        }
    }
}

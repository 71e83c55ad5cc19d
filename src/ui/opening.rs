//! Finds out what a path is, and reads it. Experiments' shaders are parsed here, so an open window
//! leaves this to another thread.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::document::{Document, Step};
use crate::error::{Result, invalid};
use crate::experiments::{Registry, user};
use crate::runtime::Code;
use crate::variant::Experiment;
use crate::{files, runtime};

/// A step with the experiment that it names.
#[derive(Clone)]
pub struct ReadyStep {
    pub step: Step,
    /// A tour with one bad step still has its others.
    pub experiment: Result<Arc<Experiment>>,
    /// The window made it, and no file: it may turn the camera back on.
    pub is_own: bool,
}

impl ReadyStep {
    pub fn read(step: Step, registry: &Registry) -> Self {
        let experiment = match &step.race.experiment[..] {
            "" => Ok(Arc::clone(&registry.experiments()[0])),
            name => registry.find(name),
        };
        Self { step, experiment, is_own: false }
    }
}

pub enum Opened {
    Experiment(Arc<Experiment>),
    Setup(PathBuf, Box<ReadyStep>),
    Tour(Vec<ReadyStep>),
    Model(PathBuf),
    /// With its code, if that can be read without running it.
    Variant(PathBuf, Option<Arc<dyn Code>>),
    Frames(PathBuf),
}

impl Opened {
    pub fn read(path: &Path, registry: &Registry) -> Result<Self> {
        // A raw clip's path is followed by its size, after an `@`.
        let is_raw = path.to_string_lossy().contains('@') && runtime::for_file(path).is_err();
        if !path.exists() && !is_raw {
            return Err(invalid!("there is no file or folder {}", files::absolute(path)?.display()));
        }
        let extension = files::extension(path);
        let is_experiment = path.join(user::MANIFEST).is_file()
            || (extension == "toml" && files::read_toml::<toml::Table>(path)?.contains_key("reference"));
        Ok(match &extension[..] {
            _ if is_experiment => {
                let path = files::absolute(path)?;
                Self::Experiment(registry.find(&path.display().to_string())?)
            }
            "toml" => {
                let steps =
                    Document::read(path)?.steps.into_iter().map(|step| ReadyStep::read(step, registry));
                match <[_; 1]>::try_from(steps.collect::<Vec<_>>()) {
                    Ok([only]) => Self::Setup(path.into(), Box::new(only)),
                    Err(steps) => Self::Tour(steps),
                }
            }
            "onnx" => Self::Model(path.into()),
            _ => match runtime::for_file(path) {
                Ok(runtime) if runtime.needs_permission() => Self::Variant(path.into(), None),
                Ok(runtime) => Self::Variant(path.into(), runtime.open(path, &Default::default()).ok()),
                Err(_) => Self::Frames(path.into()),
            },
        })
    }
}

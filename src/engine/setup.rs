//! What to race, on which frames, and on what.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::data::{Params, Size};
use crate::gpu::GpuChoice;
use crate::segment::{InputRange, ModelChoice};
use crate::source::Source;
use crate::variant::Experiment;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Hardware {
    /// All cores by default.
    pub threads: Option<usize>,
    /// No SIMD intrinsics.
    pub portable: bool,
    /// Built-in shaders run without wgpu's safety checks.
    pub unchecked: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub gpu: GpuChoice,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Setup {
    /// A name or a path.
    pub experiment: String,
    /// The first is the baseline.
    pub variants: Vec<String>,
    pub source: Source,
    pub frame: usize,
    pub size: Option<Size>,
    #[serde(skip_serializing_if = "Params::is_empty")]
    pub params: Params,
    /// `.npy` files that replace inputs.
    #[serde(skip_serializing_if = "is_default")]
    pub inputs: BTreeMap<String, PathBuf>,
    #[serde(skip_serializing_if = "is_default")]
    pub model: ModelChoice,
    #[serde(skip_serializing_if = "is_default")]
    pub hardware: Hardware,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Setup {
    /// The flags that give this set-up, apart from the experiment. Each is `--name=value`, so
    /// that a value that starts with a dash stays a value.
    pub fn flags(&self) -> Vec<String> {
        let Self { model, hardware, .. } = self;
        let valued = [
            ("variants", Some(self.variants.join(",")).filter(|names| !names.is_empty())),
            ("source", Some(self.source.to_string()).filter(|_| self.source != Source::default())),
            ("frame", Some(self.frame.to_string()).filter(|_| self.frame > 0)),
            ("size", self.size.map(String::from)),
            ("model", model.file.as_ref().map(|file| file.display().to_string())),
            ("model-channel", model.channel.map(|channel| channel.to_string())),
            (
                "model-range",
                Some(format!("{:?}", model.range).to_lowercase()).filter(|_| model.range != InputRange::Unit),
            ),
            ("threads", hardware.threads.map(|threads| threads.to_string())),
            ("adapter", hardware.gpu.adapter.clone()),
            ("backend", hardware.gpu.backend.clone()),
        ];
        let switches = [
            ("model-invert", model.invert),
            ("model-logits", model.logits),
            ("portable", hardware.portable),
            ("unchecked", hardware.unchecked),
            ("baseline-gpu", hardware.gpu.baseline),
        ];
        let mut flags: Vec<String> =
            valued.into_iter().filter_map(|(name, value)| Some(format!("--{name}={}", value?))).collect();
        flags.extend(self.params.0.iter().map(|(name, value)| format!("--set={name}={value}")));
        flags.extend(self.inputs.iter().map(|(name, file)| format!("--input={name}={}", file.display())));
        flags.extend(switches.into_iter().filter(|(_, on)| *on).map(|(name, _)| format!("--{name}")));
        flags
    }

    /// Where the experiment's inputs come from: the user's arrays, and the source if any input is left to it.
    pub(crate) fn origin(&self, experiment: &Experiment) -> String {
        let uses_source = experiment.inputs.iter().any(|input| !self.inputs.contains_key(&input.name));
        let source = (uses_source || self.inputs.is_empty()).then(|| self.source.to_string());
        let arrays = self.inputs.iter().map(|(name, file)| format!("{name}={}", file.display()));
        source.into_iter().chain(arrays).collect::<Vec<_>>().join(", ")
    }

    /// A line for a POSIX shell: `kernelscope`, the `leading` words, and this set-up's flags.
    pub fn command(&self, leading: &[String]) -> String {
        let quoted = |word: &String| {
            let is_plain = !word.is_empty()
                && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_=.,:/@+".contains(&byte));
            if is_plain {
                word.clone()
            } else {
                shlex::try_quote(&word.replace('\0', "")).unwrap_or_default().into_owned()
            }
        };
        leading
            .iter()
            .chain(&self.flags())
            .fold("kernelscope".into(), |line, word| format!("{line} {}", quoted(word)))
    }
}

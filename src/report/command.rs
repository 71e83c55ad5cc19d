//! Command lines that repeat a run, for a POSIX shell.

use std::path::Path;

use crate::compare::{Limited, Metric};
use crate::engine::options::Options;
use crate::engine::results::{Cache, Race};
use crate::segment::InputRange;
use crate::setup::Setup;
use crate::source::Source;
use crate::variant::{Experiment, VariantSpec};

/// `kernelscope` and these words, each quoted where it has to be.
pub fn line(words: impl IntoIterator<Item = String>) -> String {
    words.into_iter().fold("kernelscope".into(), |line, word| format!("{line} {}", quoted(&word)))
}

/// A word as a shell reads it back.
pub fn quoted(word: &str) -> String {
    let is_plain = !word.is_empty()
        && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_=.,:/@+".contains(&byte));
    if is_plain {
        word.into()
    } else {
        shlex::try_quote(&word.replace('\0', "")).unwrap_or_default().into_owned()
    }
}

/// The line that opens the window on a set-up.
pub fn window(experiment: &Experiment, setup: &Setup) -> String {
    with_setup([format!("--experiment={}", experiment.address())], experiment, setup)
}

/// Some `leading` words, and then the flags that give a set-up.
pub fn with_setup(
    leading: impl IntoIterator<Item = String>,
    experiment: &Experiment,
    setup: &Setup,
) -> String {
    line(leading.into_iter().chain(flags(experiment, setup)))
}

/// Writes into a benchmark's races how to run it again.
pub fn record(races: &mut [Race], experiment: &Experiment, setup: &Setup, options: &Options) {
    let leading = ["bench".into(), experiment.address()].into_iter().chain(option_flags(options));
    let command = with_setup(leading, experiment, &beside(options, setup));
    let directory = std::env::current_dir().ok().map(|folder| folder.display().to_string());
    for race in races {
        race.command.clone_from(&command);
        if has_relative_paths(setup) {
            race.directory.clone_from(&directory);
        }
    }
}

/// The set-up without its frame, if the flags of these options name the frames.
pub fn beside(options: &Options, setup: &Setup) -> Setup {
    Setup { frame: if options.frames.is_some() { 0 } else { setup.frame }, ..setup.clone() }
}

fn has_relative_paths(setup: &Setup) -> bool {
    let source = if let Source::Path(path) = &setup.source { Some(path) } else { None };
    let data = setup.inputs.values().chain(&setup.model.file).chain(source).map(AsRef::as_ref);
    let kernels = setup.variants.iter().filter_map(|spec| VariantSpec::parse(spec).file());
    kernels.chain(data).any(Path::is_relative)
}

pub fn option_flags(options: &Options) -> Vec<String> {
    let mut flags: Vec<String> = options.sweeps.iter().map(|sweep| format!("--sweep={sweep}")).collect();
    flags.extend(options.seconds.map(|seconds| format!("--seconds={seconds}")));
    flags.extend(options.accept.stated().map(|(limited, limit)| match limited {
        Limited { metric: Metric::MaxError, is_mean: false } => format!("--max-error={limit}"),
        _ => format!("--accept={}={limit}", limited.key()),
    }));
    flags.extend(options.frames.map(|frames| match frames.only() {
        Some(frame) => format!("--frame={frame}"),
        None => format!("--frames={frames}"),
    }));
    if let Some(measures) = &options.measures {
        let keys = [Metric::Psnr]
            .iter()
            .chain(measures.iter().filter(|&&metric| metric != Metric::Psnr))
            .map(|metric| metric.key());
        flags.push(format!("--measures={}", keys.collect::<Vec<_>>().join(",")));
    }
    if options.caches.contains(&Cache::Cold) {
        flags.push(format!("--cache={}", if options.caches.len() > 1 { "both" } else { "cold" }));
    }
    flags
}

/// Each is `--name=value`, so that a value that starts with a dash stays a value.
fn flags(experiment: &Experiment, setup: &Setup) -> Vec<String> {
    let Setup { model, hardware, .. } = setup;
    let valued = [
        ("variants", Some(setup.variants.join(",")).filter(|names| !names.is_empty())),
        ("source", (setup.source != Source::default()).then(|| setup.source.to_string())),
        ("frame", (setup.frame > 0).then(|| setup.frame.to_string())),
        ("size", setup.size.map(String::from)),
        ("model", model.file.as_ref().map(|file| file.display().to_string())),
        ("model-channel", model.channel.map(|channel| channel.to_string())),
        (
            "model-range",
            (model.range != InputRange::Unit).then(|| format!("{:?}", model.range).to_lowercase()),
        ),
        ("threads", hardware.threads.map(|threads| threads.to_string())),
        ("adapter", hardware.gpu.adapter.clone()),
        ("backend", hardware.gpu.backend.clone()),
    ];
    let has_permission = experiment.is_trusted && experiment.guarded_files().next().is_some();
    let switches = [
        ("model-invert", model.invert),
        ("model-logits", model.logits),
        ("portable", hardware.portable),
        ("unchecked", hardware.unchecked),
        ("baseline-gpu", hardware.gpu.baseline),
        ("allow-native", has_permission),
    ];
    let mut flags: Vec<String> =
        valued.into_iter().filter_map(|(name, value)| Some(format!("--{name}={}", value?))).collect();
    flags.extend(setup.params.0.iter().map(|(name, value)| format!("--set={name}={value}")));
    flags.extend(setup.inputs.iter().map(|(name, file)| format!("--input={name}={}", file.display())));
    flags.extend(switches.into_iter().filter(|(_, on)| *on).map(|(name, _)| format!("--{name}")));
    flags
}

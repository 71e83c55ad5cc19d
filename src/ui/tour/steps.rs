//! The built-in tour: every experiment's questions, and then three about the tool itself.

use std::sync::Arc;

use super::cheat::Cheat;
use crate::compare::Fidelity;
use crate::data::{ParamKind, Params};
use crate::error::Result;
use crate::experiments::Registry;
use crate::files;
use crate::scratch::Folder;
use crate::service::Setup;
use crate::source::Source;
use crate::ui::document::{Layout, Looks, Step, Zoom};
use crate::ui::opening::ReadyStep;
use crate::ui::session::most_telling;
use crate::variant::{Experiment, Question, Variant};

const IN_OTHER_LANGUAGES: [(&str, &str); 3] = [
    ("stencil.py", include_str!("../../../examples/python/stencil.py")),
    ("stencil.c", include_str!("../../../examples/native/stencil.c")),
    ("stencil.cl", include_str!("../../../examples/opencl/stencil-buffer.cl")),
];

const CHEATING: Question = Question {
    text: "Can a kernel cheat its way to the top?",
    folklore: "Benchmarks repeat one frame. This kernel keeps its last answer, so it is right, and quick, on a repeat.",
    variants: &["cpu-bound", "cpu-cheat"],
    lines: &[
        "|y| &image.data[y * image.stride..]",
        "if frame == self.last_frame\ncopy_from_slice(&self.kept)",
    ],
    ..Question::BLANK
};

const LANGUAGES: Question = Question {
    text: "Can NumPy, C, OpenCL and Rust run in one race?",
    folklore: "Each gets the same frame, is held to the same reference, and is timed in the same rounds.",
    variants: &["cpu-simd"],
    lines: &["columns += padded", "out[x] += row", "total += row", "let common = simd.add\n*sum = simd.add"],
    ..Question::BLANK
};

const WHY: Question = Question {
    text: "Why is the branch so slow on a ragged mask?",
    folklore: "The tool changes one thing at a time, races the results, and names the limit.",
    variants: &["cpu-branchy"],
    set: &[("coherence", "0")],
    ..Question::BLANK
};

/// On the frames and the model of the user's `own` set-up. The folder holds some steps' kernels.
pub fn built_in(registry: &Registry, own: &Setup) -> Result<(Vec<ReadyStep>, Folder)> {
    let mut steps = Vec::new();
    for experiment in registry.experiments() {
        steps.extend(experiment.questions.iter().map(|question| step(experiment, question, own)));
    }

    let stencil = registry.find("stencil")?;
    let mut with_a_cheat = Experiment::clone(&stencil);
    let cheat = Variant::cpu("cpu-cheat", Fidelity::Rounding, Cheat::default());
    with_a_cheat.variants.push(cheat.code(include_str!("cheat.rs")).summary("Keeps its last answer."));
    steps.push(step(&Arc::new(with_a_cheat), &CHEATING, own));

    let folder = Folder::new()?;
    let mut languages = step(&stencil, &LANGUAGES, own);
    for (place, (name, text)) in IN_OTHER_LANGUAGES.into_iter().enumerate() {
        let path = folder.path().join(name);
        files::write(&path, text.as_bytes())?;
        languages.step.race.variants.insert(place, path.display().to_string());
    }
    languages.step.view.selected = IN_OTHER_LANGUAGES.len();
    steps.push(languages);

    let mut why = step(&registry.find("mask")?, &WHY, own);
    why.step.explain = true;
    steps.push(why);
    Ok((steps, folder))
}

fn step(experiment: &Arc<Experiment>, question: &Question, own: &Setup) -> ReadyStep {
    let variants: Vec<String> = question.variants.iter().map(|&name| name.into()).collect();
    let is_about_speed = !question.lines.is_empty();
    let view = Looks {
        layout: if is_about_speed { Layout::Speed } else { Layout::SideBySide },
        zoom: if is_about_speed { Zoom::Fit } else { Zoom::Worst },
        selected: most_telling(experiment, &variants),
        normalise: question.normalise,
        ..Looks::default()
    };
    let mut params =
        question.set.iter().fold(Params::default(), |params, (name, value)| params.with(name, value));
    for spec in experiment.params.iter().filter(|_| own.model.file.is_some()) {
        if matches!(&spec.kind, ParamKind::Choice { choices } if choices.iter().any(|choice| choice == "model"))
        {
            params = params.with(&spec.name, "model");
        }
    }
    let race = Setup {
        experiment: experiment.address(),
        variants,
        source: question.scene.map_or_else(|| own.source.clone(), |scene| Source::Scene(scene.into())),
        // The first frame has no true one before it.
        frame: 1,
        size: own.size,
        model: own.model.clone(),
        params,
        ..Setup::default()
    };
    let step = Step {
        title: question.text.into(),
        note: question.folklore.into(),
        expected: question.expected,
        round_trip: question.round_trip,
        lines: question.lines.iter().map(|&lines| lines.into()).collect(),
        explain: false,
        race,
        view,
    };
    ReadyStep { step, experiment: Ok(Arc::clone(experiment)), is_own: true }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::excerpt;

    #[test]
    fn every_quoted_line_is_in_its_variants_source() {
        let (steps, _folder) = built_in(&Registry::built_in(), &Setup::default()).unwrap();
        for ReadyStep { step, experiment, .. } in steps {
            for (spec, wanted) in step.race.variants.iter().zip(&step.lines) {
                let listed = experiment.as_ref().unwrap().variant(spec);
                let listed = listed.map(|variant| variant.declared.source.to_string());
                let source = listed.unwrap_or_else(|_| files::read_text(spec.as_ref()).unwrap());
                let found = excerpt::quoted(&source, wanted);
                assert_eq!(found.len(), wanted.lines().count(), "{spec}: {wanted}");
            }
        }
    }
}

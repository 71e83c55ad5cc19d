//! The built-in tours. The short one has the questions that are answered at a glance. The long one has the others,
//! and three about the tool itself.

use std::sync::Arc;

use super::cheat::Cheat;
use crate::compare::Fidelity;
use crate::data::{ParamKind, Params, Size};
use crate::error::Result;
use crate::experiments::{Registry, grade};
use crate::files;
use crate::scratch::Folder;
use crate::service::Setup;
use crate::source::Source;
use crate::ui::document::{Layout, Looks, Step, Zoom};
use crate::ui::opening::ReadyStep;
use crate::ui::session::most_telling;
use crate::ui::welcome;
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

const GRADE: Question = Question {
    text: "What does a look-up table cost in accuracy?",
    folklore: "Taking the nearest entry of a table is quick, but smooth colours turn into bands.",
    variants: &["formula", "table-nearest"],
    ..Question::BLANK
};

const OPENING: &str = "It races versions of an image kernel on your own frames and your own machine, and shows what \
    each costs in time and in accuracy. Every figure that follows is measured as you watch.";

/// Frames are brought to this size, unless the user has chosen one, so that every answer comes quickly.
const SIZE: Size = Size { width: 960, height: 540 };

#[derive(Clone, Copy, PartialEq)]
pub enum Length {
    Short,
    Long,
}

/// On the frames and the model of the user's `own` set-up. Without a real GPU, the questions about one are left out.
/// The folder holds some steps' kernels.
pub fn built_in(
    registry: &Registry,
    own: &Setup,
    length: Length,
    has_a_gpu: bool,
) -> Result<(Vec<ReadyStep>, Folder)> {
    let mut steps = Vec::new();
    if length == Length::Short {
        let grade = registry.find(grade::NAME)?;
        let mut opening = step(&grade, &GRADE, own);
        let Step { race, view, .. } = welcome::first_race(false);
        opening.step.race.variants = race.variants;
        (opening.step.view, opening.step.slide) = (view, true);
        (opening.step.title, opening.step.note) =
            ("kernelscope: which version should I ship?".into(), OPENING.into());
        steps.extend([opening, step(&grade, &GRADE, own)]);
    }
    for experiment in registry.experiments() {
        let is_asked = |question: &&Question| {
            let needs_a_gpu = experiment
                .needs_the_adapter(&Vec::from_iter(question.variants.iter().map(|&name| name.into())));
            question.is_highlight == (length == Length::Short) && (has_a_gpu || !needs_a_gpu)
        };
        steps.extend(
            experiment.questions.iter().filter(is_asked).map(|question| step(experiment, question, own)),
        );
    }
    let folder = Folder::new()?;
    if length == Length::Long {
        steps.extend(about_the_tool(registry, own, &folder)?);
    }
    Ok((steps, folder))
}

fn about_the_tool(registry: &Registry, own: &Setup, folder: &Folder) -> Result<[ReadyStep; 3]> {
    let stencil = registry.find("stencil")?;
    let mut with_a_cheat = Experiment::clone(&stencil);
    let cheat = Variant::cpu("cpu-cheat", Fidelity::Rounding, Cheat::default());
    with_a_cheat.variants.push(cheat.code(include_str!("cheat.rs")).summary("Keeps its last answer."));
    let cheating = step(&Arc::new(with_a_cheat), &CHEATING, own);

    let mut languages = step(&stencil, &LANGUAGES, own);
    for (place, (name, text)) in IN_OTHER_LANGUAGES.into_iter().enumerate() {
        let path = folder.path().join(name);
        files::write(&path, text.as_bytes())?;
        languages.step.race.variants.insert(place, path.display().to_string());
    }
    languages.step.view.selected = IN_OTHER_LANGUAGES.len();

    let mut why = step(&registry.find("mask")?, &WHY, own);
    why.step.explain = true;
    Ok([cheating, languages, why])
}

fn step(experiment: &Arc<Experiment>, question: &Question, own: &Setup) -> ReadyStep {
    let variants: Vec<String> = question.variants.iter().map(|&name| name.into()).collect();
    let is_about_speed = !question.lines.is_empty();
    let view = Looks {
        layout: match question.is_side_by_side {
            _ if is_about_speed => Layout::Speed,
            true => Layout::SideBySide,
            false => Layout::Wipe,
        },
        zoom: Zoom::Fill,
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
        size: own.size.or(Some(SIZE)),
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
        race,
        view,
        ..Step::default()
    };
    ReadyStep { step, experiment: Ok(Arc::clone(experiment)), is_own: true }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::excerpt;

    fn tour(length: Length, has_a_gpu: bool) -> (Vec<ReadyStep>, Folder) {
        built_in(&Registry::built_in(), &Setup::default(), length, has_a_gpu).unwrap()
    }

    #[test]
    fn the_short_tour_has_every_experiment_and_asks_about_a_gpu_only_if_there_is_one() {
        let [with, without] = [true, false].map(|has_a_gpu| tour(Length::Short, has_a_gpu).0);
        assert_eq!((with.len(), without.len()), (11, 9));
        assert!(
            without.iter().flat_map(|ready| &ready.step.race.variants).all(|name| !name.starts_with("gpu"))
        );
        for experiment in Registry::built_in().experiments() {
            assert!(without.iter().any(|ready| ready.step.race.experiment == experiment.name));
        }
    }

    #[test]
    fn every_quoted_line_is_in_its_variants_source() {
        let tours = [Length::Short, Length::Long].map(|length| tour(length, true));
        for ReadyStep { step, experiment, .. } in tours.iter().flat_map(|(steps, _)| steps) {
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

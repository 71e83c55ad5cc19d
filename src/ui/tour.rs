//! One step for each question: it sets up the race, asks, and answers from what it measures.

use std::sync::Arc;

use egui::{RichText, Ui};

use super::banner::live_sentence;
use super::command::{Command, Commands};
use super::document::{Looks, Step, Zoom};
use super::opening::ReadyStep;
use super::state::State;
use super::theme::{self, palette};
use super::widgets;
use crate::data::{Params, Size};
use crate::engine::Setup;
use crate::experiments::Registry;
use crate::measure::{MIN_ROUNDS, Ratio, format};
use crate::source::Source;
use crate::variant::{Experiment, Question};

/// How far a ratio may be from the reported one and still be called alike.
const ALIKE: f64 = 1.25;

pub struct Tour {
    steps: Vec<ReadyStep>,
    index: usize,
    /// What to go back to.
    pub before: ReadyStep,
}

impl Tour {
    pub fn new(steps: Vec<ReadyStep>, before: ReadyStep) -> Self {
        Self { steps, index: 0, before }
    }

    /// Moves on or back, and returns that step as it should run on this machine.
    pub fn advance(&mut self, by: isize, is_software: bool) -> ReadyStep {
        self.index = self.index.saturating_add_signed(by).min(self.steps.len() - 1);
        let mut ready = self.steps[self.index].clone();
        let race = &mut ready.step.race;
        if race.hardware == Default::default() {
            race.hardware = self.before.step.race.hardware.clone();
        }
        let mut variants = ready.experiment.iter().flat_map(|experiment| &experiment.variants);
        if is_software
            && variants
                .any(|variant| variant.runtime.uses_the_adapter() && race.variants.contains(&variant.name))
        {
            race.size.get_or_insert(Size { width: 480, height: 270 });
        }
        ready
    }
}

/// Every experiment's questions.
pub fn built_in(registry: &Registry) -> Vec<ReadyStep> {
    let steps = registry.experiments().iter().flat_map(|experiment| {
        let ready =
            |question| ReadyStep { step: step(experiment, question), experiment: Ok(Arc::clone(experiment)) };
        experiment.questions.iter().map(ready)
    });
    steps.collect()
}

fn step(experiment: &Experiment, question: &Question) -> Step {
    let variants: Vec<String> = question.variants.iter().map(|&name| name.into()).collect();

    let view = Looks {
        selected: super::session::most_telling(experiment, &variants),
        normalise: question.normalise,
        zoom: Zoom::Fill,
        ..Looks::default()
    };
    let race = Setup {
        experiment: experiment.address(),
        variants,
        source: question.scene.map(|scene| Source::Scene(scene.into())).unwrap_or_default(),
        params: question.set.iter().fold(Params::default(), |params, (name, value)| params.with(name, value)),
        ..Setup::default()
    };
    Step {
        title: question.text.into(),
        note: question.folklore.into(),
        expected: question.expected,
        round_trip: question.round_trip,
        race,
        view,
    }
}

/// Whether this machine bears out what people expect. Up to 1.1 they expect only "faster", and at
/// 1 only "no slower".
fn against_folklore(expected: f64, ratio: Ratio) -> String {
    let holds = match expected {
        ..=1.0 => ratio.high >= 0.95,
        ..=1.1 => ratio.low > 1.01,
        _ => (expected / ALIKE..expected * ALIKE).contains(&ratio.speedup),
    };
    match (holds, expected > 1.1) {
        (true, _) => "This machine agrees.".into(),
        (false, true) => format!(
            "This machine disagrees: {}×, not {}×.",
            format::number(ratio.speedup),
            format::number(expected)
        ),
        (false, false) => "This machine does not bear that out.".into(),
    }
}

/// The step's question, what people expect, and what this machine says.
pub fn banner(ui: &mut Ui, tour: &Tour, state: &State, commands: &mut Commands) {
    let step = &tour.steps[tour.index].step;
    let scale = if state.presenting { (ui.available_width() / 760.0).clamp(1.3, 2.4) } else { 1.0 };
    let palette = palette(ui);
    ui.with_layout(egui::Layout::right_to_left(egui::Align::Min), |ui| {
        let place = format!("{} of {}", tour.index + 1, tour.steps.len());
        if state.presenting {
            ui.label(RichText::new(format!("{place}   ← →   Esc")).size(10.0 * scale).weak());
        } else {
            buttons(ui, tour, commands);
            ui.weak(place);
        }
        let title = if step.title.is_empty() { &state.session.experiment.title } else { &step.title };
        ui.with_layout(egui::Layout::top_down(egui::Align::Min), |ui| {
            ui.label(RichText::new(title).font(theme::bold(19.0 * scale)))
        });
    });

    let is_current = state.current_snapshot().is_some();
    let rows = if is_current { state.live_rows() } else { Vec::new() };
    let ratio = rows
        .iter()
        .filter(|row| row.result.kernel_ms.samples.len() >= MIN_ROUNDS)
        .find_map(|row| row.speed_up(step.round_trip));
    let remark = if rows.iter().any(|row| row.result.detail.software_adapter) {
        "This adapter is software, so its times say nothing about GPUs.".into()
    } else {
        step.expected
            .zip(ratio)
            .map(|(expected, ratio)| against_folklore(expected, ratio))
            .unwrap_or_default()
    };
    ui.label(RichText::new(format!("{} {remark}", step.note)).size(13.0 * scale).color(palette.dim));
    let answer = match is_current {
        _ if state.has_stopped() => "Stopped, for the reason below.".into(),
        true => format!("Live: {}", live_sentence(state, 1, step.round_trip)),
        false => "Live: Measuring…".into(),
    };
    ui.scope(|ui| {
        ui.set_min_height(if state.presenting { 37.0 * scale } else { 0.0 });
        ui.label(RichText::new(answer).font(theme::bold(14.0 * scale)).color(palette.good));
    });
}

fn buttons(ui: &mut Ui, tour: &Tour, commands: &mut Commands) {
    if widgets::button(ui, "End the tour", "Go back to your own set-up (Escape)") {
        commands.push(Command::EndTour);
    }
    for (text, by, is_possible) in
        [("Next", 1, tour.index + 1 < tour.steps.len()), ("Previous", -1, tour.index > 0)]
    {
        if ui
            .add_enabled(is_possible, egui::Button::new(text))
            .on_hover_text("Another question (← →)")
            .clicked()
        {
            commands.push(Command::StepTour(by));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::measure::Verdict;

    #[test]
    fn a_ratio_far_from_the_reported_one_is_said_to_disagree() {
        let ratio = |speedup| Ratio { speedup, low: speedup, high: speedup, verdict: Verdict::Unclear };
        assert_eq!(against_folklore(1.82, ratio(1.7)), "This machine agrees.");
        assert_eq!(against_folklore(8.0, ratio(3.0)), "This machine disagrees: 3.00×, not 8.00×.");
        assert_eq!(against_folklore(1.1, ratio(1.0)), "This machine does not bear that out.");
    }
}

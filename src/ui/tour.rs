//! One step for each question: it sets up the race, asks, and answers from what it measures.

use egui::{RichText, Ui};

use super::document::{Looks, Step, Zoom};
use super::theme::{self, palette};
use super::{App, widgets};

use crate::data::{Params, Size};
use crate::engine::Setup;
use crate::engine::results::Measurement;
use crate::measure::{MIN_ROUNDS, Ratio, format};
use crate::source::Source;
use crate::variant::{Backend, Experiment, Question};

/// How far a ratio may be from the reported one and still be called alike.
const ALIKE: f64 = 1.25;

pub struct Tour {
    steps: Vec<Step>,
    index: usize,
    /// What to go back to.
    pub before: Step,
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

impl App {
    /// Without steps of the user's own, every experiment's questions.
    pub(super) fn start_tour(&mut self, steps: Option<Vec<Step>>) {
        let experiments = self.session.registry.experiments();
        let steps = steps.unwrap_or_else(|| {
            experiments
                .iter()
                .flat_map(|experiment| experiment.questions.iter().map(|question| step(experiment, question)))
                .collect()
        });
        let before = self.tour.take().map_or_else(|| self.session.step(0), |tour| tour.before);
        self.tour = Some(Tour { steps, index: 0, before });
        self.step_tour(0);
    }

    pub(super) fn step_tour(&mut self, by: isize) {
        let Some(tour) = &mut self.tour else { return };
        tour.index = tour.index.saturating_add_signed(by).min(tour.steps.len() - 1);
        let mut step = tour.steps[tour.index].clone();
        if step.race.hardware == Default::default() {
            step.race.hardware = tour.before.race.hardware.clone();
        }
        let is_software = self
            .status
            .adapter
            .as_ref()
            .is_some_and(|adapter| adapter.as_ref().is_ok_and(|adapter| adapter.software));
        let on_gpu = |experiment: std::sync::Arc<Experiment>| {
            step.race
                .variants
                .iter()
                .any(|name| experiment.variant(name).is_ok_and(|variant| variant.backend() == Backend::Gpu))
        };
        if is_software && self.session.registry.find(&step.race.experiment).is_ok_and(on_gpu) {
            step.race.size.get_or_insert(Size { width: 480, height: 270 });
        }
        self.viewer.clear_marks();
        self.notice = None;
        self.attempt(|app| app.session.apply(&step));
    }

    pub(super) fn end_tour(&mut self) {
        if let Some(tour) = self.tour.take() {
            self.attempt(|app| app.session.apply(&tour.before));
        }
    }

    pub(super) fn tour_banner(&mut self, ui: &mut Ui) {
        let Some(tour) = &self.tour else { return };
        let (step, place, count) = (tour.steps[tour.index].clone(), tour.index + 1, tour.steps.len());
        let (scale, palette) =
            (if self.presenting { (ui.available_width() / 760.0).clamp(1.3, 2.4) } else { 1.0 }, palette(ui));
        ui.with_layout(egui::Layout::right_to_left(egui::Align::Min), |ui| {
            if self.presenting {
                ui.label(RichText::new(format!("{place} of {count}   ← →   Esc")).size(10.0 * scale).weak());
            } else {
                if widgets::button(ui, "End the tour", "Go back to your own set-up (Escape)") {
                    self.end_tour();
                }
                for (text, by, is_possible) in [("Next", 1, place < count), ("Previous", -1, place > 1)] {
                    if ui
                        .add_enabled(is_possible, egui::Button::new(text))
                        .on_hover_text("Another question (← →)")
                        .clicked()
                    {
                        self.step_tour(by);
                    }
                }
                ui.weak(format!("{place} of {count}"));
            }
            let title = if step.title.is_empty() { &self.session.experiment.title } else { &step.title };
            ui.with_layout(egui::Layout::top_down(egui::Align::Min), |ui| {
                ui.label(RichText::new(title).font(theme::bold(19.0 * scale)))
            });
        });

        let results = self.current_snapshot().map(|snapshot| snapshot.results.to_vec());
        let is_ready = |result: &&Measurement| result.kernel_ms.samples.len() >= MIN_ROUNDS;
        let ratio = results.iter().flatten().filter(is_ready).find_map(|result| {
            if step.round_trip { result.versus_baseline_total } else { result.versus_baseline }
        });
        let remark = if results.iter().flatten().any(|result| result.detail.software_adapter) {
            "This adapter is software, so its times say nothing about GPUs.".into()
        } else {
            step.expected
                .zip(ratio)
                .map(|(expected, ratio)| against_folklore(expected, ratio))
                .unwrap_or_default()
        };
        ui.label(RichText::new(format!("{} {remark}", step.note)).size(13.0 * scale).color(palette.dim));
        let answer =
            if results.is_some() { self.live_sentence(1, step.round_trip) } else { "Measuring…".into() };
        ui.scope(|ui| {
            ui.set_min_height(if self.presenting { 37.0 * scale } else { 0.0 });
            ui.label(
                RichText::new(format!("Live: {answer}")).font(theme::bold(14.0 * scale)).color(palette.good),
            );
        });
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

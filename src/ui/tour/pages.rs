//! What a step of the tour shows: its question and its answer, or an explanation.

use egui::{RichText, Ui};

use super::{Answer, Tour, scoreboard, title};
use crate::report::explanation;
use crate::ui::command::{Command, Commands, Part};
use crate::ui::state::State;
use crate::ui::theme::{self, palette};
use crate::ui::{trials, widgets};

const LAST_TITLE: &str = "What this machine says";

fn scale(ui: &Ui, state: &State) -> f32 {
    (ui.available_width() / if state.presenting { 850.0 } else { 1000.0 }).clamp(1.0, 2.4)
}

/// The step's question, what people expect, and what this machine says.
pub fn banner(ui: &mut Ui, tour: &Tour, state: &State, commands: &mut Commands) {
    let scale = scale(ui, state);
    let palette = palette(ui);
    ui.with_layout(egui::Layout::right_to_left(egui::Align::Min), |ui| {
        let place = format!("{} of {}", tour.index + 1, tour.steps.len() + 1);
        if state.presenting {
            ui.label(RichText::new(format!("{place}   ← →   Esc")).size(10.0 * scale).weak());
        } else {
            buttons(ui, tour, commands);
            ui.weak(place);
        }
        let title = tour.steps.get(tour.index).map_or(LAST_TITLE.into(), title);
        ui.with_layout(egui::Layout::top_down(egui::Align::Min), |ui| {
            ui.label(theme::bold_text(title, 21.0 * scale))
        });
    });
    let Some(step) = tour.step() else { return };
    ui.label(RichText::new(&step.note).size(if step.slide { 15.0 } else { 12.0 } * scale).color(palette.dim));
    if step.explain || step.slide {
        return;
    }
    let (figure, text, colour, remark) = match Answer::to_the_step(state) {
        _ if state.has_stopped() => {
            ("Stopped".into(), "For the reason below.".into(), palette.bad, String::new())
        }
        Some(answer) => {
            (answer.figure, answer.sentence.text, palette.of(answer.sentence.tone), answer.remark)
        }
        None => ("Measuring…".into(), String::new(), palette.dim, String::new()),
    };
    // Its room is fixed, so that nothing moves as it changes.
    let room = egui::vec2(ui.available_width(), 52.0 * scale);
    ui.allocate_ui_with_layout(room, egui::Layout::left_to_right(egui::Align::Center), |ui| {
        ui.set_min_size(room);
        let start = ui.cursor().left();
        let figure = ui.label(theme::bold_text(figure, 36.0 * scale).color(colour));
        let taken = figure.rect.right() - start;
        ui.add_space((taken / (40.0 * scale) + 1.2).floor() * 40.0 * scale - taken);
        let words = RichText::new(format!("{text} {remark}")).size(12.5 * scale);
        ui.add(egui::Label::new(words).wrap());
    });
}

fn buttons(ui: &mut Ui, tour: &Tour, commands: &mut Commands) {
    if widgets::button(ui, "End the tour", "Go back to your own set-up (Escape)") {
        commands.push(Command::EndTour);
    }
    for (text, by, is_possible) in [("Next", 1, tour.step().is_some()), ("Previous", -1, tour.index > 0)] {
        if widgets::button_if(ui, is_possible, text, "Another question (← →)") {
            commands.push(Command::StepTour(by));
        }
    }
}

/// Takes the panes' place.
pub struct Page;

impl Part for Page {
    fn show(&mut self, ui: &mut Ui, state: &State, commands: &mut Commands) {
        let Some(tour) = &state.tour else { return };
        let scale = scale(ui, state);
        ui.add_space(6.0 * scale);
        match tour.step() {
            Some(_) => explanation(ui, state, scale),
            None => scoreboard::show(ui, tour, state, commands, scale),
        }
    }
}

fn explanation(ui: &mut Ui, state: &State, scale: f32) {
    let spec = state.session.setup.variants.get(state.session.looks.selected);
    if let Some(found) = spec.and_then(|spec| state.explanation(spec)) {
        let colour = if found.fails { palette(ui).bad } else { palette(ui).ink };
        ui.label(
            theme::bold_text(format!("{}: {}", found.label, found.sentence), 15.0 * scale).color(colour),
        );
        ui.add_space(8.0 * scale);
        let rows = explanation::bars(found).len().max(1) as f32;
        return trials::show(
            ui,
            found,
            (ui.available_height() / rows / trials::ROW).min(ui.available_width() / 55.0),
        );
    }
    if state.has_stopped() {
        return;
    }
    let (share, doing) = state.status.job.clone().unwrap_or((0.0, "Measuring…".into()));
    ui.add_space(0.3 * ui.available_height());
    ui.vertical_centered(|ui| {
        ui.label(theme::bold_text(doing, 14.0 * scale).color(palette(ui).dim));
        // The usual track has the colour of this page.
        ui.visuals_mut().extreme_bg_color = palette(ui).edge;
        let bar = egui::ProgressBar::new(share).desired_width(0.6 * ui.available_width());
        ui.add(bar.desired_height(12.0 * scale).corner_radius(5));
    });
}

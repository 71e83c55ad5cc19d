//! What the tour shows: a step's question and answer, an explanation, and the page of all answers.

use egui::{RichText, Ui};

use super::{Answer, Tour, title, trials};
use crate::report::document::Block;
use crate::report::{row, tables};
use crate::service::Machine;
use crate::ui::command::{Command, Commands, Part};
use crate::ui::state::State;
use crate::ui::target::Target;
use crate::ui::theme::{self, palette};
use crate::ui::widgets;

const MOST_IN_ONE_COLUMN: usize = 6;
const LAST_TITLE: &str = "What this machine says";
const NOT_ASKED: &str = "This step was left before it had an answer.";
const LIVE_FIGURES: &str =
    "These are live figures, taken beside the window. Benchmark a race before you ship by it.";

fn scale(ui: &Ui, state: &State) -> f32 {
    if state.presenting { (ui.available_width() / 800.0).clamp(1.2, 2.4) } else { 1.0 }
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
    ui.label(RichText::new(&step.note).size(12.0 * scale).color(palette.dim));
    if step.explain {
        return;
    }
    let (text, colour, remark) = match Answer::to_the_step(state) {
        _ if state.has_stopped() => ("Stopped, for the reason below.".into(), palette.bad, String::new()),
        Some(answer) => (answer.sentence.text, palette.of(answer.sentence.tone), answer.remark),
        None => ("Measuring…".into(), palette.dim, String::new()),
    };
    // Two lines are kept for it, so that nothing below moves as it changes.
    ui.scope(|ui| {
        ui.set_min_height(37.0 * scale);
        let mut job = egui::text::LayoutJob::default();
        let format = |colour| egui::TextFormat::simple(theme::bold(14.0 * scale), colour);
        job.append(&text, 0.0, format(colour));
        job.append(&format!(" {remark}"), 0.0, format(palette.dim));
        ui.add(egui::Label::new(job).wrap());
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
            None => answers(ui, tour, state, commands, scale),
        }
    }
}

fn explanation(ui: &mut Ui, state: &State, scale: f32) {
    let spec = state.session.setup.variants.get(state.session.looks.selected);
    if let Some(found) = spec.and_then(|spec| state.explanation(spec)) {
        return trials::show(ui, found, scale);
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

fn answers(ui: &mut Ui, tour: &Tour, state: &State, commands: &mut Commands, scale: f32) {
    let palette = palette(ui);
    ui.horizontal(|ui| {
        if widgets::primary_if(ui, true, "Export the answers…", "As a page, or as Markdown") {
            commands.push(Command::AskForPath(Target::Answers));
        }
        let machine = state.status.machine.as_ref().map(|machine| format!("{machine}. ")).unwrap_or_default();
        let caveat = RichText::new(machine + LIVE_FIGURES).size(8.0 * scale.max(1.4)).weak();
        ui.add(egui::Label::new(caveat).wrap());
    });
    ui.add_space(4.0 * scale);
    // A question and two lines each, as large as fills the page.
    let count = if tour.steps.len() > MOST_IN_ONE_COLUMN { 2 } else { 1 };
    let rows = tour.steps.len().div_ceil(count);
    let width = ui.available_width() / count as f32;
    let size = (ui.available_height() / rows as f32 / 4.5).min(width / 39.0).clamp(11.0, 40.0);
    let all: Vec<_> = tour.answers().collect();
    egui::ScrollArea::vertical().auto_shrink(false).show(ui, |ui| {
        ui.spacing_mut().item_spacing = egui::vec2(2.0 * size, 0.1 * size);
        ui.columns(count, |columns| {
            for (index, (title, answer)) in all.iter().enumerate() {
                let (text, colour) = answer.map_or((NOT_ASKED, palette.dim), |answer| {
                    (&answer.sentence.text[..], palette.of(answer.sentence.tone))
                });
                let column = &mut columns[index / rows];
                column.vertical(|ui| {
                    ui.set_min_height(4.3 * size);
                    ui.label(theme::bold_text(format!("{}. {title}", index + 1), size));
                    ui.label(RichText::new(text).size(0.95 * size).color(colour));
                    ui.add_space(0.3 * size);
                });
            }
        });
    });
}

/// The same page for a file, with each race's figures.
pub fn document<'a>(answers: &'a [(String, Option<Answer>)], machine: Option<&Machine>) -> Vec<Block<'a>> {
    let mut blocks = Vec::from_iter(machine.map(|machine| Block::Text(format!("{machine}."))));
    let caveats = machine.iter().flat_map(|machine| machine.caveats()).chain([LIVE_FIGURES]);
    blocks.extend(caveats.map(|caveat| Block::Caveat(caveat.into())));
    for (title, answer) in answers {
        blocks.push(Block::Heading(title.clone()));
        let Some(Answer { sentence, remark, conditions, results }) = answer else {
            blocks.push(Block::Text(NOT_ASKED.into()));
            continue;
        };
        blocks.push(Block::Verdict(format!("{} {remark}", sentence.text).trim().into()));
        if let rows @ [_, ..] = &row::rows(&**results)[..] {
            blocks.extend([Block::Charts(rows.into()), Block::Table(tables::results(rows))]);
        }
        blocks.push(Block::Text(format!("On {conditions}.")));
    }
    blocks
}

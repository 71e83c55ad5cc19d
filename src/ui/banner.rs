//! The answer in a sentence, and whatever needs the user's attention.

use egui::{Color32, RichText, Ui};

use super::command::{Command, Commands, Part};
use super::state::{Notice, State};
use super::theme::{self, palette};
use super::{tour, widgets};
use crate::report::sentence;

pub struct Banner;

impl Part for Banner {
    fn show(&mut self, ui: &mut Ui, state: &State, commands: &mut Commands) {
        match &state.tour {
            Some(tour) => tour::banner(ui, tour, state, commands),
            None => answer(ui, state),
        }
        alerts(ui, state, commands);
        ui.add_space(2.0);
    }
}

fn answer(ui: &mut Ui, state: &State) {
    let size = if state.presenting { 28.0 } else { 15.0 };
    let palette = palette(ui);
    if state.presenting {
        ui.label(RichText::new(&state.session.experiment.title).font(theme::bold(40.0)));
    }
    let (tag, colour, sentence) = match state.benchmark() {
        _ if state.is_busy() => {
            ("MEASURING", palette.warn, "The frame is frozen and everything else is quiet.".into())
        }
        Some(report) => (
            "BENCHMARK",
            palette.good,
            report.races.iter().map(|race| race.answer.sentence.as_str()).collect(),
        ),
        None if state.has_stopped() => {
            ("STOPPED", palette.bad, "Nothing is being raced, for the reason below.".into())
        }
        None => ("LIVE", palette.dim, live_sentence(state, state.session.looks.selected, false)),
    };
    ui.horizontal_top(|ui| {
        ui.label(RichText::new(tag).font(theme::bold(size)).color(colour));
        // A live sentence keeps to one line, so that the panes do not jump as it changes.
        let label = egui::Label::new(RichText::new(sentence).font(theme::bold(size)));
        ui.add(if tag == "LIVE" && !state.presenting { label.truncate() } else { label.wrap() });
    });
}

/// How the variant at `index` of the set-up stands against the baseline.
pub fn live_sentence(state: &State, index: usize, round_trip: bool) -> String {
    let Some(snapshot) = state.snapshot() else { return "Starting…".into() };
    let rows = state.live_rows();
    let place = snapshot
        .variants
        .get(index)
        .and_then(|variant| rows.iter().position(|row| row.label() == variant.label));
    sentence::live(&rows, place.unwrap_or(1), round_trip)
}

fn alerts(ui: &mut Ui, state: &State, commands: &mut Commands) {
    let palette = palette(ui);
    let status = &state.status;
    for problem in [&status.source_error, &status.engine_error, &status.model_error].into_iter().flatten() {
        if alert(ui, palette.bad, &problem.to_string(), "Retry", "Try it again") {
            commands.push(Command::Retry);
        }
    }
    let withheld = state.session.withheld();
    let warning = format!("This asks to run code that can do whatever you can: {}", withheld.join(", "));
    if !withheld.is_empty()
        && alert(ui, palette.warn, &warning, "Allow", "Load it, until the window is closed")
    {
        commands.push(Command::AllowWithheld);
    }
    if let Some(snapshot) = state.snapshot() {
        let reference = snapshot.reference.stale.as_ref();
        // The reference's file is often a ticked variant's too.
        let variants = snapshot
            .variants
            .iter()
            .filter_map(|variant| Some((&variant.label[..], variant.stale.as_ref()?)));
        let variants = variants.filter(|(_, why)| Some(*why) != reference);
        for (name, why) in reference.map(|why| ("The reference", why)).into_iter().chain(variants) {
            alert(
                ui,
                palette.warn,
                &format!("{name} is stale; its last good version runs on.\n{why}"),
                "",
                "",
            );
        }
    }
    let notice = state.notice.as_ref().map(|notice| match notice {
        Notice::Done(text) => (palette.good, text),
        Notice::Problem(text) => (palette.bad, text),
    });
    if notice.is_some_and(|(colour, text)| alert(ui, colour, text, "Dismiss", "Hide this message")) {
        commands.push(Command::DismissNotice);
    }
}

/// Returns whether its button, if it has one, was pressed.
fn alert(ui: &mut Ui, colour: Color32, text: &str, action: &str, tip: &str) -> bool {
    let frame = egui::Frame::new()
        .fill(colour.gamma_multiply(0.14))
        .stroke((1.0, colour.gamma_multiply(0.6)))
        .corner_radius(6)
        .inner_margin(8);
    let shown = frame.show(ui, |ui| {
        ui.with_layout(egui::Layout::right_to_left(egui::Align::Min), |ui| {
            let is_pressed = !action.is_empty() && widgets::button(ui, action, tip);
            // A compiler's excerpt points at its column, which needs a fixed width.
            let text = if text.contains('\n') {
                RichText::new(text.lines().take(8).collect::<Vec<_>>().join("\n")).monospace()
            } else {
                RichText::new(text)
            };
            ui.with_layout(egui::Layout::top_down(egui::Align::Min), |ui| {
                ui.add(egui::Label::new(text).wrap().selectable(true))
            });
            is_pressed
        })
    });
    shown.inner.inner
}

//! The answer in a sentence.

use egui::{Align, Label, Layout, RichText, Ui, vec2};

use super::command::{Commands, Part};
use super::state::State;
use super::theme::{self, palette};
use super::{edit, tour};
use crate::report::row::Cell;
use crate::report::sentence;

/// A live sentence takes the first of these sizes at which it fits its line.
const SIZES: [f32; 3] = [16.0, 14.0, 12.5];
const LINE: f32 = 22.0;

pub struct Banner;

impl Part for Banner {
    fn show(&mut self, ui: &mut Ui, state: &State, commands: &mut Commands) {
        match &state.tour {
            Some(tour) => tour::pages::banner(ui, tour, state, commands),
            None => answer(ui, state),
        }
        ui.add_space(2.0);
    }
}

fn answer(ui: &mut Ui, state: &State) {
    let size = if state.presenting { 28.0 } else { SIZES[0] };
    let palette = palette(ui);
    if state.presenting {
        ui.label(theme::bold_text(&state.session.experiment.title, 40.0));
        ui.label(RichText::new(&state.session.experiment.about).size(22.0).weak());
    }
    let plain = |text: &str| Cell::from(text.to_owned());
    let (tag, colour, sentence) = match state.benchmark() {
        _ if state.is_busy() => {
            ("MEASURING", palette.warn, plain("The frame is frozen and everything else is quiet."))
        }
        Some(report) => {
            let answers = report.races.iter().map(|race| race.answer.sentence.as_str());
            ("BENCHMARK", palette.good, answers.collect::<String>().into())
        }
        None if state.awaits_permission() => {
            ("WAITING", palette.warn, plain("Press Allow below to run this job."))
        }
        None if state.has_stopped() => {
            ("STOPPED", palette.bad, plain("Nothing is being raced, for the reason below."))
        }
        None if state.snapshot().is_none() => {
            ("WAITING", palette.dim, plain("Reading the first frame, and checking the kernels…"))
        }
        None => ("LIVE", palette.dim, live_sentence(state)),
    };
    let ink = palette.of(sentence.tone);
    if tag != "LIVE" || state.presenting {
        ui.horizontal_top(|ui| {
            ui.set_min_height(LINE);
            ui.label(theme::bold_text(tag, size).color(colour));
            ui.add(Label::new(theme::bold_text(sentence.text, size).color(ink)).wrap());
        });
        return;
    }
    // It keeps to one line, so that the panes do not jump as it changes.
    ui.allocate_ui_with_layout(
        vec2(ui.available_width(), LINE),
        Layout::left_to_right(Align::Center),
        |ui| {
            ui.set_min_height(LINE);
            ui.label(theme::bold_text(tag, size).color(colour));
            let fits = |&size: &f32| {
                ui.painter().layout_no_wrap(sentence.text.clone(), theme::bold(size), ink).size().x
                    < ui.available_width()
            };
            let size = SIZES.into_iter().find(fits).unwrap_or(SIZES[2]);
            ui.add(Label::new(theme::bold_text(sentence.text, size).color(ink)).truncate());
        },
    );
}

/// The verdict on the last save while that matters most, and else on the race.
fn live_sentence(state: &State) -> Cell {
    if let Some(verdict) = edit::verdict::of(state) {
        return verdict;
    }
    let rows = state.live_rows();
    let place = state.selected().and_then(|variant| rows.iter().position(|row| row.label() == variant.label));
    let is_resting =
        state.session.playback.paused && state.snapshot().is_some_and(|snapshot| !snapshot.is_unsettled);
    let waiting = || match rows.is_empty() {
        true => state.why_empty("to start the race"),
        false if is_resting => "There are too few rounds to tell. Press Play or Benchmark.".into(),
        false => "Measuring…".into(),
    };
    sentence::live(&rows, place.unwrap_or(1), false).unwrap_or_else(|| waiting().into())
}

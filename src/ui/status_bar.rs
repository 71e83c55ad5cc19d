//! The rate, the drops, and what the figures were measured on.

use egui::{RichText, Ui};

use super::command::{Commands, Part};
use super::state::State;
use super::theme::palette;
use super::widgets;
use crate::service::far::place::Place;
use crate::source::Source;

pub struct StatusBar;

impl Part for StatusBar {
    fn show(&mut self, ui: &mut Ui, state: &State, _: &mut Commands) {
        let status = &state.status;
        let setup = &state.session.setup;
        let palette = palette(ui);
        let pace = if state.session.playback.paused {
            "paused  ".into()
        } else {
            format!("{:4.1} fps", status.frames_per_second)
        };
        let dropped = status.skipped + status.source.dropped;
        let mut figures = format!("{pace} · frame {:<5} · {dropped} dropped", state.frame_index());
        if matches!(setup.source, Source::Camera(_)) {
            figures += &format!(" · camera {:4.1} fps", status.source.rate);
        }
        ui.horizontal(|ui| {
            ui.label(RichText::new(figures).monospace().size(11.5).weak());
            ui.with_layout(egui::Layout::right_to_left(egui::Align::Center), |ui| {
                ui.style_mut().wrap_mode = Some(egui::TextWrapMode::Truncate);
                let mut say = |text: &str, colour| widgets::tag(ui, text, colour);
                match state.benchmark() {
                    Some(_) => {
                        say("benchmark", palette.good).on_hover_text("Measured with everything else quiet")
                    }
                    None => say("live", palette.ink).on_hover_text(
                        "Live figures share the machine with the window. Benchmark gives better ones.",
                    ),
                };
                if let Some(machine) = &status.machine {
                    say(&format!("{} ·", machine.instruction_set), palette.dim);
                }
                match &status.adapter {
                    Some(Ok(adapter)) => {
                        _ = say(&format!("{adapter} ·"), palette.dim).on_hover_text(&adapter.driver)
                    }
                    Some(Err(why)) => {
                        _ = say("no compute adapter ·", palette.warn).on_hover_text(why.to_string())
                    }
                    None => {}
                }
                if state.session.place != Place::Local {
                    let machine = status.machine.as_ref().map(ToString::to_string).unwrap_or_default();
                    say(&format!("on {} ·", state.session.place), palette.ink).on_hover_text(machine);
                }
                if status.thinning > 1 && !state.session.playback.paused {
                    say(&format!("pictures at 1/{} size; pause for all ·", status.thinning), palette.warn)
                        .on_hover_text(
                            "The link carries no more. Times and errors are taken there, on every pixel.",
                        );
                }
                if state.session.is_shrunk() {
                    say("a small scene, for the software adapter ·", palette.dim);
                }
                if cfg!(debug_assertions) {
                    say("debug build: its times mean little ·", palette.warn);
                }
                for note in status.source.notes().chain(&status.passed_over) {
                    say(&format!("{note} ·"), palette.warn);
                }
            });
        });
    }
}

//! What the window opens on for the first time, and where it points from there.

use egui::{Align, Layout, Ui};

use super::command::{Command, Commands};
use super::document::{Looks, Step, Zoom};
use super::state::State;
use super::target::Target;
use super::theme::{self, palette};
use super::tour::Length;
use super::widgets;
use crate::experiments::grade;
use crate::service::Setup;
use crate::source::Source;

/// A race in colour, with a difference that can be seen. A software adapter's times would say nothing.
pub fn first_race(has_a_gpu: bool) -> Step {
    let variants =
        ["formula", "table-blended", "table-nearest"].into_iter().chain(has_a_gpu.then_some("gpu-formula"));
    let race = Setup {
        experiment: grade::NAME.into(),
        variants: variants.map(String::from).collect(),
        ..Setup::default()
    };
    Step { race, view: Looks { selected: 2, zoom: Zoom::Fill, ..Looks::default() }, ..Step::default() }
}

pub fn card(ui: &mut Ui, state: &State, commands: &mut Commands) {
    let accent = palette(ui).accent;
    let frame = egui::Frame::new()
        .fill(accent.gamma_multiply(0.14))
        .stroke((1.0, accent))
        .corner_radius(7)
        .inner_margin(8);
    frame.outer_margin(egui::Margin { bottom: 8, ..Default::default() }).show(ui, |ui| {
        ui.with_layout(Layout::right_to_left(Align::Min), |ui| {
            if widgets::icon(ui, "×", "Hide the welcome", "All of these are in the menus too") {
                commands.push(Command::DismissWelcome);
            }
            ui.with_layout(Layout::left_to_right(Align::Min), |ui| {
                ui.label(theme::bold_text("New here?", 15.0))
            });
        });
        ui.vertical_centered_justified(|ui| {
            if widgets::primary_if(
                ui,
                true,
                "Take the tour",
                "Eight or so questions, answered on this machine",
            ) {
                commands.push(Command::StartTour(Length::Short));
            }
            if widgets::button(ui, "Use your camera", "Race on what the default camera sees") {
                commands.push(Command::SetSource(Source::Camera(String::new())));
            }
            if widgets::button(
                ui,
                "Open a file of your own…",
                &state.with_drop_hint("A picture, a clip or a kernel."),
            ) {
                commands.push(Command::AskForPath(Target::Open));
            }
        });
    });
}

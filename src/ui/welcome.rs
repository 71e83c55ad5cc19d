//! What the window opens on for the first time, and where it points from there.

use egui::Ui;

use super::command::{Command, Commands, Part};
use super::document::{Looks, Step, Zoom};
use super::state::State;
use super::target::Target;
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

pub struct Welcome;

impl Part for Welcome {
    fn show(&mut self, ui: &mut Ui, state: &State, commands: &mut Commands) {
        ui.horizontal(|ui| {
            ui.label("New here?");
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
            if widgets::button(ui, "Start a job of your own…", "Say what goes in and what comes out") {
                commands.push(Command::AskForPath(Target::NewJob(Default::default())));
            }
            if widgets::icon(ui, "×", "Hide the welcome", "All of these are in the menus too") {
                commands.push(Command::DismissWelcome);
            }
        });
    }
}

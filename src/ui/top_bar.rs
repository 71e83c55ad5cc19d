//! The tasks, the source, the transport and the exports.

use egui::{Align, Layout, Ui};

use super::arrangement::{Arrangement, TASKS};
use super::command::{Command, Commands, Part};
use super::state::State;
use super::strip;
use super::target::Target;
use super::theme;
use super::tour::Length;
use super::widgets::{self, Transport, button, icon};
use crate::data::Size;
use crate::report::{command, tables};
use crate::scene;
use crate::source::{Source, camera};

const SIZES: [(usize, usize); 6] =
    [(320, 180), (640, 360), (1280, 720), (1920, 1080), (2560, 1440), (3840, 2160)];

pub struct TopBar;

impl Part for TopBar {
    fn show(&mut self, ui: &mut Ui, state: &State, commands: &mut Commands) {
        ui.horizontal(|ui| {
            ui.spacing_mut().item_spacing.x = 5.0;
            tasks(ui, state, commands);
            let source = state.session.setup.source.short_name();
            widgets::drop_down(ui, "Source", &source, "Where the frames come from", 140.0, |ui| {
                sources(ui, state, commands)
            });
            sizes(ui, state, commands);
            transport(ui, state, commands);
            ui.with_layout(Layout::right_to_left(Align::Center), |ui| right_end(ui, state, commands));
        });
    }
}

/// They stand over the side panel.
fn tasks(ui: &mut Ui, state: &State, commands: &mut Commands) {
    for (task, name, tip) in TASKS {
        let is_current = state.task() == task && state.tour.is_none();
        let button = egui::Button::selectable(is_current, theme::bold_text(name, 14.0));
        if ui.add_sized([78.0, 24.0], button).on_hover_text(tip).clicked() {
            commands.push(Command::EndTour);
            commands.push(Command::Arrange(Arrangement { task, ..state.arrangement }));
        }
    }
    ui.add_space(16.0);
}

fn sources(ui: &mut Ui, state: &State, commands: &mut Commands) {
    let current = &state.session.setup.source;
    let mut chosen = None;
    let mut offer = |ui: &mut Ui, source: Source, text: &str, tip: &str| {
        if widgets::selectable(ui, source == *current, text, tip) {
            chosen = Some(Command::SetSource(source));
        }
    };
    ui.set_min_width(230.0);
    if widgets::selectable(ui, false, "Open…", "An image, a video or a folder (Ctrl+O)") {
        commands.push(Command::AskForPath(Target::Open));
    }
    widgets::section(ui, "SCENES");
    for (name, about) in scene::SCENES {
        offer(ui, Source::Scene(name.into()), name, about);
    }
    widgets::section(ui, "CAMERAS");
    let cameras = match &state.devices.cameras {
        Some(Ok(cameras)) => &cameras[..],
        Some(Err(cause)) => {
            ui.weak(cause.to_string());
            &[]
        }
        None => &[],
    };
    if cameras.is_empty() {
        offer(ui, Source::Camera(String::new()), "Default camera", "None was found, but it can be tried");
    }
    let in_use = match current {
        Source::Camera(which) => camera::number_of(which, cameras.iter().map(|camera| &camera.name[..])),
        _ => None,
    };
    for (number, camera) in cameras.iter().enumerate() {
        offer(ui, Source::Camera(number.to_string()), &camera.name, "Start it in its default mode");
        if let Some(why) = &camera.unavailable {
            ui.add(egui::Label::new(theme::small_print(why)).wrap());
        }
        if in_use == Some(number) {
            for mode in &camera.modes {
                let source = Source::Camera(format!("{number}@{mode}"));
                offer(ui, source, &format!("    {mode}"), "Size, frames a second and encoding");
            }
        }
    }
    let looks_again = widgets::selectable(ui, false, "Look for cameras again", "Refresh the list");
    if looks_again || state.devices.cameras.is_none() {
        commands.push(Command::FindCameras);
    }
    if !state.session.recent.is_empty() {
        widgets::section(ui, "RECENT");
    }
    for source in &state.session.recent {
        offer(ui, source.clone(), &source.short_name(), &source.to_string());
    }
    commands.0.extend(chosen);
}

fn sizes(ui: &mut Ui, state: &State, commands: &mut Commands) {
    let shown = state.session.setup.size.or(state.snapshot().map(|snapshot| snapshot.frame.size()));
    let shown = shown.map_or_else(|| "Own size".into(), |size| size.to_string());
    widgets::drop_down(ui, "Size", &shown, "The size that frames are resampled to", 108.0, |ui| {
        commands.edit_setup(state, |setup, _| {
            ui.selectable_value(&mut setup.size, None, "Own size")
                .on_hover_text("A file's own size; 1280×720 for a scene, or less on a software adapter");
            for size in SIZES.map(|(width, height)| Size { width, height }) {
                ui.selectable_value(&mut setup.size, Some(size), size.to_string())
                    .on_hover_text("Cropped to keep the aspect");
            }
        });
    });
}

fn transport(ui: &mut Ui, state: &State, commands: &mut Commands) {
    commands.edit(&state.session.playback, Command::Play, |playback, commands| {
        let frame = state.frame_index();
        if widgets::transport(ui, Transport::Back, "Step back", "One frame back (←)") {
            commands.push(Command::PauseAt(frame.saturating_sub(1)));
        }
        let (symbol, name) =
            if playback.paused { (Transport::Play, "Play") } else { (Transport::Pause, "Pause") };
        playback.paused ^= widgets::transport(ui, symbol, name, "Pause or play (Space)");
        if widgets::transport(ui, Transport::Forward, "Step forward", "One frame on (→)") {
            commands.push(Command::PauseAt(frame.saturating_add(1)));
        }
        if !state.has_a_strip() {
            let last = state
                .status
                .source
                .frames
                .map_or((frame + 1).next_multiple_of(600), |frames| frames.saturating_sub(1));
            let width = (ui.available_width() - 420.0).clamp(30.0, 260.0);
            strip::scrubber(ui, state, commands, last, width);
        }
        let menu = ui.menu_button("Loop", |ui| {
            let mut loops = !playback.stop_at_end;
            ui.checkbox(&mut loops, "Loop").on_hover_text("Start again at the end of a clip");
            playback.stop_at_end = !loops;
            ui.checkbox(&mut playback.every_frame, "Every frame")
                .on_hover_text("Wait for slow variants instead of dropping frames");
        });
        widgets::named(menu.response, "Playback", "Looping, and whether frames may be dropped");
    });
}

fn right_end(ui: &mut Ui, state: &State, commands: &mut Commands) {
    if icon(ui, "?", "Help", "Keys and mouse (?)") {
        commands.push(Command::ShowKeys);
    }
    let is_dark = ui.visuals().dark_mode;
    if icon(ui, if is_dark { "Light" } else { "Dark" }, "Theme", "Switch between light and dark") {
        commands.push(Command::SetDark(!is_dark));
    }
    ui.menu_button("Export", |ui| exports(ui, state, commands))
        .response
        .on_hover_text("Save or copy what you see");
    if let Some(stop) = &state.recording {
        let text = egui::RichText::new(if stop.is_set() { "Saving…" } else { "Stop recording" });
        let button = ui.add_enabled(!stop.is_set(), egui::Button::new(text.color(theme::palette(ui).bad)));
        if button.on_hover_text("Stop, and save the clip (F9)").clicked() {
            commands.push(Command::StopRecording);
        }
    }
    if button(ui, "Present", "Full screen, large type, no controls (F11)") {
        commands.push(Command::Present(true));
    }
    let is_touring = state.tour.is_some();
    let tour = ui.add(egui::Button::new("Tour").selected(is_touring));
    if tour.on_hover_text("Each question, answered on this machine").clicked() {
        commands.push(if is_touring { Command::EndTour } else { Command::StartTour(Length::Short) });
    }
}

fn exports(ui: &mut Ui, state: &State, commands: &mut Commands) {
    let report = ui.add_enabled(state.reports().next().is_some(), egui::Button::new("Report…"));
    if report
        .on_hover_text("The benchmark as a page, Markdown, CSV or JSON")
        .on_disabled_hover_text("Press Benchmark first")
        .clicked()
    {
        commands.push(Command::AskForPath(Target::Report));
    }
    for (text, tip, target) in [
        ("Screenshot…", "The window, as a PNG", Target::Screenshot),
        ("Recording…", "The window, as a clip or a GIF (F9)", Target::Recording),
        ("Outputs…", "Every array at full depth, as .npy", Target::Outputs),
        ("Set-up…", "A small file that opens this view again", Target::Setup),
        ("Add to a tour…", "Append this set-up to a list of them", Target::TourStep),
    ] {
        if button(ui, text, tip) {
            commands.push(Command::AskForPath(target));
        }
    }
    ui.separator();
    if button(ui, "Copy the table", "As Markdown") {
        let kind = if state.benchmark().is_some() {
            "Benchmark"
        } else {
            "Live figures, which share the machine with the window"
        };
        commands.push(Command::Copy(format!("{kind}:\n\n{}", tables::results(&state.rows()).markdown())));
    }
    if button(ui, "Copy the command", "The command line that opens this race") {
        commands.push(Command::Copy(command::window(&state.session.experiment, &state.frozen_setup())));
    }
}

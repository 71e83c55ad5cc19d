//! The source, the transport, the experiments and the exports.

use std::sync::Arc;

use egui::{Align, Layout, Ui};

use super::App;
use super::actions::Notice;
use super::dialogs::{Dialog, Target};
use super::widgets::{self, Transport, button, icon, transport};
use crate::data::Size;
use crate::report::tables;
use crate::source::{Source, scene};

const SIZES: [(usize, usize); 6] =
    [(320, 180), (640, 360), (1280, 720), (1920, 1080), (2560, 1440), (3840, 2160)];

fn capitalised(name: &str) -> String {
    let mut letters = name.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

impl App {
    pub(super) fn top_bar(&mut self, ui: &mut Ui) {
        ui.horizontal(|ui| {
            ui.spacing_mut().item_spacing.x = 5.0;
            widgets::drop_down(
                ui,
                "Source",
                &self.session.setup.source.short_name(),
                "Where the frames come from",
                140.0,
                |ui| self.source_list(ui),
            );
            let shown = self
                .session
                .setup
                .size
                .or(self.presented.as_ref().map(|presented| presented.snapshot.frame.size()));
            widgets::drop_down(
                ui,
                "Size",
                &shown.map_or_else(|| "Own size".into(), |size| size.to_string()),
                "The size that frames are resampled to",
                108.0,
                |ui| {
                    ui.selectable_value(&mut self.session.setup.size, None, "Own size")
                        .on_hover_text("A file's own size; 1280×720 for a scene");
                    for size in SIZES.map(|(width, height)| Size { width, height }) {
                        ui.selectable_value(&mut self.session.setup.size, Some(size), size.to_string())
                            .on_hover_text("Cropped to keep the aspect");
                    }
                },
            );
            self.transport(ui);
            ui.separator();
            ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
                self.right_end(ui);
                ui.with_layout(Layout::left_to_right(Align::Center), |ui| {
                    if ui.available_width() < 300.0 {
                        let name = capitalised(&self.session.experiment.name);
                        return widgets::drop_down(
                            ui,
                            "Experiment",
                            &name,
                            "Which question to race",
                            110.0,
                            |ui| self.experiment_tabs(ui),
                        );
                    }
                    egui::ScrollArea::horizontal()
                        .id_salt("experiments")
                        .show(ui, |ui| self.experiment_tabs(ui));
                });
            });
        });
    }

    fn source_list(&mut self, ui: &mut Ui) {
        let (mut chosen, current) = (None, self.session.setup.source.clone());
        let mut offer = |ui: &mut Ui, source: Source, text: &str, tip: &str| {
            if ui.selectable_label(source == current, text).on_hover_text(tip).clicked() {
                chosen = Some(source);
            }
        };
        ui.set_min_width(230.0);
        if ui
            .selectable_label(false, "Open…")
            .on_hover_text("An image, a video or a folder (Ctrl+O)")
            .clicked()
        {
            self.ask_for(Target::Open);
        }
        widgets::section(ui, "SCENES");
        for (name, about) in scene::SCENES {
            offer(ui, Source::Scene(name.into()), name, about);
        }
        widgets::section(ui, "CAMERAS");
        if self.chores.cameras.is_none() {
            self.chores.find_cameras();
        }
        let cameras = self.chores.cameras.as_deref().unwrap_or_default();
        if cameras.is_empty() {
            offer(ui, Source::Camera(String::new()), "Default camera", "None was found, but it can be tried");
        }
        for (number, camera) in cameras.iter().enumerate() {
            offer(ui, Source::Camera(number.to_string()), &camera.name, "Start it in its default mode");
            if matches!(&current, Source::Camera(which) if which.split('@').next().is_some_and(|chosen| chosen.parse().unwrap_or(0) == number))
            {
                for mode in &camera.modes {
                    offer(
                        ui,
                        Source::Camera(format!("{number}@{mode}")),
                        &format!("    {mode}"),
                        "Size, frames a second and encoding",
                    );
                }
            }
        }
        if ui.selectable_label(false, "Look for cameras again").on_hover_text("Refresh the list").clicked() {
            self.chores.find_cameras();
        }
        if !self.session.recent.is_empty() {
            widgets::section(ui, "RECENT");
        }
        for source in &self.session.recent {
            offer(ui, source.clone(), &source.short_name(), &source.to_string());
        }
        chosen.into_iter().for_each(|source| self.session.set_source(source));
    }

    fn transport(&mut self, ui: &mut Ui) {
        let paused = self.session.playback.paused;
        if transport(ui, Transport::Back, "Step back", "One frame back (←)") {
            self.step_frame(false);
        }
        let (symbol, name) = if paused { (Transport::Play, "Play") } else { (Transport::Pause, "Pause") };
        if transport(ui, symbol, name, "Pause or play (Space)") {
            self.session.playback.paused = !paused;
        }
        if transport(ui, Transport::Forward, "Step forward", "One frame on (→)") {
            self.step_frame(true);
        }
        let mut frame = self.frame_index();
        let last = self
            .status
            .source
            .frames
            .map_or((frame + 1).next_multiple_of(600), |frames| frames.saturating_sub(1));
        ui.spacing_mut().slider_width = (ui.available_width() - 830.0).clamp(50.0, 220.0);
        let slider = egui::Slider::new(&mut frame, 0..=last.max(1))
            .show_value(false)
            .clamping(egui::SliderClamping::Never)
            .smart_aim(false);
        let can_seek = last > 0 && !matches!(self.session.setup.source, Source::Camera(_));
        if widgets::named(ui.add_enabled(can_seek, slider), "Frame", "Drag to go to a frame").changed() {
            self.session.pause_at(frame);
        }
        let menu = ui.menu_button("Loop", |ui| {
            let mut loops = !self.session.playback.stop_at_end;
            ui.checkbox(&mut loops, "Loop").on_hover_text("Start again at the end of a clip");
            self.session.playback.stop_at_end = !loops;
            ui.checkbox(&mut self.session.playback.every_frame, "Every frame")
                .on_hover_text("Wait for slow variants instead of dropping frames");
        });
        widgets::named(menu.response, "Playback", "Looping, and whether frames may be dropped");
    }

    fn experiment_tabs(&mut self, ui: &mut Ui) {
        ui.spacing_mut().item_spacing.x = 2.0;
        for experiment in self.session.experiments.clone() {
            let is_current = experiment.address() == self.session.experiment.address();
            let name = capitalised(&experiment.name);
            if ui.selectable_label(is_current, name).on_hover_text(&experiment.title).clicked() && !is_current
            {
                self.end_tour();
                self.session.switch_to(Arc::clone(&experiment));
            }
        }
        let menu = ui.menu_button("+", |ui| {
            if button(ui, "New experiment…", "Write a working one into a folder") {
                self.ask_for(Target::NewExperiment);
            }
            if button(ui, "Open an experiment…", "A folder with an experiment.toml") {
                self.ask_for(Target::Open);
            }
        });
        widgets::named(menu.response, "Your own experiment", "Add an experiment of your own");
    }

    fn right_end(&mut self, ui: &mut Ui) {
        if icon(ui, "?", "Help", "Keys and mouse (?)") {
            self.dialog = Some(Dialog::Keys);
        }
        let is_dark = ui.visuals().dark_mode;
        if icon(ui, if is_dark { "Light" } else { "Dark" }, "Theme", "Switch between light and dark") {
            self.dark = Some(!is_dark);
        }
        ui.menu_button("Export", |ui| self.exports(ui)).response.on_hover_text("Save or copy what you see");
        if button(ui, "Present", "Full screen, large type, no controls (F11)") {
            self.present(ui.ctx(), true);
        }
        if ui
            .add(egui::Button::new("Tour").selected(self.tour.is_some()))
            .on_hover_text("Each question, answered on this machine")
            .clicked()
        {
            if self.tour.is_some() { self.end_tour() } else { self.start_tour(None) }
        }
    }

    fn exports(&mut self, ui: &mut Ui) {
        let report = ui.add_enabled(!self.reports().is_empty(), egui::Button::new("Report…"));
        if report
            .on_hover_text("The benchmark as a page, Markdown, CSV or JSON")
            .on_disabled_hover_text("Press Benchmark first")
            .clicked()
        {
            self.ask_for(Target::Report);
        }
        for (text, tip, target) in [
            ("Screenshot…", "The window, as a PNG", Target::Screenshot),
            ("Outputs…", "Every array at full depth, as .npy", Target::Outputs),
            ("Set-up…", "A small file that opens this view again", Target::Setup),
            ("Add to a tour…", "Append this set-up to a list of them", Target::TourStep),
        ] {
            if button(ui, text, tip) {
                self.ask_for(target);
            }
        }
        ui.separator();
        let mut copied = None;
        if button(ui, "Copy the table", "As Markdown") {
            let label = if self.current_benchmark().is_some() {
                "Benchmark"
            } else {
                "Live figures, which share the machine with the window"
            };
            copied = Some(format!(
                "{label}:\n\n{}",
                tables::results(&self.results().iter().collect::<Vec<_>>()).markdown()
            ));
        }
        if button(ui, "Copy the command", "The command line that opens this race") {
            copied = Some(
                self.frozen_setup().command(&[format!("--experiment={}", self.session.experiment.address())]),
            );
        }
        if let Some(text) = copied {
            ui.ctx().copy_text(text);
            self.notice = Some(Notice::Done("Copied.".into()));
        }
    }
}

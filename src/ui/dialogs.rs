//! Asking for a path, the keys, and a tuning's result.

use std::path::{Path, PathBuf};

use egui::{RichText, Ui};

use super::actions::Chore;
use super::{App, keys, theme, widgets};
use crate::engine::tune::Tuning;
use crate::files;
use crate::report::tables;

/// What a path is wanted for.
#[derive(Clone, PartialEq)]
pub enum Target {
    Open,
    Setup,
    TourStep,
    Report,
    Outputs,
    Screenshot,
    Profile,
    Fork(String),
    NewExperiment,
}

pub enum Dialog {
    /// A typed path works everywhere; the system's own dialog is a click away where there is one.
    Path {
        target: Target,
        text: String,
        problem: Option<String>,
    },
    Keys,
    Tuning(Box<Tuning>),
}

impl Target {
    /// The title, what to know, and the name and extension to suggest.
    fn words(&self) -> [&'static str; 4] {
        match self {
            Self::Open => [
                "Open",
                "An image, a video, a folder of images, a shader, a library, a model, a set-up or an experiment. Dropping it on the window works too.",
                "",
                "",
            ],
            Self::Setup => ["Save the set-up", "Open it again with `kernelscope FILE`.", "setup", "toml"],
            Self::TourStep => ["Add to a tour", "This set-up becomes the file's last step.", "tour", "toml"],
            Self::Report => {
                ["Save the report", "End the name in .html, .md, .csv or .json.", "report", "html"]
            }
            Self::Outputs => {
                ["Save the outputs", "A folder for each variant, with every array as .npy.", "outputs", ""]
            }
            Self::Screenshot => ["Save a screenshot", "The whole window, as a PNG.", "screenshot", "png"],
            Self::Profile => ["Save the profile", "Open it with puffin_viewer.", "profile", "puffin"],
            Self::Fork(_) => [
                "Fork the shader",
                "The copy joins the race, and reloads whenever you save it.",
                "mine",
                "wgsl",
            ],
            Self::NewExperiment => {
                ["New experiment", "A folder with a working blur, for you to change.", "my-experiment", ""]
            }
        }
    }
}

impl App {
    pub(super) fn ask_for(&mut self, target: Target) {
        let ([.., stem, extension], folder) = (target.words(), std::env::current_dir().unwrap_or_default());
        let path = match target {
            Target::Open => PathBuf::new(),
            Target::TourStep => folder.join(stem).with_extension(extension),
            _ => files::unused_path(&folder, stem, extension),
        };
        self.dialog = Some(Dialog::Path { target, text: path.display().to_string(), problem: None });
    }

    pub(super) fn browsed(&mut self, path: Option<PathBuf>) {
        match (path, &mut self.dialog) {
            (Some(path), Some(Dialog::Path { target: Target::Open, .. })) => {
                self.dialog = None;
                self.open_path(&path);
            }
            (Some(path), Some(Dialog::Path { text, .. })) => *text = path.display().to_string(),
            _ => {}
        }
    }

    pub(super) fn dialog(&mut self, context: &egui::Context) {
        let Some(mut dialog) = self.dialog.take() else { return };
        let frame = egui::Frame::window(&context.global_style()).inner_margin(20);
        let modal = egui::Modal::new(egui::Id::unique("dialog")).frame(frame).show(context, |ui| {
            ui.set_width(if matches!(dialog, Dialog::Keys) { 400.0 } else { 560.0 });
            ui.spacing_mut().item_spacing.y = 10.0;
            match &mut dialog {
                Dialog::Path { target, text, problem } => self.path_dialog(ui, target, text, problem),
                Dialog::Keys => keys_dialog(ui),
                Dialog::Tuning(tuning) => self.tuning_dialog(ui, tuning),
            }
        });
        if !modal.inner && !modal.should_close() {
            self.dialog = Some(dialog);
        }
    }

    /// Like the other dialogs, it returns whether it is finished.
    fn path_dialog(
        &mut self,
        ui: &mut Ui,
        target: &Target,
        text: &mut String,
        problem: &mut Option<String>,
    ) -> bool {
        let [title, about, ..] = target.words();
        ui.heading(title);
        ui.weak(about);
        let field = widgets::named(
            ui.add(
                egui::TextEdit::singleline(text)
                    .desired_width(f32::INFINITY)
                    .hint_text("Type a path")
                    .margin(6),
            ),
            "Path",
            about,
        );
        let is_entered = field.lost_focus() && ui.input(|input| input.key_pressed(egui::Key::Enter));
        if ui.memory(|memory| memory.focused().is_none()) {
            field.request_focus();
        }
        problem.iter().for_each(|problem| _ = ui.label(RichText::new(problem).color(theme::palette(ui).bad)));
        let path = Path::new(text.trim()).to_owned();
        let verb = match target {
            Target::Open => "Open it",
            Target::TourStep => "Add",
            Target::Fork(_) | Target::NewExperiment => "Create",
            _ if path.exists() => "Replace",
            _ => "Save",
        };
        let row = ui.horizontal(|ui| {
            let is_confirmed = ui
                .add_enabled(!text.trim().is_empty(), widgets::primary(ui, verb))
                .on_hover_text("Enter")
                .clicked();
            let (opens, name) = (*target == Target::Open, files::file_name(&path));
            if widgets::button(ui, "Browse…", "Choose in the system's own dialog") {
                let dialog = rfd::AsyncFileDialog::new().set_file_name(name);
                self.chores.spawn(move |_| {
                    let chosen = if opens {
                        pollster::block_on(dialog.pick_file())
                    } else {
                        pollster::block_on(dialog.save_file())
                    };
                    Ok(Chore::Browsed(chosen.map(Into::into)))
                });
            }
            if opens
                && widgets::button(ui, "Browse for a folder…", "Choose a folder of images, or an experiment")
            {
                self.chores.spawn(|_| {
                    Ok(Chore::Browsed(
                        pollster::block_on(rfd::AsyncFileDialog::new().pick_folder()).map(Into::into),
                    ))
                });
            }
            (is_confirmed, widgets::button(ui, "Cancel", "Escape"))
        });
        let (is_confirmed, is_cancelled) = row.inner;
        if is_confirmed || (is_entered && !text.trim().is_empty()) {
            *problem = self.carry_out(target, &path).err().map(|cause| cause.to_string());
            return problem.is_none();
        }
        is_cancelled
    }

    fn tuning_dialog(&mut self, ui: &mut Ui, tuning: &Tuning) -> bool {
        ui.heading("Tuning");
        egui::ScrollArea::both()
            .max_height(360.0)
            .show(ui, |ui| widgets::table(ui, "tuning", &tables::tuning(tuning)));
        ui.label(tables::tuning_verdict(tuning));
        let row = ui.horizontal(|ui| {
            let is_chosen = ui
                .add_enabled(tuning.winner.is_some(), widgets::primary(ui, "Race the winner"))
                .on_hover_text("Add it to the variants")
                .clicked();
            if let Some(winner) = tuning
                .winner
                .as_ref()
                .filter(|winner| is_chosen && !self.session.setup.variants.contains(winner))
            {
                self.session.toggle(winner);
                self.session.playback.paused = false;
            }
            is_chosen | widgets::button(ui, "Close", "Escape")
        });
        row.inner
    }
}

fn keys_dialog(ui: &mut Ui) -> bool {
    ui.heading("Keys and mouse");
    egui::Grid::new("keys").striped(true).spacing([24.0, 3.0]).show(ui, |ui| {
        for (keys, effect) in keys::HELP {
            ui.label(RichText::new(keys).font(theme::bold(13.5)));
            ui.label(effect);
            ui.end_row();
        }
    });
    widgets::button(ui, "Close", "Escape")
}

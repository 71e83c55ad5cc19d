//! Asking for a path or about unsaved edits, the keys, and a tuning's result.

use std::path::{Path, PathBuf};

use egui::Ui;

use super::command::{Browsing, Command, Commands, Part};
use super::state::State;
use super::target::Target;
use super::{keys, new_job, theme, widgets};
use crate::error::Error;
use crate::files;
use crate::live::Playback;
use crate::report::tables;
use crate::service::Tuning;

/// The one that is open, if any is.
#[derive(Default)]
pub struct Dialogs(Option<Dialog>);

enum Dialog {
    Path(PathDialog),
    Keys,
    /// With the files that are not saved.
    Closing(Vec<PathBuf>),
    Tuning(Box<Tuning>),
}

/// A typed path works everywhere; the system's own dialog is a click away where there is one.
struct PathDialog {
    target: Target,
    text: String,
    problem: Option<String>,
}

impl Dialogs {
    pub fn is_open(&self) -> bool {
        self.0.is_some()
    }

    pub fn ask_for(&mut self, target: Target, state: &State) {
        let [.., stem, extension] = target.words();
        let is_a_kernel = matches!(target, Target::NewKernel | Target::Fork(..) | Target::Draft(..));
        let manifest = state.session.experiment.file.as_ref().filter(|_| is_a_kernel);
        let folder = manifest
            .map_or_else(|| std::env::current_dir().unwrap_or_default(), |file| file.with_file_name(""));
        let path = match target {
            Target::Open => PathBuf::new(),
            Target::TourStep => folder.join(stem).with_extension(extension),
            _ => files::unused_path(&folder, stem, extension),
        };
        self.0 = Some(Dialog::Path(PathDialog { target, text: path.display().to_string(), problem: None }));
    }

    /// Brings back what the user typed, with why it did not work.
    pub fn ask_again(&mut self, target: Target, path: &Path, problem: &Error) {
        let dialog =
            PathDialog { target, text: path.display().to_string(), problem: Some(problem.to_string()) };
        self.0 = Some(Dialog::Path(dialog));
    }

    pub fn show_problem(&mut self, problem: &Error) {
        if let Some(Dialog::Path(dialog)) = &mut self.0 {
            dialog.problem = Some(problem.to_string());
        }
    }

    pub fn ask_about(&mut self, unsaved: Vec<PathBuf>) {
        self.0 = Some(Dialog::Closing(unsaved));
    }

    pub fn show_keys(&mut self) {
        self.0 = Some(Dialog::Keys);
    }

    pub fn show_tuning(&mut self, tuning: Tuning) {
        self.0 = Some(Dialog::Tuning(Box::new(tuning)));
    }

    /// Takes the system's dialog's answer. Something to open needs no further word.
    pub fn browsed(&mut self, path: PathBuf) -> Option<Command> {
        let Some(Dialog::Path(dialog)) = &mut self.0 else { return None };
        dialog.text = path.display().to_string();
        (dialog.target == Target::Open).then(|| {
            self.0 = None;
            Command::CarryOut(Target::Open, path)
        })
    }
}

impl Part for Dialogs {
    fn show(&mut self, ui: &mut Ui, state: &State, commands: &mut Commands) {
        let Some(dialog) = &mut self.0 else { return };
        let frame = egui::Frame::window(&ui.ctx().global_style()).inner_margin(20);
        let modal = egui::Modal::new(egui::Id::unique("dialog")).frame(frame).show(ui.ctx(), |ui| {
            ui.set_width(if matches!(dialog, Dialog::Keys) { 400.0 } else { 560.0 });
            ui.spacing_mut().item_spacing.y = 10.0;
            match dialog {
                Dialog::Path(dialog) => dialog.show(ui, state, commands),
                Dialog::Keys => keys_dialog(ui),
                Dialog::Closing(unsaved) => closing_dialog(ui, unsaved, commands),
                Dialog::Tuning(tuning) => tuning_dialog(ui, tuning, state, commands),
            }
        });
        if modal.inner || modal.should_close() {
            self.0 = None;
        }
    }
}

impl PathDialog {
    /// Like the other dialogs, it returns whether it is finished.
    fn show(&mut self, ui: &mut Ui, state: &State, commands: &mut Commands) -> bool {
        let [title, about, ..] = self.target.words().map(String::from);
        ui.heading(title);
        ui.weak(if self.target == Target::Open { state.with_drop_hint(&about) } else { about.clone() });
        match &mut self.target {
            Target::NewJob(blank) => new_job::job(ui, blank),
            Target::NewKernel => new_job::kernel(ui, &mut self.text),
            _ => {}
        }
        let field = egui::TextEdit::singleline(&mut self.text)
            .desired_width(f32::INFINITY)
            .hint_text("Type a path")
            .margin(6);
        let field = widgets::named(ui.add(field), "Path", &about);
        let is_entered = field.lost_focus() && ui.input(|input| input.key_pressed(egui::Key::Enter));
        if ui.memory(|memory| memory.focused().is_none()) {
            field.request_focus();
        }
        if let Some(problem) = &self.problem {
            ui.colored_label(theme::palette(ui).bad, problem);
        }
        let path = PathBuf::from(self.text.trim());
        let has_path = !self.text.trim().is_empty();
        let verb = match self.target {
            Target::Open => "Open it",
            Target::TourStep => "Add",
            Target::Fork(..) | Target::Draft(..) | Target::NewKernel => "Create",
            Target::NewJob(_) | Target::NewExperiment(_) | Target::ExperimentFrom(_) => "Create",
            _ if path.exists() => "Replace",
            Target::Recording => "Record",
            _ => "Save",
        };
        let row = ui.horizontal(|ui| {
            let is_confirmed = widgets::primary_if(ui, has_path, verb, "Enter");
            let opens = self.target == Target::Open;
            let mut browse = |kind| commands.push(Command::Browse { name: files::file_name(&path), kind });
            if widgets::button(ui, "Browse…", "Choose in the system's own dialog") {
                browse(if opens { Browsing::File } else { Browsing::NewFile });
            }
            if opens
                && widgets::button(ui, "Browse for a folder…", "Choose a folder of images, or an experiment")
            {
                browse(Browsing::Folder);
            }
            let mut is_raced = false;
            if let Target::ExperimentFrom(shader) = &self.target {
                let tip = "See why it does not fit, and mend it while it races";
                is_raced = widgets::button(ui, "Add it here anyway", tip);
                if is_raced {
                    commands.push(Command::AddVariantFile(shader.clone()));
                }
            }
            (is_confirmed, is_raced | widgets::button(ui, "Cancel", "Escape"))
        });
        let (is_confirmed, is_cancelled) = row.inner;
        if is_confirmed || (is_entered && has_path) {
            commands.push(Command::CarryOut(self.target.clone(), path));
            return true;
        }
        is_cancelled
    }
}

fn closing_dialog(ui: &mut Ui, unsaved: &[PathBuf], commands: &mut Commands) -> bool {
    ui.heading("Your edits are not saved");
    unsaved.iter().for_each(|path| _ = ui.monospace(path.display().to_string()));
    let row = ui.horizontal(|ui| {
        let saves =
            widgets::primary_if(ui, true, "Save and close", "Write these files, and close the window");
        let closes = saves | widgets::button(ui, "Close without saving", "Drop the edits");
        commands.0.extend(closes.then_some(Command::Close { saves }));
        closes | widgets::button(ui, "Cancel", "Go on working (Escape)")
    });
    row.inner
}

fn tuning_dialog(ui: &mut Ui, tuning: &Tuning, state: &State, commands: &mut Commands) -> bool {
    ui.heading("Tuning");
    egui::ScrollArea::both().max_height(360.0).show(ui, |ui| {
        widgets::table(ui, "tuning", &tables::tuning(tuning));
        widgets::remarks(ui, tables::tuning_remarks(tuning));
    });
    ui.label(tables::tuning_verdict(tuning));
    let row = ui.horizontal(|ui| {
        let is_chosen =
            widgets::primary_if(ui, tuning.winner.is_some(), "Race the winner", "Add it to the variants");
        if is_chosen
            && let Some(winner) = &tuning.winner
            && !state.session.setup.variants.contains(winner)
        {
            commands.push(Command::ToggleVariant(winner.clone()));
            commands.push(Command::Play(Playback { paused: false, ..state.session.playback }));
        }
        is_chosen | widgets::button(ui, "Close", "Escape")
    });
    row.inner
}

fn keys_dialog(ui: &mut Ui) -> bool {
    ui.heading("Keys and mouse");
    egui::Grid::new("keys").striped(true).spacing([24.0, 3.0]).show(ui, |ui| {
        for (keys, effect) in keys::HELP {
            ui.label(theme::bold_text(keys, 13.5));
            ui.label(effect);
            ui.end_row();
        }
    });
    widgets::button(ui, "Close", "Escape")
}

//! The code of the selected variant or the manifest, to edit if it is the user's, and else to read.

mod diff;
mod editor;
mod find;
pub mod history;
mod indent;
mod reading;
pub mod text;
pub mod verdict;

use std::path::PathBuf;

use egui::Ui;

use self::editor::Editor;
use self::find::Find;
use self::reading::{Reading, Subject};
use crate::data::Array;
use crate::live::{SavedText, Snapshot, VariantState};
use crate::ui::command::{Command, Commands, Part};
use crate::ui::state::State;
use crate::ui::target::Target;
use crate::ui::theme::{self, palette};
use crate::ui::widgets;
use crate::variant::REFERENCE;

#[derive(Clone, Copy, Default, PartialEq)]
enum Mode {
    #[default]
    One,
    Sources,
    Compiled,
    Diff,
    CompiledDiff,
}

const MODES: [(Mode, &str, &str); 5] = [
    (Mode::One, "One file", "Edit a file of your own, or read a built-in one"),
    (Mode::Sources, "Two sources", "Two variants' source, side by side"),
    (Mode::Compiled, "Compiled", "What the compiler made of one, beside its source"),
    (Mode::Diff, "Diff", "How the source of two variants or two versions differs"),
    (Mode::CompiledDiff, "Compiled diff", "How what the compiler made of them differs"),
];

#[derive(Default)]
pub struct Code {
    mode: Mode,
    /// The manifest, or one of the selected variant's files. Any other path means its main file.
    file: Option<PathBuf>,
    pub editor: Editor,
    find: Find,
    reading: Reading,
}

impl Part for Code {
    fn show(&mut self, ui: &mut Ui, state: &State, commands: &mut Commands) {
        let variants = state.snapshot().map_or(&[][..], |snapshot| &snapshot.variants);
        // A manifest that stops the race can only be mended here.
        let manifest = (state.manifest.as_ref()).filter(|manifest| {
            Some(&manifest.saved.path) == self.file.as_ref() || state.selected().is_none()
        });
        ui.horizontal_wrapped(|ui| {
            ui.spacing_mut().item_spacing.x = 3.0;
            widgets::pick(ui, "Code view", 112.0, &mut self.mode, &MODES);
            if self.mode == Mode::One {
                self.tabs(ui, variants, manifest.is_some(), state, commands);
            }
        });
        match (manifest, state.selected()) {
            _ if self.mode != Mode::One && !variants.is_empty() => {
                self.reading.show(ui, self.mode, variants, state, commands)
            }
            (Some(manifest), _) => {
                let more = |ui: &mut Ui, commands: &mut Commands| {
                    more(ui, None, Some(&manifest.saved), state, commands)
                };
                self.editor.show(
                    ui,
                    (&manifest.saved, manifest.mistake.clone()),
                    &mut self.find,
                    commands,
                    more,
                )
            }
            (None, Some(variant)) => self.variant(ui, variant, state, commands),
            (None, None) => widgets::hint(ui, &state.why_empty("to read its code")),
        }
    }
}

impl Code {
    /// Whether it has two columns, and no room for the panes.
    pub fn is_wide(&self) -> bool {
        matches!(self.mode, Mode::Sources | Mode::Compiled)
    }

    pub fn show_the_selected(&mut self) {
        (self.mode, self.file) = (Mode::One, None);
    }

    pub fn show_diff(&mut self, spec: &str, version: usize) {
        self.reading.chosen = [Some(version), None].map(|version| Some((spec.into(), version)));
        self.mode = Mode::Diff;
    }

    fn tabs(
        &mut self,
        ui: &mut Ui,
        variants: &[VariantState],
        has_manifest: bool,
        state: &State,
        commands: &mut Commands,
    ) {
        let unsaved = self.editor.unsaved();
        let mut tab = |is_current, name: &str, files: &[SavedText], tip: &str| {
            let mark = if files.iter().any(|file| unsaved.contains(&file.path)) { " •" } else { "" };
            let tab = ui.selectable_label(is_current, format!("{name}{mark}"));
            widgets::named(tab, &format!("Code of {name}"), tip).clicked()
        };
        for (index, variant) in variants.iter().enumerate() {
            let is_current = !has_manifest && index == state.session.looks.selected;
            if (is_current || !state.session.is_an_earlier_version(&variant.spec))
                && tab(is_current, &variant.label, &variant.texts, &variant.declared.summary)
            {
                self.file = None;
                commands.select(state, index);
            }
        }
        if let Some(manifest) = &state.manifest {
            let tip = "The manifest: what goes in and out, the parameters and the variants";
            if tab(has_manifest, &manifest.saved.name(), std::slice::from_ref(&manifest.saved), tip) {
                self.file = Some(manifest.saved.path.clone());
            }
        }
    }

    fn variant(&mut self, ui: &mut Ui, variant: &VariantState, state: &State, commands: &mut Commands) {
        if let Some(snapshot) = state.snapshot() {
            ui.label(egui::RichText::new(arrays(snapshot)).monospace().size(11.5).weak())
                .on_hover_text("The job's inputs, its outputs and its parameters");
        }
        let chosen = variant.texts.iter().find(|file| Some(&file.path) == self.file.as_ref());
        let Some(file) = chosen.or(variant.texts.first()) else {
            return self.built_in(ui, variant, state, commands);
        };
        if variant.is_reference {
            let words = format!("This is the {REFERENCE}: its output is what all others are held to.");
            ui.colored_label(palette(ui).warn, words);
        }
        if variant.texts.len() > 1 {
            ui.horizontal_wrapped(|ui| {
                for other in variant.texts.iter() {
                    if widgets::selectable(
                        ui,
                        other.path == file.path,
                        &other.name(),
                        &other.path.display().to_string(),
                    ) {
                        self.file = Some(other.path.clone());
                    }
                }
            });
        }
        let problem = variant.stale.clone().or_else(|| variant.ran.as_ref().err().map(ToString::to_string));
        let more =
            |ui: &mut Ui, commands: &mut Commands| more(ui, Some(variant), Some(file), state, commands);
        self.editor.show(ui, (file, problem), &mut self.find, commands, more);
    }

    fn built_in(&mut self, ui: &mut Ui, variant: &VariantState, state: &State, commands: &mut Commands) {
        ui.horizontal_wrapped(|ui| {
            if widgets::primary_if(
                ui,
                true,
                "Write your own…",
                "A new kernel for this job, which runs as it is",
            ) {
                commands.push(Command::AskForPath(Target::NewKernel));
            }
            self.find.button(ui);
            more(ui, Some(variant), None, state, commands);
            ui.label(theme::small_print("This one can only be read."));
        });
        let subject = Subject::new(state, variant, None);
        let found = self.find.show(ui, &subject.whole_source());
        reading::source(ui, 1, &subject, found);
    }
}

fn more(
    ui: &mut Ui,
    variant: Option<&VariantState>,
    file: Option<&SavedText>,
    state: &State,
    commands: &mut Commands,
) {
    if let Some((variant, extension)) =
        variant.and_then(|variant| Some((variant, variant.declared.fork_extension?)))
    {
        if widgets::button(ui, "Fork", "Copy it to a file of your own, which joins the race") {
            commands.push(Command::AskForPath(Target::Fork(variant.spec.clone(), extension)));
        }
        let tip = "Try each value that it lists for its overrides, macros or variables";
        if widgets::button_if(ui, !state.is_busy(), "Tune", tip) {
            commands.push(Command::Tune(variant.spec.clone()));
        }
    }
    if let Some(file) = file
        && widgets::button(ui, "Open in your editor", "It reloads here whenever you save it there")
    {
        commands.push(Command::OpenInEditor(file.path.clone()));
    }
}

/// The job's inputs, outputs and parameters, by name and type.
fn arrays(snapshot: &Snapshot) -> String {
    let listed = |all: &mut dyn Iterator<Item = (&String, &std::sync::Arc<Array>)>| {
        all.map(|(name, array)| format!("{name}: {array:?}")).collect::<Vec<_>>().join(", ")
    };
    let ran = snapshot.variants.iter().find_map(|variant| variant.ran.as_ref().ok());
    let outputs = ran
        .map_or_else(|| snapshot.experiment.views.join(", "), |ran| listed(&mut ran.outputs.arrays.iter()));
    let params: String =
        snapshot.job.params.0.iter().map(|(name, value)| format!("  ·  {name} = {value}")).collect();
    format!("in {}  ·  out {outputs}{params}", listed(&mut snapshot.job.inputs.iter()))
}

//! An editor for the user's files; any variant's source, what the compiler made of it, and how two differ.

mod diff;
mod editor;
mod history;
pub mod text;

use egui::Ui;

use self::diff::Diff;
use self::editor::Editor;
use self::text::{Mark, Text};
use crate::live::VariantState;
use crate::runtime::Translation;
use crate::ui::command::{Command, Commands, Part};
use crate::ui::state::State;
use crate::ui::target::Target;
use crate::ui::theme::palette;
use crate::ui::widgets;
use crate::variant::Variant;

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Edit,
    Sources,
    Compiled,
    Diff,
    CompiledDiff,
}

const MODES: [(Mode, &str, &str); 5] = [
    (Mode::Edit, "Edit", "Edit a file of your own, beside the history of its versions"),
    (Mode::Sources, "Source", "Two variants' source, side by side"),
    (Mode::Compiled, "Compiled", "What the compiler made of one, beside its source"),
    (Mode::Diff, "Diff", "How the source of two variants or two versions differs"),
    (Mode::CompiledDiff, "Compiled diff", "How what the compiler made of them differs"),
];

/// A variant's spec, and an index into its versions unless the newest is meant.
type Choice = (String, Option<usize>);

#[derive(Default)]
pub struct Code {
    /// Until one is chosen, a file of the user's is edited and any other is read.
    mode: Option<Mode>,
    chosen: [Option<Choice>; 2],
    diff: Diff,
    editor: Editor,
}

/// One version of one variant.
struct Subject<'a> {
    state: &'a VariantState,
    version: Option<usize>,
    variant: Option<&'a Variant>,
    source: String,
}

impl<'a> Subject<'a> {
    fn new(window: &'a State, state: &'a VariantState, version: Option<usize>) -> Self {
        let earlier = version.and_then(|index| window.versions_of(&state.spec).get(index));
        let variant = earlier.map_or(state.variant.as_ref().ok(), |earlier| earlier.variant.as_ref().ok());
        let source = match &earlier.map_or(&state.texts, |earlier| &earlier.texts)[..] {
            [] => variant.map(|variant| variant.declared.source.to_string()).unwrap_or_default(),
            [only] => only.text.to_string(),
            all => all.iter().map(|file| format!("// {}\n{}\n", file.name(), file.text)).collect(),
        };
        Self { state, version: version.filter(|_| earlier.is_some()), variant, source }
    }

    fn name(&self) -> String {
        self.version.map_or_else(
            || self.state.label.clone(),
            |index| format!("{}, version {}", self.state.label, index + 1),
        )
    }

    fn extension(&self) -> String {
        let of_file = self.state.texts.first().map(|file| crate::files::extension(&file.path));
        of_file.unwrap_or_else(|| self.state.declared.fork_extension.unwrap_or("rs").into())
    }
}

impl Part for Code {
    fn show(&mut self, ui: &mut Ui, state: &State, commands: &mut Commands) {
        let Some(variants) =
            state.snapshot().map(|snapshot| &snapshot.variants).filter(|all| !all.is_empty())
        else {
            return widgets::hint(ui, &state.why_empty("to read its code"));
        };
        let subjects = [0, 1].map(|side| {
            let chosen = self.chosen[side].as_ref().and_then(|(spec, version)| {
                Some(Subject::new(state, variants.iter().find(|variant| variant.spec == *spec)?, *version))
            });
            let by_default = if side == 0 { 0 } else { state.session.looks.selected.max(1) };
            chosen.unwrap_or_else(|| Subject::new(state, &variants[by_default.min(variants.len() - 1)], None))
        });
        let [left, right] = &subjects;
        let mut mode =
            self.mode.unwrap_or(if right.state.texts.is_empty() { Mode::Sources } else { Mode::Edit });
        let before = mode;
        ui.horizontal(|ui| widgets::choices(ui, &mut mode, &MODES));
        if mode != before {
            self.mode = Some(mode);
        }
        match mode {
            Mode::Edit => self.edit(ui, right.state, state, commands),
            Mode::Sources => ui.columns(2, |columns| {
                for (side, ui) in columns.iter_mut().enumerate() {
                    self.source_with_controls(ui, side, &subjects[side], state, commands);
                }
            }),
            Mode::Compiled => ui.columns(2, |columns| {
                self.source_with_controls(&mut columns[0], 1, right, state, commands);
                if let Some([translation]) = translations(&mut columns[1], [right], state, commands) {
                    compiled(&mut columns[1], translation);
                }
            }),
            Mode::Diff | Mode::CompiledDiff => {
                ui.horizontal(|ui| {
                    self.chooser(ui, 0, left, state);
                    ui.weak("to");
                    self.chooser(ui, 1, right, state);
                });
                if mode == Mode::Diff {
                    self.diff.show(ui, [&left.source, &right.source], &right.extension());
                } else if let Some([old, new]) = translations(ui, [left, right], state, commands) {
                    self.diff.show(ui, [&old.text, &new.text], "");
                }
            }
        }
    }
}

impl Code {
    fn edit(&mut self, ui: &mut Ui, variant: &VariantState, state: &State, commands: &mut Commands) {
        let mut to_compare = None;
        if !state.versions_of(&variant.spec).is_empty() {
            let frame = egui::Frame::new().inner_margin(egui::Margin { left: 10, ..Default::default() });
            let side = egui::Panel::right("history").frame(frame).exact_size(350.0).resizable(false);
            to_compare = side.show(ui, |ui| history::show(ui, variant, state, commands)).inner;
        }
        egui::CentralPanel::no_frame()
            .frame(egui::Frame::new().inner_margin(egui::Margin { right: 10, ..Default::default() }))
            .show(ui, |ui| {
                ui.horizontal(|ui| {
                    self.chooser(ui, 1, &Subject::new(state, variant, None), state);
                    buttons(ui, variant, state, commands);
                });
                if variant.texts.is_empty() {
                    widgets::hint(ui, "This is no text file of yours. Fork a shader to edit a copy of it.");
                } else {
                    self.editor.show(ui, variant, commands);
                }
            });
        if let Some(version) = to_compare {
            self.chosen = [Some(version), None].map(|version| Some((variant.spec.clone(), version)));
            self.mode = Some(Mode::Diff);
        }
        let unsaved = self.editor.unsaved();
        if unsaved != state.unsaved {
            commands.push(Command::Unsaved(unsaved));
        }
    }

    fn chooser(&mut self, ui: &mut Ui, side: usize, shown: &Subject, state: &State) {
        let name = ["Left code", "Right code"][side];
        widgets::drop_down(ui, name, &shown.name(), "Whose code to show", 180.0, |ui| {
            for variant in state.snapshot().iter().flat_map(|snapshot| &snapshot.variants) {
                let earlier = 0..state.versions_of(&variant.spec).len().saturating_sub(1);
                for version in [None].into_iter().chain(earlier.rev().map(Some)) {
                    let name = Subject::new(state, variant, version).name();
                    let choice = Some((variant.spec.clone(), version));
                    ui.selectable_value(&mut self.chosen[side], choice, name).on_hover_text("Show its code");
                }
            }
        });
    }

    fn source_with_controls(
        &mut self,
        ui: &mut Ui,
        side: usize,
        subject: &Subject,
        state: &State,
        commands: &mut Commands,
    ) {
        ui.horizontal(|ui| {
            self.chooser(ui, side, subject, state);
            if subject.version.is_none() {
                buttons(ui, subject.state, state, commands);
            }
        });
        source(ui, side, subject);
    }
}

fn buttons(ui: &mut Ui, variant: &VariantState, state: &State, commands: &mut Commands) {
    let Some(extension) = variant.declared.fork_extension else { return };
    if widgets::button(ui, "Fork", "Copy it to a file of your own, which joins the race") {
        commands.push(Command::AskForPath(Target::Fork(variant.spec.clone(), extension)));
    }
    let tip = "Try each value that it lists for its overrides, macros or variables";
    if widgets::button_if(ui, !state.is_busy(), "Tune", tip) {
        commands.push(Command::Tune(variant.spec.clone()));
    }
}

fn source(ui: &mut Ui, side: usize, subject: &Subject) {
    if subject.source.is_empty() {
        return widgets::hint(ui, "Its source is not known to this program.");
    }
    let text = match subject.variant.map_or("", |variant| variant.declared.included) {
        "" => subject.source.clone(),
        common => format!("{}\n// What `use common` adds:\n\n{common}", subject.source),
    };
    let extension = &subject.extension();
    let is_preamble = |line: &&str| line.is_empty() || line.starts_with("use ") || line.starts_with("//!");
    let first_line = if extension == "rs" { text.lines().take_while(is_preamble).count() } else { 0 };
    let id = egui::Id::unique(("source", side, &text));
    let name = ["Left source", "Right source"][side];
    Text { name, id, extension, marks: Vec::new(), first_line, has_numbers: true }
        .show(ui, &mut text.as_str());
}

/// Asks for those that are missing, and says why if it has not got them all.
fn translations<'a, const COUNT: usize>(
    ui: &mut Ui,
    subjects: [&Subject; COUNT],
    state: &'a State,
    commands: &mut Commands,
) -> Option<[&'a Translation; COUNT]> {
    let mut found = Vec::new();
    for subject in subjects {
        let Some(variant) = subject.variant else {
            widgets::hint(ui, &format!("{} does not load, so nothing was compiled.", subject.name()));
            return None;
        };
        let key = (subject.state.spec.clone(), variant.hash());
        match state.measured.translations.get(&key) {
            Some(Ok(translation)) => found.push(translation),
            Some(Err(why)) => widgets::hint(ui, &format!("{}: {why}.", subject.name())),
            None => {
                if !state.is_busy() && state.current_snapshot().is_some() {
                    commands.push(Command::Translate(key, Box::new(variant.clone())));
                }
                widgets::hint(ui, "Asking the compiler…");
                return None;
            }
        }
    }
    found.try_into().ok()
}

fn compiled(ui: &mut Ui, Translation { language, findings, text }: &Translation) {
    ui.label(format!("In {language}. {}", findings.join(" ")));
    let colour = palette(ui).warn;
    let marked = text.lines().enumerate().filter(|(_, line)| line.ends_with(Translation::MARK));
    let marks: Vec<_> = marked.map(|(line, _)| Mark { line, colour, remark: String::new() }).collect();
    let first_line = marks.first().map_or(0, |mark| mark.line.saturating_sub(2));
    let id = egui::Id::unique(("compiled", text));
    Text { name: "Compiled code", id, extension: "", marks, first_line, has_numbers: false }
        .show(ui, &mut text.as_str());
}

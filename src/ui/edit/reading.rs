//! Any variant's source, what the compiler made of it, and how two variants or two versions differ.

use egui::Ui;

use super::Mode;
use super::diff::Diff;
use super::find::Found;
use super::text::{Mark, Text};
use crate::live::VariantState;
use crate::runtime::Translation;
use crate::ui::command::{Command, Commands};
use crate::ui::state::State;
use crate::ui::theme::palette;
use crate::ui::widgets;
use crate::variant::Variant;

/// A variant's spec, and an index into its versions unless the newest is meant.
type Choice = (String, Option<usize>);

#[derive(Default)]
pub struct Reading {
    pub chosen: [Option<Choice>; 2],
    diff: Diff,
}

/// One version of one variant.
pub struct Subject<'a> {
    state: &'a VariantState,
    version: Option<usize>,
    variant: Option<&'a Variant>,
    source: String,
}

impl<'a> Subject<'a> {
    pub fn new(window: &'a State, state: &'a VariantState, version: Option<usize>) -> Self {
        let earlier = version.and_then(|index| window.versions_of(&state.spec).get(index));
        let variant = earlier.map_or(state.variant.as_ref().ok(), |earlier| earlier.variant.as_ref());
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

    pub fn whole_source(&self) -> String {
        match self.variant.map_or("", |variant| variant.declared.included) {
            "" => self.source.clone(),
            common => format!("{}\n// What `use common` adds:\n\n{common}", self.source),
        }
    }

    fn extension(&self) -> String {
        let of_file = self.state.texts.first().map(|file| crate::files::extension(&file.path));
        of_file.unwrap_or_else(|| self.state.declared.fork_extension.unwrap_or("rs").into())
    }
}

impl Reading {
    /// There is at least one variant.
    pub fn show(
        &mut self,
        ui: &mut Ui,
        mode: Mode,
        variants: &[VariantState],
        state: &State,
        commands: &mut Commands,
    ) {
        let selected = state.session.looks.selected.min(variants.len() - 1);
        let subjects = [0, 1].map(|side| {
            let chosen = self.chosen[side].as_ref().and_then(|(spec, version)| {
                Some(Subject::new(state, variants.iter().find(|variant| variant.spec == *spec)?, *version))
            });
            let by_default =
                if side == 1 { selected } else { usize::from(selected == 0).min(variants.len() - 1) };
            chosen.unwrap_or_else(|| Subject::new(state, &variants[by_default], None))
        });
        let [left, right] = &subjects;
        match mode {
            Mode::Sources => ui.columns(2, |columns| {
                for (side, ui) in columns.iter_mut().enumerate() {
                    self.chooser(ui, side, &subjects[side], state);
                    source(ui, side, &subjects[side], Found::default());
                }
            }),
            Mode::Compiled => ui.columns(2, |columns| {
                self.chooser(&mut columns[0], 1, right, state);
                source(&mut columns[0], 1, right, Found::default());
                if let Some([translation]) = translations(&mut columns[1], [right], state, commands) {
                    compiled(&mut columns[1], translation);
                }
            }),
            _ => {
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

    fn chooser(&mut self, ui: &mut Ui, side: usize, shown: &Subject, state: &State) {
        let name = ["Left code", "Right code"][side];
        widgets::drop_down(ui, name, &shown.name(), "Whose code to show", 180.0, |ui| {
            let variants = state.snapshot().into_iter().flat_map(|snapshot| &snapshot.variants);
            for variant in variants.filter(|variant| !state.session.is_an_earlier_version(&variant.spec)) {
                let earlier = 0..state.versions_of(&variant.spec).len().saturating_sub(1);
                for version in [None].into_iter().chain(earlier.rev().map(Some)) {
                    let name = Subject::new(state, variant, version).name();
                    let choice = Some((variant.spec.clone(), version));
                    ui.selectable_value(&mut self.chosen[side], choice, name).on_hover_text("Show its code");
                }
            }
        });
    }
}

pub fn source(ui: &mut Ui, side: usize, subject: &Subject, found: Found) {
    if subject.source.is_empty() {
        return widgets::hint(ui, "Its source is not known to this program.");
    }
    let text = subject.whole_source();
    let extension = &subject.extension();
    let is_preamble = |line: &&str| line.is_empty() || line.starts_with("use ") || line.starts_with("//!");
    let first_line = if extension == "rs" { text.lines().take_while(is_preamble).count() } else { 0 };
    let id = egui::Id::unique(("source", side, &text));
    let name = ["Left source", "Right source"][side];
    Text { name, id, extension, marks: Vec::new(), found, first_line, has_numbers: true }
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
            widgets::hint(
                ui,
                &format!("{} does not load, or has not run since the window opened.", subject.name()),
            );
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
    Text {
        name: "Compiled code",
        id,
        extension: "",
        marks,
        found: Found::default(),
        first_line,
        has_numbers: false,
    }
    .show(ui, &mut text.as_str());
}

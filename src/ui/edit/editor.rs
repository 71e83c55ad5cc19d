//! Edits one of the user's files. What another program has saved meanwhile is never written over.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use egui::{Key, Modifiers, Ui};

use super::find::Find;
use super::indent;
use super::text::{Mark, Text};
use crate::files;
use crate::live::SavedText;
use crate::ui::command::{Command, Commands};
use crate::ui::target::Target;
use crate::ui::theme::palette;
use crate::ui::widgets;

/// A file's text in the editor.
struct Draft {
    text: String,
    /// What the file held when the edits began.
    base: Arc<str>,
    /// What it has last been saved as, which may not have come back from the file yet.
    sent: Option<String>,
    /// That has been written.
    is_written: bool,
}

impl Draft {
    /// Takes in what the file holds now. Returns whether that has left the edits without their base.
    fn follow(&mut self, saved: &Arc<str>) -> bool {
        if *saved != self.base {
            if *self.text == *self.base && self.sent.as_deref() != Some(saved) {
                self.text = saved.to_string();
            }
            if *self.text == **saved || self.sent.take_if(|sent| **sent == **saved).is_some() {
                self.base = Arc::clone(saved);
                self.sent = None;
            }
        }
        *saved != self.base
    }

    fn save(&mut self, path: &Path) -> Option<Command> {
        self.is_unsaved().then(|| {
            let expected =
                [self.base.to_string()].into_iter().chain(self.sent.replace(self.text.clone())).collect();
            self.is_written = false;
            Command::SaveText { path: path.into(), expected, text: self.text.clone() }
        })
    }

    fn is_unsaved(&self) -> bool {
        match &self.sent {
            Some(sent) if self.is_written => *sent != self.text,
            _ => self.is_edited(),
        }
    }

    fn is_edited(&self) -> bool {
        *self.text != *self.base
    }
}

#[derive(Default)]
pub struct Editor {
    /// They are kept while their variants are not on show.
    drafts: HashMap<PathBuf, Draft>,
}

impl Editor {
    pub fn unsaved(&self) -> Vec<PathBuf> {
        let mut paths: Vec<_> = self
            .drafts
            .iter()
            .filter(|(_, draft)| draft.is_unsaved())
            .map(|(path, _)| path.clone())
            .collect();
        paths.sort();
        paths
    }

    pub fn save_all(&mut self) -> Vec<Command> {
        self.drafts.iter_mut().filter_map(|(path, draft)| draft.save(path)).collect()
    }

    pub fn drop_all(&mut self) {
        self.drafts.clear();
    }

    pub fn has_written(&mut self, path: &Path, text: &str) {
        if let Some(draft) = self.drafts.get_mut(path) {
            draft.is_written |= draft.sent.as_deref() == Some(text);
        }
    }

    /// `problem` is what the saved file has come to, if it does not run. `more` adds to its row of buttons.
    pub fn show(
        &mut self,
        ui: &mut Ui,
        (file, problem): (&SavedText, Option<String>),
        find: &mut Find,
        commands: &mut Commands,
        more: impl FnOnce(&mut Ui, &mut Commands),
    ) {
        let fresh = || Draft {
            text: file.text.to_string(),
            base: Arc::clone(&file.text),
            sent: None,
            is_written: false,
        };
        let draft = self.drafts.entry(file.path.clone()).or_insert_with(fresh);
        let is_overtaken = draft.follow(&file.text);
        ui.horizontal_wrapped(|ui| {
            if is_overtaken {
                return conflict(ui, draft, file, commands);
            }
            controls(ui, draft, file, commands);
            find.button(ui);
            more(ui, commands);
        });
        let found = find.show(ui, &draft.text);
        // Its lines are those of the saved file.
        let is_in_step = draft.text.lines().count() == file.text.lines().count();
        let mistakes = problem
            .filter(|_| is_in_step)
            .map(|problem| mistakes(&problem, &file.name()))
            .unwrap_or_default();
        let colour = palette(ui).bad;
        let marks = mistakes.into_iter().map(|(line, remark)| Mark { line, colour, remark }).collect();
        let extension = &files::extension(&file.path);
        let id = egui::Id::unique(("editor", &file.path));
        let undoes =
            ui.memory(|memory| memory.has_focus(id)) && ui.input(|input| input.events.iter().any(is_undo));
        indent::follow_the_file(ui, id, &draft.text);
        let before = undoes.then(|| draft.text.clone());
        Text { name: "Editor", id, extension, marks, found, first_line: 0, has_numbers: true }
            .show(ui, &mut draft.text);
        if before.is_some_and(|before| before == draft.text) {
            undo_past_cursor_moves(ui.ctx(), id, &mut draft.text);
        }
        // After the editor, so that keys which came in the same frame are saved too.
        if ui.input_mut(|input| input.consume_key(Modifiers::COMMAND, Key::S)) && !is_overtaken {
            commands.0.extend(draft.save(&file.path));
        }
    }
}

fn is_undo(event: &egui::Event) -> bool {
    matches!(event, egui::Event::Key { key: Key::Z, pressed: true, modifiers, .. } if modifiers.command && !modifiers.shift)
}

/// egui makes an undo step of each click too, so that Ctrl+Z would seem to do nothing.
fn undo_past_cursor_moves(context: &egui::Context, id: egui::Id, text: &mut String) {
    let Some(mut state) = egui::TextEdit::load_state(context, id) else { return };
    let mut undoer = state.undoer();
    let mut now = (state.cursor.char_range().unwrap_or_default(), text.clone());
    while now.1 == *text
        && let Some(earlier) = undoer.undo(&now)
    {
        now = earlier.clone();
    }
    if now.1 != *text {
        *text = now.1;
        state.cursor.set_char_range(Some(now.0));
        state.set_undoer(undoer);
        state.store(context, id);
        context.request_repaint();
    }
}

fn controls(ui: &mut Ui, draft: &mut Draft, file: &SavedText, commands: &mut Commands) {
    let tip = "Save the file, which then races its last version (Ctrl+S)";
    if widgets::primary_if(ui, draft.is_unsaved(), "Save and race", tip) {
        commands.0.extend(draft.save(&file.path));
    }
    let tip = "Go back to the saved text. Ctrl+Z undoes this, as it does any edit";
    if widgets::button_if(ui, draft.is_edited(), "Revert", tip) {
        draft.text = file.text.to_string();
    }
}

fn conflict(ui: &mut Ui, draft: &mut Draft, file: &SavedText, commands: &mut Commands) {
    ui.colored_label(palette(ui).warn, "The file has changed since you began.");
    if widgets::button(ui, "Save mine as…", "Keep your edits in a new file, which joins the race") {
        commands.push(Command::AskForPath(Target::Draft(draft.text.clone(), files::extension(&file.path))));
    }
    if widgets::button(ui, "Take the file's", "Drop your edits. Ctrl+Z brings them back") {
        draft.text = file.text.to_string();
    }
}

/// Each line of this file that a compiler's log or a traceback names, counted from 0, with what is wrong there.
fn mistakes(log: &str, name: &str) -> Vec<(usize, String)> {
    let mistake_at = |line: &str, at: usize| {
        let (before, after) = (&line[..at], &line[at + name.len()..]);
        if before.ends_with(char::is_alphanumeric) {
            return None;
        }
        let is_a_traceback = before.trim_start().starts_with("File");
        let after = [": TOML parse error at line ", ":", "(", "\", line ", ", line "]
            .into_iter()
            .find_map(|mark| after.strip_prefix(mark))?;
        let rest = after.trim_start_matches(|letter: char| letter.is_ascii_digit());
        let number: usize = after[..after.len() - rest.len()].parse().ok()?;
        let message =
            rest.trim_start_matches(|letter: char| letter.is_ascii_digit() || "):, ".contains(letter));
        let said = match message {
            _ if is_a_traceback || message.starts_with("column") => log.lines().last()?,
            "" => log.lines().next()?,
            _ => message,
        };
        Some((number.checked_sub(1)?, said.trim().into()))
    };
    let mistake = |line: &str| line.match_indices(name).find_map(|(at, _)| mistake_at(line, at));
    log.lines().filter_map(mistake).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_languages_errors_find_their_lines() {
        let logs = [
            (
                "k.c does not compile:\n/a/k.c:12:5: error: no `x`\n/a/other-k.h:3: note",
                "k.c",
                11,
                "error: no `x`",
            ),
            ("/a/k.cu(7): error: expected a \";\"", "k.cu", 6, "error: expected a \";\""),
            (
                "Traceback:\n  File \"/a/k.py\", line 3, in run\n    1 / 0\nZeroDivisionError: no",
                "k.py",
                2,
                "ZeroDivisionError: no",
            ),
            (
                "/a/k.wgsl:4:9: no definition for `y`\n/a/ok.wgsl:1:1: other",
                "k.wgsl",
                3,
                "no definition for `y`",
            ),
            ("/a/e.toml, line 7, key `out`: no such type", "e.toml", 6, "key `out`: no such type"),
            (
                "cannot read /a/e.toml: TOML parse error at line 2, column 5\n  |\nno value",
                "e.toml",
                1,
                "no value",
            ),
        ];
        for (log, name, line, said) in logs {
            assert_eq!(mistakes(log, name), [(line, said.into())]);
        }
        let log = "cannot import /a/k.py: k.py:4: SyntaxError: no\nTraceback:\n  File \"/a/k.py\", line 4\n    x\n    ^";
        assert_eq!(mistakes(log, "k.py")[0], (3, "SyntaxError: no".into()));
    }

    #[test]
    fn edits_survive_their_own_save_and_another_programs() {
        let mut draft = Draft { text: "a".into(), base: "a".into(), sent: None, is_written: false };
        assert!(!draft.follow(&"b".into()) && draft.text == "b");
        draft.sent = Some("bc".into());
        draft.text = "bcd".into();
        assert!(!draft.follow(&"bc".into()) && draft.text == "bcd" && draft.is_edited());
        assert!(draft.follow(&"theirs".into()) && draft.text == "bcd");
    }
}

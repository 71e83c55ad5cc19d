//! Finding text in code.

use std::ops::Range;

use egui::{Key, Modifiers, Ui};

use crate::ui::{theme, widgets};

/// More matches than this are not marked.
const MOST: usize = 2000;

#[derive(Default)]
pub struct Find {
    is_open: bool,
    wanted: String,
    /// Which match, counted round and round.
    current: isize,
    has_moved: bool,
    takes_the_keys: bool,
}

/// The matches in one text, in characters.
#[derive(Default)]
pub struct Found {
    pub all: Vec<Range<usize>>,
    pub current: usize,
    /// The current one is to be brought into sight.
    pub has_moved: bool,
}

impl Find {
    pub fn button(&mut self, ui: &mut Ui) {
        let is_pressed = widgets::selectable(ui, self.is_open, "Find", "Find text (Ctrl+F)");
        let is_typed = ui.input_mut(|input| input.consume_key(Modifiers::COMMAND, Key::F));
        if is_pressed || is_typed {
            self.is_open = is_typed || !self.is_open;
            self.takes_the_keys = true;
        }
    }

    /// Shows its row while it is open.
    pub fn show(&mut self, ui: &mut Ui, text: &str) -> Found {
        if self.is_open {
            ui.horizontal(|ui| self.row(ui, text));
        }
        Found { has_moved: std::mem::take(&mut self.has_moved), ..self.in_text(text) }
    }

    fn row(&mut self, ui: &mut Ui, text: &str) {
        let field = egui::TextEdit::singleline(&mut self.wanted)
            .hint_text("Find")
            .desired_width(180.0)
            .return_key(None);
        let field = widgets::named(
            ui.add(field),
            "Text to find",
            "Enter goes to the next, and Shift+Enter to the last",
        );
        if std::mem::take(&mut self.takes_the_keys) {
            field.request_focus();
        }
        let [enter, escape] = [Key::Enter, Key::Escape].map(|key| ui.input(|input| input.key_pressed(key)));
        let by_key = if ui.input(|input| input.modifiers.shift) { -1 } else { 1 }
            * isize::from(enter && field.has_focus());
        let back = widgets::icon(ui, "↑", "Previous match", "Shift+Enter");
        let step = by_key + isize::from(widgets::icon(ui, "↓", "Next match", "Enter")) - isize::from(back);
        self.current = if field.changed() { 0 } else { self.current + step };
        self.has_moved = field.changed() || step != 0;
        self.is_open &= !(escape && field.lost_focus());
        let Found { all, current, .. } = self.in_text(text);
        ui.label(theme::small_print(match all.len() {
            0 if self.wanted.is_empty() => String::new(),
            0 => "no match".into(),
            count => format!("match {} of {count}", current + 1),
        }));
    }

    /// Small and capital letters are alike, unless what is wanted has a capital.
    fn in_text(&self, text: &str) -> Found {
        if !self.is_open || self.wanted.is_empty() {
            return Found::default();
        }
        let text =
            if self.wanted.contains(char::is_uppercase) { text.into() } else { text.to_ascii_lowercase() };
        let (mut byte, mut character) = (0, 0);
        let in_characters = |(start, found): (usize, &str)| {
            character += text[std::mem::replace(&mut byte, start)..start].chars().count();
            character..character + found.chars().count()
        };
        let all: Vec<_> = text.match_indices(&self.wanted).take(MOST).map(in_characters).collect();
        Found { current: self.current.rem_euclid(all.len().max(1) as isize) as usize, all, has_moved: false }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_are_counted_in_characters_and_go_round() {
        let found = |wanted: &str| {
            Find { is_open: true, wanted: wanted.into(), current: -1, ..Find::default() }
                .in_text("é Sum → sum")
        };
        assert_eq!((found("sum").all, found("sum").current), (vec![2..5, 8..11], 1));
        assert_eq!(found("Sum").all.len(), 1);
    }
}

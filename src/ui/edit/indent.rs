//! Makes Tab and Enter indent as the file does. egui alone types a tab, which Python refuses among spaces.

use egui::{Event, Key, TextEdit, Ui};

/// Turns those keys into text, before the editor with this `id` reads them.
pub fn follow_the_file(ui: &Ui, id: egui::Id, text: &str) {
    let cursor = TextEdit::load_state(ui.ctx(), id).and_then(|state| state.cursor.char_range());
    let Some(cursor) = cursor.filter(|_| ui.memory(|memory| memory.has_focus(id))) else { return };
    let mut before: String =
        text.chars().take(cursor.primary.index.min(cursor.secondary.index).into()).collect();
    let step = if text.lines().any(|line| line.starts_with('\t')) { "\t" } else { "    " };
    ui.input_mut(|input| {
        for event in &mut input.events {
            let typed = match &*event {
                Event::Text(typed) | Event::Paste(typed) => {
                    before += typed;
                    continue;
                }
                Event::Key { key, pressed: true, modifiers, .. } if modifiers.is_none() => match key {
                    Key::Tab => step.into(),
                    Key::Enter => new_line(&before, step),
                    _ => continue,
                },
                _ => continue,
            };
            before += &typed;
            *event = Event::Paste(typed);
        }
    });
}

/// A line break, and the indent of the line that it ends: one `step` more if that opens a block.
fn new_line(before: &str, step: &str) -> String {
    let line = before.rsplit('\n').next().unwrap_or_default();
    let indent = &line[..line.len() - line.trim_start().len()];
    format!("\n{indent}{}", if line.trim_end().ends_with([':', '{']) { step } else { "" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_line_keeps_the_indent_and_goes_deeper_in_a_block() {
        assert_eq!(new_line("def run():", "    "), "\n    ");
        assert_eq!(new_line("def run():\n    x = 1", "    "), "\n    ");
        assert_eq!(new_line("\tif (x) { ", "\t"), "\n\t\t");
        assert_eq!(new_line("    x = 1\n", "    "), "\n");
    }
}

//! What differs between two texts.

use std::time::Duration;

use egui::Ui;
use similar::TextDiff;

use super::text::{Mark, Text};
use crate::ui::theme::palette;
use crate::ui::widgets;

/// After this the difference is still right, but may not be the shortest.
const PATIENCE: Duration = Duration::from_millis(60);

/// The last one that was worked out.
#[derive(Default)]
pub struct Diff {
    of: [String; 2],
    unified: String,
}

impl Diff {
    pub fn show(&mut self, ui: &mut Ui, [old, new]: [&str; 2], extension: &str) {
        if self.of != [old, new] {
            self.of = [old, new].map(String::from);
            let diff = TextDiff::configure().timeout(PATIENCE).diff_lines(old, new);
            self.unified = diff.unified_diff().missing_newline_hint(false).to_string();
        }
        if self.unified.is_empty() {
            return widgets::hint(ui, "The two are the same.");
        }
        let palette = palette(ui);
        let mark = |(line, text): (usize, &str)| {
            let colours = [('+', palette.good), ('-', palette.bad), ('@', palette.dim)];
            let (_, colour) = colours.into_iter().find(|(sign, _)| text.starts_with(*sign))?;
            Some(Mark { line, colour, remark: String::new() })
        };
        let marks = self.unified.lines().enumerate().filter_map(mark).collect();
        let id = egui::Id::unique(("diff", &self.unified));
        Text {
            name: "Diff of the code",
            id,
            extension,
            marks,
            found: Default::default(),
            first_line: 0,
            has_numbers: false,
        }
        .show(ui, &mut self.unified.as_str());
    }
}

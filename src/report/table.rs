//! A table of text, and the escaping that keeps a terminal or Markdown from acting on a user's words.

use std::iter::once;

#[derive(Clone, Debug, Default)]
pub struct Table {
    pub header: Vec<String>,
    pub rows: Vec<Vec<String>>,
    /// The cells are phrases, so they are aligned left even if they begin with a digit.
    pub is_prose: bool,
}

impl Table {
    pub fn new(header: &[&str]) -> Self {
        Self { header: header.iter().map(|&title| title.into()).collect(), ..Self::default() }
    }

    pub fn without_empty_columns(mut self) -> Self {
        for column in (0..self.header.len()).rev() {
            if self.rows.iter().all(|row| row[column].is_empty()) {
                for row in self.rows.iter_mut().chain([&mut self.header]) {
                    row.remove(column);
                }
            }
        }
        self
    }

    /// Whether a column is aligned right, because at least half of its filled cells begin with a digit.
    pub fn is_numeric(&self, column: usize) -> bool {
        let filled = self.rows.iter().map(|row| &row[column]).filter(|cell| !cell.is_empty());
        let figures = filled.clone().filter(|cell| cell.starts_with(|first: char| first.is_ascii_digit()));
        !self.is_prose && column > 0 && 2 * figures.count() >= filled.count()
    }

    pub fn text(&self) -> String {
        let printable_row = |row: &Vec<String>| row.iter().map(|cell| printable(cell)).collect();
        let lines: Vec<Vec<String>> = once(&self.header).chain(&self.rows).map(printable_row).collect();
        let width = |column: usize| lines.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
        let line = |row: &Vec<String>| {
            let cells = row.iter().enumerate().map(|(column, cell)| {
                let width = width(column);
                if self.is_numeric(column) { format!("{cell:>width$}  ") } else { format!("{cell:width$}  ") }
            });
            cells.collect::<String>().trim_end().to_owned() + "\n"
        };
        lines.iter().map(line).collect()
    }

    pub fn markdown(&self) -> String {
        let line = |row: &Vec<String>| {
            row.iter().fold("|".to_owned(), |line, cell| format!("{line} {} |", markdown_text(cell))) + "\n"
        };
        let rule: String = (0..self.header.len())
            .map(|column| if self.is_numeric(column) { "--:|" } else { "---|" })
            .collect();
        format!("{}|{rule}\n{}", line(&self.header), self.rows.iter().map(line).collect::<String>())
    }
}

/// Replaces control characters with spaces, which leaves one line with nothing that a terminal would obey.
pub fn printable(text: &str) -> String {
    text.chars().map(|character| if character.is_control() { ' ' } else { character }).collect()
}

/// Escapes whatever Markdown would read as formatting, a tag or a link.
pub fn markdown_text(text: &str) -> String {
    let text = printable(text);
    let escape = |(index, character): (usize, char)| match character {
        '<' => "&lt;".into(),
        '>' => "&gt;".into(),
        '&' => "&amp;".into(),
        '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '#' | '$' => format!("\\{character}"),
        '-' | '+' | '=' if index == 0 => format!("\\{character}"),
        ':' if text[index..].starts_with("://") => "\\:".into(),
        _ => character.to_string(),
    };
    text.char_indices().map(escape).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded_cases(512))]
        #[test]
        fn no_cell_can_add_a_column_a_row_or_a_tag(cell in "[|\\\\<>\n\r`a\u{1b}]{0,12}") {
            let table = Table { rows: vec![vec![cell]], ..Table::new(&["name"]) };
            let row = table.markdown().lines().skip(2).collect::<Vec<_>>().join("\n").replace("\\\\", "").replace("\\|", "");
            prop_assert!(row.matches('|').count() == 2 && !row.contains(['<', '\n', '\x1b']));
        }
    }
}

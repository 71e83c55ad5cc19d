//! Results for people: a terminal's table, Markdown, CSV, HTML, and what changed between two runs.

mod across;
pub mod arrays;
mod bars;
mod by_frame;
pub mod change;
mod charts;
mod columns;
pub mod command;
mod csv;
pub mod document;
pub mod excerpt;
pub mod explanation;
pub mod frames;
pub mod gate;
mod html;
mod pictures;
pub mod plots;
pub mod regression;
pub mod roofline;
pub mod row;
pub mod sentence;
pub mod table;
pub mod tables;
#[cfg(test)]
mod tests;

use std::path::Path;

use crate::engine::results::Report;
use crate::error::{Result, invalid};
use crate::files;

/// A kind of file for people.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Html,
    Markdown,
    Csv,
    /// As a terminal shows it.
    Text,
}

impl Format {
    /// Chooses the format by the extension of `path`.
    pub fn of(path: &Path) -> Result<Self> {
        match files::extension(path).as_str() {
            "html" | "htm" => Ok(Self::Html),
            "md" | "markdown" => Ok(Self::Markdown),
            "csv" => Ok(Self::Csv),
            "txt" => Ok(Self::Text),
            _ => Err(invalid!(
                "cannot tell what to write to {}; end its name in .html, .md, .txt or .csv",
                path.display()
            )),
        }
    }

    /// The usual report of some results.
    pub fn render(self, reports: &[Report]) -> Result<String> {
        let parts: Vec<_> = reports.iter().flat_map(Report::by_machine).collect();
        self.set(&document::of(&parts), &parts)
    }

    /// Typesets a document. CSV ignores `blocks`, and lists the results in `reports`.
    pub fn set(self, blocks: &[document::Block], reports: &[Report]) -> Result<String> {
        match self {
            Self::Html => Ok(html::page(blocks)),
            Self::Markdown => Ok(document::markdown(blocks)),
            Self::Text => Ok(document::text(blocks)),
            Self::Csv => csv::sheet(reports),
        }
    }
}

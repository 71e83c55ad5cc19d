//! Results for people: a terminal's table, Markdown, CSV, HTML, and what changed between two runs.

mod charts;
mod csv;
pub mod document;
mod html;
pub mod regression;
pub mod table;
pub mod tables;

use std::path::Path;

use crate::engine::results::Report;
use crate::error::{Result, invalid};
use crate::files;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Html,
    Markdown,
    Csv,
}

impl Format {
    pub fn of(path: &Path) -> Result<Self> {
        match files::extension(path).as_str() {
            "html" | "htm" => Ok(Self::Html),
            "md" | "markdown" => Ok(Self::Markdown),
            "csv" => Ok(Self::Csv),
            _ => Err(invalid!(
                "cannot tell what to write to {}; end its name in .html, .md or .csv",
                path.display()
            )),
        }
    }

    pub fn render(self, reports: &[Report]) -> Result<String> {
        match self {
            Self::Html => Ok(html::page(&document::of(reports))),
            Self::Markdown => Ok(document::markdown(&document::of(reports))),
            Self::Csv => csv::sheet(reports),
        }
    }
}

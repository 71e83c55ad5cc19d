//! What a compiler has made of a kernel.

use serde::{Deserialize, Serialize};

/// More than anyone reads, and few enough for a worker's reply and for the window.
const MOST_LINES: usize = 4000;

/// A kernel as its processor or its driver gets it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Translation {
    /// Such as "x86-64" or "SPIR-V".
    pub language: String,
    /// What is worth knowing of it, in sentences.
    pub findings: Vec<String>,
    pub text: String,
}

impl Translation {
    /// What ends a line that the findings speak of.
    pub const MARK: &str = "<<";

    pub(super) fn abridged(mut self) -> Self {
        if let Some((end, _)) = self.text.match_indices('\n').nth(MOST_LINES) {
            self.text.replace_range(end.., &format!("\n… the rest is left out after {MOST_LINES} lines.\n"));
        }
        self
    }
}

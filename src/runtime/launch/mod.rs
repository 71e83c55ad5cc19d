//! How a file says what to launch: header lines, recipes and size expressions. No device is known here.

mod branches;
mod c_text;
mod expression;
mod header;
mod includes;
pub mod interface;
mod pass_names;
mod recipe;
mod scalar;

use c_text::CFile;
pub(super) use c_text::{CText, line_breaks, pattern};
pub(super) use expression::literal;
pub use expression::{evaluate, evaluate_real, evaluate_whole};
pub use header::{Declaration, Header, split_flags};
pub(super) use pass_names::pass_names;
pub use recipe::{PassRecipe, Recipe, ScratchRecipe, Setting};
pub(super) use scalar::ScalarType;

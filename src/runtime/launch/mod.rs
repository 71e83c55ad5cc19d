//! The planner that all devices share: from header lines and a recipe to passes, scratch memory and bindings.
//!
//! No device is known here. A runtime only says what its files hold, and then compiles, allocates and launches.

pub(super) mod binding;
mod branches;
mod build;
mod c_text;
mod expression;
mod header;
mod includes;
pub mod interface;
mod list;
pub(super) mod outline;
mod pass_names;
mod recipe;
mod scalar;
mod whole;

pub use build::{Build, Call, Named, has_word};
use c_text::CFile;
pub(super) use c_text::{COMMENT_OR_LITERAL, line_breaks};
pub use c_text::{CText, pattern};
pub(super) use expression::literal;
pub use expression::{evaluate, evaluate_real, evaluate_whole};
pub use header::{Declaration, Header, split_flags};
pub use includes::{likely_include_folders, quoted, without_definitions};
pub(super) use list::Count;
pub(super) use pass_names::pass_names;
pub use recipe::{PassRecipe, Recipe, ScratchRecipe, Setting};
pub(super) use scalar::ScalarType;
pub(super) use whole::Whole;

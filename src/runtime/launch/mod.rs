//! How a file says what to launch: header lines and size expressions. No device is known here.

mod expression;
mod header;

pub use expression::evaluate;
pub(super) use expression::literal;
pub use header::{Declaration, Header};

//! Requests that are carried out on other machines, by a `kernelscope serve` at the far end of a command.
//!
//! On this side, `gather` finds a job's files, `parcel` sends them, `link` talks to one machine and `fleet` to
//! several. `session` is the window's live race there. On the far side, `mirror` lays the files out, and `host`
//! carries out the orders of `wire`. Nothing that comes back is ever taken for a path.

pub mod fleet;
mod gather;
pub mod host;
pub mod link;
pub mod mirror;
mod parcel;
pub mod place;
#[cfg(feature = "window")]
pub mod session;
mod thinning;
pub mod wire;

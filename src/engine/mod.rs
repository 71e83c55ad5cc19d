//! The method: how variants are checked, timed and ranked. `docs/method.md` describes it for users.
//!
//! The engine is synchronous, and is handed its frames and its runtimes. [`crate::service`] is its one caller.
//! Its files import each other in one direction only, and this is a good order to read them in:
//!
//! 1. `loaded` runs one variant, and `judge` holds a call's outputs to the reference's.
//! 2. `check` does that on awkward inputs. `repeats` and `unfinished` look for kernels that dodge the clock.
//! 3. `scan` judges every frame of a clip, with `history` for state, and `timed_frames` picks some to be timed.
//! 4. `entrant` is a kernel in a race, and `rounds` times several of those against each other.
//! 5. `race` runs the rounds at one setting, `assemble` makes results of them, and `verdict` says what to ship.
//! 6. `bench`, `tune`, `explain` and `live` are the four ways to use all that.

mod assemble;
mod audit;
mod batching;
pub mod bench;
mod ceilings;
pub mod check;
mod controls;
mod cores;
pub mod coverage;
mod entrant;
pub mod explain;
pub mod finding;
mod front;
pub mod history;
mod judge;
pub mod live;
mod load;
pub mod loaded;
pub mod machine;
mod machines;
mod mid_clip;
mod notes;
pub mod options;
mod participant;
mod pause_record;
mod pausing;
mod race;
mod repeats;
mod resolve;
pub mod results;
mod reversal;
mod rounds;
pub mod scan;
#[cfg(test)]
pub(crate) mod scripted;
mod side_by_side;
pub mod state;
pub mod sweep;
mod tally;
#[cfg(test)]
mod tests;
#[cfg(test)]
mod tests_of_devices;
mod timed_frames;
pub mod tune;
mod unfinished;
mod upsets;
pub mod verdict;
mod weights;
pub mod workload;

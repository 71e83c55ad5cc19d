//! Child processes of this program, in which users' code can crash or hang without harm.

mod channel;
mod process;
mod shared;

pub use channel::Channel;
pub use process::{COMMAND, Worker, set_program};
pub use shared::{Layout, SharedArrays, Slot};

//! Child processes, in which users' code can crash or hang without harm.

mod channel;
mod layout;
pub(super) mod mapping;
mod process;
pub mod protocol;
mod remote;
mod served;
mod shared;

pub use channel::{Channel, has_worked_alone};
pub use layout::{GUARD_BYTES, Layout, Slot};
pub use process::{COMMAND, STOPPED, Worker, WorkerProgram, thread_limits};
pub use remote::{DEADLINE, Remote, SET_UP_DEADLINE};
pub use served::{Mapped, Served, serve};
pub use shared::SharedArrays;

//! Threads that have to end before the process does.
//!
//! At exit a graphics driver tears itself down, and a thread that is still inside it crashes the process.

use std::thread::{Builder, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::error::{Result, failed};

/// More than the main thread of a shader's smoke test has, so that what compiled there compiles here.
const STACK_BYTES: usize = 32 << 20;
/// A thread that is stuck in an endless shader must not keep the program from ending.
const PATIENCE: Duration = Duration::from_secs(10);

/// Dropping this waits for its threads, so they must have been told to stop by then.
#[derive(Default)]
pub struct Threads(Mutex<Vec<JoinHandle<()>>>);

impl Threads {
    pub fn spawn(&self, name: &str, work: impl FnOnce() + Send + 'static) -> Result<()> {
        let started = Builder::new().name(name.into()).stack_size(STACK_BYTES).spawn(work);
        let thread = started.map_err(|cause| failed!("cannot start the {name} thread: {cause}"))?;
        let mut running = self.0.lock();
        running.retain(|thread| !thread.is_finished());
        running.push(thread);
        Ok(())
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        let deadline = Instant::now() + PATIENCE;
        self.0.get_mut().drain(..).for_each(|thread| join_by(thread, deadline));
    }
}

/// Waits for a thread to end, and leaves it running if it has not by the deadline.
pub fn join_by(thread: JoinHandle<()>, deadline: Instant) {
    while !thread.is_finished() && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(5));
    }
    if thread.is_finished() {
        // Its thread-locals are dropped after it counts as finished.
        let _ = thread.join();
    }
}

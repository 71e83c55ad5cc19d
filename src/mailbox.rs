//! Hands the newest value from one thread to another. Nothing queues up.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

/// After this long without a taker, a sender should rest: the window is hidden, or far behind.
const NEGLECT: Duration = Duration::from_secs(1);

struct Slot<T> {
    /// With the time since which the box has not been empty.
    letter: Mutex<Option<(T, Instant)>>,
    arrived: Condvar,
}

pub struct Mailbox<T>(Arc<Slot<T>>);

impl<T> Mailbox<T> {
    /// Leaves `value`, and tells whether that displaced one that nobody took.
    pub fn put(&self, value: T) -> bool {
        let mut letter = self.0.letter.lock();
        let displaced = letter.take();
        *letter = Some((value, displaced.as_ref().map_or_else(Instant::now, |(_, since)| *since)));
        drop(letter);
        self.0.arrived.notify_all();
        displaced.is_some()
    }

    pub fn take(&self) -> Option<T> {
        self.0.letter.lock().take().map(|(value, _)| value)
    }

    pub fn wait(&self, patience: Duration) -> Option<T> {
        let mut letter = self.0.letter.lock();
        self.0.arrived.wait_while_for(&mut letter, |letter| letter.is_none(), patience);
        letter.take().map(|(value, _)| value)
    }

    pub fn is_empty(&self) -> bool {
        self.0.letter.lock().is_none()
    }

    pub fn is_neglected(&self) -> bool {
        self.0.letter.lock().as_ref().is_some_and(|(_, since)| since.elapsed() > NEGLECT)
    }

    /// Whether every other end has been dropped.
    pub fn is_abandoned(&self) -> bool {
        Arc::strong_count(&self.0) == 1
    }
}

impl<T> Default for Mailbox<T> {
    fn default() -> Self {
        Self(Arc::new(Slot { letter: Mutex::new(None), arrived: Condvar::new() }))
    }
}

impl<T> Clone for Mailbox<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

//! Hands the newest value from one thread to another. Nothing queues up.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

pub struct Mailbox<T>(Arc<(Mutex<Option<T>>, Condvar)>);

impl<T> Mailbox<T> {
    /// Leaves `value`, and tells whether that displaced one that nobody took.
    pub fn put(&self, value: T) -> bool {
        let displaced = self.0.0.lock().replace(value);
        self.0.1.notify_all();
        displaced.is_some()
    }

    pub fn take(&self) -> Option<T> {
        self.0.0.lock().take()
    }

    pub fn wait(&self, patience: Duration) -> Option<T> {
        let mut slot = self.0.0.lock();
        self.0.1.wait_while_for(&mut slot, |slot| slot.is_none(), patience);
        slot.take()
    }

    pub fn is_empty(&self) -> bool {
        self.0.0.lock().is_none()
    }

    /// Whether every other end has been dropped.
    pub fn is_abandoned(&self) -> bool {
        Arc::strong_count(&self.0) == 1
    }
}

impl<T> Default for Mailbox<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<T> Clone for Mailbox<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

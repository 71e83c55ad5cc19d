//! An output whose length the kernel decides. If it overflows, the passes run once more, with more room.

use crate::data::ListUsage;
use crate::error::{Result, failed};

/// What a kernel has written to its counter.
#[derive(Clone, Copy)]
pub struct Count {
    /// The rows that its list needs.
    pub rows: usize,
    /// The rows that it says it had no room for.
    pub lost: usize,
}

impl Count {
    pub const BYTES: usize = 8;

    /// The capacity for a second attempt, of which a list can have `most` rows. It has a quarter to spare, so that
    /// the next frame is likely to fit too.
    pub fn capacity_to_grow_to(self, most: usize) -> Result<usize> {
        if self.rows > most {
            return Err(failed!("its counter asks for {} rows, but there can be {most} at most", self.rows));
        }
        Ok((self.rows + self.rows / 4).min(most))
    }

    /// Fails if the list of the last attempt, which has this `capacity`, has overflowed.
    pub fn require_room(self, capacity: usize) -> Result<()> {
        if self.rows > capacity {
            Err(failed!("its counter asked for still more rows when the call was repeated"))
        } else {
            Ok(())
        }
    }

    pub fn usage(self, used_bytes: usize, reserved_bytes: usize, attempts: usize) -> ListUsage {
        ListUsage {
            reserved_bytes,
            used_bytes,
            read_back_bytes: used_bytes + Self::BYTES * attempts,
            lost: self.lost,
        }
    }
}

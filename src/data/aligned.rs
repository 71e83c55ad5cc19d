//! Memory in whole cache lines.
#![allow(unsafe_code)]

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytemuck::{Pod, Zeroable};
use parking_lot::Mutex;

/// The allocator reuses less than this by itself.
const LEAST_KEPT_WORDS: usize = 64 << 10;
/// Longer than from one frame to the next.
const KEPT_FOR: Duration = Duration::from_millis(250);
const MOST_KEPT_BYTES: usize = 256 << 20;

/// Blocks that were dropped a moment ago, the newest last. Fresh pages would cost a frame more than its kernels do.
static SPARE: Mutex<Vec<(Vec<u32>, Instant)>> = Mutex::new(Vec::new());

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct CacheLine(pub [u32; 16]);

/// Cut from an ordinary allocation. glibc does not reuse freed blocks for aligned requests of the
/// same size, so a frame a time would leave hundreds of megabytes in pieces.
pub struct CacheLines {
    words: Vec<u32>,
    count: usize,
    /// In place of `words`: the address of memory that belongs to another, and what keeps it alive.
    lent: Option<(usize, Arc<dyn Send + Sync>)>,
}

impl CacheLines {
    /// # Safety
    /// `count` aligned lines from `start` must be valid while `owner` lives. Nothing else may write to them
    /// while this exists, or read them while this is written.
    pub unsafe fn lent(start: *mut u8, count: usize, owner: Arc<dyn Send + Sync>) -> Self {
        Self { words: Vec::new(), count, lent: Some((start.expose_provenance(), owner)) }
    }

    pub fn filled(count: usize, word: u32) -> Self {
        let Some(mut lines) = Self::spare(count) else { return Self::fresh(count, word) };
        lines.words.fill(word);
        lines
    }

    /// With whatever its last user left in it.
    pub fn to_overwrite(count: usize) -> Self {
        Self::spare(count).unwrap_or_else(|| Self::fresh(count, 0))
    }

    fn fresh(count: usize, word: u32) -> Self {
        if crate::memory::require(64 * count).is_err() {
            release_spare_memory();
            crate::memory::insist_on(64 * count);
        }
        Self { words: vec![word; Self::words_for(count)], count, lent: None }
    }

    fn spare(count: usize) -> Option<Self> {
        let length = Self::words_for(count);
        let mut spare = (length >= LEAST_KEPT_WORDS).then(|| SPARE.lock())?;
        let found = spare.iter().rposition(|(words, _)| words.len() == length);
        let found = found.map(|index| Self { words: spare.remove(index).0, count, lent: None });
        spare.retain(|(_, since)| since.elapsed() < KEPT_FOR);
        found
    }

    fn words_for(count: usize) -> usize {
        16 * count + 15
    }

    fn start(&self) -> usize {
        self.words.as_ptr().addr().wrapping_neg() % 64 / 4
    }
}

/// Gives back the memory that was kept for the next frame.
pub fn release_spare_memory() {
    SPARE.lock().clear();
}

impl Drop for CacheLines {
    fn drop(&mut self) {
        if self.words.len() < LEAST_KEPT_WORDS {
            return;
        }
        let mut spare = SPARE.lock();
        spare.push((std::mem::take(&mut self.words), Instant::now()));
        while spare.iter().map(|(words, _)| 4 * words.len()).sum::<usize>() > MOST_KEPT_BYTES {
            spare.remove(0);
        }
    }
}

impl Clone for CacheLines {
    fn clone(&self) -> Self {
        let mut copy = Self::to_overwrite(self.count);
        copy.copy_from_slice(self);
        copy
    }
}

impl std::ops::Deref for CacheLines {
    type Target = [CacheLine];

    #[inline]
    fn deref(&self) -> &[CacheLine] {
        if let Some((start, _)) = self.lent {
            // SAFETY: whoever lent it has promised so.
            return unsafe {
                std::slice::from_raw_parts(std::ptr::with_exposed_provenance(start), self.count)
            };
        }
        bytemuck::cast_slice(&self.words[self.start()..][..16 * self.count])
    }
}

impl std::ops::DerefMut for CacheLines {
    #[inline]
    fn deref_mut(&mut self) -> &mut [CacheLine] {
        if let Some((start, _)) = self.lent {
            // SAFETY: whoever lent it has promised so.
            return unsafe {
                std::slice::from_raw_parts_mut(std::ptr::with_exposed_provenance_mut(start), self.count)
            };
        }
        let start = self.start();
        bytemuck::cast_slice_mut(&mut self.words[start..][..16 * self.count])
    }
}

//! Memory in whole cache lines.

use bytemuck::{Pod, Zeroable};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct CacheLine(pub [u32; 16]);

/// Cut from an ordinary allocation. glibc does not reuse freed blocks for aligned requests of the
/// same size, so a frame a time would leave hundreds of megabytes in pieces.
pub struct CacheLines {
    words: Vec<u32>,
    count: usize,
}

impl CacheLines {
    pub fn filled(count: usize, word: u32) -> Self {
        crate::memory::insist_on(64 * count);
        Self { words: vec![word; 16 * count + 15], count }
    }

    fn start(&self) -> usize {
        self.words.as_ptr().addr().wrapping_neg() % 64 / 4
    }
}

impl Clone for CacheLines {
    fn clone(&self) -> Self {
        let mut copy = Self::filled(self.count, 0);
        copy.copy_from_slice(self);
        copy
    }
}

impl std::ops::Deref for CacheLines {
    type Target = [CacheLine];

    #[inline]
    fn deref(&self) -> &[CacheLine] {
        bytemuck::cast_slice(&self.words[self.start()..][..16 * self.count])
    }
}

impl std::ops::DerefMut for CacheLines {
    #[inline]
    fn deref_mut(&mut self) -> &mut [CacheLine] {
        let start = self.start();
        bytemuck::cast_slice_mut(&mut self.words[start..][..16 * self.count])
    }
}

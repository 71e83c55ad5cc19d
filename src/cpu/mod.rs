//! The processor: its instruction set, its threads and its caches.

mod copy;
mod isa;
mod load;
mod multiply_add;
mod place;
mod shares;
mod stream;

use rayon::prelude::*;

pub use copy::{CopyMethod, copy};
pub use isa::*;
pub use load::share_of_cores;
pub(crate) use multiply_add::multiply_add;
pub(crate) use place::{current_core, move_to};
pub(crate) use shares::Rows;
pub use stream::{finish_streaming, prefetch};

use crate::error::{Result, invalid, unavailable};

pub const MAX_THREADS: usize = 1024;
/// More bands than threads, so that a slow core or a dear band does not hold up the rest.
const BANDS_PER_THREAD: usize = 4;

/// What a CPU kernel may use.
#[derive(Clone, Copy, Debug)]
pub struct Cpu {
    pub(crate) isa: Isa,
    pub(crate) threads: usize,
}

impl Cpu {
    /// The number of threads that the kernel is given. It runs inside a rayon pool with as many.
    pub fn threads(&self) -> usize {
        self.threads
    }

    /// How many parts to split work into.
    pub(crate) fn band_count(&self) -> usize {
        if self.threads == 1 { 1 } else { self.threads * BANDS_PER_THREAD }
    }

    /// Splits `out` into bands of whole rows, and calls `work(first_row, band)` on the threads.
    pub fn bands<T: Send>(&self, out: &mut [T], row_len: usize, work: impl Fn(usize, &mut [T]) + Sync) {
        if out.is_empty() || row_len == 0 {
            return;
        }
        if self.threads == 1 {
            return work(0, out);
        }
        let rows = out.len().div_ceil(row_len).div_ceil(self.band_count());
        let bands = out.par_chunks_mut(rows * row_len).with_max_len(1).enumerate();
        bands.for_each(|(index, band)| work(index * rows, band));
    }
}

pub fn available_threads() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Refuses a number of threads that no pool may have.
pub fn vet_threads(threads: usize) -> Result<usize> {
    if !(1..=MAX_THREADS).contains(&threads) {
        return Err(invalid!("the thread count cannot be {threads}; it is from 1 to {MAX_THREADS}"));
    }
    Ok(threads)
}

pub fn thread_pool(threads: usize) -> Result<rayon::ThreadPool> {
    let builder = rayon::ThreadPoolBuilder::new().num_threads(threads);
    let pool = builder.thread_name(|index| format!("kernel {index}")).build();
    pool.map_err(|cause| unavailable!("cannot start {threads} threads ({cause}); ask for fewer"))
}

/// Bytes in the last-level cache; a typical size where the processor does not say.
pub fn cache_bytes() -> usize {
    static BYTES: std::sync::LazyLock<usize> = std::sync::LazyLock::new(|| {
        #[cfg(target_arch = "x86_64")]
        if let Some(caches) = raw_cpuid::CpuId::new().get_cache_parameters() {
            let sizes = caches.map(|cache| {
                cache.associativity()
                    * cache.physical_line_partitions()
                    * cache.coherency_line_size()
                    * cache.sets()
            });
            if let Some(largest) = sizes.max() {
                return largest;
            }
        }
        32 << 20
    });
    *BYTES
}

/// Reads twice the last-level cache on every thread of the current pool.
pub fn evict_caches() {
    static BALLAST: std::sync::LazyLock<Vec<u8>> = std::sync::LazyLock::new(|| vec![1; 2 * cache_bytes()]);
    rayon::broadcast(|_| std::hint::black_box(BALLAST.iter().step_by(64).fold(0, |any, byte| any | byte)));
}

/// Whether a job that moves `bytes` should store past the cache, which it would only flush.
pub fn should_stream(bytes: usize) -> bool {
    // A cache begins to miss before it is full, and a server's huge one is shared with its other tenants.
    bytes > cache_bytes().min(64 << 20) / 3 * 2
}

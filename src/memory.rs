//! Refuses what would not fit, since a failed allocation ends the process without a word.

use sysinfo::{MemoryRefreshKind, RefreshKind, System};

use crate::error::{Result, raise, unavailable};
use crate::measure::format;

/// Asking the system takes longer than it is worth for less.
const LEAST_ASKED_ABOUT: usize = 16 << 20;
/// Whatever fills a large array tends to take a few like it while it works.
const HEADROOM: usize = 3;

/// Whether there is room for `bytes`, and for working on them.
pub fn require(bytes: usize) -> Result<()> {
    let needed = bytes.saturating_mul(HEADROOM);
    match (bytes >= LEAST_ASKED_ABOUT).then(|| at_hand(needed)).flatten() {
        Some(left) if left < needed as u64 => Err(unavailable!(
            "there is not enough memory: this needs another {}, and {} are left; use a smaller frame or --size, or fewer variants",
            format::bytes(needed),
            format::bytes(left as usize)
        )),
        _ => Ok(()),
    }
}

/// The same, as an error that goes straight to the nearest `contain`, past any fallback to another decoder.
pub fn insist_on(bytes: usize) {
    require(bytes).unwrap_or_else(|cause| raise(cause));
}

/// The least of what the machine, the container and the process's own limit have left.
fn at_hand(wanted: usize) -> Option<u64> {
    let system =
        System::new_with_specifics(RefreshKind::nothing().with_memory(MemoryRefreshKind::everything()));
    // macOS compresses and swaps on demand, so what it calls free is no limit.
    let machine = if cfg!(target_os = "macos") {
        system.total_memory()
    } else {
        system.available_memory() + system.free_swap()
    };
    // A container's file cache is given back when it is needed.
    let container = system
        .cgroup_limits()
        .map(|limits| limits.total_memory.saturating_sub(limits.rss) + limits.free_swap);
    [(machine > 0).then_some(machine), container, address_space(wanted)].into_iter().flatten().min()
}

/// What `ulimit -v` and its like leave, found by halving a request until it is granted.
fn address_space(wanted: usize) -> Option<u64> {
    let requests = std::iter::successors(Some(wanted), |&bytes| (bytes > 0).then_some(bytes / 2));
    let mut granted = requests.filter(|&bytes| memmap2::MmapMut::map_anon(bytes).is_ok());
    Some(granted.next().unwrap_or(0) as u64).filter(|&bytes| bytes < wanted as u64)
}

//! Whether other programs are taking the cores.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

/// Longer than a scheduler lets a thread run where another is waiting for its core.
const UNBROKEN: Duration = Duration::from_millis(10);
/// New threads may share a core with each other for a third of this, even on a quiet machine.
const LONGEST_WATCH: Duration = Duration::from_millis(60);
/// A thread that goes this long between two looks at the clock was not running.
const GAP: Duration = Duration::from_micros(500);

/// Keeps this many threads busy until each has had a core to itself for a while, and then gives 1. If they
/// do not get that, it gives the share of the time that the least lucky one ran for.
pub fn share_of_cores(threads: usize) -> f64 {
    let threads = threads.clamp(1, super::available_threads());
    let start = Instant::now();
    let waiting = AtomicUsize::new(threads);
    let spin = || {
        let mut last = Instant::now();
        let mut unbroken_since = Some(last);
        let mut ran = Duration::ZERO;
        while last < start + LONGEST_WATCH {
            let now = Instant::now();
            if now - last < GAP {
                ran += now - last;
            } else if let Some(since) = &mut unbroken_since {
                *since = now;
            }
            if unbroken_since.take_if(|since| now - *since > UNBROKEN).is_some() {
                waiting.fetch_sub(1, Ordering::Relaxed);
            }
            if waiting.load(Ordering::Relaxed) == 0 {
                return 1.0;
            }
            last = now;
        }
        ran.div_duration_f64(LONGEST_WATCH)
    };
    std::thread::scope(|scope| {
        let others: Vec<_> =
            (1..threads).flat_map(|_| std::thread::Builder::new().spawn_scoped(scope, spin)).collect();
        let own = spin();
        others.into_iter().flat_map(|thread| thread.join()).fold(own, f64::min)
    })
}

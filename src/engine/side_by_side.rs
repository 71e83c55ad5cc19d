//! Spreads untimed work on several variants over the cores. Nothing may be timed meanwhile.

use parking_lot::Mutex;

use super::loaded::LoadedVariant;
use super::state::Engine;

impl LoadedVariant {
    /// Whether its kernel is in a process of its own, and so needs none of the engine's devices and threads.
    pub(super) fn has_a_worker(&self) -> bool {
        self.variant.runtime.needs_permission()
    }
}

/// Does `work` on each of the `items`, on other threads, while this one does its `own` work and then helps.
/// Each thread has an engine of its own, so the items must be variants that have workers.
pub fn side_by_side<Item: Send, Own>(
    engine: &mut Engine,
    items: Vec<Item>,
    work: impl Fn(&mut Engine, Item) + Sync,
    own: impl FnOnce(&mut Engine) -> Own,
) -> Own {
    let helpers = items.len().min(crate::cpu::available_threads() - 1);
    let waiting = Mutex::new(items.into_iter());
    let take_items = |engine: &mut Engine| {
        std::iter::from_fn(|| waiting.lock().next()).for_each(|item| work(engine, item));
    };
    std::thread::scope(|scope| {
        for _ in 0..helpers {
            let (mut engine, take_items) = (engine.for_a_helper(), &take_items);
            // If the thread cannot be started, its items are left for this one.
            let _ = std::thread::Builder::new().spawn_scoped(scope, move || take_items(&mut engine));
        }
        let done = own(engine);
        take_items(engine);
        done
    })
}

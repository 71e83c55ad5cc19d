//! Keeps puffin's frames for the profiler's tab. No figure of a race is ever read back from them.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use puffin::{FrameData, GlobalFrameView, GlobalProfiler, StreamInfo, ThreadInfo};

use crate::error::{Error, Result};
pub use crate::service::PASS_MARK;

const KEPT_FRAMES: usize = 600;

static VIEW: LazyLock<GlobalFrameView> = LazyLock::new(|| {
    let view = GlobalFrameView::default();
    view.lock().set_max_recent(KEPT_FRAMES);
    view.lock().set_max_slow(16);
    view.lock().set_pack_frames(false);
    view
});

/// Starts to keep frames, and learns the names of the scopes that puffin has seen so far.
pub(super) fn start() {
    LazyLock::force(&VIEW);
    GlobalProfiler::lock().emit_scope_snapshot();
}

/// Ends puffin's current frame, and returns the latest one that has been kept.
pub(super) fn end_frame() -> Option<Arc<FrameData>> {
    GlobalProfiler::lock().new_frame();
    VIEW.lock().latest_frame()
}

pub struct Scope {
    pub name: String,
    pub detail: String,
    pub depth: usize,
    /// Milliseconds from the frame's start.
    pub span: [f64; 2],
}

/// Each thread's name with its scopes.
pub fn lanes(frame: &FrameData) -> Vec<(String, Vec<Scope>)> {
    let Ok(unpacked) = frame.unpacked() else { return Vec::new() };
    let view = VIEW.lock();
    let lane = |(thread, info): (&ThreadInfo, &Arc<StreamInfo>)| {
        let mut scopes = Vec::new();
        let mut pending = vec![(0, 0)];
        while let Some((offset, depth)) = pending.pop() {
            let Ok(siblings) = puffin::Reader::with_offset(&info.stream, offset) else { continue };
            for scope in siblings.map_while(Result::ok) {
                let details = view.scope_collection().fetch_by_id(&scope.id);
                let name = details.map(|details| details.name().to_string()).unwrap_or_default();
                let span = [scope.record.start_ns, scope.record.stop_ns()]
                    .map(|time| (time - unpacked.range_ns().0) as f64 / 1e6);
                scopes.push(Scope { name, detail: scope.record.data.into(), depth, span });
                pending.push((scope.child_begin_position, depth + 1));
            }
        }
        (thread.name.clone(), scopes)
    };
    unpacked.thread_streams.iter().map(lane).collect()
}

/// Writes the recent and the slowest frames for puffin_viewer.
pub fn save(path: &Path) -> Result<()> {
    let mut bytes = Vec::new();
    VIEW.lock().write(&mut bytes).map_err(|cause| Error::writing(path, cause))?;
    crate::files::write(path, &bytes)
}

pub const ADDRESS: &str = "127.0.0.1:8585";

/// Serves the frames on loopback for as long as the result is kept.
pub fn serve() -> Result<puffin_http::Server> {
    puffin_http::Server::new(ADDRESS)
        .map_err(|cause| crate::error::unavailable!("cannot serve on {ADDRESS}: {cause:#}"))
}

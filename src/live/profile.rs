//! Keeps puffin's frames for the window's profile. No figure of a race is ever read back from them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::{Arc, LazyLock};

use puffin::{FrameData, GlobalFrameView, GlobalProfiler, MergeScope, StreamInfo, ThreadInfo};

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
pub type Lanes = Vec<(String, Vec<Scope>)>;

/// All the runs of one scope in some frames. Times are in milliseconds.
#[derive(Clone, Default)]
pub struct Statistics {
    pub lane: String,
    pub name: String,
    pub detail: String,
    pub count: usize,
    pub total: f64,
    /// The part of that which is in none of its children.
    pub own: f64,
    pub worst: f64,
}

impl Statistics {
    pub fn mean(&self) -> f64 {
        self.total / self.count as f64
    }
}

/// What some frames come to: the mean frame, in which a scope's runs are one, and each scope's statistics.
pub fn summary(frames: &[Arc<FrameData>]) -> (Lanes, Vec<Statistics>) {
    let unpacked: Vec<_> = frames.iter().filter_map(|frame| frame.unpacked().ok()).collect();
    let threads: BTreeSet<_> = unpacked.iter().flat_map(|frame| frame.thread_streams.keys()).collect();
    let view = VIEW.lock();
    let collection = view.scope_collection();
    let milliseconds = |nanoseconds: i64| nanoseconds as f64 / 1e6;
    let mut statistics = BTreeMap::<_, Statistics>::new();
    let mut lanes = Lanes::new();
    for thread in threads {
        let merged = puffin::merge_scopes_for_thread(collection, &unpacked, thread).unwrap_or_default();
        let mut scopes = Vec::new();
        let mut pending: Vec<(&[MergeScope], usize, f64)> = vec![(&merged, 0, 0.0)];
        while let Some((siblings, depth, mut start)) = pending.pop() {
            for scope in siblings {
                let name = collection
                    .fetch_by_id(&scope.id)
                    .map(|found| found.name().to_string())
                    .unwrap_or_default();
                let (lane, detail) = (thread.name.clone(), scope.data.to_string());
                let key = (lane.clone(), name.clone(), detail.clone());
                let fresh =
                    Statistics { lane, name: name.clone(), detail: detail.clone(), ..Statistics::default() };
                let sum = statistics.entry(key).or_insert(fresh);
                let in_children: i64 = scope.children.iter().map(|child| child.total_duration_ns).sum();
                sum.count += scope.num_pieces;
                sum.total += milliseconds(scope.total_duration_ns);
                sum.own += milliseconds(scope.total_duration_ns - in_children);
                sum.worst = sum.worst.max(milliseconds(scope.max_duration_ns));

                let end = start + milliseconds(scope.duration_per_frame_ns);
                scopes.push(Scope { name, detail, depth, span: [start, end] });
                pending.push((&scope.children, depth + 1, start));
                start = end;
            }
        }
        lanes.push((thread.name.clone(), scopes));
    }
    (lanes, statistics.into_values().collect())
}

/// One frame as it ran.
pub fn lanes(frame: &FrameData) -> Lanes {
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

#[cfg(test)]
mod tests {
    use puffin::{ScopeId, Stream};

    use super::*;

    /// A parent of 10 ms, whose child runs for each of these times.
    fn frame(index: u64, runs: &[i64]) -> Arc<FrameData> {
        let id = |number: u32| ScopeId(number.try_into().unwrap());
        let mut stream = Stream::default();
        let (parent, mut now) = stream.begin_scope(|| 0, id(9001), "parent");
        for run in runs {
            let (child, _) = stream.begin_scope(|| now, id(9002), "child");
            now += run * 1_000_000;
            stream.end_scope(child, now);
        }
        stream.end_scope(parent, 10_000_000);
        let thread = ThreadInfo { start_time_ns: None, name: "lane".into() };
        Arc::new(
            FrameData::new(index, [(thread, StreamInfo::parse(stream).unwrap())].into(), Vec::new(), false)
                .unwrap(),
        )
    }

    #[test]
    fn a_selection_has_each_scopes_count_mean_and_worst_and_a_mean_frame() {
        let (lanes, statistics) = summary(&[frame(0, &[1, 2]), frame(1, &[6])]);
        let figures: Vec<_> = statistics
            .iter()
            .map(|scope| (&scope.detail[..], scope.count, scope.mean(), scope.worst, scope.own))
            .collect();
        assert_eq!(figures, [("child", 3, 3.0, 6.0, 9.0), ("parent", 2, 10.0, 10.0, 11.0)]);
        let spans: Vec<_> = lanes[0].1.iter().map(|scope| (scope.depth, scope.span)).collect();
        assert_eq!(spans, [(0, [0.0, 10.0]), (1, [0.0, 4.5])]);
    }
}

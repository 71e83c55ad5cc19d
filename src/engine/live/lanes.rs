//! Sends the live race's times on to puffin, on a lane for each kind of processor.

use std::sync::LazyLock;

use puffin::{GlobalProfiler, ScopeDetails, ScopeId, Stream, StreamInfo, ThreadInfo};

use crate::measure::{Sample, Time};
use crate::runtime::Processor;

/// Between a variant's label and its pass's name.
pub const PASS_MARK: &str = " › ";

static SCOPES: LazyLock<Vec<ScopeId>> = LazyLock::new(|| {
    let names = ["call", "upload", "kernel", "readback", "pass"];
    GlobalProfiler::lock().register_user_scopes(&names.map(ScopeDetails::from_scope_name))
});

/// Puts a call that has just returned on its device's lane, rebased to puffin's clock. The `passes` were timed in
/// another call, and share this one's kernel time as they did that one's.
pub(super) fn record(variant: &str, processor: Processor, sample: Sample, passes: &[(&str, Time)]) {
    if !puffin::are_scopes_on() {
        return;
    }
    let [call, upload, kernel, readback, pass] = SCOPES[..] else { return };
    let nanoseconds = |time: Time| (time.ms() * 1e6) as i64;
    let phases = [(upload, sample.upload), (kernel, sample.kernel()), (readback, sample.readback)];
    let all_passes: f64 = passes.iter().map(|(_, time)| time.ms()).sum();
    let mut now = puffin::now_ns() - phases.iter().map(|&(_, time)| nanoseconds(time)).sum::<i64>();
    let mut stream = Stream::default();
    let has_transfers = sample.upload + sample.readback > Time::ZERO;
    let whole = has_transfers.then(|| stream.begin_scope(|| now, call, variant).0);
    for (scope, time) in phases.into_iter().filter(|(_, time)| *time > Time::ZERO) {
        let (phase, mut start) = stream.begin_scope(|| now, scope, variant);
        for (name, own) in passes.iter().filter(|_| scope == kernel && passes.len() > 1 && all_passes > 0.0) {
            let (offset, _) = stream.begin_scope(|| start, pass, &format!("{variant}{PASS_MARK}{name}"));
            start += nanoseconds(time * (own.ms() / all_passes));
            stream.end_scope(offset, start);
        }
        now += nanoseconds(time);
        stream.end_scope(phase, now);
    }
    whole.into_iter().for_each(|whole| stream.end_scope(whole, now));
    if let Ok(parsed) = StreamInfo::parse(stream) {
        let name = if processor == Processor::Gpu { "GPU" } else { "CPU kernels" }.into();
        GlobalProfiler::lock()
            .report_user_scopes(ThreadInfo { start_time_ns: None, name }, &parsed.as_stream_into_ref());
    }
}

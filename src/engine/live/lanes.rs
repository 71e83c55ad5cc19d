//! Sends the live race's times on to puffin, on a lane for each kind of processor.

use std::sync::LazyLock;

use puffin::{GlobalProfiler, ScopeDetails, ScopeId, Stream, StreamInfo, ThreadInfo};

use crate::measure::{Sample, Time};
use crate::runtime::Processor;

const PASS: usize = 3;
/// Between a variant's label and its pass's name.
pub const PASS_MARK: &str = " › ";

/// Puts a call that has just returned on its device's lane, rebased to puffin's clock.
pub(super) fn record(variant: &str, processor: Processor, sample: Sample) {
    let phases = [sample.upload, sample.kernel(), sample.readback];
    let scopes = phases.into_iter().enumerate().map(|(scope, time)| (scope, variant.into(), time));
    put_on_lane(processor, scopes.collect());
}

/// The same for a call that was made pass by pass.
pub(super) fn record_passes(variant: &str, names: &[String], split: &[Sample]) {
    let pass =
        |(name, sample): (&String, &Sample)| (PASS, format!("{variant}{PASS_MARK}{name}"), sample.kernel());
    put_on_lane(Processor::Gpu, names.iter().zip(split).map(pass).collect());
}

/// Each part has an index into the scopes' names, its detail and its time.
fn put_on_lane(processor: Processor, parts: Vec<(usize, String, Time)>) {
    if !puffin::are_scopes_on() {
        return;
    }
    static SCOPES: LazyLock<Vec<ScopeId>> = LazyLock::new(|| {
        GlobalProfiler::lock().register_user_scopes(
            &["upload", "kernel", "readback", "pass"].map(ScopeDetails::from_scope_name),
        )
    });
    let nanoseconds = |time: Time| (time.ms() * 1e6) as i64;
    let mut stream = Stream::default();
    let mut start = puffin::now_ns() - parts.iter().map(|&(.., time)| nanoseconds(time)).sum::<i64>();
    for (scope, detail, time) in parts.into_iter().filter(|(.., time)| *time > Time::ZERO) {
        let (offset, _) = stream.begin_scope(|| start, SCOPES[scope], &detail);
        start += nanoseconds(time);
        stream.end_scope(offset, start);
    }
    if let Ok(parsed) = StreamInfo::parse(stream) {
        let lane = ThreadInfo {
            start_time_ns: None,
            name: if processor == Processor::Gpu { "GPU" } else { "CPU kernels" }.into(),
        };
        GlobalProfiler::lock().report_user_scopes(lane, &parsed.as_stream_into_ref());
    }
}

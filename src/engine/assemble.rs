//! Makes a result of a variant's samples, and refuses to rank a time that cannot be true. Benchmarks and the
//! live race both come through here.

use super::judge::Solved;
use super::loaded::LoadedVariant;
use super::results::{Detail, EMPTY_JOB, Measurement, Pass};
use crate::compare::Accuracy;
use crate::data::Size;

use crate::measure::thresholds::verdict::*;
use crate::measure::{KernelClock, Sample, Summary, Time, median};
use crate::runtime::phases::Split;
use crate::variant::Experiment;

/// How much there is to do on a frame.
#[derive(Clone, Copy, PartialEq)]
pub struct Extent {
    pub size: Size,
    /// Those of that size, or their mean over frames of several sizes.
    pub pixels: usize,
    /// Every input read once, and every output written once.
    pub bytes_moved: usize,
    pub bytes_written: usize,
}

impl Extent {
    pub fn of(Solved { task, want }: &Solved) -> Self {
        let size = task.job.size;
        Self { size, pixels: size.pixels(), bytes_moved: task.bytes_moved(want), bytes_written: want.bytes() }
    }
}

/// All that has been seen of one variant.
#[derive(Default)]
pub struct Observations {
    /// For each frame, a sample from each round.
    pub samples: Vec<Vec<Sample>>,
    /// For each frame, some calls that were timed pass by pass.
    pub splits: Vec<Vec<Split>>,
    pub accuracy: Accuracy,
    /// The best time of a copy of the job's arrays, on the variant's device.
    pub copy_time: Option<Time>,
    /// The parts of the result that only the caller knows.
    pub detail: Detail,
}

pub fn measurement(
    experiment: &Experiment,
    loaded: &LoadedVariant,
    extent: Extent,
    seen: Observations,
) -> Measurement {
    let Observations { samples: frames, splits, accuracy, copy_time, detail } = seen;
    let conditions = &loaded.conditions;
    let has_transfers = loaded.is_on_a_device();
    let kernel_ms = Summary::of_kernel(&frames);
    let samples = frames.concat();
    let megahertz: Vec<f64> = samples.iter().filter_map(|sample| sample.megahertz).collect();
    let is_pipelined = samples.iter().any(|sample| sample.pipelined.is_some());
    let per_second = |count: usize| count as f64 * 1e3 / kernel_ms.median.max(1e-9);
    let detail = Detail {
        label: loaded.label.clone(),
        processor: loaded.variant.processor(),
        runtime: loaded.variant.runtime.name().into(),
        device: loaded.device().into(),
        own_device: conditions.has_own_device,
        fidelity: loaded.variant.fidelity,
        oracle: loaded.variant.listing.is_oracle,
        is_reference: experiment.is_the_reference(&loaded.spec),
        hash: loaded.hash(),
        threads: conditions.threads,
        used_one_thread: conditions.used_one_thread,
        instruction_set: conditions.instruction_set.clone(),
        shader_checks: conditions.shader_checks,
        software_adapter: conditions.software_adapter,
        wall_clock: has_transfers && KernelClock::of(&samples) == KernelClock::Wall,
        passes: passes(loaded, &kernel_ms, &splits),
        upload_ms: has_transfers.then(|| Summary::over_trips(&frames, |sample| sample.upload)),
        readback_ms: has_transfers.then(|| Summary::over_trips(&frames, |sample| sample.readback)),
        pipelined_ms: is_pipelined
            .then(|| Summary::over_trips(&frames, |sample| sample.pipelined.unwrap_or(sample.total))),
        clock_mhz: (!megahertz.is_empty()).then(|| median(&megahertz)),
        bytes_moved: extent.bytes_moved,
        pixels_per_second: per_second(extent.pixels),
        bytes_per_second: per_second(extent.bytes_moved),
        unranked: detail.unranked.or_else(|| why_impossible(loaded, kernel_ms.time(), extent, copy_time)),
        ..detail
    };
    let trips = Summary::over_trips(&frames, |sample| sample.total);
    // A CPU variant's round trip is its kernel. It lists only the rounds with transfers, to pair with a device's.
    let total_ms =
        if has_transfers { trips } else { Summary { samples: trips.samples, ..kernel_ms.clone() } };
    Measurement {
        experiment: experiment.name.clone(),
        variant: loaded.spec.clone(),
        width: extent.size.width,
        height: extent.size.height,
        kernel_ms,
        total_ms,
        accuracy,
        detail,
        ..Measurement::default()
    }
}

/// Each pass's times, from some splits of each frame. A lone pass is the `whole` kernel.
pub fn passes(loaded: &LoadedVariant, whole: &Summary, frames: &[Vec<Split>]) -> Vec<Pass> {
    let names = &loaded.conditions.passes;
    let pass = |(index, name): (usize, &String)| {
        let of_this_pass =
            |splits: &Vec<Split>| splits.iter().filter_map(|split| split.get(index).copied()).collect();
        let kernel_ms = if names.len() == 1 {
            whole.clone()
        } else {
            Summary::of_kernel(&frames.iter().map(of_this_pass).collect::<Vec<_>>())
        };
        Pass { name: name.clone(), kernel_ms }
    };
    names.iter().enumerate().map(pass).filter(|pass| !pass.kernel_ms.samples.is_empty()).collect()
}

/// Why a kernel cannot have done the job in this `time`, although its outputs are right.
fn why_impossible(
    loaded: &LoadedVariant,
    time: Time,
    extent: Extent,
    copy_time: Option<Time>,
) -> Option<String> {
    if extent.bytes_written == 0 {
        return Some(EMPTY_JOB.into());
    }
    let Some(copy_time) = copy_time else {
        let least = QUICKEST_LAUNCH.max(Time::from_ms(extent.bytes_written as f64 / MOST_BYTES_PER_MS));
        let why = "no device is that quick, so its work must be done in its upload or its download";
        return (loaded.conditions.has_own_device && time < least).then(|| why.into());
    };
    // A kernel may skip reads, but has to write every output.
    let writing = copy_time * extent.bytes_written as f64 / extent.bytes_moved as f64;
    let is_impossible =
        writing > TELLING_COPY && !loaded.conditions.software_adapter && time * BEYOND_BELIEF < writing;
    is_impossible.then(|| {
        format!(
            "its time cannot be true of a new frame, since just writing its outputs takes about {writing}"
        )
    })
}

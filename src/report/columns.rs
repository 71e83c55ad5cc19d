//! The columns of the tables of results: what each is called, when it is shown, and how a row fills it.

use super::row::{Cell, Row, has_transfers};
use crate::compare::Metric;
use crate::measure::{Summary, format};

/// One figure of every row.
pub struct Column {
    pub title: &'static str,
    /// The window shows this when the pointer rests on the column.
    pub about: &'static str,
    /// The window reserves this many characters, so that the column stays put as live figures change.
    pub width: usize,
    /// The column is left out unless some variant has transfers.
    is_for_transfers: bool,
    /// The column is left out unless some variant has a figure in it.
    is_optional: bool,
    /// A table that is short of room may drop the column.
    pub is_spare: bool,
    /// Even the briefest table has it.
    pub is_essential: bool,
    pub cell: fn(&Row) -> Cell,
}

impl Column {
    const fn new(title: &'static str, about: &'static str, width: usize, cell: fn(&Row) -> Cell) -> Self {
        Self {
            title,
            about,
            width,
            is_for_transfers: false,
            is_optional: false,
            is_spare: false,
            is_essential: false,
            cell,
        }
    }

    /// A column of [`BREAKDOWN`]. The window's table never shows one, so it needs no description or width.
    const fn detail(title: &'static str, cell: fn(&Row) -> Cell) -> Self {
        Self::new(title, "", 0, cell)
    }

    /// Whether the column belongs in a table of these rows.
    pub fn applies_to(&self, rows: &[Row]) -> bool {
        (!self.is_for_transfers || has_transfers(rows))
            && (!self.is_optional || rows.iter().any(|row| !(self.cell)(row).text.is_empty()))
    }

    const fn when_measured(self) -> Self {
        Self { is_optional: true, ..self }
    }

    const fn spare(self) -> Self {
        Self { is_spare: true, ..self }
    }

    const fn essential(self) -> Self {
        Self { is_essential: true, ..self }
    }

    const fn for_transfers(self) -> Self {
        Self { is_for_transfers: true, ..self }
    }
}

/// The figures that answer "which should I ship".
pub static HEADLINE: [Column; 10] = [
    Column::new("kernel", "The median time of the kernel alone", 9, |row| row.kernel().into()).essential(),
    Column::new("against the baseline", "With its 99% interval", 31, |row| row.standing(false)).essential(),
    Column::new("round trip", "From upload to outputs in host memory", 9, |row| row.round_trip().into())
        .for_transfers()
        .essential(),
    Column::new("on the round trip", "With its 99% interval", 31, |row| row.standing(true))
        .for_transfers()
        .spare(),
    Column::new("frames/s", "With several frames in flight. Benchmark measures it.", 6, |row| {
        rate(row, row.result.detail.frames_per_second.unwrap_or(0.0))
    })
    .for_transfers()
    .when_measured()
    .spare(),
    Column::new(
        "of a copy's speed",
        "At 100% it is as fast as merely copying its inputs and outputs. Benchmark measures it.",
        5,
        |row| optional(row.share_of_copy(), format::percent),
    )
    .when_measured()
    .spare(),
    Column::new("max error", "The largest difference from the reference, and the full scale", 14, |row| {
        row.error()
    })
    .essential(),
    Column::new(
        "PSNR",
        "The full scale over the RMS error. Higher is better, and over 50 dB is hard to see",
        8,
        |row| {
            let finite = row.accuracy().filter(|accuracy| accuracy.non_finite == 0);
            optional(finite.and_then(|accuracy| accuracy.psnr), |psnr| Metric::Psnr.text(psnr))
        },
    )
    .when_measured()
    .essential(),
    Column::new("SSIM", "Structural similarity: 1 is the same picture. Benchmark measures it.", 6, |row| {
        perceived(row, Metric::Ssim)
    })
    .when_measured(),
    Column::new(
        "FLIP",
        "The mean difference as people see it: 0 is none. Benchmark measures it.",
        7,
        |row| perceived(row, Metric::Flip),
    )
    .when_measured(),
];

/// Takes the place of the speed-up with its interval, in a table that is short of room.
pub static BRIEF_STANDING: Column =
    Column::new("against the baseline", "A wider window shows its interval", 20, |row| {
        let Cell { text, tone } = row.standing(false);
        let without_interval = text.split(" (").next().unwrap_or_default();
        Cell::toned(without_interval.replace("the baseline is not ranked", "no baseline"), tone)
    });

/// The index in [`BREAKDOWN`] of the first column about a list output.
pub(super) const LIST_COLUMNS: usize = 12;

/// The figures that explain those of [`HEADLINE`].
pub static BREAKDOWN: [Column; 15] = [
    Column::detail("upload", |row| transfer(row, 0)),
    Column::detail("readback", |row| transfer(row, 2)),
    Column::detail("of bare transfer", |row| optional(row.result.detail.share_of_transfer, format::percent)),
    Column::detail("without checks", |row| median(row, &row.result.detail.unchecked_ms)),
    Column::detail("clock", |row| optional(row.result.detail.clock_mhz, |rate| format!("{rate:.0} MHz"))),
    Column::detail("spread", |row| of_samples(row, row.result.kernel_ms.spread)),
    Column::detail("p99", |row| of_samples(row, row.result.kernel_ms.p99)),
    Column::detail("Mpixel/s", |row| rate(row, row.result.detail.pixels_per_second / 1e6)),
    Column::detail("GB/s", |row| rate(row, row.result.detail.bytes_per_second / 1e9)),
    Column::detail("of arithmetic", |row| optional(share_of_arithmetic(row), format::percent)),
    Column::detail("differing", |row| {
        let counted = row.accuracy().filter(|accuracy| accuracy.compared > 0);
        optional(counted, |accuracy| accuracy.differing.to_string())
    }),
    Column::detail("peak", |row| {
        let with_psnr = row.accuracy().filter(|accuracy| accuracy.psnr.is_some());
        optional(with_psnr.and_then(|accuracy| accuracy.peak), format::count_or_number)
    }),
    Column::detail("reserved", |row| bytes(row.result.detail.list.map(|list| list.reserved_bytes))),
    Column::detail("used", |row| bytes(row.result.detail.list.map(|list| list.used_bytes))),
    Column::detail("read back", |row| bytes(row.result.detail.list.map(|list| list.read_back_bytes))),
];

/// Formats a value, or leaves the cell empty if there is none.
fn optional<T>(value: Option<T>, text: impl FnOnce(T) -> String) -> Cell {
    value.map(text).unwrap_or_default().into()
}

/// SSIM and FLIP are left blank for an output that equals the reference's.
fn perceived(row: &Row, metric: Metric) -> Cell {
    optional(row.difference().and_then(|accuracy| metric.of(accuracy)), |value| metric.text(value))
}

/// One of [`Row::phases`], for a variant that has transfers.
fn transfer(row: &Row, phase: usize) -> Cell {
    optional(row.result.detail.upload_ms.as_ref(), |_| row.time_text(row.phases()[phase]))
}

fn median(row: &Row, summary: &Option<Summary>) -> Cell {
    optional(summary.as_ref(), |summary| row.time_text(summary.median))
}

/// Formats a statistic of the kernel's samples. Another program's file may have no samples.
fn of_samples(row: &Row, milliseconds: f64) -> Cell {
    if row.result.kernel_ms.samples.is_empty() { Cell::default() } else { row.time_text(milliseconds).into() }
}

fn rate(row: &Row, rate: f64) -> Cell {
    if rate > 0.0 && row.result.is_ranked() { format::number(rate).into() } else { Cell::default() }
}

/// The kernel's rate of operations over the peak rate of its device, if the variant is ranked.
fn share_of_arithmetic(row: &Row) -> Option<f64> {
    let detail = &row.result.detail;
    let share = detail.operations? * 1e3 / row.time(false) / detail.peak_operations_per_second?;
    row.result.is_ranked().then_some(share)
}

fn bytes(count: Option<usize>) -> Cell {
    optional(count, format::bytes)
}

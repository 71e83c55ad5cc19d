//! Every figure and word of one result. The terminal, the pages, the clipboard and the window only
//! lay these out, so they cannot disagree.

use crate::compare::{Accuracy, Fidelity, Metric};
use crate::engine::results::{Measurement, Pass, Race};
use crate::engine::verdict;
use crate::measure::{Ratio, Summary, Verdict, format};

/// The mark of a variant whose file has a newer version, which does not load.
pub const STALE: &str = "stale";

/// How some words should be taken, for a printer that has colours.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tone {
    #[default]
    Plain,
    Quiet,
    Good,
    Warning,
    Bad,
}

/// One figure as text. It is empty where the figure does not apply.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cell {
    pub text: String,
    pub tone: Tone,
}

impl Cell {
    fn toned(text: impl Into<String>, tone: Tone) -> Self {
        Self { text: text.into(), tone }
    }
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Self { text, tone: Tone::Plain }
    }
}

/// One figure of every row.
pub struct Column {
    pub title: &'static str,
    pub about: &'static str,
    /// The characters that its usual values need, for a table whose figures change.
    pub width: usize,
    /// It says nothing new unless some variant has transfers.
    is_for_transfers: bool,
    /// It is left out unless some variant has a figure in it.
    is_optional: bool,
    /// A table that is short of room can do without it.
    pub is_spare: bool,
    pub cell: fn(&Row) -> Cell,
}

impl Column {
    const fn new(title: &'static str, about: &'static str, width: usize, cell: fn(&Row) -> Cell) -> Self {
        Self { title, about, width, is_for_transfers: false, is_optional: false, is_spare: false, cell }
    }

    /// Whether it belongs in a table of these rows.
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

    const fn for_transfers(self) -> Self {
        Self { is_for_transfers: true, ..self }
    }
}

/// The figures that answer "which should I ship".
pub const HEADLINE: [Column; 10] = [
    Column::new("kernel", "The median time of the kernel alone", 9, |row| row.kernel().into()),
    Column::new("against the baseline", "With its 99% interval", 31, |row| row.standing(false)),
    Column::new("round trip", "From upload to outputs in host memory", 9, |row| row.round_trip().into())
        .for_transfers(),
    Column::new("on the round trip", "With its 99% interval", 31, |row| row.standing(true))
        .for_transfers()
        .spare(),
    Column::new("frames/s", "With several frames in flight. Benchmark measures it.", 6, |row| {
        row.rate(row.result.detail.frames_per_second.unwrap_or(0.0))
    })
    .for_transfers()
    .when_measured()
    .spare(),
    Column::new(
        "of copy",
        "A copy of the same bytes, over the kernel's time. Benchmark measures it.",
        5,
        |row| row.share_of_copy().map(format::percent).unwrap_or_default().into(),
    ),
    Column::new("max error", "The largest difference from the reference", 12, |row| row.error()),
    Column::new("PSNR", "The peak over the RMSE", 8, |row| {
        let psnr = row.accuracy().and_then(|accuracy| accuracy.psnr);
        psnr.map(|psnr| format!("{} dB", format::number(psnr))).unwrap_or_default().into()
    }),
    Column::new("SSIM", "Structural similarity: 1 is the same picture. Benchmark measures it.", 6, |row| {
        row.perceived(Metric::Ssim)
    })
    .when_measured(),
    Column::new(
        "FLIP",
        "The mean difference as people see it: 0 is none. Benchmark measures it.",
        7,
        |row| row.perceived(Metric::Flip),
    )
    .when_measured(),
];

/// Takes the place of the speed-up with its interval, in a table that is short of room.
pub const BRIEF_STANDING: Column =
    Column::new("against the baseline", "A wider window shows its interval", 20, |row| {
        let Cell { text, tone } = row.standing(false);
        Cell::toned(
            text.split(" (").next().unwrap_or_default().replace("the baseline is not ranked", "no baseline"),
            tone,
        )
    });

/// Where those of a list output begin.
const LIST_COLUMNS: usize = 12;

/// The figures behind those.
pub const BREAKDOWN: [Column; 15] = [
    Column::new("upload", "", 9, |row| row.median(row.result.detail.upload_ms.as_ref())),
    Column::new("readback", "", 9, |row| row.median(row.result.detail.readback_ms.as_ref())),
    Column::new("of bare transfer", "", 5, |row| {
        row.result.detail.share_of_transfer.map(format::percent).unwrap_or_default().into()
    }),
    Column::new("without checks", "", 9, |row| row.median(row.result.detail.unchecked_ms.as_ref())),
    Column::new("clock", "", 8, |row| {
        row.result.detail.clock_mhz.map(|rate| format!("{rate:.0} MHz")).unwrap_or_default().into()
    }),
    Column::new("spread", "", 9, |row| row.of_samples(|summary| summary.spread)),
    Column::new("p99", "", 9, |row| row.of_samples(|summary| summary.p99)),
    Column::new("Mpixel/s", "", 6, |row| row.rate(row.result.detail.pixels_per_second / 1e6)),
    Column::new("GB/s", "", 6, |row| row.rate(row.result.detail.bytes_per_second / 1e9)),
    Column::new("of arithmetic", "", 5, |row| {
        let detail = &row.result.detail;
        let rates =
            detail.operations.zip(detail.peak_operations_per_second).filter(|_| row.result.is_ranked());
        rates
            .map(|(count, peak)| format::percent(count * 1e3 / row.time(false) / peak))
            .unwrap_or_default()
            .into()
    }),
    Column::new("differing", "", 9, |row| {
        let counted = row.accuracy().filter(|accuracy| accuracy.compared > 0);
        counted.map(|accuracy| accuracy.differing.to_string()).unwrap_or_default().into()
    }),
    Column::new("peak", "", 6, |row| {
        let scored = row.accuracy().filter(|accuracy| accuracy.psnr.is_some());
        scored.and_then(|accuracy| accuracy.peak).map(format::count_or_number).unwrap_or_default().into()
    }),
    Column::new("reserved", "", 8, |row| bytes(row.result.detail.list.map(|list| list.reserved_bytes))),
    Column::new("used", "", 8, |row| bytes(row.result.detail.list.map(|list| list.used_bytes))),
    Column::new("read back", "", 8, |row| bytes(row.result.detail.list.map(|list| list.read_back_bytes))),
];

fn bytes(count: Option<usize>) -> Cell {
    count.map(format::bytes).unwrap_or_default().into()
}

/// Each pass with its time, if there are several.
pub fn pass_times(passes: &[Pass]) -> Option<String> {
    let each = passes.iter().map(|pass| format!("{} {}", pass.name, format::time(pass.kernel_ms.median)));
    (passes.len() > 1).then(|| each.collect::<Vec<_>>().join(" · "))
}

/// One stretch of a time bar.
pub struct Segment<'a> {
    pub name: &'a str,
    pub milliseconds: f64,
    /// How much of the variant's colour it has: all for the kernel, and less for a transfer.
    pub strength: f32,
}

/// One result among those of its race.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub result: &'a Measurement,
    /// Absent for the baseline itself.
    baseline: Option<&'a Measurement>,
    /// All times of its race are that short, and a column has one unit.
    in_microseconds: bool,
}

/// The rows of one race's results, of which the first is the baseline.
pub fn rows<'a>(results: impl IntoIterator<Item = &'a Measurement>) -> Vec<Row<'a>> {
    let results: Vec<_> = results.into_iter().collect();
    let in_microseconds = results.iter().all(|result| result.total_ms.median < format::LEAST_MS);
    let row = |(index, &result)| Row { result, baseline: (index > 0).then(|| results[0]), in_microseconds };
    results.iter().enumerate().map(row).collect()
}

/// Whether any of them runs on a device that its data must travel to.
pub fn has_transfers(rows: &[Row]) -> bool {
    rows.iter().any(|row| row.result.detail.upload_ms.is_some())
}

impl<'a> Row<'a> {
    /// The variant's short name.
    pub fn label(&self) -> &'a str {
        &self.result.detail.label
    }

    /// An index into the series of chart colours.
    pub fn colour(&self) -> usize {
        self.result.detail.colour
    }

    /// What must be said wherever its name or time appears.
    pub fn marks(&self) -> Vec<Cell> {
        let detail = &self.result.detail;
        let marks = [
            (detail.fidelity == Fidelity::Flawed, "flawed", Tone::Bad),
            (self.result.fails(), "FAILS its check", Tone::Bad),
            (detail.stale, STALE, Tone::Warning),
            (detail.fidelity == Fidelity::Approximate, "approximate", Tone::Warning),
            (detail.oracle, "oracle", Tone::Quiet),
            (detail.software_adapter, if detail.own_device { "on a CPU" } else { "software" }, Tone::Quiet),
            (detail.wall_clock, "wall clock", Tone::Warning),
            (detail.shader_checks == Some(false), "unchecked", Tone::Warning),
        ];
        marks
            .into_iter()
            .filter(|(applies, ..)| *applies)
            .map(|(_, mark, tone)| Cell::toned(mark, tone))
            .collect()
    }

    /// Some text, followed by its marks.
    pub fn marked(&self, text: &str) -> String {
        let marks: Vec<String> = self.marks().into_iter().map(|mark| mark.text).collect();
        if marks.is_empty() { text.into() } else { format!("{text} ({})", marks.join(", ")) }
    }

    /// Its label with its marks.
    pub fn name(&self) -> String {
        self.marked(self.label())
    }

    /// The kernel's median time.
    pub fn kernel(&self) -> String {
        format::time_in(self.time(false), self.in_microseconds)
    }

    /// The round trip's median time.
    pub fn round_trip(&self) -> String {
        format::time_in(self.time(true), self.in_microseconds)
    }

    /// Milliseconds for the kernel, or for the round trip.
    pub fn time(&self, round_trip: bool) -> f64 {
        if round_trip { &self.result.total_ms } else { &self.result.kernel_ms }.median
    }

    /// The round trip, shared out among upload, kernel and readback. Timed apart, they need not add up to it.
    fn phases(&self) -> [f64; 3] {
        let detail = &self.result.detail;
        let transfer = |summary: &Option<Summary>| summary.as_ref().map_or(0.0, |summary| summary.median);
        let apart = [transfer(&detail.upload_ms), self.time(false), transfer(&detail.readback_ms)];
        let sum = apart.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        apart.map(|phase| phase / sum * self.time(true))
    }

    /// Its phases for a bar, with the kernel's time shared out among its passes.
    pub fn segments(&self, with_transfers: bool) -> Vec<Segment<'a>> {
        let [upload, kernel, readback] =
            if with_transfers { self.phases() } else { [0.0, self.time(false), 0.0] };
        let passes = &self.result.detail.passes;
        let apart: f64 = passes.iter().map(|pass| pass.kernel_ms.median).sum();
        let mut parts = vec![("upload", upload, 0.5)];
        match passes.len() > 1 && apart > 0.0 {
            true => parts.extend(
                passes.iter().map(|pass| (&pass.name[..], kernel * pass.kernel_ms.median / apart, 1.0)),
            ),
            false => parts.push(("kernel", kernel, 1.0)),
        }
        parts.push(("readback", readback, 0.28));
        let segments =
            parts.into_iter().map(|(name, milliseconds, strength)| Segment { name, milliseconds, strength });
        segments.filter(|segment| segment.milliseconds > 0.0).collect()
    }

    /// Its passes' times as a line, if it has several.
    pub fn passes(&self) -> Option<String> {
        pass_times(&self.result.detail.passes)
            .map(|times| format!("The passes of {}: {times}.", self.label()))
    }

    /// Its speed-up over the baseline, if both are ranked.
    pub fn speed_up(&self, round_trip: bool) -> Option<Ratio> {
        self.baseline.filter(|baseline| baseline.is_ranked() && self.result.is_ranked())?;
        if round_trip { self.result.versus_baseline_total } else { self.result.versus_baseline }
    }

    /// Its speed-up in words, or why it has none.
    pub fn standing(&self, round_trip: bool) -> Cell {
        match (self.speed_up(round_trip), self.baseline) {
            _ if !self.result.is_ranked() => Cell::toned("not ranked", Tone::Bad),
            (_, None) => Cell::toned("baseline", Tone::Quiet),
            (None, Some(baseline)) if !baseline.is_ranked() => {
                Cell::toned("the baseline is not ranked", Tone::Quiet)
            }
            (None, _) => Cell::toned("not measured", Tone::Quiet),
            (Some(ratio), _) => {
                let tone = match ratio.verdict {
                    Verdict::Faster => Tone::Good,
                    Verdict::Slower => Tone::Warning,
                    Verdict::Same | Verdict::Unclear => Tone::Plain,
                };
                Cell::toned(format::ratio(&ratio), tone)
            }
        }
    }

    /// Its copy's time over its own, if it is ranked.
    pub fn share_of_copy(&self) -> Option<f64> {
        self.result.detail.share_of_copy.filter(|_| self.result.is_ranked())
    }

    /// Nothing if its outputs were compared with nothing.
    pub fn accuracy(&self) -> Option<&'a Accuracy> {
        Some(&self.result.accuracy).filter(|accuracy| !accuracy.unmeasured)
    }

    /// Whether it differs from the reference, but by no more than its arithmetic's rounding allows. A stand-in
    /// for the reference has as much of its own.
    pub fn is_within_rounding(&self) -> bool {
        let detail = &self.result.detail;
        let is_small =
            |accuracy: &Accuracy| detail.tolerance.is_none_or(|allowed| accuracy.largest() <= 2.0 * allowed);
        detail.fidelity == Fidelity::Rounding
            && self
                .accuracy()
                .is_some_and(|accuracy| accuracy.passed && accuracy.differing > 0 && is_small(accuracy))
    }

    /// Its largest error in words. One that broke its promise may have been right on the frame on show.
    pub fn error(&self) -> Cell {
        match self.accuracy() {
            Some(accuracy) if self.result.fails() && accuracy.differing > 0 => {
                Cell::toned(format::number(accuracy.largest()), Tone::Bad)
            }
            _ if self.result.fails() => Cell::toned("fails", Tone::Bad),
            None => Cell::toned("not measured", Tone::Quiet),
            Some(accuracy) if accuracy.differing == 0 && accuracy.largest() == 0.0 => {
                Cell::toned("identical", Tone::Plain)
            }
            Some(accuracy) => format::number(accuracy.largest()).into(),
        }
    }

    /// Each of these columns that it has a figure in, after the column's title.
    pub fn figures(&self, columns: &[Column]) -> Vec<String> {
        let cells = columns.iter().map(|column| (column.title, (column.cell)(self).text));
        cells.filter(|(_, text)| !text.is_empty()).map(|(title, text)| format!("{title} {text}")).collect()
    }

    /// The figures that only its experiment has, as a line.
    pub fn details(&self) -> Option<String> {
        let figures = self.accuracy().into_iter().flat_map(|accuracy| &accuracy.details);
        let words = |(name, &value): (&String, &f64)| {
            format!("{} {}", name.replace("_sad", " SAD").replace('_', " "), format::count_or_number(value))
        };
        let parts: Vec<String> = figures.map(words).chain(self.figures(&BREAKDOWN[LIST_COLUMNS..])).collect();
        (!parts.is_empty()).then(|| format!("{}: {}", self.label(), parts.join(" · ")))
    }

    fn perceived(&self, metric: Metric) -> Cell {
        let inexact = self.accuracy().filter(|accuracy| accuracy.differing > 0);
        inexact
            .and_then(|accuracy| metric.of(accuracy))
            .map(|value| metric.text(value))
            .unwrap_or_default()
            .into()
    }

    fn median(&self, summary: Option<&Summary>) -> Cell {
        summary
            .map(|summary| format::time_in(summary.median, self.in_microseconds))
            .unwrap_or_default()
            .into()
    }

    fn of_samples(&self, figure: fn(&Summary) -> f64) -> Cell {
        let summary = Some(&self.result.kernel_ms).filter(|summary| !summary.samples.is_empty());
        summary
            .map(|summary| format::time_in(figure(summary), self.in_microseconds))
            .unwrap_or_default()
            .into()
    }

    fn rate(&self, rate: f64) -> Cell {
        if rate > 0.0 && self.result.is_ranked() { format::number(rate).into() } else { Cell::default() }
    }
}

/// What is said under a benchmark's table.
pub fn remarks(race: &Race, rows: &[Row]) -> Vec<String> {
    let mut remarks: Vec<String> =
        race.answer.why_not.iter().map(|(name, why)| format!("Not {name}: {why}.")).collect();
    remarks.extend(race.skipped.iter().map(|skipped| {
        format!(
            "{} {}: {}.",
            skipped.variant,
            if skipped.failed { "FAILED" } else { "is unavailable" },
            skipped.why
        )
    }));
    remarks.extend(
        rows.iter()
            .filter_map(|row| Some(format!("{}: {}.", row.label(), row.result.detail.doubt.as_ref()?))),
    );
    remarks.extend(rows.iter().filter_map(Row::passes));
    remarks.extend(rows.iter().filter_map(|row| verdict::beyond_the_copy(row.result)));
    let inference = race.inference_ms.map(format::time);
    remarks
        .extend(inference.map(|time| format!("Inference took {time}, which is part of no kernel's time.")));
    remarks.extend(race.notes.iter().cloned());
    remarks
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::results::rank;
    use crate::report::{sentence, tables};

    fn race(times: [f64; 2], change: impl Fn(&mut [Measurement; 2])) -> [Measurement; 2] {
        let mut results = [("a", times[0]), ("b", times[1])].map(|(name, time)| {
            let samples =
                Summary::of((0..8).map(|round| time + f64::from(round * round % 5) / 50.0).collect());
            let mut result =
                Measurement { kernel_ms: samples.clone(), total_ms: samples, ..Measurement::default() };
            result.accuracy.passed = true;
            result.detail.label = name.into();
            result
        });
        change(&mut results);
        rank(&mut results);
        results
    }

    /// The table, the live banner and the benchmark's answer.
    fn printed(results: &[Measurement]) -> [String; 3] {
        let rows = rows(results);
        let answer = verdict::answer(results, Default::default());
        [
            tables::results(&rows).markdown(),
            sentence::live(&rows, 1, false).unwrap().text,
            format!("{answer:?}"),
        ]
    }

    #[test]
    fn a_slower_variant_has_one_figure_and_one_interval_everywhere() {
        let results = race([1.0, 66.0], |_| ());
        let standing = rows(&results)[1].standing(false).text;
        let (figure, interval) = standing.split_once(" slower ").unwrap();
        assert_eq!(figure, "64.7×");
        for text in printed(&results) {
            assert!(text.contains(&format!("{figure} slower")) && text.contains(interval), "{text}");
        }
    }

    #[test]
    fn a_variant_that_fails_is_called_faster_nowhere() {
        for wrong in [0, 1] {
            let results = race([66.0, 1.0], |results| results[wrong].accuracy.violate(|| "it is off".into()));
            for text in printed(&results) {
                assert!(!text.contains("faster") && !text.contains("slower"), "{text}");
                assert!(text.contains("not ranked") || text.contains("it is off"), "{text}");
            }
        }
    }

    #[test]
    fn a_bar_is_as_long_as_the_time_beside_it() {
        let time = |milliseconds| Summary::of(vec![milliseconds]);
        // Overlapped transfers make a round trip shorter than its phases, and a busy machine longer.
        for (round_trip, expected) in [(4.0, [0.5, 1.0, 2.5]), (16.0, [2.0, 4.0, 10.0])] {
            let mut result =
                Measurement { kernel_ms: time(2.0), total_ms: time(round_trip), ..Measurement::default() };
            [result.detail.upload_ms, result.detail.readback_ms] = [Some(time(1.0)), Some(time(5.0))];
            let lengths = |with_transfers| -> Vec<f64> {
                rows([&result])[0].segments(with_transfers).iter().map(|part| part.milliseconds).collect()
            };
            assert_eq!(lengths(true), expected);
            assert_eq!(lengths(false), [2.0]);
        }
    }

    #[test]
    fn a_column_has_one_unit() {
        let kernels = |times: [f64; 2]| {
            let results = race(times, |_| ());
            rows(&results).iter().map(Row::kernel).collect::<Vec<_>>()
        };
        assert_eq!(kernels([0.01, 2000.0]), ["0.0300 ms", "2000 ms"]);
        assert_eq!(kernels([0.01, 0.02]), ["30.0 µs", "40.0 µs"]);
    }

    #[test]
    fn a_wrong_variants_sentence_says_by_how_much() {
        let results = race([2.0, 1.0], |[_, wrong]| {
            wrong.accuracy = Accuracy { max_error: 0.5, differing: 30, compared: 100, ..Accuracy::default() };
            wrong.detail.tolerance = Some(1e-5);
        });
        assert_eq!(
            printed(&results)[1],
            "b is wrong, and not ranked: it is off by up to 0.500, and 30% of its values differ."
        );
    }

    #[test]
    fn an_error_that_was_not_measured_is_never_zero() {
        let results = race([2.0, 1.0], |results| results[1].accuracy = Accuracy::not_measured());
        let [table, banner, _] = printed(&results);
        assert!(table.lines().last().unwrap().ends_with("| not measured |"), "{table}");
        assert!(!banner.contains("same output"), "{banner}");
    }
}

//! Every figure and word that is shown of one result.
//!
//! A [`Row`] is a measurement together with the baseline of its race. It decides how a time, a speed-up or an
//! error is worded, and what is said when there is none. The terminal, the pages, the clipboard and the
//! window only lay rows out, so they cannot disagree.

use super::columns::LIST_COLUMNS;
pub use super::columns::{BREAKDOWN, BRIEF_STANDING, Column, HEADLINE};
use crate::compare::{Accuracy, Fidelity};
use crate::engine::results::{KERNEL, Measurement, Pass, ROUND_TRIP, Race};
use crate::engine::verdict;
use crate::measure::{Ratio, Summary, Verdict, format};
use crate::variant::REFERENCE;

/// The mark of a variant whose file has a newer version, which does not load.
pub const STALE: &str = "stale";

/// How much longer than any other a software adapter's bar is drawn at most.
const OFF_THE_SCALE: f64 = 1.5;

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
    pub(super) fn toned(text: impl Into<String>, tone: Tone) -> Self {
        Self { text: text.into(), tone }
    }
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Self { text, tone: Tone::Plain }
    }
}

/// Each pass's name and its share of the `whole` kernel's time, if there are several. They are timed in separate
/// calls, so their own times would not add up to it.
fn shared_out(passes: &[Pass], whole: f64) -> Vec<(&str, f64)> {
    let sum: f64 = passes.iter().map(|pass| pass.kernel_ms.median).sum();
    let shares = passes.iter().map(|pass| (&pass.name[..], whole * pass.kernel_ms.median / sum));
    shares.filter(|_| passes.len() > 1 && sum > 0.0).collect()
}

/// Lists each pass with its part of the `whole` time. Returns `None` unless there are several passes.
pub fn pass_times(passes: &[Pass], whole: f64) -> Option<String> {
    let each =
        shared_out(passes, whole).into_iter().map(|(name, time)| format!("{name} {}", format::time(time)));
    Some(each.collect::<Vec<_>>().join(" · ")).filter(|text| !text.is_empty())
}

/// One stretch of a time bar.
pub struct Segment<'a> {
    pub name: &'a str,
    pub milliseconds: f64,
    /// The opacity of the variant's colour: 1 for the kernel, and less for a transfer.
    pub strength: f32,
}

/// One result among those of its race.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub result: &'a Measurement,
    /// This is `None` in the baseline's row.
    baseline: Option<&'a Measurement>,
    /// The unit is chosen for the whole race, so that a column never mixes units.
    in_microseconds: bool,
}

/// The rows of one race's results, of which the first is the baseline.
pub fn rows<'a>(results: impl IntoIterator<Item = &'a Measurement>) -> Vec<Row<'a>> {
    let results: Vec<_> = results.into_iter().collect();
    let in_microseconds = results.iter().all(|result| result.total_ms.median < format::LEAST_MS);
    let row = |(index, &result)| Row { result, baseline: (index > 0).then(|| results[0]), in_microseconds };
    results.iter().enumerate().map(row).collect()
}

/// Whether any of these variants runs on a device that its data must travel to.
pub fn has_transfers(rows: &[Row]) -> bool {
    rows.iter().any(|row| row.result.detail.upload_ms.is_some())
}

/// The time of a bar of full length. A software adapter's time would flatten the other bars, so its bar may run
/// off the scale.
pub fn full_bar(rows: &[Row], round_trip: bool) -> f64 {
    let longest = |with_software: bool| {
        let counted = rows.iter().filter(|row| with_software || !row.result.detail.software_adapter);
        counted.map(|row| row.time(round_trip)).reduce(f64::max)
    };
    let all = longest(true).unwrap_or(0.0);
    longest(false).map_or(all, |real| all.min(OFF_THE_SCALE * real)).max(f64::MIN_POSITIVE)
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

    /// The warnings that must go with the variant's name or time, wherever either appears.
    pub fn marks(&self) -> Vec<Cell> {
        let detail = &self.result.detail;
        let marks = [
            (self.is_flawed(), "flawed", Tone::Bad),
            (self.result.fails() && !self.is_left_behind(), "FAILS its check", Tone::Bad),
            (self.is_left_behind(), "unlike the edited reference", Tone::Warning),
            (detail.is_reference && !detail.oracle && self.label() != REFERENCE, REFERENCE, Tone::Quiet),
            (detail.stale, STALE, Tone::Warning),
            (detail.fidelity == Fidelity::Approximate, "approximate", Tone::Warning),
            (detail.oracle, "oracle", Tone::Quiet),
            (detail.software_adapter, if detail.own_device { "on a CPU" } else { "software" }, Tone::Quiet),
            (detail.wall_clock, "wall clock", Tone::Warning),
            (detail.shader_checks == Some(false), "unchecked", Tone::Warning),
        ];
        let applying = marks.into_iter().filter(|(applies, ..)| *applies);
        applying.map(|(_, mark, tone)| Cell::toned(mark, tone)).collect()
    }

    /// Appends the variant's marks to `text`, in brackets.
    pub fn marked(&self, text: &str) -> String {
        let marks: Vec<String> = self.marks().into_iter().map(|mark| mark.text).collect();
        if marks.is_empty() { text.into() } else { format!("{text} ({})", marks.join(", ")) }
    }

    /// The variant's label, followed by its marks.
    pub fn name(&self) -> String {
        self.marked(self.label())
    }

    /// Whether the variant is a known mistake, which is kept so that it can be shown.
    pub(super) fn is_flawed(&self) -> bool {
        self.result.detail.fidelity == Fidelity::Flawed
    }

    /// Whether it fails only since the reference was edited.
    pub fn is_left_behind(&self) -> bool {
        self.result.fails() && self.result.detail.predates_the_reference
    }

    /// Formats a time in the unit of this row's race.
    pub(super) fn time_text(&self, milliseconds: f64) -> String {
        format::time_in(milliseconds, self.in_microseconds)
    }

    /// The kernel's median time.
    pub fn kernel(&self) -> String {
        self.time_text(self.time(false))
    }

    /// The round trip's median time.
    pub fn round_trip(&self) -> String {
        self.time_text(self.time(true))
    }

    /// Milliseconds for the kernel, or for the round trip.
    pub fn time(&self, round_trip: bool) -> f64 {
        if round_trip { &self.result.total_ms } else { &self.result.kernel_ms }.median
    }

    /// The times of the upload, the kernel and the readback, which add up to the round trip. The transfers are
    /// measured apart, so they share what the kernel leaves of it.
    pub(super) fn phases(&self) -> [f64; 3] {
        let detail = &self.result.detail;
        let transfer = |summary: &Option<Summary>| summary.as_ref().map_or(0.0, |summary| summary.median);
        let (upload, readback) = (transfer(&detail.upload_ms), transfer(&detail.readback_ms));
        let kernel = self.time(false).min(self.time(true));
        let left = self.time(true) - kernel;
        let share = if upload + readback > 0.0 { upload / (upload + readback) } else { 0.5 };
        [left * share, kernel, left * (1.0 - share)]
    }

    /// The stretches of the variant's time bar, with the kernel's time shared out among its passes.
    pub fn segments(&self, with_transfers: bool) -> Vec<Segment<'a>> {
        let [upload, kernel, readback] =
            if with_transfers { self.phases() } else { [0.0, self.time(false), 0.0] };
        let mut passes = shared_out(&self.result.detail.passes, kernel);
        if passes.is_empty() {
            passes.push(("kernel", kernel));
        }
        let mut segments = vec![Segment { name: "upload", milliseconds: upload, strength: 0.5 }];
        segments.extend(passes.into_iter().map(|(name, milliseconds)| Segment {
            name,
            milliseconds,
            strength: 1.0,
        }));
        segments.push(Segment { name: "readback", milliseconds: readback, strength: 0.28 });
        segments.retain(|segment| segment.milliseconds > 0.0);
        segments
    }

    /// A sentence with the time of each pass, if the variant has several.
    pub fn passes(&self) -> Option<String> {
        let times = pass_times(&self.result.detail.passes, self.time(false))?;
        Some(format!("The passes of {}: {times}.", self.label()))
    }

    /// The variant's speed-up over the baseline, if both are ranked.
    pub fn speed_up(&self, round_trip: bool) -> Option<Ratio> {
        if !self.baseline?.is_ranked() || !self.result.is_ranked() {
            return None;
        }
        if round_trip { self.result.versus_baseline_total } else { self.result.versus_baseline }
    }

    /// Its speed-up over another ranked row of its race.
    pub fn versus(&self, other: &Self, round_trip: bool) -> Option<Ratio> {
        match (self.baseline, other.baseline) {
            (_, None) => self.speed_up(round_trip),
            (None, _) => other.speed_up(round_trip).map(Ratio::inverse),
            _ => self.result.versus(other.result, if round_trip { ROUND_TRIP } else { KERNEL }),
        }
    }

    /// The speed-up in words, or the reason why there is none.
    pub fn standing(&self, round_trip: bool) -> Cell {
        if !self.result.is_ranked() {
            return Cell::toned("not ranked", Tone::Bad);
        }
        let Some(baseline) = self.baseline else { return Cell::toned("baseline", Tone::Quiet) };
        if !baseline.is_ranked() {
            return Cell::toned("the baseline is not ranked", Tone::Quiet);
        }
        let Some(ratio) = self.speed_up(round_trip) else { return Cell::toned("not measured", Tone::Quiet) };
        let tone = match ratio.verdict {
            Verdict::Faster => Tone::Good,
            Verdict::Slower => Tone::Warning,
            Verdict::Same | Verdict::Unclear => Tone::Plain,
        };
        Cell::toned(format::ratio(&ratio), tone)
    }

    /// The time of a copy of the same bytes over the kernel's time, if the variant is ranked.
    pub fn share_of_copy(&self) -> Option<f64> {
        if self.result.is_ranked() { self.result.detail.share_of_copy } else { None }
    }

    /// How the outputs compare with the reference's, or `None` if they were never compared.
    pub fn accuracy(&self) -> Option<&'a Accuracy> {
        if self.result.accuracy.unmeasured { None } else { Some(&self.result.accuracy) }
    }

    /// The same as [`Self::accuracy`], but `None` unless some value differs from the reference's.
    pub(super) fn difference(&self) -> Option<&'a Accuracy> {
        self.accuracy().filter(|accuracy| accuracy.differing > 0)
    }

    /// Whether the variant differs from the reference, but by no more than rounding allows. The tolerance is
    /// doubled because a stand-in for the reference may have as much rounding error as the variant.
    pub fn is_within_rounding(&self) -> bool {
        let Some(accuracy) = self.difference() else { return false };
        let detail = &self.result.detail;
        let is_small = detail.tolerance.is_none_or(|allowed| accuracy.largest() <= 2.0 * allowed);
        detail.fidelity == Fidelity::Rounding && accuracy.passed && is_small
    }

    /// The largest error in words. A variant that failed its check may still be right on the frame on show,
    /// and then reads "fails" instead of an error of zero.
    pub fn error(&self) -> Cell {
        if self.result.fails() {
            let largest = self.difference().map(Accuracy::largest_in_brief);
            return Cell::toned(largest.as_deref().unwrap_or("fails"), Tone::Bad);
        }
        let Some(accuracy) = self.accuracy() else { return Cell::toned("not measured", Tone::Quiet) };
        let is_identical = accuracy.differing == 0 && accuracy.largest() == 0.0;
        match is_identical {
            true if self.result.detail.is_reference => Cell::toned("the reference", Tone::Quiet),
            true => Cell::toned("identical", Tone::Plain),
            false => accuracy.largest_in_brief().into(),
        }
    }

    /// This row's figure in each of `columns`, after the column's title. Empty cells are left out.
    pub fn figures(&self, columns: &[Column]) -> Vec<String> {
        let cells = columns.iter().map(|column| (column.title, (column.cell)(self).text));
        cells.filter(|(_, text)| !text.is_empty()).map(|(title, text)| format!("{title} {text}")).collect()
    }

    /// A line with the figures that are particular to the experiment, such as the size of a list output.
    pub fn details(&self) -> Option<String> {
        let figures = self.accuracy().map(|accuracy| accuracy.details.clone()).unwrap_or_default();
        let words = |(name, &value): (&String, &f64)| {
            format!("{} {}", name.replace("_sad", " SAD").replace('_', " "), format::count_or_number(value))
        };
        let parts: Vec<String> =
            figures.iter().map(words).chain(self.figures(&BREAKDOWN[LIST_COLUMNS..])).collect();
        (!parts.is_empty()).then(|| format!("{}: {}", self.label(), parts.join(" · ")))
    }
}

/// The sentences that stand under a benchmark's table.
pub fn remarks(race: &Race, rows: &[Row]) -> Vec<String> {
    let mut remarks: Vec<String> =
        race.answer.why_not.iter().map(|(name, why)| format!("Why not {name}: {why}.")).collect();
    for skipped in &race.skipped {
        let outcome = if skipped.failed { "FAILED" } else { "is unavailable" };
        remarks.push(format!("{} {outcome}: {}.", skipped.variant, skipped.why));
    }
    let doubt = |row: &Row| Some(format!("{}: {}.", row.label(), row.result.detail.doubt.as_ref()?));
    remarks.extend(rows.iter().filter_map(doubt));
    remarks.extend(rows.iter().filter_map(Row::passes));
    remarks.extend(rows.iter().filter_map(|row| verdict::beyond_the_copy(row.result)));
    if let Some(time) = race.inference_ms.map(format::time) {
        remarks.push(format!("Inference took {time}, which is part of no kernel's time."));
    }
    remarks.extend(race.notes.iter().cloned());
    remarks
}

//! One row for each result, with raw numbers. A result of several frames is followed by a row for each of those.

use super::row::{Row, rows};
use super::table::printable;
use crate::engine::coverage::FrameResult;
use crate::engine::results::{Measurement, Race, Report};
use crate::error::{Result, failed};
use crate::measure::Ratio;

pub fn sheet(reports: &[Report]) -> Result<String> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    let mut write = |record: Vec<String>| {
        writer.write_record(record).map_err(|cause| failed!("cannot encode the CSV: {cause}"))
    };
    // Every result has the same columns, so a blank one gives the header.
    let blank = cells(&Report::default(), &Race::default(), rows([&Measurement::default()])[0]);
    write(blank.into_iter().map(|(name, _)| name.to_owned()).collect())?;
    for report in reports {
        for (index, race) in report.races.iter().enumerate() {
            for row in rows(report.of_race(index)) {
                let whole = cells(report, race, row);
                write(whole.iter().map(|(_, cell)| cell.clone()).collect())?;
                if let frames @ [_, _, ..] = &row.result.detail.frames[..] {
                    frames.iter().try_for_each(|frame| write(cells_of_a_frame(&whole, frame)))?;
                }
            }
        }
    }
    let bytes = writer.into_inner().map_err(|cause| failed!("cannot encode the CSV: {cause}"))?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Makes a user's text safe for a spreadsheet, which would run a cell that starts like a formula.
fn text(cell: &str) -> String {
    let cell = printable(cell);
    if cell.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{cell}") } else { cell }
}

/// The name and the value of each column, for one result.
fn cells(report: &Report, race: &Race, row: Row) -> Vec<(&'static str, String)> {
    let result @ Measurement { detail, kernel_ms, .. } = row.result;
    let accuracy = row.accuracy();
    let verdict = |ratio: Option<Ratio>| {
        ratio.map(|ratio| format!("{:?}", ratio.verdict).to_lowercase()).unwrap_or_default()
    };
    let params: Vec<_> = race.params.0.iter().map(|(name, value)| format!("{name}={value}")).collect();
    vec![
        (
            "machine",
            text(&if race.machine.is_empty() {
                report.machine.to_string()
            } else {
                format!("{}: {}", race.machine, report.machine)
            }),
        ),
        ("experiment", text(&result.experiment)),
        ("variant", text(&result.variant)),
        ("fidelity", detail.fidelity.name().into()),
        ("software_adapter", detail.software_adapter.to_string()),
        ("width", result.width.to_string()),
        ("height", result.height.to_string()),
        ("source", text(&race.source)),
        ("frame", race.frames[0].to_string()),
        ("params", text(&params.join(" "))),
        ("threads", detail.threads.to_string()),
        ("cache", format!("{:?}", race.cache).to_lowercase()),
        ("rounds", kernel_ms.samples.len().to_string()),
        ("kernel_ms", kernel_ms.median.to_string()),
        ("kernel_spread_ms", kernel_ms.spread.to_string()),
        ("kernel_p99_ms", kernel_ms.p99.to_string()),
        ("upload_ms", number(detail.upload_ms.as_ref().map(|upload| upload.median))),
        ("readback_ms", number(detail.readback_ms.as_ref().map(|readback| readback.median))),
        ("total_ms", result.total_ms.median.to_string()),
        ("speedup", number(row.speed_up(false).map(|ratio| ratio.speedup))),
        ("speedup_low", number(row.speed_up(false).map(|ratio| ratio.low))),
        ("speedup_high", number(row.speed_up(false).map(|ratio| ratio.high))),
        ("verdict", verdict(row.speed_up(false))),
        ("total_speedup", number(row.speed_up(true).map(|ratio| ratio.speedup))),
        ("total_verdict", verdict(row.speed_up(true))),
        ("share_of_copy", number(row.share_of_copy())),
        ("passed", result.accuracy.passed.to_string()),
        ("max_error", number(accuracy.map(|accuracy| accuracy.largest()))),
        ("rmse", number(accuracy.map(|accuracy| accuracy.rmse))),
        ("psnr", number(accuracy.and_then(|accuracy| accuracy.psnr))),
        ("differing", number(accuracy.map(|accuracy| accuracy.differing as f64))),
        ("ssim", number(accuracy.and_then(|accuracy| accuracy.ssim))),
        ("flip", number(accuracy.and_then(|accuracy| accuracy.flip))),
        ("runtime", text(&detail.runtime)),
        ("device", text(&detail.device)),
        ("frames_per_second", number(detail.frames_per_second)),
        ("share_of_transfer", number(detail.share_of_transfer)),
        ("clock_mhz", number(detail.clock_mhz)),
        ("peak", number(accuracy.and_then(|accuracy| accuracy.peak))),
        ("scope", "race".into()),
        ("frames", race.frame_count().to_string()),
        ("name", if let [only] = &detail.frames[..] { name_of(only) } else { String::new() }),
        ("flicker", number(accuracy.and_then(|accuracy| accuracy.flicker))),
        ("mean_psnr", number(accuracy.and_then(|accuracy| accuracy.mean_psnr))),
        ("mean_ssim", number(accuracy.and_then(|accuracy| accuracy.mean_ssim))),
        ("mean_flip", number(accuracy.and_then(|accuracy| accuracy.mean_flip))),
        ("mean_flicker", number(accuracy.and_then(|accuracy| accuracy.mean_flicker))),
    ]
}

/// The same columns for one frame. Those that say which race it is are kept, and the race's figures are left empty.
fn cells_of_a_frame(whole: &[(&str, String)], frame: &FrameResult) -> Vec<String> {
    let cell = |(column, of_the_race): &(&str, String)| match *column {
        "machine" | "experiment" | "variant" | "fidelity" | "software_adapter" | "source" | "params"
        | "threads" | "cache" | "runtime" | "device" => of_the_race.clone(),
        "scope" => "frame".into(),
        "frame" => frame.label.frame.to_string(),
        "name" => name_of(frame),
        "width" => frame.width.to_string(),
        "height" => frame.height.to_string(),
        "kernel_ms" => number(frame.kernel_ms),
        "passed" => frame.passed.to_string(),
        "max_error" => frame.accuracy().largest().to_string(),
        "rmse" | "psnr" if frame.non_finite > 0 => String::new(),
        "rmse" => frame.rmse.to_string(),
        "psnr" => number(frame.psnr),
        "differing" => frame.differing.to_string(),
        "ssim" => number(frame.ssim),
        "flip" => number(frame.flip),
        "flicker" => number(frame.flicker),
        _ => String::new(),
    };
    whole.iter().map(cell).collect()
}

fn name_of(frame: &FrameResult) -> String {
    text(frame.label.name.as_deref().unwrap_or_default())
}

fn number(value: Option<f64>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

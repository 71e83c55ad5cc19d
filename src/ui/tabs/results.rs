//! The table of times and errors.

use egui::{Rect, RichText, Sense, Ui, vec2};

use crate::engine::results::Measurement;
use crate::measure::{Summary, Verdict, format};
use crate::report::tables;
use crate::ui::theme::{self, palette};
use crate::ui::{App, widgets};
use crate::variant::REFERENCE;

impl App {
    pub(super) fn results_tab(&mut self, ui: &mut Ui) {
        let results = self.results();
        if results.is_empty() {
            return widgets::hint(ui, "Tick a variant on the left to see its time and its error.");
        }
        let benchmark = self.current_benchmark().and_then(|report| report.races.first().cloned());
        let snapshot = self
            .presented
            .as_ref()
            .map(|presented| std::sync::Arc::clone(&presented.snapshot))
            .filter(|_| benchmark.is_none());
        let stand_in =
            snapshot.as_ref().map(|snapshot| snapshot.yardstick.0.as_str()).filter(|&name| name != REFERENCE);
        let has_transfers = results.iter().any(|result| result.detail.upload_ms.is_some());
        let bar_width = (ui.available_width() - if has_transfers { 960.0 } else { 850.0 }).clamp(90.0, 320.0);
        egui::ScrollArea::both().auto_shrink(false).show(ui, |ui| {
            egui::Grid::new("results").striped(true).spacing([14.0, 3.0]).min_col_width(0.0).show(ui, |ui| {
                let bar_title = if has_transfers { "upload, kernel, readback" } else { "" };
                let titles = [
                    "variant",
                    bar_title,
                    "kernel",
                    if has_transfers { "round trip" } else { "" },
                    "speed-up, with its 99% interval",
                    "of copy",
                    "max error",
                    "PSNR",
                ];
                for title in titles {
                    let label = egui::Label::new(RichText::new(title).small().weak());
                    if matches!(title, "kernel" | "round trip") {
                        // Times are aligned on the right, in nine characters.
                        let width = 9.0
                            * ui.fonts_mut(|fonts| {
                                fonts.glyph_width(&egui::TextStyle::Monospace.resolve(ui.style()), '0')
                            });
                        ui.allocate_ui_with_layout(
                            vec2(width, ui.text_style_height(&egui::TextStyle::Small)),
                            egui::Layout::right_to_left(egui::Align::Center),
                            |ui| ui.add(label.extend()),
                        );
                    } else {
                        ui.add(label);
                    }
                }
                ui.end_row();
                let longest =
                    results.iter().map(|result| parts(result).iter().sum()).fold(f64::MIN_POSITIVE, f64::max);
                for result in &results {
                    self.name_cell(ui, result);
                    bar(ui, result, bar_width, longest);
                    figures(ui, result, has_transfers, stand_in);
                    ui.end_row();
                }
                if let Some(mask) =
                    self.presented.as_ref().and_then(|presented| presented.snapshot.frame.mask.as_ref())
                {
                    ui.weak("inference")
                        .on_hover_text("The model runs on its own thread, and is part of no kernel's time");
                    ui.label("");
                    ui.monospace(format!("{:>9}", format!("{:.0} ms", mask.inference_ms)));
                    ui.end_row();
                }
            });
            ui.add_space(4.0);
            let mut remarks: Vec<String> = results.iter().filter_map(details).collect();
            remarks.extend(stand_in.map(|name| {
                format!(
                    "The reference is too slow to run live, so errors are against {name}. Pause to run it."
                )
            }));
            if let Some(race) = &benchmark {
                remarks.extend(race.answer.why_not.iter().map(|(name, why)| format!("Not {name}: {why}.")));
                remarks.extend(
                    race.skipped
                        .iter()
                        .map(|skipped| format!("{} did not run: {}.", skipped.variant, skipped.why)),
                );
                remarks.push(format!("{}: {}.", race.heading(), race.conditions()));
            }
            remarks.into_iter().for_each(|remark| _ = ui.label(RichText::new(remark).small().weak()));
        });
    }

    fn name_cell(&mut self, ui: &mut Ui, result: &Measurement) {
        ui.horizontal(|ui| {
            ui.set_min_width(150.0);
            widgets::dot(ui, theme::series(result.detail.colour));
            let name = ui
                .add(egui::Label::new(&result.detail.label).sense(Sense::CLICK))
                .on_hover_text("Click to make it the baseline for speed-ups");
            let variants = &mut self.session.setup.variants;
            if let Some(index) =
                variants.iter().position(|spec| *spec == result.variant).filter(|_| name.clicked())
            {
                variants[..=index].rotate_right(1);
            }
            for mark in tables::marks(result) {
                let tag = widgets::tag(
                    ui,
                    mark,
                    if mark == "flawed" || mark.starts_with("FAILS") {
                        palette(ui).bad
                    } else {
                        palette(ui).warn
                    },
                );
                result.accuracy.violation.iter().for_each(|how| _ = tag.clone().on_hover_text(how));
            }
        });
    }
}

fn parts(result: &Measurement) -> [f64; 3] {
    let transfer = |summary: &Option<Summary>| summary.as_ref().map_or(0.0, |summary| summary.median);
    [transfer(&result.detail.upload_ms), result.kernel_ms.median, transfer(&result.detail.readback_ms)]
}

fn bar(ui: &mut Ui, result: &Measurement, width: f32, longest: f64) {
    let (rect, response) = ui.allocate_exact_size(vec2(width, 12.0), Sense::hover());
    let mut corner = rect.min;
    for (time, strength) in parts(result).into_iter().zip([0.5, 1.0, 0.28]).filter(|(time, _)| *time > 0.0) {
        let part =
            Rect::from_min_size(corner, vec2(((time / longest) as f32 * width).max(1.5), rect.height()));
        ui.painter().rect_filled(part, 2, theme::series(result.detail.colour).gamma_multiply(strength));
        corner = part.right_top();
    }
    let ([upload, kernel, readback], spread, p99) = (
        parts(result).map(format::time),
        format::time(result.kernel_ms.spread),
        format::time(result.kernel_ms.p99),
    );
    let pixels = format::number(result.detail.pixels_per_second / 1e6);
    response.on_hover_text(format!("Upload {upload}, kernel {kernel}, readback {readback}.\nThe kernel's spread is {spread} and its p99 {p99}: {pixels} Mpixel/s."));
}

/// Every figure has a fixed width, so that no column moves as they change.
fn figures(ui: &mut Ui, result: &Measurement, has_transfers: bool, stand_in: Option<&str>) {
    let palette = palette(ui);
    ui.monospace(format!("{:>9}", format::time(result.kernel_ms.median)));
    ui.monospace(if has_transfers {
        format!("{:>9}", format::time(result.total_ms.median))
    } else {
        String::new()
    });
    let is_ranked = result.accuracy.passed || result.detail.fidelity == crate::Fidelity::Flawed;
    let (text, colour) = match result.versus_baseline {
        _ if !is_ranked => ("not ranked".into(), palette.bad),
        None => ("baseline".into(), palette.dim),
        Some(ratio) => {
            let colour = [(Verdict::Faster, palette.good), (Verdict::Slower, palette.warn)]
                .into_iter()
                .find(|(verdict, _)| *verdict == ratio.verdict);
            (
                format!("{} {}", format::ratio(&ratio), ratio.verdict.words()),
                colour.map_or(palette.ink, |(_, colour)| colour),
            )
        }
    };
    ui.label(RichText::new(format!("{text:<31}")).monospace().color(colour));
    let share = result.detail.share_of_copy.map_or_else(|| "–".into(), format::percent);
    ui.monospace(format!("{share:>5}"))
        .on_hover_text("A copy of the same bytes, over the kernel's time. Benchmark measures it.");
    let error = match result.accuracy.differing {
        _ if stand_in == Some(&result.variant) => "not measured".into(),
        0 => "identical".into(),
        _ => format::number(result.accuracy.largest()),
    };
    ui.monospace(format!("{error:<12}")).on_hover_text(format!(
        "{} values differ; RMSE {}",
        result.accuracy.differing,
        format::number(result.accuracy.rmse)
    ));
    ui.monospace(
        result.accuracy.psnr.map_or_else(|| "–".into(), |psnr| format!("{} dB", format::number(psnr))),
    );
}

/// The figures that only this experiment has.
fn details(result: &Measurement) -> Option<String> {
    let mut parts: Vec<String> = result
        .accuracy
        .details
        .iter()
        .map(|(name, &value)| {
            format!("{} {}", name.replace("_sad", " SAD").replace('_', " "), format::count_or_number(value))
        })
        .collect();
    parts.extend(result.detail.list.map(|list| {
        let [reserved, used, read_back] =
            [list.reserved_bytes, list.used_bytes, list.read_back_bytes].map(format::bytes);
        format!("{reserved} reserved, {used} used, {read_back} read back")
    }));
    (!parts.is_empty()).then(|| format!("{}: {}", result.detail.label, parts.join(" · ")))
}

//! Every variant of the benchmark under the roof of its device.

use egui::Ui;
use egui_plot::{GridMark, Line};

use crate::report::roofline;
use crate::ui::plots::{key, key_entry, log_marks, marker, plot};
use crate::ui::state::State;
use crate::ui::{theme, widgets};

pub fn show(ui: &mut Ui, state: &State) {
    let rows = state.rows();
    let roofline::Roofline { points, roofs } = roofline::Roofline::of(&rows);
    if roofs.is_empty() {
        let is_stated = rows.iter().any(|row| row.result.detail.operations.is_some());
        let advice = if state.benchmark().is_none() {
            "Press Benchmark: it measures the copy and the arithmetic that make each roof."
        } else if is_stated {
            "No variant here is ranked, on a device whose ceilings can be measured."
        } else {
            "This job does not state the arithmetic of one call. For 30 operations a pixel, put this at the top of its manifest: operations = \"30 * width * height\""
        };
        return widgets::hint(ui, advice);
    }
    key(ui, points.iter().map(|(row, _)| key_entry(row)), roofline::Roofline::CAPTION);
    let roof_names =
        roofs.iter().map(|roof| (format!("roof of {}", roof.name), theme::series(roof.row.colour())));
    key(ui, roof_names, "");
    let shown = plot("Roofline")
        .x_axis_label("arithmetic operations for each byte moved")
        .x_grid_spacer(log_marks)
        .y_grid_spacer(log_marks)
        .x_axis_formatter(|mark: GridMark, _: &_| roofline::Roofline::intensity(mark.value))
        .y_axis_formatter(|mark: GridMark, _: &_| roofline::Roofline::rate(mark.value))
        .set_margin_fraction(egui::vec2(0.0, 0.12))
        .show_x(false)
        .show_y(false)
        .show(ui, |plot| {
            for roof in roofs {
                let colour = theme::series(roof.row.colour());
                plot.line(Line::new(roof.name, roof.corners.to_vec()).color(colour).width(2.0));
            }
            for (row, point) in &points {
                plot.points(marker("", row, *point));
            }
        });
    let tip = "Under the slope memory is the limit, and under the flat, arithmetic";
    widgets::named(shown.response, "Roofline plot", tip);
}

//! Speed against error, with the Pareto front.

use egui::Ui;
use egui_plot::{GridInput, GridMark, Points, VLine};

use crate::compare::Metric;
use crate::measure::format;
use crate::report::plots::Trade;
use crate::ui::command::{Commands, Part};
use crate::ui::plots::{dashed, key, key_entry, marker, marks, time_plot};
use crate::ui::state::State;
use crate::ui::theme::palette;
use crate::ui::widgets;

#[derive(Default)]
pub struct SpeedAndError(Metric);

impl Part for SpeedAndError {
    fn show(&mut self, ui: &mut Ui, state: &State, _: &mut Commands) {
        ui.horizontal_top(|ui| {
            widgets::metrics(ui, "Measure of error", &mut self.0);
            ui.vertical(|ui| plot(ui, state, self.0));
        });
    }
}

fn plot(ui: &mut Ui, state: &State, metric: Metric) {
    let Trade { points, front, exact } = Trade::of(&state.rows(), metric);
    if points.len() == 1 {
        return widgets::hint(ui, "Tick another variant, to see what one trades against the other.");
    } else if points.is_empty() && !state.rows().is_empty() {
        let advice = "Press Benchmark: it works out SSIM and FLIP, for outputs that are images.";
        return widgets::hint(ui, advice);
    } else if points.is_empty() {
        return widgets::hint(ui, &state.why_empty("to see what it trades"));
    }
    let dim = palette(ui).dim;
    let error = move |mark: GridMark, _: &_| match mark.value {
        decade if decade == exact => "exact".into(),
        decade if decade.fract() == 0.0 && decade > exact => format::number(10f64.powf(decade)),
        _ => String::new(),
    };
    // Counted from "exact", so that it always has its label.
    let decades = |input: GridInput| {
        let from_exact = GridInput { bounds: (input.bounds.0 - exact, input.bounds.1 - exact), ..input };
        marks(10.0, 1.0)(from_exact)
            .into_iter()
            .map(|mark| GridMark { value: mark.value + exact, ..mark })
            .collect()
    };
    let right = points.iter().map(|(_, [error, _])| *error).fold(exact + 1.0, f64::max).ceil();
    let named = points.iter().map(|(row, _)| key_entry(row));
    key(ui, named, "Rings mark the Pareto front: no other variant is both faster and more accurate.");
    let plot = time_plot("Speed against error", points.iter().map(|(_, [_, time])| *time))
        .x_axis_formatter(error)
        .x_axis_label(Trade::axis(metric))
        .x_grid_spacer(decades)
        .include_x(exact - 0.05 * (right - exact))
        .include_x(right + 0.05 * (right - exact));
    let shown = plot.show(ui, |plot| {
        let rings = Points::new("Pareto front", front.clone()).radius(9.0).filled(false);
        plot.points(rings.color(dim).allow_hover(false));
        plot.line(dashed("Pareto front", front, dim));
        for (row, point) in &points {
            plot.points(marker(&row.name(), row, *point));
        }
        if let Some((_, budget)) = state.session.benchmark.budget.filter(|budget| budget.0 == metric) {
            let x = Trade::error(metric, budget).log10().max(exact);
            plot.vline(VLine::new("error budget", x).color(dim));
        }
    });
    widgets::named(shown.response, "Speed against error plot", "Down is faster, and left is more accurate");
}

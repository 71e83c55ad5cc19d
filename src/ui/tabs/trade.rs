//! Speed against error, with the Pareto front.

use egui::Ui;
use egui_plot::{GridMark, Line, LineStyle, Points, VLine};

use super::plots::{key, marks, time_plot};
use crate::engine::results::Measurement;
use crate::engine::verdict;
use crate::measure::format;
use crate::report::tables;
use crate::ui::theme::{self, palette};
use crate::ui::{App, widgets};

impl App {
    pub(super) fn speed_and_error_tab(&mut self, ui: &mut Ui) {
        let stand_in = self
            .presented
            .as_ref()
            .filter(|_| self.current_benchmark().is_none())
            .map(|presented| presented.label(None).to_owned());
        let is_unmeasured = |result: &Measurement| {
            stand_in.as_ref().is_some_and(|name| *name == result.variant && name != crate::variant::REFERENCE)
        };
        let results = self.results();
        let results: Vec<&Measurement> = results
            .iter()
            .filter(|result| result.accuracy.largest().is_finite() && !is_unmeasured(result))
            .collect();
        if results.is_empty() {
            return widgets::hint(ui, "Tick some variants on the left to see what each trades.");
        }
        let (zero, dim) = (verdict::exact_decade(&results), palette(ui).dim);
        let point = |result: &Measurement| {
            [result.accuracy.max_error.log10().max(zero), result.kernel_ms.median.max(1e-6).log10()]
        };
        let error = move |mark: GridMark, _: &_| match mark.value {
            decade if decade == zero => "exact".into(),
            decade if decade.fract() == 0.0 && decade > zero => format::number(10f64.powf(decade)),
            _ => String::new(),
        };
        let right = results.iter().map(|result| point(result)[0]).fold(zero + 1.0, f64::max).ceil();
        let named =
            results.iter().map(|result| (tables::marked_name(result), theme::series(result.detail.colour)));
        key(ui, named, "Rings mark the Pareto front: no other variant is both faster and more accurate.");
        let plot = time_plot("Speed against error")
            .x_axis_formatter(error)
            .x_axis_label("largest error")
            .include_x(zero - 0.05 * (right - zero))
            .include_x(right + 0.05 * (right - zero));
        let shown = plot
            .x_grid_spacer(|input| {
                // Counted from "exact", so that it always has its label.
                let from_zero =
                    egui_plot::GridInput { bounds: (input.bounds.0 - zero, input.bounds.1 - zero), ..input };
                marks(10.0, 1.0)(from_zero)
                    .into_iter()
                    .map(|mark| GridMark { value: mark.value + zero, ..mark })
                    .collect()
            })
            .show(ui, |plot| {
                let front: Vec<_> = verdict::pareto_front(&results).into_iter().map(point).collect();
                plot.points(
                    Points::new("Pareto front", front.clone())
                        .radius(9.0)
                        .filled(false)
                        .color(dim)
                        .allow_hover(false),
                );
                plot.line(Line::new("Pareto front", front).color(dim).style(LineStyle::dashed_loose()));
                for result in &results {
                    plot.points(
                        Points::new(tables::marked_name(result), vec![point(result)])
                            .radius(5.5)
                            .color(theme::series(result.detail.colour)),
                    );
                }
                self.tabs.max_error.iter().for_each(|budget| {
                    plot.vline(VLine::new("error budget", budget.log10().max(zero)).color(dim))
                });
            });
        widgets::named(
            shown.response,
            "Speed against error plot",
            "Down is faster, and left is more accurate",
        );
    }
}

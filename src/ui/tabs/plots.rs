//! The timeline, and speed against error.

use egui::Ui;
use egui_plot::{GridMark, Legend, Line, LineStyle, Plot, Points, VLine};

use super::Tab;
use crate::engine::results::Measurement;
use crate::engine::verdict;
use crate::measure::format;
use crate::report::tables;
use crate::ui::theme::{self, palette};
use crate::ui::{App, widgets};

/// A plot that always shows all of its data.
pub fn plot(name: &str) -> Plot<'_> {
    let legend = Legend::default()
        .text_style(egui::TextStyle::Small)
        .background_alpha(0.85)
        .position(egui_plot::Corner::LeftTop);
    let fixed = Plot::new(name)
        .allow_drag(false)
        .allow_zoom(false)
        .allow_scroll(false)
        .allow_boxed_zoom(false)
        .allow_axis_zoom_drag(false);
    fixed
        .legend(legend)
        .show_background(false)
        .grid_color(egui::Color32::from_rgba_unmultiplied(128, 136, 152, 70))
        .y_axis_min_width(62.0)
        .grid_spacing(18.0..=260.0)
}

/// A plot whose y is log10 of milliseconds, so that variants far apart can share it.
pub fn time_plot(name: &str) -> Plot<'_> {
    let marks = |input: egui_plot::GridInput| {
        let multiples: &[f64] = match input.bounds.1 - input.bounds.0 {
            ..0.9 => &[1.0, 1.2, 1.5, 2.0, 2.5, 3.0, 4.0, 5.0, 6.0, 8.0],
            ..2.2 => &[1.0, 2.0, 5.0],
            _ => &[1.0],
        };
        let steps =
            (-6..7).flat_map(|decade| multiples.iter().map(move |step| f64::from(decade) + step.log10()));
        steps
            .filter(|value| (input.bounds.0..=input.bounds.1).contains(value))
            .map(|value| GridMark { value, step_size: 1.0 })
            .collect()
    };
    let plot = plot(name)
        .y_grid_spacer(marks)
        .y_axis_formatter(|mark, _| format::time(10f64.powf(mark.value)))
        .set_margin_fraction(egui::vec2(0.03, 0.25));
    plot.label_formatter(|hover| match hover {
        egui_plot::HoverPosition::NearDataPoint { plot_name, position, .. } => {
            Some(format!("{plot_name}\n{}", format::time(10f64.powf(position.y))))
        }
        egui_plot::HoverPosition::Elsewhere { .. } => None,
    })
}

impl App {
    pub(super) fn timeline_tab(&mut self, ui: &mut Ui) {
        let history: Vec<_> = self.live.shared.history.lock().iter().cloned().collect();
        let Some(snapshot) = self.current_snapshot().filter(|_| !history.is_empty()) else {
            return widgets::hint(ui, "Times appear here as frames run.");
        };
        ui.label(
            egui::RichText::new("Live kernel times. Click a spike to open its frame and its scopes.")
                .small()
                .weak(),
        );
        let shown = time_plot("Timeline")
            .include_x(history[0].serial as f64 + 120.0)
            .show_axes([false, true])
            .show_grid([false, true])
            .show(ui, |plot| {
                for (index, entry) in snapshot.entries.iter().enumerate() {
                    let points = history.iter().filter_map(|tick| {
                        Some([tick.serial as f64, (*tick.times.get(index)?)?.max(1e-6).log10()])
                    });
                    let name =
                        snapshot.result(index).map_or_else(|| entry.label.clone(), tables::marked_name);
                    plot.line(
                        Line::new(name, points.collect::<Vec<_>>())
                            .color(theme::series(snapshot.experiment.colour_of(&entry.spec)))
                            .width(1.5),
                    );
                }
                self.tabs.profiler.chosen.iter().for_each(|tick| {
                    plot.vline(VLine::new("", tick.serial as f64).color(egui::Color32::GRAY))
                });
                plot.pointer_coordinate()
            });
        let response = widgets::named(shown.response, "Timeline plot", "Click a spike to open its frame");
        // The nearest point on the screen, so that a click near a spike's tip finds the spike.
        let distance = |tick: &&crate::live::Tick, pointer: egui::Pos2| {
            let at = |time: f64| {
                shown.transform.position_from_point(&[tick.serial as f64, time.max(1e-6).log10()].into())
            };
            tick.times.iter().flatten().map(|&time| at(time).distance(pointer)).fold(f32::MAX, f32::min)
        };
        let clicked = response.interact_pointer_pos().filter(|_| response.clicked());
        if let Some(tick) = clicked.and_then(|pointer| {
            history.iter().min_by(|a, b| distance(a, pointer).total_cmp(&distance(b, pointer)))
        }) {
            self.session.playback.paused = true;
            self.session.seek(tick.frame);
            self.tabs.profiler.choose(Some(tick.clone()));
            self.tabs.current = Tab::Profiler;
        }
    }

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
        let plot = time_plot("Speed against error")
            .x_axis_formatter(error)
            .x_axis_label("largest error")
            .include_x(zero - 0.35 * (right - zero))
            .include_x(right + 0.2);
        let shown =
            plot.x_grid_spacer(egui_plot::uniform_grid_spacer(|_| [1.0, 1.0, 1.0])).show(ui, |plot| {
                let front: Vec<_> = verdict::pareto_front(&results).into_iter().map(point).collect();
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

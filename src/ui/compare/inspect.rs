//! The statistics of a region, a histogram of its errors, and a line through every variant.

use egui::{RichText, Ui};
use egui_plot::{Bar, BarChart, Line, VLine};

use crate::measure::format;
use crate::ui::command::{Commands, Part};
use crate::ui::plots::{key, marks, plot};
use crate::ui::presenter::Presented;
use crate::ui::state::State;
use crate::ui::theme::palette;
use crate::ui::viewer::Pointing;
use crate::ui::widgets;
use crate::view::RegionStats;

/// Texels on each side of the cursor that the line profile covers.
const REACH: usize = 64;

#[derive(Default)]
pub struct Inspect {
    /// The row is plotted as its errors, and not its values.
    plots_errors: bool,
}

impl Part for Inspect {
    fn show(&mut self, ui: &mut Ui, state: &State, _: &mut Commands) {
        let Some(presented) = &state.presented else {
            return widgets::hint(ui, "There is no frame to inspect yet.");
        };
        let analysis = &presented.analysis;
        let selection = &analysis.selection;
        let stats = analysis.region.as_ref().unwrap_or(&analysis.whole);
        let place = selection.region.as_ref().map_or_else(
            || "The whole frame".into(),
            |[xs, ys]| format!("The region of {}×{} at ({}, {})", xs.len(), ys.len(), xs.start, ys.start),
        );
        let [largest, mean, rmse] =
            [stats.max_error.into(), stats.mean_error, stats.rmse].map(format::number);
        let selected = presented.label(Some(selection.selected));
        let against = presented.baseline_label(selection.selected, selection.against);
        let counts = format!("{selected} against {against}: {} of {} differ", stats.differing, stats.count);
        let errors = format!("largest {largest} · signed mean {mean} · RMSE {rmse}");
        let summary = format!("{place}, {counts} · {errors} · {} not finite", stats.non_finite);
        ui.add(egui::Label::new(RichText::new(summary).small()).truncate());
        ui.columns(2, |columns| {
            histogram(&mut columns[0], stats);
            line_profile(&mut columns[1], presented, &state.pointing, &mut self.plots_errors);
        });
    }
}

fn line_profile(ui: &mut Ui, presented: &Presented, pointing: &Pointing, plots_errors: &mut bool) {
    let reference = presented.reference();
    let [x, y] = pointing.focus().unwrap_or([reference.size.width / 2, reference.size.height / 2]);
    let cell = reference.values.cell;
    let xs = pointing.region().map_or(x.saturating_sub(REACH * cell)..x + REACH * cell, |[xs, _]| xs);
    let dim = palette(ui).dim;
    let lines = [None].into_iter().chain((0..presented.snapshot.variants.len()).map(Some));
    let lines = lines.map(|index| (index, index.map_or(dim, |index| presented.colour(index))));
    ui.horizontal_top(|ui| {
        ui.spacing_mut().interact_size.y = 14.0;
        ui.checkbox(plots_errors, RichText::new("Errors").small())
            .on_hover_text("Plot each variant less the reference");
        let named = lines.clone().map(|(index, colour)| (presented.label(index).into(), colour));
        ui.vertical(|ui| key(ui, named, &format!("along row {y}")));
    });
    let shown = plot("Line profile").show(ui, |plot| {
        for (index, colour) in lines {
            let Some(view) = presented.view(index) else { continue };
            let value = |x| {
                let texel = view.values.at(x, y)?;
                Some(if *plots_errors { texel.minus(reference.values.at(x, y)?) } else { texel.level() })
            };
            let points = xs.clone().step_by(cell).filter_map(|x| Some([x as f64, value(x)?.into()]));
            let finite: Vec<_> = points.filter(|[_, level]| level.is_finite()).collect();
            plot.line(Line::new(presented.label(index), finite).color(colour).width(1.5));
        }
        plot.vline(VLine::new("", x as f64).color(dim.gamma_multiply(0.5)));
    });
    widgets::named(shown.response, "Line profile", "Raw values along the row of the cursor or the pin");
}

fn histogram(ui: &mut Ui, stats: &RegionStats) {
    if stats.differing == stats.non_finite {
        return widgets::hint(ui, "No finite value differs, so there is no histogram.");
    }
    let filled = stats.octaves.iter().enumerate().filter(|(_, count)| **count > 0);
    let bars = filled
        .map(|(octave, &count)| {
            Bar::new(octave as f64 - 126.5, (count as f64).log10() + 0.3).base_offset(-0.3).width(0.9)
        })
        .collect();
    let power_of_two = |mark: egui_plot::GridMark, _: &_| {
        if mark.value.fract() == 0.0 { format::number(2f64.powf(mark.value)) } else { String::new() }
    };
    let count = |mark: egui_plot::GridMark, _: &_| {
        if mark.value.fract() == 0.0 && mark.value >= 0.0 {
            10f64.powf(mark.value).to_string()
        } else {
            String::new()
        }
    };
    let chart = BarChart::new("", bars).color(palette(ui).accent).allow_hover(false);
    key(ui, [], "How many values are off by how much");
    let shown = plot("Histogram")
        .x_grid_spacer(marks(6.0, 1.0))
        .y_grid_spacer(marks(6.0, 1.0))
        .x_axis_formatter(power_of_two)
        .y_axis_formatter(count)
        .show_x(false)
        .show_y(false)
        .show(ui, |plot| plot.bar_chart(chart));
    widgets::named(shown.response, "Error histogram", "How many values are off by each amount");
}

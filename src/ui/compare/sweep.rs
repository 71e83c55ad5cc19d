//! Setting up a sweep, and plotting it with its crossovers.

use egui::Ui;
use egui_plot::{Line, LineStyle, Points, VLine};

use crate::data::{ParamKind, ParamSpec};
use crate::report::plots::{self, Series};
use crate::service::{self, BUILT_IN_PREFIX, Report, Sweep};
use crate::ui::command::{Command, Commands, Part};
use crate::ui::plots::{key, key_entry, marks, time_plot};
use crate::ui::state::State;
use crate::ui::theme::{self, palette};
use crate::ui::widgets;

#[derive(Default)]
pub struct Sweeps {
    axes: [Option<Sweep>; 2],
    round_trip: bool,
    /// Which value of the second axis is plotted.
    series: usize,
}

impl Part for Sweeps {
    fn show(&mut self, ui: &mut Ui, state: &State, commands: &mut Commands) {
        ui.horizontal(|ui| self.controls(ui, state, commands));
        match state.sweep() {
            Some(report) => self.plot(ui, report),
            None => {
                widgets::hint(ui, "Choose what to vary and run the sweep, to see where the winner changes.")
            }
        }
    }
}

/// Every axis that an experiment with these parameters can be swept over, with sensible values.
fn choices(params: &[ParamSpec]) -> Vec<Sweep> {
    let parameters = params.iter().filter_map(|spec| {
        let values = match (&spec.kind, &spec.usual) {
            (_, Some(usual)) => format!("{}..{}", usual.start(), usual.end()),
            (ParamKind::Integer { min, max }, _) => format!("{min}..{}:6", max.min(&min.saturating_add(400))),
            (ParamKind::Real { min, max }, _) => format!("{min}..{}", max.min(min + 4.0)),
            (ParamKind::Choice { choices }, _) => choices.join(","),
            (ParamKind::Colour, _) => return None,
        };
        Some(Sweep { axis: spec.name.clone(), values })
    });
    let general = [
        ("size", "160x90,320x180,640x360,1280x720,1920x1080".into()),
        ("threads", format!("1..{}", crate::cpu::available_threads().max(2))),
        ("frame", "0..30:6".into()),
    ];
    let general = general.map(|(name, values)| {
        let prefix = if params.iter().any(|spec| spec.name == name) { BUILT_IN_PREFIX } else { "" };
        Sweep { axis: format!("{prefix}{name}"), values }
    });
    general.into_iter().chain(parameters).collect()
}

impl Sweeps {
    fn controls(&mut self, ui: &mut Ui, state: &State, commands: &mut Commands) {
        let choices = choices(&state.session.experiment.params);
        for axis in &mut self.axes {
            axis.take_if(|sweep| choices.iter().all(|choice| choice.axis != sweep.axis));
        }
        self.axes[0].get_or_insert_with(|| choices[0].clone());
        let widths = [(ui.available_width() - 640.0).clamp(120.0, 350.0), 110.0];
        for ((axis, name), width) in self.axes.iter_mut().zip(["Axis", "Second axis"]).zip(widths) {
            let shown = axis.as_ref().map_or_else(|| "and no other".into(), |sweep| sweep.axis.clone());
            widgets::drop_down(ui, name, &shown, "What to vary", 124.0, |ui| {
                if name != "Axis" {
                    ui.selectable_value(axis, None, "no other").on_hover_text("Sweep one axis only");
                }
                for choice in &choices {
                    ui.selectable_value(axis, Some(choice.clone()), &choice.axis)
                        .on_hover_text(&choice.values);
                }
            });
            if let Some(sweep) = axis {
                let field = egui::TextEdit::singleline(&mut sweep.values).desired_width(width);
                let tip = "a,b,c or FROM..TO or FROM..TO:COUNT";
                widgets::named(ui.add(field), &format!("{name} values"), tip);
            }
        }
        let is_idle = !state.is_busy() && state.current_snapshot().is_some();
        if widgets::primary_if(ui, is_idle, "Run the sweep", "Benchmark the ticked variants at each value") {
            commands.push(Command::Sweep(self.axes.iter().flatten().cloned().collect()));
        }
        ui.checkbox(&mut self.round_trip, "Round trip")
            .on_hover_text("Plot the time with upload and readback");
    }

    fn plot(&mut self, ui: &mut Ui, report: &Report) {
        let all = service::series(report, 0);
        if all.len() > 1 {
            ui.horizontal(|ui| {
                for (index, (axis, value)) in
                    all.iter().filter_map(|races| report.races[races[0]].sweep.get(1)).enumerate()
                {
                    ui.selectable_value(&mut self.series, index, format!("{axis} {value}"))
                        .on_hover_text("Plot this value of the second axis");
                }
            });
        }
        let Some(races) = all.get(self.series).or(all.first()) else { return };
        let series = Series::of(report, races);
        key(ui, series.lines.iter().map(|(row, _)| key_entry(row)), &series.sentences().join(" "));

        let value = |mark: egui_plot::GridMark, _: &_| {
            let race =
                races.get(mark.value as usize).filter(|_| mark.value.fract() == 0.0 && mark.value >= 0.0);
            race.map(|&race| report.races[race].sweep[0].1.clone()).unwrap_or_default()
        };
        let dim = palette(ui).dim;
        let lines: Vec<_> =
            series.lines.iter().map(|(row, line)| (row, plots::points(line, self.round_trip))).collect();
        let plot = time_plot("Sweep", lines.iter().flat_map(|(_, points)| points).map(|[_, time]| *time))
            .x_axis_formatter(value)
            .x_grid_spacer(marks(10.0, 1.0))
            .include_x(-0.04 * races.len() as f64);
        let shown = plot.include_x(1.04 * races.len() as f64 - 1.0).show(ui, |plot| {
            for (row, points) in lines {
                let colour = theme::series(row.colour());
                plot.line(Line::new(row.name(), points.clone()).color(colour).width(2.0));
                plot.points(Points::new(row.name(), points).color(colour).radius(3.5));
            }
            for (_, step) in series.crossovers.iter().filter(|(found, _)| found.round_trip == self.round_trip)
            {
                plot.vline(VLine::new("crossover", *step).color(dim).style(LineStyle::dashed_loose()));
            }
        });
        let tip = "Dashed lines are where a variant and the baseline change places";
        widgets::named(shown.response, "Sweep plot", tip);
    }
}

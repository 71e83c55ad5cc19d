//! Setting up a sweep, and plotting it with its crossovers.

use egui::Ui;
use egui_plot::{Line, LineStyle, Points, VLine};

use super::plots::{key, marks, time_plot};
use crate::data::ParamKind;
use crate::engine::results::{Measurement, Report};
use crate::engine::sweep::{self, Sweep};
use crate::report::tables;
use crate::ui::theme::{self, palette};
use crate::ui::{App, widgets};

#[derive(Default)]
pub struct State {
    axes: [Option<Sweep>; 2],
    round_trip: bool,
    /// Which value of the second axis is plotted.
    series: usize,
    pub report: Option<Report>,
}

impl App {
    /// Every axis that this experiment can be swept over, with sensible values.
    fn sweep_choices(&self) -> Vec<Sweep> {
        let own = self.session.experiment.params.iter().filter_map(|spec| {
            let values = match (&spec.kind, &spec.usual) {
                (_, Some(usual)) => format!("{}..{}", usual.start(), usual.end()),
                (ParamKind::Integer { min, max }, _) => format!("{min}..{}:6", max.min(&(min + 400))),
                (ParamKind::Real { min, max }, _) => format!("{min}..{}", max.min(min + 4.0)),
                (ParamKind::Choice { choices }, _) => choices.join(","),
                (ParamKind::Colour, _) => return None,
            };
            Some((spec.name.clone(), values))
        });
        let general = [
            ("size", "160x90,320x180,640x360,1280x720,1920x1080".into()),
            ("threads", format!("1..{}", crate::cpu::available_threads().max(2))),
            ("frame", "0..30:6".into()),
        ];
        general
            .into_iter()
            .map(|(axis, values)| (axis.to_owned(), values))
            .chain(own)
            .map(|(axis, values)| Sweep { axis, values })
            .collect()
    }

    pub(super) fn sweep_tab(&mut self, ui: &mut Ui) {
        let (choices, is_idle) =
            (self.sweep_choices(), self.status.errand.is_none() && self.current_snapshot().is_some());
        let state = &mut self.tabs.sweep;
        state.axes.iter_mut().for_each(|axis| {
            _ = axis.take_if(|sweep| choices.iter().all(|choice| choice.axis != sweep.axis))
        });
        state.axes[0].get_or_insert_with(|| choices[0].clone());
        state.report.take_if(|report| {
            report.races.iter().any(|race| race.experiment != self.session.experiment.name)
        });
        let first_width = (ui.available_width() - 640.0).clamp(120.0, 350.0);
        let row = ui.horizontal(|ui| {
            for (axis, name) in state.axes.iter_mut().zip(["Axis", "Second axis"]) {
                let shown = axis.as_ref().map_or_else(|| "and no other".into(), |sweep| sweep.axis.clone());
                widgets::drop_down(ui, name, &shown, "What to vary", 124.0, |ui| {
                    if name != "Axis" {
                        ui.selectable_value(axis, None, "no other").on_hover_text("Sweep one axis only");
                    }
                    choices.iter().for_each(|choice| {
                        _ = ui
                            .selectable_value(axis, Some(choice.clone()), &choice.axis)
                            .on_hover_text(&choice.values)
                    });
                });
                if let Some(sweep) = axis {
                    let field = egui::TextEdit::singleline(&mut sweep.values)
                        .desired_width(if name == "Axis" { first_width } else { 110.0 });
                    widgets::named(
                        ui.add(field),
                        &format!("{name} values"),
                        "a,b,c or FROM..TO or FROM..TO:COUNT",
                    );
                }
            }
            let run = ui
                .add_enabled(is_idle, widgets::primary(ui, "Run the sweep"))
                .on_hover_text("Benchmark the ticked variants at each value");
            ui.checkbox(&mut state.round_trip, "Round trip")
                .on_hover_text("Plot the time with upload and readback");
            run.clicked()
        });
        if row.inner {
            let sweeps = self.tabs.sweep.axes.iter().flatten().cloned().collect();
            self.start_benchmark(sweeps);
        }
        self.tabs.sweep.plot(ui);
    }
}

impl State {
    fn plot(&mut self, ui: &mut Ui) {
        let Some(report) = &self.report else {
            return widgets::hint(
                ui,
                "Choose what to vary and run the sweep, to see where the winner changes.",
            );
        };
        let all = sweep::series(report, 0);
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
        let crossovers: Vec<_> =
            report.crossovers.iter().filter(|found| races.contains(&found.races[0])).collect();
        let said: Vec<&str> = crossovers.iter().map(|found| found.sentence.as_str()).collect();
        let remark = if said.is_empty() {
            "No variant clearly changes places with the baseline.".into()
        } else {
            said.join(" ")
        };
        let lines = report.of_race(races[0]).into_iter();
        key(
            ui,
            lines.map(|result| (tables::marked_name(result), theme::series(result.detail.colour))),
            &remark,
        );

        let value = |mark: egui_plot::GridMark, _: &_| {
            let race =
                races.get(mark.value as usize).filter(|_| mark.value.fract() == 0.0 && mark.value >= 0.0);
            race.map(|&race| report.races[race].sweep[0].1.clone()).unwrap_or_default()
        };
        let time = |result: &Measurement| {
            if self.round_trip { &result.total_ms } else { &result.kernel_ms }.median.max(1e-6).log10()
        };
        let dim = palette(ui).dim;
        let plot = time_plot("Sweep")
            .x_axis_formatter(value)
            .x_grid_spacer(marks(10.0, 1.0))
            .include_x(-0.04 * races.len() as f64);
        let shown = plot.include_x(1.04 * races.len() as f64 - 1.0).show(ui, |plot| {
            for wanted in report.of_race(races[0]) {
                let at = |(step, &race): (usize, &usize)| {
                    Some([
                        step as f64,
                        time(
                            report
                                .of_race(race)
                                .into_iter()
                                .find(|result| result.variant == wanted.variant)?,
                        ),
                    ])
                };
                let (points, colour): (Vec<_>, _) =
                    (races.iter().enumerate().filter_map(at).collect(), theme::series(wanted.detail.colour));
                plot.line(Line::new(tables::marked_name(wanted), points.clone()).color(colour).width(2.0));
                plot.points(Points::new(tables::marked_name(wanted), points).color(colour).radius(3.5));
            }
            for found in crossovers.iter().filter(|found| found.round_trip == self.round_trip) {
                let between = (found.races[0] + found.races[1]) as f64 / 2.0 - races[0] as f64;
                plot.vline(VLine::new("crossover", between).color(dim).style(LineStyle::dashed_loose()));
            }
        });
        widgets::named(
            shown.response,
            "Sweep plot",
            "Dashed lines are where a variant and the baseline change places",
        );
    }
}

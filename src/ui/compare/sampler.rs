//! The sampler's staircase over the true line.

use egui::{RichText, Ui};
use egui_plot::{Legend, Line};

use crate::measure::format;
use crate::ui::command::{Command, Commands, Part};
use crate::ui::plots::{dashed, plot};
use crate::ui::state::State;
use crate::ui::theme::{self, palette};
use crate::ui::widgets;

#[derive(Default)]
pub struct Sampler {
    format: usize,
}

impl Part for Sampler {
    fn show(&mut self, ui: &mut Ui, state: &State, commands: &mut Commands) {
        let adapter = state.status.adapter.clone().and_then(Result::ok);
        let Some(probe) = state.measured.probe.as_ref().filter(|probe| probe.adapter == adapter) else {
            widgets::hint(
                ui,
                "A linear sampler keeps only some bits of the fraction and of the result. The probe finds out how many.",
            );
            let tip = "Sweep between two texels in each format";
            let button = |ui: &mut Ui| widgets::primary_if(ui, !state.is_busy(), "Probe the sampler", tip);
            if ui.vertical_centered(button).inner {
                commands.push(Command::Probe);
            }
            return;
        };
        let on_adapter = probe.formats.iter().map(|sampled| (sampled, "On this adapter"));
        let modelled =
            probe.model.iter().map(|sampled| (sampled, "cpu-fixed-point's model of NVIDIA's unit"));
        let all: Vec<_> = on_adapter.chain(modelled).collect();
        let choices: Vec<_> =
            all.iter().enumerate().map(|(index, (sampled, tip))| (index, &*sampled.format, *tip)).collect();
        let row = ui.horizontal(|ui| {
            widgets::choices(ui, &mut self.format, &choices);
            let (sampled, _) = all[self.format];
            let found = sampled.precision.as_ref()?;
            let bits =
                format!("{} bits of fraction · {} bits of result", found.fraction_bits, found.result_bits);
            let error = format::number(found.max_error);
            let words = format!("{} results · {bits} · largest error {error}", found.distinct_results);
            ui.add(egui::Label::new(RichText::new(words).small()).truncate());
            Some(found)
        });
        let Some(found) = row.inner else {
            let (sampled, _) = all[self.format];
            let why = sampled.unavailable.as_deref().unwrap_or_default();
            return widgets::hint(ui, &format!("Unavailable: {why}"));
        };
        let curves = [
            ("Between texels one level apart", &found.staircase, 1.0),
            ("The first 1/64 of the way from least to greatest", &found.first_steps, 1.0 / 64.0),
        ];
        let legend =
            Legend::default().text_style(egui::TextStyle::Small).position(egui_plot::Corner::LeftTop);
        ui.columns(2, |columns| {
            for (ui, (title, curve, reach)) in columns.iter_mut().zip(curves) {
                let place = |step: usize| reach * step as f64 / (curve.len() - 1) as f64;
                let points: Vec<_> = (0..curve.len()).map(|step| [place(step), curve[step].into()]).collect();
                let dim = palette(ui).dim;
                let shown = plot(title).legend(legend.clone()).x_axis_label(title).show(ui, |plot| {
                    plot.line(dashed("true", vec![[0.0, 0.0], [reach, reach]], dim));
                    plot.line(Line::new("sampled", points).color(theme::series(1)).width(2.0));
                });
                widgets::named(shown.response, title, "What the sampler returns, over what it should");
            }
        });
    }
}

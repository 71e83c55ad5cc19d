//! The sampler's staircase over the true line.

use egui::{RichText, Ui};
use egui_plot::{Legend, Line, LineStyle};

use super::plots::plot;
use crate::measure::format;
use crate::ui::command::{Command, Commands, Part};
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
            let button = widgets::primary(ui, "Probe the sampler");
            if ui
                .vertical_centered(|ui| ui.add_enabled(!state.is_busy(), button))
                .inner
                .on_hover_text("Sweep between two texels in each format")
                .clicked()
            {
                commands.push(Command::Probe);
            }
            return;
        };
        let all: Vec<_> = probe.formats.iter().chain(&probe.model).collect();
        let tip = |index: usize| {
            if index < probe.formats.len() {
                "On this adapter"
            } else {
                "cpu-fixed-point's model of NVIDIA's unit"
            }
        };
        let choices: Vec<_> = all
            .iter()
            .enumerate()
            .map(|(index, sampled)| (index, sampled.format.as_str(), tip(index)))
            .collect();
        let row = ui.horizontal(|ui| {
            widgets::choices(ui, &mut self.format, &choices);
            let found = all[self.format].precision.as_ref()?;
            let words = format!(
                "{} results · {} bits of fraction · {} bits of result · largest error {}",
                found.distinct_results,
                found.fraction_bits,
                found.result_bits,
                format::number(found.max_error)
            );
            ui.add(egui::Label::new(RichText::new(words).small()).truncate());
            Some(found)
        });
        let Some(found) = row.inner else {
            return widgets::hint(
                ui,
                &format!("Unavailable: {}", all[self.format].unavailable.as_deref().unwrap_or_default()),
            );
        };
        let curves = [
            ("Between texels one level apart", &found.staircase, 1.0),
            ("The first 1/64 of the way from least to greatest", &found.first_steps, 1.0 / 64.0),
        ];
        let legend =
            Legend::default().text_style(egui::TextStyle::Small).position(egui_plot::Corner::LeftTop);
        ui.columns(2, |columns| {
            for (ui, (title, curve, reach)) in columns.iter_mut().zip(curves) {
                let points: Vec<_> = curve
                    .iter()
                    .enumerate()
                    .map(|(step, &share)| [reach * step as f64 / (curve.len() - 1) as f64, share.into()])
                    .collect();
                let dim = palette(ui).dim;
                let shown = plot(title).legend(legend.clone()).x_axis_label(title).show(ui, |plot| {
                    plot.line(
                        Line::new("true", vec![[0.0, 0.0], [reach, reach]])
                            .color(dim)
                            .style(LineStyle::dashed_loose()),
                    );
                    plot.line(Line::new("sampled", points).color(theme::series(1)).width(2.0));
                });
                widgets::named(shown.response, title, "What the sampler returns, over what it should");
            }
        });
    }
}

//! What Compare has under its panes: the table of results, and a chart if one is asked for.

mod inspect;
pub mod results;
mod sampler;
mod sweep;
mod trade;

use egui::Ui;

use super::arrangement::Chart;
use super::command::{Commands, Part};
use super::state::State;

#[derive(Default)]
pub struct Charts {
    trade: trade::SpeedAndError,
    inspect: inspect::Inspect,
    sweep: sweep::Sweeps,
    sampler: sampler::Sampler,
}

impl Part for Charts {
    fn show(&mut self, ui: &mut Ui, state: &State, commands: &mut Commands) {
        let chart: &mut dyn Part = match state.arrangement.chart {
            Chart::None => return,
            Chart::Trade => &mut self.trade,
            Chart::Inspect => &mut self.inspect,
            Chart::Sweep => &mut self.sweep,
            Chart::Sampler => &mut self.sampler,
        };
        chart.show(ui, state, commands);
    }
}

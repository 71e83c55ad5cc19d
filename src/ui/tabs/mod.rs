//! The tabs below the panes. A new one is a file here, and a line in the list.

pub mod code;
mod inspect;
mod plots;
mod profiler;
mod results;
mod roofline;
mod sampler;
mod sweep;
mod timeline;
mod trade;
pub mod why;

use egui::Ui;

use super::command::{Commands, Part};
use super::state::State;
use super::widgets;

pub const RESULTS: &str = "Results";
const PROFILER: &str = "Profiler";

struct Tab {
    name: &'static str,
    tip: &'static str,
    part: Box<dyn Part>,
    /// It needs more room than the panes.
    is_tall: bool,
}

impl Tab {
    fn tall(self) -> Self {
        Self { is_tall: true, ..self }
    }
}

fn tab<T: Part + Default + 'static>(name: &'static str, tip: &'static str) -> Tab {
    Tab { name, tip, part: Box::new(T::default()), is_tall: false }
}

pub struct Tabs {
    all: Vec<Tab>,
    current: &'static str,
}

impl Default for Tabs {
    fn default() -> Self {
        let all = vec![
            tab::<results::Results>(RESULTS, "Each variant's time, speed-up and error"),
            tab::<timeline::Timeline>("Timeline", "Kernel times, frame by frame"),
            tab::<trade::SpeedAndError>("Speed vs error", "What each variant trades, and the Pareto front"),
            tab::<why::Why>("Why", "What limits a variant, found by experiment").tall(),
            tab::<roofline::Roofline>("Roofline", "Each variant against its device's memory and arithmetic")
                .tall(),
            tab::<sweep::Sweeps>("Sweep", "Race over sizes, threads or a parameter"),
            tab::<inspect::Inspect>("Inspect", "A histogram of the errors, and a line through every variant"),
            tab::<sampler::Sampler>("Sampler", "What this GPU's linear sampler really does"),
            tab::<profiler::Profiler>(PROFILER, "A flame graph of one frame"),
            tab::<code::Code>("Code", "Source, what the compiler made of it, and diffs").tall(),
        ];
        Self { all, current: RESULTS }
    }
}

impl Tabs {
    pub fn select(&mut self, name: &'static str) {
        self.current = name;
    }

    pub fn is_tall(&self) -> bool {
        self.all.iter().any(|tab| tab.name == self.current && tab.is_tall)
    }
}

impl Part for Tabs {
    fn show(&mut self, ui: &mut Ui, state: &State, commands: &mut Commands) {
        let choices: Vec<_> = self.all.iter().map(|tab| (tab.name, tab.name, tab.tip)).collect();
        ui.horizontal(|ui| widgets::choices(ui, &mut self.current, &choices));
        let rect = ui.available_rect_before_wrap();
        ui.allocate_rect(rect, egui::Sense::hover());
        // Whatever a tab holds, it cannot push the panel's edge.
        let ui = &mut ui.new_child(egui::UiBuilder::new().max_rect(rect));
        ui.shrink_clip_rect(rect.expand(2.0));
        if let Some(tab) = self.all.iter_mut().find(|tab| tab.name == self.current) {
            tab.part.show(ui, state, commands);
        }
    }
}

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
mod why;

use egui::Ui;

use super::command::{Command, Commands, Part};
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
            tab::<code::Code>(
                "Code",
                "Edit your files; read any source, what the compiler made of it, and diffs",
            )
            .tall(),
        ];
        Self { all }
    }
}

impl Tabs {
    /// The first, if a file names one that there is not.
    fn current(&self, state: &State) -> usize {
        self.all.iter().position(|tab| tab.name == state.tab).unwrap_or(0)
    }

    pub fn is_tall(&self, state: &State) -> bool {
        self.all[self.current(state)].is_tall
    }
}

impl Part for Tabs {
    fn show(&mut self, ui: &mut Ui, state: &State, commands: &mut Commands) {
        let current = self.current(state);
        let choices: Vec<_> = self.all.iter().map(|tab| (tab.name, tab.name, tab.tip)).collect();
        commands.edit(&self.all[current].name, Command::ShowTab, |name, _| {
            ui.horizontal(|ui| widgets::choices(ui, name, &choices));
        });
        let rect = ui.available_rect_before_wrap();
        ui.allocate_rect(rect, egui::Sense::hover());
        // Whatever a tab holds, it cannot push the panel's edge.
        let ui = &mut ui.new_child(egui::UiBuilder::new().max_rect(rect));
        ui.shrink_clip_rect(rect.expand(2.0));
        self.all[current].part.show(ui, state, commands);
    }
}

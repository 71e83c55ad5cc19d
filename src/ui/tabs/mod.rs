//! The tabs below the panes.

mod code;
mod inspect;
mod plots;
mod profiler;
mod results;
mod sampler;
mod sweep;
mod timeline;
mod trade;

use egui::Ui;

use super::{App, widgets};
use crate::engine::Setup;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Tab {
    #[default]
    Results,
    Timeline,
    SpeedAndError,
    Sweep,
    Inspect,
    Sampler,
    Profiler,
    Code,
}

const TABS: [(Tab, &str, &str); 8] = [
    (Tab::Results, "Results", "Each variant's time, speed-up and error"),
    (Tab::Timeline, "Timeline", "Kernel times, frame by frame"),
    (Tab::SpeedAndError, "Speed vs error", "What each variant trades, and the Pareto front"),
    (Tab::Sweep, "Sweep", "Race over sizes, threads or a parameter"),
    (Tab::Inspect, "Inspect", "A histogram of the errors, and a line through every variant"),
    (Tab::Sampler, "Sampler", "What this GPU's linear sampler really does"),
    (Tab::Profiler, "Profiler", "A flame graph of one frame"),
    (Tab::Code, "Code", "Two variants' source, side by side"),
];

#[derive(Default)]
pub struct Tabs {
    pub current: Tab,
    pub max_error: Option<f64>,
    pub cold: bool,
    /// The set-up of the benchmark that is running.
    pub benchmarked: Option<Setup>,
    pub sweep: sweep::State,
    pub sampler: sampler::State,
    profiler: profiler::State,
    /// The variants whose code is shown.
    code: [Option<usize>; 2],
}

impl App {
    pub(super) fn tabs(&mut self, ui: &mut Ui) {
        ui.horizontal(|ui| widgets::choices(ui, &mut self.tabs.current, &TABS));
        let rect = ui.available_rect_before_wrap();
        ui.allocate_rect(rect, egui::Sense::hover());
        // Whatever a tab holds, it cannot push the panel's edge.
        let ui = &mut ui.new_child(egui::UiBuilder::new().max_rect(rect));
        ui.shrink_clip_rect(rect.expand(2.0));
        match self.tabs.current {
            Tab::Results => self.results_tab(ui),
            Tab::Timeline => self.timeline_tab(ui),
            Tab::SpeedAndError => self.speed_and_error_tab(ui),
            Tab::Sweep => self.sweep_tab(ui),
            Tab::Inspect => self.inspect_tab(ui),
            Tab::Sampler => self.sampler_tab(ui),
            Tab::Profiler => self.profiler_tab(ui),
            Tab::Code => self.code_tab(ui),
        }
    }
}

//! Live kernel times, frame by frame.

use egui::Ui;
use egui_plot::{Line, VLine};

use super::PROFILER;
use super::plots::{key, marks, time_plot};
use crate::live::{Tick, VariantState};
use crate::ui::command::{Command, Commands, Part};
use crate::ui::state::State;
use crate::ui::{theme, widgets};

#[derive(Default)]
pub struct Timeline;

impl Part for Timeline {
    fn show(&mut self, ui: &mut Ui, state: &State, commands: &mut Commands) {
        let history = state.history();
        let Some(snapshot) = state.current_snapshot().filter(|_| !history.is_empty()) else {
            return widgets::hint(ui, "Times appear here as frames run.");
        };
        let line = |(index, variant): (usize, &VariantState)| {
            let name = state.row(index).map_or_else(|| variant.label.clone(), |row| row.name());
            (name, theme::series(snapshot.colour(index)))
        };
        let lines: Vec<_> = snapshot.variants.iter().enumerate().map(line).collect();
        key(ui, lines.clone(), "Live kernel times. Click a spike to open its frame and its scopes.");
        let point = |tick: &Tick, time: f64| [tick.serial as f64, time.max(1e-6).log10()];
        let points_of = |index: usize| {
            history.iter().filter_map(|tick| Some(point(tick, tick.times.get(index).copied()??))).collect()
        };
        let points: Vec<Vec<_>> = (0..lines.len()).map(points_of).collect();
        let shown = time_plot("Timeline", points.iter().flatten().map(|[_, time]| *time))
            .include_x(history[0].serial as f64 + 120.0)
            .x_axis_formatter(|mark, _| {
                let tick = history.iter().find(|tick| tick.serial as f64 == mark.value);
                tick.map(|tick| format!("frame {}", tick.frame)).unwrap_or_default()
            })
            .x_grid_spacer(marks(8.0, 1.0))
            .show_grid([false, true])
            .show(ui, |plot| {
                for ((name, colour), points) in lines.into_iter().zip(points) {
                    plot.line(Line::new(name, points).color(colour).width(1.5));
                }
                if let Some(tick) = &state.chosen_tick {
                    plot.vline(VLine::new("", tick.serial as f64).color(egui::Color32::GRAY));
                }
            });
        let response = widgets::named(shown.response, "Timeline plot", "Click a spike to open its frame");
        // The nearest point on the screen, so that a click near a spike's tip finds the spike.
        let distance = |tick: &&Tick, pointer: egui::Pos2| {
            let at = |time: f64| shown.transform.position_from_point(&point(tick, time).into());
            tick.times.iter().flatten().map(|&time| at(time).distance(pointer)).fold(f32::MAX, f32::min)
        };
        if response.clicked()
            && let Some(pointer) = response.interact_pointer_pos()
            && let Some(tick) =
                history.iter().min_by(|a, b| distance(a, pointer).total_cmp(&distance(b, pointer)))
        {
            commands.push(Command::PauseAt(tick.frame));
            commands.push(Command::ChooseTick(Some(tick.clone())));
            commands.push(Command::ShowTab(PROFILER));
        }
    }
}

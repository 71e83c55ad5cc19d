//! Where the time goes: a strip of puffin's frames, and the flame graph and the scopes of those that are chosen.

mod flame;
mod frames;
mod roofline;
mod scopes;
pub mod why;

use std::ops::RangeInclusive;

use egui::{Color32, Ui};

use self::flame::Flame;
use self::scopes::Table;
use super::command::{Command, Commands, Part};
use super::state::State;
use super::target::Target;
use super::{theme, widgets};
use crate::live::Tick;
use crate::live::profile::{self, Lanes, Statistics};
use crate::measure::format;
use crate::report::row::Row;

/// While frames play, the graph and the table are about this many of the newest, and are renewed this often.
const FOLLOWED: usize = 60;
const HOLD_SECONDS: f64 = 1.0;

#[derive(Default)]
pub struct Profile {
    /// While some frames are chosen the strip holds still, so this has all of its frames too.
    chosen: Option<Choice>,
    summary: Summary,
    filter: String,
    flame: Flame,
    table: Table,
}

struct Choice {
    ticks: Vec<Tick>,
    range: RangeInclusive<usize>,
    generation: u64,
}

/// What the frames on show come to.
#[derive(Default)]
struct Summary {
    ticks: Vec<Tick>,
    lanes: Lanes,
    statistics: Vec<Statistics>,
    made: f64,
}

impl Summary {
    fn of(ticks: &[Tick], now: f64) -> Self {
        let frames: Vec<_> = ticks.iter().filter_map(|tick| tick.profile.clone()).collect();
        let (mean_frame, statistics) = profile::summary(&frames);
        let lanes = if let [only] = &frames[..] { profile::lanes(only) } else { mean_frame };
        Self { ticks: ticks.into(), lanes, statistics, made: now }
    }

    fn is_of(&self, ticks: &[Tick]) -> bool {
        self.ticks.iter().map(|tick| tick.serial).eq(ticks.iter().map(|tick| tick.serial))
    }
}

/// From the start of its first scope to the end of its last.
fn length(tick: &Tick) -> f64 {
    tick.profile.as_ref().map_or(0.0, |frame| frame.duration_ns() as f64 / 1e6)
}

/// What a scope is called where there is room for all of it.
fn scope_name(name: &str, detail: &str) -> String {
    match (name, detail) {
        ("variant" | "call" | "pass", only) | (only, "" | "reference") => only.into(),
        ("reference", when) => format!("reference {when}"),
        (_, variant) => format!("{variant}: {name}"),
    }
}

/// A variant's scopes have its colour.
fn scope_colour(rows: &[Row], detail: &str) -> Color32 {
    let row = rows.iter().find(|row| Some(row.label()) == detail.split(profile::PASS_MARK).next());
    row.map_or(Color32::from_rgb(140, 152, 174), |row| theme::series(row.colour()))
}

impl Part for Profile {
    fn show(&mut self, ui: &mut Ui, state: &State, commands: &mut Commands) {
        self.chosen.take_if(|choice| choice.generation != state.session.request.generation);
        let ticks = self.chosen.as_ref().map_or_else(|| state.history(), |choice| choice.ticks.clone());
        if ticks.is_empty() {
            return widgets::hint(ui, "Frames and their scopes appear here as they run.");
        }
        let mut range = self.chosen.as_ref().map(|choice| choice.range.clone());
        let before = range.clone();
        ui.horizontal(|ui| self.controls(ui, &ticks, &mut range, state, commands));
        let is_dragging = frames::strip(ui, &ticks, &mut range, state);

        let now = ui.input(|input| input.time);
        let shown = &ticks[range.clone().unwrap_or(ticks.len().saturating_sub(FOLLOWED)..=ticks.len() - 1)];
        let is_due =
            range.is_some() || self.summary.ticks.len() < 8 || now - self.summary.made > HOLD_SECONDS;
        if !self.summary.is_of(shown) {
            match is_due {
                true => self.summary = Summary::of(shown, now),
                false => ui.ctx().request_repaint_after_secs(HOLD_SECONDS as f32),
            }
        }
        let rows = state.live_rows();
        let height = ui.available_height();
        let frame = egui::Frame::new().inner_margin(egui::Margin { top: 6, ..Default::default() });
        let panel = egui::Panel::bottom("scopes").frame(frame).resizable(true).default_size(0.42 * height);
        panel.size_range(60.0..=(0.8 * height).max(60.0)).show(ui, |ui| {
            widgets::confined(ui, |ui| {
                let Summary { ticks: summed, statistics, .. } = &self.summary;
                if let Some(scope) = self.table.show(ui, statistics, summed.len(), &self.filter, &rows) {
                    let worst = frames::worst_for(summed, scope).map(|tick| tick.serial);
                    range =
                        ticks.iter().position(|tick| Some(tick.serial) == worst).map(|index| index..=index);
                }
            });
        });
        widgets::confined(ui, |ui| self.flame.show(ui, &self.summary.lanes, &self.filter, &rows));

        if range != before {
            self.flame.show_all();
            if let Some(only) = range.as_ref().filter(|range| range.start() == range.end() && !is_dragging) {
                commands.push(Command::PauseAt(ticks[*only.start()].frame));
            }
            self.chosen =
                range.map(|range| Choice { ticks, range, generation: state.session.request.generation });
        }
    }
}

impl Profile {
    fn controls(
        &mut self,
        ui: &mut Ui,
        ticks: &[Tick],
        range: &mut Option<RangeInclusive<usize>>,
        state: &State,
        commands: &mut Commands,
    ) {
        if widgets::selectable(ui, range.is_none(), "Latest", "Play on, and follow the newest frames") {
            *range = None;
            commands.push(Command::Play(crate::live::Playback { paused: false, ..state.session.playback }));
        }
        if widgets::selectable(ui, false, "Slowest", "Go to the slowest frame of the strip") {
            let slowest = (0..ticks.len()).max_by(|&a, &b| length(&ticks[a]).total_cmp(&length(&ticks[b])));
            *range = slowest.map(|index| index..=index);
        }
        ui.with_layout(egui::Layout::right_to_left(egui::Align::Center), |ui| {
            let menu = ui.menu_button("puffin", |ui| {
                if widgets::button(ui, "Save…", "The recent and slowest frames, as a .puffin file") {
                    commands.push(Command::AskForPath(Target::Profile));
                }
                let mut serves = state.puffin_server.is_some();
                let tip = format!("Serve to puffin_viewer on {}", profile::ADDRESS);
                if ui.checkbox(&mut serves, "Serve").on_hover_text(tip).changed() {
                    commands.push(Command::ServePuffin(serves));
                }
            });
            menu.response.on_hover_text("Hand these frames to puffin_viewer");
            let field =
                egui::TextEdit::singleline(&mut self.filter).hint_text("Filter scopes").desired_width(100.0);
            widgets::named(ui.add(field), "Filter scopes", "Only scopes with this in their names stand out");
            let words = match &self.summary.ticks[..] {
                [only] => format!("frame {}: {}", only.frame, format::time(length(only))),
                several => format!("the mean of {} live frames", several.len()),
            };
            ui.with_layout(egui::Layout::left_to_right(egui::Align::Center), |ui| {
                ui.add(egui::Label::new(words).truncate())
            });
        });
    }
}

//! A flame graph of one frame's puffin scopes, with a lane for each thread and for the GPU.

use std::collections::BTreeSet;

use egui::{Align2, Color32, FontId, Rect, Sense, Ui, pos2, vec2};

use crate::live::{Tick, profile};
use crate::measure::format::{self, round_step};
use crate::ui::command::{Command, Commands, Part};
use crate::ui::state::State;
use crate::ui::target::Target;
use crate::ui::theme::{self, palette};
use crate::ui::widgets;

const ROW: f32 = 19.0;
const RULER: f32 = 16.0;
const NAMES_WIDTH: f32 = 92.0;
/// While frames play, the graph moves on to a newer one only this often.
const HOLD_SECONDS: f64 = 1.0;
const FOLLOWED_AMONG: usize = 10;

#[derive(Default)]
pub struct Profiler {
    /// The serial of the frame that the user had chosen when it was last drawn.
    chosen: Option<u64>,
    followed: Option<(Tick, f64)>,
    /// The milliseconds on show; all of the frame if absent.
    span: Option<[f64; 2]>,
    /// A thread that was idle in one frame keeps its lane, so that the others do not jump.
    threads: BTreeSet<String>,
}

fn length(tick: &Tick) -> f64 {
    tick.profile.as_ref().map_or(0.0, |frame| frame.duration_ns() as f64 / 1e6)
}

impl Part for Profiler {
    fn show(&mut self, ui: &mut Ui, state: &State, commands: &mut Commands) {
        let history = state.history();
        self.follow(&history, state, ui.input(|input| input.time));
        let tick = state.chosen_tick.as_ref().or(self.followed.as_ref().map(|(tick, _)| tick));
        ui.horizontal(|ui| controls(ui, &history, tick, state, commands));
        let Some((frame, whole)) = tick.and_then(|tick| Some((tick.profile.clone()?, length(tick)))) else {
            return widgets::hint(ui, "Scopes appear here as frames run.");
        };
        let mut lanes = profile::lanes(&frame);
        self.threads.extend(lanes.iter().map(|(name, _)| name.clone()));
        let idle = self.threads.iter().filter(|&thread| lanes.iter().all(|(name, _)| name != thread));
        lanes.extend(idle.map(|name| (name.clone(), Vec::new())).collect::<Vec<_>>());
        lanes.sort_by_key(|(name, _)| name.to_lowercase());
        let rows = state.live_rows();
        let colour = |scope: &profile::Scope| {
            let row =
                rows.iter().find(|row| Some(row.label()) == scope.detail.split(profile::PASS_MARK).next());
            row.map_or(Color32::from_rgb(132, 144, 166), |row| theme::series(row.colour()))
        };
        egui::ScrollArea::vertical()
            .auto_shrink(false)
            .scroll_source(egui::scroll_area::ScrollSource::SCROLL_BAR)
            .show(ui, |ui| flame_graph(ui, &lanes, &mut self.span, whole, colour));
    }
}

impl Profiler {
    fn follow(&mut self, history: &[Tick], state: &State, now: f64) {
        let chosen = state.chosen_tick.as_ref().map(|tick| tick.serial);
        if std::mem::replace(&mut self.chosen, chosen) != chosen {
            self.span = None;
        }
        if self.followed.as_ref().is_none_or(|(_, since)| now - since > HOLD_SECONDS) {
            // A slow window paints in few of the frames, and one of those says the most.
            let scopes = |tick: &&Tick| tick.profile.as_ref().map(|frame| frame.meta().num_scopes);
            let recent = &history[history.len().saturating_sub(FOLLOWED_AMONG)..];
            self.followed = recent.iter().max_by_key(scopes).map(|tick| (tick.clone(), now));
        }
    }
}

fn controls(ui: &mut Ui, history: &[Tick], shown: Option<&Tick>, state: &State, commands: &mut Commands) {
    if widgets::selectable(ui, state.chosen_tick.is_none(), "Latest", "Follow the newest frames") {
        commands.push(Command::ChooseTick(None));
    }
    let describe = |tick: &Tick| format!("frame {}: {}", tick.frame, format::time(length(tick)));
    let mut slowest: Vec<&Tick> = history.iter().collect();
    slowest.sort_by(|a, b| length(b).total_cmp(&length(a)));
    for (name, ticks) in [("Recent", history.iter().rev().collect()), ("Slowest", slowest)] {
        widgets::drop_down(ui, &format!("{name} frames"), name, "Choose a frame to look at", 90.0, |ui| {
            for tick in ticks.into_iter().take(20) {
                if widgets::selectable(ui, false, &describe(tick), "Show its scopes") {
                    commands.push(Command::ChooseTick(Some(tick.clone())));
                }
            }
        });
    }
    if let Some(tick) = shown {
        ui.monospace(describe(tick));
    }
    ui.with_layout(egui::Layout::right_to_left(egui::Align::Center), |ui| {
        let mut serves = state.puffin_server.is_some();
        let tip = format!("Serve to puffin_viewer on {}", profile::ADDRESS);
        if ui.checkbox(&mut serves, "Serve").on_hover_text(tip).changed() {
            commands.push(Command::ServePuffin(serves));
        }
        if widgets::button(ui, "Save…", "The recent and slowest frames, as a .puffin file") {
            commands.push(Command::AskForPath(Target::Profile));
        }
    });
}

fn flame_graph(
    ui: &mut Ui,
    lanes: &[(String, Vec<profile::Scope>)],
    span: &mut Option<[f64; 2]>,
    whole: f64,
    colour: impl Fn(&profile::Scope) -> Color32,
) {
    let depth =
        |scopes: &[profile::Scope]| scopes.iter().map(|scope| scope.depth + 1).max().unwrap_or(1) as f32;
    let height = lanes.iter().map(|(_, scopes)| depth(scopes) * ROW + 3.0).sum::<f32>() + RULER;
    let (rect, response) =
        ui.allocate_exact_size(vec2(ui.available_width(), height), Sense::CLICK | Sense::DRAG);
    widgets::name_image(&response, "Flame graph");
    let graph = rect.with_min_x(rect.left() + NAMES_WIDTH);
    let [mut start, mut end] = span.unwrap_or([0.0, whole.max(1e-3)]);
    let zoom = f64::from(ui.input(|input| (-input.smooth_scroll_delta.y / 200.0).exp()));
    if let Some(pointer) = response.hover_pos()
        && (zoom != 1.0 || response.dragged())
    {
        let per_point = (end - start) / f64::from(graph.width());
        let fixed = start + f64::from(pointer.x - graph.left()) * per_point;
        let shift = f64::from(response.drag_delta().x) * per_point;
        let zoom = zoom
            .clamp(1e-3 / (end - start), (2.0 * whole / (end - start)).max(1.0).max(1e-3 / (end - start)));
        [start, end] = [start, end].map(|time| fixed + (time - fixed) * zoom - shift);
        *span = Some([start, end]);
    }
    if response.double_clicked() {
        *span = None;
    }

    let palette = palette(ui);
    let painter = ui.painter().with_clip_rect(graph);
    let mut top = rect.top() + RULER;
    let x =
        |time: f64| graph.left() + ((time - start) / (end - start)).clamp(-0.01, 1.01) as f32 * graph.width();
    let step = round_step((end - start) / f64::from(graph.width() / 90.0));
    for time in ((start / step).ceil().max(0.0) as u64..=(end / step) as u64).map(|count| count as f64 * step)
    {
        painter.vline(x(time), rect.y_range(), (1.0, palette.rule));
        let label = format!("{} ms", time as f32);
        let corner = pos2(x(time) + 3.0, rect.top());
        painter.text(corner, Align2::LEFT_TOP, label, FontId::proportional(11.0), palette.dim);
    }
    let mut tip = "The wheel zooms, a drag pans, and a double click shows all.".to_owned();
    let font = FontId::proportional(11.5);
    for (name, scopes) in lanes {
        let left = pos2(rect.left(), top + ROW / 2.0);
        ui.painter().text(left, Align2::LEFT_CENTER, name, font.clone(), palette.dim);
        let lane = Rect::from_x_y_ranges(graph.x_range(), top..=top + depth(scopes) * ROW - 1.0);
        painter.rect_filled(lane, 2, palette.page);
        for scope in scopes {
            let corner = pos2(x(scope.span[0]), top + scope.depth as f32 * ROW);
            let bar =
                Rect::from_min_size(corner, vec2((x(scope.span[1]) - corner.x - 1.0).max(1.0), ROW - 1.0));
            let subject = match (&*scope.name, &*scope.detail) {
                ("variant", only) | (only, "" | "reference") => only.to_owned(),
                ("pass", detail) => detail.rsplit(profile::PASS_MARK).next().unwrap_or_default().into(),
                (name, detail) => format!("{name} {detail}"),
            };
            let text = format!("{subject} {}", format::time(scope.span[1] - scope.span[0]));
            let strength = if matches!(&*scope.name, "upload" | "readback") { 0.7 } else { 1.0 };
            painter.rect_filled(bar, 3, colour(scope).gamma_multiply(strength));
            let shortest = if matches!(&*scope.name, "variant" | "pass") { &subject } else { &scope.name };
            let mut labels = [&text, &subject, shortest]
                .into_iter()
                .map(|label| painter.layout_no_wrap(label.clone(), font.clone(), Color32::BLACK));
            if bar.width() > 28.0
                && let Some(label) = labels.find(|label| label.size().x + 6.0 < bar.width())
            {
                painter.galley(bar.left_center() + vec2(4.0, -label.size().y / 2.0), label, Color32::BLACK);
            }
            if response.hover_pos().is_some_and(|pointer| bar.expand2(vec2(1.5, 0.0)).contains(pointer)) {
                tip.clone_from(&text);
            }
        }
        top += depth(scopes) * ROW + 3.0;
    }
    response.on_hover_text_at_pointer(tip);
}

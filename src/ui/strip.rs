//! The scrubber of a clip or a folder, and under it each frame's error and time.

use egui::{Align, Align2, Color32, FontId, Layout, Rect, Sense, Shape, Stroke, Ui, pos2, vec2};

use super::command::{Command, Commands, Part};
use super::state::{Notice, State};
use super::theme::{self, palette};
use super::widgets;
use crate::compare::Metric;
use crate::live::Strip;
use crate::measure::format;
use crate::service::{FrameResult, Scan};
use crate::source::Source;

const LANE_HEIGHT: f32 = 22.0;
const LANE_GAP: f32 = 3.0;
/// For the frame's name and the button, to the left of the lanes. It ends where the side panel does.
const CAPTION_WIDTH: f32 = 256.0;
/// For each lane's name and scale, to their right.
const SCALE_WIDTH: f32 = 132.0;

/// One figure of every frame.
struct Lane {
    name: &'static str,
    value: fn(&FrameResult) -> Option<f64>,
    text: fn(f64) -> String,
    /// A first call may have compiled, so the scale of times leaves it out. Failures are marked among the errors.
    is_time: bool,
}

const LANES: [Lane; 2] = [
    Lane {
        name: "error",
        value: |frame| frame.badness(Metric::MaxError),
        is_time: false,
        text: format::count_or_number,
    },
    Lane { name: "time", value: |frame| frame.call_ms, is_time: true, text: format::time },
];

pub struct FrameStrip;

impl Part for FrameStrip {
    fn show(&mut self, ui: &mut Ui, state: &State, commands: &mut Commands) {
        let Some(count) = state.clip_length() else { return };
        ui.horizontal_top(|ui| {
            let height = 2.0 * (LANE_HEIGHT + LANE_GAP);
            ui.allocate_ui_with_layout(vec2(CAPTION_WIDTH, height), Layout::top_down(Align::Min), |ui| {
                ui.set_width(CAPTION_WIDTH);
                caption(ui, state, commands, count);
            });
            ui.vertical(|ui| {
                ui.spacing_mut().item_spacing.y = 0.0;
                let width = (ui.available_width() - SCALE_WIDTH).max(50.0);
                let rail = scrubber(ui, state, commands, count - 1, width);
                let (area, response) = ui.allocate_exact_size(vec2(width, height), Sense::click_and_drag());
                // The handle stops this far from the ends of its rail.
                let plot = Plot { area: area.shrink2(vec2(rail.height() / 2.5, 0.0)), count, state };
                plot.draw(ui, &state.strip());
                let pointed =
                    response.interact_pointer_pos().or(response.hover_pos()).map(|at| plot.frame_at(at.x));
                let Some(frame) = pointed else { return };
                if response.clicked() || (response.dragged() && state.session.playback.seek.1 != frame) {
                    commands.push(Command::PauseAt(frame));
                }
                response.on_hover_text_at_pointer(figures(state, frame));
            });
        });
    }
}

/// Returns where it is.
pub fn scrubber(ui: &mut Ui, state: &State, commands: &mut Commands, last: usize, width: f32) -> Rect {
    let mut frame = state.frame_index();
    ui.spacing_mut().slider_width = width;
    let slider = egui::Slider::new(&mut frame, 0..=last.max(1))
        .show_value(false)
        .clamping(egui::SliderClamping::Never)
        .smart_aim(false);
    let can_seek = last > 0 && !matches!(state.session.setup.source, Source::Camera(_));
    let response = widgets::named(ui.add_enabled(can_seek, slider), "Frame", "Drag to go to a frame");
    if response.changed() {
        commands.push(Command::PauseAt(frame));
    }
    response.rect
}

fn caption(ui: &mut Ui, state: &State, commands: &mut Commands, count: usize) {
    ui.style_mut().wrap_mode = Some(egui::TextWrapMode::Truncate);
    let name = state.snapshot().and_then(|snapshot| snapshot.frame.name.clone());
    // The panes may still show the last source.
    let place =
        format!("frame {} of {count}", Some(state.frame_index()).filter(|&index| index < count).unwrap_or(0));
    ui.label(egui::RichText::new(name.as_ref().unwrap_or(&place)).monospace()).on_hover_text(&place);
    ui.horizontal(|ui| {
        ui.add_enabled_ui(!state.is_busy(), |ui| {
            if widgets::button(
                ui,
                "Scan",
                "Run every frame, and fill the strip. Worst then goes to the worst frame.",
            ) {
                commands.push(Command::Scan);
            }
        });
        let strip = state.strip();
        let words = match strip.worst(state.session.looks.selected) {
            Some(worst) => format!("worst: {}", worst.label),
            None if strip.is_scanned => "no error on any frame".into(),
            None => format!("{} of {count} seen", strip.frames.len()),
        };
        ui.label(theme::small_print(&words));
    });
}

/// What the tooltip says of a frame.
fn figures(state: &State, frame: usize) -> String {
    let strip = state.strip();
    let (Some(marks), Some(snapshot)) = (strip.frames.get(&frame), state.snapshot()) else {
        return format!("Frame {frame} has not been run yet");
    };
    let results = || {
        snapshot
            .variants
            .iter()
            .zip(&marks.results)
            .filter_map(|(variant, result)| Some((variant, result.as_ref()?)))
    };
    let mut text = results().next().map(|(_, result)| result.label.to_string()).unwrap_or_default();
    for (variant, result) in results() {
        let lanes = LANES
            .iter()
            .filter_map(|lane| Some(format!("{} {}", lane.name, (lane.text)((lane.value)(result)?))));
        let psnr = result.psnr.map(|psnr| format!("PSNR {}", Metric::Psnr.text(psnr)));
        text += &format!("\n{}: {}", variant.label, lanes.chain(psnr).collect::<Vec<_>>().join(" · "));
    }
    text
}

/// What a finished scan says.
pub fn notice(Scan { coverage, variants, .. }: &Scan) -> Notice {
    let fault = variants.iter().find_map(|variant| {
        let how = variant.failure.as_ref().map(ToString::to_string).or(variant.accuracy.violation.clone())?;
        Some(format!("{} fails: {how}.", variant.label))
    });
    match fault.or(coverage.remarks().next()) {
        Some(problem) => Notice::Problem(format!("{} {problem}", coverage.sentence())),
        None => Notice::Done(coverage.sentence()),
    }
}

struct Plot<'a> {
    area: Rect,
    count: usize,
    state: &'a State,
}

impl Plot<'_> {
    fn x_of(&self, frame: usize) -> f32 {
        self.area.left() + self.area.width() * frame as f32 / (self.count - 1) as f32
    }

    fn frame_at(&self, x: f32) -> usize {
        (((x - self.area.left()) / self.area.width()).clamp(0.0, 1.0) * (self.count - 1) as f32).round()
            as usize
    }

    fn draw(&self, ui: &Ui, strip: &Strip) {
        let palette = palette(ui);
        for (index, lane) in LANES.iter().enumerate() {
            let top = self.area.top() + index as f32 * (LANE_HEIGHT + LANE_GAP);
            let rect =
                Rect::from_x_y_ranges(self.area.x_range(), top..=top + LANE_HEIGHT).expand2(vec2(5.0, 0.0));
            ui.painter().rect_filled(rect, 3.0, palette.page);
            let scale =
                self.draw_lane(ui, strip, lane, rect).map(|most| format!(" to {}", (lane.text)(most)));
            let text = format!("{}{}", lane.name, scale.unwrap_or_default());
            ui.painter().text(
                rect.right_center() + vec2(8.0, 0.0),
                Align2::LEFT_CENTER,
                text,
                FontId::monospace(11.0),
                palette.dim,
            );
        }
        if let Some(worst) = strip.worst(self.state.session.looks.selected) {
            let tip = pos2(self.x_of(worst.label.frame), self.area.top() + 5.0);
            let corners = vec![tip, tip + vec2(-4.0, -6.0), tip + vec2(4.0, -6.0)];
            ui.painter().add(Shape::convex_polygon(corners, palette.warn, Stroke::NONE));
        }
        let lanes = self.area.top()..=self.area.bottom() - LANE_GAP;
        ui.painter().vline(
            self.x_of(self.state.frame_index().min(self.count - 1)),
            lanes,
            Stroke::new(1.0, palette.ink),
        );
    }

    /// The selected variant has bars, and each other a mark at its height. Returns the value at the lane's top.
    fn draw_lane(&self, ui: &Ui, strip: &Strip, lane: &Lane, rect: Rect) -> Option<f64> {
        let snapshot = self.state.snapshot()?;
        let selected = self.state.session.looks.selected;
        let all =
            (0..snapshot.variants.len()).flat_map(|variant| strip.of(variant).skip(lane.is_time.into()));
        let most = all
            .filter_map(lane.value)
            .filter(|value| value.is_finite())
            .reduce(f64::max)
            .filter(|&most| most > 0.0);
        let step = (self.area.width() / (self.count - 1) as f32).max(1.0);
        let width = if step > 4.0 { (step - 1.0).min(10.0) } else { step };
        let others = (0..snapshot.variants.len()).filter(|&variant| variant != selected);
        for variant in (selected < snapshot.variants.len()).then_some(selected).into_iter().chain(others) {
            // Frames that share a column are drawn by their largest, so that no spike is lost.
            let mut columns = std::collections::BTreeMap::<i32, (f64, bool)>::new();
            for frame in strip.of(variant).filter(|frame| frame.label.frame < self.count) {
                let Some(value) = (lane.value)(frame) else { continue };
                let (largest, fails) =
                    columns.entry(self.x_of(frame.label.frame).round() as i32).or_default();
                (*largest, *fails) = (largest.max(value), *fails || !frame.passed);
            }
            for (x, (value, fails)) in columns {
                let share =
                    if value > 0.0 { most.map_or(1.0, |most| (value / most).min(1.0) as f32) } else { 0.0 };
                let top = rect.bottom() - 1.5 - share * (LANE_HEIGHT - 3.0);
                let colour: Color32 = if fails && !lane.is_time {
                    palette(ui).bad
                } else {
                    theme::series(snapshot.colour(variant))
                };
                let (bottom, colour) = if variant == selected {
                    (rect.bottom(), colour.gamma_multiply(0.8))
                } else {
                    (top + 1.5, colour)
                };
                let across = x as f32 - width / 2.0..=x as f32 + width / 2.0;
                ui.painter().rect_filled(Rect::from_x_y_ranges(across, top..=bottom), 0.0, colour);
            }
        }
        most
    }
}

//! The strip of frames: each one's length as a bar, under each variant's kernel time.

use std::ops::RangeInclusive;

use egui::{Align2, FontId, Rect, Sense, Shape, Ui, pos2, vec2};

use super::length;
use crate::live::Tick;
use crate::live::profile::{self, Statistics};
use crate::measure::{format, median};
use crate::ui::state::State;
use crate::ui::theme::{self, palette};
use crate::ui::widgets;

const LANE: f32 = 46.0;
const GAP: f32 = 4.0;
const SCALE_WIDTH: f32 = 92.0;
/// The strip has room for at least this many frames, so that the first ones are not huge.
const LEAST_FRAMES: usize = 60;
/// A frame that is this many times as long as most is drawn cut off, so that it does not flatten them.
const MOST_SPIKE: f64 = 5.0;

/// A click chooses a frame, and a drag several. Returns whether one is going on.
pub fn strip(ui: &mut Ui, ticks: &[Tick], range: &mut Option<RangeInclusive<usize>>, state: &State) -> bool {
    let size = vec2(ui.available_width(), 2.0 * LANE + GAP);
    let (whole, response) = ui.allocate_exact_size(size, Sense::click_and_drag());
    widgets::name_image(&response, "Frame strip");
    let area = whole.with_min_x(whole.left() + SCALE_WIDTH);
    let step = area.width() / ticks.len().max(LEAST_FRAMES) as f32;
    let index_at = |x: f32| (((x - area.left()) / step) as usize).min(ticks.len() - 1);
    let across = |first: usize, last: usize| {
        area.left() + first as f32 * step..=area.left() + (last + 1) as f32 * step
    };

    // A spike may be thinner than a pointer is precise.
    let spike_near = |x: f32| {
        (index_at(x - 2.0)..=index_at(x + 2.0))
            .max_by(|&a, &b| length(&ticks[a]).total_cmp(&length(&ticks[b])))
    };
    if let Some(pointer) = response.interact_pointer_pos() {
        if response.clicked() {
            *range = spike_near(pointer.x).map(|index| index..=index);
        } else if let Some(origin) =
            ui.input(|input| input.pointer.press_origin()).filter(|_| response.dragged())
        {
            *range = Some(index_at(origin.x.min(pointer.x))..=index_at(origin.x.max(pointer.x)));
        }
    }

    let (palette, painter) = (palette(ui), ui.painter());
    let [kernels, frames] = [area.with_max_y(area.top() + LANE), area.with_min_y(area.bottom() - LANE)];
    let lengths: Vec<_> = ticks.iter().map(length).collect();
    let longest = lengths.iter().copied().fold(0.0, f64::max).min(MOST_SPIKE * median(&lengths)).max(1e-3);
    let times = ticks.iter().flat_map(|tick| tick.times.iter().flatten().map(|time| time.max(1e-6)));
    let [least, most] = times.fold([f64::MAX, 1e-6], |[least, most], time| [least.min(time), most.max(time)]);
    let least = least.min(most / 2.0);
    for (lane, name, scale) in [(kernels, "kernels", most), (frames, "whole frames", longest)] {
        painter.rect_filled(lane, 3, palette.panel);
        let words = format!("{name}\nto {}", format::time(scale));
        painter.text(
            pos2(whole.left(), lane.center().y),
            Align2::LEFT_CENTER,
            words,
            FontId::proportional(11.5),
            palette.dim,
        );
    }
    if let Some(range) = range {
        let chosen = Rect::from_x_y_ranges(across(*range.start(), *range.end()), area.y_range())
            .expand2(vec2(1.0, 0.0));
        painter.rect_filled(chosen, 0, palette.accent.gamma_multiply(0.35));
    }
    for (index, tick) in ticks.iter().enumerate() {
        let top = frames.bottom() - (length(tick) / longest).min(1.0) as f32 * LANE;
        let bar = Rect::from_x_y_ranges(across(index, index), top..=frames.bottom());
        let is_chosen = range.as_ref().is_some_and(|range| range.contains(&index));
        let colour = match is_chosen {
            true => palette.ink,
            false if length(tick) > longest => palette.warn,
            false => palette.dim.gamma_multiply(0.65),
        };
        painter.rect_filled(bar.with_max_x(bar.right() - if step > 3.0 { 1.0 } else { 0.0 }), 0, colour);
    }
    let variants = state.current_snapshot().map_or(&[][..], |snapshot| &snapshot.variants);
    for (variant, snapshot) in (0..variants.len()).zip(state.current_snapshot().into_iter().cycle()) {
        let point = |(index, tick): (usize, &Tick)| {
            let share = (tick.times.get(variant).copied()?? / least).max(1.0).ln() / (most / least).ln();
            Some(pos2(
                area.left() + (index as f32 + 0.5) * step,
                kernels.bottom() - 3.0 - share as f32 * (LANE - 6.0),
            ))
        };
        let colour = theme::series(snapshot.colour(variant));
        painter.add(Shape::line(ticks.iter().enumerate().filter_map(point).collect(), (1.5, colour)));
    }

    let is_dragging = response.dragged();
    if let Some(tick) =
        response.hover_pos().and_then(|pointer| spike_near(pointer.x)).map(|index| &ticks[index])
    {
        let timed =
            variants.iter().zip(&tick.times).filter_map(|(variant, time)| Some((&variant.label, (*time)?)));
        let times: String = timed.map(|(label, time)| format!("\n{label}: {}", format::time(time))).collect();
        let advice = "Click for this frame's picture and scopes. Drag over several for their mean.";
        response.on_hover_text_at_pointer(format!(
            "Frame {}: {}{times}\n\n{advice}",
            tick.frame,
            format::time(length(tick))
        ));
    }
    is_dragging
}

/// The frame in which a scope took longest.
pub fn worst_for<'a>(ticks: &'a [Tick], wanted: &Statistics) -> Option<&'a Tick> {
    let longest_run = |tick: &Tick| {
        let lanes = tick.profile.iter().flat_map(|frame| profile::lanes(frame));
        let scopes = lanes.filter(|(lane, _)| *lane == wanted.lane).flat_map(|(_, scopes)| scopes);
        let runs = scopes.filter(|scope| (&scope.name, &scope.detail) == (&wanted.name, &wanted.detail));
        runs.map(|scope| scope.span[1] - scope.span[0]).fold(0.0, f64::max)
    };
    ticks
        .iter()
        .map(|tick| (longest_run(tick), tick))
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, tick)| tick)
}

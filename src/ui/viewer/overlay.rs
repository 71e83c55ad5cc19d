//! What is drawn over a picture: marks, raw values, the pin, the region and the inset.

use egui::{Align2, Color32, FontId, Mesh, Painter, Pos2, Rect, StrokeKind, Ui, Vec2, vec2};

use super::{Placement, Pointing};
use crate::live::Snapshot;
use crate::measure::format;
use crate::ui::{theme, widgets};
use crate::view::{Inset, Layer, MarkKind, Texel, View, colour};

/// A texel this many points wide has room for its value.
const ROOM_FOR_A_VALUE: f32 = 72.0;
/// Arrows closer than this are thinned out.
const ARROW_SPACING: f32 = 15.0;

/// Text that can be read over any picture.
pub fn badge(painter: &Painter, at: Pos2, anchor: Align2, text: &str, size: f32) {
    let galley = painter.layout_no_wrap(text.into(), theme::bold(size), Color32::WHITE);
    let rect = anchor.anchor_size(at, galley.size());
    painter.rect_filled(rect.expand2(vec2(8.0, 4.0)), 5, Color32::from_black_alpha(200));
    painter.galley(rect.min, galley, Color32::WHITE);
}

/// A badge in the middle of a pane.
pub fn message(ui: &Ui, text: &str, size: f32) {
    badge(ui.painter(), ui.max_rect().center(), Align2::CENTER_CENTER, text, size);
}

/// Thousands of lines go into one mesh; as shapes, they would take milliseconds to tessellate.
pub fn marks(painter: &Painter, placement: Placement, view: &View, only_wrong: bool) {
    let mut mesh = Mesh::default();
    let visible = painter.clip_rect().expand(64.0 * placement.scale);
    let cell = view.values.cell as f32;
    let thinning = if view.arrows { (ARROW_SPACING / (cell * placement.scale)).ceil().max(1.0) } else { 1.0 };
    let is_kept = |to: [f32; 2]| thinning == 1.0 || to.iter().all(|at| (at / cell).floor() % thinning == 0.0);
    for mark in
        view.marks.iter().filter(|mark| is_kept(mark.to) && !(only_wrong && mark.kind == MarkKind::Agrees))
    {
        let from = placement.to_screen(mark.from);
        let to = placement.to_screen(mark.to);
        let colour = theme::rgb(colour::mark(mark.kind));
        if !visible.contains(to) {
            continue;
        }
        let mut polygon = |corners: &[Pos2], colour| {
            let first = mesh.vertices.len() as u32;
            corners.iter().for_each(|&corner| mesh.colored_vertex(corner, colour));
            (2..corners.len() as u32)
                .for_each(|index| mesh.add_triangle(first, first + index - 1, first + index));
        };
        let along = if from == to { Vec2::ZERO } else { (to - from).normalized() };
        let across = along.rot90() * 0.6;
        let is_long = from.distance(to) > 12.0;
        polygon(
            &[from + across, to + across, to - across, from - across],
            if is_long && !view.arrows { colour.gamma_multiply(0.35) } else { colour },
        );
        if view.arrows && from != to {
            polygon(&[to + along * 3.5, to - along + across * 4.0, to - along - across * 4.0], colour);
        } else {
            polygon(
                &[to + vec2(-1.0, -1.0), to + vec2(1.0, -1.0), to + vec2(1.0, 1.0), to + vec2(-1.0, 1.0)],
                colour,
            );
        }
    }
    painter.add(mesh);
}

/// Writes `text(x, y)` into each visible texel, once they are large enough.
pub fn values(
    painter: &Painter,
    placement: Placement,
    layer: &Layer,
    text: impl Fn(usize, usize) -> Option<String>,
) {
    let side = placement.scale * layer.cell as f32;
    if side * painter.pixels_per_point().min(1.1) < ROOM_FOR_A_VALUE * 0.75 {
        return;
    }
    let [first, last] = [painter.clip_rect().min, painter.clip_rect().max]
        .map(|corner| placement.to_frame(corner) / layer.cell as f32);
    let font = FontId::monospace((side / 7.2).min(15.0));
    for row in first.y as usize..(last.y as usize + 1).min(layer.rows()) {
        for column in first.x as usize..(last.x as usize + 1).min(layer.columns()) {
            let at = [column * layer.cell, row * layer.cell];
            let (Some(text), rect) = (text(at[0], at[1]), placement.square(at, layer.cell)) else { continue };
            painter.rect_stroke(rect, 0, (0.5, Color32::from_black_alpha(70)), StrokeKind::Inside);
            let galley = painter.layout_no_wrap(text.replace(' ', "\n"), font.clone(), Color32::WHITE);
            let label = Align2::CENTER_CENTER.anchor_size(rect.center(), galley.size());
            painter.rect_filled(label.expand(2.0), 3, Color32::from_black_alpha(130));
            painter.galley(label.min, galley, Color32::WHITE);
        }
    }
}

fn outline(painter: &Painter, rect: Rect) {
    painter.rect_stroke(rect, 0, (3.0, Color32::from_black_alpha(180)), StrokeKind::Middle);
    painter.rect_stroke(rect, 0, (1.5, Color32::WHITE), StrokeKind::Middle);
}

pub fn pin_and_region(painter: &Painter, placement: Placement, pointing: &Pointing, cell: usize) {
    if let Some(at) = pointing.pinned {
        let square = placement.square(at.map(|at| at / cell * cell), cell);
        outline(painter, Rect::from_center_size(square.center(), square.size().max(Vec2::splat(9.0))));
    }
    if let Some([xs, ys]) = pointing.region() {
        let corner = |x, y| placement.square([x, y], 0).min;
        outline(painter, Rect::from_min_max(corner(xs.start, ys.start), corner(xs.end, ys.end)));
    }
}

/// The map, in the corner away from the cursor, with each variant's choice ringed on it.
pub fn inset(ui: &Ui, placement: Placement, inset: &Inset, snapshot: &Snapshot) {
    let painter = ui.painter();
    let pane = ui.max_rect();
    let [x, y, side] = inset.square;
    let square = placement.square([x, y], side);
    outline(painter, square);
    let width = (0.55 * pane.size().min_elem()).clamp(90.0, 220.0);
    let anchor = if square.center().y < pane.center().y { Align2::LEFT_BOTTOM } else { Align2::LEFT_TOP };
    let card = anchor.align_size_within_rect(vec2(width.max(200.0) + 12.0, width + 46.0), pane.shrink(8.0));
    painter.rect_filled(card, 6, Color32::from_black_alpha(235));
    let font = FontId::proportional(11.5);
    painter.text(card.min + vec2(6.0, 5.0), Align2::LEFT_TOP, &inset.title, font.clone(), Color32::WHITE);
    let [least, most] = inset.costs.range.map(|cost| format::number(cost.into()));
    let range = format!("dark {least}, bright {most}");
    painter.text(card.left_bottom() + vec2(6.0, -5.0), Align2::LEFT_BOTTOM, range, font, theme::DARK.dim);

    let count = inset.costs.columns();
    let mut mesh = Mesh::default();
    let map = Placement {
        origin: egui::pos2(card.center().x - width / 2.0, card.top() + 23.0),
        scale: width / count as f32,
    };
    for index in 0..count * inset.costs.rows() {
        let texel = inset.costs.texel(index);
        let colour =
            if texel.level().is_nan() { colour::OUTSIDE } else { colour::shade(&inset.costs, texel) };
        mesh.add_colored_rect(map.square([index % count, index / count], 1), theme::rgb(colour));
    }
    painter.add(mesh);
    for (index, variant) in snapshot.variants.iter().enumerate() {
        let Some(Texel::Vector(vector)) =
            variant.ran.as_ref().ok().and_then(|ran| ran.view.choices.as_ref()?.at(x, y))
        else {
            continue;
        };
        let at = map.to_screen(vector.map(|part| f32::from(part) + count as f32 / 2.0));
        let colour = theme::series(snapshot.colour(index));
        let radius = 4.0 + 3.0 * index as f32;
        painter.circle_stroke(at, radius, (2.0, colour));
        let corner = at + vec2(8.0 + 11.0 * index as f32, -8.0);
        painter.text(corner, Align2::LEFT_BOTTOM, widgets::letter(index), theme::bold(12.0), Color32::WHITE);
    }
}

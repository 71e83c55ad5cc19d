//! What the colours mean, in real units.

use egui::{Align2, Color32, FontId, Mesh, Painter, Rect, Ui, Vec2, pos2, vec2};

use crate::measure::format;
use crate::ui::theme::{self, palette};
use crate::view::colour::{self, Rgb, Table};
use crate::view::{Difference, DifferenceMode, Layer, LayerKind, MarkKind};

fn ramp(ui: &Ui, rect: Rect, [low, high]: [String; 2], size: f32, colour: impl Fn(f32) -> Rgb) {
    let painter = ui.painter().with_clip_rect(rect);
    let font = FontId::monospace(0.85 * size);
    let dim = palette(ui).dim;
    let left = painter.text(rect.left_center(), Align2::LEFT_CENTER, low, font.clone(), dim).right() + 8.0;
    let right = painter.text(rect.right_center(), Align2::RIGHT_CENTER, high, font, dim).left() - 8.0;
    if left >= right {
        return;
    }
    let x = |step: i32| egui::lerp(left..=right, step as f32 / 48.0);
    let ys = rect.center().y - 0.25 * size..=rect.center().y + 0.25 * size;
    let mut mesh = Mesh::default();
    for step in 0..48 {
        let patch = Rect::from_x_y_ranges(x(step)..=x(step + 1), ys.clone());
        mesh.add_colored_rect(patch, theme::rgb(colour(step as f32 / 47.0)));
    }
    painter.add(mesh);
}

/// Returns where the swatches end.
fn swatches(ui: &Ui, rect: Rect, entries: &[(Rgb, &str)], size: f32) -> f32 {
    let painter = ui.painter().with_clip_rect(rect);
    entries.iter().fold(rect.left(), |x, &(colour, text)| {
        painter.circle_filled(pos2(x + 0.35 * size, rect.center().y), 0.3 * size, theme::rgb(colour));
        let start = pos2(x + size, rect.center().y);
        let font = FontId::proportional(0.88 * size);
        painter.text(start, Align2::LEFT_CENTER, text, font, palette(ui).dim).right() + size
    })
}

pub fn of_layer(ui: &Ui, rect: Rect, layer: &Layer, unit: &str, size: f32) {
    // Three digits cannot tell the ends of a narrow range apart.
    let end =
        |value: f32| if value.abs() >= 100.0 { format!("{value:.0}") } else { format::number(value.into()) };
    let ends = [end(layer.range[0]), format!("{} {unit}", end(layer.range[1])).trim().into()];
    match layer.kind {
        LayerKind::Grey | LayerKind::Light => ramp(ui, rect, ends, size, |share| [(share * 255.0) as u8; 3]),
        LayerKind::Heat => ramp(ui, rect, ends, size, |share| Table::Heat.at(share)),
        LayerKind::Colour | LayerKind::Vector | LayerKind::Error | LayerKind::Series => {}
    }
}

pub fn of_marks(ui: &Ui, rect: Rect, arrows: bool, size: f32) {
    let [agrees, missing, extra] = [MarkKind::Agrees, MarkKind::Missing, MarkKind::Extra].map(colour::mark);
    let entries: &[_] = if arrows {
        &[(agrees, "as the reference"), (missing, "differs")]
    } else {
        &[(agrees, "found"), (missing, "missing"), (extra, "extra")]
    };
    swatches(ui, rect, entries, size);
}

pub fn of_difference(
    ui: &Ui,
    mut rect: Rect,
    difference: Difference,
    unit: &str,
    has_non_finite: bool,
    size: f32,
) {
    if has_non_finite {
        rect.min.x = swatches(ui, rect, &[(colour::NAN, "NaN"), (colour::INFINITE, "∞")], size);
    }
    let scale = format::number(difference.scale.into());
    let top = format!("{scale} {unit}").trim().to_owned();
    let (ends, table) = match difference.mode {
        DifferenceMode::Absolute | DifferenceMode::Ssim | DifferenceMode::Flip => {
            (["0".into(), top], Table::Error)
        }
        DifferenceMode::Signed => ([format!("-{scale}"), format!("+{top}")], Table::Signed),
        DifferenceMode::Relative => {
            let percent = format::number(100.0 * f64::from(difference.scale));
            (["0".into(), format!("{percent}%")], Table::Error)
        }
        DifferenceMode::Threshold => {
            swatches(ui, rect, &[(Table::Error.at(1.0), &format!("off by more than {top}"))], size);
            return;
        }
    };
    ramp(ui, rect, ends, size, |share| table.at(share));
}

/// The key to a flow field: its rim is a vector of `reach` pixels.
pub fn wheel(painter: &Painter, pane: Rect, reach: f32) {
    const SPOKES: u32 = 36;
    const RINGS: u32 = 6;
    let centre = pane.right_bottom() - vec2(44.0, 58.0);
    let radius = 30.0;
    let mut mesh = Mesh::default();
    let card = Rect::from_center_size(centre + vec2(0.0, 8.0), vec2(74.0, 88.0));
    painter.rect_filled(card, 6, Color32::from_black_alpha(220));
    for (ring, spoke) in (0..=RINGS).flat_map(|ring| (0..SPOKES).map(move |spoke| (ring, spoke))) {
        let vector =
            Vec2::angled(spoke as f32 / SPOKES as f32 * std::f32::consts::TAU) * ring as f32 / RINGS as f32;
        mesh.colored_vertex(centre + vector * radius, theme::rgb(colour::wheel(vector.x, vector.y)));
        if ring > 0 {
            let vertex = ring * SPOKES + spoke;
            let next = ring * SPOKES + (spoke + 1) % SPOKES;
            mesh.indices.extend([vertex, next, vertex - SPOKES, next, next - SPOKES, vertex - SPOKES]);
        }
    }
    painter.add(mesh);
    let below = centre + vec2(0.0, radius + 4.0);
    painter.text(below, Align2::CENTER_TOP, format!("{reach} px"), FontId::monospace(11.0), Color32::WHITE);
}

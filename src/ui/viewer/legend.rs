//! What the colours mean, in real units. Each legend is a dark card over the foot of its pane.

use egui::text::{LayoutJob, TextWrapping};
use egui::{Align2, Color32, FontId, Mesh, Painter, Rect, Ui, Vec2, pos2, vec2};

use crate::measure::format;
use crate::ui::theme;
use crate::view::colour::{self, Rgb, Table};
use crate::view::{Difference, DifferenceMode, Layer, LayerKind, MarkKind};

const INK: Color32 = theme::DARK.ink;

/// Draws a card for contents of this `width`, and returns their place. `skipped` leaves room for a card before it.
fn card(ui: &Ui, width: f32, skipped: f32, size: f32) -> Rect {
    let pane = ui.max_rect().shrink2(vec2(size, 0.45 * size));
    let rect =
        Align2::LEFT_BOTTOM.align_size_within_rect(vec2(width.min(pane.width() - skipped), 1.5 * size), pane);
    let rect = rect.translate(vec2(skipped, 0.0));
    ui.painter().rect_filled(rect.expand2(vec2(0.5 * size, 0.0)), 4, Color32::from_black_alpha(190));
    rect
}

pub fn note(ui: &Ui, text: &str, size: f32) {
    let mut job = LayoutJob::simple_singleline(text.into(), FontId::proportional(0.88 * size), INK);
    job.wrap = TextWrapping::truncate_at_width(ui.max_rect().width() - 2.0 * size);
    let galley = ui.painter().layout_job(job);
    let rect = card(ui, galley.size().x, 0.0, size);
    ui.painter().galley(rect.left_center() - vec2(0.0, galley.size().y / 2.0), galley, INK);
}

fn ramp(ui: &Ui, skipped: f32, [low, high]: [String; 2], size: f32, colour: impl Fn(f32) -> Rgb) {
    let painter = ui.painter();
    let font = FontId::monospace(0.85 * size);
    let rect = card(ui, (9.0 + 0.52 * (low.len() + high.len()) as f32) * size, skipped, size);
    let left = painter.text(rect.left_center(), Align2::LEFT_CENTER, low, font.clone(), INK).right() + 8.0;
    let right = painter.text(rect.right_center(), Align2::RIGHT_CENTER, high, font, INK).left() - 8.0;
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

/// Returns the room that they take.
fn swatches(ui: &Ui, skipped: f32, entries: &[(Rgb, &str)], size: f32) -> f32 {
    let painter = ui.painter();
    let font = FontId::proportional(0.88 * size);
    let names: Vec<_> =
        entries.iter().map(|(_, text)| painter.layout_no_wrap((*text).into(), font.clone(), INK)).collect();
    let width = names.iter().map(|name| name.size().x + 2.0 * size).sum::<f32>() - size;
    let rect = card(ui, width, skipped, size);
    let mut x = rect.left();
    for (&(colour, _), name) in entries.iter().zip(names) {
        painter.circle_filled(pos2(x + 0.35 * size, rect.center().y), 0.3 * size, theme::rgb(colour));
        let corner = pos2(x + size, rect.center().y - name.size().y / 2.0);
        x += name.size().x + 2.0 * size;
        painter.galley(corner, name, INK);
    }
    width + 1.5 * size
}

pub fn of_layer(ui: &Ui, layer: &Layer, unit: &str, size: f32) {
    // Three digits cannot tell the ends of a narrow range apart.
    let end =
        |value: f32| if value.abs() >= 100.0 { format!("{value:.0}") } else { format::number(value.into()) };
    let ends = [end(layer.range[0]), format!("{} {unit}", end(layer.range[1])).trim().into()];
    match layer.kind {
        LayerKind::Grey | LayerKind::Light => ramp(ui, 0.0, ends, size, |share| [(share * 255.0) as u8; 3]),
        LayerKind::Heat => ramp(ui, 0.0, ends, size, |share| Table::Heat.at(share)),
        LayerKind::Colour | LayerKind::Vector | LayerKind::Error | LayerKind::Series => {}
    }
}

pub fn of_marks(ui: &Ui, arrows: bool, size: f32) {
    let [agrees, missing, extra] = [MarkKind::Agrees, MarkKind::Missing, MarkKind::Extra].map(colour::mark);
    let entries: &[_] = if arrows {
        &[(agrees, "as the reference"), (missing, "differs")]
    } else {
        &[(agrees, "found"), (missing, "missing"), (extra, "extra")]
    };
    swatches(ui, 0.0, entries, size);
}

pub fn of_difference(ui: &Ui, difference: Difference, unit: &str, has_non_finite: bool, size: f32) {
    let odd = [(colour::NAN, "NaN"), (colour::INFINITE, "∞")];
    let skipped = if has_non_finite { swatches(ui, 0.0, &odd, size) } else { 0.0 };
    let scale = format::count_or_number(difference.scale.into());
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
            swatches(ui, skipped, &[(Table::Error.at(1.0), &format!("off by more than {top}"))], size);
            return;
        }
    };
    ramp(ui, skipped, ends, size, |share| table.at(share));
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

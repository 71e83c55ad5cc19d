//! Each trial of an explanation as a bar, with the deciding one marked.

use egui::text::{LayoutJob, TextWrapping};
use egui::{FontId, Rect, Sense, Ui, pos2, vec2};

use super::theme::{self, palette};
use super::widgets;
use crate::report::explanation::{self, Bar};
use crate::service::Explanation;

/// In type sizes.
pub const ROW: f32 = 1.6;
/// Where the bars start and end, as shares of the width.
const BARS: [f32; 2] = [0.37, 0.6];

pub fn show(ui: &mut Ui, found: &Explanation, size: f32) {
    let bars = explanation::bars(found);
    let longest = bars.iter().filter_map(|bar| bar.length).fold(1.0, f64::max);
    ui.scope(|ui| {
        ui.spacing_mut().item_spacing.y = 0.0;
        bars.iter().for_each(|bar| line(ui, bar, longest, size));
    });
}

fn line(ui: &mut Ui, bar: &Bar, longest: f64, size: f32) {
    let palette = palette(ui);
    let (rect, response) = ui.allocate_exact_size(vec2(ui.available_width(), ROW * size), Sense::hover());
    let mark = if bar.decides { "The answer rests on this. " } else { "" };
    let words = format!("{mark}{}: {}", bar.change, bar.outcome);
    widgets::name_image(&response, &words);
    response.on_hover_text(words);

    let (font, ink, fill) = match bar {
        Bar { decides: true, .. } => (theme::bold(size), palette.ink, palette.accent),
        Bar { differs: true, .. } => (FontId::proportional(size), palette.ink, palette.dim),
        _ => (FontId::proportional(size), palette.dim, palette.edge),
    };
    if bar.decides {
        ui.painter().rect_filled(rect, size / 4.0, palette.accent.gamma_multiply(0.2));
    }
    let write = |text: &str, left: f32, right: f32| {
        let mut job = LayoutJob::simple_singleline(text.into(), font.clone(), ink);
        job.wrap = TextWrapping::truncate_at_width(right - left);
        let galley = ui.painter().layout_job(job);
        ui.painter().galley(pos2(left, rect.center().y - galley.size().y / 2.0), galley, ink);
    };
    let [start, most] = BARS.map(|share| egui::lerp(rect.x_range(), share));
    let gap = 0.4 * size;
    write(bar.change, rect.left() + gap, start - gap);
    let end = bar
        .length
        .map_or(start - gap, |length| start + ((length / longest) as f32 * (most - start)).max(2.0));
    if bar.length.is_some() {
        let shape = Rect::from_x_y_ranges(start..=end, rect.shrink(0.3 * size).y_range());
        ui.painter().rect_filled(shape, size / 6.0, fill);
    }
    write(&bar.outcome, end + gap, rect.right());
}

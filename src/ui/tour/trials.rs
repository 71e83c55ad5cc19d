//! An explanation for the back of the room: its sentence, and each trial's time as a bar.

use egui::{Align2, Color32, FontId, Painter, Rect, Sense, Ui, pos2, vec2};

use crate::measure::{Verdict, format};
use crate::service::Explanation;
use crate::ui::theme::{self, palette};
use crate::ui::widgets;

/// In type sizes.
const ROW: f32 = 1.8;
const MARGIN: f32 = 1.5;
const GAP: f32 = 0.6;
const LEAST_FOR_BARS: f32 = 14.0;

struct Bar<'a> {
    change: &'a str,
    /// Its time over the kernel's own, for the same work.
    length: f64,
    outcome: String,
    differs: bool,
}

pub fn show(ui: &mut Ui, found: &Explanation, scale: f32) {
    let palette = palette(ui);
    let colour = if found.fails { palette.bad } else { palette.ink };
    let sentence = format!("{}: {}", found.label, found.sentence);
    ui.label(theme::bold_text(sentence, 14.0 * scale).color(colour));
    ui.add_space(8.0 * scale);
    let bars = bars(found);
    if bars.is_empty() {
        return;
    }
    let (area, response) = ui.allocate_exact_size(ui.available_size(), Sense::hover());
    widgets::name_image(&response, "The trials' times");
    let painter = ui.painter_at(area);
    painter.rect_filled(area, 7, palette.panel);
    let names = widest(&painter, bars.iter().map(|bar| bar.change), name_font);
    let outcomes = widest(&painter, bars.iter().map(|bar| &bar.outcome[..]), outcome_font);
    let words = names + outcomes + 2.0 * (MARGIN + GAP);
    let size = (area.height() / (ROW * (bars.len() + 1) as f32)).min(area.width() / (words + LEAST_FOR_BARS));
    let pitch = (area.height() / (bars.len() + 1) as f32).min(1.5 * ROW * size);
    let longest = bars.iter().map(|bar| bar.length).fold(1.0, f64::max);
    let left = area.left() + (MARGIN + names + GAP) * size;
    let room = area.width() - words * size;
    for (index, bar) in bars.iter().enumerate() {
        let middle = area.center().y + (index as f32 - (bars.len() - 1) as f32 / 2.0) * pitch;
        let (ink, fill) = match bar.differs {
            _ if index == 0 => (palette.ink, palette.ink),
            true => (palette.ink, palette.accent),
            false => (palette.dim, palette.edge),
        };
        let width = ((bar.length / longest) as f32 * room).max(2.0);
        let rect = Rect::from_min_size(pos2(left, middle - 0.33 * pitch), vec2(width, 0.66 * pitch));
        painter.rect_filled(rect, size / 6.0, fill);
        let gap = vec2(GAP * size, 0.0);
        painter.text(rect.left_center() - gap, Align2::RIGHT_CENTER, bar.change, name_font(size), ink);
        painter.text(rect.right_center() + gap, Align2::LEFT_CENTER, &bar.outcome, outcome_font(size), ink);
    }
}

fn name_font(size: f32) -> FontId {
    theme::bold(0.85 * size)
}

fn outcome_font(size: f32) -> FontId {
    FontId::proportional(0.8 * size)
}

/// In type sizes.
fn widest<'a>(painter: &Painter, texts: impl Iterator<Item = &'a str>, font: fn(f32) -> FontId) -> f32 {
    const SIZE: f32 = 20.0;
    let width = |text: &str| painter.layout_no_wrap(text.into(), font(SIZE), Color32::WHITE).size().x;
    texts.map(width).fold(0.0, f32::max) / SIZE
}

/// The kernel as it is, and then each trial that was raced against it.
fn bars(found: &Explanation) -> Vec<Bar<'_>> {
    let Some(time) = &found.kernel_ms else { return Vec::new() };
    let unchanged =
        Bar { change: "as it is", length: 1.0, outcome: format::time(time.median), differs: false };
    let trials = found.evidence.iter().filter_map(|trial| {
        let ratio = trial.ratio?;
        let differs = matches!(ratio.verdict, Verdict::Faster | Verdict::Slower);
        let length = 1.0 / ratio.speedup;
        Some(Bar { change: &trial.change, length, outcome: trial.outcome.clone(), differs })
    });
    std::iter::once(unchanged).chain(trials).collect()
}

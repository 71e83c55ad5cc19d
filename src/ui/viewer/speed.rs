//! The race as large bars, each over the lines that set it apart, and against a frame's time.

use egui::text::LayoutJob;
use egui::{Align2, Color32, FontId, Rect, Sense, Stroke, Ui, pos2, vec2};

use crate::live::VariantState;
use crate::measure::format;
use crate::report::excerpt;
use crate::report::row::{self, Row, Tone};
use crate::ui::edit::text::highlighted;
use crate::ui::state::State;
use crate::ui::theme::{self, palette};
use crate::ui::widgets;

/// Frames a second whose time is marked.
const RATES: [f64; 2] = [60.0, 30.0];
/// Heights, in type sizes: of a name over its bar, of a line of code, and of a bar against the frame's time.
const ENTRY: f32 = 3.3;
const CODE_LINE: f32 = 0.95;
const BUDGET_BAR: f32 = 1.25;

/// A variant with its figures, if it ran, and its lines.
struct Entry<'a> {
    variant: &'a VariantState,
    row: Option<Row<'a>>,
    lines: Vec<&'a str>,
}

pub fn show(ui: &mut Ui, state: &State, area: Rect) {
    let Some(snapshot) = state.snapshot() else { return };
    let step = state.tour.as_ref().and_then(|tour| tour.step());
    let step = step.filter(|step| step.race.variants == state.session.setup.variants);
    let entries: Vec<_> = (snapshot.variants.iter().enumerate())
        .map(|(index, variant)| {
            let source = &variant.declared.source;
            let other =
                snapshot.variants.get(usize::from(index == 0)).map_or("", |other| &other.declared.source);
            let lines = match step.and_then(|step| step.lines.get(index)) {
                Some(wanted) => excerpt::quoted(source, wanted),
                None => excerpt::differing(source, other),
            };
            Entry { variant, row: state.row(index), lines }
        })
        .collect();
    let rows: Vec<_> = entries.iter().filter_map(|entry| entry.row).collect();
    // A step of a tour has one figure.
    let against_a_frame = if state.tour.is_some() { &[][..] } else { &rows };
    let lines: usize = entries.iter().map(|entry| entry.lines.len()).sum();
    let sizes = entries.len() as f32 * (ENTRY + 0.5)
        + lines as f32 * CODE_LINE
        + against_a_frame.len() as f32 * BUDGET_BAR
        + if against_a_frame.is_empty() { 3.0 } else { 5.6 };
    let size = (area.height() / sizes).min(area.width() / 34.0).clamp(8.0, 44.0);
    ui.painter().rect_filled(area, 7, palette(ui).panel);
    let response = ui.interact(area, ui.scope_id().with("speed"), Sense::hover());
    widgets::name_image(&response, "Speed bars");
    let inner = area.shrink(0.7 * size);
    let ui = &mut ui.new_child(egui::UiBuilder::new().max_rect(inner));
    ui.shrink_clip_rect(area);

    let round_trip = state.is_about_the_round_trip();
    caption(ui, inner.left_top(), if round_trip { "THE ROUND TRIP" } else { "THE KERNEL" }, size);
    let longest = row::full_bar(&rows, round_trip);
    let spare = (area.height() - sizes * size).max(0.0) / (entries.len() + 1) as f32;
    let mut top = inner.top() + 1.2 * size + if against_a_frame.is_empty() { spare } else { 0.0 };
    for entry in &entries {
        top = entry.show(ui, inner.with_min_y(top), size, round_trip, longest) + 0.5 * size + spare;
    }
    if !against_a_frame.is_empty() {
        budget(
            ui,
            inner.with_min_y(inner.bottom() - (rows.len() as f32 * BUDGET_BAR + 2.4) * size),
            &rows,
            size,
        );
    }
}

fn caption(ui: &Ui, corner: egui::Pos2, text: &str, size: f32) {
    ui.painter().text(corner, Align2::LEFT_TOP, text, theme::bold(0.6 * size.max(16.0)), palette(ui).dim);
}

impl Entry<'_> {
    /// Returns where it ends.
    fn show(&self, ui: &Ui, rect: Rect, size: f32, round_trip: bool, longest: f64) -> f32 {
        let palette = palette(ui);
        let painter = ui.painter();
        // Returns where the text ends.
        let write = |x, y, text: &str, font, colour| {
            painter.text(pos2(x, y), Align2::LEFT_CENTER, text, font, colour).right()
        };
        let middle = rect.top() + 0.6 * size;
        let mut end = write(rect.left(), middle, &self.variant.label, theme::bold(size), palette.ink);
        let bar = pos2(rect.left(), rect.top() + 1.35 * size);
        let Some(row) = self.row else {
            let why = self.variant.ran.as_ref().err().map(ToString::to_string).unwrap_or_default();
            let why = why.lines().next().unwrap_or_default();
            let font = FontId::proportional(0.7 * size);
            let mut job = LayoutJob::simple(why.into(), font, palette.warn, rect.width());
            job.wrap.max_rows = 2;
            painter.galley(bar, painter.layout_job(job), palette.warn);
            return rect.top() + ENTRY * size;
        };
        for mark in row.marks() {
            let font = FontId::proportional(0.7 * size);
            end = write(end + 0.5 * size, middle, &mark.text, font, palette.of(mark.tone));
        }
        let height = 1.7 * size;
        let room = Rect::from_min_size(bar, vec2(rect.width() - 6.5 * size, height));
        let end = widgets::time_bar(ui, &row, round_trip, room, longest);
        let (time, colour) = match row.result.is_ranked() {
            true => (if round_trip { row.round_trip() } else { row.kernel() }, palette.ink),
            false => ("not ranked".into(), palette.of(Tone::Bad)),
        };
        write(end + 0.4 * size, bar.y + height / 2.0, &time, theme::bold(1.15 * size), colour);
        let extension = self.variant.declared.fork_extension.unwrap_or("rs");
        self.lines.iter().fold(rect.top() + ENTRY * size, |top, line| {
            let mut job = highlighted(ui, line, extension);
            // A character is six tenths of its size wide.
            let fitting = rect.width() / (0.61 * line.chars().count() as f32);
            job.sections
                .iter_mut()
                .for_each(|part| part.format.font_id = FontId::monospace(fitting.min(0.72 * size)));
            painter.galley(pos2(rect.left(), top), painter.layout_job(job), Color32::PLACEHOLDER);
            top + CODE_LINE * size
        })
    }
}

/// Whole round trips on one scale with a frame's time.
fn budget(ui: &Ui, rect: Rect, rows: &[Row], size: f32) {
    let palette = palette(ui);
    let painter = ui.painter();
    let parts = if row::has_transfers(rows) { ": UPLOAD, KERNEL AND READBACK" } else { "" };
    caption(ui, rect.left_top(), &format!("AGAINST A FRAME'S TIME{parts}"), size);
    let frames = RATES.map(|rate| 1e3 / rate);
    let longest = row::full_bar(rows, true).max(frames[1]);
    let room = rect.width() - 6.5 * size;
    let scale = f64::from(room) / longest;
    let top = rect.top() + 1.2 * size;
    let font = FontId::proportional(0.68 * size.max(15.0));
    for (index, row) in rows.iter().enumerate() {
        let corner = pos2(rect.left(), top + index as f32 * BUDGET_BAR * size);
        let track = Rect::from_min_size(corner, vec2(room, size));
        painter.rect_filled(track, size / 8.0, palette.page);
        widgets::time_bar(ui, row, true, track, longest);
        let share = match row.time(true) {
            time if time <= frames[0] => format!("{} at 60 fps", format::percent(time / frames[0])),
            time => format!("{} fps at most", format::number(1e3 / time)),
        };
        let words = if row.result.is_ranked() { share } else { String::new() };
        let beside = corner + vec2(room + 0.4 * size, size / 2.0);
        painter.text(beside, Align2::LEFT_CENTER, words, font.clone(), palette.dim);
    }
    let bottom = top + rows.len() as f32 * BUDGET_BAR * size;
    let [first, second] = frames.map(|time| rect.left() + (time * scale) as f32);
    let is_crowded = second - first < 4.0 * size;
    for x in [first, second] {
        painter.vline(x, top - 0.15 * size..=bottom, Stroke::new(2.0, palette.ink));
    }
    let name = |x, text: &str, align| painter.text(pos2(x, bottom), align, text, font.clone(), palette.ink);
    if is_crowded {
        name(rect.left(), "60 and 30 fps", Align2::LEFT_TOP);
    } else {
        name(first, "60 fps", Align2::CENTER_TOP);
        name(second, "30 fps", Align2::CENTER_TOP);
    }
}

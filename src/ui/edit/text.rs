//! Code with numbered lines, some of them marked, to read or to edit.

use egui::text::{CCursor, LayoutJob};
use egui::{Align2, Color32, Rect, Shape, TextBuffer, TextEdit, TextStyle, Ui, pos2};
use egui_extras::syntax_highlighting::{CodeTheme, highlight};

use super::find::Found;
use crate::ui::theme::palette;

const GUTTER: f32 = 40.0;

/// A line that stands out, counted from 0.
pub struct Mark {
    pub line: usize,
    pub colour: Color32,
    /// What is said at its end.
    pub remark: String,
}

pub struct Text<'a> {
    /// Its accessible name.
    pub name: &'a str,
    /// Each has its own place, cursor and undoing.
    pub id: egui::Id,
    /// Of its file, for the colours.
    pub extension: &'a str,
    pub marks: Vec<Mark>,
    pub found: Found,
    /// The line that it opens at.
    pub first_line: usize,
    pub has_numbers: bool,
}

pub fn highlighted(ui: &Ui, text: &str, extension: &str) -> LayoutJob {
    let language = match extension {
        "py" => "py",
        "toml" => "toml",
        // WGSL's keywords and comments are near enough to Rust's.
        "wgsl" | "rs" => "rs",
        "" => "",
        _ => "cpp",
    };
    let mut job = highlight(ui.ctx(), ui.style(), &CodeTheme::from_style(ui.style()), text, language);
    for section in &mut job.sections {
        let colour = &mut section.format.color;
        // The stock light colours are too pale for a projector.
        *colour = match (language, ui.visuals().dark_mode) {
            ("", _) => palette(ui).ink,
            (_, true) => *colour,
            (_, false) => colour.lerp_to_gamma(Color32::BLACK, 0.42),
        };
    }
    job
}

impl Text<'_> {
    /// Fills the room that is left.
    pub fn show(self, ui: &mut Ui, text: &mut dyn TextBuffer) {
        let frame = egui::Frame::new().fill(palette(ui).panel).corner_radius(6).inner_margin(6);
        let mut area = egui::ScrollArea::both().id_salt(self.id).auto_shrink(false).min_scrolled_height(20.0);
        if ui.data_mut(|data| !std::mem::replace(data.get_temp_mut_or_default(self.id.with("seen")), true)) {
            area = area.vertical_scroll_offset(
                self.first_line as f32 * ui.text_style_height(&TextStyle::Monospace).round(),
            );
        }
        frame.show(ui, |ui| area.show(ui, |ui| self.lines(ui, text)));
    }

    fn lines(&self, ui: &mut Ui, text: &mut dyn TextBuffer) {
        let behind = ui.painter().add(Shape::Noop);
        let gutter = if self.has_numbers { GUTTER } else { 0.0 };
        let mut layouter = |ui: &Ui, text: &dyn TextBuffer, _| {
            // Both take the context's lock.
            let job = highlighted(ui, text.as_str(), self.extension);
            ui.fonts_mut(|fonts| fonts.layout_job(job))
        };
        let edit = TextEdit::multiline(text)
            .id(self.id)
            .code_editor()
            .frame(egui::Frame::new().inner_margin(egui::Margin { left: gutter as i8, ..Default::default() }))
            .desired_width(f32::INFINITY)
            .min_size(ui.available_size())
            .layouter(&mut layouter);
        let shown = edit.show(ui);
        let font = TextStyle::Monospace.resolve(ui.style());
        let mut bands = Vec::new();
        for (line, row) in shown.galley.rows.iter().enumerate() {
            let rect = row.rect().translate(shown.galley_pos.to_vec2());
            let band = Rect::from_x_y_ranges(ui.clip_rect().x_range(), rect.y_range());
            if !ui.is_rect_visible(band) {
                continue;
            }
            let mark = self.marks.iter().find(|mark| mark.line == line);
            if self.has_numbers {
                let colour = mark.map_or(palette(ui).dim.gamma_multiply(0.7), |mark| mark.colour);
                let corner = pos2(shown.galley_pos.x - 10.0, rect.top());
                ui.painter().text(corner, Align2::RIGHT_TOP, line + 1, font.clone(), colour);
            }
            if let Some(Mark { colour, remark, .. }) = mark {
                bands.push(Shape::rect_filled(band, 0, colour.gamma_multiply(0.16)));
                let corner = pos2(rect.right() + 20.0, rect.top());
                ui.painter().text(corner, Align2::LEFT_TOP, remark, font.clone(), *colour);
            }
        }
        for (index, found) in self.found.all.iter().enumerate() {
            let [start, end] =
                [found.start, found.end].map(|at| shown.galley.pos_from_cursor(CCursor::new(at)));
            let rect = start.union(end).translate(shown.galley_pos.to_vec2());
            let is_current = index == self.found.current;
            bands.push(Shape::rect_filled(
                rect,
                2,
                palette(ui).warn.gamma_multiply(if is_current { 0.6 } else { 0.25 }),
            ));
            if is_current && self.found.has_moved {
                ui.scroll_to_rect(rect.expand(60.0), None);
            }
        }
        ui.painter().set(behind, bands);
        // No tooltip: over so large an area it would be in the way.
        shown.response.response.accessible_name(self.name);
    }
}

//! Small pieces that many panels use. Each control gets its tooltip and accessible name here.

use egui::{Color32, Response, RichText, Sense, Ui, vec2};

use super::theme::{self, palette};

pub fn button(ui: &mut Ui, text: &str, tip: &str) -> bool {
    ui.button(text).on_hover_text(tip).clicked()
}

pub fn primary(ui: &Ui, text: &str) -> egui::Button<'static> {
    egui::Button::new(RichText::new(text).font(theme::bold(13.5)).color(Color32::WHITE))
        .fill(palette(ui).accent)
}

/// For a control whose own text does not say what it is.
pub fn named(response: Response, name: &str, tip: &str) -> Response {
    response.accessible_name(name).on_hover_text(tip)
}

pub fn icon(ui: &mut Ui, glyph: &str, name: &str, tip: &str) -> bool {
    named(ui.add(egui::Button::new(glyph).min_size(vec2(30.0, 22.0))), name, tip).clicked()
}

/// A row of choices, each with its name and tooltip.
pub fn choices<T: PartialEq + Copy>(ui: &mut Ui, current: &mut T, all: &[(T, &str, &str)]) {
    ui.scope(|ui| {
        ui.spacing_mut().item_spacing.x = 2.0;
        for &(value, name, tip) in all {
            ui.selectable_value(current, value, name).on_hover_text(tip);
        }
    });
}

pub fn drop_down(ui: &mut Ui, name: &str, shown: &str, tip: &str, width: f32, list: impl FnOnce(&mut Ui)) {
    let combo = egui::ComboBox::from_id_salt(name).selected_text(shown).width(width).height(420.0).truncate();
    let shown =
        ui.allocate_ui(vec2(width, ui.spacing().interact_size.y), |ui| combo.show_ui(ui, list).response);
    named(shown.inner, name, tip);
}

pub fn section(ui: &mut Ui, title: &str) {
    ui.add_space(8.0);
    ui.add(egui::Label::new(RichText::new(title).font(theme::bold(11.5)).color(palette(ui).dim)).truncate());
}

pub fn dot(ui: &mut Ui, colour: Color32) {
    let (rect, _) = ui.allocate_exact_size(vec2(10.0, 14.0), Sense::hover());
    ui.painter().circle_filled(rect.center(), 4.5, colour);
}

pub fn tag(ui: &mut Ui, text: &str, colour: Color32) -> Response {
    ui.label(RichText::new(text).small().color(colour))
}

/// What an empty part of the window says to do next.
pub fn hint(ui: &mut Ui, text: &str) {
    ui.add_space(12.0);
    ui.vertical_centered(|ui| ui.weak(text));
}

pub fn table(ui: &mut Ui, id: &str, table: &crate::report::table::Table) {
    egui::Grid::new(id).striped(true).spacing([18.0, 3.0]).min_row_height(18.0).show(ui, |ui| {
        table.header.iter().for_each(|title| _ = ui.label(RichText::new(title).small().weak()));
        for row in &table.rows {
            ui.end_row();
            row.iter().for_each(|cell| _ = ui.monospace(cell));
        }
    });
}

/// A letter for the pane of the entry at `index`.
pub fn letter(index: usize) -> char {
    char::from(b'A' + (index % 26) as u8)
}

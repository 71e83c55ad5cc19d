//! Small pieces that many panels use. Each control gets its tooltip and accessible name here.

use egui::{Color32, Response, RichText, Sense, Ui, vec2};

use super::theme::{self, bold_text, palette, small_print};
use crate::compare::Metric;
use crate::report::row::Row;

pub fn button(ui: &mut Ui, text: &str, tip: &str) -> bool {
    ui.button(text).on_hover_text(tip).clicked()
}

pub fn button_if(ui: &mut Ui, is_enabled: bool, text: &str, tip: &str) -> bool {
    ui.add_enabled(is_enabled, egui::Button::new(text)).on_hover_text(tip).clicked()
}

pub fn primary(ui: &Ui, text: &str) -> egui::Button<'static> {
    egui::Button::new(bold_text(text, 13.5).color(Color32::WHITE)).fill(palette(ui).accent)
}

pub fn primary_if(ui: &mut Ui, is_enabled: bool, text: &str, tip: &str) -> bool {
    ui.add_enabled(is_enabled, primary(ui, text)).on_hover_text(tip).clicked()
}

pub fn selectable(ui: &mut Ui, is_selected: bool, text: &str, tip: &str) -> bool {
    ui.selectable_label(is_selected, text).on_hover_text(tip).clicked()
}

/// For a control whose own text does not say what it is.
pub fn named(response: Response, name: &str, tip: &str) -> Response {
    response.accessible_name(name).on_hover_text(tip)
}

/// Names a painted area for screen readers.
pub fn name_image(response: &Response, name: &str) {
    response.widget_info(|| egui::WidgetInfo::labeled(egui::Role::Image, true, name));
}

/// A variant's time in a `room` whose width stands for `full` milliseconds. A longer bar is drawn broken, and a large
/// one names its parts. Without `round_trip` it leaves out the transfers. Returns where it ends.
pub fn time_bar(ui: &Ui, row: &Row, round_trip: bool, room: egui::Rect, full: f64) -> f32 {
    let (corner, height) = (room.min, room.height());
    let scale = f64::from(room.width()) / full.max(row.time(round_trip));
    let segments = row.segments(round_trip);
    let colour = theme::series(row.colour());
    let is_named = segments.len() > 1 && height >= 28.0;
    let end = segments.into_iter().fold(corner.x, |left, segment| {
        let width = ((segment.milliseconds * scale) as f32).max(1.5);
        let gap = if width > 4.0 { 1.0 } else { 0.0 };
        let rect = egui::Rect::from_min_size(egui::pos2(left, corner.y), vec2(width - gap, height));
        ui.painter().rect_filled(rect, height / 8.0, colour.gamma_multiply(segment.strength));
        if is_named {
            let ink = if segment.strength < 1.0 { palette(ui).ink } else { Color32::BLACK };
            let name = ui.painter().layout_no_wrap(segment.name.into(), theme::bold(0.4 * height), ink);
            if name.size().x + 6.0 < width {
                ui.painter().galley(rect.center() - name.size() / 2.0, name, ink);
            }
        }
        left + width
    });
    if row.time(round_trip) > full {
        for x in [end - 1.2 * height, end - 0.7 * height] {
            let slash = [egui::pos2(x + 0.3 * height, room.top() - 1.0), egui::pos2(x, room.bottom() + 1.0)];
            ui.painter().line_segment(slash, (0.2 * height, palette(ui).panel));
        }
    }
    end
}

pub fn icon(ui: &mut Ui, glyph: &str, name: &str, tip: &str) -> bool {
    named(ui.add(egui::Button::new(glyph).min_size(vec2(30.0, 22.0))), name, tip).clicked()
}

#[derive(Clone, Copy)]
pub enum Transport {
    Back,
    Play,
    Pause,
    Forward,
}

/// Drawn, since no font that is shipped has these symbols.
pub fn transport(ui: &mut Ui, symbol: Transport, name: &str, tip: &str) -> bool {
    let response = named(ui.add(egui::Button::new("").min_size(vec2(30.0, 22.0))), name, tip);
    let centre = response.rect.center();
    let ink = palette(ui).ink;
    let bar = |x: f32| {
        ui.painter().rect_filled(egui::Rect::from_center_size(centre + vec2(x, 0.0), vec2(2.5, 10.0)), 0, ink)
    };
    let arrow = |base: f32, tip: f32| {
        let corners = [vec2(base, -5.0), vec2(tip, 0.0), vec2(base, 5.0)].map(|corner| centre + corner);
        ui.painter().add(egui::Shape::convex_polygon(corners.into(), ink, egui::Stroke::NONE))
    };
    match symbol {
        Transport::Back => _ = (bar(-4.0), arrow(5.0, -3.0)),
        Transport::Play => _ = arrow(-4.0, 5.0),
        Transport::Pause => _ = (bar(-2.5), bar(2.5)),
        Transport::Forward => _ = (arrow(-5.0, 3.0), bar(4.0)),
    }
    response.clicked()
}

/// A row of choices, each with its name and tooltip.
pub fn choices<T: PartialEq + Copy>(ui: &mut Ui, current: &mut T, all: &[(T, &str, &str)]) {
    ui.scope(|ui| {
        ui.spacing_mut().item_spacing.x = 2.0;
        options(ui, current, all);
    });
}

/// The same choices in a drop-down.
pub fn pick<T: PartialEq + Copy>(
    ui: &mut Ui,
    name: &str,
    width: f32,
    current: &mut T,
    all: &[(T, &str, &str)],
) {
    let (_, shown, tip) = all.iter().copied().find(|(value, ..)| value == current).unwrap_or(all[0]);
    drop_down(ui, name, shown, &format!("{name}: {tip}"), width, |ui| options(ui, current, all));
}

fn options<T: PartialEq + Copy>(ui: &mut Ui, current: &mut T, all: &[(T, &str, &str)]) {
    for &(value, name, tip) in all {
        ui.selectable_value(current, value, name).on_hover_text(tip);
    }
}

pub fn drop_down(ui: &mut Ui, name: &str, shown: &str, tip: &str, width: f32, list: impl FnOnce(&mut Ui)) {
    let combo = egui::ComboBox::from_id_salt(name).selected_text(shown).width(width).height(420.0).truncate();
    let shown =
        ui.allocate_ui(vec2(width, ui.spacing().interact_size.y), |ui| combo.show_ui(ui, list).response);
    named(shown.inner, name, tip);
}

pub fn section(ui: &mut Ui, title: &str) {
    ui.add_space(8.0);
    ui.add(egui::Label::new(bold_text(title, 11.5).color(palette(ui).dim)).truncate());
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

/// Gives `show` the room that is left. Whatever it holds, it cannot push the panel's edge.
pub fn confined(ui: &mut Ui, show: impl FnOnce(&mut Ui)) {
    let rect = ui.available_rect_before_wrap();
    ui.allocate_rect(rect, Sense::hover());
    let ui = &mut ui.new_child(egui::UiBuilder::new().max_rect(rect));
    ui.shrink_clip_rect(rect.expand(2.0));
    show(ui);
}

/// Lines of small print.
pub fn remarks(ui: &mut Ui, remarks: Vec<String>) {
    for remark in remarks {
        ui.label(small_print(remark));
    }
}

pub fn table(ui: &mut Ui, id: &str, table: &crate::report::table::Table) {
    egui::Grid::new(id).striped(true).spacing([18.0, 3.0]).min_row_height(18.0).show(ui, |ui| {
        table.header.iter().for_each(|title| _ = ui.label(small_print(title)));
        for row in &table.rows {
            ui.end_row();
            let cell =
                |text| if table.is_prose { RichText::new(text) } else { RichText::new(text).monospace() };
            row.iter().for_each(|text| _ = ui.label(cell(text)));
        }
    });
}

/// A letter for the pane of the variant at `index`.
pub fn letter(index: usize) -> char {
    char::from(b'A' + (index % 26) as u8)
}

pub fn metrics(ui: &mut Ui, name: &str, chosen: &mut Metric) {
    drop_down(ui, name, chosen.name(), "How errors are measured", 124.0, |ui| {
        // The window judges the frame on show, and one frame has no flicker.
        for metric in Metric::ALL.into_iter().filter(|&metric| metric != Metric::Flicker) {
            ui.selectable_value(chosen, metric, metric.name())
                .on_hover_text(format!("Go by the {}", metric.name()));
        }
    });
}

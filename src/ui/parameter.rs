//! The control for one parameter, made from its description.

use egui::{Align, Layout, Ui, vec2};

use super::widgets::{self, named};
use crate::data::{ParamKind, ParamSpec, Value};

const LABEL_WIDTH: f32 = 84.0;

/// Returns the new value if the user changed it.
pub fn parameter(ui: &mut Ui, spec: &ParamSpec, value: &Value) -> Option<Value> {
    let name = spec.name.replace('_', " ");
    let tip = format!("{} It is {}.", spec.help, spec.allowed());
    let is_long = name.len() > 12;
    if is_long {
        ui.label(&name).on_hover_text(&tip);
    }
    let row = ui.horizontal(|ui| {
        if !is_long {
            ui.allocate_ui_with_layout(vec2(LABEL_WIDTH, 22.0), Layout::left_to_right(Align::Center), |ui| {
                ui.set_min_width(LABEL_WIDTH);
                ui.label(&name).on_hover_text(&tip);
            });
        }
        let (min, max, is_whole) = match &spec.kind {
            ParamKind::Integer { min, max } => (*min as f64, *max as f64, true),
            ParamKind::Real { min, max } => (*min, *max, false),
            ParamKind::Choice { choices } => {
                let mut text = value.to_string();
                widgets::drop_down(ui, &spec.name, &value.to_string(), &tip, ui.available_width(), |ui| {
                    choices.iter().for_each(|choice| {
                        _ = ui.selectable_value(&mut text, choice.clone(), choice).on_hover_text(&spec.help)
                    });
                });
                return text;
            }
            ParamKind::Colour => {
                let mut rgba = u32::from_str_radix(&value.to_string(), 16).unwrap_or(0).to_be_bytes();
                named(ui.color_edit_button_srgba_unmultiplied(&mut rgba), &spec.name, &tip);
                ui.monospace(value.to_string());
                return format!("{:08x}", u32::from_be_bytes(rgba));
            }
        };
        let mut number = value.number();
        let range = spec.usual.clone().unwrap_or(min..=max);
        ui.spacing_mut().slider_width = ui.available_width() - 66.0;
        let is_wide = *range.start() >= 0.0 && range.end() - range.start() > 500.0;
        let slider = egui::Slider::new(&mut number, range)
            .logarithmic(is_wide)
            .smallest_positive(min.max(1e-3))
            .show_value(false);
        let slider = slider.clamping(egui::SliderClamping::Never).max_decimals(if is_whole { 0 } else { 3 });
        let slid = named(ui.add(slider), &spec.name, &tip).changed();
        let field = egui::DragValue::new(&mut number)
            .range(min..=max)
            .speed(if is_whole { 0.1 } else { 0.01 })
            .max_decimals(if is_whole { 0 } else { 6 });
        let typed = named(ui.add_sized([58.0, 22.0], field), &format!("{} value", spec.name), &tip).changed();
        if slid || typed {
            if is_whole { number.round() } else { number }.to_string()
        } else {
            value.to_string()
        }
    });
    spec.parse(&row.inner).ok().filter(|new| new != value)
}

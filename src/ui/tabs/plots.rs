//! What the tabs' plots have in common.

use egui::{Color32, RichText, Ui};
use egui_plot::{GridInput, GridMark, Plot};

use crate::measure::format::{self, round_step};
use crate::ui::widgets;

/// A plot that always shows all of its data.
pub fn plot(name: &str) -> Plot<'_> {
    // Through f32, so that three steps of 0.1 read 0.3.
    let plain = |mark: GridMark, _: &_| (mark.value as f32).to_string();
    Plot::new(name)
        .allow_drag(false)
        .allow_zoom(false)
        .allow_scroll(false)
        .allow_boxed_zoom(false)
        .allow_axis_zoom_drag(false)
        .show_background(false)
        .grid_color(Color32::from_rgba_unmultiplied(128, 136, 152, 70))
        .y_axis_min_width(62.0)
        .grid_spacing(18.0..=260.0)
        .x_axis_formatter(plain)
        .y_axis_formatter(plain)
        .x_grid_spacer(marks(6.0, 0.0))
        .y_grid_spacer(marks(4.0, 0.0))
}

/// The names of a plot's lines, in a row above it, where they cover none of them.
pub fn key(ui: &mut Ui, entries: impl IntoIterator<Item = (String, Color32)>, remark: &str) {
    ui.scope(|ui| {
        ui.spacing_mut().item_spacing.x = 4.0;
        ui.spacing_mut().interact_size.y = 14.0;
        ui.horizontal_wrapped(|ui| {
            for (name, colour) in entries {
                widgets::dot(ui, colour);
                ui.add(egui::Label::new(RichText::new(name).small()).extend());
                ui.add_space(10.0);
            }
            ui.label(RichText::new(remark).small().weak());
        });
    });
}

/// At most `count` round values, at least `least_step` apart.
pub fn marks(count: f64, least_step: f64) -> impl Fn(GridInput) -> Vec<GridMark> {
    move |input| {
        let step = round_step(((input.bounds.1 - input.bounds.0) / count).max(least_step));
        let first = (input.bounds.0 / step).ceil();
        labelled((0..=count as u32).map(|index| (first + f64::from(index)) * step), input.bounds)
    }
}

/// Marks that all get a label, less those so near an end that theirs would be cut off.
fn labelled(values: impl Iterator<Item = f64>, (low, high): (f64, f64)) -> Vec<GridMark> {
    let margin = 0.04 * (high - low);
    let inside = values.filter(|value| (low + margin..=high - margin).contains(value));
    inside.map(|value| GridMark { value: value + 0.0, step_size: high - low }).collect()
}

/// A plot whose y is log10 of milliseconds, so that variants far apart can share it.
pub fn time_plot(name: &str) -> Plot<'_> {
    let marks = |input: GridInput| {
        let multiples: &[f64] = match input.bounds.1 - input.bounds.0 {
            ..0.5 => &[1.0, 1.2, 1.5, 2.0, 2.5, 3.0, 4.0, 5.0, 6.0, 8.0],
            ..1.0 => &[1.0, 1.5, 2.0, 3.0, 5.0, 7.0],
            ..2.0 => &[1.0, 2.0, 5.0],
            _ => &[1.0],
        };
        let steps =
            (-6..7).flat_map(|decade| multiples.iter().map(move |step| f64::from(decade) + step.log10()));
        labelled(steps, input.bounds)
    };
    let plot = plot(name)
        .y_grid_spacer(marks)
        .y_axis_formatter(|mark, _| format::time(10f64.powf(mark.value)))
        .set_margin_fraction(egui::vec2(0.03, 0.15));
    plot.label_formatter(|hover| match hover {
        egui_plot::HoverPosition::NearDataPoint { plot_name, position, .. } => {
            Some(format!("{plot_name}\n{}", format::time(10f64.powf(position.y))))
        }
        egui_plot::HoverPosition::Elsewhere { .. } => None,
    })
}

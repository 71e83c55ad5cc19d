//! What the window's plots have in common.

use std::f64::consts::LOG10_2;

use egui::{Color32, RichText, TextStyle, TextWrapMode, Ui, WidgetText};
use egui_plot::{GridInput, GridMark, Line, LineStyle, Plot, Points};

use crate::measure::format::{self, round_step};
use crate::report::plots::round_logarithms;
use crate::report::row::Row;
use crate::ui::{theme, widgets};

const DOT_AND_GAP: f32 = 16.0;

/// A plot that always shows all of its data.
pub fn plot(name: &str) -> Plot<'_> {
    let plain = |mark: GridMark, _: &_| format::plain(mark.value);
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
                let name = WidgetText::from(RichText::new(name).small());
                let name = name.into_galley(ui, Some(TextWrapMode::Extend), f32::INFINITY, TextStyle::Small);
                // A dot goes to the next line with its name.
                if ui.available_size_before_wrap().x < name.size().x + DOT_AND_GAP {
                    ui.end_row();
                }
                widgets::dot(ui, colour);
                ui.label(name);
                ui.add_space(10.0);
            }
            ui.label(theme::small_print(remark));
        });
    });
}

/// A variant's name and colour, for the [`key`].
pub fn key_entry(row: &Row) -> (String, Color32) {
    (row.name(), theme::series(row.colour()))
}

/// The point that stands for a variant.
pub fn marker(name: &str, row: &Row, point: [f64; 2]) -> Points<'static> {
    Points::new(name, vec![point]).radius(5.5).color(theme::series(row.colour()))
}

/// A line that is there to be compared with.
pub fn dashed(name: &str, points: Vec<[f64; 2]>, colour: Color32) -> Line<'static> {
    Line::new(name, points).color(colour).style(LineStyle::dashed_loose())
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

/// Round values on an axis of logarithms.
pub fn log_marks(GridInput { bounds, .. }: GridInput) -> Vec<GridMark> {
    labelled(round_logarithms(bounds.into()), bounds)
}

/// Half and twice the middle of these logarithms, so that close times have a scale, and look close.
fn least_span(times: impl Iterator<Item = f64> + Clone) -> Option<[f64; 2]> {
    let finite = times.filter(|time| time.is_finite());
    let middle = finite.clone().reduce(f64::min)?.midpoint(finite.reduce(f64::max)?);
    Some([middle - LOG10_2, middle + LOG10_2])
}

/// A plot whose y is log10 of milliseconds, as `times` are, so that variants far apart can share it.
pub fn time_plot(name: &str, times: impl Iterator<Item = f64> + Clone) -> Plot<'_> {
    let plot = (least_span(times).into_iter().flatten())
        .fold(plot(name), Plot::include_y)
        .y_grid_spacer(log_marks)
        .y_axis_formatter(|mark, _| format::time(10f64.powf(mark.value)))
        .set_margin_fraction(egui::vec2(0.03, 0.15));
    plot.label_formatter(|hover| match hover {
        egui_plot::HoverPosition::NearDataPoint { plot_name, position, .. } => {
            Some(format!("{plot_name}\n{}", format::time(10f64.powf(position.y))))
        }
        egui_plot::HoverPosition::Elsewhere { .. } => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_that_are_close_still_get_a_scale() {
        for times in [&[1.68, 1.86][..], &[0.009], &[430.0, 431.0, 0.0]] {
            let span = least_span(times.iter().map(|&time| f64::log10(time))).unwrap();
            assert!(
                log_marks(GridInput { bounds: span.into(), base_step_size: 0.0 }).len() >= 3,
                "{times:?}"
            );
        }
    }
}

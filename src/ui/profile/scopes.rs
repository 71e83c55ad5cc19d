//! The table of scopes, with their statistics over the chosen frames.

use egui::{Align, Label, Layout, RichText, Sense, Ui, vec2};

use super::{scope_colour, scope_name};
use crate::live::profile::Statistics;
use crate::measure::format;
use crate::report::row::Row;
use crate::ui::{theme, widgets};

const FIGURE_WIDTH: f32 = 66.0;
const LANE_WIDTH: f32 = 74.0;
const ROW: f32 = 18.0;

/// Each column's title, its tooltip, and its figure for a scope that ran in so many frames.
type Column = (&'static str, &'static str, fn(&Statistics, f64) -> f64);

const COLUMNS: [Column; 4] = [
    ("own time", "Its time in a frame, less that of the scopes inside it", |scope, frames| {
        scope.own / frames
    }),
    ("count", "How often it ran", |scope, _| scope.count as f64),
    ("mean", "Of one run", |scope, _| scope.mean()),
    ("worst", "Its longest run", |scope, _| scope.worst),
];
const COUNT: usize = 1;

#[derive(Default)]
pub struct Table {
    sorted_by: usize,
}

fn cell(ui: &mut Ui, width: f32, layout: fn(Align) -> Layout, label: Label) -> egui::Response {
    let shown = ui.allocate_ui_with_layout(vec2(width, ROW), layout(Align::Center), |ui| {
        ui.set_min_width(width);
        ui.add(label.truncate().sense(Sense::CLICK))
    });
    shown.inner
}

impl Table {
    /// Returns a scope whose worst frame is asked for.
    pub fn show<'a>(
        &mut self,
        ui: &mut Ui,
        all: &'a [Statistics],
        frames: usize,
        filter: &str,
        rows: &[Row],
    ) -> Option<&'a Statistics> {
        let figure = |scope: &Statistics, column: usize| COLUMNS[column].2(scope, frames as f64);
        // A call is no more than its phases.
        let is_listed = |scope: &&Statistics| {
            scope.name != "call" && scope_name(&scope.name, &scope.detail).contains(filter)
        };
        let mut scopes: Vec<_> = all.iter().filter(is_listed).collect();
        scopes.sort_by(|a, b| figure(b, self.sorted_by).total_cmp(&figure(a, self.sorted_by)));
        ui.spacing_mut().item_spacing = vec2(6.0, 0.0);
        ui.spacing_mut().interact_size.y = ROW;
        let name_width = (ui.available_width() - 4.0 * (FIGURE_WIDTH + 6.0) - LANE_WIDTH - 46.0).max(60.0);
        ui.horizontal(|ui| {
            cell(ui, name_width + 16.0, Layout::left_to_right, Label::new(theme::small_print("scope")));
            cell(ui, LANE_WIDTH, Layout::left_to_right, Label::new(theme::small_print("lane")));
            for (index, (title, about, _)) in COLUMNS.into_iter().enumerate() {
                let text = if index == self.sorted_by {
                    theme::bold_text(title, 11.0)
                } else {
                    theme::small_print(title)
                };
                let tip = format!("{about}. Click to sort by it");
                if cell(ui, FIGURE_WIDTH, Layout::right_to_left, Label::new(text))
                    .on_hover_text(tip)
                    .clicked()
                {
                    self.sorted_by = index;
                }
            }
        });
        let mut clicked = None;
        egui::ScrollArea::vertical().auto_shrink(false).min_scrolled_height(ROW).show(ui, |ui| {
            for scope in scopes {
                ui.horizontal(|ui| {
                    widgets::dot(ui, scope_colour(rows, &scope.detail));
                    let name = cell(
                        ui,
                        name_width,
                        Layout::left_to_right,
                        Label::new(scope_name(&scope.name, &scope.detail)),
                    );
                    if name.on_hover_text("Click to go to the frame where it took longest").clicked() {
                        clicked = Some(scope);
                    }
                    cell(ui, LANE_WIDTH, Layout::left_to_right, Label::new(theme::small_print(&scope.lane)));
                    for column in 0..COLUMNS.len() {
                        let text = if column == COUNT {
                            scope.count.to_string()
                        } else {
                            format::time(figure(scope, column))
                        };
                        cell(
                            ui,
                            FIGURE_WIDTH,
                            Layout::right_to_left,
                            Label::new(RichText::new(text).monospace()),
                        );
                    }
                });
            }
        });
        clicked
    }
}

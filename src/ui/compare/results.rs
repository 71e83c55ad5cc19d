//! The table of times and errors.

use egui::{RichText, Sense, Ui, vec2};

use crate::measure::format;
use crate::report::row::{self, BREAKDOWN, BRIEF_STANDING, Column, HEADLINE, Row};
use crate::ui::command::{Commands, Part};
use crate::ui::state::State;
use crate::ui::theme::{self, palette};
use crate::ui::widgets;

const GAP: f32 = 14.0;
/// For a name with a mark or two, so that a mark that comes and goes seldom moves the bars.
const LEAST_NAME: f32 = 210.0;
const LEAST_BAR: f32 = 90.0;
/// Up to this many characters a column holds plain numbers, which are aligned on the right.
const NUMBER: usize = 9;

const ROW: f32 = 25.0;
const REMARK: f32 = 19.0;

pub struct Results;

/// The height that it needs. Live remarks come and go, so they get one line, and the panes stay where they are.
pub fn height(state: &State) -> f32 {
    let has_inference = inference_time(state).is_some();
    let rows = (state.session.setup.variants.len() + usize::from(has_inference)).clamp(1, 6);
    let lines = remarks(state, &state.rows()).len().min(if state.benchmark().is_some() { 3 } else { 1 });
    (rows + 1) as f32 * ROW + lines as f32 * REMARK + 14.0
}

impl Part for Results {
    fn show(&mut self, ui: &mut Ui, state: &State, commands: &mut Commands) {
        let rows = state.rows();
        if rows.is_empty() {
            return widgets::hint(ui, &state.why_empty("to see its time and its error"));
        }
        let digit =
            ui.fonts_mut(|fonts| fonts.glyph_width(&egui::TextStyle::Monospace.resolve(ui.style()), '0'));
        let name_width = rows.iter().map(|row| name_width(ui, row)).fold(LEAST_NAME, f32::max);
        let room = |columns: &[&Column]| {
            ui.available_width()
                - name_width
                - columns.iter().map(|column| width_of(ui, column, digit) + GAP).sum::<f32>()
        };
        let mut columns: Vec<&Column> = HEADLINE.iter().filter(|column| column.applies_to(&rows)).collect();
        while room(&columns) < LEAST_BAR
            && let Some(spare) = columns.iter().position(|column| column.is_spare)
        {
            columns.remove(spare);
        }
        // The errors come last, and must not be pushed out of sight.
        if room(&columns) < LEAST_BAR {
            columns[1] = &BRIEF_STANDING;
        }
        if room(&columns) < 0.0 {
            columns.retain(|column| column.title != "SSIM");
        }
        let bar_width = room(&columns).clamp(0.0, 640.0);
        let longest = row::full_bar(&rows, true);
        egui::ScrollArea::both().auto_shrink(false).show(ui, |ui| {
            egui::Grid::new("results").striped(true).spacing([GAP, 3.0]).min_col_width(0.0).show(ui, |ui| {
                header(ui, &columns, row::has_transfers(&rows) && bar_width > 140.0, digit);
                for row in &rows {
                    name(ui, row, state, commands);
                    bar(ui, row, bar_width, longest);
                    columns.iter().for_each(|column| figure(ui, row, column));
                    ui.end_row();
                }
                inference(ui, state);
            });
            ui.add_space(4.0);
            widgets::remarks(ui, remarks(state, &rows));
        });
    }
}

fn header(ui: &mut Ui, columns: &[&Column], has_transfers: bool, digit: f32) {
    let title = |text: &str| egui::Label::new(theme::small_print(text)).extend();
    ui.add(title("variant"));
    ui.add(title(if has_transfers { "upload, kernel, readback" } else { "" }));
    for column in columns {
        let size = vec2(width_of(ui, column, digit), ui.text_style_height(&egui::TextStyle::Small));
        let layout =
            if column.width <= NUMBER { egui::Layout::right_to_left } else { egui::Layout::left_to_right };
        ui.allocate_ui_with_layout(size, layout(egui::Align::Center), |ui| {
            ui.set_min_width(size.x);
            ui.add(title(column.title)).on_hover_text(column.about)
        });
    }
    ui.end_row();
}

fn width_of(ui: &Ui, column: &Column, digit: f32) -> f32 {
    let font = egui::TextStyle::Small.resolve(ui.style());
    let title = ui.painter().layout_no_wrap(column.title.into(), font, egui::Color32::PLACEHOLDER);
    title.size().x.max(column.width as f32 * digit)
}

fn name_width(ui: &Ui, row: &Row) -> f32 {
    let width = |text: String, style: egui::TextStyle| {
        let galley = ui.painter().layout_no_wrap(text, style.resolve(ui.style()), egui::Color32::PLACEHOLDER);
        galley.size().x + ui.spacing().item_spacing.x
    };
    let marks: f32 = row.marks().into_iter().map(|mark| width(mark.text, egui::TextStyle::Small)).sum();
    // The dot before it, and the gaps round the bar.
    width(row.label().to_string(), egui::TextStyle::Body) + marks + 3.0 * GAP
}

fn name(ui: &mut Ui, row: &Row, state: &State, commands: &mut Commands) {
    ui.horizontal(|ui| {
        ui.set_min_width(150.0);
        widgets::dot(ui, theme::series(row.colour()));
        let name = ui.add(egui::Label::new(row.label()).sense(Sense::CLICK));
        let variants = state.snapshot().map_or(&[][..], |snapshot| &snapshot.variants);
        let about = variants
            .iter()
            .find(|variant| variant.label == row.label())
            .map_or("", |variant| &variant.declared.summary);
        let device = &row.result.detail.device;
        let tip = format!("{about}\nIt ran on {device}.\nClick to make it the baseline for speed-ups");
        if name.on_hover_text(tip.trim()).clicked() {
            commands.edit_setup(state, |setup, _| {
                if let Some(index) = setup.variants.iter().position(|spec| *spec == row.result.variant) {
                    setup.variants[..=index].rotate_right(1);
                }
            });
        }
        for mark in row.marks() {
            let tag = widgets::tag(ui, &mark.text, palette(ui).of(mark.tone));
            if let Some(how) = &row.result.accuracy.violation {
                tag.on_hover_text(how);
            }
        }
    });
}

fn bar(ui: &mut Ui, row: &Row, width: f32, longest: f64) {
    let (rect, response) = ui.allocate_exact_size(vec2(width, 14.0), Sense::hover());
    if width > GAP {
        widgets::time_bar(ui, row, true, rect, longest);
    }
    let figures = || row.figures(&BREAKDOWN).into_iter().chain(row.passes()).collect::<Vec<_>>();
    response.on_hover_ui(|ui| _ = ui.label(figures().join("\n")));
}

/// Every figure has a fixed width, so that no column moves as they change.
fn figure(ui: &mut Ui, row: &Row, column @ &Column { width, .. }: &Column) {
    let cell = (column.cell)(row);
    // What would be too long loses its interval, which the tooltip keeps.
    let text = match cell.text.split(" (").next() {
        Some("") => "–",
        Some(brief) if cell.text.chars().count() > width => brief,
        _ => &cell.text,
    };
    let tip = if text.len() < cell.text.len() { &cell.text } else { column.about };
    let digit = ui.fonts_mut(|fonts| fonts.glyph_width(&egui::TextStyle::Monospace.resolve(ui.style()), '0'));
    let room = (width_of(ui, column, digit) / digit) as usize;
    let text = if width <= NUMBER { format!("{text:>room$}") } else { format!("{text:<room$}") };
    ui.label(RichText::new(text).monospace().color(palette(ui).of(cell.tone))).on_hover_text(tip);
}

/// The benchmark's while its figures are on show, and else that of the frame.
fn inference_time(state: &State) -> Option<f64> {
    match state.benchmark() {
        Some(report) => report.races.first()?.inference_ms,
        None => Some(state.snapshot()?.frame.mask.as_ref()?.inference_ms),
    }
}

fn inference(ui: &mut Ui, state: &State) {
    if let Some(time) = inference_time(state) {
        ui.weak("inference")
            .on_hover_text("The model runs on its own thread, and is part of no kernel's time");
        ui.label("");
        ui.monospace(format!("{:>NUMBER$}", format::time(time)));
        ui.end_row();
    }
}

fn remarks(state: &State, rows: &[Row]) -> Vec<String> {
    let mut remarks: Vec<String> = rows.iter().filter_map(Row::details).collect();
    if let Some(race) = state.benchmark().and_then(|report| report.races.first()) {
        remarks.extend(row::remarks(race, rows));
        remarks.push(format!("{}: {}.", race.heading(), race.conditions()));
        return remarks;
    }
    remarks.extend(rows.iter().filter_map(Row::passes));
    remarks.extend(
        rows.iter().filter_map(|row| {
            Some(format!("{} is not ranked: {}.", row.label(), row.result.why_unranked()?))
        }),
    );
    let stand_in = state.snapshot().and_then(|snapshot| snapshot.stand_in());
    remarks.extend(stand_in.map(|name| {
        format!("The reference is too slow to run live, so errors are against {name}. Pause to run it.")
    }));
    remarks
}

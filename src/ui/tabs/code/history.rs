//! Every saved version of a variant, with its time and its error.

use egui::{RichText, Ui};
use egui_plot::{Line, Points};

use crate::live::VariantState;
use crate::report::row::{self, Row};
use crate::ui::command::{Command, Commands};
use crate::ui::state::State;
use crate::ui::tabs::plots::{marks, time_plot};
use crate::ui::theme::{self, palette};
use crate::ui::versions::Version;
use crate::ui::widgets;

/// Returns the index of a version whose diff is asked for.
pub fn show(ui: &mut Ui, variant: &VariantState, state: &State, commands: &mut Commands) -> Option<usize> {
    let versions = state.versions_of(&variant.spec);
    let results = versions.iter().map(|version| version.result(&state.session.request.setup));
    let mut measured = row::rows(results.clone().flatten()).into_iter();
    let rows: Vec<_> = results.map(|result| result.and_then(|_| measured.next())).collect();
    ui.label(theme::small_print("Each saved version's live time and error"));
    plot(ui, &rows);
    let mut to_compare = None;
    egui::ScrollArea::both().auto_shrink(false).show(ui, |ui| {
        egui::Grid::new("versions").striped(true).min_col_width(0.0).show(ui, |ui| {
            for (index, (version, row)) in versions.iter().zip(&rows).enumerate().rev() {
                ui.weak((index + 1).to_string());
                figures(ui, version, row.as_ref());
                if index + 1 < versions.len() {
                    to_compare = to_compare
                        .or(ui.horizontal(|ui| actions(ui, variant, version, index, commands)).inner);
                } else {
                    ui.weak("on disk");
                }
                ui.end_row();
            }
        });
    });
    to_compare
}

fn plot(ui: &mut Ui, rows: &[Option<Row>]) {
    let palette = palette(ui);
    let points = (1..)
        .zip(rows)
        .filter_map(|(number, row)| row.map(|row| (row, [f64::from(number), row.time(false).log10()])));
    let shown = time_plot("History", points.clone().map(|(_, [_, time])| time))
        .height((0.42 * ui.available_height()).max(60.0))
        .x_grid_spacer(marks(8.0, 1.0))
        .include_x(0.5)
        .include_x(rows.len() as f64 + 0.5)
        .show(ui, |plot| {
            let ranked = points.clone().filter(|(row, _)| row.result.is_ranked()).map(|(_, point)| point);
            plot.line(Line::new("", ranked.collect::<Vec<_>>()).color(palette.accent).allow_hover(false));
            for (row, point) in points {
                let colour = if row.result.is_ranked() { palette.accent } else { palette.bad };
                let name = format!("version {}: {}", point[0], row.error().text);
                plot.points(Points::new(name, vec![point]).radius(4.5).color(colour));
            }
        });
    widgets::named(shown.response, "History plot", "Red versions are wrong");
}

fn figures(ui: &mut Ui, version: &Version, row: Option<&Row>) {
    let palette = palette(ui);
    match (row, &version.variant) {
        (_, Err(why)) => {
            ui.colored_label(palette.bad, "does not load").on_hover_text(why);
            ui.label("");
        }
        (None, _) => {
            ui.weak("not measured").on_hover_text("It has not run under these settings");
            ui.label("");
        }
        (Some(row), _) => {
            let error = row.error();
            ui.monospace(row.kernel());
            ui.label(RichText::new(error.text).monospace().color(palette.of(error.tone)))
                .on_hover_text("Its largest error");
        }
    }
}

fn actions(
    ui: &mut Ui,
    variant: &VariantState,
    version: &Version,
    index: usize,
    commands: &mut Commands,
) -> Option<usize> {
    ui.spacing_mut().item_spacing.x = 3.0;
    ui.spacing_mut().button_padding.x = 5.0;
    let mut button = |text: &str, is_possible, tip| {
        let button = ui.add_enabled(is_possible, egui::Button::new(text));
        widgets::named(button, &format!("{text} version {}", index + 1), tip).clicked()
    };
    let wants_diff = button("Diff", true, "See what has changed since");
    if button("Race", version.variant.is_ok(), "Race it again, beside the newest")
        && let Ok(code) = &version.variant
    {
        let label = format!("{} v{}", variant.label, index + 1);
        commands.push(Command::RaceVersion(label, Box::new(code.clone())));
    }
    let tip = "Write it back to its file. The newest stays in this list";
    if button("Restore", !version.texts.is_empty(), tip) {
        for old in version.texts.iter() {
            if let Some(now) = variant.texts.iter().find(|now| now.path == old.path)
                && old.text != now.text
            {
                commands.push(Command::SaveText {
                    path: old.path.clone(),
                    expected: vec![now.text.to_string()],
                    text: old.text.to_string(),
                });
            }
        }
    }
    wants_diff.then_some(index)
}

//! Every saved version of the selected variant, with how it did against the last good one.

use egui::{RichText, Ui};
use egui_plot::{GridMark, Line, Points};

use crate::live::VariantState;
use crate::measure::format;
use crate::service::Verdict;
use crate::ui::command::{Command, Commands, Part};
use crate::ui::plots::{marks, plot};
use crate::ui::state::State;
use crate::ui::theme::palette;
use crate::ui::versions::{Version, levels, rival_of};
use crate::ui::widgets;

const TABLE_WIDTH: f32 = 320.0;

pub struct History;

/// Whether there is more than one version to show.
pub fn has_any(state: &State) -> bool {
    state.selected().is_some_and(|variant| state.versions_of(&variant.spec).len() > 1)
}

impl Part for History {
    fn show(&mut self, ui: &mut Ui, state: &State, commands: &mut Commands) {
        let Some(variant) = state.selected() else { return };
        let versions = state.versions_of(&variant.spec);
        ui.horizontal_top(|ui| {
            chart(ui, versions);
            ui.vertical(|ui| table(ui, variant, versions, commands));
        });
    }
}

fn table(ui: &mut Ui, variant: &VariantState, versions: &[Version], commands: &mut Commands) {
    egui::ScrollArea::both().auto_shrink(false).min_scrolled_height(20.0).show(ui, |ui| {
        egui::Grid::new("versions").striped(true).spacing([6.0, 3.0]).min_col_width(0.0).show(ui, |ui| {
            for (index, version) in versions.iter().enumerate().rev() {
                ui.weak(format!("v{}", index + 1));
                figures(ui, versions, index);
                if index + 1 < versions.len() {
                    ui.horizontal(|ui| actions(ui, variant, version, index, commands));
                } else {
                    ui.weak("on disk");
                }
                ui.end_row();
            }
        });
    });
}

fn chart(ui: &mut Ui, versions: &[Version]) {
    let levels = levels(versions);
    let point = |index: usize| Some([index as f64 + 1.0, levels[index]?.log2()]);
    let links: Vec<_> = (0..versions.len())
        .filter_map(|index| Some([point(rival_of(versions, index)?)?, point(index)?]))
        .collect();
    if links.is_empty() {
        return;
    }
    let accent = palette(ui).accent;
    let points: Vec<_> = (0..versions.len()).filter_map(point).collect();
    let shown = plot("History")
        .include_y(-1.0)
        .include_y(1.0)
        .width((ui.available_width() - TABLE_WIDTH).max(110.0))
        .y_axis_min_width(20.0)
        .y_grid_spacer(marks(4.0, 1.0))
        .y_axis_formatter(|mark: GridMark, _: &_| format!("{}×", format::plain(mark.value.exp2())))
        .x_axis_formatter(|mark: GridMark, _: &_| format!("v{}", mark.value))
        .x_grid_spacer(marks(4.0, 1.0))
        .set_margin_fraction(egui::vec2(0.0, 0.12))
        .include_x(0.5)
        .include_x(versions.len() as f64 + 0.5)
        .show_x(false)
        .show_y(false)
        .show(ui, |plot| {
            links
                .into_iter()
                .for_each(|link| plot.line(Line::new("", link.to_vec()).color(accent).width(2.0)));
            plot.points(Points::new("", points).radius(4.0).color(accent));
        });
    widgets::named(
        shown.response,
        "History plot",
        "Each version's time over the first one's, from its race against the one before. It is flat where that found no change",
    );
}

fn figures(ui: &mut Ui, versions: &[Version], index: usize) {
    let palette = palette(ui);
    let outcome = &versions[index].outcome;
    match (&outcome.mistake, &outcome.versus, rival_of(versions, index)) {
        (Some(why), ..) => ui.colored_label(palette.bad, "does not load").on_hover_text(why),
        _ if outcome.is_wrong => ui.colored_label(palette.bad, "not ranked"),
        (_, Some((_, ratio)), Some(rival)) => {
            let (words, colour) = match ratio.verdict {
                Verdict::Faster => (format::factor(ratio.speedup), palette.good),
                Verdict::Slower => (format::factor(ratio.speedup), palette.warn),
                Verdict::Same | Verdict::Unclear => ("no change".into(), palette.ink),
            };
            ui.colored_label(colour, words)
                .on_hover_text(format::relation(Some(*ratio), &format!("version {}", rival + 1)))
        }
        _ => ui.weak("–").on_hover_text("It was raced against no earlier version"),
    };
    let colour = if outcome.is_wrong { palette.bad } else { palette.dim };
    ui.label(RichText::new(&outcome.error).small().color(colour))
        .on_hover_text("Its largest error on the last frame that it ran on");
}

fn actions(ui: &mut Ui, variant: &VariantState, version: &Version, index: usize, commands: &mut Commands) {
    ui.spacing_mut().item_spacing.x = 3.0;
    ui.spacing_mut().button_padding.x = 5.0;
    let mut button = |text: &str, is_possible, tip| {
        let button = ui.add_enabled(is_possible, egui::Button::new(RichText::new(text).small()));
        let button = button.on_disabled_hover_text("Only a version that has run since the window opened can");
        widgets::named(button, &format!("{text} version {}", index + 1), tip).clicked()
    };
    if button("Diff", true, "See what has changed since") {
        commands.push(Command::DiffVersion(variant.spec.clone(), index));
    }
    if button("Race", version.variant.is_some(), "Race it again, beside the newest")
        && let Some(code) = &version.variant
    {
        let label = format!("{} v{}", variant.label, index + 1);
        commands.push(Command::RaceVersion(label, Box::new(code.clone())));
    }
    let tip = "Write it back to its file, and race it against the newest, which stays in this list";
    if button("Restore", !version.texts.is_empty(), tip) {
        for old in version.texts.iter() {
            if let Some(now) = variant.texts.iter().find(|now| now.path == old.path && now.text != old.text) {
                let (expected, text) = (vec![now.text.to_string()], old.text.to_string());
                commands.push(Command::SaveText { path: old.path.clone(), expected, text });
            }
        }
    }
}

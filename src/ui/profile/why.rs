//! What limits the selected variant, with the evidence, or else the roofline.

use egui::Ui;

use super::roofline;
use crate::live::VariantState;
use crate::report::explanation;
use crate::service::Explanation;
use crate::ui::command::{Command, Commands, Part};
use crate::ui::state::State;
use crate::ui::theme::{self, palette};
use crate::ui::{trials, widgets};

const VIEWS: [(bool, &str, &str); 2] = [
    (false, "Why", "What limits a variant, found by experiment"),
    (true, "Roofline", "Each variant against its device's memory and arithmetic"),
];

#[derive(Default)]
pub struct Why {
    may_drop_checks: bool,
}

impl Part for Why {
    fn show(&mut self, ui: &mut Ui, state: &State, commands: &mut Commands) {
        let variant = state.selected().filter(|_| !state.arrangement.has_roofline);
        ui.horizontal_wrapped(|ui| {
            commands.edit_arrangement(state, |arrangement| {
                widgets::choices(ui, &mut arrangement.has_roofline, &VIEWS)
            });
            if let Some(variant) = variant {
                self.controls(ui, variant, state, commands);
            }
        });
        match variant.map(|variant| state.explanation(&variant.spec)) {
            _ if state.arrangement.has_roofline => roofline::show(ui, state),
            None => widgets::hint(ui, &state.why_empty("to ask what limits it")),
            Some(None) => widgets::hint(
                ui,
                "Explain finds what limits a variant on this frame, in under twenty seconds.",
            ),
            Some(Some(found)) => {
                _ = egui::ScrollArea::vertical().auto_shrink(false).show(ui, |ui| answer(ui, found))
            }
        }
    }
}

impl Why {
    fn controls(&mut self, ui: &mut Ui, variant: &VariantState, state: &State, commands: &mut Commands) {
        widgets::drop_down(ui, "Variant to explain", &variant.label, "Whose limit to find", 150.0, |ui| {
            for (index, other) in state.snapshot().iter().flat_map(|snapshot| &snapshot.variants).enumerate()
            {
                if widgets::selectable(ui, other.label == variant.label, &other.label, "Ask about this one") {
                    commands.select(state, index);
                }
            }
        });
        let tip = "Freeze this frame, change one thing at a time, and race the results";
        if widgets::primary_if(ui, !state.is_busy() && variant.ran.is_ok(), "Explain", tip) {
            commands
                .push(Command::Explain { spec: variant.spec.clone(), may_drop_checks: self.may_drop_checks });
        }
        let is_users_shader =
            variant.variant.as_ref().is_ok_and(|own| !own.policy.is_safe && own.runtime.uses_the_adapter());
        if is_users_shader && !state.session.trusts(&variant.spec) {
            ui.checkbox(&mut self.may_drop_checks, "Try it without wgpu's checks")
                .on_hover_text("Once it has passed with them. A stray index can then crash the driver");
        }
    }
}

/// The sentence, and the evidence under it.
fn answer(ui: &mut Ui, found: &Explanation) {
    let colour = if found.fails { palette(ui).bad } else { palette(ui).ink };
    ui.label(theme::bold_text(&found.sentence, 14.0).color(colour));
    trials::show(ui, found, 12.0);
    ui.add_space(4.0);
    ui.label(theme::small_print(explanation::heading(found)));
    let ceilings = explanation::ceilings(&found.ceilings);
    if !ceilings.rows.is_empty() {
        widgets::table(ui, "ceilings", &ceilings);
    }
    widgets::remarks(ui, explanation::remarks(found));
}

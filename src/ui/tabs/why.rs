//! What limits a variant, with the evidence.

use egui::Ui;

use crate::report::explanation;
use crate::service::Explanation;
use crate::ui::command::{Command, Commands, Part};
use crate::ui::state::State;
use crate::ui::theme::{self, palette};
use crate::ui::widgets;

#[derive(Default)]
pub struct Why {
    /// A spec; without one, the selected variant.
    chosen: Option<String>,
    may_drop_checks: bool,
}

impl Part for Why {
    fn show(&mut self, ui: &mut Ui, state: &State, commands: &mut Commands) {
        let variants = state.snapshot().map_or(&[][..], |snapshot| &snapshot.variants);
        let chosen = variants.iter().find(|variant| Some(&variant.spec) == self.chosen.as_ref());
        let Some(variant) = chosen.or(variants.get(state.session.looks.selected)).or(variants.first()) else {
            return widgets::hint(ui, &state.why_empty("to ask what limits it"));
        };
        let found = state.explanation(&variant.spec);
        ui.horizontal(|ui| {
            let tip = "Whose limit to find";
            widgets::drop_down(ui, "Variant to explain", &variant.label, tip, 180.0, |ui| {
                for other in variants {
                    ui.selectable_value(&mut self.chosen, Some(other.spec.clone()), &other.label)
                        .on_hover_text("Ask about this one");
                }
            });
            let tip = "Freeze this frame, change one thing at a time, and race the results";
            if widgets::primary_if(ui, !state.is_busy() && variant.ran.is_ok(), "Explain", tip) {
                commands.push(Command::Explain {
                    spec: variant.spec.clone(),
                    may_drop_checks: self.may_drop_checks,
                });
            }
            let is_users_shader = variant
                .variant
                .as_ref()
                .is_ok_and(|own| !own.policy.is_safe && own.runtime.uses_the_adapter());
            if is_users_shader && !state.session.trusts(&variant.spec) {
                ui.checkbox(&mut self.may_drop_checks, "Try it without wgpu's checks")
                    .on_hover_text("Once it has passed with them. A stray index can then crash the driver");
            }
            if let Some(found) = found {
                ui.weak(explanation::heading(found));
            }
        });
        let Some(found) = found else {
            let about = "Explain finds what limits a variant on this frame, in under twenty seconds.";
            return widgets::hint(ui, about);
        };
        egui::ScrollArea::vertical().auto_shrink(false).show(ui, |ui| answer(ui, found));
    }
}

/// The sentence, and the evidence under it.
fn answer(ui: &mut Ui, found: &Explanation) {
    let colour = if found.fails { palette(ui).bad } else { palette(ui).ink };
    ui.label(theme::bold_text(&found.sentence, 15.0).color(colour));
    ui.add_space(4.0);
    ui.horizontal_top(|ui| {
        for (id, table) in
            [("evidence", explanation::evidence(found)), ("ceilings", explanation::ceilings(&found.ceilings))]
        {
            if !table.rows.is_empty() {
                widgets::table(ui, id, &table);
                ui.add_space(24.0);
            }
        }
    });
    widgets::remarks(ui, explanation::remarks(found));
}

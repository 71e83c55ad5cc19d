//! The real source of two variants, next to each other.

use egui::Ui;
use egui_extras::syntax_highlighting::{CodeTheme, highlight};

use crate::live::VariantState;
use crate::ui::command::{Command, Commands, Part};
use crate::ui::state::State;
use crate::ui::target::Target;
use crate::ui::widgets;

#[derive(Default)]
pub struct Code {
    /// The variant that the user has chosen for each side.
    chosen: [Option<usize>; 2],
}

impl Part for Code {
    fn show(&mut self, ui: &mut Ui, state: &State, commands: &mut Commands) {
        let Some(variants) =
            state.snapshot().map(|snapshot| &snapshot.variants).filter(|all| !all.is_empty())
        else {
            return widgets::hint(ui, "Tick a variant on the left to read its code.");
        };
        ui.columns(2, |columns| {
            for (side, ui) in columns.iter_mut().enumerate() {
                let by_default = if side == 0 { 0 } else { state.session.looks.selected.max(1) };
                let variant = &variants[self.chosen[side].unwrap_or(by_default).min(variants.len() - 1)];
                ui.horizontal(|ui| {
                    widgets::drop_down(
                        ui,
                        ["Left code", "Right code"][side],
                        &variant.label,
                        "Whose code to show",
                        180.0,
                        |ui| {
                            for (index, other) in variants.iter().enumerate() {
                                ui.selectable_value(&mut self.chosen[side], Some(index), &other.label)
                                    .on_hover_text("Show its code");
                            }
                        },
                    );
                    buttons(ui, variant, state, commands);
                });
                if variant.ran.is_err() && variant.declared.source.is_empty() {
                    widgets::hint(ui, "Its code is shown once a version of it has run.");
                    continue;
                }
                let text = match variant.declared.included {
                    "" => variant.declared.source.to_string(),
                    common => format!("{}\n// What `use common` adds:\n\n{common}", variant.declared.source),
                };
                source(ui, side, &text, variant.declared.fork_extension);
            }
        });
    }
}

fn buttons(ui: &mut Ui, variant: &VariantState, state: &State, commands: &mut Commands) {
    let Some(extension) = variant.declared.fork_extension else { return };
    if widgets::button(ui, "Fork", "Copy it to a file of your own, which joins the race") {
        commands.push(Command::AskForPath(Target::Fork(variant.spec.clone(), extension)));
    }
    let tune = ui.add_enabled(!state.is_busy(), egui::Button::new("Tune"));
    if tune.on_hover_text("Try each value that it lists for its overrides, macros or variables").clicked() {
        commands.push(Command::Tune(variant.spec.clone()));
    }
}

fn source(ui: &mut Ui, side: usize, text: &str, extension: Option<&str>) {
    if text.is_empty() {
        return widgets::hint(ui, "Its source is not known to this program.");
    }
    egui::Frame::new().fill(ui.visuals().extreme_bg_color).corner_radius(6).inner_margin(8).show(ui, |ui| {
        let mut area = egui::ScrollArea::both().id_salt((side, text));
        // The imports would fill a low panel, so code that is new to it opens below them.
        let seen = ui.scope_id().with((side, text));
        if ui.data_mut(|data| !std::mem::replace(data.get_temp_mut_or_default(seen), true)) {
            let imports = text
                .lines()
                .take_while(|line| line.is_empty() || line.starts_with("use ") || line.starts_with("//!"));
            let skipped = if extension.is_some() || text.contains("@compute") { 0 } else { imports.count() };
            area = area.vertical_scroll_offset(
                skipped as f32 * ui.text_style_height(&egui::TextStyle::Monospace).round(),
            );
        }
        area.auto_shrink(false).min_scrolled_height(20.0).show(ui, |ui| {
            let language = match extension {
                Some("py") => "py",
                // WGSL's keywords and comments are near enough to Rust's.
                Some("wgsl") | None => "rs",
                Some(_) => "cpp",
            };
            let mut job = highlight(ui.ctx(), ui.style(), &CodeTheme::from_style(ui.style()), text, language);
            // The stock light colours are too pale for a projector.
            for section in job.sections.iter_mut().filter(|_| !ui.visuals().dark_mode) {
                section.format.color = section.format.color.lerp_to_gamma(egui::Color32::BLACK, 0.42);
            }
            ui.add(egui::Label::new(job).extend().selectable(true));
        });
    });
}

//! Whatever needs the user's attention. It floats over the panes, so that they stay where they are.

use std::time::{Duration, Instant};

use egui::{Color32, RichText, Ui};

use super::command::{Command, Commands, Part};
use super::state::{Notice, State};
use super::theme::palette;
use super::widgets;

/// Good news is shown for the first, and fades over the second. A problem stays.
const SHOWN: Duration = Duration::from_secs(4);
const FADING: Duration = Duration::from_millis(700);
const WIDEST: f32 = 820.0;

#[derive(Default)]
pub struct Notices {
    /// The good news on show, and since when.
    done: Option<(String, Instant)>,
}

impl Part for Notices {
    /// At the foot of the `ui`'s whole area.
    fn show(&mut self, ui: &mut Ui, state: &State, commands: &mut Commands) {
        let area = ui.max_rect();
        let floating = egui::Area::new(egui::Id::unique("notices"))
            .pivot(egui::Align2::CENTER_BOTTOM)
            .fixed_pos(area.center_bottom())
            .constrain(false)
            .fade_in(false);
        floating.show(ui.ctx(), |ui| {
            ui.set_width(WIDEST.min(area.width() - 20.0));
            problems(ui, state, commands);
            self.notice(ui, state, commands);
        });
    }
}

impl Notices {
    fn notice(&mut self, ui: &mut Ui, state: &State, commands: &mut Commands) {
        self.done.take_if(|(shown, _)| !matches!(&state.notice, Some(Notice::Done(text)) if text == shown));
        let (colour, text, opacity) = match &state.notice {
            None => return,
            Some(Notice::Problem(text)) => (palette(ui).bad, text, 1.0),
            Some(Notice::Done(text)) => {
                let age = self.done.get_or_insert_with(|| (text.clone(), Instant::now())).1.elapsed();
                ui.ctx().request_repaint_after(SHOWN.saturating_sub(age));
                (palette(ui).good, text, 1.0 - age.saturating_sub(SHOWN).div_duration_f32(FADING))
            }
        };
        ui.set_opacity(opacity.max(0.0));
        if alert(ui, colour, text, "Dismiss", "Hide this message") || opacity <= 0.0 {
            commands.push(Command::DismissNotice);
        }
    }
}

fn problems(ui: &mut Ui, state: &State, commands: &mut Commands) {
    let palette = palette(ui);
    let status = &state.status;
    let engine_error = status.engine_error.as_ref().filter(|_| !state.awaits_permission());
    for problem in
        [status.source_error.as_ref(), engine_error, status.model_error.as_ref()].into_iter().flatten()
    {
        if alert(ui, palette.bad, &problem.to_string(), "Retry", "Try it again") {
            commands.push(Command::Retry);
        }
    }
    let withheld = state.session.withheld();
    let warning = format!("This asks to run code that can do whatever you can: {}", withheld.join(", "));
    if !withheld.is_empty()
        && alert(ui, palette.warn, &warning, "Allow", "Load it, until the window is closed")
    {
        commands.push(Command::AllowWithheld);
    }
    if let Some(mistake) = state.manifest.as_ref().and_then(|manifest| manifest.mistake.as_ref()) {
        alert(
            ui,
            palette.warn,
            &format!("The manifest has a mistake; its last good version runs on.\n{mistake}"),
            "",
            "",
        );
    }
    let Some(snapshot) = state.snapshot().filter(|_| !state.has_stopped()) else { return };
    let reference = snapshot.reference.stale.as_ref();
    // The reference's file is often a ticked variant's too.
    let variants =
        snapshot.variants.iter().filter_map(|variant| Some((&variant.label[..], variant.stale.as_ref()?)));
    let variants = variants.filter(|(_, why)| Some(*why) != reference);
    for (name, why) in reference.map(|why| ("The reference", why)).into_iter().chain(variants) {
        alert(ui, palette.warn, &format!("{name} is stale; its last good version runs on.\n{why}"), "", "");
    }
}

/// Returns whether its button, if it has one, was pressed.
fn alert(ui: &mut Ui, colour: Color32, text: &str, action: &str, tip: &str) -> bool {
    let frame = egui::Frame::new()
        .fill(palette(ui).panel.lerp_to_gamma(colour, 0.12))
        .stroke((1.0, colour))
        .shadow(ui.visuals().popup_shadow)
        .corner_radius(6)
        .inner_margin(8);
    let shown = frame.show(ui, |ui| {
        ui.with_layout(egui::Layout::right_to_left(egui::Align::Min), |ui| {
            let is_pressed = !action.is_empty() && widgets::button(ui, action, tip);
            // A compiler's excerpt points at its column, which needs a fixed width.
            let text = if text.contains('\n') {
                RichText::new(text.lines().take(8).collect::<Vec<_>>().join("\n")).monospace()
            } else {
                RichText::new(text)
            };
            ui.with_layout(egui::Layout::top_down(egui::Align::Min), |ui| {
                ui.add(egui::Label::new(text).wrap().selectable(true))
            });
            is_pressed
        })
    });
    shown.inner.inner
}

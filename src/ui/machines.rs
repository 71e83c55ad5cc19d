//! The choice of the machine that the race runs on.

use egui::{Key, Ui};

use super::command::{Command, Commands};
use super::state::State;
use super::theme::palette;
use super::widgets;
use crate::service::far::place::Place;

fn title(place: &Place) -> String {
    if *place == Place::Local { "This machine".into() } else { place.to_string() }
}

pub fn choose(ui: &mut Ui, state: &State, commands: &mut Commands) {
    let (session, width) = (&state.session, ui.available_width());
    let list = egui::ComboBox::from_id_salt("Machine")
        .selected_text(title(&session.place))
        .width(width)
        .height(420.0);
    // A click in its text field must not close it.
    let list = list.truncate().close_behavior(egui::PopupCloseBehavior::CloseOnClickOutside);
    let shown = ui.allocate_ui(egui::vec2(width, ui.spacing().interact_size.y), |ui| {
        let entries = |ui: &mut Ui| {
            if state.devices.hosts.is_none() {
                commands.push(Command::FindHosts);
            }
            let named = session.places.iter().filter(|place| **place != Place::Local);
            let hosts = state.devices.hosts.iter().flatten().filter(|host| !session.places.contains(host));
            let mut chosen = None;
            for place in [&Place::Local].into_iter().chain(named).chain(hosts) {
                if widgets::selectable(
                    ui,
                    *place == session.place,
                    &title(place),
                    "Run the kernels there, on the frames from here",
                ) {
                    chosen = Some(place.clone());
                }
            }
            if let Some(place) = typed(ui).or(chosen) {
                commands.push(if place == session.place { Command::Retry } else { Command::RunOn(place) });
                ui.close();
            }
        };
        list.show_ui(ui, entries).response
    });
    widgets::named(shown.inner, "Machine", "The computer that variants run on");
}

/// A machine's name, once Enter has been pressed.
fn typed(ui: &mut Ui) -> Option<Place> {
    let id = egui::Id::unique("typed machine");
    let mut text: String = ui.data(|data| data.get_temp(id)).unwrap_or_default();
    let field = ui.add(egui::TextEdit::singleline(&mut text).hint_text("ssh:HOST or exec:COMMAND"));
    let field = widgets::named(field, "Another machine", "It needs the same kernelscope on its PATH");
    let place = text.trim().parse::<Place>();
    if let Some(mistake) = place.as_ref().err().filter(|_| !text.is_empty() && !field.has_focus()) {
        ui.colored_label(palette(ui).warn, mistake.to_string());
    }
    ui.data_mut(|data| data.insert_temp(id, text));
    place.ok().filter(|_| field.lost_focus() && ui.input(|input| input.key_pressed(Key::Enter)))
}

//! Where each part of the window stands, for each task.

use egui::{Frame, Margin, Panel, Ui};

use super::App;
use crate::ui::arrangement::{Chart, Task};
use crate::ui::banner::Banner;
use crate::ui::command::{Commands, Part};
use crate::ui::compare::{Charts, results};
use crate::ui::dialogs::Dialogs;
use crate::ui::edit::{Code, history};
use crate::ui::notices::Notices;
use crate::ui::profile::Profile;
use crate::ui::profile::why::Why;
use crate::ui::side_panel::SidePanel;
use crate::ui::status_bar::StatusBar;
use crate::ui::strip::FrameStrip;
use crate::ui::top_bar::TopBar;
use crate::ui::tour::pages;
use crate::ui::viewer::Viewer;
use crate::ui::{theme, widgets};

/// The parts that have a state of their own.
pub struct Parts {
    pub viewer: Viewer,
    pub code: Code,
    pub dialogs: Dialogs,
    charts: Charts,
    profile: Profile,
    why: Why,
    notices: Notices,
}

impl Parts {
    pub fn new(viewer: Viewer) -> Self {
        let (code, dialogs, charts, profile, why, notices) = Default::default();
        Self { viewer, code, dialogs, charts, profile, why, notices }
    }
}

/// A panel whose edge can be dragged, at first at `size` of the `room`.
fn split(panel: Panel, frame: Frame, size: f32, room: f32) -> Panel {
    panel.frame(frame).resizable(true).default_size(size).size_range(60.0..=(0.8 * room).max(60.0))
}

fn padded(ui: &Ui, x: i8, y: i8) -> Frame {
    Frame::new().fill(theme::palette(ui).panel).inner_margin(Margin::symmetric(x, y))
}

impl App {
    /// Each part's commands are applied before the next part is shown.
    fn show(&mut self, ui: &mut Ui, part: fn(&mut Parts) -> &mut dyn Part) {
        let mut commands = Commands::default();
        part(&mut self.parts).show(ui, &self.state, &mut commands);
        self.apply_all(commands);
    }

    /// The same for a part that has no state.
    fn show_plain(&mut self, ui: &mut Ui, mut part: impl Part) {
        let mut commands = Commands::default();
        part.show(ui, &self.state, &mut commands);
        self.apply_all(commands);
    }

    pub(super) fn lay_out(&mut self, ui: &mut Ui) {
        let is_at_work = !self.state.presenting && self.state.tour.is_none();
        let task = self.state.task();
        if !self.state.presenting {
            Panel::top("top").frame(padded(ui, 12, 7)).show(ui, |ui| self.show_plain(ui, TopBar));
            Panel::bottom("status").frame(padded(ui, 12, 2)).show(ui, |ui| self.show_plain(ui, StatusBar));
        }
        if is_at_work {
            if self.state.has_a_strip() {
                Panel::top("strip").frame(padded(ui, 12, 4)).show(ui, |ui| self.show_plain(ui, FrameStrip));
            }
            let side = Panel::left("side").frame(padded(ui, 12, 10)).resizable(false).exact_size(268.0);
            side.show(ui, |ui| self.show_plain(ui, SidePanel));
            if task == Task::Compare {
                self.under_the_panes(ui);
            }
        }
        let margin = if is_at_work { Margin { bottom: 4, ..Margin::same(10) } } else { Margin::same(20) };
        egui::CentralPanel::no_frame()
            .frame(Frame::new().fill(theme::palette(ui).page).inner_margin(margin))
            .show(ui, |ui| {
                self.show_plain(ui, Banner);
                match task {
                    _ if self.state.tour.as_ref().is_some_and(|tour| tour.has_a_page()) => {
                        self.show_plain(ui, pages::Page)
                    }
                    Task::Compare => self.panes(ui),
                    Task::Profile => self.profile(ui),
                    Task::Edit => self.edit(ui),
                }
                self.show(ui, |parts| &mut parts.notices);
            });
        self.show(ui, |parts| &mut parts.dialogs);
    }

    fn panes(&mut self, ui: &mut Ui) {
        puffin::profile_scope!("panes");
        widgets::confined(ui, |ui| self.show(ui, |parts| &mut parts.viewer));
    }

    fn under_the_panes(&mut self, ui: &mut Ui) {
        let room = ui.available_height();
        if self.state.arrangement.chart != Chart::None {
            split(Panel::bottom("chart"), padded(ui, 12, 8), (0.28 * room).clamp(170.0, 300.0), room)
                .show(ui, |ui| widgets::confined(ui, |ui| self.show(ui, |parts| &mut parts.charts)));
        }
        // It has a size of its own for each height that it needs.
        let height = results::height(&self.state);
        split(Panel::bottom(("results", height as u32)), padded(ui, 12, 6), height, room)
            .show(ui, |ui| widgets::confined(ui, |ui| self.show_plain(ui, results::Results)));
    }

    /// A column on the right, with the panes at its top and a card of this `share` of its height under them.
    fn beside(&mut self, ui: &mut Ui, name: &str, share: Option<f32>, card: impl FnOnce(&mut Self, &mut Ui)) {
        let (frame, room) =
            (Frame::new().inner_margin(Margin { left: 10, ..Margin::ZERO }), ui.available_size());
        split(Panel::right(name), frame, 0.44 * room.x, room.x).show_separator_line(false).show(ui, |ui| {
            widgets::confined(ui, |ui| {
                if let Some(share) = share {
                    let frame = padded(ui, 10, 8).corner_radius(7).outer_margin(Margin {
                        top: 6,
                        bottom: 6,
                        ..Margin::ZERO
                    });
                    split(Panel::bottom((name, "card")), frame, (share * room.y).max(128.0), room.y)
                        .show_separator_line(false)
                        .show(ui, |ui| widgets::confined(ui, |ui| card(self, ui)));
                }
                self.panes(ui);
            });
        });
    }

    fn profile(&mut self, ui: &mut Ui) {
        self.beside(ui, "profile", Some(0.58), |app, ui| app.show(ui, |parts| &mut parts.why));
        widgets::confined(ui, |ui| self.show(ui, |parts| &mut parts.profile));
    }

    fn edit(&mut self, ui: &mut Ui) {
        if !self.parts.code.is_wide() {
            let share = history::has_any(&self.state).then_some(0.21);
            self.beside(ui, "edit", share, |app, ui| app.show_plain(ui, history::History));
        }
        widgets::confined(ui, |ui| self.show(ui, |parts| &mut parts.code));
    }
}

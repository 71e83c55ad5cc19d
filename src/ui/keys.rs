//! The keyboard.

use egui::Key;

use super::App;
use super::dialogs::{Dialog, Target};
use super::document::Zoom;

pub const HELP: [(&str, &str); 16] = [
    ("Space", "Pause or play"),
    ("← →", "Step a frame; in a tour, go to another question"),
    ("1 to 9", "Pick the variant whose difference is shown"),
    ("Hold Shift", "See the reference in every pane"),
    ("F", "Fit the frame; again, fill the panes"),
    ("Ctrl+0", "One pixel to one"),
    ("Wheel, drag", "Zoom at the cursor, and pan"),
    ("E, Shift+E", "Raise or lower the difference's gain"),
    ("N", "Stretch the greys to the values that occur"),
    ("W", "Go to the worst pixel"),
    ("Click", "Pin a pixel; Alt and the arrows nudge it"),
    ("Right drag", "Mark a region, for its own statistics"),
    ("Escape", "Drop the pin and the region; leave the tour"),
    ("Ctrl+O", "Open a file"),
    ("F11", "Present: full screen, large type, no controls"),
    ("?", "This list"),
];

const DIGITS: [Key; 9] =
    [Key::Num1, Key::Num2, Key::Num3, Key::Num4, Key::Num5, Key::Num6, Key::Num7, Key::Num8, Key::Num9];

impl App {
    pub(super) fn keys(&mut self, context: &egui::Context) {
        // A focused control has the keys to itself: Space presses it, and the arrows move it.
        if self.dialog.is_some()
            || context.memory(|memory| memory.focused().is_some())
            || egui::Popup::is_any_open(context)
        {
            return;
        }
        let pressed = |event: &egui::Event| match *event {
            egui::Event::Key { key, pressed: true, modifiers, .. } => Some((key, modifiers)),
            _ => None,
        };
        for (key, modifiers) in
            context.input(|input| input.events.iter().filter_map(pressed).collect::<Vec<_>>())
        {
            let arrow = [
                (Key::ArrowLeft, [-1, 0]),
                (Key::ArrowRight, [1, 0]),
                (Key::ArrowUp, [0, -1]),
                (Key::ArrowDown, [0, 1]),
            ];
            let arrow = arrow.into_iter().find(|(arrow, _)| *arrow == key).map(|(_, step)| step);
            let looks = &mut self.session.looks;
            match (key, arrow) {
                (_, Some(step)) if modifiers.alt => self.viewer.nudge(step),
                (_, Some([step @ (-1 | 1), _])) if self.tour.is_some() => self.step_tour(step),
                (_, Some([step @ (-1 | 1), _])) => self.step_frame(step > 0),
                (Key::PageUp | Key::PageDown, _) => self.step_tour(if key == Key::PageUp { -1 } else { 1 }),
                (Key::Space, _) => self.session.playback.paused ^= true,
                (Key::F, _) => looks.zoom = if looks.zoom == Zoom::Fit { Zoom::Fill } else { Zoom::Fit },
                (Key::Num0, _) if modifiers.command => self.zoom_to_one(),
                (Key::O, _) if modifiers.command => self.ask_for(Target::Open),
                (Key::E, _) => self.change_gain(if modifiers.shift { 0.5 } else { 2.0 }),
                (Key::N, _) => looks.normalise ^= true,
                (Key::W, _) => self.seek_worst(),
                (Key::F11, _) => self.present(context, !self.presenting),
                (Key::Questionmark | Key::F1, _) => self.dialog = Some(Dialog::Keys),
                (Key::Escape, _) if self.viewer.clear_marks() => {}
                (Key::Escape, _) if self.presenting => self.present(context, false),
                (Key::Escape, _) => self.end_tour(),
                _ => {
                    let count = self.session.setup.variants.len();
                    looks.selected =
                        DIGITS.iter().take(count).position(|&digit| digit == key).unwrap_or(looks.selected);
                }
            }
        }
    }
}

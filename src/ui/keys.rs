//! The keyboard.

use egui::{Key, Modifiers};

use super::arrangement::{Arrangement, Task};
use super::command::Command;
use super::state::State;
use super::target::Target;
use crate::live::Playback;

pub const HELP: [(&str, &str); 20] = [
    ("C, P, K", "Compare, profile, or edit a kernel"),
    ("Space", "Pause or play"),
    ("← →", "Step a frame, or go through a tour"),
    ("1 to 9", "Pick the variant whose difference is shown"),
    ("Hold Shift", "See the reference in every pane"),
    ("F", "Fit the frame; again, fill the panes"),
    ("Ctrl+0", "One pixel to one"),
    ("Wheel, drag", "Zoom at the cursor, and pan"),
    ("E, Shift+E", "Raise or lower the difference's gain"),
    ("B, Shift+B", "Raise or lower the exposure by a stop"),
    ("N", "Stretch the greys to the values that occur"),
    ("W", "Go to the worst pixel"),
    ("Click", "Pin a pixel; Alt and the arrows nudge it"),
    ("Right drag", "Mark a region, for its own statistics"),
    ("Escape", "Drop the pin and the region; leave the tour"),
    ("Ctrl+O", "Open a file"),
    ("Ctrl+S, Ctrl+F", "In the editor: save and race; find"),
    ("F9", "Start or stop recording"),
    ("F11", "Present: full screen, large type, no controls"),
    ("?", "This list"),
];

/// A focused control has the keys to itself, but for the function keys: Space presses it, and the arrows move it.
pub fn pressed(context: &egui::Context) -> Vec<(Key, Modifiers)> {
    let is_taken = context.memory(|memory| memory.focused().is_some()) || egui::Popup::is_any_open(context);
    let is_free = |key| !is_taken || matches!(key, Key::F1 | Key::F9 | Key::F11);
    let pressed = |event: &egui::Event| match *event {
        egui::Event::Key { key, pressed: true, modifiers, .. } if is_free(key) => Some((key, modifiers)),
        _ => None,
    };
    context.input(|input| input.events.iter().filter_map(pressed).collect())
}

/// What a key asks for, if it is none of the panes' own.
pub fn command(key: Key, modifiers: Modifiers, state: &State) -> Option<Command> {
    let playback = state.session.playback;
    let step = if matches!(key, Key::ArrowLeft | Key::PageUp) { -1 } else { 1 };
    let turn_to = |task| Command::Arrange(Arrangement { task, ..state.arrangement });
    Some(match key {
        Key::ArrowLeft | Key::ArrowRight if state.tour.is_none() => {
            Command::PauseAt(state.frame_index().saturating_add_signed(step))
        }
        Key::ArrowLeft | Key::ArrowRight | Key::PageUp | Key::PageDown => Command::StepTour(step),
        Key::Space => Command::Play(Playback { paused: !playback.paused, ..playback }),
        Key::O if modifiers.command => Command::AskForPath(Target::Open),
        Key::C if modifiers.is_none() => turn_to(Task::Compare),
        Key::P if modifiers.is_none() => turn_to(Task::Profile),
        Key::K if modifiers.is_none() => turn_to(Task::Edit),
        Key::F9 if state.recording.is_some() => Command::StopRecording,
        Key::F9 => Command::AskForPath(Target::Recording),
        Key::F11 => Command::Present(!state.presenting),
        Key::Questionmark | Key::F1 => Command::ShowKeys,
        Key::Escape if state.presenting => Command::Present(false),
        Key::Escape => Command::EndTour,
        _ => return None,
    })
}

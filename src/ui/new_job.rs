//! The questions that the dialogs for a new job and a new kernel ask.

use std::path::Path;

use egui::Ui;

use super::widgets::choices;
use crate::data::{DType, PixelKind};
use crate::experiments::user::stub::Language;
use crate::experiments::user::{Blank, Resizing};
use crate::files;

const CHANNELS: [(usize, &str, &str); 3] =
    [(3, "Colour", "Red, green and blue"), (4, "With alpha", "Four channels"), (1, "Grey", "One channel")];
const DEPTHS: [(DType, &str, &str); 3] = [
    (DType::U8, "8 bits", "0 to 255"),
    (DType::U16, "16 bits", "0 to 65535"),
    (DType::F32, "Floats", "0 to 1"),
];
const SIZES: [(Resizing, &str, &str); 3] = [
    (Resizing::Same, "Same size", "As the frame"),
    (Resizing::Half, "Half", "Of each side"),
    (Resizing::Double, "Double", "Of each side"),
];

pub fn job(ui: &mut Ui, blank: &mut Blank) {
    egui::Grid::new("new job").spacing([16.0, 6.0]).show(ui, |ui| {
        ui.label("What goes in");
        pixels(ui, &mut blank.input);
        ui.end_row();
        ui.label("");
        ui.checkbox(&mut blank.has_previous, "And the frame before").on_hover_text("As a second input");
        ui.end_row();
        ui.label("What comes out");
        pixels(ui, &mut blank.output);
        ui.end_row();
        ui.label("");
        ui.horizontal(|ui| choices(ui, &mut blank.resizing, &SIZES));
        ui.end_row();
        ui.label("The first kernel");
        language(ui, &mut blank.language);
    });
}

fn pixels(ui: &mut Ui, kind: &mut PixelKind) {
    ui.horizontal(|ui| {
        choices(ui, &mut kind.channels, &CHANNELS);
        ui.separator();
        choices(ui, &mut kind.dtype, &DEPTHS);
    });
}

fn language(ui: &mut Ui, chosen: &mut Language) {
    let all = Language::ALL.map(|(language, name, _)| (language, name, "The language to write it in"));
    ui.horizontal(|ui| choices(ui, chosen, &all));
}

/// The path's extension is the language.
pub fn kernel(ui: &mut Ui, path: &mut String) {
    let before = Language::of(&files::extension(Path::new(path.trim()))).unwrap_or(Language::Wgsl);
    let mut chosen = before;
    language(ui, &mut chosen);
    if chosen != before {
        *path = Path::new(path.trim()).with_extension(chosen.extension()).display().to_string();
    }
}

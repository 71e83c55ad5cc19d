//! The row of controls above the panes, and the readout below them.

use egui::containers::menu::{MenuButton, MenuConfig};
use egui::{Align, RichText, Ui};

use super::{MOST_STOPS, Panes};
use crate::measure::format;
use crate::ui::arrangement::{CHARTS, Task};
use crate::ui::command::Command;
use crate::ui::document::{Layout, Rival, Zoom};
use crate::ui::theme;
use crate::ui::widgets::{self, button, icon, pick};
use crate::view::{DifferenceMode, LayerKind};

const LAYOUTS: [(Layout, &str, &str); 6] = [
    (Layout::Grid, "Grid", "The outputs and the difference, in as many rows as makes them largest"),
    (Layout::SideBySide, "Side by side", "Two variants, as large as they can be"),
    (Layout::Speed, "Speed", "The race as large bars, against a frame's time"),
    (Layout::Wipe, "Wipe", "Two variants in one pane, with a divide to drag"),
    (Layout::Flicker, "Flicker", "Two variants in turn, so that whatever differs moves"),
    (Layout::Difference, "Difference", "The difference alone"),
];

const MODES: [(DifferenceMode, &str, &str); 6] = [
    (DifferenceMode::Absolute, "Absolute", "The size of the error"),
    (DifferenceMode::Signed, "Signed", "Red where the variant is higher, blue where it is lower"),
    (DifferenceMode::Relative, "Relative", "The error over the baseline's value"),
    (DifferenceMode::Threshold, "Threshold", "Only where the error is over a threshold, which the gain sets"),
    (DifferenceMode::Ssim, "SSIM", "Where the structure differs, as 1 − SSIM. It pauses."),
    (DifferenceMode::Flip, "FLIP", "Where people would see a difference, by NVIDIA's FLIP. It pauses."),
];

const CHANNELS: [(Option<usize>, &str, &str); 5] = [
    (None, "Colour", "All channels together"),
    (Some(0), "R", "Red alone"),
    (Some(1), "G", "Green alone"),
    (Some(2), "B", "Blue alone"),
    (Some(3), "A", "Alpha alone"),
];

const HOW_TO_POINT: &str =
    "Hover for raw values. Click pins a pixel, the wheel zooms, a drag pans, a right drag marks a region.";

impl Panes<'_> {
    pub(super) fn toolbar(&mut self, ui: &mut Ui) {
        ui.horizontal_wrapped(|ui| {
            ui.spacing_mut().item_spacing.x = 4.0;
            let is_comparing = self.state.task() == Task::Compare;
            let looks = &mut *self.looks;
            if is_comparing {
                pick(ui, "Layout", 114.0, &mut looks.layout, &LAYOUTS);
            }
            let names = self.state.session.experiment.views.iter().enumerate();
            let views: Vec<_> =
                names.map(|(index, name)| (index, &name[..], "What the panes show")).collect();
            if views.len() > 1 {
                pick(ui, "View", 92.0, &mut looks.output, &views);
            }
            if !self.presented.is_series() {
                self.picture_controls(ui);
            }
            match self.layout() {
                Layout::Wipe | Layout::Flicker | Layout::SideBySide => self.pair_controls(ui),
                _ if is_comparing => self.difference_controls(ui),
                _ => {}
            }
            if !matches!(self.layout(), Layout::Wipe | Layout::Flicker | Layout::SideBySide) {
                self.gain_controls(ui);
            }
            if is_comparing {
                self.commands.edit_arrangement(self.state, |arrangement| {
                    pick(ui, "Chart", 118.0, &mut arrangement.chart, &CHARTS)
                });
            }
        });
    }

    fn picture_controls(&mut self, ui: &mut Ui) {
        for (zoom, text, tip) in [
            (Zoom::Fit, "Fit", "Show the whole frame (F)"),
            (Zoom::Fill, "Fill", "Leave no part of a pane empty"),
        ] {
            ui.selectable_value(&mut self.looks.zoom, zoom, text).on_hover_text(tip);
        }
        if widgets::selectable(ui, self.viewer.camera.0 == 1.0, "1:1", "One pixel to one (Ctrl+0)") {
            self.viewer.zoom_to_one(self.looks);
        }
        let stays_open = MenuConfig::new().close_behavior(egui::PopupCloseBehavior::CloseOnClickOutside);
        let (menu, _) = MenuButton::new("Display").config(stays_open).ui(ui, |ui| self.display_menu(ui));
        menu.on_hover_text("Channels, brightness and which panes there are");
    }

    fn display_menu(&mut self, ui: &mut Ui) {
        ui.weak(format!("Zoom: {:.0}%", 100.0 * self.viewer.camera.0));
        let channels = self.presented.reference().values.channels;
        if self.presented.reference().values.kind != LayerKind::Vector && channels > 1 {
            ui.horizontal(|ui| widgets::choices(ui, &mut self.looks.channel, &CHANNELS[..=channels]));
        }
        let mut has_input = self.viewer.has_input;
        if ui
            .checkbox(&mut has_input, "The input frame")
            .on_hover_text("Give it a pane in the grid")
            .changed()
        {
            self.looks.input = Some(has_input);
        }
        ui.checkbox(&mut self.looks.share, "One pane for equal outputs")
            .on_hover_text("Variants that are bit-identical to the reference share a pane in the grid");
        ui.checkbox(&mut self.looks.normalise, "Normalise")
            .on_hover_text("Stretch the greys to the values that occur (N)");
        let exposure = egui::DragValue::new(&mut self.looks.exposure)
            .range(-MOST_STOPS..=MOST_STOPS)
            .speed(0.05)
            .custom_formatter(|stops, _| format!("{stops:+.1}"))
            .prefix("Exposure ")
            .suffix(" stops");
        let tip = "Drag to draw the outputs brighter or darker (B, Shift+B)";
        widgets::named(ui.add(exposure), "Exposure", tip);
    }

    fn pair_controls(&mut self, ui: &mut Ui) {
        ui.separator();
        let presented = self.presented;
        let count = presented.snapshot.variants.len();
        let tip = "One of the two that are compared";
        let firsts: Vec<_> = (0..count).map(|index| (index, presented.label(Some(index)), tip)).collect();
        if !firsts.is_empty() {
            pick(ui, "First of the pair", 146.0, &mut self.looks.selected, &firsts);
            ui.weak("and");
        }
        let seconds: Vec<_> =
            (0..count).map(Some).chain([None]).map(|index| (index, presented.label(index), tip)).collect();
        let mut rival = self.rival();
        pick(ui, "Second of the pair", 146.0, &mut rival, &seconds);
        if rival != self.rival() {
            self.looks.rival = Some(rival.map_or(Rival::Reference, Rival::Variant));
        }
    }

    fn difference_controls(&mut self, ui: &mut Ui) {
        ui.separator();
        let looks = &mut *self.looks;
        let presented = self.presented;
        let mode = looks.difference;
        let is_picture = presented.reference().values.is_picture();
        let modes: Vec<_> =
            MODES.into_iter().filter(|(mode, ..)| is_picture || mode.metric().is_none()).collect();
        pick(ui, "Difference mode", 96.0, &mut looks.difference, &modes);
        let unit = |mode: DifferenceMode| (mode == DifferenceMode::Relative, mode.metric());
        if unit(mode) != unit(looks.difference) {
            looks.scale = None;
        }
        if looks.difference != mode && looks.difference.metric().is_some() {
            self.commands.push(Command::Freeze);
        }
        let others = (0..presented.snapshot.variants.len()).map(Some);
        let name = |index| (index, format!("vs {}", presented.label(index)));
        let names: Vec<_> = [None].into_iter().chain(others).map(name).collect();
        let tip = "What the difference is taken from";
        let choices: Vec<_> = names.iter().map(|(index, name)| (*index, name.as_str(), tip)).collect();
        pick(ui, "Baseline pane", 124.0, &mut looks.against, &choices);
    }

    fn gain_controls(&mut self, ui: &mut Ui) {
        let looks = &mut *self.looks;
        if icon(ui, "−", "Less gain", "Halve the difference's gain (Shift+E)") {
            self.viewer.change_gain(looks, 0.5);
        }
        let tip = "Let the variant's tolerance set the gain, or its largest error if that is more";
        if widgets::selectable(ui, looks.scale.is_none(), "Auto", tip) {
            looks.scale = looks.scale.xor(Some(self.viewer.difference(looks).scale));
        }
        if icon(ui, "+", "More gain", "Double the difference's gain (E)") {
            self.viewer.change_gain(looks, 2.0);
        }
        if button(
            ui,
            "Worst",
            "Pause, and go to the pixel with the largest error; after a scan, of all frames (W)",
        ) {
            self.viewer.seek_worst(self.state, self.commands);
        }
    }

    pub(super) fn readout(&self, ui: &mut Ui) {
        let presented = self.presented;
        ui.with_layout(egui::Layout::left_to_right(Align::Center), |ui| {
            let Some([x, y]) = self.viewer.pointing.focus() else {
                ui.add(egui::Label::new(theme::small_print(HOW_TO_POINT)).truncate());
                return;
            };
            ui.style_mut().wrap_mode = Some(egui::TextWrapMode::Truncate);
            let place = if presented.is_series() { format!("[{x}]") } else { format!("({x}, {y})") };
            ui.monospace(format!("{place:<13}"));
            let value = |index| presented.view(index)?.values.at(x, y);
            let is_shown =
                |index: &usize| self.state.task() == Task::Compare || *index == self.looks.selected;
            let mut indices: Vec<_> = (0..presented.snapshot.variants.len()).filter(is_shown).collect();
            // The end of the line may be cut off.
            indices.sort_by_key(|&index| index != self.looks.selected);
            for index in indices {
                let baseline =
                    presented.baseline(index, self.looks.against).and_then(|view| view.values.at(x, y));
                let Some(texel) = value(Some(index)) else { continue };
                widgets::dot(ui, presented.colour(index));
                ui.monospace(format!("{} {:<10}", widgets::letter(index), texel.to_string()));
                let error = baseline.map(|baseline| texel.minus(baseline).into());
                let error = error.map(format::count_or_number).unwrap_or_default();
                ui.label(RichText::new(format!("off {error:<8}")).monospace().weak());
            }
            if let Some(texel) = value(None) {
                ui.monospace(format!("{} {texel}", presented.label(None)));
            }
        });
    }
}

//! What a pane shows: an output, two outputs with a divide, or a difference.

use egui::{Align2, Color32, Rect, RichText, Sense, Ui, UiBuilder, pos2, vec2};

use super::paint::Shading;
use super::{Panes, Placement, exposure, extent, legend, overlay};
use crate::compare::Metric;
use crate::measure::format;
use crate::ui::command::Command;
use crate::ui::document::Zoom;
use crate::ui::presenter::Analysis;
use crate::ui::{theme, widgets};
use crate::view::{Difference, DifferenceMode, Layer, LayerKind};

impl Panes<'_> {
    /// The layer with the range that it is drawn in.
    pub(super) fn ranged(&self, layer: &Layer) -> Layer {
        let extent = self.presented.analysis.extent;
        let [low, high] =
            if self.looks.normalise && extent[0] < extent[1] { extent } else { layer.legible_range(extent) };
        Layer { range: [low, low + (high - low) / exposure(self.looks).exp2()], ..layer.clone() }
    }

    /// Returns whether the layer has a texture to draw.
    fn paint(&self, ui: &Ui, layer: &Layer, placement: Placement) -> bool {
        let (Some(texture), Some(pipeline)) = (self.presented.texture(layer), &self.viewer.pipeline) else {
            return false;
        };
        pipeline.paint(ui, placement, layer, [texture; 2], self.shading(None));
        true
    }

    fn shading(&self, difference: Option<Difference>) -> Shading {
        Shading { difference, channel: self.looks.channel }
    }

    /// It follows the outputs' zoom, though it may have another size.
    pub(super) fn input(&self, ui: &Ui, placement: Placement) {
        let Some(layer) = &self.presented.input else { return };
        let own = vec2(layer.columns() as f32, layer.rows() as f32);
        let outputs = extent(self.presented.reference().size);
        let whole = match self.presented.is_series() {
            true => ui.max_rect(),
            false => Rect::from_min_size(placement.origin, outputs * placement.scale),
        };
        let scale = (whole.size() / own).min_elem();
        self.paint(ui, layer, Placement { origin: whole.center() - own * scale / 2.0, scale });
    }

    pub(super) fn output(&mut self, ui: &mut Ui, index: Option<usize>, placement: Placement) {
        let presented = self.presented;
        let Some(view) = presented.view(index) else {
            let cause = index.and_then(|index| presented.snapshot.variants.get(index)?.ran.as_ref().err());
            return self.failure(ui, cause);
        };
        if presented.is_series() {
            let colour = index.map_or(theme::DARK.ink, |index| presented.colour(index));
            return self.series(ui, &view.shown, colour);
        }
        let layer = self.ranged(&view.shown);
        if !self.paint(ui, &layer, placement) {
            let why = if layer.rows() * layer.columns() == 0 {
                "The output is empty"
            } else {
                "Too large for the window; choose a smaller size"
            };
            overlay::message(ui, why, 13.0);
        }
        overlay::marks(ui.painter(), placement, view, false);
        overlay::values(ui.painter(), placement, &view.values, |x, y| {
            view.values.at(x, y).map(|texel| texel.to_string())
        });
        if layer.kind == LayerKind::Vector {
            legend::wheel(ui.painter(), ui.max_rect(), layer.range[1]);
        }
    }

    /// Both of a flicker's names, with the one on show in brackets.
    pub(super) fn name_the_pair(&self, ui: &Ui, shown: Option<usize>) {
        let [first, second] = [Some(self.looks.selected), self.rival()].map(|index| {
            let label = self.presented.label(index);
            if index == shown { format!("[ {label} ]") } else { format!("  {label}  ") }
        });
        let top = ui.max_rect().center_top() + egui::vec2(0.0, 14.0);
        overlay::badge(ui.painter(), top, Align2::CENTER_TOP, &format!("{first}   {second}"), self.type_size);
    }

    fn failure(&mut self, ui: &mut Ui, cause: Option<&crate::Error>) {
        let mut ui = ui.new_child(UiBuilder::new().max_rect(ui.max_rect().shrink(14.0)));
        let title = if matches!(cause, Some(crate::Error::Unavailable(_))) {
            "Unavailable here"
        } else {
            "It failed"
        };
        ui.label(theme::bold_text(title, 15.0).color(theme::DARK.bad));
        let why = cause.map(ToString::to_string).unwrap_or_default();
        ui.label(RichText::new(why).monospace().color(theme::DARK.ink));
        if widgets::button(&mut ui, "Try again", "Load and run it once more") {
            self.commands.push(Command::Retry);
        }
    }

    pub(super) fn wipe(&mut self, ui: &mut Ui, sides: [Option<usize>; 2], placement: Placement) {
        let rect = ui.max_rect();
        let x = egui::lerp(rect.x_range(), self.viewer.wipe).round();
        let (left, right) = rect.split_left_right_at_x(x);
        for (side, clip) in sides.into_iter().zip([left, right]) {
            let mut half = ui.new_child(UiBuilder::new().max_rect(rect));
            half.shrink_clip_rect(clip);
            self.output(&mut half, side, placement);
        }
        ui.painter().vline(x, rect.y_range(), (2.0, Color32::WHITE));
        ui.painter().circle(pos2(x, rect.center().y), 9.0, Color32::WHITE, (1.0, Color32::BLACK));
        let [left_name, right_name] = sides.map(|side| self.presented.label(side));
        let top = rect.top() + 14.0;
        overlay::badge(ui.painter(), pos2(x - 16.0, top), Align2::RIGHT_TOP, left_name, self.type_size);
        overlay::badge(ui.painter(), pos2(x + 16.0, top), Align2::LEFT_TOP, right_name, self.type_size);
        let grip = Rect::from_x_y_ranges(x - 10.0..=x + 10.0, rect.y_range());
        let handle = ui.interact(grip, ui.scope_id().with("wipe"), Sense::DRAG);
        let handle = handle.on_hover_cursor(egui::CursorIcon::ResizeHorizontal);
        let handle = widgets::named(handle, "Wipe position", "Drag to move the divide");
        self.viewer.wipe = (self.viewer.wipe + handle.drag_delta().x / rect.width()).clamp(0.01, 0.99);
    }

    /// Returns whether it drew in colours that need a legend.
    pub(super) fn difference_picture(&mut self, ui: &mut Ui, placement: Placement) -> bool {
        let presented = self.presented;
        let looks = &*self.looks;
        let Some((view, baseline)) =
            presented.view(Some(looks.selected)).zip(presented.baseline(looks.selected, looks.against))
        else {
            overlay::message(ui, "Pick a variant that runs (1 to 9)", self.type_size);
            return false;
        };
        if let Some((words, colour)) = self.difference_in_words() {
            let layer = self.ranged(&view.shown);
            self.paint(ui, &layer, placement);
            let shaded = if presented.is_series() { ui.max_rect() } else { placement.of_layer(&layer) };
            ui.painter().rect_filled(shaded, 0, Color32::from_black_alpha(215));
            let words = theme::bold_text(words, 1.2 * self.type_size).color(colour);
            ui.put(ui.max_rect(), egui::Label::new(words));
            return false;
        }
        if presented.is_series() {
            self.series_difference(ui, &view.values, &baseline.values);
            return false;
        }
        if let Some(metric) = looks.difference.metric() {
            return self.map(ui, metric, placement);
        }
        if let (Some(a), Some(b), Some(pipeline)) =
            (presented.texture(&view.values), presented.texture(&baseline.values), &self.viewer.pipeline)
        {
            pipeline.paint(
                ui,
                placement,
                &view.values,
                [a, b],
                self.shading(Some(self.viewer.difference(self.looks))),
            );
        }
        if looks.against.is_none() && !view.arrows {
            overlay::marks(ui.painter(), placement, view, true);
        }
        overlay::values(ui.painter(), placement, &view.values, |x, y| {
            Some(format::count_or_number(view.values.at(x, y)?.minus(baseline.values.at(x, y)?).into()))
        });
        true
    }

    /// What is said in place of a picture, where there is no difference worth drawing.
    fn difference_in_words(&self) -> Option<(String, Color32)> {
        let looks = &*self.looks;
        let is_the_reference = self.presented.is_its_own_baseline(looks.selected, looks.against);
        let is_identical = if is_the_reference {
            let Some(edit) = &self.presented.snapshot.reference.edit else {
                return Some(("This is the reference,\nso it has no errors".into(), theme::DARK.dim));
            };
            edit.accuracy.differing == 0
        } else if looks.against.is_none()
            && let Ok(ran) = &self.presented.snapshot.variants[looks.selected].ran
        {
            if ran.accuracy.unmeasured {
                let words = "Not measured: it stands in for\nthe slow reference. Pause to run that.";
                return Some((words.into(), theme::DARK.dim));
            }
            let is_left_to_us = looks.scale.is_none()
                && looks.difference == DifferenceMode::Absolute
                && !matches!(looks.zoom, Zoom::At { .. });
            let is_noise = || self.state.live_row(looks.selected).is_some_and(|row| row.is_within_rounding());
            if ran.accuracy.differing > 0 && is_left_to_us && is_noise() {
                return Some(("Within rounding".into(), theme::DARK.good));
            }
            ran.accuracy.differing == 0
        } else {
            let Analysis { selection, whole, .. } = &*self.presented.analysis;
            (selection.selected, selection.against) == (looks.selected, looks.against) && whole.differing == 0
        };
        let baseline = self.presented.baseline_label(looks.selected, looks.against);
        is_identical.then(|| (format!("Bit-identical\nto {baseline}"), theme::DARK.good))
    }

    /// Returns whether there was one to draw.
    fn map(&self, ui: &Ui, metric: Metric, placement: Placement) -> bool {
        let map = self.presented.analysis.map.as_ref().filter(|map| map.metric == metric);
        if let Some(((perceived, texture), pipeline)) =
            map.and_then(|map| map.drawn.as_ref()).zip(self.viewer.pipeline.as_ref())
        {
            let range = [0.0, self.viewer.difference(self.looks).scale];
            let layer = Layer { kind: LayerKind::Error, range, ..perceived.map.clone() };
            pipeline.paint(ui, placement, &layer, [texture; 2], self.shading(None));
            overlay::values(ui.painter(), placement, &layer, |x, y| {
                Some(format::number(layer.at(x, y)?.level().into()))
            });
            return true;
        }
        let name = metric.name();
        let words = match map {
            Some(_) => format!("Only finite images have a {name} map"),
            None if self.state.session.playback.paused => format!("Working out {name}…"),
            None => format!("Pause to see the {name} map"),
        };
        overlay::message(ui, &words, self.type_size);
        false
    }
}

//! What a pane shows: an output, two outputs with a divide, or a difference.

use egui::{Align2, Color32, Rect, RichText, Sense, Ui, UiBuilder, pos2};

use super::{Panes, Placement, legend, overlay};
use crate::compare::Metric;
use crate::measure::format;
use crate::ui::command::Command;
use crate::ui::document::Zoom;
use crate::ui::presenter::Presented;
use crate::ui::{theme, widgets};
use crate::view::{DifferenceMode, Layer, LayerKind};

impl Panes<'_> {
    /// The layer with the range that it is drawn in.
    pub(super) fn ranged(&self, presented: &Presented, layer: &Layer) -> Layer {
        let extent = presented.analysis.extent;
        let [low, high] =
            if self.looks.normalise && extent[0] < extent[1] { extent } else { layer.legible_range(extent) };
        Layer { range: [low, low + (high - low) / self.exposure().exp2()], ..layer.clone() }
    }

    pub(super) fn output(
        &mut self,
        ui: &mut Ui,
        presented: &Presented,
        index: Option<usize>,
        placement: Placement,
    ) {
        let Some(view) = presented.view(index) else {
            let cause = index.and_then(|index| presented.snapshot.variants.get(index)?.ran.as_ref().err());
            return self.failure(ui, cause);
        };
        if presented.is_series() {
            return self.series(
                ui,
                presented,
                &view.shown,
                index.map_or(theme::DARK.ink, |index| presented.colour(index)),
            );
        }
        let layer = self.ranged(presented, &view.shown);
        match presented.texture(&layer).zip(self.viewer.pipeline.as_ref()) {
            Some((texture, pipeline)) => pipeline.paint(ui, placement, &layer, [texture, texture], None),
            None if layer.rows() * layer.columns() == 0 => overlay::badge(
                ui.painter(),
                ui.max_rect().center(),
                Align2::CENTER_CENTER,
                "The output is empty",
                13.0,
            ),
            None => overlay::badge(
                ui.painter(),
                ui.max_rect().center(),
                Align2::CENTER_CENTER,
                "Too large for the window; choose a smaller size",
                13.0,
            ),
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
    pub(super) fn name_the_pair(&self, ui: &Ui, presented: &Presented, shown: Option<usize>, type_size: f32) {
        let pair = [Some(self.looks.selected), self.rival(presented.snapshot.variants.len())];
        let [first, second] = pair.map(|index| match index == shown {
            true => format!("[ {} ]", presented.label(index)),
            false => format!("  {}  ", presented.label(index)),
        });
        let top = ui.max_rect().center_top() + egui::vec2(0.0, 14.0);
        overlay::badge(ui.painter(), top, Align2::CENTER_TOP, &format!("{first}   {second}"), type_size);
    }

    fn failure(&mut self, ui: &mut Ui, cause: Option<&crate::Error>) {
        let mut ui = ui.new_child(UiBuilder::new().max_rect(ui.max_rect().shrink(14.0)));
        let title = if matches!(cause, Some(crate::Error::Unavailable(_))) {
            "Unavailable here"
        } else {
            "It failed"
        };
        ui.label(RichText::new(title).font(theme::bold(15.0)).color(theme::DARK.bad));
        ui.label(
            RichText::new(cause.map(ToString::to_string).unwrap_or_default())
                .monospace()
                .color(theme::DARK.ink),
        );
        if widgets::button(&mut ui, "Try again", "Load and run it once more") {
            self.commands.push(Command::Retry);
        }
    }

    pub(super) fn wipe(
        &mut self,
        ui: &mut Ui,
        presented: &Presented,
        sides: [Option<usize>; 2],
        placement: Placement,
    ) {
        let rect = ui.max_rect();
        let x = egui::lerp(rect.x_range(), self.viewer.wipe).round();
        let (left, right) = rect.split_left_right_at_x(x);
        for (side, clip) in sides.into_iter().zip([left, right]) {
            let mut half = ui.new_child(UiBuilder::new().max_rect(rect));
            half.shrink_clip_rect(clip);
            self.output(&mut half, presented, side, placement);
        }
        ui.painter().vline(x, rect.y_range(), (2.0, Color32::WHITE));
        ui.painter().circle(pos2(x, rect.center().y), 9.0, Color32::WHITE, (1.0, Color32::BLACK));
        overlay::badge(
            ui.painter(),
            pos2(x - 16.0, rect.top() + 14.0),
            Align2::RIGHT_TOP,
            presented.label(sides[0]),
            13.0,
        );
        overlay::badge(
            ui.painter(),
            pos2(x + 16.0, rect.top() + 14.0),
            Align2::LEFT_TOP,
            presented.label(sides[1]),
            13.0,
        );
        let handle = ui.interact(
            Rect::from_x_y_ranges(x - 10.0..=x + 10.0, rect.y_range()),
            ui.scope_id().with("wipe"),
            Sense::DRAG,
        );
        let handle = widgets::named(
            handle.on_hover_cursor(egui::CursorIcon::ResizeHorizontal),
            "Wipe position",
            "Drag to move the divide",
        );
        self.viewer.wipe = (self.viewer.wipe + handle.drag_delta().x / rect.width()).clamp(0.01, 0.99);
    }

    /// Returns whether it drew in colours that need a legend.
    pub(super) fn difference_picture(
        &mut self,
        ui: &mut Ui,
        presented: &Presented,
        placement: Placement,
        type_size: f32,
    ) -> bool {
        let looks = &*self.looks;
        let centre = ui.max_rect().center();
        let Some((view, baseline)) = presented.view(Some(looks.selected)).zip(presented.view(looks.against))
        else {
            overlay::badge(
                ui.painter(),
                centre,
                Align2::CENTER_CENTER,
                "Pick a variant that runs (1 to 9)",
                type_size,
            );
            return false;
        };
        let own = presented.snapshot.variants[looks.selected]
            .ran
            .as_ref()
            .ok()
            .filter(|_| looks.against.is_none())
            .map(|ran| Some(&ran.accuracy).filter(|accuracy| !accuracy.unmeasured));
        let is_analysed = (presented.analysis.selection.selected, presented.analysis.selection.against)
            == (looks.selected, looks.against);
        let words = match own {
            Some(None) => {
                Some("Not measured: it stands in for\nthe slow reference. Pause to run that.".into())
            }
            Some(Some(accuracy)) if accuracy.differing > 0 => {
                let is_left_to_us = looks.scale.is_none() && looks.difference == DifferenceMode::Absolute;
                let is_noise =
                    self.state.live_row(looks.selected).is_some_and(|row| row.is_within_rounding());
                (is_noise && is_left_to_us && !matches!(looks.zoom, Zoom::At { .. }))
                    .then(|| "Within rounding".into())
            }
            _ if own.is_some() || (is_analysed && presented.analysis.whole.differing == 0) => {
                Some(format!("Bit-identical\nto {}", presented.label(looks.against)))
            }
            _ => None,
        };
        if let Some(words) = words {
            let layer = self.ranged(presented, &view.shown);
            presented
                .texture(&layer)
                .zip(self.viewer.pipeline.as_ref())
                .into_iter()
                .for_each(|(texture, pipeline)| pipeline.paint(ui, placement, &layer, [texture; 2], None));
            let shaded = if presented.is_series() { ui.max_rect() } else { placement.of_layer(&layer) };
            ui.painter().rect_filled(shaded, 0, Color32::from_black_alpha(215));
            let colour = if matches!(own, Some(None)) { theme::DARK.dim } else { theme::DARK.good };
            ui.put(
                ui.max_rect(),
                egui::Label::new(RichText::new(words).font(theme::bold(1.2 * type_size)).color(colour)),
            );
            return false;
        }
        if presented.is_series() {
            self.series_difference(ui, &view.values, &baseline.values);
            return false;
        }
        if let Some(metric) = looks.difference.metric() {
            return self.map(ui, presented, metric, placement, type_size);
        }
        if let (Some(a), Some(b), Some(pipeline)) =
            (presented.texture(&view.values), presented.texture(&baseline.values), &self.viewer.pipeline)
        {
            pipeline.paint(ui, placement, &view.values, [a, b], Some(self.difference()));
        }
        if looks.against.is_none() && !view.arrows {
            overlay::marks(ui.painter(), placement, view, true);
        }
        overlay::values(ui.painter(), placement, &view.values, |x, y| {
            Some(format::count_or_number(view.values.at(x, y)?.minus(baseline.values.at(x, y)?).into()))
        });
        true
    }

    /// Returns whether there was one to draw.
    fn map(
        &self,
        ui: &Ui,
        presented: &Presented,
        metric: Metric,
        placement: Placement,
        type_size: f32,
    ) -> bool {
        let map = presented.analysis.map.as_ref().filter(|map| map.metric == metric);
        if let Some(((perceived, texture), pipeline)) =
            map.and_then(|map| map.drawn.as_ref()).zip(self.viewer.pipeline.as_ref())
        {
            let layer = Layer {
                kind: LayerKind::Error,
                range: [0.0, self.difference().scale],
                ..perceived.map.clone()
            };
            pipeline.paint(ui, placement, &layer, [texture; 2], None);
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
        overlay::badge(ui.painter(), ui.max_rect().center(), Align2::CENTER_CENTER, &words, type_size);
        false
    }
}

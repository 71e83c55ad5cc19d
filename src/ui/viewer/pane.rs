//! One pane: its title, its picture, and what the mouse does to it.

use egui::{
    Align, Align2, Color32, FontId, Layout, PointerButton, Rect, Response, RichText, Sense, Ui, UiBuilder,
    Vec2, pos2, vec2,
};

use super::{Placement, extent, legend, overlay};
use crate::compare::Fidelity;
use crate::data::Size;
use crate::engine::verdict::relation;
use crate::measure::format;
use crate::ui::document::Zoom;
use crate::ui::presenter::Presented;
use crate::ui::theme::{self, palette};
use crate::ui::{App, widgets};
use crate::view::{Layer, LayerKind, colour};

/// Variants are given by their index; none is the reference.
#[derive(Clone, Copy, PartialEq)]
pub enum Content {
    Output(Option<usize>),
    Wipe([Option<usize>; 2]),
    Difference,
}

#[derive(Clone, Copy)]
pub struct Pane {
    pub index: usize,
    pub rect: Rect,
    pub content: Content,
    pub is_stale: bool,
}

impl App {
    pub(super) fn pane(&mut self, ui: &mut Ui, presented: &Presented, pane: Pane) {
        let (palette, type_size) = (palette(ui), if self.presenting { 20.0 } else { 13.0 });
        let (head, body) = pane.rect.split_top_bottom_at_y(pane.rect.top() + 2.2 * type_size);
        let (body, foot) = body.split_top_bottom_at_y(body.bottom() - 1.9 * type_size);
        ui.painter().rect_filled(pane.rect, 7, palette.panel);
        ui.painter().rect_filled(body, 0, theme::rgb(colour::OUTSIDE));
        self.pane_title(ui, presented, pane, head, type_size);

        let response =
            ui.interact(body, ui.scope_id().with(("pane", pane.index)), Sense::CLICK | Sense::DRAG);
        response.widget_info(|| {
            egui::WidgetInfo::labeled(egui::Role::Image, true, format!("Pane {}", pane.index + 1))
        });
        let size = presented.snapshot.yardstick.1.size;
        let placement = self.steer(ui, &response, size);
        let mut canvas = ui.new_child(UiBuilder::new().max_rect(body));
        canvas.shrink_clip_rect(body);
        let foot = foot.shrink2(vec2(10.0, 0.0));
        match pane.content {
            Content::Output(index) => {
                self.output(&mut canvas, presented, index, placement);
                self.pane_foot(ui, presented, index, foot, type_size);
            }
            Content::Wipe(sides) => self.wipe(&mut canvas, presented, sides, placement),
            Content::Difference => {
                self.difference_picture(&mut canvas, presented, placement, type_size);
                legend::of_difference(
                    ui,
                    foot,
                    self.difference(),
                    presented.snapshot.yardstick.1.unit,
                    presented.analysis.whole.non_finite > 0,
                    type_size,
                );
            }
        }
        overlay::pin_and_region(
            canvas.painter(),
            placement,
            &self.viewer,
            presented.snapshot.yardstick.1.values.cell,
        );
        if pane.is_stale {
            canvas.painter().rect_filled(body, 0, Color32::from_black_alpha(170));
            let waits_for_source = self.status.source_error.is_some() || self.status.engine_error.is_some();
            overlay::badge(
                canvas.painter(),
                body.center(),
                Align2::CENTER_CENTER,
                if waits_for_source { "Earlier settings" } else { "Updating…" },
                type_size,
            );
        }
        if let Some(inset) = self
            .viewer
            .hovered
            .filter(|_| response.hovered() && !response.dragged())
            .and_then(|at| presented.snapshot.experiment.definition.inset(&presented.snapshot.job, at))
        {
            overlay::inset(&canvas, placement, &inset, &presented.snapshot);
        }
    }

    /// Zooms, pans, pins and marks. All panes are one size, so one camera serves them all.
    fn steer(&mut self, ui: &Ui, response: &Response, size: Size) -> Placement {
        let (rect, frame, density) = (response.rect, extent(size), ui.pixels_per_point());
        let room = rect.size() / frame;
        let (mut scale, mut centre) = match self.session.looks.zoom {
            Zoom::At { scale, centre } if scale.is_normal() && Vec2::from(centre).is_finite() => {
                (scale.abs() / density, Vec2::from(centre))
            }
            // Filling would crop a frame of a very different shape to a sliver.
            Zoom::Fill if room.max_elem() < 3.2 * room.min_elem() => (room.max_elem(), frame / 2.0),
            _ => (room.min_elem(), frame / 2.0),
        };
        let factor = ui.input(|input| (input.smooth_scroll_delta.y / 160.0).exp() * input.zoom_delta());
        let zoomed_at = response.hover_pos().filter(|_| factor != 1.0);
        if let Some(pointer) = zoomed_at {
            let zoomed = (scale * factor).min(256.0).max((0.25 * room.min_elem()).min(1.0));
            centre += (pointer - rect.center()) * (1.0 / scale - 1.0 / zoomed);
            scale = zoomed;
        }
        let marks = response.dragged_by(PointerButton::Secondary)
            || (response.dragged() && ui.input(|input| input.modifiers.command));
        if response.dragged() && !marks {
            centre -= response.drag_delta() / scale;
        }
        centre = centre.clamp(Vec2::ZERO, frame);
        if zoomed_at.is_some() || (response.dragged() && !marks) {
            self.session.looks.zoom = Zoom::At { scale: scale * density, centre: centre.into() };
        }
        self.viewer.camera = (scale * density, centre);

        let placement =
            Placement { origin: ((rect.center() - centre * scale) * density).round() / density, scale };
        let nearest = |point| placement.to_frame(point).clamp(Vec2::ZERO, frame - Vec2::splat(1.0));
        let pixel = |point| [nearest(point).x as usize, nearest(point).y as usize];
        let on_frame = response
            .hover_pos()
            .filter(|&point| Rect::from_min_size(placement.origin, frame * scale).contains(point));
        self.viewer.hovered = on_frame.map(pixel).or(self.viewer.hovered);
        if response.clicked() {
            self.viewer.pinned = on_frame.map(pixel).filter(|&at| self.viewer.pinned != Some(at));
        }
        if marks {
            let ends = ui.input(|input| input.pointer.press_origin()).zip(response.interact_pointer_pos());
            self.viewer.region = ends.map(|(start, end)| [pixel(start), pixel(end)]);
        }
        placement
    }

    /// The layer with the range that it is drawn in.
    fn ranged(&self, presented: &Presented, layer: &Layer) -> Layer {
        let extent = presented.analysis.extent;
        let range = if self.session.looks.normalise && extent[0] < extent[1] {
            extent
        } else {
            layer.legible_range(extent)
        };
        Layer { range, ..layer.clone() }
    }

    fn output(&mut self, ui: &mut Ui, presented: &Presented, index: Option<usize>, placement: Placement) {
        let Some(view) = presented.view(index) else {
            let cause = index.and_then(|index| presented.snapshot.entries.get(index)?.ran.as_ref().err());
            return self.failure(ui, cause);
        };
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
            self.session.retries += 1;
        }
    }

    fn wipe(&mut self, ui: &mut Ui, presented: &Presented, sides: [Option<usize>; 2], placement: Placement) {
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

    fn difference_picture(
        &mut self,
        ui: &mut Ui,
        presented: &Presented,
        placement: Placement,
        type_size: f32,
    ) {
        let (looks, centre) = (&self.session.looks, ui.max_rect().center());
        let Some((view, baseline)) = presented.view(Some(looks.selected)).zip(presented.view(looks.against))
        else {
            return overlay::badge(
                ui.painter(),
                centre,
                Align2::CENTER_CENTER,
                "Pick a variant that runs (1 to 9)",
                type_size,
            );
        };
        let own = presented.snapshot.entries[looks.selected]
            .ran
            .as_ref()
            .ok()
            .filter(|_| looks.against.is_none())
            .map(|ran| ran.accuracy.as_ref());
        let is_analysed = (presented.analysis.question.selected, presented.analysis.question.against)
            == (looks.selected, looks.against);
        let words = match own {
            Some(None) => {
                Some("Not measured: it stands in for\nthe slow reference. Pause to run that.".into())
            }
            Some(Some(accuracy)) if accuracy.differing > 0 => None,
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
            ui.painter().rect_filled(ui.max_rect(), 0, Color32::from_black_alpha(215));
            let colour = if matches!(own, Some(None)) { theme::DARK.dim } else { theme::DARK.good };
            ui.put(
                ui.max_rect(),
                egui::Label::new(RichText::new(words).font(theme::bold(1.2 * type_size)).color(colour)),
            );
            return;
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
            Some(format::number(view.values.at(x, y)?.minus(baseline.values.at(x, y)?).into()))
        });
    }

    fn pane_title(&mut self, ui: &mut Ui, presented: &Presented, pane: Pane, rect: Rect, type_size: f32) {
        let benchmarked = self.current_benchmark().map(|report| {
            report
                .results
                .iter()
                .map(|result| (result.variant.clone(), result.kernel_ms.median))
                .collect::<Vec<_>>()
        });
        let (snapshot, looks, palette) = (&presented.snapshot, &mut self.session.looks, palette(ui));
        let name = |index: Option<usize>| {
            index.map_or_else(|| presented.label(None).into(), |index| widgets::letter(index).to_string())
        };
        let (title, figure, index) = match pane.content {
            Content::Output(Some(index)) => {
                let time = snapshot.result(index).map(|live| {
                    benchmarked
                        .iter()
                        .flatten()
                        .find(|(spec, _)| *spec == live.variant)
                        .map_or(live.kernel_ms.median, |(_, time)| *time)
                });
                (
                    format!("{}  {}", widgets::letter(index), presented.label(Some(index))),
                    time.map(format::time),
                    Some(index),
                )
            }
            Content::Output(None) => (presented.label(None).into(), None, None),
            Content::Wipe([left, right]) => {
                (format!("{}  |  {}", presented.label(left), presented.label(right)), None, None)
            }
            Content::Difference => {
                let largest = format!("max {}", format::number(presented.analysis.whole.max_error.into()));
                (
                    format!("{} − {}", name(Some(looks.selected)), name(looks.against)),
                    Some(largest).filter(|_| presented.analysis.whole.differing > 0),
                    None,
                )
            }
        };
        let mut row = ui.new_child(
            UiBuilder::new()
                .max_rect(rect.shrink2(vec2(10.0, 0.0)))
                .layout(Layout::right_to_left(Align::Center)),
        );
        figure
            .into_iter()
            .for_each(|figure| _ = row.label(RichText::new(figure).font(FontId::monospace(type_size))));
        if let Some(entry) = index.and_then(|index| snapshot.entries.get(index)) {
            let marks = [
                (entry.fidelity == Fidelity::Flawed, "flawed", palette.bad),
                (entry.stale.is_some(), "stale", palette.warn),
            ];
            let software = (
                index
                    .and_then(|index| snapshot.result(index))
                    .is_some_and(|result| result.detail.software_adapter),
                "software",
                palette.dim,
            );
            for (_, mark, colour) in marks.into_iter().chain([software]).filter(|(applies, ..)| *applies) {
                row.label(RichText::new(mark).size(0.85 * type_size).color(colour));
            }
            let bar = Rect::from_min_max(pos2(rect.left(), rect.bottom() - 2.0), rect.right_bottom());
            ui.painter().rect_filled(bar, 0, theme::series(snapshot.experiment.colour_of(&entry.spec)));
        }
        row.with_layout(Layout::left_to_right(Align::Center), |ui| {
            let colour =
                if index.is_none_or(|index| index == looks.selected) { palette.ink } else { palette.dim };
            let label = ui.add(
                egui::Label::new(RichText::new(title).font(theme::bold(type_size)).color(colour))
                    .truncate()
                    .sense(Sense::CLICK),
            );
            if index.is_some()
                && label.on_hover_text("Click to show this variant's difference (1 to 9)").clicked()
            {
                looks.selected = index.unwrap_or(0);
            }
        });
    }

    fn pane_foot(&self, ui: &Ui, presented: &Presented, index: Option<usize>, rect: Rect, type_size: f32) {
        let Some(view) = presented.view(index) else { return };
        let previous = index.and_then(|index| presented.snapshot.entries.get(index)?.versus_previous);
        let note = previous.map(|ratio| relation(Some(ratio), "its previous version")).or(presented
            .snapshot
            .job
            .note
            .as_ref()
            .map(|note| format!("With {note}")));
        match note {
            Some(note) if previous.is_some() || view.shown.kind == LayerKind::Colour => {
                _ = ui.painter().with_clip_rect(rect).text(
                    rect.left_center(),
                    Align2::LEFT_CENTER,
                    note,
                    FontId::proportional(0.88 * type_size),
                    palette(ui).dim,
                );
            }
            _ if view.marks.is_empty() => legend::of_layer(
                ui,
                rect,
                &self.ranged(presented, &view.shown),
                if view.shown.kind == view.values.kind { view.unit } else { "" },
                type_size,
            ),
            _ => legend::of_marks(ui, rect, view.arrows, type_size),
        }
    }
}

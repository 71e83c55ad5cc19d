//! One pane: its parts, and what the mouse does to it.

use egui::{Align2, Color32, PointerButton, Rect, Response, Sense, Ui, UiBuilder, Vec2, vec2};

use super::caption::Title;
use super::{Panes, Placement, extent, legend, overlay};
use crate::data::Size;
use crate::ui::document::{Layout, Zoom};
use crate::ui::presenter::Presented;
use crate::ui::theme::{self, palette};
use crate::view::colour;

/// The heights of a pane's title and of its legend, in type sizes.
pub const TRIM: [f32; 2] = [2.2, 1.9];

/// Variants are given by their index; none is the reference.
#[derive(Clone, Copy, PartialEq)]
pub enum Content {
    Output(Option<usize>),
    Wipe([Option<usize>; 2]),
    Difference,
}

pub struct Pane {
    pub index: usize,
    pub rect: Rect,
    pub content: Content,
    pub title: Title,
    pub is_stale: bool,
    /// The title takes two lines.
    pub is_narrow: bool,
}

impl Panes<'_> {
    pub(super) fn pane(&mut self, ui: &mut Ui, presented: &Presented, pane: Pane) {
        let palette = palette(ui);
        let type_size = self.pane_type_size();
        let head_height = (TRIM[0] + if pane.is_narrow { 1.3 } else { 0.0 }) * type_size;
        let (head, body) = pane.rect.split_top_bottom_at_y(pane.rect.top() + head_height);
        let (body, foot) = body.split_top_bottom_at_y(body.bottom() - TRIM[1] * type_size);
        ui.painter().rect_filled(pane.rect, 7, palette.panel);
        ui.painter().rect_filled(body, 0, palette.panel.lerp_to_gamma(palette.page, 0.6));

        // Plots and messages are drawn for a dark ground.
        let has_picture = |index| presented.view(index).is_some() && !presented.is_series();
        let shown = if let Content::Output(index) = pane.content { index } else { Some(self.looks.selected) };
        if !has_picture(shown) {
            ui.painter().rect_filled(body, 0, theme::rgb(colour::OUTSIDE));
        }
        let response =
            ui.interact(body, ui.scope_id().with(("pane", pane.index)), Sense::CLICK | Sense::DRAG);
        response.widget_info(|| {
            egui::WidgetInfo::labeled(egui::Role::Image, true, format!("Pane {}", pane.index + 1))
        });
        let size = presented.snapshot.reference.view.size;
        let placement = match presented.is_series() {
            true => Placement { origin: body.min, scale: 0.0 },
            false => self.steer(ui, &response, size),
        };
        let mut canvas = ui.new_child(UiBuilder::new().max_rect(body));
        canvas.shrink_clip_rect(body);
        let foot = foot.shrink2(vec2(10.0, 0.0));
        match pane.content {
            Content::Output(index) => {
                self.output(&mut canvas, presented, index, placement);
                if self.looks.layout == Layout::Flicker {
                    self.name_the_pair(&canvas, presented, index, type_size);
                }
                self.pane_foot(ui, presented, index, foot, type_size);
            }
            Content::Wipe(sides) => {
                self.wipe(&mut canvas, presented, sides, placement);
                self.pane_foot(ui, presented, sides[0], foot, type_size);
            }
            Content::Difference if self.difference_picture(&mut canvas, presented, placement, type_size) => {
                legend::of_difference(
                    ui,
                    foot,
                    self.difference(),
                    if self.looks.difference.metric().is_some() {
                        ""
                    } else {
                        presented.snapshot.reference.view.unit
                    },
                    presented.analysis.whole.non_finite > 0,
                    type_size,
                );
            }
            Content::Difference => {}
        }
        self.pane_title(ui, presented, pane.title, head, type_size);
        if !presented.is_series() {
            overlay::pin_and_region(
                canvas.painter(),
                placement,
                &self.viewer.pointing,
                presented.snapshot.reference.view.values.cell,
            );
        }
        if pane.is_stale {
            canvas.painter().rect_filled(body, 0, Color32::from_black_alpha(170));
            let waits_for_source = self.state.has_stopped();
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
            .pointing
            .hovered
            .filter(|_| response.hovered() && !response.dragged())
            .and_then(|at| presented.snapshot.experiment.definition.inset(&presented.snapshot.job, at))
        {
            overlay::inset(&canvas, placement, &inset, &presented.snapshot);
        }
    }

    pub(super) fn pane_type_size(&self) -> f32 {
        if self.state.presenting { 20.0 } else { 13.0 }
    }

    /// Zooms, pans, pins and marks. All panes are one size, so one camera serves them all.
    fn steer(&mut self, ui: &Ui, response: &Response, size: Size) -> Placement {
        let rect = response.rect;
        let frame = extent(size);
        let density = ui.pixels_per_point();
        let room = rect.size() / frame;
        let (mut scale, mut centre) = match self.looks.zoom {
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
            self.looks.zoom = Zoom::At { scale: scale * density, centre: centre.into() };
        }
        self.viewer.camera = (scale * density, centre);
        self.viewer.fitting_scale = room.min_elem() * density;

        let placement =
            Placement { origin: ((rect.center() - centre * scale) * density).round() / density, scale };
        let nearest = |point| placement.to_frame(point).clamp(Vec2::ZERO, frame - Vec2::splat(1.0));
        let pixel = |point| [nearest(point).x as usize, nearest(point).y as usize];
        let on_frame = response
            .hover_pos()
            .filter(|&point| Rect::from_min_size(placement.origin, frame * scale).contains(point));
        self.viewer.pointing.hovered = on_frame.map(pixel).or(self.viewer.pointing.hovered);
        if response.clicked() {
            self.viewer.pointing.pinned =
                on_frame.map(pixel).filter(|&at| self.viewer.pointing.pinned != Some(at));
        }
        if marks {
            let ends = ui.input(|input| input.pointer.press_origin()).zip(response.interact_pointer_pos());
            self.viewer.pointing.corners = ends.map(|(start, end)| [pixel(start), pixel(end)]);
        }
        placement
    }
}

//! One pane: its parts, and what the mouse does to it.

use egui::{Align2, Color32, PointerButton, Rect, Response, Sense, Ui, UiBuilder, Vec2};

use super::{Panes, Placement, extent, legend, overlay};
use crate::data::Size;
use crate::ui::document::{Layout, Zoom};
use crate::ui::theme::{self, palette};
use crate::ui::widgets;
use crate::view::colour;

/// The height of a pane's title, in type sizes.
pub const HEAD: f32 = 2.0;

/// Variants are given by their index; none is the reference.
#[derive(Clone, Copy, PartialEq)]
pub enum Content {
    Output(Option<usize>),
    Wipe([Option<usize>; 2]),
    Difference,
    /// The frame that the job's inputs are taken from.
    Input,
}

pub struct Pane {
    pub index: usize,
    pub rect: Rect,
    pub content: Content,
    pub is_stale: bool,
}

impl Panes<'_> {
    pub(super) fn pane(&mut self, ui: &mut Ui, pane: Pane) {
        let palette = palette(ui);
        let Self { presented, type_size, .. } = *self;
        let reference = presented.reference();
        let (head, body) = pane.rect.split_top_bottom_at_y(pane.rect.top() + HEAD * type_size);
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
        widgets::name_image(&response, &format!("Pane {}", pane.index + 1));
        let placement = if presented.is_series() {
            Placement { origin: body.min, scale: 0.0 }
        } else {
            self.steer(ui, &response, reference.size)
        };
        let mut canvas = ui.new_child(UiBuilder::new().max_rect(body));
        canvas.shrink_clip_rect(body);
        match pane.content {
            Content::Output(index) => {
                self.output(&mut canvas, index, placement);
                if self.layout() == Layout::Flicker {
                    self.name_the_pair(&canvas, index);
                }
                self.notes(&canvas, index, pane.index == 0);
            }
            Content::Wipe(sides) => {
                self.wipe(&mut canvas, sides, placement);
                self.notes(&canvas, sides[0], true);
            }
            Content::Difference if self.difference_picture(&mut canvas, placement) => {
                let unit = if self.looks.difference.metric().is_some() { "" } else { reference.unit };
                let difference = self.viewer.difference(self.looks);
                let has_non_finite = presented.analysis.whole.non_finite > 0;
                legend::of_difference(&canvas, difference, unit, has_non_finite, type_size);
            }
            Content::Difference => {}
            Content::Input => self.input(&canvas, placement),
        }
        self.pane_title(ui, self.title(pane.content), head);
        if !presented.is_series() {
            let cell = reference.values.cell;
            overlay::pin_and_region(canvas.painter(), placement, &self.viewer.pointing, cell);
        }
        if pane.is_stale {
            canvas.painter().rect_filled(body, 0, Color32::from_black_alpha(210));
            let text = if self.state.has_stopped() { "Earlier settings" } else { "Updating…" };
            overlay::badge(canvas.painter(), body.center(), Align2::CENTER_CENTER, text, type_size);
        }
        if response.hovered()
            && !response.dragged()
            && let Some(at) = self.viewer.pointing.hovered
            && let Some(inset) = presented.snapshot.experiment.definition.inset(&presented.snapshot.job, at)
        {
            overlay::inset(&canvas, placement, &inset, &presented.snapshot);
        }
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

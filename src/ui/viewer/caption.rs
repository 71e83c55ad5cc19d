//! The words above and below a pane's picture.

use egui::text::{LayoutJob, TextWrapping};
use egui::{Align, Color32, FontId, Layout, Rect, RichText, Sense, Ui, UiBuilder, pos2, vec2};

use super::pane::{Content, TRIM};
use super::{Panes, legend};
use crate::measure::format;
use crate::report::row::{Cell, STALE, Tone};
use crate::ui::theme::{self, palette};
use crate::ui::{document, widgets};
use crate::view::LayerKind;

#[derive(Default)]
pub struct Title {
    name: String,
    variant: Option<usize>,
    figure: Option<String>,
    marks: Vec<Cell>,
}

impl Panes<'_> {
    pub(super) fn title(&self, content: Content) -> Title {
        let presented = self.presented;
        let looks = &*self.looks;
        match content {
            Content::Output(None) => Title { name: presented.label(None).into(), ..Title::default() },
            Content::Wipe([left, right]) => Title {
                name: format!("{}  |  {}", presented.label(left), presented.label(right)),
                ..Title::default()
            },
            Content::Difference => {
                let whole = &presented.analysis.whole;
                let mean = presented.analysis.map.as_ref().and_then(|map| {
                    Some(format!("{} {}", map.metric.name(), map.metric.text(map.drawn.as_ref()?.0.mean)))
                });
                let against = looks
                    .against
                    .map_or(presented.label(None).into(), |index| widgets::letter(index).to_string());
                Title {
                    name: format!("{} − {against}", widgets::letter(looks.selected)),
                    figure: mean.or((whole.differing > 0)
                        .then(|| format!("max {}", format::number(whole.max_error.into())))),
                    ..Title::default()
                }
            }
            Content::Output(Some(index)) => {
                let row = self.state.row(index);
                // The table has room for the milder ones.
                let is_urgent = |mark: &Cell| mark.tone != Tone::Warning || mark.text == STALE;
                Title {
                    name: format!("{}  {}", widgets::letter(index), presented.label(Some(index))),
                    variant: Some(index),
                    figure: row.map(|row| match self.state.is_about_the_round_trip() {
                        true => format!("trip {}", row.round_trip()),
                        false => row.kernel(),
                    }),
                    marks: row.iter().flat_map(|row| row.marks()).filter(is_urgent).collect(),
                }
            }
        }
    }

    /// The width that a title needs on one line. It allows for the longest figure, so that nothing
    /// jumps as the figure changes.
    pub(super) fn title_width(&self, ui: &Ui, title: &Title) -> f32 {
        let font = theme::bold(self.type_size);
        let name = ui.painter().layout_no_wrap(title.name.clone(), font, Color32::PLACEHOLDER);
        let marks: f32 = title.marks.iter().map(|mark| 0.55 * mark.text.len() as f32 + 0.5).sum();
        name.size().x + self.type_size * (8.5 + marks)
    }

    pub(super) fn pane_title(&mut self, ui: &mut Ui, title: Title, head: Rect) {
        let type_size = self.type_size;
        let palette = palette(ui);
        // These are one line, unless the head has room for two.
        let line = TRIM[0] * type_size;
        let rect = head.with_max_y(head.top() + line);
        let strip = head.with_min_y(head.bottom() - line);
        let mut row = |rect: Rect, layout| {
            let mut row =
                ui.new_child(UiBuilder::new().max_rect(rect.shrink2(vec2(10.0, 0.0))).layout(layout));
            row.shrink_clip_rect(rect);
            row
        };
        let mut figures = row(strip, Layout::right_to_left(Align::Center));
        if let Some(figure) = title.figure {
            figures.label(RichText::new(figure).font(FontId::monospace(type_size)));
        }
        for mark in title.marks {
            figures.label(RichText::new(mark.text).size(0.85 * type_size).color(palette.of(mark.tone)));
        }

        let looks = &mut *self.looks;
        let colour =
            if title.variant.is_none_or(|index| index == looks.selected) { palette.ink } else { palette.dim };
        let name = egui::Label::new(theme::bold_text(title.name, type_size).color(colour));
        let name = row(rect, Layout::left_to_right(Align::Center)).add(name.truncate().sense(Sense::CLICK));
        let Some(index) = title.variant else { return };
        if name.on_hover_text("Click to show this variant's difference (1 to 9)").clicked() {
            looks.selected = index;
        }
        let bar = Rect::from_min_max(pos2(strip.left(), strip.bottom() - 2.0), strip.right_bottom());
        ui.painter().rect_filled(bar, 0, self.presented.colour(index));
    }

    pub(super) fn pane_foot(&self, ui: &Ui, index: Option<usize>, rect: Rect) {
        let Self { presented, type_size, .. } = *self;
        let Some(view) = presented.view(index) else { return };
        let previous = index.and_then(|index| presented.snapshot.variants.get(index)?.versus_previous);
        let is_first = index.is_none_or(|index| index == 0)
            || !matches!(self.looks.layout, document::Layout::Grid | document::Layout::SideBySide);
        let note = match (previous, view.shown.kind) {
            (Some(ratio), _) => Some(format::relation(Some(ratio), "its previous version")),
            (_, kind)
                if let Some(note) = &presented.snapshot.job.note
                    && (kind == LayerKind::Colour
                        || (is_first && presented.snapshot.frame.earlier.is_none())) =>
            {
                Some(format!("With {note}"))
            }
            (_, LayerKind::Vector) => Some("Hue is direction; white is still".into()),
            _ => None,
        };
        if let Some(note) = note {
            let colour = palette(ui).dim;
            let mut job = LayoutJob::simple_singleline(note, FontId::proportional(0.88 * type_size), colour);
            job.wrap = TextWrapping::truncate_at_width(rect.width());
            let galley = ui.painter().layout_job(job);
            ui.painter().galley(rect.left_center() - vec2(0.0, galley.size().y / 2.0), galley, colour);
        } else if view.marks.is_empty() {
            let unit = if view.shown.kind == view.values.kind { view.unit } else { "" };
            legend::of_layer(ui, rect, &self.ranged(&view.shown), unit, type_size);
        } else {
            legend::of_marks(ui, rect, view.arrows, type_size);
        }
    }
}

//! The words above a pane's picture, and the notes at its foot.

use egui::{Align, FontId, Label, Layout, Rect, RichText, Sense, Ui, UiBuilder, pos2, vec2};

use super::pane::Content;
use super::{Panes, legend};
use crate::measure::format;
use crate::report::row::{Cell, STALE, Tone};
use crate::ui::arrangement::Task;
use crate::ui::theme::{self, palette};
use crate::ui::widgets;
use crate::view::LayerKind;

/// With less room than this, in type sizes, a title leaves out what its variant does.
const ROOM_FOR_A_SUMMARY: f32 = 9.0;

#[derive(Default)]
pub struct Title {
    name: String,
    about: String,
    variant: Option<usize>,
    figure: Option<String>,
    marks: Vec<Cell>,
}

impl Panes<'_> {
    pub(super) fn title(&self, content: Content) -> Title {
        let presented = self.presented;
        let looks = &*self.looks;
        let named = |name: String| Title { name, ..Title::default() };
        match content {
            Content::Output(None) => named(presented.label(None).into()),
            Content::Input => {
                Title { about: presented.snapshot.frame.size().to_string(), ..named("Input frame".into()) }
            }
            Content::Wipe([left, right]) => {
                named(format!("{}  |  {}", presented.label(left), presented.label(right)))
            }
            Content::Difference => {
                let against = presented.baseline_label(looks.selected, looks.against);
                let about = format!("{} − {against}", presented.label(Some(looks.selected)));
                Title { about, figure: self.figure_of_the_difference(), ..named("Difference".into()) }
            }
            Content::Output(Some(index)) => self.title_of_a_variant(index),
        }
    }

    fn title_of_a_variant(&self, index: usize) -> Title {
        let name = |index| format!("{}  {}", widgets::letter(index), self.presented.label(Some(index)));
        if let sharers @ [_, _, ..] = &self.sharers(index)[..] {
            let names: Vec<_> = sharers.iter().map(|&index| self.presented.label(Some(index))).collect();
            return Title { name: names.join(" = "), ..Title::default() };
        }
        let row = self.state.row(index);
        let snapshot = &self.presented.snapshot;
        let about = match self.state.task() {
            Task::Profile => format!("frame {}", snapshot.frame.index),
            _ => snapshot
                .variants
                .get(index)
                .map(|variant| variant.declared.summary.clone())
                .unwrap_or_default(),
        };
        // The table has room for the milder ones.
        let is_urgent = |mark: &Cell| mark.tone != Tone::Warning || mark.text == STALE;
        Title {
            name: name(index),
            about,
            variant: Some(index),
            figure: row.map(|row| match self.state.is_about_the_round_trip() {
                true => format!("trip {}", row.round_trip()),
                false => row.kernel(),
            }),
            marks: row.iter().flat_map(|row| row.marks()).filter(is_urgent).collect(),
        }
    }

    /// Where the table or the banner has the same error, this is their figure, and not that of a later frame.
    fn figure_of_the_difference(&self) -> Option<String> {
        let (presented, looks) = (self.presented, &*self.looks);
        if let Some(map) = &presented.analysis.map {
            return Some(format!("{} {}", map.metric.name(), map.metric.text(map.drawn.as_ref()?.0.mean)));
        }
        let outputs = &presented.snapshot.variants.get(looks.selected)?.ran.as_ref().ok()?.outputs;
        let is_another_view =
            looks.output > 0 || (outputs.arrays.len() > 1 && presented.snapshot.experiment.file.is_some());
        if looks.against.is_some() || is_another_view {
            let whole = &presented.analysis.whole;
            return (whole.differing > 0)
                .then(|| format!("here up to {}", format::count_or_number(whole.max_error.into())));
        }
        let accuracy = match &presented.snapshot.reference.edit {
            Some(edit) if presented.is_its_own_baseline(looks.selected, None) => &edit.accuracy,
            _ => self.state.row(looks.selected)?.accuracy()?,
        };
        (accuracy.differing > 0).then(|| format!("up to {}", accuracy.largest_in_brief()))
    }

    pub(super) fn pane_title(&mut self, ui: &mut Ui, title: Title, head: Rect) {
        let (type_size, palette) = (self.type_size, palette(ui));
        let room = UiBuilder::new().max_rect(head.shrink2(vec2(9.0, 0.0)));
        let ui = &mut ui.new_child(room.layout(Layout::right_to_left(Align::Center)));
        ui.shrink_clip_rect(head);
        if let Some(figure) = title.figure {
            // A figure keeps its room as it changes, so that the words before it hold still.
            ui.label(RichText::new(format!("{figure:>8}")).font(FontId::monospace(type_size)));
        }
        let width =
            |ui: &Ui, text: &str, font| ui.painter().layout_no_wrap(text.into(), font, palette.ink).size().x;
        let for_the_name = width(ui, &title.name, theme::bold(type_size)).min(0.4 * head.width());
        for mark in title.marks {
            let font = FontId::proportional(0.85 * type_size);
            if width(ui, &mark.text, font.clone()) + for_the_name + type_size > ui.available_width() {
                break;
            }
            ui.label(RichText::new(mark.text).font(font).color(palette.of(mark.tone)));
        }
        let is_dim = title.variant.is_some_and(|index| index != self.looks.selected);
        let name =
            theme::bold_text(title.name, type_size).color(if is_dim { palette.dim } else { palette.ink });
        let words = ui.with_layout(Layout::left_to_right(Align::Center), |ui| {
            let name = ui.add(Label::new(name).truncate().sense(Sense::CLICK));
            if ui.available_width() > ROOM_FOR_A_SUMMARY * type_size {
                ui.add(Label::new(RichText::new(&title.about).size(0.88 * type_size).weak()).truncate());
            }
            name
        });
        let Some(index) = title.variant else { return };
        let tip = format!("{}\nClick to show this variant's difference (1 to 9)", title.about);
        if words.inner.on_hover_text(tip.trim()).clicked() {
            self.looks.selected = index;
        }
        let bar = Rect::from_min_max(pos2(head.left(), head.bottom() - 2.0), head.right_bottom());
        ui.painter().rect_filled(bar, 0, self.presented.colour(index));
    }

    /// What holds for every pane is said in the first alone.
    pub(super) fn notes(&self, ui: &Ui, index: Option<usize>, is_first: bool) {
        let Self { presented, type_size, .. } = *self;
        let Some(view) = presented.view(index) else { return };
        let versions = index
            .and_then(|index| self.state.versions_of(&presented.snapshot.variants.get(index)?.spec).last());
        let previous =
            versions.and_then(|newest| newest.outcome.versus.as_ref().filter(|_| newest.outcome.is_good()));
        let is_fresh =
            index.is_some_and(|index| presented.snapshot.variants[index].versus_previous.is_some());
        let job_note = presented.snapshot.job.note.as_ref();
        match (previous.filter(|_| is_fresh && self.state.task() == Task::Compare), view.shown.kind) {
            (Some((_, ratio)), _) => {
                legend::note(ui, &format::relation(Some(*ratio), "its last good version"), type_size)
            }
            _ if !is_first || presented.is_series() => {}
            (_, kind)
                if let Some(note) = job_note
                    && (kind == LayerKind::Colour || presented.snapshot.frame.earlier.is_none()) =>
            {
                legend::note(ui, &format!("With {note}"), type_size)
            }
            (_, LayerKind::Vector) => legend::note(ui, "Hue is direction; white is still", type_size),
            _ if view.marks.is_empty() => {
                let unit = if view.shown.kind == view.values.kind { view.unit } else { "" };
                legend::of_layer(ui, &self.ranged(&view.shown), unit, type_size);
            }
            _ => legend::of_marks(ui, view.arrows, type_size),
        }
    }
}

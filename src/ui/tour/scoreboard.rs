//! The last page of a tour, with every answer: in the window, and as a document.

use std::sync::Arc;

use egui::text::LayoutJob;
use egui::{Color32, ColorImage, FontId, Rect, RichText, Sense, TextureHandle, Ui, pos2, vec2};

use super::{Answer, Length, Tour};
use crate::data::Picture;
use crate::error::Result;
use crate::report::document::Block;
use crate::report::{row, tables};
use crate::service::Machine;
use crate::ui::command::{Command, Commands};
use crate::ui::state::State;
use crate::ui::target::Target;
use crate::ui::theme::{self, palette};
use crate::ui::widgets;
use crate::view::{self, View, preview};

const THUMBNAIL_SIDE: usize = 640;
const GAP: f32 = 12.0;
const NOT_ASKED: &str = "This step was left before it had an answer.";
const LIVE_FIGURES: &str =
    "These are live figures, taken beside the window. Benchmark a race before you ship by it.";

/// One step's question and what came of it.
pub struct Score {
    /// Among the tour's steps.
    pub index: usize,
    pub title: String,
    pub premise: String,
    pub answer: Option<Answer>,
    pub thumbnail: Option<Thumbnail>,
}

#[derive(Clone)]
pub struct Thumbnail {
    picture: Arc<Picture>,
    texture: TextureHandle,
}

impl Thumbnail {
    pub fn of(context: &egui::Context, view: &View) -> Result<Self> {
        let picture = preview::shrunk(&view::render(view), THUMBNAIL_SIDE)?;
        let image = ColorImage::from_rgba_unmultiplied(
            [picture.size().width, picture.size().height],
            picture.pixels().bytes(),
        );
        Ok(Self {
            picture: picture.into(),
            texture: context.load_texture("thumbnail", image, Default::default()),
        })
    }
}

pub fn show(ui: &mut Ui, tour: &Tour, state: &State, commands: &mut Commands, scale: f32) {
    ui.horizontal(|ui| {
        if widgets::primary_if(ui, true, "Export the answers…", "As a page, or as Markdown") {
            commands.push(Command::AskForPath(Target::Answers));
        }
        if tour.has_a_sequel
            && widgets::button(
                ui,
                "Take the longer tour",
                "A cheat, four languages, and why a kernel is slow",
            )
        {
            commands.push(Command::StartTour(Length::Long));
        }
        let machine = state.status.machine.as_ref().map(|machine| format!("{machine}. ")).unwrap_or_default();
        ui.add(
            egui::Label::new(RichText::new(machine + LIVE_FIGURES).size(8.0 * scale.max(1.4)).weak()).wrap(),
        );
    });
    ui.add_space(4.0 * scale);
    let scores = tour.scores();
    let columns = scores.len().div_ceil(2).clamp(2, 5);
    let rows = scores.len().div_ceil(columns).clamp(1, 3);
    let room =
        (ui.available_size() + vec2(GAP, GAP)) / vec2(columns as f32, rows as f32) - vec2(GAP, GAP + 1.0);
    let size = vec2(room.x, room.y.min(1.1 * room.x)).floor();
    egui::ScrollArea::vertical().auto_shrink(false).show(ui, |ui| {
        ui.spacing_mut().item_spacing = vec2(GAP, GAP);
        for row in scores.chunks(columns) {
            ui.horizontal(|ui| {
                for score in row {
                    if card(ui, score, size) {
                        commands.push(Command::StepTour(score.index as isize - tour.index as isize));
                    }
                }
            });
        }
    });
}

/// Returns whether it was clicked.
fn card(ui: &mut Ui, score: &Score, size: egui::Vec2) -> bool {
    let palette = palette(ui);
    let (rect, response) = ui.allocate_exact_size(size, Sense::CLICK);
    let type_size = (size.x / 21.0).clamp(11.0, 24.0);
    let (picture, words) = rect.split_top_bottom_at_y(rect.bottom() - 6.0 * type_size);
    let painter = ui.painter_at(rect);
    painter.rect_filled(rect, 7, if response.hovered() { palette.hover } else { palette.panel });
    if let Some(Thumbnail { texture, .. }) = &score.thumbnail {
        let shown = picture.size() / texture.resolution_vec2();
        let part = Rect::from_center_size(pos2(0.5, 0.5), shown / shown.max_elem());
        painter.image(texture.id(), picture, part, Color32::WHITE);
    }
    let (figure, sentence, colour) =
        score.answer.as_ref().map_or(("Not asked", NOT_ASKED, palette.dim), |answer| {
            (&answer.figure[..], &answer.sentence.text[..], palette.of(answer.sentence.tone))
        });
    let words = words.shrink(0.6 * type_size);
    let mut top = words.top();
    for (text, font, colour, rows) in [
        (figure, theme::bold(1.6 * type_size), colour, 1),
        (&score.title[..], FontId::proportional(type_size), palette.ink, 2),
    ] {
        let mut job = LayoutJob::simple(text.into(), font, colour, words.width());
        job.wrap.max_rows = rows;
        let galley = painter.layout_job(job);
        let corner = pos2(words.left(), top);
        top += galley.size().y + 0.2 * type_size;
        painter.galley(corner, galley, colour);
    }
    widgets::name_image(&response, &format!("{} {figure}", score.title));
    response.on_hover_text(format!("{sentence}\nClick to go back to it.")).clicked()
}

/// The same page for a file, with each step's premise and figures.
pub fn document<'a>(scores: &'a [Score], machine: Option<&Machine>) -> Result<Vec<Block<'a>>> {
    let mut blocks = Vec::from_iter(machine.map(|machine| Block::Text(format!("{machine}."))));
    let caveats = machine.iter().flat_map(|machine| machine.caveats()).chain([LIVE_FIGURES]);
    blocks.extend(caveats.map(|caveat| Block::Caveat(caveat.into())));
    for Score { title, premise, answer, thumbnail, .. } in scores {
        blocks.push(Block::Heading(title.clone()));
        blocks.extend((!premise.is_empty()).then(|| Block::Text(premise.clone())));
        let Some(Answer { sentence, remark, conditions, results, .. }) = answer else {
            blocks.push(Block::Text(NOT_ASKED.into()));
            continue;
        };
        blocks.push(Block::Verdict(format!("{} {remark}", sentence.text).trim().into()));
        if let Some(Thumbnail { picture, .. }) = thumbnail {
            blocks.push(Block::Picture(
                preview::jpeg(picture, THUMBNAIL_SIDE)?,
                "The output in question".into(),
            ));
        }
        let mut details = vec![Block::Text(format!("On {conditions}."))];
        if let rows @ [_, ..] = &row::rows(&**results)[..] {
            blocks.push(Block::Bars(rows.into()));
            details.insert(0, Block::Table(tables::results(rows)));
        }
        blocks.push(Block::Folded("The figures", details));
    }
    Ok(blocks)
}

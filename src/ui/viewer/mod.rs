//! The panes: where each goes, and the zoom, pin and region that they share.

mod caption;
mod legend;
mod overlay;
mod paint;
mod pane;
mod picture;
mod toolbar;

use std::ops::Range;
use std::time::Duration;

use egui::{Pos2, Rect, Ui, Vec2, vec2};

pub use paint::texture;

use self::pane::{Content, Pane, TRIM};
use super::document::{Layout, Zoom};
use super::presenter::{Presented, Question};
use super::{App, widgets};
use crate::data::Size;
use crate::view::{Difference, DifferenceMode};

const MAX_PANES: usize = 4;
const GAP: f32 = 8.0;
const FLICKER_SECONDS: f64 = 0.5;
/// Old outputs are dimmed once new ones have been awaited this long.
const STALE: Duration = Duration::from_millis(350);

pub struct Viewer {
    pipeline: Option<paint::Pipeline>,
    pub hovered: Option<[usize; 2]>,
    pub pinned: Option<[usize; 2]>,
    /// Two opposite corners, both inside it.
    region: Option<[[usize; 2]; 2]>,
    wipe: f32,
    /// The zoom that was last drawn, as a scale and a centre.
    camera: (f32, Vec2),
    /// The automatic scale, which moves only in steps so that the colours hold still.
    automatic_scale: f32,
    /// The frame whose worst pixel is wanted, once its statistics are in.
    seeks_worst: Option<usize>,
}

/// Between the frame's pixels and the screen's points.
#[derive(Clone, Copy)]
struct Placement {
    origin: Pos2,
    scale: f32,
}

impl Placement {
    fn to_screen(self, [x, y]: [f32; 2]) -> Pos2 {
        self.origin + vec2(x, y) * self.scale
    }

    fn to_frame(self, point: Pos2) -> Vec2 {
        (point - self.origin) / self.scale
    }

    fn square(self, [x, y]: [usize; 2], side: usize) -> Rect {
        Rect::from_min_size(self.to_screen([x as f32, y as f32]), Vec2::splat(side as f32 * self.scale))
    }
}

fn extent(size: Size) -> Vec2 {
    vec2(size.width as f32, size.height as f32)
}

impl Viewer {
    pub fn new(gpu: Option<&eframe::egui_wgpu::RenderState>) -> Self {
        let pipeline = gpu.map(paint::Pipeline::new);
        Self {
            pipeline,
            hovered: None,
            pinned: None,
            region: None,
            wipe: 0.5,
            camera: (1.0, Vec2::ZERO),
            automatic_scale: 1.0,
            seeks_worst: None,
        }
    }

    pub fn nudge(&mut self, [dx, dy]: [isize; 2]) {
        self.pinned = self.pinned.map(|[x, y]| [x.saturating_add_signed(dx), y.saturating_add_signed(dy)]);
    }

    /// Tells whether there was a pin or a region.
    pub fn clear_marks(&mut self) -> bool {
        self.pinned.take().is_some() | self.region.take().is_some()
    }

    /// The pixel that the readout is about.
    pub fn focus(&self) -> Option<[usize; 2]> {
        self.pinned.or(self.hovered)
    }

    pub fn region(&self) -> Option<[Range<usize>; 2]> {
        self.region.map(|[a, b]| [0, 1].map(|axis| a[axis].min(b[axis])..a[axis].max(b[axis]) + 1))
    }
}

impl App {
    pub(super) fn viewer(&mut self, ui: &mut Ui) {
        let Some(presented) = self.presented.clone() else {
            let has_failed = self.status.source_error.is_some() || self.status.engine_error.is_some();
            return widgets::hint(
                ui,
                if has_failed {
                    "Choose another source at the top left, or drop a file here."
                } else {
                    "Loading the first frame…"
                },
            );
        };
        self.follow(&presented, ui.pixels_per_point());
        if !self.presenting {
            self.toolbar(ui, &presented);
            let frame = egui::Frame::new().inner_margin(egui::Margin { top: 6, ..Default::default() });
            egui::Panel::bottom("readout")
                .frame(frame)
                .exact_size(26.0)
                .resizable(false)
                .show_separator_line(false)
                .show(ui, |ui| self.readout(ui, &presented));
        }
        let area = ui.available_rect_before_wrap();
        let contents = self.contents(ui, &presented);
        let aspect = extent(presented.snapshot.yardstick.1.size);
        let columns = if self.session.looks.layout == Layout::Grid {
            best_columns(area.size(), contents.len(), aspect, self.pane_type_size() * (TRIM[0] + TRIM[1]))
        } else {
            contents.len()
        };
        let counts = vec2(columns as f32, contents.len().div_ceil(columns) as f32);
        let size =
            ((area.size() + Vec2::splat(GAP)) / counts - Vec2::splat(GAP)).max(Vec2::splat(40.0)).floor();
        let is_stale = self.current_snapshot().is_none() && self.changed.elapsed() > STALE;
        let is_narrow = contents.iter().any(|&content| self.title_width(ui, &presented, content) > size.x);
        self.viewer.hovered = None;
        for (index, content) in contents.into_iter().enumerate() {
            let corner = area.min
                + vec2((index % columns) as f32, (index / columns) as f32) * (size + Vec2::splat(GAP));
            self.pane(
                ui,
                &presented,
                Pane { index, rect: Rect::from_min_size(corner.round(), size), content, is_stale, is_narrow },
            );
        }
    }

    /// Keeps the selection valid, asks for its statistics, and acts on them.
    fn follow(&mut self, presented: &Presented, density: f32) {
        let (looks, size) = (&mut self.session.looks, presented.snapshot.yardstick.1.size);
        let count = self.session.setup.variants.len();
        looks.selected = looks.selected.min(count.saturating_sub(1));
        looks.against.take_if(|against| *against >= count);
        self.viewer.pinned = self.viewer.pinned.map(|[x, y]| [x.min(size.width - 1), y.min(size.height - 1)]);
        let (question, analysis) = (
            Question { selected: looks.selected, against: looks.against, region: self.viewer.region() },
            &presented.analysis,
        );
        if analysis.question != question {
            self.presenter.questions.put(question);
            return;
        }
        let largest = if looks.difference == DifferenceMode::Relative {
            analysis.whole.max_relative
        } else {
            analysis.whole.max_error
        };
        if largest > self.viewer.automatic_scale
            || (largest > 0.0 && largest < self.viewer.automatic_scale / 3.0)
        {
            let decade = 10f32.powf(largest.log10().floor());
            self.viewer.automatic_scale = [1.0, 2.0, 5.0]
                .map(|step| step * decade)
                .into_iter()
                .find(|&scale| scale >= largest)
                .unwrap_or(10.0 * decade);
        }
        self.viewer.seeks_worst.take_if(|_| !self.session.playback.paused);
        let is_ready = |frame: &mut usize| *frame == presented.snapshot.frame.index && presented.is_analysed;
        if self.viewer.seeks_worst.take_if(is_ready).is_some()
            && let Some([x, y]) = analysis.region.as_ref().unwrap_or(&analysis.whole).worst
        {
            let cell = presented.snapshot.yardstick.1.values.cell as f32;
            looks.zoom = Zoom::At {
                scale: self.viewer.camera.0.max(76.0 * density / cell),
                centre: [x, y].map(|at| at as f32 + cell / 2.0),
            };
            self.viewer.pinned = Some([x, y]);
        }
    }

    fn contents(&self, ui: &Ui, presented: &Presented) -> Vec<Content> {
        let (looks, count) = (&self.session.looks, presented.snapshot.entries.len());
        if count == 0 {
            return vec![Content::Output(None)];
        }
        let selected = looks.selected.min(count - 1);
        // The snapshot may still be of an earlier set-up, with fewer variants.
        let rival = looks
            .against
            .filter(|&against| against < count)
            .or((count > 1).then_some(usize::from(selected == 0)));
        let peeks = ui.input(|input| input.modifiers.shift) && !ui.ctx().egui_wants_keyboard_input();
        let output = |index: Option<usize>| Content::Output(index.filter(|_| !peeks));
        match looks.layout {
            Layout::Difference => vec![Content::Difference],
            Layout::Wipe => vec![Content::Wipe([Some(selected).filter(|_| !peeks), rival])],
            Layout::Flicker => {
                let phase = ui.input(|input| input.time) / FLICKER_SECONDS;
                ui.ctx()
                    .request_repaint_after(Duration::from_secs_f64((1.0 - phase.fract()) * FLICKER_SECONDS));
                vec![output(if (phase as u64).is_multiple_of(2) { Some(selected) } else { rival })]
            }
            Layout::SideBySide | Layout::Grid => {
                let shown = (0..count.min(MAX_PANES))
                    .map(|index| if index == MAX_PANES - 1 { selected.max(index) } else { index });
                shown
                    .map(Some)
                    .chain((count == 1).then_some(None))
                    .map(output)
                    .chain([Content::Difference])
                    .collect()
            }
        }
    }

    fn difference(&self) -> Difference {
        let (looks, automatic) = (&self.session.looks, self.viewer.automatic_scale);
        // Nothing is over the largest error, so a threshold starts lower.
        let automatic =
            if looks.difference == DifferenceMode::Threshold { automatic / 4.0 } else { automatic };
        Difference {
            mode: looks.difference,
            scale: looks.scale.filter(|scale| scale.is_finite()).unwrap_or(automatic).max(1e-30),
        }
    }

    pub(super) fn change_gain(&mut self, factor: f32) {
        self.session.looks.scale = Some(self.difference().scale / factor);
    }

    pub(super) fn zoom_to_one(&mut self) {
        self.session.looks.zoom = Zoom::At { scale: 1.0, centre: self.viewer.camera.1.into() };
    }

    /// The worst pixel belongs to one frame, so this pauses on it.
    pub(super) fn seek_worst(&mut self) {
        self.freeze();
        self.viewer.seeks_worst = Some(self.frame_index());
    }
}

/// The number of columns at which the pictures come out largest.
fn best_columns(area: Vec2, panes: usize, picture: Vec2, trim: f32) -> usize {
    let pane = |columns: usize| area / vec2(columns as f32, panes.div_ceil(columns) as f32);
    let scale = |columns: usize| ((pane(columns) - vec2(0.0, trim)) / picture).min_elem();
    (1..=panes).rev().max_by(|&a, &b| scale(a).total_cmp(&scale(b))).unwrap_or(1)
}

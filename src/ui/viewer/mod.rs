//! The panes: where each goes, and the zoom, pin and region that they share.

mod caption;
mod legend;
mod overlay;
mod paint;
mod pane;
mod picture;
mod series;
mod speed;
mod toolbar;

use std::ops::Range;
use std::time::Duration;

use egui::{Key, Modifiers, Pos2, Rect, Ui, Vec2, vec2};

pub use paint::texture;

use self::pane::{Content, Pane, TRIM};
use super::command::{Command, Commands, Part};
use super::document::{Layout, Looks, Rival, Zoom};
use super::presenter::{Presented, Selection};
use super::state::State;
use super::widgets;
use crate::compare::Fidelity;
use crate::data::Size;
use crate::measure::format;
use crate::view::{Difference, DifferenceMode, Layer};

const MAX_PANES: usize = 4;
const MOST_STOPS: f32 = 24.0;
const GAP: f32 = 8.0;
/// How much closer than the whole frame a step about accuracy opens.
const CLOSE_UP: f32 = 3.0;
const FLICKER_SECONDS: f64 = 0.5;
/// Old outputs are dimmed once new ones have been awaited this long.
const STALE: Duration = Duration::from_millis(350);

const DIGITS: [Key; 9] =
    [Key::Num1, Key::Num2, Key::Num3, Key::Num4, Key::Num5, Key::Num6, Key::Num7, Key::Num8, Key::Num9];
const ARROWS: [(Key, [isize; 2]); 4] =
    [(Key::ArrowLeft, [-1, 0]), (Key::ArrowRight, [1, 0]), (Key::ArrowUp, [0, -1]), (Key::ArrowDown, [0, 1])];

/// The pixels that the user has pointed at.
#[derive(Clone, Default, PartialEq)]
pub struct Pointing {
    hovered: Option<[usize; 2]>,
    pinned: Option<[usize; 2]>,
    /// Two opposite corners of the marked region, both inside it.
    corners: Option<[[usize; 2]; 2]>,
}

impl Pointing {
    /// The pixel that the readout is about.
    pub fn focus(&self) -> Option<[usize; 2]> {
        self.pinned.or(self.hovered)
    }

    pub fn region(&self) -> Option<[Range<usize>; 2]> {
        self.corners.map(|[a, b]| [0, 1].map(|axis| a[axis].min(b[axis])..a[axis].max(b[axis]) + 1))
    }
}

/// The viewer at work for one frame of the window, on a copy of the looks.
struct Panes<'a> {
    viewer: &'a mut Viewer,
    state: &'a State,
    looks: &'a mut Looks,
    commands: &'a mut Commands,
}

pub struct Viewer {
    pipeline: Option<paint::Pipeline>,
    pointing: Pointing,
    wipe: f32,
    /// The zoom that was last drawn, as a scale and a centre.
    camera: (f32, Vec2),
    /// The scale at which the whole frame would fit a pane.
    fitting_scale: f32,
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

    fn of_layer(self, layer: &Layer) -> Rect {
        let texels = vec2(layer.columns() as f32, layer.rows() as f32);
        Rect::from_min_size(self.origin, texels * layer.cell as f32 * self.scale)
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
            pointing: Pointing::default(),
            wipe: 0.5,
            camera: (1.0, Vec2::ZERO),
            fitting_scale: 1.0,
            automatic_scale: 1.0,
            seeks_worst: None,
        }
    }

    /// Tells whether there was a pin or a region.
    pub fn clear_marks(&mut self) -> bool {
        self.pointing.pinned.take().is_some() | self.pointing.corners.take().is_some()
    }

    /// Tells whether the key is one of the panes' own.
    pub fn take_key(
        &mut self,
        key: Key,
        modifiers: Modifiers,
        state: &State,
        commands: &mut Commands,
    ) -> bool {
        let mut is_taken = false;
        self.at_work(state, commands, |panes| is_taken = panes.take_key(key, modifiers));
        is_taken
    }

    fn at_work(&mut self, state: &State, commands: &mut Commands, work: impl FnOnce(&mut Panes)) {
        commands.edit(&state.session.looks, Command::Look, |looks, commands| {
            work(&mut Panes { viewer: self, state, looks, commands });
        });
        if self.pointing != state.pointing {
            commands.push(Command::Point(self.pointing.clone()));
        }
    }
}

impl Part for Viewer {
    fn show(&mut self, ui: &mut Ui, state: &State, commands: &mut Commands) {
        self.at_work(state, commands, |panes| panes.show(ui));
    }
}

impl Panes<'_> {
    fn show(&mut self, ui: &mut Ui) {
        let Some(presented) = &self.state.presented else {
            let has_failed = self.state.has_stopped();
            return widgets::hint(
                ui,
                &match &self.state.status.source.note {
                    _ if has_failed => self.state.with_drop_hint("Choose another source at the top left."),
                    Some(note) => format!("Waiting for the first frame: {note}."),
                    None => "Loading the first frame…".into(),
                },
            );
        };
        self.follow(presented, ui.pixels_per_point());
        if !self.state.presenting {
            self.toolbar(ui, presented);
            let frame = egui::Frame::new().inner_margin(egui::Margin { top: 6, ..Default::default() });
            egui::Panel::bottom("readout")
                .frame(frame)
                .exact_size(26.0)
                .resizable(false)
                .show_separator_line(false)
                .show(ui, |ui| self.readout(ui, presented));
        }
        let mut area = ui.available_rect_before_wrap();
        let contents = self.contents(ui, presented);
        let aspect = extent(presented.snapshot.reference.view.size);
        if self.looks.layout == Layout::Speed {
            let bars;
            (bars, area) = area.split_left_right_at_fraction(0.74);
            speed::show(ui, self.state, bars.with_max_x(bars.right() - GAP));
            let trim = self.pane_type_size() * (TRIM[0] + TRIM[1] + 1.3);
            area.set_height(
                area.height().min(contents.len() as f32 * (area.width() * aspect.y / aspect.x + trim + GAP)),
            );
        }
        let columns = match self.looks.layout {
            Layout::Grid => {
                best_columns(area.size(), contents.len(), aspect, self.pane_type_size() * (TRIM[0] + TRIM[1]))
            }
            Layout::Speed => 1,
            _ => contents.len(),
        };
        let counts = vec2(columns as f32, contents.len().div_ceil(columns) as f32);
        let size =
            ((area.size() + Vec2::splat(GAP)) / counts - Vec2::splat(GAP)).max(Vec2::splat(40.0)).floor();
        let is_stale = self.state.current_snapshot().is_none() && self.state.changed.elapsed() > STALE;
        let titles: Vec<_> = contents.iter().map(|&content| self.title(presented, content)).collect();
        let is_narrow = titles.iter().any(|title| self.title_width(ui, title) > size.x);
        self.viewer.pointing.hovered = None;
        for (index, (content, title)) in contents.into_iter().zip(titles).enumerate() {
            let corner = area.min
                + vec2((index % columns) as f32, (index / columns) as f32) * (size + Vec2::splat(GAP));
            self.pane(
                ui,
                presented,
                Pane {
                    index,
                    rect: Rect::from_min_size(corner.round(), size),
                    content,
                    title,
                    is_stale,
                    is_narrow,
                },
            );
        }
    }

    /// Keeps the selection valid, asks for its statistics, and acts on them.
    fn follow(&mut self, presented: &Presented, density: f32) {
        let looks = &mut *self.looks;
        let size = presented.snapshot.reference.view.size;
        let count = self.state.session.setup.variants.len();
        looks.selected = looks.selected.min(count.saturating_sub(1));
        looks.against.take_if(|against| *against >= count);
        self.viewer.pointing.pinned =
            self.viewer.pointing.pinned.map(|[x, y]| [x.min(size.width - 1), y.min(size.height - 1)]);
        let selection = Selection {
            selected: looks.selected,
            against: looks.against,
            region: self.viewer.pointing.region(),
            map: looks.difference.metric().filter(|_| self.state.session.playback.paused),
        };
        let analysis = &presented.analysis;
        if analysis.selection != selection {
            self.commands.push(Command::Analyse(selection));
            return;
        }
        let largest = match &analysis.map {
            Some(map) => map.largest,
            None if looks.difference == DifferenceMode::Relative => analysis.whole.max_relative,
            None => analysis.whole.max_error,
        };
        // Errors that are well inside what the variant promises should look small.
        let is_in_its_unit =
            looks.difference.metric().is_none() && looks.difference != DifferenceMode::Relative;
        let own = self.state.live_row(looks.selected).filter(|_| is_in_its_unit && looks.against.is_none());
        // An approximate one promises too little to go by, so it takes what its rivals may round away.
        let faithful = own.and_then(|own| match own.result.detail.fidelity {
            Fidelity::Approximate => self
                .state
                .live_rows()
                .into_iter()
                .find(|row| row.result.detail.fidelity == Fidelity::Rounding),
            _ => Some(own),
        });
        let largest = faithful
            .and_then(|row| row.result.detail.tolerance)
            .map_or(largest, |allowed| largest.max(allowed as f32));
        if largest > self.viewer.automatic_scale
            || (largest > 0.0 && largest < self.viewer.automatic_scale / 3.0)
        {
            self.viewer.automatic_scale = format::round_step(largest.into()) as f32;
        }
        if looks.zoom == Zoom::Worst && presented.is_analysed && self.state.current_snapshot().is_some() {
            match analysis.whole.worst {
                Some(worst)
                    if self.state.session.playback.paused
                        && presented.snapshot.frame.index == self.state.session.playback.seek.1 =>
                {
                    let scale = CLOSE_UP * self.viewer.fitting_scale;
                    // No nearer to the edge than keeps the panes full.
                    let margin = extent(size) / (2.0 * CLOSE_UP) * vec2(1.0, 1.5);
                    let centre = Vec2::from(worst.map(|at| at as f32)).clamp(margin, extent(size) - margin);
                    looks.zoom = Zoom::At { scale, centre: centre.into() };
                }
                Some(_) => self.commands.push(Command::Freeze),
                None => {}
            }
        }
        self.viewer.seeks_worst.take_if(|_| !self.state.session.playback.paused);
        let is_ready = |frame: &mut usize| *frame == presented.snapshot.frame.index && presented.is_analysed;
        if self.viewer.seeks_worst.take_if(is_ready).is_some()
            && let Some([x, y]) = analysis.region.as_ref().unwrap_or(&analysis.whole).worst
        {
            let cell = presented.snapshot.reference.view.values.cell as f32;
            looks.zoom = Zoom::At {
                scale: self.viewer.camera.0.max(76.0 * density / cell),
                centre: [x, y].map(|at| at as f32 + cell / 2.0),
            };
            self.viewer.pointing.pinned = Some([x, y]);
        }
    }

    fn contents(&self, ui: &Ui, presented: &Presented) -> Vec<Content> {
        let looks = &*self.looks;
        let count = presented.snapshot.variants.len();
        if count == 0 {
            return vec![Content::Output(None)];
        }
        let selected = looks.selected.min(count - 1);
        let rival = self.rival(count);
        let peeks = ui.input(|input| input.modifiers.shift) && !ui.ctx().egui_wants_keyboard_input();
        let output = |index: Option<usize>| Content::Output(index.filter(|_| !peeks));
        match looks.layout {
            Layout::Difference => vec![Content::Difference],
            Layout::Speed => vec![output(Some(selected)), Content::Difference],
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

    /// Among `count` variants, since the snapshot may still be of an earlier set-up. None is the reference.
    fn rival(&self, count: usize) -> Option<usize> {
        let chosen = match self.looks.rival {
            Some(Rival::Reference) => return None,
            Some(Rival::Variant(index)) => Some(index),
            None => self.looks.against,
        };
        chosen.filter(|&index| index < count).or((count > 1).then_some(usize::from(self.looks.selected == 0)))
    }

    fn difference(&self) -> Difference {
        let looks = &*self.looks;
        let automatic = self.viewer.automatic_scale;
        // Nothing is over the largest error, so a threshold starts lower.
        let automatic =
            if looks.difference == DifferenceMode::Threshold { automatic / 4.0 } else { automatic };
        Difference {
            mode: looks.difference,
            scale: looks.scale.filter(|scale| scale.is_finite()).unwrap_or(automatic).max(1e-30),
        }
    }

    /// A set-up file may hold any number.
    fn exposure(&self) -> f32 {
        Some(self.looks.exposure).filter(|stops| stops.abs() <= MOST_STOPS).unwrap_or(0.0)
    }

    fn change_exposure(&mut self, stops: f32) {
        self.looks.exposure = (self.exposure() + stops).clamp(-MOST_STOPS, MOST_STOPS);
    }

    fn change_gain(&mut self, factor: f32) {
        self.looks.scale = Some(self.difference().scale / factor);
    }

    fn zoom_to_one(&mut self) {
        self.looks.zoom = Zoom::At { scale: 1.0, centre: self.viewer.camera.1.into() };
    }

    /// Tells whether the key is one of the panes' own.
    fn take_key(&mut self, key: Key, modifiers: Modifiers) -> bool {
        let arrow = ARROWS.into_iter().find(|(arrow, _)| *arrow == key).filter(|_| modifiers.alt);
        let digit =
            DIGITS.iter().take(self.state.session.setup.variants.len()).position(|&digit| digit == key);
        match (key, arrow, digit) {
            (_, Some((_, [dx, dy])), _) => {
                let pinned = &mut self.viewer.pointing.pinned;
                *pinned = pinned.map(|[x, y]| [x.saturating_add_signed(dx), y.saturating_add_signed(dy)]);
            }
            (.., Some(index)) => self.looks.selected = index,
            (Key::F, ..) => {
                self.looks.zoom = if self.looks.zoom == Zoom::Fit { Zoom::Fill } else { Zoom::Fit }
            }
            (Key::Num0, ..) if modifiers.command => self.zoom_to_one(),
            (Key::E, ..) => self.change_gain(if modifiers.shift { 0.5 } else { 2.0 }),
            (Key::B, ..) => self.change_exposure(if modifiers.shift { -1.0 } else { 1.0 }),
            (Key::N, ..) => self.looks.normalise ^= true,
            (Key::W, ..) => self.seek_worst(),
            (Key::Escape, ..) => return self.viewer.clear_marks(),
            _ => return false,
        }
        true
    }

    /// The worst pixel belongs to one frame, so this pauses on it.
    fn seek_worst(&mut self) {
        self.commands.push(Command::Freeze);
        self.viewer.seeks_worst = Some(self.state.frame_index());
    }
}

/// The number of columns at which the pictures come out largest.
fn best_columns(area: Vec2, panes: usize, picture: Vec2, trim: f32) -> usize {
    let pane = |columns: usize| area / vec2(columns as f32, panes.div_ceil(columns) as f32);
    let scale = |columns: usize| ((pane(columns) - vec2(0.0, trim)) / picture).min_elem();
    (1..=panes).rev().max_by(|&a, &b| scale(a).total_cmp(&scale(b))).unwrap_or(1)
}

//! The panes: where each goes, and the zoom, pin and region that they share.

mod caption;
mod grid;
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

pub use paint::{texture, write_texture};

use self::grid::{GAP, Grid};
use self::pane::{Content, HEAD, Pane};
use super::arrangement::Task;
use super::command::{Command, Commands, Part};
use super::document::{Layout, Looks, Rival, Zoom};
use super::presenter::{Presented, Selection};
use super::state::State;
use super::widgets;
use crate::compare::Fidelity;
use crate::data::Size;
use crate::measure::format;
use crate::view::{Difference, DifferenceMode, Layer, LayerKind};

const MAX_PANES: usize = 5;
const MOST_STOPS: f32 = 24.0;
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
    presented: &'a Presented,
    looks: &'a mut Looks,
    commands: &'a mut Commands,
    type_size: f32,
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
    /// Whether the panes take all of their room. Zooming by hand leaves this as it was, so that they stay in place.
    fills: bool,
    /// The frame itself has a pane.
    has_input: bool,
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
        Self {
            pipeline: gpu.map(paint::Pipeline::new),
            pointing: Pointing::default(),
            wipe: 0.5,
            camera: (1.0, Vec2::ZERO),
            fitting_scale: 1.0,
            automatic_scale: 1.0,
            seeks_worst: None,
            fills: true,
            has_input: false,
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
        let arrow = ARROWS.into_iter().find(|(arrow, _)| *arrow == key);
        let digit = DIGITS.iter().take(state.session.setup.variants.len()).position(|&digit| digit == key);
        let mut is_taken = true;
        commands.edit(&state.session.looks, Command::Look, |looks, commands| match key {
            _ if modifiers.alt
                && let Some((_, [dx, dy])) = arrow =>
            {
                let pinned = &mut self.pointing.pinned;
                *pinned = pinned.map(|[x, y]| [x.saturating_add_signed(dx), y.saturating_add_signed(dy)]);
            }
            _ if let Some(index) = digit => looks.selected = index,
            Key::F if !modifiers.command => {
                looks.zoom = if looks.zoom == Zoom::Fit { Zoom::Fill } else { Zoom::Fit }
            }
            Key::Num0 if modifiers.command => self.zoom_to_one(looks),
            Key::E => self.change_gain(looks, if modifiers.shift { 0.5 } else { 2.0 }),
            Key::B => {
                let stops = if modifiers.shift { -1.0 } else { 1.0 };
                looks.exposure = (exposure(looks) + stops).clamp(-MOST_STOPS, MOST_STOPS);
            }
            Key::N => looks.normalise ^= true,
            Key::W => self.seek_worst(state, commands),
            Key::Escape => is_taken = self.clear_marks(),
            _ => is_taken = false,
        });
        self.report_pointing(state, commands);
        is_taken
    }

    fn report_pointing(&self, state: &State, commands: &mut Commands) {
        if self.pointing != state.pointing {
            commands.push(Command::Point(self.pointing.clone()));
        }
    }

    fn difference(&self, looks: &Looks) -> Difference {
        // Nothing is over the largest error, so a threshold starts lower.
        let share = if looks.difference == DifferenceMode::Threshold { 0.25 } else { 1.0 };
        let scale = looks.scale.filter(|scale| scale.is_finite()).unwrap_or(share * self.automatic_scale);
        Difference { mode: looks.difference, scale: scale.max(1e-30) }
    }

    fn change_gain(&self, looks: &mut Looks, factor: f32) {
        looks.scale = Some(self.difference(looks).scale / factor);
    }

    fn zoom_to_one(&self, looks: &mut Looks) {
        looks.zoom = Zoom::At { scale: 1.0, centre: self.camera.1.into() };
    }

    /// The worst pixel belongs to one frame, so this pauses: on the worst after a scan, and else on the one on show.
    /// A scan knows only the errors against the reference, so it says nothing about any other difference.
    fn seek_worst(&mut self, state: &State, commands: &mut Commands) {
        let looks = &state.session.looks;
        let scanned = state.strip().worst(looks.selected).map(|worst| worst.label.frame);
        let frame = scanned.filter(|_| looks.against.is_none());
        commands.push(frame.map_or(Command::Freeze, Command::PauseAt));
        self.seeks_worst = frame.or(Some(state.frame_index()));
    }
}

/// In stops. A set-up file may hold any number.
fn exposure(looks: &Looks) -> f32 {
    if looks.exposure.abs() <= MOST_STOPS { looks.exposure } else { 0.0 }
}

impl Part for Viewer {
    fn show(&mut self, ui: &mut Ui, state: &State, commands: &mut Commands) {
        if let Some(presented) = &state.presented {
            let type_size = if state.presenting { 20.0 } else { 13.0 };
            commands.edit(&state.session.looks, Command::Look, |looks, commands| {
                Panes { viewer: self, state, presented, looks, commands, type_size }.show(ui);
            });
        } else if state.status.source_error.is_some() {
            widgets::hint(ui, &state.with_drop_hint("Choose another source at the top left."));
        } else if state.has_stopped() {
            widgets::hint(ui, "The outputs appear here once the job runs.");
        } else if let Some(note) = &state.status.source.note {
            widgets::hint(ui, &format!("Waiting for the first frame: {note}."));
        } else {
            widgets::hint(ui, "Loading the first frame…");
        }
        self.report_pointing(state, commands);
    }
}

impl Panes<'_> {
    fn show(&mut self, ui: &mut Ui) {
        self.follow(ui.pixels_per_point());
        let task = self.state.task();
        if !self.state.presenting && self.state.tour.is_none() && task != Task::Profile {
            self.toolbar(ui);
            let frame = egui::Frame::new().inner_margin(egui::Margin { top: 2, ..Default::default() });
            egui::Panel::bottom("readout")
                .frame(frame)
                .exact_size(20.0)
                .resizable(false)
                .show_separator_line(false)
                .show(ui, |ui| self.readout(ui));
        }
        let mut area = ui.available_rect_before_wrap();
        if self.layout() == Layout::Speed {
            let bars;
            (bars, area) = area.split_left_right_at_fraction(0.64);
            speed::show(ui, self.state, bars.with_max_x(bars.right() - GAP));
        }
        let grid =
            Grid { area, picture: extent(self.presented.reference().size), head: HEAD * self.type_size };
        let mut contents = self.contents(ui);
        let has_input = self.looks.input.unwrap_or_else(|| grid.has_a_place_left(contents.len()));
        self.viewer.has_input = has_input && self.layout() == Layout::Grid && task == Task::Compare;
        contents.extend(self.viewer.has_input.then_some(Content::Input));
        if !matches!(self.looks.zoom, Zoom::At { .. }) {
            self.viewer.fills = self.looks.zoom != Zoom::Fit;
        }
        let rects = grid.panes(contents.len(), self.viewer.fills || self.presented.is_series());
        let is_stale = self.state.current_snapshot().is_none() && self.state.changed.elapsed() > STALE;
        self.viewer.pointing.hovered = None;
        for (index, (content, rect)) in contents.into_iter().zip(rects).enumerate() {
            self.pane(ui, Pane { index, rect, content, is_stale });
        }
    }

    /// Beside a profile or some code there is room only for the selected variant.
    fn layout(&self) -> Layout {
        if self.state.task() == Task::Compare { self.looks.layout } else { Layout::Grid }
    }

    /// Keeps the selection valid, asks for its statistics, and acts on them.
    fn follow(&mut self, density: f32) {
        let presented = self.presented;
        let playback = self.state.session.playback;
        let looks = &mut *self.looks;
        let size = presented.reference().size;
        let count = self.state.session.setup.variants.len();
        looks.selected = looks.selected.min(count.saturating_sub(1));
        looks.against.take_if(|against| *against >= count);
        self.viewer.pointing.pinned =
            self.viewer.pointing.pinned.map(|[x, y]| [x.min(size.width - 1), y.min(size.height - 1)]);
        let selection = Selection {
            selected: looks.selected,
            against: looks.against,
            region: self.viewer.pointing.region(),
            map: if playback.paused { looks.difference.metric() } else { None },
            has_input: self.viewer.has_input,
        };
        let analysis = &presented.analysis;
        if analysis.selection != selection {
            self.commands.push(Command::Analyse(selection));
            return;
        }
        let mut largest = match &analysis.map {
            Some(map) => map.largest,
            None if looks.difference == DifferenceMode::Relative => analysis.whole.max_relative,
            None => analysis.whole.max_error,
        };
        // Errors that are well inside what the variant promises should look small.
        let is_in_its_unit =
            looks.difference.metric().is_none() && looks.difference != DifferenceMode::Relative;
        if is_in_its_unit
            && looks.against.is_none()
            && !presented.is_its_own_baseline(looks.selected, None)
            && let Some(allowed) = tolerance(self.state, looks.selected)
        {
            largest = largest.max(allowed as f32);
        }
        if largest > self.viewer.automatic_scale
            || (largest > 0.0 && largest < self.viewer.automatic_scale / 3.0)
        {
            // Whole levels can be no further apart than white is from black.
            let is_of_bytes = is_in_its_unit && presented.reference().values.kind == LayerKind::Colour;
            let most = if is_of_bytes { 255f32.max(largest) } else { f32::MAX };
            self.viewer.automatic_scale = (format::round_step(largest.into()) as f32).min(most);
        }
        if looks.zoom == Zoom::Worst && presented.is_analysed && self.state.current_snapshot().is_some() {
            match analysis.whole.worst {
                Some(worst) if playback.paused && presented.snapshot.frame.index == playback.seek.1 => {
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
        if !playback.paused {
            self.viewer.seeks_worst = None;
        }
        let is_ready = |frame: &mut usize| *frame == presented.snapshot.frame.index && presented.is_analysed;
        if self.viewer.seeks_worst.take_if(is_ready).is_some()
            && let Some([x, y]) = analysis.region.as_ref().unwrap_or(&analysis.whole).worst
        {
            let cell = presented.reference().values.cell as f32;
            looks.zoom = Zoom::At {
                scale: self.viewer.camera.0.max(76.0 * density / cell),
                centre: [x, y].map(|at| at as f32 + cell / 2.0),
            };
            self.viewer.pointing.pinned = Some([x, y]);
        }
    }

    fn contents(&self, ui: &Ui) -> Vec<Content> {
        let looks = &*self.looks;
        let count = self.presented.snapshot.variants.len();
        if count == 0 {
            return vec![Content::Output(None)];
        }
        let selected = looks.selected.min(count - 1);
        let rival = self.rival();
        let peeks = ui.input(|input| input.modifiers.shift) && !ui.ctx().egui_wants_keyboard_input();
        let output = |index: Option<usize>| Content::Output(index.filter(|_| !peeks));
        match looks.layout {
            _ if self.state.task() == Task::Profile => vec![output(Some(selected))],
            _ if self.state.task() == Task::Edit => vec![output(Some(selected)), Content::Difference],
            Layout::Difference => vec![Content::Difference],
            Layout::Speed if self.state.tour.is_some() => vec![output(Some(selected))],
            Layout::Speed => vec![output(Some(selected)), Content::Difference],
            Layout::Wipe => vec![Content::Wipe([Some(selected).filter(|_| !peeks), rival])],
            Layout::Flicker => {
                let phase = ui.input(|input| input.time) / FLICKER_SECONDS;
                ui.ctx()
                    .request_repaint_after(Duration::from_secs_f64((1.0 - phase.fract()) * FLICKER_SECONDS));
                vec![output(if (phase as u64).is_multiple_of(2) { Some(selected) } else { rival })]
            }
            Layout::SideBySide => vec![output(rival), output(Some(selected))],
            Layout::Grid => {
                let has_its_own =
                    |&index: &usize| self.sharers(index).first().is_none_or(|&first| first == index);
                let mut shown: Vec<_> = (0..count).filter(has_its_own).collect();
                // The selected one takes the last place, if it would have none.
                if let Some(place) =
                    shown.iter().position(|&index| index == selected).filter(|&place| place >= MAX_PANES)
                {
                    shown.swap(MAX_PANES - 1, place);
                }
                shown.truncate(MAX_PANES);
                let against_reference =
                    (count == 1 && !self.presented.is_its_own_baseline(0, None)).then_some(None);
                shown
                    .into_iter()
                    .map(Some)
                    .chain(against_reference)
                    .map(output)
                    .chain([Content::Difference])
                    .collect()
            }
        }
    }

    /// The variants that share a pane with this one, itself among them. There are none unless it is the same as the reference.
    fn sharers(&self, index: usize) -> Vec<usize> {
        let variants = &self.presented.snapshot.variants;
        let is_same = |&index: &usize| {
            let accuracy = variants.get(index).and_then(|variant| Some(&variant.ran.as_ref().ok()?.accuracy));
            accuracy.is_some_and(|accuracy| accuracy.differing == 0 && !accuracy.unmeasured)
        };
        let shares =
            self.looks.share && self.looks.layout == Layout::Grid && self.state.task() == Task::Compare;
        (0..variants.len()).filter(|other| shares && is_same(&index) && is_same(other)).collect()
    }

    /// Among the snapshot's variants, which may still be those of an earlier set-up. None is the reference.
    fn rival(&self) -> Option<usize> {
        let count = self.presented.snapshot.variants.len();
        let chosen = match self.looks.rival {
            Some(Rival::Reference) => return None,
            Some(Rival::Variant(index)) => Some(index),
            None => self.looks.against,
        };
        chosen.filter(|&index| index < count).or((count > 1).then_some(usize::from(self.looks.selected == 0)))
    }
}

/// The error that a variant allows itself. An approximate one promises too little to go by, so it takes
/// what its rivals may round away.
fn tolerance(state: &State, index: usize) -> Option<f64> {
    let mut row = state.live_row(index)?;
    if row.result.detail.fidelity == Fidelity::Approximate {
        row = state.live_rows().into_iter().find(|row| row.result.detail.fidelity == Fidelity::Rounding)?;
    }
    row.result.detail.tolerance
}

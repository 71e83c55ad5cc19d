//! All that the window's parts may read. They change it only through commands.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use super::arrangement::{Arrangement, Task};
use super::chores::Devices;
use super::manifest::Manifest;
use super::presenter::Presented;
use super::recording::Stop;
use super::session::Session;
use super::tour::Tour;
use super::versions::{Version, Versions};
use super::viewer::Pointing;
use crate::data::Size;
use crate::error::{Error, Result};
use crate::live::{CodeKey, Shared, Snapshot, Status, Strip, Tick, VariantState};
use crate::report::row::{self, Row};
use crate::runtime::Translation;
use crate::service::{Explanation, Probe, Report, Setup};
use crate::source::Source;

pub enum Notice {
    Done(String),
    Problem(String),
}

pub struct State {
    pub session: Session,
    pub status: Status,
    pub presented: Option<Presented>,
    /// When the set-up last changed.
    pub changed: Instant,
    pub measured: Measured,
    pub versions: Versions,
    pub tour: Option<Tour>,
    pub presenting: bool,
    /// Without a choice, the system's.
    pub dark: Option<bool>,
    pub arrangement: Arrangement,
    /// It is the first time that the window has been opened, and the user has gone nowhere else yet.
    pub is_welcoming: bool,
    /// Of the experiment on show, if that is the user's.
    pub manifest: Option<Manifest>,
    /// As it last was, while it was no full screen.
    pub window_size: Option<[f32; 2]>,
    pub notice: Option<Notice>,
    /// From the start of a recording until it has been saved.
    pub recording: Option<Stop>,
    pub devices: Devices,
    pub pointing: Pointing,
    pub puffin_server: Option<puffin_http::Server>,
    /// Under Wayland, winit passes no dropped file on.
    pub takes_drops: bool,
    shared: Arc<Shared>,
}

/// The last of what background jobs have delivered. Reports are read through [`State`], which hides
/// one that has lapsed.
#[derive(Default)]
pub struct Measured {
    pub benchmark: Option<(Setup, Report)>,
    pub sweep: Option<Report>,
    pub probe: Option<Probe>,
    /// By spec.
    pub explanations: HashMap<String, (Setup, Explanation)>,
    /// For the current settings.
    pub translations: HashMap<CodeKey, Result<Translation>>,
}

impl State {
    pub fn new(session: Session, shared: Arc<Shared>, versions: Versions) -> Self {
        Self {
            session,
            status: Status::default(),
            presented: None,
            changed: Instant::now(),
            measured: Measured::default(),
            versions,
            tour: None,
            presenting: false,
            dark: None,
            arrangement: Arrangement::default(),
            is_welcoming: false,
            manifest: None,
            window_size: None,
            notice: None,
            recording: None,
            devices: Devices::default(),
            pointing: Pointing::default(),
            puffin_server: None,
            takes_drops: true,
            shared,
        }
    }

    /// Mentions drag and drop after `text`, where it works.
    pub fn with_drop_hint(&self, text: &str) -> String {
        format!("{text}{}", if self.takes_drops { " Dropping a file on the window works too." } else { "" })
    }

    /// What the panes show.
    pub fn snapshot(&self) -> Option<&Snapshot> {
        self.presented.as_ref().map(|presented| &*presented.snapshot)
    }

    /// The same, if it is of the current settings.
    pub fn current_snapshot(&self) -> Option<&Snapshot> {
        self.snapshot().filter(|snapshot| snapshot.generation == self.session.request.generation)
    }

    pub fn selected(&self) -> Option<&VariantState> {
        self.snapshot()?.variants.get(self.session.looks.selected)
    }

    /// A tour and a presentation have the panes to themselves.
    pub fn task(&self) -> Task {
        if self.presenting || self.tour.is_some() { Task::Compare } else { self.arrangement.task }
    }

    pub fn history(&self) -> Vec<Tick> {
        self.shared.history.lock().iter().cloned().collect()
    }

    /// The engine's thread waits while this is held.
    pub fn strip(&self) -> parking_lot::MutexGuard<'_, Strip> {
        self.shared.strip.lock()
    }

    /// How many frames a file or a folder has, if there are several. Until a clip's end is seen, it has one more.
    pub fn clip_length(&self) -> Option<usize> {
        let has_frames =
            matches!(self.session.setup.source, Source::Path(_)) && self.status.source.rate > 0.0;
        let seen = || self.strip().frames.last_key_value().map_or(0, |(last, _)| *last);
        has_frames
            .then(|| self.status.source.frames.unwrap_or_else(|| seen() + 2))
            .filter(|&frames| frames > 1)
    }

    /// Whether a clip's scrubber stands over each frame's error and time, and not in the top bar.
    pub fn has_a_strip(&self) -> bool {
        self.clip_length().is_some() && self.task() == Task::Compare && self.tour.is_none()
    }

    pub fn is_busy(&self) -> bool {
        self.status.job.is_some()
    }

    /// Whether no more frames will come until something is mended.
    pub fn has_stopped(&self) -> bool {
        self.status.source_error.is_some() || self.status.engine_error.is_some()
    }

    /// Whether it has stopped only because the user has yet to allow the job's code.
    pub fn awaits_permission(&self) -> bool {
        let is_refused = |cause: &Error| cause.to_string().contains("--allow-native");
        self.status.engine_error.as_ref().is_some_and(is_refused) && !self.session.withheld().is_empty()
    }

    /// The benchmark's result while it is true of the set-up, the error budget, the frame and the code on show.
    pub fn benchmark(&self) -> Option<&Report> {
        let (setup, report) = self.measured.benchmark.as_ref().filter(|_| self.session.playback.paused)?;
        let budget = self.session.benchmark.accept();
        let is_for_this_budget = report.races.iter().all(|race| race.answer.accept == budget);
        self.if_of_this_code(report).filter(|_| is_for_this_budget && *setup == self.frozen_setup())
    }

    /// Likewise.
    pub fn explanation(&self, spec: &str) -> Option<&Explanation> {
        let (setup, found) = self.measured.explanations.get(spec).filter(|_| self.session.playback.paused)?;
        let variant = self.snapshot()?.variants.iter().find(|variant| variant.spec == spec)?;
        let is_of_this_code = variant.declared.hash == found.hash && variant.stale.is_none();
        let settings = |setup: &Setup| Setup { variants: Vec::new(), ..setup.clone() };
        (is_of_this_code && settings(setup) == settings(&self.frozen_setup())).then_some(found)
    }

    pub fn versions_of(&self, spec: &str) -> &[Version] {
        self.versions.of(&self.session.request.setup, spec)
    }

    /// Why a part has no variant to show, and what to do for this `purpose`.
    pub fn why_empty(&self, purpose: &str) -> String {
        match self.snapshot() {
            _ if self.has_stopped() => "Nothing is being raced.".into(),
            None => "This waits for the first frame.".into(),
            Some(snapshot) if snapshot.variants.is_empty() => {
                format!("Tick a variant on the left {purpose}.")
            }
            Some(_) => "None of the ticked variants runs. Each pane says why.".into(),
        }
    }

    pub fn sweep(&self) -> Option<&Report> {
        self.if_of_this_code(self.measured.sweep.as_ref()?)
    }

    /// The benchmark and the sweep that an export would hold.
    pub fn reports(&self) -> impl Iterator<Item = &Report> {
        let benchmark = self.measured.benchmark.as_ref().and_then(|(_, report)| self.if_of_this_code(report));
        benchmark.into_iter().chain(self.sweep())
    }

    fn if_of_this_code<'a>(&self, report: &'a Report) -> Option<&'a Report> {
        self.snapshot()?.is_described_by(report).then_some(report)
    }

    /// The benchmark's figures while they hold, and else the live ones.
    pub fn rows(&self) -> Vec<Row<'_>> {
        self.benchmark().map_or_else(|| self.live_rows(), |report| row::rows(&report.results))
    }

    pub fn live_rows(&self) -> Vec<Row<'_>> {
        row::rows(self.snapshot().into_iter().flat_map(|snapshot| &*snapshot.results))
    }

    /// The row of the variant at `index` of the set-up, if it has run.
    pub fn row(&self, index: usize) -> Option<Row<'_>> {
        let label = &self.snapshot()?.variants.get(index)?.label;
        self.rows().into_iter().find(|row| row.label() == label)
    }

    /// The same from the live race.
    pub fn live_row(&self, index: usize) -> Option<Row<'_>> {
        let label = &self.snapshot()?.variants.get(index)?.label;
        self.live_rows().into_iter().find(|row| row.label() == label)
    }

    /// Whether the tour's question is.
    pub fn is_about_the_round_trip(&self) -> bool {
        self.tour.as_ref().and_then(Tour::step).is_some_and(|step| step.round_trip)
    }

    pub fn frame_index(&self) -> usize {
        self.snapshot().map_or(0, |snapshot| snapshot.frame.index)
    }

    /// The set-up that gives the very frame on show.
    pub fn frozen_setup(&self) -> Setup {
        let setup = &self.session.request.setup;
        Setup {
            frame: if matches!(setup.source, Source::Camera(_)) { 0 } else { self.frame_index() },
            size: setup.size.or(matches!(setup.source, Source::Scene(_)).then_some(Size::HD)),
            ..setup.clone()
        }
    }
}

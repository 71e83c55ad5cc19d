//! The application: its state, and the order in which a frame of the window is made.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use egui::{Frame, Margin, Panel};

use super::actions::{Chores, Notice};
use super::dialogs::Dialog;
use super::document::{Document, Step};
use super::presenter::{Presented, Presenter};
use super::session::Session;
use super::tabs::Tabs;
use super::tour::Tour;
use super::viewer::Viewer;
use super::{Launch, theme};
use crate::engine::Setup;
use crate::engine::results::Report;
use crate::experiments::Registry;
use crate::live::{Delivery, Live, Snapshot, Status};
use crate::mailbox::Mailbox;
use crate::source::Source;
use crate::variant::EntrantSpec;

const SAVE_PERIOD: Duration = Duration::from_secs(3);

pub struct App {
    pub(super) session: Session,
    pub(super) live: Live,
    pub(super) status: Status,
    pub(super) presenter: Presenter,
    pub(super) presented: Option<Presented>,
    /// When the set-up last changed.
    pub(super) changed: Instant,
    /// The last benchmark, with the set-up that it is true of.
    pub(super) benchmark: Option<(Setup, Report)>,
    pub(super) viewer: Viewer,
    pub(super) tabs: Tabs,
    pub(super) tour: Option<Tour>,
    pub(super) presenting: bool,
    pub(super) dialog: Option<Dialog>,
    pub(super) notice: Option<Notice>,
    pub(super) chores: Chores,
    pub(super) dark: Option<bool>,
    /// Absent if the file is damaged, so that it is left as it is.
    state_file: Option<PathBuf>,
    saved: (Instant, Option<Document>),
}

impl App {
    pub fn new(creation: &eframe::CreationContext, launch: Launch, registry: Registry) -> Self {
        let context = &creation.egui_ctx;
        theme::install(context);
        let (mut session, mut state_file) = (Session::new(registry), launch.state_file);
        let state = state_file.as_deref().filter(|path| path.exists()).map(Document::read).transpose();
        let mut problem = state
            .as_ref()
            .err()
            .map(|cause| format!("{cause}\nThe file is left as it is, and this run's set-up is not saved."));
        state_file.take_if(|_| state.is_err());
        let state = state.ok().flatten().unwrap_or_default();
        session.recent = state.recent;
        if let Some(setup) = &launch.setup {
            session.trusted.extend(setup.variants.iter().map(|spec| EntrantSpec::parse(spec).base.into()));
            session.set_source(setup.source.clone());
        }
        let is_restored = launch.setup.is_none() && !state.steps.is_empty();
        let first =
            launch.setup.map(|race| Step { race, ..Step::default() }).or(state.steps.into_iter().next());
        if let Some(Err(cause)) = first.map(|step| session.apply(&step)) {
            problem = Some(cause.to_string());
        }
        if !is_restored {
            session.looks.selected =
                super::session::most_telling(&session.experiment, &session.setup.variants);
        }
        session.revise_order();

        let (snapshots, waker) = (Mailbox::default(), context.clone());
        let gpu = creation.wgpu_render_state.as_ref();
        let mut app = Self {
            live: Live::start(&session.order, snapshots.clone(), move || waker.request_repaint()),
            presenter: Presenter::start(
                snapshots,
                gpu.map(|gpu| (gpu.device.clone(), gpu.queue.clone())),
                context.clone(),
            ),
            viewer: Viewer::new(gpu),
            chores: Chores::new(context),
            session,
            status: Status::default(),
            presented: None,
            changed: Instant::now(),
            benchmark: None,
            tabs: Tabs::default(),
            tour: None,
            presenting: false,
            dialog: None,
            notice: problem.map(Notice::Problem),
            dark: state.dark,
            state_file,
            saved: (Instant::now(), None),
        };
        if let Some(file) = &launch.file {
            app.open_path(file);
        }
        if launch.tour {
            if app.tour.is_none() {
                app.start_tour(None);
            }
            app.present(context, true);
        }
        if launch.serve_puffin {
            app.serve_puffin(true);
        }
        app
    }

    /// What the panes show, if it is of the current settings. For tests.
    pub fn current_snapshot(&self) -> Option<&Snapshot> {
        self.presented
            .as_ref()
            .map(|presented| &*presented.snapshot)
            .filter(|snapshot| snapshot.generation == self.session.order.generation)
    }

    /// How many rounds have run since the set-up last changed.
    pub fn rounds(&self) -> u64 {
        self.live.shared.history.lock().back().map_or(0, |tick| tick.serial + 1)
    }

    pub fn setup(&self) -> &Setup {
        &self.session.setup
    }

    /// The benchmark's result while it is true of the set-up and the frame on show.
    pub fn current_benchmark(&self) -> Option<&Report> {
        let (setup, report) = self.benchmark.as_ref().filter(|_| self.session.playback.paused)?;
        (*setup == self.frozen_setup()).then_some(report)
    }

    pub(super) fn frame_index(&self) -> usize {
        self.presented.as_ref().map_or(0, |presented| presented.snapshot.frame.index)
    }

    /// The set-up that gives the very frame on show.
    pub(super) fn frozen_setup(&self) -> Setup {
        let setup = &self.session.order.setup;
        let size = setup.size.or(matches!(setup.source, Source::Scene(_)).then_some(crate::data::Size::HD));
        Setup {
            frame: if matches!(setup.source, Source::Camera(_)) { 0 } else { self.frame_index() },
            size,
            ..setup.clone()
        }
    }

    fn collect(&mut self) {
        self.status = self.live.shared.status.lock().clone();
        // While a benchmark runs, the frame that it froze stays on show.
        if self.status.errand.is_none() || self.presented.is_none() {
            self.presented = self.presenter.take().or(self.presented.take());
        }
        self.presented.take_if(|presented| {
            presented.snapshot.experiment.address() != self.session.experiment.address()
        });
        match self.live.shared.deliveries.take() {
            Some(Ok(Delivery::Bench(report))) if report.races.iter().any(|race| !race.sweep.is_empty()) => {
                self.tabs.sweep.report = Some(report)
            }
            Some(Ok(Delivery::Bench(report))) if !report.races.is_empty() => {
                self.benchmark = self.tabs.benchmarked.take().map(|setup| (setup, report))
            }
            Some(Ok(Delivery::Tune(tuning))) => self.dialog = Some(Dialog::Tuning(Box::new(tuning))),
            Some(Ok(Delivery::Probe(probe))) => self.tabs.sampler.probe = Some(probe),
            Some(Err(cause)) => self.notice = Some(Notice::Problem(cause.to_string())),
            Some(Ok(Delivery::Bench(_))) | None => {}
        }
    }

    fn lay_out(&mut self, ui: &mut egui::Ui) {
        let palette = theme::palette(ui);
        let panel = |x, y| Frame::new().fill(palette.panel).inner_margin(Margin::symmetric(x, y));
        if !self.presenting {
            Panel::top("top").frame(panel(12, 8)).show(ui, |ui| self.top_bar(ui));
            Panel::bottom("status").frame(panel(12, 2)).show(ui, |ui| self.status_bar(ui));
            Panel::left("side")
                .frame(panel(12, 10))
                .resizable(false)
                .exact_size(268.0)
                .show(ui, |ui| self.side_panel(ui));
            let height = ui.available_height();
            let tabs = Panel::bottom("tabs")
                .frame(panel(12, 8))
                .resizable(true)
                .default_size((0.29 * height).clamp(170.0, 300.0));
            tabs.size_range(120.0..=(0.7 * height).max(120.0)).show(ui, |ui| self.tabs(ui));
        }
        let page = Frame::new().fill(palette.page).inner_margin(if self.presenting { 24 } else { 10 });
        egui::CentralPanel::no_frame().frame(page).show(ui, |ui| {
            self.banner(ui);
            self.viewer(ui);
        });
    }

    fn save_state(&mut self) {
        // A tour's steps are not the user's own set-up.
        let step = self.tour.as_ref().map_or_else(|| self.session.step(0), |tour| tour.before.clone());
        let mut state = Document::of(vec![step]);
        (state.recent, state.dark) = (self.session.recent.clone(), self.dark);
        let Some(path) = self.state_file.as_ref().filter(|_| self.saved.1.as_ref() != Some(&state)) else {
            return;
        };
        let written = path
            .parent()
            .map_or(Ok(()), crate::files::create_folder)
            .and_then(|()| state.clone().write(path));
        self.saved.1 = Some(state);
        if let Err(cause) = written {
            (self.state_file, self.notice) =
                (None, Some(Notice::Problem(format!("The set-up will not be remembered: {cause}"))));
        }
    }
}

impl eframe::App for App {
    fn ui(&mut self, ui: &mut egui::Ui, _: &mut eframe::Frame) {
        puffin::profile_scope!("paint");
        let context = ui.ctx().clone();
        context.set_theme(
            self.dark.map_or(egui::ThemePreference::System, |dark| egui::Theme::from_dark_mode(dark).into()),
        );
        // Left uncollected, the threads behind a hidden window come to rest.
        if context.input(|input| input.viewport().minimized != Some(true)) {
            self.collect();
        }
        self.finish_chores(&context);
        self.keys(&context);
        self.lay_out(ui);
        self.dialog(&context);

        let generation = self.session.order.generation;
        if self.session.revise_order() {
            self.live.order(&self.session.order);
        }
        if generation != self.session.order.generation {
            self.changed = Instant::now();
        }
        if self.status.errand.is_some() || self.current_snapshot().is_none() {
            context.request_repaint_after(Duration::from_millis(if self.status.errand.is_some() {
                1000
            } else {
                400
            }));
        }
        if self.saved.0.elapsed() > SAVE_PERIOD && self.status.errand.is_none() {
            self.saved.0 = Instant::now();
            self.save_state();
        }
    }

    fn on_exit(&mut self) {
        self.save_state();
    }
}

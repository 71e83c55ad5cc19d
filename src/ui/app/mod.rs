//! The application: the window's parts, the state that they read, and the order of a frame.

mod apply;
mod layout;

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use egui::Ui;
use wgpu::rwh::{HasDisplayHandle, RawDisplayHandle};

use self::layout::Parts;
use super::arrangement::Arrangement;
use super::chores::{Chore, Chores};
use super::command::{Command, Commands};
use super::document::Step;
use super::manifest::{self, Manifest};
use super::opening::{Opened, ReadyStep};
use super::presenter::Presenter;
use super::session::{Session, most_telling};
use super::state::{Notice, State};
use super::state_file::StateFile;
use super::target::Target;
use super::tour::{Answer, Length};
use super::versions::{Store, Versions};
use super::viewer::Viewer;
use super::{Launch, display, keys, strip, theme, welcome};
use crate::error::{Error, Result};
use crate::experiments::{Registry, grade};
use crate::live::{Delivery, Live, Snapshot};
use crate::mailbox::Mailbox;
use crate::runtime::wgpu::AdapterSummary;
use crate::service::{Reply, Report, Setup};
use crate::threads::Threads;

/// The window, with the threads behind it.
pub struct App {
    state: State,
    parts: Parts,
    live: Live,
    presenter: Presenter,
    chores: Chores,
    state_file: StateFile,
    context: egui::Context,
    /// How long a tour shows each answer, if it moves on by itself.
    advance: Option<Duration>,
    closing: Closing,
    manifest_watch: manifest::Watch,
    /// No size was stored, so the window is to be fitted to the screen once that is known.
    may_be_too_large: bool,
    /// Only where the window records a tour by itself: nobody is there to read a notice, so it
    /// closes, and leaves the reason here.
    pub(super) unattended: Option<Mailbox<Error>>,
    /// Last, because dropping the fields above is what tells them to stop.
    pub(super) threads: Arc<Threads>,
}

/// What has come of the user's wish to close the window.
#[derive(PartialEq)]
enum Closing {
    No,
    OnceSaved,
    OnceRecorded,
}

impl App {
    /// Reads what it is to open on, before the first frame is drawn, and starts the threads.
    pub fn new(creation: &eframe::CreationContext, launch: Launch, registry: Registry) -> Self {
        let context = &creation.egui_ctx;
        theme::install(context);
        let threads = Arc::new(Threads::default());
        let store =
            launch.state_file.as_ref().map(|file| Store::open(file.with_file_name("versions"), &threads));
        let versions = Versions::kept_in(store.and_then(Result::ok));
        let (state_file, stored) = StateFile::open(launch.state_file);
        let consequence = "The file is left as it is, and this run's set-up is not saved.";
        let damage = stored.as_ref().err().map(|cause| format!("{cause}\n{consequence}"));
        let stored = stored.unwrap_or_default();
        let mut session = Session::new(registry);
        let gpu = creation.wgpu_render_state.as_ref();
        session.recent = stored.recent;
        session.place = launch.machines.first().cloned().unwrap_or_default();
        session.places = launch.machines;
        session.has_software_adapter = gpu.is_some_and(|gpu| AdapterSummary::of(&gpu.adapter).software);
        session.experiments.splice(0..0, session.registry.find(grade::NAME));
        let is_first_sight = launch.setup.is_none() && launch.file.is_none() && stored.steps.is_empty();
        let first_race = is_first_sight.then(|| welcome::first_race(!session.has_software_adapter));
        let begun = begin(&mut session, launch.setup, stored.steps.into_iter().next().or(first_race));
        session.revise_request();

        let snapshots = Mailbox::default();
        let waker = context.clone();
        let live =
            Live::start(&threads, &session.request, snapshots.clone(), move || waker.request_repaint());
        let device_and_queue = gpu.map(|gpu| (gpu.device.clone(), gpu.queue.clone()));
        let mut app = Self {
            state: State::new(session, Arc::clone(&live.shared), versions),
            parts: Parts::new(Viewer::new(gpu)),
            live,
            presenter: Presenter::start(&threads, snapshots, device_and_queue, context.clone()),
            chores: Chores::new(context, Arc::clone(&threads)),
            state_file,
            context: context.clone(),
            advance: launch.advance,
            closing: Closing::No,
            manifest_watch: manifest::Watch::default(),
            may_be_too_large: stored.window.is_none(),
            unattended: (launch.advance.is_some() && launch.record.is_some()).then(Mailbox::default),
            threads,
        };
        app.state.dark = stored.dark;
        app.state.arrangement = Arrangement::of_tab(&stored.tab.unwrap_or_default());
        app.state.is_welcoming = is_first_sight;
        app.state.window_size = stored.window;
        let display = creation.display_handle().map(|display| display.as_raw());
        app.state.takes_drops = !matches!(display, Ok(RawDisplayHandle::Wayland(_)));
        app.state.notice = damage.map(Notice::Problem);
        app.report(begun);
        if let Some(file) = &launch.file {
            let taken =
                Opened::read(file, &app.state.session.registry).and_then(|opened| app.take_in(opened));
            if let Err(cause) = taken {
                // No other tour may run, or be recorded, in its place.
                app.give_up(cause);
                return app;
            }
        }
        let tour = (launch.tour && app.state.tour.is_none()).then_some(Command::StartTour(Length::Short));
        let rest = [
            tour,
            launch.tour.then_some(Command::Present(true)),
            launch.serve_puffin.then_some(Command::ServePuffin(true)),
            launch.record.map(|path| Command::CarryOut(Target::Recording, path)),
        ];
        app.apply_all(Commands(rest.into_iter().flatten().collect()));
        app
    }

    /// What the panes show, if it is of the current settings.
    pub fn current_snapshot(&self) -> Option<&Snapshot> {
        self.state.current_snapshot()
    }

    /// The benchmark's result while it is true of the set-up, the frame and the code on show.
    pub fn current_benchmark(&self) -> Option<&Report> {
        self.state.benchmark()
    }

    /// How many rounds have run since the set-up last changed.
    pub fn rounds(&self) -> u64 {
        self.live.shared.history.lock().back().map_or(0, |tick| tick.serial + 1)
    }

    /// What the user has set up.
    pub fn setup(&self) -> &Setup {
        &self.state.session.setup
    }

    /// Starts to open whatever it is: frames, a variant, a model, an experiment, a set-up or a tour.
    pub fn open_path(&mut self, path: &Path) {
        self.apply_all(Commands(vec![Command::CarryOut(Target::Open, path.into())]));
    }

    /// Shows what went wrong before there was a window to say it in.
    pub(super) fn tell_of(&mut self, problems: &[String]) {
        if !problems.is_empty() {
            self.state.notice.get_or_insert(Notice::Problem(problems.join("\n")));
        }
    }

    fn report(&mut self, outcome: Result<()>) {
        if let Err(cause) = outcome {
            self.state.notice = Some(Notice::Problem(cause.to_string()));
        }
    }

    /// For a fault after which no tour will be recorded.
    fn give_up(&mut self, cause: Error) {
        self.closing = Closing::No;
        if let Some(reason) = &self.unattended {
            reason.put(cause.clone());
            self.closing = Closing::OnceRecorded;
        }
        self.report(Err(cause));
    }

    /// Takes in what the threads have left.
    fn collect(&mut self) {
        let state = &mut self.state;
        state.status = self.live.shared.status.lock().clone();
        // While a benchmark runs, the frame that it froze stays on show.
        if !state.is_busy() || state.presented.is_none() {
            state.presented = self.presenter.take().or(state.presented.take());
        }
        state.presented.take_if(|presented| {
            presented.snapshot.experiment.address() != state.session.experiment.address()
                || state.tour.as_ref().is_some_and(|tour| presented.snapshot.generation < tour.generation)
        });
        if let Some(Ok(adapter)) = &state.status.adapter {
            state.session.has_software_adapter = adapter.software;
        }
        if let Some(presented) = &state.presented
            && presented.snapshot.generation == state.session.request.generation
        {
            state.versions.observe(&state.session.request.setup, &presented.snapshot);
        }
        if let Some(cause) = state.versions.fault() {
            state.notice = Some(Notice::Problem(format!("This version will not be remembered: {cause}")));
        }
        match self.live.shared.deliveries.take() {
            Some(Ok(Delivery::Reply(setup, reply))) => match *reply {
                Reply::Bench(report) => match report.races.first() {
                    Some(race) if race.sweep.is_empty() => state.measured.benchmark = Some((*setup, report)),
                    Some(_) => state.measured.sweep = Some(report),
                    None => {}
                },
                Reply::Tune(tuning) => self.parts.dialogs.show_tuning(tuning),
                Reply::Explain(found) => {
                    _ = state.measured.explanations.insert(found.variant.clone(), (*setup, *found))
                }
                Reply::Scan(scan) => state.notice = Some(strip::notice(&scan)),
                Reply::Probe(probe) => state.measured.probe = Some(probe),
                _ => {}
            },
            Some(Ok(Delivery::Translate(key, translation))) => {
                _ = state.measured.translations.insert(key, translation)
            }

            Some(Err(cause)) => self.report(Err(cause)),
            None => {}
        }
    }

    fn press_keys(&mut self) {
        let pressed = keys::pressed(&self.context);
        if self.parts.dialogs.is_open() {
            return;
        }
        for (key, modifiers) in pressed {
            let mut commands = Commands::default();
            if !self.parts.viewer.take_key(key, modifiers, &self.state, &mut commands) {
                commands.0.extend(keys::command(key, modifiers, &self.state));
            }
            self.apply_all(commands);
        }
    }

    /// Has the manifest on show read again, if it has been saved.
    fn follow_the_manifest(&mut self) {
        let State { session, manifest, tour, .. } = &mut self.state;
        let file = session.experiment.file.clone().filter(|_| tour.is_none());
        if manifest.take_if(|manifest| Some(&manifest.saved.path) != file.as_ref()).is_some() {
            self.manifest_watch = manifest::Watch::default();
        }
        let Some(path) = file.filter(|_| !self.state.is_busy()) else { return };
        self.context.request_repaint_after(manifest::PERIOD);
        if self.manifest_watch.has_news(&path) {
            let Session { experiment, registry, .. } = &self.state.session;
            let (experiment, registry) = (Arc::clone(experiment), registry.clone());
            self.chores.spawn(move |_| {
                Manifest::read(path, &experiment, &registry)
                    .map(|(manifest, new)| Chore::Manifest(manifest, new))
            });
        }
    }

    fn follow_the_tour(&mut self) {
        let state = &mut self.state;
        let answer = Answer::to_the_step(state);
        let selected =
            state.current_snapshot().and_then(|snapshot| snapshot.variants.get(state.session.looks.selected));
        let to_explain = selected.filter(|_| !state.is_busy()).map(|variant| variant.spec.clone());
        let Some(tour) = &mut state.tour else { return };
        self.advance.inspect(|_| self.context.request_repaint_after(Duration::from_millis(200)));
        let command = tour.follow(answer, to_explain, self.advance);
        self.apply_all(Commands(Vec::from_iter(command)));
    }

    /// Notes the window's size, and holds its closing back while that would lose a recording or an edit.
    fn mind_the_window(&mut self) {
        let (viewport, size) =
            self.context.input(|input| (input.viewport().clone(), input.viewport_rect().size()));
        let state = &mut self.state;
        let has_a_set_size =
            [viewport.fullscreen, viewport.maximized, viewport.minimized].contains(&Some(true));
        if !state.presenting && !has_a_set_size {
            state.window_size = Some(size.round().into());
        }
        if let Some(screen) = viewport.monitor_size.filter(|_| std::mem::take(&mut self.may_be_too_large)) {
            let fitted = display::fitted(size, screen);
            if fitted != size && !state.presenting {
                self.context.send_viewport_cmd(egui::ViewportCommand::InnerSize(fitted));
            }
        }
        let unsaved = self.parts.code.editor.unsaved();
        let is_ready = match self.closing {
            Closing::No => false,
            Closing::OnceSaved => unsaved.is_empty(),
            Closing::OnceRecorded => state.recording.is_none(),
        };
        match (&unsaved[..], &state.recording) {
            _ if !viewport.close_requested() && is_ready => {
                return self.context.send_viewport_cmd(egui::ViewportCommand::Close);
            }
            _ if !viewport.close_requested() => return,
            ([_, ..], _) => self.parts.dialogs.ask_about(unsaved),
            (_, Some(stop)) => {
                stop.set();
                self.closing = Closing::OnceRecorded;
            }
            _ => return,
        }
        self.context.send_viewport_cmd(egui::ViewportCommand::CancelClose);
    }

    /// Tells the threads what is wanted now, if that has changed.
    fn send_request(&mut self) {
        let session = &mut self.state.session;
        let generation = session.request.generation;
        if session.revise_request() {
            self.live.request(&session.request);
        }
        if generation != session.request.generation {
            self.state.changed = Instant::now();
            self.state.measured.translations.clear();
        }
    }
}

/// Starts on the command line's set-up, or else on the last run's.
fn begin(session: &mut Session, given: Option<Setup>, restored: Option<Step>) -> Result<()> {
    let is_restored = given.is_none() && restored.is_some();
    if let Some(setup) = &given {
        session.trust(&setup.variants);
        session.set_source(setup.source.clone());
    }
    let step = given.map(|race| Step { race, ..Step::default() }).or(restored);
    let applied = step.map_or(Ok(()), |step| session.apply(&ReadyStep::read(step, &session.registry)));
    if !is_restored {
        session.looks.selected = most_telling(&session.experiment, &session.setup.variants);
    }
    applied
}

impl eframe::App for App {
    fn ui(&mut self, ui: &mut Ui, _: &mut eframe::Frame) {
        puffin::profile_scope!("paint");
        let context = ui.ctx().clone();
        let chosen = self.state.dark.map(|dark| egui::Theme::from_dark_mode(dark).into());
        context.set_theme(chosen.unwrap_or(egui::ThemePreference::System));
        // Left uncollected, the threads behind a hidden window come to rest.
        if context.input(|input| input.viewport().minimized != Some(true)) {
            self.collect();
        }
        while let Some(chore) = self.chores.next_finished() {
            self.finish(chore);
        }
        let dropped: Vec<_> = context
            .input(|input| input.raw.dropped_files.iter().map(|file| file.path().to_owned()).collect());
        if !dropped.is_empty() {
            self.open_in_order(dropped);
        }
        self.press_keys();
        self.follow_the_manifest();
        self.follow_the_tour();
        self.lay_out(ui);
        self.mind_the_window();
        self.send_request();

        if self.state.is_busy() {
            context.request_repaint_after(Duration::from_secs(1));
        } else if self.current_snapshot().is_none() {
            context.request_repaint_after(Duration::from_millis(400));
        }
        if let Err(cause) = self.state_file.keep_up(&self.state) {
            self.state.notice = Some(Notice::Problem(format!("The set-up will not be remembered: {cause}")));
        }
    }

    fn on_exit(&mut self) {
        self.state.recording.iter().for_each(|stop| stop.set());
        // There is no window left to say it in.
        let _ = self.state_file.close(&self.state);
    }
}

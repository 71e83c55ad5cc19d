//! What each command does, and what follows when a chore is finished.

use std::path::PathBuf;

use super::{App, Closing};
use crate::error::{Result, unavailable};
use crate::files;
use crate::live::{BackgroundJob, profile};
use crate::runtime::wgpu;
use crate::scratch::Folder;
use crate::segment;
use crate::service::far::place::Place;
use crate::service::{Action, Cache, FrameRange, Options, Request, Sweep};
use crate::source::{Source, camera};
use crate::ui::arrangement::Task;
use crate::ui::browse;
use crate::ui::chores::Chore;
use crate::ui::command::{Command, Commands};
use crate::ui::opening::{Opened, ReadyStep};
use crate::ui::recording;
use crate::ui::state::{Notice, State};
use crate::ui::target::Target;
use crate::ui::tour::{self, Length, Tour};
use crate::variant::VariantSpec;

const SWEEP_SECONDS: f64 = 1.5;

impl App {
    pub(super) fn apply_all(&mut self, commands: Commands) {
        for command in commands.0 {
            let outcome = self.apply(command);
            self.report(outcome);
        }
    }

    fn apply(&mut self, command: Command) -> Result<()> {
        let state = &mut self.state;
        match command {
            Command::SetUp(setup) => state.session.setup = *setup,
            Command::Look(looks) => state.session.looks = looks,
            Command::Play(playback) => state.session.playback = playback,
            Command::PauseAt(frame) => state.session.pause_at(frame),
            Command::Freeze => self.freeze(),
            Command::SetSource(source) => state.session.set_source(source),
            Command::SwitchTo(experiment) => {
                self.end_tour()?;
                self.state.is_welcoming = false;
                self.state.session.switch_to(experiment);
            }
            Command::ToggleVariant(spec) => state.session.toggle(&spec),
            Command::AddVariantFile(path) => state.session.add_variant_file(&path),
            Command::RaceVersion(name, variant) => state.session.add_version(&name, *variant),
            Command::SaveText { path, expected, text } => self.chores.spawn(move |_| {
                files::replace_text(&path, &expected, &text).map(|()| Chore::Edited(path, text))
            }),
            Command::DiffVersion(spec, version) => self.parts.code.show_diff(&spec, version),
            Command::Close { saves } => {
                self.closing = Closing::OnceSaved;
                let editor = &mut self.parts.code.editor;
                if !saves {
                    editor.drop_all();
                }
                let saving = editor.save_all();
                self.apply_all(Commands(saving));
            }
            Command::OpenInEditor(path) => self.chores.spawn_detached(move |_| {
                let refuse = |cause| unavailable!("cannot open {}: {cause}", path.display());
                browse::open_in_editor(&path).map(|()| Chore::Done).map_err(refuse)
            }),
            Command::Retry => state.session.retries += 1,
            Command::AllowWithheld => state.session.allow_withheld(),

            Command::SetBenchmark(settings) => state.session.benchmark = settings,
            Command::Benchmark => self.benchmark(Vec::new()),
            Command::Scan => {
                let accept = state.session.benchmark.accept();
                let options = Options {
                    frames: Some(FrameRange::All),
                    measures: Some(Vec::new()),
                    accept,
                    ..Options::default()
                };
                self.start_job(Request { action: Action::Scan, options, ..Request::default() }, None)
            }
            Command::Sweep(sweeps) => self.benchmark(sweeps),
            Command::Tune(spec) => {
                self.start_job(Request { action: Action::Tune, ..Request::default() }, Some(spec))
            }
            Command::Explain { spec, may_drop_checks } => {
                let may_drop_checks = may_drop_checks || state.session.trusts(&spec);
                let request = Request { action: Action::Explain, may_drop_checks, ..Request::default() };
                self.start_job(request, Some(spec))
            }
            Command::Translate(key, variant) => self.live.send(BackgroundJob::Translate(key, variant)),
            Command::Probe => self.live.send(BackgroundJob::Request(Box::new(Request {
                action: Action::Probe,
                ..Request::default()
            }))),
            Command::Cancel => self.live.cancel(),

            Command::Analyse(selection) => _ = self.presenter.selections.put(selection),
            Command::Point(pointing) => state.pointing = pointing,
            Command::Arrange(arrangement) => {
                state.is_welcoming &= arrangement.task == Task::Compare;
                state.arrangement = arrangement;
            }

            Command::AskForPath(target) => self.parts.dialogs.ask_for(target, state),
            Command::Browse { name, kind } => {
                self.chores.spawn_detached(move |_| Ok(Chore::Browsed(browse::ask(name, kind))))
            }
            Command::CarryOut(target, path) => self.carry_out(target, path),
            Command::ShowKeys => self.parts.dialogs.show_keys(),
            Command::Copy(text) => {
                self.context.copy_text(text);
                state.notice = Some(Notice::Done("Copied.".into()));
            }
            Command::DismissNotice => state.notice = None,
            Command::DismissWelcome => state.is_welcoming = false,

            Command::StartTour(length) => self.start_built_in_tour(length)?,
            Command::TourIsOver => {
                self.advance = None;
                if state.recording.is_some() {
                    self.context.send_viewport_cmd(egui::ViewportCommand::Close);
                }
            }
            Command::StopRecording => state.recording.iter().for_each(recording::Stop::set),
            Command::StepTour(by) => self.step_tour(by)?,
            Command::EndTour => self.end_tour()?,
            Command::Present(on) => {
                state.presenting = on;
                self.context.send_viewport_cmd(egui::ViewportCommand::Fullscreen(on));
            }
            Command::SetDark(dark) => state.dark = Some(dark),

            Command::FindCameras => {
                state.devices.cameras.get_or_insert(Ok(Vec::new()));
                self.chores.spawn(|_| Ok(Chore::Cameras(camera::list())));
            }
            Command::FindAdapters => {
                state.devices.adapters.get_or_insert_default();
                self.chores.spawn(|_| Ok(Chore::Adapters(wgpu::adapters())));
            }
            Command::FindHosts => {
                state.devices.hosts.get_or_insert_default();
                self.chores.spawn(|_| Ok(Chore::Hosts(Place::known_to_ssh())));
            }
            Command::RunOn(place) => {
                let session = &mut state.session;
                session.places.extend(Some(place.clone()).filter(|place| !session.places.contains(place)));
                session.place = place;
                // What was chosen and measured is the last machine's.
                session.setup.hardware = Default::default();
                state.measured = Default::default();
                self.live.cancel();
            }
            Command::FetchModel => {
                state.devices.fetching = Some(0.0);
                self.chores.spawn_detached(|tell| {
                    segment::fetch_default(&|share| tell(Chore::Fetching(share))).map(|()| Chore::Fetched)
                });
            }
            Command::ServePuffin(on) => state.puffin_server = on.then(profile::serve).transpose()?,
        }
        Ok(())
    }

    pub(super) fn finish(&mut self, chore: Result<Chore>) {
        let state = &mut self.state;
        match chore {
            Ok(Chore::Opened(opened)) => {
                let taken = self.take_in(opened);
                self.report(taken);
            }
            Ok(Chore::Saved(path)) => state.notice = Some(Notice::Done(format!("Saved {}", path.display()))),
            Ok(Chore::Done) => {}
            Ok(Chore::Edited(path, text)) => self.parts.code.editor.has_written(&path, &text),
            Ok(Chore::Begun(opened)) => {
                self.finish(Ok(Chore::Opened(opened)));
                self.turn_to_editing();
            }
            Ok(Chore::Listed) => self.turn_to_editing(),
            Ok(Chore::Manifest(manifest, experiment)) => {
                if state.session.experiment.file.as_ref() == Some(&manifest.saved.path) {
                    experiment.into_iter().for_each(|experiment| state.session.follow_manifest(experiment));
                    state.manifest = Some(manifest);
                }
            }
            Ok(Chore::Recorded(saved)) => {
                state.recording = None;
                match saved {
                    Ok(path) => self.finish(Ok(Chore::Saved(path))),
                    Err(cause) => self.give_up(cause),
                }
            }
            Ok(Chore::Forked(path)) => {
                state.session.add_variant_file(&path);
                self.turn_to_editing();
            }
            // Only a path that was typed can be mended.
            Ok(Chore::Refused(Target::Open, path, cause)) if path.exists() => self.report(Err(cause)),
            Ok(Chore::Refused(target, path, cause)) => self.parts.dialogs.ask_again(target, &path, &cause),
            Ok(Chore::Browsed(Err(cause))) => self.parts.dialogs.show_problem(&cause),
            Ok(Chore::Browsed(Ok(path))) => {
                let chosen = path.and_then(|path| self.parts.dialogs.browsed(path));
                self.apply_all(Commands(Vec::from_iter(chosen)));
            }
            Ok(Chore::Cameras(cameras)) => state.devices.cameras = Some(cameras),
            Ok(Chore::Adapters(adapters)) => state.devices.adapters = Some(adapters),
            Ok(Chore::Hosts(hosts)) => state.devices.hosts = Some(hosts),
            Ok(Chore::Fetching(share)) => state.devices.fetching = Some(share),
            Ok(Chore::Fetched) => {
                state.devices.fetching = None;
                state.session.setup.model = Default::default();
                state.session.retries += 1;
            }
            Err(cause) => {
                state.devices.fetching = None;
                if self.closing == Closing::OnceSaved {
                    self.closing = Closing::No;
                }
                self.report(Err(cause));
            }
        }
    }

    pub(super) fn take_in(&mut self, opened: Opened) -> Result<()> {
        self.state.is_welcoming &= matches!(opened, Opened::Frames(_));
        let session = &mut self.state.session;
        match opened {
            Opened::Experiment(experiment) => session.switch_to(experiment),
            Opened::Setup(path, step) => {
                session.apply(&step).map_err(|cause| cause.about(&path.display().to_string()))?
            }
            Opened::Tour(steps) => self.start_tour(steps, None)?,
            Opened::Model(path) => session.setup.model.file = Some(path),
            Opened::Variant(path, shader) => {
                match shader.filter(|shader| !session.experiment.seems_meant_for(&**shader)) {
                    Some(_) => self.parts.dialogs.ask_for(Target::ExperimentFrom(path), &self.state),
                    None => session.add_variant_file(&path),
                }
            }
            Opened::Frames(path) => session.set_source(Source::Path(path)),
        }
        Ok(())
    }

    /// On one thread, so that a shader that is dropped after its experiment joins that experiment.
    pub(super) fn open_in_order(&mut self, mut paths: Vec<PathBuf>) {
        self.state.notice = None;
        let registry = self.state.session.registry.clone();
        let last = paths.pop().unwrap_or_default();
        self.chores.spawn(move |tell| {
            let open = |path: PathBuf| {
                Opened::read(&path, &registry)
                    .map_or_else(|cause| Chore::Refused(Target::Open, path, cause), Chore::Opened)
            };
            paths.into_iter().map(open).for_each(tell);
            Ok(open(last))
        });
    }

    fn carry_out(&mut self, target: Target, path: PathBuf) {
        self.state.notice = None;
        if target == Target::Recording {
            if self.state.recording.is_some() {
                return self.report(Err(unavailable!("the window is being recorded already")));
            }
            self.state.recording = Some(recording::Stop::default());
        }
        let own_kernel = target
            .own_kernel(&path)
            .and_then(|file| std::path::absolute(file).ok())
            .filter(|file| !file.exists());
        self.state.session.trust(&Vec::from_iter(own_kernel.map(|file| file.display().to_string())));
        let work = target.work(&self.state, &self.context);
        self.chores.spawn(move |_| work(&path).or_else(|cause| Ok(Chore::Refused(target, path, cause))));
    }

    fn turn_to_editing(&mut self) {
        self.parts.code.show_the_selected();
        self.state.arrangement.task = Task::Edit;
        self.state.is_welcoming = false;
    }

    /// Later frames are already on their way, so it goes back to the one on show.
    fn freeze(&mut self) {
        let frame = self.state.frame_index();
        let session = &mut self.state.session;
        if !session.playback.paused || session.playback.seek.1 != frame {
            session.pause_at(frame);
        }
    }

    /// Freezes the frame, and sends a request about the race on show, or about `only` one of its variants.
    fn start_job(&mut self, mut request: Request, only: Option<String>) {
        self.freeze();
        self.send_request();
        request.setup = self.state.frozen_setup();
        request.options.frames.get_or_insert(FrameRange::one(request.setup.frame));
        if let Some(spec) = only {
            request.setup.variants = vec![spec];
        }
        self.live.send(BackgroundJob::Request(Box::new(request)));
    }

    fn benchmark(&mut self, sweeps: Vec<Sweep>) {
        let settings = self.state.session.benchmark;
        let options = Options {
            seconds: (!sweeps.is_empty()).then_some(SWEEP_SECONDS),
            caches: Vec::from_iter(settings.cold.then_some(Cache::Cold)),
            accept: settings.accept(),
            sweeps,
            lenient: true,
            peaks: true,
            previews: true,
            ..Options::default()
        };
        self.start_job(Request { action: Action::Bench, options, ..Request::default() }, None);
    }

    fn start_built_in_tour(&mut self, length: Length) -> Result<()> {
        self.end_tour()?;
        let session = &mut self.state.session;
        let (steps, files) =
            tour::built_in(&session.registry, &session.setup, length, !session.has_software_adapter)?;
        let specs = steps.iter().flat_map(|ready| &ready.step.race.variants);
        let own_files = specs.filter(|spec| VariantSpec::parse(spec).file().is_some());
        session.trust(&own_files.cloned().collect::<Vec<_>>());
        self.start_tour(steps, Some(files))?;
        self.state.tour.iter_mut().for_each(|tour| tour.has_a_sequel = length == Length::Short);
        Ok(())
    }

    fn start_tour(&mut self, steps: Vec<ReadyStep>, files: Option<Folder>) -> Result<()> {
        self.end_tour()?;
        self.state.tour = Some(Tour::new(steps, files, &self.state));
        self.step_tour(0)
    }

    fn step_tour(&mut self, by: isize) -> Result<()> {
        let state = &mut self.state;
        let Some(tour) = &mut state.tour else { return Ok(()) };
        let shown =
            state.presented.as_ref().and_then(|presented| presented.view(Some(state.session.looks.selected)));
        tour.keep_a_picture(&self.context, shown);
        self.live.cancel();
        self.parts.viewer.clear_marks();
        state.notice = None;
        let Some(step) = tour.advance(by, state.session.has_software_adapter) else {
            state.session.playback.paused = true;
            return Ok(());
        };
        state.presented = None;
        // Even the same race starts afresh.
        state.session.retries += 1;
        let applied = state.session.apply(&step);
        self.send_request();
        let State { tour, session, .. } = &mut self.state;
        tour.iter_mut().for_each(|tour| tour.generation = session.request.generation);
        applied
    }

    fn end_tour(&mut self) -> Result<()> {
        let Some(tour) = self.state.tour.take() else { return Ok(()) };
        self.live.cancel();
        self.state.session.experiments = tour.experiments;
        self.state.session.apply(&tour.before)
    }
}

//! What buttons, keys and dropped files do. Slow work goes to threads.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};

use super::App;
use super::dialogs::Target;
use super::document::Document;
use crate::data::{Array, Picture};
use crate::engine::bench::Options;
use crate::engine::results::{Cache, Report};
use crate::engine::sweep::Sweep;
use crate::engine::{self, Setup};
use crate::error::{Result, contain, invalid};
use crate::experiments::user;
use crate::gpu::AdapterSummary;
use crate::live::{Errand, profile};
use crate::report::Format;
use crate::segment::hub;
use crate::source::{Source, camera};
use crate::variant::EntrantSpec;
use crate::{files, gpu};

pub enum Notice {
    Done(String),
    Problem(String),
}

/// What a thread hands back.
pub enum Chore {
    Saved(PathBuf),
    Cameras(Vec<camera::Listed>),
    Adapters(Vec<AdapterSummary>),
    Fetching(f32),
    Fetched,
    Browsed(Option<PathBuf>),
}

pub struct Chores {
    context: egui::Context,
    channel: (Sender<Result<Chore>>, Receiver<Result<Chore>>),
    /// Looked for when they are first asked about, since that opens devices.
    pub cameras: Option<Vec<camera::Listed>>,
    pub adapters: Option<Vec<AdapterSummary>>,
    pub fetching: Option<f32>,
    pub server: Option<puffin_http::Server>,
    /// Where to save a screenshot, and how many frames to wait for the dialog to fade.
    screenshot: Option<(PathBuf, u32)>,
}

impl Chores {
    pub fn new(context: &egui::Context) -> Self {
        Self {
            context: context.clone(),
            channel: channel(),
            cameras: None,
            adapters: None,
            fetching: None,
            server: None,
            screenshot: None,
        }
    }

    /// `work` may send word of its progress before it returns.
    pub fn spawn(&self, work: impl FnOnce(&dyn Fn(Chore)) -> Result<Chore> + Send + 'static) {
        let (sender, context) = (self.channel.0.clone(), self.context.clone());
        let send = move |chore| {
            let _ = sender.send(chore);
            context.request_repaint();
        };
        std::thread::spawn(move || send(contain("the task", || work(&|chore| send(Ok(chore))))));
    }

    pub fn find_cameras(&mut self) {
        self.cameras.get_or_insert_default();
        self.spawn(|_| Ok(Chore::Cameras(camera::list())));
    }

    pub fn find_adapters(&mut self) {
        self.adapters.get_or_insert_default();
        self.spawn(|_| Ok(Chore::Adapters(gpu::adapters())));
    }

    pub fn fetch_model(&mut self) {
        self.fetching = Some(0.0);
        self.spawn(|tell| hub::DEFAULT.ensure(&|share| tell(Chore::Fetching(share))).map(|_| Chore::Fetched));
    }

    fn save(&self, path: &Path, write: impl FnOnce(&Path) -> Result<()> + Send + 'static) {
        let path = path.to_owned();
        self.spawn(move |_| write(&path).map(|()| Chore::Saved(path)));
    }
}

impl App {
    pub(super) fn finish_chores(&mut self, context: &egui::Context) {
        while let Ok(chore) = self.chores.channel.1.try_recv() {
            match chore {
                Ok(Chore::Saved(path)) => {
                    self.notice = Some(Notice::Done(format!("Saved {}", path.display())))
                }
                Ok(Chore::Cameras(cameras)) => self.chores.cameras = Some(cameras),
                Ok(Chore::Adapters(adapters)) => self.chores.adapters = Some(adapters),
                Ok(Chore::Fetching(share)) => self.chores.fetching = Some(share),
                Ok(Chore::Fetched) => {
                    (self.chores.fetching, self.session.setup.model, self.session.retries) =
                        (None, Default::default(), self.session.retries + 1)
                }
                Ok(Chore::Browsed(path)) => self.browsed(path),
                Err(cause) => {
                    (self.chores.fetching, self.notice) = (None, Some(Notice::Problem(cause.to_string())))
                }
            }
        }
        for path in context.input(|input| {
            input.raw.dropped_files.iter().map(|file| file.path().to_owned()).collect::<Vec<_>>()
        }) {
            self.open_path(&path);
        }
        if let Some((_, frames)) = &mut self.chores.screenshot {
            *frames -= 1;
            context.request_repaint();
        }
        if let Some((path, _)) = self.chores.screenshot.take_if(|(_, frames)| *frames == 0) {
            let (sender, taken) = channel();
            context.request_screenshot(move |image| _ = sender.send(image));
            self.chores.save(&path, move |path| {
                let image = taken.recv().map_err(|_| invalid!("the window gave no screenshot"))?;
                let pixels =
                    Array::collect(&[image.height(), image.width(), 4], image.as_raw().iter().copied());
                files::write(path, &Picture::new(pixels).to_png()?)
            });
        }
    }

    pub(super) fn attempt(&mut self, action: impl FnOnce(&mut Self) -> Result<()>) {
        if let Err(cause) = action(self) {
            self.notice = Some(Notice::Problem(cause.to_string()));
        }
    }

    /// Opens whatever it is: frames, a variant, a model, an experiment, a set-up or a tour.
    pub fn open_path(&mut self, path: &Path) {
        self.notice = None;
        self.attempt(|app| {
            let is_toml = files::extension(path) == "toml";
            let is_experiment = path.join(user::MANIFEST).is_file()
                || (is_toml && files::read_toml::<toml::Table>(path)?.contains_key("reference"));
            if is_experiment {
                let path = std::path::absolute(path).map_err(|cause| crate::Error::reading(path, cause))?;
                app.session.switch_to(app.session.registry.find(&path.display().to_string())?);
            } else if is_toml {
                match Document::read(path)?.steps {
                    steps if steps.len() > 1 => app.start_tour(Some(steps)),
                    steps => app
                        .session
                        .apply(&steps[0])
                        .map_err(|cause| cause.about(&path.display().to_string()))?,
                }
            } else if files::extension(path) == "onnx" {
                app.session.setup.model.file = Some(path.into());
            } else if EntrantSpec::parse(&files::file_name(path)).file().is_some() {
                app.session.add_variant_file(path);
            } else {
                app.session.set_source(Source::Path(path.into()));
            }
            Ok(())
        });
    }

    /// The benchmark and the sweep that an export would hold.
    pub(super) fn reports(&self) -> Vec<Report> {
        let is_here = |report: &&Report| {
            report.races.iter().all(|race| race.experiment == self.session.experiment.name)
        };
        self.benchmark
            .iter()
            .map(|(_, report)| report)
            .chain(&self.tabs.sweep.report)
            .filter(is_here)
            .cloned()
            .collect()
    }

    pub(super) fn carry_out(&mut self, target: &Target, path: &Path) -> Result<()> {
        match target {
            Target::Open => self.open_path(path),
            Target::Setup => {
                let document = Document::of(vec![self.session.step(self.frozen_setup().frame)]);
                self.chores.save(path, |path| document.write(path));
            }
            Target::TourStep => {
                let mut document =
                    if path.exists() { Document::read(path)? } else { Document::of(Vec::new()) };
                document.steps.push(self.session.step(self.frozen_setup().frame));
                self.chores.save(path, |path| document.write(path));
            }
            Target::Report => {
                let report = self
                    .reports()
                    .into_iter()
                    .reduce(Report::merged)
                    .ok_or_else(|| invalid!("press Benchmark first"))?;
                let bytes = if files::extension(path) == "json" {
                    report.to_json()?
                } else {
                    Format::of(path)?.render(&[report])?.into_bytes()
                };
                self.chores.save(path, move |path| files::write(path, &bytes));
            }
            Target::Outputs => {
                let snapshot = self
                    .presented
                    .as_ref()
                    .map(|presented| Arc::clone(&presented.snapshot))
                    .ok_or_else(|| invalid!("there is no frame yet"))?;
                self.chores.save(path, move |folder| {
                    let mut ran =
                        snapshot.entries.iter().filter_map(|entry| Some((entry, entry.ran.as_ref().ok()?)));
                    ran.try_for_each(|(entry, ran)| {
                        engine::save_arrays(
                            &folder.join(&entry.label),
                            &snapshot.job,
                            &ran.outputs,
                            &ran.view,
                        )
                    })
                });
            }
            Target::Screenshot => {
                self.chores.screenshot = files::ensure_writable(path).map(|()| Some((path.into(), 3)))?
            }
            Target::Profile => self.chores.save(path, profile::save),
            Target::Fork(spec) => {
                crate::variant::Entrant::resolve(&self.session.experiment, spec)?.variant.fork(path)?;
                self.session.add_variant_file(path);
                self.notice =
                    Some(Notice::Done(format!("Edit {} and save it: it reloads by itself.", path.display())));
            }
            Target::NewExperiment => {
                user::create(path)?;
                self.open_path(path);
            }
        }
        Ok(())
    }

    /// Pauses on the very frame on show, although later ones are already on their way.
    pub(super) fn freeze(&mut self) {
        let (playback, frame) = (self.session.playback, self.frame_index());
        if !playback.paused || playback.seek.1 != frame {
            self.session.pause_at(frame);
        }
    }

    /// Freezes the frame, and gives the engine the machine.
    pub(super) fn send(&mut self, errand: impl FnOnce(Setup) -> Errand) {
        let setup = self.frozen_setup();
        self.freeze();
        self.session.revise_order();
        self.live.order(&self.session.order);
        self.live.send(errand(setup));
    }

    pub(super) fn start_benchmark(&mut self, sweeps: Vec<Sweep>) {
        let caches = if self.tabs.cold { vec![Cache::Cold] } else { Vec::new() };
        let seconds = (!sweeps.is_empty()).then_some(1.5);
        let options =
            Options { seconds, caches, max_error: self.tabs.max_error, frames: None, sweeps, lenient: true };
        self.tabs.benchmarked = Some(self.frozen_setup());
        self.send(|setup| Errand::Bench(setup, options));
    }

    pub(super) fn serve_puffin(&mut self, on: bool) {
        self.attempt(|app| on.then(profile::serve).transpose().map(|server| app.chores.server = server));
    }

    pub(super) fn present(&mut self, context: &egui::Context, on: bool) {
        self.presenting = on;
        context.send_viewport_cmd(egui::ViewportCommand::Fullscreen(on));
    }

    pub(super) fn step_frame(&mut self, forwards: bool) {
        self.session.pause_at(self.frame_index().saturating_add_signed(if forwards { 1 } else { -1 }));
    }
}

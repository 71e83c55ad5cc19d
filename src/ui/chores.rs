//! Work that would hold up the window, each piece on a short-lived thread: files, devices and downloads.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};

use super::manifest::Manifest;
use super::opening::Opened;
use super::target::Target;
use crate::error::{Error, Result, contain};
use crate::runtime::wgpu::AdapterSummary;
use crate::service::far::place::Place;
use crate::source::camera;
use crate::threads::Threads;
use crate::variant::Experiment;

/// What a thread hands back.
pub enum Chore {
    Opened(Opened),
    Saved(PathBuf),
    Forked(PathBuf),
    /// A new job, to be edited.
    Begun(Opened),
    /// A new kernel is in the manifest.
    Listed,
    /// With the experiment that it states, if that has changed.
    Manifest(Manifest, Option<Arc<Experiment>>),
    /// This text of the editor's is in its file.
    Edited(PathBuf, String),
    Recorded(Result<PathBuf>),
    /// There is nothing to tell.
    Done,
    /// The user may want to mend the path and try again.
    Refused(Target, PathBuf, Error),
    Browsed(Result<Option<PathBuf>>),
    Cameras(Result<Vec<camera::Listed>>),
    Adapters(Vec<AdapterSummary>),
    Hosts(Vec<Place>),
    Fetching(f32),
    Fetched,
}

/// What has been looked for. That opens devices, so each waits until it is first asked about.
#[derive(Default)]
pub struct Devices {
    pub cameras: Option<Result<Vec<camera::Listed>>>,
    pub adapters: Option<Vec<AdapterSummary>>,
    /// Those in the user's ssh settings.
    pub hosts: Option<Vec<Place>>,
    /// The share of the model that has arrived, while it is being fetched.
    pub fetching: Option<f32>,
}

pub struct Chores {
    context: egui::Context,
    sender: Sender<Result<Chore>>,
    finished: Receiver<Result<Chore>>,
    threads: Arc<Threads>,
}

impl Chores {
    pub fn new(context: &egui::Context, threads: Arc<Threads>) -> Self {
        let (sender, finished) = channel();
        Self { context: context.clone(), sender, finished, threads }
    }

    /// `work` may send word of its progress before it returns.
    pub fn spawn(&self, work: impl FnOnce(&dyn Fn(Chore)) -> Result<Chore> + Send + 'static) {
        if let Err(cause) = self.threads.spawn("chore", self.reporting(work)) {
            let _ = self.sender.send(Err(cause));
        }
    }

    /// For work that waits on the user or the network, which a closing window does not wait for.
    pub fn spawn_detached(&self, work: impl FnOnce(&dyn Fn(Chore)) -> Result<Chore> + Send + 'static) {
        std::thread::spawn(self.reporting(work));
    }

    fn reporting<W>(&self, work: W) -> impl FnOnce() + use<W>
    where
        W: FnOnce(&dyn Fn(Chore)) -> Result<Chore>,
    {
        let sender = self.sender.clone();
        let context = self.context.clone();
        let send = move |chore| {
            let _ = sender.send(chore);
            context.request_repaint();
        };
        move || send(contain("the task", || work(&|chore| send(Ok(chore)))))
    }

    pub fn next_finished(&self) -> Option<Result<Chore>> {
        self.finished.try_recv().ok()
    }
}

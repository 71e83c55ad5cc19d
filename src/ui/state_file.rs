//! Keeps the last set-up, the recent sources, the theme, the task and the size from one run to the next.

use std::path::PathBuf;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use super::document::Document;
use super::state::State;
use crate::error::Result;
use crate::files;

const PERIOD: Duration = Duration::from_secs(3);

pub struct StateFile {
    /// Absent if the file is damaged, so that it is left as it is, or cannot be written.
    path: Option<PathBuf>,
    saved: Option<Document>,
    looked: Instant,
    writing: Option<JoinHandle<Result<()>>>,
}

impl StateFile {
    /// With what the last run left, if it left anything.
    pub fn open(path: Option<PathBuf>) -> (Self, Result<Document>) {
        let stored =
            path.as_deref().filter(|path| path.exists()).map_or(Ok(Document::default()), Document::read);
        let path = if stored.is_ok() { path } else { None };
        (Self { path, saved: None, looked: Instant::now(), writing: None }, stored)
    }

    /// Saves now and then, on another thread. Fails once if that has not worked.
    pub fn keep_up(&mut self, state: &State) -> Result<()> {
        if self.writing.as_ref().is_some_and(|writing| !writing.is_finished()) {
            return Ok(());
        }
        self.finish()?;
        if self.looked.elapsed() > PERIOD && !state.is_busy() {
            self.looked = Instant::now();
            self.start(state);
        }
        Ok(())
    }

    /// Saves for the last time, and waits.
    pub fn close(&mut self, state: &State) -> Result<()> {
        self.finish()?;
        self.start(state);
        self.finish()
    }

    fn start(&mut self, state: &State) {
        // A tour's steps are not the user's own set-up.
        let ready = state.tour.as_ref().map_or_else(|| state.session.step(0), |tour| tour.before.clone());
        let mut document = Document::of(vec![ready.step]);
        document.recent.clone_from(&state.session.recent);
        document.dark = state.dark;
        document.tab = Some(state.arrangement.tab().into());
        document.window = state.window_size;
        let Some(path) = self.path.clone().filter(|_| self.saved.as_ref() != Some(&document)) else { return };
        self.saved = Some(document.clone());
        self.writing = Some(std::thread::spawn(move || {
            path.parent().map_or(Ok(()), files::create_folder).and_then(|()| document.write(&path))
        }));
    }

    fn finish(&mut self) -> Result<()> {
        let written = self.writing.take().and_then(|writing| writing.join().ok()).unwrap_or(Ok(()));
        written.inspect_err(|_| self.path = None)
    }
}

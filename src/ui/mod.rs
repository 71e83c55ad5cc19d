//! The window. Only this layer knows egui.

mod app;
mod arrangement;
mod banner;
mod browse;
mod chores;
mod command;
mod compare;
mod dialogs;
mod display;
mod document;
mod edit;
mod keys;
mod machines;
mod manifest;
mod new_job;
mod notices;
mod opening;
mod parameter;
mod plots;
mod presenter;
mod profile;
mod recording;
mod session;
mod side_panel;
mod state;
mod state_file;
mod status_bar;
mod strip;
mod target;
mod theme;
mod top_bar;
mod tour;
mod trials;
mod versions;
mod viewer;
mod welcome;
mod widgets;

use std::path::{Path, PathBuf};

pub use app::App;
pub use display::open;
pub use document::Document;
pub(crate) use recording::vet as vet_recording;

use crate::experiments::user;
use crate::files;
use crate::service::Setup;
use crate::service::far::place::Place;

/// What the window opens on.
#[derive(Clone, Default)]
pub struct Launch {
    /// From the command line. Without one, the last set-up is restored.
    pub setup: Option<Setup>,
    /// A saved set-up, a tour or an experiment.
    pub file: Option<PathBuf>,
    pub tour: bool,
    /// How long a tour shows each answer, before it moves on by itself.
    pub advance: Option<std::time::Duration>,
    /// Records the window from the start. At the end of a tour that moves on by itself, it then closes.
    pub record: Option<PathBuf>,
    pub serve_puffin: bool,
    /// The race runs on the first of these, and the others are listed.
    pub machines: Vec<Place>,
    /// Where the last set-up and the recent sources are kept. The versions of edited files are kept beside it.
    pub state_file: Option<PathBuf>,
}

impl Launch {
    /// Restores and keeps the state in the user's own settings folder.
    pub fn for_this_user() -> Self {
        Self {
            state_file: dirs::config_dir().map(|folder| folder.join("kernelscope").join("state.toml")),
            ..Self::default()
        }
    }

    /// Whether a path is something to open other than frames.
    pub fn is_document(path: &Path) -> bool {
        files::extension(path) == "toml" || path.join(user::MANIFEST).is_file()
    }
}

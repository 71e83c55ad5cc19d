//! An experiment of scripted kernels, and an engine on their clock.

use std::sync::Arc;
use std::time::Duration;

use super::{Clock, Engine, Hardware, Setup};
use crate::experiments::user;
use crate::measure::milliseconds;
use crate::runtime::scripted::NOW;
use crate::variant::Experiment;

const MANIFEST: &str = "format = 1\nreference = 'truth'\ninputs.image = 'luma-f32'\noutputs.copy.type = 'f32'\n\
    params.size = { default = 1, min = 1, max = 9 }\ntolerance.rounding = 0.01\nvariants.truth = 'truth.cpu'";

thread_local! {
pub static SHARE_OF_CORES: std::cell::Cell<f64> = const { std::cell::Cell::new(1.0) };
}

struct ScriptedClock;

impl Clock for ScriptedClock {
    fn now(&self) -> f64 {
        NOW.get()
    }

    fn sleep(&self, duration: Duration) {
        NOW.set(NOW.get() + milliseconds(duration));
    }

    fn share_of_cores(&self, _: usize) -> f64 {
        SHARE_OF_CORES.get()
    }
}

pub fn engine() -> Engine {
    Engine { clock: Arc::new(ScriptedClock), ..Engine::new(&Hardware::default()).unwrap() }
}

/// A folder with the experiment, and a race of some scripts at 32×8.
pub struct Scripts {
    folder: tempfile::TempDir,
    pub experiment: Arc<Experiment>,
    pub setup: Setup,
}

impl Scripts {
    /// Each is a file's name and its text, with `;` for the end of a line.
    pub fn new(scripts: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join(user::MANIFEST), MANIFEST).unwrap();
        std::fs::write(folder.path().join("truth.cpu"), "ms = 1.0").unwrap();
        let experiment = Arc::new(user::load(folder.path(), false).unwrap());
        let mut all =
            Self { folder, experiment, setup: Setup { size: "32x8".parse().ok(), ..Setup::default() } };
        all.setup.variants = scripts.iter().map(|(name, text)| all.save(name, text)).collect();
        all
    }

    /// Returns the file's path.
    pub fn save(&self, name: &str, text: &str) -> String {
        let path = self.folder.path().join(name);
        std::fs::write(&path, text.replace(';', "\n")).unwrap();
        path.display().to_string()
    }
}

//! The window. Only this layer knows egui.

mod app;
mod banner;
mod chores;
mod command;
mod dialogs;
mod document;
mod keys;
mod opening;
mod parameter;
mod presenter;
mod session;
mod side_panel;
mod state;
mod state_file;
mod status_bar;
mod tabs;
mod target;
mod theme;
mod top_bar;
mod tour;
mod viewer;
mod widgets;

use std::path::{Path, PathBuf};

pub use app::App;
pub use document::Document;

use crate::engine::Setup;
use crate::error::{Result, contain, unavailable};
use crate::experiments::{Registry, user};
use crate::files;
use crate::runtime::wgpu::INSTALL_ADVICE;

/// What the window opens on.
#[derive(Clone, Default)]
pub struct Launch {
    /// From the command line. Without one, the last set-up is restored.
    pub setup: Option<Setup>,
    /// A saved set-up, a tour or an experiment.
    pub file: Option<PathBuf>,
    pub tour: bool,
    pub serve_puffin: bool,
    /// Where the last set-up and the recent sources are kept.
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

/// Shows the window until it is closed.
pub fn open(launch: Launch, registry: Registry) -> Result<()> {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    if cfg!(all(unix, not(target_os = "macos"))) && !is_set("DISPLAY") && !is_set("WAYLAND_DISPLAY") {
        return Err(unavailable!("there is no display to open a window on; `kernelscope bench` needs none"));
    }
    let icon = eframe::icon_data::from_png_bytes(include_bytes!("../../assets/icon.png")).unwrap_or_default();
    let viewport = egui::ViewportBuilder::default().with_app_id("kernelscope").with_icon(icon);
    let viewport = viewport.with_inner_size([1500.0, 900.0]).with_min_inner_size([960.0, 560.0]);
    let mut options = eframe::NativeOptions { viewport, ..Default::default() };
    if let eframe::egui_wgpu::WgpuSetup::CreateNew(setup) = &mut options.wgpu_options.wgpu_setup {
        let usual = std::sync::Arc::clone(&setup.device_descriptor);
        // wgpu would otherwise reserve hundreds of megabytes in blocks.
        setup.device_descriptor = std::sync::Arc::new(move |adapter| wgpu::DeviceDescriptor {
            memory_hints: wgpu::MemoryHints::MemoryUsage,
            ..usual(adapter)
        });
    }
    // Kept to the end, so that the window has gone while its threads are waited for.
    let mut _threads = None;
    let ran = contain("the window system", || {
        Ok(eframe::run_native(
            "kernelscope",
            options,
            Box::new(|context| {
                let app = App::new(context, launch, registry);
                _threads = Some(std::sync::Arc::clone(&app.threads));
                Ok(Box::new(app))
            }),
        ))
    });
    match ran.map_err(|cause| unavailable!("{cause}; `kernelscope bench` needs no window"))? {
        Err(eframe::Error::Wgpu(cause)) => {
            Err(unavailable!("the window needs a graphics adapter ({cause}); {INSTALL_ADVICE}"))
        }
        ran => ran.map_err(|cause| {
            unavailable!("cannot open the window ({cause}); `kernelscope bench` needs none")
        }),
    }
}

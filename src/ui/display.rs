//! Opens the native window, on the best adapter that can draw it.

use std::sync::Arc;

use eframe::egui_wgpu::WgpuSetup;
use parking_lot::Mutex;

use super::state_file::StateFile;
use super::{App, Launch};
use crate::advice;
use crate::error::{Result, contain, unavailable};
use crate::experiments::Registry;
use crate::runtime::wgpu::{AdapterSummary, Gpu, preference};

/// A fault within this many frames is put down to the adapter.
const FIRST_FRAMES: u64 = 10;
const LEAST_SIZE: egui::Vec2 = egui::vec2(960.0, 560.0);

/// The adapters that have been given a turn.
#[derive(Default)]
struct Turns {
    current: Option<AdapterSummary>,
    failed: Vec<(AdapterSummary, String)>,
}

impl Turns {
    /// The best one that has not failed, reaches this window, and keeps a device alive.
    fn next(&mut self, adapters: &[wgpu::Adapter], surface: Option<&wgpu::Surface>) -> Option<wgpu::Adapter> {
        let mut adapters = adapters.to_vec();
        adapters.retain(|adapter| surface.is_none_or(|surface| adapter.is_surface_supported(surface)));
        adapters.sort_by_key(preference);
        adapters.into_iter().find(|adapter| {
            let summary = AdapterSummary::of(adapter);
            if self.failed.iter().any(|(failed, _)| *failed == summary) {
                return false;
            }
            let tried = Gpu::try_out(adapter, &device_descriptor(adapter));
            match &tried {
                Ok(()) => self.current = Some(summary),
                Err(cause) => self.failed.push((summary, cause.to_string())),
            }
            tried.is_ok()
        })
    }

    fn failures(&self) -> Vec<String> {
        self.failed
            .iter()
            .map(|(adapter, why)| format!("{adapter} could not draw the window: {why}"))
            .collect()
    }
}

fn device_descriptor(adapter: &wgpu::Adapter) -> wgpu::DeviceDescriptor<'static> {
    let usual = eframe::egui_wgpu::WgpuSetupCreateNew::without_display_handle().device_descriptor;
    // wgpu would otherwise reserve hundreds of megabytes in blocks.
    wgpu::DeviceDescriptor { memory_hints: wgpu::MemoryHints::MemoryUsage, ..usual(adapter) }
}

/// A window's size, made to leave room on the `screen` for its title bar and the desktop's own bars.
pub(super) fn fitted(size: egui::Vec2, screen: egui::Vec2) -> egui::Vec2 {
    size.min((screen - egui::vec2(0.0, 110.0)).max(LEAST_SIZE))
}

fn options(turns: Arc<Mutex<Turns>>, launch: &Launch) -> eframe::NativeOptions {
    let icon = eframe::icon_data::from_png_bytes(include_bytes!("../../assets/icon.png")).unwrap_or_default();
    let viewport = egui::ViewportBuilder::default().with_app_id("kernelscope").with_icon(icon);
    let stored = StateFile::open(launch.state_file.clone()).1.ok().and_then(|stored| stored.window);
    let size = stored.filter(|size| size.iter().all(|side| (100.0..8192.0).contains(side)));
    let size = egui::Vec2::from(size.unwrap_or([1500.0, 900.0])).max(LEAST_SIZE);
    let viewport = viewport.with_inner_size(size).with_min_inner_size(LEAST_SIZE);
    let mut options = eframe::NativeOptions { viewport, ..Default::default() };
    if let WgpuSetup::CreateNew(setup) = &mut options.wgpu_options.wgpu_setup {
        setup.device_descriptor = Arc::new(device_descriptor);
        setup.native_adapter_selector = Some(Arc::new(move |adapters, surface| {
            turns.lock().next(adapters, surface).ok_or("none is left".into())
        }));
    }
    options
}

/// Shows the window until it is closed.
pub fn open(launch: Launch, registry: Registry) -> Result<()> {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    if cfg!(all(unix, not(target_os = "macos"))) && !is_set("DISPLAY") && !is_set("WAYLAND_DISPLAY") {
        return Err(unavailable!("there is no display to open a window on; `kernelscope bench` needs none"));
    }
    let turns = Arc::new(Mutex::new(Turns::default()));
    loop {
        // Its threads are kept, so that the window has gone while they are waited for.
        let mut started = None;
        let mut unattended = None;
        let ran = contain("the window system", || {
            let create = Box::new(|creation: &eframe::CreationContext| {
                let mut app = App::new(creation, launch.clone(), registry.clone());
                app.tell_of(&turns.lock().failures());
                unattended = app.unattended.clone();
                started = Some((creation.egui_ctx.clone(), Arc::clone(&app.threads)));
                Ok(Box::new(app) as Box<dyn eframe::App>)
            });
            Ok(eframe::run_native("kernelscope", options(Arc::clone(&turns), &launch), create))
        });
        let frames =
            started.map_or(0, |(context, _threads)| context.cumulative_frame_nr_for(egui::ViewportId::ROOT));
        let (why, is_of_graphics) = match ran {
            Ok(Ok(())) => return unattended.and_then(|reason| reason.take()).map_or(Ok(()), Err),
            Ok(Err(cause)) => (cause.to_string(), matches!(cause, eframe::Error::Wgpu(_))),
            Err(cause) => (cause.to_string(), false),
        };
        let mut turns = turns.lock();
        let failures: String = turns.failures().into_iter().map(|failure| failure + "; ").collect();
        match turns.current.take() {
            Some(adapter) if frames < FIRST_FRAMES => turns.failed.push((adapter, why)),
            None if is_of_graphics => {
                let advice = advice::graphics_driver();
                return Err(unavailable!("the window needs a graphics adapter; {failures}{advice}"));
            }
            _ => {
                return Err(unavailable!(
                    "cannot show the window ({failures}{why}); `kernelscope bench` needs none"
                ));
            }
        }
    }
}

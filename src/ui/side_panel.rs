//! The variants, the parameters, the hardware and the Benchmark button.

use std::sync::Arc;

use egui::{Align, Layout, RichText, Ui, vec2};

use super::App;
use super::dialogs::Target;
use super::parameter::parameter;
use super::theme::{self, palette};
use super::widgets::{self, named, section};
use crate::compare::Fidelity;
use crate::data::{ParamSpec, Value};
use crate::variant::{Backend, EntrantSpec};

impl App {
    pub(super) fn side_panel(&mut self, ui: &mut Ui) {
        let frame = egui::Frame::new().inner_margin(egui::Margin { top: 8, ..Default::default() });
        egui::Panel::bottom("benchmark").frame(frame).show(ui, |ui| self.benchmark_controls(ui));
        let experiment = Arc::clone(&self.session.experiment);
        egui::ScrollArea::vertical().auto_shrink(false).show(ui, |ui| {
            ui.label(RichText::new(&experiment.title).font(theme::bold(15.0)));
            ui.add_enabled_ui(self.status.errand.is_none(), |ui| {
                ui.scope(|ui| self.variants(ui));
                section(ui, "PARAMETERS");
                let values = self.session.setup.params.resolve(&experiment.params).unwrap_or_default();
                for spec in &experiment.params {
                    if let Some(value) =
                        parameter(ui, spec, values.0.get(&spec.name).unwrap_or(&spec.default))
                    {
                        self.session.setup.params.0.insert(spec.name.clone(), value);
                    }
                }
                if !self.session.setup.params.is_empty()
                    && widgets::button(ui, "Reset", "Put every parameter back to its default")
                {
                    self.session.setup.params = Default::default();
                }
                if self.presented.as_ref().is_some_and(|shown| {
                    experiment.definition.wants_mask(&values, shown.snapshot.frame.true_background.is_some())
                }) || values.0.values().any(|value| *value == Value::Text("model".into()))
                {
                    self.model(ui);
                }
                self.hardware(ui);
            });
        });
    }

    fn variants(&mut self, ui: &mut Ui) {
        (ui.spacing_mut().item_spacing.y, ui.spacing_mut().interact_size.y) = (2.0, 19.0);
        let experiment = Arc::clone(&self.session.experiment);
        let adapter = self.status.adapter.clone();
        for backend in [Backend::Cpu, Backend::Gpu] {
            let mut variants =
                experiment.variants.iter().filter(|variant| variant.backend() == backend).peekable();
            let (title, missing) = match (backend, &adapter) {
                (Backend::Cpu, _) => ("CPU".into(), None),
                (_, Some(Ok(adapter))) => (
                    format!("GPU · {}{}", if adapter.software { "software · " } else { "" }, adapter.name),
                    None,
                ),
                (_, Some(Err(why))) => ("GPU · none".into(), Some(why.to_string())),
                (_, None) => ("GPU".into(), None),
            };
            if variants.peek().is_some() {
                section(ui, &title);
            }
            for variant in variants {
                let is_enabled = missing.is_none() || self.session.setup.variants.contains(&variant.name);
                let tip = missing.clone().unwrap_or_else(|| {
                    format!("{}\nFidelity: {}.", variant.summary, variant.fidelity.name())
                });
                ui.add_enabled_ui(is_enabled, |ui| {
                    self.variant(ui, &variant.name, &variant.name, Some(variant.fidelity), &tip)
                });
            }
        }
        section(ui, "YOURS");
        for spec in
            self.session.setup.variants.clone().iter().filter(|spec| experiment.variant(spec).is_err())
        {
            let label = if EntrantSpec::parse(spec).file().is_some() {
                crate::files::file_name(spec.as_ref())
            } else {
                spec.clone()
            };
            self.variant(ui, spec, &label, None, spec);
        }
        if widgets::button(
            ui,
            "Add a shader or library…",
            "A .wgsl file or a shared library. Dropping it on the window works too.",
        ) {
            self.ask_for(Target::Open);
        }
    }

    fn variant(&mut self, ui: &mut Ui, spec: &str, label: &str, fidelity: Option<Fidelity>, tip: &str) {
        ui.horizontal(|ui| {
            let place = self.session.setup.variants.iter().position(|known| known == spec);
            ui.style_mut().wrap_mode = Some(egui::TextWrapMode::Truncate);
            let tick = ui.scope(|ui| {
                ui.set_max_width(ui.available_width() - 20.0);
                ui.checkbox(&mut place.is_some(), label)
            });
            if tick.inner.on_hover_text(tip).on_disabled_hover_text(tip).changed() {
                self.session.toggle(spec);
            }
            ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
                widgets::dot(
                    ui,
                    theme::series(self.session.experiment.colour_of(spec))
                        .gamma_multiply(if place.is_some() { 1.0 } else { 0.25 }),
                );
                match fidelity {
                    Some(Fidelity::Flawed) => _ = widgets::tag(ui, "flawed", palette(ui).bad),
                    Some(Fidelity::Approximate) => _ = widgets::tag(ui, "approx.", palette(ui).warn),
                    _ => {}
                }
            });
        });
    }

    fn model(&mut self, ui: &mut Ui) {
        section(ui, "MODEL");
        match (
            self.presented.as_ref().and_then(|shown| shown.snapshot.frame.mask.as_ref()),
            self.chores.fetching,
        ) {
            (_, Some(share)) => _ = ui.add(egui::ProgressBar::new(share).text("Fetching the model")),
            (Some(mask), _) => _ = ui.add(egui::Label::new(&mask.model).truncate()),
            (None, _) => {
                ui.colored_label(palette(ui).warn, "There is no model, so an oval stands in for the person.");
                if widgets::button(
                    ui,
                    "Fetch the model",
                    "MediaPipe's selfie segmentation, 460 kB, from the Hugging Face hub",
                ) {
                    self.chores.fetch_model();
                }
            }
        }
        if widgets::button(ui, "Choose a model…", "An .onnx file") {
            self.ask_for(Target::Open);
        }
    }

    fn hardware(&mut self, ui: &mut Ui) {
        section(ui, "HARDWARE");
        let cores = crate::cpu::available_threads();
        let spec = ParamSpec::integer(
            "threads",
            1..=cores.max(2) as i64,
            cores as i64,
            "How many threads the threaded variants get.",
        );
        if let Some(threads) =
            parameter(ui, &spec, &Value::Integer(self.session.setup.hardware.threads.unwrap_or(cores) as i64))
        {
            self.session.setup.hardware.threads = Some(threads.number() as usize);
        }
        let shown = self
            .status
            .adapter
            .clone()
            .and_then(Result::ok)
            .map_or_else(|| "No adapter".into(), |adapter| adapter.to_string());
        widgets::drop_down(
            ui,
            "Adapter",
            &shown,
            "The GPU that variants run on",
            ui.available_width(),
            |ui| {
                if self.chores.adapters.is_none() {
                    self.chores.find_adapters();
                }
                let choice = &mut self.session.setup.hardware.gpu;
                if ui
                    .selectable_label(choice.adapter.is_none(), "The best one")
                    .on_hover_text("A discrete GPU if there is one")
                    .clicked()
                {
                    (choice.adapter, choice.backend) = (None, None);
                }
                for adapter in self.chores.adapters.iter().flatten() {
                    if ui
                        .selectable_label(
                            choice.adapter.is_some() && adapter.to_string() == shown,
                            adapter.to_string(),
                        )
                        .on_hover_text(&adapter.driver)
                        .clicked()
                    {
                        (choice.adapter, choice.backend) =
                            (Some(adapter.name.clone()), Some(adapter.backend.clone()));
                    }
                }
            },
        );
        let hardware = &mut self.session.setup.hardware;
        ui.checkbox(&mut hardware.unchecked, "No shader checks")
            .on_hover_text("Run built-in shaders without wgpu's bounds checks, loop bounding and zeroing");
        ui.checkbox(&mut hardware.portable, "No SIMD intrinsics")
            .on_hover_text("Run the portable code, as on a processor without AVX2 or NEON");
    }

    fn benchmark_controls(&mut self, ui: &mut Ui) {
        let size = vec2(ui.available_width(), 30.0);
        if let Some((share, doing)) = self.status.errand.clone() {
            ui.add(egui::ProgressBar::new(share).desired_height(22.0).corner_radius(5).text(doing));
            if ui
                .add_sized(size, egui::Button::new("Cancel"))
                .on_hover_text("Stop, and keep what has been measured")
                .clicked()
            {
                self.live.shared.status.lock().cancel = true;
            }
            return;
        }
        ui.horizontal(|ui| {
            let mut has_budget = self.tabs.max_error.is_some();
            ui.checkbox(&mut has_budget, "Error budget")
                .on_hover_text("Recommend only variants whose largest error is within a budget");
            self.tabs.max_error = has_budget.then_some(self.tabs.max_error.unwrap_or(0.05));
            if let Some(budget) = &mut self.tabs.max_error {
                let field = egui::DragValue::new(budget).range(0.0..=1e9).speed(0.005).max_decimals(9);
                named(ui.add(field), "Largest error", "In the output's own units");
            }
            ui.checkbox(&mut self.tabs.cold, "Cold").on_hover_text("Evict the caches before each timed call");
        });
        let is_ready = self.current_snapshot().is_some_and(|snapshot| !snapshot.results.is_empty());
        let button =
            ui.add_enabled_ui(is_ready, |ui| ui.add_sized(size, widgets::primary(ui, "Benchmark"))).inner;
        if button
            .on_hover_text("Freeze this frame, quiet everything else, and measure")
            .on_disabled_hover_text("Tick a variant first")
            .clicked()
        {
            self.tabs.current = super::tabs::Tab::Results;
            self.start_benchmark(Vec::new());
        }
    }
}

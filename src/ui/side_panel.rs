//! The job, its variants, the parameters, the hardware and the Benchmark button.

use std::sync::Arc;

use egui::{Align, Layout, Ui, vec2};

use super::command::{Command, Commands, Part};
use super::parameter::parameter;
use super::state::State;
use super::target::Target;
use super::theme::{self, palette};
use super::welcome;
use super::widgets::{self, named, section};
use crate::compare::{Fidelity, Metric};
use crate::data::{ParamSpec, Params, Value};
use crate::experiments::user;
use crate::runtime::{Hardware, Processor};
use crate::variant::{REFERENCE, Variant, labels};

pub struct SidePanel;

impl Part for SidePanel {
    fn show(&mut self, ui: &mut Ui, state: &State, commands: &mut Commands) {
        let frame = egui::Frame::new().inner_margin(egui::Margin { top: 8, ..Default::default() });
        egui::Panel::bottom("benchmark").frame(frame).show(ui, |ui| benchmark(ui, state, commands));
        if state.is_welcoming {
            egui::Panel::bottom("welcome")
                .frame(egui::Frame::new())
                .show_separator_line(false)
                .show(ui, |ui| welcome::card(ui, state, commands));
        }
        egui::ScrollArea::vertical().auto_shrink(false).show(ui, |ui| {
            ui.horizontal(|ui| jobs(ui, state, commands));
            ui.label(theme::bold_text(&state.session.experiment.title, 15.0));
            if !state.session.experiment.about.is_empty() {
                ui.weak(&state.session.experiment.about);
            }
            ui.add_enabled_ui(!state.is_busy(), |ui| {
                commands.edit_setup(state, |setup, commands| {
                    ui.scope(|ui| variants(ui, state, commands));
                    let values = parameters(ui, &state.session.experiment.params, &mut setup.params);
                    if wants_model(state, &values) {
                        model(ui, state, commands);
                    }
                    hardware(ui, &mut setup.hardware, state, commands);
                });
            });
        });
    }
}

fn capitalised(name: &str) -> String {
    let mut letters = name.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

fn jobs(ui: &mut Ui, state: &State, commands: &mut Commands) {
    let current = &state.session.experiment;
    let width = ui.available_width() - 92.0;
    widgets::drop_down(ui, "Job", &capitalised(&current.name), "Which job to race", width, |ui| {
        for experiment in &state.session.experiments {
            let is_current = experiment.address() == current.address();
            let button = egui::Button::selectable(is_current, capitalised(&experiment.name));
            let button = ui.add(
                button
                    .right_text(theme::small_print(&experiment.title))
                    .wrap_mode(egui::TextWrapMode::Extend),
            );
            if named(button, &capitalised(&experiment.name), &experiment.address()).clicked() && !is_current {
                commands.push(Command::SwitchTo(Arc::clone(experiment)));
            }
        }
    });
    let menu = ui.menu_button("New job", |ui| {
        if widgets::button(ui, "From scratch…", "Say what goes in and what comes out") {
            commands.push(Command::AskForPath(Target::NewJob(Default::default())));
        }
        section(ui, "FROM A TEMPLATE");
        for template in &user::TEMPLATES {
            let name = format!("{}…", capitalised(template.name));
            let button = egui::Button::new(&name).right_text(theme::small_print(template.about));
            if named(
                ui.add(button.wrap_mode(egui::TextWrapMode::Extend)),
                &name,
                "A folder that works as it is",
            )
            .clicked()
            {
                commands.push(Command::AskForPath(Target::NewExperiment(template.name)));
            }
        }
        ui.separator();
        if widgets::button(ui, "Open a job…", "A folder with an experiment.toml") {
            commands.push(Command::AskForPath(Target::Open));
        }
    });
    menu.response.on_hover_text("Start a job of your own");
}

fn variants(ui: &mut Ui, state: &State, commands: &mut Commands) {
    ui.spacing_mut().item_spacing.y = 2.0;
    ui.spacing_mut().interact_size.y = 19.0;
    let experiment = &state.session.experiment;
    let ticked = &state.session.setup.variants;
    for place @ (processor, is_on_adapter) in
        [(Processor::Cpu, false), (Processor::Gpu, true), (Processor::Gpu, false)]
    {
        // A manifest's reference is listed once, under its own name.
        let is_twice_listed = |variant: &Variant| {
            variant.name == REFERENCE
                && experiment.reference_name != REFERENCE
                && !ticked.contains(&variant.name)
        };
        let is_here = |variant: &&Variant| {
            (variant.processor(), variant.runtime.uses_the_adapter()) == place && !is_twice_listed(variant)
        };
        let mut variants = experiment.variants.iter().filter(is_here).peekable();
        let (title, missing) = match (processor, &state.status.adapter) {
            (Processor::Cpu, _) => ("CPU".into(), None),
            _ if !is_on_adapter => ("OTHER DEVICES".into(), None),
            (_, Some(Ok(adapter))) => {
                (format!("GPU · {}{}", if adapter.software { "software · " } else { "" }, adapter.name), None)
            }
            (_, Some(Err(why))) => ("GPU · none".into(), Some(why.to_string())),
            (_, None) => ("GPU".into(), None),
        };
        if variants.peek().is_some() {
            section(ui, &title);
        }
        for variant in variants {
            let about = || format!("{}\nFidelity: {}.", variant.declared.summary, variant.fidelity.name());
            let tip = missing.clone().unwrap_or_else(about);
            let name = &variant.name;
            let entry = Entry { spec: name, label: name, fidelity: Some(variant.fidelity), tip: &tip };
            ui.add_enabled_ui(missing.is_none() || ticked.contains(name), |ui| {
                entry.show(ui, state, commands)
            });
        }
    }
    let added = ticked.iter().zip(labels(ticked)).filter(|(spec, _)| experiment.variant(spec).is_err());
    for (index, (spec, label)) in added.enumerate() {
        if index == 0 {
            section(ui, "ADDED");
        }
        Entry { spec, label: &label, fidelity: None, tip: spec }.show(ui, state, commands);
    }
    let tip = state.with_drop_hint("A shader, Python, C, C++, OpenCL, CUDA or a shared library.");
    ui.add_space(6.0);
    ui.horizontal(|ui| {
        if widgets::button(ui, "New kernel…", "In WGSL, GLSL, Python, C or OpenCL, with this job's bindings")
        {
            commands.push(Command::AskForPath(Target::NewKernel));
        }
        if widgets::button(ui, "Add a file…", &tip) {
            commands.push(Command::AskForPath(Target::Open));
        }
    });
}

/// One line of the list of variants.
struct Entry<'a> {
    spec: &'a str,
    label: &'a str,
    fidelity: Option<Fidelity>,
    tip: &'a str,
}

impl Entry<'_> {
    fn show(&self, ui: &mut Ui, state: &State, commands: &mut Commands) {
        let ticked = &state.session.setup.variants;
        let is_ticked = ticked.iter().any(|known| known == self.spec);
        ui.horizontal(|ui| {
            ui.style_mut().wrap_mode = Some(egui::TextWrapMode::Truncate);
            let tick = ui.scope(|ui| {
                ui.set_max_width(ui.available_width() - 20.0);
                ui.checkbox(&mut { is_ticked }, self.label)
            });
            if tick.inner.on_hover_text(self.tip).on_disabled_hover_text(self.tip).changed() {
                commands.push(Command::ToggleVariant(self.spec.into()));
            }
            ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
                let colour = theme::series(state.session.experiment.colour_of(self.spec, ticked.iter()));
                widgets::dot(ui, colour.gamma_multiply(if is_ticked { 1.0 } else { 0.25 }));
                match self.fidelity {
                    _ if self.spec != REFERENCE && state.session.experiment.is_the_reference(self.spec) => {
                        widgets::tag(ui, REFERENCE, palette(ui).dim)
                            .on_hover_text("It says what is right for the others");
                    }
                    Some(Fidelity::Flawed) => _ = widgets::tag(ui, "flawed", palette(ui).bad),
                    Some(Fidelity::Approximate) => _ = widgets::tag(ui, "approx.", palette(ui).warn),
                    _ => {}
                }
            });
        });
    }
}

/// Returns the value of every parameter.
fn parameters(ui: &mut Ui, specs: &[ParamSpec], set: &mut Params) -> Params {
    if !specs.is_empty() {
        section(ui, "PARAMETERS");
    }
    let values = set.resolve(specs).unwrap_or_default();
    for spec in specs {
        if let Some(value) = parameter(ui, spec, values.0.get(&spec.name).unwrap_or(&spec.default)) {
            set.0.insert(spec.name.clone(), value);
        }
    }
    if !set.is_empty() && widgets::button(ui, "Reset", "Put every parameter back to its default") {
        *set = Params::default();
    }
    values
}

fn wants_model(state: &State, values: &Params) -> bool {
    // With no frame on show, only a setting that needs the model on any frame counts.
    let has_true_mask = state.snapshot().is_none_or(|snapshot| snapshot.frame.true_background.is_some());
    state.session.experiment.definition.wants_mask(values, has_true_mask)
}

fn model(ui: &mut Ui, state: &State, commands: &mut Commands) {
    section(ui, "MODEL");
    match (state.snapshot().and_then(|snapshot| snapshot.frame.mask.as_ref()), state.devices.fetching) {
        (_, Some(share)) => _ = ui.add(egui::ProgressBar::new(share).text("Fetching the model")),
        (Some(mask), _) => _ = ui.add(egui::Label::new(&mask.model).truncate()),
        (None, _) => {
            ui.colored_label(palette(ui).warn, "There is no model, so an oval stands in for the person.");
            let tip = "MediaPipe's selfie segmentation, 460 kB, from the Hugging Face hub";
            if widgets::button(ui, "Fetch the model", tip) {
                commands.push(Command::FetchModel);
            }
        }
    }
    if widgets::button(ui, "Choose a model…", "An .onnx file") {
        commands.push(Command::AskForPath(Target::Open));
    }
}

fn hardware(ui: &mut Ui, hardware: &mut Hardware, state: &State, commands: &mut Commands) {
    section(ui, "HARDWARE");
    super::machines::choose(ui, state, commands);
    let cores = state
        .status
        .machine
        .as_ref()
        .map_or_else(crate::cpu::available_threads, |machine| machine.cores.clamp(1, 4096));
    let help = "How many threads the threaded variants get.";
    let spec = ParamSpec::integer("threads", 1..=cores.max(2) as i64, cores as i64, help);
    if let Some(threads) = parameter(ui, &spec, &Value::Integer(hardware.threads.unwrap_or(cores) as i64)) {
        hardware.threads = Some(threads.number() as usize);
    }
    let shown =
        state.status.adapter.iter().flatten().next().map_or_else(|| "No adapter".into(), ToString::to_string);
    widgets::drop_down(ui, "Adapter", &shown, "The GPU that variants run on", ui.available_width(), |ui| {
        if state.devices.adapters.is_none() {
            commands.push(Command::FindAdapters);
        }
        let choice = &mut hardware.gpu;
        if widgets::selectable(ui, choice.adapter.is_none(), "The best one", "A discrete GPU if there is one")
        {
            choice.adapter = None;
            choice.backend = None;
        }
        for adapter in
            state.status.far_adapters.as_ref().or(state.devices.adapters.as_ref()).into_iter().flatten()
        {
            let is_chosen = choice.adapter.is_some() && adapter.to_string() == shown;
            if widgets::selectable(ui, is_chosen, &adapter.to_string(), &adapter.driver) {
                choice.adapter = Some(adapter.name.clone());
                choice.backend = Some(adapter.backend.clone());
            }
        }
    });
    ui.checkbox(&mut hardware.unchecked, "No shader checks")
        .on_hover_text("Run built-in shaders without wgpu's bounds checks, loop bounding and zeroing");
    ui.checkbox(&mut hardware.portable, "No SIMD intrinsics")
        .on_hover_text("Run the portable code, as on a processor without AVX2 or NEON");
}

fn benchmark(ui: &mut Ui, state: &State, commands: &mut Commands) {
    let size = vec2(ui.available_width(), 30.0);
    if let Some((share, doing)) = &state.status.job {
        ui.add(egui::ProgressBar::new(*share).desired_height(22.0).corner_radius(5).text(doing));
        let cancel = ui.add_sized(size, egui::Button::new("Cancel"));
        if cancel.on_hover_text("Stop, and keep what has been measured").clicked() {
            commands.push(Command::Cancel);
        }
        return;
    }
    commands.edit(&state.session.benchmark, Command::SetBenchmark, |settings, _| {
        ui.horizontal(|ui| {
            let mut has_budget = settings.budget.is_some();
            ui.checkbox(&mut has_budget, "Error budget").on_hover_text(
                "Recommend only variants whose error is within a budget. An approximate one needs it.",
            );
            settings.budget = has_budget.then_some(settings.budget.unwrap_or(usual_budget(Metric::MaxError)));
            ui.checkbox(&mut settings.cold, "Empty caches")
                .on_hover_text("Time each call as on data that was not just used");
        });
        if let Some(budget) = &mut settings.budget {
            ui.horizontal(|ui| budget_controls(ui, budget));
        }
    });
    let is_ready = state.current_snapshot().is_some_and(|snapshot| !snapshot.results.is_empty());
    let button =
        ui.add_enabled_ui(is_ready, |ui| ui.add_sized(size, widgets::primary(ui, "Benchmark"))).inner;
    if button
        .on_hover_text("Freeze this frame, quiet everything else, and measure")
        .on_disabled_hover_text(state.why_empty("first"))
        .clicked()
    {
        commands.push(Command::Benchmark);
    }
}

fn usual_budget(metric: Metric) -> (Metric, f64) {
    (metric, [0.05, 45.0, 0.99, 0.02][metric as usize])
}

fn budget_controls(ui: &mut Ui, budget: &mut (Metric, f64)) {
    let mut metric = budget.0;
    widgets::metrics(ui, "Budget's measure", &mut metric);
    if metric != budget.0 {
        *budget = usual_budget(metric);
    }
    let (side, most, speed, name) = match metric {
        Metric::MaxError => ("at most", 1e9, 0.005, "Largest error"),
        Metric::Psnr => ("at least", 400.0, 0.1, "Least PSNR"),
        Metric::Ssim => ("at least", 1.0, 0.0005, "Least SSIM"),
        Metric::Flip | Metric::Flicker => ("at most", 1.0, 0.0005, "Largest FLIP"),
    };
    ui.weak(side);
    let field = egui::DragValue::new(&mut budget.1).range(0.0..=most).speed(speed).max_decimals(9);
    named(ui.add(field), name, "The limit; an error is in the output's own units");
}

//! `list`.

use serde_json::{Value, json};

use super::terminal;
use crate::engine::{Engine, Hardware};
use crate::error::Result;
use crate::report::table::{Table, printable};
use crate::runtime::{self, Runtime, Survey, wgpu};
use crate::source::{camera, scene};
use crate::variant::{Experiment, Variant};

pub fn list(experiments: &[std::sync::Arc<Experiment>], hardware: &Hardware, as_json: bool) -> Result<()> {
    let mut engine = Engine::new(hardware)?;
    let cameras = camera::list();
    let adapters = wgpu::adapters();
    let runtimes = runtime::surveys();
    if as_json {
        let experiments: Vec<Value> =
            experiments.iter().map(|experiment| describe(&mut engine, experiment)).collect();
        let scenes = scene::SCENES.map(|(name, summary)| json!({"name": name, "summary": summary}));
        let runtimes: Vec<Value> = runtimes.iter().map(describe_runtime).collect();
        let isa = hardware.isa().name();
        return terminal::print_json(
            &json!({"experiments": experiments, "scenes": scenes, "cameras": cameras.unwrap_or_default(), "adapters": adapters, "runtimes": runtimes, "instruction_set": isa}),
        );
    }

    let mut text = String::new();
    for experiment in experiments {
        let mut params = Table::new(&["parameter", "default", ""]);
        let mut variants = Table::new(&["variant", "fidelity", ""]);
        params.rows.extend(experiment.params.iter().map(|spec| {
            vec![
                spec.name.clone(),
                spec.default.to_string(),
                format!("{} It is {}.", spec.help, spec.allowed()),
            ]
        }));
        for variant in &experiment.variants {
            let about = engine
                .why_unavailable(experiment, variant)
                .map_or_else(|| variant.declared.summary.clone(), |why| format!("Unavailable: {why}"));
            variants.rows.push(vec![variant.name.clone(), variant.fidelity.name().into(), about]);
        }
        text += &format!(
            "== {}: {}\n{}\n{}\n",
            printable(&experiment.name),
            printable(&experiment.title),
            params.text(),
            variants.text()
        );
    }
    let mut section = |title: &str, lines: Vec<String>| {
        let lines = if lines.is_empty() {
            "none".into()
        } else {
            lines.iter().map(|line| printable(line)).collect::<Vec<_>>().join("\n")
        };
        text += &format!("== {title}\n{lines}\n\n");
    };
    section(
        "scenes",
        scene::SCENES.iter().map(|(name, summary)| format!("scene:{name:<12}{summary}")).collect(),
    );
    let camera = |(number, camera): (usize, camera::Listed)| {
        let about =
            camera.unavailable.map_or_else(|| camera.modes.join(" "), |why| format!("Unavailable: {why}"));
        format!("camera:{number}  {}  {about}", camera.name)
    };
    section(
        "cameras",
        cameras.map_or_else(
            |cause| vec![cause.to_string()],
            |cameras| cameras.into_iter().enumerate().map(camera).collect(),
        ),
    );
    section("adapters", adapters.iter().map(|adapter| format!("{adapter}  {}", adapter.driver)).collect());
    section("runtimes", runtimes.iter().flat_map(runtime_lines).collect());
    section("processor", vec![format!("{}, {} threads", hardware.isa().name(), engine.threads())]);
    terminal::print(&text)
}

type Surveyed = (&'static dyn Runtime, Result<Survey>);

fn runtime_lines((runtime, survey): &Surveyed) -> Vec<String> {
    let about =
        survey.as_ref().map_or_else(|why| format!("Unavailable: {why}"), |survey| survey.version.clone());
    let devices = survey.iter().flat_map(|survey| &survey.devices).enumerate();
    let devices = devices.map(|(index, name)| format!("{:8}@device={index}  {name}", ""));
    std::iter::once(format!("{:8}{about}", runtime.name())).chain(devices).collect()
}

fn describe_runtime((runtime, survey): &Surveyed) -> Value {
    let Survey { version, devices } = survey.clone().unwrap_or_default();
    let unavailable = survey.as_ref().err().map(ToString::to_string);
    json!({"name": runtime.name(), "files": runtime.file_kind(), "version": version, "devices": devices, "unavailable": unavailable})
}

fn describe(engine: &mut Engine, experiment: &Experiment) -> Value {
    let variant = |variant: &Variant| {
        let unavailable = engine.why_unavailable(experiment, variant);
        json!({"name": variant.name, "backend": variant.processor(), "fidelity": variant.fidelity, "summary": variant.declared.summary, "unavailable": unavailable})
    };
    let variants: Vec<Value> = experiment.variants.iter().map(variant).collect();
    let inputs: Vec<&String> = experiment.inputs.iter().map(|input| &input.name).collect();
    json!({"name": experiment.name, "question": experiment.title, "inputs": inputs, "parameters": experiment.params, "variants": variants})
}

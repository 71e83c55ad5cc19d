//! `list`.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::terminal;
use crate::error::Result;
use crate::experiments::Registry;
use crate::report::table::{Table, printable};
use crate::runtime::{self, Runtime, Survey, wgpu};
use crate::scene;
use crate::service::{Action, Hardware, Reply, Request, Setup};
use crate::source::camera;
use crate::variant::{Experiment, Variant};

pub fn list(registry: &Registry, name: Option<String>, hardware: Hardware, as_json: bool) -> Result<()> {
    let experiments = registry.select(name.as_deref(), &[], &Default::default())?;
    let setup = Setup { experiment: name.unwrap_or_default(), hardware, ..Setup::default() };
    let request = Request { action: Action::Survey, setup, ..Request::default() };
    let Reply::Survey(found) = terminal::ask(registry, &request, drop)? else { unreachable!() };
    let lacks =
        |experiment: &Experiment| found.unavailable.get(&experiment.name).cloned().unwrap_or_default();
    let cameras = camera::list();
    let adapters = wgpu::adapters();
    let runtimes = runtime::surveys(&registry.workers);
    if as_json {
        let experiments: Vec<Value> =
            experiments.iter().map(|experiment| describe(experiment, &lacks(experiment))).collect();
        let scenes = scene::SCENES.map(|(name, summary)| json!({"name": name, "summary": summary}));
        let runtimes: Vec<Value> = runtimes.iter().map(describe_runtime).collect();
        let isa = &found.machine.instruction_set;
        return terminal::print_json(
            &json!({"experiments": experiments, "scenes": scenes, "cameras": cameras.unwrap_or_default(), "adapters": adapters, "runtimes": runtimes, "instruction_set": isa}),
        );
    }

    let mut text = String::new();
    for experiment in &experiments {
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
            let about = lacks(experiment)
                .get(&variant.name)
                .map_or_else(|| variant.declared.summary.clone(), |why| format!("Unavailable: {why}"));
            variants.rows.push(vec![variant.name.clone(), variant.fidelity.name().into(), about]);
        }
        let heading = printable(&format!("{}: {}", experiment.name, experiment.title));
        text += &format!("== {heading}\n{}\n{}\n", params.text(), variants.text());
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
    match cameras {
        Ok(cameras) => section("cameras", cameras.into_iter().enumerate().map(camera).collect()),
        Err(cause) => section("cameras", vec![cause.to_string()]),
    }
    section("adapters", adapters.iter().map(|adapter| format!("{adapter}  {}", adapter.driver)).collect());
    section("runtimes", runtimes.iter().flat_map(runtime_lines).collect());
    section(
        "processor",
        vec![format!("{}, {} threads", found.machine.instruction_set, found.machine.threads)],
    );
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

fn describe(experiment: &Experiment, lacks: &BTreeMap<String, String>) -> Value {
    let variant = |variant: &Variant| {
        let unavailable = lacks.get(&variant.name);
        json!({"name": variant.name, "backend": variant.processor(), "fidelity": variant.fidelity, "summary": variant.declared.summary, "unavailable": unavailable})
    };
    let variants: Vec<Value> = experiment.variants.iter().map(variant).collect();
    let inputs: Vec<&String> = experiment.inputs.iter().map(|input| &input.name).collect();
    json!({"name": experiment.name, "question": experiment.title, "inputs": inputs, "parameters": experiment.params, "variants": variants})
}

//! A benchmark: a heat at each setting that was asked for.

use std::ops::RangeInclusive;

use super::heat::Heat;
use super::machine::Machine;
use super::results::{Cache, Race, Report, SCHEMA};
use super::sweep::{self, Sweep};
use super::{Engine, Lane, Progress, Setup};
use crate::data::{Frame, Size};
use crate::error::{Result, invalid};
use crate::source::Source;
use crate::variant::{Backend, Experiment, REFERENCE};

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// For one experiment at one setting.
    pub seconds: Option<f64>,
    pub caches: Vec<Cache>,
    pub max_error: Option<f64>,
    /// Each sample is then the mean over these frames.
    pub frames: Option<RangeInclusive<usize>>,
    pub sweeps: Vec<Sweep>,
    /// Pass over a named variant that cannot run here, instead of refusing.
    pub lenient: bool,
}

impl Options {
    fn flags(&self) -> Vec<String> {
        let mut flags: Vec<String> = self.sweeps.iter().map(|sweep| format!("--sweep={sweep}")).collect();
        flags.extend(self.seconds.map(|seconds| format!("--seconds={seconds}")));
        flags.extend(self.max_error.map(|error| format!("--max-error={error}")));
        flags.extend(
            self.frames.as_ref().map(|frames| format!("--frames={}..{}", frames.start(), frames.end())),
        );
        flags.extend(
            self.caches
                .contains(&Cache::Cold)
                .then(|| format!("--cache={}", if self.caches.len() > 1 { "both" } else { "cold" })),
        );
        flags
    }
}

/// Adds one experiment's races to `report`. `frozen` stands in for the set-up's frame, which a
/// camera could not give again.
pub fn bench(
    engine: &mut Engine,
    experiment: &Experiment,
    setup: &Setup,
    options: &Options,
    frozen: Option<&Frame>,
    report: &mut Report,
    progress: Progress,
) -> Result<()> {
    let every = experiment
        .variants
        .iter()
        .map(|variant| variant.name.clone())
        .filter(|name| name != REFERENCE || experiment.variants.len() == 1);
    let specs = if setup.variants.is_empty() { every.collect() } else { setup.variants.clone() };
    let entrants = specs
        .iter()
        .map(|spec| Lane::resolve(experiment, spec).map(|lane| lane.entrant))
        .collect::<Result<Vec<_>>>()?;
    let is_software = entrants.iter().any(|entrant| entrant.variant.backend() == Backend::Gpu)
        && engine.gpu().is_ok_and(|gpu| gpu.summary.software);
    let command = setup.command(&[vec!["bench".into(), experiment.address()], options.flags()].concat());

    let caches = if options.caches.is_empty() { &[Cache::Hot] } else { &options.caches[..] };
    if options.frames.is_some() && options.sweeps.iter().any(|sweep| sweep.axis == "frame") {
        return Err(invalid!(
            "--frames takes the mean over frames, so they cannot be swept too; give one of the two"
        ));
    }
    let points = sweep::points(experiment, setup, &options.sweeps)?;
    let (count, threads, first_race) = (points.len() * caches.len(), engine.threads(), report.races.len());
    for (index, (&cache, point)) in
        caches.iter().flat_map(|cache| points.iter().map(move |point| (cache, point))).enumerate()
    {
        let status = point
            .values
            .iter()
            .fold(experiment.name.clone(), |status, (axis, value)| format!("{status}, {axis} {value}"));
        if !progress(index as f32 / count as f32, &status) {
            break;
        }
        engine.set_threads(point.setup.hardware.threads.unwrap_or(threads))?;
        let race = Race {
            cache,
            sweep: point.values.clone(),
            command: command.clone(),
            threads: engine.threads(),
            ..Race::default()
        };
        let mut heat = Heat::new(experiment, options, &entrants, race);
        (heat.strict, heat.with_previews) = (!setup.variants.is_empty() && !options.lenient, index == 0);
        let scene_size = if is_software { Size::SMALL } else { Size::FULL_HD };
        let ran = heat.run(engine, &point.setup, scene_size, frozen, &mut |share, _| {
            progress((index as f32 + share) / count as f32, &status)
        });
        if is_software
            && point.setup.size.is_none()
            && setup.inputs.is_empty()
            && matches!(setup.source, Source::Scene(_))
        {
            heat.race.notes.push(format!(
                "The scene is {scene_size} because the adapter is software; --size sets another."
            ));
        }
        let concluded = ran.map(|()| heat.conclude(engine, report));
        (report.schema, report.machine) = (SCHEMA, Machine { threads, ..Machine::of(engine) });
        engine.set_threads(threads)?;
        concluded?;
    }
    report.crossovers.extend(sweep::crossovers(report, first_race));
    Ok(())
}

//! One request while it is carried out.

use std::ops::ControlFlow;

use super::footage::Footage;
use super::messages::{Event, Request};
use crate::data::{Frame, Size, Task};
use crate::engine::bench::Benchmark;
use crate::engine::loaded::LoadedVariant;
use crate::engine::results::Report;
use crate::engine::state::Engine;
use crate::error::{Result, invalid};
use crate::measure::Goal;
use crate::report::command;
use crate::setup::Setup;
use crate::variant::Experiment;

/// Is told the news, and answers whether to go on.
pub type Events<'a> = &'a mut dyn FnMut(Event) -> ControlFlow<()>;

pub struct Session<'a> {
    pub engine: &'a mut Engine,
    pub request: &'a Request,
    /// A frame to use in place of the source's.
    pub frozen: Option<&'a Frame>,
    pub events: Events<'a>,
}

/// The `earlier` engine if it is on the same hardware, since opening a device takes a while.
pub fn engine_for(setup: &Setup, earlier: Option<Engine>) -> Result<Engine> {
    match earlier {
        Some(engine) if engine.host.hardware == setup.hardware => Ok(engine),
        _ => Engine::new(&setup.hardware),
    }
}

/// Turns the engine's progress into events.
pub fn progress<'e>(
    events: &'e mut (dyn FnMut(Event) -> ControlFlow<()> + '_),
) -> impl FnMut(f32, &str) -> bool + 'e {
    |share, doing| events(Event::Progress { share, doing: doing.into() }).is_continue()
}

impl<'a> Session<'a> {
    /// Sends an event whose answer does not matter: if it is to cancel, the next progress is told so too.
    pub fn tell(&mut self, event: Event) {
        let _ = (self.events)(event);
    }

    pub fn footage<'f>(&self, experiment: &'f Experiment) -> Result<Footage<'f>>
    where
        'a: 'f,
    {
        Footage::of(experiment, self.request, self.frozen)
    }

    /// The spec of a request that is about one variant.
    pub fn only_spec(&self) -> Result<&'a str> {
        match &self.request.setup.variants[..] {
            [spec] => Ok(spec),
            specs => Err(invalid!("this takes one variant, and {} are named", specs.len())),
        }
    }

    /// The task for the set-up's frame. Its notes go out as events.
    pub fn task(&mut self, footage: &Footage, scene_size: Size) -> Result<Task> {
        let workload = footage.workload();
        let mut frames = workload.open(scene_size)?;
        let task = workload.task(&frames.frame(workload.setting.frame)?)?;
        for text in frames.notes() {
            self.tell(Event::Note { text });
        }
        Ok(task)
    }

    /// Checks and races variants that have been read already, and adds the races to `report`.
    pub fn benchmark(
        &mut self,
        experiment: &Experiment,
        reference: &LoadedVariant,
        mut variants: Vec<LoadedVariant>,
        goal: Goal,
        report: &mut Report,
    ) -> Result<()> {
        let footage = self.footage(experiment)?;
        footage.try_out()?;
        let mut options = self.request.options.clone();
        // Only a variant that was asked for by name has to be able to run here.
        options.lenient |= self.request.setup.variants.is_empty();
        for loaded in &mut variants {
            loaded.variant.budget = options.accept;
        }
        let first_race = report.races.len();
        let benchmark = Benchmark { workload: &footage.workload(), reference, options: &options, goal };
        let ran = benchmark.run(self.engine, variants, report, &mut progress(self.events));
        self.record_the_command(experiment, &self.request.setup, report, first_race);
        ran
    }

    /// Writes into the races from `first` on how to run them again. No command line can bring arrays in memory.
    pub fn record_the_command(
        &self,
        experiment: &Experiment,
        setup: &Setup,
        report: &mut Report,
        first: usize,
    ) {
        if self.request.arrays.is_empty() {
            command::record(&mut report.races[first..], experiment, setup, &self.request.options);
        }
    }
}

//! The service as the window's threads use it. They bring their frames, take snapshots that share the kernels'
//! arrays, and send other requests between two rounds.

use std::ops::Range;
use std::sync::Arc;

use super::actions;
use super::far::wire::Description;
use super::messages::{Reply, Request};
use super::session::{self, Events, Session};
use crate::data::Frame;
use crate::data::NamedArrays;
use crate::engine::live::{LiveRace, Snapshot, Wishes};
use crate::engine::machine::Machine;
use crate::engine::state::Engine;
use crate::error::Result;
use crate::measure::thresholds::clips::FRAMES_WITHOUT_AN_END;
use crate::setup::Setup;
use crate::source::{Next, Reader, Source};
use crate::variant::Experiment;

pub struct LiveSession {
    engine: Engine,
    race: LiveRace,
    setup: Setup,
    arrays: NamedArrays,
}

impl LiveSession {
    /// Keeps of an `earlier` session whatever still applies: the device, and each variant's last good version.
    /// With `afresh`, every variant is read again.
    pub fn follow(
        earlier: Option<Self>,
        experiment: &Arc<Experiment>,
        setup: &Setup,
        afresh: bool,
    ) -> Result<Self> {
        let arrays = setup.read_inputs(experiment)?;
        setup.require_the_truth(experiment, &arrays)?;
        let has_new_settings = earlier.as_ref().is_none_or(|earlier| earlier.setup != *setup);
        let earlier = earlier.filter(|earlier| earlier.setup.hardware == setup.hardware);
        let (engine, race) = earlier.map(|earlier| (earlier.engine, earlier.race)).unzip();
        let mut engine = session::engine_for(setup, engine)?;
        let mut race = match race {
            Some(mut race) if !afresh && race.can_go_on_as(experiment) => {
                race.experiment = Arc::clone(experiment);
                race
            }
            _ => LiveRace::new(&mut engine, Arc::clone(experiment)),
        };
        race.line_up(&mut engine, &setup.variants, has_new_settings);
        Ok(Self { engine, race, setup: setup.clone(), arrays })
    }

    /// It leaves out the list of adapters, since finding those opens devices.
    pub fn describe(&mut self) -> Description {
        let host = &mut self.engine.host;
        let (adapter, passed_over) = (host.adapter(), host.adapters_passed_over());
        Description { adapter, passed_over, machine: Machine::of(&mut self.engine), adapters: Vec::new() }
    }

    /// Reads again whichever files have changed, and tells whether any had.
    pub fn reload(&mut self) -> bool {
        self.race.reload(&mut self.engine)
    }

    pub fn round(&mut self, frame: &Arc<Frame>, wishes: Wishes) -> Result<Snapshot> {
        puffin::profile_scope!("round");
        let task = {
            puffin::profile_scope!("prepare");
            self.race.experiment.task_for(frame, &self.setup.params, &self.arrays)?
        };
        self.race.round(&mut self.engine, frame, task, wishes)
    }

    /// The frame from which a race with state must be played, to show on this `frame` what a scan would find there.
    /// A scene has no beginning that matters, so it is played only if there is no state yet, and only for a moment.
    pub fn start_of_catching_up(&self, frame: usize) -> Option<usize> {
        match self.setup.source {
            _ if !self.race.has_state() || self.race.has_played_all_before(frame) => None,
            Source::Path(_) => Some(0),
            Source::Scene(_) if self.race.is_fresh() => Some(frame.saturating_sub(FRAMES_WITHOUT_AN_END)),
            _ => None,
        }
    }

    /// Starts afresh, and races these frames for as long as `goes_on` says. Returns whether it got through them.
    pub fn catch_up(
        &mut self,
        frames: Range<usize>,
        wishes: Wishes,
        mut goes_on: impl FnMut(f32) -> bool,
    ) -> Result<bool> {
        let mut reader = Reader::open_for(self.setup.reading(&self.race.experiment))?;
        self.race.start_afresh();
        for index in frames.clone() {
            if !goes_on((index - frames.start) as f32 / frames.len() as f32) {
                return Ok(false);
            }
            match reader.poll(index) {
                Ok(Next::Frame(frame)) => _ = self.round(&frame.into(), wishes)?,
                Ok(Next::Pending | Next::End) => {}
                Err(cause) => log::debug!("frame {index} is passed over: {cause}"),
            }
        }
        Ok(true)
    }

    /// Carries out a request about the race's experiment. A `frozen` frame takes the place of the source's.
    pub fn run(&mut self, request: &Request, frozen: Option<&Frame>, events: Events) -> Result<Reply> {
        let session = Session { engine: &mut self.engine, request, frozen, events };
        actions::carry_out(session, std::slice::from_ref(&self.race.experiment))
    }

    /// What the compiler makes of a version that is in memory, which its file may no longer hold.
    #[cfg(feature = "window")]
    pub fn translate(
        &mut self,
        variant: &crate::Variant,
        frame: &Frame,
    ) -> Result<crate::runtime::Translation> {
        let task = self.race.experiment.task_for(frame, &self.setup.params, &self.arrays)?;
        self.engine.translation(variant, &task)
    }
}

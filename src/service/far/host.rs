//! The far end: carries out another kernelscope's orders.

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::mirror::Mirror;
use super::thinning::{picked, step_for, thin_shape};
use super::wire::{Entry, Keys, Order, Round};
use crate::data::{Frame, Mask, Outputs, Picture, Size};
use crate::engine::live::{Snapshot, Wishes};
use crate::engine::results::Measurement;
use crate::error::{Result, failed, invalid};
use crate::experiments::Registry;
use crate::runtime::wgpu;
use crate::service::live::LiveSession;
use crate::service::{Arrays, Event, Events};
use crate::setup::Setup;
use crate::source::{Reader, Source};
use crate::variant::Experiment;

/// The mirror is made by the first order that needs it. The thread that reads messages stores the pieces.
#[derive(Clone, Default)]
pub struct SharedMirror(Arc<Mutex<Option<Mirror>>>);

impl SharedMirror {
    pub fn with<T>(&self, work: impl FnOnce(&mut Mirror) -> Result<T>) -> Result<T> {
        let mut slot = self.0.lock();
        let mirror = slot.take().map_or_else(Mirror::new, Ok)?;
        work(slot.insert(mirror))
    }

    /// Deletes the job's folder.
    pub fn close(&self) {
        self.0.lock().take();
    }
}

pub struct Host {
    pub registry: Registry,
    pub mirror: SharedMirror,
    pub examine: fn() -> Result<Value>,
    pub stage: Option<Stage>,
}

/// A live race whose window is elsewhere.
pub struct Stage {
    session: LiveSession,
    experiment: Arc<Experiment>,
    setup: Setup,
    reader: Option<Reader>,
    frame: Option<Arc<Frame>>,
    /// What the other side has from the last round.
    keys: HashSet<String>,
    results: Arc<Vec<Measurement>>,
}

impl Host {
    /// Returns the reply, and the arrays that follow it.
    pub fn obey(&mut self, order: Order, arrays: &Arrays, events: Events) -> Result<(Value, Arrays)> {
        let stage = self.stage.as_mut().ok_or_else(|| invalid!("there is no live race"));
        let reply = match order {
            Order::Offer(hashes) => json!(self.mirror.with(|mirror| Ok(mirror.lacks(hashes)))?),
            Order::Piece { .. } => return Err(invalid!("a piece of a file has one attachment")),
            Order::LayOut(layout) => {
                self.registry.allow_native = layout.is_trusted;
                json!(self.mirror.with(|mirror| mirror.lay_out(&layout))?.display().to_string())
            }
            Order::Doctor => (self.examine)()?,
            Order::Follow { setup, afresh, has_new_manifest } => {
                self.follow(setup, afresh, has_new_manifest)?
            }
            Order::Round { frame, wishes, thinning } => {
                return stage?.round(frame, arrays, wishes, thinning, events);
            }
            Order::Job(request) => {
                let Stage { session, frame, .. } = stage?;
                let frozen = frame.as_deref().filter(|_| matches!(request.setup.source, Source::Camera(_)));
                json!(session.run(&request, frozen, events)?)
            }
        };
        Ok((reply, Arrays::default()))
    }

    fn follow(&mut self, setup: Setup, afresh: bool, has_new_manifest: bool) -> Result<Value> {
        let earlier = self.stage.take();
        let experiment = match &earlier {
            Some(earlier) if !has_new_manifest => Arc::clone(&earlier.experiment),
            _ => self.registry.find(&setup.experiment)?,
        };
        let mut session =
            LiveSession::follow(earlier.map(|earlier| earlier.session), &experiment, &setup, afresh)?;
        let mut description = session.describe();
        description.adapters = wgpu::adapters();
        let (keys, results) = Default::default();
        self.stage = Some(Stage { session, experiment, setup, reader: None, frame: None, keys, results });
        Ok(json!(description))
    }
}

impl Stage {
    /// Only a camera's pictures travel. Any other source is read here.
    fn frame(&mut self, index: usize, arrays: &Arrays) -> Result<Arc<Frame>> {
        let last = self.frame.take();
        let mut frame = match (arrays.0.get("picture"), last) {
            (Some(pixels), last) => {
                let (size, channels) = match *pixels.shape() {
                    [height, width] => (Size::new(width, height)?, 1),
                    [height, width, channels @ 1..=4] => (Size::new(width, height)?, channels),
                    _ => return Err(invalid!("the picture is {pixels:?}")),
                };
                let picture = Picture::of_array(pixels, 0, size, channels)?;
                Frame::new(index, picture, last.map(|last| last.picture.clone()))
            }
            (None, Some(last)) if last.index == index => Arc::unwrap_or_clone(last),
            _ if matches!(self.setup.source, Source::Camera(_)) => {
                return Err(failed!("the camera's picture has not come"));
            }
            _ => {
                let reader = self
                    .reader
                    .take()
                    .map_or_else(|| Reader::open_for(self.setup.reading(&self.experiment)), Ok)?;
                self.reader.insert(reader).frame(index)?
            }
        };
        if let Some(background) = arrays.0.get("mask") {
            frame.mask =
                Some(Mask { background: Arc::clone(background), model: String::new(), inference_ms: 0.0 });
        }
        Ok(Arc::clone(self.frame.insert(frame.into())))
    }

    fn round(
        &mut self,
        index: usize,
        arrays: &Arrays,
        wishes: Wishes,
        thinning: usize,
        events: Events,
    ) -> Result<(Value, Arrays)> {
        let frame = self.frame(index, arrays)?;
        self.session.reload();
        if let Some(start) = self.session.start_of_catching_up(index).filter(|_| wishes.is_paused) {
            let goes_on =
                |share| events(Event::Progress { share, doing: String::new() }) == ControlFlow::Continue(());
            self.session.catch_up(start..index, Wishes { is_paused: false, ..wishes }, goes_on)?;
        }
        let Snapshot { variants, reference, results, is_unsettled, .. } =
            self.session.round(&frame, wishes)?;
        let (known, mut sent) = (std::mem::take(&mut self.keys), Arrays::default());
        let mut keys_of = |Outputs { arrays, usage }: &Outputs| {
            let mut keys = Keys { arrays: Default::default(), usage: *usage };
            for (name, array) in arrays {
                let step = if usage.is_some() { 1 } else { step_for(array.shape(), thinning) };
                let thin = match step {
                    1 => Arc::clone(array),
                    _ => picked(array, &thin_shape(array.shape(), step), |at| at * step).into(),
                };
                let key = format!("{:x} {thin:?} {step}", thin.digest(0));
                if self.keys.insert(key.clone()) && !known.contains(&key) {
                    sent.0.insert(key.clone(), thin);
                }
                keys.arrays.insert(name.clone(), key);
            }
            keys
        };
        let entries = variants.into_iter().map(|state| Entry {
            hash: state.declared.hash,
            stale: state.stale,
            versus_previous: state.versus_previous,
            ran: state.ran.map(|ran| (keys_of(&ran.outputs), ran.accuracy, ran.kernel_ms)),
        });
        let with_the_unsaved = |result: &Measurement| {
            (result.clone(), result.detail.tolerance, result.detail.predates_the_reference)
        };
        let round = Round {
            variants: entries.collect(),
            right: keys_of(&reference.outputs),
            edit: reference.edit.map(|edit| (keys_of(&edit.outputs), edit.accuracy)),
            reference: reference.name,
            reference_hash: reference.hash,
            reference_stale: reference.stale,
            results: (!Arc::ptr_eq(&results, &self.results))
                .then(|| results.iter().map(with_the_unsaved).collect()),
            is_unsettled,
        };
        self.results = results;
        Ok((json!(round), sent))
    }
}

//! The live race, on this machine or on another.

use std::ops::ControlFlow;
use std::sync::Arc;

use super::{Post, Request, Snapshot};
use crate::data::Frame;
use crate::error::{Result, contain, failed};
use crate::runtime::Translation;
use crate::service::far::place::Place;
use crate::service::far::session::FarSession;
use crate::service::{self, Event, Events, LiveSession, Reply, Wishes};
use crate::variant::Variant;

pub enum Racer {
    Here(Box<LiveSession>),
    There(Box<FarSession>),
}

impl Racer {
    /// Makes the race for the current request from the `earlier` one, and tells the window which machine it has.
    pub fn follow(earlier: Option<(Self, &Request)>, post: &Post) -> Result<Self> {
        let afresh = earlier.as_ref().is_some_and(|(_, old)| old.retries != post.request.retries);
        let mut followed = contain("the engine", || Self::of(earlier.map(|(racer, _)| racer), afresh, post));
        let described = match &mut followed {
            Ok(Self::Here(session)) => Some(session.describe()),
            Ok(Self::There(session)) => session.description.clone(),
            Err(_) => None,
        };
        post.shared.report(|status| {
            (status.machine, status.far_adapters, status.thinning) = (None, None, 1);
            if let Some(described) = described {
                status.adapter = Some(described.adapter);
                status.passed_over = described.passed_over;
                status.machine = Some(described.machine);
                status.far_adapters = (post.request.place != Place::Local).then_some(described.adapters);
            }
            status.engine_error = followed.as_ref().err().cloned();
        });
        followed
    }

    fn of(earlier: Option<Self>, afresh: bool, Post { request, shared, .. }: &Post) -> Result<Self> {
        let Request { experiment, setup, place, .. } = request;
        if *place == Place::Local {
            let earlier = if let Some(Self::Here(session)) = earlier { Some(*session) } else { None };
            return Ok(Self::Here(LiveSession::follow(earlier, experiment, setup, afresh)?.into()));
        }
        let earlier = if let Some(Self::There(session)) = earlier { Some(*session) } else { None };
        let mut shown = None;
        let mut show = |share, doing: String| {
            shared.report(|status| status.job = Some((share, doing.clone())));
            shown = Some(doing);
        };
        if earlier.is_none() {
            show(0.0, format!("connecting to {place}"));
        }
        shared.status.lock().is_cancelled = false;
        let events = &mut |event| {
            if let Event::Progress { share, doing } = event {
                show(share, doing);
            }
            if shared.status.lock().is_cancelled { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let (watched, own) = (Arc::clone(shared), Some(place.clone()));
        let is_wanted = Box::new(move || *watched.place.lock() == own);
        let followed = FarSession::follow(earlier, (place, is_wanted), (experiment, setup), afresh, events);
        shared.report(|status| _ = status.job.take_if(|(_, doing)| shown.as_ref() == Some(doing)));
        followed.map(|session| Self::There(session.into())).map_err(|cause| failed!("{place}: {cause}"))
    }

    /// Takes in whichever files have changed, and tells whether any had.
    pub fn reload(&mut self) -> bool {
        match self {
            Self::Here(session) => session.reload(),
            Self::There(session) => session.reload(),
        }
    }

    pub fn round(&mut self, frame: &Arc<Frame>, wishes: Wishes, post: &Post) -> Result<Snapshot> {
        match self {
            Self::Here(session) => session.round(frame, wishes),
            Self::There(session) => {
                post.shared.status.lock().thinning = session.thinning;
                session.round(frame, wishes).map_err(|cause| failed!("{}: {cause}", post.request.place))
            }
        }
    }

    /// A `frozen` frame takes the place of the source's. Another machine has that frame already.
    pub fn run(
        &mut self,
        request: &service::Request,
        frozen: Option<&Frame>,
        events: Events,
    ) -> Result<Reply> {
        match self {
            Self::Here(session) => session.run(request, frozen, events),
            Self::There(session) => session.run(request, events),
        }
    }

    pub fn translate(&mut self, spec: &str, variant: &Variant, frame: &Frame) -> Result<Translation> {
        match self {
            Self::Here(session) => session.translate(variant, frame),
            Self::There(session) => session.compile(spec),
        }
    }
}

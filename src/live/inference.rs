//! The inference thread: gives a frame its mask, so that the two travel on together.

use std::sync::Arc;
use std::time::Duration;

use super::{Captured, IDLE_POLL, Post};
use crate::data::{Frame, Mask};
use crate::error::Result;
use crate::mailbox::Mailbox;
use crate::segment::Segmenter;

pub fn run(mut post: Post, inbox: &Mailbox<Captured>, outbox: &Mailbox<Captured>) {
    let mut last: Option<Captured> = None;
    let mut model: Option<Result<Option<Segmenter>>> = None;
    while post.is_open() {
        let arrived = inbox.wait(IDLE_POLL);
        let old = post.receive(Duration::ZERO).filter(|old| old.generation != post.request.generation);
        let request = &post.request;
        if old
            .as_ref()
            .is_some_and(|old| (&old.setup.model, old.retries) != (&request.setup.model, request.retries))
        {
            model = None;
        }
        // A paused frame goes through again, since the new request may want its mask.
        let Some(mut captured) = arrived.or(last.clone().filter(|_| old.is_some())) else { continue };
        last = Some(captured.clone());
        post.shared.status.lock().inferring = true;

        let params = request.setup.params.resolve(&request.experiment.params).unwrap_or_default();
        let mask: Result<Option<Mask>> =
            if request.experiment.definition.wants_mask(&params, captured.frame.true_background.is_some()) {
                let segmenter = model
                    .get_or_insert_with(|| Segmenter::open(&request.setup.model))
                    .as_ref()
                    .map_err(Clone::clone);
                segmenter.and_then(|segmenter| {
                    segmenter.as_ref().map(|segmenter| segmenter.mask(&captured.frame.picture)).transpose()
                })
            } else {
                Ok(None)
            };
        if let Ok(Some(mask)) = &mask {
            captured.frame = Arc::new(Frame { mask: Some(mask.clone()), ..Frame::clone(&captured.frame) });
        }
        let displaced = outbox.put(captured) && old.is_none();
        let mut status = post.shared.status.lock();
        status.model_error = mask.err();
        status.inferring = false;
        status.skipped += usize::from(displaced);
    }
}

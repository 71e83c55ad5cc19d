//! The inference thread: gives a frame its mask, so that the two travel on together.

use std::sync::Arc;
use std::time::Duration;

use super::{Captured, IDLE_POLL, Post, Request};
use crate::data::{Frame, Mask};
use crate::error::Result;
use crate::mailbox::Mailbox;
use crate::segment::Segmenter;

/// What came of opening the model. It is `Ok(None)` if no model is named or cached.
type Model = Result<Option<Segmenter>>;

pub fn run(mut post: Post, inbox: &Mailbox<Captured>, outbox: &Mailbox<Captured>) {
    let mut last: Option<Captured> = None;
    let mut model = None;
    while post.is_open() {
        let arrived = inbox.wait(IDLE_POLL);
        let old = post.receive(Duration::ZERO).filter(|old| old.generation != post.request.generation);
        let request = &post.request;
        if let Some(old) = &old
            && (old.setup.model != request.setup.model || old.retries != request.retries)
        {
            model = None;
        }
        // After a new request, a paused frame goes through again, since that request may want its mask.
        if arrived.is_none() && old.is_none() {
            continue;
        }
        last = arrived.or(last);
        let Some(mut captured) = last.clone() else { continue };
        post.shared.status.lock().inferring = true;

        let mask = mask_for(&captured.frame, request, &mut model);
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

/// Returns `None` if the experiment has no use for a mask. The model is opened when it is first needed.
fn mask_for(frame: &Frame, request: &Request, model: &mut Option<Model>) -> Result<Option<Mask>> {
    let params = request.setup.params.resolve(&request.experiment.params).unwrap_or_default();
    if !request.experiment.definition.wants_mask(&params, frame.true_background.is_some()) {
        return Ok(None);
    }
    let opened = model.get_or_insert_with(|| Segmenter::open(&request.setup.model));
    let Some(segmenter) = opened.as_ref().map_err(Clone::clone)? else { return Ok(None) };
    segmenter.mask(&frame.picture).map(Some)
}

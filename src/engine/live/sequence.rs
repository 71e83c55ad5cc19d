//! Follows the numbers of the frames that a live race with state is given. Some are dropped, and the user may seek.

#[derive(Default)]
pub struct Sequence {
    last: Option<usize>,
    /// It began after the first frame, or has skipped some since.
    has_gaps: bool,
}

impl Sequence {
    pub fn is_empty(&self) -> bool {
        self.last.is_none()
    }

    /// Whether a clip has looped. Any other jump is like a cut in a film, which state lives through.
    pub fn starts_again_at(&self, frame: usize) -> bool {
        frame == 0 && self.last.is_some_and(|last| last > 0)
    }

    /// Returns whether this is another frame than the last.
    pub fn move_to(&mut self, frame: usize) -> bool {
        self.has_gaps = !self.is_whole_at(frame);
        self.last.replace(frame) != Some(frame)
    }

    /// Whether every frame from the first up to this one will have been played once, and no other.
    pub fn is_whole_at(&self, frame: usize) -> bool {
        frame == 0 || (!self.has_gaps && self.last.is_some_and(|last| frame == last || frame == last + 1))
    }
}

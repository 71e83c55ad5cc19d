//! Gathers what was done to frames on their way in, and says of which frames that is true.

use crate::data::{FrameName, Task};

/// Each size of frame in a folder may bring a remark, and a long list would be of no use.
const MOST: usize = 4;

#[derive(Default)]
pub struct Remarks {
    /// Each with the first frame that it is about, and how many there are.
    seen: Vec<(String, FrameName, usize)>,
    frames: usize,
}

impl Remarks {
    pub fn take_in(&mut self, frame: FrameName, task: &Task) {
        self.frames += 1;
        let Some(note) = &task.job.note else { return };
        match self.seen.iter().position(|(known, ..)| known == note) {
            Some(place) => self.seen[place].2 += 1,
            None if self.seen.len() < MOST => self.seen.push((note.clone(), frame, 1)),
            None => {}
        }
    }

    pub fn sentences(&self) -> impl Iterator<Item = String> {
        self.seen.iter().map(|(note, first, count)| match count {
            all if *all == self.frames => format!("It ran with {note}."),
            1 => format!("On {first}, it ran with {note}."),
            count => format!("On {first} and {} more, it ran with {note}.", count - 1),
        })
    }
}

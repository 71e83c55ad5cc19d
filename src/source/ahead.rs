//! Reads some frames of a file or a folder on other threads, a little ahead of their use.

use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::JoinHandle;

use super::clip::Info;
use super::reader::{Next, Reader, Reading};
use crate::data::{Arrival, Picks};
use crate::error::{Result, contain, unavailable};

/// Each holds up to two frames.
const MOST_READERS: usize = 8;

/// Its threads have ended, and its decoders with them, once it has been dropped.
pub struct Ahead {
    /// The readers take the frames in turn.
    queues: Vec<Receiver<Result<(Arrival, Info)>>>,
    threads: Vec<JoinHandle<()>>,
    turn: usize,
}

impl Ahead {
    /// Reads what `opened` reads. A folder's files are decoded side by side.
    pub fn start(opened: &Reader, picks: &Picks) -> Result<Self> {
        let cores = crate::cpu::available_threads();
        let readers = if opened.is_a_folder() && !opened.reading().needs.previous {
            cores.min(MOST_READERS)
        } else {
            1
        };
        let mut ahead = Self { queues: Vec::new(), threads: Vec::new(), turn: 0 };
        for turn in 0..readers {
            let (sender, queue) = sync_channel(1);
            let (reading, picks) = (opened.reading().clone(), picks.clone());
            let thread = std::thread::Builder::new().name("decoder".into()).spawn(move || {
                let share = picks.iter().skip(turn).step_by(readers);
                if let Err(cause) = contain("the source", || read(reading, &picks, share, &sender)) {
                    // Nobody may be waiting for it any more.
                    let _ = sender.send(Err(cause));
                }
            });
            ahead.threads.push(thread.map_err(|cause| unavailable!("cannot start a decoder: {cause}"))?);
            ahead.queues.push(queue);
        }
        Ok(ahead)
    }
}

fn read(
    reading: Reading,
    picks: &Picks,
    share: impl Iterator<Item = usize>,
    sender: &SyncSender<Result<(Arrival, Info)>>,
) -> Result<()> {
    let mut reader = Reader::open_for(reading)?;
    reader.keep_to(picks);
    for index in share {
        let arrival = match reader.poll(index) {
            Ok(Next::Frame(frame)) => Arrival::Frame(frame.into()),
            Ok(Next::End | Next::Pending) => Arrival::End,
            Err(cause) if reader.is_a_folder() => Arrival::Unreadable(cause),
            Err(cause) => return Err(cause),
        };
        let mut info = reader.info();
        if reader.is_a_folder() {
            // It names the last damaged file, which has been said already.
            info.note = None;
        }
        let is_last = matches!(arrival, Arrival::End);
        if sender.send(Ok((arrival, info))).is_err() || is_last {
            break;
        }
    }
    Ok(())
}

impl Iterator for Ahead {
    /// With what is known of the source by then.
    type Item = Result<(Arrival, Info)>;

    fn next(&mut self) -> Option<Self::Item> {
        let queue = &self.queues[self.turn % self.queues.len()];
        self.turn += 1;
        queue.recv().ok()
    }
}

impl Drop for Ahead {
    fn drop(&mut self) {
        self.queues.clear();
        for thread in self.threads.drain(..) {
            // A panic there has been sent on as an error.
            let _ = thread.join();
        }
    }
}

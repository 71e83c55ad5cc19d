//! The worker's side: its line to the parent, kept apart from the streams that users' code sees.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::time::Duration;

use cpu_time::{ProcessTime, ThreadTime};
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Result, contain, failed};

/// Begins every reply. A program that uses this library may print other lines before it becomes a worker.
pub(super) const REPLY: &str = "\u{1}kernelscope ";

/// The processor time of the thread that reads requests.
static LISTENING: Mutex<Duration> = Mutex::new(Duration::ZERO);

/// The step in which the system counts a thread's time.
const TICK: Duration = Duration::from_micros(if cfg!(windows) { 15_625 } else { 0 });

/// Whether the threads that users' code has started have had next to none of the worker's time.
pub fn has_worked_alone() -> bool {
    let (Ok(process), Ok(thread)) = (ProcessTime::try_now(), ThreadTime::try_now()) else { return false };
    is_alone(thread.as_duration(), process.as_duration().saturating_sub(*LISTENING.lock()), TICK)
}

/// Whether one `thread` has had nearly `all` of the processor time. The system may charge a whole `tick` to a
/// thread that ran for only a moment, so one stray tick is allowed, and a total of a few ticks proves nothing.
fn is_alone(thread: Duration, all: Duration, tick: Duration) -> bool {
    thread > 4 * tick && all.saturating_sub(thread) <= (all / 20).max(tick.mul_f64(1.5))
}

/// Requests come from the parent, and a reply to each goes back.
pub struct Channel {
    pub requests: File,
    pub replies: File,
}

impl Channel {
    /// Takes over this process's standard streams. Users' code then reads an empty input, and what
    /// it prints goes to standard error.
    pub fn take() -> Result<Self> {
        let refuse = |cause: std::io::Error| failed!("cannot take over the standard streams: {cause}");
        let requests = duplicate(std::io::stdin()).map_err(refuse)?;
        let replies = duplicate(std::io::stdout()).map_err(refuse)?;
        let nothing = if cfg!(windows) { c"NUL" } else { c"/dev/null" };
        // SAFETY: the name is a C string, and descriptors 0 and 1 are open again at once.
        let is_redirected = unsafe {
            libc::dup2(libc::open(nothing.as_ptr(), libc::O_RDONLY), 0) >= 0 && libc::dup2(2, 1) >= 0
        };
        if !is_redirected {
            return Err(refuse(std::io::Error::last_os_error()));
        }
        Ok(Self { requests, replies })
    }

    /// Answers requests until the parent goes away, even in the middle of one.
    pub fn serve<Request: DeserializeOwned, Reply: Serialize>(
        mut self,
        mut answer: impl FnMut(Request) -> Result<Reply>,
    ) {
        let (sender, requests) = std::sync::mpsc::channel();
        std::thread::spawn(move || {
            for line in BufReader::new(self.requests).lines().map_while(Result::ok) {
                let _ = sender.send(line);
                *LISTENING.lock() = ThreadTime::try_now().map_or(Duration::ZERO, |time| time.as_duration());
            }
            std::process::exit(0);
        });
        for line in requests {
            let request =
                serde_json::from_str(&line).map_err(|cause| failed!("the request is damaged: {cause}"));
            let reply = contain("the worker", || answer(request?));
            // SAFETY: a null stream means all of them. The process may be killed at any time after its reply.
            unsafe { libc::fflush(std::ptr::null_mut()) };
            let reply = format!("\n{REPLY}{}\n", serde_json::to_string(&reply).unwrap_or_default());
            let _ = self.replies.write_all(reply.as_bytes());
        }
    }
}

#[cfg(unix)]
fn duplicate(stream: impl std::os::fd::AsFd) -> std::io::Result<File> {
    stream.as_fd().try_clone_to_owned().map(File::from)
}

#[cfg(windows)]
fn duplicate(stream: impl std::os::windows::io::AsHandle) -> std::io::Result<File> {
    stream.as_handle().try_clone_to_owned().map(File::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stray_tick_does_not_make_a_kernel_threaded() {
        let tick = Duration::from_micros(15_625);
        let ticks = [(8, 9), (8, 16), (1, 1)].map(|(thread, all)| is_alone(thread * tick, all * tick, tick));
        assert_eq!(ticks, [true, false, false]);
    }
}

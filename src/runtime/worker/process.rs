//! The parent's side of a worker: starting it, asking it, and giving up on it.
//!
//! A request is one line of JSON on the worker's standard input, and its reply is a marked line on the standard
//! output. A thread reads the replies, so that the parent can stop waiting at a deadline.

use std::io::{BufRead, BufReader, Read, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdin, Command, ExitStatus, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::channel::REPLY;
use crate::error::{Result, failed};
use crate::runtime::Runtime;

/// The hidden command that a worker runs. Its argument is a runtime's name.
pub const COMMAND: &str = "worker";
const MAX_LINE_BYTES: u64 = 1 << 20;

/// Ends the message about a worker that has passed its deadline.
pub const STOPPED: &str = "and was stopped; look for an endless loop";

/// The program that is started to run users' shaders and libraries: any whose `main` calls [`crate::main`].
#[derive(Clone)]
pub struct WorkerProgram(pub PathBuf);

impl Default for WorkerProgram {
    /// The `kernelscope` on the `PATH`. The current program may be another, which would misread a worker's arguments.
    fn default() -> Self {
        Self("kernelscope".into())
    }
}

impl WorkerProgram {
    /// Starts a process that serves `runtime`.
    pub fn start(&self, runtime: &dyn Runtime) -> Result<Worker> {
        self.start_with(runtime, |_| ())
    }

    /// The same, with another environment or working folder.
    pub fn start_with(&self, runtime: &dyn Runtime, adjust: impl FnOnce(&mut Command)) -> Result<Worker> {
        let mut command = Command::new(&self.0);
        adjust(command.args([COMMAND, runtime.name()]));
        Worker::of(command)
            .map_err(|cause| failed!("cannot start `{}` as a worker process: {cause}", self.0.display()))
    }
}

/// The environment variables that limit the usual thread pools to `threads`.
pub fn thread_limits(threads: usize) -> Vec<(&'static str, String)> {
    let pools = [
        "OMP_NUM_THREADS",
        "RAYON_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "MKL_NUM_THREADS",
        "NUMBA_NUM_THREADS",
        "OPENCV_FOR_THREADS_NUM",
        "HL_NUM_THREADS",
    ];
    pools.map(|name| (name, threads.to_string())).into()
}

/// A running worker process. Dropping it kills the process.
pub struct Worker {
    child: Child,
    requests: Option<ChildStdin>,
    replies: Receiver<String>,
    /// Temporary files that the process uses, which are dropped once it has gone.
    kept: Option<Box<dyn Send>>,
    is_paused: bool,
}

impl Worker {
    /// Starts any program that answers as a worker does.
    pub fn of(mut command: Command) -> std::io::Result<Self> {
        crate::process::fix_addresses(&mut command);
        crate::process::resume_when_orphaned(&mut command);
        crate::process::shield_from_interrupt(&mut command);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        crate::process::set_watched(&child, true);
        let (sender, replies) = channel();
        if let Some(output) = child.stdout.take() {
            std::thread::spawn(move || forward_replies(BufReader::new(output), &sender));
        }
        Ok(Self { requests: child.stdin.take(), child, replies, kept: None, is_paused: false })
    }

    /// Keeps `files` until the process has gone.
    pub fn outlived_by(&mut self, files: impl Send + 'static) {
        self.kept = Some(Box::new(files));
    }

    /// A paused worker has no processor time until it is next asked, however long its threads would spin.
    pub fn set_paused(&mut self, is_paused: bool) {
        if self.is_running() && std::mem::replace(&mut self.is_paused, is_paused) != is_paused {
            crate::process::set_paused(&self.child, is_paused);
        }
    }

    pub fn mapped_files(&self) -> Vec<PathBuf> {
        crate::process::mapped_files(&self.child)
    }

    /// Once the process has been waited for, its id may belong to another, so it must get no more signals.
    fn is_running(&self) -> bool {
        self.requests.is_some()
    }

    /// Fails if the process dies or passes the deadline; it is then of no more use.
    pub fn ask<Reply: DeserializeOwned>(
        &mut self,
        request: &impl Serialize,
        deadline: Duration,
    ) -> Result<Reply> {
        let request =
            serde_json::to_string(request).map_err(|cause| failed!("cannot address the worker: {cause}"))?;
        self.set_paused(false);
        if let Some(requests) = &mut self.requests {
            // A dead worker is reported below, with its exit status.
            let _ = requests.write_all((request + "\n").as_bytes());
        }
        match self.replies.recv_timeout(deadline) {
            Ok(reply) => serde_json::from_str::<Result<Reply>>(&reply)
                .map_err(|cause| failed!("the worker's reply is damaged: {cause}"))?,
            Err(RecvTimeoutError::Timeout) => {
                Err(failed!("it did not finish in {} s {STOPPED}", deadline.as_secs()))
            }
            Err(RecvTimeoutError::Disconnected) => {
                self.requests = None;
                crate::process::set_watched(&self.child, false);
                let status = self.child.wait().map_or_else(|cause| cause.to_string(), describe);
                Err(failed!("it crashed ({status})"))
            }
        }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        if self.is_running() {
            crate::process::end(&mut self.child);
        }
    }
}

/// Sends on each reply until the worker closes its output. Any other line is dropped.
fn forward_replies(mut output: impl BufRead, sender: &Sender<String>) {
    let mut line = Vec::new();
    while let Ok(1..) = output.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line) {
        if let Some((_, reply)) = String::from_utf8_lossy(&line).split_once(REPLY) {
            let _ = sender.send(reply.to_owned());
        }
        line.clear();
    }
}

fn describe(status: ExitStatus) -> String {
    let text = status.to_string();
    if text.contains("SIGSEGV") || text.contains("SIGBUS") {
        format!("{text}: a bad memory access")
    } else {
        text
    }
}

//! The connection to one machine: starting its server, asking it, and giving up on it.
//!
//! Threads do the reading and the writing, so that no fault of the link can hold its caller past a deadline.

use std::io::{BufRead, BufReader, Read, Write};
use std::ops::ControlFlow;
use std::process::{Child, ChildStdin, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, TrySendError, sync_channel};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::place::Place;
use super::wire::{self, Answer, Heard, LINK, Noting, Order, PULSE};
use crate::error::{Error, Result, failed, invalid, unavailable};
use crate::process;
use crate::service::{Event, Events, Reply};

/// How long a machine may be silent, unless the user says otherwise.
pub const PATIENCE: Duration = Duration::from_secs(30);
/// The server ends within two seconds of its input.
const TIME_TO_END: Duration = Duration::from_millis(2500);
const POLL: Duration = Duration::from_millis(50);
const MOST_KEPT_LINES: usize = 4;
const MOST_KEPT_LINE_BYTES: u64 = 300;

/// Says whether anyone is still waiting for the machine.
pub type Wanted = Box<dyn Fn() -> bool + Send>;

pub struct Link {
    place: Place,
    child: Child,
    outgoing: Option<SyncSender<Vec<u8>>>,
    incoming: Receiver<Result<Answer>>,
    heard: Heard,
    /// The last lines of its standard error.
    complaints: Arc<Mutex<Vec<String>>>,
    patience: Duration,
    is_wanted: Wanted,
    /// Once there is one, the link is of no more use.
    fault: Option<Error>,
    /// How many bytes of arrays an answer may have.
    pub room: Arc<AtomicU64>,
    /// See [`super::place::this_computer`].
    pub computer: String,
    /// The folder there that stands for this side's root. It is taken out of all that comes back.
    pub root: String,
}

impl Link {
    pub fn open(place: &Place, patience: Duration, is_wanted: Wanted) -> Result<Self> {
        let mut command = place.command();
        let started = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child = started
            .map_err(|cause| unavailable!("cannot run `{}`: {cause}", command.get_program().display()))?;
        let (outgoing, to_write) = sync_channel(4);
        let (read, incoming) = sync_channel(4);
        let (heard, complaints, room) =
            (Heard::now(), Arc::<Mutex<_>>::default(), Arc::<AtomicU64>::default());
        if let (Some(input), Some(output), Some(errors)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        {
            let (output, room, kept) =
                (Noting(process::widen(output), heard.clone()), Arc::clone(&room), Arc::clone(&complaints));
            std::thread::spawn(move || write_all(input, &to_write));
            std::thread::spawn(move || read_all(BufReader::new(output), &room, &read));
            std::thread::spawn(move || keep_the_last(BufReader::new(errors), &kept));
        }
        let (computer, root) = Default::default();
        let place = place.clone();
        let outgoing = Some(outgoing);
        let mut link = Self {
            place,
            child,
            outgoing,
            incoming,
            heard,
            complaints,
            patience,
            is_wanted,
            fault: None,
            room,
            computer,
            root,
        };
        link.greet()?;
        Ok(link)
    }

    fn greet(&mut self) -> Result<()> {
        let start = Instant::now();
        let hello = loop {
            match self.next()? {
                Some(hello) => break hello.fields,
                // A banner that drips must not keep it waiting.
                None if start.elapsed() > self.patience => return Err(self.give_up(self.silence())),
                None => {}
            }
        };
        let own = env!("CARGO_PKG_VERSION");
        if hello["version"] != own || hello["link"] != LINK {
            let theirs: String = hello["version"].as_str().unwrap_or("?").chars().take(40).collect();
            let build = if theirs == own { "another build of " } else { "" };
            return Err(unavailable!(
                "it has {build}kernelscope {theirs}, and this is {own}; install the same version on both"
            ));
        }
        self.computer = hello["computer"].as_str().filter(|name| !name.is_empty()).unwrap_or("?").into();
        Ok(())
    }

    #[cfg(feature = "window")]
    pub fn is_broken(&self) -> bool {
        self.fault.is_some()
    }

    fn give_up(&mut self, fault: Error) -> Error {
        self.fault.get_or_insert(fault).clone()
    }

    fn silence(&self) -> Error {
        let seconds = self.patience.as_secs_f64();
        if self.computer.is_empty() {
            unavailable!(
                "it did not answer in {seconds} s{}; if it waits in a queue or for a password, give a longer --patience",
                self.said()
            )
        } else {
            failed!(
                "it fell silent for {seconds} s{}; see whether the machine and its link are up",
                self.said()
            )
        }
    }

    fn said(&self) -> String {
        let lines = self.complaints.lock().join(" / ");
        if lines.is_empty() { lines } else { format!(", and said \"{lines}\"") }
    }

    /// Why its output has ended.
    fn ending(&mut self) -> Error {
        self.outgoing = None;
        let status = process::wait_for(&mut self.child, TIME_TO_END);
        // Its last words may still be on their way.
        std::thread::sleep(POLL);
        let (said, status) = (self.said(), status.map_or("no status".into(), |status| status.to_string()));
        if !self.computer.is_empty() {
            return failed!(
                "the connection was lost ({status}){said}; run it again once the machine is back"
            );
        }
        let is_missing = status.ends_with("127")
            || ["kernelscope: not found", "kernelscope: command not found", "kernelscope: No such file"]
                .iter()
                .any(|words| said.contains(words));
        let advice = match &self.place {
            _ if is_missing => {
                "install kernelscope there, on the PATH that a command gets without a login shell".into()
            }
            Place::Ssh(host) => format!("see that `ssh {host} kernelscope --version` works"),
            Place::Exec(line) => format!("see that `{line} kernelscope --version` works"),
            Place::Local => "run it again".into(),
        };
        unavailable!("it ended at once ({status}){said}; {advice}")
    }

    fn require_life(&mut self) -> Result<()> {
        match &self.fault {
            Some(fault) => Err(fault.clone()),
            None if !(self.is_wanted)() => Err(self.give_up(failed!("it was cancelled"))),
            None if self.heard.silence() > self.patience => Err(self.give_up(self.silence())),
            None => Ok(()),
        }
    }

    /// Nothing if no message comes within a moment.
    fn next(&mut self) -> Result<Option<Answer>> {
        let fault = match self.incoming.recv_timeout(POLL) {
            Ok(Ok(answer)) if self.fault.is_none() => return Ok(Some(answer)),
            Ok(Err(cause)) => cause,
            Err(RecvTimeoutError::Disconnected) if self.fault.is_none() => self.ending(),
            _ => return self.require_life().map(|()| None),
        };
        Err(self.give_up(fault))
    }

    pub fn send(&mut self, mut message: Value, attachments: &[(String, Vec<u8>)]) -> Result<()> {
        message["arrays"] =
            attachments.iter().map(|(name, bytes)| json!({"name": name, "bytes": bytes.len()})).collect();
        let mut bytes = format!("{message}\n").into_bytes();
        attachments.iter().for_each(|(_, attachment)| bytes.extend(attachment));
        loop {
            self.require_life()?;
            match self.outgoing.as_ref().map(|outgoing| outgoing.try_send(bytes)) {
                Some(Ok(())) => return Ok(()),
                Some(Err(TrySendError::Full(unsent))) => bytes = unsent,
                _ => {
                    let ending = self.ending();
                    return Err(self.give_up(ending));
                }
            }
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    /// Sends a request or an order, and waits for its `done`. When `events` breaks, the far end is told to stop.
    pub fn ask(
        &mut self,
        message: Value,
        attachments: &[(String, Vec<u8>)],
        events: Events,
    ) -> Result<Answer> {
        self.send(message, attachments)?;
        let mut progress = (0.0, "starting".to_owned());
        let mut is_cancelled = false;
        loop {
            let mut event = None;
            if let Some(mut answer) = self.next()? {
                without(&self.root, &mut answer.fields);
                match answer.fields["event"].as_str() {
                    Some("done") => return Ok(answer),
                    Some("error") => return Err(error_in(&answer.fields)),
                    _ => event = serde_json::from_value(answer.fields).ok(),
                }
            }
            if let Some(Event::Progress { share, doing }) =
                event.take_if(|event| matches!(event, Event::Progress { .. }))
            {
                progress = (share.clamp(0.0, 1.0), doing.chars().take(200).collect());
            }
            let event = event.unwrap_or(Event::Progress { share: progress.0, doing: progress.1.clone() });
            if events(event).is_break() && !std::mem::replace(&mut is_cancelled, true) {
                self.send(json!({"cancel": 1}), &[])?;
            }
            self.require_life()?;
        }
    }

    pub fn order<T: DeserializeOwned>(&mut self, order: &Order) -> Result<T> {
        reply_in(self.ask(json!({"id": 1, "order": order}), &[], &mut |_| ControlFlow::Continue(()))?.fields)
    }

    /// `kind` is the message's key for what is `asked`.
    pub fn request(&mut self, kind: &str, asked: &impl serde::Serialize, events: Events) -> Result<Reply> {
        let asked =
            serde_json::to_value(asked).map_err(|cause| invalid!("the request cannot be sent: {cause}"))?;
        reply_in::<Option<Reply>>(self.ask(json!({"id": 1, kind: asked}), &[], events)?.fields)?
            .ok_or_else(|| failed!("it was cancelled"))?
            .vetted()
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.outgoing = None;
        let patience = if self.fault.is_some() { POLL } else { TIME_TO_END };
        if process::wait_for(&mut self.child, patience).is_none() {
            match self.place {
                Place::Ssh(_) => _ = self.child.kill().and_then(|()| self.child.wait()),
                _ => process::end_gently(&mut self.child),
            }
        }
    }
}

pub fn reply_in<T: DeserializeOwned>(mut fields: Value) -> Result<T> {
    serde_json::from_value(fields["reply"].take())
        .map_err(|cause| failed!("its reply cannot be read: {cause}"))
}

fn error_in(fields: &Value) -> Error {
    let message = fields["message"].as_str().unwrap_or_default().chars().take(10_000).collect();
    match fields["kind"].as_str() {
        Some("invalid") => Error::Invalid(message),
        Some("unavailable") => Error::Unavailable(message),
        _ => Error::Failed(message),
    }
}

/// Turns the far end's paths back into this side's.
fn without(root: &str, value: &mut Value) {
    match value {
        Value::String(text) if !root.is_empty() && text.contains(root) => *text = text.replace(root, ""),
        Value::Array(items) => items.iter_mut().for_each(|item| without(root, item)),
        Value::Object(fields) => fields.values_mut().for_each(|field| without(root, field)),
        _ => {}
    }
}

fn write_all(mut input: ChildStdin, messages: &Receiver<Vec<u8>>) {
    // Before the first message, the command may be asking for something else.
    let mut next = messages.recv().map_err(|_| RecvTimeoutError::Disconnected);
    while !matches!(next, Err(RecvTimeoutError::Disconnected))
        && input.write_all(next.as_deref().unwrap_or(b"\n")).is_ok()
    {
        next = messages.recv_timeout(PULSE);
    }
}

fn read_all(mut output: impl BufRead, room: &AtomicU64, answers: &SyncSender<Result<Answer>>) {
    let as_answer = |fields| Answer { fields, arrays: Default::default(), took: Duration::ZERO };
    let mut next = wire::read_hello(&mut output).map(|hello| hello.map(as_answer));
    while let Some(answer) = next.transpose() {
        let is_last = answer.is_err();
        let is_a_pulse = answer.as_ref().is_ok_and(|answer| answer.fields["event"] == "alive");
        if (!is_a_pulse && answers.send(answer).is_err()) || is_last {
            return;
        }
        next = wire::read_answer(&mut output, || room.load(Ordering::Relaxed));
    }
}

fn keep_the_last(mut errors: impl BufRead, kept: &Mutex<Vec<String>>) {
    let mut line = Vec::new();
    while let Ok(1..) = errors.by_ref().take(MOST_KEPT_LINE_BYTES).read_until(b'\n', &mut line) {
        let text = String::from_utf8_lossy(&line).trim().to_owned();
        log::debug!("from afar: {text}");
        let mut kept = kept.lock();
        kept.extend(Some(text).filter(|text| !text.is_empty()));
        if kept.len() > MOST_KEPT_LINES {
            kept.remove(0);
        }
        line.clear();
    }
}

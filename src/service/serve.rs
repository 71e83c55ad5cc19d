//! `kernelscope serve`: the service on standard input and output. `docs/service.md` has the protocol.
//!
//! Each message is one line of JSON, followed by the `.npy` files that the line announces. One thread reads
//! messages all the time, so that a cancel or a closed pipe is noticed in the middle of a race. The main thread
//! carries out the requests, one after another.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::arrays::Arrays;
use super::far::host::{Host, SharedMirror};
use super::far::place::this_computer;
use super::far::wire::{Heard, LINK, Noting, Order, PULSE};
use super::messages::{Event, Reply, Request};
use crate::data::npy;
use crate::error::{Error, Result, contain, invalid};
use crate::experiments::Registry;
use crate::runtime::worker::Channel;

/// It changes only if a client that is written for this number would break.
const PROTOCOL: u64 = 1;
pub(super) const MOST_LINE_BYTES: u64 = 64 << 20;
/// The largest frame, in four channels of floats, with room for a header.
const MOST_ARRAY_BYTES: u64 = 16 * crate::data::Size::MAX_PIXELS as u64 + 4096;
const PROGRESS_PERIOD: Duration = Duration::from_millis(100);
/// How long a cancelled request gets to end in good order once the input has closed.
const GRACE: Duration = Duration::from_secs(2);

/// Another kernelscope that has been silent for so long has lost its link.
const LONGEST_SILENCE: Duration = Duration::from_secs(60);

/// A line from the client.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Message {
    /// Anything that the client likes. Every answer repeats it.
    #[serde(default)]
    id: Value,
    request: Option<Request>,
    /// From another kernelscope.
    order: Option<Order>,
    /// The `id` of the requests to stop.
    cancel: Option<Value>,
    /// These two have been dealt with before the rest is read.
    #[serde(rename = "protocol")]
    _protocol: Option<IgnoredAny>,
    #[serde(rename = "arrays")]
    _arrays: Option<IgnoredAny>,
}

/// Announces one of the `.npy` files that follow a line.
#[derive(Deserialize)]
pub(super) struct Attachment {
    pub name: String,
    pub bytes: u64,
}

enum Work {
    Request(Box<Request>),
    Order(Box<Order>, Arrays),
}

struct Queued {
    id: Value,
    work: Work,
    is_cancelled: Arc<AtomicBool>,
}

/// Both threads write to it, each a whole message at a time.
#[derive(Clone)]
struct Output(Arc<Mutex<File>>);

impl Output {
    /// Returns whether anyone is still listening.
    fn send(&self, id: &Value, mut message: Value, arrays: Arrays) -> bool {
        let encoded = arrays.0.iter().map(|(name, array)| Ok((name, npy::encode(array)?)));
        let files = match encoded.collect::<Result<Vec<_>>>() {
            Ok(files) => files,
            Err(cause) => return self.send_error(id, &cause),
        };
        message["id"] = id.clone();
        if !files.is_empty() {
            message["arrays"] =
                files.iter().map(|(name, file)| json!({"name": name, "bytes": file.len()})).collect();
        }
        let mut pipe = self.0.lock();
        pipe.write_all(format!("{message}\n").as_bytes()).is_ok()
            && files.iter().all(|(_, file)| pipe.write_all(file).is_ok())
    }

    fn send_error(&self, id: &Value, cause: &Error) -> bool {
        let kind = match cause {
            Error::Invalid(_) => "invalid",
            Error::Unavailable(_) => "unavailable",
            Error::Failed(_) | Error::Declined(_) => "failed",
        };
        let message = json!({"event": "error", "kind": kind, "message": cause.to_string()});
        self.send(id, message, Arrays::default())
    }
}

/// Answers requests until either pipe closes. `examine` is what `doctor` does.
pub fn serve(registry: &Registry, examine: fn() -> Result<Value>) -> Result<()> {
    // Whatever a kernel prints then goes to standard error, and cannot get into a message.
    let Channel { requests, replies } = Channel::take()?;
    let output = Output(Arc::new(Mutex::new(replies)));
    let hello = json!({"event": "hello", "protocol": PROTOCOL, "version": env!("CARGO_PKG_VERSION"),
        "link": LINK, "computer": this_computer()});
    output.send(&Value::Null, hello, Arrays::default());
    let (queue, queued) = channel();
    let mirror = SharedMirror::default();
    let input = BufReader::new(Noting(requests, Heard::now()));
    let listener = Listener {
        input,
        output: output.clone(),
        queue,
        unfinished: Vec::new(),
        mirror: mirror.clone(),
        is_linked: false,
    };
    let mut host = Host { registry: registry.clone(), mirror: mirror.clone(), examine, stage: None };
    let stream_is_lost = Arc::new(AtomicBool::new(false));
    let lost = Arc::clone(&stream_is_lost);
    std::thread::spawn(move || {
        listener.listen(&lost);
        // A kernel may be in an endless loop.
        std::thread::sleep(GRACE);
        mirror.close();
        crate::process::exit(if lost.load(Ordering::Relaxed) { 2 } else { 0 });
    });
    let mut engine = None;
    for Queued { id, work, is_cancelled } in queued {
        if is_cancelled.load(Ordering::Relaxed) {
            output.send(&id, json!({"event": "done", "cancelled": true, "reply": null}), Arrays::default());
            continue;
        }
        let mut next_progress = Instant::now();
        let events = &mut |mut event: Event| {
            let is_progress = matches!(event, Event::Progress { .. });
            if !is_progress || Instant::now() >= next_progress {
                next_progress = Instant::now() + PROGRESS_PERIOD;
                let arrays = if let Event::Round { arrays, .. } = &mut event {
                    std::mem::take(arrays)
                } else {
                    Arrays::default()
                };
                if !output.send(&id, json!(event), arrays) {
                    is_cancelled.store(true, Ordering::Relaxed);
                }
            }
            if is_cancelled.load(Ordering::Relaxed) {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        };
        let done = match work {
            Work::Request(request) => {
                super::run_with(&mut engine, &host.registry, &request, events).map(|mut reply| {
                    let arrays = if let Reply::Run { arrays, .. } = &mut reply {
                        std::mem::take(arrays)
                    } else {
                        Arrays::default()
                    };
                    (json!(reply), arrays)
                })
            }
            Work::Order(order, arrays) => contain("the engine", || host.obey(*order, &arrays, events)),
        };
        let is_heard = match done {
            Ok((reply, arrays)) => output.send(
                &id,
                json!({"event": "done", "cancelled": is_cancelled.load(Ordering::Relaxed), "reply": reply}),
                arrays,
            ),
            Err(cause) => output.send_error(&id, &cause),
        };
        if !is_heard {
            break;
        }
    }
    host.stage = None;
    host.mirror.close();
    if stream_is_lost.load(Ordering::Relaxed) {
        Err(invalid!("a message was cut off, or its arrays could not be read"))
    } else {
        Ok(())
    }
}

struct Listener {
    input: BufReader<Noting<File>>,
    output: Output,
    queue: Sender<Queued>,
    /// Each request's `id` and its flag, which goes when the request has been answered.
    unfinished: Vec<(Value, Weak<AtomicBool>)>,
    mirror: SharedMirror,
    /// Its client is another kernelscope.
    is_linked: bool,
}

impl Listener {
    /// Reads messages until the input ends, or until it is unknown where the next one begins. Then cancels all.
    fn listen(mut self, stream_is_lost: &AtomicBool) {
        loop {
            let mut id = Value::Null;
            match self.take_a_message(&mut id) {
                Ok(true) => {}
                Ok(false) => break,
                Err(cause) => {
                    self.output.send_error(&id, &cause);
                    stream_is_lost.store(true, Ordering::Relaxed);
                    break;
                }
            }
        }
        self.cancel(|_| true);
    }

    /// Returns whether there was one. A mistake in it is answered here; an error means that the stream is lost.
    fn take_a_message(&mut self, id: &mut Value) -> Result<bool> {
        let mut line = Vec::new();
        let read = self.input.by_ref().take(MOST_LINE_BYTES).read_until(b'\n', &mut line);
        read.map_err(|cause| invalid!("cannot read standard input: {cause}"))?;
        if line.trim_ascii().is_empty() {
            return Ok(!line.is_empty());
        }
        if !line.ends_with(b"\n") {
            return Err(invalid!(
                "the message is cut off or too long: a line must end in a line break, within {} MiB",
                MOST_LINE_BYTES >> 20
            ));
        }
        let taken = match serde_json::from_slice::<serde_json::Map<_, _>>(&line) {
            Ok(mut fields) => {
                *id = fields.get("id").cloned().unwrap_or_default();
                // The files are read first, so that the next message is found even if this one has a mistake.
                let files = self.read_attachments(fields.remove("arrays"))?;
                self.act_on(fields, files)
            }
            // Arrays of unknown lengths may follow it.
            Err(cause) if String::from_utf8_lossy(&line).contains("\"arrays\"") => {
                return Err(invalid!(
                    "the message is no JSON object, so its arrays cannot be found: {cause}"
                ));
            }
            Err(cause) => Err(invalid!("the message is no JSON object: {cause}")),
        };
        if let Err(cause) = taken {
            self.output.send_error(id, &cause);
        }
        Ok(true)
    }

    fn read_attachments(&mut self, announced: Option<Value>) -> Result<Vec<(String, Vec<u8>)>> {
        let announced: Option<Vec<Attachment>> = serde_json::from_value(announced.unwrap_or_default())
            .map_err(|cause| invalid!("`arrays` is a list of {{\"name\": …, \"bytes\": …}}: {cause}"))?;
        let mut files = Vec::new();
        for Attachment { name, bytes } in announced.unwrap_or_default() {
            if bytes > MOST_ARRAY_BYTES {
                return Err(invalid!(
                    "the array `{name}` has {bytes} bytes, and may have {MOST_ARRAY_BYTES}"
                ));
            }
            crate::memory::require(bytes as usize)?;
            let mut file = vec![0; bytes as usize];
            self.input.read_exact(&mut file).map_err(|_| {
                invalid!("the array `{name}` is cut off: the input ends before its {bytes} bytes")
            })?;
            files.push((name, file));
        }
        Ok(files)
    }

    fn act_on(
        &mut self,
        mut fields: serde_json::Map<String, Value>,
        files: Vec<(String, Vec<u8>)>,
    ) -> Result<()> {
        if let Some(protocol) = fields.remove("protocol")
            && protocol != PROTOCOL
        {
            return Err(invalid!(
                "this version speaks protocol {PROTOCOL}, and the message is in {protocol}"
            ));
        }
        let message: Message = serde_path_to_error::deserialize(Value::from(fields))
            .map_err(|cause| invalid!("the message has a mistake: {cause}"))?;
        if message.order.is_some() && !std::mem::replace(&mut self.is_linked, true) {
            self.keep_the_pulse();
        }
        let with_the_files = |mut arrays: Arrays| {
            files.iter().try_for_each(|(name, file)| arrays.insert_npy(name.clone(), file)).map(|()| arrays)
        };
        let work = match (message.request, message.order, message.cancel) {
            (Some(request), None, None) => {
                Work::Request(Request { arrays: with_the_files(request.arrays)?, ..request }.into())
            }
            // It is stored at once, so that the pieces of a large file do not pile up.
            (None, Some(Order::Piece { hash, is_last }), None) if let [(_, piece)] = &files[..] => {
                return self.mirror.with(|mirror| mirror.receive(&hash, piece, is_last));
            }
            (None, Some(order), None) => Work::Order(order.into(), with_the_files(Arrays::default())?),
            (None, None, Some(wanted)) => {
                self.cancel(|id| *id == wanted);
                return Ok(());
            }
            _ => return Err(invalid!("a message has either a `request` or a `cancel`")),
        };
        let is_cancelled = Arc::default();
        self.unfinished.retain(|(_, flag)| flag.strong_count() > 0);
        self.unfinished.push((message.id.clone(), Arc::downgrade(&is_cancelled)));
        // If the main thread has gone, the process is about to end.
        let _ = self.queue.send(Queued { id: message.id, work, is_cancelled });
        Ok(())
    }

    /// A link may die without closing, and each side then learns of that only from the other's silence.
    fn keep_the_pulse(&self) {
        let (output, heard, mirror) =
            (self.output.clone(), self.input.get_ref().1.clone(), self.mirror.clone());
        std::thread::spawn(move || {
            while output.send(&Value::Null, json!({"event": "alive"}), Arrays::default()) {
                std::thread::sleep(PULSE);
            }
        });
        std::thread::spawn(move || {
            while heard.silence() < LONGEST_SILENCE {
                std::thread::sleep(PULSE);
            }
            mirror.close();
            crate::process::exit(2)
        });
    }

    fn cancel(&self, is_meant: impl Fn(&Value) -> bool) {
        for (id, flag) in &self.unfinished {
            if is_meant(id)
                && let Some(flag) = flag.upgrade()
            {
                flag.store(true, Ordering::Relaxed);
            }
        }
    }
}

//! What two of these programs say to each other beyond `docs/service.md`, and how this side reads an answer.
//!
//! Both ends must be the same version. An order has a `done` or an `error` as a request does.

use std::collections::BTreeMap;
use std::io::{BufRead, Read};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::compare::Accuracy;
use crate::data::ListUsage;
use crate::engine::live::{VersusPrevious, Wishes};
use crate::engine::machine::Machine;
use crate::engine::results::Measurement;
use crate::error::{Result, failed};
use crate::runtime::AdapterSummary;
use crate::service::serve::{Attachment, MOST_LINE_BYTES};
use crate::service::{Arrays, Request};
use crate::setup::Setup;

/// It changes with anything in this file.
pub const LINK: u64 = 1;
/// Each side sends something this often, so that the other can tell a long race from a dead link.
pub const PULSE: Duration = Duration::from_secs(2);
const MOST_BANNER_BYTES: u64 = 1 << 20;
const MOST_ARRAYS: usize = 4096;
const HELLO: &[u8] = br#""event":"hello""#;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    /// The hashes of some files. The reply has those that the far end lacks.
    Offer(Vec<String>),
    /// The next part of a file follows, as a bare attachment. It has no reply.
    Piece {
        hash: String,
        is_last: bool,
    },
    /// The reply is the folder there that stands for this side's root.
    LayOut(Layout),
    Doctor,
    /// Starts or changes a live race. The reply is a [`Description`].
    Follow {
        setup: Setup,
        afresh: bool,
        has_new_manifest: bool,
    },
    /// A camera's `picture` and a model's `mask` may follow as arrays. The reply is a [`Round`].
    Round {
        frame: usize,
        wishes: Wishes,
        thinning: usize,
    },
    /// A request about the live race.
    Job(Box<Request>),
}

/// Paths are this side's absolute ones, with forward slashes.
#[derive(Serialize, Deserialize)]
pub struct Layout {
    /// Each with its content's hash.
    pub files: BTreeMap<String, String>,
    pub folders: Vec<String>,
    pub working_folder: String,
    /// As `--allow-native`.
    pub is_trusted: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Description {
    pub adapter: Result<AdapterSummary>,
    /// Why each better adapter is not in use.
    pub passed_over: Vec<String>,
    pub machine: Machine,
    pub adapters: Vec<AdapterSummary>,
}

/// A snapshot without its pictures. An array follows under its key, unless the round before had it too.
#[derive(Serialize, Deserialize)]
pub struct Round {
    pub reference: String,
    pub reference_hash: String,
    pub reference_stale: Option<String>,
    pub right: Keys,
    /// The outputs of the reference before its last edit, and the errors against those.
    pub edit: Option<(Keys, Accuracy)>,
    pub variants: Vec<Entry>,
    /// Absent if they have not changed. Each has its tolerance, and whether it predates the reference.
    pub results: Option<Vec<(Measurement, Option<f64>, bool)>>,
    pub is_unsettled: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Entry {
    pub hash: String,
    pub stale: Option<String>,
    pub versus_previous: Option<VersusPrevious>,
    /// Its outputs, its errors and its kernel's time.
    pub ran: Result<(Keys, Accuracy, Option<f64>)>,
}

/// Some outputs, each by the key of its array.
#[derive(Serialize, Deserialize)]
pub struct Keys {
    pub arrays: BTreeMap<String, String>,
    pub usage: Option<ListUsage>,
}

/// When the other side was last heard from.
#[derive(Clone)]
pub struct Heard(Arc<Mutex<Instant>>);

impl Heard {
    pub fn now() -> Self {
        Self(Arc::new(Mutex::new(Instant::now())))
    }

    pub fn silence(&self) -> Duration {
        self.0.lock().elapsed()
    }
}

/// A stream that notes when it last gave anything.
pub struct Noting<R>(pub R, pub Heard);

impl<R: Read> Read for Noting<R> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        self.0.read(buffer).inspect(|_| *self.1.0.lock() = Instant::now())
    }
}

/// One message from the far end.
pub struct Answer {
    pub fields: Value,
    pub arrays: Arrays,
    /// How long its arrays took to arrive.
    pub took: Duration,
}

fn garbled(how: impl std::fmt::Display) -> crate::Error {
    failed!(
        "its answer is garbled ({how}); the command must pass kernelscope's output on untouched, with no terminal"
    )
}

/// Passes over whatever a login prints first. Returns nothing if the stream ends before the hello.
pub fn read_hello(input: &mut impl BufRead) -> Result<Option<Value>> {
    let mut banner = input.take(MOST_BANNER_BYTES);
    loop {
        let mut line = Vec::new();
        if banner.read_until(b'\n', &mut line).unwrap_or(0) == 0 {
            return if banner.limit() == 0 { Err(garbled("it says no hello")) } else { Ok(None) };
        }
        // A banner need not end its last line.
        let mark = line.windows(HELLO.len()).position(|part| part == HELLO);
        if let Some(start) = mark.and_then(|mark| line[..mark].iter().rposition(|&byte| byte == b'{')) {
            return serde_json::from_slice(&line[start..]).map(Some).map_err(garbled);
        }
    }
}

/// Returns nothing if the stream ends. Once the line has come, `room` says how many bytes its arrays may have.
pub fn read_answer(input: &mut impl BufRead, room: impl FnOnce() -> u64) -> Result<Option<Answer>> {
    let mut line = Vec::new();
    let length = input.take(MOST_LINE_BYTES).read_until(b'\n', &mut line).unwrap_or(0);
    if !line.ends_with(b"\n") {
        return if length as u64 == MOST_LINE_BYTES { Err(garbled("a line is too long")) } else { Ok(None) };
    }
    let mut fields: serde_json::Map<String, Value> = serde_json::from_slice(&line).map_err(garbled)?;
    let announced: Option<Vec<Attachment>> =
        serde_json::from_value(fields.remove("arrays").unwrap_or_default()).map_err(garbled)?;
    let announced = announced.unwrap_or_default();
    let total = announced.iter().fold(0u64, |total, each| total.saturating_add(each.bytes));
    if announced.len() > MOST_ARRAYS || total > room() {
        return Err(garbled(format!("it has {total} bytes of arrays that were not asked for")));
    }
    let (start, mut arrays) = (Instant::now(), Arrays::default());
    for Attachment { name, bytes } in announced {
        let mut file = vec![0; bytes as usize];
        if input.read_exact(&mut file).is_err() {
            return Ok(None);
        }
        arrays.insert_npy(name, &file).map_err(garbled)?;
    }
    Ok(Some(Answer { fields: fields.into(), arrays, took: start.elapsed() }))
}

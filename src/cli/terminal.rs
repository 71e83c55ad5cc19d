//! Standard output, standard error, the log, progress and Ctrl-C.

use std::io::{ErrorKind, Write};
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

use crate::error::{Result, invalid};
use crate::experiments::Registry;
use crate::report::table::printable;
use crate::service::{self, Event, Reply, Request};

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Nothing in the text reaches the terminal as a command. A reader that has seen enough, such as
/// `head`, is no error.
pub fn print(text: &str) -> Result<()> {
    let text = text.replace(|letter: char| letter.is_control() && !matches!(letter, '\n' | '\t'), " ");
    match std::io::stdout().write_all(text.as_bytes()).and_then(|()| std::io::stdout().flush()) {
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => {
            Err(invalid!("cannot write to standard output: {cause}"))
        }
        _ => Ok(()),
    }
}

/// JSON may hold some control characters as they are, so those are escaped too.
pub fn json(value: &impl serde::Serialize) -> Result<String> {
    let text =
        serde_json::to_string_pretty(value).map_err(|cause| invalid!("cannot encode the JSON: {cause}"))?;
    let escaped = |letter: char| {
        if letter.is_control() && letter != '\n' {
            format!("\\u{:04x}", u32::from(letter))
        } else {
            letter.into()
        }
    };
    Ok(text.chars().map(escaped).collect::<String>() + "\n")
}

pub fn print_json(value: &impl serde::Serialize) -> Result<()> {
    print(&json(value)?)
}

pub fn warn(text: &str) {
    for line in text.lines() {
        let _ = writeln!(std::io::stderr(), "{}", printable(line));
    }
}

/// From now on the first Ctrl-C asks the work to stop with what it has; the second ends it.
pub fn catch_interrupt() {
    let _ = ctrlc::set_handler(|| {
        if INTERRUPTED.swap(true, Ordering::Relaxed) {
            crate::process::exit(130);
        }
    });
}

pub fn is_interrupted() -> bool {
    INTERRUPTED.load(Ordering::Relaxed)
}

/// Sends a request to the service, and shows its progress and its notes. Any other event goes to `others`.
pub fn ask(registry: &Registry, request: &Request, mut others: impl FnMut(Event)) -> Result<Reply> {
    let bar = Bar::new();
    service::run(registry, request, &mut |event| {
        match event {
            Event::Progress { share, doing } => bar.show(share, &doing),
            Event::Note { text } => bar.0.suspend(|| warn(&format!("note: {text}"))),
            other => bar.0.suspend(|| others(other)),
        }
        if is_interrupted() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })
}

/// A progress bar on standard error, if that is a terminal. It is drawn only when it is told of progress, so
/// never during a timed region.
pub struct Bar(ProgressBar);

impl Bar {
    pub fn new() -> Self {
        let is_logging = log::max_level() > log::LevelFilter::Off;
        let target =
            if is_logging { ProgressDrawTarget::hidden() } else { ProgressDrawTarget::stderr_with_hz(4) };
        let bar = ProgressBar::with_draw_target(Some(1000), target).with_finish(ProgressFinish::AndClear);
        if let Ok(style) = ProgressStyle::with_template("{bar:24} {percent:>3}% {msg}") {
            bar.set_style(style);
        }
        Self(bar)
    }

    pub fn show(&self, share: f32, doing: &str) {
        if !self.0.is_hidden() {
            self.0.set_message(printable(doing));
            self.0.set_position((share * 1000.0) as u64);
        }
    }
}

/// Writes this program's log to standard error. That of wgpu and other libraries is left out.
struct Log;

impl log::Log for Log {
    fn enabled(&self, about: &log::Metadata) -> bool {
        about.target().starts_with(env!("CARGO_CRATE_NAME"))
    }

    fn log(&self, record: &log::Record) {
        if self.enabled(record.metadata()) {
            warn(&format!("log: {}", record.args()));
        }
    }

    fn flush(&self) {}
}

/// A program on the library that has set up a logger keeps it.
pub fn start_the_log() {
    if log::set_logger(&Log).is_ok() {
        log::set_max_level(log::LevelFilter::Debug);
    }
}

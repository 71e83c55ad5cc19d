//! Standard output, standard error, progress and Ctrl-C.

use std::io::{ErrorKind, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

use crate::error::{Result, invalid};
use crate::report::table::printable;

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
            std::process::exit(130);
        }
    });
}

/// A bar on standard error if that is a terminal. It is drawn only when it is told of progress,
/// so never during a timed region.
pub fn progress() -> impl FnMut(f32, &str) -> bool {
    let bar = ProgressBar::with_draw_target(Some(1000), ProgressDrawTarget::stderr_with_hz(4))
        .with_finish(ProgressFinish::AndClear);
    if let Ok(style) = ProgressStyle::with_template("{bar:24} {percent:>3}% {msg}") {
        bar.set_style(style);
    }
    move |share, status| {
        if !bar.is_hidden() {
            bar.set_message(printable(status));
            bar.set_position((share * 1000.0) as u64);
        }
        !INTERRUPTED.load(Ordering::Relaxed)
    }
}

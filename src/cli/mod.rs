//! The command line.

mod args;
mod bench;
mod check;
mod doctor;
mod explain;

mod input;
mod inspect;
mod list;
mod machines;
mod results;
mod terminal;
#[cfg(feature = "window")]
mod window;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use self::args::{Arguments, Command};
use crate::error::{Error, Result};
use crate::experiments::Registry;
use crate::{runtime, service};

/// How a command that ran to its end came out, from the best to the worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    Done,
    /// There was too little to judge by.
    NotJudged,
    /// A machine gave no answer.
    Incomplete,
    /// A check failed or something regressed.
    Found,
}

impl Outcome {
    fn found_if(found: bool) -> Self {
        if found { Self::Found } else { Self::Done }
    }
}

/// Runs the program on this process's arguments, with the experiments of `registry`.
///
/// Without a command it opens the window. Call it first thing in `main`: the program starts
/// itself again as a worker for users' shaders and libraries.
pub fn main(registry: Registry) -> ExitCode {
    // Panics in kernels, decoders and drivers are caught and reported as errors, once.
    if std::env::var_os("RUST_BACKTRACE").is_none() {
        std::panic::set_hook(Box::new(|_| ()));
    }
    match crate::error::contain("kernelscope", || dispatch(Arguments::parse(), registry)) {
        Ok(Outcome::Done) => ExitCode::SUCCESS,
        Ok(Outcome::Found) => ExitCode::from(1),
        Ok(Outcome::Incomplete) => ExitCode::from(2),
        Ok(Outcome::NotJudged) => ExitCode::from(3),
        Err(cause) => {
            terminal::warn(&format!("error: {cause}"));
            ExitCode::from(if matches!(cause, Error::Failed(_) | Error::Declined(_)) { 1 } else { 2 })
        }
    }
}

fn dispatch(arguments: Arguments, mut registry: Registry) -> Result<Outcome> {
    registry.allow_native |= arguments.allow_native;
    if let Ok(this_program) = std::env::current_exe() {
        registry = registry.with_worker_program(this_program);
    }
    if arguments.verbose {
        terminal::start_the_log();
    }
    if !matches!(arguments.command, Some(Command::Worker { .. })) {
        crate::scratch::remove_abandoned();
    }
    match arguments.command {
        #[cfg(feature = "window")]
        None => crate::ui::open(arguments.window.launch(&registry)?, registry)?,
        #[cfg(not(feature = "window"))]
        None => return Err(Error::left_out("window")),
        Some(Command::List { experiment, json, hardware }) => {
            list::list(&registry, experiment, hardware.into(), json)?;
        }
        Some(Command::Run(run)) => inspect::run(&registry, &run)?,
        Some(Command::Check(check)) => return check::check(&registry, &check),
        Some(Command::Doctor { out, machines }) => return doctor::doctor(out.as_deref(), &machines),
        Some(Command::Explain(explain)) => return explain::explain(&registry, &explain),
        Some(Command::Gate(gate)) => return bench::gate(&registry, &gate),
        Some(Command::Grab(grab)) => inspect::grab(&grab)?,
        Some(Command::Probe { json, hardware }) => inspect::probe(&registry, hardware.into(), json)?,
        Some(Command::Bench(bench)) => return bench::bench(&registry, &bench),
        Some(Command::Tune(tune)) => return bench::tune(&registry, &tune),
        Some(Command::Compare { old, new, tolerance, strict }) => {
            return results::compare(&old, &new, tolerance, strict);
        }
        Some(Command::Report { results, out }) => results::report(&results, &out)?,
        Some(Command::New { folder, template, from }) => inspect::new(&registry, &folder, &template, &from)?,
        Some(Command::Fork { experiment, variant, out }) => {
            inspect::fork(&*registry.find(&experiment)?, &variant, &out)?
        }
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "kernelscope", &mut script);
            terminal::print(&String::from_utf8_lossy(&script))?;
        }
        Some(Command::Serve) => service::serve::serve(&registry, doctor::examine)?,
        Some(Command::Worker { runtime }) => runtime::serve(&runtime)?,
    }
    Ok(Outcome::Done)
}

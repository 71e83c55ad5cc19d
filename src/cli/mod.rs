//! The command line.

mod args;
mod bench;
mod input;
mod inspect;
mod list;
mod results;
mod terminal;
mod window;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use self::args::{Arguments, Command};
use crate::error::{Error, Result};
use crate::experiments::{Registry, user};
use crate::{engine, ui, variant};

/// How a command that ran to its end came out.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Outcome {
    Done,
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
        Err(cause) => {
            terminal::warn(&format!("error: {cause}"));
            ExitCode::from(if matches!(cause, Error::Failed(_)) { 1 } else { 2 })
        }
    }
}

fn dispatch(arguments: Arguments, mut registry: Registry) -> Result<Outcome> {
    registry.allow_native = arguments.allow_native;
    match arguments.command {
        None => ui::open(arguments.window.launch(&registry)?, registry)?,
        Some(Command::List { experiment, json, hardware }) => {
            list::list(
                &registry.select(experiment.as_deref(), &[], &Default::default())?,
                &hardware.into(),
                json,
            )?;
        }
        Some(Command::Run(run)) => inspect::run(&registry, &run)?,
        Some(Command::Check(check)) => return inspect::check(&registry, check),
        Some(Command::Grab(grab)) => inspect::grab(&grab)?,
        Some(Command::Probe { json, hardware }) => inspect::probe(&hardware.into(), json)?,
        Some(Command::Bench(bench)) => return bench::bench(&registry, &bench),
        Some(Command::Tune(tune)) => return bench::tune(&registry, &tune),
        Some(Command::Compare { old, new, tolerance }) => return results::compare(&old, &new, tolerance),
        Some(Command::Report { results, out }) => results::report(&results, &out)?,
        Some(Command::New { folder }) => {
            user::create(&folder)?;
            let setup = engine::Setup::default();
            terminal::print(&format!(
                "Open it with: {}\n",
                setup.command(&[format!("--experiment={}", folder.display())])
            ))?;
        }
        Some(Command::Fork { experiment, variant, out }) => {
            registry.find(&experiment)?.variant(&variant)?.fork(&out)?
        }
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "kernelscope", &mut script);
            terminal::print(&String::from_utf8_lossy(&script))?;
        }
        Some(Command::NativeWorker) => variant::native::serve(),
        Some(Command::ShaderTrial) => engine::trial::serve(&registry),
    }
    Ok(Outcome::Done)
}

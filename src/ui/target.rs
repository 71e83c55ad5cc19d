//! What a path is wanted for, and the work that is then done with it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::chores::Chore;
use super::document::Document;
use super::opening::Opened;
use super::state::State;
use super::{manifest, recording, tour};
use crate::error::{Result, invalid};
use crate::experiments::user::{self, Blank};
use crate::files;
use crate::live::profile;
use crate::report::{Format, arrays, document};
use crate::service::{self, Report};

#[derive(Clone, PartialEq)]
pub enum Target {
    Open,
    Setup,
    TourStep,
    Report,
    Outputs,
    Screenshot,
    Recording,
    Answers,
    Profile,
    /// With the editor's text, and its file's extension.
    Draft(String, String),
    /// With the variant's spec, and the extension that a copy must have.
    Fork(String, &'static str),
    NewKernel,
    NewJob(Blank),
    /// With its template.
    NewExperiment(&'static str),
    /// With a shader that fits no experiment.
    ExperimentFrom(PathBuf),
}

/// Does something with a path, on another thread than the window's.
pub type Work = Box<dyn FnOnce(&Path) -> Result<Chore> + Send>;

fn saving(write: impl FnOnce(&Path) -> Result<()> + Send + 'static) -> Work {
    Box::new(|path| write(path).map(|()| Chore::Saved(path.into())))
}

impl Target {
    /// The title, what to know, and the name and extension to suggest.
    pub fn words(&self) -> [&str; 4] {
        match self {
            Self::Open => [
                "Open",
                "An image, a video, a folder of images, a kernel, a model, a set-up or an experiment.",
                "",
                "",
            ],
            Self::Setup => ["Save the set-up", "Open it again with `kernelscope FILE`.", "setup", "toml"],
            Self::TourStep => ["Add to a tour", "This set-up becomes the file's last step.", "tour", "toml"],
            Self::Report => {
                ["Save the report", "End the name in .html, .md, .csv or .json.", "report", "html"]
            }
            Self::Outputs => {
                ["Save the outputs", "A folder for each variant, with every array as .npy.", "outputs", ""]
            }
            Self::Screenshot => ["Save a screenshot", "The whole window, as a PNG.", "screenshot", "png"],
            Self::Recording => [
                "Record the window",
                "End the name in .mp4, .mov, .mkv, .webm or .gif. F9 stops it.",
                "recording",
                "mp4",
            ],
            Self::Answers => ["Export the answers", "End the name in .html or .md.", "answers", "html"],
            Self::Draft(_, extension) => {
                ["Save your edits", "The new file joins the race.", "mine", extension]
            }
            Self::Profile => ["Save the profile", "Open it with puffin_viewer.", "profile", "puffin"],
            Self::Fork(_, extension) => [
                "Fork the kernel",
                "The copy joins the race, and reloads whenever you save it.",
                "mine",
                extension,
            ],
            Self::NewKernel => [
                "New kernel",
                "It declares this job's arrays and parameters, runs as it is, and joins the race.",
                "mine",
                "wgsl",
            ],
            Self::NewJob(_) => [
                "New job",
                "A folder with a manifest and a first kernel, which is the reference. You can change all of it later.",
                "my-job",
                "",
            ],
            Self::NewExperiment(template) => {
                ["New job", "A folder that works as it is, for you to change.", template, ""]
            }
            Self::ExperimentFrom(_) => [
                "Make an experiment for this kernel",
                "It does not fit the experiment on show. A manifest in this folder will race it as it is, with a comment on each guess.",
                "my-experiment",
                "",
            ],
        }
    }

    /// The kernel that the user makes by giving this path, and so allows to run.
    pub fn own_kernel(&self, path: &Path) -> Option<PathBuf> {
        match self {
            Self::NewKernel => Some(path.into()),
            Self::NewJob(blank) => Some(path.join(blank.file_name())),
            _ => None,
        }
    }

    /// Takes what it needs from the window as it is now.
    pub fn work(&self, state: &State, context: &egui::Context) -> Work {
        let registry = state.session.registry.clone();
        let step = state.session.step(state.frozen_setup().frame).step;
        match self.clone() {
            Self::Open => Box::new(move |path| Opened::read(path, &registry).map(Chore::Opened)),
            Self::Setup => saving(|path| Document::of(vec![step]).write(path)),
            Self::TourStep => saving(|path| {
                let mut document =
                    if path.exists() { Document::read(path)? } else { Document::of(Vec::new()) };
                document.steps.push(step);
                document.write(path)
            }),
            Self::Report => report(state),
            Self::Outputs => outputs(state),
            Self::Screenshot => screenshot(context),
            Self::Recording => {
                let context = context.clone();
                let stop = state.recording.clone().unwrap_or_default();
                Box::new(move |path| {
                    Ok(Chore::Recorded(recording::record(&context, path, &stop).map(|()| path.into())))
                })
            }
            Self::Answers => answers(state),
            Self::Draft(text, _) => Box::new(move |path| {
                files::write_new(path, text.as_bytes()).map(|()| Chore::Forked(path.into()))
            }),
            Self::Profile => saving(profile::save),
            Self::Fork(spec, _) => {
                let experiment = Arc::clone(&state.session.experiment);
                Box::new(move |path| {
                    service::read_variant(&experiment, &spec)?.fork(path).map(|()| Chore::Forked(path.into()))
                })
            }
            Self::NewKernel => {
                let experiment = Arc::clone(&state.session.experiment);
                Box::new(move |path| {
                    let is_listed = manifest::new_kernel(&experiment, path)?;
                    Ok(if is_listed { Chore::Listed } else { Chore::Forked(path.into()) })
                })
            }
            Self::NewJob(blank) => Box::new(move |path| {
                blank.create(path).and_then(|()| Opened::read(path, &registry)).map(Chore::Begun)
            }),
            Self::ExperimentFrom(shader) => Box::new(move |path| {
                user::create_from(path, &[shader])
                    .and_then(|()| Opened::read(path, &registry))
                    .map(Chore::Opened)
            }),
            Self::NewExperiment(template) => Box::new(move |path| {
                user::create(path, template).and_then(|()| Opened::read(path, &registry)).map(Chore::Opened)
            }),
        }
    }
}

fn report(state: &State) -> Work {
    let report = state.reports().cloned().reduce(Report::merged);
    let specs = state.session.setup.variants.iter();
    let explanations: Vec<_> = specs.filter_map(|spec| state.explanation(spec).cloned()).collect();
    saving(move |path| {
        let reports = [report.ok_or_else(|| invalid!("press Benchmark first"))?];
        let bytes = match &files::extension(path)[..] {
            "json" => reports[0].to_json()?,
            _ => {
                Format::of(path)?.set(&document::with_explanations(&reports, &explanations), &reports)?.into()
            }
        };
        files::write_result(path, &bytes)
    })
}

fn outputs(state: &State) -> Work {
    let snapshot = state.presented.as_ref().map(|presented| Arc::clone(&presented.snapshot));
    saving(|folder| {
        let snapshot = snapshot.ok_or_else(|| invalid!("there is no frame yet"))?;
        let mut ran =
            snapshot.variants.iter().filter_map(|variant| Some((variant, variant.ran.as_ref().ok()?)));
        ran.try_for_each(|(variant, ran)| {
            // A label may hold folders, and must not lead out of this one.
            let name = variant.label.replace(['/', '\\'], "_");
            let all = snapshot.job.all_inputs().chain(&ran.outputs.arrays);
            arrays::save(&folder.join(name), all, crate::view::render(&ran.view).to_png()?)
        })
    })
}

fn screenshot(context: &egui::Context) -> Work {
    let context = context.clone();
    saving(move |path| {
        files::ensure_writable(path)?;
        files::write_result(path, &recording::picture_after_a_dialog(&context)?.to_png()?)
    })
}

fn answers(state: &State) -> Work {
    let pages = state.tour.as_ref().map(|tour| tour.scores()).unwrap_or_default();
    let machine = state.status.machine.clone();
    saving(move |path| match Format::of(path)? {
        Format::Csv => Err(invalid!("the answers are sentences; end the name in .html or .md")),
        format => files::write_result(
            path,
            format.set(&tour::scoreboard::document(&pages, machine.as_ref())?, &[])?.as_bytes(),
        ),
    })
}

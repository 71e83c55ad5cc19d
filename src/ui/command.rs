//! What a part of the window can ask for.

use std::path::PathBuf;
use std::sync::Arc;

use egui::Ui;

use super::arrangement::Arrangement;
use super::document::Looks;
use super::presenter::Selection;
use super::session::BenchmarkSettings;
use super::state::State;
use super::target::Target;
use super::tour::Length;
use super::viewer::Pointing;
use crate::live::{CodeKey, Playback};
use crate::service::far::place::Place;
use crate::service::{Setup, Sweep};
use crate::source::Source;
use crate::variant::{Experiment, Variant};

/// A panel, a chart or a dialog. It keeps its own state, and reads everything else.
pub trait Part {
    fn show(&mut self, ui: &mut Ui, state: &State, commands: &mut Commands);
}

pub enum Command {
    SetUp(Box<Setup>),
    Look(Looks),
    Play(Playback),
    PauseAt(usize),
    /// Pauses on the very frame on show.
    Freeze,
    SetSource(Source),
    SwitchTo(Arc<Experiment>),
    ToggleVariant(String),
    AddVariantFile(PathBuf),
    /// With its number in its history.
    RaceVersion(String, Box<Variant>),
    /// Only if the file still holds one of the `expected` texts.
    SaveText {
        path: PathBuf,
        expected: Vec<String>,
        text: String,
    },
    /// Shows how an earlier version of a variant, by its index, differs from the newest.
    DiffVersion(String, usize),
    /// Closes the window once the edits are saved, or else without them.
    Close {
        saves: bool,
    },
    OpenInEditor(PathBuf),
    Retry,
    AllowWithheld,

    SetBenchmark(BenchmarkSettings),
    Benchmark,
    /// Fills the strip for the whole source.
    Scan,
    Sweep(Vec<Sweep>),
    Tune(String),
    Explain {
        spec: String,
        may_drop_checks: bool,
    },
    Translate(CodeKey, Box<Variant>),
    Probe,
    Cancel,

    Analyse(Selection),
    Point(Pointing),
    Arrange(Arrangement),

    AskForPath(Target),
    Browse {
        name: String,
        kind: Browsing,
    },
    CarryOut(Target, PathBuf),
    ShowKeys,
    Copy(String),
    DismissNotice,
    DismissWelcome,

    StartTour(Length),
    StepTour(isize),
    EndTour,
    /// One that moves on by itself has shown its last page.
    TourIsOver,
    StopRecording,
    Present(bool),
    SetDark(bool),

    FindCameras,
    FindAdapters,
    FindHosts,
    RunOn(Place),
    FetchModel,
    ServePuffin(bool),
}

/// What the system's own dialog is to choose.
#[derive(Clone, Copy)]
pub enum Browsing {
    File,
    Folder,
    NewFile,
}

/// What one part has asked for, in order.
#[derive(Default)]
pub struct Commands(pub Vec<Command>);

impl Commands {
    pub fn push(&mut self, command: Command) {
        self.0.push(command);
    }

    /// Lets controls work on a copy of some state, and asks for the copy if they have changed it.
    pub fn edit<T: Clone + PartialEq>(
        &mut self,
        current: &T,
        command: impl FnOnce(T) -> Command,
        controls: impl FnOnce(&mut T, &mut Self),
    ) {
        let mut edited = current.clone();
        let place = self.0.len();
        controls(&mut edited, self);
        if edited != *current {
            // First, so that it does not undo what the controls asked for besides.
            self.0.insert(place, command(edited));
        }
    }

    pub fn edit_arrangement(&mut self, state: &State, controls: impl FnOnce(&mut Arrangement)) {
        self.edit(&state.arrangement, Command::Arrange, |arrangement, _| controls(arrangement));
    }

    pub fn select(&mut self, state: &State, variant: usize) {
        self.push(Command::Look(Looks { selected: variant, ..state.session.looks.clone() }));
    }

    pub fn edit_setup(&mut self, state: &State, controls: impl FnOnce(&mut Setup, &mut Self)) {
        self.edit(&state.session.setup, |setup| Command::SetUp(Box::new(setup)), controls);
    }
}

//! One step for each question: it sets up the race, asks, and answers from what it measures.

mod answer;
mod cheat;
pub mod pages;
pub mod scoreboard;
mod steps;

use std::sync::Arc;
use std::time::{Duration, Instant};

pub use answer::Answer;
pub use steps::{Length, built_in};

use self::scoreboard::{Score, Thumbnail};
use super::command::Command;
use super::document::Step;
use super::opening::ReadyStep;
use super::session::SOFTWARE_SIZE;
use super::state::State;
use crate::variant::Experiment;
use crate::view::View;

/// A step that has no answer by then is left anyway, when the tour moves on by itself.
const PATIENCE: Duration = Duration::from_secs(40);

pub struct Tour {
    steps: Vec<ReadyStep>,
    /// One past the last step is the page of answers.
    index: usize,
    answers: Vec<Option<Answer>>,
    /// What each step showed when it was left.
    thumbnails: Vec<Option<Thumbnail>>,
    /// It is the short one of those that are built in.
    pub has_a_sequel: bool,
    /// What to go back to.
    pub before: ReadyStep,
    pub experiments: Vec<Arc<Experiment>>,
    /// The request that this step made. Outputs of earlier ones are not shown under its question.
    pub generation: u64,
    progress: Progress,
    /// Holds the kernels that the tour has written out.
    _files: Option<crate::scratch::Folder>,
}

/// How far the step on show has come.
struct Progress {
    began: Instant,
    answered: Option<Instant>,
    has_asked_why: bool,
}

impl Progress {
    fn new() -> Self {
        Self { began: Instant::now(), answered: None, has_asked_why: false }
    }
}

impl Tour {
    pub fn new(steps: Vec<ReadyStep>, files: Option<crate::scratch::Folder>, state: &State) -> Self {
        Self {
            answers: vec![None; steps.len()],
            thumbnails: vec![None; steps.len()],
            has_a_sequel: false,
            steps,
            index: 0,
            before: state.session.step(0),
            experiments: state.session.experiments.clone(),
            generation: 0,
            progress: Progress::new(),
            _files: files,
        }
    }

    /// Nothing on the page of answers.
    pub fn step(&self) -> Option<&Step> {
        self.steps.get(self.index).map(|ready| &ready.step)
    }

    /// Whether it has something other than the panes to show.
    pub fn has_a_page(&self) -> bool {
        self.step().is_none_or(|step| step.explain)
    }

    /// Each step that asks something, with its last answer if it has had one.
    pub fn scores(&self) -> Vec<Score> {
        let score = |(index, ready): (usize, &ReadyStep)| Score {
            index,
            title: title(ready),
            premise: ready.step.note.clone(),
            answer: self.answers[index].clone(),
            thumbnail: self.thumbnails[index].clone(),
        };
        self.steps.iter().enumerate().filter(|(_, ready)| !ready.step.slide).map(score).collect()
    }

    /// Keeps a picture of the step on show, if it has its answer.
    pub fn keep_a_picture(&mut self, context: &egui::Context, view: Option<&View>) {
        let is_answered = self.answers.get(self.index).is_some_and(Option::is_some);
        if let Some(kept) = self.thumbnails.get_mut(self.index).filter(|_| is_answered) {
            *kept = view.and_then(|view| Thumbnail::of(context, view).ok());
        }
    }

    /// Moves on or back, and returns that step as it should run on this machine.
    pub fn advance(&mut self, by: isize, is_software: bool) -> Option<ReadyStep> {
        self.index = self.index.saturating_add_signed(by).min(self.steps.len());
        self.progress = Progress::new();
        let mut ready = self.steps.get(self.index)?.clone();
        let race = &mut ready.step.race;
        if race.hardware == Default::default() {
            race.hardware = self.before.step.race.hardware.clone();
        }
        if is_software
            && ready.experiment.as_ref().is_ok_and(|experiment| experiment.needs_the_adapter(&race.variants))
        {
            race.size.get_or_insert(SOFTWARE_SIZE);
        }
        Some(ready)
    }

    /// Keeps the step's answer, and says what is to be done now. With a `stay`, an answer is shown for
    /// that long, and the tour then moves on.
    pub fn follow(
        &mut self,
        answer: Option<Answer>,
        to_explain: Option<String>,
        stay: Option<Duration>,
    ) -> Option<Command> {
        if answer.is_some() || self.step().is_none_or(|step| step.slide) {
            self.progress.answered.get_or_insert_with(Instant::now);
        }
        if let Some((kept, answer)) = self.answers.get_mut(self.index).zip(answer) {
            *kept = Some(answer);
        }
        let wants_why = self.step().is_some_and(|step| step.explain) && !self.progress.has_asked_why;
        if let Some(spec) = to_explain.filter(|_| wants_why) {
            self.progress.has_asked_why = true;
            return Some(Command::Explain { spec, may_drop_checks: false });
        }
        let Progress { began, answered, .. } = self.progress;
        let is_over = answered
            .map_or(began.elapsed() > PATIENCE, |since| stay.is_some_and(|stay| since.elapsed() > stay));
        (is_over && stay.is_some())
            .then(|| if self.step().is_some() { Command::StepTour(1) } else { Command::TourIsOver })
    }
}

fn title(ReadyStep { step, experiment, .. }: &ReadyStep) -> String {
    match experiment {
        Ok(experiment) if step.title.is_empty() => experiment.title.clone(),
        _ => step.title.clone(),
    }
}

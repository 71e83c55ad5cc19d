//! The window's live race on another machine.
//!
//! Every time and every error is taken there. Only outputs come back, and are made into pictures here. While the
//! frames move, outputs are thinned as far as the link needs; on a paused frame they are exact.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use serde_json::json;

use super::gather::Gathered;
use super::link::{Link, PATIENCE, Wanted, reply_in};
use super::parcel::{self, Parcel};
use super::place::Place;
use super::thinning::{picked, step_for, thin_shape};
use super::wire::{Description, Entry, Keys, Order, Round};
use crate::data::{Array, Frame, NamedArrays, Outputs, PixelKind, Task, npy};
use crate::engine::live::{Ran, ReferenceEdit, ReferenceView, SavedText, Snapshot, VariantState, Wishes};
use crate::engine::results::Measurement;
use crate::error::{Result, failed};
use crate::runtime::Declared;
use crate::service::{Events, Reply, Request};
use crate::setup::Setup;
use crate::source::Source;
use crate::variant::{Experiment, Stamp, Variant, VariantSpec, labels, stamp};

/// The time that a moving frame's outputs may take to arrive, on a link with no delay of its own.
const TRANSFER: Duration = Duration::from_millis(10);
const FIRST_THINNING: usize = 4;
const MOST_THINNING: usize = 16;
/// The most that a `.npy` file has beside its values.
const HEADER_BYTES: u64 = 4096;

pub struct FarSession {
    place: Place,
    link: Link,
    parcel: Parcel,
    experiment: Arc<Experiment>,
    setup: Setup,
    inputs: NamedArrays,
    pub description: Option<Description>,
    /// The kernels' files, as they were when they were last sent.
    watched: Vec<(PathBuf, Option<Stamp>)>,
    /// What the editor shows of each variant.
    sources: Vec<(Result<Variant>, Arc<[SavedText]>)>,
    /// The frame that the far end has.
    frame: Option<usize>,
    /// The last round's outputs, by their keys.
    arrays: HashMap<String, Arc<Array>>,
    results: Arc<Vec<Measurement>>,
    /// There and back, with nothing to carry.
    delay: Duration,
    /// A moving picture has one pixel in so many each way.
    pub thinning: usize,
}

impl FarSession {
    /// Keeps the link of an `earlier` session if that leads to the same machine.
    pub fn follow(
        earlier: Option<Self>,
        (place, is_wanted): (&Place, Wanted),
        (experiment, setup): (&Arc<Experiment>, &Setup),
        afresh: bool,
        events: Events,
    ) -> Result<Self> {
        let earlier = earlier.filter(|earlier| earlier.place == *place && !earlier.link.is_broken());
        let has_new_manifest =
            earlier.as_ref().is_none_or(|earlier| !Arc::ptr_eq(&earlier.experiment, experiment));
        let (mut link, parcel) = match earlier {
            Some(earlier) => (earlier.link, earlier.parcel),
            None => (Link::open(place, PATIENCE, is_wanted)?, Parcel::default()),
        };
        let mut ping = || {
            let start = Instant::now();
            link.order::<Vec<String>>(&Order::Offer(Vec::new())).map(|_| start.elapsed())
        };
        let mut session = Self {
            delay: ping()?.min(ping()?),
            place: place.clone(),
            link,
            parcel,
            experiment: Arc::clone(experiment),
            setup: setup.clone(),
            inputs: setup.read_inputs(experiment)?,
            description: None,
            watched: Vec::new(),
            sources: Vec::new(),
            frame: None,
            arrays: HashMap::new(),
            results: Arc::default(),
            thinning: FIRST_THINNING,
        };
        session.send_the_files(events)?;
        let setup = parcel::setup_under(&session.link.root, setup);
        session.description = Some(session.link.order(&Order::Follow { setup, afresh, has_new_manifest })?);
        Ok(session)
    }

    fn send_the_files(&mut self, events: Events) -> Result<()> {
        let Self { experiment, setup, .. } = self;
        let code = parcel::code_of(std::slice::from_ref(experiment), &setup.variants).files;
        self.watched = code.iter().map(|file| (file.clone(), stamp([file]))).collect();
        let source = |spec: &String| {
            let parsed = VariantSpec::parse(spec);
            let variant = parsed.find(experiment, None);
            let listed = experiment.variant(parsed.base).ok();
            let main = parsed.file().or(listed.and_then(|variant| variant.file.as_deref()));
            let mut own = Gathered::default();
            main.iter().for_each(|file| own.add_kernel(file, &parsed.options, &[]));
            let read = own.files.into_iter().chain(variant.iter().flat_map(Variant::files));
            let files = main.map(PathBuf::from).into_iter().chain(read.filter(|file| code.contains(file)));
            let texts = SavedText::of_files(files);
            (variant, texts.into())
        };
        self.sources = setup.variants.iter().map(source).collect();
        let files = code.into_iter().chain(parcel::data_of(setup)?);
        self.parcel.fill(files, experiment.file.as_slice())?;
        self.parcel.is_trusted = experiment.is_trusted;
        self.parcel.deliver(&mut self.link, events)
    }

    /// Sends whichever files have changed, and tells whether any had. The far end then reads them again.
    pub fn reload(&mut self) -> bool {
        // An editor that saves by renaming leaves a file missing for a moment.
        let has_changed =
            self.watched.iter().any(|(file, seen)| stamp([file]).is_some_and(|now| Some(now) != *seen));
        if has_changed && let Err(cause) = self.send_the_files(&mut |_| ControlFlow::Continue(())) {
            log::debug!("the changed files were not sent: {cause}");
        }
        has_changed
    }

    /// Whatever the far end cannot make of the frame itself.
    fn attachments(&mut self, frame: &Frame) -> Result<Vec<(String, Vec<u8>)>> {
        let mut arrays = Vec::new();
        if self.frame != Some(frame.index) && matches!(self.setup.source, Source::Camera(_)) {
            // A camera's pictures are opaque.
            let (dtype, channels) =
                (frame.picture.pixels().dtype(), if frame.picture.is_grey() { 1 } else { 3 });
            arrays.push(("picture", frame.picture.as_kind(PixelKind { dtype, channels })));
        }
        if self.frame.replace(frame.index) != Some(frame.index) {
            arrays.extend(frame.mask.iter().map(|mask| ("mask", Arc::clone(&mask.background))));
        }
        arrays.into_iter().map(|(name, array)| Ok((name.into(), npy::encode(&array)?))).collect()
    }

    pub fn round(&mut self, frame: &Arc<Frame>, wishes: Wishes) -> Result<Snapshot> {
        let task = {
            puffin::profile_scope!("prepare");
            self.experiment.task_for(frame, &self.setup.params, &self.inputs)?
        };
        let most = |output: &crate::data::OutputSpec| {
            (output.most_rows.unwrap_or(output.shape[0]) * output.row_bytes()) as u64 + HEADER_BYTES
        };
        let room = task.outputs.iter().map(most).sum::<u64>() * (self.setup.variants.len() as u64 + 2);
        self.link.room.store(room, Ordering::Relaxed);
        let thinning = if wishes.is_paused { 1 } else { self.thinning };
        let order = json!({"id": 1, "order": Order::Round { frame: frame.index, wishes, thinning }});
        let attachments = self.attachments(frame)?;
        let answer = {
            puffin::profile_scope!("the other machine");
            self.link.ask(order, &attachments, &mut |_| ControlFlow::Continue(()))?
        };
        if !wishes.is_paused && !answer.arrays.is_empty() {
            self.fit_the_thinning(answer.took);
        }
        let mut arrays = std::mem::take(&mut self.arrays);
        arrays.extend(answer.arrays.0);
        puffin::profile_scope!("view");
        self.snapshot(frame, task, reply_in(answer.fields)?, (&arrays, thinning), wishes.view)
    }

    /// The bytes go with the square of the step.
    fn fit_the_thinning(&mut self, took: Duration) {
        let excess = took.as_secs_f64() / TRANSFER.max(self.delay / 2).as_secs_f64();
        let fitting = (self.thinning as f64 * excess.sqrt()).ceil() as usize;
        // It falls by one at a time, since a small transfer may come out of a buffer in no time.
        self.thinning = fitting.max(self.thinning - 1).clamp(1, MOST_THINNING);
    }

    /// The outputs at their full size. Each must have the type and the shape that the task gives it.
    fn outputs(
        &mut self,
        task: &Task,
        keys: &Keys,
        (arrays, thinning): (&HashMap<String, Arc<Array>>, usize),
    ) -> Result<Outputs> {
        let mut outputs = Outputs { usage: keys.usage, ..Outputs::default() };
        for spec in &task.outputs {
            let misfit = || failed!("the other machine's `{}` does not fit the job", spec.name);
            let key = keys.arrays.get(&spec.name).ok_or_else(misfit)?;
            let array = self.arrays.get(key).or(arrays.get(key)).ok_or_else(misfit)?;
            let step = step_for(&spec.shape, thinning);
            let is_a_list = spec.most_rows.is_some() && array.shape().get(1..) == spec.shape.get(1..);
            let whole = match array.shape() {
                _ if array.dtype() != spec.dtype => return Err(misfit()),
                shape if is_a_list || shape == spec.shape => Arc::clone(array),
                shape if shape == thin_shape(&spec.shape, step) => {
                    picked(array, &spec.shape, |at| at / step).into()
                }
                _ => return Err(misfit()),
            };
            self.arrays.insert(key.clone(), Arc::clone(&whole));
            outputs.arrays.insert(spec.name.clone(), whole);
        }
        Ok(outputs)
    }

    fn snapshot(
        &mut self,
        frame: &Arc<Frame>,
        task: Task,
        round: Round,
        arrays: (&HashMap<String, Arc<Array>>, usize),
        view: usize,
    ) -> Result<Snapshot> {
        let (experiment, specs) = (Arc::clone(&self.experiment), self.setup.variants.clone());
        let want = self.outputs(&task, &round.right, arrays)?;
        let view_of = |outputs: &Outputs| experiment.definition.view(view, &task.job, outputs, &want);
        let right_view = view_of(&want)?;
        if round.variants.len() != specs.len() {
            return Err(failed!("the other machine raced other variants"));
        }
        let mut variants = Vec::new();
        for (index, (entry, label)) in round.variants.into_iter().zip(labels(&specs)).enumerate() {
            let Entry { hash, stale, versus_previous, ran } = entry;
            let ran = ran.and_then(|(keys, accuracy, kernel_ms)| {
                let outputs = self.outputs(&task, &keys, arrays)?;
                let view =
                    if keys.arrays == round.right.arrays { right_view.clone() } else { view_of(&outputs)? };
                Ok(Ran { outputs, view, accuracy, kernel_ms })
            });
            let ((variant, texts), spec) = (self.sources[index].clone(), specs[index].clone());
            let declared = variant.as_ref().map(|variant| variant.declared.clone()).unwrap_or_default();
            let (declared, is_reference) =
                (Declared { hash, ..declared }, experiment.is_the_reference(&spec));
            variants.push(VariantState {
                spec,
                label,
                declared,
                variant,
                texts,
                ran,
                stale,
                versus_previous,
                is_reference,
            });
        }
        if let Some(results) = round.results {
            let running = variants.iter().filter(|state| state.ran.is_ok());
            let restore =
                |((mut result, tolerance, predates), state): ((Measurement, _, _), &VariantState)| {
                    (result.variant, result.detail.label) = (state.spec.clone(), state.label.clone());
                    (result.detail.tolerance, result.detail.predates_the_reference) = (tolerance, predates);
                    result.detail.stale = state.stale.is_some();
                    result
                };
            self.results = Arc::new(results.into_iter().zip(running).map(restore).collect());
        }
        let edit = round.edit.map(|(keys, accuracy)| {
            let outputs = self.outputs(&task, &keys, arrays)?;
            Ok::<_, crate::Error>(ReferenceEdit { earlier: view_of(&outputs)?, outputs, accuracy })
        });
        let reference = ReferenceView {
            name: round.reference,
            view: right_view,
            hash: round.reference_hash,
            stale: round.reference_stale,
            edit: edit.transpose()?,
            outputs: want,
        };
        let (frame, results) = (Arc::clone(frame), Arc::clone(&self.results));
        Ok(Snapshot {
            generation: 0,
            experiment,
            frame,
            job: task.job,
            variants,
            reference,
            results,
            is_unsettled: round.is_unsettled,
        })
    }

    /// Carries out a request about the race, there.
    pub fn run(&mut self, request: &Request, events: Events) -> Result<Reply> {
        let order = Order::Job(parcel::request_under(&self.link.root, request).into());
        let mut reply = self.link.request("order", &order, events)?;
        for race in reply.report_mut().into_iter().flat_map(|report| &mut report.races) {
            (race.command, race.directory) = Default::default();
            crate::report::command::record(
                std::slice::from_mut(race),
                &self.experiment,
                &request.setup,
                &request.options,
            );
            race.command += &format!(" {}", crate::report::command::quoted(&format!("--on={}", self.place)));
        }
        Ok(reply)
    }

    /// What the compiler there makes of a variant's newest version.
    pub fn compile(&mut self, spec: &str) -> Result<crate::runtime::Translation> {
        let setup = Setup { variants: vec![spec.into()], ..self.setup.clone() };
        let request = Request { action: crate::service::Action::Compile, setup, ..Request::default() };
        match self.run(&request, &mut |_| ControlFlow::Continue(()))? {
            Reply::Compile(translation) => Ok(translation),
            _ => Err(failed!("the other machine answered another question")),
        }
    }
}

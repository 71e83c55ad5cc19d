//! What each action does. The longer ones have files beside this.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::arrays::Arrays;
use super::messages::{Action, Event, Reply, Request, Survey};
use super::session::{Session, progress};
use super::{check, gate, scan};
use crate::data::{FrameRange, Params, Picks, Size};
use crate::engine::bench::Benchmark;
use crate::engine::explain::Inquiry;
use crate::engine::history::{History, has_state};
use crate::engine::live::{LiveRace, Wishes};
use crate::engine::loaded::LoadedVariant;
use crate::engine::machine::Machine;
use crate::engine::results::{Report, Skipped};
use crate::engine::tune;
use crate::engine::workload::readable;
use crate::error::{Error, Result, invalid, unavailable};
use crate::experiments::Registry;
use crate::measure::Goal;
use crate::setup::Setup;
use crate::variant::{Experiment, REFERENCE, labels};
use crate::{probe, view};

/// The experiment that a request names. Without a name, it is all that have its variants and parameters.
pub fn experiments_for(request: &Request, registry: &Registry) -> Result<Vec<Arc<Experiment>>> {
    let Setup { experiment, variants, params, .. } = &request.setup;
    let swept = request.options.sweeps.iter().filter(|sweep| !sweep.is_built_in());
    let named: Params = swept.fold(params.clone(), |params, sweep| params.with(&sweep.axis, ""));
    registry.select((!experiment.is_empty()).then_some(experiment), variants, &named)
}

pub fn carry_out(mut session: Session, experiments: &[Arc<Experiment>]) -> Result<Reply> {
    vet(session.request)?;
    let experiment = || match experiments {
        [only] => Ok(only),
        _ => Err(invalid!("name the experiment")),
    };
    match session.request.action {
        Action::Check => check::check(&mut session, experiments).map(Reply::Check),
        Action::Bench => bench(&mut session, experiments).map(Reply::Bench),
        Action::Gate => gate::gate(&mut session, experiment()?).map(Reply::Gate),
        Action::Tune => tune(&mut session, experiment()?),
        Action::Scan => scan::scan(&mut session, experiment()?).map(Reply::Scan),
        Action::Explain => {
            let footage = session.footage(experiment()?)?;
            let inquiry = Inquiry {
                workload: &footage.workload(),
                spec: session.only_spec()?,
                may_drop_checks: session.request.may_drop_checks,
            };
            Ok(Reply::Explain(Box::new(inquiry.run(session.engine, &mut progress(session.events))?)))
        }
        Action::Compile => compile(&mut session, experiment()?),
        Action::Run => run_once(&mut session, experiment()?),
        Action::Live => live(&mut session, experiment()?),
        Action::Probe => Ok(Reply::Probe(probe::probe(&mut session.engine.host))),
        Action::Survey => Ok(Reply::Survey(survey(&mut session, experiments))),
    }
}

/// Refuses numbers that the command line's parser would have refused.
pub fn vet(Request { options, slower, arrays, setup, .. }: &Request) -> Result<()> {
    options.accept.vetted()?;
    if options.seconds.is_some_and(|seconds| !(seconds > 0.0 && seconds <= 86_400.0)) {
        return Err(invalid!("`seconds` is a number above 0, up to 86400"));
    }
    if slower.is_some_and(|percent| !(0.0..f64::INFINITY).contains(&percent)) {
        return Err(invalid!("`slower` is a number of percent, 0 or more"));
    }
    if let Some(frames) = options.frames {
        frames.to_string().parse::<FrameRange>()?;
    }
    match arrays.0.keys().find(|name| setup.inputs.contains_key(*name)) {
        Some(name) => Err(invalid!("`{name}` is given both as a file and as an array")),
        None => Ok(()),
    }
}

fn bench(session: &mut Session, experiments: &[Arc<Experiment>]) -> Result<Report> {
    let mut report = Report::default();
    let ran = experiments.iter().try_for_each(|experiment| {
        let mut specs = experiment.specs_or_all(&session.request.setup.variants);
        if specs.is_empty() {
            specs.push(REFERENCE.into());
        }
        let (variants, reference) = LoadedVariant::with_the_reference(experiment, &specs);
        let (variants, skipped) = match variants {
            Err(_) if session.request.skips_mistakes => without_mistakes(experiment, specs)?,
            variants => (variants?, Vec::new()),
        };
        let (reference, first) = (reference?, report.races.len());
        let ran = session.benchmark(experiment, &reference, variants, Goal::Precision, &mut report);
        report.races[first..].iter_mut().for_each(|race| race.skipped.extend_from_slice(&skipped));
        ran
    });
    let Err(cause) = ran else { return Ok(report) };
    if !report.races.is_empty() {
        session.tell(Event::Partial { report: Box::new(report) });
    }
    Err(cause)
}

/// The variants that can be read, and the others. It fails if there are only others.
fn without_mistakes(
    experiment: &Experiment,
    specs: Vec<String>,
) -> Result<(Vec<LoadedVariant>, Vec<Skipped>)> {
    let (mut variants, mut skipped) = (Vec::new(), Vec::new());
    for (label, spec) in labels(&specs).into_iter().zip(specs) {
        match LoadedVariant::resolve(experiment, &spec) {
            Ok(mut loaded) => {
                loaded.label = label;
                variants.push(loaded);
            }
            Err(cause) => skipped.push(Skipped {
                variant: spec,
                failed: true,
                why: cause.to_string(),
                hash: String::new(),
            }),
        }
    }
    match skipped.first() {
        Some(first) if variants.is_empty() => Err(invalid!("{}", first.why)),
        _ => Ok((variants, skipped)),
    }
}

fn tune(session: &mut Session, experiment: &Experiment) -> Result<Reply> {
    let Request { setup, options, .. } = session.request;
    let footage = session.footage(experiment)?;
    let reference = &LoadedVariant::reference(experiment)?;
    let benchmark = Benchmark { workload: &footage.workload(), reference, options, goal: Goal::Precision };
    let spec = session.only_spec()?;
    let mut tuning = tune::tune(session.engine, benchmark, spec, &mut progress(session.events))?;
    let raced = Setup { variants: tuning.specs.clone(), ..setup.clone() };
    session.record_the_command(experiment, &raced, &mut tuning.report, 0);
    Ok(Reply::Tune(tuning))
}

fn compile(session: &mut Session, experiment: &Experiment) -> Result<Reply> {
    let loaded = LoadedVariant::resolve(experiment, session.only_spec()?)?;
    let task = session.task(&session.footage(experiment)?, Size::HD)?;
    match session.engine.translation(&loaded.variant, &task) {
        Ok(translation) => Ok(Reply::Compile(translation)),
        Err(Error::Unavailable(why)) => Err(unavailable!("{}: {why}", loaded.label)),
        Err(cause) => Err(cause.about(&loaded.label)),
    }
}

fn run_once(session: &mut Session, experiment: &Experiment) -> Result<Reply> {
    let spec = session.only_spec()?;
    let mut loaded = LoadedVariant::resolve(experiment, spec)?;
    let footage = session.footage(experiment)?;
    let mut task = session.task(&footage, Size::HD)?;
    let mut history = History::default();
    let workload = footage.workload();
    if has_state(experiment, [&loaded]) && workload.setting.frame > 0 {
        for frame in readable(&mut *workload.open(Size::HD)?, &Picks::Run([0, workload.setting.frame - 1]))? {
            let stepped = history.step(session.engine, experiment, &mut loaded, &workload.task(&frame?)?);
            stepped.map_err(|cause| cause.about(&loaded.label))?;
        }
    }
    if let Some(note) = &task.job.note {
        session.tell(Event::Note { text: format!("running with {note}") });
    }
    let stepped = history.step(session.engine, experiment, &mut loaded, &task);
    let outputs = stepped.map_err(|cause| cause.about(&loaded.label))?.0.outputs;
    task = history.fed(experiment, &task)?;
    if let Some(usage) = outputs.usage
        && usage.lost > 0
    {
        session.tell(Event::Note { text: format!("{spec} lost {} rows for want of room", usage.lost) });
    }
    if loaded.variant.file.is_some() {
        for (name, [x, y]) in outputs.unwritten() {
            let text = format!(
                "{spec} leaves some of `{name}` unwritten, first at ({x}, {y}); those values mean nothing"
            );
            session.tell(Event::Note { text });
        }
    }
    let view = view::render(&experiment.definition.view(0, &task.job, &outputs, &outputs)?).to_png()?;
    let arrays =
        task.job.all_inputs().chain(&outputs.arrays).map(|(name, array)| (name.clone(), Arc::clone(array)));
    Ok(Reply::Run {
        arrays: Arrays(arrays.collect()),
        outputs: outputs.arrays.keys().cloned().collect(),
        view: BASE64_STANDARD.encode(view),
    })
}

fn live(session: &mut Session, experiment: &Arc<Experiment>) -> Result<Reply> {
    let Request { setup, options, .. } = session.request;
    let specs = if setup.variants.is_empty() { &experiment.race } else { &setup.variants };
    let footage = session.footage(experiment)?;
    let workload = footage.workload();
    let mut source = workload.open(Size::HD)?;
    let mut race = LiveRace::new(session.engine, Arc::clone(experiment));
    race.line_up(session.engine, specs, true);
    let picks = match options.frames {
        Some(FrameRange::Span { first, last, count }) => {
            Picks::spread([first, last], count.unwrap_or(usize::MAX))
        }
        Some(FrameRange::All) => Picks::Run([0, usize::MAX]),
        None => Picks::Run([setup.frame, usize::MAX]),
    };
    let [_, last] = picks.ends();
    let mut frames = 0;
    for index in picks.iter() {
        let frame = match source.frame(index) {
            Ok(frame) => Arc::new(frame),
            // A video's length may be known only once it has been read past.
            Err(_) if frames > 0 && source.count().is_some_and(|count| index >= count) => break,
            Err(cause) => return Err(cause),
        };
        race.reload(session.engine);
        let wishes = Wishes { accept: options.accept, is_thorough: index == last, ..Wishes::default() };
        let snapshot = race.round(session.engine, &frame, workload.task(&frame)?, wishes)?;
        let mut arrays = Arrays::default();
        let mut failures = BTreeMap::new();
        let mut stale = BTreeMap::from_iter(snapshot.reference.stale.map(|why| (REFERENCE.to_owned(), why)));
        for state in snapshot.variants {
            stale.extend(state.stale.map(|why| (state.label.clone(), why)));
            match state.ran {
                Ok(ran) if options.previews => {
                    let labelled = |(name, array)| (format!("{}/{name}", state.label), array);
                    arrays.0.extend(ran.outputs.arrays.into_iter().map(labelled));
                }
                Ok(_) => {}
                Err(cause) => _ = failures.insert(state.label, cause.to_string()),
            }
        }
        frames += 1;
        let round =
            Event::Round { frame: index, results: snapshot.results.to_vec(), failures, stale, arrays };
        if (session.events)(round).is_break() {
            break;
        }
    }
    Ok(Reply::Live { frames })
}

fn survey(Session { engine, .. }: &mut Session, experiments: &[Arc<Experiment>]) -> Survey {
    let mut lacks = |experiment: &Experiment| {
        let variants = experiment.variants.iter();
        let reasons = variants
            .filter_map(|variant| Some((variant.name.clone(), engine.why_unavailable(experiment, variant)?)));
        reasons.collect()
    };
    let unavailable =
        experiments.iter().map(|experiment| (experiment.name.clone(), lacks(experiment))).collect();
    Survey { machine: Machine::of(engine), unavailable }
}

//! One request on several machines at once. A machine's fault costs only its own answer.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{RecvTimeoutError, sync_channel};
use std::time::Duration;

use parking_lot::Mutex;

use super::gather::Gathered;
use super::link::{Link, PATIENCE};
use super::parcel::{self, Parcel};
use super::place::{Place, this_computer};
use super::wire::Order;
use crate::data::{FrameRange, Size};
use crate::engine::results::Report;
use crate::error::{Error, Result, contain, failed, invalid};
use crate::experiments::Registry;
use crate::report::change::Change;
use crate::report::command;
use crate::service::revision::Revision;
use crate::service::{Action, Answered, Event, Events, Reply, Request, Ruling, actions, gate};
use crate::source::{Reader, Source};
use crate::variant::{Experiment, VariantSpec};
use crate::{files, scratch};

const MOST_MACHINES: usize = 256;
const POLL: Duration = Duration::from_millis(100);

/// What the threads of the machines share.
struct Fleet {
    patience: Duration,
    is_cancelled: Arc<AtomicBool>,
    /// How many are still being reached or sent their files.
    unready: AtomicUsize,
    /// For each computer, held by whichever of its machines is at work.
    turns: Mutex<HashMap<String, Arc<Mutex<()>>>>,
}

impl Fleet {
    /// Does `prepare` at once, and `work` when the machine has its computer to itself. The local one has no link.
    fn visit<T>(
        &self,
        place: &Place,
        events: Events,
        prepare: &dyn Fn(&mut Link, Events) -> Result<()>,
        work: &dyn Fn(Option<&mut Link>, Events) -> Result<T>,
    ) -> Result<T> {
        // A request is cancelled in good order, and only the wait for a hello is cut short.
        let (is_cancelled, has_answered) = (Arc::clone(&self.is_cancelled), Arc::new(AtomicBool::new(false)));
        let is_working = Arc::clone(&has_answered);
        let is_wanted =
            Box::new(move || is_working.load(Ordering::Relaxed) || !is_cancelled.load(Ordering::Relaxed));
        let reach = || {
            let mut link = Link::open(place, self.patience, is_wanted)?;
            prepare(&mut link, events).map(|()| link)
        };
        let link = contain("the link", || (*place != Place::Local).then(reach).transpose());
        self.unready.fetch_sub(1, Ordering::Relaxed);
        let mut link = link?;
        has_answered.store(true, Ordering::Relaxed);
        let computer = link.as_ref().map_or_else(this_computer, |link| link.computer.clone());
        // Sending takes this computer's cores too.
        while computer == this_computer() && self.unready.load(Ordering::Relaxed) > 0 {
            std::thread::sleep(POLL / 10);
        }
        let turn = Arc::clone(self.turns.lock().entry(computer).or_default());
        let _turn = turn.lock();
        if self.is_cancelled.load(Ordering::Relaxed) {
            return Err(failed!("it was cancelled"));
        }
        contain("the link", || work(link.as_mut(), events))
    }
}

/// Returns each machine's name and outcome, in their order.
fn on_each<T: Send>(
    Request { on, patience, .. }: &Request,
    events: Events,
    prepare: impl Fn(&mut Link, Events) -> Result<()> + Sync,
    work: impl Fn(Option<&mut Link>, Events) -> Result<T> + Sync,
) -> Result<Vec<(String, Result<T>)>> {
    let places = on.iter().map(|text| text.parse()).collect::<Result<Vec<Place>>>()?;
    if places.len() > MOST_MACHINES {
        return Err(invalid!("a race may have {MOST_MACHINES} machines"));
    }
    let name = |index: usize| match on[..index].iter().filter(|earlier| **earlier == on[index]).count() {
        0 => on[index].clone(),
        earlier => format!("{} #{}", on[index], earlier + 1),
    };
    let patience = patience.map_or(Ok(PATIENCE), Duration::try_from_secs_f64);
    let fleet = Fleet {
        patience: patience.map_err(|_| invalid!("`patience` is a number of seconds"))?,
        is_cancelled: Arc::default(),
        unready: places.len().into(),
        turns: Mutex::default(),
    };
    let (sender, news) = sync_channel(4 * places.len());
    std::thread::scope(|scope| {
        let start = |(index, place)| {
            let (fleet, sender, prepare, work) = (&fleet, sender.clone(), &prepare, &work);
            scope.spawn(move || {
                let tell = &mut |event| match sender.send((index, event)).is_ok()
                    && !fleet.is_cancelled.load(Ordering::Relaxed)
                {
                    true => ControlFlow::Continue(()),
                    false => ControlFlow::Break(()),
                };
                fleet.visit(place, tell, prepare, work)
            })
        };
        let threads: Vec<_> = places.iter().enumerate().map(start).collect();
        drop(sender);
        let (mut shares, mut doing) = (vec![0.0; places.len()], "connecting".to_owned());
        loop {
            let mut told = None;
            match news.recv_timeout(POLL) {
                Ok((index, Event::Progress { share, doing: own })) => {
                    (shares[index], doing) = (share, format!("{}: {own}", name(index)));
                }
                Ok((index, Event::Note { text })) => {
                    told = Some(Event::Note { text: format!("{}: {text}", name(index)) })
                }
                Err(RecvTimeoutError::Disconnected) => break,
                _ => {}
            }
            let each = shares
                .iter()
                .zip(&threads)
                .map(|(&share, thread)| if thread.is_finished() { 1.0 } else { share });
            let share = each.sum::<f32>() / shares.len() as f32;
            if events(told.unwrap_or(Event::Progress { share, doing: doing.clone() })).is_break() {
                fleet.is_cancelled.store(true, Ordering::Relaxed);
            }
        }
        let outcomes = threads
            .into_iter()
            .map(|thread| thread.join().unwrap_or_else(|_| Err(failed!("its link broke down"))));
        Ok((0..).map(name).zip(outcomes).collect())
    })
}

/// Has each of a request's machines examine itself. `here` does that for the local one.
pub fn examine(
    request: &Request,
    events: Events,
    here: fn() -> Result<serde_json::Value>,
) -> Result<Vec<(String, Result<serde_json::Value>)>> {
    on_each(
        request,
        events,
        |_, _| Ok(()),
        |link, _| link.map_or_else(here, |link| link.order(&Order::Doctor)),
    )
}

/// Carries out a request on the machines of its `on`.
pub fn run(registry: &Registry, asked: &Request, events: Events) -> Result<Reply> {
    use Action::{Bench, Gate, Live, Run, Tune};
    asked.on.iter().try_for_each(|text| text.parse::<Place>().map(drop))?;
    if matches!(asked.action, Live | Run) {
        return Err(invalid!("`live` and `run` take no other machine"));
    }
    let experiments = actions::experiments_for(asked, registry)?;
    actions::vet(asked)?;
    let mut request = asked.clone();
    let has_several = request.on.len() > 1;
    // A variant for one machine's device should not cost the other variants their races elsewhere.
    request.skips_mistakes = has_several && request.action == Bench;
    request.options.lenient |= request.skips_mistakes;
    let has_no_size = request.setup.inputs.is_empty()
        && request.arrays.is_empty()
        && matches!(request.setup.source, Source::Scene(_));
    if has_several && has_no_size && matches!(request.action, Bench | Gate | Tune) {
        // Or a machine with a software adapter would draw a smaller scene than the others.
        request.setup.size.get_or_insert(Size::FULL_HD);
    }
    let _frames = film(&mut request)?;
    let local = Request { on: Vec::new(), ..request.clone() };

    let mut code = parcel::code_of(&experiments, &request.setup.variants);
    for path in request.send.iter().chain(&request.share) {
        path.metadata().map_err(|cause| Error::reading(path, cause))?;
        code.add_all(path);
    }
    let mut manifests: Vec<_> = experiments.iter().filter_map(|experiment| experiment.file.clone()).collect();
    let mut revision = None;
    if let (Gate, [experiment], [old, new]) = (request.action, &experiments[..], &request.setup.variants[..])
        && let Some(name) = old.strip_prefix("git:")
    {
        let revision = revision.insert(Revision::check_out(name, experiment, new, &request.share)?);
        let mut own = Gathered::default();
        own.add_variant(experiment, new);
        own.files.extend(
            experiment.variant(VariantSpec::parse(new).base).iter().flat_map(|variant| variant.files()),
        );
        if let Some(why) = revision.why_incomplete(own.files.iter().map(|file| files::real_path(file))) {
            return Ok(Reply::Gate(gate::not_judged(new, why)));
        }
        manifests.extend(add_the_old_tree(&mut code, revision, experiment, new));
        request.old_tree = Some([revision.relocation.from.clone(), revision.relocation.to.clone()]);
    }
    let mut parcel = Parcel::default();
    parcel.fill(code.files.into_iter().chain(parcel::data_of(&request.setup)?), &manifests)?;
    parcel.folders.extend(revision.iter().filter_map(|revision| revision.relocation.moved(Path::new("."))));
    parcel.is_trusted = registry.allow_native;

    let work = |link: Option<&mut Link>, events: Events| match link {
        Some(link) => link.request("request", &parcel::request_under(&link.root, &request), events),
        None => crate::service::run(registry, &local, events),
    };
    let outcomes = on_each(&request, events, |link, events| parcel.deliver(link, events), work)?;
    let answers: Vec<_> = outcomes.into_iter().map(|(machine, reply)| Answered { machine, reply }).collect();
    for Answered { machine, .. } in answers.iter().filter(|answer| answer.may_lack_a_file()) {
        let text = format!(
            "{machine} has only the files that were seen to be needed; if it lacks one, add --send PATH"
        );
        let _ = events(Event::Note { text });
    }
    Ok(joined(asked, &experiments, answers))
}

/// A camera is here, so its frames are saved for every machine to get the same. They last as long as the folder.
fn film(Request { setup, options, .. }: &mut Request) -> Result<Option<scratch::Folder>> {
    if !matches!(setup.source, Source::Camera(_)) {
        return Ok(None);
    }
    let [first, last] = match options.frames {
        Some(FrameRange::Span { first, last, .. }) => [first, last],
        Some(FrameRange::All) => {
            return Err(invalid!("a camera has no end, so name its frames, as in --frames 0..59"));
        }
        None => [setup.frame; 2],
    };
    let (folder, mut camera) = (scratch::Folder::new()?, Reader::open(&setup.source, setup.size)?);
    let pictures = (0..=last).map(|index| camera.frame(index).and_then(|frame| frame.picture.to_png()));
    for (index, picture) in pictures.enumerate() {
        files::write(&folder.path().join(format!("{index}.png")), &picture?)?;
    }
    setup.source = Source::Path(folder.path().into());
    options.frames.get_or_insert(FrameRange::one(first));
    Ok(Some(folder))
}

/// Adds the old version of each file, and whatever else the old variant reads. Returns the old manifest.
fn add_the_old_tree(
    code: &mut Gathered,
    revision: &Revision,
    experiment: &Experiment,
    new: &str,
) -> Option<std::path::PathBuf> {
    let old = |path: &Path| revision.relocation.moved(path);
    let manifest = experiment.file.as_deref().and_then(old).filter(|manifest| manifest.is_file());
    let counterparts: Vec<_> = code.files.iter().filter_map(|file| old(file)).collect();
    manifest.iter().for_each(|manifest| code.add_manifest(manifest, true));
    let spec = VariantSpec::parse(new);
    spec.file().and_then(old).iter().for_each(|file| code.add_kernel(file, &spec.options, &[]));
    counterparts.iter().for_each(|file| code.add_kernel(file, &[], &[]));
    manifest
}

/// A benchmark and a gate have one reply for all machines.
fn joined(request: &Request, experiments: &[Arc<Experiment>], mut answers: Vec<Answered>) -> Reply {
    let flags: String =
        request.on.iter().map(|place| format!(" {}", command::quoted(&format!("--on={place}")))).collect();
    for report in answers.iter_mut().filter_map(|answer| answer.reply.as_mut().ok()?.report_mut()) {
        // What the far end wrote is never offered to the user to run.
        for race in &mut report.races {
            (race.command, race.directory) = Default::default();
            let experiment = experiments.iter().find(|known| known.name == race.experiment);
            if let Some(experiment) = experiment.filter(|_| request.arrays.is_empty()) {
                command::record(std::slice::from_mut(race), experiment, &request.setup, &request.options);
                if request.action == Action::Gate {
                    race.command = gate::command_line(request, experiment);
                }
                race.command += &flags;
            }
        }
    }
    match request.action {
        Action::Bench => Reply::Bench(Answered::report(&mut answers)),
        Action::Gate => {
            let verdicts = answers.iter().map(|Answered { machine, reply }| match reply {
                Ok(Reply::Gate(Ruling { change, sentence, .. })) => {
                    (change.clone(), format!("On {machine}: {sentence}"))
                }
                Ok(_) => (
                    Change::NotJudged(format!("{machine} gave no verdict")),
                    format!("On {machine}: NO ANSWER."),
                ),
                Err(cause) => {
                    (Change::NotJudged(format!("{machine}: {cause}")), format!("On {machine}: NO ANSWER."))
                }
            });
            let (changes, sentences): (Vec<_>, Vec<_>) = verdicts.unzip();
            let change = changes.into_iter().fold(Change::NoWorse, Change::or_worse);
            let gist = match change {
                _ if sentences.len() == 1 => "",
                Change::NoWorse => "PASS on every machine. ",
                Change::NotJudged(_) => "CANNOT TELL for some machine. ",
                Change::Worse(_) => "FAIL. ",
            };
            let sentence = format!("{gist}{}", sentences.join(" "));
            Reply::Gate(Ruling { change, sentence, report: Answered::report(&mut answers) })
        }
        _ => Reply::Machines(answers),
    }
}

impl Answered {
    /// Whether a kernel broke down there for what may be a missing file.
    fn may_lack_a_file(&self) -> bool {
        let said = serde_json::json!(self.reply).to_string();
        let signs = ["No such file", "No module named", "NoneType", "cannot open", "include directive"];
        self.machine != "local"
            && !said.contains("cannot run `")
            && signs.iter().any(|sign| said.contains(sign))
    }

    /// The races of all machines, as one result.
    pub fn report(answers: &mut [Self]) -> Report {
        Report::across(answers.iter_mut().map(|Self { machine, reply }| {
            let report =
                reply.as_mut().map_err(|cause| cause.clone()).map(|reply| reply.report_mut().cloned());
            (
                machine.clone(),
                report.and_then(|report| report.ok_or_else(|| failed!("it answered another question"))),
            )
        }))
    }
}

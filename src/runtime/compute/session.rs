//! The phases of an OpenCL or CUDA variant, in its worker.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::time::Instant;

use super::choice::choose;
use super::code::Opening;
use super::constants::Filling;
use super::plan::Plan;
use super::program::Program;
use super::{Compilation, Driver, Memory, Picture, Signature};
use crate::cpu;
use crate::data::POISON;
use crate::error::{Error, Result, failed, invalid, unavailable};
use crate::measure::milliseconds;
use crate::runtime::launch::{CText, Count, pass_names};
use crate::runtime::worker::protocol::{Constants, Device, Reply, Written};
use crate::runtime::worker::{GUARD_BYTES, Layout, Mapped, Served, Slot};
use crate::runtime::{Batch, Launch, Survey, Translation};

/// More than any GPU's cache.
const EVICTION_BYTES: usize = 128 << 20;

/// A plan with its launches ready.
struct Attempt<D: Driver> {
    plan: Plan,
    /// Where each of the plan's memories is in the session's.
    places: Vec<usize>,
    /// Where each file's module is in the session's.
    modules: Vec<usize>,
    /// One for each step that has any threads.
    calls: Vec<Option<D::Call>>,
}

/// Its fields are dropped in an order in which none outlives what it needs.
pub struct Session<D: Driver> {
    /// The first; then, if a list outgrew it, the second.
    attempts: Vec<Attempt<D>>,
    /// How many of those the inputs need. Unknown for a list, until a call has counted its rows.
    needed: Option<usize>,
    memory: Vec<(Memory, D::Allocation)>,
    /// Memory that is zeroed to evict the caches.
    ballast: Option<D::Allocation>,
    modules: Vec<(Compilation, D::Module)>,
    probes: Vec<(Compilation, Vec<u8>)>,
    driver: D,
    is_cpu: bool,
    program: Program,
    constants: BTreeMap<String, f64>,
}

/// The poison pattern, as it lies from `start` on.
fn poison(start: usize, bytes: usize) -> Vec<u8> {
    POISON.to_ne_bytes().repeat(bytes / 4 + 2)[start % 4..][..bytes].into()
}

/// Its guard zones stay as they are.
fn zero_memory<D: Driver>(driver: &mut D, (memory, allocation): &mut (Memory, D::Allocation)) -> Result<()> {
    match memory.picture {
        None => driver.zero(allocation, GUARD_BYTES, memory.bytes),
        Some(_) => driver.write(allocation, 0, &vec![0; memory.bytes]),
    }
}

/// The bytes of a row and of a pixel in an array, and of a pixel in its image.
fn pitches(slot: &Slot, picture: &Picture) -> [usize; 3] {
    let element = slot.dtype.size();
    let row = if slot.shape.len() > 1 { slot.stride * element } else { picture.width * element };
    [row, slot.shape.iter().skip(2).product::<usize>() * element, picture.texel.channels * element]
}

/// An array as its image has it: with dense rows, and a fourth channel after three.
fn as_texels<'a>(bytes: &'a [u8], slot: &Slot, picture: &Picture) -> Cow<'a, [u8]> {
    let [row, pixel, texel] = pitches(slot, picture);
    if row == picture.row_bytes() && pixel == texel {
        return bytes.into();
    }
    let mut texels = vec![0; picture.height * picture.row_bytes()];
    for (to, from) in texels.chunks_exact_mut(picture.row_bytes()).zip(bytes.chunks(row)) {
        if pixel == texel {
            to.copy_from_slice(&from[..to.len()]);
        } else {
            to.chunks_exact_mut(texel)
                .zip(from.chunks_exact(pixel))
                .for_each(|(to, from)| to[..pixel].copy_from_slice(from));
        }
    }
    texels.into()
}

impl<D: Driver> Session<D> {
    /// Compiles each file, unless it has been compiled this way before. Returns each one's module.
    fn compile(&mut self, taken: &Program) -> Result<Vec<usize>> {
        let compile = |file| {
            let source = self.program.compilation(taken, file, &self.constants)?;
            let index =
                self.modules.iter().position(|(known, _)| *known == source).unwrap_or(self.modules.len());
            if index == self.modules.len() {
                let module = self.driver.compile(&source)?;
                self.modules.push((source, module));
            }
            Ok(index)
        };
        (0..self.program.files.len()).map(compile).collect()
    }

    fn taken(&mut self) -> Result<Program> {
        self.program.taken(&D::DIALECT, &self.constants, |probe| {
            if let Some((_, symbols)) = self.probes.iter().find(|(known, _)| *known == probe) {
                return Ok(symbols.clone());
            }
            let symbols = D::symbols(Some(&self.driver), &probe)?;
            self.probes.push((probe, symbols.clone()));
            Ok(symbols)
        })
    }

    /// The compiler knows what the preprocessor made of them, and only the text knows their lines.
    fn kernels(&self, text: &CText, module: usize) -> Vec<Signature> {
        let written = Signature::all_in(text);
        let Some(mut compiled) = self.driver.signatures(&self.modules[module].1) else { return written };
        for kernel in &mut compiled {
            kernel.place =
                written.iter().find(|known| known.name == kernel.name).and_then(|known| known.place.clone());
        }
        compiled
    }

    fn attempt(&mut self, layout: &Layout, constants: &BTreeMap<String, f64>) -> Result<Attempt<D>> {
        let taken = self.taken()?;
        let modules = self.compile(&taken)?;
        let kernels: Vec<_> =
            taken.files.iter().zip(&modules).map(|(text, &module)| self.kernels(text, module)).collect();
        let mut plan = Plan::new(&D::DIALECT, &taken, &kernels, layout, constants)?;
        for memory in plan.memory.iter_mut().filter(|memory| self.is_cpu && memory.picture.is_none()) {
            if layout.inputs.iter().any(|slot| slot.name == memory.name) {
                memory.fence = layout.fence;
            }
        }
        let mut places = Vec::new();
        for memory in &plan.memory {
            let known = self.memory.iter().position(|(known, _)| known == memory);
            places.push(known.unwrap_or(self.memory.len()));
            if known.is_none() {
                let refuse = |cause| unavailable!("the device cannot hold `{}`: {cause}", memory.name);
                let allocation = self.driver.allocate(memory).map_err(refuse)?;
                self.memory.push((memory.clone(), allocation));
                self.poison_memory(self.memory.len() - 1)?;
            }
        }
        let memory: Vec<_> = places.iter().map(|&place| &self.memory[place].1).collect();
        let calls = plan.steps.iter().map(|step| {
            let bind = || self.driver.bind(&self.modules[modules[step.file]].1, step, &memory);
            (!step.grid.threads.contains(&0)).then(bind).transpose().map_err(|cause| match cause {
                Error::Unavailable(_) => cause,
                _ => invalid!("{}: {cause}", step.place),
            })
        });
        Ok(Attempt { calls: calls.collect::<Result<_>>()?, plan, places, modules })
    }

    fn poison_memory(&mut self, place: usize) -> Result<()> {
        let (memory, allocation) = &mut self.memory[place];
        let bytes = memory.bytes + 2 * memory.guard();
        self.driver.write(allocation, 0, &if memory.padding > 0 { vec![0; bytes] } else { poison(0, bytes) })
    }

    fn start(&mut self, attempt: usize) -> Result<()> {
        (0..self.attempts[attempt].calls.len()).try_for_each(|pass| self.start_pass(attempt, pass))
    }

    /// The first pass does the clearing.
    fn start_pass(&mut self, attempt: usize, pass: usize) -> Result<()> {
        let Attempt { plan, places, calls, .. } = &self.attempts[attempt];
        for &index in if pass == 0 { &plan.cleared[..] } else { &[] } {
            zero_memory(&mut self.driver, &mut self.memory[places[index]])?;
        }
        match &calls[pass] {
            Some(call) => self.driver.start(call),
            None => Ok(()),
        }
    }

    fn read_counter(&mut self, attempt: usize) -> Result<Count> {
        let Attempt { plan, places, .. } = &self.attempts[attempt];
        let mut words = [0u32; 2];
        if let Some(counter) = plan.counter {
            let (_, allocation) = &self.memory[places[counter]];
            self.driver.read(allocation, GUARD_BYTES, bytemuck::cast_slice_mut(&mut words))?;
        }
        Ok(Count { rows: words[0] as usize, lost: words[1] as usize })
    }

    /// Starts one call. The first on new inputs runs again with more room if its list overflows.
    fn call(&mut self, layout: &Layout) -> Result<()> {
        if let Some(needed) = self.needed {
            return (0..needed).try_for_each(|attempt| self.start(attempt));
        }
        self.start(0)?;
        let count = self.read_counter(0)?;
        let has_overflowed = count.rows > self.attempts[0].plan.capacity;
        self.needed = Some(1 + usize::from(has_overflowed));
        if !has_overflowed {
            return Ok(());
        }
        let most = layout.outputs.iter().find(|slot| slot.is_list).map_or(0, |list| list.shape[0]);
        let capacity = count.capacity_to_grow_to(most)?;
        if self.attempts.get(1).is_none_or(|grown| grown.plan.capacity < count.rows) {
            let mut constants = self.constants.clone();
            constants.insert("capacity".into(), capacity as f64);
            self.attempts.truncate(1);
            self.memory.truncate(self.attempts[0].places.len());
            let grown = self.attempt(layout, &constants)?;
            self.attempts.push(grown);
        }
        self.start(1)
    }

    fn evict_caches(&mut self) -> Result<()> {
        if self.is_cpu {
            cpu::evict_caches();
            return Ok(());
        }
        let memory = Memory::buffer("", EVICTION_BYTES);
        let ballast = self.ballast.take().map_or_else(|| self.driver.allocate(&memory), Ok)?;
        self.driver.zero(self.ballast.insert(ballast), GUARD_BYTES, EVICTION_BYTES)
    }

    /// Compiles and binds it with no device.
    fn rehearse(program: &Program, layout: &Layout, constants: &BTreeMap<String, f64>) -> Result<()> {
        let taken = program.taken(&D::DIALECT, constants, |probe| D::symbols(None, &probe))?;
        for file in 0..program.files.len() {
            D::symbols(None, &program.compilation(&taken, file, constants)?)?;
        }
        let kernels: Vec<_> = taken.files.iter().map(Signature::all_in).collect();
        Plan::new(&D::DIALECT, &taken, &kernels, layout, constants).map(drop)
    }
}

impl<D: Driver> Served for Session<D> {
    type Code = Opening;
    type About = Device;

    fn survey() -> Result<Survey> {
        D::survey()
    }

    fn open(opening: Opening) -> Result<(Self, Device)> {
        let mut devices = D::devices().map_err(|missing| {
            let Some((layout, constants)) = &opening.trial else { return missing };
            match Self::rehearse(&opening.program, layout, constants) {
                Ok(()) => unavailable!("it compiles, but {missing}"),
                Err(mistake @ Error::Invalid(_)) => mistake,
                _ => missing,
            }
        })?;
        let index = choose(&devices, opening.program.device.as_deref(), &opening.gpu)?;
        let session = Self {
            attempts: Vec::new(),
            needed: None,
            memory: Vec::new(),
            ballast: None,
            modules: Vec::new(),
            probes: Vec::new(),
            driver: D::open(index)?,
            is_cpu: devices[index].is_cpu,
            program: opening.program,
            constants: BTreeMap::new(),
        };
        Ok((session, devices.swap_remove(index)))
    }

    fn prepare(&mut self, arrays: &mut Mapped, constants: Constants) -> Result<()> {
        self.attempts.clear();
        self.memory.clear();
        self.constants = constants.values;
        self.attempts = vec![self.attempt(&arrays.layout, &self.constants.clone())?];
        self.upload(arrays)
    }

    fn poison(&mut self, Mapped { layout, .. }: &Mapped) -> Result<()> {
        for place in 0..self.memory.len() {
            if layout.inputs.iter().all(|slot| slot.name != self.memory[place].0.name) {
                self.poison_memory(place)?;
            }
        }
        self.driver.finish().map(drop)
    }

    fn zero(&mut self, Mapped { layout, .. }: &Mapped) -> Result<()> {
        for memory in &mut self.memory {
            if layout.inputs.iter().all(|slot| slot.name != memory.0.name) {
                zero_memory(&mut self.driver, memory)?;
            }
        }
        self.driver.finish().map(drop)
    }

    fn upload(&mut self, Mapped { layout, memory: shared }: &mut Mapped) -> Result<()> {
        self.needed = self.attempts.first().and_then(|first| first.plan.counter.is_none().then_some(1));
        for (memory, allocation) in &mut self.memory {
            let Some(slot) = layout.inputs.iter().find(|slot| slot.name == memory.name) else { continue };
            let bytes = &shared[slot.rows(slot.shape[0])];
            let bytes = memory.picture.map_or(bytes.into(), |picture| as_texels(bytes, slot, &picture));
            self.driver.write(allocation, memory.guard(), &bytes)?;
        }
        for Attempt { plan, modules, .. } in self.attempts.iter().take(1) {
            for ((file, name), filling) in &plan.fillings {
                let bytes = match filling {
                    Filling::Bytes(bytes) => &bytes[..],
                    Filling::Input(input) => {
                        let slot = layout.inputs.iter().find(|slot| slot.name == *input);
                        slot.map_or(&[][..], |slot| &shared[slot.rows(slot.shape[0])])
                    }
                };
                self.driver.fill(&self.modules[modules[*file]].1, name, bytes)?;
            }
        }
        self.driver.finish().map(drop)
    }

    fn run(&mut self, Mapped { layout, .. }: &mut Mapped, batch: Batch) -> Result<Reply> {
        (0..batch.warm_ups).try_for_each(|_| self.call(layout))?;
        self.driver.finish()?;
        if batch.cold {
            self.evict_caches()?;
            self.driver.finish()?;
        }
        let start = Instant::now();
        (0..batch.calls).try_for_each(|_| self.call(layout))?;
        let device_ms = self.driver.finish()?;
        Ok(Reply { launch: Launch { wall_ms: milliseconds(start.elapsed()), device_ms }, ..Reply::default() })
    }

    fn pass_names(&self) -> Vec<String> {
        let steps = self.attempts.iter().take(1).flat_map(|attempt| &attempt.plan.steps);
        let passes = steps.map(|step| (&self.program.files[step.file].main().path[..], &step.entry[..]));
        pass_names(&passes.collect::<Vec<_>>())
    }

    fn run_passes(&mut self) -> Result<Vec<Launch>> {
        self.driver.finish()?;
        Launch::of_passes(self.needed.unwrap_or(1), self.attempts[0].calls.len(), |attempt, pass| {
            let start = Instant::now();
            self.start_pass(attempt, pass)?;
            let device_ms = self.driver.finish()?;
            Ok(Launch { wall_ms: milliseconds(start.elapsed()), device_ms })
        })
    }

    fn translate(Opening { program, trial, gpu }: Opening) -> Result<Translation> {
        let constants = &trial.map(|(_, constants)| constants).unwrap_or_default();
        let chosen = D::devices().and_then(|devices| choose(&devices, program.device.as_deref(), &gpu));
        let driver = chosen.ok().map(D::open).transpose()?;
        let taken = program.taken(&D::DIALECT, constants, |probe| D::symbols(driver.as_ref(), &probe))?;
        let files = 0..program.files.len();
        let sources = files.map(|file| program.compilation(&taken, file, constants));
        D::translate(driver.as_ref(), &sources.collect::<Result<Vec<_>>>()?)
    }

    fn download(&mut self, Mapped { layout, memory: shared }: &mut Mapped) -> Result<Written> {
        let needed = self.needed.unwrap_or(1);
        let count = self.read_counter(needed - 1)?;
        let Attempt { plan, places, .. } = &self.attempts[needed - 1];
        let mut written = Written::default();
        for slot in &layout.outputs {
            if slot.is_list {
                count.require_room(plan.capacity)?;
            }
            let rows = if slot.is_list { count.rows } else { slot.shape[0] };
            let bytes = &mut shared[slot.rows(rows)];
            let found =
                places.iter().map(|&place| &self.memory[place]).find(|(memory, _)| memory.name == slot.name);
            let (memory, allocation) = found.ok_or_else(|| failed!("`{}` has no memory", slot.name))?;
            match memory.picture.map(|picture| pitches(slot, &picture)) {
                Some([_, pixel, texel]) if pixel != texel => {
                    let mut texels = vec![0; memory.bytes];
                    self.driver.read(allocation, 0, &mut texels)?;
                    for (to, from) in bytes.chunks_exact_mut(pixel).zip(texels.chunks_exact(texel)) {
                        to.copy_from_slice(&from[..pixel]);
                    }
                }
                _ => self.driver.read(allocation, memory.guard(), bytes)?,
            }
            written.rows.push(rows);
            if slot.is_list {
                written.list = Some(count.usage(bytes.len(), memory.bytes, needed));
            }
        }
        Ok(written)
    }

    fn inspect(&mut self, Mapped { layout, memory: shared }: &Mapped) -> Result<()> {
        let exposed = self.attempts.first().map_or(&[][..], |first| &first.plan.exposed);
        for (place, (memory, allocation)) in
            self.memory.iter().enumerate().filter(|(_, (memory, _))| memory.picture.is_none())
        {
            let mut holds = |at: usize, want: &[u8]| {
                let mut got = vec![0; want.len()];
                self.driver.read(allocation, at, &mut got).map(|()| got == want)
            };
            let has_poison = memory.guard() > 0 && memory.padding == 0;
            for at in [0, GUARD_BYTES + memory.bytes] {
                if has_poison && !holds(at, &poison(at, GUARD_BYTES))? {
                    return Err(failed!("it wrote outside `{}`", memory.name));
                }
            }
            let input =
                layout.inputs.iter().find(|slot| slot.name == memory.name && exposed.contains(&place));
            if let Some(slot) = input
                && !holds(memory.guard(), &shared[slot.rows(slot.shape[0])])?
            {
                return Err(failed!("it wrote to its input `{}`", slot.name));
            }
        }
        Ok(())
    }
}

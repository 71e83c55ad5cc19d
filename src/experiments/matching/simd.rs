//! The tuned matching. Each pair is compared once, into a bit; the bits give the exact length of
//! the list, so it never has to grow or be merged. A set costs in proportion to its points.

use super::POINTS;
use super::sets::{Pair, Point, Sets, list};
use crate::cpu::{Cpu, Portable, with_isa};
use crate::data::{Job, Outputs};
use crate::error::Result;
use crate::runtime::rust::Kernel;

/// The candidates that are compared at once.
pub const LANES: usize = 32;
/// Magnitudes below this are compared in sixteen bits. Those of a picture always are.
pub const NARROW: u32 = 1 << 15;

/// Candidates with the tolerances added, so that each test is a subtraction and an unsigned comparison.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(32))]
pub struct Candidates {
    pub magnitudes: [u16; LANES],
    pub angles: [u8; LANES],
}

/// How far a candidate may be from a probe on one side, and the width of both sides together.
#[derive(Clone, Copy)]
pub struct Window {
    pub angle: u8,
    pub angle_span: u8,
    pub magnitude: u16,
    pub magnitude_span: u16,
}

pub trait Vectors: Copy {
    /// The candidates from `first` on, and whether all their magnitudes are narrow.
    #[inline(always)]
    fn gather(self, points: &[Point; POINTS], first: usize, window: Window) -> (Candidates, bool) {
        let mut candidates = Candidates { magnitudes: [0; LANES], angles: [0; LANES] };
        let mut all = 0;
        for (lane, &[angle, magnitude]) in points[first..].iter().take(LANES).enumerate() {
            candidates.angles[lane] = (angle as u8).wrapping_add(window.angle);
            candidates.magnitudes[lane] = (magnitude as u16).wrapping_add(window.magnitude);
            all |= magnitude;
        }
        (candidates, all < NARROW)
    }

    /// A bit for each candidate that is too far from the probe.
    fn misses(self, candidates: &Candidates, probe: &Point, window: Window) -> u32;
}

impl Vectors for Portable {
    #[inline(always)]
    fn misses(self, candidates: &Candidates, &[angle, magnitude]: &Point, window: Window) -> u32 {
        gather_bits::<LANES>(std::array::from_fn(|lane| {
            (candidates.angles[lane].wrapping_sub(angle as u8) > window.angle_span)
                | (candidates.magnitudes[lane].wrapping_sub(magnitude as u16) > window.magnitude_span)
        })) as u32
    }
}

/// The multiplication moves the low bit of each of eight bytes into the top byte.
#[inline(always)]
fn gather_bits<const COUNT: usize>(flags: [bool; COUNT]) -> u64 {
    let bytes = flags.map(u8::from);
    let eights = bytes
        .as_chunks()
        .0
        .iter()
        .map(|&eight| u64::from_le_bytes(eight).wrapping_mul(0x0102_0408_1020_4080) >> 56);
    eights.enumerate().fold(0, |bits, (index, eight)| bits | (eight << (8 * index)))
}

/// A set is given this many entries, so that a byte can index them with no check.
const ROOM: usize = 256;

/// One probe's matches: a bit for each candidate.
#[derive(Clone, Copy, Default)]
struct Matches {
    candidates: u64,
    /// The set in the low half, and the probe in the high.
    place: u64,
}

/// The probes with any matches, of a run of sets.
#[derive(Clone, Default)]
struct Found {
    /// It is longer than `probes`, so that one can be written before it is known to count.
    matches: Vec<Matches>,
    probes: usize,
    pairs: usize,
}

#[derive(Clone, Default)]
pub struct Masks(Vec<Found>);

impl Kernel for Masks {
    fn run(&mut self, job: &Job, cpu: &Cpu, outputs: &mut Outputs) -> Result<()> {
        let sets = Sets::of(job)?;
        let runs = cpu.band_count();
        self.0.resize_with(runs, Found::default);
        cpu.bands(&mut self.0, 1, |first, band| {
            for (run, found) in (first..).zip(band) {
                let [start, end] = [run, run + 1].map(|run| run * sets.len() / runs);
                with_isa!(cpu.isa, |simd| found.compare(simd, &sets, start..end));
            }
        });
        let scratch = self.0.iter().map(|found| size_of_val(&found.matches[..])).sum();
        let mut pairs = list(outputs, self.0.iter().map(|found| found.pairs).sum(), scratch)?;
        let with_its_pairs = self.0.iter_mut().map(|found| (pairs.split_off_mut(..found.pairs), found));
        cpu.bands(&mut Vec::from_iter(with_its_pairs), 1, |_, band| {
            for (pairs, found) in band {
                with_isa!(
                    cpu.isa,
                    expand(&mut found.matches[..found.probes], pairs.take().unwrap_or_default())
                );
            }
        });
        Ok(())
    }
}

impl Found {
    #[inline(always)]
    fn compare(&mut self, simd: impl Vectors, sets: &Sets, range: std::ops::Range<usize>) {
        let magnitude = sets.magnitude_tolerance.min(NARROW - 1) as u16;
        let window = Window {
            angle: sets.angle_tolerance as u8,
            angle_span: (2 * sets.angle_tolerance).min(255) as u8,
            magnitude,
            magnitude_span: 2 * magnitude,
        };
        let (mut listed, mut pairs) = (0, 0);
        let counts = sets.probes.1[range.clone()].iter().zip(&sets.candidates.1[range.clone()]);
        for (set, _) in range.zip(counts).filter(|&(_, (&probes, &candidates))| probes.min(candidates) > 0) {
            if self.matches.len() < listed + ROOM {
                self.matches.resize(2 * listed + ROOM, Matches::default());
            }
            let out = &mut self.matches[listed..].as_chunks_mut().0[0];
            let found = compare_set(simd, sets, set, window, out);
            (listed, pairs) = (listed + found.0, pairs + found.1);
        }
        (self.probes, self.pairs) = (listed, pairs);
    }
}

/// Returns how many probes it has written to `out`, and how many pairs those have.
#[inline(always)]
fn compare_set(
    simd: impl Vectors,
    sets: &Sets,
    set: usize,
    window: Window,
    out: &mut [Matches; ROOM],
) -> (usize, usize) {
    let [probes, present] = sets.points(set);
    let points = &sets.candidates.0[set];
    let all_present = (1u64 << present.len()) - 1;
    macro_rules! each_probe {
        (|$probe:ident| $misses:expr) => {{
            let (mut listed, mut pairs) = (0u8, 0);
            let mut place = set as u64;
            for $probe in probes {
                let candidates = all_present & !$misses;
                out[usize::from(listed)] = Matches { candidates, place };
                listed += u8::from(candidates != 0);
                pairs += candidates.count_ones() as usize;
                place += 1 << 32;
            }
            (listed.into(), pairs)
        }};
    }
    if sets.rounds == 0
        && are_narrow(&sets.probes.0[set], probes.len())
        && let (first, true) = simd.gather(points, 0, window)
    {
        if present.len() <= LANES {
            return each_probe!(|probe| u64::from(simd.misses(&first, probe, window)));
        }
        if let (second, true) = simd.gather(points, LANES, window) {
            return each_probe!(|probe| (u64::from(simd.misses(&first, probe, window))
                | u64::from(simd.misses(&second, probe, window)) << LANES));
        }
    }
    let mut wide = [[0; 64]; 2];
    for (lane, &[angle, magnitude]) in points.iter().enumerate() {
        [wide[0][lane], wide[1][lane]] = [angle, magnitude];
    }
    each_probe!(|probe| wide_misses(sets, &wide, *probe))
}

/// Whether the first `count` points have narrow magnitudes. It looks at more of them, in order to have no loop.
#[inline(always)]
fn are_narrow(points: &[Point; POINTS], count: usize) -> bool {
    const FEW: usize = 12;
    let all = |points: &[Point]| points.as_flattened().iter().fold(0, |all, value| all | value);
    (if count <= FEW { all(&points[..FEW]) } else { all(points) }) < NARROW
}

/// For any magnitudes, and for extra rounds, whose multiplications LLVM vectorises well.
#[inline(always)]
fn wide_misses(sets: &Sets, [angles, magnitudes]: &[[u32; 64]; 2], probe: Point) -> u64 {
    let mut turns = angles.map(|angle| angle.wrapping_sub(probe[0]));
    sets.there_and_back(&mut turns);
    gather_bits::<64>(std::array::from_fn(|lane| !sets.is_within(turns[lane], [probe[1], magnitudes[lane]])))
}

/// Each sweep takes one bit from every probe that has any left, with no branch on the data.
#[inline(always)]
fn expand(mut pending: &mut [Matches], mut pairs: &mut [Pair]) {
    while !pending.is_empty()
        && let Some(sweep) = pairs.split_off_mut(..pending.len())
    {
        let mut kept = 0;
        for (index, pair) in sweep.iter_mut().enumerate() {
            let Matches { candidates, place } = pending[index];
            pair[..2].copy_from_slice(&bytemuck::cast::<_, [u32; 2]>(place.to_le()).map(u32::from_le));
            pair[2] = candidates.trailing_zeros();
            let candidates = candidates & (candidates - 1);
            pending[kept] = Matches { candidates, place };
            kept += usize::from(candidates != 0);
        }
        pending = &mut pending[..kept];
    }
}

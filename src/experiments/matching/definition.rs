//! The matching's arrays, its views and its awkward cases.

use std::sync::Arc;

use fastrand::Rng;

use super::sets::{MULTIPLIER, MULTIPLIER_INVERSE, ROUND_KEY, Sets};
use super::tally::PairTally;
use super::{FIXED_SLOTS, POINTS, points};
use crate::compare::Accuracy;
use crate::data::{Array, DType, Frame, Job, OutputSpec, Outputs, Params, Size, Task};
use crate::error::{Result, invalid};
use crate::experiments::awkward::{case, filled, pick};
use crate::variant::{Case, Definition, Promise};
use crate::view::{Layer, Mark, MarkKind, View};

/// As many as the smallest tiles make of the largest frame, with room for partial ones.
const MAX_SETS: usize = 1 << 19;
/// 768 MB of pairs.
const MAX_PAIRS: usize = 1 << 26;
/// More lines than this are a solid colour anyway.
const MAX_MARKS: usize = 20_000;

#[derive(Default)]
pub struct Matching(points::Recent);

/// How the sets lie on the frame.
pub struct Tiles {
    pub side: usize,
    pub columns: usize,
    pub size: Size,
}

impl Tiles {
    /// The user's own sets come from no frame, so they are laid out in a square.
    pub fn of(job: &Job) -> Result<Self> {
        let side = job.params.count("tile");
        if job.context.contains_key("backdrop") {
            return Ok(Self { side, columns: job.size.width.div_ceil(side), size: job.size });
        }
        let columns = (job.input("probe")?.rows().max(1) as f64).sqrt().ceil() as usize;
        let side = side.min(4096 / columns);
        Ok(Self { side, columns, size: Size::new(columns * side, columns * side)? })
    }

    pub fn corner(&self, set: usize) -> [usize; 2] {
        [set % self.columns * self.side, set / self.columns * self.side]
    }
}

impl Definition for Matching {
    fn prepare(&self, frame: &Frame, params: &Params) -> Result<Job> {
        let luma = frame.picture.luma_u8();
        let tile = params.count("tile");
        let probe = self.0.strongest(&frame.previous_luma(), tile);
        let candidate = self.0.strongest(&luma, tile);
        let job = Job::new(frame.size(), params).with("probe", probe.polar).with("probe_count", probe.counts);
        let mut job = job.with("candidate", candidate.polar).with("candidate_count", candidate.counts);
        job.context.extend([
            ("probe places", probe.places),
            ("candidate places", candidate.places),
            ("backdrop", luma),
        ]);
        Ok(job)
    }

    fn admit(&self, job: Job) -> Result<Job> {
        if job.input("probe")?.rows() > MAX_SETS {
            return Err(invalid!("there are more than {MAX_SETS} sets"));
        }
        for name in ["probe", "candidate"] {
            let counts = job.input(&format!("{name}_count"))?.values::<u32>();
            for (set, (points, &count)) in
                job.input(name)?.values::<[[u32; 2]; POINTS]>().iter().zip(counts).enumerate()
            {
                let used = points.get(..count as usize).ok_or_else(|| {
                    invalid!("{name}_count[{set}] is {count}; a set has at most {POINTS} points")
                })?;
                if let Some([angle, _]) = used.iter().find(|[angle, _]| *angle > 255) {
                    return Err(invalid!(
                        "set {set} of `{name}` has the angle {angle}; angles are from 0 to 255"
                    ));
                }
            }
        }
        let sets = Sets { rounds: 0, ..Sets::of(&job)? };
        if sets.len() * POINTS * POINTS > MAX_PAIRS
            && (0..sets.len()).map(|set| sets.count_matches(set)).sum::<usize>() > MAX_PAIRS
        {
            return Err(invalid!(
                "more than {} million pairs match; use larger tiles or tighter tolerances",
                MAX_PAIRS / 1_000_000
            ));
        }
        Ok(job)
    }

    fn outputs(&self, job: &Job) -> Result<Vec<OutputSpec>> {
        let sets = job.input("probe")?.rows();
        let most_rows = Some((sets * POINTS * POINTS).min(MAX_PAIRS));
        Ok(vec![OutputSpec { most_rows, ..OutputSpec::new("pairs", DType::U32, &[sets * FIXED_SLOTS, 3]) }])
    }

    fn constants(&self, _: &Job) -> Vec<(&'static str, f64)> {
        vec![
            ("round_key", ROUND_KEY.into()),
            ("multiplier", MULTIPLIER.into()),
            ("multiplier_inverse", MULTIPLIER_INVERSE.into()),
        ]
    }

    fn compare(&self, job: &Job, got: &Outputs, want: &Outputs, promise: Promise) -> Result<Accuracy> {
        Ok(PairTally::of(job, got, want)?.accuracy(&Tiles::of(job)?, got.usage, promise != Promise::None))
    }

    fn view(&self, index: usize, job: &Job, got: &Outputs, want: &Outputs) -> Result<View> {
        let tiles = Tiles::of(job)?;
        let tally = PairTally::of(job, got, want)?;
        let counts = Array::collect(&[tiles.size.height.div_ceil(tiles.side), tiles.columns], tally.counts());
        let counts = Layer::heat(&Arc::new(counts), 2.0 * FIXED_SLOTS as f32, tiles.side);
        let mut view = View::of(tiles.size, counts, "pairs");
        if index == 0 {
            let place = |name: &str, set: usize, point: usize| match job.context.get(name) {
                Some(places) => {
                    places.values::<[u16; 2]>()[set * POINTS + point].map(|pixel| f32::from(pixel) + 0.5)
                }
                None => [0, 1].map(|axis| {
                    tiles.corner(set)[axis] as f32
                        + ([point % 8, point / 8][axis] as f32 + 0.5) * tiles.side as f32 / 8.0
                }),
            };
            let mut marks = Vec::new();
            for kind in [MarkKind::Agrees, MarkKind::Missing, MarkKind::Extra] {
                let pairs = tally.pairs(kind).step_by(tally.count(kind).div_ceil(MAX_MARKS).max(1));
                marks.extend(pairs.map(|[set, probe, candidate]| Mark {
                    from: place("probe places", set, probe),
                    to: place("candidate places", set, candidate),
                    kind,
                }));
            }
            view.marks = marks.into();
            if let Some(backdrop) = job.context.get("backdrop") {
                view.shown = Layer::grey(backdrop, 500.0);
            }
        }
        Ok(view)
    }

    fn cases(&self, seed: u64) -> Vec<Case> {
        let random = &mut Rng::with_seed(seed);
        let mut cases = Vec::new();
        for sets in [0, 1, 2, 7, 63, 64, 65, 257, random.usize(3..40)] {
            let drawn = (random.u32(..40), random.u32(..=65_535));
            for (angle, magnitude) in [(0, 0), (3, 40), (127, 65_535), (128, 65_535), drawn] {
                let params =
                    Params::default().with("angle_tolerance", angle).with("magnitude_tolerance", magnitude);
                let params = params
                    .with("slots", pick(random, &[1, 2, 60]))
                    .with("compare_cost", if sets == 2 { 64 } else { pick(random, &[0, 0, 1]) });
                let all_match = angle == 128;
                // Small magnitudes may take another path than large ones, and a set may have both.
                let levels = [0, (1 << 15) - 61, (1 << 15) - 30, 65_500, (1 << 31) - 30, u32::MAX - 60];
                let mut side = || {
                    let kinds: Vec<usize> =
                        (0..sets).map(|_| pick(random, &[2, 2, 3, levels.len()])).collect();
                    let counts = filled(&[sets], || {
                        if all_match { 60u32 } else { pick(random, &[0, 1, 31, 32, 33, 59, 60, 60]) }
                    });
                    let point = |slot: usize| {
                        if slot % POINTS >= counts.values::<u32>()[slot / POINTS] as usize {
                            [pick(random, &[0, u32::MAX]), 0]
                        } else if all_match {
                            [random.u32(..256), random.u32(..100)]
                        } else {
                            let angle = pick(random, &[0, 126, 253]) + random.u32(..3);
                            let magnitude = pick(random, &levels[..kinds[slot / POINTS]]);
                            [angle, magnitude + random.u32(..=60)]
                        }
                    };
                    (Array::collect(&[sets, POINTS, 2], (0..sets * POINTS).flat_map(point)), counts)
                };
                let (probe, probe_count) = side();
                let (candidate, candidate_count) = side();
                let inputs = [
                    ("probe", probe),
                    ("probe_count", probe_count),
                    ("candidate", candidate),
                    ("candidate_count", candidate_count),
                ];
                cases.push(Case {
                    label: format!("{sets} sets, tolerances {angle} and {magnitude}"),
                    ..case("", Size::SMALL, &params, inputs)
                });
            }
        }
        cases
    }

    /// Nine for each pair of points, and eight for each round of `compare_cost`.
    fn operations(&self, Task { job, .. }: &Task) -> Result<Option<f64>> {
        let [probes, candidates] = ["probe_count", "candidate_count"].map(|name| job.input(name));
        let pairs: f64 = probes?.numbers().zip(candidates?.numbers()).map(|(a, b)| a * b).sum();
        Ok(Some(pairs * (9.0 + 8.0 * job.params.number("compare_cost"))))
    }

    fn reference_steps(&self, job: &Job) -> usize {
        job.input("probe").map_or(0, |probe| probe.rows() * POINTS * POINTS * 2)
    }
}

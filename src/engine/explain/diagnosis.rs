//! Names a kernel's limit from the ratios between its trials.
//!
//! Each rule looks for the signs of one limit, and the first rule that finds them gives the answer. The order
//! matters: a launch or a saturated memory hides whatever else is slow, and instructions are blamed only when no change
//! has made a difference. A rule that finds signs which two limits share answers "unclear". A ratio counts only where
//! its interval bears it out too, so noise gives no diagnosis. `docs/why.md` has the rules as a table.

use super::content::Content;
use super::explanation::Limit;
use super::facts::{Change, Facts, Trip};
use crate::measure::thresholds::explain::*;
use crate::measure::{MIN_ROUNDS, Ratio, format};

const FLAT: Change = Change::Content(Content::Flat);
const BRIGHT: Change = Change::Content(Content::Bright);
const NOISE: Change = Change::Content(Content::Noise);
const FEW_VALUES: Change = Change::Content(Content::FewValues);

/// The limit, and a sentence or two about it.
type Diagnosis = (Limit, String);

type Rule = fn(&Facts) -> Option<Diagnosis>;

/// Each rule with the trials that it goes by.
const RULES: [(Rule, &[Change]); 6] = [
    (launch, &[Change::OtherSize]),
    (checks, &[Change::Unchecked]),
    (bandwidth, &[Change::Copy]),
    (content, &[BRIGHT, NOISE, FLAT]),
    (caches, &[Change::Cached]),
    (instructions, &[]),
];

/// Diagnoses the kernel together with its transfers.
pub fn of(facts: &Facts) -> Diagnosis {
    let diagnosis = of_the_kernel(facts);
    match facts.trip {
        Some(trip) if facts.kernel.samples.len() >= MIN_ROUNDS => with_transfers(facts, trip, diagnosis),
        _ => diagnosis,
    }
}

/// Diagnoses the kernel alone, whatever its transfers take.
pub fn of_the_kernel(facts: &Facts) -> Diagnosis {
    if facts.kernel.samples.len() < MIN_ROUNDS {
        return unclear("there was time for too few rounds");
    }
    RULES.iter().find_map(|(rule, _)| rule(facts)).unwrap_or_else(|| no_single_limit(facts))
}

/// The name of the trial that shows the `limit` best. Instructions are blamed because no trial shows anything.
pub fn deciding_trial(facts: &Facts, limit: Limit) -> Option<&'static str> {
    match limit {
        Limit::Unclear => return None,
        Limit::Transfer => return Some("round-trip"),
        _ => {}
    }
    let (_, trials) = RULES.iter().find(|(rule, _)| rule(facts).is_some())?;
    let effect =
        |&trial: &Change| facts.time(Change::None, trial).map_or(0.0, |ratio| ratio.speedup.ln().abs());
    trials.iter().max_by(|a, b| effect(a).total_cmp(&effect(b))).map(|trial| trial.name())
}

/// The ratio's value, if it was measured and clearly reaches the bound.
fn at_least(ratio: Option<Ratio>, bound: f64) -> Option<f64> {
    let Ratio { speedup, low, .. } = ratio?;
    (speedup >= bound && low >= (1.0 - INTERVAL_SLACK) * bound).then_some(speedup)
}

/// Whether the ratio was measured, and is clearly under the bound.
fn is_under(ratio: Option<Ratio>, bound: f64) -> bool {
    ratio.is_some_and(|ratio| ratio.speedup < bound && ratio.high < (1.0 + INTERVAL_SLACK) * bound)
}

fn times(ratio: f64) -> String {
    format!("{}×", format::number(ratio))
}

fn unclear(why: &str) -> Diagnosis {
    (Limit::Unclear, format!("Its limit is unclear: {why}."))
}

fn share_of_copy(facts: &Facts) -> Option<Ratio> {
    facts.time(Change::Copy, Change::None)
}

/// The kernel's share of a copy on the large frame, if that is enough to settle the limit there.
fn share_beyond_the_cache(facts: &Facts) -> Option<f64> {
    at_least(facts.time(Change::UncachedCopy, Change::Uncached), AT_THE_COPY)
}

/// Finds a kernel whose time hardly grows with the frame.
fn launch(facts: &Facts) -> Option<Diagnosis> {
    let [least, share, _] = facts.fixed_share()?;
    let is_mostly_fixed = share >= MOSTLY && least >= LEAST_FIXED_SHARE;
    if !is_mostly_fixed {
        return None;
    }
    let fixed_ms = share * facts.kernel.median;
    let [share, time] = [format::percent(share), format::time(facts.kernel.median)];
    let fixed = format!("{share} of its {time} does not grow with the frame");
    if facts.is_on_a_gpu && facts.empty_launches_ms.is_some_and(|empty| fixed_ms > MOST_LAUNCHES * empty) {
        let guess = "It may have too few threads to fill the device";
        return Some(unclear(&format!("{fixed}, which is far more than a launch. {guess}")));
    }
    let advice = "Give each call more to do, or set up once.";
    Some((Limit::Launch, format!("Limited by its launch: {fixed}. {advice}")))
}

fn checks(facts: &Facts) -> Option<Diagnosis> {
    let cost = times(at_least(facts.time(Change::None, Change::Unchecked), DECISIVE)?);
    let advice = "Unroll its short loops, or ship it where you can turn them off.";
    Some((Limit::Checks, format!("Limited by wgpu's checks: it is {cost} faster without them. {advice}")))
}

/// Finds a kernel that moves its bytes about as fast as a copy does.
fn bandwidth(facts: &Facts) -> Option<Diagnosis> {
    let share = share_of_copy(facts);
    let is_slower_when_cold = at_least(facts.time(Change::Cold, Change::None), DECISIVE).is_some();
    let (share, advice) = if let Some(share) = at_least(share, AT_THE_COPY) {
        (share, "Only moving fewer bytes will help.")
    } else if is_slower_when_cold || share_beyond_the_cache(facts).is_some() {
        (at_least(share, NEAR_THE_COPY)?, "Little but moving fewer bytes will help.")
    } else {
        return None;
    };
    Some((Limit::Memory, format!("Limited by memory: {} of a copy. {advice}", format::percent(share))))
}

/// Finds a kernel whose time depends on the pixels, and tells branches from look-ups in a large table.
fn content(facts: &Facts) -> Option<Diagnosis> {
    let is_brighter_quicker = at_least(facts.time(FLAT, BRIGHT), SLIGHT).is_some();
    let [quick_flat, slow_flat] = if is_brighter_quicker { [BRIGHT, FLAT] } else { [FLAT, BRIGHT] };
    let [user_frame, other_flat, noise, few_values] =
        [Change::None, slow_flat, NOISE, FEW_VALUES].map(|change| facts.time(change, quick_flat));
    let [user_gap, flat_gap, noise_gap] =
        [user_frame, other_flat, noise].map(|ratio| at_least(ratio, DECISIVE));
    let branches = |gap: &str, advice: &str| {
        Some((Limit::Branches, format!("It is {gap}: it branches on the data. {advice}")))
    };
    // Flat frames are alike to a cache and to an atomic, so only the code's path can differ between them.
    if let (Some(_), Some(gap)) = (user_gap, flat_gap) {
        let gap = format!("{} slower on one flat frame than on another", times(gap));
        return branches(&gap, "Make the slow side cheaper, or rarer.");
    }
    let gap = match user_gap {
        Some(gap) => format!("{} slower on this frame than on a flat one", times(gap)),
        None => format!("{} slower on noise than on a flat frame", times(noise_gap?)),
    };
    // Noise of few values defeats a branch predictor as full noise does, but its look-ups stay in the cache.
    if let (Some(few_gap), Some(noise)) = (at_least(few_values, SLIGHT), noise)
        && few_gap - 1.0 > BRANCHES_SHARE * (noise.speedup - 1.0)
    {
        if user_frame.is_some_and(|ratio| ratio.speedup < SLIGHT) {
            return branches(&gap, "This frame spares it most of that, but a busier one will not.");
        }
        return branches(&gap, "Choose without a branch, or do the same work for every pixel.");
    }
    if user_gap.is_some() && noise_gap.is_some() && is_under(few_values, SLIGHT) {
        let reason = "but not on noise of few values. It looks up more than the cache holds";
        return Some((Limit::Memory, format!("Limited by memory: it is {gap}, {reason}.")));
    }
    Some(unclear(&format!("it is {gap}, and the trials do not tell branches from look-ups")))
}

fn is_blind_to_content(facts: &Facts) -> bool {
    [FLAT, BRIGHT, NOISE].into_iter().all(|change| {
        is_under(facts.time(change, Change::None), SLIGHT)
            && is_under(facts.time(Change::None, change), SLIGHT)
    })
}

/// Finds a kernel that waits for memory without moving its bytes at a copy's rate.
fn caches(facts: &Facts) -> Option<Diagnosis> {
    // Where only a part of the frame was studied, the whole frame's slowdown is part of the gain.
    let whole_frame = facts.whole_frame.unwrap_or(1.0);
    let gain = whole_frame * at_least(facts.cost(Change::None, Change::Cached), CACHE_GAIN / whole_frame)?;
    let gain = format!("{} faster, for the same work, on a frame that fits the cache", times(gain));
    // Between two frames that both fit, only work that grows faster than the frame would differ.
    let is_level_when_cached = is_under(facts.cost(Change::Cached, Change::OtherSize), LEVEL_WHEN_CACHED);
    if is_level_when_cached && is_blind_to_content(facts) {
        let advice = "Read in the order of the rows, in tiles, or in fewer passes.";
        return Some((Limit::Memory, format!("Limited by memory: it is {gain}. {advice}")));
    }
    let doubt = "the trials do not tell whether that is the cache, or less to do on a small frame";
    Some(unclear(&format!("it is {gain}, but {doubt}")))
}

/// Blames the instructions if nothing that was changed made a difference.
fn instructions(facts: &Facts) -> Option<Diagnosis> {
    let cached = facts.cost(Change::None, Change::Cached);
    let cold = facts.time(Change::Cold, Change::None);
    let unchecked = facts.time(Change::None, Change::Unchecked);
    let is_far_from_memory = match share_of_copy(facts) {
        // Without a copy to go by, both trials of the cache must have run.
        None => cached.is_some() && cold.is_some(),
        share => is_under(share, FAR_FROM_THE_COPY),
    };
    let is_all_else_ruled_out = is_far_from_memory
        && is_under(cached.or(cold), SLIGHT)
        && (unchecked.is_none() || is_under(unchecked, SLIGHT))
        && facts.whole_frame.is_none_or(|slowdown| slowdown < DECISIVE)
        && facts.fixed_share().is_some_and(|[_, share, _]| share < 1.0 - MOSTLY)
        && is_blind_to_content(facts);
    if !is_all_else_ruled_out {
        return None;
    }
    let advice = if facts.has_f32 && facts.share_of_peak().is_some_and(|share| NEAR_THE_PEAK.contains(&share))
    {
        "If it does all the stated operations, it is near the processor's ceiling, and only fewer will help."
    } else if facts.is_on_a_gpu {
        "Give each pixel fewer or cheaper ones."
    } else {
        "Give each pixel fewer, or do them in vectors."
    };
    let reason = after_the_share(facts, "neither a warm cache nor other content speeds it up much");
    Some((Limit::Arithmetic, format!("Limited by its instructions: {reason}. {advice}")))
}

/// Puts the kernel's share of a copy before `clause`, if there is a copy.
fn after_the_share(facts: &Facts, clause: &str) -> String {
    let Some(share) = share_of_copy(facts) else { return clause.into() };
    format!("it runs at {} of a copy, and {clause}", format::percent(share.speedup))
}

fn no_single_limit(facts: &Facts) -> Diagnosis {
    let why = if let Some(gap) = at_least(facts.time(FLAT, NOISE), DECISIVE).map(times) {
        format!("it is {gap} slower on a flat frame than on noise, as when many writes go to one place")
    } else if facts.outcomes.contains_key(&FLAT) {
        after_the_share(facts, "no one change decides its time")
    } else {
        after_the_share(facts, "its content could not be changed, to tell branches from arithmetic")
    };
    let (limit, mut sentence) = unclear(&why);
    if let Some(share) = share_beyond_the_cache(facts).map(format::percent) {
        sentence += &format!(" On a frame that no cache holds, memory limits it: {share} of a copy.");
    }
    (limit, sentence)
}

/// Most kernels on a card are quicker than their transfers. So the kernel's limit stays the answer, unless the
/// transfers are wasteful or the kernel has no limit worth naming.
fn with_transfers(facts: &Facts, trip: Trip, (limit, sentence): Diagnosis) -> Diagnosis {
    let Trip { transfers_ms, total_ms } = trip;
    let are_mere_waits =
        facts.empty_launches_ms.is_some_and(|empty| transfers_ms <= WAITS_IN_LAUNCHES * empty);
    if transfers_ms < MOSTLY * total_ms || are_mere_waits {
        return (limit, sentence);
    }
    let share = format::percent(transfers_ms / total_ms);
    let mut reason = format!("upload and readback are {share} of its round trip");
    let rate = facts.bytes as f64 * 1e3 / transfers_ms;
    // A kernel that clearly beats a copy never reads most of what was sent.
    let is_wasteful = rate < SLOW_TRANSFER || at_least(share_of_copy(facts), DECISIVE).is_some();
    let is_kernel_explained =
        share_of_copy(facts).is_some() && !matches!(limit, Limit::Launch | Limit::Unclear);
    if is_kernel_explained && !is_wasteful {
        return (limit, format!("{sentence} But {reason}."));
    }
    if let Some(bare_rate) = facts.transfer_rate {
        reason += &format!(", at {} of the bare transfer's rate", format::percent(rate / bare_rate));
    }
    let advice = "Keep the data on the device, or send less of it.";
    (Limit::Transfer, format!("Limited by transfers: {reason}. {advice}"))
}

#[cfg(test)]
mod tests {
    use super::super::facts::Outcome;
    use super::*;
    use crate::data::Size;
    use crate::measure::Summary;

    /// A kernel of 10 ms that nothing affects, but for these trials' times for the same work.
    fn facts(changed: &[(Change, f64)], jitter: f64) -> Facts {
        let usual =
            [Change::None, Change::Cached, Change::Cold, Change::OtherSize, FLAT, BRIGHT, NOISE, FEW_VALUES];
        let times =
            [&usual.map(|change| (change, 10.0))[..], &[(Change::Copy, 0.5)], changed].concat().into_iter();
        let mut random = fastrand::Rng::with_seed(1);
        let outcome = |(change, time): (Change, f64)| {
            let work = if matches!(change, Change::Cached | Change::OtherSize) { 0.01 } else { 1.0 };
            let samples = (0..9).map(|_| time * work * (jitter * random.f64()).exp()).collect();
            (change, Outcome { time: Summary::of(samples), size: Size::SMALL, work })
        };
        let outcomes: std::collections::BTreeMap<_, _> = times.map(outcome).collect();
        Facts { kernel: outcomes[&Change::None].time.clone(), outcomes, ..Facts::default() }
    }

    fn limit(changed: &[(Change, f64)], jitter: f64) -> Limit {
        of(&facts(changed, jitter)).0
    }

    #[test]
    fn the_deciding_trial_is_the_one_that_shows_the_limit() {
        let deciding = |changed: &[(Change, f64)]| deciding_trial(&facts(changed, 0.0), limit(changed, 0.0));
        assert_eq!(deciding(&[(Change::Copy, 9.5)]), Some("copy"));
        assert_eq!(deciding(&[(FLAT, 2.0), (BRIGHT, 2.1)]), Some("flat"));
        assert_eq!(deciding(&[]), None);
    }

    #[test]
    fn a_limit_that_only_larger_frames_have_is_told_as_theirs() {
        let beyond = |copy| {
            of(&facts(&[(Change::Copy, 5.0), (Change::Uncached, 20.0), (Change::UncachedCopy, copy)], 0.0))
        };
        let (limit, sentence) = beyond(18.0);
        assert_eq!(limit, Limit::Unclear);
        assert!(sentence.ends_with("no cache holds, memory limits it: 90% of a copy."), "{sentence}");
        assert!(!beyond(10.0).1.contains("memory"));
    }

    #[test]
    fn each_limit_has_its_own_signs_and_look_alikes_are_told_apart() {
        let cases: [(&[_], _); 12] = [
            (&[], Limit::Arithmetic),
            (&[(Change::Copy, 9.0), (FLAT, 5.0)], Limit::Memory),
            (&[(Change::Cached, 3.0), (Change::OtherSize, 3.0)], Limit::Memory),
            // Work that grows with the square of the frame.
            (&[(Change::Cached, 3.0), (Change::OtherSize, 1.0)], Limit::Unclear),
            (&[(FLAT, 4.0), (BRIGHT, 4.0)], Limit::Branches),
            // A dark frame takes the slow side all over.
            (&[(FLAT, 30.0), (BRIGHT, 2.0)], Limit::Branches),
            // Atomics on one place.
            (&[(FLAT, 30.0), (BRIGHT, 30.0)], Limit::Unclear),
            // A large table.
            (&[(FLAT, 4.0), (BRIGHT, 4.0), (FEW_VALUES, 4.0)], Limit::Memory),
            (&[(Change::OtherSize, 900.0)], Limit::Launch),
            (&[(Change::Unchecked, 4.0)], Limit::Checks),
            (&[(Change::Copy, 5.0)], Limit::Unclear),
            (&[(Change::Unchecked, 7.5)], Limit::Unclear),
        ];
        for (changed, wanted) in cases {
            assert_eq!(limit(changed, 0.02), wanted, "{changed:?}");
        }
    }

    #[test]
    fn only_a_kernel_that_the_ceiling_binds_is_told_that_it_is_near_it() {
        let is_told = |(share, has_f32): (f64, bool)| {
            let facts = Facts { operations: Some(share * 1e9), peak: Some(1e11), has_f32, ..facts(&[], 0.0) };
            of(&facts).1.contains("near the processor's ceiling")
        };
        let kernels = [(0.7, true), (0.7, false), (3.0, true), (0.1, true)];
        assert_eq!(kernels.map(is_told), [true, false, false, false]);
    }

    #[test]
    fn the_cache_is_not_credited_with_what_a_branch_predictor_may_have_done() {
        let is_doubted = |changed: &[(Change, f64)]| {
            let facts = facts(changed, 0.0);
            facts.evidence(of(&facts).0).iter().any(|found| found.outcome.contains("learnt branches"))
        };
        assert!(is_doubted(&[(FLAT, 2.0), (BRIGHT, 2.0), (Change::Cached, 3.0)]));
        assert!(!is_doubted(&[(FLAT, 2.0), (BRIGHT, 2.0)]));
        assert!(!is_doubted(&[(Change::Cached, 3.0)]));
    }

    #[test]
    fn noise_in_the_times_is_no_evidence() {
        assert_eq!(limit(&[], 1.5), Limit::Unclear);
        assert_eq!(limit(&[(FLAT, 6.0)], 1.5), Limit::Unclear);
    }
}

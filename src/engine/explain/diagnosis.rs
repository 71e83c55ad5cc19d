//! From the trials' ratios to a limit. A ratio counts only where its whole interval bears it out.

use std::ops::Range;

use super::content::Content;
use super::explanation::Limit;
use super::facts::{Change, Facts, Trip};
use crate::measure::{MIN_ROUNDS, Ratio, format};

const FLAT: Change = Change::Content(Content::Flat);
const BRIGHT: Change = Change::Content(Content::Bright);
const NOISE: Change = Change::Content(Content::Noise);
const FEW_VALUES: Change = Change::Content(Content::FewValues);

/// A change that moves the time by this much has found a limit, and one under the next has found none.
const DECISIVE: f64 = 1.5;
const SLIGHT: f64 = 1.25;
/// Shares of a copy: one that settles it, one that a cache's effect must bear out, and one that rules it out.
const AT_THE_COPY: f64 = 0.72;
const NEAR_THE_COPY: f64 = 0.55;
const FAR_FROM_THE_COPY: f64 = 0.45;
const MOSTLY: f64 = 0.65;
/// Shares of the arithmetic peak. Above these, a kernel plainly does fewer operations than are stated.
const NEAR_THE_PEAK: Range<f64> = 0.5..1.25;
/// A GPU's fixed time beyond this many empty launches is its threads' own.
const MOST_LAUNCHES: f64 = 10.0;
/// Bytes a second that any bus beats.
const SLOW_TRANSFER: f64 = 1e9;

type Finding = (Limit, String);

/// The limit, and a sentence or two.
pub fn of(facts: &Facts) -> Finding {
    match facts.trip {
        Some(trip) if facts.kernel.samples.len() >= MIN_ROUNDS => {
            with_transfers(facts, trip, own_limit(facts))
        }
        _ => own_limit(facts),
    }
}

/// The same, whatever its transfers take.
pub fn own_limit(facts: &Facts) -> Finding {
    if facts.kernel.samples.len() < MIN_ROUNDS {
        return unclear("there was time for too few rounds".into());
    }
    let rules = [launch, checks, bandwidth, content, caches, instructions];
    rules.iter().find_map(|rule| rule(facts)).unwrap_or_else(|| no_single_limit(facts))
}

fn at_least(ratio: Option<Ratio>, bound: f64) -> Option<f64> {
    ratio.filter(|ratio| ratio.speedup >= bound && ratio.low >= 0.85 * bound).map(|ratio| ratio.speedup)
}

fn is_under(ratio: Ratio, bound: f64) -> bool {
    ratio.speedup < bound && ratio.high < 1.15 * bound
}

fn times(ratio: f64) -> String {
    format!("{}×", format::number(ratio))
}

fn unclear(why: String) -> Finding {
    (Limit::Unclear, format!("Its limit is unclear: {why}."))
}

fn share_of_copy(facts: &Facts) -> Option<Ratio> {
    facts.time(Change::Copy, Change::None)
}

/// Its share of a copy on the large frame, if that is enough to settle the limit there.
fn share_beyond_the_cache(facts: &Facts) -> Option<f64> {
    at_least(facts.time(Change::UncachedCopy, Change::Uncached), AT_THE_COPY)
}

fn launch(facts: &Facts) -> Option<Finding> {
    let [_, share, _] = facts.fixed_share().filter(|&[least, share, _]| share >= MOSTLY && least >= 0.5)?;
    let fixed_ms = share * facts.kernel.median;
    let fixed = format!(
        "{} of its {} does not grow with the frame",
        format::percent(share),
        format::time(facts.kernel.median)
    );
    if facts.is_on_a_gpu && facts.empty_launches_ms.is_some_and(|empty| fixed_ms > MOST_LAUNCHES * empty) {
        return Some(unclear(format!(
            "{fixed}, which is far more than a launch. It may have too few threads to fill the device"
        )));
    }
    Some((
        Limit::Launch,
        format!("Limited by its launch: {fixed}. Give each call more to do, or set up once."),
    ))
}

fn checks(facts: &Facts) -> Option<Finding> {
    let cost = times(at_least(facts.time(Change::None, Change::Unchecked), DECISIVE)?);
    let advice = "Unroll its short loops, or ship it where you can turn them off.";
    Some((Limit::Checks, format!("Limited by wgpu's checks: it is {cost} faster without them. {advice}")))
}

fn bandwidth(facts: &Facts) -> Option<Finding> {
    let share = share_of_copy(facts);
    let feels_the_cache =
        share_beyond_the_cache(facts).or(at_least(facts.time(Change::Cold, Change::None), DECISIVE));
    let (share, advice) = match at_least(share, AT_THE_COPY) {
        Some(share) => (share, "Only moving fewer bytes will help."),
        None => {
            (feels_the_cache.and(at_least(share, NEAR_THE_COPY))?, "Little but moving fewer bytes will help.")
        }
    };
    Some((Limit::Memory, format!("Limited by memory: {} of a copy. {advice}", format::percent(share))))
}

fn content(facts: &Facts) -> Option<Finding> {
    let is_brighter_quicker = at_least(facts.time(FLAT, BRIGHT), SLIGHT).is_some();
    let [flat, other] = if is_brighter_quicker { [BRIGHT, FLAT] } else { [FLAT, BRIGHT] };
    let [own, noise] = [Change::None, NOISE].map(|change| facts.time(change, flat));
    let suffers = at_least(own, DECISIVE);
    // Flat frames are alike to a cache and to an atomic, so only the code's path can differ.
    if let Some(gap) = suffers.and(at_least(facts.time(other, flat), DECISIVE)) {
        let sentence = format!(
            "It is {} slower on one flat frame than on another: it branches on the data. Make the slow side cheaper, or rarer.",
            times(gap)
        );
        return Some((Limit::Branches, sentence));
    }
    let gap = match suffers {
        Some(gap) => format!("{} slower on this frame than on a flat one", times(gap)),
        None => format!("{} slower on noise than on a flat frame", times(at_least(noise, DECISIVE)?)),
    };
    let few = facts.time(FEW_VALUES, flat);
    if at_least(few, SLIGHT).zip(noise).is_some_and(|(few, noise)| few - 1.0 > 0.4 * (noise.speedup - 1.0)) {
        let advice = match own.filter(|own| own.speedup < SLIGHT) {
            Some(_) => "This frame spares it most of that, but a busier one will not.",
            None => "Choose without a branch, or do the same work for every pixel.",
        };
        return Some((Limit::Branches, format!("It is {gap}: it branches on the data. {advice}")));
    }
    Some(match few.filter(|&few| is_under(few, SLIGHT)).and(suffers).and(at_least(noise, DECISIVE)) {
        Some(_) => (
            Limit::Memory,
            format!(
                "Limited by memory: it is {gap}, but not on noise of few values. It looks up more than the cache holds."
            ),
        ),
        None => unclear(format!("it is {gap}, and the trials do not tell branches from look-ups")),
    })
}

fn is_blind_to_content(facts: &Facts) -> bool {
    let is_level = |change| {
        [facts.time(change, Change::None), facts.time(Change::None, change)]
            .into_iter()
            .all(|ratio| ratio.is_some_and(|ratio| is_under(ratio, SLIGHT)))
    };
    [FLAT, BRIGHT, NOISE].into_iter().all(is_level)
}

/// A kernel that waits for memory without moving its bytes at a copy's rate.
fn caches(facts: &Facts) -> Option<Finding> {
    let whole_frame = facts.whole_frame.unwrap_or(1.0);
    let gain = whole_frame * at_least(facts.cost(Change::None, Change::Cached), 1.8 / whole_frame)?;
    // Between two frames that both fit, only work that grows faster than the frame would differ.
    let is_level_when_cached =
        facts.cost(Change::Cached, Change::OtherSize).is_some_and(|ratio| is_under(ratio, 1.6));
    let gain = format!("{} faster, for the same work, on a frame that fits the cache", times(gain));
    Some(match is_level_when_cached && is_blind_to_content(facts) {
        true => (
            Limit::Memory,
            format!(
                "Limited by memory: it is {gain}. Read in the order of the rows, in tiles, or in fewer passes."
            ),
        ),
        false => unclear(format!(
            "it is {gain}, but the trials do not tell whether that is the cache, or less to do on a small frame"
        )),
    })
}

/// What is left when nothing else that was changed made a difference.
fn instructions(facts: &Facts) -> Option<Finding> {
    let share = share_of_copy(facts);
    let cached = facts.cost(Change::None, Change::Cached);
    let cold = facts.time(Change::Cold, Change::None);
    let is_slight = |ratio: Option<Ratio>| ratio.is_none_or(|ratio| is_under(ratio, SLIGHT));
    // Without a copy to go by, both trials of the cache must have run.
    let is_far_from_memory =
        share.map_or(cached.and(cold).is_some(), |share| is_under(share, FAR_FROM_THE_COPY));
    let is_the_rest = is_far_from_memory
        && is_slight(cached)
        && (cached.is_some() || (cold.is_some() && is_slight(cold)))
        && is_slight(facts.time(Change::None, Change::Unchecked))
        && facts.whole_frame.is_none_or(|slowdown| slowdown < DECISIVE)
        && facts.fixed_share().is_some_and(|[_, share, _]| share < 1.0 - MOSTLY)
        && is_blind_to_content(facts);
    let advice = match facts.share_of_peak() {
        Some(share) if facts.has_f32 && NEAR_THE_PEAK.contains(&share) => {
            "If it does all the stated operations, it is near the processor's ceiling, and only fewer will help."
        }
        _ if facts.is_on_a_gpu => "Give each pixel fewer or cheaper ones.",
        _ => "Give each pixel fewer, or do them in vectors.",
    };
    is_the_rest.then(|| {
        let reason = after_the_share(facts, "neither a warm cache nor other content speeds it up much");
        (Limit::Arithmetic, format!("Limited by its instructions: {reason}. {advice}"))
    })
}

/// `clause`, led by its share of a copy where there is one.
fn after_the_share(facts: &Facts, clause: &str) -> String {
    match share_of_copy(facts) {
        Some(share) => format!("it runs at {} of a copy, and {clause}", format::percent(share.speedup)),
        None => clause.into(),
    }
}

fn no_single_limit(facts: &Facts) -> Finding {
    let (limit, mut sentence) = unclear(match at_least(facts.time(FLAT, NOISE), DECISIVE) {
        Some(gap) => format!(
            "it is {} slower on a flat frame than on noise, as when many writes go to one place",
            times(gap)
        ),
        None if !facts.outcomes.contains_key(&FLAT) => {
            after_the_share(facts, "its content could not be changed, to tell branches from arithmetic")
        }
        None => after_the_share(facts, "no one change decides its time"),
    });
    if let Some(share) = share_beyond_the_cache(facts) {
        let share = format::percent(share);
        sentence += &format!(" On a frame that no cache holds, memory limits it: {share} of a copy.");
    }
    (limit, sentence)
}

/// Most kernels on a card are quicker than their transfers, so a limit of the kernel's own comes first,
/// unless the transfers are wasteful.
fn with_transfers(
    facts: &Facts,
    Trip { transfers_ms, total_ms }: Trip,
    (limit, sentence): Finding,
) -> Finding {
    let is_more_than_waits = facts.empty_launches_ms.is_none_or(|empty| transfers_ms > 50.0 * empty);
    if transfers_ms < MOSTLY * total_ms || !is_more_than_waits {
        return (limit, sentence);
    }
    let share =
        format!("upload and readback are {} of its round trip", format::percent(transfers_ms / total_ms));
    let rate = facts.bytes as f64 * 1e3 / transfers_ms;
    let reads_little = at_least(share_of_copy(facts), DECISIVE).is_some();
    let has_no_copy = share_of_copy(facts).is_none();
    if reads_little || has_no_copy || rate < SLOW_TRANSFER || matches!(limit, Limit::Launch | Limit::Unclear)
    {
        let bare = facts
            .transfer_rate
            .map(|bare| format!(", at {} of the bare transfer's rate", format::percent(rate / bare)));
        let advice = "Keep the data on the device, or send less of it.";
        return (
            Limit::Transfer,
            format!("Limited by transfers: {share}{}. {advice}", bare.unwrap_or_default()),
        );
    }
    (limit, format!("{sentence} But {share}."))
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
        let times = usual
            .map(|change| (change, 10.0))
            .into_iter()
            .chain([(Change::Copy, 0.5)])
            .chain(changed.to_vec());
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

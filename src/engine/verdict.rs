//! Says which variant of a race to ship on this machine, and what accuracy that gives up.
//!
//! A variant is eligible unless there is an [`objection`] to it. The fastest eligible one is chosen three times: by
//! the kernel's time, by the round trip, and with several frames in flight. If the machine was busy or the rounds were
//! too few, the sentence says so and recommends nothing.

use super::front::front;
use super::results::{Answer, EMPTY_JOB, KERNEL, Measurement, PIPELINED, PickTime, ROUND_TRIP};
use super::reversal::reversals;
use super::upsets::upset;
use crate::compare::{Accuracy, Fidelity, Limits, Metric};
use crate::measure::thresholds::verdict::BEYOND_COPY;
use crate::measure::{MIN_ROUNDS, Verdict, format};

/// Says what to ship of one race's results, within the user's budget.
pub fn answer(results: &[Measurement], accept: Limits) -> Answer {
    let eligible: Vec<_> = results.iter().filter(|result| objection(result, accept).is_none()).collect();
    let [resident, round_trip, pipelined] =
        [KERNEL, ROUND_TRIP, PIPELINED].map(|time| fastest(eligible.iter().copied(), time));
    let mut sentence = match (resident, round_trip, pipelined) {
        (Some(resident), Some(round_trip), Some(pipelined)) => why_unsettled(resident, &eligible)
            .unwrap_or_else(|| recommend([resident, round_trip, pipelined], results, &eligible)),
        _ => why_none(results),
    };
    let is_resident = |result| resident.is_some_and(|best| std::ptr::eq(best, result));
    if let Some(reversal) = reversals(results).iter().find(|reversal| is_resident(reversal.leader)) {
        sentence += &format!(" But {}", reversal.sentence);
    }
    let mut on_the_front = Vec::new();
    let mut leader = resident.map(|best| (best, eligible.clone()));
    let (offers, timed) = approximate_ones(results);
    if accept.is_empty()
        && resident.is_none()
        && offers.len() > 1
        && let Some((words, front)) = front(&offers, &timed)
    {
        let advice =
            if timed.is_empty() { sentence } else { "Give an error budget to have one recommended.".into() };
        sentence = format!("Every variant gives up accuracy. {words} {advice}");
        leader = front.first().map(|&fastest| (fastest, timed));
        on_the_front = front;
    } else if accept.is_empty() {
        sentence += &trade_on_offer(results, resident).unwrap_or_default();
    }
    if let Some(upset) = leader.and_then(|(best, rivals)| upset(best, &rivals)) {
        sentence += &format!(" But {upset}");
    }
    let is_chosen = |result| {
        [resident, round_trip, pipelined].into_iter().flatten().any(|chosen| std::ptr::eq(chosen, result))
    };
    // The front says more of an approximate variant than that it needs a budget.
    let is_weighed = |result| !on_the_front.is_empty() && objection(result, any_error()).is_none();
    let why_not = results.iter().filter(|&result| !is_chosen(result) && !is_weighed(result)).map(|result| {
        let slower = || resident.map(|best| relation(result, best, KERNEL)).unwrap_or_default();
        (result.detail.label.clone(), objection(result, accept).unwrap_or_else(slower))
    });
    let name = |result: &Measurement| result.variant.clone();
    Answer {
        sentence,
        max_error: accept.max_error,
        accept,
        why_not: why_not.collect(),
        resident: resident.map(name),
        round_trip: round_trip.map(name),
        pipelined: pipelined.map(name),
        unsettled: resident.is_some_and(|best| why_unsettled(best, &eligible).is_some()),
        front: on_the_front.iter().copied().map(name).collect(),
    }
}

fn fastest<'a>(results: impl Iterator<Item = &'a Measurement>, time: PickTime) -> Option<&'a Measurement> {
    results.min_by(|a, b| time(a).median.total_cmp(&time(b).median))
}

/// Says why the race cannot name a winner, if it cannot.
fn why_unsettled(best: &Measurement, eligible: &[&Measurement]) -> Option<String> {
    let leader = &best.detail.label;
    let is_crowded_out = |other: &&Measurement| best.versus(other, KERNEL).is_some_and(|ratio| ratio.busy);
    if let Some(rival) = fastest(eligible.iter().copied().filter(is_crowded_out), KERNEL) {
        return Some(format!(
            "The machine is busy, so this race can't tell {leader} from {}: only one of them uses several threads. Run it again when the cores are free.",
            rival.detail.label
        ));
    }
    let is_beaten =
        |other: &&Measurement| std::ptr::eq(*other, best) || is_clearly_faster(best, other, KERNEL);
    if best.kernel_ms.samples.len() >= MIN_ROUNDS || (eligible.len() > 1 && eligible.iter().all(is_beaten)) {
        return None;
    }
    Some(format!(
        "Under {MIN_ROUNDS} rounds are too few to be sure; allow more seconds. So far {leader} leads."
    ))
}

fn recommend(winners: [&Measurement; 3], all: &[Measurement], eligible: &[&Measurement]) -> String {
    let [resident, round_trip, pipelined] = winners;
    let for_resident = case_for(resident, all, eligible, KERNEL);
    let mut sentence = if std::ptr::eq(resident, round_trip) {
        format!("Ship {for_resident}.")
    } else {
        let for_round_trip = case_for(round_trip, all, eligible, ROUND_TRIP);
        format!("With the data resident, ship {for_resident}. For the round trip, ship {for_round_trip}.")
    };
    if eligible.iter().any(|result| result.detail.upload_ms.is_some()) {
        sentence += &in_flight(pipelined, round_trip);
    }
    sentence
}

/// The answer for several frames in flight, as a sentence that follows the round trip's.
fn in_flight(best: &Measurement, for_the_round_trip: &Measurement) -> String {
    let rate = format::number(1e3 / PIPELINED(best).median);
    if std::ptr::eq(best, for_the_round_trip) {
        return format!(" It also leads with several frames in flight, at {rate} frames a second.");
    }
    let against = relation(best, for_the_round_trip, PIPELINED);
    let figures = format!("{rate} frames a second, {against}, {}", error_words(best));
    format!(" With several frames in flight, ship {}: {figures}.", best.detail.label)
}

fn why_none(results: &[Measurement]) -> String {
    if results.iter().any(|result| result.detail.unranked.as_deref() == Some(EMPTY_JOB)) {
        "There is no verdict: the job is empty, since the reference gives no values at this setting.".into()
    } else if results.iter().any(|result| result.is_ranked() && result.detail.software_adapter) {
        "No variant can be recommended: times on a software adapter, or on a CPU in a GPU's place, say nothing about GPUs.".into()
    } else {
        "No variant can be recommended.".into()
    }
}

fn any_error() -> Limits {
    Limits::default().with(Metric::MaxError, f64::MAX)
}

/// The approximate variants that keep their promise, and those of them that only lack a budget to be shipped.
fn approximate_ones(results: &[Measurement]) -> (Vec<&Measurement>, Vec<&Measurement>) {
    let is_offered = |result: &&Measurement| {
        let Measurement { detail, .. } = result;
        detail.fidelity == Fidelity::Approximate
            && result.is_ranked()
            && !detail.oracle
            && detail.checked != Some(false)
    };
    let offers = results.iter().filter(is_offered);
    (offers.clone().collect(), offers.filter(|result| objection(result, any_error()).is_none()).collect())
}

/// What the fastest approximate variant would gain and cost, where the user has given no budget.
fn trade_on_offer(results: &[Measurement], best: Option<&Measurement>) -> Option<String> {
    let is_offered = |result: &&Measurement| {
        result.detail.fidelity == Fidelity::Approximate
            && objection(result, any_error()).is_none()
            && best.is_none_or(|best| is_clearly_faster(result, best, KERNEL))
    };
    let offer = fastest(results.iter().filter(is_offered), KERNEL)?;
    let gain = match best {
        Some(best) => format!("be {}", relation(offer, best, KERNEL)),
        None => format!("take {}", format::time(offer.kernel_ms.median)),
    };
    let Accuracy { differing, compared, .. } = offer.accuracy;
    let cost = match differing {
        0 if offer.detail.frames.len() > 1 => "with no error on these frames".into(),
        0 => "with no error on this frame".into(),
        _ => format!("{} and {differing} of {compared} values changed", error_words(offer)),
    };
    let label = &offer.detail.label;
    Some(format!(" The approximate {label} would {gain}, {cost}; give an error budget to allow it."))
}

/// Why a variant may not be shipped, however fast it is.
pub fn objection(result: &Measurement, accept: Limits) -> Option<String> {
    let Measurement { accuracy, detail, .. } = result;
    if detail.fidelity == Fidelity::Flawed {
        Some("it is flawed by design".into())
    } else if detail.oracle {
        Some("it is the oracle, which only defines the answer".into())
    } else if !result.is_ranked() {
        result.why_unranked()
    } else if detail.software_adapter && detail.own_device {
        Some("its device is a CPU, which says nothing about a GPU".into())
    } else if detail.software_adapter {
        Some("it ran on a software adapter, which says nothing about a GPU".into())
    } else if detail.checked == Some(false) {
        Some("it has not been through `check`".into())
    } else if accept.is_empty() && detail.fidelity == Fidelity::Approximate {
        Some("it is approximate, and no error budget was given".into())
    } else {
        accept.broken_by(accuracy, 1.0, "the budget")
    }
}

pub(crate) fn is_clearly_faster(result: &Measurement, other: &Measurement, time: PickTime) -> bool {
    result.versus(other, time).is_some_and(|ratio| ratio.verdict == Verdict::Faster)
}

fn relation(result: &Measurement, other: &Measurement, time: PickTime) -> String {
    format::relation(result.versus(other, time), &other.detail.label)
}

/// The winner's time, lead and error. The lead is over the baseline if that is another ranked variant and no
/// oracle, and otherwise over the runner-up.
fn case_for(best: &Measurement, all: &[Measurement], eligible: &[&Measurement], time: PickTime) -> String {
    let is_other = |other: &&Measurement| !std::ptr::eq(*other, best);
    let runner_up = fastest(eligible.iter().copied().filter(is_other), time);
    let is_a_rival = |baseline: &&Measurement| baseline.is_ranked() && !baseline.detail.oracle;
    let rival = all.first().filter(is_other).filter(is_a_rival).or(runner_up);
    let mut text = format!("{}: {}", best.detail.label, format::time(time(best).median));
    if let Some(rival) = rival {
        text += &format!(", {}", relation(best, rival, time));
    }
    text += &format!(", {}", error_words(best));
    if !best.detail.declined.is_empty() {
        text += ", for the frames that it takes";
    }
    if let (Some(runner_up), Some(rival)) = (runner_up, rival)
        && !std::ptr::eq(runner_up, rival)
        && !is_clearly_faster(best, runner_up, time)
    {
        text += &format!(" (its lead over {} is not certain)", runner_up.detail.label);
    }
    text
}

/// Explains a time that is well beyond its copy's.
pub fn beyond_the_copy(result: &Measurement) -> Option<String> {
    let share = result.detail.share_of_copy.filter(|&share| share > BEYOND_COPY && result.is_ranked())?;
    Some(format!(
        "{} runs at {} of a copy of all its arrays. It skips reads, or the job is too small for the copy to bound it.",
        result.detail.label,
        format::percent(share)
    ))
}

/// What a variant gives up, as the end of a sentence.
pub(crate) fn error_words(Measurement { accuracy, detail, .. }: &Measurement) -> String {
    match accuracy {
        Accuracy { differing: 0, .. } if detail.is_reference => "and it is the reference".into(),
        Accuracy { differing: 0, .. } => "bit-identical to the reference".into(),
        Accuracy { non_finite: 0, .. } => {
            format!(
                "with a largest error of {}{}",
                accuracy.largest_in_words(),
                accuracy.where_worst(Metric::MaxError)
            )
        }
        _ => format!("with {} values that are NaN or infinite", accuracy.non_finite),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::measure::Summary;

    fn budget(max_error: f64) -> Limits {
        Limits::default().with(Metric::MaxError, max_error)
    }

    fn result(name: &str, kernel: f64, total: f64, error: f64) -> Measurement {
        let mut result = Measurement {
            variant: name.into(),
            kernel_ms: Summary::of(vec![kernel; 9]),
            total_ms: Summary::of(vec![total; 9]),
            ..Default::default()
        };
        result.accuracy = Accuracy {
            passed: true,
            max_error: error,
            differing: usize::from(error > 0.0),
            ..Default::default()
        };
        result.detail.label = name.into();
        result
    }

    #[test]
    fn the_budget_and_the_trip_each_change_the_answer() {
        let results = [
            result("cpu", 4.0, 4.0, 0.0),
            result("exact-gpu", 2.0, 9.0, 0.01),
            result("sampler", 1.0, 8.0, 0.5),
        ];
        assert_eq!(answer(&results, Limits::default()).resident.as_deref(), Some("sampler"));
        let within = answer(&results, budget(0.1));
        assert_eq!(
            (within.resident.as_deref(), within.round_trip.as_deref()),
            (Some("exact-gpu"), Some("cpu"))
        );
        assert_eq!(
            within.why_not,
            [("sampler".into(), "its error of 0.500 is over the budget of 0.100".into())]
        );
        let beginning = "With the data resident, ship exact-gpu: 2.00 ms, 2.00× faster than cpu";
        assert!(within.sentence.starts_with(beginning));
    }

    #[test]
    fn frames_in_flight_can_give_a_third_answer() {
        let mut results = [result("cpu", 4.0, 4.0, 0.0), result("gpu", 1.0, 6.0, 0.0)];
        results[1].detail.upload_ms = Some(Summary::default());
        let one_at_a_time = answer(&results, Limits::default());
        let ending = "It also leads with several frames in flight, at 250 frames a second.";
        assert!(one_at_a_time.sentence.ends_with(ending));
        results[1].detail.pipelined_ms = Some(Summary::of(vec![2.5; 9]));
        let overlapped = answer(&results, Limits::default());
        assert_eq!([overlapped.round_trip.unwrap(), overlapped.pipelined.unwrap()], ["cpu", "gpu"]);
        assert!(overlapped.sentence.contains("ship gpu: 400 frames a second, 1.60× faster than cpu"));
    }

    #[test]
    fn an_approximate_variant_is_offered_without_a_budget_and_shipped_inside_one() {
        let mut results = [result("plain", 4.0, 4.0, 0.0), result("rough", 1.0, 1.0, 0.5)];
        results[1].detail.fidelity = Fidelity::Approximate;
        let without = answer(&results, Limits::default());
        assert_eq!(without.resident.as_deref(), Some("plain"));
        let offer = "rough would be 4.00× faster than plain (4.00–4.00), with a largest error of 0.500";
        assert!(without.sentence.contains(offer));
        assert_eq!(answer(&results, budget(0.5)).resident.as_deref(), Some("rough"));
        assert_eq!(answer(&results[1..], Limits::default()).resident, None);
    }

    #[test]
    fn where_all_are_approximate_the_answer_is_the_front() {
        let all = [("best", 9.0, 35.0), ("beaten", 5.0, 30.0), ("between", 4.0, 33.0), ("quick", 1.0, 28.0)];
        let results = all.map(|(name, time, psnr)| {
            let mut result = result(name, time, time, 1.0);
            result.detail.fidelity = Fidelity::Approximate;
            result.accuracy.mean_psnr = Some(psnr);
            result
        });
        let Answer { sentence, front, resident, .. } = answer(&results, Limits::default());
        assert_eq!((front, resident), (["quick", "between", "best"].map(String::from).to_vec(), None));
        let ends = "The best-looking is best (mean PSNR 35.00 dB, 9.00 ms), and the fastest is quick (mean PSNR 28.00 dB, 1.00 ms).";
        assert!(sentence.contains(&format!("{ends} On the front between them: between (")), "{sentence}");
    }

    #[test]
    fn nothing_is_set_against_a_baseline_that_fails() {
        let mut results = [result("wrong", 1.0, 1.0, 0.0), result("right", 4.0, 4.0, 0.0)];
        results[0].accuracy.passed = false;
        assert_eq!(
            answer(&results, Limits::default()).sentence,
            "Ship right: 4.00 ms, bit-identical to the reference."
        );
    }

    #[test]
    fn the_winner_is_set_against_the_runner_up_and_never_against_an_oracle() {
        let mut results = [("truth", 900.0), ("second", 3.0), ("best", 2.0)]
            .map(|(name, time)| result(name, time, time, 0.0));
        results[0].detail.oracle = true;
        let sentence = answer(&results, Limits::default()).sentence;
        assert!(sentence.starts_with("Ship best: 2.00 ms, 1.50× faster than second"), "{sentence}");
    }

    #[test]
    fn flawed_failing_and_software_variants_are_never_recommended() {
        let mut results = [1.0, 2.0, 3.0, 4.0].map(|time| result(&time.to_string(), time, time, 0.0));
        results[0].detail.fidelity = Fidelity::Flawed;
        results[1].accuracy.passed = false;
        results[2].detail.software_adapter = true;
        assert_eq!(answer(&results, Limits::default()).resident.as_deref(), Some("4"));
        assert_eq!(answer(&results[..3], Limits::default()).resident, None);
    }
}

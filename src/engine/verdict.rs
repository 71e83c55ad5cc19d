//! "Which should I ship, on this machine, and what accuracy do I give up?"

use serde::{Deserialize, Serialize};

use super::results::Measurement;
use crate::compare::{Accuracy, Fidelity};
use crate::measure::{MARGIN, MIN_ROUNDS, Ratio, Summary, Verdict, format};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Answer {
    pub sentence: String,
    pub max_error: Option<f64>,
    /// The variant to ship when the data is already where the kernel runs.
    pub resident: Option<String>,
    /// The one to ship when it must go there and back.
    pub round_trip: Option<String>,
    /// Each of the others, and why not.
    pub why_not: Vec<(String, String)>,
}

type Clock = fn(&Measurement) -> &Summary;

pub fn answer(results: &[Measurement], max_error: Option<f64>) -> Answer {
    let eligible: Vec<&Measurement> =
        results.iter().filter(|result| objection(result, max_error).is_none()).collect();
    let fastest =
        |clock: Clock| eligible.iter().copied().min_by(|a, b| clock(a).median.total_cmp(&clock(b).median));
    let (kernel, total): (Clock, Clock) = (|result| &result.kernel_ms, |result| &result.total_ms);
    let (resident, round_trip) = (fastest(kernel), fastest(total));
    let sentence = match resident.zip(round_trip) {
        None if results.iter().any(|result| result.detail.software_adapter) => {
            "No variant can be recommended: times on a software adapter say nothing about GPUs.".into()
        }
        None => "No variant can be recommended.".into(),
        Some((best, _)) if best.kernel_ms.samples.len() < MIN_ROUNDS => {
            format!(
                "Can't tell in under {MIN_ROUNDS} rounds; allow more seconds. So far {} leads.",
                best.detail.label
            )
        }
        Some((a, b)) if a.variant == b.variant => {
            format!("Ship {}.", case_for(a, results, &eligible, kernel))
        }
        Some((a, b)) => format!(
            "With the data resident, ship {}. For the round trip, ship {}.",
            case_for(a, results, &eligible, kernel),
            case_for(b, results, &eligible, total)
        ),
    };
    let is_chosen = |result: &Measurement| {
        [resident, round_trip].into_iter().flatten().any(|chosen| chosen.variant == result.variant)
    };
    let why_not = results.iter().filter(|result| !is_chosen(result)).map(|result| {
        let slower = || {
            resident
                .map_or_else(String::new, |best| relation(paired(best, result, kernel), &best.detail.label))
        };
        (result.detail.label.clone(), objection(result, max_error).unwrap_or_else(slower))
    });
    let name = |result: &Measurement| result.variant.clone();
    Answer {
        sentence,
        max_error,
        why_not: why_not.collect(),
        resident: resident.map(name),
        round_trip: round_trip.map(name),
    }
}

fn objection(result: &Measurement, max_error: Option<f64>) -> Option<String> {
    let Measurement { accuracy, detail, .. } = result;
    match max_error {
        _ if detail.fidelity == Fidelity::Flawed => Some("it is flawed by design".into()),
        _ if !accuracy.passed => {
            Some(format!("it fails its check: {}", accuracy.violation.as_deref().unwrap_or("wrong output")))
        }
        Some(budget) if accuracy.largest() > budget => Some(format!(
            "its error of {} is over the budget of {}",
            format::number(accuracy.largest()),
            format::number(budget)
        )),
        _ => detail
            .software_adapter
            .then(|| "it ran on a software adapter, which says nothing about a GPU".into()),
    }
}

fn paired(baseline: &Measurement, other: &Measurement, clock: Clock) -> Option<Ratio> {
    Ratio::paired(&clock(baseline).samples, &clock(other).samples)
}

fn case_for(best: &Measurement, all: &[Measurement], eligible: &[&Measurement], clock: Clock) -> String {
    let others = || eligible.iter().copied().filter(|other| other.variant != best.variant);
    let runner_up = others().min_by(|a, b| clock(a).median.total_cmp(&clock(b).median));
    let rival = all.first().filter(|baseline| baseline.variant != best.variant).or(runner_up);
    let mut text = format!("{}: {}", best.detail.label, format::time(clock(best).median));
    if let Some(rival) = rival {
        text += &format!(", {}", relation(paired(rival, best, clock), &rival.detail.label));
    }
    text += &format!(", {}", error_words(&best.accuracy));
    let is_close = |other: &&Measurement| {
        paired(other, best, clock).is_none_or(|ratio| ratio.verdict != Verdict::Faster)
    };
    if let Some(close) =
        runner_up.filter(is_close).filter(|close| rival.is_none_or(|rival| rival.variant != close.variant))
    {
        text += &format!(" ({} may be as fast)", close.detail.label);
    }
    text
}

/// "1.82× faster than NAME (1.79–1.85)", and its like for the other verdicts.
pub fn relation(ratio: Option<Ratio>, other: &str) -> String {
    let Some(Ratio { speedup, low, high, verdict }) = ratio else {
        return format!("not timed beside {other}");
    };
    let span = |low, high| format!("({}–{})", format::number(low), format::number(high));
    match verdict {
        Verdict::Faster => format!("{}× faster than {other} {}", format::number(speedup), span(low, high)),
        Verdict::Slower => {
            format!("{}× slower than {other} {}", format::number(1.0 / speedup), span(1.0 / high, 1.0 / low))
        }
        Verdict::Same => format!("as fast as {other}, within 1%"),
        // Only a want of rounds leaves an interval like this without a verdict.
        Verdict::Unclear if low == high || low > 1.0 + MARGIN || high < 1.0 - MARGIN => {
            format!("timed in too few rounds to be ranked against {other}")
        }
        Verdict::Unclear => format!("not clearly faster or slower than {other} {}", span(low, high)),
    }
}

/// The results that no other beats in both kernel time and error, from the most accurate on.
pub fn pareto_front<'a>(results: &[&'a Measurement]) -> Vec<&'a Measurement> {
    let mut front: Vec<_> = results
        .iter()
        .copied()
        .filter(|result| result.accuracy.passed && result.detail.fidelity != Fidelity::Flawed)
        .collect();
    front.sort_by(|a, b| {
        a.accuracy
            .largest()
            .total_cmp(&b.accuracy.largest())
            .then(a.kernel_ms.median.total_cmp(&b.kernel_ms.median))
    });
    front.dedup_by(|next, kept| next.kernel_ms.median >= kept.kernel_ms.median);
    front
}

/// Where a logarithmic axis of errors puts the exact results: a decade below all the others.
pub fn exact_decade(results: &[&Measurement]) -> f64 {
    let errors = results.iter().map(|result| result.accuracy.max_error).filter(|&error| error > 0.0);
    errors.fold(1.0, f64::min).log10().floor() - 1.0
}

pub fn error_words(accuracy: &Accuracy) -> String {
    match accuracy {
        Accuracy { differing: 0, .. } => "bit-identical to the reference".into(),
        Accuracy { non_finite: 0, .. } => {
            format!("with a largest error of {}", format::number(accuracy.max_error))
        }
        _ => format!("with {} values that are NaN or infinite", accuracy.non_finite),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
        assert_eq!(answer(&results, None).resident.as_deref(), Some("sampler"));
        let within = answer(&results, Some(0.1));
        assert_eq!(
            (within.resident.as_deref(), within.round_trip.as_deref()),
            (Some("exact-gpu"), Some("cpu"))
        );
        assert_eq!(
            within.why_not,
            [("sampler".into(), "its error of 0.500 is over the budget of 0.100".into())]
        );
        assert!(
            within
                .sentence
                .starts_with("With the data resident, ship exact-gpu: 2.00 ms, 2.00× faster than cpu")
        );
    }

    #[test]
    fn the_front_leaves_out_what_is_both_slower_and_less_accurate() {
        let results = [
            result("a", 4.0, 4.0, 0.0),
            result("b", 5.0, 5.0, 0.1),
            result("c", 1.0, 1.0, 0.5),
            result("d", 6.0, 6.0, 0.0),
        ];
        let front: Vec<_> =
            pareto_front(&results.each_ref()).iter().map(|result| result.variant.as_str()).collect();
        assert_eq!(front, ["a", "c"]);
    }

    #[test]
    fn flawed_failing_and_software_variants_are_never_recommended() {
        let mut results = [1.0, 2.0, 3.0, 4.0].map(|time| result(&time.to_string(), time, time, 0.0));
        results[0].detail.fidelity = Fidelity::Flawed;
        results[1].accuracy.passed = false;
        results[2].detail.software_adapter = true;
        assert_eq!(answer(&results, None).resident.as_deref(), Some("4"));
        assert_eq!(answer(&results[..3], None).resident, None);
    }
}

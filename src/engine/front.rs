//! The answer where every variant is approximate, and the user has given no budget to choose by.

use super::results::Measurement;
use crate::compare::Metric;
use crate::measure::format;

/// Names the best-looking variant, the fastest, and those between that no other beats in both. Returns that sentence
/// and those variants, the fastest first. `timed` has those of the `offers` whose times mean something.
pub fn front<'a>(
    offers: &[&'a Measurement],
    timed: &[&'a Measurement],
) -> Option<(String, Vec<&'a Measurement>)> {
    let badness = |metric: Metric, result: &Measurement| {
        metric.mean_of(&result.accuracy).map(|value| metric.as_error(value))
    };
    let error = |result: &Measurement| badness(Metric::Psnr, result).unwrap_or(result.accuracy.rmse);
    let by_time = |a: &&Measurement, b: &&Measurement| a.kernel_ms.median.total_cmp(&b.kernel_ms.median);
    let best = offers.iter().copied().min_by(|a, b| error(a).total_cmp(&error(b)).then(by_time(a, b)))?;
    let mut front = timed.to_vec();
    front.sort_by(by_time);
    front.dedup_by(|slower, kept| error(slower) >= error(kept));

    let figures = |result: &Measurement| {
        let mean = if result.accuracy.mean_psnr.is_some() { "mean " } else { "" };
        let quality = match Metric::Psnr.mean_of(&result.accuracy) {
            Some(f64::INFINITY) => "no error".into(),
            Some(psnr) => format!("{mean}PSNR {psnr:.2} dB"),
            None => format!("RMSE {}", format::number(result.accuracy.rmse)),
        };
        let is_timed = timed.iter().any(|other| std::ptr::eq(*other, result));
        let time =
            if is_timed { format!(", {}", format::time(result.kernel_ms.median)) } else { String::new() };
        format!("{} ({quality}{time})", result.detail.label)
    };
    let mut sentence = match &front[..] {
        [only] if std::ptr::eq(*only, best) && timed.len() > 1 => {
            format!("The best-looking is also the fastest: {}.", figures(best))
        }
        [fastest, ..] if timed.len() > 1 => {
            format!("The best-looking is {}, and the fastest is {}.", figures(best), figures(fastest))
        }
        _ => format!("The best-looking is {}.", figures(best)),
    };
    let between: Vec<_> = front
        .iter()
        .skip(1)
        .filter(|result| !std::ptr::eq(**result, best))
        .map(|result| figures(result))
        .collect();
    if !between.is_empty() {
        sentence += &format!(" On the front between them: {}.", between.join(", "));
    }
    for metric in Metric::PERCEPTUAL {
        let scored = offers.iter().filter_map(|result| Some((result, badness(metric, result)?)));
        if let Some((other, least)) = scored.min_by(|a, b| a.1.total_cmp(&b.1))
            && badness(metric, best).is_some_and(|own| own > least)
        {
            sentence += &format!(" By {}, {} looks best.", metric.name(), other.detail.label);
        }
    }
    Some((sentence, front))
}

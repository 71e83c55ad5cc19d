//! What this machine says to a step's question.

use std::sync::Arc;

use crate::measure::{MIN_ROUNDS, Ratio, Verdict, format};
use crate::report::row::{Cell, Tone};
use crate::report::sentence;
use crate::service::Measurement;
use crate::ui::document::Layout;
use crate::ui::state::State;

/// How far a ratio may be from the reported one and still be called alike.
const ALIKE: f64 = 1.25;

#[derive(Clone)]
pub struct Answer {
    /// The answer in two or three words.
    pub figure: String,
    pub sentence: Cell,
    /// Whether that is what people expect, if they expect anything.
    pub remark: String,
    /// What it was raced on.
    pub conditions: String,
    pub results: Arc<Vec<Measurement>>,
}

impl Answer {
    /// Nothing while the step is still being measured.
    pub fn to_the_step(state: &State) -> Option<Self> {
        let step = state.tour.as_ref()?.step().filter(|step| !step.slide)?;
        let snapshot = state.current_snapshot()?;
        let conditions = format!("{} at {}", state.session.setup.source.short_name(), snapshot.job.size);
        if step.explain {
            let found = state.explanation(&snapshot.variants.get(state.session.looks.selected)?.spec)?;
            let sentence = format!("{}: {}", found.label, found.sentence).into();
            let figure = found.limit_here.in_words().into();
            return Some(Self {
                figure,
                sentence,
                remark: String::new(),
                conditions,
                results: Arc::default(),
            });
        }
        let rows = state.live_rows();
        let last = rows.len().checked_sub(1)?;
        let is_about_speed = step.view.layout == Layout::Speed || step.expected.is_some();
        let loss = || sentence::loss(&rows).filter(|_| !is_about_speed);
        let sentence = loss().or_else(|| sentence::live(&rows, last, step.round_trip))?;
        let rival = rows.get(last).filter(|row| row.result.kernel_ms.samples.len() >= MIN_ROUNDS);
        let remark = match rival.and_then(|row| row.speed_up(step.round_trip)).zip(step.expected) {
            _ if [0, last].iter().any(|&index| rows[index].result.detail.software_adapter)
                && sentence.tone != Tone::Bad =>
            {
                "That says nothing about GPUs.".into()
            }
            Some((ratio, expected)) => against_folklore(expected, ratio),
            None => String::new(),
        };
        let harm = || {
            state
                .live_row(state.session.looks.selected)
                .filter(|_| !is_about_speed)
                .and_then(|row| sentence::harm(&row))
        };
        let caught = || rows.iter().any(|row| !row.result.is_ranked()).then(|| "Caught".into());
        let figure =
            harm().or_else(caught).or_else(|| sentence::lead(&rows, step.round_trip)).unwrap_or_default();
        Some(Self { figure, sentence, remark, conditions, results: Arc::clone(&snapshot.results) })
    }
}

/// Whether this machine bears out what people expect. Up to 1.1 they expect only "faster", and at
/// 1 only "no slower".
fn against_folklore(expected: f64, ratio: Ratio) -> String {
    let reported = format::count_or_number(expected);
    match (expected, ratio.verdict) {
        (..=1.0, Verdict::Slower) if ratio.high < 0.95 => "This machine does not bear that out.".into(),
        (..=1.0, _) if ratio.low >= 0.95 => "This machine agrees.".into(),
        (..=1.0, _) | (_, Verdict::Unclear) => "This machine cannot tell yet.".into(),
        (_, Verdict::Slower | Verdict::Same) => "This machine does not bear that out.".into(),
        (..=1.1, Verdict::Faster) => "This machine agrees.".into(),
        _ if ratio.speedup > expected * ALIKE => {
            format!("This machine agrees, by even more than {reported}×.")
        }
        _ if ratio.speedup < expected / ALIKE => {
            format!("This machine finds a gain, but less than {reported}×.")
        }
        _ => "This machine agrees.".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_greater_gain_than_the_reported_one_confirms_it() {
        let said = |expected, speedup: f64| {
            against_folklore(expected, Ratio::paired(&[speedup; 9], &[1.0; 9]).unwrap())
        };
        assert_eq!(said(1.82, 1.7), "This machine agrees.");
        assert_eq!(said(1.82, 7.0), "This machine agrees, by even more than 1.82×.");
        assert_eq!(said(8.0, 3.0), "This machine finds a gain, but less than 8×.");
        assert_eq!(
            [said(1.1, 1.0), said(8.0, 0.5), said(1.0, 0.8)],
            ["This machine does not bear that out."; 3]
        );
        assert_eq!(said(1.0, 1.0), "This machine agrees.");
    }
}

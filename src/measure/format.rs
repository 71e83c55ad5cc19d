//! Numbers as people read them: three significant digits and a unit.

use super::{MARGIN, Ratio, Verdict};

/// A shorter time is given in microseconds. This is the least value that rounds to 0.100 ms.
pub const LEAST_MS: f64 = 0.09995;

pub fn number(value: f64) -> String {
    if value == 0.0 {
        return "0".into();
    }
    if value.is_nan() {
        return "NaN".into();
    }
    if value.is_infinite() {
        return if value < 0.0 { "-∞" } else { "∞" }.into();
    }
    // Rounding first settles the exponent of a value such as 9.996.
    let scientific = format!("{value:.2e}");
    let rounded: f64 = scientific.parse().unwrap_or(value);
    match rounded.abs().log10().floor() as i32 {
        exponent @ -3..=5 => format!("{rounded:.*}", (2 - exponent).max(0) as usize),
        _ => scientific,
    }
}

/// Formats a whole number without decimals, and any other value as [`number`] does.
pub fn count_or_number(value: f64) -> String {
    // Adding zero turns -0 into 0.
    if value.fract() == 0.0 && value.abs() < 1e9 { (value + 0.0).to_string() } else { number(value) }
}

/// Formats a value without the noise in its last digits, so that three steps of 0.1 read 0.3.
pub fn plain(value: f64) -> String {
    (value as f32).to_string()
}

/// Formats milliseconds in whichever of µs, ms and s suits them.
pub fn time(ms: f64) -> String {
    if ms >= 999.5 { format!("{} s", number(ms / 1e3)) } else { time_in(ms, ms < LEAST_MS) }
}

pub fn time_in(milliseconds: f64, microseconds: bool) -> String {
    if microseconds {
        format!("{} µs", number(milliseconds * 1e3))
    } else {
        format!("{} ms", number(milliseconds))
    }
}

/// The least of 1, 2 or 5 times a power of ten that is no less than `rough`.
pub fn round_step(rough: f64) -> f64 {
    let decade = 10f64.powf(rough.log10().floor());
    [1.0, 2.0, 5.0].into_iter().find(|step| step * decade >= rough).unwrap_or(10.0) * decade
}

pub fn bytes(count: usize) -> String {
    match count {
        999_500.. => format!("{} MB", number(count as f64 / 1e6)),
        1000.. => format!("{} kB", number(count as f64 / 1e3)),
        _ => format!("{count} B"),
    }
}

/// Formats a share of 1 as a percentage. A very small share gets more decimals, so that it does not read as
/// 0.
pub fn percent(share: f64) -> String {
    let percent = share * 100.0;
    let decimals = match percent {
        9.95.. => 0,
        0.0095..0.095 => 2,
        0.0005..0.0095 => 3,
        _ => 1,
    };
    format!("{percent:.decimals$}%")
}

/// A speed-up for a table: "1.82× faster (1.79–1.85)", and its like for the other verdicts.
pub fn ratio(ratio: &Ratio) -> String {
    match ratio.verdict {
        Verdict::Faster | Verdict::Slower => format!("{} ({})", factor(ratio.speedup), interval(ratio)),
        Verdict::Same => "same, within 1%".into(),
        Verdict::Unclear if ratio.busy => "can't tell (the machine is busy)".into(),
        Verdict::Unclear if leans(ratio) => format!("perhaps {}", factor(ratio.speedup)),
        Verdict::Unclear => format!("can't tell ({})", interval(ratio)),
    }
}

/// The same figures for a sentence: "1.82× faster than OTHER (1.79–1.85)".
pub fn relation(ratio: Option<Ratio>, other: &str) -> String {
    let Some(ratio) = &ratio else { return format!("not timed beside {other}") };
    let factor = factor(ratio.speedup);
    match ratio.verdict {
        Verdict::Faster | Verdict::Slower => format!("{factor} than {other} ({})", interval(ratio)),
        Verdict::Same => format!("as fast as {other}, within 1%"),
        Verdict::Unclear if ratio.busy => {
            format!("not clearly faster or slower than {other}, since the machine is busy")
        }
        Verdict::Unclear if leans(ratio) => {
            format!("perhaps {factor} than {other}, in too few rounds to be sure")
        }
        Verdict::Unclear => format!("not clearly faster or slower than {other} ({})", interval(ratio)),
    }
}

/// Words a speed-up as "2.00× faster" or "2.00× slower". The number is never below 1, so that a pair has the
/// same digits whichever of the two is the baseline.
pub fn factor(speedup: f64) -> String {
    format!("{}× {}", number(speedup.max(1.0 / speedup)), if speedup < 1.0 { "slower" } else { "faster" })
}

fn interval(&Ratio { low, high, verdict, .. }: &Ratio) -> String {
    match verdict {
        Verdict::Faster => format!("{}–{}", number(low), number(high)),
        Verdict::Slower => format!("{}–{}", number(1.0 / high), number(1.0 / low)),
        _ => format!("{} to {}", factor(low), factor(high)),
    }
}

/// Whether a ratio without a verdict is too far from 1 to be called unclear.
fn leans(&Ratio { speedup, low, high, .. }: &Ratio) -> bool {
    low == high || low > 1.0 + MARGIN || high < 1.0 - MARGIN || speedup.max(1.0 / speedup) > 1.5
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_three_digits() {
        let values = [0.0, 1.0, 9.996, 1234.0, 0.001234, 0.000012345, -2.5, f64::INFINITY];
        assert_eq!(values.map(number), ["0", "1.00", "10.0", "1230", "0.00123", "1.23e-5", "-2.50", "∞"]);
        assert_eq!([0.0123, 0.27, 999.7].map(time), ["12.3 µs", "0.270 ms", "1.00 s"]);
    }

    #[test]
    fn a_slow_kernels_share_is_not_rounded_to_nothing() {
        let shares = [0.0, 0.00002, 0.00043, 0.00096, 0.046, 0.0996, 1.19];
        assert_eq!(shares.map(percent), ["0.0%", "0.002%", "0.04%", "0.1%", "4.6%", "10%", "119%"]);
    }

    #[test]
    fn a_ratio_has_the_same_digits_in_a_table_and_in_a_sentence() {
        let slower = Ratio { speedup: 0.015, low: 0.0125, high: 0.02, verdict: Verdict::Slower, busy: false };
        assert_eq!(ratio(&slower), "66.7× slower (50.0–80.0)");
        assert_eq!(relation(Some(slower), "a"), "66.7× slower than a (50.0–80.0)");
    }

    #[test]
    fn a_large_gap_is_never_called_unclear() {
        let noisy = Ratio { speedup: 6.0, low: 0.9, high: 7.0, verdict: Verdict::Unclear, busy: false };
        assert_eq!(ratio(&noisy), "perhaps 6.00× faster");
        assert_eq!(
            ratio(&Ratio { speedup: 1.0, high: 1.2, ..noisy }),
            "can't tell (1.11× slower to 1.20× faster)"
        );
    }
}

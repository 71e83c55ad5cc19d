//! Numbers as people read them: three significant digits and a unit.

use super::Ratio;

pub fn number(value: f64) -> String {
    if value == 0.0 {
        return "0".into();
    }
    if !value.is_finite() {
        return if value.is_nan() {
            "NaN".into()
        } else {
            format!("{}∞", if value < 0.0 { "-" } else { "" })
        };
    }
    // Rounding first settles the exponent of a value such as 9.996.
    let scientific = format!("{value:.2e}");
    let rounded: f64 = scientific.parse().unwrap_or(value);
    match rounded.abs().log10().floor() as i32 {
        exponent @ -3..=5 => format!("{rounded:.*}", (2 - exponent).max(0) as usize),
        _ => scientific,
    }
}

/// For values that are often counts, which need no decimals.
pub fn count_or_number(value: f64) -> String {
    if value.fract() == 0.0 && value.abs() < 1e9 { (value + 0.0).to_string() } else { number(value) }
}

pub fn time(milliseconds: f64) -> String {
    match milliseconds {
        ms if ms >= 999.5 => format!("{} s", number(ms / 1e3)),
        ms if ms >= 0.09995 => format!("{} ms", number(ms)),
        ms => format!("{} µs", number(ms * 1e3)),
    }
}

pub fn bytes(count: usize) -> String {
    match count as f64 {
        count if count >= 999_500.0 => format!("{} MB", number(count / 1e6)),
        count if count >= 1e3 => format!("{} kB", number(count / 1e3)),
        count => format!("{count} B"),
    }
}

pub fn percent(share: f64) -> String {
    if share < 0.0995 { format!("{:.1}%", share * 100.0) } else { format!("{:.0}%", share * 100.0) }
}

/// "1.82× (1.79–1.85)".
pub fn ratio(ratio: &Ratio) -> String {
    format!("{}× ({}–{})", number(ratio.speedup), number(ratio.low), number(ratio.high))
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
}

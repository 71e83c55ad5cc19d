//! Where in a picture the errors lie, which often tells their cause.

use std::ops::RangeInclusive;

use super::Tolerance;
use crate::data::Array;

/// A smaller picture is all edges.
const LEAST_SIDE: usize = 8;

/// The extent of the values that are outside a tolerance.
struct Extent {
    count: usize,
    /// Columns, rows and channels.
    spans: [RangeInclusive<usize>; 3],
    /// How far the innermost is from the picture's edge, counted from 1.
    depth: usize,
}

/// "only the outer pixel differs" and its like. Nothing where the errors are all over the picture.
pub fn where_errors_lie(got: &Array, want: &Array, tolerance: &Tolerance) -> Option<String> {
    let (height, width, channels) = match *want.shape() {
        [height, width] => (height, width, 1),
        [height, width, channels @ ..=4] => (height, width, channels),
        _ => return None,
    };
    if width.min(height) < LEAST_SIDE {
        return None;
    }
    let Extent { count, spans: [columns, rows, in_channels], depth } =
        extent(got, want, tolerance, [width, height, channels])?;
    let length = |span: &RangeInclusive<usize>| span.end() - span.start() + 1;
    let lines = |word: &str, span: &RangeInclusive<usize>| match length(span) {
        1 => format!("only {word} {} differs", span.start()),
        _ => format!("only {word}s {} to {} differ", span.start(), span.end()),
    };
    let place = if count < LEAST_SIDE {
        None
    } else if 2 * length(&columns) <= width && length(&columns) * height <= length(&rows) * width {
        Some(lines("column", &columns))
    } else if 2 * length(&rows) <= height {
        Some(lines("row", &rows))
    } else if depth == 1 {
        Some("only the outer pixel differs".into())
    } else if 4 * depth <= width.min(height) {
        Some(format!("only the outer {depth} pixels differ"))
    } else if *columns.start() >= LEAST_SIDE && columns.end() + 1 == width && count >= height {
        Some(lines("column", &columns))
    } else if *rows.start() >= LEAST_SIDE && rows.end() + 1 == height && count >= width {
        Some(lines("row", &rows))
    } else {
        None
    };
    let channel = (channels > 1 && length(&in_channels) == 1).then(|| in_channels.start());
    match (place, channel) {
        (Some(place), Some(channel)) => Some(format!("{place}, and only in channel {channel}")),
        (None, Some(channel)) => Some(format!("only channel {channel} differs")),
        (place, None) => place,
    }
}

fn extent(
    got: &Array,
    want: &Array,
    tolerance: &Tolerance,
    [width, height, channels]: [usize; 3],
) -> Option<Extent> {
    let mut found: Option<Extent> = None;
    let rows = got.byte_rows().zip(want.byte_rows()).enumerate();
    for (y, _) in rows.filter(|(_, (got, want))| got != want) {
        for index in 0..width * channels {
            let [got, want] = [got, want].map(|array| array.number(y * array.stride() + index));
            let at @ [x, ..] = [index / channels, y, index % channels];
            if got == want
                || (got.is_nan() && want.is_nan())
                || (got - want).abs() <= tolerance.at(x, y, want)
            {
                continue;
            }
            let extent = found.get_or_insert(Extent { count: 0, spans: at.map(|at| at..=at), depth: 0 });
            extent.count += 1;
            extent.depth = extent.depth.max((x + 1).min(y + 1).min(width - x).min(height - y));
            for (span, at) in extent.spans.iter_mut().zip(at) {
                *span = at.min(*span.start())..=at.max(*span.end());
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn said(is_wrong: impl Fn(usize, usize, usize) -> bool) -> Option<String> {
        let got = (0..20 * 40 * 3).map(|index| u8::from(is_wrong(index / 3 % 40, index / 120, index % 3)));
        let want = Array::collect(&[20, 40, 3], [0u8]);
        where_errors_lie(&Array::collect(&[20, 40, 3], got), &want, &Tolerance::Zero)
    }

    #[test]
    fn a_rim_a_tail_a_row_and_a_channel_are_named() {
        assert_eq!(said(|x, y, _| x % 39 == 0 || y % 19 == 0).unwrap(), "only the outer pixel differs");
        assert_eq!(said(|x, _, _| x >= 16).unwrap(), "only columns 16 to 39 differ");
        assert_eq!(said(|_, y, c| y == 19 && c == 0).unwrap(), "only row 19 differs, and only in channel 0");
        assert_eq!(said(|_, _, c| c == 2).unwrap(), "only channel 2 differs");
        assert_eq!(said(|x, y, _| (x + y) % 3 == 0), None);
    }
}

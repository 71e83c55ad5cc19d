//! Pictures with fewer pixels, for a link that cannot carry all of a moving one.

use crate::data::Array;

/// A smaller output is a table or a vector, whose every value counts.
const LEAST_SIDE: usize = 128;

/// The step that an output of this shape takes.
pub fn step_for(shape: &[usize], step: usize) -> usize {
    if matches!(shape, [rows, columns, ..] if *rows.min(columns) >= LEAST_SIDE) { step.max(1) } else { 1 }
}

/// The shape of every `step`th pixel of every `step`th row.
pub fn thin_shape(shape: &[usize], step: usize) -> Vec<usize> {
    shape
        .iter()
        .enumerate()
        .map(|(axis, &length)| if axis < 2 { length.div_ceil(step) } else { length })
        .collect()
}

/// Gives each pixel of `shape` that of `array` to which `place` leads along both axes.
pub fn picked(array: &Array, shape: &[usize], place: impl Fn(usize) -> usize) -> Array {
    let pixel = array.dtype().size() * shape[2..].iter().product::<usize>();
    let rows: Vec<_> = array.byte_rows().collect();
    let columns: Vec<_> = (0..shape[1]).map(|x| place(x) * pixel).collect();
    let mut picked = Array::to_overwrite(array.dtype(), shape);
    let (bytes, pitch) = (picked.bytes_mut(), shape[1] * pixel);
    for y in 0..shape[0] {
        if y > 0 && place(y) == place(y - 1) {
            bytes.copy_within((y - 1) * pitch..y * pitch, y * pitch);
            continue;
        }
        for (out, &at) in bytes[y * pitch..].chunks_exact_mut(pixel).zip(&columns) {
            out.copy_from_slice(&rows[place(y)][at..at + pixel]);
        }
    }
    picked
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thinned_picture_is_spread_over_the_pixels_that_it_came_from() {
        let whole = Array::collect(&[3, 3], 0..9u16);
        let thin = picked(&whole, &thin_shape(whole.shape(), 2), |at| 2 * at);
        assert_eq!(picked(&thin, whole.shape(), |at| at / 2).values::<u16>(), [0, 0, 2, 0, 0, 2, 6, 6, 8]);
    }
}

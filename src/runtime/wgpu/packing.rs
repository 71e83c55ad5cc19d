//! The host's side of a transfer: copies an array into staging memory and out of it, on every thread.
//!
//! A buffer is staged byte for byte. A texture's staged rows are padded to wgpu's alignment, and its
//! texels may differ from the array's pixels in type or in channels, so they are converted on the way.

use rayon::prelude::*;
use wgpu::WriteOnly;

use super::resource::BUFFER_UNIT;
use super::texels::Conversion;
use crate::data::{Array, DType, POISON, PixelKind};

/// A thread copies this much at a time. It is a whole number of texels in every format.
const BLOCK_BYTES: usize = 64 << 10;
/// Fewer blocks than this are not shared out, since one thread copies them before another has woken.
const LEAST_SHARED_BLOCKS: usize = 4;

/// How an array's rows lie in staging memory.
#[derive(Clone, Copy)]
pub struct Packing {
    pub host_pitch: usize,
    pub staged_pitch: usize,
    /// The staged bytes of a row that are not padding.
    pub staged_row: usize,
    /// How the array's pixels become the staged ones.
    pub conversion: Conversion,
}

impl Packing {
    /// The packing of a buffer, which is copied byte for byte.
    pub const PLAIN: Self = {
        let byte = PixelKind { dtype: DType::U8, channels: 1 };
        let conversion = Conversion { from: byte, to: byte, is_normalised: false };
        Self { host_pitch: BLOCK_BYTES, staged_pitch: BLOCK_BYTES, staged_row: BLOCK_BYTES, conversion }
    };

    /// Fills `staged`, which begins `start` bytes into the staged array.
    pub fn pack(&self, array: &Array, start: usize, staged: WriteOnly<[u8]>) {
        let host = array.bytes_rounded_up(BUFFER_UNIT);
        let (blocks, rest) = staged.into_chunks::<BLOCK_BYTES>();
        self.pack_block(host, start + blocks.len() * BLOCK_BYTES, rest);
        let blocks: Vec<_> = blocks.into_iter().collect();
        let blocks = blocks.into_par_iter().with_min_len(LEAST_SHARED_BLOCKS).enumerate();
        blocks.for_each(|(index, block)| self.pack_block(host, start + index * BLOCK_BYTES, block.into()));
    }

    fn pack_block(&self, host: &[u8], start: usize, mut staged: WriteOnly<[u8]>) {
        let Conversion { from, to, .. } = self.conversion;
        let [host_pixel, staged_pixel] = [from, to].map(|kind| kind.dtype.size() * kind.channels);
        let mut converted = Vec::new();
        let mut done = 0;
        while done < staged.len() {
            let (row, column) = ((start + done) / self.staged_pitch, (start + done) % self.staged_pitch);
            let length = self.staged_row.saturating_sub(column).min(staged.len() - done);
            let source =
                host.get(row * self.host_pitch + column / staged_pixel * host_pixel..).unwrap_or(&[]);
            let piece = if from == to {
                &source[..length.min(source.len())]
            } else {
                converted.clear();
                converted.resize(length, 0);
                self.conversion.row(source, &mut converted);
                &converted
            };
            staged.slice(done..done + piece.len()).copy_from_slice(piece);
            done += self.staged_pitch - column;
        }
    }

    /// Drains `staged`, which begins `start` bytes into the staged array, at the start of a row.
    pub fn unpack(&self, staged: &[u8], start: usize, array: &mut Array) {
        let Conversion { from, to, is_normalised } = self.conversion;
        let back = Conversion { from: to, to: from, is_normalised };
        let host = &mut array.bytes_mut()[start / self.staged_pitch * self.host_pitch..];
        let rows = host.par_chunks_mut(self.host_pitch.max(1)).zip(staged.par_chunks(self.staged_pitch));
        rows.with_min_len(LEAST_SHARED_BLOCKS * BLOCK_BYTES.div_ceil(self.staged_pitch))
            .enumerate()
            .for_each(|(index, (out, row))| {
                if from != to {
                    // The conversion skips texels that are still poison, so the array must start as poison.
                    let offset = (start / self.staged_pitch + index) * self.host_pitch;
                    let poison = POISON.to_ne_bytes().into_iter().cycle().skip(offset % 4);
                    out.iter_mut().zip(poison).for_each(|(byte, poison)| *byte = poison);
                }
                back.row(row, out);
            });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_of_three_channels_come_back_whole_from_any_chunks() {
        let (width, height, staged_pitch) = (333, 500, 1536);
        let mut random = fastrand::Rng::with_seed(1);
        let array = Array::collect(&[height, width, 3], std::iter::repeat_with(|| random.u8(..)));
        let [from, to] = ["rgb-u8", "rgba-u8"].map(|kind| kind.parse().unwrap());
        let conversion = Conversion { from, to, is_normalised: true };
        let packing = Packing { host_pitch: 3 * width, staged_pitch, staged_row: 4 * width, conversion };
        let mut back = Array::zeroed(DType::U8, array.shape());
        for rows in [0..7, 7..height] {
            let mut staged = vec![0; rows.len() * staged_pitch];
            packing.pack(&array, rows.start * staged_pitch, WriteOnly::from_mut(&mut staged[..]));
            assert_eq!(staged[..4], [&array.bytes()[rows.start * 3 * width..][..3], &[255]].concat());
            packing.unpack(&staged, rows.start * staged_pitch, &mut back);
        }
        assert!(back.bytes() == array.bytes());
    }
}

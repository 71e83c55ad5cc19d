//! One block's search window, and a candidate packed so that the least number wins.

use super::MAX_RANGE;
use crate::cpu::{Cpu, Rows};
use crate::data::{Job, Outputs, Plane};
use crate::error::Result;

/// From the top: 16 bits of SAD, 7 of |dx| + |dy|, 7 of dy, and whether dx is positive. That is
/// the tie rule, so one integer minimum applies it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key(pub u32);

impl Key {
    pub const SAD_SHIFT: u32 = 15;
    pub const NONE: Self = Self(u32::MAX);

    #[inline(always)]
    pub fn new(sad: u32, [dx, dy]: [i32; 2]) -> Self {
        Self((sad << Self::SAD_SHIFT) + Self::x_part(dx) + Self::y_part(dy))
    }

    #[inline(always)]
    pub const fn x_part(dx: i32) -> u32 {
        (dx.unsigned_abs() << 8) | (dx > 0) as u32
    }

    #[inline(always)]
    pub const fn y_part(dy: i32) -> u32 {
        (dy.unsigned_abs() << 8) | (((dy + MAX_RANGE) as u32) << 1)
    }

    /// The x parts and the y parts of the vectors from `corner` on.
    #[inline(always)]
    pub fn parts_from(corner: [i32; 2]) -> [&'static [u32]; 2] {
        const COUNT: usize = 2 * MAX_RANGE as usize + 1;
        static PARTS: [[u32; COUNT]; 2] = {
            let mut parts = [[0; COUNT]; 2];
            let mut index = 0;
            while index < COUNT {
                parts[0][index] = Key::x_part(index as i32 - MAX_RANGE);
                parts[1][index] = Key::y_part(index as i32 - MAX_RANGE);
                index += 1;
            }
            parts
        };
        [0, 1].map(|axis| &PARTS[axis][(corner[axis] + MAX_RANGE) as usize..])
    }

    #[inline(always)]
    pub fn sad(self) -> u32 {
        self.0 >> Self::SAD_SHIFT
    }

    #[inline(always)]
    pub fn vector(self) -> [i32; 2] {
        let dy = ((self.0 >> 1) & 127) as i32 - MAX_RANGE;
        let across = ((self.0 >> 8) & 127) as i32 - dy.abs();
        [if self.0 & 1 == 1 { across } else { -across }, dy]
    }
}

#[derive(Clone, Copy)]
pub struct Frames<'a> {
    pub current: Plane<'a, u8>,
    pub previous: Plane<'a, u8>,
    pub side: usize,
    pub range: i32,
    pub columns: usize,
    pub rows: usize,
}

impl<'a> Frames<'a> {
    pub fn of(job: &'a Job) -> Result<Self> {
        let current = job.plane("current")?;
        let previous = job.plane("previous")?;
        let side = job.params().count("block");
        let range = job.params().count("range") as i32;
        Ok(Self {
            current,
            previous,
            side,
            range,
            columns: current.width / side,
            rows: current.height / side,
        })
    }

    pub fn corners(&self) -> impl Iterator<Item = (usize, usize)> + use<> {
        let Self { side, columns, rows, .. } = *self;
        (0..columns * rows).map(move |index| (index % columns * side, index / columns * side))
    }

    #[inline(always)]
    pub fn block(&self, x: usize, y: usize) -> Block<'a> {
        let least = [x, y].map(|at| -self.range.min(at as i32));
        let most = [self.current.width - x, self.current.height - y]
            .map(|room| self.range.min((room - self.side) as i32));
        let stride = self.current.stride;
        Block {
            current: &self.current.data[y * stride + x..],
            previous: self.previous.data,
            x,
            y,
            stride,
            side: self.side,
            least,
            most,
        }
    }

    /// Has each thread `search` rows of blocks, and unpacks the keys into the outputs.
    pub fn search(&self, cpu: &Cpu, outputs: &mut Outputs, search: impl Fn(Rows<u32>) + Sync) -> Result<()> {
        let mut keys = vec![0; self.columns * self.rows];
        cpu.share_rows(&mut keys, self.columns, search);
        for (out, &key) in outputs.array_mut("vectors")?.values_mut().iter_mut().zip(&keys) {
            *out = Key(key).vector();
        }
        for (out, &key) in outputs.values_mut("sad")?.iter_mut().zip(&keys) {
            *out = Key(key).sad();
        }
        Ok(())
    }

    /// The blocks of these rows, each with the place for its key.
    #[inline(always)]
    pub fn blocks<'k>(&self, rows: Rows<'_, 'k, u32>) -> impl Iterator<Item = (Block<'a>, &'k mut u32)> {
        rows.flat_map(move |(row, keys)| {
            (0..).zip(keys).map(move |(column, key)| (self.block(column * self.side, row * self.side), key))
        })
    }
}

#[derive(Clone, Copy)]
pub struct Block<'a> {
    /// From the block's corner on.
    pub current: &'a [u8],
    /// The whole frame.
    previous: &'a [u8],
    pub x: usize,
    pub y: usize,
    pub stride: usize,
    pub side: usize,
    /// The corners of the rectangle of vectors that keep the block inside the frame.
    pub least: [i32; 2],
    pub most: [i32; 2],
}

impl<'a> Block<'a> {
    #[inline(always)]
    pub fn allows(&self, [dx, dy]: [i32; 2]) -> bool {
        (self.least[0]..=self.most[0]).contains(&dx) && (self.least[1]..=self.most[1]).contains(&dy)
    }

    #[inline(always)]
    pub fn nearest_allowed(&self, vector: [i32; 2]) -> [i32; 2] {
        [0, 1].map(|axis| vector[axis].max(self.least[axis]).min(self.most[axis]))
    }

    /// How many vectors are allowed each way.
    #[inline(always)]
    pub fn extent(&self) -> [usize; 2] {
        [0, 1].map(|axis| (self.most[axis] - self.least[axis] + 1) as usize)
    }

    /// Where `vector` moves the block's corner to.
    #[inline(always)]
    pub fn position(&self, [dx, dy]: [i32; 2]) -> [usize; 2] {
        [self.x.wrapping_add_signed(dx as isize), self.y.wrapping_add_signed(dy as isize)]
    }

    /// The previous frame from the moved block's corner on.
    #[inline(always)]
    pub fn moved(&self, vector: [i32; 2]) -> &'a [u8] {
        let [x, y] = self.position(vector);
        &self.previous[y * self.stride + x..]
    }

    #[inline(always)]
    pub fn current_row(&self, row: usize) -> &'a [u8] {
        &self.current[row * self.stride..][..self.side]
    }

    #[inline(always)]
    pub fn previous_row(&self, vector: [i32; 2], row: usize) -> &'a [u8] {
        &self.moved(vector)[row * self.stride..][..self.side]
    }

    /// Folds over the pairs of pixels that `vector` brings together.
    #[inline(always)]
    pub fn fold<T>(&self, vector: [i32; 2], mut total: T, add: impl Fn(T, u8, u8) -> T) -> T {
        for row in 0..self.side {
            for (&current, &previous) in self.current_row(row).iter().zip(self.previous_row(vector, row)) {
                total = add(total, current, previous);
            }
        }
        total
    }

    #[inline(always)]
    pub fn plain_sad(&self, vector: [i32; 2]) -> u32 {
        self.fold(vector, 0, |sum, a, b| sum + u32::from(a.abs_diff(b)))
    }

    /// The best of every allowed vector.
    #[inline(always)]
    pub fn try_all(&self, sad: impl Fn([i32; 2]) -> u32) -> Key {
        let mut best = Key::NONE;
        for dy in self.least[1]..self.most[1] + 1 {
            for dx in self.least[0]..self.most[0] + 1 {
                best = best.min(Key::new(sad([dx, dy]), [dx, dy]));
            }
        }
        best
    }
}

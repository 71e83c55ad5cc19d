//! The tuned stencil. It only ever adds: a running sum that subtracts would break the bound.

use super::{MAX_RADIUS, MAX_TAPS};
use crate::cpu::{self, Cpu, Portable, with_isa};
use crate::data::{Job, Outputs, Plane};
use crate::error::Result;

/// Output rows that share the middle of their column sums.
pub const GROUP: usize = 4;
/// Columns at a time, so that the partial sums stay in the first-level cache.
const STRIP: usize = 1024;

/// Each method does a leading part of `out` and returns its length; plain code does the rest.
/// With `stream`, it may store past the cache.
pub trait Vectors: Copy {
    fn three_by_three(self, rows: [&[f32]; 3], out: &mut [f32], stream: bool) -> usize;
    /// `out[i]` = the sum of every `term[i]`.
    fn add(self, terms: &[&[f32]], out: &mut [f32], stream: bool) -> usize;
    /// Fills each of `sums` with the sum of all but three of `rows`: the first leaves out the last
    /// three, and each next one moves down by a row. It does all of them, not a leading part.
    #[inline(always)]
    fn column_sums(self, rows: &[&[f32]], sums: [&mut [f32]; GROUP]) {
        let ([first, second, third, last], taps) = (sums, rows.len() - (GROUP - 1));
        add(self, &rows[GROUP - 1..taps], last, false);
        add(self, &[last, rows[0], rows[1], rows[2]], first, false);
        add(self, &[last, rows[1], rows[2], rows[taps]], second, false);
        add(self, &[last, rows[2], rows[taps], rows[taps + 1]], third, false);
        for (x, sum) in last.iter_mut().enumerate() {
            *sum += rows[taps][x] + rows[taps + 1][x] + rows[taps + 2][x];
        }
    }
    /// Makes streamed stores visible to other threads.
    fn fence(self) {}
}

pub fn run(job: &Job, cpu: &Cpu, outputs: &mut Outputs) -> Result<()> {
    let (image, radius) = (job.plane::<f32>("image")?, job.params().count("radius"));
    let stream = cpu::should_stream(8 * job.size.pixels());
    cpu.bands(outputs.values_mut("sum")?, image.width, |top, band| {
        with_isa!(cpu.isa, |simd| {
            match radius {
                1 => narrow(simd, image, top, band, stream),
                _ => wide(simd, image, radius, top, band, stream),
            }
            simd.fence();
        });
    });
    Ok(())
}

#[inline(always)]
fn narrow(simd: impl Vectors, image: Plane<f32>, top: usize, band: &mut [f32], stream: bool) {
    for (y, out) in (top as isize..).zip(band.chunks_exact_mut(image.width)) {
        let rows = [image.clamped_row(y - 1), image.clamped_row(y), image.clamped_row(y + 1)];
        for x in simd.three_by_three(rows, out, stream)..out.len() {
            out[x] = window(rows, x);
        }
    }
}

#[inline(always)]
pub fn column(rows: [&[f32]; 3], x: usize) -> f32 {
    let x = x.min(rows[0].len() - 1);
    rows[0][x] + rows[1][x] + rows[2][x]
}

#[inline(always)]
fn window(rows: [&[f32]; 3], x: usize) -> f32 {
    column(rows, x.saturating_sub(1)) + column(rows, x) + column(rows, x + 1)
}

#[repr(align(64))]
struct Scratch([f32; STRIP + 6 * MAX_RADIUS]);

#[inline(always)]
fn wide(simd: impl Vectors, image: Plane<f32>, radius: usize, top: usize, band: &mut [f32], stream: bool) {
    const MARGIN: usize = MAX_RADIUS;
    let (width, taps) = (image.width, 2 * radius + 1);
    let (mut columns, Scratch(quads)) = ([const { Scratch([0.0; _]) }; GROUP], &mut Scratch([0.0; _]));
    for (y, group) in (top as isize..).step_by(GROUP).zip(band.chunks_mut(GROUP * width)) {
        for left in (0..width).step_by(STRIP) {
            let right = (left + STRIP).min(width);
            let (first, end) = (left.saturating_sub(MARGIN), (right + MARGIN).min(width));
            let mut rows = [&image.data[..0]; MAX_TAPS + GROUP - 1];
            for (dy, row) in (-(radius as isize)..).zip(&mut rows[..taps + GROUP - 1]) {
                *row = &image.clamped_row(y + dy)[first..end];
            }
            let (start, stop) = (MARGIN + first - left, MARGIN + end - left);
            simd.column_sums(
                &rows[..taps + GROUP - 1],
                columns.each_mut().map(|Scratch(sums)| &mut sums[start..stop]),
            );

            for (Scratch(columns), out) in columns.iter_mut().zip(group.chunks_exact_mut(width)) {
                let (first_column, last_column) = (columns[start], columns[stop - 1]);
                columns[..start].fill(first_column);
                columns[stop..stop + MARGIN].fill(last_column);
                sum_across(simd, &columns[MARGIN - radius..], taps, quads, &mut out[left..right], stream);
            }
        }
    }
}

/// `out[x]` = the sum of `columns[x..x + taps]`, from sums of four where that saves loads.
#[inline(always)]
fn sum_across(
    simd: impl Vectors,
    columns: &[f32],
    taps: usize,
    quads: &mut [f32],
    out: &mut [f32],
    stream: bool,
) {
    let whole_quads = if taps >= 12 { taps / 4 } else { 0 };
    if whole_quads > 0 {
        let count = (out.len() + taps).next_multiple_of(8);
        add(simd, &[columns, &columns[1..], &columns[2..], &columns[3..]], &mut quads[..count], false);
    }
    let (mut terms, count) = ([columns; MAX_TAPS], taps - 3 * whole_quads);
    for (index, term) in terms[..count].iter_mut().enumerate() {
        *term = if index < whole_quads { &quads[4 * index..] } else { &columns[index + 3 * whole_quads..] };
    }
    add(simd, &terms[..count], out, stream);
}

#[inline(always)]
fn add(simd: impl Vectors, terms: &[&[f32]], out: &mut [f32], stream: bool) {
    for x in simd.add(terms, out, stream)..out.len() {
        out[x] = terms.iter().map(|term| term[x]).sum();
    }
}

impl Vectors for Portable {
    fn three_by_three(self, rows: [&[f32]; 3], out: &mut [f32], _: bool) -> usize {
        out[0] = window(rows, 0);
        let windows = rows[0].windows(3).zip(rows[1].windows(3)).zip(rows[2].windows(3));
        for (out, ((a, b), c)) in out[1..].iter_mut().zip(windows) {
            *out = (a[0] + b[0] + c[0]) + (a[1] + b[1] + c[1]) + (a[2] + b[2] + c[2]);
        }
        out.len() - 1
    }

    fn add(self, terms: &[&[f32]], out: &mut [f32], _: bool) -> usize {
        out.copy_from_slice(&terms[0][..out.len()]);
        for term in &terms[1..] {
            out.iter_mut().zip(*term).for_each(|(sum, value)| *sum += value);
        }
        out.len()
    }
}

//! Rows shared out among threads in long runs, for kernels whose rows differ in cost and which carry
//! state from one row to the next.

use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

use super::Cpu;

struct Share<'a, T> {
    first_row: usize,
    rows: &'a mut [T],
}

/// One thread's rows with their numbers: its own share in order, then the far half of the largest
/// share that is left, and so on.
pub struct Rows<'s, 'a, T> {
    shares: &'s Mutex<Vec<Share<'a, T>>>,
    own: usize,
    row_len: usize,
}

impl<'a, T> Iterator for Rows<'_, 'a, T> {
    type Item = (usize, &'a mut [T]);

    fn next(&mut self) -> Option<Self::Item> {
        let mut shares = self.shares.lock().unwrap_or_else(PoisonError::into_inner);
        if shares[self.own].rows.is_empty() {
            let largest = shares.iter_mut().max_by_key(|share| share.rows.len())?;
            let kept = largest.rows.len() / self.row_len / 2;
            let rows = largest.rows.split_off_mut(kept * self.row_len..)?;
            shares[self.own] = Share { first_row: largest.first_row + kept, rows };
        }
        let own = &mut shares[self.own];
        let row = own.rows.split_off_mut(..self.row_len)?;
        own.first_row += 1;
        Some((own.first_row - 1, row))
    }
}

impl Cpu {
    /// Calls `work` once for each thread, or for each row if there are fewer. Between them the calls get
    /// every whole row of `out` once.
    pub(crate) fn share_rows<T: Send>(
        &self,
        mut out: &mut [T],
        row_len: usize,
        work: impl Fn(Rows<T>) + Sync,
    ) {
        let rows = out.len().checked_div(row_len).unwrap_or(0);
        let count = self.threads.min(rows);
        let shares = (0..count).filter_map(|index| {
            let [first_row, end] = [index, index + 1].map(|index| index * rows / count);
            Some(Share { first_row, rows: out.split_off_mut(..(end - first_row) * row_len)? })
        });
        let shares = &Mutex::new(shares.collect());
        let work = |own| work(Rows { shares, own, row_len });
        match count {
            1 => work(0),
            _ => (0..count).into_par_iter().with_max_len(1).for_each(work),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cpu::Isa;

    #[test]
    fn every_row_is_given_out_once_with_its_number() {
        for (threads, rows) in [(1, 5), (2, 0), (2, 1), (16, 67), (16, 9)] {
            let mut out = vec![0; 3 * rows];
            Cpu { isa: Isa::Portable, threads }.share_rows(&mut out, 3, |rows| {
                rows.for_each(|(number, row)| row.iter_mut().for_each(|value| *value += number + 1));
            });
            assert_eq!(out, (0..3 * rows).map(|index| index / 3 + 1).collect::<Vec<_>>());
        }
    }

    #[test]
    fn a_thread_takes_over_the_rows_of_one_that_is_late() {
        let mut first = [(); 4];
        let mut second = [(); 4];
        let shares =
            vec![Share { first_row: 0, rows: &mut first }, Share { first_row: 4, rows: &mut second }];
        let rows = Rows { shares: &Mutex::new(shares), own: 0, row_len: 1 };
        assert_eq!(rows.map(|(number, _)| number).collect::<Vec<_>>(), [0, 1, 2, 3, 6, 7, 5, 4]);
    }
}

//! Leaves out the samples that ran on a processor's slower cores. `measure/cores.rs` has the statistics.

use super::entrant::{Entrant, Turns};
use crate::measure::{FasterCores, Sample};

/// Nothing unless a subject's times show two speeds. Controls alone cost no variant its rounds.
pub fn find(entrants: &[Entrant]) -> Option<FasterCores> {
    let times_on_the_processor = |entrant: &Entrant| {
        let can_show_cores =
            entrant.turns == Turns::Every && !entrant.loaded.is_on_a_device() && !entrant.is_a_gauge();
        if can_show_cores { entrant.kernel_times() } else { Vec::new() }
    };
    let cores = FasterCores::among(&entrants.iter().map(times_on_the_processor).collect::<Vec<_>>())?;
    (0..entrants.len())
        .any(|index| entrants[index].is_a_subject() && cores.has_two_clusters(index))
        .then_some(cores)
}

/// Returns the share of the samples that were on slower cores, if there are two kinds.
pub fn keep_to_the_faster(entrants: &mut [Entrant]) -> Option<f64> {
    let cores = find(entrants)?;
    for (index, entrant) in
        entrants.iter_mut().enumerate().filter(|(_, entrant)| entrant.turns == Turns::Every)
    {
        entrant.pauses.excuse_slower_cores();
        // Every entrant must mark the same samples as being without transfers, so that round trips still pair up.
        let mark = |(sample, &round): (Sample, &usize)| Sample {
            is_resident: entrant.samples[round].is_resident,
            ..sample
        };
        entrant.samples =
            cores.keep(index, &entrant.samples).into_iter().zip(&cores.rounds).map(mark).collect();
    }
    Some(cores.slower_share)
}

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
    let times: Vec<_> = entrants.iter().map(times_on_the_processor).collect();
    let running = entrants.iter().find(|entrant| entrant.is_a_subject() && entrant.failure.is_none())?;
    let cores = FasterCores::among(&times, &twin_rounds(&running.samples))?;
    (0..entrants.len())
        .any(|index| entrants[index].is_a_subject() && cores.has_two_clusters(index))
        .then_some(cores)
}

/// Each round with transfers changes from the frame to its twin, or back.
fn twin_rounds(samples: &[Sample]) -> Vec<usize> {
    let mut is_twin = true;
    let is_on_the_twin = |&round: &usize| {
        is_twin ^= !samples[round].is_resident;
        is_twin
    };
    (0..samples.len()).filter(is_on_the_twin).collect()
}

/// Whether a subject's times have two speeds, while there are too few of them to tell whether the cores are why.
pub fn are_in_doubt(entrants: &[Entrant]) -> bool {
    let is_split = |entrant: &Entrant| {
        !entrant.loaded.is_on_a_device() && FasterCores::may_explain(&entrant.kernel_times())
    };
    let mut subjects = entrants.iter().filter(|entrant| entrant.is_a_subject());
    subjects.any(|subject| is_split(subject) || subject.pauses.may_be_slower_cores())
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
    // These samples pair with no others, so the same share of each such control's slowest is left out.
    for control in
        entrants.iter_mut().filter(|entrant| entrant.turns == Turns::Few && !entrant.loaded.is_on_a_device())
    {
        control.samples.sort_by(|a, b| a.kernel().ms().total_cmp(&b.kernel().ms()));
        control.samples.truncate((control.samples.len() as f64 * (1.0 - cores.slower_share)).ceil() as usize);
    }
    Some(cores.slower_share)
}

use crate::cpu::Cpu;
use crate::data::{Job, Outputs};
use crate::error::Result;

pub fn run(job: &Job, _: &Cpu, outputs: &mut Outputs) -> Result<()> {
    let [angle_tolerance, magnitude_tolerance] =
        ["angle_tolerance", "magnitude_tolerance"].map(|name| job.params().number(name) as i64);
    let probes = job.plane::<u32>("probe")?;
    let probe_counts = job.plane::<u32>("probe_count")?;
    let candidates = job.plane::<u32>("candidate")?;
    let candidate_counts = job.plane::<u32>("candidate_count")?;
    let mut pairs = Vec::new();
    for set in 0..probes.height {
        for (i, probe) in (0..probe_counts.row(set)[0]).zip(probes.row(set).chunks(2)) {
            for (j, candidate) in (0..candidate_counts.row(set)[0]).zip(candidates.row(set).chunks(2)) {
                let apart = |part: usize| (i64::from(probe[part]) - i64::from(candidate[part])).abs();
                if apart(0).min(256 - apart(0)) <= angle_tolerance && apart(1) <= magnitude_tolerance {
                    pairs.extend([set as u32, i, j]);
                }
            }
        }
    }
    outputs.set_rows("pairs", pairs.len() / 3)?;
    outputs.values_mut("pairs")?.copy_from_slice(&pairs);
    Ok(())
}

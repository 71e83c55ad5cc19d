//! One result for several machines, and each machine's part of it.

use super::results::{Crossover, Measurement, Participating, Report, SCHEMA};
use crate::error::Result;

impl Report {
    /// Takes each machine's name, with its result or why it has none.
    #[doc(hidden)]
    pub fn across(parts: impl IntoIterator<Item = (String, Result<Self>)>) -> Self {
        let mut whole = Self { schema: SCHEMA, ..Self::default() };
        for (name, part) in parts {
            let machine = part.as_ref().ok().map(|part| part.machine.clone());
            let error = part.as_ref().err().map(ToString::to_string);
            let mut part = part.unwrap_or_default();
            part.races.iter_mut().for_each(|race| race.machine.clone_from(&name));
            part.results.iter_mut().for_each(|result| result.detail.machine.clone_from(&name));
            whole = whole.merged(part);
            whole.machines.push(Participating { name, machine, error });
        }
        whole.machine = whole.machines.iter().find_map(|each| each.machine.clone()).unwrap_or_default();
        whole
    }

    /// A result for each of its machines, or just itself if those have no names.
    pub fn by_machine(&self) -> Vec<Self> {
        let part = |own: &Participating| {
            let races: Vec<_> =
                (0..self.races.len()).filter(|&race| self.races[race].machine == own.name).collect();
            let renumbered = |race: usize| races.binary_search(&race).ok();
            let result = |result: &Measurement| {
                let race = renumbered(result.detail.race)?;
                let mut result = result.clone();
                result.detail.race = race;
                Some(result)
            };
            let crossover = |found: &Crossover| {
                Some(Crossover {
                    races: [renumbered(found.races[0])?, renumbered(found.races[1])?],
                    ..found.clone()
                })
            };
            Self {
                schema: self.schema,
                machine: own.machine.clone().unwrap_or_default(),
                races: races.iter().map(|&race| self.races[race].clone()).collect(),
                results: self.results.iter().filter_map(result).collect(),
                crossovers: self.crossovers.iter().filter_map(crossover).collect(),
                machines: vec![own.clone()],
            }
        };
        if self.machines.is_empty() { vec![self.clone()] } else { self.machines.iter().map(part).collect() }
    }

    /// For each machine that has not answered, its name and why.
    pub fn faults(&self) -> Vec<String> {
        self.machines
            .iter()
            .filter_map(|each| Some(format!("{}: {}", each.name, each.error.as_ref()?)))
            .collect()
    }
}

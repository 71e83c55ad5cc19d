//! Every version of the user's files that the window has seen, with how it did against the last good one.

mod store;

use std::collections::HashMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use self::store::Store;
use crate::error::Error;
use crate::live::{SavedText, Snapshot, VariantState};
use crate::report::row;
use crate::service::{Ratio, Setup, Verdict};
use crate::variant::Variant;

pub struct Version {
    /// Nanoseconds from 1970 to when it was first seen. It names the version's file.
    seen: u128,
    pub texts: Arc<[SavedText]>,
    /// A version from an earlier run has none, and nor has one that does not load.
    pub variant: Option<Variant>,
    pub outcome: Outcome,
    is_stored: bool,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Outcome {
    pub hash: String,
    /// Why it does not load.
    pub mistake: Option<String>,
    pub is_wrong: bool,
    /// Its largest error, in words.
    pub error: String,
    /// The hash of the version that it was raced against, and its speed-up over that in the same rounds.
    pub versus: Option<(String, Ratio)>,
}

impl Outcome {
    fn of(state: &VariantState, snapshot: &Snapshot) -> Self {
        let mistake = state.stale.clone().or_else(|| state.variant.as_ref().err().map(ToString::to_string));
        if mistake.is_some() {
            return Self { mistake, ..Self::default() };
        }
        let result = snapshot.results.iter().find(|result| result.detail.label == state.label);
        let mut outcome = Self {
            hash: state.declared.hash.clone(),
            mistake,
            is_wrong: result.is_none_or(|result| !result.is_ranked()),
            error: result.map_or("it failed".into(), |result| row::rows([result])[0].error().text),
            versus: state.versus_previous.as_ref().map(|versus| (versus.hash.clone(), versus.ratio)),
        };
        if state.is_reference && snapshot.reference.edit.as_ref().is_some_and(|edit| !edit.accuracy.passed) {
            (outcome.error, outcome.versus) = ("another output".into(), None);
        }
        outcome
    }

    pub fn is_good(&self) -> bool {
        self.mistake.is_none() && !self.is_wrong
    }
}

/// The index of the version that the one at `index` was raced against.
pub fn rival_of(versions: &[Version], index: usize) -> Option<usize> {
    let (hash, _) = versions[index].outcome.versus.as_ref()?;
    versions[..index].iter().rposition(|earlier| earlier.outcome.hash == *hash)
}

/// Each good version's time, as a multiple of the first one's, from the chain of paired ratios. A ratio without a
/// verdict counts as 1, and the same code has the same time. A version that has no link to an earlier one starts anew.
pub fn levels(versions: &[Version]) -> Vec<Option<f64>> {
    let mut levels: Vec<Option<f64>> = Vec::new();
    for (index, Version { outcome, .. }) in versions.iter().enumerate() {
        let twin = (0..index)
            .filter(|&earlier| versions[earlier].outcome.hash == outcome.hash)
            .find_map(|earlier| levels[earlier]);
        let chained = rival_of(versions, index).and_then(|rival| {
            let (_, ratio) = outcome.versus.as_ref()?;
            let has_changed = matches!(ratio.verdict, Verdict::Faster | Verdict::Slower);
            Some(levels[rival]? / if has_changed { ratio.speedup } else { 1.0 })
        });
        levels.push(outcome.is_good().then(|| twin.or(chained).unwrap_or(1.0)));
    }
    levels
}

#[derive(Default)]
pub struct Versions {
    /// By experiment and spec, the oldest first.
    all: HashMap<(String, String), Vec<Version>>,
    store: Option<Store>,
}

impl Versions {
    pub fn kept_in(store: Option<Store>) -> Self {
        Self { all: HashMap::new(), store }
    }

    pub fn of(&self, setup: &Setup, spec: &str) -> &[Version] {
        self.all.get(&(setup.experiment.clone(), spec.into())).map_or(&[], Vec::as_slice)
    }

    /// Why a version could not be written, once.
    pub fn fault(&self) -> Option<Error> {
        self.store.as_ref()?.fault()
    }

    /// `snapshot` is of this set-up.
    pub fn observe(&mut self, setup: &Setup, snapshot: &Snapshot) {
        let is_a_file = |state: &&VariantState| {
            !state.texts.is_empty() || state.variant.as_ref().is_ok_and(|variant| variant.file.is_some())
        };
        for state in snapshot.variants.iter().filter(is_a_file) {
            let store = self.store.as_ref().filter(|_| !state.texts.is_empty());
            let folder =
                || store.map(|store| store.folder(&setup.experiment, &state.spec, &state.texts[0].path));
            let earlier = || folder().map(|folder| store::read(&folder)).unwrap_or_default();
            let versions =
                self.all.entry((setup.experiment.clone(), state.spec.clone())).or_insert_with(earlier);
            take_in(versions, state, Outcome::of(state, snapshot));
            // A file that was never changed leaves nothing behind.
            let has_a_history = versions.len() > 1;
            for version in versions.iter_mut().filter(|version| has_a_history && !version.is_stored) {
                store.zip(folder()).inspect(|(store, folder)| store.write(folder, version));
                version.is_stored = true;
            }
        }
    }
}

fn take_in(versions: &mut Vec<Version>, state: &VariantState, mut outcome: Outcome) {
    let variant = || state.variant.clone().ok().filter(|_| state.stale.is_none());
    let is_same = |last: &&mut Version| {
        last.texts == state.texts && (!state.texts.is_empty() || last.outcome.hash == outcome.hash)
    };
    let Some(last) = versions.last_mut().filter(is_same) else {
        let seen = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        let seen = versions.last().map_or(seen, |last| seen.max(last.seen + 1));
        return versions.push(Version {
            seen,
            texts: Arc::clone(&state.texts),
            variant: variant(),
            outcome,
            is_stored: false,
        });
    };
    if last.variant.is_none() || last.outcome.hash != outcome.hash {
        last.variant = variant();
    }
    outcome.versus = outcome.versus.or(last.outcome.versus.clone());
    // The error changes with every frame, and is not worth a write of its own.
    last.is_stored &= Outcome { error: last.outcome.error.clone(), ..outcome.clone() } == last.outcome;
    last.outcome = outcome;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unchanged_code_is_a_flat_line_and_gains_multiply() {
        let version = |(hash, versus, is_wrong): (&str, Option<(&str, f64, Verdict)>, bool)| {
            let ratio =
                |speedup, verdict| Ratio { speedup, low: speedup, high: speedup, verdict, busy: false };
            let versus = versus.map(|(rival, speedup, verdict)| (rival.into(), ratio(speedup, verdict)));
            let outcome = Outcome { hash: hash.into(), is_wrong, versus, ..Outcome::default() };
            Version { seen: 0, texts: Arc::default(), variant: None, outcome, is_stored: false }
        };
        let versions = [
            ("a", None, false),
            ("a with a comment", Some(("a", 1.07, Verdict::Unclear)), false),
            ("b", Some(("a with a comment", 2.0, Verdict::Faster)), false),
            ("wrong", None, true),
            ("c", Some(("b", 2.0, Verdict::Faster)), false),
            ("a", Some(("c", 0.3, Verdict::Slower)), false),
        ];
        assert_eq!(
            levels(&versions.map(version)),
            [Some(1.0), Some(1.0), Some(0.5), None, Some(0.25), Some(1.0)]
        );
    }
}

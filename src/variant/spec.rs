//! The text that names a variant, and the short labels that tell a race's variants apart.

use std::path::Path;

use super::{Experiment, Variant};
use crate::error::{Error, Result, invalid};
use crate::project::Relocation;
use crate::runtime::{Declared, Surroundings};
use crate::{files, runtime};

/// `NAME` or `PATH`, then any options, each after an `@`.
pub struct VariantSpec<'a> {
    pub base: &'a str,
    pub options: Vec<&'a str>,
}

impl<'a> VariantSpec<'a> {
    pub fn parse(text: &'a str) -> Self {
        let mut spec = Self { base: text, options: Vec::new() };
        // An @ inside a file's path is part of the path.
        let is_option = |&(before, option): &(&str, &str)| {
            let follows_a_file = || before.split('@').any(|part| runtime::for_file(Path::new(part)).is_ok());
            !is_file_name(option) || (option.contains('=') && follows_a_file())
        };
        while let Some((base, option)) = spec.base.rsplit_once('@').filter(is_option) {
            spec.options.insert(0, option);
            spec.base = base;
        }
        spec
    }

    /// The file that it names, unless it names one of the experiment's variants.
    pub fn file(&self) -> Option<&'a Path> {
        is_file_name(self.base).then(|| Path::new(self.base))
    }

    /// Whether it names a file that may run only if the user says so.
    pub fn needs_permission(&self) -> bool {
        let Some(path) = self.file() else { return false };
        runtime::for_file(path).is_ok_and(|runtime| runtime.needs_permission())
    }

    /// Whether it takes wgpu's checks from a shader of the user's, which may then reach any memory.
    pub fn drops_checks_in(&self, experiment: &Experiment) -> bool {
        (self.file().is_some() || experiment.file.is_some())
            && self.options.iter().any(|option| runtime::drops_checks(option))
    }

    /// What the user's permission is given to: the file, and any option that is more than a number,
    /// since that may name a compiler.
    pub fn permission(&self) -> String {
        let others = self.options.iter().filter(|option| may_run_code(option));
        others.fold(self.base.into(), |text, option| format!("{text}@{option}"))
    }

    /// The variant without its options. A file is read as it is now, and naming it is permission for
    /// that file, though not for what a manifest adds to it.
    pub(crate) fn find(&self, experiment: &Experiment, relocation: Option<&Relocation>) -> Result<Variant> {
        let Some(named) = self.file() else {
            return experiment.variant(self.base)?.read_in(
                experiment,
                experiment.is_trusted,
                relocation,
                &self.options,
            );
        };
        let path = &relocation.and_then(|relocation| relocation.moved(named)).unwrap_or(named.into());
        // If the manifest lists this file just once, and with no other files, it is launched as the manifest says.
        let same =
            |file: &Path| file.canonicalize().ok().zip(path.canonicalize().ok()).is_some_and(|(a, b)| a == b);
        let listed =
            experiment.variants.iter().skip(1).filter(|variant| variant.file.as_deref().is_some_and(same));
        let listed = match listed.collect::<Vec<_>>()[..] {
            [only] if only.listing.recipe.files().all(|file| same(file)) => Some(only),
            _ => None,
        };
        if let Some(Variant { listing, runtime, .. }) = listed
            && let option = listing.options.iter().find(|option| may_run_code(option))
            && let key = listing.build.keys().first().map(|&key| key.to_owned())
            && let Some(added) = option.map(|option| format!("@{option}")).or(key)
            && runtime.needs_permission()
            && !experiment.is_trusted
        {
            return Err(invalid!(
                "{}: the manifest adds `{added}` to {}, which can run any program; allow it with --allow-native, or in the window",
                listing.recipe.origin,
                self.base
            ));
        }
        let build = listed.map(|listed| listed.listing.clone()).unwrap_or_default().build_for(&self.options);
        let surroundings = Surroundings { build, ..experiment.surroundings(relocation) };
        let plain = Variant::from_file(path, &surroundings, experiment.strictest, true)?;
        Ok(match listed {
            Some(listed) => plain.with_listing(&files::file_name(path), listed.listing.clone()),
            None => plain,
        })
    }

    /// Gives a variant these options.
    pub(crate) fn apply(&self, mut variant: Variant, experiment: &Experiment) -> Result<Variant> {
        let mut code = variant.code?;
        for option in &self.options {
            let subject = format!("{}@{option}", self.base);
            if experiment.params.iter().any(|param| option.split('=').next() == Some(&param.name)) {
                return Err(invalid!(
                    "{subject}: that is a parameter, which all variants share; use --set {option}"
                ));
            }
            code = code.with_option(option).map_err(|cause| cause.about(&subject))?;
        }
        // A missing compiler is reported later, when the variant is loaded, so that the others can still race.
        let built = match code.built() {
            Err(Error::Unavailable(_)) => None,
            built => built?,
        };
        if let Some(declared) = built.as_ref().map(|built| built.declared()) {
            if variant.listing.fidelity.is_none() && variant.listing.accept.is_empty() {
                variant.fidelity = declared.fidelity.unwrap_or(experiment.strictest);
            }
            let is_listed = !variant.listing.tunables.is_empty();
            let tunables = if is_listed { variant.declared.tunables } else { declared.tunables };
            variant.declared = Declared { summary: variant.declared.summary, tunables, ..declared };
        } else if variant.file.is_some() && !self.options.is_empty() {
            // An option may name other folders to include from.
            let Declared { hash, dependencies, .. } = code.declared();
            variant.declared = Declared { hash, dependencies, ..variant.declared };
        }
        variant.code = Ok(built.unwrap_or(code));
        Ok(variant)
    }

    /// The names among these specs, without their options. Those that ask for a file are left out.
    pub fn names_among(specs: &'a [String]) -> Vec<&'a str> {
        let parsed = specs.iter().map(|spec| Self::parse(spec));
        parsed.filter(|spec| spec.file().is_none()).map(|spec| spec.base).collect()
    }

    /// The name with the last `folders` folders of its path, and the options.
    fn label(&self, folders: usize) -> String {
        let separator = self.base.rmatch_indices(['/', '\\']).nth(folders);
        let name = separator.map_or(self.base, |(at, _)| &self.base[at + 1..]);
        self.options.iter().fold(name.into(), |label, option| format!("{label}@{option}"))
    }
}

/// Whether an option is more than a number, and so could name a compiler or hold code.
fn may_run_code(option: &str) -> bool {
    option.starts_with("cc=") || option.split_once('=').is_none_or(|(_, value)| value.parse::<f64>().is_err())
}

fn is_file_name(text: &str) -> bool {
    text.contains(['/', '\\']) || runtime::for_file(Path::new(text)).is_ok()
}

/// A short name for each spec, and no two alike: a file keeps as many of its folders as that takes,
/// and a spec that is repeated is numbered.
pub fn labels(specs: &[String]) -> Vec<String> {
    let label = |(index, text): (usize, &String)| {
        let spec = VariantSpec::parse(text);
        let others: Vec<_> =
            specs.iter().filter(|other| *other != text).map(|other| VariantSpec::parse(other)).collect();
        let is_distinct =
            |&folders: &usize| others.iter().all(|other| other.label(folders) != spec.label(folders));
        let label = spec.label((0..=text.len()).find(is_distinct).unwrap_or(text.len()));
        match specs[..index].iter().filter(|earlier| *earlier == text).count() {
            0 => label,
            earlier => format!("{label} #{}", earlier + 1),
        }
    };
    specs.iter().enumerate().map(label).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_come_off_the_end_but_not_out_of_a_path() {
        let spec = VariantSpec::parse("me@work/blur@2x.wgsl@GAIN=1.5@unchecked");
        assert_eq!((spec.base, &spec.options[..]), ("me@work/blur@2x.wgsl", &["GAIN=1.5", "unchecked"][..]));
        assert!(VariantSpec::parse("libblur.so.1").needs_permission());
        assert!(!VariantSpec::parse("also.so.wgsl").needs_permission());
        assert!(VariantSpec::parse("cpu-simd@portable").file().is_none());
        let spec = VariantSpec::parse("k.c@N=4@cc=/opt/bin/clang");
        assert_eq!((spec.base, &spec.permission()[..]), ("k.c", "k.c@cc=/opt/bin/clang"));
    }

    #[test]
    fn only_a_users_shader_needs_permission_to_lose_its_checks() {
        let stencil = crate::Registry::built_in().find("stencil").unwrap();
        let specs = ["a.wgsl@N=2@unchecked-loops", "a.wgsl@N=2", "gpu-tiled@unchecked"];
        assert_eq!(
            specs.map(|spec| VariantSpec::parse(spec).drops_checks_in(&stencil)),
            [true, false, false]
        );
    }

    #[test]
    fn labels_are_as_short_as_keeps_them_apart() {
        let specs = ["/x/a/out/k.so", "/x/b/out/k.so", "k.so", "x/m.wgsl@A=1", "y/m.wgsl", "k.so"];
        assert_eq!(
            labels(&specs.map(String::from)),
            ["a/out/k.so", "b/out/k.so", "k.so", "m.wgsl@A=1", "m.wgsl", "k.so #2"]
        );
    }
}

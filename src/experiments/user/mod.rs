//! A user's experiment: a folder with `experiment.toml` and its variants' files.

mod arrays;
mod blank;
mod brightness;
mod building;
mod definition;
mod draft;
mod gallery;
mod inputs;
mod manifest;
mod scoring;
pub mod stub;

use std::path::Path;

pub use blank::{Blank, Resizing};
pub use draft::create_from;
pub use gallery::{TEMPLATES, create};

use self::arrays::Arrays;
use self::definition::UserDefinition;
use self::inputs::Origin;
use self::manifest::{Key, Manifest, Short, VariantEntry, in_file_order};
use crate::compare::Fidelity;
use crate::cpu::Cpu;
use crate::data::{Job, Outputs};
use crate::error::{Error, Result, failed, invalid};
use crate::files;
use crate::runtime::Surroundings;
use crate::runtime::launch::{Named, PassRecipe, Recipe, Setting};
use crate::variant::{Experiment, Listing, Maker, REFERENCE, Variant, VariantSpec};

pub const MANIFEST: &str = "experiment.toml";
const MOST_SEARCHED_BYTES: u64 = 1 << 30;

/// Reads the description. No library is loaded until a variant is asked to run. With `is_trusted`, it
/// may run the native code that it names, and read files outside its project.
pub fn load(path: &Path, is_trusted: bool) -> Result<Experiment> {
    let file = if path.is_dir() { path.join(MANIFEST) } else { path.to_owned() };
    let manifest = Manifest::read(&file, is_trusted)?;
    let file = files::absolute(&file)?;
    let experiment = build(&manifest, &files::file_name(&file.with_file_name("")), Vec::new())?;
    Ok(Experiment { file: Some(file), is_trusted, ..experiment })
}

/// The job of `experiment` with the variants of another version of its manifest, as far as their files
/// are there.
pub(crate) fn with_variants_of(experiment: &Experiment, other_manifest: &Path) -> Result<Experiment> {
    let manifest = Manifest::read(other_manifest, true)?;
    let mut variants = vec![experiment.variants[0].clone()];
    let scope = Arrays::of(&manifest).map(|arrays| building::scope(&arrays, None)).unwrap_or_default();
    for (key, Short(entry)) in in_file_order(&manifest.variants) {
        let Ok(variant) = listed(&manifest, (key, entry), &scope, experiment.strictest, &mut Vec::new())
        else {
            continue;
        };
        if variant.name == *manifest.reference.get_ref() {
            variants[0] = Variant { name: REFERENCE.into(), ..variant.clone() };
        }
        variants.push(variant);
    }
    Ok(Experiment { variants, ..experiment.clone() })
}

/// An experiment of a program's own, whose manifest may name these Rust kernels.
pub fn define(name: &str, manifest: &str, kernels: Vec<Variant>) -> Result<Experiment> {
    let experiment =
        build(&Manifest::parse(Path::new(&format!("the manifest of {name}")), manifest)?, name, kernels)?;
    Ok(Experiment { name: name.into(), is_trusted: true, ..experiment })
}

fn build(manifest: &Manifest, name: &str, mut kernels: Vec<Variant>) -> Result<Experiment> {
    let arrays = Arrays::of(manifest)?;
    let truth = manifest.truth();
    let strictest = if truth.is_some() { Fidelity::Approximate } else { Fidelity::Rounding };
    let mut read = |key: &Key, entry: &VariantEntry, made: Option<&str>| {
        let scope = building::scope(&arrays, made);
        listed(manifest, (key, entry), &scope, strictest, &mut kernels)
            .map_err(|cause| manifest.mistake(key, cause))
    };

    let mut makers = Vec::new();
    let mut above = Vec::new();
    for (key, Short(entry)) in in_file_order(&manifest.inputs) {
        if let Some(Short(made_by)) = &entry.made_by {
            makers.push(Maker::new(key.get_ref(), above.clone(), read(key, made_by, Some(key.get_ref()))?));
        }
        above.push(key.get_ref().clone());
    }
    let mut variants = Vec::new();
    for (key, Short(entry)) in in_file_order(&manifest.variants) {
        vet_variant(manifest, key, entry, &arrays).map_err(|cause| manifest.mistake(key, cause))?;
        variants.push(read(key, entry, None)?);
    }
    variants.extend(kernels);

    let reference = match truth {
        Some(input) => ground_truth(input, &arrays),
        None => {
            let wanted = manifest.reference.get_ref();
            variants.iter().find(|variant| variant.name == *wanted).cloned().ok_or_else(|| {
                let unknown = Error::unknown("variant", wanted, variants.iter().map(Variant::name));
                invalid!("{unknown}, or write \"input:NAME\" for ground truth")
            })
        }
    };
    let reference =
        reference.map_err(|cause| manifest.mistake_at(&manifest.reference, "reference", cause))?;
    variants.retain(|variant| variant.name != REFERENCE);
    variants.insert(0, Variant { name: REFERENCE.into(), ..reference });

    let tolerances = manifest.tolerance.as_ref().map(|stated| *stated.get_ref()).unwrap_or_default();
    let is_sound = [tolerances.rounding, tolerances.approximate.unwrap_or(0.0)]
        .iter()
        .all(|value| (0.0..f64::INFINITY).contains(value));
    if let Some(stated) = manifest.tolerance.as_ref().filter(|_| !is_sound) {
        return Err(manifest.mistake_at(stated, "tolerance", "a tolerance is a finite number, zero or more"));
    }
    let name = manifest.name.clone().unwrap_or(name.into());
    let others = variants.iter().skip(usize::from(variants.len() > 1));
    let has_limits = variants.iter().any(|variant| !variant.listing.accept.is_empty())
        || arrays.outputs.iter().any(|output| !output.accept.is_empty());
    let race = others.take(3).map(|variant| variant.name.clone()).collect();
    let (inputs, params) = (arrays.input_specs(), arrays.params.clone());
    let views = arrays.outputs.iter().map(|output| output.name.clone()).collect();
    let operations = manifest.operations.as_ref();
    let needs = arrays.needs();
    let feedback = Vec::from_iter(arrays.inputs.iter().filter_map(|input| match &input.origin {
        Origin::Output(output) => Some((input.name.clone(), output.clone())),
        _ => None,
    }));
    let definition = UserDefinition {
        withheld: withheld(&arrays, &makers, &variants),
        has_limits,
        files_beyond_reach: manifest.reach.iter().flat_map(|reach| reach.beyond()).collect(),
        operations: operations
            .map(|stated| (manifest.place(stated, "operations"), stated.get_ref().terms().join(", "))),
        arrays,
        tolerances,
        makers,
    };
    Ok(Experiment {
        title: manifest.title.clone().unwrap_or_else(|| name.clone()),
        about: manifest.about.clone().unwrap_or_default(),
        inputs,
        needs,
        feedback,
        params,
        views,
        reference_name: if truth.is_some() { REFERENCE } else { manifest.reference.get_ref() }.into(),
        strictest,
        manifest: manifest.text.as_str().into(),
        race,
        stand_in: REFERENCE.into(),
        ..Experiment::new(&name, variants, definition)
    })
}

fn vet_variant(manifest: &Manifest, key: &Key, entry: &VariantEntry, arrays: &Arrays) -> Result<()> {
    let name = key.get_ref();
    if name.is_empty()
        || name.contains([',', '@', '/', '\\', '.'])
        || (name == REFERENCE && manifest.reference.get_ref() != REFERENCE)
    {
        return Err(invalid!(
            "a variant's name has none of , @ / \\ . and only the reference may be called `reference`"
        ));
    }
    if entry.accept.vetted()?.are_perceptual() && !arrays.outputs.iter().any(|output| output.is_image()) {
        return Err(invalid!("only an image has an SSIM or a FLIP; use max_error or psnr"));
    }
    Ok(())
}

/// A file with all that its entry says, or one of a program's `kernels`, which is taken from them.
fn listed(
    manifest: &Manifest,
    (key, entry): (&Key, &VariantEntry),
    scope: &[(String, Named)],
    strictest: Fidelity,
    kernels: &mut Vec<Variant>,
) -> Result<Variant> {
    let name = key.get_ref();
    let first_pass =
        entry.passes.first().and_then(|pass| pass.file.as_ref()).map(|file| file.display().to_string());
    let text = entry.file.clone().or(first_pass).unwrap_or(name.clone());
    let spec = VariantSpec::parse(&text);
    let pass = |pass: &PassRecipe| PassRecipe {
        file: pass.file.as_ref().map(|file| manifest.beside(file)),
        ..pass.clone()
    };
    let shared = PassRecipe {
        file: None,
        entry: entry.entry.clone(),
        groups: entry.groups.clone(),
        group: entry.group.clone(),
        repeat: entry.repeat,
        vertices: entry.vertices,
        bind: entry.bind.clone(),
        set: entry.set.clone(),
    };
    let listing = Listing {
        recipe: Recipe {
            origin: manifest.place(key, name),
            scratch: entry.scratch.clone(),
            shared,
            passes: entry.passes.iter().map(pass).collect(),
        },
        build: building::build(manifest, entry, (spec.base, manifest.place(key, name)), scope)?,
        options: spec.options.iter().map(|&option| option.into()).collect(),
        fidelity: entry.fidelity,
        accept: entry.accept,
        is_oracle: entry.oracle,
        is_stateful: entry.stateful,
        tunables: entry.tune.clone().into_iter().collect(),
        summary: entry.summary.clone(),
        reach: manifest.reach.clone(),
    };
    let is_a_module = listing.build.call.as_ref().is_some_and(|call| call.module.is_some());
    match kernels.iter().position(|kernel| kernel.name == spec.base) {
        Some(index) => Ok(kernels.remove(index).with_listing(name, listing)),
        None if entry.file.is_none() && entry.passes.is_empty() && !is_a_module => {
            Err(invalid!("say which file it is, as in file = \"blur.wgsl\""))
        }
        None => {
            let file = if is_a_module { manifest.path.clone() } else { manifest.beside(spec.base) };
            let surroundings = Surroundings { build: listing.build_for(&[]), ..manifest.surroundings() };
            Ok(Variant::from_file(&file, &surroundings, strictest, false)?.with_listing(name, listing))
        }
    }
}

/// A reference that hands back an input.
fn ground_truth(input: &str, arrays: &Arrays) -> Result<Variant> {
    let names = arrays.inputs.iter().map(|input| &input.name);
    let found = arrays.inputs.iter().find(|known| known.name == input);
    let found = found.ok_or_else(|| Error::unknown("input", input, names))?;
    let [output] = &arrays.outputs[..] else {
        return Err(invalid!("ground truth is the answer for one output, and there are several"));
    };
    if matches!(found.origin, Origin::Output(_)) {
        return Err(invalid!("`{input}` is a variant's own output, so it cannot be the ground truth"));
    }
    let (dtype, shapes) = (arrays.kind_of(found).dtype, arrays.usual_shapes()?);
    let [given, wanted] = [(dtype, &shapes[input]), (output.shape.kind.dtype, &shapes[&output.name])]
        .map(|(dtype, shape)| format!("{dtype} {shape:?}"));
    if given != wanted {
        return Err(invalid!(
            "`{input}` is {given} where `{}` is {wanted}; give them one type and shape",
            output.name
        ));
    }
    let (input, output) = (input.to_owned(), output.name.clone());
    let summary = format!("The ground truth: the input `{input}`.");
    let kernel = move |job: &Job, _: &Cpu, outputs: &mut Outputs| {
        let out = outputs.array_mut(&output)?;
        let truth = job.all_inputs().find(|(name, array)| **name == input && array.shape() == out.shape());
        out.bytes_mut().copy_from_slice(
            truth.ok_or_else(|| failed!("`{input}` has not the shape of `{output}`"))?.1.bytes(),
        );
        Ok(())
    };
    let listing = Listing { is_oracle: true, summary: Some(summary), ..Listing::default() };
    Ok(Variant::cpu(REFERENCE, Fidelity::Exact, kernel).with_listing(REFERENCE, listing))
}

/// What other inputs are made from is no part of the job, and of its bytes, unless a variant asks for
/// it. Ground truth never is, unless the job is to give its input back.
fn withheld(arrays: &Arrays, makers: &[Maker], variants: &[Variant]) -> Vec<String> {
    let truth = arrays.truth.as_ref();
    let sources = makers.last().into_iter().flat_map(|maker| &maker.above);
    let is_unseen = |name: &&String| {
        Some(*name) == truth
            || !variants.iter().skip(usize::from(truth.is_some())).any(|variant| may_ask_for(variant, name))
    };
    let given_truth =
        arrays.inputs.iter().filter(|input| arrays.must_be_given(input)).map(|input| &input.name);
    sources.filter(is_unseen).chain(given_truth).cloned().collect()
}

fn may_ask_for(variant: &Variant, input: &str) -> bool {
    let Recipe { shared, passes, .. } = &variant.listing.recipe;
    let settings = passes.iter().chain([shared]).flat_map(|pass| pass.bind.values().chain(pass.set.values()));
    let is_in_recipe = settings.flat_map(Setting::terms).any(|term| term == input);
    if let Some(call) = variant.listing.build.call.as_ref().filter(|call| !call.is_a_function) {
        return call.names.iter().any(|(name, _)| name == input);
    }
    is_in_recipe
        || match (variant.code.as_ref().ok().and_then(|code| code.interface()), &variant.file) {
            (Some(interface), _) => {
                let resources = interface.resources.iter().map(|resource| &resource.name);
                resources.chain(interface.fields.iter().map(|field| &field.name)).any(|name| name == input)
            }
            // A library asks by a string, which its file then holds.
            (None, Some(file)) => files::read(file, MOST_SEARCHED_BYTES)
                .is_ok_and(|bytes| bytes.windows(input.len()).any(|text| text == input.as_bytes())),
            (None, None) => true,
        }
}

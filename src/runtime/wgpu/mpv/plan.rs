//! Takes a picture through a player's pipeline, to find which passes run on what.
//!
//! There is no scaler here, and no change of colours. So the passes themselves must bring the picture to the output's size.

use std::collections::BTreeMap;

use wgpu::TextureFormat;

use super::{Hook, Parameter, UserShader, rpn};
use crate::data::Task;
use crate::error::{Error, Result, invalid};
use crate::runtime::launch::outline::{Pass, Scratch};
use crate::runtime::launch::{PassRecipe, Setting, evaluate_real};
use crate::runtime::wgpu::program::{Program, Stage};
use crate::runtime::wgpu::texels;

/// The places that a picture in colour passes, in order. One of a single channel passes only `LUMA`.
const BEFORE_THE_SCALER: [&str; 5] = ["RGB", "NATIVE", "MAINPRESUB", "MAIN", "PREKERNEL"];
const AFTER_THE_SCALER: [&str; 4] = ["POSTKERNEL", "SCALED", "PREOUTPUT", "OUTPUT"];
/// These come after a change of colours.
const UNSUPPORTED: [&str; 3] = ["LINEAR", "SIGMOID", "XYZ"];
const LONGEST_SIDE: f64 = 65_536.0;

#[derive(Clone)]
struct Picture {
    /// An array's name, or that of a scratch texture.
    name: String,
    size: [usize; 2],
    components: usize,
}

/// One run of one pass.
struct Step {
    /// Indices into the shaders, and into that one's hooks.
    file: usize,
    hook: usize,
    read: Vec<(String, Picture)>,
    drawn: Picture,
}

/// The steps, and the picture that they end on.
fn steps(
    shaders: &[(usize, &UserShader)],
    input: &Picture,
    output: [usize; 2],
    value: &dyn Fn(&Parameter) -> f64,
) -> Result<(Vec<Step>, Picture)> {
    let in_colour = [&BEFORE_THE_SCALER[..], &AFTER_THE_SCALER].concat();
    let points = if input.components == 1 { &["LUMA"][..] } else { &in_colour };
    let mut textures = BTreeMap::from([("NATIVE_CROPPED", input.clone())]);
    let (mut steps, mut picture) = (Vec::new(), input.clone());
    for &point in points {
        textures.insert(point, picture.clone());
        let hooks = shaders.iter().flat_map(|&(file, shader)| {
            shader.hooks.iter().enumerate().map(move |hook| (file, shader, hook))
        });
        for (file, shader, (index, hook)) in
            hooks.filter(|(.., (_, hook))| hook.points.iter().any(|own| own == point))
        {
            let texture = |name: &str| textures.get(if name == "HOOKED" { point } else { name });
            let size_of =
                |name: &str| if name == "OUTPUT" { Some(output) } else { Some(texture(name)?.size) };
            let parameter = |name: &str| {
                let choice = shader
                    .parameters
                    .iter()
                    .find_map(|known| known.choices.iter().position(|choice| choice == name));
                shader
                    .parameters
                    .iter()
                    .find(|known| known.name == name)
                    .map(value)
                    .or(choice.map(|index| index as f64))
            };
            let number = |text: &Option<String>, otherwise: usize| match text {
                Some(text) => {
                    rpn::evaluate(text, size_of, parameter).map_err(|cause| cause.about(&hook.place))
                }
                None => Ok(Some(otherwise as f64)),
            };
            let bound =
                hook.binds.iter().filter(|name| shader.tables.iter().all(|table| table.name != **name));
            let read: Option<Vec<_>> =
                bound.map(|name| Some((name.clone(), texture(name)?.clone()))).collect();
            let runs = number(&hook.when, 1)?.is_some_and(|condition| condition != 0.0);
            let sides = [number(&hook.sides[0], picture.size[0])?, number(&hook.sides[1], picture.size[1])?];
            let (true, Some(read), [Some(width), Some(height)]) = (runs, read, sides) else { continue };

            let saved_as = hook.save.as_deref().unwrap_or(point);
            let size = [width, height].map(f64::round);
            if size.iter().any(|side| !(1.0..=LONGEST_SIDE).contains(side)) {
                return Err(invalid!("{}: this pass would be {width}×{height}", hook.place));
            }
            require_no_scaler(hook, (point, saved_as), picture.size == output)?;
            let drawn = Picture {
                name: format!("{saved_as} {}", steps.len() + 1),
                size: size.map(|side| side as usize),
                components: hook.components.unwrap_or(picture.components),
            };
            if saved_as == point {
                picture = drawn.clone();
            }
            textures.insert(saved_as, drawn.clone());
            steps.push(Step { file, hook: index, read, drawn });
        }
    }
    Ok((steps, picture))
}

fn require_no_scaler(hook: &Hook, (point, saved_as): (&str, &str), has_its_size: bool) -> Result<()> {
    let need = match () {
        () if AFTER_THE_SCALER.contains(&point) && !has_its_size => {
            format!("`//!HOOK {point}` on a picture that is not yet of the output's size")
        }
        () if hook.shifts_the_picture && saved_as == point => "`//!OFFSET`".into(),
        () => return Ok(()),
    };
    Err(invalid!("{}: {need} is not supported, since it needs a player's own scaler", hook.place))
}

fn hooks(shader: &UserShader, point: &str) -> bool {
    shader.hooks.iter().any(|hook| hook.points.iter().any(|own| own == point))
}

/// The channels of the picture that it is for, and by how much it enlarges that, if it does.
pub fn likely_job(shader: &UserShader) -> (usize, Option<usize>) {
    const SIDE: usize = 64;
    let is_for_luma = hooks(shader, "LUMA") && !BEFORE_THE_SCALER.iter().any(|point| hooks(shader, point));
    let input = Picture { name: String::new(), size: [SIDE; 2], components: if is_for_luma { 1 } else { 4 } };
    let fits = |&scale: &usize| {
        let found = steps(&[(0, shader)], &input, [SIDE * scale; 2], &|parameter| parameter.value);
        found.is_ok_and(|(_, last)| !last.name.is_empty() && last.size == [SIDE * scale; 2])
    };
    (input.components, (1..=4).find(fits).filter(|&scale| scale > 1))
}

/// Fails if the manifest says something that these shaders cannot take, or if they need what is not supported.
pub fn vet(Program { files, recipe, .. }: &Program) -> Result<()> {
    let origin = &recipe.origin;
    let shaders: Option<Vec<_>> = files.iter().map(|file| file.source.user_shader.as_ref()).collect();
    let shaders = shaders.ok_or_else(|| {
        invalid!("{origin}: an mpv shader can share a variant only with others of its kind")
    })?;
    let only_a_file = |pass: &PassRecipe| PassRecipe { file: None, ..pass.clone() } == PassRecipe::default();
    let shared = PassRecipe { bind: BTreeMap::new(), set: BTreeMap::new(), ..recipe.shared.clone() };
    if !recipe.scratch.is_empty() || !recipe.passes.iter().chain([&shared]).all(only_a_file) {
        return Err(invalid!(
            "{origin}: an mpv shader states its own passes; it takes `bind`, `set`, and `passes` that name only files"
        ));
    }
    if let Some(key) = recipe.shared.bind.keys().find(|key| !["HOOKED", "OUTPUT"].contains(&&key[..])) {
        return Err(invalid!("{origin}: {}", Error::unknown("binding", key, ["HOOKED", "OUTPUT"])));
    }
    let parameters =
        shaders.iter().flat_map(|shader| &shader.parameters).filter(|parameter| !parameter.is_fixed);
    let names: Vec<_> = parameters.map(|parameter| &parameter.name).collect();
    if let Some(key) = recipe.shared.set.keys().find(|key| !names.contains(key)) {
        return Err(invalid!(
            "{origin}: {}; a macro or a constant goes in `defines`",
            Error::unknown("value to set", key, names)
        ));
    }
    let mut hooks = shaders.iter().flat_map(|shader| &shader.hooks);
    match hooks.find(|hook| hook.points.iter().all(|point| UNSUPPORTED.contains(&&point[..]))) {
        Some(hook) => Err(invalid!("{}: `//!HOOK {}` is not supported", hook.place, hook.points[0])),
        None => Ok(()),
    }
}

/// The job's picture, and its output.
fn ends(Program { recipe, files, .. }: &Program, task: &Task) -> Result<[Picture; 2]> {
    let inputs = task.job.inputs_in_order().into_iter().map(|(name, array)| (name, array.shape())).collect();
    let outputs = task.outputs.iter().map(|output| (&output.name, &output.shape[..])).collect();
    let choose = |key: &str, arrays: Vec<(&String, &[usize])>| {
        let named = recipe.shared.bind.get(key).map(|name| name.terms().concat());
        let fits = |(name, shape): &(&String, &[usize])| {
            shape.len() > 1 && named.as_ref().is_none_or(|named| named == *name)
        };
        let (name, shape) = arrays.into_iter().find(fits).ok_or_else(|| {
            invalid!(
                "{}: the job has no image {}to be its {key}",
                files[0].source.path,
                named.clone().map(|name| format!("`{name}` ")).unwrap_or_default()
            )
        })?;
        Ok::<_, Error>(Picture {
            name: name.clone(),
            size: [shape[1], shape[0]],
            components: shape[2..].iter().product(),
        })
    };
    Ok([choose("HOOKED", inputs)?, choose("OUTPUT", outputs)?])
}

/// Gives the program its passes and their textures, for this task.
pub fn provide(program: &mut Program, task: &Task) -> Result<()> {
    let [mut input, output] = ends(program, task)?;
    let (files, recipe) = (program.files.clone(), &program.recipe);
    let in_order =
        recipe.passes.iter().map(|pass| pass.file_among(files.iter().map(|file| &file.source.path[..])));
    let in_order = in_order.chain(recipe.passes.is_empty().then_some(0));
    let shaders: Vec<_> =
        in_order.filter_map(|file| Some((file, files[file].source.user_shader.as_ref()?))).collect();

    // So that shaders for colour can race those for luma.
    program.spreads_grey = input.components == 1 && !shaders.iter().any(|(_, shader)| hooks(shader, "LUMA"));
    if program.spreads_grey {
        input.components = 4;
    }

    let mut given = BTreeMap::new();
    for parameter in
        shaders.iter().flat_map(|(_, shader)| &shader.parameters).filter(|parameter| !parameter.is_fixed)
    {
        let set = recipe.shared.set.get(&parameter.name).map(Setting::terms);
        let set = set.map(|terms| evaluate_real(&terms.concat(), &task.constants)).transpose()?;
        let the_jobs =
            task.constants.get(&parameter.name).filter(|_| task.job.params.0.contains_key(&parameter.name));
        if let Some(value) = set.or(the_jobs.copied()) {
            given.insert(parameter.name.clone(), parameter.admit(value)?);
        }
    }
    let value = |parameter: &Parameter| given.get(&parameter.name).copied().unwrap_or(parameter.value);
    let (steps, last) = steps(&shaders, &input, output.size, &value)?;
    let path = &files[0].source.path;
    let [from, reached, wanted] =
        [&input, &last, &output].map(|Picture { size: [width, height], .. }| format!("{width}×{height}"));
    if last.name == input.name {
        let (point, other) = if input.components == 1 { ("LUMA", "an rgb") } else { ("MAIN", "a luma") };
        return Err(invalid!(
            "{path}: none of its passes changes `{}`, which is {point}, from {from} to {wanted}; it may be for another scale, or for {other} input",
            input.name
        ));
    }
    if last.size != output.size {
        return Err(invalid!("{path}: it makes {reached} of {from}, and `{}` is {wanted}", output.name));
    }

    let resource =
        |picture: &Picture| if picture.name == last.name { &output.name } else { &picture.name }.clone();
    for Step { file, hook: index, read, drawn } in &steps {
        let Some(shader) = &files[*file].source.user_shader else { continue };
        let hook = &shader.hooks[*index];
        let mut pass = Pass { file: *file, place: hook.place.clone(), ..Pass::default() };
        let mut set = |name: &str, numbers: &[f64]| {
            pass.set.insert(name.into(), numbers.iter().map(ToString::to_string).collect())
        };
        let [size, step] =
            [1, -1].map(|power| move |picture: &Picture| picture.size.map(|side| (side as f64).powi(power)));
        set("ks_step", &step(drawn));
        set("ks_input", &size(&input));
        set("ks_output", &size(&output));
        set("ks_frame", &[task.job.frame as f64]);
        // The golden ratio spreads the frames' numbers evenly, and gives every variant the same one.
        set("ks_random", &[(0.5 + task.job.frame as f64 * 0.618_033_988_75).fract()]);
        for parameter in &shader.parameters {
            set(&format!("ks_given_{}", parameter.name), &[value(parameter)]);
        }
        for (name, picture) in read {
            set(&format!("ks_size_{name}"), &size(picture));
            set(&format!("ks_step_{name}"), &step(picture));
        }
        pass.bind.extend(read.iter().map(|(name, picture)| (format!("ks_{name}"), resource(picture))));
        pass.bind.insert(if hook.compute.is_some() { "out_image" } else { "target" }.into(), resource(drawn));
        if let Some([block, _]) = hook.compute {
            pass.groups =
                (0..2).map(|axis| drawn.size[axis].div_ceil(block[axis] as usize).to_string()).collect();
        }
        for table in shader.tables.iter().filter(|table| hook.binds.contains(&table.name)) {
            let name = format!("{} of file {}", table.name, file + 1);
            let format = texels::all().find(|&format| texels::name(format) == table.format);
            program.scratch.extend(
                format.map(|format| (name.clone(), Scratch::texture(&hook.place, &table.shape, format))),
            );
            program.tables.insert(name.clone(), table.texels.clone());
            pass.bind.extend([
                (table.name.clone(), name),
                (format!("{}_sampler", table.name), table.sampling.clone()),
            ]);
        }
        if drawn.name != last.name {
            // Players keep what passes hand on in 16-bit floats.
            let format = match drawn.components {
                1 => TextureFormat::R16Float,
                2 => TextureFormat::Rg16Float,
                _ => TextureFormat::Rgba16Float,
            };
            program.scratch.insert(
                drawn.name.clone(),
                Scratch::texture(&hook.place, &[drawn.size[1], drawn.size[0]], format),
            );
        }
        let title = hook.title.clone().or(hook.save.clone()).unwrap_or("hook".into());
        program
            .stages
            .push(Stage { title: Some(title), ..Stage::new(&files[*file].parts[*index], 0, pass)? });
    }
    Ok(())
}

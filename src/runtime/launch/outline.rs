//! From a variant's headers and its manifest's recipe to its passes and its scratch memory, for any device.
//!
//! A file can say how it is launched in `//!` lines, and a manifest can say the same in a recipe. Where both
//! speak, the recipe wins, and a pass's entry in it wins over what it says for all passes. Sizes stay
//! expressions here, so that one outline serves every size of frame.

use std::collections::BTreeMap;

use super::{Declaration, Header, PassRecipe, Recipe, ScratchRecipe, Setting, evaluate, pattern};
use crate::data::PixelKind;
use crate::error::{Error, Result, invalid};

const MOST_REPEATS: usize = 256;

/// What a runtime has found in one of a variant's files.
pub struct Unit<'a> {
    pub path: &'a str,
    pub header: &'a Header,
    /// The functions that can be launched.
    pub entries: Vec<&'a str>,
}

/// What differs between the languages. `Format` is that of a texture.
pub struct Language<Format> {
    /// What a function that can be launched is called, and what marks one, for messages.
    pub noun: &'static str,
    pub mark: &'static str,
    pub format_named: fn(&str) -> Result<Format>,
}

pub struct Outline<Format> {
    pub passes: Vec<Pass>,
    pub scratch: BTreeMap<String, Scratch<Format>>,
}

/// One launch of one function.
#[derive(Default)]
pub struct Pass {
    /// An index into the units, and one into that unit's entries.
    pub file: usize,
    pub entry_index: usize,
    /// As it was asked for, with any namespace and template arguments.
    pub entry: String,
    /// The number of groups each way. Without any, the function runs once for each pixel that it writes.
    pub groups: Vec<String>,
    /// The size of a group, where the host chooses that.
    pub group: Vec<String>,
    pub vertices: Option<u32>,
    /// Where it was asked for, to begin a message with.
    pub place: String,
    pub bind: BTreeMap<String, String>,
    pub set: BTreeMap<String, Vec<String>>,
}

/// Memory that passes hand on to each other.
pub struct Scratch<Format> {
    pub place: String,
    pub cleared: bool,
    /// Rows first.
    shape: Vec<String>,
    pub form: ScratchForm<Format>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ScratchForm<Format> {
    Buffer {
        element_bytes: usize,
    },
    /// A header states no format.
    Texture(Option<Format>),
}

impl<Format: Copy> Outline<Format> {
    /// The variant's main file is the first of the `units`.
    pub fn new(language: &Language<Format>, units: &[Unit], recipe: &Recipe) -> Result<Self> {
        let pass = |stated: &PassRecipe, line| {
            let repeat = stated.repeat.or(recipe.shared.repeat).unwrap_or(1);
            if !(1..=MOST_REPEATS).contains(&repeat) {
                return Err(invalid!("{}: `repeat` is from 1 to {MOST_REPEATS}", recipe.origin));
            }
            (0..repeat).map(|turn| Pass::new(language, units, recipe, stated, line, turn)).collect()
        };
        let lines = &units[0].header.passes;
        let passes: Vec<Vec<Pass>> = if !recipe.passes.is_empty() {
            recipe.passes.iter().map(|stated| pass(stated, None)).collect::<Result<_>>()?
        } else if !lines.is_empty() && recipe.shared.entry.is_none() && recipe.shared.groups.is_none() {
            lines.iter().map(|line| pass(&PassRecipe::default(), Some(line))).collect::<Result<_>>()?
        } else {
            vec![pass(&PassRecipe::default(), None)?]
        };

        let mut scratch = BTreeMap::new();
        for (name, stated) in &recipe.scratch {
            let place = format!("{}: scratch `{name}`", recipe.origin);
            scratch.insert(
                name.clone(),
                Scratch::new(language, stated, &place).map_err(|cause| invalid!("{place}: {cause}"))?,
            );
        }
        for unit @ Unit { header, .. } in units {
            let buffers = header.scratch.iter().map(|line| (line, ScratchForm::Buffer { element_bytes: 4 }));
            for (line, form) in
                buffers.chain(header.textures.iter().map(|line| (line, ScratchForm::Texture(None))))
            {
                let shape = line.sizes.iter().rev().cloned().collect();
                scratch.entry(line.name.clone()).or_insert(Scratch {
                    place: unit.place(line.line),
                    cleared: line.cleared,
                    shape,
                    form,
                });
            }
        }
        Ok(Self { passes: passes.into_iter().flatten().collect(), scratch })
    }
}

impl Unit<'_> {
    fn place(&self, line: usize) -> String {
        format!("{}:{line}", self.path)
    }
}

impl Pass {
    /// It is either `stated` in the recipe, or comes from a `line` of the header. `turn` counts its repeats from 0.
    fn new<Format>(
        language: &Language<Format>,
        units: &[Unit],
        recipe: &Recipe,
        stated: &PassRecipe,
        line: Option<&Declaration>,
        turn: usize,
    ) -> Result<Self> {
        let Language { noun, mark, .. } = language;
        let shared = &recipe.shared;
        let file = stated.file_among(units.iter().map(|unit| unit.path));
        let unit = &units[file];
        let place = match line {
            Some(line) => unit.place(line.line),
            None if recipe.origin.is_empty() => unit.place(1),
            None => recipe.origin.clone(),
        };
        let named = line.map(|line| &line.name).or(stated.entry.as_ref()).or(shared.entry.as_ref());
        let entry = match (named, &unit.entries[..]) {
            (Some(name), _) => name.as_str(),
            (None, [only]) => only,
            (None, []) => return Err(invalid!("{}: there is no {mark} {noun}", unit.place(1))),
            (None, [first, ..]) => {
                return Err(invalid!(
                    "{}: it has several {noun}s; say what to launch, in a line like `//! pass {first}: width / 16, height / 16` or in a manifest's `passes`",
                    unit.place(1)
                ));
            }
        };
        let entry_index = unit.entries.iter().position(|known| *known == plain_name(entry));
        let entry_index =
            entry_index.ok_or_else(|| invalid!("{place}: {}", Error::unknown(noun, entry, &unit.entries)))?;

        let line = line.or(unit.header.passes.iter().find(|line| line.name == entry));
        let is_above = |group: &&Declaration| line.is_some_and(|line| group.line < line.line);
        let group_line = unit.header.groups.iter().rfind(is_above).or(unit.header.groups.first());
        let sizes = |in_recipe: Option<&Setting>, line: Option<&Declaration>| match in_recipe
            .map(Setting::terms)
        {
            Some(sizes) if (1..=3).contains(&sizes.len()) => Ok(sizes),
            Some(_) => Err(invalid!(
                "{place}: `groups` and `group` each have one to three numbers, as in [\"width / 16\", \"height / 16\"]"
            )),
            None => Ok(line.map(|line| line.sizes.clone()).unwrap_or_default()),
        };
        let bind = [&shared.bind, &stated.bind].into_iter().flat_map(Setting::flattened);
        let set = [&shared.set, &stated.set].into_iter().flat_map(Setting::flattened);
        let is_repeated = stated.repeat.or(shared.repeat).is_some();
        let in_this_turn = |term: String| match is_repeated {
            true => pattern(r"\biteration\b").replace_all(&term, turn.to_string()).into_owned(),
            false => term,
        };
        Ok(Self {
            file,
            entry_index,
            entry: entry.into(),
            groups: sizes(stated.groups.as_ref().or(shared.groups.as_ref()), line)?,
            group: sizes(stated.group.as_ref().or(shared.group.as_ref()), group_line)?,
            vertices: stated.vertices.or(shared.vertices),
            bind: bind
                .map(|(key, targets)| (key, targets.into_iter().cycle().nth(turn).unwrap_or_default()))
                .collect(),
            set: set.map(|(key, terms)| (key, terms.into_iter().map(in_this_turn).collect())).collect(),
            place,
        })
    }
}

impl<Format> Scratch<Format> {
    fn new(language: &Language<Format>, stated: &ScratchRecipe, place: &str) -> Result<Self> {
        let form = match (&stated.texture, &stated.kind) {
            (Some(_), Some(_)) => {
                return Err(invalid!("give a `texture` format or a buffer's `type`, not both"));
            }
            (Some(format), None) => ScratchForm::Texture(Some((language.format_named)(format)?)),
            (None, kind) => {
                let kind: PixelKind = kind.as_deref().unwrap_or("u32").parse()?;
                ScratchForm::Buffer { element_bytes: kind.dtype.size() * kind.channels }
            }
        };
        let shape =
            stated.shape.as_ref().map_or_else(|| vec!["height".into(), "width".into()], Setting::terms);
        if shape.is_empty() {
            return Err(invalid!("a shape has at least one axis"));
        }
        Ok(Self { place: place.into(), cleared: stated.cleared, shape, form })
    }

    pub fn texture(place: &str, shape: &[usize], format: Format) -> Self {
        let shape = shape.iter().map(ToString::to_string).collect();
        Self { place: place.into(), cleared: false, shape, form: ScratchForm::Texture(Some(format)) }
    }

    /// The length of each of its axes, with these values for the `names` in their expressions.
    pub fn shape(&self, names: &BTreeMap<String, f64>) -> Result<Vec<usize>> {
        let lengths = self.shape.iter().map(|length| Ok(evaluate(length, names)? as usize));
        lengths.collect::<Result<_>>().map_err(|cause| invalid!("{}: {cause}", self.place))
    }
}

/// A function's name without its namespace and its template arguments.
pub fn plain_name(entry: &str) -> &str {
    entry.split('<').next().and_then(|path| path.rsplit("::").next()).unwrap_or(entry).trim()
}

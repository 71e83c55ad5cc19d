//! Parses the file: blocks of `//!` lines, each with the text that follows it.

use std::str::FromStr;

use wgpu::naga::ScalarKind;

use super::{Hook, Parameter, Table, UserShader};
use crate::data::{DType, PixelKind};
use crate::error::{Error, Result, invalid};
use crate::runtime::wgpu::texels;

const MOST_HOOKS: usize = 256;

#[derive(Default)]
struct Block<'a> {
    /// Each with its line's number, its word and the rest.
    directives: Vec<(usize, &'a str, &'a str)>,
    body: String,
}

pub fn parse(path: &str, text: &str) -> Result<UserShader> {
    let mut blocks: Vec<Block> = Vec::new();
    for (number, line) in (1..).zip(text.lines()) {
        if let Some(directive) = line.strip_prefix("//!") {
            if blocks.last().is_none_or(|block| !block.body.is_empty()) {
                blocks.push(Block::default());
            }
            let (word, rest) = directive.split_once(char::is_whitespace).unwrap_or((directive, ""));
            blocks
                .last_mut()
                .into_iter()
                .for_each(|block| block.directives.push((number, word, rest.trim())));
        } else if let Some(block) = blocks.last_mut() {
            block.body.extend([line, "\n"]);
        }
    }
    let mut shader = UserShader::default();
    for block in blocks {
        match block.directives[0].1 {
            "TEXTURE" => shader.tables.push(block.table(path)?),
            "PARAM" => shader.parameters.push(block.parameter(path)?),
            _ => shader.hooks.push(block.hook(path)?),
        }
    }
    if !(1..=MOST_HOOKS).contains(&shader.hooks.len()) {
        return Err(invalid!("{path}: it must have from 1 to {MOST_HOOKS} passes"));
    }
    Ok(shader)
}

fn numbers<T: FromStr>(text: &str, counts: &[usize]) -> Result<Vec<T>> {
    let parsed: Option<Vec<T>> = text.split_whitespace().map(|word| word.parse().ok()).collect();
    parsed
        .filter(|numbers| counts.contains(&numbers.len()))
        .ok_or_else(|| invalid!("`{text}` does not fit this line"))
}

fn name(text: &str) -> Result<String> {
    let is_a_name =
        !text.is_empty() && text.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    if is_a_name { Ok(text.into()) } else { Err(invalid!("`{text}` is no name")) }
}

fn unsupported(word: &str) -> Error {
    invalid!("`//!{word}` is not supported")
}

impl Block<'_> {
    fn place(&self, path: &str) -> String {
        format!("{path}:{}", self.directives[0].0)
    }

    fn each(&self, path: &str, mut take: impl FnMut(&str, &str) -> Result<()>) -> Result<()> {
        let mut directives = self.directives.iter();
        directives.try_for_each(|&(line, word, rest)| {
            take(word, rest).map_err(|cause| invalid!("{path}:{line}: {cause}"))
        })
    }

    fn hook(&self, path: &str) -> Result<Hook> {
        let body = (self.directives[0].0 + self.directives.len(), self.body.clone());
        let mut hook = Hook { place: self.place(path), body, ..Hook::default() };
        self.each(path, |word, rest| {
            match word {
                "DESC" => hook.title = Some(rest.into()),
                "HOOK" => hook.points.push(name(rest)?),
                "BIND" if hook.binds.iter().any(|known| known == rest) => {}
                "BIND" => hook.binds.push(name(rest)?),
                "SAVE" => hook.save = Some(name(rest)?).filter(|name| name != "HOOKED"),
                "WIDTH" => hook.sides[0] = Some(rest.into()),
                "HEIGHT" => hook.sides[1] = Some(rest.into()),
                "WHEN" => hook.when = Some(rest.into()),
                "COMPONENTS" => hook.components = Some(numbers(rest, &[1])?[0]),
                "OFFSET" if rest == "ALIGN" => {}
                "OFFSET" => hook.shifts_the_picture = numbers::<f64>(rest, &[2])? != [0.0; 2],
                "COMPUTE" => {
                    let sizes: Vec<u32> =
                        numbers::<std::num::NonZeroU32>(rest, &[2, 4])?.into_iter().map(Into::into).collect();
                    hook.compute =
                        Some([[sizes[0], sizes[1]], [sizes[sizes.len() - 2], sizes[sizes.len() - 1]]]);
                }
                _ => return Err(unsupported(word)),
            }
            Ok(())
        })?;
        if hook.points.is_empty() {
            return Err(invalid!("{}: this pass has no `//!HOOK` line", hook.place));
        }
        Ok(hook)
    }

    fn table(&self, path: &str) -> Result<Table> {
        let mut table = Table::default();
        let [mut format, mut filter, mut border] = ["", "nearest", "clamp"].map(String::from);
        self.each(path, |word, rest| {
            match word {
                "TEXTURE" => table.name = name(rest)?,
                "SIZE" => table.shape = numbers(rest, &[1, 2, 3])?.into_iter().rev().collect(),
                "FORMAT" => format = rest.into(),
                "FILTER" => filter = rest.to_lowercase(),
                "BORDER" => border = rest.to_lowercase(),
                _ => return Err(unsupported(word)),
            }
            Ok(())
        })?;
        table.sampling = if border == "clamp" { filter } else { format!("{filter}-{border}") };
        let refuse = |why: String| invalid!("{}: the texture `{}` {why}", self.place(path), table.name);
        let digits: Option<Vec<u32>> =
            self.body.split_whitespace().flat_map(str::chars).map(|digit| digit.to_digit(16)).collect();
        let digits = digits.ok_or_else(|| refuse("is not all hexadecimal".into()))?;
        let bytes: Vec<u8> = digits.chunks_exact(2).map(|pair| (pair[0] << 4 | pair[1]) as u8).collect();
        let (channels, width) =
            format.split_at(format.find(|letter: char| letter.is_ascii_digit()).unwrap_or(0));
        let values = table.shape.iter().fold(channels.len(), |count, &side| count.saturating_mul(side));
        let dtype = match width {
            "8" => Some(DType::U8),
            "16" => Some(DType::U16),
            "16hf" => Some(DType::F16),
            // Its texels are written as f32 for some hosts, and as f16 for others.
            "16f" if bytes.len() / 2 == values => Some(DType::F16),
            "16f" | "32f" => Some(DType::F32),
            _ => None,
        };
        let kind = dtype
            .filter(|_| ["r", "rg", "rgba"].contains(&channels))
            .map(|dtype| PixelKind { dtype, channels: channels.len() });
        let held = kind.and_then(|kind| Some((kind.dtype, texels::holding(kind, ScalarKind::Float)?)));
        let (dtype, held) =
            held.ok_or_else(|| refuse(format!("has the format `{format}`, which is not supported")))?;
        if table.shape.is_empty() || values == 0 || values.saturating_mul(dtype.size()) != bytes.len() {
            return Err(refuse(format!("has {} bytes, which do not fit its size and format", bytes.len())));
        }
        Ok(Table { format: texels::name(held), texels: bytes, ..table })
    }

    fn parameter(&self, path: &str) -> Result<Parameter> {
        let mut parameter = Parameter { kind: Some("float".into()), ..Parameter::default() };
        let lines =
            || self.body.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("//"));
        self.each(path, |word, rest| {
            match word {
                "PARAM" => parameter.name = name(rest)?,
                "DESC" => {}
                "MINIMUM" => parameter.range[0] = Some(numbers(rest, &[1])?[0]),
                "MAXIMUM" => parameter.range[1] = Some(numbers(rest, &[1])?[0]),
                "TYPE" => {
                    for word in rest.split_whitespace() {
                        match word {
                            "ENUM" => parameter.choices = lines().map(name).collect::<Result<_>>()?,
                            "DYNAMIC" => {}
                            "CONSTANT" => parameter.is_fixed = true,
                            "DEFINE" => (parameter.is_fixed, parameter.kind) = (true, None),
                            "float" | "int" | "uint" => parameter.kind = Some(word.into()),
                            _ => return Err(unsupported(&format!("TYPE {word}"))),
                        }
                    }
                }
                _ => return Err(unsupported(word)),
            }
            Ok(())
        })?;
        let value = parameter
            .parse(lines().next().unwrap_or_default())
            .map_err(|cause| cause.about(&self.place(path)))?;
        Ok(Parameter { value, ..parameter })
    }
}

impl Parameter {
    pub(super) fn parse(&self, text: &str) -> Result<f64> {
        let choice = self.choices.iter().position(|choice| choice == text).map(|index| index as f64);
        let number = choice.or(text.parse().ok().filter(|number: &f64| number.is_finite()));
        self.admit(number.ok_or_else(|| invalid!("`{text}` is no value for `{}`", self.name))?)
    }

    pub(super) fn admit(&self, value: f64) -> Result<f64> {
        let [least, most] =
            [self.range[0].unwrap_or(f64::NEG_INFINITY), self.range[1].unwrap_or(f64::INFINITY)];
        if !(least..=most).contains(&value) {
            return Err(invalid!("`{}` is from {least} to {most}, and not {value}", self.name));
        }
        Ok(value)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn what_is_not_supported_is_refused_by_its_name_and_line() {
        let refusal = |text: &str| {
            parse("a.glsl", &format!("//!HOOK MAIN\nvec4 hook();\n{text}")).unwrap_err().to_string()
        };
        assert_eq!(refusal("//!BUFFER state\n//!VAR float a"), "a.glsl:3: `//!BUFFER` is not supported");
        assert_eq!(refusal("//!TEXTURE t\n//!STORAGE"), "a.glsl:4: `//!STORAGE` is not supported");
        assert!(refusal("//!TEXTURE t\n//!SIZE 2\n//!FORMAT r8\n00").contains("has 1 bytes"));
        assert!(refusal("//!PARAM p\n//!MAXIMUM 1\n2").contains("is from -inf to 1, and not 2"));
    }

    proptest! {
        #![proptest_config(crate::seeded_cases(1024))]
        #[test]
        fn a_refusal_always_has_its_file(
            text in "((//!(HOOK|TEXTURE|PARAM|SIZE|FORMAT|TYPE|COMPUTE|OFFSET) )?(r|rgba|é|ENUM|[0-9]{1,20}|f| ){0,4}\n){0,8}"
        ) {
            if let Err(refusal) = parse("a.glsl", &text) {
                prop_assert!(refusal.to_string().starts_with("a.glsl"));
            }
        }
    }
}

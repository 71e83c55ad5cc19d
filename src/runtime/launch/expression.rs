//! Sizes in a header are WGSL constant expressions, so WGSL's own front end works them out.

use std::collections::BTreeMap;

use wgpu::naga;

use crate::error::{Result, invalid};

/// Expressions are parsed by recursion, which a far longer one could take past the stack's end.
pub const MAX_BYTES: usize = 500;

/// The value of `expression` as a size, rounded up. Names are abstract floats, so `/` does not truncate.
pub fn evaluate(expression: &str, names: &BTreeMap<String, f64>) -> Result<u32> {
    let size = evaluate_whole(expression, names)?;
    if !(0.0..f64::from(i32::MAX)).contains(&size) {
        return Err(invalid!("`{expression}` is no size from 0 to {}", i32::MAX - 1));
    }
    Ok(size as u32)
}

/// Rounds the value up, but ignores a rounding error: a product that is a last bit above 3 gives 3.
pub fn evaluate_whole(expression: &str, names: &BTreeMap<String, f64>) -> Result<f64> {
    let value = plain(expression, names).map_or_else(|| worked_out(expression, names), Ok)?;
    // Adding zero turns -0 into 0.
    Ok((value - 1e-9).ceil() + 0.0)
}

/// `1 / 9` is a ninth here. Only integers with a type suffix, as in `7u / 2u`, divide as integers.
pub fn evaluate_real(expression: &str, names: &BTreeMap<String, f64>) -> Result<f64> {
    let untruncated =
        || worked_out(&expression.replace('/', "*1.0/"), names).or_else(|_| worked_out(expression, names));
    plain(expression, names).map_or_else(untruncated, Ok)
}

/// The value of a lone name or number, which needs no parser.
fn plain(expression: &str, names: &BTreeMap<String, f64>) -> Option<f64> {
    names.get(expression).copied().or(expression.parse().ok().filter(|value: &f64| value.is_finite()))
}

fn worked_out(expression: &str, names: &BTreeMap<String, f64>) -> Result<f64> {
    if expression.len() > MAX_BYTES {
        return Err(invalid!("an expression may have {MAX_BYTES} bytes"));
    }
    if let Some(without) = with_a_bitcast_done(expression, names)? {
        return worked_out(&without, names);
    }
    // A name may be one of WGSL's many reserved words, such as `filter`, so each gets a prefix.
    let is_word = |character: char| character.is_alphanumeric() || character == '_';
    let mut source = String::new();
    let mut renamed = String::new();
    for piece in expression.split_inclusive(|character| !is_word(character)) {
        let word = piece.trim_end_matches(|character| !is_word(character));
        if let Some(value) = names.get(word) {
            let declaration = format!("const given_{word} = {value:?};\n");
            if !source.contains(&declaration) {
                source += &declaration;
            }
            renamed += "given_";
        }
        renamed += piece;
    }
    source += &format!("const result = f64({renamed});\n");
    let module = naga::front::wgsl::parse_str(&source).map_err(|cause| {
        let known: Vec<&str> = names.keys().map(String::as_str).collect();
        let message = cause.message().replace("given_", "");
        invalid!("cannot work out `{expression}`: {message}; it may use {}", known.join(", "))
    })?;
    let result = module.constants.iter().find(|(_, constant)| constant.name.as_deref() == Some("result"));
    result
        .and_then(|(_, constant)| literal(&module, constant.init))
        .ok_or_else(|| invalid!("`{expression}` is no number"))
}

/// The expression with its last `bitcast` replaced by its value, since naga works none out. The cast is between an
/// f32 and its bits.
fn with_a_bitcast_done(expression: &str, names: &BTreeMap<String, f64>) -> Result<Option<String>> {
    let Some((before, cast)) = expression.rsplit_once("bitcast<") else { return Ok(None) };
    let malformed = || invalid!("write a cast in `{expression}` as bitcast<u32>(…), with u32, i32 or f32");
    let (kind, rest) = cast.split_once(">(").ok_or_else(malformed)?;
    let mut depth = 1;
    let closes = |character| {
        depth += i32::from(character == '(') - i32::from(character == ')');
        depth == 0
    };
    let (inner, after) = rest.split_once(closes).ok_or_else(malformed)?;
    let value = evaluate_real(inner, names)?;
    let literal = match kind.trim() {
        "u32" => format!("{}u", (value as f32).to_bits()),
        "i32" => format!("i32({})", (value as f32).to_bits().cast_signed()),
        "f32" => format!("({:?})", f64::from(f32::from_bits(value as i64 as u32))),
        _ => return Err(malformed()),
    };
    Ok(Some(format!("{before}{literal}{after}")))
}

pub fn literal(module: &naga::Module, expression: naga::Handle<naga::Expression>) -> Option<f64> {
    match module.global_expressions[expression] {
        naga::Expression::Literal(naga::Literal::U32(value)) => Some(value.into()),
        naga::Expression::Literal(naga::Literal::I32(value)) => Some(value.into()),
        naga::Expression::Literal(naga::Literal::F32(value)) => Some(value.into()),
        naga::Expression::Literal(naga::Literal::F64(value)) => Some(value),
        naga::Expression::Literal(naga::Literal::Bool(value)) => Some(u8::from(value).into()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_round_up_and_unknown_names_are_listed() {
        let names = BTreeMap::from([("width".to_string(), 33.0)]);
        assert_eq!(evaluate("width / (2 * 8)", &names), Ok(3));
        assert_eq!(evaluate_whole("0xff000001", &names), Ok(4_278_190_081.0));
        assert_eq!(evaluate_real("(1u << 31) + 1", &names), Ok(2_147_483_649.0));
        assert_eq!(evaluate("1", &names), Ok(1));
        assert_eq!(evaluate_whole("bitcast<u32>(width / (2 * 33))", &names), Ok(0.5f32.to_bits().into()));
        assert_eq!(evaluate_real("2 * bitcast<f32>(bitcast<i32>(-1 / 4))", &names), Ok(-0.5));
        assert_eq!(
            ["1/9", "-7 / 2", "7u / 2u"].map(|term| evaluate_real(term, &names)),
            [1.0 / 9.0, -3.5, 3.0].map(Ok)
        );
        assert_eq!(evaluate("(width - 3) * 0.1", &names), Ok(3));
        assert_eq!(evaluate_real("-filter / 4", &BTreeMap::from([("filter".into(), 1.0)])), Ok(-0.25));
        assert!(evaluate("-1", &names).is_err() && evaluate("99999999999", &names).is_err());
        assert!(evaluate("wdth", &names).unwrap_err().to_string().ends_with("it may use width"));
    }
}

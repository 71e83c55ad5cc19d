//! Sizes in a header are WGSL constant expressions, so WGSL's own front end works them out.

use std::collections::BTreeMap;
use std::fmt::Write;

use wgpu::naga;

use crate::error::{Result, invalid};

/// The value of `expression`, rounded up. Names are abstract floats, so `/` does not truncate.
pub fn evaluate(expression: &str, names: &BTreeMap<String, f64>) -> Result<u32> {
    let words: Vec<&str> =
        expression.split(|character: char| !character.is_alphanumeric() && character != '_').collect();
    let mut source = String::new();
    for (name, value) in names.iter().filter(|(name, _)| words.contains(&name.as_str())) {
        let _ = writeln!(source, "const {name} = {value:?};");
    }
    let _ = writeln!(source, "const header_size: i32 = i32(ceil(1.0 * ({expression})));");
    let module = naga::front::wgsl::parse_str(&source).map_err(|cause| {
        let known: Vec<&str> = names.keys().map(String::as_str).collect();
        invalid!("cannot work out `{expression}`: {}; it may use {}", cause.message(), known.join(", "))
    })?;
    let size = module.constants.iter().find(|(_, constant)| constant.name.as_deref() == Some("header_size"));
    let value = size.and_then(|(_, constant)| literal(&module, constant.init));
    // The conversion saturates, so its largest value stands for any that is too large.
    let size = value.filter(|value| (0.0..f64::from(i32::MAX)).contains(value));
    size.map(|size| size as u32)
        .ok_or_else(|| invalid!("`{expression}` is no size from 0 to {}", i32::MAX - 1))
}

pub fn literal(module: &naga::Module, expression: naga::Handle<naga::Expression>) -> Option<f64> {
    match module.global_expressions[expression] {
        naga::Expression::Literal(naga::Literal::U32(value)) => Some(value.into()),
        naga::Expression::Literal(naga::Literal::I32(value)) => Some(value.into()),
        naga::Expression::Literal(naga::Literal::F32(value)) => Some(value.into()),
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
        assert_eq!(evaluate("1", &names), Ok(1));
        assert!(evaluate("-1", &names).is_err() && evaluate("99999999999", &names).is_err());
        assert!(evaluate("wdth", &names).unwrap_err().to_string().ends_with("it may use width"));
    }
}

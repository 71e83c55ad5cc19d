//! The expressions of `WIDTH`, `HEIGHT` and `WHEN`, which are in reverse Polish notation.

use crate::error::{Result, invalid};

/// Nothing if it asks for the size of a texture that is not there, in which case a player leaves the pass out.
pub fn evaluate(
    text: &str,
    size_of: impl Fn(&str) -> Option<[usize; 2]>,
    parameter: impl Fn(&str) -> Option<f64>,
) -> Result<Option<f64>> {
    let malformed = || invalid!("`{text}` is no expression in reverse Polish notation");
    let mut stack: Vec<f64> = Vec::new();
    for word in text.split_whitespace() {
        let mut pop = || stack.pop().ok_or_else(malformed);
        let value = match (word, word.rsplit_once('.')) {
            ("!", _) => f64::from(pop()? == 0.0),
            ("+" | "-" | "*" | "/" | "%" | ">" | "<" | "=", _) => {
                let (right, left) = (pop()?, pop()?);
                match word {
                    "+" => left + right,
                    "-" => left - right,
                    "*" => left * right,
                    "/" => left / right,
                    "%" => left % right,
                    ">" => f64::from(left > right),
                    "<" => f64::from(left < right),
                    _ => f64::from((left - right).abs() <= 1e-6 * left.abs().max(right.abs())),
                }
            }
            (_, Some((texture, side @ ("w" | "width" | "h" | "height")))) => {
                let Some(size) = size_of(texture) else { return Ok(None) };
                size[usize::from(side.starts_with('h'))] as f64
            }
            _ => parameter(word)
                .or(word.parse().ok())
                .ok_or_else(|| invalid!("`{word}` in `{text}` is no number or parameter"))?,
        };
        stack.push(value);
    }
    if let [only] = stack[..] { Ok(Some(only)) } else { Err(malformed()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn operands_come_in_order_and_a_missing_texture_is_no_error() {
        let value = |text| {
            evaluate(text, |name| (name == "MAIN").then_some([8, 6]), |name| (name == "p").then_some(3.0))
        };
        assert_eq!(value("MAIN.w MAIN.height - p /"), Ok(Some(2.0 / 3.0)));
        assert_eq!(value("MAIN.w 7.5 > 1 2 = ! *"), Ok(Some(1.0)));
        assert_eq!(value("LUMA.w 2 *"), Ok(None));
        assert!(value("1 +").is_err() && value("1 2").is_err() && value("q").is_err());
    }
}

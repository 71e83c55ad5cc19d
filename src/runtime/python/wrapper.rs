//! The code that makes a manifest's call a `run` function. It follows the user's file, or stands alone for a module.

use crate::runtime::launch::{Call, Named, has_word};

pub fn around(Call { text, module, is_a_function, names, .. }: &Call) -> String {
    let import = module.as_ref().map(|module| format!("import {module}\n")).unwrap_or_default();
    if *is_a_function {
        return format!("{import}\nrun = {text}\n");
    }
    let given = names.iter().filter(|(_, named)| !matches!(named, Named::StrideOf(_)));
    let mut arguments: Vec<&str> = given.map(|(name, _)| &name[..]).collect();
    if module.is_none() && has_word(text, "run") {
        // The file's own function of that name stays in reach.
        arguments.push("run=globals().get(\"run\")");
    }
    // What a call returns beside the outputs that it is given may be anything, such as a status.
    let fills_outputs = names.iter().any(|(_, named)| matches!(named, Named::Output(_)));
    let verb = if fills_outputs { "_ =" } else { "return" };
    format!("{import}\n\ndef run({}):\n    {verb} ({text})\n", arguments.join(", "))
}

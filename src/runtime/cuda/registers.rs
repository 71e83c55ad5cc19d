//! A kernel's PTX, with the registers and spills that the assembler reports for it.

use std::ffi::c_int;
use std::sync::LazyLock;

use regex_lite::Regex;

use super::nvrtc::Nvrtc;
use crate::error::Result;
use crate::runtime::Translation;
use crate::runtime::compute::Compilation;
use crate::runtime::launch::pattern;

static USAGE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(\d+) bytes stack frame, (\d+) bytes spill stores, (\d+) bytes spill loads\s[^\n]*Used (\d+) registers",
    )
});

/// Compiles each file as for a launch, with one more flag that makes the assembler report its usage.
pub fn translation(nvrtc: &Nvrtc, sources: &[Compilation], capability: c_int) -> Result<Translation> {
    let mut translation =
        Translation { language: format!("PTX for sm_{capability}"), ..Translation::default() };
    for source in sources {
        let mut source = source.clone();
        source.flags.push("--ptxas-options=-v".into());
        let cubin = nvrtc.compile(&source, capability)?;
        for (entry, symbol) in &cubin.symbols {
            translation.findings.extend(usage(&cubin.log, entry, &symbol.to_string_lossy()));
        }
        translation.text += &cubin.ptx;
    }
    Ok(translation.abridged())
}

fn usage(log: &str, entry: &str, symbol: &str) -> Option<String> {
    let (_, report) = log.split_once(&format!("Function properties for {symbol}\n"))?;
    let (_, [stack, stores, loads, registers]) = USAGE.captures(report)?.extract();
    let spills = match [stores, loads, stack] {
        ["0", "0", "0"] => "spills none".into(),
        ["0", "0", _] => format!("spills none, but keeps {stack} bytes in local memory"),
        _ => format!("spills: {stores} bytes stored and {loads} loaded"),
    };
    Some(format!("`{entry}` uses {registers} registers a thread, and {spills}."))
}

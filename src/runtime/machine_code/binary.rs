//! The functions of a library or a program, by its symbols.

use std::collections::BTreeMap;
use std::ops::Range;

use object::read::{ExportTarget, NameOrOrdinal};
use object::{Architecture, Object, ObjectSection, ObjectSegment, ObjectSymbol, SymbolKind};

use super::decode;
use super::function::Function;
use crate::error::{Result, unavailable};

/// How much code without a symbol is read on each side of where it was found at work.
const NAMELESS_REACH: u64 = 1024;

pub struct Binary<'a> {
    file: object::File<'a>,
    /// By address, each with its size if that is known.
    symbols: BTreeMap<u64, (String, u64)>,
}

impl<'a> Binary<'a> {
    pub fn parse(content: &'a [u8]) -> Result<Self> {
        let file =
            object::File::parse(content).map_err(|cause| unavailable!("its code cannot be read: {cause}"))?;
        let exports = file.exports().into_iter().flatten().flatten();
        let exported = exports.filter_map(|export| match (export.name(), export.target()) {
            (NameOrOrdinal::Name(name), ExportTarget::Address { address }) => {
                Some((address, (String::from_utf8_lossy(name).into_owned(), 0)))
            }
            _ => None,
        });
        let listed = file.dynamic_symbols().chain(file.symbols());
        let listed = listed.filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.is_definition());
        let listed =
            listed.filter_map(|symbol| Some((symbol.address(), (symbol.name().ok()?.into(), symbol.size()))));
        Ok(Self { symbols: exported.chain(listed).collect(), file })
    }

    pub fn instruction_set(&self) -> &'static str {
        if self.file.architecture() == Architecture::Aarch64 { "Arm64" } else { "x86-64" }
    }

    /// Each function that one of these offsets from the loaded file lies in.
    pub fn functions_at(&self, offsets: &[u64]) -> Vec<Function> {
        let loaded = self.file.segments().filter(|segment| segment.file_range().1 > 0);
        let base = loaded.map(|segment| segment.address()).min().unwrap_or(0);
        let mut addresses: Vec<u64> = offsets.iter().map(|offset| base + offset).collect();
        addresses.sort_unstable();
        let mut functions = Vec::new();
        let mut rest = &addresses[..];
        while let Some(&first) = rest.first() {
            let (name, range) = self.around(first);
            let hits;
            (hits, rest) = rest.split_at(rest.partition_point(|address| range.contains(address)).max(1));
            functions.extend(self.function(name, range, hits));
        }
        functions
    }

    pub fn function_named(&self, wanted: &str) -> Option<Function> {
        let (&start, _) =
            self.symbols.iter().find(|(_, (name, _))| name.trim_start_matches('_') == wanted)?;
        let (name, range) = self.around(start);
        self.function(name, range, &[])
    }

    /// The name and the extent of the function at an address.
    fn around(&self, address: u64) -> (Option<String>, Range<u64>) {
        let next = self.symbols.range(address + 1..).next().map_or(u64::MAX, |(&start, _)| start);
        match self.symbols.range(..=address).next_back() {
            Some((&start, (name, 0))) => (Some(self.readable(name)), start..next),
            Some((&start, (name, size))) if address - start < *size => {
                (Some(self.readable(name)), start..start + size)
            }
            _ => (None, address..next.min(address + NAMELESS_REACH)),
        }
    }

    fn function(&self, name: Option<String>, range: Range<u64>, hits: &[u64]) -> Option<Function> {
        let holds = |section: &object::Section| {
            range.start.checked_sub(section.address()).is_some_and(|at| at < section.size())
        };
        let section = self.file.sections().find(holds)?;
        let read = |start: u64| {
            let length = range.end.min(section.address() + section.size()) - start;
            Some(decode::instructions(
                self.file.architecture(),
                section.data_range(start, length).ok()??,
                start,
            ))
        };
        let mut instructions = read(range.start)?;
        // Only a hit or a jump's target is known to begin an instruction.
        let targets =
            instructions.iter().filter(|own| name.is_none() && !own.is_call).filter_map(|own| own.target);
        let earliest = range.start.saturating_sub(NAMELESS_REACH).max(section.address());
        if let Some(start) = targets.filter(|target| (earliest..range.start).contains(target)).min() {
            instructions = read(start)?;
        }
        for instruction in instructions.iter_mut().filter(|own| own.is_call) {
            let callee = instruction.target.take().and_then(|target| self.symbols.get(&target));
            instruction.text.extend(callee.map(|(name, _)| format!(" {}", self.readable(name))));
        }
        Some(Function::new(name.unwrap_or_else(|| "(no symbol)".into()), instructions, hits))
    }

    fn readable(&self, name: &str) -> String {
        let is_apples = self.file.format() == object::BinaryFormat::MachO;
        let name = name.strip_prefix('_').filter(|_| is_apples).unwrap_or(name);
        let rust = rustc_demangle::try_demangle(name).ok().map(|name| format!("{name:#}"));
        let cpp = || cpp_demangle::Symbol::new(name).ok().filter(|_| name.starts_with("_Z"))?.demangle().ok();
        rust.or_else(cpp).unwrap_or(name.into())
    }
}

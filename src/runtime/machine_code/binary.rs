//! Finds the functions in a library or a program, and decodes them.
//!
//! The file's symbols say where each function starts, and usually how long it is. A stripped file has
//! code with no symbol. For such code, a stretch around the sampled address stands in for the function.

use std::collections::BTreeMap;
use std::ops::Range;

use object::read::{ExportTarget, NameOrOrdinal};
use object::{Architecture, Object, ObjectSection, ObjectSegment, ObjectSymbol, SymbolKind};

use super::decode;
use super::function::Function;
use crate::error::{Result, unavailable};

/// How many bytes of code without a symbol are read on each side of a sampled address.
const NAMELESS_REACH: u64 = 1024;

pub struct Binary<'a> {
    file: object::File<'a>,
    /// The name and the size of the symbol at each address. The size is 0 where the file does not give it.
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

    /// The functions that contain the `offsets`, which count from the address where the file is loaded.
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
        let extent =
            |section: &object::Section| section.address()..section.address().saturating_add(section.size());
        let section = self.file.sections().find(|section| extent(section).contains(&range.start))?;
        let read = |start: u64| {
            let code = section.data_range(start, range.end.min(extent(&section).end) - start).ok()??;
            Some(decode::instructions(self.file.architecture(), code, start))
        };
        let mut instructions = read(range.start)?;
        if name.is_none() {
            // Decoding must start at an instruction, and only a hit or a jump's target is known to be one.
            let jumps = instructions.iter().filter(|instruction| !instruction.is_call);
            let before = range.start.saturating_sub(NAMELESS_REACH).max(section.address())..range.start;
            if let Some(start) = jumps.filter_map(|jump| jump.target).filter(|at| before.contains(at)).min() {
                instructions = read(start)?;
            }
        }
        for instruction in instructions.iter_mut().filter(|instruction| instruction.is_call) {
            let callee = instruction.target.take().and_then(|target| self.symbols.get(&target));
            instruction.text.extend(callee.map(|(name, _)| format!(" {}", self.readable(name))));
        }
        Some(Function::new(name.unwrap_or_else(|| "(no symbol)".into()), instructions, hits))
    }

    /// Demangles a symbol of Rust or C++, and drops the underscore that Mach-O puts before every symbol.
    fn readable(&self, symbol: &str) -> String {
        let is_mach_o = self.file.format() == object::BinaryFormat::MachO;
        let name = if is_mach_o { symbol.strip_prefix('_').unwrap_or(symbol) } else { symbol };
        let as_cpp = || cpp_demangle::Symbol::new(name).ok()?.demangle().ok();
        match rustc_demangle::try_demangle(name) {
            Ok(rust_name) => format!("{rust_name:#}"),
            Err(_) if name.starts_with("_Z") => as_cpp().unwrap_or(name.into()),
            Err(_) => name.into(),
        }
    }
}

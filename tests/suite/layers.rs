//! The code is laid out as `docs/architecture.md` says.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use regex_lite::Regex;

use crate::support::in_repository;

/// Each file's module path, such as `engine::check`, with its code. Tests and comments are left out.
fn modules() -> BTreeMap<String, String> {
    fn add(folder: &Path, prefix: &str, all: &mut BTreeMap<String, String>) {
        for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
            let stem = path.file_stem().unwrap().to_str().unwrap();
            let is_for_tests = stem.starts_with("tests") || stem == "scripted";
            if path.is_dir() {
                add(&path, &format!("{prefix}::{stem}"), all);
            } else if path.extension().unwrap() == "rs" && !is_for_tests && !["lib", "main"].contains(&stem) {
                let text = std::fs::read_to_string(&path).unwrap();
                let lines = text.lines().take_while(|line| *line != "mod tests {");
                let code: Vec<_> = lines.filter(|line| !line.trim().starts_with("//")).collect();
                let name = if stem == "mod" { prefix.into() } else { format!("{prefix}::{stem}") };
                all.insert(name[2..].into(), code.join("\n"));
            }
        }
    }
    let mut all = BTreeMap::new();
    add(&in_repository("src"), "", &mut all);
    all
}

/// For each module, the others that it names by a path from `crate`, `super` or `self`.
fn imports() -> BTreeMap<String, BTreeSet<String>> {
    let modules = modules();
    let path = Regex::new(r"\b(crate|super|self)((?:::\w+)*)(?:::\{([^}]*)\})?").unwrap();
    let imports_of = |(name, code): (&String, &String)| {
        let mut found = BTreeSet::new();
        for named in path.captures_iter(code).filter(|named| named[0].contains("::")) {
            let start = match &named[1] {
                "crate" => "",
                "super" => name.rsplit_once("::").map_or("", |(parent, _)| parent),
                _ => name,
            };
            for item in named.get(3).map_or("", |items| items.as_str()).split(',') {
                let whole = format!("{start}{}::{}::", &named[2], item.trim());
                let holds =
                    |module: &&String| whole.trim_start_matches("::").starts_with(&format!("{module}::"));
                found.extend(modules.keys().filter(holds).max_by_key(|module| module.len()).cloned());
            }
        }
        found.remove(name);
        (name.clone(), found)
    };
    modules.iter().map(imports_of).collect()
}

fn layer(module: &str) -> &str {
    module.split("::").next().unwrap()
}

#[test]
fn a_module_uses_only_those_in_lower_rows_of_the_table() {
    let page = std::fs::read_to_string(in_repository("docs/architecture.md")).unwrap();
    let table = page
        .lines()
        .skip_while(|line| !line.starts_with("| Module in"))
        .take_while(|line| line.starts_with('|'));
    let first_cells: Vec<_> = table.map(|row| row.split('|').nth(1).unwrap()).collect();
    let row = |module: &str| {
        first_cells.iter().position(|cell| cell.contains(&format!("`{}`", layer(module)))).expect(module)
    };
    for (module, imported) in imports() {
        for other in imported.iter().filter(|other| layer(other) != layer(&module)) {
            assert!(row(&module) < row(other), "{module} uses {other}");
            let is_a_client = ["cli", "doctor", "ui", "live"].contains(&layer(&module));
            assert!(!is_a_client || layer(other) != "engine", "{module} goes past the service to {other}");
            assert!(
                layer(&module) != "engine" || !other.starts_with("runtime::wgpu"),
                "{module} uses {other}"
            );
        }
    }
}

#[test]
fn the_engines_files_import_each_other_in_no_circle() {
    let mut left = imports();
    left.retain(|module, _| layer(module) == "engine");
    assert!(
        left["engine::race"].contains("engine::rounds") && left["engine::rounds"].contains("engine::cores")
    );
    while let Some((leaf, _)) =
        left.iter().find(|(_, imported)| imported.iter().all(|other| !left.contains_key(other)))
    {
        left.remove(&leaf.clone());
    }
    assert!(left.is_empty(), "there is a circle among {:?}", left.keys());
}

#[test]
fn only_the_phases_call_a_kernel() {
    let call = Regex::new(r"\.(launch|launch_passes|send_frame)\([^)]*workspace").unwrap();
    let callers: Vec<_> =
        modules().into_iter().filter(|(_, code)| call.is_match(code)).map(|(name, _)| name).collect();
    // The trait's default for `start` is a launch.
    assert_eq!(callers, ["runtime::kernel", "runtime::phases"]);
}

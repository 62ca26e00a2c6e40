//! The code keeps to the map in `docs/architecture.md`.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

fn rust_files(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| rust_files(&entry.unwrap().path())).collect(),
        Err(_) => {
            path.extension().filter(|it| *it == "rs").map(|_| path.to_owned()).into_iter().collect()
        }
    }
}

#[test]
fn a_module_uses_only_those_above_it() {
    let page = include_str!("../../docs/architecture.md");
    let table = page.split("\n## ").find(|section| section.starts_with("The modules")).unwrap();
    let first_cells: Vec<&str> = table.lines().filter_map(|row| row.split('|').nth(1)).collect();
    let row_of = |module: &str| {
        let row = first_cells.iter().position(|cell| cell.contains(&format!("`{module}`")));
        row.unwrap_or_else(|| panic!("`{module}` is not on the map"))
    };
    let (source, uses) =
        (Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), Regex::new(r"\bcrate::(\w+)").unwrap());
    for file in rust_files(&source) {
        let top = Path::new(file.strip_prefix(&source).unwrap().iter().next().unwrap());
        let module = top.file_stem().unwrap().to_str().unwrap();
        if ["lib", "main", "internals", "seeded"].contains(&module)
            || file.iter().any(|part| part == "tests" || part == "tests.rs")
        {
            continue;
        }
        let text = fs::read_to_string(&file).unwrap();
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        for used in uses.captures_iter(code).map(|found| found[1].to_owned()) {
            assert!(
                used == module || row_of(&used) < row_of(module),
                "{} uses {used}",
                file.display()
            );
        }
        for (library, owner) in [("ratatui::", "console"), ("chrono::", "clock")] {
            assert!(
                module == owner || !code.contains(library),
                "{} uses {library}",
                file.display()
            );
        }
    }
}

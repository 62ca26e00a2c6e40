//! The code keeps to the map in `docs/architecture.md`.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

/// Each folder of `src`, and the others that it may use.
const MAY_USE: [(&str, &[&str]); 10] = [
    ("base", &[]),
    ("evidence", &["base"]),
    ("client", &["base"]),
    ("reporter", &["base", "evidence"]),
    ("runtime", &["base", "evidence"]),
    ("sources", &["base", "evidence", "client", "runtime"]),
    ("analysis", &["base", "evidence", "runtime"]),
    ("report", &["base", "evidence", "runtime", "analysis"]),
    ("experiments", &["base", "evidence", "client", "reporter", "sources", "analysis"]),
    ("app", &["base", "evidence", "runtime", "sources", "analysis", "report", "experiments"]),
];

struct SourceFile {
    /// From `src`, such as `base/clock.rs`.
    path: PathBuf,
    /// Without its tests.
    code: String,
}

fn source_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

fn source_files(folder: &Path) -> Vec<SourceFile> {
    let mut files = Vec::new();
    for entry in fs::read_dir(source_folder().join(folder)).unwrap().map(Result::unwrap) {
        let (name, path) = (entry.file_name(), folder.join(entry.file_name()));
        let name = name.to_str().unwrap();
        if name.ends_with("tests") || name.ends_with("tests.rs") {
            continue;
        }
        if entry.path().is_dir() {
            files.extend(source_files(&path));
        } else if name.ends_with(".rs") {
            let text = fs::read_to_string(entry.path()).unwrap();
            let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap().to_owned();
            files.push(SourceFile { path, code });
        }
    }
    files
}

#[test]
fn every_folder_is_on_the_map() {
    let page = include_str!("../../docs/architecture.md");
    for entry in fs::read_dir(source_folder()).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        if name != "lib.rs" && name != "main.rs" {
            assert!(MAY_USE.iter().any(|(folder, _)| *folder == name), "{name} has no rule");
            assert!(page.contains(&format!("| `{name}` |")), "{name} is not on the map");
        }
    }
}

#[test]
fn a_folder_uses_only_those_that_it_may() {
    let uses = Regex::new(r"\bcrate::(\w+)").unwrap();
    for (folder, allowed) in MAY_USE {
        for file in source_files(Path::new(folder)) {
            for found in uses.captures_iter(&file.code) {
                let used = &found[1];
                assert!(used == folder || allowed.contains(&used), "{:?} uses {used}", file.path);
            }
        }
    }
}

#[test]
fn the_terminal_and_the_calendar_each_have_one_user() {
    for file in source_files(Path::new("")) {
        for (library, owner) in [("ratatui::", "app/console"), ("chrono::", "base/clock.rs")] {
            let is_allowed = file.path.starts_with(owner) || !file.code.contains(library);
            assert!(is_allowed, "{:?} uses {library}", file.path);
        }
    }
}

#[test]
fn the_analysis_uses_only_the_pure_part_of_a_runtime() {
    let uses = Regex::new(r"\bcrate::runtime\b(::stack\b)?").unwrap();
    for file in source_files(Path::new("")) {
        let may_read_processes =
            file.path.starts_with("runtime") || file.path.starts_with("sources");
        let is_pure = uses.captures_iter(&file.code).all(|found| found.get(1).is_some());
        assert!(may_read_processes || is_pure, "{:?} uses more than runtime::stack", file.path);
    }
    let input_or_output = Regex::new(r"std::(fs|io|net|process|time)|\bProcess\b").unwrap();
    for file in source_files(Path::new("runtime")) {
        let mut parts = file.path.iter().map(|part| part.to_str().unwrap());
        if parts.any(|part| ["stack.rs", "stack", "clients"].contains(&part)) {
            assert!(!input_or_output.is_match(&file.code), "{:?} is not pure", file.path);
        }
    }
}

#[test]
fn a_runtime_is_private_to_its_folder() {
    let public = Regex::new(r"(?m)^pub(?:\(.*\))? mod (\w+);").unwrap();
    let registry = fs::read_to_string(source_folder().join("runtime/mod.rs")).unwrap();
    let modules: Vec<String> = public.captures_iter(&registry).map(|it| it[1].to_owned()).collect();
    assert_eq!(modules, ["dumps", "process", "reader", "stack"]);
}

#[test]
fn only_the_jvms_folder_knows_java() {
    // These know names that Java leaves elsewhere: in logs, in cached values and in recordings.
    // The experiments imitate Java's libraries, and say so.
    let exempt = [
        "runtime/jvm",
        "sources/files/logs",
        "sources/keyspace/classes",
        "evidence/redact/stand_ins.rs",
        "experiments",
    ];
    let java = Regex::new(
        r"\bjava\b|libjvm|jvm::|LockSupport|GenericObjectPool|io\.(netty|lettuce)|redis\.clients|org\.redisson",
    )
    .unwrap();
    for file in source_files(Path::new("")) {
        if exempt.iter().any(|folder| file.path.starts_with(folder)) {
            continue;
        }
        for line in file.code.lines().filter(|line| !line.trim_start().starts_with("//")) {
            let is_registration =
                file.path == Path::new("runtime/mod.rs") && line.contains("&jvm::");
            assert!(is_registration || !java.is_match(line), "{:?} knows Java: {line}", file.path);
        }
    }
}

//! Every built-in fix is run by a test, or says why it is not.

use regex::Regex;
use toml::{Table, Value};

use crate::{files_under, in_project, stem};

/// Each as its name, `playbook/id`, and its keys.
fn built_in_fixes() -> Vec<(String, Table)> {
    let mut fixes = Vec::new();
    for file in files_under(&in_project("playbooks")) {
        let playbook: Table = std::fs::read_to_string(&file).unwrap().parse().unwrap();
        for fix in playbook.get("fix").and_then(Value::as_array).into_iter().flatten() {
            let id = fix.get("id").and_then(Value::as_str);
            let id = id.unwrap_or_else(|| panic!("{file:?}: {} has no id", fix["title"]));
            fixes.push((format!("{}/{id}", stem(&file)), fix.as_table().unwrap().clone()));
        }
    }
    fixes
}

/// A test takes the fix that it runs from a report, by name.
#[test]
fn each_fix_is_taken_by_a_test_or_says_why_not() {
    let files = files_under(&in_project("tests/suite"));
    let tests: String = files.iter().map(|file| std::fs::read_to_string(file).unwrap()).collect();
    let mut unproved = built_in_fixes();
    unproved.retain(|(name, fix)| {
        !fix.contains_key("untested") && !tests.contains(&format!("\"{name}\""))
    });
    let names: Vec<_> = unproved.iter().map(|(name, _)| name).collect();
    assert!(names.is_empty(), "test these in tests/suite/fixes, or give `untested`: {names:?}");
}

#[test]
fn a_setting_is_changed_only_from_the_value_that_was_read() {
    let config_set = Regex::new(r"(?i)config\s+set").unwrap();
    for (name, fix) in built_in_fixes() {
        let copy = fix.get("copy").and_then(Value::as_str).unwrap_or_default();
        assert!(!config_set.is_match(copy), "{name} must use `set`");
    }
}

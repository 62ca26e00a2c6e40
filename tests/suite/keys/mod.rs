//! The lists of keys and queues, and the time before the watch.

mod past;
mod queues;
mod scan;

use serde_json::Value;

use crate::support::program::entry;

#[track_caller]
fn finding<'a>(report: &'a Value, playbook: &str, words: &str) -> &'a Value {
    let findings = &report["findings"];
    let found = entry(report, "findings", playbook)
        .unwrap_or_else(|| panic!("{findings:#} {:#}", report["keys"]));
    assert!(found["summary"].as_str().unwrap().contains(words), "{found:#}");
    found
}

/// The item of a list in `keys` whose field has that value.
#[track_caller]
fn listed<'a>(report: &'a Value, list: &str, field: &str, value: &str) -> &'a Value {
    let mut items = report["keys"][list].as_array().unwrap().iter();
    items.find(|it| it[field] == value).unwrap_or_else(|| panic!("{value}: {:#}", report["keys"]))
}

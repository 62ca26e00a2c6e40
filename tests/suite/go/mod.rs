//! Real Go programs on the real libraries, read from their memory and from their dumps.

mod app;
mod dumps;
mod fixes;
mod live;

use serde_json::Value;

fn leads_with(report: &Value, playbook: &str, certainty: &str) -> bool {
    let first = &report["findings"][0];
    first["playbook"] == playbook && first["certainty"] == certainty
}

fn cause(report: &Value) -> &str {
    report["findings"][0]["cause"].as_str().unwrap()
}

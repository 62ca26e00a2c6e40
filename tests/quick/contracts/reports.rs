//! Released recordings and playbooks still give their findings, in the same JSON.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;

use super::{Names, add_fields, assert_kept, contract, playbooks, protocol};
use crate::support::program::{entry, report, run};
use crate::{files_under, stem};

/// For each released recording, the playbook that it is named after and its report by the
/// released playbooks alone.
static AS_RELEASED: LazyLock<Vec<(String, Value)>> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    let mut tar = Command::new("tar");
    tar.arg("-xzf").arg(contract("playbooks-0.1.0.tar.gz")).current_dir(&folder);
    assert!(tar.status().unwrap().success());
    let checked = run(&["playbooks", "check", folder.path().to_str().unwrap()]);
    assert!(checked.output.starts_with("No mistakes in 31 playbooks"), "{checked:?}");

    let mut reports = Vec::new();
    for recording in recordings() {
        let id = stem(&recording);
        let playbook = folder.path().join(id).with_extension("toml");
        let options = ["--playbook", id, "--playbook-dir", playbook.to_str().unwrap()];
        let arguments = [&["report", "--format=json", recording.to_str().unwrap()], &options[..]];
        reports.push((id.to_owned(), run(&arguments.concat()).json()));
    }
    reports
});

fn recordings() -> Vec<PathBuf> {
    files_under(&contract("recordings"))
}

#[test]
fn released_playbooks_still_give_their_findings() {
    let mut findings = Names::new();
    for (id, report) in AS_RELEASED.iter() {
        for finding in report["findings"].as_array().unwrap() {
            let parts = ["conclusion", "severity", "certainty", "side"];
            let parts = parts.map(|part| finding[part].as_str().unwrap());
            findings.insert(format!("{id}: {}", parts.join(" ")));
        }
    }
    assert_kept("findings", &findings);
}

#[test]
fn released_recordings_open_whole_and_todays_playbooks_find_their_incidents() {
    for recording in recordings() {
        let id = stem(&recording);
        let report = report(&[&recording]);
        assert!(entry(&report, "findings", id).is_some(), "{id}: {:#}", report["findings"]);
        let timeline = report["timeline"].to_string().to_lowercase();
        assert!(!timeline.contains("left out"), "{id}: {timeline}");
    }
}

#[test]
fn every_field_of_the_report_is_kept() {
    let mut reports: Vec<Value> = AS_RELEASED.iter().map(|(_, report)| report.clone()).collect();
    let before = contract("recordings/failed-save.rediag");
    reports.push(report(&[before, contract("recordings/lost-keys.rediag")]));
    reports.push(report(&[contract("verification.json"), contract("command-lines.txt")]));
    reports.push(playbooks::report_with_every_key());
    reports.push(report_of_a_released_agent());
    reports.push(report(&[contract("recordings/node-down.rediag")]));

    let mut fields = Names::new();
    for report in &reports {
        add_fields(report, "", &mut fields);
    }
    assert_kept("report-fields", &fields);
}

fn report_of_a_released_agent() -> Value {
    let folder = tempfile::tempdir().unwrap();
    let recording: &Path = &protocol::record_a_released_agent(folder.path());
    run(&["report", "--format=json", recording.to_str().unwrap()]).json()
}

/// `rediag verify --format json` prints the same object that a report has for it.
#[test]
fn the_result_of_verify_is_read_and_written_as_it_was() {
    let file = contract("verification.json");
    let released: Value = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
    let written = &report(&[file])["verifications"][0];
    assert!(protocol::has_all_of(written, &released), "{written:#}");
}

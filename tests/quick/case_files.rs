//! `rediag playbooks test`, as somebody who writes a playbook uses it.

use std::fs;

use tempfile::TempDir;

use crate::in_project;
use crate::support::program::{Run, command};

const INCIDENT: &str = "files = [\"incident.rediag\"]\n";
const HEALTHY: &str = "files = [\"healthy.rediag\"]\n";

/// With the two recordings of `failed-save` beside the case files.
fn folder_of(cases: &[(&str, String)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("cases")).unwrap();
    for name in ["incident.rediag", "healthy.rediag"] {
        let recording = in_project("tests/cases/failed-save").join(name);
        fs::copy(recording, folder.path().join("cases").join(name)).unwrap();
    }
    for (name, text) in cases {
        fs::write(folder.path().join("cases").join(name), text).unwrap();
    }
    folder
}

fn tested(folder: &TempDir, options: &[&str]) -> Run {
    let mut command = command(&[&["playbooks", "test", "cases"], options].concat());
    command.current_dir(folder);
    // `Run::of` refuses the output of a faulty playbook, which one of these tests wants.
    let finished = command.output().unwrap();
    Run {
        status: finished.status.code().unwrap(),
        output: String::from_utf8(finished.stdout).unwrap(),
        errors: String::from_utf8(finished.stderr).unwrap(),
    }
}

/// Tries each case, and checks that the line about it has the words beside it.
fn assert_each_is_told(cases: &[(String, &str)], status: i32) {
    let names: Vec<String> = (0..cases.len()).map(|number| format!("{number}.toml")).collect();
    let files = names.iter().zip(cases).map(|(name, (text, _))| (name.as_str(), text.clone()));
    let run = tested(&folder_of(&files.collect::<Vec<_>>()), &[]);
    assert_eq!(run.status, status, "{run:?}");
    let said = if status == 2 { &run.errors } else { &run.output };
    for (name, (_, words)) in names.iter().zip(cases) {
        let line = said.lines().find(|line| line.contains(&format!("cases/{name}: ")));
        assert!(line.is_some_and(|line| line.contains(words)), "{name}: {words}\n{said}");
    }
}

#[test]
fn the_examples_of_the_manual_pass_with_a_line_each() {
    let page = fs::read_to_string(in_project("docs/testing-playbooks.md")).unwrap();
    let mut examples = page.split("```toml\n").skip(1).map(|it| it.split("```").next().unwrap());
    let cases = ["incident.toml", "healthy.toml"].map(|it| (it, examples.next().unwrap().into()));
    let run = tested(&folder_of(&cases), &[]);
    assert!(run.status == 0 && page.contains(&run.output), "{run:?}");
    assert_eq!(run.output.lines().count(), 3);
}

#[test]
fn a_failure_says_what_was_expected_and_what_was_found() {
    let leading = format!("{INCIDENT}leads = \"failed-save\"\n");
    let cases = [
        (format!("{INCIDENT}quiet = true"), "expected quiet, found failed-save ("),
        (format!("{INCIDENT}leads = \"eviction\""), "expected eviction to lead, found failed-save"),
        (format!("{HEALTHY}leads = \"failed-save\""), "and it was ruled out: "),
        (format!("{leading}severity = \"note\""), "expected the severity note, found critical"),
        (format!("{leading}certainty = \"suspected\""), "certainty suspected, found proved"),
        (format!("{leading}words = [\"on fire\"]"), "expected the words \"on fire\""),
        (format!("{INCIDENT}ruled_out = [\"failed-save\"]"), "among the findings is failed-save"),
        (format!("{HEALTHY}ruled_out = [\"pool-leak\"]"), "and it was not checked: "),
        (format!("{HEALTHY}not_checked = [\"failed-save\"]"), "expected failed-save not to be"),
    ];
    assert_each_is_told(&cases, 1);
}

#[test]
fn a_bad_case_file_is_refused_with_its_cause() {
    let cases = [
        (format!("{INCIDENT}lead = \"eviction\""), "line 2: unknown field `lead`"),
        (format!("{INCIDENT}quiet = yes"), "line 2: "),
        (format!("{INCIDENT}leads = \"evicton\""), "the nearest is `eviction`"),
        (format!("{INCIDENT}leads = \"eviction\"\nconclusion = \"x\""), "has no conclusion `x`"),
        (format!("{INCIDENT}leads = \"eviction\"\nseverity = \"bad\""), "note, warning, critical"),
        (format!("{INCIDENT}quiet = true\nwords = [\"x\"]"), "name its playbook with `leads`"),
        (format!("{INCIDENT}quiet = true\nanswers = [\"eviction.x=y\"]"), "asks no question"),
        (INCIDENT.to_owned(), "it expects nothing"),
        ("quiet = true".to_owned(), "it names no evidence"),
        ("files = [\"absent.rediag\"]\nquiet = true".to_owned(), "cannot read cases/absent.rediag"),
        ("files = [\"healthy.rediag\", \"0.toml\"]\nquiet = true".to_owned(), "0.toml: it is not"),
        (fs::read_to_string(in_project("playbooks/failed-save.toml")).unwrap(), "it is a playbook"),
    ];
    assert_each_is_told(&cases, 2);
}

#[test]
fn a_folder_without_cases_is_refused() {
    tested(&folder_of(&[]), &[]).assert_refused(2, "cases: there is no .toml file in it");
    tested(&tempfile::tempdir().unwrap(), &[]).assert_refused(2, "cases: No such file");
}

#[test]
fn a_users_playbook_is_tried_with_its_answers_and_fails_where_a_formula_does() {
    let playbook = r#"
        id = "mine"
        title = "Mine"
        about = "It asks."
        [[step]]
        id = "deployed"
        question = "Was something deployed?"
        ask = ["yes", "no"]
        yes.conclude = "deployed"
        [[conclusion]]
        id = "deployed"
        severity = "warning"
        certainty = "suspected"
        side = "client"
        summary = "It follows a deployment"
    "#;
    let case = format!("{HEALTHY}answers = [\"mine.deployed=yes\"]\nleads = \"mine\"");
    let folder = folder_of(&[("mine.toml", case)]);
    let tried_with = |playbook: &str| {
        fs::write(folder.path().join("mine.toml"), playbook).unwrap();
        tested(&folder, &["--playbook-dir", "."])
    };
    let run = tried_with(playbook);
    assert_eq!(run.status, 0, "{run:?}");
    let run = tried_with(&playbook.replace("a deployment", "{{ [] | first }}"));
    assert!(run.status == 1 && run.output.contains("the playbook is faulty"), "{run:?}");
}

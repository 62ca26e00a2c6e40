//! The recorded cases in `tests/cases`, which `tests/record.sh` makes.

use std::fs;

use regex::Regex;

use crate::support::program::run;
use crate::support::recording::Unpacked;
use crate::{files_under, in_project, stem};

#[test]
fn every_case_gives_what_it_expects() {
    let tried = run(&["playbooks", "test", in_project("tests/cases").to_str().unwrap()]);
    let failures: Vec<&str> = tried.output.lines().filter(|line| !line.starts_with("ok")).collect();
    assert!(tried.status == 0, "{}\n{}", failures.join("\n"), tried.errors);
}

#[test]
fn every_playbook_has_an_incident_and_a_healthy_twin() {
    for playbook in files_under(&in_project("playbooks")) {
        let id = stem(&playbook);
        assert_eq!(case(id, "incident").get("leads"), Some(&id.into()));
        assert_eq!(case(id, "healthy").get("quiet"), Some(&true.into()), "the twin of {id}");
    }
}

fn case(playbook: &str, name: &str) -> toml::Table {
    match fs::read_to_string(in_project(&format!("tests/cases/{playbook}/{name}.toml"))) {
        Ok(text) => text.parse().unwrap(),
        Err(_) => panic!("{playbook} has no {name} case; run tests/record.sh {playbook}"),
    }
}

#[test]
fn nothing_that_is_kept_names_the_machine_that_made_it() {
    let traces = [
        ("a path", r"/(home|root|Users|tmp|work|var|usr|opt|mnt|etc)/"),
        ("a kernel", r"(?m)(^|\\n)os:\w+ "),
        ("a variable", r"\b(PATH|HOME|USER|HOSTNAME)="),
        ("a host", r#""host":"[^"]*""#),
        ("an address", r"\b\d+\.\d+\.\d+\.\d+:\d+"),
    ];
    let traces = traces.map(|(what, pattern)| (what, Regex::new(pattern).unwrap()));
    let folders = ["tests/cases", "tests/contracts/recordings", "assets/demo"];
    for file in folders.iter().flat_map(|folder| files_under(&in_project(folder))) {
        let text = if file.extension().is_some_and(|extension| extension == "rediag") {
            Unpacked::read(&file).text()
        } else {
            fs::read_to_string(&file).unwrap()
        };
        for (what, pattern) in &traces {
            let mut found = pattern.find_iter(&text).map(|found| found.as_str());
            let trace = found.find(|found| !is_anonymous(found));
            assert!(trace.is_none(), "{} holds {what}: {trace:?}", file.display());
        }
    }
}

/// Loopback, the addresses that are set aside for examples, and the stand-in for a host's name.
fn is_anonymous(found: &str) -> bool {
    let name = found.trim_start_matches(r#""host":""#);
    ["127.", "192.0.2.", "198.51.100.", "203.0.113.", "app1\"", "\""]
        .iter()
        .any(|start| name.starts_with(start))
}

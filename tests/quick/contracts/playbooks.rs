//! What a user's playbook, or a script that names playbooks, depends on.

use serde_json::{Value, json};

use super::{Names, assert_kept, contract};
use crate::support::program::run;

fn first_words(arguments: &[&str]) -> Names {
    let output = run(arguments).output;
    let words = output.lines().filter_map(|line| line.split(' ').next());
    words.filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

#[test]
fn every_signal_is_kept() {
    assert_kept("signals", &first_words(&["playbooks", "signals"]));
}

#[test]
fn every_playbook_is_kept_with_the_answers_that_it_takes() {
    let mut names = first_words(&["playbooks"]);
    for id in names.clone() {
        let playbook: toml::Table = run(&["playbooks", "show", &id]).output.parse().unwrap();
        for step in json!(playbook)["step"].as_array().unwrap() {
            for choice in step["ask"].as_array().into_iter().flatten() {
                names.insert(format!("{id}.{}={}", text(&step["id"]), text(choice)));
            }
        }
    }
    assert_kept("playbooks", &names);
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

/// The report in which the playbook with every key has its finding.
pub fn report_with_every_key() -> Value {
    let (playbook, recording) = (contract("every-key.toml"), contract("recordings/hygiene.rediag"));
    let files = ["--playbook-dir", playbook.to_str().unwrap(), recording.to_str().unwrap()];
    run(&[&["report", "--format", "json", "--playbook", "every-key"], &files[..]].concat()).json()
}

#[test]
fn every_key_and_filter_does_what_it_did() {
    let finding = &report_with_every_key()["findings"][0];
    let evidence = finding["evidence"].as_array().unwrap();
    let mut texts: Vec<&str> = evidence.iter().map(|line| text(&line["text"])).collect();
    texts.sort();
    let expected = [
        "12,480; 7.5%; 1.5 KB; 10 min; 30 ms",
        "CLUSTER NODES; 3 nodes; 1, 2 and 3",
        "Item 2",
        "Item 3",
        "Of the conclusion",
        "This; 0; older",
    ];
    assert_eq!(texts, expected);
    assert_eq!(finding["summary"], "Summary 7");
    assert_eq!(finding["nodes"], json!(["192.0.2.1:7000"]));
    let commands = "CLI PING; CLI UNLINK cart; CLI --no-raw --scan --pattern 'cart:*'";
    let commands = commands.replace("CLI", "redis-cli -h 192.0.2.1 -p 7000");
    assert_eq!(finding["fixes"][0]["copy"], commands);
}

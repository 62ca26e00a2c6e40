//! What has been released keeps working. The lists and files are in `tests/contracts`.

mod command_line;
mod playbooks;
mod protocol;
#[path = "../../contracts/public_api.rs"]
mod public_api;
mod reports;

use std::collections::BTreeSet;
use std::fs;
use std::net::TcpListener;
use std::path::PathBuf;

use itertools::Itertools;
use serde_json::Value;

use crate::in_project;

type Names = BTreeSet<String>;

/// Objects whose keys are data, such as the names of commands.
const MAPS: [&str; 4] = ["commands", "own_commands", "commands_sent", "unavailable"];
/// Fields that hold one of a few words, which scripts compare.
const CHOICES: [&str; 9] =
    ["severity", "certainty", "side", "status", "state", "role", "answer", "basis", "verdict"];

fn contract(name: &str) -> PathBuf {
    in_project("tests/contracts").join(name)
}

fn lines_of(name: &str) -> Vec<String> {
    let text = fs::read_to_string(contract(name)).unwrap();
    text.lines().filter(|line| !line.starts_with('#')).map(str::to_owned).collect()
}

/// Fails if a released name is not among those present. With `REDIAG_FREEZE` it releases them all.
#[track_caller]
fn assert_kept(list: &str, present: &Names) {
    let file = format!("names/{list}.txt");
    let released: Names = lines_of(&file).into_iter().collect();
    let gone = released.difference(present).join("\n");
    assert!(gone.is_empty(), "these of tests/contracts/{file} have gone:\n{gone}");
    if std::env::var_os("REDIAG_FREEZE").is_some() {
        fs::write(contract(&file), present.iter().join("\n") + "\n").unwrap();
    } else {
        assert!(!released.is_empty(), "tests/contracts/{file} is empty");
    }
}

/// Adds a name such as `findings[].nodes: list` for each field that is not null.
fn add_fields(value: &Value, path: &str, names: &mut Names) {
    let field = path.rsplit('.').next().unwrap();
    let kind = match value {
        Value::Null => return,
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(word) if CHOICES.contains(&field) && !path.contains("threads") => word,
        Value::String(_) => "text",
        Value::Array(items) => {
            for item in items {
                add_fields(item, &format!("{path}[]"), names);
            }
            "list"
        }
        Value::Object(fields) => {
            for (name, item) in fields {
                let name = if MAPS.contains(&field) { "NAME" } else { name };
                add_fields(item, &format!("{path}.{name}"), names);
            }
            "object"
        }
    };
    names.insert(format!("{path}: {kind}"));
}

fn closed_port() -> String {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string()
}

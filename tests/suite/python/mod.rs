//! Looking inside real Python applications. `tests/matrix.sh` runs these on other versions.

mod findings;
mod holders;
mod variants;
mod workers;

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::support::apps::{self, App};
use crate::support::built::{self, APPS};
use crate::support::inside;
use crate::support::program::{alarms, entry};
use crate::support::servers::Server;

/// What the applications use as a key, a value and a lock's name.
const SECRET: &str = "hunter2-secret";

/// `words` are the script, the scene, and perhaps a variant such as `gevent`. With `older`, it
/// runs on the oldest redis-py, and with hiredis.
fn start(words: &str, address: &str, fix: Option<&str>) -> App {
    let words: Vec<&str> = words.split(' ').collect();
    let mut command = apps::python_tool("python");
    command.args(&words[..2]).arg(address).args(&words[2..]);
    command.envs(fix.map(|fix| ("FIX", fix)));
    command.envs(words.contains(&"older").then(|| ("PYTHONPATH", older_packages())));
    App::start(command)
}

fn older_packages() -> PathBuf {
    let list = [Path::new(APPS).join("python/older.txt")];
    built::folder("installed/python-older", &list, |folder| {
        let mut pip = apps::python_tool("pip");
        pip.args(["install", "--upgrade", "--target"]).arg(folder).arg("-r").args(&list);
        let result = pip.output().unwrap();
        assert!(result.status.success(), "{}", String::from_utf8_lossy(&result.stderr));
    })
}

fn diagnose(server: &Server, app: &App) -> Value {
    let report = inside::diagnose(&[&server.address()], app.child.id(), 1);
    assert!(!report.to_string().contains(SECRET), "{report}");
    report
}

#[track_caller]
fn leading<'a>(report: &'a Value, playbook: &str) -> &'a Value {
    assert_eq!(alarms(report).first(), Some(&playbook), "{:#}", report["findings"]);
    entry(report, "findings", playbook).unwrap()
}

/// The number of the line that has this comment.
fn line_of(script: &str, comment: &str) -> usize {
    let path = format!("{}/tests/apps/python/{script}", env!("CARGO_MANIFEST_DIR"));
    let text = std::fs::read_to_string(path).unwrap();
    text.lines().position(|line| line.ends_with(comment)).unwrap() + 1
}

//! Looking inside real Python applications. `tests/matrix.sh` runs these on other versions.

mod findings;
mod holders;

use serde_json::Value;

use crate::support::apps::{self, App};
use crate::support::program::check;
use crate::support::servers::Server;

/// What the applications use as a key, a value and a lock's name.
const SECRET: &str = "hunter2-secret";

/// `words` are the script, the scene, and perhaps `gevent` or `uvloop`.
fn start(words: &str, address: &str, fix: Option<&str>) -> App {
    let words: Vec<&str> = words.split(' ').collect();
    let mut command = apps::python_tool("python");
    command.args(&words[..2]).arg(address).args(&words[2..]);
    command.envs(fix.map(|fix| ("FIX", fix)));
    App::start(command)
}

fn diagnose(server: &Server, app: &App) -> Value {
    let report = check("9s", &[&*server.address(), "--pid", &app.pid(), "--allow", "memory"]);
    assert!(!report.to_string().contains(SECRET), "{report}");
    report
}

/// The number of the line that has this comment.
fn line_of(script: &str, comment: &str) -> usize {
    let path = format!("{}/tests/apps/python/{script}", env!("CARGO_MANIFEST_DIR"));
    let text = std::fs::read_to_string(path).unwrap();
    text.lines().position(|line| line.ends_with(comment)).unwrap() + 1
}

//! The Node, Python and Go applications under `tests/apps`: installed once, and run under a guard.
//!
//! Each takes a scene and a server's address, prints `ready` once it has started, and ends with
//! its input.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::built::{self, APPS};
use super::servers::OwnedChild;

pub const STRIPPED: &[&str] = &["-ldflags=-s -w"];

pub struct App {
    pub child: OwnedChild,
}

impl App {
    pub fn start(mut command: Command) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = OwnedChild::spawn(command).unwrap();
        let mut lines = BufReader::new(child.stdout.as_mut().unwrap()).lines();
        assert!(lines.any(|line| line.unwrap() == "ready"), "the application has ended");
        Self { child }
    }

    /// As `--pid` takes it.
    pub fn pid(&self) -> String {
        self.child.id().to_string()
    }
}

pub fn node(scene: &str, address: &str) -> Command {
    let folder = installed("node", "npm install --omit=dev --no-package-lock --no-audit");
    let mut command = Command::new("node");
    command.arg(folder.join("shop.js")).args([scene, address]);
    command
}

pub fn python(scene: &str, address: &str) -> Command {
    python_script("shop.py", scene, address)
}

pub fn python_script(script: &str, scene: &str, address: &str) -> Command {
    let mut command = python_tool("python");
    command.args([script, scene, address]);
    command
}

/// A program of the Python application's own environment, such as `gunicorn`.
pub fn python_tool(name: &str) -> Command {
    let folder =
        installed("python", "python3 -m venv env && env/bin/pip install -r requirements.txt");
    let mut command = Command::new(folder.join("env/bin").join(name));
    command.current_dir(folder);
    command
}

/// `program` is `mail.py`, for Celery and RQ, or `mail.js`, for BullMQ.
pub fn queues(program: &str, scene: &str, address: &str) -> Command {
    let install = "npm install --no-package-lock --no-audit && python3 -m venv env && \
                   env/bin/pip install -r requirements.txt";
    let folder = installed("queues", install);
    let interpreter =
        if program.ends_with(".py") { folder.join("env/bin/python") } else { "node".into() };
    let mut command = Command::new(interpreter);
    command.arg(folder.join(program)).args([scene, address]);
    command
}

pub fn go(scene: &str, address: &str) -> Command {
    let folder = installed("go", "go build -buildvcs=false -o shop .");
    let mut command = Command::new(folder.join("shop"));
    command.args([scene, address]);
    command
}

/// It leaves its dumps, and its own record of who holds and who waits, in the folder.
pub fn go_pools(scene: &str, address: &str, library: &str, folder: &Path) -> Command {
    let mut command = Command::new(go_binary("go-pools", STRIPPED));
    command.args([scene, address, library]).arg(folder);
    command
}

/// Go's own cache makes every build after the first quick.
pub fn go_binary(module: &str, flags: &[&str]) -> PathBuf {
    let name = flags.concat().replace(|character: char| !character.is_alphabetic(), "");
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{module}-{name}"));
    fs::create_dir_all(&folder).unwrap();
    let lock = File::create(folder.join("lock")).unwrap();
    lock.lock().unwrap();

    let binary = folder.join(module.trim_start_matches("go-"));
    let mut go = Command::new("go");
    go.args(["build", "-buildvcs=false", "-o"]).arg(&binary).args(flags);
    go.current_dir(Path::new(APPS).join(module));
    let result = go.output().unwrap();
    assert!(result.status.success(), "{}", String::from_utf8_lossy(&result.stderr));
    binary
}

/// A copy of the application in which `install` has run, so that the source tree stays clean.
fn installed(language: &str, install: &str) -> PathBuf {
    let sources = [Path::new(APPS).join(language)];
    built::folder(&format!("installed/{language}"), &sources, |folder| {
        let mut shell = Command::new("sh");
        shell.arg("-c").arg(format!("cp -r \"$0\"/. . && {install}")).args(&sources);
        let result = shell.current_dir(folder).output().unwrap();
        assert!(result.status.success(), "{install}: {}", String::from_utf8_lossy(&result.stderr));
    })
}

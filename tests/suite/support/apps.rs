//! The Node, Python and Go applications under `tests/apps`: installed once, and run under a guard.
//!
//! Each takes a scene and a server's address, prints `ready` once it has started, and ends with
//! its input.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::built::{self, APPS};
use super::servers::OwnedChild;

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
    let mut command = python_tool("python");
    command.args(["shop.py", scene, address]);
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

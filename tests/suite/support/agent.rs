//! A running `rediag agent`, spoken to as the console would.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{ChildStdout, Stdio};
use std::time::Instant;

use serde_json::{Value, json};

use super::servers::{OwnedChild, PATIENCE};

pub struct Agent {
    pub child: OwnedChild,
    messages: Lines<BufReader<ChildStdout>>,
}

impl Agent {
    pub fn on(pid: u32) -> Self {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_rediag"));
        command
            .args(["agent", "--pid", &pid.to_string()])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut child = OwnedChild::spawn(command).unwrap();
        let messages = BufReader::new(child.stdout.take().unwrap()).lines();
        Self { child, messages }
    }

    pub fn attached_to(pid: u32) -> Self {
        let mut agent = Self::on(pid);
        agent.allow_attach();
        agent
    }

    pub fn allow_attach(&mut self) {
        self.allow("attach");
    }

    pub fn allow(&mut self, consent: &str) {
        self.send(&json!({"type": "allow", "consents": [consent]}));
    }

    pub fn ask_for_snapshot(&mut self) {
        self.send(&json!({"type": "snapshot"}));
    }

    /// The next message of that type.
    #[track_caller]
    pub fn next(&mut self, kind: &str) -> Value {
        let (deadline, mut refusal) = (Instant::now() + PATIENCE, None);
        while let Some(line) = self.messages.next().filter(|_| Instant::now() < deadline) {
            let message: Value = serde_json::from_str(&line.unwrap()).unwrap();
            if message["type"] == kind {
                return message;
            }
            refusal = message.get("reason").cloned().or(refusal);
        }
        panic!("the agent sent no {kind}: {refusal:?}");
    }

    /// Closes its input, and waits until it has tidied up.
    pub fn leave(mut self) {
        drop(self.child.stdin.take());
        self.messages.by_ref().for_each(drop);
        assert!(self.child.wait().unwrap().success());
    }

    fn send(&mut self, request: &Value) {
        writeln!(self.child.stdin.as_mut().unwrap(), "{request}").unwrap();
    }
}

//! Diagnosing a process from inside, and the servers that such a process may need.

use std::path::Path;
use std::process::Command;

use itertools::Itertools;
use serde_json::Value;
use tempfile::NamedTempFile;

use super::program::{REDIAG, check_during};
use super::servers::{Server, wait_until};

/// A queue counts from its third sample, and the last may not have reached the console yet.
const SAMPLES: usize = 5;

/// Diagnoses once, when the agent has given enough evidence of so many processes, however long a
/// busy host takes over that. `arguments` begin with the server.
pub fn diagnose(arguments: &[&str], pid: u32, processes: usize) -> Value {
    let agent = Overheard::agent_for(pid);
    let arguments = [arguments, &["--allow", "memory", "--agent", &agent.command]].concat();
    check_during(&arguments, || agent.wait_for("pools", |sampled| sampled.len() >= processes))
}

/// An agent whose messages a test can read too.
pub struct Overheard {
    /// For `--agent`.
    pub command: String,
    copy: NamedTempFile,
}

impl Overheard {
    pub fn agent_for(pid: u32) -> Self {
        let copy = NamedTempFile::new().unwrap();
        Self {
            command: format!("'{REDIAG}' agent --pid {pid} | tee '{}'", copy.path().display()),
            copy,
        }
    }

    /// Until it has sent enough samples of that type. `are_all` is given the children of which it has.
    pub fn wait_for(&self, kind: &str, are_all: impl Fn(&[Option<u64>]) -> bool) {
        let has_enough = || {
            let messages = std::fs::read_to_string(self.copy.path())?;
            let messages = messages.lines().flat_map(serde_json::from_str::<Value>);
            let samples =
                messages.filter(|it| it["type"] == kind).counts_by(|it| it["child"].as_u64());
            let sampled = samples.into_iter().filter(|&(_, count)| count >= SAMPLES);
            Ok(are_all(&sampled.map(|(child, _)| child).collect_vec()))
        };
        wait_until("the agent has read enough", has_enough).unwrap();
    }
}

/// It watches `primary` under the name `shop`.
pub fn sentinel_of(primary: &Server) -> Server {
    Server::start(&[&format!("sentinel monitor shop 127.0.0.1 {} 1", primary.port())]).unwrap()
}

/// It speaks only TLS. Its self-signed certificate and its key are written to `file`.
pub fn tls_server(file: &Path) -> Server {
    let line = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=cache \
        -keyout /dev/stdout";
    let made = Command::new("openssl").args(line.split(' ')).output().unwrap();
    std::fs::write(file, made.stdout).unwrap();
    let [certificate, key] = ["cert", "key"].map(|it| format!("tls-{it}-file {}", file.display()));
    Server::start(&["port 0", "tls-port {port}", "tls-auth-clients no", &certificate, &key])
        .unwrap()
}

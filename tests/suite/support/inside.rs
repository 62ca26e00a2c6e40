//! Diagnosing a process from inside, and the servers that such a process may need.

use std::collections::HashMap;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use super::program::{REDIAG, check_during};
use super::servers::{Server, wait_until};

/// A queue counts from its third sample, and the last may not have reached the console yet.
const SAMPLES: usize = 5;

/// Diagnoses once, when the agent has given enough evidence of so many processes, however long a
/// busy host takes over that. `arguments` begin with the server.
pub fn diagnose(arguments: &[&str], pid: u32, processes: usize) -> Value {
    let copy = tempfile::NamedTempFile::new().unwrap();
    let path = copy.path().display();
    let agent = format!("'{REDIAG}' agent --pid {pid} | tee '{path}'");
    let arguments = [arguments, &["--allow", "memory", "--agent", &agent]].concat();
    let has_enough = || Ok(sampled_processes(&std::fs::read_to_string(copy.path())?) >= processes);
    check_during(&arguments, || wait_until("the agent has read enough", has_enough).unwrap())
}

fn sampled_processes(messages: &str) -> usize {
    let mut samples = HashMap::<Option<u64>, usize>::new();
    for message in messages.lines().flat_map(serde_json::from_str::<Value>) {
        if message["type"] == "pools" {
            *samples.entry(message["child"].as_u64()).or_default() += 1;
        }
    }
    samples.values().filter(|&&count| count >= SAMPLES).count()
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

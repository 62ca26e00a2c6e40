//! What the agent costs when it watches a process with 10,000 connections to a server.

use std::io::Write;
use std::net::TcpStream;
use std::process::Stdio;
use std::time::{Duration, Instant};

use crate::program::command;
use crate::servers::{OwnedChild, Server};

const SOCKETS: usize = 10_000;
/// The first readings come a second apart, whatever they cost.
const START: Duration = Duration::from_secs(6);
const SPAN: Duration = Duration::from_secs(60);

pub fn run() {
    let server = Server::start(&[&format!("maxclients {}", SOCKETS + 10)]).unwrap();
    let _held: Vec<_> =
        (0..SOCKETS).map(|_| TcpStream::connect(server.address()).unwrap()).collect();
    let mut agent = command(&["agent", "--pid", &std::process::id().to_string()]);
    agent.stdin(Stdio::piped()).stdout(Stdio::null());
    let mut agent = OwnedChild::spawn(agent).unwrap();
    let servers = serde_json::json!({"type": "servers", "addresses": [server.address()]});
    writeln!(agent.stdin.as_mut().unwrap(), "{servers}").unwrap();

    let at_first = percent_of_a_core(agent.id(), START);
    let later = percent_of_a_core(agent.id(), SPAN);
    println!(
        "{SOCKETS} sockets: the agent takes {at_first:.1}% of a core for {START:?}, and {later:.1}% \
         over the next {SPAN:?}"
    );
}

fn percent_of_a_core(pid: u32, span: Duration) -> f64 {
    let (before, began) = (cpu_nanoseconds(pid), Instant::now());
    std::thread::sleep(span);
    100.0 * (cpu_nanoseconds(pid) - before) / began.elapsed().as_nanos() as f64
}

fn cpu_nanoseconds(pid: u32) -> f64 {
    let threads = std::fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten();
    let statistics = threads.flat_map(|it| std::fs::read_to_string(it.path().join("schedstat")));
    statistics.filter_map(|text| text.split(' ').next()?.parse::<f64>().ok()).sum()
}

//! How soon the console is of use, and what it takes to keep it open on 12 nodes.

// The benchmark uses only part of what the tests share.
#![allow(dead_code, unused_imports)]

#[path = "support/process.rs"]
mod process;
#[path = "../tests/suite/support/program.rs"]
mod program;
#[path = "../tests/suite/support/pty.rs"]
mod pty;
#[path = "../src/experiments/lab/servers/mod.rs"]
mod servers;
#[path = "../tests/suite/support/traffic.rs"]
mod traffic;

use std::time::{Duration, Instant};

use pty::Console;
use servers::Fleet;
use traffic::Traffic;

const STARTS: usize = 7;
const WATCH: Duration = Duration::from_secs(60);

fn main() {
    let fleet = Fleet::cluster(6, 6, &[]).unwrap();
    let _storm = Traffic::start(&fleet.replicas()[0], &["CLUSTER NODES"; 3]);
    let _others: Vec<Traffic> = fleet
        .servers
        .iter()
        .map(|server| Traffic::start(server, &["PING", "ECHO a", "DBSIZE", "TIME"]))
        .collect();

    let (mut first_frames, mut findings) = (Vec::new(), Vec::new());
    for _ in 0..STARTS {
        let (started, console) = (Instant::now(), Console::open(&[fleet.seed()]));
        first_frames.push(time_until_shown(&console, "Findings", started));
        findings.push(time_until_shown(&console, "Clients flood", started));
    }
    for (what, mut times) in [("first frame", first_frames), ("the finding", findings)] {
        times.sort();
        println!(
            "{what}: median {:.0?}, slowest {:.0?} of {STARTS} starts",
            times[STARTS / 2],
            times[STARTS - 1]
        );
    }

    let mut console = Console::open(&[fleet.seed()]);
    console.wait_for("Clients flood");
    let cpu_before = process::cpu(console.pid());
    let bytes_before = console.transcript().len();
    std::thread::sleep(WATCH);
    let share = (process::cpu(console.pid()) - cpu_before).div_duration_f64(WATCH);
    let megabytes = process::megabytes(console.pid(), "VmHWM");
    println!(
        "watching and recording 12 nodes: {:.2}% of a core, {megabytes:.1} MB resident",
        share * 100.0
    );
    println!(
        "sent to the terminal, live graphs: {} bytes a second",
        (console.transcript().len() - bytes_before) as u64 / WATCH.as_secs()
    );

    let bytes_before = console.press("?").wait_for("Help").transcript().len();
    std::thread::sleep(Duration::from_secs(10));
    println!(
        "sent to the terminal, a still screen: {} bytes a second",
        (console.transcript().len() - bytes_before) / 10
    );
}

fn time_until_shown(console: &Console, text: &str, started: Instant) -> Duration {
    while !console.shows(text) {
        assert!(started.elapsed() < servers::PATIENCE, "{}", console.screen());
        std::thread::sleep(Duration::from_millis(1));
    }
    started.elapsed()
}

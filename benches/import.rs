//! `rediag report` on a 2 GB heap dump, beside two other readers of heap dumps, and on logs.
//!
//! The peers must be on PATH: `cargo install --locked hprof-slurp hprof-analyzer`. With the
//! argument `logs` it reads only the logs, and needs neither.

// The benchmark uses only part of what the tests share.
#![allow(dead_code, unused_imports)]

#[path = "../tests/suite/support/built.rs"]
mod built;
#[path = "../tests/suite/support/java.rs"]
mod java;
#[path = "import/log_kinds.rs"]
mod log_kinds;
#[path = "../tests/suite/support/pool_app.rs"]
mod pool_app;
#[path = "../src/experiments/lab/servers/mod.rs"]
mod servers;

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use servers::Fleet;

const REDIAG: &str = env!("CARGO_BIN_EXE_rediag");
const RUNS: usize = 3;
const LOG_BYTES: usize = 400_000_000;

fn main() {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    logs(&folder.path().join("app.log"));
    if !std::env::args().any(|argument| argument == "logs") {
        heap_dump(&folder.path().join("heap.hprof"));
    }
}

fn heap_dump(path: &Path) {
    let cluster = Fleet::cluster(12, 0, &[]).unwrap();
    let options = ["-Dballast=1750", "-Xmx3g", "-XX:+UseSerialGC"];
    let mut app = pool_app::start(pool_app::OLDEST_JEDIS, &cluster, &options);
    pool_app::settled_ledger(&mut app);
    let mut jcmd = Command::new(java::jdk_tool("jcmd"));
    assert!(
        jcmd.args([&app.pid().to_string(), "GC.heap_dump"])
            .arg(path)
            .output()
            .unwrap()
            .status
            .success()
    );
    drop((app, cluster));

    let report = Command::new(REDIAG).arg("report").arg(path).output().unwrap().stdout;
    assert!(String::from_utf8_lossy(&report).contains("400 threads are deadlocked"));
    println!("heap dump of {} MB", path.metadata().unwrap().len() / 1_000_000);
    let readers: [&[&str]; 3] = [&[REDIAG, "report"], &["hprof-slurp"], &["hprof-analyzer"]];
    let rounds: Vec<_> = (0..RUNS).map(|_| readers.map(|reader| measure(reader, path))).collect();
    for (index, name) in ["rediag", "hprof-slurp", "hprof-analyzer"].into_iter().enumerate() {
        let (time, megabytes) = median(rounds.iter().map(|round| round[index]));
        println!("  {name:16}{time:>8.2?}{megabytes:>6} MB");
    }
}

fn logs(path: &Path) {
    println!(
        "logs of {} MB, and how many times as long they take as a tenth of that",
        LOG_BYTES / 1_000_000
    );
    for kind in log_kinds::all() {
        let timed = |bytes: usize| {
            let log = kind.log(bytes);
            fs::write(path, &log).unwrap();
            (log.len(), median((0..RUNS).map(|_| measure(&[REDIAG, "report"], path))))
        };
        let (_, (of_a_tenth, _)) = timed(LOG_BYTES / 10);
        let (length, (time, megabytes)) = timed(LOG_BYTES);
        let speed = length as f64 / 1e6 / time.as_secs_f64();
        let growth = time.div_duration_f64(of_a_tenth);
        println!("  {:28}{speed:>5.0} MB/s{megabytes:>5} MB{growth:>6.1}", kind.name);
    }
}

/// The time, and the most memory in MB, mapped files aside.
fn measure(reader: &[&str], file: &Path) -> (Duration, u64) {
    let mut command = Command::new(reader[0]);
    command.args(&reader[1..]).arg(file).stdout(Stdio::null()).stderr(Stdio::null());
    let (started, mut most) = (Instant::now(), 0);
    let mut child = command.spawn().unwrap_or_else(|_| panic!("{} should be on PATH", reader[0]));
    while child.try_wait().unwrap().is_none() {
        let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let anonymous = status.split_whitespace().skip_while(|word| *word != "RssAnon:").nth(1);
        most = most.max(anonymous.map_or(0, |kilobytes| kilobytes.parse().unwrap()));
        std::thread::sleep(Duration::from_millis(2));
    }
    // rediag exits with 1 when it has found something.
    assert!(child.wait().unwrap().code() <= Some(i32::from(reader[0] == REDIAG)));
    (started.elapsed(), most / 1024)
}

fn median(runs: impl Iterator<Item = (Duration, u64)>) -> (Duration, u64) {
    let mut runs: Vec<_> = runs.collect();
    runs.sort();
    runs[runs.len() / 2]
}

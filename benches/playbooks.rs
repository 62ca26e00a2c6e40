//! What one sample of 12 nodes costs to diagnose: decoding it, all signals and all playbooks.
//!
//! It is the difference in CPU time between the reports on a long recording and on a short one.
//! With `-- processes` it shows instead how that cost grows with the number of processes.

// The benchmark uses only part of what the tests share.
#![allow(dead_code, unused_imports)]

#[path = "../src/experiments/lab/servers/mod.rs"]
mod servers;

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::json;

use servers::{Fleet, OwnedChild};

const REDIAG: &str = env!("CARGO_BIN_EXE_rediag");
const SHORT_SECONDS: u32 = 6;
const LONG_SECONDS: u32 = 66;
const REPEATS: u32 = 20;
const TARGET_MS: f64 = 4.0;
const PROCESS_COUNTS: [u32; 3] = [10, 40, 160];

fn main() -> Result<()> {
    if std::env::args().any(|word| word == "processes") { processes() } else { nodes() }
}

fn processes() -> Result<()> {
    const SECONDS: u32 = 20;
    let folder = tempfile::tempdir()?;
    let cluster = Fleet::cluster(6, 6, &[])?;
    let mut of_servers_alone = None;
    for count in [0].into_iter().chain(PROCESS_COUNTS) {
        let path = folder.path().join(format!("{count}.rediag"));
        let mut command = Command::new(REDIAG);
        command.args(["record", &cluster.seed(), "--for", &format!("{SECONDS}s"), "-o"]).arg(&path);
        for pid in 1..=count {
            command.args(["--agent", &agent_with_a_full_pool(pid, &cluster.seed(), SECONDS)]);
        }
        ensure!(command.status()?.success(), "a recording failed");
        let mut seconds = 0.0;
        for _ in 0..5 {
            seconds += cpu_seconds_of_report(&path)? / 5.0;
        }
        let added = seconds - *of_servers_alone.get_or_insert(seconds);
        if count > 0 {
            let ms = added * 1000.0 / f64::from(count * SECONDS);
            println!("{count} processes: {ms:.2} ms of CPU for each sample of each");
        }
    }
    Ok(())
}

/// A shell command that speaks for one process, so that each has a finding to be folded.
fn agent_with_a_full_pool(pid: u32, node: &str, seconds: u32) -> String {
    let hello = json!({"type": "hello", "protocol": 1, "pid": pid, "name": "shop"});
    let pool = json!({"id": "cache", "node": node, "max": 8, "in_use": 8, "waiters": 20});
    let pools = json!({"type": "pools", "pools": [pool]});
    format!("echo '{hello}'; for _ in $(seq {}); do echo '{pools}'; sleep 1; done", 2 * seconds)
}

fn nodes() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let (short, long) = (folder.path().join("short.rediag"), folder.path().join("long.rediag"));
    record(&[(&short, SHORT_SECONDS), (&long, LONG_SECONDS)])?;
    let (mut of_short, mut of_long) = (0.0, 0.0);
    for _ in 0..REPEATS {
        of_short += cpu_seconds_of_report(&short)?;
        of_long += cpu_seconds_of_report(&long)?;
    }
    let ms = (of_long - of_short) * 1000.0 / f64::from(REPEATS * (LONG_SECONDS - SHORT_SECONDS));
    println!("{ms:.2} ms of CPU for each sample of 12 nodes (the target is under {TARGET_MS} ms)");
    ensure!(ms < TARGET_MS, "the target is missed");
    Ok(())
}

/// Each primary serves a dozen kinds of command, and all of them are in its slow log.
fn record(recordings: &[(&Path, u32)]) -> Result<()> {
    let cluster = Fleet::cluster(6, 6, &["slowlog-log-slower-than 0"])?;
    let mut load = Command::new("redis-benchmark");
    load.args(["-p", &cluster.servers[0].port().to_string(), "--cluster", "-l", "-n", "100"]);
    load.args(["-c", "6", "-t", "set,get,incr,lpush,lpop,sadd,hset,spop,zadd,zpopmin,lrange_100"]);
    load.stdout(Stdio::null()).stderr(Stdio::null());
    let _load = OwnedChild::spawn(load)?;
    let start = |&(path, seconds): &(&Path, u32)| {
        let mut command = Command::new(REDIAG);
        command.args(["record", &cluster.seed(), "--for", &format!("{seconds}s"), "-o"]).arg(path);
        OwnedChild::spawn(command)
    };
    for recorder in recordings.iter().map(start).collect::<Vec<_>>() {
        ensure!(recorder?.wait()?.success(), "a recording failed");
    }
    Ok(())
}

fn cpu_seconds_of_report(recording: &Path) -> Result<f64> {
    let before = children_cpu_seconds()?;
    let report = Command::new(REDIAG).args(["report", "--format=json"]).arg(recording).output()?;
    let report: serde_json::Value = serde_json::from_slice(&report.stdout)?;
    ensure!(report["nodes"].as_array().is_some_and(|nodes| nodes.len() == 12), "nodes are missing");
    Ok(children_cpu_seconds()? - before)
}

/// `cutime` and `cstime` are the 14th and 15th fields after the command's name.
fn children_cpu_seconds() -> Result<f64> {
    let stat = std::fs::read_to_string("/proc/self/stat")?;
    let fields = stat.rsplit_once(") ").context("/proc/self/stat has no name")?.1.split(' ');
    let ticks: f64 = fields.skip(13).take(2).map(str::parse::<f64>).sum::<Result<_, _>>()?;
    Ok(ticks / rustix::param::clock_ticks_per_second() as f64)
}

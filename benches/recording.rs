//! What a recording costs on disk, and how fast a long one opens, seeks and reports.
//!
//! A real cluster of 12 nodes in a topology storm is recorded for a minute. That minute is then
//! repeated, with its counters running on, to make one hour and a day.

// The benchmark uses only part of what the tests share.
#![allow(dead_code, unused_imports)]

#[path = "../src/experiments/lab/servers/mod.rs"]
mod servers;
#[path = "../tests/suite/support/traffic.rs"]
mod traffic;

use std::collections::HashMap;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use rediag::internals::recording::{Replay, read, write};
use serde_json::Value;

use servers::Fleet;
use traffic::Traffic;

const REDIAG: &str = env!("CARGO_BIN_EXE_rediag");
const NODES: usize = 12;
const SEEKS: u32 = 20;

fn main() {
    let folder = tempfile::tempdir().unwrap();
    let minute = folder.path().join("minute");
    record_a_minute(&minute);
    println!("a real minute: {:.0} bytes a node-second", bytes_per_node_second(&minute, 60));
    let records = read(&minute).unwrap();
    for hours in [1, 24] {
        let long = folder.path().join(format!("{hours}h"));
        write(&long, repeated(&records, hours * 60)).unwrap();
        let size = bytes_per_node_second(&long, hours * 3600);
        let (report, megabytes) = time_report(&long);
        let (open, slowest_seek) = time_replay(&long, hours);
        println!(
            "{hours:>2} h: {size:.0} bytes a node-second, opens in {open:.0?}, slowest of {SEEKS} \
             seeks {slowest_seek:.0?}, reports in {report:.1?} and {megabytes} MB"
        );
    }
}

fn record_a_minute(file: &Path) {
    let fleet = Fleet::cluster(NODES, 0, &[]).unwrap();
    let load = |server: &servers::Server| {
        let is_its_own = |key: &String| server.run(&format!("GET {key}")).is_ok();
        let key = (0..).map(|number| format!("key{number}")).find(is_its_own).unwrap();
        let commands =
            ["SET # 1", "GET #", "INCR #", "PSETEX # 900 1", "TTL #", "EXISTS #", "DEL #"];
        Traffic::start(
            server,
            &commands.map(|it| it.replace('#', &key)).each_ref().map(String::as_str),
        )
    };
    let _load: Vec<Traffic> = fleet.servers.iter().map(load).collect();
    let _storm = Traffic::start(&fleet.servers[0], &["CLUSTER NODES"; 12]);
    let arguments = ["record", &fleet.seed(), "--for", "60s", "-o"];
    assert!(Command::new(REDIAG).args(arguments).arg(file).output().unwrap().status.success());
}

fn bytes_per_node_second(file: &Path, seconds: u64) -> f64 {
    file.metadata().unwrap().len() as f64 / (NODES as u64 * seconds) as f64
}

fn repeated(records: &[Value], laps: u64) -> impl Iterator<Item = Value> {
    let start = records[0]["at"].as_u64().unwrap();
    let mut ends = HashMap::<&Value, (&Value, &Value)>::new();
    for sample in records.iter().map(|it| &it["is"]["node"]).filter(|it| it["info"].is_string()) {
        ends.entry(&sample["address"]).or_insert((sample, sample)).1 = sample;
    }
    let lap_of = move |lap: u64, record: &Value| {
        let at = record["at"].as_u64().unwrap();
        // The last round of one lap is the first of the next.
        let is_wanted = lap == 0 || at > start + 750;
        let mut record = is_wanted.then(|| record.clone())?;
        record["at"] = (at + lap * 60_000).into();
        if let Some((first, last)) = ends.get(&record["is"]["node"]["address"]) {
            run_on(&mut record["is"]["node"], first, last, lap);
        }
        Some(record)
    };
    let all = (0..laps).flat_map(move |lap| records.iter().map(move |record| (lap, record)));
    all.filter_map(move |(lap, record)| lap_of(lap, record))
}

/// Adds to each counter what it grew by in so many laps.
fn run_on(sample: &mut Value, first: &Value, last: &Value, laps: u64) {
    for (name, calls) in sample["own"]["calls"].as_object_mut().into_iter().flatten() {
        let of = |sample: &Value| sample["own"]["calls"][name].as_u64().unwrap_or(0);
        *calls = (calls.as_u64().unwrap() + laps * (of(last) - of(first))).into();
    }
    let [first, last] = [first, last].map(|it| fields(&it["info"]).collect::<HashMap<_, _>>());
    let line = |(name, value): (&str, &str)| {
        let counters = ["cmdstat_", "total_", "keyspace_", "server_time", "uptime", "used_cpu"];
        if !counters.iter().any(|start| name.starts_with(start)) {
            return format!("{name}:{value}\n");
        }
        let part = |(position, part): (usize, &str)| {
            let number = |value: &str| value.rsplit('=').next()?.parse::<f64>().ok();
            let of = |all: &HashMap<&str, &str>| number(all.get(name)?.split(',').nth(position)?);
            let grown = of(&last).unwrap_or(0.0) - of(&first).unwrap_or(0.0);
            let label = &part[..part.find('=').map_or(0, |at| at + 1)];
            let sum = number(part)
                .filter(|_| !label.contains("per_call"))
                .map(|it| it + laps as f64 * grown);
            sum.map_or(part.to_owned(), |sum| {
                format!("{label}{sum:.0$}", 6 * usize::from(part.contains('.')))
            })
        };
        format!("{name}:{}\n", value.split(',').enumerate().map(part).collect::<Vec<_>>().join(","))
    };
    sample["info"] = fields(&sample["info"]).map(line).collect::<String>().into();
}

fn fields(info: &Value) -> impl Iterator<Item = (&str, &str)> {
    info.as_str().unwrap_or_default().lines().filter_map(|line| line.split_once(':'))
}

/// With its peak resident memory.
fn time_report(file: &Path) -> (Duration, u64) {
    let (started, mut peak_kb) = (Instant::now(), 0);
    let mut report = Command::new(REDIAG);
    let mut child = report
        .args(["report", "--format", "html"])
        .arg(file)
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    while child.try_wait().unwrap().is_none() {
        let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
        peak_kb = peak.map_or(peak_kb, |peak| peak.trim_end_matches("kB").trim().parse().unwrap());
        std::thread::sleep(Duration::from_millis(10));
    }
    assert_eq!(child.wait().unwrap().code(), Some(1), "the storm should be found");
    (started.elapsed(), peak_kb / 1024)
}

/// The seeks come at once, while the player is still surveying the whole in the background.
fn time_replay(file: &Path, hours: u64) -> (Duration, Duration) {
    let started = Instant::now();
    let mut replay = Replay::open(file).unwrap();
    let open = started.elapsed();
    let seek = |_| {
        let started = Instant::now();
        let findings = replay.seek(Duration::from_secs(fastrand::u64(10..hours * 3600)));
        assert!(findings > 0, "the storm should be found");
        started.elapsed()
    };
    (open, (0..SEEKS).map(seek).max().unwrap())
}

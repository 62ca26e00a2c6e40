//! Ordinary load raises no warning. `REDIAG_SOAK=10m` makes the watch that long.

use std::process::Stdio;
use std::time::Duration;

use rustix::process::Signal;

use super::client;
use crate::support::program::{self, alarms, check};
use crate::support::servers::{Fleet, OwnedChild};

fn stays_quiet_under_load(fleet: &Fleet, options: &str) {
    let span = std::env::var("REDIAG_SOAK").unwrap_or_else(|_| "5s".to_owned());
    let options = format!("-q -l -n 5000 -r 100000{options}");
    let mut load = client("redis-benchmark", &fleet.servers[0], &options);
    let report = check(&span, &[fleet.seed()]);
    assert!(load.try_wait().unwrap().is_none(), "redis-benchmark has stopped");
    assert!(alarms(&report).is_empty(), "{:#}", report["findings"]);
    assert!(program::entry(&report, "findings", "round-trips").is_none(), "{report:#}");
}

#[test]
fn under_redis_benchmark_on_a_standalone_server() {
    stays_quiet_under_load(&Fleet::standalone(1, &[]).unwrap(), "");
}

#[test]
fn under_redis_benchmark_with_pings_alone() {
    stays_quiet_under_load(&Fleet::standalone(0, &[]).unwrap(), " -t ping -n 100000");
}

#[test]
fn under_redis_benchmark_on_a_cluster() {
    stays_quiet_under_load(&Fleet::cluster(3, 3, &[]).unwrap(), " --cluster");
}

#[test]
fn when_rediag_itself_hardly_gets_to_run() {
    let cluster = Fleet::cluster(3, 0, &[]).unwrap();
    let mut command = program::command(&["check", "--for=6s", "--format=json", &cluster.seed()]);
    command.stdout(Stdio::piped());
    let mut rediag = OwnedChild::spawn(command).unwrap();
    let output = rediag.stdout.take().unwrap();
    let reader = std::thread::spawn(|| std::io::read_to_string(output).unwrap());
    // Brief turns put many of the stops in the middle of a round trip.
    while !reader.is_finished() {
        rediag.signal(Signal::STOP).unwrap();
        std::thread::sleep(Duration::from_millis(fastrand::u64(1..700).pow(2) / 700));
        rediag.signal(Signal::CONT).unwrap();
        std::thread::sleep(Duration::from_millis(fastrand::u64(1..60)));
    }
    let report = serde_json::from_str(&reader.join().unwrap()).unwrap();
    assert!(alarms(&report).is_empty(), "{report:#}");
}

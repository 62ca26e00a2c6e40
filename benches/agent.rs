//! What the agent costs a JVM of 400 threads, beside a heap dump of the same process.
//!
//! Pauses are taken from the JVM's own log of safepoints, so it needs JDK 17 or later.

// The benchmark uses only part of what the tests share.
#![allow(dead_code, unused_imports)]

#[path = "../tests/suite/support/agent.rs"]
mod agent;
#[path = "../tests/suite/support/built.rs"]
mod built;
#[path = "../tests/suite/support/java.rs"]
mod java;
#[path = "../tests/suite/support/pool_app.rs"]
mod pool_app;
#[path = "../src/experiments/lab/servers/mod.rs"]
mod servers;

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use agent::Agent;
use java::JavaApp;
use servers::{Fleet, OwnedChild};

const MINUTE: Duration = Duration::from_secs(60);

/// With the word `proof` or `watching`, only that part runs.
fn main() {
    let is_wanted = |part: &str| {
        let mut named = std::env::args().skip(1).filter(|word| !word.starts_with('-')).peekable();
        named.peek().is_none() || named.any(|word| word == part)
    };
    let cluster = Fleet::cluster(12, 0, &[]).unwrap();
    println!("JDK {}", java::jdk_version());
    if is_wanted("proof") {
        [0, 2000].into_iter().for_each(|megabytes| proof(&cluster, megabytes));
    }
    if is_wanted("watching") {
        watching(&cluster);
    }
}

fn proof(cluster: &Fleet, megabytes: u32) {
    let mut subject =
        Subject::start(cluster, &[&format!("-Dballast={megabytes}"), "-Xms3g", "-Xmx3g"]);
    pool_app::settled_ledger(&mut subject.app);
    let mut agent = Agent::on(subject.app.pid());
    agent.next("threads");
    subject.take_pauses();

    let consented = Instant::now();
    agent.allow_attach();
    let holders = agent.next("holders");
    let (to_proof, agent_pauses) = (consented.elapsed(), subject.take_pauses());
    let pools = holders["pools"].as_array().unwrap();
    let waiters: usize = pools.iter().map(|pool| pool["waiting"].as_array().unwrap().len()).sum();
    let connections = pools.iter().flat_map(|pool| pool["connections"].as_array().unwrap());
    assert!(waiters == 400 && connections.into_iter().all(|it| it.as_array().unwrap().len() == 1));
    agent.leave();

    let (dump, started) = (subject.folder.path().join("heap.hprof"), Instant::now());
    let mut jcmd = Command::new(java::jdk_tool("jcmd"));
    jcmd.arg(subject.app.pid().to_string()).arg("GC.heap_dump").arg(&dump);
    assert!(jcmd.output().unwrap().status.success());
    let longest = |pauses: &[f64]| pauses.iter().copied().fold(0.0, f64::max);
    println!(
        "{megabytes} MB more heap: proof {to_proof:.2?} after consent, longest pause {:.0} ms, all \
         pauses {:.0} ms | heap dump {:.2?}, pause {:.0} ms, {} MB",
        longest(&agent_pauses),
        agent_pauses.iter().sum::<f64>(),
        started.elapsed(),
        longest(&subject.take_pauses()),
        fs::metadata(dump).unwrap().len() >> 20,
    );
}

/// Both are CPU times of the same minute, so a noisy host changes them alike. All that the JVM's own
/// VM thread does is counted against the agent.
fn watching(cluster: &Fleet) {
    let mut subject = Subject::start(cluster, &["-Dmode=SINGLE", "-Dkeys=1", "-Dpool=400"]);
    let mut command = Command::new(env!("CARGO_BIN_EXE_rediag"));
    command.args(["agent", "--allow", "attach", "--pid", &subject.app.pid().to_string()]);
    command.stdin(Stdio::piped()).stdout(Stdio::null());
    let agent = OwnedChild::spawn(command).unwrap();
    let pid = subject.app.pid();
    let is_ours =
        |name: &str| ["rediag", "Attach", "VM Thread"].iter().any(|it| name.starts_with(it));
    let times =
        || [cpu_ms(agent.id(), |_| true), cpu_ms(pid, is_ours), cpu_ms(pid, |it| !is_ours(it))];
    subject.take_pauses();
    for minute in ["first", "second"] {
        let (before, requests) = (times(), pool_app::ledger(&mut subject.app).requests);
        std::thread::sleep(MINUTE);
        let after = times();
        let [outside, inside, own] = [0, 1, 2].map(|part| after[part] - before[part]);
        println!(
            "the {minute} minute, {} requests: the application used {own:.0} ms of CPU, and the agent \
             {inside:.0} ms inside it and {outside:.0} ms outside, which is {:.2}%; it paused for {:.0} ms",
            pool_app::ledger(&mut subject.app).requests - requests,
            100.0 * (inside + outside) / own,
            subject.take_pauses().iter().sum::<f64>(),
        );
    }
}

fn cpu_ms(pid: u32, is_counted: impl Fn(&str) -> bool) -> f64 {
    let of_task = |task: PathBuf| {
        let name = fs::read_to_string(task.join("comm")).ok()?;
        let stat = fs::read_to_string(task.join("schedstat")).ok().filter(|_| is_counted(&name))?;
        stat.split(' ').next()?.parse::<f64>().ok()
    };
    let tasks = fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten();
    tasks.filter_map(|task| of_task(task.path())).sum::<f64>() / 1e6
}

struct Subject {
    app: JavaApp,
    folder: tempfile::TempDir,
    log_read: usize,
}

impl Subject {
    fn start(cluster: &Fleet, options: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let log = format!("-Xlog:safepoint:file={}/safepoints", folder.path().display());
        let app = pool_app::start(pool_app::OLDEST_JEDIS, cluster, &[options, &[&log]].concat());
        Self { app, folder, log_read: 0 }
    }

    /// In milliseconds, since the last call, other than the JVM's own for collection and upkeep.
    fn take_pauses(&mut self) -> Vec<f64> {
        let log = fs::read_to_string(self.folder.path().join("safepoints")).unwrap();
        let lines = log[std::mem::replace(&mut self.log_read, log.len())..].lines();
        let ours = lines.filter(|line| ["\"G1", "\"Cleanup"].iter().all(|own| !line.contains(own)));
        let total =
            |line: &str| line.split_once("Total: ")?.1.split(' ').next()?.parse::<f64>().ok();
        ours.filter_map(total).map(|nanoseconds| nanoseconds / 1e6).collect()
    }
}

//! What it takes to keep the console open on 200 processes on 20 hosts.
//!
//! The hosts are namespaces on this machine, and the processes are copies of this program that use
//! three nodes and report their pools. With `-- sick`, every pool of every process has a queue.

// The benchmark uses only part of what the tests share.
#![allow(dead_code, unused_imports)]

#[path = "support/key_times.rs"]
mod key_times;
#[path = "support/process.rs"]
mod process;
#[path = "../tests/suite/support/program.rs"]
mod program;
#[path = "../tests/suite/support/pty.rs"]
mod pty;
#[path = "../tests/suite/support/sandbox.rs"]
mod sandbox;
#[path = "../src/experiments/lab/servers/mod.rs"]
mod servers;

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use rediag::reporter::Reporter;

use key_times::KeyTimes;
use pty::Console;
use sandbox::Sandboxes;
use servers::{Fleet, OwnedChild};

const HOSTS: usize = 20;
const PROCESSES_ON_EACH: usize = 10;
const WARM_UP: Duration = Duration::from_secs(15);
const WATCH: Duration = Duration::from_secs(30);
const TARGET_SHARE: f64 = 0.1;

fn main() -> Result<()> {
    let words: Vec<String> = std::env::args().skip(1).collect();
    match &words[..] {
        [role, state, nodes @ ..] if role == "application" => application(state == "sick", nodes),
        _ => measure(if words.iter().any(|word| word == "sick") { "sick" } else { "well" }),
    }
}

fn measure(state: &str) -> Result<()> {
    let (cluster, sandboxes) = (Fleet::cluster(3, 3, &[])?, Sandboxes::new());
    let names: Vec<String> = (1..=HOSTS).map(|number| format!("app{number}")).collect();
    let hosts: Vec<_> = names.iter().map(|name| sandboxes.add(name)).collect();
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["application", state]).args(cluster.primaries().iter().map(|it| it.address()));
    let mut applications = Vec::new();
    for host in hosts.iter().cycle().take(HOSTS * PROCESSES_ON_EACH) {
        let mut inside = host.inside(&command);
        inside.stdin(Stdio::piped());
        applications.push(OwnedChild::spawn(inside)?);
    }

    let started = Instant::now();
    let mut console =
        Console::open(&[&cluster.seed(), "--via", &sandboxes.via(), "--on", &names.join(",")]);
    let all = format!("{} apps", applications.len());
    console.wait_for(&all);
    println!("{all} on {HOSTS} hosts are shown after {:.1?}, with the copying", started.elapsed());
    std::thread::sleep(WARM_UP);

    let share_of_findings = share_of_a_core(&console);
    let share = share_of_a_core(console.press("i").wait_for("Instances:"));
    println!(
        "the console takes {:.1}% of a core with the findings shown and {:.1}% with the instances, \
         and {:.0} MB",
        share_of_findings * 100.0,
        share * 100.0,
        process::megabytes(console.pid(), "VmHWM")
    );
    let mut keys = KeyTimes::default();
    keys.measure_for(console.press("i"), WATCH);
    println!("{}", keys.summary());
    ensure!(console.shows(&all), "some were lost:\n{}", console.screen());
    // Ended by their input, they remove their sockets.
    applications.iter_mut().for_each(|application| drop(application.stdin.take()));
    applications.iter_mut().try_for_each(|application| application.wait().map(drop))?;
    ensure!(share.max(share_of_findings) < TARGET_SHARE, "the target is missed");
    Ok(())
}

fn share_of_a_core(console: &Console) -> f64 {
    let before = process::cpu(console.pid());
    std::thread::sleep(WATCH);
    (process::cpu(console.pid()) - before).div_duration_f64(WATCH)
}

/// It sends each node a command every second, until its input ends.
fn application(is_sick: bool, nodes: &[String]) -> Result<()> {
    let reporter = Reporter::start()?;
    let callers: Vec<_> =
        (0..5).map(|number| reporter.caller(&format!("worker-{number}"))).collect();
    let (mut links, mut queue) = (Vec::new(), Vec::new());
    for node in nodes {
        let pool = reporter.pool(node, Some(1), None);
        queue.extend(callers[1..].iter().filter(|_| is_sick).map(|caller| pool.wait(caller)));
        links.push((pool, redis::Client::open(format!("redis://{node}"))?.get_connection()?));
    }
    let input = std::thread::spawn(|| std::io::read_to_string(std::io::stdin()));
    while !input.is_finished() {
        for (pool, connection) in &mut links {
            let _loan = pool.wait(&callers[0]).borrowed();
            redis::cmd("PING").exec(connection)?;
            std::thread::sleep(Duration::from_secs(1) / nodes.len() as u32);
        }
    }
    Ok(())
}

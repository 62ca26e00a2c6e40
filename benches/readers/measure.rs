//! The measurements that are the same for every runtime.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::agent::Agent;
use crate::apps::App;
use crate::servers::OwnedChild;

pub const RUNS: usize = 5;
const LOOKS: usize = 1000;
const SETTLING: Duration = Duration::from_secs(5);
const WATCH: Duration = Duration::from_secs(90);

/// Prints how soon after the consent every holder and waiter is known.
pub fn holders(app: &App, connections: usize, waiters: usize) {
    let (mut times, mut costs) = (Vec::new(), Vec::new());
    for _ in 0..RUNS {
        let mut agent = Agent::on(app.child.id());
        agent.next("usage");
        let consented = Instant::now();
        agent.allow("memory");
        let graph = agent.next("waits");
        times.push(milliseconds(consented));
        costs.push(cpu_ms(agent.child.id()));
        let held = list(&graph, "holds").iter().filter(|hold| list(hold, "units").len() == 1);
        assert_eq!((held.count(), list(&graph, "waits").len()), (connections, waiters));
        agent.leave();
    }
    println!("  rediag: holders after {}, using {} of CPU", spread(times), spread(costs));
}

pub fn watching(app: &App) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_rediag"));
    command.args(["agent", "--allow", "memory", "--pid", &app.pid()]);
    command.stdin(Stdio::piped()).stdout(Stdio::null());
    let agent = OwnedChild::spawn(command).unwrap();
    std::thread::sleep(SETTLING);
    let before = cpu_ms(agent.id());
    std::thread::sleep(WATCH);
    let share = (cpu_ms(agent.id()) - before) / WATCH.as_millis() as f64;
    println!("  watching: {:.2}% of a core", share * 100.0);
}

/// Each look is judged alone, and more harshly than by the playbooks: one connection with no holder
/// counts as a leak, and a pool whose holders all wait counts as a deadlock.
pub fn looks_at_a_healthy_pool(name: &str, app: &App, size: usize) {
    let mut agent = Agent::on(app.child.id());
    agent.allow("memory");
    let (mut queued, mut leaks, mut deadlocks) = (0, 0, 0);
    for _ in 0..LOOKS {
        let graph = agent.next("waits");
        let (holds, waits) = (list(&graph, "holds"), list(&graph, "waits"));
        let is_waiting = |hold: &&Value| waits.iter().any(|wait| wait["unit"] == hold["units"][0]);
        queued += usize::from(!waits.is_empty());
        leaks += usize::from(holds.iter().any(|hold| list(hold, "units").is_empty()));
        deadlocks += usize::from(holds.iter().filter(is_waiting).count() >= size);
        agent.ask_for_snapshot();
    }
    println!(
        "{name}: of {LOOKS} looks, {queued} saw a queue, {leaks} a leak and {deadlocks} a deadlock"
    );
}

/// Gives the application a line, and returns the number with which it answers.
pub fn ask(app: &mut App, line: &str) -> f64 {
    writeln!(app.child.stdin.as_mut().unwrap(), "{line}").unwrap();
    let mut answer = String::new();
    BufReader::new(app.child.stdout.as_mut().unwrap()).read_line(&mut answer).unwrap();
    answer.trim().parse().unwrap()
}

pub fn milliseconds(since: Instant) -> f64 {
    since.elapsed().as_secs_f64() * 1000.0
}

/// The median, and the range.
pub fn spread(mut values: Vec<f64>) -> String {
    values.sort_by(f64::total_cmp);
    let (least, most) = (values[0], values[values.len() - 1]);
    format!("{:.0} ms ({least:.0} to {most:.0})", values[values.len() / 2])
}

fn list<'a>(value: &'a Value, name: &str) -> &'a [Value] {
    value[name].as_array().unwrap()
}

fn cpu_ms(pid: u32) -> f64 {
    crate::process::cpu(pid).as_secs_f64() * 1000.0
}

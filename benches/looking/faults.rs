//! The console while one fault follows another.

use std::time::{Duration, Instant};

use rustix::process::Signal;

use crate::key_times::KeyTimes;
use crate::process;
use crate::pty::Console;
use crate::relay::Relay;
use crate::servers::{Fleet, wait_until};

const FAULT_LASTS: Duration = Duration::from_secs(4);

struct Stage {
    fleet: Fleet,
    /// The path to the last node.
    relay: Relay,
    console: Console,
    keys: KeyTimes,
}

pub fn keys() {
    let mut stage = Stage::new("1");
    stage.go_through_every_fault();
    println!("under faults, {}", stage.keys.summary());
}

/// Ten samples a second, so that it ages ten times as fast.
pub fn soak(span: Duration) {
    let (mut stage, started, mut readings) = (Stage::new("0.1"), Instant::now(), Vec::new());
    while started.elapsed() < span {
        stage.go_through_every_fault();
        stage.console.wait_for("6/6 answer");
        let (size, open) = (
            process::megabytes(stage.console.pid(), "VmRSS"),
            process::descriptors(stage.console.pid()),
        );
        println!("{:>6.0?}: {size:.1} MB, {open} descriptors", started.elapsed());
        readings.push((size, open));
    }
    // The first half fills the graphs.
    let (half_way, last) = (readings[readings.len() / 2], readings[readings.len() - 1]);
    assert!(last.0 < half_way.0 * 1.1, "memory grew");
    assert!(last.1 <= readings[0].1 + 1, "descriptors leaked");
}

impl Stage {
    fn new(interval: &str) -> Self {
        let settings = ["lua-time-limit 100", "cluster-node-timeout 60000"];
        let fleet = Fleet::cluster(3, 3, &settings).unwrap();
        let relay = Relay::to(&fleet.servers[5]);
        let map = format!("{}={}", fleet.servers[5].address(), relay.address());
        let mut console = Console::open(&[&fleet.seed(), "--map", &map, "-i", interval]);
        console.wait_for("6/6 answer");
        Self { fleet, relay, console, keys: KeyTimes::default() }
    }

    fn go_through_every_fault(&mut self) {
        self.fleet.servers[0].kill().unwrap();
        self.relay.lose_connections();
        self.endure();
        self.fleet.servers[0].restart().unwrap();

        self.fleet.servers[1].signal(Signal::STOP).unwrap();
        self.endure();
        self.fleet.servers[1].signal(Signal::CONT).unwrap();

        self.fleet.servers[2].run("CLIENT PAUSE 3000 ALL").unwrap();
        self.relay.state().cuts_next_reply = true;
        self.endure();

        let mut script = self.fleet.servers[2].connect().unwrap();
        let endless = redis::cmd("EVAL").arg("while true do end").arg(0).get_packed_command();
        script.send_packed_command(&endless).unwrap();
        self.relay.state().delay = Duration::from_millis(1200);
        self.endure();
        self.relay.state().delay = Duration::ZERO;
        wait_until("the script ends", || Ok(self.fleet.servers[2].run("SCRIPT KILL").is_ok()))
            .unwrap();

        // Whichever of the two is the replica takes over.
        let pair = [1, 4].map(|index| &self.fleet.servers[index]);
        assert!(pair.iter().any(|server| server.run("CLUSTER FAILOVER TAKEOVER").is_ok()));
        let mut operator = self.fleet.servers[3].connect().unwrap();
        let mut run = |words: [&str; 4]| redis::Cmd::new().arg(&words).exec(&mut operator).unwrap();
        run(["CONFIG", "SET", "maxclients", "1"]);
        run(["CLIENT", "KILL", "TYPE", "normal"]);
        self.endure();
        run(["CONFIG", "SET", "maxclients", "100"]);
    }

    fn endure(&mut self) {
        self.keys.measure_for(&mut self.console, FAULT_LASTS);
    }
}

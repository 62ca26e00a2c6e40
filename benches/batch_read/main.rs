//! Times a cross-slot read with rediag's client, its peers and the floor, on six real primaries.
//!
//! `cargo bench --features benchmarks --bench batch_read [-- multi-thread]`

mod floor;
mod peers;
#[allow(dead_code, unused_imports, reason = "the lab uses more of it than this benchmark does")]
#[path = "../../src/experiments/lab/servers/mod.rs"]
mod servers;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use rediag::client::{Client, Command};
use rustix::time::{ClockId, clock_gettime};
use tokio::runtime::{Builder, Runtime};

use floor::Floor;
use peers::{Peer, Peers};
use servers::Fleet;

const PRIMARIES: usize = 6;
const VALUE: [u8; 64] = [b'v'; 64];
/// The contenders take turns, so that a noisy moment falls on all of them alike. The order is
/// random, because a turn inherits the cores on which the last one left the servers.
const TURNS: usize = 15;
const TURN: Duration = Duration::from_millis(60);

#[derive(Default)]
struct Tally {
    latencies: Vec<Duration>,
    wall: Duration,
    cpu: Duration,
}

impl Tally {
    fn take_turn(&mut self, turn: impl FnOnce() -> Result<Vec<Duration>>) -> Result<()> {
        let cpu_time = || Duration::try_from(clock_gettime(ClockId::ProcessCPUTime));
        let (started, cpu_before) = (Instant::now(), cpu_time()?);
        self.latencies.extend(turn()?);
        self.wall += started.elapsed();
        self.cpu += cpu_time()? - cpu_before;
        Ok(())
    }

    fn print(mut self, callers: usize, keys: usize, name: &str) {
        self.latencies.sort_unstable();
        let reads = self.latencies.len();
        let [median, p99] = [50, 99].map(|at| self.latencies[reads * at / 100].as_micros());
        let rate = reads as f64 / self.wall.as_secs_f64();
        let cpu = (self.cpu / reads as u32).as_micros();
        println!("| {callers} | {keys} | {name} | {median} | {p99} | {rate:.0} | {cpu} |");
    }
}

fn main() -> Result<()> {
    let multi_thread = std::env::args().any(|argument| argument == "multi-thread");
    let mut runtime =
        if multi_thread { Builder::new_multi_thread() } else { Builder::new_current_thread() };
    let runtime = runtime.enable_all().build()?;
    let fleet = Fleet::cluster(PRIMARIES, 0, &[])?;
    let addresses: Vec<String> = fleet.servers.iter().map(|server| server.address()).collect();
    let keys: Vec<String> = (0..1000).map(|number| format!("price:{number:06}")).collect();
    runtime.block_on(fill(&fleet.seed(), &keys))?;
    let peers = Arc::new(runtime.block_on(Peers::connect(&addresses))?);

    println!("| Callers | Keys | Client | Median µs | p99 µs | Reads/s | CPU µs per read |");
    println!("|---|---|---|---|---|---|---|");
    for callers in [1, 16] {
        for count in [10, 100, 1000] {
            compare(&runtime, &peers, &addresses, keys[..count].into(), callers)?;
        }
    }
    Ok(())
}

async fn fill(seed: &str, keys: &[String]) -> Result<()> {
    let writes: Vec<Command> = keys.iter().map(|key| Command::set(key, VALUE)).collect();
    let outcomes = Client::connect(seed).await?.pipeline(&writes).await;
    Ok(outcomes.into_iter().try_for_each(|outcome| outcome.map(drop))?)
}

fn compare(
    runtime: &Runtime,
    peers: &Arc<Peers>,
    addresses: &[String],
    keys: Arc<[String]>,
    callers: usize,
) -> Result<()> {
    let mut floor = Floor::connect(addresses, &keys, callers)?;
    let mut take_turn = |peer| match peer {
        None => floor.turn(),
        Some(peer) => runtime.block_on(turn(peers, peer, &keys, callers)),
    };
    let contenders = [None].into_iter().chain(Peer::ALL.map(Some));
    let mut tallies: Vec<_> = contenders.map(|peer| (peer, Tally::default())).collect();
    // The first turn only warms up.
    tallies.iter().try_for_each(|(peer, _)| take_turn(*peer).map(drop))?;
    for _ in 0..TURNS {
        let mut order: Vec<_> = tallies.iter_mut().collect();
        fastrand::shuffle(&mut order);
        for (peer, tally) in order {
            tally.take_turn(|| take_turn(*peer))?;
        }
    }
    for (peer, tally) in tallies {
        tally.print(callers, keys.len(), peer.map_or("floor", Peer::name));
    }
    Ok(())
}

async fn turn(
    peers: &Arc<Peers>,
    peer: Peer,
    keys: &Arc<[String]>,
    callers: usize,
) -> Result<Vec<Duration>> {
    let end = Instant::now() + TURN;
    let caller = |_| {
        let (peers, keys) = (peers.clone(), keys.clone());
        tokio::spawn(async move {
            let mut latencies = Vec::new();
            while Instant::now() < end {
                let started = Instant::now();
                let bytes = peers.read(peer, &keys).await?;
                latencies.push(started.elapsed());
                anyhow::ensure!(bytes == keys.len() * VALUE.len(), "{} lost values", peer.name());
            }
            Ok(latencies)
        })
    };
    let mut latencies = Vec::new();
    for task in (0..callers).map(caller).collect::<Vec<_>>() {
        latencies.extend(task.await??);
    }
    Ok(latencies)
}

/// The fleet shares the slots evenly, in order.
fn owner(key: &str) -> usize {
    let slot = usize::from(rediag::client::slot_of(key));
    (1..PRIMARIES).filter(|node| node * 16_384 / PRIMARIES <= slot).count()
}

//! Times a cross-slot read with rediag's client, its peers and the floor, on six real primaries.
//!
//! `cargo bench --features benchmarks --bench batch_read [-- multi-thread]`

// The benchmark uses only part of what the tests share.
#![allow(dead_code, unused_imports)]

#[path = "../../tests/suite/support/apps.rs"]
mod apps;
#[path = "../../tests/suite/support/built.rs"]
mod built;
#[path = "../../tests/suite/support/java.rs"]
mod java;
#[path = "../support/process.rs"]
mod process;
#[path = "../../src/experiments/lab/servers/mod.rs"]
mod servers;

mod floor;
mod others;
mod peers;
mod tls;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use rediag::client::{Client, Command};
use rustix::time::{ClockId, clock_gettime};
use tokio::runtime::{Builder, Runtime};

use floor::Floor;
use others::Other;
use peers::Peer;
use servers::Fleet;

const PRIMARIES: usize = 6;
const VALUE: [u8; 64] = [b'v'; 64];
/// The contenders take turns, so that a noisy moment falls on all of them alike. The order is
/// random, because a turn inherits the cores on which the last one left the servers.
const TURNS: usize = 15;
const TURN: Duration = Duration::from_millis(60);
/// Each of many callers needs time for several reads, or none would meet the whole crowd.
const CROWDED_TURN: Duration = Duration::from_millis(200);

#[derive(Clone, Copy)]
struct Load {
    callers: usize,
    keys: usize,
}

#[derive(Default)]
struct Turn {
    latencies: Vec<Duration>,
    cpu: Duration,
}

struct Contender<'a> {
    name: &'static str,
    take_turn: Box<dyn FnMut() -> Result<Turn> + 'a>,
    total: Turn,
    wall: Duration,
}

fn main() -> Result<()> {
    let multi_thread = std::env::args().any(|argument| argument == "multi-thread");
    let mut runtime =
        if multi_thread { Builder::new_multi_thread() } else { Builder::new_current_thread() };
    let runtime = runtime.enable_all().build()?;
    let fleet = Fleet::cluster(PRIMARIES, 0, &[])?;
    let addresses: Vec<String> = fleet.servers.iter().map(|server| server.address()).collect();
    runtime.block_on(fill(&fleet.seed()))?;

    let peers = runtime.block_on(Peer::all(&addresses))?;
    compare_all(&runtime, peers, &format!("redis://{}", fleet.seed()), Some(&addresses))?;

    let url = tls::turn_on(&fleet)?;
    let rediag = runtime.block_on(Peer::rediag(Client::builder(&url).insecure()))?;
    compare_all(&runtime, vec![rediag], &url, None)
}

fn keys(count: usize) -> Arc<[String]> {
    (0..count).map(|number| format!("price:{number:06}")).collect()
}

async fn fill(seed: &str) -> Result<()> {
    let writes: Vec<Command> = keys(1000).iter().map(|key| Command::set(key, VALUE)).collect();
    let outcomes = Client::connect(seed).await?.pipeline(&writes).await;
    Ok(outcomes.into_iter().try_for_each(|outcome| outcome.map(drop))?)
}

/// The floor takes part only where there are plain `addresses` for it.
fn compare_all(
    runtime: &Runtime,
    peers: Vec<Peer>,
    url: &str,
    addresses: Option<&[String]>,
) -> Result<()> {
    let peers: Vec<Arc<Peer>> = peers.into_iter().map(Arc::new).collect();
    let mut others = Other::all(url)?;
    println!(
        "\n{url}\n| Callers | Keys | Client | Median µs | p99 µs | Reads/s | CPU µs per read |"
    );
    println!("|---|---|---|---|---|---|---|");
    for (callers, length) in [(1, TURN), (64, CROWDED_TURN)] {
        for count in [10, 100, 1000] {
            let (load, keys) = (Load { callers, keys: count }, &keys(count));
            let mut contenders = Vec::new();
            if let Some(addresses) = addresses {
                let mut floor = Floor::connect(addresses, keys, callers)?;
                contenders.push(Contender::new("floor", move || here(|| floor.turn(length))));
            }
            for peer in &peers {
                let take_turn = move || here(|| runtime.block_on(turn(peer, keys, load, length)));
                contenders.push(Contender::new(peer.name(), take_turn));
            }
            for other in &mut others {
                contenders.push(Contender::new(other.name, move || other.turn(load, length)));
            }
            compare(contenders, load)?;
        }
    }
    Ok(())
}

fn compare(mut contenders: Vec<Contender>, load: Load) -> Result<()> {
    // The first turn only warms up.
    contenders.iter_mut().try_for_each(|it| (it.take_turn)().map(drop))?;
    for _ in 0..TURNS {
        let mut order: Vec<_> = contenders.iter_mut().collect();
        fastrand::shuffle(&mut order);
        for contender in order {
            let started = Instant::now();
            let turn = (contender.take_turn)()?;
            contender.wall += started.elapsed();
            contender.total.latencies.extend(turn.latencies);
            contender.total.cpu += turn.cpu;
        }
    }
    for contender in contenders {
        contender.print(load);
    }
    Ok(())
}

impl<'a> Contender<'a> {
    fn new(name: &'static str, take_turn: impl FnMut() -> Result<Turn> + 'a) -> Self {
        Self { name, take_turn: Box::new(take_turn), total: Turn::default(), wall: Duration::ZERO }
    }

    fn print(self, Load { callers, keys }: Load) {
        let Turn { mut latencies, cpu } = self.total;
        latencies.sort_unstable();
        let reads = latencies.len();
        let [median, p99] = [50, 99].map(|at| latencies[reads * at / 100].as_micros());
        let rate = reads as f64 / self.wall.as_secs_f64();
        let cpu = (cpu / reads as u32).as_micros();
        println!("| {callers} | {keys} | {} | {median} | {p99} | {rate:.0} | {cpu} |", self.name);
    }
}

/// A turn that this process takes itself.
fn here(turn: impl FnOnce() -> Result<Vec<Duration>>) -> Result<Turn> {
    let cpu_time = || Duration::try_from(clock_gettime(ClockId::ProcessCPUTime));
    let cpu_before = cpu_time()?;
    Ok(Turn { latencies: turn()?, cpu: cpu_time()? - cpu_before })
}

async fn turn(
    peer: &Arc<Peer>,
    keys: &Arc<[String]>,
    load: Load,
    length: Duration,
) -> Result<Vec<Duration>> {
    let end = Instant::now() + length;
    let caller = |_| {
        let (peer, keys) = (peer.clone(), keys.clone());
        tokio::spawn(async move {
            let mut latencies = Vec::new();
            while Instant::now() < end {
                let started = Instant::now();
                let bytes = peer.read(&keys).await?;
                latencies.push(started.elapsed());
                anyhow::ensure!(bytes == keys.len() * VALUE.len(), "{} lost values", peer.name());
            }
            Ok(latencies)
        })
    };
    let mut latencies = Vec::new();
    for task in (0..load.callers).map(caller).collect::<Vec<_>>() {
        latencies.extend(task.await??);
    }
    Ok(latencies)
}

/// The fleet shares the slots evenly, in order.
fn owner(key: &str) -> usize {
    let slot = usize::from(rediag::client::slot_of(key));
    (1..PRIMARIES).filter(|node| node * 16_384 / PRIMARIES <= slot).count()
}

//! The system: a full cache in a cluster, a primary with jobs, locks and subscribers, applications
//! in four languages, and what their operators do on an ordinary day.

use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rediag::client::{self, Client};

use crate::apps::{self, App};
use crate::java::JavaApp;
use crate::servers::{Fleet, OwnedChild, Server};

/// The applications draw from 100,000, and the cache holds about 60,000.
const PAGES: usize = 100_000;
const BETWEEN_REPLACEMENTS: Duration = Duration::from_secs(3);
const NEIGHBOUR_STAYS: Duration = Duration::from_secs(45);

pub struct Shop {
    applications: Vec<App>,
    pub cache: Fleet,
    pub jobs: Fleet,
    reshardings: usize,
}

/// Asking for an application's command builds it.
pub fn install() {
    commands("127.0.0.1:1", "127.0.0.1:1");
}

impl Shop {
    pub fn open() -> Result<Self> {
        let full = ["maxmemory 32mb", "maxmemory-policy allkeys-lru", "save 120 1"];
        let cache = Fleet::cluster(3, 3, &full)?;
        let jobs = Fleet::standalone(1, &["maxmemory 256mb", "save 60 1", "appendonly yes"])?;
        fill(&cache)?;
        let applications = commands(&cache.seed(), &jobs.seed()).map(App::start).into();
        Ok(Self { applications, cache, jobs, reshardings: 0 })
    }

    /// Each new instance is ready before the old one ends.
    pub fn deploy(&mut self) -> Result<()> {
        let commands = commands(&self.cache.seed(), &self.jobs.seed());
        for (application, command) in self.applications.iter_mut().zip(commands) {
            let mut old = std::mem::replace(application, App::start(command));
            drop(old.child.stdin.take());
            old.child.wait()?;
            sleep(BETWEEN_REPLACEMENTS);
        }
        Ok(())
    }

    /// To and fro, so that the shards stay of one size.
    pub fn reshard(&mut self) -> Result<()> {
        let mut ids = Vec::new();
        for shard in [self.reshardings % 2, 1 - self.reshardings % 2] {
            ids.push(self.member(shard, "master")?.query::<String>("CLUSTER MYID")?);
        }
        self.reshardings += 1;
        let mut command = Command::new("redis-cli");
        command.args(["--cluster", "reshard", &self.cache.seed(), "--cluster-yes"]);
        command.args([
            "--cluster-slots",
            "300",
            "--cluster-from",
            &ids[0],
            "--cluster-to",
            &ids[1],
        ]);
        let run = command.output()?;
        ensure!(run.status.success(), "{}", String::from_utf8_lossy(&run.stdout));
        Ok(())
    }

    pub fn fail_over(&mut self) -> Result<()> {
        let replica = self.member(self.reshardings % 3, "slave")?;
        replica.run("CLUSTER FAILOVER")?;
        replica.wait_for("INFO replication", "role:master")
    }

    pub fn host_a_busy_neighbour(&mut self) -> Result<()> {
        let mut command = Command::new("sh");
        command.args(["-c", "while :; do :; done"]);
        let _neighbour = OwnedChild::spawn(command)?;
        sleep(NEIGHBOUR_STAYS);
        Ok(())
    }

    fn member(&self, shard: usize, role: &str) -> Result<&Server> {
        let has_role = |server: &&Server| {
            let info = server.query::<String>("INFO replication");
            info.is_ok_and(|info| info.contains(&format!("role:{role}")))
        };
        let pair = [&self.cache.primaries()[shard], &self.cache.replicas()[shard]];
        pair.into_iter().find(has_role).with_context(|| format!("shard {shard} has no {role}"))
    }
}

fn commands(cache: &str, jobs: &str) -> [Command; 11] {
    let refreshing = [
        &format!("-Dspring.data.redis.cluster.nodes={cache}"),
        "-Dspring.data.redis.lettuce.cluster.refresh.adaptive=true",
        "-Dspring.data.redis.lettuce.cluster.refresh.period=60s",
        "-Dmode=CACHE",
    ];
    [
        java("waits-spring", cache, &refreshing),
        java("cache-jedis", cache, &[]),
        apps::python("cache", cache),
        apps::go("cache", cache),
        apps::node("cache", cache),
        // Locks, and workers that block for their jobs. An instance may end with a lock in hand.
        java("waits-spring", jobs, &["-Dmode=HEALTHY", "-Dthreads=3", "-Dlease=1000"]),
        apps::queues("mail.py", "healthy", jobs),
        apps::queues("mail.js", "steady", jobs),
        apps::python("subscriber", jobs),
        apps::node("workers", jobs),
        apps::go("xread-own-client", jobs),
    ]
}

fn java(module: &str, address: &str, options: &[&str]) -> Command {
    let port = format!("-Dport={}", address.rsplit(':').next().unwrap());
    JavaApp::command(module, &[&["-Xmx256m", "-XX:TieredStopAtLevel=1", &port], options].concat())
}

/// The pages that are read most come last, and so stay.
fn fill(cache: &Fleet) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let client = runtime.block_on(Client::connect(&cache.seed()))?;
    for pages in (0..PAGES).rev().collect::<Vec<_>>().chunks(200) {
        let set = |page| {
            let seconds = fastrand::u32(1800..7200).to_string();
            client::Command::set(format!("page:{page}"), [b'p'; 1000]).arg("EX").arg(seconds)
        };
        let writes: Vec<_> = pages.iter().map(set).collect();
        runtime.block_on(client.pipeline(&writes)).into_iter().try_for_each(|it| it.map(drop))?;
    }
    Ok(())
}

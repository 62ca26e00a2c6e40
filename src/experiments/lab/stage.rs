//! A running scenario: its servers, and the threads that play the application.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use anyhow::Result;
use redis::{Connection, RedisResult};

use super::servers::{Fleet, PATIENCE, Server};
use crate::base::consent::Consent;
use crate::reporter::Reporter;

/// Dropping it stops the application and the servers.
pub struct Stage {
    pub fleet: Fleet,
    /// What the diagnosis needs beyond the address: a command for `--agent`, and consents.
    pub agent: Option<String>,
    pub consents: Vec<Consent>,
    /// For an application that is played in this very process, and seen with `--pid`.
    pub reporter: Option<Reporter>,
    /// The pid of an application that is a process of its own.
    pub client: Option<u32>,
    is_over: Arc<AtomicBool>,
}

impl Stage {
    pub fn on(fleet: Fleet) -> Self {
        Self {
            fleet,
            agent: None,
            consents: Vec::new(),
            reporter: None,
            client: None,
            is_over: Arc::default(),
        }
    }

    /// Does `work` on a thread of its own, again and again with a pause between, until the stage
    /// is dropped. Errors are often the point of a scenario, so they do not end it.
    ///
    /// It returns once the work has been done for the first time.
    pub fn repeat(
        &self,
        pause: Duration,
        mut work: impl FnMut() -> RedisResult<()> + Send + 'static,
    ) {
        let (done, first_round) = mpsc::sync_channel(1);
        self.start_repeating(pause, move || {
            let result = work();
            let _ = done.try_send(());
            result
        });
        let _ = first_round.recv_timeout(PATIENCE);
    }

    /// As [`Self::repeat`], for work that may never end. The scenario must then wait for its fault.
    pub fn start_repeating(
        &self,
        pause: Duration,
        mut work: impl FnMut() -> RedisResult<()> + Send + 'static,
    ) {
        let is_over = self.is_over.clone();
        std::thread::spawn(move || {
            while !is_over.load(Ordering::Relaxed) {
                let least = if work().is_ok() { Duration::ZERO } else { Duration::from_millis(5) };
                std::thread::sleep(pause.max(least));
            }
        });
    }

    /// A connection that CLIENT LIST shows under the application's name.
    pub fn connect(server: &Server, name: &str) -> Result<Connection> {
        let mut connection = server.connect()?;
        redis::cmd("CLIENT").arg("SETNAME").arg(name).exec(&mut connection)?;
        Ok(connection)
    }

    /// A little ordinary traffic, for the incident to disturb.
    pub fn serve_shoppers(&self, server: &Server) -> Result<()> {
        let is_cluster = server.query::<String>("INFO cluster")?.contains("cluster_enabled:1");
        let key = if is_cluster { Self::keys_on(server, "cart:", 1)? } else { vec!["cart".into()] };
        let mut shop = Self::connect(server, "shop")?;
        self.repeat(Duration::from_millis(20), move || redis::Cmd::get(&key[0]).exec(&mut shop));
        Ok(())
    }

    /// Gives a standalone server `count` small keys, numbered from 0.
    pub fn fill(server: &Server, prefix: &str, count: usize) -> Result<()> {
        let script = "for number = 0, ARGV[2] - 1 do redis.call('SET', ARGV[1] .. number, 'v') end";
        redis::cmd("EVAL")
            .arg(script)
            .arg(0)
            .arg(prefix)
            .arg(count)
            .exec(&mut server.connect()?)?;
        server.run("SLOWLOG RESET")
    }

    /// `count` keys that begin with `prefix` and belong to `server`, a primary of a cluster.
    pub fn keys_on(server: &Server, prefix: &str, count: usize) -> Result<Vec<String>> {
        let view = crate::evidence::server_output::cluster_nodes::parse(
            &server.query::<String>("CLUSTER NODES")?,
        );
        let owned: Vec<(u16, u16)> = view
            .into_iter()
            .filter(|node| node.has_flag("myself"))
            .flat_map(|node| node.slots)
            .collect();
        anyhow::ensure!(!owned.is_empty(), "{} has no slots", server.address());
        let is_owned = |key: &String| {
            let slot = crate::client::slot_of(key.as_bytes());
            owned.iter().any(|&(first, last)| (first..=last).contains(&slot))
        };
        Ok((0..).map(|number| format!("{prefix}{number}")).filter(is_owned).take(count).collect())
    }

    /// The arguments with which rediag sees this incident.
    pub fn arguments(&self) -> Vec<String> {
        let mut arguments = vec![self.fleet.seed()];
        let password = self.fleet.servers[0].password();
        arguments.extend(password.into_iter().flat_map(|it| ["-a", it]).map(str::to_owned));
        if let Some(pid) = self.client.or(self.reporter.as_ref().map(|_| std::process::id())) {
            arguments.extend(["--pid".to_owned(), pid.to_string()]);
        }
        arguments
            .extend(self.agent.iter().flat_map(|command| ["--agent".to_owned(), command.clone()]));
        arguments.extend(
            self.consents.iter().flat_map(|consent| ["--allow".to_owned(), consent.to_string()]),
        );
        arguments
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        self.is_over.store(true, Ordering::Relaxed);
    }
}

//! The peers in other languages. Each is a process that times its own reads, one turn at a time.

use std::io::{BufRead, BufReader, Write};
use std::process::Command;
use std::time::Duration;

use anyhow::Result;

use crate::apps::{self, App};
use crate::java::JavaApp;
use crate::{Load, Turn, process};

/// Long enough for the JVM to compile what it runs.
const WARM_UP: Duration = Duration::from_secs(8);

pub struct Other {
    pub name: &'static str,
    app: App,
}

impl Other {
    pub fn all(url: &str) -> Result<[Self; 2]> {
        let mut rueidis = Command::new(apps::go_binary("go-batches", &[]));
        rueidis.arg(url);
        let lettuce = JavaApp::command("batches-lettuce", &[&format!("-Durl={url}")]);
        let mut all = [("rueidis, DoMulti", rueidis), ("Lettuce, pipelined", lettuce)]
            .map(|(name, command)| Self { name, app: App::start(command) });
        for other in &mut all {
            other.turn(Load { callers: 1, keys: 100 }, WARM_UP)?;
        }
        Ok(all)
    }

    pub fn turn(&mut self, Load { callers, keys }: Load, length: Duration) -> Result<Turn> {
        let child = &mut self.app.child;
        let cpu_before = process::cpu(child.id());
        writeln!(child.stdin.as_mut().unwrap(), "{callers} {keys} {}", length.as_millis())?;
        let mut answer = String::new();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut answer)?;
        let nanoseconds: Vec<u64> = serde_json::from_str(&answer)?;
        Ok(Turn {
            latencies: nanoseconds.into_iter().map(Duration::from_nanos).collect(),
            cpu: process::cpu(child.id()).saturating_sub(cpu_before),
        })
    }
}

//! Leads the client's traffic through the gate, and keeps the run's own count of it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use itertools::Itertools;

use crate::base::connect::Dialer;
use crate::client::{Batch, Error, ErrorKind, Inspector, Link};
use crate::evidence::server::CallCounts;
use crate::evidence::server_output::OWN_CLIENT_NAME;
use crate::sources::gate::Gate;

#[derive(Clone)]
pub struct GatedTraffic {
    gate: Gate,
    /// The gate's own count also has what the console sends meanwhile.
    sent: Arc<Mutex<BTreeMap<&'static str, u64>>>,
}

impl GatedTraffic {
    pub fn new(gate: Gate) -> Self {
        Self { gate, sent: Arc::default() }
    }

    /// Every connection that is made over this link passes the gate.
    pub fn link(&self, dialer: Dialer) -> Link {
        let mut link = Link::new(dialer);
        link.name = Some(OWN_CLIENT_NAME.to_owned());
        link.inspector = Some(Box::new(self.clone()));
        link
    }

    pub fn sent(&self) -> CallCounts {
        self.counts().iter().map(|(name, calls)| (name.to_string(), *calls)).collect()
    }

    fn counts(&self) -> MutexGuard<'_, BTreeMap<&'static str, u64>> {
        self.sent.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Inspector for GatedTraffic {
    /// A batch passes whole or not at all.
    fn admit(&self, address: &str, batch: &Batch) -> Result<(), Error> {
        let (mut words, mut names, mut keys_read) = (Vec::new(), Vec::new(), 0);
        let mut commands = batch.commands();
        while commands.next_into(&mut words) {
            // A run of GETs needs one look at the table. A subcommand always gets its own.
            let same =
                names.last().filter(|last: &&&str| last.as_bytes().eq_ignore_ascii_case(words[0]));
            let name = same.copied().map_or_else(|| self.gate.check(&words), Ok);
            let name = name.map_err(|refusal| Error::new(ErrorKind::Invalid, refusal))?;
            keys_read += if matches!(name, "get" | "mget") { words.len() - 1 } else { 0 };
            names.push(name);
        }
        self.gate.side_load.record(address, |load| {
            for (calls, name) in names.iter().dedup_with_count() {
                self.gate.count(name, calls as u64);
                *self.counts().entry(name).or_default() += calls as u64;
                *load.calls.entry(name).or_default() += calls as u64;
            }
            for (counter, amount) in [
                ("total_commands_processed", names.len()),
                ("total_net_input_bytes", batch.size()),
                ("total_reads_processed", 1),
                ("keyspace_hits", keys_read),
            ] {
                *load.counters.entry(counter).or_default() += amount as u64;
            }
        });
        Ok(())
    }

    fn note_received(&self, address: &str, bytes: usize) {
        self.gate.side_load.record(address, |load| {
            *load.counters.entry("total_net_output_bytes").or_default() += bytes as u64;
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::consent::Consent;
    use crate::client::Command;

    #[test]
    fn one_forbidden_command_stops_its_whole_batch() {
        let traffic_gate = GatedTraffic::new(Gate::allowing([Consent::Write].into()));
        let mut batch = Batch::default();
        let cluster = |subcommand| Command::new("CLUSTER").arg(subcommand);
        for c in [Command::get("a"), Command::get("b"), cluster("NODES")].iter() {
            batch.push(c);
        }
        assert_eq!(traffic_gate.admit("node:1", &batch), Ok(()));
        batch.push(&cluster("RESET"));
        assert!(traffic_gate.admit("node:1", &batch).is_err());
        assert_eq!(traffic_gate.sent(), [("get".into(), 2), ("cluster|nodes".into(), 1)].into());
        assert_eq!(traffic_gate.gate.sent(), traffic_gate.sent());
    }
}

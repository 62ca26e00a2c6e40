//! The one gate that every command passes on its way to a user's server.
//!
//! A command that is not in the table cannot be sent, whatever the user has allowed.

mod side_load;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use tokio::sync::watch;

use crate::base::consent::{Consent, Consents};
use crate::evidence::server::{CallCounts, SETTINGS};
use side_load::SideLoad;

/// Commands, named as in `INFO commandstats`, under the consent that they need.
const RULES: &[(Option<Consent>, &[&str])] = &[
    (None, &["auth", "ping", "info", "client|setname", "client|list", "config|get"]),
    (None, &["cluster|nodes", "cluster|slots", "slowlog|get", "latency|latest"]),
    (None, &["sentinel|masters", "sentinel|replicas"]),
    (Some(Consent::Scan), WALKING_THE_KEYS),
    (Some(Consent::Scan), &["object|idletime", "llen", "hlen", "scard", "zcard", "xlen"]),
    (Some(Consent::Scan), &["object|freq", "hexists", "zcount"]),
    (Some(Consent::Scan), &["xinfo|groups", "xinfo|consumers", "xpending"]),
    (Some(Consent::Scan), &["hotkeys|start", "hotkeys|stop", "hotkeys|get", "hotkeys|reset"]),
    (Some(Consent::Scan), &["cluster|slot-stats", "cluster|getkeysinslot"]),
    (Some(Consent::Values), WALKING_THE_KEYS),
    (Some(Consent::Values), &["strlen", "getrange", "hscan"]),
    (Some(Consent::Monitor), &["monitor", "quit"]),
    // Harmless, but only the repair client sends them, to find its way.
    (Some(Consent::Write), &["hello", "role", "select", "sentinel|get-master-addr-by-name"]),
    (Some(Consent::Write), &["get", "mget", "psetex", "unlink", "asking"]),
];

const WALKING_THE_KEYS: &[&str] =
    &["scan", "select", "type", "pttl", "memory|usage", "client|no-touch"];

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("rediag never sends {0}")]
    Forbidden(String),
    #[error("{command} needs `--allow {consent}`")]
    NeedsConsent { command: &'static str, consent: Consent },
}

/// Clones share one count.
#[derive(Clone)]
pub struct Gate {
    consents: watch::Receiver<Consents>,
    sent: Arc<Mutex<BTreeMap<&'static str, u64>>>,
    pub side_load: SideLoad,
}

impl Gate {
    pub fn new(consents: watch::Receiver<Consents>) -> Self {
        Self { consents, sent: Arc::default(), side_load: SideLoad::default() }
    }

    pub fn allowing(consents: Consents) -> Self {
        Self::new(watch::channel(consents).1)
    }

    /// Counts the command as sent, and returns its name.
    pub fn pass<Word: AsRef<[u8]>>(&self, words: &[Word]) -> Result<&'static str, Refusal> {
        let name = self.check(words)?;
        self.count(name, 1);
        Ok(name)
    }

    pub fn check<Word: AsRef<[u8]>>(&self, words: &[Word]) -> Result<&'static str, Refusal> {
        let forbidden = || {
            let first = words.first().map(|word| String::from_utf8_lossy(word.as_ref()));
            Refusal::Forbidden(first.unwrap_or_default().to_uppercase())
        };
        let mut refusal = None;
        for (consent, command) in rules().filter(|(_, command)| is_named(command, words)) {
            match consent {
                Some(consent) if !self.consents.borrow().contains(&consent) => {
                    refusal = Some(Refusal::NeedsConsent { command, consent });
                }
                _ if command == "config|get" && !names_a_harmless_setting(&words[2..]) => {}
                _ => return Ok(command),
            }
        }
        Err(refusal.unwrap_or_else(forbidden))
    }

    /// For commands that passed [`Self::check`].
    pub fn count(&self, name: &'static str, calls: u64) {
        *self.sent.lock().unwrap_or_else(PoisonError::into_inner).entry(name).or_default() += calls;
    }

    pub fn sent(&self) -> CallCounts {
        let sent = self.sent.lock().unwrap_or_else(PoisonError::into_inner);
        sent.iter().map(|(name, calls)| (name.to_string(), *calls)).collect()
    }
}

/// Every command that can pass, with the consent that it needs.
pub fn rules() -> impl Iterator<Item = (Option<Consent>, &'static str)> {
    RULES.iter().flat_map(|(consent, commands)| commands.iter().map(|command| (*consent, *command)))
}

fn is_named<Word: AsRef<[u8]>>(command: &str, words: &[Word]) -> bool {
    // A scan passes millions of commands, and this rules out nearly every name at once.
    let initial = words.first().and_then(|word| word.as_ref().first());
    if initial.is_none_or(|initial| initial.to_ascii_lowercase() != command.as_bytes()[0]) {
        return false;
    }
    command.split('|').enumerate().all(|(index, part)| {
        words.get(index).is_some_and(|word| word.as_ref().eq_ignore_ascii_case(part.as_bytes()))
    })
}

fn names_a_harmless_setting<Word: AsRef<[u8]>>(arguments: &[Word]) -> bool {
    matches!(arguments, [name] if SETTINGS.iter().any(|known| known.as_bytes() == name.as_ref()))
}

#[cfg(test)]
mod tests {
    use clap::ValueEnum;

    use super::*;

    fn pass(gate: &Gate, command: &str) -> Result<&'static str, Refusal> {
        gate.pass(&command.split(' ').collect::<Vec<_>>())
    }

    #[test]
    fn no_consent_unlocks_a_dangerous_command() {
        let gate = Gate::allowing(Consent::value_variants().iter().copied().collect());
        for command in [
            "CONFIG SET maxmemory 1",
            "CONFIG RESETSTAT",
            "CONFIG GET *",
            "CONFIG GET requirepass",
            "CONFIG GET save requirepass",
            "CLIENT KILL ID 4",
            "KEYS *",
            "FLUSHALL",
            "CLUSTER",
        ] {
            assert!(matches!(pass(&gate, command), Err(Refusal::Forbidden(_))), "{command}");
        }
        assert!(gate.sent().is_empty());
    }

    #[test]
    fn a_write_passes_only_once_it_is_allowed_and_is_then_counted() {
        let (consents, granted) = watch::channel(Consents::new());
        let gate = Gate::new(granted);
        assert_eq!(
            pass(&gate, "PSETEX k 1 v").unwrap_err().to_string(),
            "psetex needs `--allow write`"
        );
        consents.send_replace([Consent::Write].into());
        assert_eq!(pass(&gate, "PSETEX k 1 v"), Ok("psetex"));
        assert_eq!(pass(&gate, "cluster NODES"), Ok("cluster|nodes"));
        assert_eq!(gate.sent(), [("cluster|nodes".into(), 1), ("psetex".into(), 1)].into());
    }
}

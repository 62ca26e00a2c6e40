//! What is asked of an agent and of an application. The answers are the messages in `evidence::process`.

use serde::{Deserialize, Serialize};

use super::hosts::Survey;
use crate::base::consent::Consents;

/// Raised only by a change that an older reader would misread.
pub const VERSION: u32 = 1;
pub const LONGEST_LINE: u64 = 32 << 20;

/// From the console to an agent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Request {
    /// Everything that the user has allowed so far.
    Allow {
        #[serde(flatten, with = "consent_fields")]
        consents: Consents,
    },
    /// Look at the threads and the holders now.
    Snapshot,
    /// The addresses that the console watches, if it knows any yet. It also tells the agent that
    /// this console takes lines about the process's children.
    Servers {
        addresses: Vec<String>,
    },
    SnapshotOfChild {
        pid: u32,
    },
    /// From now on, pause a process only in a turn that the console has given it.
    TakeTurns,
    Turn {
        pid: u32,
        purpose: Purpose,
    },
}

/// What a process is to be paused for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    /// At its threads or its holders.
    Look,
    /// Attaching, and the first look from inside.
    Entry,
    MemoryDump,
}

/// A line from an agent for a whole host that is no message about a process.
#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum HostLine {
    Survey(Survey),
    WantsTurn { pid: u32, purpose: Purpose },
    TurnOver { pid: u32 },
}

/// A line from an agent.
#[derive(Serialize, Deserialize)]
pub struct Line<Message> {
    #[serde(flatten)]
    pub message: Message,
    /// The descendant that it is about; none for the process that was named.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub child: Option<u32>,
}

/// From an agent to the application. Each is answered with the one message of that type.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Question {
    Libraries,
    Pools,
    Holders,
    /// Only rediag's own agent inside a process is asked this.
    Lettuce,
}

/// Where an application listens, as it sees its own files and its own pid.
pub fn reporter_socket(pid: u32) -> String {
    format!("/tmp/.rediag_pid{pid}")
}

pub fn line(value: &impl Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(value).expect("messages have only text keys");
    line.push(b'\n');
    line
}

/// A released agent drops the whole `allow` if `consents` has a name that it does not know. So that
/// field has only the first six, and later ones go in `more_consents`.
mod consent_fields {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};
    use serde_json::Value;

    use crate::base::consent::{Consent, Consents};

    const RELEASED: [Consent; 6] = [
        Consent::Attach,
        Consent::HeapDump,
        Consent::Scan,
        Consent::Values,
        Consent::Monitor,
        Consent::Write,
    ];

    #[derive(Serialize, Deserialize)]
    struct Fields<T> {
        #[serde(default = "Vec::new")]
        consents: Vec<T>,
        #[serde(default = "Vec::new", skip_serializing_if = "Vec::is_empty")]
        more_consents: Vec<T>,
    }

    pub fn serialize<S: Serializer>(all: &Consents, serializer: S) -> Result<S::Ok, S::Error> {
        let (consents, more_consents) = all.iter().partition(|it| RELEASED.contains(it));
        Fields::<Consent> { consents, more_consents }.serialize(serializer)
    }

    /// A name that this version does not know is passed over.
    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Consents, D::Error> {
        let Fields { consents, more_consents } = Fields::<Value>::deserialize(deserializer)?;
        Ok(consents.into_iter().chain(more_consents).flat_map(Consent::deserialize).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::consent::Consent;

    #[test]
    fn an_unknown_consent_leaves_the_others_standing() {
        let text = r#"{"type":"allow","consents":["attach","x-ray"],"more_consents":[7,"scan"]}"#;
        let consents = Consents::from([Consent::Attach, Consent::Scan]);
        assert_eq!(serde_json::from_str::<Request>(text).unwrap(), Request::Allow { consents });
    }

    #[test]
    fn released_agents_get_only_the_consents_that_they_know() {
        let consents: Consents = clap::ValueEnum::value_variants().iter().copied().collect();
        let request = Request::Allow { consents };
        let sent: serde_json::Value = serde_json::from_slice(&line(&request)).unwrap();
        let known = ["attach", "heap-dump", "scan", "values", "monitor", "write"];
        assert_eq!(sent["consents"], serde_json::json!(known));
        assert_eq!(serde_json::from_value::<Request>(sent).unwrap(), request);
    }
}

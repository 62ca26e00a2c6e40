//! Turns whatever went wrong with a node into its state, and a sentence with the cause and the cure.

use std::io::{self, ErrorKind};
use std::time::Duration;

use redis::ServerError;

use super::link::{LinkError, describe};
use crate::evidence::server::{Failure, NodeState};
use crate::text;

pub fn of_dial(address: &str, error: &io::Error) -> Failure {
    let advice = match error.kind() {
        ErrorKind::ConnectionRefused => "check the address, and that the server is running",
        ErrorKind::TimedOut => "check the address, any firewall, and whether the port speaks TLS",
        ErrorKind::InvalidData => "check --cacert, --cert and --sni, and that the port speaks TLS",
        ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset => "check that the port speaks TLS",
        _ => "check the address",
    };
    let cause = error.to_string();
    let cause = cause.split(" (os error").next().unwrap_or_default();
    failure(NodeState::Unreachable, format!("cannot connect to {address} ({cause}); {advice}"))
}

pub fn of_credentials(error: &io::Error) -> Failure {
    failure(NodeState::Denied, format!("{error}; run it by hand to see why"))
}

/// `has_answered` says whether the address has ever shown itself to be a Redis server.
pub fn of_link(address: &str, error: &LinkError, has_answered: bool) -> Failure {
    match error {
        LinkError::Refused(refusal) => of_refusal(address, refusal),
        LinkError::Broken(error) if !has_answered && !error.is_io_error() => failure(
            NodeState::NotRedis,
            format!("{address} answered, but not as Redis does; check the port, and --tls"),
        ),
        _ if has_answered => {
            failure(NodeState::Unreachable, format!("{address} closed the connection"))
        }
        _ => failure(
            NodeState::Unreachable,
            format!(
                "{address} closed the connection without answering; check the port, and whether \
                 it needs --tls or a client certificate"
            ),
        ),
    }
}

pub fn of_silence(address: &str, waited: Duration, has_answered: bool) -> Failure {
    let waited = text::duration(waited.as_secs_f64());
    let detail = if has_answered {
        format!("{address} has not answered for {waited}")
    } else {
        format!(
            "{address} accepted the connection but has not answered for {waited}; it is frozen, \
             paused or not Redis, so check the port and the process"
        )
    };
    failure(NodeState::Hanging, detail)
}

/// Whether the refusal is of this one command, for good, and not a state that the node is in.
pub fn is_permanent(refusal: &ServerError) -> bool {
    matches!(refusal.code(), "NOPERM" | "ERR") && !is_full(refusal)
}

fn is_full(refusal: &ServerError) -> bool {
    refusal.details().is_some_and(|details| details.starts_with("max number of clients"))
}

fn of_refusal(address: &str, refusal: &ServerError) -> Failure {
    let (state, what) = match refusal.code() {
        "BUSY" => (NodeState::Busy, "is blocked by a script and answers BUSY".to_owned()),
        "LOADING" => (NodeState::Loading, "is loading its data".to_owned()),
        _ if is_full(refusal) => {
            (NodeState::Full, "is at maxclients and refuses new connections".to_owned())
        }
        "NOAUTH" => (
            NodeState::Denied,
            "needs a password; give it with --askpass, -a or REDISCLI_AUTH".to_owned(),
        ),
        "WRONGPASS" => (NodeState::Denied, "refused the password; check it, and --user".to_owned()),
        "DENIED" => (
            NodeState::Denied,
            "is in protected mode; run rediag on its host, or give it a password".to_owned(),
        ),
        _ => (NodeState::Denied, format!("refused us ({})", describe(refusal))),
    };
    failure(state, format!("{address} {what}"))
}

fn failure(state: NodeState, detail: String) -> Failure {
    Failure { state, detail }
}

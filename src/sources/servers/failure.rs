//! Turns whatever went wrong with a node into its state, and a sentence with the cause and the cure.

use std::io::{self, ErrorKind};
use std::time::Duration;

use redis::{RedisError, ServerError};

use super::Shared;
use super::link::{LinkError, describe};
use crate::base::connect::{Password, SilentHandshake, address, explain_tls};
use crate::base::text;
use crate::evidence::server::{Failure, NodeState};

/// The node that something went wrong with.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub shared: &'a Shared,
    pub address: &'a str,
    /// Whether it has ever shown itself to be a Redis server.
    pub has_answered: bool,
}

impl Subject<'_> {
    pub fn not_dialled(self, error: &io::Error) -> Failure {
        let Self { address, shared, .. } = self;
        if let Some(why) = explain_tls(error) {
            return failure(NodeState::Unreachable, format!("cannot connect to {address}: {why}"));
        }
        let is_silent_in_tls = error.get_ref().is_some_and(|inner| inner.is::<SilentHandshake>());
        if is_silent_in_tls && self.has_answered {
            return self.silent(shared.dialer.options().timeout);
        }
        let reachable = shared.dialer.reachable(address);
        let advice = match error.kind() {
            _ if is_silent_in_tls => "check that the port speaks TLS, and the process".to_owned(),
            ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset => {
                "check that the port speaks TLS, and that it is not at maxclients".to_owned()
            }
            _ if self.has_answered => "it answered earlier".to_owned(),
            _ if reachable != address => format!("check --map, which leads to {reachable}"),
            _ if !shared.dialer.is_seed(address) => format!(
                "if that announced address is behind NAT, Docker or a tunnel, add --map {}",
                self.likely_mapping()
            ),
            ErrorKind::ConnectionRefused => {
                "check the address, and that the server is running".to_owned()
            }
            ErrorKind::TimedOut => "check the address, and any firewall".to_owned(),
            _ => "check the address".to_owned(),
        };
        let cause = error.to_string();
        let cause = cause.split(" (os error").next().unwrap_or_default();
        failure(NodeState::Unreachable, format!("cannot connect to {address} ({cause}); {advice}"))
    }

    pub fn failed(self, error: &LinkError) -> Failure {
        let (state, what) = match error {
            LinkError::Refused(refusal) => self.refused(refusal),
            LinkError::Broken(error) => self.broken(error),
            LinkError::Gate(refusal) => (NodeState::Denied, format!("was not asked ({refusal})")),
        };
        failure(state, format!("{} {what}", self.address))
    }

    pub fn silent(self, waited: Duration) -> Failure {
        let (address, waited) = (self.address, text::duration(waited.as_secs_f64()));
        let detail = if self.has_answered {
            format!("{address} has not answered for {waited}")
        } else {
            format!(
                "{address} accepted the connection but has not answered for {waited}; it is \
                 frozen, paused or not Redis, so check the port and the process"
            )
        };
        failure(NodeState::Hanging, detail)
    }

    fn broken(self, error: &RedisError) -> (NodeState, String) {
        let (state, what) = match self.shared.dialer.options().tls {
            _ if self.has_answered => (NodeState::Unreachable, "closed the connection"),
            _ if !error.is_io_error() => {
                (NodeState::NotRedis, "answered, but not as Redis does; check the port, and --tls")
            }
            // In TLS 1.3 a client learns that its certificate was refused only when it reads.
            Some(_) => (
                NodeState::Unreachable,
                "closed the connection after the TLS handshake; it may want a client \
                 certificate that its CA has signed, so check --cert and --key",
            ),
            None => (
                NodeState::Unreachable,
                "closed the connection without answering; check the port, and whether it needs \
                 --tls",
            ),
        };
        (state, what.to_owned())
    }

    fn refused(self, refusal: &ServerError) -> (NodeState, String) {
        let options = self.shared.dialer.options();
        let is_seed = self.shared.dialer.is_seed(self.address);
        let has_sentinel_login = options.sentinel.is_some();
        let has_password = !matches!(options.password, Password::None);
        let (state, what) = match refusal.code() {
            "BUSY" => (NodeState::Busy, "is blocked by a script and answers BUSY"),
            "LOADING" => (NodeState::Loading, "is loading its data"),
            _ if is_full(refusal) => {
                (NodeState::Full, "is at maxclients and refuses new connections")
            }
            "NOAUTH" | "WRONGPASS" => (
                NodeState::Denied,
                if is_seed && has_sentinel_login {
                    "refused the Sentinel's password; check it, and --sentinel-user"
                } else if !has_password {
                    "needs a password; give it with --askpass, -a or REDISCLI_AUTH"
                } else if self.shared.landscape().has_sentinel && !has_sentinel_login {
                    "refused the password that its Sentinel took; give its own with -a, and the \
                     Sentinel's with --sentinel-pass"
                } else {
                    "refused the password; check it, and --user"
                },
            ),
            "NOPERM" => (
                NodeState::Denied,
                "lets this user ask for too little; `rediag acl` prints the rule that it needs",
            ),
            "DENIED" => (
                NodeState::Denied,
                "is in protected mode; run rediag on its host, or give it a password",
            ),
            _ => return (NodeState::Denied, format!("refused us ({})", describe(refusal))),
        };
        (state, what.to_owned())
    }

    /// Goes by how the seed differs from the address that it announces.
    fn likely_mapping(self) -> String {
        let dialer = &self.shared.dialer;
        let guess = || {
            let (host, port) = address::split(self.address)?;
            let seed = dialer.reachable(dialer.options().seeds.first()?);
            let (seed_host, seed_port) = address::split(&seed)?;
            let announced = self.shared.landscape().seed_announces.clone();
            Some(match announced.as_deref().and_then(address::split) {
                _ if seed_host == host => format!("{}={seed_host}:PORT", self.address),
                Some(announced) if announced == (host, seed_port) => format!("{host}={seed_host}"),
                Some((_, announced_port)) if announced_port == seed_port && port != seed_port => {
                    format!("{}={}", self.address, address::join(seed_host, port))
                }
                _ => format!("{}={seed_host}:PORT", self.address),
            })
        };
        guess().unwrap_or_else(|| format!("{}=HOST:PORT", self.address))
    }
}

pub fn of_credentials(error: &io::Error) -> Failure {
    failure(NodeState::Denied, format!("{error}; run it by hand to see why"))
}

/// Whether the refusal is of this one command, and not a state that the node is in.
pub fn is_of_the_command(refusal: &ServerError) -> bool {
    matches!(refusal.code(), "NOPERM" | "ERR") && !is_full(refusal)
}

pub fn is_full(refusal: &ServerError) -> bool {
    refusal.details().is_some_and(|details| details.starts_with("max number of clients"))
}

fn failure(state: NodeState, detail: String) -> Failure {
    Failure { state, detail }
}

//! One connection to one node. It is the only way from here to the wire, and leads through the gate.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, RedisConnectionInfo, RedisError, ServerError, Value};

use crate::connect::Stream;
use crate::evidence::server::OwnTraffic;
use crate::gate::{Gate, Refusal};

#[derive(Debug, thiserror::Error)]
pub enum LinkError {
    /// The node answered with an error.
    #[error("{}", describe(.0))]
    Refused(ServerError),
    #[error(transparent)]
    Broken(#[from] RedisError),
    #[error(transparent)]
    Gate(#[from] Refusal),
}

/// What rediag has added to a node's counters, over all its connections to that node.
#[derive(Clone, Default)]
pub struct Ledger(Arc<Mutex<OwnTraffic>>);

#[derive(Clone)]
pub struct Link {
    connection: MultiplexedConnection,
    gate: Gate,
    ledger: Ledger,
}

impl Link {
    pub async fn over(stream: Stream, gate: Gate, ledger: Ledger) -> Result<Self, LinkError> {
        // So configured, the library sends nothing by itself and leaves time limits to us.
        let silent = RedisConnectionInfo::default().set_skip_set_lib_name();
        let patient = AsyncConnectionConfig::new().set_response_timeout(None);
        let (connection, driver) =
            MultiplexedConnection::new_with_config(&silent, stream, patient).await?;
        tokio::spawn(driver);
        ledger.add("total_connections_received", 1);
        Ok(Self { connection, gate, ledger })
    }

    pub async fn ask(&self, words: &[&str]) -> Result<Value, LinkError> {
        let name = self.gate.pass(words)?;
        let mut command = redis::Cmd::new();
        command.arg(words);
        let reply = self.connection.clone().send_packed_command(&command).await?;
        self.ledger.enter(name, command.get_packed_command().len(), &reply);
        match reply {
            Value::ServerError(error) => Err(LinkError::Refused(error)),
            reply => Ok(reply),
        }
    }

    pub async fn ask_for_text(&self, words: &[&str]) -> Result<String, LinkError> {
        Ok(text(&self.ask(words).await?))
    }
}

impl Ledger {
    pub fn totals(&self) -> OwnTraffic {
        self.lock().clone()
    }

    pub fn has_calls(&self) -> bool {
        !self.lock().calls.is_empty()
    }

    /// True if the user may not even name the connection, so that we need not ask again.
    pub fn is_nameless(&self) -> bool {
        let own = self.lock();
        own.counters.contains_key("errorstat_NOPERM") && !own.calls.contains_key("client|setname")
    }

    pub fn add(&self, counter: &str, amount: u64) {
        *self.lock().counters.entry(counter.to_owned()).or_default() += amount;
    }

    fn enter(&self, command: &str, request_bytes: usize, reply: &Value) {
        self.add("total_net_input_bytes", request_bytes as u64);
        self.add("total_net_output_bytes", wire_size(reply) as u64);
        self.add("total_reads_processed", 1);
        // A refused command counts as an error, and not as a call.
        if let Value::ServerError(error) = reply {
            self.add("total_error_replies", 1);
            self.add(&format!("errorstat_{}", error.code()), 1);
        } else {
            self.add("total_commands_processed", 1);
            *self.lock().calls.entry(command.to_owned()).or_default() += 1;
        }
    }

    fn lock(&self) -> MutexGuard<'_, OwnTraffic> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub fn text(reply: &Value) -> String {
    match reply {
        Value::BulkString(bytes) => String::from_utf8_lossy(bytes).into_owned(),
        Value::SimpleString(text) => text.clone(),
        Value::Int(number) => number.to_string(),
        _ => String::new(),
    }
}

pub fn items(reply: &Value) -> &[Value] {
    reply.as_sequence().unwrap_or_default()
}

/// The server's words, short of where it would quote our arguments, which may be a password.
pub fn describe(error: &ServerError) -> String {
    let details = error.details().unwrap_or_default();
    let unquoted = details.split(", with args").next().unwrap_or_default();
    format!("{} {unquoted}", error.code())
}

fn wire_size(reply: &Value) -> usize {
    let header = |length: usize| length.checked_ilog10().unwrap_or(0) as usize + 4;
    match reply {
        Value::BulkString(bytes) => header(bytes.len()) + bytes.len() + 2,
        Value::Array(items) => header(items.len()) + items.iter().map(wire_size).sum::<usize>(),
        Value::Int(number) => header(number.unsigned_abs() as usize),
        Value::SimpleString(text) => text.len() + 3,
        Value::ServerError(error) => describe(error).len() + 3,
        _ => "+OK\r\n".len(),
    }
}

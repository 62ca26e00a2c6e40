//! One connection to one node. It is the only way from here to the wire, and leads through the gate.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use encoding_rs::UTF_8;
use itertools::Itertools;
use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, RedisConnectionInfo, RedisError, ServerError, Value};
use tokio::sync::OwnedMutexGuard;
use tokio::task::JoinSet;

use super::stopwatch::Pulse;
use super::writes_first::{Wait, WritesFirst};
use crate::base::connect::Stream;
use crate::evidence::server::OwnTraffic;
use crate::sources::gate::{Gate, Refusal};

/// Each of these counts as a hit or a miss.
const LOOKUPS: &str = "type pttl strlen getrange hscan llen hlen scard zcard xlen xpending \
    xinfo|groups xinfo|consumers object|idletime object|freq hexists zcount";
/// An empty one of these does not exist, so a length of 0 is a miss. So is a count, mostly.
const LENGTHS: [&str; 5] = ["llen", "hlen", "scard", "zcard", "zcount"];
/// The server reads this much at a time.
const BYTES_PER_READ: usize = 16_384;

/// A command whose arguments may be any bytes.
pub type Words = Vec<Vec<u8>>;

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
    pulse: Pulse,
    wait: Wait,
    turn: Arc<tokio::sync::Mutex<()>>,
    /// Left to itself, the library would keep the socket until every reply had come.
    _driver: Arc<JoinSet<()>>,
}

/// The open link to each node, by its name. Clones share one list.
#[derive(Clone, Default)]
pub struct Links(Arc<Mutex<HashMap<String, Option<Link>>>>);

impl Link {
    pub async fn over(
        stream: Stream,
        gate: Gate,
        ledger: Ledger,
        pulse: Pulse,
    ) -> Result<Self, LinkError> {
        // So configured, the library sends nothing by itself and leaves time limits to us.
        let silent = RedisConnectionInfo::default().set_skip_set_lib_name();
        let patient = AsyncConnectionConfig::new().set_response_timeout(None);
        let stream = WritesFirst::new(stream);
        let wait = stream.wait.clone();
        let (connection, driver) =
            MultiplexedConnection::new_with_config(&silent, stream, patient).await?;
        pulse.beat();
        ledger.add("total_connections_received", 1);
        let _driver = Arc::new(JoinSet::from_iter([driver]));
        Ok(Self { connection, gate, ledger, pulse, wait, turn: Arc::default(), _driver })
    }

    pub async fn ask(&self, words: &[&str]) -> Result<Value, LinkError> {
        let name = self.gate.pass(words)?;
        let mut command = redis::Cmd::new();
        command.arg(words);
        let reply = self.connection.clone().send_packed_command(&command).await?;
        self.pulse.beat();
        self.ledger.enter_request(command.get_packed_command().len());
        self.ledger.enter_replies(name, std::slice::from_ref(&reply));
        match reply {
            Value::ServerError(error) => Err(LinkError::Refused(error)),
            reply => Ok(reply),
        }
    }

    pub async fn ask_for_text(&self, words: &[&str]) -> Result<String, LinkError> {
        Ok(text(&self.ask(words).await?))
    }

    /// Sends the commands in one write, and returns their replies, refusals included, with the
    /// time that the node and the network took. Once sent they are accounted for, even if the caller
    /// stops waiting.
    pub async fn ask_all(
        &self,
        database: u32,
        mut commands: Vec<Words>,
    ) -> Result<(Vec<Value>, Duration), LinkError> {
        let select = |number: u32| vec![b"SELECT".to_vec(), number.to_string().into_bytes()];
        if database != 0 {
            commands = [vec![select(database)], commands, vec![select(0)]].concat();
        }
        let (link, turn) = (self.clone(), self.turn().await);
        let exchange = tokio::spawn(async move {
            let _turn = turn;
            link.exchange(&commands).await
        });
        let (mut replies, took) =
            exchange.await.map_err(|error| RedisError::from(std::io::Error::from(error)))??;
        if database != 0 {
            replies.pop();
            if let Value::ServerError(error) = replies.remove(0) {
                return Err(LinkError::Refused(error));
            }
        }
        Ok((replies, took))
    }

    /// While this is held, [`Self::ask_all`] waits.
    pub async fn turn(&self) -> OwnedMutexGuard<()> {
        self.turn.clone().lock_owned().await
    }

    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    async fn exchange(&self, commands: &[Words]) -> Result<(Vec<Value>, Duration), LinkError> {
        let names: Vec<_> = commands.iter().map(|words| self.gate.check(words)).try_collect()?;
        let mut pipeline = redis::Pipeline::with_capacity(commands.len());
        for words in commands {
            pipeline.add_command(redis::Cmd::new()).arg(words);
        }
        let runs = names.chunk_by(PartialEq::eq);
        runs.clone().for_each(|run| self.gate.count(run[0], run.len() as u64));
        let (mut connection, started) = (self.connection.clone(), Instant::now());
        let replies = connection.send_packed_commands(&pipeline, 0, commands.len()).await?;
        let round_trip = started.elapsed();
        let request_bytes = commands.iter().map(|words| request_size(words)).sum();
        self.ledger.enter_request(request_bytes);
        let mut rest = &replies[..];
        for run in runs {
            self.ledger.enter_replies(run[0], rest.split_off(..run.len()).unwrap_or_default());
        }
        // The node begins to answer when it has worked through its first read.
        let took = self.wait.last() * request_bytes.div_ceil(BYTES_PER_READ) as u32;
        Ok((replies, took.min(round_trip)))
    }
}

impl Links {
    pub fn get(&self, address: &str) -> Option<Link> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).get(address).cloned().flatten()
    }

    pub fn set(&self, address: &str, link: Option<Link>) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(address.to_owned(), link);
    }
}

impl Ledger {
    pub fn totals(&self) -> OwnTraffic {
        self.lock().clone()
    }

    pub fn add(&self, counter: &str, amount: u64) {
        *self.lock().counters.entry(counter.to_owned()).or_default() += amount;
    }

    fn enter_request(&self, request_bytes: usize) {
        self.add("total_net_input_bytes", request_bytes as u64);
        self.add("total_reads_processed", request_bytes.div_ceil(BYTES_PER_READ) as u64);
    }

    fn enter_replies(&self, command: &str, replies: &[Value]) {
        self.add("total_net_output_bytes", replies.iter().map(wire_size).sum::<usize>() as u64);
        let (mut calls, mut misses) = (0, 0);
        let is_length = LENGTHS.contains(&command);
        for reply in replies {
            // A refused command counts as an error, and not as a call.
            if let Value::ServerError(error) = reply {
                self.add("total_error_replies", 1);
                self.add(&format!("errorstat_{}", error.code()), 1);
                *self.lock().refused.entry(command.to_owned()).or_default() += 1;
                continue;
            }
            calls += 1;
            misses += u64::from(match reply {
                Value::Nil | Value::Int(-2) => true,
                Value::Int(0) => is_length,
                reply => matches!(reply, Value::SimpleString(kind) if kind == "none"),
            });
        }
        if calls == 0 {
            return;
        }
        if LOOKUPS.split(' ').any(|lookup| lookup == command) {
            self.add("keyspace_misses", misses);
            self.add("keyspace_hits", calls - misses);
        }
        self.add("total_commands_processed", calls);
        *self.lock().calls.entry(command.to_owned()).or_default() += calls;
    }

    fn lock(&self) -> MutexGuard<'_, OwnTraffic> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub fn text(reply: &Value) -> String {
    match reply {
        Value::BulkString(bytes) => UTF_8.decode_without_bom_handling(bytes).0.into_owned(),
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

fn header(length: usize) -> usize {
    length.checked_ilog10().unwrap_or(0) as usize + 4
}

fn request_size(words: &[Vec<u8>]) -> usize {
    header(words.len()) + words.iter().map(|it| header(it.len()) + it.len() + 2).sum::<usize>()
}

fn wire_size(reply: &Value) -> usize {
    match reply {
        Value::BulkString(bytes) => header(bytes.len()) + bytes.len() + 2,
        Value::Array(items) => header(items.len()) + items.iter().map(wire_size).sum::<usize>(),
        Value::Int(number) => header(number.unsigned_abs() as usize) + usize::from(*number < 0),
        Value::SimpleString(text) => text.len() + 3,
        Value::ServerError(error) => describe(error).len() + 3,
        _ => "+OK\r\n".len(),
    }
}

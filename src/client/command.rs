//! Commands, and their form on the wire.

use std::fmt;
use std::ops::Range;
use std::sync::LazyLock;
use std::time::Duration;

use super::error::{Error, ErrorKind};
use super::frame::{Header, header};

/// These change a connection's state or its count of replies, or hold it up, and all callers
/// share one connection per node.
const NEED_THEIR_OWN_CONNECTION: &str = "ASKING AUTH BLMOVE BLMPOP BLPOP BRPOP BRPOPLPUSH BZMPOP \
    BZPOPMAX BZPOPMIN CLIENT DISCARD EXEC HELLO MONITOR MULTI PSUBSCRIBE PSYNC PUNSUBSCRIBE QUIT \
    READONLY READWRITE REPLCONF RESET SELECT SSUBSCRIBE SUBSCRIBE SUNSUBSCRIBE SYNC UNSUBSCRIBE \
    UNWATCH WAIT WAITAOF WATCH";

static UNSHAREABLE: LazyLock<Vec<&str>> =
    LazyLock::new(|| NEED_THEIR_OWN_CONNECTION.split_whitespace().collect());

/// One command, for [`Client::run`](super::Client::run) or
/// [`Client::pipeline`](super::Client::pipeline).
///
/// ```
/// use rediag::client::Command;
/// let count = Command::new("HINCRBY").key("visits").arg("home").arg("1");
/// let read = Command::new("HGETALL").key("visits").repeatable();
/// ```
#[derive(Clone)]
pub struct Command {
    /// Each word as a bulk string, the name first.
    words: Vec<u8>,
    word_count: usize,
    name: Range<usize>,
    keys: Vec<Range<usize>>,
    repeatable: bool,
    problem: Option<&'static str>,
}

impl Command {
    /// A command with no arguments yet. It is taken for a write unless [`Self::repeatable`] says
    /// otherwise.
    pub fn new(name: &str) -> Self {
        let mut command = Self::unchecked(name);
        if UNSHAREABLE.iter().any(|listed| listed.eq_ignore_ascii_case(name)) {
            command.problem = Some("needs a connection of its own, and this client shares them");
        }
        command
    }

    /// `GET key`
    pub fn get(key: impl AsRef<[u8]>) -> Self {
        Self::unchecked("GET").key(key).repeatable()
    }

    /// `SET key value`
    pub fn set(key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Self {
        Self::unchecked("SET").key(key).arg(value)
    }

    /// `PSETEX key milliseconds value`. The time to live is rounded up to a whole millisecond.
    pub fn set_expiring(key: impl AsRef<[u8]>, value: impl AsRef<[u8]>, ttl: Duration) -> Self {
        let milliseconds = ttl.as_nanos().div_ceil(1_000_000);
        Self::unchecked("PSETEX").key(key).arg(itoa::Buffer::new().format(milliseconds)).arg(value)
    }

    /// `UNLINK key`
    pub fn delete(key: impl AsRef<[u8]>) -> Self {
        Self::unchecked("UNLINK").key(key)
    }

    /// Appends a key. The first key decides which node gets the command; with none, any primary
    /// does.
    #[must_use]
    pub fn key(mut self, key: impl AsRef<[u8]>) -> Self {
        let place = self.push(key.as_ref());
        self.keys.push(place);
        self
    }

    /// Appends an argument that is not a key.
    #[must_use]
    pub fn arg(mut self, argument: impl AsRef<[u8]>) -> Self {
        let argument = argument.as_ref();
        let is_stream_read = ["XREAD", "XREADGROUP"]
            .iter()
            .any(|read| read.as_bytes().eq_ignore_ascii_case(self.name()));
        if is_stream_read && self.keys.is_empty() && argument.eq_ignore_ascii_case(b"BLOCK") {
            self.problem = Some("with BLOCK would hold up a connection that all callers share");
        }
        self.push(argument);
        self
    }

    /// Says that running the command twice does no harm, as with any read. It is then sent again
    /// if its connection breaks before the reply arrives.
    #[must_use]
    pub fn repeatable(mut self) -> Self {
        self.repeatable = true;
        self
    }

    /// For the client's own use of the commands that callers may not send.
    pub(super) fn unchecked(name: &str) -> Self {
        let mut command = Self {
            words: Vec::with_capacity(96),
            word_count: 0,
            name: 0..0,
            keys: Vec::new(),
            repeatable: false,
            problem: None,
        };
        command.name = command.push(name.as_bytes());
        command
    }

    pub(super) fn check(&self) -> Result<(), Error> {
        self.problem.map_or(Ok(()), |problem| {
            Err(Error::new(
                ErrorKind::Invalid,
                format_args!("{} {problem}", self.name().escape_ascii()),
            ))
        })
    }

    pub(super) fn keys(&self) -> impl Iterator<Item = &[u8]> {
        self.keys.iter().map(|place| &self.words[place.clone()])
    }

    pub(super) fn is_repeatable(&self) -> bool {
        self.repeatable
    }

    /// Whether it runs the caller's own code, which can answer with any error that it likes.
    pub(super) fn is_script(&self) -> bool {
        const SCRIPTS: [&str; 6] =
            ["EVAL", "EVALSHA", "FCALL", "EVAL_RO", "EVALSHA_RO", "FCALL_RO"];
        SCRIPTS.iter().any(|name| name.as_bytes().eq_ignore_ascii_case(self.name()))
    }

    fn name(&self) -> &[u8] {
        &self.words[self.name.clone()]
    }

    fn push(&mut self, word: &[u8]) -> Range<usize> {
        put_word(&mut self.words, word);
        self.word_count += 1;
        let end = self.words.len() - 2;
        end - word.len()..end
    }
}

/// Only the name, because the arguments are values.
impl fmt::Debug for Command {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "Command({}, ..)", self.name().escape_ascii())
    }
}

/// Commands that go to one node in one write.
#[derive(Default)]
pub struct Batch {
    pub(super) bytes: Vec<u8>,
    pub(super) count: usize,
}

impl Batch {
    pub fn push(&mut self, command: &Command) {
        put_length(&mut self.bytes, b'*', command.word_count);
        self.bytes.extend_from_slice(&command.words);
        self.count += 1;
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    pub fn commands(&self) -> Commands<'_> {
        Commands(&self.bytes)
    }

    #[inline(always)]
    pub(super) fn push_get(&mut self, key: &[u8]) {
        self.bytes.reserve(key.len() + 40);
        self.bytes.extend_from_slice(b"*2\r\n$3\r\nGET\r\n");
        put_word(&mut self.bytes, key);
        self.count += 1;
    }

    pub fn push_mget<'a>(&mut self, keys: impl ExactSizeIterator<Item = &'a [u8]>) {
        put_length(&mut self.bytes, b'*', keys.len() + 1);
        put_word(&mut self.bytes, b"MGET");
        keys.for_each(|key| put_word(&mut self.bytes, key));
        self.count += 1;
    }
}

/// Reads a batch back, for whoever must know what is in it.
pub struct Commands<'a>(&'a [u8]);

impl<'a> Commands<'a> {
    /// Replaces `words` with those of the next command, and says whether there was one.
    pub fn next_into(&mut self, words: &mut Vec<&'a [u8]>) -> bool {
        words.clear();
        while let Ok(Some((header, length))) = header(self.0) {
            self.0 = match header {
                Header::Bulk(size) => {
                    words.push(&self.0[length..length + size]);
                    &self.0[length + size + 2..]
                }
                _ if words.is_empty() => &self.0[length..],
                _ => break,
            };
        }
        !words.is_empty()
    }
}

impl From<&Command> for Batch {
    fn from(command: &Command) -> Self {
        let mut batch = Self::default();
        batch.push(command);
        batch
    }
}

#[inline(always)]
fn put_word(bytes: &mut Vec<u8>, word: &[u8]) {
    put_length(bytes, b'$', word.len());
    bytes.extend_from_slice(word);
    bytes.extend_from_slice(b"\r\n");
}

/// Most keys are under 100 bytes, and a copy of a fixed size needs no call.
#[inline(always)]
fn put_length(bytes: &mut Vec<u8>, marker: u8, length: usize) {
    let digit = |value: usize| b'0' + value as u8;
    match length {
        0..10 => bytes.extend_from_slice(&[marker, digit(length), b'\r', b'\n']),
        10..100 => {
            bytes.extend_from_slice(&[
                marker,
                digit(length / 10),
                digit(length % 10),
                b'\r',
                b'\n',
            ]);
        }
        _ => {
            bytes.push(marker);
            bytes.extend_from_slice(itoa::Buffer::new().format(length).as_bytes());
            bytes.extend_from_slice(b"\r\n");
        }
    }
}

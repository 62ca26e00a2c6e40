//! What the clients and the servers say when something fails, in the words of their sources.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};

use crate::evidence::logs::ErrorKind::{self, *};
use Context::{Anywhere, NearClient, NearMention};
use Meaning::{Address, Client, Error, Mention};

/// How much must show that an error is about Redis, and not about a database or an HTTP call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Context {
    #[default]
    Anywhere,
    NearMention,
    NearClient,
}

#[derive(Clone, Copy)]
pub enum Meaning {
    Error(ErrorKind, Context),
    Client(&'static str),
    Mention,
    /// The node's address follows. It follows many errors too.
    Address,
}

/// This wraps the others, so its name is given only when theirs is not.
pub const SPRING: &str = "Spring Data Redis";

#[rustfmt::skip]
const PHRASES: &[(Meaning, &[&str])] = &[
    (Client("Jedis"), &["redis.clients.jedis.exceptions", "JedisConnectionException",
        "JedisException", "JedisDataException", "JedisCluster"]),
    (Client("Lettuce"), &["io.lettuce.core", "i.l.c", "com.lambdaworks.redis", "ConnectionWatchdog",
        "RedisCommandTimeoutException"]),
    (Client("Redisson"), &["org.redisson", "o.redisson"]),
    (Client("redis-py"), &["redis.exceptions."]),
    (Client("go-redis"), &["go-redis"]),
    (Client(SPRING), &["org.springframework.data.redis", "RedisConnectionFailureException"]),
    (Mention, &["redis", "Redis", "REDIS", "valkey", "Valkey"]),
    (Address, &["connect to ", "connecting to ", "reading from ", "Redis node: ", "addr=redis://",
        "addr=rediss://", " R:", "dial tcp ", "read tcp ", "write tcp "]),

    // The servers' replies. redis-py leaves out their first word.
    (Error(OutOfMemory, Anywhere), &["command not allowed when used memory"]),
    (Error(FailedSave, Anywhere), &["is configured to save RDB snapshots", "MISCONF Errors writing",
        "is configured to persist data to AOF"]),
    (Error(BusyScript, Anywhere), &["is busy running a script", "is busy running a module"]),
    (Error(MaxClients, Anywhere), &["max number of clients reached",
        "max number of clients + cluster"]),
    (Error(Loading, Anywhere), &["is loading the dataset in memory"]),
    (Error(ReadOnly, Anywhere), &["t write against a read only"]),
    (Error(ClusterDown, Anywhere), &["CLUSTERDOWN ", "Hash slot not served",
        "Link with MASTER is down"]),
    (Error(Denied, Anywhere), &["NOAUTH ", "NOPERM ", "invalid username-password pair"]),
    (Error(CrossSlot, Anywhere), &["t hash to the same slot"]),
    (Error(Redirected, NearMention), &[": MOVED ", "\"MOVED "]),

    // The JDK and commons-pool2, under any of the Java clients.
    (Error(PoolWait, NearClient), &["Timeout waiting for idle object", "Pool exhausted"]),
    (Error(ConnectFailed, NearClient), &["Connection refused", "onnect timed out",
        "No route to host", "UnknownHostException", "ConnectTimeoutException"]),
    (Error(Timeout, NearClient), &["Read timed out"]),
    (Error(ConnectionLost, NearClient), &["Connection reset", "Broken pipe"]),

    // Jedis.
    (Error(PoolWait, Anywhere), &["resource since the pool is exhausted"]),
    (Error(NoConnection, Anywhere), &["Could not get a resource from the pool"]),
    (Error(ConnectFailed, NearClient), &["Failed to connect to ", "Failed connecting to host ",
        "Failed to create socket"]),
    (Error(ConnectFailed, Anywhere), &["No reachable node in cluster", "All sentinels down",
        "Could not initialize cluster slots cache"]),
    (Error(ConnectionLost, NearClient), &["Unexpected end of stream",
        "server has closed the connection", "read from a broken connection"]),
    (Error(GaveUp, Anywhere), &["No more cluster attempts left", "Too many Cluster redirections",
        "Cluster retry deadline exceeded"]),
    (Error(CrossSlot, Anywhere), &["Keys must belong to same hashslot",
        "because keys have different slots"]),

    // Lettuce.
    (Error(Timeout, NearClient), &["Command timed out"]),
    (Error(ConnectFailed, NearClient), &["Unable to connect to ", "Cannot reconnect to ",
        "Connection initialization timed out", "Unable to establish a connection"]),
    (Error(ConnectionLost, NearClient), &["Connection disconnected", "Currently not connected",
        "Connection closed prematurely"]),
    (Error(ConnectionLost, Anywhere), &["Reconnecting, last destination was "]),
    (Error(QueueFull, NearClient), &["Request queue size exceeded", "Command buffer size exceeded",
        "Internal stack size exceeded"]),

    // Spring Data Redis.
    (Error(Timeout, Anywhere), &["Redis command timed out"]),
    (Error(ConnectFailed, Anywhere), &["Unable to connect to Redis"]),
    (Error(NoConnection, Anywhere), &["Cannot get Jedis connection"]),
    (Error(GaveUp, Anywhere), &["Cannot follow Cluster Redirects"]),

    // Redisson.
    (Error(Timeout, Anywhere), &["Redis server response timeout"]),
    (Error(Timeout, NearClient), &["Command execution timeout"]),
    (Error(PoolWait, NearClient), &["Unable to acquire connection!"]),
    (Error(BlockedEventLoop, Anywhere), &["t been written into connection!",
        "t be invoked from async/rx/reactive listeners"]),
    (Error(ConnectionLost, NearClient), &["Unable to write command into connection",
        "Channel has been closed!"]),
    (Error(ClusterDown, NearClient), &["t been discovered yet", "Not all slots covered"]),
    (Error(ConnectFailed, NearClient), &["t connect to servers!"]),

    // redis-py.
    (Error(PoolWait, NearClient), &["Error: Too many connections", "Error: No connection available"]),
    (Error(ConnectFailed, Anywhere), &["Error 111 connecting to ", "Error 110 connecting to ",
        "Error 113 connecting to ", "Error -2 connecting to ", "Error -3 connecting to ",
        "Error 61 connecting to ", "Redis Cluster cannot be connected"]),
    (Error(ConnectFailed, NearMention), &["Timeout connecting to server"]),
    (Error(Timeout, NearMention), &["Timeout reading from ", "Timeout writing to socket"]),
    (Error(ConnectionLost, NearMention), &["Connection closed by server",
        "Error while reading from ", "while writing to socket"]),
    (Error(ClusterDown, NearClient), &["ClusterDownError", "not covered by the cluster",
        "No master found for"]),
    (Error(Redirected, NearClient), &["MovedError"]),
    (Error(GaveUp, NearClient), &["TTL exhausted"]),
    (Error(Denied, NearClient), &["AuthenticationError", "NoPermissionError"]),

    // go-redis, which passes on the errors of Go's `net`.
    (Error(PoolWait, Anywhere), &["redis: connection pool timeout",
        "redis: connection pool exhausted"]),
    (Error(ConnectFailed, Anywhere), &["redis: connection pool: failed to dial",
        "redis: all sentinels specified"]),
    (Error(ConnectFailed, NearMention), &["connect: connection refused", "connect: no route to host",
        ": no such host"]),
    (Error(Timeout, NearMention), &[": i/o timeout"]),
    (Error(ConnectionLost, NearMention), &[": connection reset by peer", "write: broken pipe"]),
    (Error(ClusterDown, Anywhere), &["redis: cluster has no nodes"]),
];

static SEARCH: LazyLock<(AhoCorasick, Vec<Meaning>)> = LazyLock::new(|| {
    let each = |&(meaning, phrases): &(Meaning, &'static [&str])| {
        phrases.iter().map(move |phrase| (phrase, meaning))
    };
    let (phrases, meanings): (Vec<&&str>, _) = PHRASES.iter().flat_map(each).unzip();
    let mut builder = AhoCorasick::builder();
    builder.match_kind(MatchKind::Standard).kind(Some(AhoCorasickKind::DFA)).prefilter(false);
    (builder.build(phrases).expect("the phrases are few"), meanings)
});

/// The meaning of each phrase in the line, with the phrase and the text after it.
pub fn in_line(line: &str) -> impl Iterator<Item = (Meaning, &str, &str)> {
    let (search, meanings) = &*SEARCH;
    let found = search.find_overlapping_iter(line);
    found.map(|it| (meanings[it.pattern().as_usize()], &line[it.range()], &line[it.end()..]))
}

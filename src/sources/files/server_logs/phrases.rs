//! What the messages of Redis 2.8 to 8, of Valkey and of Sentinel mean.
//!
//! A phrase begins where its message does, if the message has no word before it that differs
//! between versions. Only such phrases are known in a line that has lost its header.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, Anchored, Input, MatchKind, StartKind};

use crate::evidence::server_logs::{Event as E, Reason as R};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Meaning {
    /// With no reason here, the line's own error gives it.
    Is(E, Option<R>),
    /// The same, and the other party is named after the phrase.
    About(E, Option<R>),
    /// It says why the event that follows it happened, or a child says why it failed.
    Because(E, Option<R>),
    Version,
    Port,
    Connecting,
    AsksToSync,
    Resumes,
    SyncBegins,
    /// It has a line of CLIENT LIST.
    Dropped(Option<R>),
    SwitchesPrimary,
    ShutdownBegins(R),
    ShutdownFails,
}

use Meaning::*;

#[rustfmt::skip]
const PHRASES: &[(Meaning, &[&str])] = &[
    (Is(E::Started, None), &["oO0OoO0OoO0Oo ", "Server started, Redis version "]),
    (Version, &["Redis version=", "Valkey version=", "KeyDB version="]),
    (Port, &["Running mode="]),
    (Is(E::Ready, None), &["Ready to accept connections", "The server is now ready to accept connections"]),
    (ShutdownBegins(R::Signal), &["Received SIGTERM scheduling", "Received SIGINT scheduling", "Received SIGTERM, scheduling"]),
    (ShutdownBegins(R::Command), &["User requested shutdown..."]),
    (ShutdownFails, &["Error trying to save the DB, can't exit", "Errors trying to shut down the server", "Shutdown manually aborted"]),
    (Is(E::Stopped, None), &[" is now ready to exit, bye bye"]),
    (Is(E::Stopped, Some(R::Signal)), &["Received shutdown signal during loading", "You insist... exiting now"]),
    (Is(E::Crashed, None), &[" crashed by signal: "]),
    (Is(E::Crashed, Some(R::NoMemory)), &["Out Of Memory allocating "]),
    (Is(E::Crashed, Some(R::Assertion)), &["ASSERTION FAILED ===", "Guru Meditation: "]),
    (Is(E::Exited, Some(R::BadAof)), &["Bad file format reading the append only file", "Unexpected end of file reading the append only file", ", AOF loading aborted"]),
    (Is(E::Exited, Some(R::BadSnapshot)), &["Short read or OOM loading DB", "Wrong RDB checksum", "Terminating server after rdb file reading failure"]),
    (Because(E::Exited, Some(R::NewerFormat)), &["Can't handle RDB format version"]),
    (Because(E::Exited, Some(R::BadSnapshot)), &["Wrong signature trying to load DB"]),
    (Because(E::Exited, None), &["Could not create server TCP listening socket", "Fatal error: can't open the RDB file"]),
    (Is(E::Exited, None), &[
        "Fatal error loading the DB", "Failed listening on port ", "Can't recover from AOF write error", "Can't persist AOF for fsync error",
        "Can't open the append-only file", "Can't open or create append-only dir",
    ]),
    (Is(E::AofTruncated, None), &["!!! Truncating the AOF "]),
    (Is(E::OvercommitOff, None), &["WARNING overcommit_memory is set to 0", "WARNING Memory overcommit must be enabled"]),
    (Is(E::FewerClients, None), &["maxclients has been reduced to "]),
    (Is(E::AcceptFailed, None), &["Accepting client connection: "]),
    (Is(E::HttpRequest, None), &["Possible SECURITY ATTACK detected"]),

    (Is(E::Forked, None), &["Background saving started by pid", "Background append only file rewriting started by pid", "Background RDB transfer started by pid"]),
    (Is(E::SavedInForeground, None), &["DB saved on disk"]),
    (Is(E::Saved, None), &["Background saving terminated with success"]),
    (Because(E::SaveFailed, None), &[
        "Failed opening the RDB file", "failed opening the RDB file", "Failed opening the temp RDB file", "Failed opening .rdb for saving", "Write error saving DB on disk",
        "Write error while saving DB to the disk", "Error moving temp DB file",
    ]),
    (Is(E::SaveFailed, None), &["Background saving error", "Background saving terminated by signal ", "Can't save in background: fork"]),
    (Because(E::RewriteFailed, None), &["Write error writing append only file on disk", "Opening the temp file for AOF rewrite", "Error moving temp append only file"]),
    (Is(E::RewriteFailed, None), &["Background AOF rewrite terminated with error", "Background AOF rewrite terminated by signal ", "Can't rewrite append only file in background: fork"]),
    (Is(E::Rewritten, None), &["Background AOF rewrite finished successfully"]),
    (Is(E::AofWriteFailed, None), &["Error writing to the AOF file", "Short write while writing to the AOF file", "Fail to fsync the AOF file"]),
    (Is(E::AofWritable, None), &["AOF write error looks solved"]),
    (Is(E::SlowFsync, None), &["Asynchronous AOF fsync is taking too long"]),
    (Is(E::BusyScript, None), &["Slow script detected: still in execution after ", "Lua slow script detected: still in execution after "]),
    (Is(E::ScriptKilled, None), &["Script killed by user with ", "Lua script killed by user with "]),
    (Dropped(None), &["Client id=", "Client addr="]),
    (Dropped(Some(R::QueryBuffer)), &["Closing client that reached max query buffer length: "]),
    (Dropped(Some(R::ClientMemory)), &["Evicting client: id="]),

    (AsksToSync, &[" asks for synchronization", "Slave ask for synchronization"]),
    (Because(E::FullSyncGiven, Some(R::NoHistory)), &["Full resync requested by "]),
    (Because(E::FullSyncGiven, Some(R::OtherHistory)), &["Partial resynchronization not accepted: "]),
    (Because(E::FullSyncGiven, Some(R::Backlog)), &["Unable to partial resync with "]),
    (Resumes, &["Partial resynchronization request from "]),
    (SyncBegins, &["Starting BGSAVE for SYNC", "Waiting for end of BGSAVE for SYNC"]),
    (About(E::Synced, None), &["Synchronization with replica ", "Synchronization with slave ", "Streamed RDB transfer with replica ", "Streamed RDB transfer with slave "]),
    (About(E::ReplicaDropped, Some(R::Timeout)), &["Disconnecting timedout "]),
    (About(E::ReplicaLost, None), &["Connection with replica ", "Connection with slave "]),
    (Is(E::SyncFailed, None), &["Can't fork for replication", "BGSAVE for replication failed", "SYNC failed. BGSAVE child returned an error"]),
    (Connecting, &["Connecting to MASTER ", "Connecting to PRIMARY ", "Reconnecting to MASTER ", "Reconnecting to PRIMARY "]),
    (Is(E::FullSyncTaken, None), &["Full resync from master", "Full resync from primary", "PSYNC is not possible, initialize RDB channel"]),
    (Is(E::Synced, None), &[" sync: Finished with success", "Successful partial resynchronization with "]),
    (Is(E::SyncFailed, Some(R::Timeout)), &["Timeout receiving bulk data from "]),
    (Is(E::SyncFailed, Some(R::Closed)), &["I/O error trying to sync with ", "I/O error reading bulk count from ", "Main channel error while reading from ", "Provisional primary closed connection"]),
    (Is(E::SyncFailed, None), &[
        "Write error or short write writing to the DB dump file", "Opening the temp file needed for ", "Failed trying to rename the temp DB",
        "Failed trying to load the MASTER", "Failed trying to load the PRIMARY",
    ]),
    (Is(E::PrimaryLost, None), &["Connection with master lost", "Connection with primary lost"]),
    (Because(E::PrimaryLost, Some(R::Timeout)), &["MASTER timeout: no data nor PING", "PRIMARY timeout: no data nor PING"]),
    (Is(E::PrimaryUnreachable, Some(R::Timeout)), &["Timeout connecting to the MASTER", "Timeout connecting to the PRIMARY"]),
    (Is(E::PrimaryUnreachable, Some(R::Password)), &["Unable to AUTH to "]),
    (Is(E::PrimaryUnreachable, Some(R::NotReady)), &["Master is currently unable to PSYNC", "Primary is currently unable to PSYNC"]),
    (Is(E::PrimaryUnreachable, None), &[
        "Error condition on socket for SYNC", "Unable to connect to MASTER", "Unable to connect to PRIMARY", "Error reply to PING from ",
        "MASTER aborted replication with an error", "PRIMARY aborted replication with an error",
    ]),
    (About(E::BecameReplica, Some(R::Command)), &["REPLICAOF ", "SLAVE OF "]),
    (About(E::BecameReplica, None), &["Reconfiguring myself as a replica of "]),
    (Is(E::BecamePrimary, Some(R::Command)), &["MASTER MODE enabled", "PRIMARY MODE enabled"]),
    (Is(E::BecamePrimary, Some(R::Election)), &["Failover election won: "]),

    (About(E::NodeFailed, None), &["Marking node ", "FAIL message received from ", "+sdown slave ", "+sdown replica ", "+sdown sentinel "]),
    (About(E::NodeBack, None), &["Clear FAIL state for node ", "-sdown slave ", "-sdown replica ", "-sdown sentinel "]),
    (Is(E::ClusterDown, None), &["Cluster state changed: fail"]),
    (Is(E::ClusterUp, None), &["Cluster state changed: ok"]),
    (Is(E::Election, None), &["Starting a failover election for epoch"]),
    (Is(E::FailoverRequested, None), &[
        "Manual failover user request accepted", "Forced failover user request accepted", "Manual failover requested by ", "Taking over the master (user request",
        "Taking over the primary (user request", "Executing user requested FAILOVER", "FAILOVER requested to ",
    ]),
    (Is(E::FailoverBlocked, Some(R::StaleReplica)), &["Currently unable to failover: Disconnected from "]),
    (Is(E::FailoverBlocked, Some(R::NoVotes)), &["Currently unable to failover: Failover attempt expired"]),
    (About(E::FailoverBlocked, Some(R::NoVotes)), &["-failover-abort-not-elected "]),
    (About(E::FailoverBlocked, Some(R::NoReplica)), &["-failover-abort-no-good-slave "]),
    (About(E::FailoverBlocked, Some(R::Timeout)), &["-failover-abort-slave-timeout "]),
    (About(E::PrimaryDown, None), &["+sdown master ", "+sdown primary "]),
    (About(E::PrimaryAgreedDown, None), &["+odown master ", "+odown primary "]),
    (About(E::PrimaryBack, None), &["-sdown master ", "-sdown primary "]),
    (SwitchesPrimary, &["+switch-master "]),
    (Is(E::Tilt, None), &["+tilt #tilt mode entered"]),
];

/// The C library's words for errors, the servers' refusals, and the numbers of signals.
#[rustfmt::skip]
const ERRORS: &[(R, &[&str])] = &[
    // Whoever reaches a server with no password points its snapshot at such a place.
    (R::Intrusion, &["dir /etc)", "dir /etc/cron", "dir /var/spool/cron", "/.ssh)", "file authorized_keys ", "file crontab "]),
    (R::DiskFull, &["No space left", "uota exceeded", "File too large"]),
    (R::ReadOnlyDisk, &["Read-only file system"]),
    (R::NoPermission, &["Permission denied", "Operation not permitted"]),
    (R::BadPath, &["No such file", "Is a directory", "Resource busy", "resource busy"]),
    (R::DiskError, &["Input/output error", ": I/O error"]),
    (R::NoMemory, &["Cannot allocate memory", "Out of memory"]),
    (R::NoDescriptors, &["Too many open files", "No file descriptors available"]),
    (R::PortTaken, &["Address already in use", "Address in use"]),
    (R::Refused, &["Connection refused"]),
    (R::NoRoute, &["No route to host", "unreachable", "Name or service not known", "Name does not resolve"]),
    (R::Timeout, &["timed out"]),
    (R::Closed, &["Connection reset", "Broken pipe"]),
    (R::Password, &["NOAUTH", "WRONGPASS", "NOPERM"]),
    (R::NotReady, &["LOADING", "NOMASTERLINK"]),
    (R::Killed, &["by signal 9"]),
    (R::MemoryFault, &["by signal: 11", "by signal: 7", "by signal 11"]),
    (R::IllegalInstruction, &["by signal: 4"]),
];

struct Table<T> {
    automaton: AhoCorasick,
    values: Vec<T>,
}

static MEANINGS: LazyLock<Table<Meaning>> = LazyLock::new(|| Table::of(PHRASES));
static REASONS: LazyLock<Table<R>> = LazyLock::new(|| Table::of(ERRORS));

/// The meaning, and the text after the phrase.
pub fn meaning_of(message: &str, has_header: bool) -> Option<(Meaning, &str)> {
    let anchored = if has_header { Anchored::No } else { Anchored::Yes };
    let found = MEANINGS.automaton.find(Input::new(message).anchored(anchored))?;
    Some((MEANINGS.values[found.pattern()], &message[found.end()..]))
}

pub fn reason_in(message: &str) -> Option<R> {
    REASONS.automaton.find(message).map(|found| REASONS.values[found.pattern()])
}

impl<T: Copy> Table<T> {
    fn of(rows: &[(T, &[&str])]) -> Self {
        let (mut phrases, mut values) = (Vec::new(), Vec::new());
        for &(value, of_value) in rows {
            phrases.extend(of_value);
            values.resize(phrases.len(), value);
        }
        let automaton = AhoCorasick::builder()
            .kind(Some(AhoCorasickKind::DFA))
            .match_kind(MatchKind::LeftmostLongest)
            .start_kind(StartKind::Both)
            .build::<_, &&str>(phrases);
        Self { automaton: automaton.expect("the phrases are few"), values }
    }
}

use proptest::prelude::*;
use serde_json::json;

use super::series::{MOST_INTERVALS, Times};
use super::*;
use crate::base::seeded::seeded;
use crate::evidence::logs::ErrorKind::*;
use crate::evidence::logs::{ErrorKind, LogErrors, TimeGuess};
use crate::sources::files::tests::found_in;

const JEDIS_WAIT: &str = "\
2026-03-01 03:12:40.100 ERROR [rpc-1] c.s.Cache - failed: Could not get a resource from the pool
redis.clients.jedis.exceptions.JedisException: Could not get a resource from the pool
\tat redis.clients.util.Pool.getResource(Pool.java:51)
Caused by: java.util.NoSuchElementException: Timeout waiting for idle object
\tat org.apache.commons.pool2.impl.GenericObjectPool.borrowObject(GenericObjectPool.java:449)
\t... 9 more
";

const PYTHON_REFUSED: &str = r#"2026-03-01 03:12:41,000 ERROR cache read failed
Traceback (most recent call last):
  File "redis/connection.py", line 276, in connect
    raise TimeoutError("Timeout reading from socket")
ConnectionRefusedError: [Errno 111] Connection refused

During handling of the above exception, another exception occurred:

Traceback (most recent call last):
  File "app.py", line 3, in <module>
redis.exceptions.ConnectionError: Error 111 connecting to cache-1:7001. Connection refused.
"#;

const OTHER_SYSTEMS: &str = "\
2026-03-01 03:12:42.000 ERROR [redis-sync-1] c.s.Orders - query failed
java.sql.SQLException: Cannot get a connection, pool error Timeout waiting for idle object
\tat org.springframework.data.redis.cache.RedisCache.get(RedisCache.java:1)
Caused by: java.net.SocketTimeoutException: Read timed out
2026/03/01 03:12:43 dial tcp 10.0.0.9:5432: connect: connection refused
2026-03-01 03:12:44.000 INFO connected to Redis
";

fn errors(log: &str) -> Vec<LogErrors> {
    found_in(log.as_bytes()).log_errors.unwrap_or_default()
}

fn only_error(log: &str) -> (ErrorKind, String, String) {
    let [error] = &errors(log)[..] else { panic!("{log}: {:?}", errors(log)) };
    assert_eq!(error.count, 1, "{log}");
    (error.kind, error.library.clone().unwrap_or_default(), error.node.clone().unwrap_or_default())
}

#[test]
fn an_entry_counts_once_as_its_cause() {
    assert_eq!(only_error(JEDIS_WAIT), (PoolWait, "Jedis".into(), String::new()));
    assert_eq!(
        only_error(PYTHON_REFUSED),
        (ConnectFailed, "redis-py".into(), "cache-1:7001".into())
    );
}

/// Each kind, type and count.
fn types(log: &str) -> Vec<(ErrorKind, String, u64)> {
    errors(log).into_iter().map(|it| (it.kind, it.class.unwrap_or_default(), it.count)).collect()
}

#[test]
fn the_same_words_about_other_systems_are_not_laid_to_redis() {
    let expected =
        [(Other, "java.net.SocketTimeoutException".into(), 1), (Other, String::new(), 1)];
    assert_eq!(types(OTHER_SYSTEMS), expected);
}

#[test]
fn an_error_that_no_rule_knows_is_counted_once_by_its_type() {
    #[rustfmt::skip]
    let cases = [
        ("ERROR failed\nredis.clients.jedis.exceptions.JedisDataException: ERR SecretError\n\tat a.B.c(B.java:1)",
            Unrecognised, "redis.clients.jedis.exceptions.JedisDataException"),
        ("ReplyError: NOGROUP No such key 'secret'\n    at parseError (/app/parser.js:1:2) {\n  code: 'EPIPE'\n}",
            Unrecognised, "ReplyError (NOGROUP)"),
        ("Redis::CommandError (ERR syntax error):\n\tfrom /app/a.rb:1:in `BadError'",
            Unrecognised, "Redis::CommandError"),
        ("PHP Fatal error:  Uncaught Predis\\Response\\ServerException: ERR x\n#0 /a.php(3): OnError()",
            Unrecognised, "Predis\\Response\\ServerException"),
        ("fail: Shop.Cart[0]\n  could not save\n  StackExchange.Redis.RedisServerException: ERR x\n   at A.B()",
            Unrecognised, "StackExchange.Redis.RedisServerException"),
        ("2026/03/01 03:12:43 redis lpush failed: EOF", Unrecognised, ""),
        ("Traceback (most recent call last):\n  File \"a.py\", line 1\n    raise OtherError()\nKeyError: 'secret'",
            Other, "KeyError"),
        (r#"{"level":"error","msg":"for secret\norg.postgresql.util.PSQLException: x"}"#,
            Other, "org.postgresql.util.PSQLException"),
        ("Error: connect ECONNREFUSED 10.0.0.9:5432", Other, "Error (ECONNREFUSED)"),
        ("level=error msg=\"payment declined\"", Other, ""),
        ("WARN user:secret:PaymentException: no", Other, "PaymentException"),
        ("ERROR x\njava.lang.ClassCastException: java.lang.Long cannot be cast to java.util.List\n\tat a.B.c(B.java:1)",
            Other, "java.lang.ClassCastException"),
    ];
    for (entry, kind, class) in cases {
        assert_eq!(types(&format!("{entry}\n").repeat(3)), [(kind, class.into(), 3)], "{entry}");
    }
}

#[test]
fn a_log_without_errors_is_quiet_whatever_words_it_has() {
    let log = r#"2026-03-01 03:12:40 INFO registered GlobalExceptionHandler, which retries IOException
2026-03-01 03:12:40 INFO connected to Redis; level for netty is ERROR
2026-03-01 03:12:41 WARN the cache is cold
2026-03-01 03:12:42 GET /ERROR 200 err=<nil> MAX_ERROR=3 onError: retry
2026-03-01 03:12:43 batch done, failed: 0, error: none
2026-03-01 03:12:44 {"lastError":null,"HasError":false,"error":""}
"#;
    assert_eq!(found_in(log.as_bytes()).log_errors, Some(Vec::new()));
    assert_eq!(found_in(b"We failed to restart it.\n").log_errors, None);
}

#[test]
fn no_part_of_a_password_is_taken_for_a_node() {
    for password in
        ["48213?xyz", "48213,x", "48213;x", "48213\"x", "48213\\x", "48213/x", "48213 x"]
    {
        let line = format!(
            "RedisConnectionException: Unable to connect to redis://app:{password}@cache:7001"
        );
        let (_, _, node) = only_error(&line);
        assert_eq!(node, if password.contains(' ') { "" } else { "cache:7001" }, "{password}");
    }
}

#[test]
fn each_library_gives_its_kind_and_its_node() {
    #[rustfmt::skip]
    let cases = [
        ("redis.clients.jedis.exceptions.JedisConnectionException: Failed to connect to 10.0.0.1:7001.",
            ConnectFailed, "Jedis", "10.0.0.1:7001"),
        ("org.springframework.dao.QueryTimeoutException: Redis command timed out; nested exception is \
            io.lettuce.core.RedisCommandTimeoutException: Command timed out after 500 millisecond(s)",
            Timeout, "Lettuce", ""),
        ("WARN i.l.c.p.ConnectionWatchdog : Cannot reconnect to [cache-1/<unresolved>:7001]: \
            Connection refused: cache-1/10.0.0.1:7001", ConnectFailed, "Lettuce", "cache-1:7001"),
        ("io.lettuce.core.RedisConnectionException: Unable to connect to redis://me:secret@[fd00::1]:7001/2",
            ConnectFailed, "Lettuce", "[fd00::1]:7001"),
        ("org.redisson.client.RedisResponseTimeoutException: Redis server response timeout (3000 ms) \
            occured after 3 retry attempts. Check connection with Redis node: cache-1/10.0.0.1:7001 for \
            TCP packet drops. Command: (GET), params: [a->user:4242]", Timeout, "Redisson", "10.0.0.1:7001"),
        ("redis.exceptions.ReadOnlyError: You can't write against a read only replica.",
            ReadOnly, "redis-py", ""),
        (r#"{"level":"error","error":"redis: connection pool timeout","key":"a->user:4242"}"#,
            PoolWait, "go-redis", ""),
        ("get: read tcp 10.0.0.5:41234->10.0.0.1:6379: i/o timeout", Timeout, "", "10.0.0.1:6379"),
        ("redis get: dial tcp 10.0.0.1:7001: i/o timeout", ConnectFailed, "", "10.0.0.1:7001"),
        ("set failed: OOM command not allowed when used memory > 'maxmemory'.", OutOfMemory, "", ""),
        ("io.lettuce.core.RedisException: Connection to 10.0.0.1:7001 not allowed. This partition is not \
            known in the cluster view.", UnknownNode, "Lettuce", ""),
        ("io.lettuce.core.RedisException: Cannot determine a partition for slot 7.", ClusterDown, "Lettuce", ""),
        ("io.lettuce.core.RedisConnectionException: Cannot provide redisAddress using sentinel for masterId a",
            ClusterDown, "Lettuce", ""),
        ("io.lettuce.core.RedisException: Connection is closed", ConnectionLost, "Lettuce", ""),
        ("JedisConnectionException: Attempting to write to a broken connection.", ConnectionLost, "Jedis", ""),
        ("JedisConnectionException: Unknown reply: H", NotRedis, "Jedis", ""),
        ("org.redisson.client.RedisTimeoutException: Unable to acquire connection for subscription after 3 attempts.",
            SubscriptionsFull, "Redisson", ""),
        ("set: NOREPLICAS Not enough good replicas to write.", NoReplicas, "", ""),
        ("redis.exceptions.NoScriptError: No matching script. Please use EVAL.", NoScript, "redis-py", ""),
        ("redis.exceptions.InvalidResponse: Protocol Error: b'lue'", OutOfStep, "redis-py", ""),
        ("mget: TRYAGAIN Multiple keys request during rehashing of slot", SlotMoving, "", ""),
        ("ping: DENIED Redis is running in protected mode because protected mode is enabled",
            ProtectedMode, "", ""),
        ("redis get: context deadline exceeded", Timeout, "", ""),
        ("[ioredis] Unhandled error event: Error: connect ECONNREFUSED 10.0.0.1:7001",
            ConnectFailed, "ioredis", "10.0.0.1:7001"),
        ("Error: Command timed out\n    at Timeout._onTimeout (/app/node_modules/ioredis/built/Command.js:1:2)",
            Timeout, "ioredis", ""),
        ("SocketClosedUnexpectedlyError: Socket closed unexpectedly", ConnectionLost, "node-redis", ""),
        ("RedisClient::ReadTimeoutError (Waited 1.0 seconds (redis://cache:7001))", Timeout, "redis-rb", "cache:7001"),
        ("PHP Fatal error:  Uncaught RedisException: read error on connection to cache:7001 in /a.php:3",
            ReadFailed, "phpredis", "cache:7001"),
        ("Predis\\Connection\\ConnectionException: Connection refused [tcp://cache:7001]",
            ConnectFailed, "Predis", "cache:7001"),
        ("StackExchange.Redis.RedisTimeoutException: Timeout performing GET (5000ms), serverEndpoint: cache:7001, mc: 1",
            Timeout, "StackExchange.Redis", "cache:7001"),
        ("get: redigo: connection pool exhausted", PoolWait, "redigo", ""),
        ("redigo: unexpected response line (possible server error or unsupported concurrent read by application)",
            OutOfStep, "redigo", ""),
        ("ERROR cache: An error was signalled by the server - Moved: 7 10.0.0.1:7001", Redirected, "redis-rs", ""),
        ("ERROR redis: Connection refused (os error 111)", ConnectFailed, "", ""),
        ("ERROR redis: Timed out in bb8", PoolWait, "", ""),
        ("ClientClosedError: The client is closed", ClientClosed, "node-redis", ""),
        ("Error: Redis connection to cache:7001 failed - connect ECONNREFUSED", ConnectFailed, "node-redis", "cache:7001"),
        ("Error: Connection in subscriber mode, only subscriber commands may be used", Subscribed, "", ""),
        ("ReplyError: ERR unknown command 'CONFIG'", UnknownCommand, "", ""),
        ("redis.exceptions.ConnectionError: Error 99 connecting to cache:7001. Cannot assign requested address.",
            OutOfSockets, "redis-py", "cache:7001"),
        ("redis ping: tls: first record does not look like a TLS handshake", Tls, "", ""),
        ("Error: Missing lock for job 7. moveToFinished", LostJob, "BullMQ", ""),
        ("IMPORTANT! Eviction policy is allkeys-lru. It should be \"noeviction\"", EvictableJobs, "BullMQ", ""),
        ("[ERROR/MainProcess] consumer: Cannot connect to redis://cache:7001/0: Error 111 connecting to cache:7001.",
            ConnectFailed, "Celery", "cache:7001"),
        ("Worker w: Redis connection timeout, quitting...", Timeout, "RQ", ""),
        ("ERROR: Dequeue error: UNKNOWN: redis eval error: dial tcp 10.0.0.1:7001: i/o timeout",
            ConnectFailed, "asynq", "10.0.0.1:7001"),
        ("ERROR boom\n/gems/redis-client-0.22.2/lib/redis_client.rb:7:in 'call'", Unrecognised, "redis-rb", ""),
    ];
    for (line, kind, library, node) in cases {
        assert_eq!(only_error(line), (kind, library.into(), node.into()), "{line}");
    }
}

#[test]
fn a_records_trace_is_read_as_a_plain_one_is() {
    let (_, trace) = JEDIS_WAIT.split_once('\n').unwrap();
    let logback =
        json!({"message": "INFO is no level here", "level": "ERROR", "stack_trace": trace});
    let log4j = json!({"instant": {"epochSecond": 1_772_334_760}, "level": "ERROR", "message": "failed", "thrown": {
        "name": "java.lang.ClassCastException", "message": "java.lang.Long cannot be cast to [B",
        "extendedStackTrace": [{"class": "redis.clients.jedis.Connection", "method": "getBulkReply"}]}});
    let calm = json!({"msg": "ERROR handler added; failed: none yet", "level": "info"});
    let found = types(&format!("{logback}\n{calm}\n{log4j:#}\n{log4j:#}\n"));
    assert_eq!(found, [(OutOfStep, String::new(), 2), (PoolWait, String::new(), 1)]);
}

#[test]
fn a_level_in_a_prefix_serves_a_line_that_has_none() {
    let log = "W | ERROR | a | boom\nW | ERROR | a | \tat a.B.c(B.java:1)\nW | ERROR | a | \tat a.B.d(B.java:2)\n\
        W | ERROR | a | INFO fine\nW | INFO | a | ERROR again\n";
    assert_eq!(types(log), [(Other, String::new(), 2)]);
}

/// The days of the first and the last error, and what was guessed.
fn dated(dates: &[&str]) -> (String, Option<TimeGuess>) {
    let log: String = dates.iter().flat_map(|date| [date, " 09:00:00Z NOSCRIPT x\n"]).collect();
    let [errors] = &errors(&log)[..] else { panic!("{log}") };
    let days =
        <[Timestamp; 2]>::from(errors.span.unwrap()).map(|at| at.rfc3339()[5..10].to_owned());
    (days.join(" to "), errors.guess)
}

#[test]
fn a_later_date_settles_day_and_month_and_otherwise_the_guess_is_told() {
    assert_eq!(dated(&["12/03/2025", "13/03/2025"]), ("03-12 to 03-13".into(), None));
    assert_eq!(dated(&["03/12/2025", "03/13/2025"]), ("03-12 to 03-13".into(), None));
    let guess = Some(TimeGuess::DayAndMonth);
    assert_eq!(dated(&["04/03/2025", "05/03/2025"]), ("03-04 to 03-05".into(), guess));
    assert_eq!(dated(&["04.03.2025"]), ("03-04 to 03-04".into(), guess));
    let words = found_in(b"03/04/2025 09:00:00 NOSCRIPT x\n").time_guess.unwrap();
    assert!(words.contains("read as 2025-03-04 and not 2025-04-03, in UTC"), "{words}");
}

#[test]
fn what_is_skipped_is_told_with_its_lines() {
    let log = format!("{JEDIS_WAIT}some banner\n\nof two lines\n{OTHER_SYSTEMS}");
    assert_eq!(
        found_in(log.as_bytes()).skipped,
        ["skipped lines 7 to 9, with no time and no error"]
    );
    let ticket = "It is slow.\n```\nused_memory:1\nmaxmemory:2\n```\nAny ideas?\nThanks\n";
    assert_eq!(
        found_in(ticket.as_bytes()).skipped,
        ["skipped lines 1 and 6 to 7, of no known kind"]
    );
    let cut = "{\"level\":\"error\",\"msg\":\"a\"}\n{\"level\":\"error\",\"ms";
    assert_eq!(found_in(cut.as_bytes()).skipped, ["damaged JSON at line 2, read as plain text"]);
}

#[test]
fn a_clients_own_figures_are_sampled_from_the_whole_log_and_a_wrapped_message() {
    let timeout = |busy: usize| {
        format!(
            "RedisTimeoutException: Timeout awaiting response\n(5016ms elapsed), inst: 0, qu: 0, qs: 9,\n\
             WORKER: (Busy={busy},Free=1,Min=4,Max=9)\n"
        )
    };
    let [errors] = &errors(&(0..1000).map(timeout).collect::<String>())[..] else { panic!() };
    let busy = &errors.figures["busy_workers"];
    assert_eq!((errors.kind, errors.count, errors.figures["unanswered"][0]), (Timeout, 1000, 9.0));
    assert!(busy.len() <= 16 && busy[0] == 0.0 && busy[busy.len() - 1] > 800.0, "{busy:?}");
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn entries_in_any_order_are_each_counted(order in prop::collection::vec(0..3_usize, 0..20)) {
        let log: String = order.iter().map(|&at| [JEDIS_WAIT, PYTHON_REFUSED, OTHER_SYSTEMS][at]).collect();
        let errors = errors(&log);
        for (at, kind) in [PoolWait, ConnectFailed].into_iter().enumerate() {
            let counted: u64 = errors.iter().filter(|it| it.kind == kind).map(|it| it.count).sum();
            prop_assert_eq!(counted as usize, order.iter().filter(|&&own| own == at).count());
        }
    }

    #[test]
    fn any_line_can_be_read(line in r#"(Error|Exception|ERROR|connect to |at |é|::|[a:.@"\\ \n]){0,12}"#) {
        errors(&line);
    }

    #[test]
    fn intervals_stay_few_and_lose_no_error(times in prop::collection::vec(0..4_000_000_000_000_i64, 1..900)) {
        let mut series = Times::default();
        times.iter().for_each(|&at| series.add(Timestamp(at)));
        prop_assert!(series.intervals.len() <= MOST_INTERVALS);
        prop_assert_eq!(series.intervals.values().sum::<u64>(), times.len() as u64);
    }
}

use proptest::prelude::*;

use super::*;
use crate::base::seeded::seeded;
use crate::evidence::logs::ErrorKind::*;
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

#[test]
fn the_same_words_about_other_systems_do_not_count() {
    assert_eq!(found_in(OTHER_SYSTEMS.as_bytes()).log_errors, Some(Vec::new()));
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
    ];
    for (line, kind, library, node) in cases {
        assert_eq!(only_error(line), (kind, library.into(), node.into()), "{line}");
    }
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
    fn intervals_stay_few_and_lose_no_error(times in prop::collection::vec(0..4_000_000_000_000_i64, 1..900)) {
        let mut series = Series::default();
        times.iter().for_each(|&at| series.add(Timestamp(at)));
        prop_assert!(series.intervals.len() <= MOST_INTERVALS);
        prop_assert_eq!(series.intervals.values().sum::<u64>(), times.len() as u64);
    }
}

//! When the keys of awaited locks expire. Their owners' tokens are values, and are not read.

use std::time::{Duration, Instant};

use redis::Value;

use super::reader::{Outcome, Reader, about};
use crate::evidence::keyspace::{Lease, NodeContents};
use crate::evidence::server_output::key_name::escape;

const BETWEEN_READINGS: Duration = Duration::from_secs(2);
/// The two replies may take different times to come.
const SLACK_MS: u64 = 200;
const NO_EXPIRY: i64 = -1;

pub async fn sample(reader: &mut Reader) -> Outcome<NodeContents> {
    let mut first_readings = Vec::new();
    for (database, key) in reader.target.suspects.clone() {
        if let Some(left_ms) = time_left(reader, database, &key).await? {
            first_readings.push((database, key, left_ms, Instant::now()));
        }
    }
    if !first_readings.is_empty() {
        tokio::time::sleep(BETWEEN_READINGS).await;
    }
    let mut leases = Vec::new();
    for (database, key, then_ms, then) in first_readings {
        let Some(now_ms) = time_left(reader, database, &key).await? else { continue };
        let passed_ms = then.elapsed().as_millis() as i64;
        let has_only_run_down = now_ms >= 0 && (then_ms - passed_ms).abs_diff(now_ms) <= SLACK_MS;
        leases.push(Lease {
            database,
            key: escape(&key),
            left_ms: u64::try_from(now_ms).ok(),
            untouched_ms: if has_only_run_down { passed_ms as u64 } else { 0 },
        });
    }
    Ok(NodeContents { leases, ..NodeContents::default() })
}

/// None if this node does not have the key.
async fn time_left(reader: &mut Reader, database: u32, key: &[u8]) -> Outcome<Option<i64>> {
    let replies = reader.ask_all(database, vec![about(&["PTTL"], key, &[])]).await?;
    Ok(match replies[..] {
        [Value::Int(left_ms @ NO_EXPIRY..)] => Some(left_ms),
        _ => None,
    })
}

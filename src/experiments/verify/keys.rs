//! The run's own keys: the only ones that it reads, writes or removes.

use std::time::Duration;

use crate::client::{Client, Command, Error};

pub const VALUE: [u8; 64] = [b'x'; 64];
pub const LARGEST_COMPARED_BATCH: usize = 1000;
/// Enough to reach every node of most clusters.
const LEAST_KEYS: usize = 200;

pub struct Keys {
    /// Spread over the slots, as an application's are.
    pub scattered: Vec<String>,
    /// All in one slot.
    pub tagged: Vec<String>,
    pub lifetime: Duration,
}

/// How many keys are scattered, and how many tagged.
pub fn counts(batch_size: usize, compares_cures: bool) -> (usize, usize) {
    let tagged = if compares_cures { LARGEST_COMPARED_BATCH } else { 0 };
    (batch_size.max(LEAST_KEYS).max(tagged), tagged)
}

impl Keys {
    /// A random part follows the prefix, so that two runs cannot touch each other's keys.
    pub fn new(prefix: &str, (scattered, tagged): (usize, usize), lifetime: Duration) -> Self {
        let prefix = format!("{prefix}{:08x}:", fastrand::u32(..));
        Self {
            scattered: (0..scattered).map(|number| format!("{prefix}{number}")).collect(),
            tagged: (0..tagged).map(|number| format!("{prefix}{{tag}}{number}")).collect(),
            lifetime,
        }
    }

    /// Distinct keys from a random start. Their hashes put their nodes in no order.
    pub fn batch(&self, size: usize) -> Vec<&str> {
        let from_start =
            self.scattered.iter().cycle().skip(fastrand::usize(..self.scattered.len()));
        from_start.take(size).map(String::as_str).collect()
    }

    pub fn all(&self) -> impl Iterator<Item = &String> {
        self.scattered.iter().chain(&self.tagged)
    }

    pub fn write(&self, key: &str) -> Command {
        Command::set_expiring(key, VALUE, self.lifetime)
    }

    /// Writing must not begin unless removing is permitted too.
    pub async fn check_removable(&self, client: &Client) -> Result<(), Error> {
        client.delete(&self.scattered[0]).await.map(drop)
    }

    /// Returns how many may be left.
    pub async fn remove(&self, client: &Client) -> usize {
        let removals: Vec<_> = self.all().map(|key| Command::delete(key).repeatable()).collect();
        client.pipeline(&removals).await.iter().filter(|outcome| outcome.is_err()).count()
    }
}

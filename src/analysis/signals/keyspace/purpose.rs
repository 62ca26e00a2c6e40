//! What a key's name suggests that it holds.
//!
//! A name can only be a reason for more care. Most names say nothing, so the lack of a purpose
//! never shows that a key can be spared.

use schemars::JsonSchema;
use serde::Serialize;

const JOBS: &str = "queue queues job jobs task tasks celery kombu unacked sidekiq resque rq bull \
    bullmq asynq horizon dramatiq huey outbox dlq";
const LOGINS: &str = "session sessions sess phpsessid login logins auth oauth token tokens jwt";
const LOCKS: &str = "lock locks mutex redlock lease semaphore";
const CACHES: &str = "cache caches cached page pages html view views fragment response responses";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Purpose {
    Jobs,
    Logins,
    Locks,
}

impl Purpose {
    pub fn of(name: &str) -> Option<Self> {
        // `job:lock` is a lock, and `queue:login-mails` holds jobs.
        let in_order = [(Self::Locks, LOCKS), (Self::Jobs, JOBS), (Self::Logins, LOGINS)];
        let found = in_order.into_iter().find(|(_, words)| has_any(name, words));
        found.map(|(purpose, _)| purpose)
    }
}

pub fn is_named_as_cache(name: &str) -> bool {
    has_any(name, CACHES)
}

fn has_any(name: &str, words: &str) -> bool {
    let parts = spaced(name);
    parts.split(' ').any(|part| words.split(' ').any(|word| word == part))
}

/// `mail:jobQueue` gives `mail job queue`.
fn spaced(name: &str) -> String {
    let mut spaced = String::new();
    let mut follows_a_small_letter = false;
    for character in name.chars() {
        if character.is_ascii_uppercase() && follows_a_small_letter {
            spaced.push(' ');
        }
        spaced.push(if character.is_alphabetic() { character.to_ascii_lowercase() } else { ' ' });
        follows_a_small_letter = character.is_ascii_lowercase();
    }
    spaced
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_word_suggests_a_purpose() {
        for name in ["celery", "queue:default", "bull:mail:7", "asynq:{low}:pending", "mailQueue"] {
            assert_eq!(Purpose::of(name), Some(Purpose::Jobs), "{name}");
        }
        for name in ["sess_*", "PHPREDIS_SESSION:*", "spring:session:sessions:*"] {
            assert_eq!(Purpose::of(name), Some(Purpose::Logins), "{name}");
        }
        assert_eq!(Purpose::of("job:lock:7"), Some(Purpose::Locks));
        for name in ["block:7", "author:*", "bulletin", ""] {
            assert_eq!(Purpose::of(name), None, "{name}");
        }
    }
}

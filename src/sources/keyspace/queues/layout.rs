//! Where each library keeps the jobs of a queue.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::base::clock::Timestamp;
use crate::evidence::keyspace::queues::QueueKind;
use crate::evidence::server_output::info::Info;
use crate::sources::keyspace::reader::about;
use crate::sources::servers::link::Words;

const CELERY_BINDING: &str = "_kombu.binding.";
/// Between a Celery queue's name and a priority.
const CELERY_SEPARATOR: &str = "\x06\x16";
pub const CELERY_RESULT: &[u8] = b"celery-task-meta-";
/// The libraries' first queues. An empty list does not exist, so no scan would find them.
pub const USUAL: [&str; 3] = ["celery", "queue:default", "rq:queue:default"];

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Layout {
    pub kind: QueueKind,
    pub name: String,
    /// The list in which jobs wait.
    pub key: Vec<u8>,
    /// A key that exists if the guess is right.
    pub proof: Option<String>,
    /// How the library's keys begin.
    start: String,
}

/// What a question's answer counts.
#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Waiting,
    InHand,
    Scheduled,
    Finished,
    Consumers,
    Paused,
}

impl Layout {
    pub fn plain(key: &[u8]) -> Self {
        Self { key: key.to_vec(), ..Self::default() }
    }

    /// The queue that a list of this name would be a part of. Celery's can have any name.
    pub fn guess(list: &str) -> Self {
        let (start, last) = list.split_at(list.rfind(':').map_or(0, |colon| colon + 1));
        let queue = start.trim_end_matches(':').rsplit(':').next().unwrap_or_default();
        if let Some(name) = list.strip_prefix("rq:queue:") {
            let name = name.trim_end_matches(":intermediate");
            return Self::of(QueueKind::Rq, name, "rq:", &format!("queue:{name}"), Some("queues"));
        }
        if let Some(name) = start.strip_prefix("asynq:{").and_then(|it| it.strip_suffix("}:")) {
            return Self::of(QueueKind::Asynq, name, start, "pending", None);
        }
        if ["wait", "active", "paused"].contains(&last) && start.matches(':').count() > 1 {
            return Self::of(QueueKind::BullMq, queue, start, "wait", Some("id"));
        }
        if let Some((start, name)) = list.split_once("queue:").filter(|it| it.0 != "resque:") {
            let rest = format!("queue:{name}");
            return Self::of(QueueKind::Sidekiq, name, start, &rest, Some("queues"));
        }
        let name = list.split(CELERY_SEPARATOR).next().unwrap_or(list);
        Self::of(QueueKind::Celery, name, "", name, Some(&format!("{CELERY_BINDING}{name}")))
    }

    fn of(kind: QueueKind, name: &str, start: &str, list: &str, proof: Option<&str>) -> Self {
        Self {
            kind,
            name: name.to_owned(),
            key: format!("{start}{list}").into_bytes(),
            proof: proof.map(|proof| format!("{start}{proof}")),
            start: start.to_owned(),
        }
    }

    /// A cluster keeps together only the keys that share a hash tag.
    pub fn questions(&self, info: &Info) -> Vec<(Part, Words)> {
        use Part::*;
        let ask = |part, command, rest: &str| {
            (part, about(&[command], format!("{}{rest}", self.start).as_bytes(), &[]))
        };
        let (name, overdue) = (&self.name, overdue_score(info));
        let mut questions = vec![(Waiting, about(&["LLEN"], &self.key, &[]))];
        match self.kind {
            QueueKind::Celery => {
                let priority =
                    |step| ask(Waiting, "LLEN", &format!("{name}{CELERY_SEPARATOR}{step}"));
                questions.extend([3, 6, 9].map(priority));
                questions.push(ask(InHand, "HLEN", "unacked"));
            }
            QueueKind::Rq => questions.extend([
                ask(InHand, "ZCARD", &format!("wip:{name}")),
                ask(Scheduled, "ZCARD", &format!("scheduled:{name}")),
                ask(Finished, "ZCARD", &format!("finished:{name}")),
                ask(Finished, "ZCARD", &format!("failed:{name}")),
                ask(Consumers, "SCARD", &format!("workers:{name}")),
            ]),
            QueueKind::BullMq => questions.extend([
                ask(Waiting, "LLEN", "paused"),
                ask(Waiting, "ZCARD", "prioritized"),
                (Waiting, self.count_delayed("-inf", &overdue)),
                ask(InHand, "LLEN", "active"),
                (Scheduled, self.count_delayed(&format!("({overdue}"), "+inf")),
                ask(Finished, "ZCARD", "completed"),
                ask(Finished, "ZCARD", "failed"),
                (
                    Paused,
                    about(&["HEXISTS"], format!("{}meta", self.start).as_bytes(), &["paused"]),
                ),
            ]),
            QueueKind::Asynq => questions.extend([
                ask(InHand, "LLEN", "active"),
                ask(Scheduled, "ZCARD", "scheduled"),
                ask(Scheduled, "ZCARD", "retry"),
                ask(Finished, "ZCARD", "completed"),
                ask(Finished, "ZCARD", "archived"),
                ask(Paused, "TYPE", "paused"),
                (Consumers, about(&["ZCARD"], b"asynq:servers", &[])),
            ]),
            QueueKind::Sidekiq | QueueKind::List => {}
        }
        questions.retain(|(_, words)| !info.is_cluster() || self.is_beside(&words[1]));
        questions
    }

    fn count_delayed(&self, least: &str, most: &str) -> Words {
        about(&["ZCOUNT"], format!("{}delayed", self.start).as_bytes(), &[least, most])
    }

    pub fn is_beside(&self, key: &[u8]) -> bool {
        crate::client::slot_of(key) == crate::client::slot_of(&self.key)
    }

    /// BullMQ's workers name their connections after their queue.
    pub fn is_named_by(&self, client_name: &str) -> bool {
        let prefix = &self.start[..self.start.len() - self.name.len() - 1];
        let own = format!("{prefix}{}", BASE64_STANDARD.encode(&self.name));
        client_name.strip_prefix(&own).is_some_and(|it| it.is_empty() || it.starts_with(":w:"))
    }
}

/// It is BullMQ's workers that start its delayed jobs, so one that is a minute late is waiting for
/// them. A job's score is its time in milliseconds, shifted by 12 bits.
fn overdue_score(info: &Info) -> String {
    let by_the_node = info.number("server_time_usec").map(|usec| (usec / 1000.0) as i64);
    ((by_the_node.unwrap_or(Timestamp::now().0) - 60_000) << 12).to_string()
}

/// The list that would be there too, if this key is one of a library's.
pub fn list_beside(name: &str) -> Option<String> {
    if let Some(exchange) = name.strip_prefix(CELERY_BINDING) {
        return Some(exchange.to_owned());
    }
    if let Some((registry, queue)) = name.strip_prefix("rq:").and_then(|it| it.split_once(':')) {
        let is_of_a_queue =
            ["finished", "failed", "wip", "scheduled", "workers"].contains(&registry);
        return is_of_a_queue.then(|| format!("rq:queue:{queue}"));
    }
    if let Some((queue, _)) = name.strip_prefix("asynq:{").and_then(|it| it.split_once("}:")) {
        return Some(format!("asynq:{{{queue}}}:pending"));
    }
    let (start, _) = name.rsplit_once(':').filter(|(start, _)| start.contains(':'))?;
    Some(format!("{start}:wait"))
}

/// Celery's own traffic, of replies to `inspect` and of events, which is no queue of jobs.
pub fn is_celerys_own(list: &str) -> bool {
    list.ends_with(".pidbox") || list.starts_with("celeryev")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_list_of_a_queue_leads_to_the_one_in_which_jobs_wait() {
        for (list, kind, name, key) in [
            ("mail\x06\x163", QueueKind::Celery, "mail", "mail"),
            ("shop:queue:low", QueueKind::Sidekiq, "low", "shop:queue:low"),
            ("rq:queue:high:intermediate", QueueKind::Rq, "high", "rq:queue:high"),
            ("{jobs}:mail:active", QueueKind::BullMq, "mail", "{jobs}:mail:wait"),
            ("bull:queue:wait", QueueKind::BullMq, "queue", "bull:queue:wait"),
            ("asynq:{a:b}:active", QueueKind::Asynq, "a:b", "asynq:{a:b}:pending"),
        ] {
            let layout = Layout::guess(list);
            assert_eq!((layout.kind, &*layout.name, &*layout.key), (kind, name, key.as_bytes()));
        }
    }

    #[test]
    fn only_a_queues_own_workers_count_for_it() {
        let layout = Layout::guess("bull:mail:wait");
        let names = ["bull:bWFpbA==", "bull:bWFpbA==:w:one", "bull:bWFpbA==:qe", "bull:c21z"];
        assert_eq!(names.map(|name| layout.is_named_by(name)), [true, true, false, false]);
    }
}

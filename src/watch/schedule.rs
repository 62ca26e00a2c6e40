//! Which questions a node is asked this round. The dearer a question, the more rarely it is asked.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::Instant;

use super::REPEAT_EVERY;
use crate::evidence::server::Question;
use crate::replies::info::{self, Info};

/// The share of a node's time that any one question may take.
const BUDGET: f64 = 0.0003;
/// A reply this small fits the buffer that our connection already has.
const SMALL_REPLY_BYTES: f64 = 16_384.0;
const BYTES_PER_CLIENT: f64 = 500.0;
const SECONDS_PER_CLIENT: f64 = 2e-6;
/// In a larger cluster the nodes take turns to give their view of it.
pub const SMALL_CLUSTER: usize = 16;

const ASKED_BESIDE_INFO: [Question; 5] = [
    Question::Cluster,
    Question::SlowLog,
    Question::Clients,
    Question::Latency,
    Question::Settings,
];

#[derive(Default)]
pub struct Schedule {
    next: BTreeMap<Question, Instant>,
    /// Each denial lands in the node's ACL LOG, so a denied question is not asked again.
    denied: BTreeMap<Question, String>,
    withheld: BTreeMap<Question, String>,
    cluster_size: usize,
    cluster_reply_bytes: usize,
}

impl Schedule {
    /// Also books the next time for each question that it returns.
    pub fn due(&mut self, info: &Info, now: Instant) -> Vec<Question> {
        let mut due = Vec::new();
        for question in ASKED_BESIDE_INFO {
            // Without INFO, the only way to learn whether this is a cluster is to ask.
            let may_be_cluster = info.is_cluster() || self.is_denied(Question::Info);
            let applies = question != Question::Cluster || may_be_cluster;
            let is_early = self.next.get(&question).is_some_and(|&next| now < next);
            if !applies || is_early || self.denied.contains_key(&question) {
                continue;
            }
            // A little early, so that a late round does not push it to the one after.
            self.next.insert(question, now + self.period(question, info).mul_f64(0.95));
            if has_room_for(info, self.reply_bytes(question, info)) {
                self.withheld.remove(&question);
                due.push(question);
            } else {
                let reason = "the node is so near maxmemory that the reply could evict keys";
                self.withheld.insert(question, reason.to_owned());
            }
        }
        due
    }

    pub fn note_cluster(&mut self, size: usize, reply_bytes: usize) {
        (self.cluster_size, self.cluster_reply_bytes) = (size, reply_bytes);
    }

    pub fn deny(&mut self, question: Question, reason: String) {
        self.denied.insert(question, reason);
    }

    pub fn is_denied(&self, question: Question) -> bool {
        self.denied.contains_key(&question)
    }

    pub fn ask_soon(&mut self, question: Question) {
        self.next.remove(&question);
    }

    pub fn unanswered(&self) -> BTreeMap<Question, String> {
        self.denied.clone().into_iter().chain(self.withheld.clone()).collect()
    }

    fn period(&self, question: Question, info: &Info) -> Duration {
        let measured = |command: &str| {
            let usec = info::part_number(info.get(command)?, "usec_per_call")?;
            Some(usec / 1e6)
        };
        let (least_seconds, cost) = match question {
            Question::Cluster if self.cluster_size > SMALL_CLUSTER => {
                let turn = self.cluster_size as f64 * (0.25 + fastrand::f64() / 2.0);
                (turn, measured("cmdstat_cluster|nodes"))
            }
            Question::Cluster => (5.0, measured("cmdstat_cluster|nodes")),
            // Its lifetime average would hide that the clients have just multiplied.
            Question::Clients => (3.0, Some(client_count(info) * SECONDS_PER_CLIENT)),
            Question::SlowLog | Question::Info => (2.0, None),
            Question::Latency => (15.0, None),
            Question::Settings => (REPEAT_EVERY.as_secs_f64(), None),
        };
        Duration::from_secs_f64((cost.unwrap_or(0.0) / BUDGET).clamp(0.0, 600.0).max(least_seconds))
    }

    fn reply_bytes(&self, question: Question, info: &Info) -> f64 {
        match question {
            Question::Clients => client_count(info) * BYTES_PER_CLIENT,
            Question::Cluster => self.cluster_reply_bytes as f64,
            _ => 0.0,
        }
    }
}

/// A reply counts against maxmemory while it waits to be sent, and is built in a buffer that doubles.
pub fn has_room_for(info: &Info, reply_bytes: f64) -> bool {
    reply_bytes <= SMALL_REPLY_BYTES || info.headroom().is_none_or(|room| room > 4.0 * reply_bytes)
}

fn client_count(info: &Info) -> f64 {
    info.number("connected_clients").unwrap_or(0.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn client_lists_in_ten_minutes(info: &str) -> usize {
        let (info, start) = (Info::parse(info.to_owned()), Instant::now());
        let mut schedule = Schedule::default();
        let rounds =
            (0..600).map(|second| schedule.due(&info, start + Duration::from_secs(second)));
        rounds.filter(|due| due.contains(&Question::Clients)).count()
    }

    #[test]
    fn a_crowded_node_is_asked_for_its_clients_less_often() {
        assert_eq!(client_lists_in_ten_minutes("connected_clients:10"), 200);
        assert_eq!(client_lists_in_ten_minutes("connected_clients:10000"), 10);
    }

    #[test]
    fn a_large_reply_is_not_requested_from_a_full_node() {
        let full = "maxmemory:1000000\nused_memory:999000\nconnected_clients:";
        assert_eq!(client_lists_in_ten_minutes(&format!("{full}1000")), 0);
        assert_eq!(client_lists_in_ten_minutes(&format!("{full}10")), 200);
    }
}

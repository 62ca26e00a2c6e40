//! Which questions a node is asked this round. The dearer a question, the more rarely it is asked.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use redis::ServerError;
use tokio::time::Instant;

use super::headroom::Headroom;
use super::link::describe;
use super::strain::Strain;
use super::{Landscape, REPEAT_EVERY};
use crate::base::text;
use crate::evidence::server::{LIST_PUT_OFF, Question, Shortage};
use crate::evidence::server_output::info::{self, Info};

/// In a larger cluster the nodes take turns to give their view of it.
pub const SMALL_CLUSTER: usize = 16;

/// Shares of a node's time. With the cheap questions they come to 0.1%.
const BUDGET_FOR_CLIENTS: f64 = 0.0006;
const BUDGET_FOR_VIEWS: f64 = 0.0002;
/// What the first list of clients may cost without a wait: its share of a five-second check.
const CREDIT_SECONDS: f64 = 5.0 * BUDGET_FOR_CLIENTS;
const BYTES_PER_CLIENT: f64 = 500.0;
/// Until it has been measured.
const SECONDS_PER_CLIENT: f64 = 2e-6;
/// Past this many, each further client takes longer, above all in a node's first list.
const CROWD: f64 = 2500.0;
const SECONDS_PER_CLIENT_IN_CROWD: f64 = 9e-6;

/// A node that is short of memory or CPU waits this many times as long for the dear questions.
const STRETCH_WHEN_SHORT: f64 = 3.0;
/// But not for its first lists of clients, which are what shows who takes the memory or the CPU.
const LISTS_BEFORE_STRETCH: u32 = 3;
/// Working out one command's percentiles takes about 30 µs, so this keeps them to 0.005%.
const SECONDS_BETWEEN_PERCENTILES_PER_COMMAND: f64 = 0.6;
const LEAST_SECONDS_BETWEEN_PERCENTILES: f64 = 15.0;

const BEHIND_A_PROXY: &str = "this address answers PING but hangs up at INFO, as a proxy does; \
                              give rediag the addresses of the servers behind it";

const ASKED_BESIDE_INFO: [Question; 5] = [
    Question::Cluster,
    Question::SlowLog,
    Question::Clients,
    Question::Latency,
    Question::Settings,
];

pub struct Schedule {
    began: Instant,
    last_asked: BTreeMap<Question, Instant>,
    urgent: BTreeSet<Question>,
    answered: BTreeSet<Question>,
    hung_up_at: BTreeSet<Question>,
    /// Each denial lands in the node's ACL LOG, so a denied question is not asked again.
    denied: BTreeMap<Question, String>,
    withheld: BTreeMap<Question, String>,
    /// Where this node's turn falls among those of a large cluster, from 0 to 1.
    turn: f64,
    /// None until a long list has been timed.
    seconds_per_client: Option<f64>,
    /// CLIENT LIST's calls and microseconds just before we last asked it.
    before_client_list: Option<(f64, f64)>,
    /// The counts of evicted keys and of writes, in the round before.
    evictions_and_writes: Option<(f64, f64)>,
    strain: Strain,
    lists_asked: u32,
    /// How many connections the node had refused, in the round before.
    refusals: Option<f64>,
    percentiles_due: Option<Instant>,
}

impl Schedule {
    pub fn new(began: Instant) -> Self {
        Self {
            began,
            last_asked: BTreeMap::new(),
            urgent: BTreeSet::new(),
            answered: BTreeSet::new(),
            hung_up_at: BTreeSet::new(),
            denied: BTreeMap::new(),
            withheld: BTreeMap::new(),
            turn: fastrand::f64(),
            seconds_per_client: None,
            before_client_list: None,
            evictions_and_writes: None,
            strain: Strain::default(),
            lists_asked: 0,
            refusals: None,
            percentiles_due: None,
        }
    }

    /// Takes each question that it returns as asked.
    pub fn due(&mut self, info: &Info, landscape: &Landscape, now: Instant) -> Vec<Question> {
        self.measure_client_list(info);
        self.strain.follow(info, now);
        self.plan_percentiles(info, now);
        self.hasten_first_list(info);
        let mut headroom = Headroom::of(info, self.is_evicting(info));
        let mut due = Vec::new();
        for question in ASKED_BESIDE_INFO {
            // Without INFO, the only way to learn whether this is a cluster is to ask.
            let applies = question != Question::Cluster
                || info.is_cluster()
                || self.is_denied(Question::Info);
            if !applies || self.is_denied(question) || !self.is_time(question, info, landscape, now)
            {
                continue;
            }
            if let Err(reason) = fits(question, info, landscape, &mut headroom) {
                self.withheld.insert(question, reason.to_owned());
                continue;
            }
            self.withheld.remove(&question);
            self.urgent.remove(&question);
            self.last_asked.insert(question, now);
            due.push(question);
        }
        self.before_client_list = due.contains(&Question::Clients).then(|| client_list_use(info));
        self.lists_asked += u32::from(due.contains(&Question::Clients));
        due
    }

    /// Why the node is being asked less than usual.
    pub fn shortage(&self) -> Option<Shortage> {
        self.strain.shortage()
    }

    /// Whether this round's INFO should have the section latencystats.
    pub fn are_percentiles_due(&self, now: Instant) -> bool {
        self.percentiles_due.is_some_and(|due| now >= due)
    }

    pub fn note_answer(&mut self, question: Question) {
        self.answered.insert(question);
    }

    /// Returns whether it is for good. A proxy says ERR when its server is away for a moment too.
    pub fn note_refusal(&mut self, question: Question, refusal: &ServerError) -> bool {
        let reason = match refusal.code() {
            "NOPERM" => describe(refusal),
            _ if self.answered.contains(&question) => return false,
            _ => format!("it is renamed, disabled or kept back by a proxy ({})", describe(refusal)),
        };
        self.denied.insert(question, reason);
        true
    }

    /// Once may be chance.
    pub fn note_hang_up(&mut self, question: Question) {
        if self.answered.contains(&question) {
            return;
        }
        self.ask_soon(question);
        if !self.hung_up_at.insert(question) {
            self.denied.insert(question, "the connection is closed when it is sent".to_owned());
        }
    }

    pub fn deny_everything_to_a_proxy(&mut self) {
        let questions = ASKED_BESIDE_INFO.into_iter().chain([Question::Info]);
        self.denied = questions.map(|question| (question, BEHIND_A_PROXY.to_owned())).collect();
    }

    pub fn is_proxy(&self) -> bool {
        self.denied.get(&Question::Info).is_some_and(|reason| reason == BEHIND_A_PROXY)
    }

    pub fn is_denied(&self, question: Question) -> bool {
        self.denied.contains_key(&question)
    }

    pub fn ask_soon(&mut self, question: Question) {
        self.urgent.insert(question);
    }

    /// A finding has begun. A long list of clients would add to the node's trouble, so it waits.
    pub fn capture(&mut self, info: &Info) {
        self.ask_soon(Question::SlowLog);
        self.ask_soon(Question::Latency);
        let seconds_per_client = self.seconds_per_client.unwrap_or(SECONDS_PER_CLIENT);
        if client_count(info).is_some_and(|it| it * seconds_per_client <= CREDIT_SECONDS) {
            self.ask_soon(Question::Clients);
        }
    }

    pub fn unanswered(&self) -> BTreeMap<Question, String> {
        self.withheld.clone().into_iter().chain(self.denied.clone()).collect()
    }

    fn is_time(&mut self, question: Question, info: &Info, all: &Landscape, now: Instant) -> bool {
        let last = self.last_asked.get(&question);
        let (size, clients) = (all.cluster_size as f64, client_count(info).unwrap_or(0.0));
        let list_cost = self.list_cost(clients);
        let wait = match (question, last) {
            _ if self.urgent.contains(&question) => 0.0,
            (Question::Clients, None) => (list_cost - CREDIT_SECONDS) / BUDGET_FOR_CLIENTS,
            (Question::Cluster, None) if all.cluster_size > SMALL_CLUSTER => self.turn * size / 2.0,
            (_, None) => 0.0,
            (Question::Clients, _) => (list_cost / BUDGET_FOR_CLIENTS).max(3.0),
            (Question::Cluster, _) => {
                let turn = if all.cluster_size > SMALL_CLUSTER { size / 2.0 } else { 5.0 };
                (view_cost(info) / BUDGET_FOR_VIEWS).min(600.0).max(turn)
            }
            (Question::SlowLog | Question::Info, _) => 2.0,
            (Question::Latency, _) => 15.0,
            (Question::Settings, _) => REPEAT_EVERY.as_secs_f64(),
        };
        let wait = wait * self.stretch(question);
        // A little early, so that a late round does not push it to the one after.
        let is_time = (now - *last.unwrap_or(&self.began)).as_secs_f64() >= wait - 0.1;
        if !is_time && last.is_none() && question == Question::Clients {
            let (clients, wait) = (text::number(clients), text::duration(wait.ceil()));
            let reason =
                format!("a list of {clients} clients holds the node up, {LIST_PUT_OFF} {wait}");
            self.withheld.insert(question, reason);
        }
        is_time
    }

    /// The slow log is cheap, and would lose entries if it were read less often.
    fn stretch(&self, question: Question) -> f64 {
        let is_dear = match question {
            Question::Clients => self.lists_asked >= LISTS_BEFORE_STRETCH,
            Question::Latency => true,
            _ => false,
        };
        if is_dear && self.shortage().is_some() { STRETCH_WHEN_SHORT } else { 1.0 }
    }

    /// The first INFO has every section, and so the first percentiles.
    fn plan_percentiles(&mut self, info: &Info, now: Instant) {
        let commands = info.fields_starting(info::PERCENTILES).count();
        let is_first = self.percentiles_due.is_none() && info.major_version() >= Some(7);
        if commands > 0 || is_first || self.are_percentiles_due(now) {
            let wait = (commands as f64 * SECONDS_BETWEEN_PERCENTILES_PER_COMMAND)
                .max(LEAST_SECONDS_BETWEEN_PERCENTILES);
            let wait = wait * self.stretch(Question::Latency);
            self.percentiles_due = Some(now + Duration::from_secs_f64(wait));
        }
    }

    /// A node that is turning clients away cannot wait a minute to learn who holds its connections.
    fn hasten_first_list(&mut self, info: &Info) {
        let before = std::mem::replace(&mut self.refusals, info.number("rejected_connections"));
        if self.lists_asked == 0 && before.is_some() && self.refusals > before {
            self.ask_soon(Question::Clients);
        }
    }

    /// In seconds of the node's time.
    fn list_cost(&self, clients: f64) -> f64 {
        let guess = clients.min(CROWD) * SECONDS_PER_CLIENT
            + (clients - CROWD).max(0.0) * SECONDS_PER_CLIENT_IN_CROWD;
        self.seconds_per_client.map_or(guess, |each| clients * each)
    }

    fn measure_client_list(&mut self, info: &Info) {
        let Some((calls_before, usec_before)) = self.before_client_list else { return };
        let ((calls, usec), clients) = (client_list_use(info), client_count(info).unwrap_or(0.0));
        // With few clients the figure is mostly noise, and it may include a pause of the process.
        if calls == calls_before + 1.0 && clients >= 1000.0 {
            self.seconds_per_client =
                Some(((usec - usec_before) / 1e6 / clients).clamp(1e-6, 1e-5));
        }
    }

    /// Without writes, it is our own connection for which the node has made room.
    fn is_evicting(&mut self, info: &Info) -> bool {
        let evictions = info.number("evicted_keys").unwrap_or(0.0);
        let writes = info.number("rdb_changes_since_last_save").unwrap_or(0.0);
        let before = self.evictions_and_writes.replace((evictions, writes));
        before.is_some_and(|before| evictions > before.0 && writes != before.1)
    }
}

fn fits(
    question: Question,
    info: &Info,
    landscape: &Landscape,
    headroom: &mut Headroom,
) -> Result<(), &'static str> {
    let reply_bytes = match question {
        Question::Clients => {
            let unknown = "without INFO, there is no knowing whether its reply could evict keys";
            client_count(info).ok_or(unknown)? * BYTES_PER_CLIENT
        }
        // Without a first view, the other nodes would never be found.
        Question::Cluster if landscape.cluster_size == 0 => return Ok(()),
        Question::Cluster => landscape.view_bytes as f64,
        _ => 0.0,
    };
    let is_first_call = info.get(&format!("cmdstat_{}", question.command_and_permission().1));
    let fits = headroom.reserve(reply_bytes, is_first_call.is_none());
    fits.then_some(()).ok_or("the node is so near maxmemory that asking could evict keys")
}

fn client_count(info: &Info) -> Option<f64> {
    info.number("connected_clients")
}

/// Before 7.0, subcommands are counted under their command.
fn client_list_use(info: &Info) -> (f64, f64) {
    let line = info.get("cmdstat_client|list").or(info.get("cmdstat_client")).unwrap_or_default();
    let total = |key| info::part_number(line, key).unwrap_or(0.0);
    (total("calls"), total("usec"))
}

fn view_cost(info: &Info) -> f64 {
    let line = info.get("cmdstat_cluster|nodes").or(info.get("cmdstat_cluster"));
    line.and_then(|line| info::part_number(line, "usec_per_call")).unwrap_or(0.0) / 1e6
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The seconds of ten minutes at which the question is asked.
    fn times(question: Question, info: &str, cluster_size: usize) -> Vec<u64> {
        let (info, start) = (Info::parse(format!("used_memory:999000\n{info}")), Instant::now());
        let landscape = Landscape { cluster_size, ..Landscape::default() };
        let mut schedule = Schedule::new(start);
        let is_asked = |&second: &u64| {
            schedule.due(&info, &landscape, start + Duration::from_secs(second)).contains(&question)
        };
        (0..600).filter(is_asked).collect()
    }

    #[test]
    fn a_crowded_node_is_asked_for_its_clients_later_and_less_often() {
        assert_eq!(times(Question::Clients, "connected_clients:1000", 0)[..2], [0, 4]);
        assert_eq!(times(Question::Clients, "connected_clients:10000", 0)[..2], [116, 237]);
    }

    #[test]
    fn a_large_reply_is_not_requested_from_a_full_node() {
        let full = "maxmemory:1000000\nconnected_clients:";
        assert!(times(Question::Clients, &format!("{full}1000"), 0).is_empty());
        assert_eq!(times(Question::Clients, &format!("{full}5"), 0)[..5], [0, 3, 6, 15, 24]);
    }

    #[test]
    fn a_node_that_is_short_of_cpu_is_asked_less_until_it_has_recovered() {
        let (start, mut used) = (Instant::now(), 0.0);
        let mut schedule = Schedule::new(start);
        let mut asked = Vec::new();
        for second in 0..50 {
            used += if second < 30 { 0.95 } else { 0.5 };
            let info =
                format!("used_memory:1\nconnected_clients:5\nused_cpu_sys:0\nused_cpu_user:{used}");
            let now = start + Duration::from_secs(second);
            let due = schedule.due(&Info::parse(info), &Landscape::default(), now);
            asked.extend(due.contains(&Question::Clients).then_some(second));
            assert_eq!(schedule.shortage().is_some(), (1..40).contains(&second), "{second}");
        }
        assert_eq!(asked, [0, 3, 6, 15, 24, 33, 40, 43, 46, 49]);
    }

    #[test]
    fn the_nodes_of_a_large_cluster_take_turns_to_describe_it() {
        assert_eq!(times(Question::Cluster, "cluster_enabled:1", 12).len(), 120);
        assert_eq!(times(Question::Cluster, "cluster_enabled:1", 600).len(), 2);
    }
}

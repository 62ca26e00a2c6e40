//! How each question is put to a node, and how its answer becomes evidence.

use std::collections::BTreeMap;

use futures_util::future::try_join_all;
use itertools::Itertools;
use redis::Value;

use super::headroom::Headroom;
use super::link::{Link, LinkError, items, text};
use crate::base::connect::address;
use crate::evidence::server::{LatencyEvent, Question, SETTINGS, SlowEntry};
use crate::evidence::server_output::info::{self, Info};
use crate::evidence::server_output::slow_log::RawEntry;

/// Everything but latencystats, which would triple the cost.
const INFO_BY_SECTION: [&str; 12] = [
    "INFO",
    "server",
    "clients",
    "memory",
    "persistence",
    "stats",
    "replication",
    "cpu",
    "commandstats",
    "errorstats",
    "cluster",
    "keyspace",
];
const MOST_SLOW_ENTRIES: u64 = 32;
/// All that a slow log keeps by default, since the first reading also tells what came before.
const MOST_SLOW_ENTRIES_AT_FIRST: u64 = 128;
const BYTES_PER_SLOW_ENTRY: f64 = 5000.0;

/// The form of INFO that a node takes.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum InfoForm {
    /// Every version takes it, and before 7.0 it is cheap.
    #[default]
    All,
    Sections,
    /// Some proxies take no argument.
    Plain,
}

impl InfoForm {
    pub fn cheapest_for(info: &Info) -> Self {
        if info.major_version() >= Some(7) { Self::Sections } else { Self::All }
    }

    pub fn simpler(self) -> Option<Self> {
        match self {
            Self::Sections => Some(Self::All),
            Self::All => Some(Self::Plain),
            Self::Plain => None,
        }
    }
}

pub enum Answer {
    Cluster(String),
    Clients(String),
    SlowLog(Vec<SlowEntry>),
    Latency(Vec<LatencyEvent>),
    Settings(BTreeMap<String, String>),
    Nothing,
}

/// Any question that is asked beside INFO.
pub async fn ask(
    link: &Link,
    question: Question,
    info: &Info,
    newest_slow_id: Option<u64>,
) -> Result<Answer, LinkError> {
    Ok(match question {
        Question::Cluster => Answer::Cluster(link.ask_for_text(&["CLUSTER", "NODES"]).await?),
        Question::Clients => Answer::Clients(link.ask_for_text(&["CLIENT", "LIST"]).await?),
        Question::SlowLog => Answer::SlowLog(slow_log(link, info, newest_slow_id).await?),
        Question::Latency => Answer::Latency(latency_events(link).await?),
        Question::Settings => Answer::Settings(settings(link).await?),
        Question::Info => Answer::Nothing,
    })
}

pub async fn info(link: &Link, form: InfoForm, with_percentiles: bool) -> Result<Info, LinkError> {
    let words: &[&str] = match form {
        InfoForm::All => &["INFO", "all"],
        InfoForm::Sections if with_percentiles => {
            &[&INFO_BY_SECTION[..], &["latencystats"]].concat()
        }
        InfoForm::Sections => &INFO_BY_SECTION,
        InfoForm::Plain => &["INFO"],
    };
    Ok(Info::parse(info::trimmed(&link.ask_for_text(words).await?)))
}

/// The entries after `newest_id`, oldest first.
async fn slow_log(
    link: &Link,
    info: &Info,
    newest_id: Option<u64>,
) -> Result<Vec<SlowEntry>, LinkError> {
    let newest = async |count: u64| -> Result<Vec<SlowEntry>, LinkError> {
        let reply = link.ask(&["SLOWLOG", "GET", &count.to_string()]).await?;
        Ok(items(&reply).iter().filter_map(slow_entry).collect())
    };
    let Some(latest) = newest(1).await?.pop() else { return Ok(Vec::new()) };
    // Ids start again when the node does.
    let known = newest_id.filter(|&known| known <= latest.id);
    let unseen = match known {
        Some(known) => (latest.id - known).min(MOST_SLOW_ENTRIES),
        None => latest.id.saturating_add(1).min(MOST_SLOW_ENTRIES_AT_FIRST),
    };
    let fits = |count: &u64| {
        Headroom::of(info, false).reserve(*count as f64 * BYTES_PER_SLOW_ENTRY, false)
    };
    let mut entries = match [unseen, unseen.min(MOST_SLOW_ENTRIES)].into_iter().find(fits) {
        _ if unseen == 0 => Vec::new(),
        _ if unseen == 1 => vec![latest],
        count => newest(count.unwrap_or(unseen.min(3))).await?,
    };
    entries.retain(|entry| Some(entry.id) > known);
    entries.reverse();
    Ok(entries)
}

async fn latency_events(link: &Link) -> Result<Vec<LatencyEvent>, LinkError> {
    let event = |reply: &Value| match items(reply) {
        [event, at, latest, worst, ..] => Some(LatencyEvent {
            event: text(event),
            epoch_s: number(at)?,
            latest_ms: number(latest)?,
            worst_ms: number(worst)?,
        }),
        _ => None,
    };
    Ok(items(&link.ask(&["LATENCY", "LATEST"]).await?).iter().filter_map(event).collect())
}

/// Before 7.0 CONFIG GET takes only one name. The first goes alone, so that a denial is logged once.
async fn settings(link: &Link) -> Result<BTreeMap<String, String>, LinkError> {
    let get = async |name: &'static str| link.ask(&["CONFIG", "GET", name]).await;
    let first = get(SETTINGS[0]).await?;
    let others = try_join_all(SETTINGS[1..].iter().copied().map(get).collect_vec()).await?;
    Ok(others.iter().chain([&first]).flat_map(pairs).collect())
}

/// The primaries that a Sentinel monitors, and their replicas.
pub async fn monitored_nodes(link: &Link) -> Result<Vec<String>, LinkError> {
    let described = async |words: &[&str]| -> Result<Vec<BTreeMap<String, String>>, LinkError> {
        Ok(items(&link.ask(words).await?).iter().map(pairs).collect())
    };
    let mut nodes = described(&["SENTINEL", "MASTERS"]).await?;
    for name in nodes.iter().filter_map(|primary| primary.get("name").cloned()).collect_vec() {
        nodes.extend(described(&["SENTINEL", "REPLICAS", &name]).await?);
    }
    let address = |node: &BTreeMap<String, String>| {
        Some(address::join(node.get("ip")?, node.get("port")?.parse().ok()?))
    };
    Ok(nodes.iter().filter_map(address).collect())
}

fn slow_entry(reply: &Value) -> Option<SlowEntry> {
    let [id, at, duration, words, client @ ..] = items(reply) else { return None };
    let client_part = |index: usize| client.get(index).map(text).unwrap_or_default();
    let entry = RawEntry {
        id: number(id)?,
        epoch_s: number(at)?,
        duration_us: number(duration)?,
        words: &items(words).iter().map(text).collect_vec(),
        client_address: &client_part(0),
        client_name: &client_part(1),
    };
    Some(entry.without_values())
}

fn pairs(reply: &Value) -> BTreeMap<String, String> {
    items(reply).iter().map(text).tuples().collect()
}

fn number<Number: std::str::FromStr>(reply: &Value) -> Option<Number> {
    text(reply).parse().ok()
}

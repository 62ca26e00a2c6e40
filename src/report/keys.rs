//! Keys and queues in words and cells, for the report and the console alike.

use itertools::Itertools;

use crate::analysis::history::History;
use crate::analysis::playbook::need::Need;
use crate::analysis::signals::keyspace::inventory::{Big, Hot, Inventory, Prefix};
use crate::analysis::signals::keyspace::queues::Queue;
use crate::analysis::signals::ratio;
use crate::base::consent::Consent;
use crate::base::text::{bytes, command_name, duration, listed, number, percent};

const UNKNOWN: &str = "?";
const LEAST_UNEXPLAINED_BYTES: f64 = 16e6;

pub const BIG: [&str; 5] = ["Key", "Type", "Size", "Elements", "TTL"];
pub const HOT: [&str; 4] = ["Key", "Share", "Seen by", "Mostly"];
pub const PREFIXES: [&str; 6] = ["Prefix", "Keys", "Size", "Share", "With TTL", "Longest TTL"];
pub const QUEUES: [&str; 7] = ["Queue", "Of", "Waiting", "In/s", "Out/s", "Workers", "Empty in"];

pub fn big(key: &Big) -> [String; 5] {
    [
        in_database(&key.key, key.database),
        key.kind.clone(),
        bytes(key.bytes as f64),
        key.elements.map_or_else(String::new, |count| number(count as f64)),
        ttl(key.ttl_seconds),
    ]
}

pub fn hot(key: &Hot) -> [String; 4] {
    let (about, method) = match key.counter {
        Some(counter) => ("~", format!("LFU counter {counter}")),
        None => ("", key.method.clone()),
    };
    let calls = key.command.as_deref().map(command_name).into_iter().chain(key.sender.clone());
    let share = format!("{about}{}", percent(key.share));
    [in_database(&key.key, key.database), share, method, calls.collect_vec().join(" from ")]
}

pub fn prefix(prefix: &Prefix) -> [String; 6] {
    [
        if prefix.prefix.is_empty() { "(no prefix)".into() } else { format!("{}*", prefix.prefix) },
        number(prefix.count as f64),
        bytes(prefix.bytes as f64),
        percent(prefix.share),
        percent(ratio(prefix.with_ttl as f64, prefix.count as f64)),
        prefix.longest_ttl_seconds.map_or_else(String::new, duration),
    ]
}

pub fn queue(queue: &Queue) -> [String; 7] {
    let rate = |rate: Option<f64>| rate.map_or(UNKNOWN.to_owned(), number);
    let consumers = match queue.consumers {
        Some(count @ 1..) if queue.library.as_deref() != Some("BullMQ") => format!("up to {count}"),
        count => rate(count.map(|count| count as f64)),
    };
    let outlook = match queue.seconds_to_drain {
        _ if queue.is_paused => "paused".to_owned(),
        Some(0.0) => "empty".to_owned(),
        Some(seconds) => duration(seconds.ceil()),
        None if queue.growth_per_second > 0.0 => "growing".to_owned(),
        None => "steady".to_owned(),
    };
    [
        in_database(&queue.name, queue.database),
        queue.library.clone().unwrap_or_else(|| "plain list".to_owned()),
        number(queue.length as f64),
        rate(queue.in_per_second),
        rate(queue.out_per_second),
        consumers,
        outlook,
    ]
}

/// `4 in hand, 12,000 finished and kept`
pub fn other_jobs(queue: &Queue) -> String {
    let counts = [
        (queue.in_hand, "in hand"),
        (queue.scheduled, "scheduled for later"),
        (queue.finished, "finished and kept"),
        (Some(queue.lasting_results), "results with no TTL, by estimate"),
    ];
    let present = counts.into_iter().filter_map(|(count, what)| {
        Some(format!("{} {what}", number(count.filter(|&count| count > 0)? as f64)))
    });
    present.collect_vec().join(", ")
}

/// How far the scan has come, and where it is held back.
pub fn coverage(keys: &Inventory) -> Option<String> {
    let seen = keys.seen.as_ref()?;
    let mut text = format!("Measured {}", seen.text);
    text += &match seen.seconds_left {
        Some(left) => format!("; the rest would take about {}.", duration(left.ceil())),
        None if seen.age >= 60.0 => format!(", {} ago.", duration(seen.age)),
        None => ".".to_owned(),
    };
    let measured: f64 = keys.prefixes.iter().map(|prefix| prefix.bytes as f64).sum();
    if keys.data_bytes > 2.0 * measured + LEAST_UNEXPLAINED_BYTES {
        text += &format!(
            " The sizes below explain only {} of {} of data. A server judges a collection by five \
             of its elements, so one with elements of mixed sizes may be far larger than it shows.",
            bytes(measured),
            bytes(keys.data_bytes),
        );
    }
    let by_shortage = keys.spared.iter().into_group_map_by(|node| node.short_of.to_string());
    for (shortage, nodes) in by_shortage.into_iter().sorted_by_key(|(name, _)| name.clone()) {
        let nodes = listed(&nodes.iter().map(|node| &node.address).collect_vec(), 2);
        text += &format!(" The scan is slower on {nodes}, for lack of {shortage} there.");
    }
    Some(text)
}

pub fn why_no_hot_keys(history: &History) -> String {
    match Need::HotKeys.check(history) {
        Ok(_) => "No key was in use while rediag listened.".to_owned(),
        Err(_) if !history.consents.contains(&Consent::Monitor) => {
            "Without Redis 8.6, an LFU policy or slot statistics, only MONITOR can name the hot \
             keys. That needs --allow monitor."
                .to_owned()
        }
        Err(reason) => format!("The hot keys are not known: {reason}."),
    }
}

fn in_database(name: &str, database: u32) -> String {
    if database == 0 { name.to_owned() } else { format!("{name} (db {database})") }
}

fn ttl(seconds: Option<f64>) -> String {
    seconds.map_or("none".to_owned(), duration)
}

//! The first bytes of values. Each is classed and hashed as it arrives, and then dropped.

use std::cmp::Reverse;
use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;
use std::time::Duration;

use itertools::{Itertools, izip};
use redis::Value;
use tokio::time::Instant;

use super::reader::{Outcome, Reader, amount, bytes};
use super::{classes, prefixes};
use crate::evidence::keyspace::{NodeContents, ValueClass, ValueGroup};
use crate::evidence::server_output::key_name::escape;
use crate::sources::servers::link::{items, text};

/// Names are cheap, and many of them bring a small prefix to light.
pub const MOST_NAMES: usize = 20_000;
const MOST_VALUES: usize = 1500;
const MOST_VALUES_OF_A_PREFIX: usize = 300;
const FIRST_BYTES: usize = 1024;
/// A hash has no first bytes, so only a small one is read.
const LARGEST_HASH: u64 = 4096;
const LONGEST_FOR_NAMES: Duration = Duration::from_millis(1500);
const LONGEST: Duration = Duration::from_secs(5);
const MOST_GROUPS: usize = 96;
const WORDS_FOR_ERRORS: &str = "error errors exception exceptions log logs failed failure \
    failures dlq crash crashes neg negative idempotency celery bull sidekiq rq";

static SALT: LazyLock<RandomState> = LazyLock::new(RandomState::new);

#[derive(Clone, Copy)]
struct Chosen<'a> {
    database: u32,
    name: &'a [u8],
    prefix: &'a [u8],
    is_hot: bool,
}

struct Read<'a> {
    key: Chosen<'a>,
    is_hash: bool,
    class: ValueClass,
    marks: Vec<&'static str>,
    hash: u32,
    length: u64,
    ttl_ms: Option<u64>,
}

pub async fn sample(reader: &mut Reader) -> Outcome<NodeContents> {
    let started = Instant::now();
    reader.leave_no_trace().await;
    let mut names = reader.target.suspects.clone();
    let hot_count = names.len();
    while reader.place.keys_passed < MOST_NAMES
        && started.elapsed() < LONGEST_FOR_NAMES
        && let Some(page) = reader.next_page(reader.batch_size(), None).await?
    {
        names.extend(page.names.into_iter().map(|name| (page.database, name)));
    }
    let prefixes = prefixes::of(&names.iter().map(|(_, name)| name.as_slice()).collect_vec());
    let keys = izip!(0.., &names, prefixes).map(|(position, (database, name), prefix)| Chosen {
        database: *database,
        name,
        prefix,
        is_hot: position < hot_count,
    });
    let keys = keys.unique_by(|key| (key.database, key.name)).collect_vec();
    let (mut values, mut asked) = (Vec::new(), Vec::new());
    for batch in choose(&keys).chunks(reader.batch_size()) {
        if started.elapsed() > LONGEST && !asked.is_empty() {
            break;
        }
        for (database, batch) in batch.iter().copied().into_group_map_by(|key| key.database) {
            values.extend(read(reader, database, &batch).await?);
            asked.extend(batch);
        }
    }
    let value_groups = grouped(values, &keys, &asked);
    Ok(NodeContents { value_groups, ..reader.coverage() })
}

/// The prefixes take turns, so that a large one does not crowd out the rest.
fn choose<'a>(keys: &[Chosen<'a>]) -> Vec<Chosen<'a>> {
    let kinds = keys.iter().into_group_map_by(|key| (key.database, key.prefix));
    let turns = kinds
        .into_values()
        .flat_map(|kin| kin.into_iter().take(MOST_VALUES_OF_A_PREFIX).enumerate());
    let in_order = turns.sorted_by_key(|(turn, key)| (!key.is_hot, *turn));
    in_order.map(|(_, key)| *key).take(MOST_VALUES).collect()
}

async fn read<'a>(
    reader: &mut Reader,
    database: u32,
    keys: &[Chosen<'a>],
) -> Outcome<Vec<Read<'a>>> {
    let kinds = reader.ask_of_each(database, &["TYPE"], keys, &[]).await?;
    let mut values = Vec::new();
    for (kind, size_command) in [("string", &["STRLEN"][..]), ("hash", &["MEMORY", "USAGE"])] {
        let of_kind = keys.iter().zip(&kinds).filter(|(_, its_kind)| text(its_kind) == kind);
        let keys = of_kind.map(|(key, _)| *key).collect_vec();
        let lengths = reader.ask_of_each(database, size_command, &keys, &[]).await?;
        let ttls = reader.ask_of_each(database, &["PTTL"], &keys, &[]).await?;
        let is_hash = kind == "hash";
        let unread = izip!(keys, lengths, ttls).filter_map(|(key, length, ttl)| {
            let is_there = ttl != Value::Int(-2);
            let length =
                amount(&length).filter(|&size| is_there && (!is_hash || size <= LARGEST_HASH))?;
            let (class, ttl_ms) = (ValueClass::default(), amount(&ttl));
            Some(Read { key, is_hash, class, marks: Vec::new(), hash: 0, length, ttl_ms })
        });
        values.extend(class_all(reader, database, unread.collect()).await?);
    }
    Ok(values)
}

/// All of `values` are of one type.
async fn class_all<'a>(
    reader: &mut Reader,
    database: u32,
    mut values: Vec<Read<'a>>,
) -> Outcome<Vec<Read<'a>>> {
    let is_hash = values.first().is_some_and(|value| value.is_hash);
    let longest = values.iter().map(|value| value.length as usize).max().unwrap_or(0);
    let reply_bytes = if reader.is_short_of_memory() { 4096 } else { 65_536 };
    let bytes_each = if is_hash { longest } else { longest.min(FIRST_BYTES) } + 16;
    let last = (FIRST_BYTES - 1).to_string();
    let (command, range) =
        if is_hash { ("HSCAN", vec!["0"]) } else { ("GETRANGE", vec!["0", &last]) };
    for batch in values.chunks_mut((reply_bytes / bytes_each).max(1)) {
        let keys = batch.iter().map(|value| value.key).collect_vec();
        let replies = reader.ask_of_each(database, &[command], &keys, &range).await?;
        for (value, reply) in batch.iter_mut().zip(&replies) {
            let head = match items(reply) {
                [_, fields] => &classes::hash_as_json(items(fields).iter().map(bytes).tuples()),
                _ => bytes(reply),
            };
            value.class = classes::of(head);
            value.hash = SALT.hash_one(head) as u32;
            if !is_hash {
                value.marks = classes::marks(head);
            }
        }
    }
    Ok(values)
}

fn grouped(values: Vec<Read>, seen: &[Chosen], asked: &[Chosen]) -> Vec<ValueGroup> {
    let [seen, asked] =
        [seen, asked].map(|keys| keys.iter().counts_by(|key| (key.database, key.prefix.to_vec())));
    let alike = values.into_iter().into_group_map_by(|value| {
        (value.key.database, value.key.prefix, value.is_hash, value.class)
    });
    let groups = alike.into_iter().map(|((database, prefix, ..), values)| {
        let kind = (database, prefix.to_vec());
        ValueGroup { weight: seen[&kind] as f64 / asked[&kind] as f64, ..summary(&values) }
    });
    let importance = |group: &ValueGroup| Reverse((group.class.is_error(), group.count));
    groups.sorted_by_key(importance).take(MOST_GROUPS).collect()
}

fn summary(values: &[Read]) -> ValueGroup {
    let first = &values[0];
    let lengths = values.iter().map(|value| value.length);
    let ttls = values.iter().filter_map(|value| value.ttl_ms).sorted().collect_vec();
    let hashes = values.iter().counts_by(|value| value.hash);
    let commonest = hashes.into_iter().max_by_key(|(_, count)| *count).unwrap_or_default();
    let is_in_all = |mark: &&&str| values.iter().all(|value| value.marks.contains(mark));
    let in_any = values.iter().flat_map(|value| &value.marks).unique();
    ValueGroup {
        database: first.key.database,
        prefix: escape(first.key.prefix),
        is_named_for_errors: values.iter().all(|value| is_named_for_errors(value.key.name)),
        is_hash: first.is_hash,
        class: first.class,
        count: values.len() as u64,
        weight: 1.0,
        hot: values.iter().filter(|value| value.key.is_hot).count() as u64,
        key: escape(first.key.name),
        least_bytes: lengths.clone().min().unwrap_or(0),
        most_bytes: lengths.clone().max().unwrap_or(0),
        total_bytes: lengths.sum(),
        commonest_hash: commonest.0,
        commonest_count: commonest.1 as u64,
        without_ttl: (values.len() - ttls.len()) as u64,
        median_ttl_ms: ttls.get(ttls.len() / 2).copied(),
        longest_ttl_ms: ttls.last().copied(),
        marks: first.marks.iter().filter(is_in_all).map(ToString::to_string).collect(),
        marks_in_any: in_any.map(ToString::to_string).collect(),
    }
}

fn is_named_for_errors(name: &[u8]) -> bool {
    let mut words = name.split(|byte| !byte.is_ascii_alphabetic());
    words.any(|word| WORDS_FOR_ERRORS.split(' ').any(|it| word.eq_ignore_ascii_case(it.as_bytes())))
}

impl AsRef<[u8]> for Chosen<'_> {
    fn as_ref(&self) -> &[u8] {
        self.name
    }
}

//! The sampled values, by prefix: how many are errors, and for how long they will stay.

use std::cmp::Reverse;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::purpose::{self, Purpose};
use super::{Seen, median, seconds};
use crate::analysis::history::History;
use crate::analysis::signals::ratio;
use crate::evidence::keyspace::{NodeContents, Probe, ValueClass, ValueGroup};

const MOST_PREFIXES: usize = 24;
/// Errors that the sample missed may carry a longer id or message than those it saw.
const LENGTH_MARGIN: f64 = 0.2;

#[derive(Serialize, JsonSchema)]
pub struct Values {
    /// How many names the values were chosen from.
    pub seen: Seen,
    pub count: f64,
    /// Those with the most errors first, then the largest.
    pub prefixes: Vec<Prefix>,
}

#[derive(Serialize, JsonSchema)]
pub struct Prefix {
    /// Empty for the keys that have none.
    pub prefix: String,
    /// How many of its values were read.
    pub count: f64,
    /// The commonest class among those that are no errors, as a plural.
    pub usual_class: Option<String>,
    pub usual_bytes: Option<f64>,
    /// The share that are flags, numbers, or markers for something absent.
    pub trivial_share: f64,
    /// The share that are one and the same value, which is neither trivial nor a known error.
    pub identical_share: f64,
    pub errors: Option<Errors>,
    /// Any one of its keys.
    pub example: Key,
}

#[derive(Serialize, JsonSchema)]
pub struct Errors {
    pub count: f64,
    pub share: f64,
    /// In the whole keyspace.
    pub estimated_keys: f64,
    /// The commonest, as a plural.
    pub class: String,
    pub mean_bytes: f64,
    /// The share of the errors that are the very same bytes.
    pub identical_share: f64,
    /// How many are among the hot keys.
    pub hot: u64,
    /// The names say that errors are kept there on purpose, as in a log.
    pub is_by_design: bool,
    pub without_ttl: f64,
    /// Seconds from now.
    pub median_ttl: Option<f64>,
    pub longest_ttl: Option<f64>,
    pub example: Key,
    /// Where the prefix was seen, with or without errors.
    pub places: Vec<Place>,
    pub are_in_hashes: bool,
    /// What tells them from the other keys under the prefix: their length, and a word.
    pub least_bytes: u64,
    pub most_bytes: u64,
    pub mark: Option<String>,
    /// How many sampled values under the prefix should stay.
    pub neighbours: f64,
    /// Whether that length and that word leave every one of those alone.
    pub can_be_told_apart: bool,
    /// What the prefix, or a longer one under it, suggests that the keys are.
    pub purpose: Option<Purpose>,
    /// The prefix has a word such as `cache` or `page` in it.
    pub is_named_as_cache: bool,
    /// They are HTTP responses or pages, which nobody keeps as the only copy of anything.
    pub are_responses: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Key {
    pub address: String,
    pub database: u32,
    pub key: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Place {
    pub address: String,
    pub database: u32,
    pub prefix: String,
    pub has_errors: bool,
}

type Found<'a> = (&'a NodeContents, &'a ValueGroup);

pub fn of(history: &History) -> Values {
    let nodes = history.samples.read(Probe::Values, history.now);
    let all = nodes.flat_map(|node| node.value_groups.iter().map(move |group| (node, group)));
    let all = all.collect_vec();
    let seen = Seen::by(Probe::Values, history);
    let by_prefix = all.iter().copied().into_group_map_by(|(_, it)| (it.database, &it.prefix));
    let in_order = by_prefix.into_iter().sorted_by_cached_key(|(name, groups)| {
        let errors = count(&only(groups, ValueClass::is_error));
        (Reverse((errors as u64, count(groups) as u64)), *name)
    });
    let prefixes = in_order.take(MOST_PREFIXES).map(|(_, groups)| prefix(&groups, &all, seen.age));
    Values { prefixes: prefixes.collect(), count: count(&all), seen }
}

fn prefix(groups: &[Found], all: &[Found], age: f64) -> Prefix {
    let usual = only(groups, |class| !class.is_error());
    let trivial = only(groups, |class| matches!(class, ValueClass::Flag | ValueClass::Negative));
    let content = only(groups, |class| class > ValueClass::Flag);
    Prefix {
        prefix: groups[0].1.prefix.clone(),
        count: count(groups),
        usual_class: commonest(&usual).map(|(_, group)| group.class.to_string()),
        usual_bytes: (!usual.is_empty()).then(|| mean_bytes(&usual)),
        trivial_share: ratio(count(&trivial), count(groups)),
        identical_share: ratio(identical(&content), count(groups)),
        errors: errors(groups, all, age),
        example: key(commonest(&content).unwrap_or(groups[0])),
    }
}

fn errors(groups: &[Found], all: &[Found], age: f64) -> Option<Errors> {
    let errors = only(groups, ValueClass::is_error);
    let (main, each) = (commonest(&errors)?, || errors.iter().map(|(_, group)| *group));
    let from_now = |ms| (seconds(ms) - age).max(0.0);
    let least = each().map(|group| group.least_bytes).min()? as f64 * (1.0 - LENGTH_MARGIN);
    let most = each().map(|group| group.most_bytes).max()? as f64 * (1.0 + LENGTH_MARGIN);
    let is_neighbour = |(_, group): &Found| {
        (group.database == main.1.database && group.prefix.starts_with(&main.1.prefix))
            && ((!group.class.is_error() || group.is_named_for_errors) && !group.is_hash)
    };
    let neighbours = all.iter().copied().filter(is_neighbour).collect_vec();
    let lookalikes = neighbours.iter().map(|(_, group)| *group);
    let lookalikes =
        lookalikes.filter(|it| it.least_bytes as f64 <= most && it.most_bytes as f64 >= least);
    let lookalikes = lookalikes.collect_vec();
    // Any id or price that the sample missed may have a status code in it.
    let is_in_lookalike = |mark: &String| {
        lookalikes.iter().any(|it| it.marks_in_any.contains(mark) || mark.parse::<u16>().is_ok())
    };
    let mut shared = main.1.marks.iter().filter(|mark| each().all(|it| it.marks.contains(mark)));
    let mark = shared.find(|mark| !is_in_lookalike(mark)).cloned();
    let stands_for = |(node, group): &Found| {
        group.count as f64 * group.weight * ratio(node.keys_in_all as f64, node.keys_seen as f64)
    };
    let places = groups.iter().unique_by(|(node, _)| &node.address).map(|(node, group)| Place {
        address: node.address.clone(),
        database: group.database,
        prefix: group.prefix.clone(),
        has_errors: errors.iter().any(|(other, _)| other.address == node.address),
    });
    let mut under_it = all.iter().filter(|(_, group)| group.prefix.starts_with(&main.1.prefix));
    Some(Errors {
        purpose: under_it.find_map(|(_, group)| Purpose::of(&group.prefix)),
        is_named_as_cache: purpose::is_named_as_cache(&main.1.prefix),
        are_responses: each()
            .all(|group| matches!(group.class, ValueClass::HttpError | ValueClass::ErrorPage)),
        count: count(&errors),
        share: ratio(count(&errors), count(groups)),
        estimated_keys: errors.iter().map(stands_for).sum::<f64>().round(),
        class: main.1.class.to_string(),
        mean_bytes: mean_bytes(&errors),
        identical_share: ratio(identical(&errors), count(&errors)),
        hot: each().map(|group| group.hot).sum(),
        is_by_design: each().all(|group| group.is_named_for_errors),
        without_ttl: each().map(|group| group.without_ttl).sum::<u64>() as f64,
        median_ttl: median(each().filter_map(|it| it.median_ttl_ms).map(from_now)),
        longest_ttl: each().filter_map(|group| group.longest_ttl_ms).max().map(from_now),
        example: key(main),
        places: places.collect(),
        are_in_hashes: main.1.is_hash,
        least_bytes: least as u64,
        most_bytes: most as u64,
        neighbours: count(&neighbours),
        can_be_told_apart: mark.is_some() || lookalikes.is_empty(),
        mark,
    })
}

fn only<'a>(groups: &[Found<'a>], is_wanted: impl Fn(ValueClass) -> bool) -> Vec<Found<'a>> {
    groups.iter().copied().filter(|(_, group)| is_wanted(group.class)).collect()
}

fn count(groups: &[Found]) -> f64 {
    groups.iter().map(|(_, group)| group.count).sum::<u64>() as f64
}

fn mean_bytes(groups: &[Found]) -> f64 {
    ratio(groups.iter().map(|(_, group)| group.total_bytes).sum::<u64>() as f64, count(groups))
}

fn commonest<'a>(groups: &[Found<'a>]) -> Option<Found<'a>> {
    groups.iter().copied().max_by_key(|(_, group)| group.count)
}

/// How many have the commonest hash.
fn identical(groups: &[Found]) -> f64 {
    let by_hash = groups.iter().map(|(_, group)| (group.commonest_hash, group.commonest_count));
    by_hash.into_grouping_map().sum().into_values().max().unwrap_or(0) as f64
}

fn key((node, group): Found) -> Key {
    Key { address: node.address.clone(), database: group.database, key: group.key.clone() }
}

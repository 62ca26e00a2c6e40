//! Bytes sent for each hit. When errors replace the cached content, only this counter moves.

use std::sync::LazyLock;

use hashbrown::HashSet;
use schemars::JsonSchema;
use serde::Serialize;

use super::load::{BULKY, READS, VALUE_READS, bytes_to_clients};
use super::median;
use crate::analysis::history::History;
use crate::analysis::history::interval::{CommandUse, Interval};
use crate::analysis::history::node::NodeHistory;
use crate::analysis::signals::ratio;
use crate::base::clock::Timestamp;
use crate::evidence::server_output::info::Info;

/// Fewer hits than this in an interval say nothing of their size.
const LEAST_HITS: f64 = 10.0;
/// The present is this many intervals, so that a fall shows soon and one odd second does not.
const PRESENT: usize = 2;
/// Of the past, the newest intervals are all looked at and the rest only here and there.
const POINTS: usize = 12;
/// The fall is taken to have happened when replies were last this much larger.
const STEP: f64 = 1.5;
/// A miss, `+OK` or a small number.
const BYTES_PER_OTHER_REPLY: f64 = 5.0;
/// A generous guess, which is taken only from the earlier figure and so can only hide a fall.
const BYTES_PER_BULKY_REPLY: f64 = 8192.0;
/// Likewise.
const BYTES_PER_ERROR: f64 = 400.0;
/// Share of the lookups up to which a command is rare enough for such a guess.
const RARE: f64 = 0.02;
/// Besides the reads, these reply with stored data of any size.
#[rustfmt::skip]
const ALSO_RETURN_DATA: [&str; 37] = [
    "blmove", "blmpop", "blpop", "brpop", "brpoplpush", "bzmpop", "bzpopmax", "bzpopmin",
    "eval_ro", "evalsha", "evalsha_ro", "fcall", "fcall_ro", "getdel", "getset", "hscan", "lmove",
    "lmpop", "lpop", "rpop", "rpoplpush", "sdiff", "sinter", "sort", "spop", "srandmember", "sscan",
    "sunion", "xautoclaim", "xclaim", "xrevrange", "zmpop", "zpopmax", "zpopmin", "zrangebylex",
    "zscan", "zunion",
];

#[derive(Serialize, JsonSchema)]
pub struct Replies {
    pub address: String,
    pub hits_per_second: f64,
    pub hit_ratio: f64,
    pub bytes_per_hit: f64,
    /// Before they last shrank, by more than the mix of commands explains; none if they have not.
    pub bytes_before: Option<f64>,
    pub seconds_since_fall: Option<f64>,
    /// Since the counters were reset; none if a common command that returns data has dwindled.
    pub lifetime_bytes: Option<f64>,
}

struct Point<'a> {
    hits: f64,
    misses: f64,
    bytes: f64,
    bulky_calls: f64,
    errors: f64,
    /// The commands that reply with stored data.
    sources: Vec<(&'a str, CommandUse)>,
}

/// The bytes that were sent in an interval of the past.
struct Earlier {
    at: Timestamp,
    per_hit: f64,
    per_second: f64,
}

pub fn of(history: &History) -> Vec<Replies> {
    history.answering().filter_map(|(address, node)| of_node(address, node, history)).collect()
}

fn of_node(address: &str, node: &NodeHistory, history: &History) -> Option<Replies> {
    let info = &node.info.as_ref()?.value;
    let newest_first = || node.intervals.iter().rev();
    let present = newest_first().take(PRESENT).map(|interval| Point::during(interval, info));
    let present: Vec<Point> = present.collect::<Option<_>>()?;
    let now = present.iter().max_by(|left, right| left.at_most().total_cmp(&right.at_most()))?;

    let seconds: f64 = newest_first().take(PRESENT).map(|interval| interval.seconds).sum();
    let bytes_per_second = present.iter().map(|point| point.bytes).sum::<f64>() / seconds;
    let stride = (node.intervals.len() / POINTS).max(1);
    let spread = newest_first().skip(PRESENT).enumerate();
    let spread = spread.filter(|(age, _)| *age < POINTS || age % stride == 0).map(|(_, it)| it);
    let larger = now.at_most() * STEP;
    // Most nodes' replies never were larger, and two counters are enough to show that.
    let spread = spread.skip_while(|interval| {
        bytes_to_clients(|field| interval.change(field), info) < larger * interval.work.hits
    });
    let past = spread.filter_map(|interval| {
        let point = Point::during(interval, info)?;
        let (per_hit, per_second) = (point.at_least_beside(now)?, point.bytes / interval.seconds);
        Some(Earlier { at: interval.at, per_hit, per_second })
    });
    let mut before: Vec<_> = past.skip_while(|it| it.per_hit < larger).collect();
    // One odd second is no past: a client that starts may ask for the table of all commands.
    // And a flood of new, small reads lowers the mean too, but adds to the bytes.
    if before.len() < 2 || median(before.iter().map(|it| it.per_second)) <= Some(bytes_per_second) {
        before.clear();
    }
    let bytes_before = median(before.iter().map(|it| it.per_hit)).filter(|&it| it >= larger);
    Some(Replies {
        address: address.to_owned(),
        hits_per_second: present.iter().map(|point| point.hits).sum::<f64>() / seconds,
        hit_ratio: ratio(now.hits, now.hits + now.misses),
        bytes_per_hit: now.at_most(),
        bytes_before,
        seconds_since_fall: bytes_before
            .and(before.first())
            .map(|it| history.now.seconds_since(it.at)),
        lifetime_bytes: Point::ever(info).and_then(|it| it.at_least_beside(now)),
    })
}

impl<'a> Point<'a> {
    fn during(interval: &'a Interval, info: &Info) -> Option<Self> {
        let calls = interval.commands.iter().map(|(name, used)| (&**name, *used));
        Self::of(|field| interval.change(field), calls, info)
    }

    fn ever(info: &'a Info) -> Option<Self> {
        let used = |calls, usec| CommandUse { calls, usec, ..CommandUse::default() };
        let calls = info.command_totals().map(|(name, it)| (name, used(it.calls, it.usec)));
        Self::of(|field| info.number(field).unwrap_or(0.0), calls, info)
    }

    /// None unless most of the reading is of single values.
    fn of(
        counter: impl Fn(&str) -> f64,
        calls: impl Iterator<Item = (&'a str, CommandUse)>,
        info: &Info,
    ) -> Option<Self> {
        static SOURCES: LazyLock<HashSet<&str>> =
            LazyLock::new(|| READS.into_iter().chain(ALSO_RETURN_DATA).collect());
        let (hits, misses) = (
            Some(counter("keyspace_hits")).filter(|&hits| hits >= LEAST_HITS)?,
            counter("keyspace_misses"),
        );
        let (mut sources, mut others, mut bulky_calls) = (Vec::new(), misses, 0.0);
        for (name, used) in calls {
            if SOURCES.contains(name) {
                sources.push((name, used));
            } else if BULKY.contains(&name) || name == "info" {
                bulky_calls += used.calls;
            } else {
                others += used.calls;
            }
        }
        let calls_of = |names: &[&str]| -> f64 {
            sources.iter().filter(|(name, _)| names.contains(name)).map(|(_, it)| it.calls).sum()
        };
        (calls_of(&READS[..VALUE_READS]) > calls_of(&READS) / 3.0).then(|| Self {
            errors: counter("total_error_replies"),
            bytes: bytes_to_clients(counter, info) - others * BYTES_PER_OTHER_REPLY,
            hits,
            misses,
            bulky_calls,
            sources,
        })
    }

    fn at_most(&self) -> f64 {
        self.bytes.max(0.0) / self.hits
    }

    /// None if a command that has since dwindled could account for any fall by itself.
    fn at_least_beside(&self, now: &Self) -> Option<f64> {
        let dwindled = self.sources.iter().filter(|(name, _)| self.has_dwindled(name, now));
        let dwindled: f64 = dwindled.map(|(_, used)| used.calls).sum();
        let others =
            (self.bulky_calls + dwindled) * BYTES_PER_BULKY_REPLY + self.errors * BYTES_PER_ERROR;
        (dwindled <= (self.hits + self.misses) * RARE)
            .then(|| (self.bytes - others).max(0.0) / self.hits)
    }

    /// Only its time shows how many items a command returned. A value read is meant to get quicker.
    fn has_dwindled(&self, command: &str, now: &Self) -> bool {
        let ((calls, usec), (calls_now, usec_now)) =
            (self.per_lookup(command), now.per_lookup(command));
        calls > calls_now * STEP
            || (usec > usec_now * STEP && !READS[..VALUE_READS].contains(&command))
    }

    /// Calls and microseconds.
    fn per_lookup(&self, command: &str) -> (f64, f64) {
        let found = self.sources.iter().find(|(name, _)| *name == command);
        let (used, lookups) =
            (found.map(|(_, used)| *used).unwrap_or_default(), self.hits + self.misses);
        (used.calls / lookups, used.usec / lookups)
    }
}

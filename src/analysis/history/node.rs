//! The recent past of one node.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

use super::Timed;
use super::callers::Callers;
use super::database_falls::DatabaseFalls;
use super::heard::Heard;
use super::interval::{Break, Interval, Names, Reading};
use super::key_count::KeyCount;
use super::memory_pressure::MemoryPressure;
use crate::base::bounded::push_bounded;
use crate::base::clock::Timestamp;
use crate::base::text;
use crate::evidence::server::{
    ClientGroup, ClusterNode, Failure, LatencyEvent, NodeSample, NodeState, OwnTraffic, Question,
    Route, SETTINGS_IN_INFO, Shortage, SlowEntry,
};
use crate::evidence::server_output::info::{self, Info};

const CLIENT_LISTS_KEPT: usize = 6;
const SLOW_ENTRIES_KEPT: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, schemars::JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Role {
    Primary,
    Replica,
}

#[derive(Clone, Default)]
pub struct NodeHistory {
    pub state: NodeState,
    pub state_since: Timestamp,
    /// Why it is not answering.
    pub failure: Option<String>,
    /// The last that was read, which is stale unless the node is answering.
    pub info: Option<Timed<Arc<Info>>>,
    /// The last round trip or, while it hangs, the wait so far.
    pub round_trip_ms: Option<f64>,
    /// The shortest round trip so far, which is about what the network takes.
    pub fastest_round_trip_ms: Option<f64>,
    /// When a replica's link was first and last seen down, in its latest outage.
    pub link_outage: Option<(Timestamp, Timestamp)>,
    /// Oldest first. A restart or a counter reset leaves a gap.
    pub intervals: VecDeque<Arc<Interval>>,
    pub key_count: KeyCount,
    pub database_falls: DatabaseFalls,
    pub memory_pressure: MemoryPressure,
    /// Its view of the cluster. It is sent again only when it changes, so `at` may be old.
    pub view: Option<Timed<Arc<Vec<ClusterNode>>>>,
    /// When its view was first seen to be as it is now.
    pub view_since: Timestamp,
    /// When it was last seen to get another role, or more or fewer slots.
    pub reassigned_at: Option<Timestamp>,
    /// Oldest first.
    pub client_lists: VecDeque<Timed<Arc<Vec<ClientGroup>>>>,
    pub callers: Callers,
    pub heard: Option<Arc<Heard>>,
    /// Oldest first, each at the time when it ran, by our clock. None until the log has been read.
    pub slow_log: Option<VecDeque<Timed<SlowEntry>>>,
    pub latency_events: Option<Vec<Timed<LatencyEvent>>>,
    pub settings: Option<Arc<BTreeMap<String, String>>>,
    pub unanswered: BTreeMap<Question, String>,
    /// A paste of its replies lacks a part.
    pub is_cut: bool,
    pub route: Option<Route>,
    /// Why it is being asked less than usual.
    pub short_of: Option<Shortage>,
    /// The last INFO that had latency percentiles, which only a few do.
    pub percentiles: Option<Timed<Arc<Info>>>,
    /// rediag's own share of the counters in `info`.
    pub own: OwnTraffic,
    longest_wait: Option<(f64, Timestamp)>,
    slot_count: Option<usize>,
}

impl NodeHistory {
    pub fn is_answering(&self) -> bool {
        matches!(self.state, NodeState::Ok | NodeState::Loading) && self.failure.is_none()
    }

    pub fn role(&self) -> Option<Role> {
        let is_replica = self.info.as_ref()?.value.is_replica()?;
        Some(if is_replica { Role::Replica } else { Role::Primary })
    }

    /// As last read, from INFO where that has it, since INFO is read more often.
    pub fn setting(&self, name: &str) -> Option<&str> {
        let info = self.info.as_ref().filter(|_| SETTINGS_IN_INFO.contains(&name));
        let in_info = info.and_then(|info| info.value.get(&name.replace('-', "_")));
        in_info.or_else(|| self.settings.as_ref()?.get(name).map(String::as_str))
    }

    /// The intervals that ended within `span` of `now`, newest first. While the node is answering
    /// that includes the last one, however far apart the samples are.
    pub fn within(
        &self,
        span: Duration,
        now: Timestamp,
    ) -> impl Iterator<Item = &Interval> + Clone {
        let latest = self.info.as_ref().filter(|_| self.is_answering()).map(|info| info.at);
        let horizon = latest.unwrap_or(now) - span + Duration::from_millis(250);
        self.intervals
            .iter()
            .rev()
            .map(Arc::as_ref)
            .take_while(move |interval| interval.at > horizon)
    }

    /// The median, the 99th and the 99.9th percentile of a command, in milliseconds, since the
    /// node's counters began. The server may have been set to track others.
    pub fn percentiles_ms(&self, command: &str) -> [Option<f64>; 3] {
        let field = format!("{}{command}", info::PERCENTILES);
        let line = self.percentiles.as_ref().and_then(|info| info.value.get(&field));
        ["p50", "p99", "p99.9"].map(|key| Some(info::part_number(line?, key)? / 1000.0))
    }

    /// The median of the last few seconds.
    pub fn usual_round_trip_ms(&self, now: Timestamp) -> Option<f64> {
        let intervals = self.within(super::WINDOW, now);
        let mut round_trips: Vec<f64> = intervals.filter_map(|it| it.round_trip_ms).collect();
        round_trips.sort_by(f64::total_cmp);
        round_trips.get(round_trips.len() / 2).copied()
    }

    /// For when what follows is from much later, and must not be compared with what is here.
    pub fn start_afresh(&mut self) {
        *self = Self { intervals: std::mem::take(&mut self.intervals), ..Self::default() };
    }

    /// Returns what is worth a line on the timeline, worded to follow the node's address.
    pub fn ingest(
        &mut self,
        at: Timestamp,
        sample: NodeSample,
        depth: usize,
        names: &mut Names,
    ) -> Vec<String> {
        let mut events = Vec::new();
        let net_round_trip = |total: u64| total.saturating_sub(sample.own_delay_us) as f64 / 1000.0;
        self.round_trip_ms = sample.round_trip_us.map(net_round_trip);
        (self.route, self.short_of) = (sample.route, sample.short_of);
        let of_ping = sample.late_ping.map(|it| (it.waited_us as f64 / 1000.0, it.answered_at));
        let waits = self.round_trip_ms.map(|ms| (ms, at)).into_iter().chain(of_ping);
        self.longest_wait = waits.max_by(|one, other| one.0.total_cmp(&other.0));
        if let Some(Failure { state, detail }) = sample.failure {
            self.failure = Some(detail);
            events.extend(self.enter_state(at, state));
            return events;
        }
        let info = sample.info.map(Info::parse);
        let is_loading = info.as_ref().is_some_and(|info| info.get("loading") == Some("1"));
        self.failure = None;
        self.fastest_round_trip_ms =
            self.fastest_round_trip_ms.into_iter().chain(self.round_trip_ms).reduce(f64::min);
        events.extend(
            self.enter_state(at, if is_loading { NodeState::Loading } else { NodeState::Ok }),
        );
        if let Some(info) = info {
            events.extend(self.add_info(at, info, sample.own, depth, names));
        } else if sample.unanswered.contains_key(&Question::Info) {
            // Or its last figures would pass for current ones.
            self.info = None;
            self.intervals.clear();
        }
        (self.unanswered, self.is_cut) = (sample.unanswered, sample.is_cut);
        self.settings = sample.settings.map(Arc::new).or(self.settings.take());
        if let Some(view) = sample.cluster {
            events.extend(self.count_slots(at, &view));
            if self.view.as_ref().is_none_or(|former| *former.value != view) {
                self.view_since = at;
            }
            self.view = Some(Timed { at, value: Arc::new(view) });
        }
        if let Some(clients) = sample.clients {
            self.callers.follow(&clients);
            push_bounded(
                &mut self.client_lists,
                Timed { at, value: Arc::new(clients) },
                CLIENT_LISTS_KEPT,
            );
        }
        let by_our_clock = self.clock_converter();
        if let Some(entries) = sample.slow_log {
            let log = self.slow_log.get_or_insert_default();
            for value in entries {
                push_bounded(
                    log,
                    Timed { at: by_our_clock(value.epoch_s), value },
                    SLOW_ENTRIES_KEPT,
                );
            }
        }
        if let Some(latest) = sample.latency_events {
            let timed = |value: LatencyEvent| Timed { at: by_our_clock(value.epoch_s), value };
            self.latency_events = Some(latest.into_iter().map(timed).collect());
        }
        events
    }

    fn enter_state(&mut self, at: Timestamp, state: NodeState) -> Option<String> {
        let former = std::mem::replace(&mut self.state, state);
        if former == state {
            return None;
        }
        self.state_since = at;
        let event = match state {
            NodeState::Connecting => return None,
            NodeState::Ok if former == NodeState::Connecting => return None,
            NodeState::Ok => "answers again",
            NodeState::Loading => "is loading its data",
            NodeState::Busy => "answers BUSY",
            NodeState::Hanging => "stopped answering",
            NodeState::Full => "refuses connections at maxclients",
            NodeState::Unreachable => "cannot be reached from here",
            NodeState::Denied => "refuses our credentials",
            NodeState::NotRedis => "does not answer as Redis does",
        };
        Some(event.to_owned())
    }

    fn count_slots(&mut self, at: Timestamp, view: &[ClusterNode]) -> Option<String> {
        let count = view.iter().find(|node| node.has_flag("myself"))?.slot_count();
        let former = self.slot_count.replace(count).filter(|&former| former != count)?;
        self.reassigned_at = Some(at);
        Some(format!("now serves {}, and served {former}", text::counted(count, "slot")))
    }

    fn add_info(
        &mut self,
        at: Timestamp,
        info: Info,
        own: OwnTraffic,
        depth: usize,
        names: &mut Names,
    ) -> Vec<String> {
        let mut events = Vec::new();
        if let Some(earlier) = &self.info {
            let before = Reading { at: earlier.at, info: &earlier.value, own: &self.own };
            let after = Reading { at, info: &info, own: &own };
            match Interval::between(before, after, names) {
                Ok(interval) => {
                    self.memory_pressure.follow(&interval, before, after);
                    let (round_trip_ms, longest_wait) = (self.round_trip_ms, self.longest_wait);
                    let interval = Interval { round_trip_ms, longest_wait, ..interval };
                    push_bounded(&mut self.intervals, Arc::new(interval), depth);
                }
                Err(Break::Restarted) => events.push("restarted".to_owned()),
                Err(Break::CountersReset) => events.push("had its counters reset".to_owned()),
            }
        }
        self.key_count.follow(at, &info);
        self.database_falls.follow(at, &info);
        if info.is_link_down() {
            let was_down = self.info.as_ref().is_some_and(|former| former.value.is_link_down());
            let since = self.link_outage.filter(|_| was_down).map_or(at, |(since, _)| since);
            self.link_outage = Some((since, at));
        }
        let former_role = self.role();
        let has_percentiles = info.fields_starting(info::PERCENTILES).next().is_some();
        (self.info, self.own) = (Some(Timed { at, value: Arc::new(info) }), own);
        if has_percentiles {
            self.percentiles = self.info.clone();
        }
        if let (Some(former), Some(role)) = (former_role, self.role())
            && former != role
        {
            self.reassigned_at = Some(at);
            events.push(format!("became a {role}"));
        }
        events
    }

    /// From seconds by the server's clock, which may be far from ours.
    pub fn clock_converter(&self) -> impl Fn(i64) -> Timestamp + use<> {
        let offset_ms = self.info.as_ref().and_then(|Timed { at, value }| {
            Some(at.0.saturating_sub((value.number("server_time_usec")? / 1000.0) as i64))
        });
        move |epoch_s| {
            Timestamp(epoch_s.saturating_mul(1000).saturating_add(offset_ms.unwrap_or(0)))
        }
    }
}

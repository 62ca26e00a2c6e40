//! One node's load, shared out among its callers by the best evidence that there is.
//!
//! The node says how often each command runs. Who runs it comes from MONITOR or, failing that, from
//! the last command of each connection. Where the connections have counters, the table of callers
//! against commands is then scaled until both its rows and its columns add up.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::{Basis, Identity};
use crate::analysis::history::heard::Heard;
use crate::analysis::history::node::NodeHistory;
use crate::analysis::history::{History, WINDOW};
use crate::analysis::signals::ratio;
use crate::analysis::signals::usage::Usage;
use crate::evidence::clients::{ClientGroup, HeardClient, Pace};

/// After this, what MONITOR showed is no longer taken for the present.
const HEARD_VALID_SECONDS: f64 = 300.0;
/// A connection that was idle for longer has no part in the present load.
const MOST_IDLE_SECONDS: u64 = 10;
/// Beside the 1 of a connection that is at work: one that was a moment ago, and one that was not
/// seen with the command but could be sending it between others.
const WEIGHT_OF_RESTING: f64 = 0.1;
const WEIGHT_OF_UNSEEN: f64 = 0.001;
/// Less than this share of the load is the difference between two clocks, and no caller.
const LEAST_UNLISTED_SHARE: f64 = 0.1;
const FITTING_ROUNDS: usize = 12;

pub struct Part<'a> {
    pub identity: Identity<'a>,
    /// Its connections in the latest list.
    pub groups: Vec<&'a ClientGroup>,
    /// In the order of [`NodeLoad::commands`].
    pub calls: Vec<f64>,
    /// None where the node gives no rates and its list no counters.
    pub per_second: Option<f64>,
    pub bytes_in: Option<f64>,
    pub bytes_out: Option<f64>,
    /// For each command, whether the caller was seen to send it.
    pub was_seen: Vec<bool>,
}

pub struct NodeLoad<'a> {
    /// Each with its calls a second, and whether MONITOR showed who sends it.
    pub commands: Vec<(String, f64, bool)>,
    /// The last stands for the connections that no list shows.
    pub parts: Vec<Part<'a>>,
    pub basis: Basis,
    /// Connections come and go, so a list may miss callers.
    pub has_churn: bool,
}

impl<'a> NodeLoad<'a> {
    pub fn of(node: &'a NodeHistory, history: &History) -> Self {
        let usage = Usage::over(node.within(WINDOW, history.now));
        let is_replica = node.intervals.back().is_some_and(|it| it.is_on_replica);
        let usage = usage.callers_part(is_replica);
        let running = usage.commands().filter(|it| it.per_second > 0.0);
        let commands = running.map(|it| (it.name, it.per_second, false)).collect_vec();
        let has_churn = usage.rate("total_connections_received") >= 1.0;
        let mut load = Self { commands, parts: Vec::new(), basis: Basis::Estimate, has_churn };
        let heard = node.heard.as_deref().filter(|heard| {
            history.now.seconds_since(heard.at) < HEARD_VALID_SECONDS && !heard.has_newcomer(node)
        });
        load.list_callers(node, heard);
        load.weigh_by_last_commands(node);
        let heard_share = heard.map_or(0.0, |heard| load.weigh_by_monitor(heard));
        load.fit_columns();
        let is_heard_well = heard_share > 0.9
            && heard.is_some_and(|heard| !heard.has_load_changed(node, history.now));
        match load.counted(node) {
            Some(counted) if !is_heard_well || counted.is_whole() => load.take_counters(counted),
            counted if usage.seconds > 0.0 => {
                load.take_rows(heard.filter(|_| is_heard_well), &usage);
                let paces = counted.into_iter().flat_map(|counted| counted.paces);
                for (part, pace) in load.parts.iter_mut().zip(paces) {
                    part.bytes_out =
                        (pace.commands > 0.0 && !part.groups.is_empty()).then_some(pace.bytes_out);
                }
            }
            _ => {}
        }
        load
    }

    /// Whether hardly anybody else can be sending the command.
    pub fn is_only_sender(&self, part: &Part, column: usize) -> bool {
        part.calls[column] > 0.9 * self.parts.iter().map(|it| it.calls[column]).sum::<f64>()
    }

    fn total(&self) -> f64 {
        self.commands.iter().map(|(_, per_second, _)| per_second).sum()
    }

    fn list_callers(&mut self, node: &'a NodeHistory, heard: Option<&'a Heard>) {
        let listed = node.client_lists.back().into_iter().flat_map(|list| list.value.iter());
        let mut callers: BTreeMap<Identity, Vec<&ClientGroup>> = BTreeMap::new();
        for group in listed.filter(|group| !group.is_servers_own_link()) {
            callers.entry(Identity::of(group)).or_default().push(group);
        }
        // One that had a name and is no longer listed has left. The others' connections are brief.
        for client in heard.iter().flat_map(|heard| &heard.clients) {
            if node.client_lists.is_empty() || (client.name.is_empty() && client.library.is_empty())
            {
                callers.entry(Identity::of_heard(client)).or_default();
            }
        }
        let width = self.commands.len();
        for (identity, groups) in callers.into_iter().chain([Default::default()]) {
            let (calls, was_seen) = (vec![0.0; width], vec![false; width]);
            let (per_second, bytes_in, bytes_out) = (None, None, None);
            let part = Part { identity, groups, calls, per_second, bytes_in, bytes_out, was_seen };
            self.parts.push(part);
        }
    }

    fn weigh_by_last_commands(&mut self, node: &NodeHistory) {
        let newest = node.client_lists.back().map(|list| list.at).unwrap_or_default();
        let lists = node.client_lists.iter().filter(|list| newest.seconds_since(list.at) <= 20.0);
        for group in lists.flat_map(|list| list.value.iter()) {
            let is_resting = group.least_idle_s <= MOST_IDLE_SECONDS;
            let weight = group.active as f64 + if is_resting { WEIGHT_OF_RESTING } else { 0.0 };
            let Some(row) = self.row(Identity::of(group)) else { continue };
            if group.is_servers_own_link() || weight == 0.0 {
                continue;
            }
            let column = self.column(&group.last_command);
            let part = &mut self.parts[row];
            if !group.only_listens() && !group.has_only_greeted() {
                part.calls.iter_mut().for_each(|calls| *calls += weight * WEIGHT_OF_UNSEEN);
            }
            if let Some(column) = column {
                part.calls[column] += weight;
                part.was_seen[column] = true;
            }
        }
        let Some((unlisted, listed)) = self.parts.split_last_mut() else { return };
        for column in 0..unlisted.calls.len() {
            let is_possible = listed.iter().any(|part| part.calls[column] > 0.0);
            let was_seen = listed.iter().any(|part| part.was_seen[column]);
            if !is_possible || (self.has_churn && !was_seen) {
                unlisted.calls[column] = 1000.0;
            } else if self.has_churn {
                unlisted.calls[column] = WEIGHT_OF_UNSEEN;
            }
        }
    }

    /// Returns the share of the load that it accounts for. MONITOR leaves out admin commands.
    fn weigh_by_monitor(&mut self, heard: &Heard) -> f64 {
        for client in &heard.clients {
            let Some(row) = self.row(Identity::of_heard(client)) else { continue };
            for (command, calls) in &client.calls {
                let Some(column) = self.column(command) else { continue };
                if !std::mem::replace(&mut self.commands[column].2, true) {
                    for part in &mut self.parts {
                        (part.calls[column], part.was_seen[column]) = (0.0, false);
                    }
                }
                self.parts[row].calls[column] += *calls as f64;
                self.parts[row].was_seen[column] = true;
            }
        }
        let heard = self.commands.iter().filter(|(.., is_heard)| *is_heard);
        ratio(heard.map(|(_, per_second, _)| per_second).sum(), self.total())
    }

    fn fit_columns(&mut self) {
        for (column, (_, per_second, _)) in self.commands.iter().enumerate() {
            let factor = ratio(*per_second, self.parts.iter().map(|it| it.calls[column]).sum());
            self.parts.iter_mut().for_each(|part| part.calls[column] *= factor);
        }
    }

    /// What the connections' own counters say; none if they have none.
    fn counted(&self, node: &NodeHistory) -> Option<Counted> {
        let groups = self.parts.iter().flat_map(|part| &part.groups);
        let is_lifetime = groups.filter_map(|group| group.pace).next()?.is_lifetime;
        let has_rates = !node.intervals.is_empty();
        let counts = |group: &&&ClientGroup| {
            !is_lifetime || !has_rates || group.least_idle_s <= MOST_IDLE_SECONDS
        };
        let pace_of = |part: &Part| {
            let paces = part.groups.iter().filter(counts).filter_map(|group| group.pace);
            paces.fold(Pace::default(), |sum, more| sum + more)
        };
        let mut paces = self.parts.iter().map(pace_of).collect_vec();
        let listed: f64 = paces.iter().map(|pace| pace.commands).sum();
        if is_lifetime && has_rates && listed > 0.0 {
            let factor = self.total() / listed;
            for pace in &mut paces {
                pace.commands *= factor;
                pace.bytes_in *= factor;
                pace.bytes_out *= factor;
            }
        }
        let unlisted = if is_lifetime { 0.0 } else { unlisted_per_second(node, listed) };
        paces.last_mut()?.commands = unlisted;
        // Means over the connections' lives say nothing of a load that none of them carries.
        (!is_lifetime || listed > 0.0).then_some(Counted { paces, is_lifetime, unlisted })
    }

    fn take_counters(&mut self, Counted { paces, is_lifetime, .. }: Counted) {
        self.basis = if is_lifetime { Basis::Estimate } else { Basis::Counters };
        for _ in 0..FITTING_ROUNDS {
            self.fit_columns();
            for (part, pace) in self.parts.iter_mut().zip(&paces) {
                let factor = ratio(pace.commands, part.calls.iter().sum());
                part.calls.iter_mut().for_each(|calls| *calls *= factor);
            }
        }
        for (part, pace) in self.parts.iter_mut().zip(paces) {
            let is_listed = !part.groups.is_empty();
            part.per_second = Some(pace.commands);
            part.bytes_in = is_listed.then_some(pace.bytes_in);
            part.bytes_out = is_listed.then_some(pace.bytes_out);
        }
    }

    /// MONITOR shows what each caller sends, and nothing of the replies.
    fn take_rows(&mut self, heard: Option<&Heard>, usage: &Usage) {
        self.basis = if heard.is_some() { Basis::Monitor } else { Basis::Estimate };
        let clients = heard.map_or(&[][..], |heard| &heard.clients);
        let quoted: f64 = clients.iter().map(|it| it.bytes as f64).sum();
        let received =
            usage.rate("total_net_input_bytes") - usage.rate("total_net_repl_input_bytes");
        for part in &mut self.parts {
            part.per_second = Some(part.calls.iter().fold(0.0, |sum, calls| sum + calls));
            let own = clients.iter().find(|it| Identity::of_heard(it) == part.identity);
            let share = ratio(own.map_or(0.0, |it| it.bytes as f64), quoted);
            part.bytes_in = heard.map(|_| share * received.max(0.0));
        }
    }

    fn row(&self, identity: Identity) -> Option<usize> {
        self.parts.iter().position(|part| part.identity == identity)
    }

    /// Before 7.0 a server counts `cluster|nodes` under `cluster`.
    pub fn column(&self, command: &str) -> Option<usize> {
        let position = |wanted: &str| self.commands.iter().position(|(name, ..)| name == wanted);
        position(command).or_else(|| position(command.split_once('|')?.0))
    }
}

struct Counted {
    /// In the order of the parts.
    paces: Vec<Pace>,
    is_lifetime: bool,
    unlisted: f64,
}

impl Counted {
    fn is_whole(&self) -> bool {
        !self.is_lifetime && self.unlisted == 0.0
    }
}

/// What the node ran between its last two lists beyond what their connections account for. Only a
/// connection that came or went can have sent it.
fn unlisted_per_second(node: &NodeHistory, listed: f64) -> f64 {
    let Some((last, before)) = node.client_lists.iter().rev().next_tuple() else { return 0.0 };
    let between = node.intervals.iter().filter(|it| before.at < it.at && it.at <= last.at);
    let (mut calls, mut seconds, mut has_turnover) = (0.0, 0.0, false);
    for interval in between {
        calls += interval.work.calls;
        seconds += interval.seconds;
        has_turnover |= interval.change("total_connections_received") > 0.0
            || interval.change("connected_clients") < 0.0;
    }
    let all = ratio(calls, seconds);
    if has_turnover && all - listed > LEAST_UNLISTED_SHARE * all { all - listed } else { 0.0 }
}

impl<'a> Identity<'a> {
    fn of(group: &'a ClientGroup) -> Self {
        Self { host: &group.host, name: &group.name, library: &group.library }
    }

    fn of_heard(client: &'a HeardClient) -> Self {
        Self { host: &client.host, name: &client.name, library: &client.library }
    }
}

//! The first questions of any incident: how each node is, and who sends the load.

use itertools::Itertools;

use super::{Detail, Document};
use crate::analysis::callers::Basis;
use crate::analysis::signals::ratio;
use crate::analysis::vitals::{Trend, Vital};
use crate::base::text::{bytes, command_name, duration, listed, number, percent};
use crate::report::model::callers::ReportedCaller;
use crate::report::model::nodes::ReportedNode;

impl Document<'_> {
    /// A terminal gets what is notable in words, since so wide a table would wrap in every cell.
    pub(super) fn vitals(&mut self) {
        let read = self.report.nodes.iter().filter(|node| node.memory_bytes.is_some());
        let read = read.sorted_by_key(|node| (node.odd.is_empty(), node.shard)).collect_vec();
        if read.is_empty() {
            return;
        }
        let most = if self.detail == Detail::Brief { 12 } else { 60 };
        let shown = || read.iter().copied().take(most);
        self.section("Nodes");
        if self.detail == Detail::Brief {
            let columns = ["Node", "Memory", "Clients", "Calls/s", "CPU", "Hits", "Evicts/s"];
            self.table(columns, shown().map(brief_row));
        } else {
            let columns = [
                "Node",
                "Role",
                "Memory",
                "Clients",
                "Blocked",
                "Calls/s",
                "CPU",
                "Hits",
                "Evicts/s",
                "Lag",
                "Round trip",
            ];
            self.table(columns, shown().map(full_row));
        }
        self.say_left_out(read.len().saturating_sub(most), "node");
        self.blocks.push(super::Block::List(shown().filter_map(remarks).collect()));
    }

    pub(super) fn callers(&mut self) {
        let callers = &self.report.callers;
        if callers.iter().all(|caller| caller.per_second.is_none()) {
            return;
        }
        let most = if self.detail == Detail::Brief { 5 } else { 15 };
        let shown = || callers.iter().take(most);
        self.section("Callers");
        if self.detail == Detail::Brief {
            let row = |caller| {
                let [label, connections, calls, share, _, _, mix] = caller_row(caller);
                [label, connections, calls, share, mix]
            };
            self.table(["Caller", "Conns", "Calls/s", "Share", "Mostly"], shown().map(row));
        } else {
            let columns =
                ["Caller", "Connections", "Calls/s", "Share", "Sends/s", "Receives/s", "Mostly"];
            self.table(columns, shown().map(caller_row));
        }
        self.say_left_out(callers.len().saturating_sub(most), "caller");
        if shown().any(|it| it.basis == Basis::Estimate && it.per_second > Some(0.0)) {
            self.say(
                "~ marks an estimate from CLIENT LIST, which can make unlike callers look alike. \
                 `--allow monitor` measures them.",
            );
        } else if shown().any(|it| it.are_commands_estimated && !it.commands.is_empty()) {
            self.say("~ marks an estimate from each connection's last command.");
        }
    }
}

fn shown(figure: Option<f64>, show: fn(f64) -> String) -> String {
    figure.map_or("-".to_owned(), show)
}

fn full_row(node: &ReportedNode) -> [String; 11] {
    let role =
        node.role.map(|it| it.to_string()).into_iter().chain(node.shard.map(|it| it.to_string()));
    let limit = node.memory_limit_bytes.map(|limit| format!(" of {}", bytes(limit)));
    [
        node.address.clone(),
        role.format(" ").to_string(),
        shown(node.memory_bytes, bytes) + &limit.unwrap_or_default(),
        shown(node.clients, number),
        shown(node.blocked_clients, number),
        shown(node.per_second, number),
        shown(node.cpu_share, percent),
        shown(node.hit_ratio, percent),
        shown(node.evictions_per_second, number),
        if node.is_link_down { "link down".to_owned() } else { shown(node.lag_bytes, bytes) },
        shown(node.round_trip_ms.map(|ms| ms / 1000.0), duration),
    ]
}

fn brief_row(node: &ReportedNode) -> [String; 7] {
    let [address, _, memory, clients, _, calls, cpu, hits, evictions, ..] = full_row(node);
    [address, memory, clients, calls, cpu, hits, evictions]
}

/// What stands out in a node, if anything does.
fn remarks(node: &ReportedNode) -> Option<String> {
    let named = |lead: &str, vitals: Vec<&Vital>| {
        let names = vitals.iter().map(ToString::to_string).collect_vec();
        (!names.is_empty()).then(|| format!("{lead} {}", listed(&names, 9)))
    };
    let going = |way| node.trends.iter().filter(|(_, it)| **it == way).map(|(it, _)| it).collect();
    let lag = node.lag_bytes.filter(|lag| *lag >= Vital::Lag.tolerance_among_peers().least);
    let remarks = [
        named("unlike its peers in", node.odd.iter().collect()),
        named("rising", going(Trend::Rising)),
        named("falling", going(Trend::Falling)),
        node.is_link_down.then(|| "its link to its primary is down".to_owned()),
        lag.map(|lag| format!("replication is {} behind", bytes(lag))),
        node.short_of.map(|what| format!("short of {what}, so rediag asked it less often")),
    ];
    let remarks = remarks.into_iter().flatten().join("; ");
    (!remarks.is_empty()).then(|| format!("{}: {remarks}.", node.address))
}

fn caller_row(caller: &ReportedCaller) -> [String; 7] {
    let mark = |is_estimate: bool, text: String| {
        if is_estimate && !matches!(&*text, "-" | "") { format!("~{text}") } else { text }
    };
    let is_estimate = caller.basis == Basis::Estimate;
    let commands = caller.commands.iter().take(2).map(|it| {
        let share = ratio(it.per_second, caller.per_second.unwrap_or(0.0)).min(1.0);
        format!(
            "{} {}",
            command_name(&it.name),
            mark(caller.are_commands_estimated, percent(share))
        )
    });
    [
        match listed(&caller.processes.iter().map(|it| &it.name).unique().collect_vec(), 2) {
            programs if programs.is_empty() || caller.name.is_some() => caller.label.clone(),
            programs => format!("{} ({programs})", caller.label),
        },
        number(caller.connections as f64),
        mark(is_estimate, shown(caller.per_second, number)),
        mark(is_estimate, shown(caller.share, percent)),
        mark(is_estimate, shown(caller.bytes_in_per_second, bytes)),
        mark(is_estimate, shown(caller.bytes_out_per_second, bytes)),
        commands.format(", ").to_string(),
    ]
}

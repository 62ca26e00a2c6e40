//! What was looked at, and what rediag sent to do so.

use std::cmp::Reverse;

use itertools::Itertools;

use super::{Block, Detail, Document};
use crate::base::text::{command_name, counted, number};
use crate::evidence::files::ImportedFile;
use crate::evidence::server::NodeState;
use crate::report::model::nodes::ReportedNode;
use crate::report::model::processes::ReportedProcess;

impl Document<'_> {
    pub(super) fn sources(&mut self) {
        let report = self.report;
        let most = if self.detail == Detail::Brief { 16 } else { 60 };
        self.section("What was looked at");
        if !report.nodes.is_empty() {
            let is_named = |node: &ReportedNode| {
                report.findings.iter().any(|it| it.finding.nodes.contains(&node.address))
            };
            let rank = |node: &&ReportedNode| (node.state == NodeState::Ok, !is_named(node));
            let shown = report.nodes.iter().sorted_by_key(rank).take(most).collect_vec();
            let columns = ["Node", "Role", "State", "Version", "Calls/s", "Most of them"];
            self.table(columns, shown.iter().copied().map(node_row));
            self.say_left_out(report.nodes.len().saturating_sub(most), "node");
            self.blocks
                .push(Block::List(shown.iter().filter_map(|it| it.detail.clone()).collect()));
        }
        self.hosts();
        self.blocks
            .push(Block::List(report.processes.iter().take(most).map(process_line).collect()));
        self.say_left_out(report.processes.len().saturating_sub(most), "process");
        let files = report.files.iter().sorted_by_key(|file| file.problem.is_none()).take(most);
        self.blocks.push(Block::List(files.map(file_line).collect()));
        self.say_left_out(report.files.len().saturating_sub(most), "file");
        let about = &report.about;
        self.say(format!(
            "Evidence from {} to {}, read by rediag {}.",
            about.from, about.to, about.rediag
        ));
        if about.is_redacted {
            self.say(
                "Names such as host-1 and thread-2 are stand-ins; each means the same throughout.",
            );
        }
    }

    pub(super) fn commands_sent(&mut self) {
        let sent = &self.report.commands_sent;
        self.section("Commands that rediag sent");
        if sent.is_empty() {
            return self.say("None.");
        }
        let ranked = sent.iter().sorted_by_key(|(_, calls)| Reverse(**calls));
        let mut each =
            ranked.map(|(name, calls)| format!("{} {}", number(*calls as f64), command_name(name)));
        let total = sent.values().map(|&calls| calls as f64).sum();
        self.say(format!("{} in all: {}.", number(total), each.join(", ")));
    }
}

fn node_row(node: &ReportedNode) -> [String; 6] {
    let rates = node.commands.as_ref();
    let total = rates.map(|rates| rates.values().fold(0.0, |sum, rate| sum + rate.per_second));
    let busiest =
        rates.into_iter().flatten().max_by(|a, b| a.1.per_second.total_cmp(&b.1.per_second));
    let cells = [
        Some(node.address.clone()),
        node.role.map(|role| role.to_string()),
        Some(node.state.to_string()),
        node.version.clone(),
        total.map(number),
        busiest.map(|(name, _)| command_name(name)),
    ];
    cells.map(|cell| cell.unwrap_or_else(|| "-".to_owned()))
}

fn process_line(process: &ReportedProcess) -> String {
    let libraries = process.libraries.iter().flatten().map(|library| {
        [Some(&library.name), library.version.as_ref()].into_iter().flatten().join(" ")
    });
    let parts = [
        Some(process.name.clone()).filter(|name| !name.is_empty()),
        process.host.as_ref().map(|host| format!("on {host}")),
        process.runtime.clone(),
        (!process.pools.is_empty()).then(|| counted(process.pools.len(), "pool")),
    ];
    let lost = process.lost.iter().map(|reason| format!("lost ({reason})"));
    let parts = parts.into_iter().flatten().chain(libraries).chain(lost).join(", ");
    format!("Process {}: {}", process.source, if parts.is_empty() { "unnamed" } else { &parts })
}

fn file_line(file: &ImportedFile) -> String {
    let guess = file.time_guess.as_ref().map(|guess| format!("it {guess}"));
    let parts = [&file.kind, &file.contents, &guess, &file.problem, &file.skipped];
    format!("File {}: {}", file.name, parts.into_iter().flatten().join("; "))
}

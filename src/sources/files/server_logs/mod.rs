//! The log of a server or a Sentinel. One file may have several nodes, and several runs of each.

mod header;
mod phrases;
mod run;
mod tally;

use std::collections::HashMap;

use header::{Header, Writer};
use itertools::Itertools;
use phrases::Meaning;
use run::Run;

use super::found::Found;
use super::text::time::{Lacks, WrittenTime};
use super::text::{Line, TextImporter};
use crate::base::clock::Timestamp;
use crate::base::text::counted;
use crate::evidence::Evidence;
use crate::evidence::server_logs::{Event, ServerLog};

/// Past this, the runs that are over are joined up into their nodes.
const MOST_RUNS: usize = 256;
const MOST_NODES: usize = 128;
/// Every zone differs from UTC by a multiple of this, and a collector is seldom a minute late.
const ZONE_STEP_MS: i64 = 15 * 60_000;
const LATEST_COLLECTION_MS: i64 = 60_000;

#[derive(Default)]
pub struct ServerLogImporter {
    /// The one that wrote last comes last.
    runs: Vec<Run>,
    lacks: Lacks,
    has_too_many_nodes: bool,
}

impl TextImporter for ServerLogImporter {
    fn take(&mut self, line: &Line) -> bool {
        let header = header::read(line.text, line.file_time);
        let has_header = header.is_some();
        let Header { pid, writer, time, message } = header.unwrap_or(Header {
            pid: None,
            writer: Writer::Unknown,
            time: None,
            message: line.text,
        });
        let meaning = phrases::meaning_of(message, has_header);
        if !has_header
            && !meaning.is_some_and(|(meaning, _)| self.can_stand_alone(meaning, message))
        {
            return false;
        }
        let at = self.time_of(time, line);
        let is_start = matches!(meaning, Some((Meaning::Is(Event::Started, _), _)));
        if let Some(run) = self.run_of(&line.sender(), pid, writer, is_start, at) {
            run.is_sentinel |= writer == Writer::Sentinel;
            run.first = run.first.min(at);
            run.last = run.last.max(at);
            if let Some((meaning, rest)) = meaning {
                run.take(meaning, message, rest, writer, at);
            }
        }
        true
    }

    fn finish(self: Box<Self>, found: &mut Found) {
        let nodes = joined(self.runs);
        if nodes.is_empty() {
            return;
        }
        let kind =
            if nodes.iter().all(|it| it.is_sentinel) { "Sentinel log" } else { "server log" };
        let products = nodes.iter().filter_map(|node| node.product.clone()).unique();
        let count = (nodes.len() > 1).then(|| counted(nodes.len(), "node"));
        let (first, last) = nodes
            .iter()
            .flat_map(|it| [it.first, it.last])
            .minmax()
            .into_option()
            .unwrap_or_default();
        let span = format!("from {} to {}", first.rfc3339(), last.rfc3339());
        found.guess_time(self.lacks.guess());
        found.recognise(kind, count.into_iter().chain(products).chain([span]).join(", "));
        if self.has_too_many_nodes {
            found
                .problems
                .push(format!("only the lines of its first {MOST_NODES} nodes were read"));
        }
        let labels = labels(&nodes);
        for (node, label) in nodes.into_iter().zip(labels) {
            found.server_logs.push(ServerLog {
                source: label,
                port: node.port,
                span: (node.first, node.last),
                series: node.tally.into_series(),
            });
        }
    }
}

impl ServerLogImporter {
    /// Syslog, and people, leave out the header. Some phrases could then be any program's.
    fn can_stand_alone(&self, meaning: Meaning, message: &str) -> bool {
        match meaning {
            Meaning::Dropped(None) => run::is_at_output_limit(message),
            Meaning::Is(Event::Ready | Event::AcceptFailed | Event::Exited, _)
            | Meaning::About(Event::BecameReplica | Event::NodeFailed | Event::ReplicaLost, _)
            | Meaning::ShutdownBegins(_)
            | Meaning::Connecting
            | Meaning::Version
            | Meaning::Port => self.runs.last().is_some_and(|run| run.pid.is_none()),
            _ => true,
        }
    }

    fn time_of(&mut self, own: Option<WrittenTime>, line: &Line) -> Timestamp {
        let time = match (own, line.time) {
            (Some(own), Some(collected)) => with_zone_of(own, collected),
            (Some(time), None) => time,
            (None, collected) => match (collected, self.runs.last()) {
                (Some(time), None) => time,
                (Some(time), Some(run)) if run.pid.is_none() => time,
                (_, Some(run)) => return run.last,
                (None, None) => WrittenTime::new(line.file_time, Lacks::Date),
            },
        };
        self.lacks = self.lacks.max(time.lacks);
        time.at
    }

    fn run_of(
        &mut self,
        sender: &str,
        pid: Option<u32>,
        writer: Writer,
        is_start: bool,
        at: Timestamp,
    ) -> Option<&mut Run> {
        // A child has a pid of its own, and goes with whichever server wrote last.
        let is_anybodys = writer != Writer::Server && writer != Writer::Sentinel;
        let of_sender = |run: &Run| run.sender == sender;
        let is_its_own = |run: &Run| {
            let is_same_kind = is_anybodys || run.is_sentinel == (writer == Writer::Sentinel);
            of_sender(run) && run.pid == pid && is_same_kind
        };
        let mut place = self.runs.iter().rposition(is_its_own);
        if is_start {
            // In a container every run has the same pid.
            place = place.filter(|&it| self.runs[it].has_only_warned_before(at));
        } else if is_anybodys && place.is_none() {
            place = self.runs.iter().rposition(of_sender);
        }
        match place {
            Some(place) => self.runs[place..].rotate_left(1),
            None => self.begin(Run::new(sender, pid, at))?,
        }
        let run = self.runs.last_mut()?;
        run.has_start |= is_start;
        Some(run)
    }

    fn begin(&mut self, run: Run) -> Option<()> {
        if self.runs.len() >= MOST_RUNS && !self.has_too_many_nodes {
            self.runs = joined(std::mem::take(&mut self.runs));
            self.has_too_many_nodes = self.runs.len() > MOST_NODES;
        }
        (!self.has_too_many_nodes).then(|| self.runs.push(run))
    }
}

/// A collector's time has a zone, and so shows which one the server's is in.
fn with_zone_of(own: WrittenTime, collected: WrittenTime) -> WrittenTime {
    let ahead = own.at.0 - collected.at.0;
    let offset = (ahead + ZONE_STEP_MS / 2).div_euclid(ZONE_STEP_MS) * ZONE_STEP_MS;
    let fits = (ahead - offset).abs() <= LATEST_COLLECTION_MS && offset.abs() <= 14 * 3_600_000;
    match own.lacks != Lacks::Nothing && collected.lacks == Lacks::Nothing && fits {
        true => WrittenTime::new(Timestamp(own.at.0 - offset), Lacks::Nothing),
        false => own,
    }
}

/// A run follows another of its node if it began after that had written its last line.
fn joined(mut runs: Vec<Run>) -> Vec<Run> {
    runs.sort_by_key(|run| run.first);
    let mut nodes: Vec<Run> = Vec::new();
    for mut run in runs {
        run.close();
        let is_before = |node: &&mut Run| {
            let is_other_port = node.port.zip(run.port).is_some_and(|(own, next)| own != next);
            let is_same_kind = node.sender == run.sender && node.is_sentinel == run.is_sentinel;
            // Without a start, another pid is more likely another node's than this one's again.
            is_same_kind && !is_other_port && node.last <= run.first && run.has_start
        };
        match nodes.iter_mut().rev().find(is_before) {
            Some(node) => node.go_on_with(run),
            None => nodes.push(run),
        }
    }
    nodes
}

/// What tells the nodes of one file apart.
fn labels(nodes: &[Run]) -> Vec<String> {
    let label = |node: &Run| match (node.port, node.pid) {
        _ if nodes.len() == 1 => String::new(),
        _ if !node.sender.is_empty() => format!(" ({})", node.sender),
        (Some(port), _) => format!(" (port {port})"),
        (_, Some(pid)) => format!(" (pid {pid})"),
        _ => String::new(),
    };
    nodes.iter().map(label).collect()
}

/// Names each log after its file, by as little of the path as tells it from the others.
pub fn evidence(files: &mut [Found]) -> Vec<(Option<Timestamp>, Evidence)> {
    let last_part = |file: &Found| file.name.rsplit('/').next().unwrap_or_default().to_owned();
    let with_logs = files.iter().filter(|file| !file.server_logs.is_empty());
    let uses: HashMap<String, usize> = with_logs.map(last_part).counts();
    let mut evidence = Vec::new();
    for file in files {
        let short = Some(last_part(file)).filter(|short| uses.get(short) == Some(&1));
        for mut log in file.server_logs.drain(..) {
            log.source.insert_str(0, short.as_ref().unwrap_or(&file.name));
            evidence.push((Some(log.span.1), Evidence::ServerLog(log)));
        }
    }
    evidence
}

#[cfg(test)]
mod tests;

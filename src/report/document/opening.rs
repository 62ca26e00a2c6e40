//! The picture with which a report opens: the one that shows its leading finding.

use super::{Document, MOST_POOLS, Picture};
use crate::analysis::playbook::format::Chart;

pub const WAIT_GRAPH_CAPTION: &str = "The wait graph. An arrow stands for threads that hold one \
    thing while they wait for another. Each one's main arrow is drawn; thick ones form a cycle.";
pub const POOLS_CAPTION: &str = "Pool occupancy over time, in all watched pools.";
pub const COMMANDS_CAPTION: &str = "Calls a second on all nodes together, without rediag's own.";

impl Document<'_> {
    pub(super) fn opening_picture(&mut self) {
        let report = self.report;
        let Some(lead) = report.leading() else { return };
        let series = &report.series;
        let graph = report.waits.as_ref().filter(|it| !it.main_edges(MOST_POOLS).is_empty());
        match (lead.finding.chart, graph) {
            (Chart::Waits, Some(waits)) => {
                self.picture(Picture::WaitGraph(waits), WAIT_GRAPH_CAPTION);
            }
            (Chart::Waits, None) if !series.pools.is_empty() => {
                self.lines(&series.pools, POOLS_CAPTION);
            }
            (Chart::Latency, _) => {
                let caption =
                    "The longest that rediag waited for any node's answer, in milliseconds.";
                self.lines(&series.latency, caption);
            }
            (Chart::Memory, _) => {
                self.lines(&series.memory, "The memory of the fullest node, in megabytes.");
                self.lines(&series.evictions, "Keys evicted a second, on all nodes together.");
            }
            (Chart::Clients, _) => self.lines(&series.clients, "Clients on all nodes together."),
            (Chart::Commands | Chart::Waits, _) => self.lines(&series.commands, COMMANDS_CAPTION),
        }
    }
}

//! Each application's instances side by side, the odd ones first.

use itertools::Itertools;

use super::{Block, Document};
use crate::analysis::instances::Measure;
use crate::base::text::counted;
use crate::report::model::instances::ReportedInstance;

const MOST_ODD: usize = 8;
/// Enough to show what is usual.
const MOST_ORDINARY: usize = 3;

impl Document<'_> {
    /// Of an application whose instances are all alike, nothing is said.
    pub(super) fn odd_instances(&mut self) {
        let all = &self.report.instances;
        for application in all.iter().filter(|it| it.is_odd).map(|it| &it.application).unique() {
            let peers = all.iter().filter(|it| it.application == *application);
            let (odd, ordinary): (Vec<_>, Vec<_>) = peers.partition(|it| it.is_odd);
            self.compare(application, &odd, &ordinary);
        }
    }

    fn compare(&mut self, name: &str, odd: &[&ReportedInstance], ordinary: &[&ReportedInstance]) {
        let all = odd.len() + ordinary.len();
        let verb = if odd.len() == 1 { "is" } else { "are" };
        self.section(&format!("Instances of {name}"));
        self.say(format!(
            "{} of {} {verb} unlike the others.",
            odd.len(),
            counted(all, "instance")
        ));
        let odd = &odd[..odd.len().min(MOST_ODD)];
        let line =
            |it: &&ReportedInstance| format!("{}: {}.", it.source, it.differences.join("; "));
        self.blocks.push(Block::List(odd.iter().map(line).collect()));

        let shown = odd.iter().chain(ordinary.iter().take(MOST_ORDINARY)).collect_vec();
        let columns =
            ["Instance", "CPU", "Memory", "Threads", "Conns", "Sends/s", "Round trip", "Waiting"];
        self.table(columns, shown.iter().map(|instance| row(instance)));
        self.say_left_out(all - shown.len(), "instance");
    }

    pub(super) fn hosts(&mut self) {
        let hosts = &self.report.hosts;
        let remarks = hosts.iter().filter_map(|it| Some((it.remark.as_ref()?, it.name.as_str())));
        let mut lines = Vec::new();
        for (remark, names) in remarks.into_group_map().into_iter().sorted() {
            lines.push(format!("Host {}: {remark}", names.join(", ")));
        }
        self.blocks.push(Block::List(lines));
    }
}

fn row(instance: &ReportedInstance) -> [String; 8] {
    let mut cells: [String; 8] = Default::default();
    cells[0] = format!("{}{}", instance.source, if instance.is_odd { " (odd)" } else { "" });
    for (cell, (measure, figure)) in
        cells[1..].iter_mut().zip(Measure::ALL.iter().zip(instance.figures))
    {
        *cell = figure.value.map_or("-".to_owned(), |value| measure.show(value));
    }
    cells
}

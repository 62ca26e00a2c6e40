//! The sections on keys and on queues.

use super::{Block, Detail, Document};
use crate::evidence::verification::Table;
use crate::report::keys;

impl Document<'_> {
    pub(super) fn queues(&mut self) {
        let queues = &self.report.keys.queues;
        // A list that lies still is most likely no queue.
        let in_use = queues.iter().filter(|it| {
            it.library.is_some() || it.in_per_second != Some(0.0) || it.growth_per_second != 0.0
        });
        let in_use: Vec<_> = in_use.collect();
        if in_use.is_empty() {
            return;
        }
        self.section("Queues");
        self.top("queue", keys::QUEUES, in_use.iter().map(|it| (keys::queue(it), &it.address)));
        let others =
            in_use.iter().take(self.most_rows()).map(|it| (&*it.name, keys::other_jobs(it)));
        self.facts(others.map(|(name, jobs)| (name, Some(jobs).filter(|it| !it.is_empty()))));
    }

    pub(super) fn keys(&mut self) {
        let inventory = &self.report.keys;
        let coverage = keys::coverage(inventory);
        if coverage.is_none() && inventory.hot.is_empty() {
            return;
        }
        self.section("Keys");
        self.blocks.extend(coverage.map(Block::Paragraph));
        if !inventory.big.is_empty() {
            self.blocks.push(Block::Subsection("Biggest".to_owned()));
            self.top(
                "big key",
                keys::BIG,
                inventory.big.iter().map(|it| (keys::big(it), &it.address)),
            );
        }
        self.blocks.push(Block::Subsection("Hottest".to_owned()));
        match inventory.hot.is_empty() {
            true => self.say(&self.report.why_no_hot_keys),
            false => self.top(
                "hot key",
                keys::HOT,
                inventory.hot.iter().map(|it| (keys::hot(it), &it.address)),
            ),
        }
        if !inventory.prefixes.is_empty() {
            let is_whole = inventory.seen.as_ref().is_some_and(|seen| seen.is_whole);
            let title = if is_whole { "By prefix" } else { "By prefix, estimated for all keys" };
            self.blocks.push(Block::Subsection(title.to_owned()));
            let most = self.most_rows();
            self.table(keys::PREFIXES, inventory.prefixes.iter().take(most).map(keys::prefix));
            self.say_left_out(inventory.prefixes.len().saturating_sub(most), "prefix");
        }
    }

    fn most_rows(&self) -> usize {
        if self.detail == Detail::Brief { 5 } else { 10 }
    }

    /// The first rows, each with its node where there are several.
    fn top<'r, const N: usize>(
        &mut self,
        noun: &str,
        columns: [&str; N],
        mut rows: impl Iterator<Item = ([String; N], &'r String)>,
    ) {
        let has_several = self.report.nodes.len() > 1;
        let columns = columns.into_iter().chain(has_several.then_some("Node")).map(String::from);
        let shown = rows.by_ref().take(self.most_rows()).map(|(cells, node)| {
            cells.into_iter().chain(has_several.then(|| node.clone())).collect()
        });
        let table =
            Table { title: String::new(), columns: columns.collect(), rows: shown.collect() };
        self.blocks.push(Block::Table(table));
        self.say_left_out(rows.count(), noun);
    }
}

//! What redis-cli printed: INFO, CLIENT LIST, CLUSTER NODES and SLOWLOG GET, in any number and order.

mod info;
mod lists;
mod prompt;
mod quoted_slow_log;
mod slow_log;

use itertools::Itertools;

use super::found::{Found, Paste, Reply};
use super::text::{Line, TextImporter};
use crate::base::clock::Timestamp;
use crate::base::text::counted;

/// Five hours of INFO, once a second.
const MOST_REPLIES: usize = 20_000;

/// Collects one kind of reply.
trait Block {
    fn take(&mut self, line: &Line) -> Taken;
    /// The reply so far, and whether it is cut short. The block is then empty again.
    fn finish(&mut self) -> Option<(Reply, bool)>;
}

#[derive(PartialEq)]
enum Taken {
    No,
    Yes,
    /// The line is of this kind but of the next reply, so it must be offered again.
    StartsAnother,
}

/// Where a reply began.
struct Start {
    order: usize,
    prompt: Option<String>,
    time: Option<Timestamp>,
}

pub struct PasteImporter {
    blocks: [(Box<dyn Block>, Option<Start>); 5],
    /// The node of the last prompt.
    prompt: Option<String>,
    /// No reply has followed that prompt yet.
    is_prompt_fresh: bool,
    begun: usize,
    pastes: Vec<(usize, Paste)>,
}

impl Default for PasteImporter {
    fn default() -> Self {
        let blocks: [Box<dyn Block>; 5] = [
            Box::<info::InfoBlock>::default(),
            Box::<lists::ClientsBlock>::default(),
            Box::<lists::ClusterBlock>::default(),
            Box::<slow_log::SlowLogBlock>::default(),
            Box::<quoted_slow_log::QuotedSlowLogBlock>::default(),
        ];
        let blocks = blocks.map(|block| (block, None));
        Self { blocks, prompt: None, is_prompt_fresh: false, begun: 0, pastes: Vec::new() }
    }
}

impl TextImporter for PasteImporter {
    fn take(&mut self, line: &Line) -> bool {
        if let Some(node) = prompt::node_in(line.text) {
            // The sections of one node's INFO may be asked for one by one.
            let first_to_close = usize::from(node == self.prompt);
            for index in first_to_close..self.blocks.len() {
                self.close(index);
            }
            self.prompt = node;
            self.is_prompt_fresh = true;
            return false;
        }
        (0..self.blocks.len()).any(|index| self.offer(index, line))
    }

    fn finish(mut self: Box<Self>, found: &mut Found) {
        for index in 0..self.blocks.len() {
            self.close(index);
        }
        self.pastes.sort_by_key(|(order, _)| *order);
        found.pastes = self.pastes.into_iter().map(|(_, paste)| paste).collect();
        let described = found.pastes.iter().map(|paste| (describe(&paste.reply), paste.is_cut));
        let described: Vec<_> = described.collect();
        for kind in described.iter().map(|((kind, _), _)| *kind).unique() {
            let replies: Vec<_> = described.iter().filter(|((own, _), _)| *own == kind).collect();
            let contents = match replies[..] {
                [((_, contents), _)] => contents.clone(),
                _ => format!("{kind} {} times", replies.len()),
            };
            found.recognise(kind, contents);
            if replies.iter().any(|(_, is_cut)| *is_cut) {
                found.problems.push(format!("{kind} is cut short"));
            }
        }
        if found.pastes.len() == MOST_REPLIES {
            found.problems.push(format!("only the first {MOST_REPLIES} replies were read"));
        }
    }
}

impl PasteImporter {
    fn offer(&mut self, index: usize, line: &Line) -> bool {
        let mut taken = self.blocks[index].0.take(line);
        if taken == Taken::StartsAnother {
            self.close(index);
            taken = self.blocks[index].0.take(line);
        }
        if taken == Taken::Yes && self.blocks[index].1.is_none() {
            let prompt = self.prompt.clone().filter(|_| std::mem::take(&mut self.is_prompt_fresh));
            self.begun += 1;
            let time = line.time.map(|time| time.at);
            self.blocks[index].1 = Some(Start { order: self.begun, prompt, time });
        }
        taken == Taken::Yes
    }

    fn close(&mut self, index: usize) {
        let (block, start) = &mut self.blocks[index];
        if let (Some((reply, is_cut)), Some(Start { order, prompt, time })) =
            (block.finish(), start.take())
            && self.pastes.len() < MOST_REPLIES
        {
            self.pastes.push((order, Paste { prompt, time, reply, is_cut }));
        }
    }
}

fn describe(reply: &Reply) -> (&'static str, String) {
    match reply {
        Reply::Info { info, .. } => match info.make() {
            Some((product, version)) => ("INFO", format!("{product} {version}")),
            None => ("INFO", counted(info.fields().count(), "field")),
        },
        Reply::SlowLog(entries) => ("SLOWLOG GET", counted(entries.len(), "slow command")),
        Reply::Clients { groups, .. } => {
            let clients: u64 = groups.iter().map(|group| group.count).sum();
            ("CLIENT LIST", counted(clients as usize, "client"))
        }
        Reply::Cluster(nodes) => ("CLUSTER NODES", counted(nodes.len(), "node")),
    }
}

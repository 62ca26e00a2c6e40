//! CLIENT LIST and CLUSTER NODES, which have a line to each client or node.

use std::collections::HashSet;

use super::{Block, Taken};
use crate::evidence::server::ClusterNode;
use crate::evidence::server_output::{client_list, cluster_nodes};
use crate::sources::files::found::Reply;
use crate::sources::files::text::Line;

/// Some 500,000 clients.
const LARGEST_LIST: usize = 256 << 20;
const SLOTS: usize = 16_384;

#[derive(Default)]
struct List {
    text: String,
    ids: HashSet<String>,
    is_cut: bool,
}

#[derive(Default)]
pub struct ClientsBlock(List);

#[derive(Default)]
pub struct ClusterBlock {
    list: List,
    is_unfinished: bool,
}

impl List {
    fn take(&mut self, line: &str, is_whole: bool) -> Taken {
        let id = line.split_ascii_whitespace().next().unwrap_or_default();
        if !is_whole || self.text.len() > LARGEST_LIST {
            self.is_cut = !self.ids.is_empty();
            return if self.is_cut { Taken::Yes } else { Taken::No };
        }
        if !self.ids.insert(id.to_owned()) {
            return Taken::StartsAnother;
        }
        self.text.extend([line, "\n"]);
        Taken::Yes
    }
}

impl Block for ClientsBlock {
    fn take(&mut self, Line { text, .. }: &Line) -> Taken {
        if !text.starts_with("id=") {
            return Taken::No;
        }
        self.0.take(text, text.contains("cmd=") && client_list::parse_line(text).is_some())
    }

    fn finish(&mut self) -> Option<(Reply, bool)> {
        let List { text, is_cut, .. } = std::mem::take(&mut self.0);
        let mut words = text.lines().next_back()?.split_ascii_whitespace();
        let local_address = words.find_map(|word| word.strip_prefix("laddr=")).map(str::to_owned);
        Some((Reply::Clients { groups: client_list::parse(&text), local_address }, is_cut))
    }
}

impl Block for ClusterBlock {
    fn take(&mut self, line: &Line) -> Taken {
        let digits = line.text.bytes().take_while(u8::is_ascii_hexdigit).count();
        let is_part_of_id = line.is_unfinished && digits > 0 && digits == line.text.len();
        if digits != 40 && !is_part_of_id {
            return Taken::No;
        }
        self.is_unfinished = line.is_unfinished;
        let is_whole =
            line.text.contains("connected") && cluster_nodes::parse_line(line.text).is_some();
        self.list.take(line.text, is_whole)
    }

    fn finish(&mut self) -> Option<(Reply, bool)> {
        let Self { list, is_unfinished } = std::mem::take(self);
        let nodes = cluster_nodes::parse(&list.text);
        let ids: HashSet<&String> = nodes.iter().map(|node| &node.id).collect();
        let lacks_node = !nodes.iter().any(|node| node.has_flag("myself"))
            || nodes.iter().filter_map(|node| node.primary_id.as_ref()).any(|id| !ids.contains(id));
        let lacks_slots = nodes.iter().map(ClusterNode::slot_count).sum::<usize>() < SLOTS;
        let is_cut = list.is_cut || lacks_node || (is_unfinished && lacks_slots);
        (!nodes.is_empty()).then_some((Reply::Cluster(nodes), is_cut))
    }
}

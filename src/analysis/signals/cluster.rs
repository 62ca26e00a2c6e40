//! What the nodes of a cluster say of each other and of the slots, and where they differ.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::usage::Usage;
use crate::analysis::history::History;
use crate::analysis::history::node::NodeHistory;
use crate::evidence::server::{ClientGroup, ClusterNode};

const SLOTS: usize = 16_384;
const MIGRATION: [&str; 5] =
    ["migrate", "restore-asking", "cluster|setslot", "cluster|getkeysinslot", "cluster|syncslots"];

#[derive(Default, Serialize, JsonSchema)]
pub struct Cluster {
    /// How many answering nodes have given their view.
    pub views: usize,
    /// The nodes that some peer has flagged or has no link to, those with most slots first.
    pub doubted: Vec<Doubted>,
    /// The nodes that some peer has a link to, and that none doubts.
    #[serde(skip)]
    pub trusted: Vec<String>,
    /// The nodes in whose view some slots have no owner, most first.
    pub unowned: Vec<Slots>,
    /// The nodes that give some slots another owner than most nodes do.
    pub dissenting: Vec<Slots>,
    /// The nodes that have slots migrating or importing.
    pub open: Vec<Slots>,
    /// Whether keys or slots are being moved.
    pub is_migrating: bool,
    /// For how long no view has changed.
    pub settled_seconds: f64,
    /// Since a failover or a move of slots; none unless one was seen during the watch.
    pub seconds_since_reassignment: Option<f64>,
    /// The primaries that own slots, most first.
    pub shards: Vec<Shard>,
    /// Whether a node has keys in a database other than 0, as Valkey 9 allows.
    pub has_other_databases: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Doubted {
    /// Its id, where its address is not known.
    pub address: String,
    pub has_address: bool,
    pub is_replica: bool,
    pub slots: usize,
    /// The gravest that any peer says: `fail`, `fail?` or `disconnected`.
    pub flag: &'static str,
    /// How many peers doubt it.
    pub witnesses: usize,
    /// Its replicas that nobody doubts.
    pub replicas: Vec<String>,
    /// How it answers rediag, as in `silent_nodes`, or `ok`; none for evidence from files.
    pub state: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Slots {
    pub address: String,
    pub count: usize,
    pub first: usize,
}

#[derive(Serialize, JsonSchema)]
pub struct Shard {
    pub address: String,
    pub slots: usize,
    pub replicas: Vec<String>,
    /// Whether it has replicas, and all of them are on its own host though there are other hosts.
    pub is_on_one_host: bool,
}

struct View<'a> {
    address: &'a str,
    node: &'a NodeHistory,
    lines: &'a [ClusterNode],
}

pub fn of(history: &History, on_all_nodes: &Usage) -> Cluster {
    let views = history.nodes.iter().filter(|(_, node)| node.is_answering());
    let views = views
        .filter_map(|(address, node)| {
            Some(View { address, node, lines: &node.view.as_ref()?.value })
        })
        .collect_vec();
    // A node that is still joining knows only a part of the cluster.
    let whole = views.iter().filter(|view| !view.node.is_cut && !view.is_joining()).collect_vec();
    let doubted = doubted(history, &views);
    let lines = views.iter().flat_map(|view| view.lines);
    let linked = lines.filter(|line| line.connected && !line.has_flag("myself"));
    let is_doubted = |address: &&String| doubted.iter().any(|it| it.address == **address);
    let changed = views.iter().map(|view| view.node.view_since).max();
    let reassigned = history.nodes.values().filter_map(|node| node.reassigned_at);
    Cluster {
        views: views.len(),
        trusted: linked
            .map(|it| &it.address)
            .unique()
            .filter(|it| !is_doubted(it))
            .cloned()
            .collect(),
        unowned: whole
            .iter()
            .filter_map(|view| view.unowned())
            .sorted_by_key(|slots| Reverse(slots.count))
            .collect(),
        dissenting: dissenting(&whole),
        open: views.iter().filter_map(View::open).collect(),
        is_migrating: on_all_nodes.calls(&MIGRATION) > 0.0
            || history.answering().any(|(_, node)| has_link_for_slots(node)),
        settled_seconds: changed.map_or(0.0, |changed| history.now.seconds_since(changed)),
        shards: whole.first().map_or(Vec::new(), |view| view.shards()),
        seconds_since_reassignment: reassigned.max().map(|at| history.now.seconds_since(at)),
        has_other_databases: !views.is_empty()
            && history.answering().any(|(_, node)| has_other_databases(node)),
        doubted,
    }
}

fn has_other_databases(node: &NodeHistory) -> bool {
    let mut fields = node.info.iter().flat_map(|info| info.value.databases());
    fields.any(|(name, _)| name != "db0")
}

fn has_link_for_slots(node: &NodeHistory) -> bool {
    node.client_lists.back().is_some_and(|list| list.value.iter().any(ClientGroup::is_moving_slots))
}

fn doubt(line: &ClusterNode) -> Option<&'static str> {
    let flagged = ["fail", "fail?"].into_iter().find(|flag| line.has_flag(flag));
    flagged.or((!line.connected).then_some("disconnected")).filter(|_| !line.has_flag("handshake"))
}

fn doubted(history: &History, views: &[View]) -> Vec<Doubted> {
    let mut reports: BTreeMap<&str, Vec<_>> = BTreeMap::new();
    for view in views {
        for (line, flag) in view.lines.iter().filter_map(|line| Some((line, doubt(line)?))) {
            reports.entry(&line.id).or_default().push((flag, line, view));
        }
    }
    let doubted = reports.values().filter_map(|reports| {
        // The newest view knows best whether a replica has taken over its slots.
        let &(_, line, view) = reports.iter().max_by_key(|(.., view)| view.node.view_since)?;
        let has_address = !line.address.is_empty();
        let watched = history.nodes.get(&line.address).filter(|_| history.is_watched());
        Some(Doubted {
            address: if has_address { &line.address } else { &line.id }.clone(),
            has_address,
            is_replica: line.primary_id.is_some(),
            slots: line.slot_count(),
            flag: ["fail", "fail?", "disconnected"]
                .into_iter()
                .find(|gravest| reports.iter().any(|(flag, ..)| flag == gravest))?,
            witnesses: reports.len(),
            replicas: view.replicas_of(line),
            state: watched.map(|node| node.state.to_string()),
        })
    });
    doubted.sorted_by_key(|it| (Reverse(it.slots), !it.has_address)).collect()
}

fn dissenting(views: &[&View]) -> Vec<Slots> {
    let agree = |left: &View, right: &View| left.ownership().eq(right.ownership());
    if views.iter().all(|view| agree(view, views[0])) {
        return Vec::new();
    }
    let support = |view: &View| views.iter().filter(|other| agree(view, other)).count();
    let Some(commonest) = views.iter().rev().max_by_key(|view| support(view)) else {
        return Vec::new();
    };
    let common = commonest.owners();
    let differences = |view: &&View| {
        view.slots(view.owners().iter().zip(&common).positions(|(own, common)| own != common))
    };
    views.iter().filter(|view| !agree(view, commonest)).filter_map(differences).collect()
}

impl View<'_> {
    fn is_joining(&self) -> bool {
        let owns_nothing = |line: &ClusterNode| line.slots.is_empty();
        self.lines.iter().any(|line| line.has_flag("handshake"))
            && self.lines.iter().filter(|line| line.has_flag("myself")).all(owns_nothing)
    }

    fn ownership(&self) -> impl Iterator<Item = (&str, &[(u16, u16)])> {
        let owners = self.lines.iter().filter(|line| !line.slots.is_empty());
        owners.map(|line| (line.id.as_str(), line.slots.as_slice()))
    }

    fn owners(&self) -> Vec<Option<&str>> {
        let mut owners = vec![None; SLOTS];
        for (id, ranges) in self.ownership() {
            for slot in ranges.iter().flat_map(|&(first, last)| first..=last) {
                owners.get_mut(usize::from(slot)).into_iter().for_each(|owner| *owner = Some(id));
            }
        }
        owners
    }

    fn unowned(&self) -> Option<Slots> {
        let owned: usize = self.lines.iter().map(ClusterNode::slot_count).sum();
        (owned < SLOTS).then(|| self.slots(self.owners().iter().positions(Option::is_none)))?
    }

    fn open(&self) -> Option<Slots> {
        self.slots(self.lines.iter().flat_map(|line| &line.open_slots).map(|&slot| slot.into()))
    }

    fn slots(&self, mut slots: impl Iterator<Item = usize>) -> Option<Slots> {
        let first = slots.next()?;
        Some(Slots { address: self.address.to_owned(), count: 1 + slots.count(), first })
    }

    fn replicas_of(&self, primary: &ClusterNode) -> Vec<String> {
        let follows = |line: &&ClusterNode| line.primary_id.as_ref() == Some(&primary.id);
        let sound = self.lines.iter().filter(follows).filter(|line| doubt(line).is_none());
        sound.map(|line| line.address.clone()).collect()
    }

    fn shards(&self) -> Vec<Shard> {
        let host = crate::base::connect::address::host;
        let has_other_hosts = !self.lines.iter().map(|line| host(&line.address)).all_equal();
        let shards = self.lines.iter().filter(|line| !line.slots.is_empty()).map(|line| {
            let replicas = self.replicas_of(line);
            Shard {
                address: if line.address.is_empty() { self.address } else { &line.address }.into(),
                slots: line.slot_count(),
                is_on_one_host: has_other_hosts
                    && !replicas.is_empty()
                    && replicas.iter().all(|replica| host(replica) == host(&line.address)),
                replicas,
            }
        });
        shards.sorted_by_key(|shard| (Reverse(shard.slots), shard.address.clone())).collect()
    }
}

//! Who is in the deployment, going by what the nodes say of themselves and of each other.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use tokio::sync::oneshot;

use crate::evidence::server::{Deployment, DeploymentKind};

/// A node has left the cluster once none of this many recent views has it.
const VIEWS_KEPT: usize = 8;

/// `dialled` is always the address that a node's task connects to.
pub enum Sighting {
    /// Sent whenever it changes. The answer is the node's name, or none if it needs no watcher.
    Identity {
        dialled: String,
        identity: Identity,
        name: oneshot::Sender<Option<String>>,
    },
    Peers {
        dialled: String,
        peers: Peers,
    },
    Silent {
        dialled: String,
    },
}

#[derive(Clone, Default, PartialEq)]
pub struct Identity {
    pub kind: DeploymentKind,
    pub run_id: Option<String>,
    /// The address by which the rest of the cluster knows it.
    pub announced: Option<String>,
}

#[derive(Clone, PartialEq)]
pub enum Peers {
    Cluster(Vec<String>),
    Monitored(Vec<String>),
    Replication { primary: Option<String>, replicas: Vec<String>, stream: Option<String> },
}

#[derive(Debug, PartialEq)]
pub enum Change {
    Watch(String),
    Forget(String),
    /// Only the description of the deployment is different.
    Described,
}

#[derive(Default)]
pub struct Roster {
    kind: DeploymentKind,
    members: BTreeMap<String, Member>,
    /// From another address of a node to the one at which it is watched.
    aliases: HashMap<String, String>,
    views: VecDeque<(String, HashSet<String>)>,
}

#[derive(Default)]
struct Member {
    name: String,
    identity: Identity,
    /// The replication id, while it is a primary that answers.
    leads_stream: Option<String>,
    is_seed: bool,
    /// Whether the cluster's views may say that it has left. They cannot speak for a seed that is
    /// yet to answer, nor for a node that no other has ever listed.
    may_leave: bool,
}

impl Roster {
    pub fn deployment(&self) -> Deployment {
        let serves_data = |member: &&Member| member.identity.kind != DeploymentKind::Sentinel;
        let nodes = self.members.values().filter(serves_data).map(|member| member.name.clone());
        Deployment { kind: self.kind, nodes: nodes.collect() }
    }

    pub fn add_seed(&mut self, address: String) -> Vec<Change> {
        let changes = self.admit([address.clone()]);
        let added = self.members.get_mut(&address).filter(|_| !changes.is_empty());
        if let Some(member) = added {
            member.is_seed = true;
        }
        changes
    }

    pub fn observe(&mut self, sighting: Sighting) -> Vec<Change> {
        match sighting {
            Sighting::Identity { dialled, identity, name } => {
                let changes = self.identify(&dialled, identity);
                let _ = name.send(self.members.get(&dialled).map(|member| member.name.clone()));
                changes
            }
            Sighting::Peers { dialled, .. } if !self.members.contains_key(&dialled) => Vec::new(),
            Sighting::Peers { dialled, peers: Peers::Cluster(nodes) } => self.view(dialled, nodes),
            Sighting::Peers { peers: Peers::Monitored(nodes), .. } => self.admit(nodes),
            Sighting::Peers {
                dialled,
                peers: Peers::Replication { primary, replicas, stream },
            } => {
                // A replica may know a primary that we watch by a name that only it can resolve.
                let is_led = self.members.values().any(|member| member.leads_stream == stream);
                self.set_stream(&dialled, stream.clone().filter(|_| primary.is_none()));
                self.admit(
                    primary.filter(|_| stream.is_none() || !is_led).into_iter().chain(replicas),
                )
            }
            Sighting::Silent { dialled } => {
                self.views.retain(|(witness, _)| *witness != dialled);
                if let Some(member) = self.members.get_mut(&dialled) {
                    member.leads_stream = None;
                    member.may_leave |= member.identity == Identity::default();
                }
                Vec::new()
            }
        }
    }

    fn set_stream(&mut self, dialled: &str, stream: Option<String>) {
        if let Some(member) = self.members.get_mut(dialled) {
            member.leads_stream = stream;
        }
    }

    fn identify(&mut self, dialled: &str, identity: Identity) -> Vec<Change> {
        if self.kind != DeploymentKind::Sentinel {
            self.kind = identity.kind;
        }
        let is_twin = |(address, member): &(&String, &Member)| {
            *address != dialled
                && identity.run_id.is_some()
                && member.identity.run_id == identity.run_id
        };
        if let Some((twin, _)) = self.members.iter().find(is_twin) {
            self.aliases.insert(dialled.to_owned(), twin.clone());
            return self.forget(vec![dialled.to_owned()]);
        }
        let Some(member) = self.members.get_mut(dialled) else { return Vec::new() };
        // Any other node already goes by the address that its peers gave.
        let announced = identity.announced.clone().filter(|_| member.is_seed);
        let name = announced.unwrap_or_else(|| dialled.to_owned());
        member.may_leave &= member.name == name && !member.is_seed;
        member.name = name.clone();
        member.identity = identity;
        // The seed's connection works, which the announced address may not, so the seed stays.
        let mut changes = vec![Change::Described];
        if name != dialled {
            changes.extend(self.forget(vec![name]));
        }
        changes
    }

    fn view(&mut self, witness: String, nodes: Vec<String>) -> Vec<Change> {
        self.views.retain(|(earlier, _)| *earlier != witness);
        // A node that was reset knows only itself, which says nothing of the others.
        if nodes.len() > 1 {
            let watched_at = nodes.iter().filter_map(|node| self.aliases.get(node));
            self.views.push_front((witness, nodes.iter().chain(watched_at).cloned().collect()));
            self.views.truncate(VIEWS_KEPT);
        }
        let mut changes = self.admit(nodes);
        let mut departed = Vec::new();
        for (dialled, member) in &mut self.members {
            let mut others = self.views.iter().filter(|(witness, _)| witness != dialled).peekable();
            let has_witnesses = others.peek().is_some();
            if others.any(|(_, nodes)| nodes.contains(&member.name) || nodes.contains(dialled)) {
                member.may_leave = true;
            } else if has_witnesses && member.may_leave {
                departed.push(dialled.clone());
            }
        }
        changes.extend(self.forget(departed));
        changes
    }

    fn admit(&mut self, addresses: impl IntoIterator<Item = String>) -> Vec<Change> {
        let names: HashSet<String> =
            self.members.values().map(|member| member.name.clone()).collect();
        let mut changes = Vec::new();
        for address in addresses {
            let is_known = names.contains(&address) || self.members.contains_key(&address);
            if !is_known && !self.aliases.contains_key(&address) {
                let member = Member { name: address.clone(), ..Member::default() };
                self.members.insert(address.clone(), member);
                changes.push(Change::Watch(address));
            }
        }
        changes
    }

    fn forget(&mut self, mut addresses: Vec<String>) -> Vec<Change> {
        addresses.retain(|address| self.members.remove(address).is_some());
        self.views.retain(|(witness, _)| !addresses.contains(witness));
        self.aliases.retain(|_, watched_at| !addresses.contains(watched_at));
        addresses.into_iter().map(Change::Forget).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn view(roster: &mut Roster, witness: &str, nodes: &[&str]) -> Vec<Change> {
        let peers = Peers::Cluster(nodes.iter().map(ToString::to_string).collect());
        roster.observe(Sighting::Peers { dialled: witness.to_owned(), peers })
    }

    #[test]
    fn a_seed_takes_its_announced_name_and_is_not_watched_twice() {
        let mut roster = Roster::default();
        roster.add_seed("localhost:1".into());
        let identity = Identity { announced: Some("a:1".into()), ..Identity::default() };
        roster.identify("localhost:1", identity);
        assert_eq!(
            view(&mut roster, "localhost:1", &["a:1", "b:1"]),
            [Change::Watch("b:1".into())]
        );
        assert_eq!(roster.deployment().nodes, ["b:1", "a:1"]);
    }

    #[test]
    fn a_second_seed_is_given_time_to_say_who_it_is() {
        let mut roster = Roster::default();
        roster.add_seed("a:1".into());
        roster.add_seed("tunnel:2".into());
        assert_eq!(view(&mut roster, "a:1", &["a:1", "b:1"]), [Change::Watch("b:1".into())]);
        roster.observe(Sighting::Silent { dialled: "tunnel:2".into() });
        assert_eq!(view(&mut roster, "a:1", &["a:1", "b:1"]), [Change::Forget("tunnel:2".into())]);
    }

    #[test]
    fn a_node_that_is_wrong_about_its_own_address_stays() {
        let mut roster = Roster::default();
        let stale = |run_id: &str| Identity {
            run_id: Some(run_id.into()),
            announced: Some(format!("stale-{run_id}:1")),
            ..Identity::default()
        };
        roster.add_seed("service:1".into());
        roster.identify("service:1", stale("a"));
        view(&mut roster, "service:1", &["stale-a:1", "b:1"]);
        roster.identify("b:1", stale("b"));
        view(&mut roster, "b:1", &["a:1", "b:1"]);
        roster.identify("a:1", stale("a"));
        assert_eq!(view(&mut roster, "b:1", &["a:1", "b:1"]), []);
        assert_eq!(roster.deployment().nodes, ["b:1", "stale-a:1"]);
    }

    #[test]
    fn a_node_leaves_only_when_every_other_has_forgotten_it() {
        let mut roster = Roster::default();
        roster.add_seed("a:1".into());
        view(&mut roster, "a:1", &["a:1", "b:1", "c:1"]);
        view(&mut roster, "b:1", &["a:1", "b:1", "c:1"]);
        assert_eq!(view(&mut roster, "c:1", &["c:1"]), []);
        assert_eq!(view(&mut roster, "a:1", &["a:1", "b:1"]), []);
        assert_eq!(view(&mut roster, "b:1", &["a:1", "b:1"]), [Change::Forget("c:1".into())]);
    }
}

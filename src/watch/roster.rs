//! Who is in the deployment, going by what the nodes say of themselves and of each other.

use std::collections::{BTreeMap, HashSet, VecDeque};

use tokio::sync::oneshot;

use crate::evidence::server::{Deployment, DeploymentKind};

/// A node has left the cluster once none of this many recent views has it.
const VIEWS_KEPT: usize = 8;

/// `dialled` is always the address that a node's task connects to.
pub enum Sighting {
    /// Sent on each new connection. The answer is the node's name, or none if it needs no watcher.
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

#[derive(Default)]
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
    /// Other addresses of nodes that are already watched.
    aliases: HashSet<String>,
    views: VecDeque<(String, HashSet<String>)>,
}

#[derive(Default)]
struct Member {
    name: String,
    identity: Identity,
    /// The replication id, while it is a primary that answers.
    leads_stream: Option<String>,
}

impl Roster {
    pub fn deployment(&self) -> Deployment {
        let serves_data = |member: &&Member| member.identity.kind != DeploymentKind::Sentinel;
        let nodes = self.members.values().filter(serves_data).map(|member| member.name.clone());
        Deployment { kind: self.kind, nodes: nodes.collect() }
    }

    pub fn add_seed(&mut self, address: String) -> Vec<Change> {
        self.admit([address])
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
                self.set_stream(&dialled, None);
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
        let is_twin = |(address, member): (&String, &Member)| {
            address != dialled
                && identity.run_id.is_some()
                && member.identity.run_id == identity.run_id
        };
        if self.members.iter().any(is_twin) {
            self.aliases.insert(dialled.to_owned());
            return self.forget(vec![dialled.to_owned()]);
        }
        // The seed's connection works, which the announced address may not, so the seed stays.
        let name = identity.announced.clone().unwrap_or_else(|| dialled.to_owned());
        let mut changes = vec![Change::Described];
        if name != dialled {
            changes.extend(self.forget(vec![name.clone()]));
        }
        if let Some(member) = self.members.get_mut(dialled) {
            *member = Member { name, identity, leads_stream: None };
        }
        changes
    }

    fn view(&mut self, witness: String, nodes: Vec<String>) -> Vec<Change> {
        self.views.retain(|(earlier, _)| *earlier != witness);
        // A node that was reset knows only itself, which says nothing of the others.
        if nodes.len() > 1 {
            self.views.push_front((witness, nodes.iter().cloned().collect()));
            self.views.truncate(VIEWS_KEPT);
        }
        let mut changes = self.admit(nodes);
        let has_left = |(dialled, member): &(&String, &Member)| {
            let mut others =
                self.views.iter().filter(|(witness, _)| witness != *dialled).peekable();
            others.peek().is_some() && others.all(|(_, nodes)| !nodes.contains(&member.name))
        };
        let departed = self.members.iter().filter(has_left).map(|(dialled, _)| dialled.clone());
        changes.extend(self.forget(departed.collect()));
        changes
    }

    fn admit(&mut self, addresses: impl IntoIterator<Item = String>) -> Vec<Change> {
        let names: HashSet<String> =
            self.members.values().map(|member| member.name.clone()).collect();
        let mut changes = Vec::new();
        for address in addresses {
            let is_known = names.contains(&address) || self.members.contains_key(&address);
            if !is_known && !self.aliases.contains(&address) {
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

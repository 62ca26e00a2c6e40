//! What one node tells the roster: who it is, and which other nodes it knows of.

use tokio::sync::oneshot;
use tokio::time::Instant;

use super::REPEAT_EVERY;
use super::contact::Contact;
use super::roster::{Identity, Peers, Sighting};
use super::schedule::SMALL_CLUSTER;
use crate::evidence::server::{ClusterNode, DeploymentKind};
use crate::evidence::server_output::info::Info;

#[derive(Default)]
pub struct Membership {
    identity: Option<Identity>,
    replication_peers: Option<Peers>,
    recorded_view: Option<(Instant, Vec<ClusterNode>)>,
}

impl Membership {
    pub fn is_sentinel(&self) -> bool {
        self.identity.as_ref().is_some_and(|identity| identity.kind == DeploymentKind::Sentinel)
    }

    /// Learns the node's name from the roster. False if the roster has no use for this address.
    pub async fn identify(
        &mut self,
        contact: &mut Contact,
        info: &Info,
        view: Option<&[ClusterNode]>,
    ) -> bool {
        let myself = view.unwrap_or_default().iter().find(|node| node.has_flag("myself"));
        let announced = myself.map(|node| node.address.clone()).filter(|it| !it.is_empty());
        // Most rounds bring no view, and a node that is loading may refuse to give one.
        let announced = announced.or_else(|| self.identity.as_ref()?.announced.clone());
        let kind = match info.mode() {
            _ if info.is_cluster() || announced.is_some() => DeploymentKind::Cluster,
            Some("sentinel") => DeploymentKind::Sentinel,
            _ if info.get("role").is_some() => DeploymentKind::Standalone,
            _ => DeploymentKind::Unknown,
        };
        let identity = Identity { kind, run_id: info.get("run_id").map(str::to_owned), announced };
        if self.identity.as_ref() == Some(&identity) {
            return true;
        }
        contact.shared.landscape().has_sentinel |= kind == DeploymentKind::Sentinel;
        if contact.shared.dialer.options().seeds.first() == Some(&contact.dialled) {
            contact.shared.landscape().seed_announces.clone_from(&identity.announced);
        }
        self.identity = Some(identity.clone());
        let (name, named) = oneshot::channel();
        let sighting = Sighting::Identity { dialled: contact.dialled.clone(), identity, name };
        let _ = contact.shared.sightings.send(sighting).await;
        named.await.ok().flatten().map(|name| contact.name = name).is_some()
    }

    /// Returns whether the view is news, or old enough to be recorded again.
    pub async fn share_view(&mut self, contact: &Contact, view: &[ClusterNode]) -> bool {
        // After a move to another address, a node is often the last to know it.
        let address = |node: &ClusterNode| {
            if node.has_flag("myself") { contact.name.clone() } else { node.address.clone() }
        };
        let members = view.iter().filter(|node| !node.has_flag("handshake")).map(address);
        report(contact, Peers::Cluster(members.filter(|it| !it.is_empty()).collect())).await;
        let is_recorded =
            |(at, recorded): &(Instant, Vec<_>)| recorded == view && at.elapsed() < REPEAT_EVERY;
        if self.recorded_view.as_ref().is_some_and(is_recorded) {
            return false;
        }
        self.recorded_view = (view.len() <= SMALL_CLUSTER).then(|| (Instant::now(), view.to_vec()));
        true
    }

    pub async fn share_replication(&mut self, contact: &Contact, info: &Info) {
        let peers = Peers::Replication {
            primary: info.primary_address(),
            replicas: info.replica_addresses(),
            stream: info.get("master_replid").map(str::to_owned),
        };
        if self.replication_peers.replace(peers.clone()).as_ref() != Some(&peers) {
            report(contact, peers).await;
        }
    }

    pub async fn share_silence(&mut self, contact: &Contact) {
        self.replication_peers = None;
        self.recorded_view = None;
        let sighting = Sighting::Silent { dialled: contact.dialled.clone() };
        let _ = contact.shared.sightings.send(sighting).await;
    }
}

pub async fn report(contact: &Contact, peers: Peers) {
    let sighting = Sighting::Peers { dialled: contact.dialled.clone(), peers };
    let _ = contact.shared.sightings.send(sighting).await;
}

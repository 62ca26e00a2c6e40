//! One round of questions to one node.

use std::sync::Arc;

use futures_util::future::join_all;
use tokio::sync::{oneshot, watch};
use tokio::time::Instant;

use super::link::{Ledger, Link, LinkError, describe};
use super::questions::{self, Answer, InfoForm};
use super::roster::{Identity, Peers, Sighting};
use super::schedule::{SMALL_CLUSTER, Schedule};
use super::stopwatch::timed;
use super::{REPEAT_EVERY, Shared, failure, login};
use crate::clock::Timestamp;
use crate::evidence::server::{
    ClusterNode, DeploymentKind, Failure, NodeSample, NodeState, OwnTraffic, Question,
};
use crate::evidence::{Evidence, Record};
use crate::replies::info::Info;
use crate::replies::{client_list, cluster_nodes};

pub enum Round {
    Sample(Record),
    /// A Sentinel only tells us where the data is.
    NothingToRecord,
    /// The node is already watched under another address.
    NotNeeded,
}

pub struct Sampler {
    dialled: String,
    name: String,
    shared: Arc<Shared>,
    link: Option<Link>,
    is_connected: watch::Sender<bool>,
    ledger: Ledger,
    schedule: Schedule,
    info_form: InfoForm,
    is_identified: bool,
    has_answered: bool,
    newest_slow_id: Option<u64>,
    was_replica: Option<bool>,
    replication_peers: Option<Peers>,
    recorded_view: Option<(Instant, Vec<ClusterNode>)>,
}

impl Sampler {
    pub fn new(dialled: String, shared: Arc<Shared>) -> Self {
        Self {
            name: dialled.clone(),
            dialled,
            shared,
            link: None,
            is_connected: watch::Sender::new(false),
            ledger: Ledger::default(),
            schedule: Schedule::default(),
            info_form: InfoForm::default(),
            is_identified: false,
            has_answered: false,
            newest_slow_id: None,
            was_replica: None,
            replication_peers: None,
            recorded_view: None,
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn has_answered(&self) -> bool {
        self.has_answered
    }

    pub fn is_connected(&self) -> bool {
        self.link.is_some()
    }

    /// Turns true as soon as the socket is open, in the middle of a round.
    pub fn connection_flag(&self) -> watch::Receiver<bool> {
        self.is_connected.subscribe()
    }

    pub fn disconnect(&mut self) {
        self.shared.links.set(&self.name, None);
        (self.link, self.is_identified, self.info_form) = (None, false, InfoForm::default());
        self.is_connected.send_replace(false);
    }

    pub async fn announce_silence(&mut self) {
        self.replication_peers = None;
        let _ =
            self.shared.sightings.send(Sighting::Silent { dialled: self.dialled.clone() }).await;
    }

    pub async fn round(&mut self) -> Result<Round, Failure> {
        let link = match self.link.clone() {
            Some(link) => link,
            None => {
                let on_open = || _ = self.is_connected.send_replace(true);
                let link = login::open(&self.shared, &self.dialled, &self.ledger, on_open).await;
                self.link
                    .insert(link.inspect_err(|_| _ = self.is_connected.send_replace(false))?)
                    .clone()
            }
        };
        let error = match self.ask_everything(&link).await {
            Ok(round) => return Ok(round),
            Err(error) => error,
        };
        let failure = failure::of_link(&self.name, &error, self.has_answered);
        if failure.state == NodeState::Denied {
            self.shared.dialer.credentials_refused().await;
        }
        if !matches!(failure.state, NodeState::Busy | NodeState::Loading) {
            self.disconnect();
        }
        Err(failure)
    }

    async fn ask_everything(&mut self, link: &Link) -> Result<Round, LinkError> {
        let (reading, timing) = timed(self.read_counters(link)).await;
        let ((info, own), at) = (reading?, Timestamp::now());
        self.has_answered = true;
        let mut sample = NodeSample {
            round_trip_us: Some(timing.elapsed.as_micros() as u64),
            own_delay_us: timing.own_delay.as_micros() as u64,
            own,
            ..NodeSample::default()
        };
        if info.mode() == Some("sentinel") {
            self.identify(&info, None).await;
            self.report_peers(Peers::Monitored(questions::monitored_nodes(link).await?)).await;
            return Ok(Round::NothingToRecord);
        }
        let has_changed_role =
            std::mem::replace(&mut self.was_replica, info.is_replica()) != self.was_replica;
        if has_changed_role || !self.is_identified {
            self.schedule.ask_soon(Question::Cluster);
        }
        self.ask_what_is_due(link, &info, &mut sample).await?;
        if !self.identify(&info, sample.cluster.as_deref()).await {
            return Ok(Round::NotNeeded);
        }
        self.shared.links.set(&self.name, Some(link.clone()));
        self.share_peers(&info, &mut sample).await;
        sample.address = self.name.clone();
        sample.unanswered = self.schedule.unanswered();
        sample.info = Some(info.into_text()).filter(|text| !text.is_empty());
        Ok(Round::Sample(Record { at, evidence: Evidence::Node(Box::new(sample)) }))
    }

    /// No batch of a probe is under way meanwhile, so our share of the counters is exact.
    async fn read_counters(&mut self, link: &Link) -> Result<(Info, OwnTraffic), LinkError> {
        let _turn = link.turn().await;
        let mut own = self.ledger.totals();
        self.shared.gate.side_load.add_to(&mut own, &[&self.name, &self.dialled]);
        Ok((self.ask_for_info(link).await?, own))
    }

    /// Where INFO is not to be had, the result is empty and PING gives the round trip.
    async fn ask_for_info(&mut self, link: &Link) -> Result<Info, LinkError> {
        while !self.schedule.is_denied(Question::Info) {
            match questions::info(link, self.info_form).await {
                Ok(info) => {
                    if !self.is_identified
                        && info.major_version() >= Some(7)
                        && self.info_form == InfoForm::All
                    {
                        self.info_form = InfoForm::Sections;
                    }
                    return Ok(info);
                }
                Err(LinkError::Refused(refusal)) if failure::is_permanent(&refusal) => {
                    if refusal.code() == "NOPERM" || self.info_form == InfoForm::Plain {
                        self.schedule.deny(Question::Info, describe(&refusal));
                    }
                    self.info_form = InfoForm::Plain;
                }
                Err(error) => return Err(error),
            }
        }
        link.ask(&["PING"]).await.map(|_| Info::default())
    }

    /// The questions travel together, since a struggling node makes each round trip wait its turn.
    async fn ask_what_is_due(
        &mut self,
        link: &Link,
        info: &Info,
        sample: &mut NodeSample,
    ) -> Result<(), LinkError> {
        let due = self.schedule.due(info, Instant::now());
        let ask = |&question| questions::ask(link, question, info, self.newest_slow_id);
        for (answer, question) in join_all(due.iter().map(ask)).await.into_iter().zip(due) {
            match answer {
                Ok(answer) => self.take(answer, sample),
                Err(LinkError::Refused(refusal)) if failure::is_permanent(&refusal) => {
                    self.schedule.deny(question, describe(&refusal));
                }
                Err(LinkError::Refused(_)) => self.schedule.ask_soon(question),
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    fn take(&mut self, answer: Answer, sample: &mut NodeSample) {
        match answer {
            Answer::Cluster(reply) => {
                let view = sample.cluster.insert(cluster_nodes::parse(&reply));
                self.schedule.note_cluster(view.len(), reply.len());
            }
            Answer::Clients(reply) => sample.clients = Some(client_list::parse(&reply)),
            Answer::SlowLog(entries) => {
                self.newest_slow_id = entries.last().map(|entry| entry.id).or(self.newest_slow_id);
                sample.slow_log = Some(entries);
            }
            Answer::Latency(events) => sample.latency_events = Some(events),
            Answer::Settings(settings) => sample.settings = Some(settings),
            Answer::Nothing => {}
        }
    }

    /// Learns the node's name from the roster. False if the roster has no use for this address.
    async fn identify(&mut self, info: &Info, view: Option<&[ClusterNode]>) -> bool {
        if std::mem::replace(&mut self.is_identified, true) {
            return true;
        }
        let myself = view.unwrap_or_default().iter().find(|node| node.has_flag("myself"));
        let identity = Identity {
            kind: match info.mode() {
                _ if info.is_cluster() || view.is_some() => DeploymentKind::Cluster,
                Some("sentinel") => DeploymentKind::Sentinel,
                _ if info.get("role").is_some() => DeploymentKind::Standalone,
                _ => DeploymentKind::Unknown,
            },
            run_id: info.get("run_id").map(str::to_owned),
            announced: myself
                .map(|node| node.address.clone())
                .filter(|address| !address.is_empty()),
        };
        let (name, named) = oneshot::channel();
        let sighting = Sighting::Identity { dialled: self.dialled.clone(), identity, name };
        let _ = self.shared.sightings.send(sighting).await;
        named.await.ok().flatten().map(|name| self.name = name).is_some()
    }

    /// Tells the roster of other nodes, and takes out of the sample a view that it already gave.
    async fn share_peers(&mut self, info: &Info, sample: &mut NodeSample) {
        if let Some(view) = &sample.cluster {
            let is_member =
                |node: &&ClusterNode| !node.address.is_empty() && !node.has_flag("handshake");
            let members = view.iter().filter(is_member).map(|node| node.address.clone());
            self.report_peers(Peers::Cluster(members.collect())).await;
            match &self.recorded_view {
                Some((at, recorded)) if recorded == view && at.elapsed() < REPEAT_EVERY => {
                    sample.cluster = None
                }
                _ => {
                    self.recorded_view =
                        (view.len() <= SMALL_CLUSTER).then(|| (Instant::now(), view.clone()))
                }
            }
        } else if !info.is_cluster() || self.schedule.is_denied(Question::Cluster) {
            let peers = Peers::Replication {
                primary: info.primary_address(),
                replicas: info.replica_addresses(),
                stream: info.get("master_replid").map(str::to_owned),
            };
            if self.replication_peers.replace(peers.clone()).as_ref() != Some(&peers) {
                self.report_peers(peers).await;
            }
        }
    }

    async fn report_peers(&self, peers: Peers) {
        let _ = self
            .shared
            .sightings
            .send(Sighting::Peers { dialled: self.dialled.clone(), peers })
            .await;
    }
}

impl Drop for Sampler {
    fn drop(&mut self) {
        self.disconnect();
    }
}

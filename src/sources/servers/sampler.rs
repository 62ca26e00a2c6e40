//! One round of questions to one node.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use futures_util::future::join_all;
use tokio::time::Instant;

use super::contact::Contact;
use super::headroom::Headroom;
use super::heartbeat::Heartbeat;
use super::link::{Link, LinkError};
use super::membership::{self, Membership};
use super::questions::{self, Answer, InfoForm};
use super::roster::Peers;
use super::schedule::{SMALL_CLUSTER, Schedule};
use super::stopwatch::timed;
use super::{Shared, failure};
use crate::base::clock::Timestamp;
use crate::evidence::server::{Failure, NodeSample, NodeState, OwnTraffic, Question};
use crate::evidence::server_output::info::Info;
use crate::evidence::server_output::{client_list, cluster_nodes};

pub enum Round {
    Sample(Timestamp, Box<NodeSample>),
    /// A Sentinel only tells us where the data is.
    NothingToRecord,
    /// The node is already watched under another address.
    NotNeeded,
}

pub struct Sampler {
    pub contact: Contact,
    pub membership: Membership,
    schedule: Schedule,
    /// None until the node has answered on this link.
    info_form: Option<InfoForm>,
    newest_slow_id: Option<u64>,
    was_replica: Option<bool>,
    heartbeat: Option<Heartbeat>,
    captures_seen: u64,
    client_counters: client_list::Counters,
    /// When the clients were last listed over this link.
    listed_at: Option<Instant>,
    list_requests_seen: u64,
}

impl Sampler {
    pub fn new(dialled: String, shared: Arc<Shared>) -> Self {
        Self {
            contact: Contact::new(dialled, shared),
            membership: Membership::default(),
            schedule: Schedule::new(Instant::now()),
            info_form: None,
            newest_slow_id: None,
            was_replica: None,
            heartbeat: None,
            captures_seen: 0,
            client_counters: client_list::Counters::default(),
            listed_at: None,
            list_requests_seen: 0,
        }
    }

    /// The heartbeat would keep the socket open.
    pub fn close(&mut self) {
        self.heartbeat = None;
        self.contact.close();
    }

    pub async fn round(&mut self) -> Result<Round, Failure> {
        let was_open = self.contact.is_open();
        let mut result = self.attempt().await?;
        if let Err(error) = &result
            && self.is_worth_another_attempt(error, was_open).await?
        {
            result = self.attempt().await?;
        }
        let failure = match result {
            Ok(round) => return Ok(round),
            Err(error) => self.contact.subject().failed(&error),
        };
        self.heartbeat = None;
        if failure.state == NodeState::Denied {
            self.contact.shared.dialer.credentials_refused().await;
        }
        if !matches!(failure.state, NodeState::Busy | NodeState::Loading) {
            self.contact.close();
        }
        Err(failure)
    }

    /// The outer error says that there is no link.
    async fn attempt(&mut self) -> Result<Result<Round, LinkError>, Failure> {
        self.info_form = self.info_form.filter(|_| self.contact.is_open());
        self.heartbeat.take_if(|_| !self.contact.is_open());
        let link = self.contact.link().await?;
        Ok(self.ask_everything(&link).await)
    }

    /// An idle limit, CLIENT KILL or an expired token ends a connection to a node that is well.
    async fn is_worth_another_attempt(
        &mut self,
        error: &LinkError,
        was_open: bool,
    ) -> Result<bool, Failure> {
        match error {
            LinkError::Broken(_) if was_open => self.contact.note_dropped(),
            LinkError::Refused(refusal) if was_open && refusal.code() == "NOAUTH" => {
                self.contact.close()
            }
            LinkError::Broken(error) if error.is_io_error() && !self.contact.has_answered => {
                self.contact.close();
                if self.contact.hangs_up_only_at_info().await? {
                    self.schedule.deny_everything_to_a_proxy();
                }
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    async fn ask_everything(&mut self, link: &Link) -> Result<Round, LinkError> {
        let is_new_link = self.info_form.is_none();
        if is_new_link {
            // The node may have restarted, and given the same ids to other clients.
            (self.client_counters, self.listed_at) = Default::default();
        }
        let (reading, timing) = timed(self.read_counters(link)).await;
        let ((info, own), at) = (reading?, Timestamp::now());
        // Even the name takes memory, so on a full node it waits until the clients are listed.
        let has_room = Headroom::of(&info, false).reserve(0.0, true);
        self.contact.settle(link, has_room && !self.schedule.is_proxy()).await;
        if info.mode() == Some("sentinel") {
            let monitored = Peers::Monitored(questions::monitored_nodes(link).await?);
            if !self.membership.identify(&mut self.contact, &info, None).await {
                return Ok(Round::NotNeeded);
            }
            membership::report(&self.contact, monitored).await;
            return Ok(Round::NothingToRecord);
        }
        let mut sample = Box::new(NodeSample {
            round_trip_us: Some(timing.elapsed.as_micros() as u64),
            own_delay_us: timing.own_delay.as_micros() as u64,
            late_ping: self.heartbeat.as_ref().and_then(Heartbeat::take_late_ping),
            own,
            ..NodeSample::default()
        });
        self.hasten_view(&info, is_new_link);
        self.grant_wishes(link, &info, has_room);
        self.ask_what_is_due(link, &info, &mut sample).await;
        if !self.membership.identify(&mut self.contact, &info, sample.cluster.as_deref()).await {
            return Ok(Round::NotNeeded);
        }
        self.share_peers(&info, &mut sample).await;
        sample.address = self.contact.name.clone();
        self.contact
            .shared
            .links
            .set(&sample.address, self.contact.is_open().then(|| link.clone()));
        sample.unanswered = self.schedule.unanswered();
        sample.short_of = self.schedule.shortage();
        sample.info = Some(info.into_text()).filter(|text| !text.is_empty());
        Ok(Round::Sample(at, sample))
    }

    /// No batch of a probe is under way meanwhile, so our share of the counters is exact.
    async fn read_counters(&mut self, link: &Link) -> Result<(Info, OwnTraffic), LinkError> {
        let _turn = link.turn().await;
        let Contact { shared, ledger, name, dialled, .. } = &self.contact;
        let mut own = ledger.totals();
        shared.gate.side_load.add_to(&mut own, &[name, dialled]);
        Ok((self.ask_for_info(link).await?, own))
    }

    /// Where INFO is not to be had, the result is empty and PING gives the round trip.
    async fn ask_for_info(&mut self, link: &Link) -> Result<Info, LinkError> {
        while !self.schedule.is_denied(Question::Info) {
            let form = self.info_form.unwrap_or_default();
            let with_percentiles = self.schedule.are_percentiles_due(Instant::now());
            let refusal = match questions::info(link, form, with_percentiles).await {
                // Some imitations of Redis 7 read only the first section's name.
                Ok(info) if form == InfoForm::Sections && info.get("used_memory").is_none() => {
                    self.info_form = form.simpler();
                    continue;
                }
                Ok(info) => {
                    self.info_form.get_or_insert(InfoForm::cheapest_for(&info));
                    self.schedule.note_answer(Question::Info);
                    return Ok(info);
                }
                Err(LinkError::Refused(refusal)) if failure::is_of_the_command(&refusal) => refusal,
                Err(error) => return Err(error),
            };
            match form.simpler().filter(|_| refusal.code() == "ERR") {
                Some(simpler) => self.info_form = Some(simpler),
                None if self.schedule.note_refusal(Question::Info, &refusal) => {}
                None => return Err(LinkError::Refused(refusal)),
            }
        }
        self.info_form = Some(InfoForm::Plain);
        link.ask(&["PING"]).await.map(|_| Info::default())
    }

    /// A new link may lead to another node. But a large cluster's views must not all come at once.
    fn hasten_view(&mut self, info: &Info, is_new_link: bool) {
        let was_replica = std::mem::replace(&mut self.was_replica, info.is_replica());
        let has_changed_role = was_replica.is_some() && was_replica != self.was_replica;
        let Contact { shared, dialled, .. } = &self.contact;
        let is_small = shared.landscape().cluster_size <= SMALL_CLUSTER;
        if has_changed_role || (is_new_link && (is_small || shared.dialer.is_seed(dialled))) {
            self.schedule.ask_soon(Question::Cluster);
        }
    }

    fn grant_wishes(&mut self, link: &Link, info: &Info, has_room: bool) {
        let shared = &self.contact.shared;
        let requests = shared.wishes.list_requests.load(Ordering::Relaxed);
        if std::mem::replace(&mut self.list_requests_seen, requests) != requests {
            self.schedule.ask_soon(Question::Clients);
        }
        let captures = shared.wishes.captures.load(Ordering::Relaxed);
        if std::mem::replace(&mut self.captures_seen, captures) != captures {
            self.schedule.capture(info);
        }
        // The first call of a command takes memory, for its histogram.
        let is_free = has_room || info.get("cmdstat_ping").is_some();
        let is_wanted = shared.wishes.pings_between_samples.load(Ordering::Relaxed);
        if is_wanted && is_free && self.heartbeat.is_none() {
            self.heartbeat = Heartbeat::start(link.clone(), shared.landscape().cluster_size);
        }
    }

    /// The questions travel together, since a struggling node makes each round trip wait its turn.
    async fn ask_what_is_due(&mut self, link: &Link, info: &Info, sample: &mut NodeSample) {
        let due = self.schedule.due(info, &self.contact.shared.landscape(), Instant::now());
        if due.contains(&Question::Clients) {
            self.contact.settle(link, true).await;
        }
        let ask = |&question| questions::ask(link, question, info, self.newest_slow_id);
        for (answer, question) in join_all(due.iter().map(ask)).await.into_iter().zip(due) {
            match answer {
                Ok(answer) => {
                    self.schedule.note_answer(question);
                    self.take(answer, sample);
                }
                Err(LinkError::Refused(refusal)) if failure::is_of_the_command(&refusal) => {
                    self.schedule.note_refusal(question, &refusal);
                }
                // The counters were read, and the next round will show whether the node is gone.
                Err(LinkError::Broken(_)) if self.contact.is_open() => {
                    self.schedule.note_hang_up(question);
                    self.contact.note_dropped();
                }
                Err(_) => self.schedule.ask_soon(question),
            }
        }
    }

    fn take(&mut self, answer: Answer, sample: &mut NodeSample) {
        match answer {
            Answer::Cluster(reply) => {
                let view = sample.cluster.insert(cluster_nodes::parse(&reply));
                let mut landscape = self.contact.shared.landscape();
                (landscape.cluster_size, landscape.view_bytes) = (view.len(), reply.len());
            }
            Answer::Clients(reply) => {
                let before = self.listed_at.replace(Instant::now());
                let seconds = before.map(|before| before.elapsed().as_secs_f64());
                let groups = client_list::parse_next(&reply, &mut self.client_counters, seconds);
                sample.clients = Some(groups);
            }
            Answer::SlowLog(entries) => {
                self.newest_slow_id = entries.last().map(|entry| entry.id).or(self.newest_slow_id);
                sample.slow_log = Some(entries);
            }
            Answer::Latency(events) => sample.latency_events = Some(events),
            Answer::Settings(settings) => sample.settings = Some(settings),
            Answer::Nothing => {}
        }
    }

    /// Tells the roster of other nodes, and takes out of the sample a view that it already gave.
    async fn share_peers(&mut self, info: &Info, sample: &mut NodeSample) {
        if let Some(view) = &sample.cluster {
            if !self.membership.share_view(&self.contact, view).await {
                sample.cluster = None;
            }
        } else if !info.is_cluster() || self.schedule.is_denied(Question::Cluster) {
            self.membership.share_replication(&self.contact, info).await;
        }
    }
}

//! A live session: it starts the sources, and feeds what they read to one diagnosis.

mod aside;
mod hosts;
mod listening;
mod record;
mod sampling;
mod seeds;
mod trial;

use std::time::Duration;

use anyhow::Result;
use tokio::sync::{mpsc, watch};

use crate::analysis::diagnosis::Diagnosis;
use crate::analysis::playbook::PlaybookSet;
use crate::analysis::playbook::need::Need;
use crate::base::connect::{ConnectOptions, Dialer};
use crate::base::consent::{Consent, Consents};
use crate::evidence::process::Message;
use crate::evidence::recording::Recorder;
use crate::evidence::server::NodeState;
use crate::evidence::{Evidence, Mark, Record, Sink, Start};
use crate::sources::agent::{self, AgentHandle, AgentSpec, Briefing, Turns};
use crate::sources::gate::Gate;
use crate::sources::keyspace::{Prober, Progress};
use crate::sources::servers::Watch;
use sampling::Sampling;

pub use trial::Trial;

const RECORDS_IN_FLIGHT: usize = 1024;
const SILENT_AGENT: &str =
    "the agent has said nothing; see that its command works by itself, and asks for no password";

pub struct Sources {
    pub connection: ConnectOptions,
    pub agents: Vec<AgentSpec>,
    pub consents: Consents,
    pub interval: Duration,
}

pub struct Session {
    pub diagnosis: Diagnosis,
    pub dialer: Dialer,
    gate: Gate,
    consents: watch::Sender<Consents>,
    watch: Watch,
    sampling: Sampling,
    agents: Vec<AgentHandle>,
    /// The addresses by which agents know which sockets and which children matter.
    servers: watch::Sender<Vec<String>>,
    turns: Turns,
    recorder: Option<Recorder>,
    /// Of the timeline, as of the last record that was written.
    events_recorded: usize,
    aside: aside::Aside,
    trial: Option<Trial>,
    sink: Sink,
    records: mpsc::Receiver<Record>,
}

impl Session {
    /// Returns at once; the sources connect in the background.
    pub fn start(sources: Sources, playbook_set: PlaybookSet) -> Result<Self> {
        let Sources { connection, agents, consents, interval } = sources;
        let start = Record::now(Evidence::Started(Start {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            target: connection.seeds.join(","),
            interval_ms: interval.as_millis() as u64,
        }));
        let dialer = Dialer::new(connection)?;
        let (sink, records) = mpsc::channel(RECORDS_IN_FLIGHT);
        let granted = watch::Sender::new(Consents::new());
        let gate = Gate::new(granted.subscribe());
        let watch = Watch::start(dialer.clone(), gate.clone(), interval, sink.clone());
        let links = watch.links.clone();
        let prober =
            Prober { links, dialer: dialer.clone(), gate: gate.clone(), sink: sink.clone() };
        let mut session = Self {
            diagnosis: Diagnosis::new(playbook_set),
            watch,
            sampling: Sampling::new(prober),
            agents: Vec::new(),
            servers: watch::Sender::new(dialer.options().seeds.clone()),
            turns: Turns::default(),
            recorder: None,
            events_recorded: 0,
            aside: Default::default(),
            trial: None,
            consents: granted,
            dialer,
            gate,
            sink,
            records,
        };
        session.take(start);
        consents.into_iter().for_each(|consent| session.allow(consent));
        agents.into_iter().for_each(|agent| session.add_agent(agent));
        Ok(session)
    }

    /// Waits for evidence and takes it in. Returns whether the playbooks were walked again.
    /// It can be cancelled without losing anything.
    pub async fn advance(&mut self) -> bool {
        self.next_record().await.is_some_and(|record| self.take(record))
    }

    /// Takes in a record, from a source or from the user.
    pub fn take(&mut self, record: Record) -> bool {
        self.learn_from(&record);
        let is_assessed = self.store(record);
        if is_assessed {
            self.aside.abandon();
            self.act_on_assessment();
        }
        is_assessed
    }

    /// None if only a trial has made progress.
    async fn next_record(&mut self) -> Option<Record> {
        tokio::select! {
            record = self.records.recv() => record,
            progress = Trial::progress(&mut self.trial) => self.follow_trial(progress),
        }
    }

    fn learn_from(&mut self, record: &Record) {
        if self.dialer.options().seeds.is_empty() {
            seeds::named_by(record, &self.diagnosis.history)
                .into_iter()
                .for_each(|seed| self.watch.add_seed(seed));
        }
        if let Evidence::Deployment(deployment) = &record.evidence {
            self.servers
                .send_replace([&self.dialer.options().seeds[..], &deployment.nodes].concat());
        }
        if let Evidence::Sampled(sample) = &record.evidence {
            self.sampling.note_result(record.at, sample);
        }
    }

    fn act_on_assessment(&mut self) {
        self.brief_hosts();
        self.sampling.tend(&self.diagnosis);
        self.store(Record::now(Evidence::Sent(self.gate.sent())));
    }

    pub fn mark(&mut self, mark: Mark) {
        self.take(Record::now(Evidence::Mark(mark)));
    }

    pub fn allow(&mut self, consent: Consent) {
        if self.consents.send_if_modified(|consents| consents.insert(consent)) {
            self.mark(Mark::Allowed(consent));
        }
    }

    pub fn add_agent(&mut self, spec: AgentSpec) {
        let briefing = Briefing {
            consents: self.consents.subscribe(),
            servers: self.servers.subscribe(),
            turns: self.turns.clone(),
        };
        self.agents.push(agent::watch(spec, briefing, self.sink.clone()));
    }

    /// Asks one process for its threads and holders now. The others are not paused.
    pub fn snapshot(&self, source: &str) {
        self.agents.iter().for_each(|agent| agent.snapshot(source));
    }

    /// So that a stall which is shorter than the time between samples is caught too.
    pub fn ping_between_samples(&self) {
        self.watch.ping_between_samples();
    }

    pub fn read_logs_and_clients_soon(&self) {
        self.watch.read_logs_and_clients_soon();
    }

    /// Samples now for evidence whose consent has been given. Other needs are left alone.
    pub fn sample(&mut self, need: Need) {
        if need == Need::Clients {
            self.watch.list_clients_now();
        }
        need.probe().into_iter().for_each(|probe| self.sampling.request(probe));
        self.sampling.tend(&self.diagnosis);
    }

    pub fn sampling(&self) -> Option<Progress> {
        self.sampling.progress()
    }

    /// Nothing more is sampled until [`Self::sample`] is called again.
    pub fn stop_sampling(&mut self) {
        self.sampling.stop();
    }

    /// Waits for the samples that the playbooks still want, and takes no others.
    pub async fn finish_sampling(&mut self) {
        self.sampling.wind_up();
        self.sampling.tend(&self.diagnosis);
        while self.sampling().is_some() {
            self.advance().await;
        }
    }

    /// What an agent is busy with, if that is worth waiting for.
    pub fn work_in_progress(&self) -> Option<String> {
        let mut live = self.diagnosis.history.processes.iter().filter(|(_, it)| it.lost.is_none());
        live.find_map(|(source, process)| {
            Some(format!("{source}: {}", process.working_on.as_ref()?))
        })
    }

    /// The reason, once every source has failed before giving anything and waiting will not help.
    pub fn false_start(&self) -> Option<String> {
        let history = &self.diagnosis.history;
        let has_failed = |state| {
            matches!(state, NodeState::Unreachable | NodeState::Denied | NodeState::NotRedis)
        };
        let have_all_reported = history.nodes.len() >= self.dialer.options().seeds.len()
            && history.processes.len() >= self.agents.len();
        let is_hopeless =
            have_all_reported && history.nodes.values().all(|node| has_failed(node.state));
        is_hopeless.then(|| self.diagnosis.why_nothing_was_read())?
    }

    /// For when no more will be waited for, so that an agent that hangs is not left out in silence.
    pub fn give_up_on_silent_agents(&mut self) {
        self.catch_up();
        let sources: Vec<String> =
            self.agents.iter().filter_map(AgentHandle::source_if_silent).collect();
        for source in sources {
            let message = Message::Lost { reason: SILENT_AGENT.to_owned() };
            self.store(Record::now(Evidence::Process { source, message }));
        }
    }

    /// On a busy host the diagnosis falls behind, and what has already arrived must not be lost.
    fn catch_up(&mut self) {
        if let Some(record) = self.aside.waiting.take() {
            self.store(record);
        }
        for _ in 0..self.records.len() {
            if let Ok(record) = self.records.try_recv() {
                self.store(record);
            }
        }
    }

    /// Stops the sources.
    pub fn finish(mut self) -> Diagnosis {
        self.give_up_on_silent_agents();
        self.store(Record::now(Evidence::Sent(self.gate.sent())));
        self.diagnosis.finish();
        self.diagnosis
    }
}

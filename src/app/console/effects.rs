//! Carrying out what a view or a dialog asked for. Nothing here waits for the network.

use std::net::SocketAddr;

use itertools::Itertools;

use super::Event;
use super::app::App;
use super::dialog::Dialog;
use super::keys::Action;
use super::view::{Effect, Question};
use super::views::TrialPage;
use crate::analysis::history::History;
use crate::analysis::playbook::need::{Need, Sight};
use crate::base::consent::Consent;
use crate::base::text;
use crate::evidence::Mark;
use crate::evidence::clients::ClientGroup;
use crate::evidence::server_output::client_list::VARIOUS;
use crate::report::{self, Format};
use crate::sources::agent::{self, AgentSpec, Candidate};

const ONLY_LIVE: &str = "This is a replay, so nothing more can be collected.";

impl App {
    pub fn apply(&mut self, effect: Effect) {
        match effect {
            Effect::Open(view) => self.open(view),
            Effect::Act(action) => self.act(action),
            Effect::Ask(question) => self.dialog = Some(Dialog::asking(question)),
            Effect::Say(notice) => self.notice = Some(notice),
            Effect::Mark(mark) => self.mark(mark),
            Effect::Export(format) => self.export(format),
            Effect::Collect(need) => self.collect(need),
            Effect::Copy { what, text } => {
                self.clipboard = Some(text::printable_lines(&text));
                self.notice = Some(format!(
                    "Sent {what} to your clipboard. Some terminals ignore this; tmux needs `set-clipboard on`."
                ));
            }
            Effect::Allow { consent, then } => {
                self.source.session().into_iter().for_each(|session| session.allow(consent));
                self.start_collecting(then);
            }
            Effect::Verify(plan) => {
                self.open_afresh(Box::new(TrialPage::of(plan.playbook())));
                let Some(session) = self.source.session() else { return };
                session.allow(Consent::Write);
                session.verify(*plan);
            }
            Effect::WatchProcess { pid, then } => {
                self.source
                    .session()
                    .into_iter()
                    .for_each(|session| session.add_agent(AgentSpec::Pid(pid)));
                self.addressee = Some(AgentSpec::Pid(pid).source());
                self.notice = Some(format!("Watching pid {pid}."));
                then.into_iter().for_each(|need| self.ask_or_collect(need));
            }
        }
    }

    pub fn copy_summary(&mut self) {
        match self.source.report(self.options.redact) {
            Ok(report) => self.apply(Effect::Copy { what: "the summary", text: report.summary() }),
            Err(error) => self.notice = Some(format!("{error:#}")),
        }
    }

    pub fn ask_how_to_export(&mut self) {
        let formats = [
            ("HTML, one file with pictures", Format::Html),
            ("Markdown, for a ticket", Format::Markdown),
            ("Text", Format::Text),
            ("JSON", Format::Json),
        ];
        let names = if self.options.redact {
            "Names and addresses are replaced."
        } else {
            "It names hosts and keys; --redact would replace them."
        };
        self.apply(Effect::Ask(Question {
            title: "Export the report".to_owned(),
            text: format!("It goes into a new file, with no password or value from the servers or the application. {names}"),
            choices: formats
                .map(|(label, format)| (label.to_owned(), Some(Effect::Export(format))))
                .into(),
        }));
    }

    /// Looks in the background; [`Self::offer`] gets the result.
    pub fn find_processes(&mut self, wanted: Option<Need>) {
        let Some(session) = self.source.session() else {
            return self.notice = Some(ONLY_LIVE.to_owned());
        };
        let nodes: Vec<String> = session
            .diagnosis
            .history
            .nodes
            .keys()
            .map(|node| session.dialer.reachable(node))
            .collect();
        let jobs = self.jobs.clone();
        tokio::task::spawn_blocking(move || {
            jobs.send(Event::Candidates(agent::connected_processes(&nodes))).ok()
        });
        self.wanted = wanted;
        self.notice = Some(
            "Looking for processes on this host that are connected to the servers…".to_owned(),
        );
    }

    pub fn offer(&mut self, mut candidates: Vec<Candidate>) {
        let history = &self.source.scene().diagnosis.history;
        candidates.retain(|it| !history.processes.contains_key(&AgentSpec::Pid(it.pid).source()));
        let wanted = self.wanted.take();
        let choice = |candidate: &Candidate| {
            let then = wanted.or(Some(Need::Pools)).filter(|_| candidate.runtime.is_some());
            (describe(candidate, history), Some(Effect::WatchProcess { pid: candidate.pid, then }))
        };
        let here = if candidates.is_empty() {
            "No other process that this user can see on this host is connected to the servers."
        } else {
            "These processes on this host are connected to the servers. Watching one only reads /proc, except \
             that a JVM also gives thread dumps, each a pause of some milliseconds."
        };
        let mut choices: Vec<_> = candidates.iter().map(choice).collect();
        if choices.is_empty() && wanted.is_some() {
            choices.push(("Go on without it".to_owned(), Some(Effect::Act(Action::Right))));
        }
        self.notice = None;
        self.apply(Effect::Ask(Question {
            title: "Watch an application".to_owned(),
            text: format!("{here}\n\nFor those on other hosts, start rediag with\n--via 'ssh {{}}' --on HOST,HOST"),
            choices,
        }));
    }

    fn mark(&mut self, mark: Mark) {
        self.notice = match &mark {
            Mark::FixDeployed => {
                Some("Marked: fix deployed. The report will compare before with after.".to_owned())
            }
            Mark::Note(_) => Some("Added to the timeline (t).".to_owned()),
            _ => None,
        };
        if let Err(error) = self.source.mark(mark) {
            self.notice = Some(format!("{error:#}"));
        }
    }

    fn export(&mut self, format: Format) {
        let exported = self
            .source
            .report(self.options.redact)
            .and_then(|report| report::export(&report, format));
        let text = match exported {
            Ok(exported) => {
                let text = format!(
                    "The report is in {}\nTo fetch it: {}",
                    exported.path.display(),
                    exported.how_to_fetch
                );
                self.farewell.push(text.clone());
                text + "\n\nThis is printed again when you quit."
            }
            Err(error) => format!("The report was not written: {error:#}"),
        };
        self.apply(Effect::Ask(Question { title: "Export".to_owned(), text, choices: Vec::new() }));
    }

    fn collect(&mut self, need: Need) {
        let Some(session) = self.source.session() else {
            return self.notice = Some(ONLY_LIVE.to_owned());
        };
        let has_application =
            session.diagnosis.history.processes.values().any(|process| process.lost.is_none());
        if need.is_of_the_application() && !has_application {
            return self.find_processes(Some(need));
        }
        self.addressee = self.selected_process();
        self.ask_or_collect(need);
    }

    fn ask_or_collect(&mut self, need: Need) {
        let Some(session) = self.source.session() else { return };
        let process = self.addressee.as_deref().filter(|_| need.is_of_the_application());
        let sight = Sight { history: &session.diagnosis.history, process };
        match need.missing_consents(sight).pop() {
            Some(consent) => self.apply(Effect::Ask(ask_for_consent(consent, need))),
            None => self.start_collecting(need),
        }
    }

    fn start_collecting(&mut self, need: Need) {
        let Some(session) = self.source.session() else { return };
        if !need.is_of_the_application() {
            session.sample(need);
        } else if let Some(source) = &self.addressee {
            session.snapshot(source);
            self.notice = Some(format!("Asked {source} for its threads and pools."));
        }
    }
}

/// `pid 4242  12 connections  worker.py (Python), client name mailer`
fn describe(candidate: &Candidate, history: &History) -> String {
    let Candidate { pid, name, runtime, connections, own_addresses } = candidate;
    let lists = history.nodes.values().filter_map(|node| node.client_lists.back());
    let is_own = |group: &&ClientGroup| {
        let on_host =
            own_addresses.iter().filter(|it| it.ip().to_canonical().to_string() == group.host);
        on_host.map(SocketAddr::port).any(|port| group.sample.iter().any(|it| it.port == port))
    };
    let groups = lists.flat_map(|list| list.value.iter()).filter(is_own);
    let names = groups.map(|group| &group.name).filter(|it| !it.is_empty() && *it != VARIOUS);
    let names = match text::listed(&names.unique().collect_vec(), 2) {
        none if none.is_empty() => none,
        names => format!(", client name {names}"),
    };
    let runtime = runtime.map(|runtime| format!(" ({runtime})")).unwrap_or_default();
    let connections = text::counted(*connections as usize, "connection");
    format!("pid {pid}  {connections}  {name}{runtime}{names}")
}

/// The cursor starts on no, so that an Enter too many consents to nothing.
fn ask_for_consent(consent: Consent, then: Need) -> Question {
    Question {
        title: format!("Allow `{consent}`?"),
        text: consent.cost().to_owned(),
        choices: vec![
            ("No".to_owned(), None),
            (format!("Yes, allow {consent} from now on"), Some(Effect::Allow { consent, then })),
        ],
    }
}

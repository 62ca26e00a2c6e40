//! The kinds of evidence that a step can need, and why one may be missing.

use std::ops::Bound;

use serde::{Deserialize, Serialize};

use crate::analysis::history::node::NodeHistory;
use crate::analysis::history::process::ProcessHistory;
use crate::analysis::history::{History, WINDOW};
use crate::base::consent::{Consent, Consents};
use crate::evidence::keyspace::Probe;
use crate::evidence::server::{DeploymentKind, Question};
use crate::runtime::stack::Language;

/// One second of traffic is too easily a burst.
const LEAST_SECONDS_FOR_RATES: f64 = 1.7;

/// Cheapest first.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Need {
    /// Any node, answering or not.
    Nodes,
    Info,
    Rates,
    /// Error replies by kind. A step goes on without them, but then rules nothing out.
    ErrorCounts,
    /// Rates by command.
    Commands,
    ClusterView,
    Settings,
    SlowLog,
    Latency,
    Clients,
    /// Its resource use or its threads, whichever there is.
    Application,
    Process,
    /// The kernel's counters for its connections.
    Sockets,
    Threads,
    /// Who waits for a connection: thread dumps or pools, whichever there is.
    Waits,
    Libraries,
    Pools,
    Holders,
    /// An application's log.
    Log,
    /// Consumer groups and their consumers.
    Streams,
    /// The lengths of job queues.
    Queues,
    /// Names, types, sizes and TTLs.
    Keys,
    Values,
    HotKeys,
    /// Who sends which commands, from MONITOR.
    Callers,
}

/// How many of the nodes gave the evidence, where it comes from nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Coverage {
    Nodes(usize),
    Whole,
}

/// The evidence that one walk has: all of it, or the servers' and that of one process.
#[derive(Clone, Copy)]
pub struct Sight<'a> {
    pub history: &'a History,
    pub process: Option<&'a str>,
}

impl<'a> Sight<'a> {
    pub fn of(history: &'a History) -> Self {
        Self { history, process: None }
    }

    pub fn processes(self) -> impl Iterator<Item = (&'a str, &'a ProcessHistory)> + Clone {
        let bounds = match self.process {
            Some(source) => (Bound::Included(source), Bound::Included(source)),
            None => (Bound::Unbounded, Bound::Unbounded),
        };
        let processes = self.history.processes.range::<str, _>(bounds);
        processes.map(|(source, process)| (source.as_str(), process))
    }
}

impl Need {
    /// What the user has yet to allow before this evidence can be collected. For an application
    /// that depends on its runtime.
    pub fn missing_consents(self, sight: Sight) -> Vec<Consent> {
        let mut consents = Consents::from_iter(self.probe().map(Probe::consent));
        let live = sight.processes().filter(|(_, process)| process.lost.is_none());
        consents.extend(live.filter_map(|(_, process)| self.consent_for(process.language)));
        if sight.history.processes.is_empty() {
            consents.extend(self.consent_for(Language::Undecided));
        }
        consents.difference(&sight.history.consents).copied().collect()
    }

    fn consent_for(self, language: Language) -> Option<Consent> {
        let consent = language.consent().unwrap_or(Consent::Attach);
        match self {
            Self::Libraries | Self::Pools | Self::Holders => Some(consent),
            // A runtime that is attached to gives its stacks unasked.
            Self::Threads | Self::Waits if consent != Consent::Attach => Some(consent),
            _ => None,
        }
    }

    pub fn is_of_the_application(self) -> bool {
        (Self::Application..=Self::Holders).contains(&self)
    }

    /// Whether the user can do something in the console to get it.
    pub fn can_be_collected(self) -> bool {
        self.is_of_the_application() || self.probe().is_some()
    }

    /// The sampling that collects this evidence.
    pub fn probe(self) -> Option<Probe> {
        match self {
            Self::Streams => Some(Probe::Streams),
            Self::Queues => Some(Probe::Queues),
            Self::Keys => Some(Probe::Keys),
            Self::Values => Some(Probe::Values),
            Self::HotKeys => Some(Probe::HotKeys),
            Self::Callers => Some(Probe::Callers),
            _ => None,
        }
    }

    /// The error says why the evidence is missing and how to get it.
    pub fn check(self, history: &History) -> Result<Coverage, String> {
        self.check_within(Sight::of(history))
    }

    pub fn check_within(self, sight: Sight) -> Result<Coverage, String> {
        let history = sight.history;
        match self {
            Self::Nodes if history.nodes.is_empty() => Err(no_server(history)),
            Self::Log if history.log_errors.is_none() => {
                Err("the files include no application's log".to_owned())
            }
            Self::Nodes | Self::Log => Ok(Coverage::Whole),
            Self::Info | Self::ErrorCounts => {
                on_nodes(history, Question::Info, |node| node.info.is_some())
            }
            Self::Rates => rates(history),
            Self::Commands => {
                let has_stats = |node: &NodeHistory| {
                    node.info.iter().any(|info| info.value.command_totals().next().is_some())
                };
                let coverage = rates(history)?;
                let stats =
                    covered(history, has_stats).ok_or("INFO has no commandstats section")?;
                Ok(coverage.min(stats))
            }
            // Only a few nodes of a large cluster are asked at a time.
            Self::ClusterView if history.kind == DeploymentKind::Standalone => {
                Err("this is not a cluster".to_owned())
            }
            Self::ClusterView => on_nodes(history, Question::Cluster, |node| node.view.is_some())
                .map(|_| Coverage::Whole),
            Self::Settings => on_nodes(history, Question::Settings, |node| node.settings.is_some()),
            Self::SlowLog => on_nodes(history, Question::SlowLog, |node| node.slow_log.is_some()),
            Self::Latency => {
                on_nodes(history, Question::Latency, |node| node.latency_events.is_some())
            }
            Self::Clients => {
                on_nodes(history, Question::Clients, |node| !node.client_lists.is_empty())
            }
            Self::Application => self.of_processes(sight, "threads", |process| {
                !process.dumps.is_empty() || !process.usage.is_empty()
            }),
            Self::Process => {
                self.of_processes(sight, "resource use", |process| !process.usage.is_empty())
            }
            Self::Sockets => self.of_processes(sight, "sockets", |process| {
                process.usage.back().is_some_and(|usage| usage.value.has_sockets())
            }),
            Self::Threads => {
                self.of_processes(sight, "threads", |process| !process.dumps.is_empty())
            }
            Self::Waits => self.of_processes(sight, "threads", |process| {
                !process.dumps.is_empty() || !process.pools.is_empty()
            }),
            Self::Libraries => {
                self.of_processes(sight, "libraries", |process| process.libraries.is_some())
            }
            Self::Pools => self.of_processes(sight, "pools", |process| !process.pools.is_empty()),
            Self::Holders => {
                self.of_processes(sight, "connection holders", |process| process.holders.is_some())
            }
            Self::Streams
            | Self::Queues
            | Self::Keys
            | Self::Values
            | Self::HotKeys
            | Self::Callers => {
                self.probe().map_or(Ok(Coverage::Whole), |probe| sampled(history, probe))
            }
        }
    }

    /// What is missing from the evidence, where there is some but not all of it.
    pub fn cut_short(self, sight: Sight) -> Option<&'static str> {
        let history = sight.history;
        let misses_threads = |process: &ProcessHistory| {
            process.dumps.back().is_some_and(|dump| dump.value.truncated)
        };
        // Pools count their own waiters, unless they come from a heap dump that is cut short.
        let has_whole_pools = |process: &ProcessHistory| {
            let is_whole = process.holders.as_ref().is_none_or(|it| it.value.incomplete.is_none());
            !process.pools.is_empty() && (is_whole || history.is_watched())
        };
        let mut cut = sight.processes().map(|(_, process)| process).filter(|it| misses_threads(it));
        let threads = "the dump is cut short, or leaves out threads that --allow attach would find";
        match self {
            Self::Threads => cut.next().map(|_| threads),
            Self::Waits => cut.find(|process| !has_whole_pools(process)).map(|_| threads),
            Self::Info
            | Self::Rates
            | Self::Commands
            | Self::ClusterView
            | Self::SlowLog
            | Self::Clients => {
                history.nodes.values().any(|node| node.is_cut).then_some("a paste is cut short")
            }
            _ => None,
        }
    }

    fn of_processes(
        self,
        sight: Sight,
        what: &str,
        has: impl Fn(&ProcessHistory) -> bool,
    ) -> Result<Coverage, String> {
        let history = sight.history;
        let mut processes = sight.processes().map(|(_, process)| process);
        let mut live = processes.clone().filter(|process| process.lost.is_none());
        if live.clone().any(has) {
            return Ok(Coverage::Whole);
        }
        let obstacle = live.find_map(|process| process.unavailable.values().next());
        let lost = processes.find_map(|process| process.lost.as_ref());
        Err(match (obstacle.or(lost), self.missing_consents(sight).first()) {
            (Some(reason), _) => format!("the application's {what} cannot be read: {reason}"),
            _ if !history.is_watched() => {
                format!("the files do not show the application's {what}")
            }
            _ if history.processes.is_empty() && !history.hosts.is_empty() => {
                "no process that is connected to the servers was read on the hosts".to_owned()
            }
            _ if history.processes.is_empty() => {
                "no application is being watched; add --pid PID or --agent COMMAND".to_owned()
            }
            (None, Some(consent)) => {
                format!("reading the application's {what} needs --allow {consent}")
            }
            _ => format!("the application has not reported its {what}"),
        })
    }
}

fn no_server(history: &History) -> String {
    match history.server_logs.is_empty() {
        true => "there is no evidence from a server".to_owned(),
        false => "a server's log cannot rule it out; add two outputs of INFO ALL".to_owned(),
    }
}

/// For a step whose condition reads `field` from INFO.
pub fn check_field(history: &History, field: &str) -> Result<Coverage, String> {
    // A kind of error is listed only once it has happened, so their total must stand for it.
    let listed_as = if field.starts_with("errorstat_") { "total_error_replies" } else { field };
    let has = |node: &NodeHistory| {
        node.info.as_ref().is_some_and(|info| info.value.get(listed_as).is_some())
    };
    Need::Info.check(history)?;
    covered(history, has).ok_or_else(|| format!("these servers do not report {field}"))
}

fn sampled(history: &History, probe: Probe) -> Result<Coverage, String> {
    let sample = history.samples.current(probe, history.now);
    let nodes = sample.map_or(&[][..], |sample| &sample.value.nodes);
    let problem = nodes.iter().find_map(|node| Some((&node.address, node.problem.as_ref()?)));
    let (read, consent) = (history.samples.read(probe, history.now).count(), probe.consent());
    let (counted, scanned) = (
        history.samples.traffic(history.now).len(),
        history.samples.read(Probe::Keys, history.now).count(),
    );
    // Under an LFU policy the scan finds the hot keys, where no look at the traffic can.
    if probe == Probe::HotKeys && counted > read {
        return Ok(if counted >= scanned { Coverage::Whole } else { Coverage::Nodes(counted) });
    }
    Err(match problem {
        None if read > 0 => return Ok(Coverage::Whole),
        Some(_) if read > 0 => return Ok(Coverage::Nodes(read)),
        _ if !history.is_watched() => format!("{probe} can be sampled only on a live server"),
        _ if !history.consents.contains(&consent) => {
            format!("sampling {probe} needs --allow {consent}")
        }
        Some((address, problem)) => format!("{probe} could not be sampled on {address}: {problem}"),
        None => format!("no sample of {probe} has been taken lately"),
    })
}

fn rates(history: &History) -> Result<Coverage, String> {
    Need::Info.check(history)?;
    let least = if history.is_complete { f64::MIN_POSITIVE } else { LEAST_SECONDS_FOR_RATES };
    let has_rates = |node: &NodeHistory| {
        node.within(WINDOW, history.now).map(|interval| interval.seconds).sum::<f64>() >= least
    };
    covered(history, has_rates).ok_or_else(|| match history.start {
        None => "rates need two INFO outputs from one node, some seconds apart".to_owned(),
        Some(_) => "rates need a few seconds of samples".to_owned(),
    })
}

fn on_nodes(
    history: &History,
    question: Question,
    has: impl Fn(&NodeHistory) -> bool,
) -> Result<Coverage, String> {
    let is_current = |node: &NodeHistory| has(node) && !node.unanswered.contains_key(&question);
    covered(history, is_current).ok_or_else(|| {
        let (command, permission) = question.command_and_permission();
        match history.nodes.values().find_map(|node| node.unanswered.get(&question)) {
            Some(reason) if reason.starts_with("NOPERM") => {
                format!("{command} is denied; the ACL rule +{permission} would allow it")
            }
            Some(reason) => format!("{command} is not available: {reason}"),
            None if history.nodes.is_empty() => no_server(history),
            None if !history.is_watched() => format!("the files have no {command} output"),
            None => "no node has answered".to_owned(),
        }
    })
}

fn covered(history: &History, has: impl Fn(&NodeHistory) -> bool) -> Option<Coverage> {
    match history.nodes.values().filter(|node| node.is_answering() && has(node)).count() {
        0 => None,
        count if count == history.nodes.len() => Some(Coverage::Whole),
        count => Some(Coverage::Nodes(count)),
    }
}

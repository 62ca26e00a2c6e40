//! When to sample: as soon as a playbook wants what the user has allowed, and now and then again.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use itertools::Itertools;
use tokio::sync::Mutex;

use super::listening;
use crate::analysis::diagnosis::Diagnosis;
use crate::analysis::history::node::{NodeHistory, Role};
use crate::analysis::history::{History, WINDOW};
use crate::analysis::playbook::need::Need;
use crate::analysis::playbook::outcome::{Answer, Severity};
use crate::analysis::signals::node::Node;
use crate::analysis::signals::ratio;
use crate::base::clock::Timestamp;
use crate::base::consent::Consent;
use crate::evidence::keyspace::{Probe, Sample};
use crate::evidence::server_output::key_name::unescape;
use crate::sources::keyspace::{Bookmark, Prober, Progress, Running, Target};

/// However much has changed, a probe rests this long between runs.
const LEAST_REST_SECONDS: f64 = 2.0;
const MOST_NODES_FOR_HOT_KEYS: usize = 3;
const MOST_SUSPECTS: usize = 32;
/// When the report is due, a scan goes on only if it is this near its end.
const SECONDS_WORTH_FINISHING: f64 = 25.0;

pub struct Sampling {
    prober: Prober,
    running: Option<Running>,
    /// What the user asked for, and has yet to start.
    requested: BTreeSet<Probe>,
    runs: BTreeMap<Probe, Run>,
    /// By address.
    bookmarks: BTreeMap<String, Arc<Mutex<Bookmark>>>,
    is_stopped: bool,
    /// The report is due, so each probe runs only if there is a new reason for it.
    is_winding_up: bool,
}

#[derive(Default)]
struct Run {
    /// Those that it had when it began.
    reasons: BTreeSet<String>,
    ended: Timestamp,
    /// Each denial lands in the node's ACL LOG, so only the user can have it tried again.
    was_denied: bool,
    /// Of a scan that has keys left.
    seconds_left: Option<f64>,
    has_found_queues: bool,
}

#[derive(Default)]
struct Want {
    /// The steps that said yes on the way to it, and whatever else would change its result.
    reasons: BTreeSet<String>,
    backs_an_alarm: bool,
}

impl Sampling {
    pub fn new(prober: Prober) -> Self {
        let (requested, runs, bookmarks, is_stopped, is_winding_up) = Default::default();
        Self { prober, running: None, requested, runs, bookmarks, is_stopped, is_winding_up }
    }

    pub fn request(&mut self, probe: Probe) {
        self.is_stopped = false;
        if self.progress().is_none_or(|progress| progress.what != probe) {
            self.requested.insert(probe);
        }
    }

    pub fn progress(&self) -> Option<Progress> {
        self.running.as_ref().map(Running::progress)
    }

    pub fn stop(&mut self) {
        // A run that was cut short has answered none of its reasons.
        self.progress().and_then(|progress| self.runs.remove(&progress.what));
        self.running = None;
        self.is_stopped = true;
        self.requested.clear();
    }

    pub fn wind_up(&mut self) {
        self.is_winding_up = true;
    }

    pub fn note_result(&mut self, at: Timestamp, sample: &Sample) {
        self.running.take_if(|running| running.progress().what == sample.probe);
        if let Some(run) = self.runs.get_mut(&sample.probe) {
            let mut problems = sample.nodes.iter().map(|node| node.problem.as_deref());
            run.was_denied = problems.all(|problem| problem.unwrap_or("").starts_with("NOPERM"));
            run.ended = at;
            run.seconds_left =
                sample.nodes.iter().filter_map(|it| it.seconds_left).reduce(f64::max);
            let mut queues = sample.nodes.iter().filter_map(|node| node.queues.as_ref());
            run.has_found_queues = queues.any(|queues| !queues.followed.is_empty());
        }
    }

    /// Starts the next probe that is due, unless one is running.
    pub fn tend(&mut self, diagnosis: &Diagnosis) {
        if self.running.is_some() || self.is_stopped {
            return;
        }
        let now = diagnosis.history.now;
        // By the time that there are rates, the nodes are known and so are the first suspicions.
        let is_settled = self.is_winding_up || Need::Rates.check(&diagnosis.history).is_ok();
        let mut wants = if is_settled { wants(diagnosis) } else { BTreeMap::new() };
        let due = wants.iter().filter(|(probe, want)| self.is_due(**probe, want, now));
        let candidates = self.requested.iter().chain(due.map(|(probe, _)| probe));
        let with_targets = candidates.map(|&probe| (probe, targets(probe, diagnosis)));
        let Some((probe, mut targets)) =
            with_targets.into_iter().find(|(_, nodes)| !nodes.is_empty())
        else {
            return;
        };
        let reasons = wants.remove(&probe).unwrap_or_default().reasons;
        self.requested.remove(&probe);
        self.bookmarks.retain(|address, _| diagnosis.history.nodes.contains_key(address));
        for target in &mut targets {
            target.bookmark = self.bookmarks.entry(target.address.clone()).or_default().clone();
            target.is_resuming = self.runs.get(&probe).is_some_and(|it| it.seconds_left.is_some());
        }
        self.runs.insert(probe, Run { reasons, ended: now, ..Run::default() });
        self.running = Some(self.prober.start(probe, targets));
    }

    fn is_due(&self, probe: Probe, want: &Want, now: Timestamp) -> bool {
        let Some(run) = self.runs.get(&probe) else { return true };
        if let Some(seconds_left) = run.seconds_left {
            return !self.is_winding_up || seconds_left <= SECONDS_WORTH_FINISHING;
        }
        // During an incident a fresh sample is what shows that the fix has worked.
        let (during_an_alarm, otherwise) = match probe {
            Probe::Queues if run.has_found_queues => (5.0, 5.0),
            Probe::Values | Probe::Streams | Probe::Queues => (10.0, 60.0),
            Probe::HotKeys => (30.0, 120.0),
            Probe::Callers | Probe::Locks => (30.0, 30.0),
            Probe::Keys => (60.0, 300.0),
        };
        let rest = match want.reasons.is_subset(&run.reasons) {
            false if self.is_winding_up => 0.0,
            false => LEAST_REST_SECONDS,
            true if self.is_winding_up => f64::INFINITY,
            true if want.backs_an_alarm => during_an_alarm,
            true => otherwise,
        };
        !run.was_denied && now.seconds_since(run.ended) >= rest
    }
}

/// The probes that the steps which were reached need, and that the user has allowed.
fn wants(diagnosis: &Diagnosis) -> BTreeMap<Probe, Want> {
    let mut wants: BTreeMap<Probe, Want> = BTreeMap::new();
    let (history, consents) = (&diagnosis.history, &diagnosis.history.consents);
    for walk in diagnosis.walks.iter() {
        let Ok(playbook) = diagnosis.playbook_set.get(&walk.playbook) else { continue };
        let is_alarm = walk.findings.iter().any(|finding| finding.severity > Severity::Note);
        let mut reasons = Vec::new();
        for result in &walk.steps {
            let Some(position) = playbook.step_position(&result.id) else { continue };
            let needs = playbook.steps[position].needs.iter();
            let probes = needs.filter_map(|need| need.probe()).collect_vec();
            // What a sample itself shows is no reason to take another.
            if probes.is_empty() && result.answer == Answer::Yes {
                reasons.push(format!("{}.{}", walk.playbook, result.id));
            }
            let lacks_more = result.missing.is_some_and(|need| need.probe().is_none());
            for probe in
                probes.into_iter().filter(|probe| !lacks_more && probe.is_allowed_by(consents))
            {
                let want = wants.entry(probe).or_default();
                want.reasons.extend(std::mem::take(&mut reasons));
                want.backs_an_alarm |= is_alarm;
            }
        }
    }
    if Probe::Callers.is_allowed_by(consents) && !listening::overdue(diagnosis).is_empty() {
        wants.entry(Probe::Callers).or_default();
    }
    // These are shown whether or not a playbook asks for them.
    if consents.contains(&Consent::Scan) {
        for probe in [Probe::Queues, Probe::HotKeys, Probe::Keys] {
            wants.entry(probe).or_default();
        }
        if !locks_with_no_holder_in_view(diagnosis).is_empty() {
            wants.entry(Probe::Locks).or_default();
        }
    }
    let has_hot_keys = history.samples.read(Probe::HotKeys, history.now).next().is_some();
    let primaries = history.answering().filter(|(_, node)| node.role() != Some(Role::Replica));
    let primaries = primaries.map(|(address, _)| address).join(" ");
    for (probe, want) in &mut wants {
        want.reasons.insert(primaries.clone());
        match probe {
            // MONITOR may have been allowed since the last try.
            Probe::HotKeys => want.reasons.extend(consents.iter().map(ToString::to_string)),
            Probe::Values | Probe::Keys if has_hot_keys => {
                _ = want.reasons.insert("hot keys".into())
            }
            _ => {}
        }
    }
    wants
}

fn targets(probe: Probe, diagnosis: &Diagnosis) -> Vec<Target> {
    let (history, nodes) = (&diagnosis.history, &diagnosis.signals.nodes);
    let is_primary = |node: &&Node| node.role != Some(Role::Replica);
    let chosen = match probe {
        Probe::HotKeys => busiest(nodes),
        Probe::Callers => listening::targets(diagnosis),
        _ if nodes.iter().any(|node| is_primary(&node)) => {
            nodes.iter().filter(is_primary).collect()
        }
        _ => nodes.iter().take(1).collect(),
    };
    let target = |node: &Node| {
        Some(Target {
            address: node.address.clone(),
            info: history.nodes.get(&node.address)?.info.as_ref()?.value.clone(),
            input_rate: node.usage.rate("total_net_input_bytes"),
            suspects: match probe {
                Probe::Locks => locks_with_no_holder_in_view(diagnosis),
                _ => suspects(probe, &node.address, history),
            },
            eviction_rate: steady_evictions(&history.nodes[&node.address], history.now),
            cpu_share: node.usage.rate("used_cpu_user") + node.usage.rate("used_cpu_sys"),
            clients: history.nodes[&node.address].client_lists.back().map(|it| it.value.clone()),
            bookmark: Arc::default(),
            is_resuming: false,
        })
    };
    chosen.into_iter().filter_map(target).collect()
}

/// The least of the last seconds, since rediag's own connection can have caused a burst.
fn steady_evictions(node: &NodeHistory, now: Timestamp) -> f64 {
    let rates = node.within(WINDOW, now).map(|it| ratio(it.change("evicted_keys"), it.seconds));
    rates.reduce(f64::min).unwrap_or(0.0)
}

/// None until there are rates, without which MONITOR's cost is not known.
fn busiest(nodes: &[Node]) -> Vec<&Node> {
    let calls = |node: &Node| node.all_commands.per_second as u64;
    let most = nodes.iter().map(calls).max().unwrap_or(0);
    let busy = nodes.iter().filter(|node| node.seconds > 0.0 && calls(node) >= most / 2);
    busy.sorted_by_key(|node| Reverse(calls(node))).take(MOST_NODES_FOR_HOT_KEYS).collect()
}

fn locks_with_no_holder_in_view(diagnosis: &Diagnosis) -> Vec<(u32, Vec<u8>)> {
    let locks = diagnosis.signals.pools.applications.iter().flat_map(|it| &it.locks);
    let unexplained = locks.filter(|lock| lock.holder.is_none());
    let keys =
        unexplained.filter_map(|it| Some((it.database.unwrap_or(0), it.key.clone()?.into())));
    keys.unique().take(MOST_SUSPECTS).collect()
}

/// Hot keys, and for their size also the keys of slow commands and those found large before.
fn suspects(probe: Probe, address: &str, history: &History) -> Vec<(u32, Vec<u8>)> {
    let earlier = |probe| {
        history.samples.read(probe, history.now).filter(move |node| node.address == address)
    };
    if probe == Probe::Queues {
        let lists =
            earlier(Probe::Keys).flat_map(|node| &node.largest).filter(|it| it.kind == "list");
        return lists.map(|list| (list.database, unescape(list.key.as_bytes()))).collect();
    }
    let traffic = earlier(Probe::HotKeys).filter_map(|node| node.traffic.as_ref());
    let hot = traffic.flat_map(|traffic| &traffic.hot_keys).map(|hot| (hot.database, &hot.key));
    let large = earlier(Probe::Keys).flat_map(|node| &node.largest);
    let large = large.filter(|_| probe == Probe::Keys).map(|large| (large.database, &large.key));
    let named = hot.chain(large).map(|(database, key)| (database, unescape(key.as_bytes())));
    let log = history.nodes.get(address).and_then(|node| node.slow_log.as_ref());
    let slow = log.filter(|_| probe == Probe::Keys).into_iter().flatten().rev();
    let slow = slow.filter_map(|entry| Some((0, entry.value.key.clone()?.into_bytes())));
    named.chain(slow).unique().take(MOST_SUSPECTS).collect()
}

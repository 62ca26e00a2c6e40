//! A snapshot of holds and waits, read by resource and by thread.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use itertools::Itertools;

use super::pool::Connections;
use crate::evidence::process::ThreadGroup;
use crate::evidence::waits::{Hold, Resource, ResourceKind, Unit, Wait, WaitGraph};
use crate::runtime::stack::{Activity, Language, Parked, Stack};

/// Resources are numbered by their place in the snapshot.
pub struct HolderIndex<'a> {
    pub graph: &'a WaitGraph,
    pub language: Language,
    units: HashMap<u64, &'a Unit>,
    /// By place.
    holds: Vec<Vec<&'a Hold>>,
    /// By place.
    waiters: Vec<Vec<u64>>,
    /// Each waiting unit's wait, with the place of its resource.
    waits: HashMap<u64, (usize, &'a Wait)>,
    /// How many connections each unit holds alone.
    loans: HashMap<u64, usize>,
    /// By the number of the stack.
    readings: Vec<Reading>,
}

/// What one stack shows.
#[derive(Clone, Copy)]
struct Reading {
    activity: Activity,
    parked: Option<Parked>,
    /// Whether the call that waits has a time limit, if it is one that the rules know.
    has_limit: Option<bool>,
}

impl Reading {
    fn of(stack: &Stack) -> Self {
        let activity = stack.activity();
        let has_limit = match activity {
            Activity::Waiting { has_limit } => Some(has_limit),
            _ => stack.lock_wait("").map(|wait| wait.has_limit),
        };
        Self { activity, parked: stack.parked(), has_limit }
    }
}

/// Threads that stand in the same relation to one resource.
#[derive(Clone, Debug, PartialEq)]
pub struct Group<'a> {
    pub role: Role,
    pub threads: Vec<&'a Unit>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    HoldsAndWants(usize),
    Holds(Activity),
    /// Reaches a connection that another thread reaches too.
    MayHold,
    WaitsHolding,
    Waits,
}

impl<'a> HolderIndex<'a> {
    pub fn new(graph: &'a WaitGraph, language: Language) -> Self {
        let stacks = graph.stacks.iter().map(|frames| language.read(frames));
        let mut index = Self {
            graph,
            language,
            units: graph.units.iter().map(|unit| (unit.id, unit)).collect(),
            holds: vec![Vec::new(); graph.resources.len()],
            waiters: vec![Vec::new(); graph.resources.len()],
            waits: HashMap::new(),
            loans: HashMap::new(),
            readings: stacks.map(|stack| Reading::of(&stack)).collect(),
        };
        let ids = graph.resources.iter().map(|resource| &resource.id);
        let places: HashMap<&String, usize> = ids.zip(0..).collect();
        for hold in &graph.holds {
            let Some(&place) = places.get(&hold.resource) else { continue };
            index.holds[place].push(hold);
            if let Some(holder) = sole(&hold.units).filter(|_| index.is_pool(place)) {
                *index.loans.entry(holder).or_default() += 1;
            }
        }
        for wait in &graph.waits {
            let Some(&place) = places.get(&wait.resource) else { continue };
            index.waiters[place].push(wait.unit);
            index.waits.insert(wait.unit, (place, wait));
        }
        index
    }

    pub fn name(&self, unit: u64) -> String {
        self.units.get(&unit).map_or_else(|| format!("#{unit}"), |unit| unit.name.clone())
    }

    pub fn frames(&self, unit: u64) -> &'a [String] {
        let stack = self.units.get(&unit).and_then(|unit| self.graph.stacks.get(unit.stack?));
        stack.map_or(&[], Vec::as_slice)
    }

    pub fn holds(&self, place: usize) -> &[&'a Hold] {
        &self.holds[place]
    }

    pub fn waiters(&self, place: usize) -> &[u64] {
        &self.waiters[place]
    }

    /// The units that are the only candidate for a hold, once for each such hold.
    pub fn sole_holders(&self, place: usize) -> impl Iterator<Item = u64> {
        self.holds[place].iter().filter_map(|hold| sole(&hold.units))
    }

    /// Where in the application's own code most of these units are.
    pub fn call_site(&self, units: impl Iterator<Item = u64>) -> Option<String> {
        self.language.commonest_call_site(units.map(|unit| (self.frames(unit), 1)))
    }

    /// The units whose wait nothing else can end, each with the place of its resource.
    pub fn endless_waits(&self) -> HashMap<u64, usize> {
        let endless = self.waits.iter().filter(|(unit, _)| self.waits_for_ever(**unit));
        endless.map(|(&unit, &(place, _))| (unit, place)).collect()
    }

    /// One call can have a limit of its own, so a stack outweighs the resource's setting.
    pub fn waits_for_ever(&self, unit: u64) -> bool {
        let Some((_, wait)) = self.waits.get(&unit) else { return false };
        let reading = self.reading(unit);
        let seems_limited = wait.limit_ms.is_some() || reading.parked == Some(Parked::WithLimit);
        !wait.has_alternatives && !reading.has_limit.unwrap_or(seems_limited)
    }

    /// None if the resource has changed hands, or has a new head, since the snapshot.
    pub fn place_in_same_turn(&self, now: &Resource) -> Option<usize> {
        self.graph.resources.iter().position(|then| then.id == now.id && then.turn == now.turn)
    }

    /// The units by their stacks, the commonest first.
    pub fn thread_groups(&self, units: impl Iterator<Item = u64>) -> Vec<ThreadGroup> {
        let by_stack = units.map(|unit| (self.frames(unit), self.name(unit))).into_group_map();
        let mut groups = Vec::new();
        for (frames, threads) in by_stack.into_iter().sorted() {
            groups.push(ThreadGroup { threads, frames: frames.to_vec(), ..ThreadGroup::default() });
        }
        groups.sort_by_key(|group| Reverse(group.threads.len()));
        groups
    }

    /// `blocked` has the names of the threads that a thread dump shows blocked.
    pub fn connections(&self, place: usize, blocked: &BTreeSet<&str>) -> Connections {
        let holds = &self.holds[place];
        let busy = self.sole_holders(place).filter(|&holder| !self.waits_for_a_pool(holder));
        let mut counts = Connections {
            ambiguous: holds.iter().filter(|hold| hold.units.len() > 1).count(),
            unheld: holds.iter().filter(|hold| hold.units.is_empty()).count(),
            lost: holds.iter().filter(|hold| hold.units.is_empty() && hold.is_lost).count(),
            holder_site: self.call_site(busy),
            ..Connections::default()
        };
        for holder in self.sole_holders(place) {
            let is_waiting = self.waits_for_a_pool(holder);
            let has_others = is_waiting || self.loans.get(&holder) > Some(&1);
            counts.held += 1;
            counts.held_waiting += usize::from(is_waiting);
            counts.held_with_others += usize::from(has_others);
            let Reading { activity, parked, .. } = self.reading(holder);
            match activity {
                Activity::OnNetwork if !has_others => counts.held_on_network += 1,
                Activity::Listening { .. } => counts.held_listening += 1,
                Activity::Elsewhere => {
                    // Dumps may leave out some threads, and a stack alone does not show every lock.
                    let is_blocked =
                        parked == Some(Parked::ForEver) || blocked.contains(&*self.name(holder));
                    counts.held_elsewhere += 1;
                    counts.held_blocked += usize::from(is_blocked);
                }
                _ => {}
            }
        }
        counts
    }

    /// Its holders, the largest group first, and then its waiters.
    pub fn groups(&self, place: usize) -> Vec<Group<'a>> {
        let mut by_role = BTreeMap::<Role, BTreeSet<u64>>::new();
        for hold in &self.holds[place] {
            for &unit in &hold.units {
                let role = match self.waits.get(&unit) {
                    _ if hold.units.len() > 1 => Role::MayHold,
                    Some(&(wanted, _)) => Role::HoldsAndWants(wanted),
                    None => Role::Holds(self.reading(unit).activity),
                };
                by_role.entry(role).or_default().insert(unit);
            }
        }
        for unit in &self.waiters[place] {
            let role = if self.loans.contains_key(unit) { Role::WaitsHolding } else { Role::Waits };
            by_role.entry(role).or_default().insert(*unit);
        }
        let mut groups = Vec::new();
        for (role, ids) in by_role {
            let threads = ids.iter().filter_map(|id| self.units.get(id).copied()).collect();
            groups.push(Group { role, threads });
        }
        groups.sort_by_key(|group| {
            let role_if_not_holding = Some(group.role).filter(|&role| role >= Role::MayHold);
            (role_if_not_holding, Reverse(group.threads.len()))
        });
        groups
    }

    fn is_pool(&self, place: usize) -> bool {
        self.graph.resources[place].kind == ResourceKind::Pool
    }

    fn waits_for_a_pool(&self, unit: u64) -> bool {
        self.waits.get(&unit).is_some_and(|&(place, _)| self.is_pool(place))
    }

    fn reading(&self, unit: u64) -> Reading {
        let known = self.units.get(&unit).and_then(|unit| self.readings.get(unit.stack?));
        known.copied().unwrap_or(Reading {
            activity: Activity::Unknown,
            parked: None,
            has_limit: None,
        })
    }
}

/// A hold's holder, if it has exactly one candidate.
fn sole(units: &[u64]) -> Option<u64> {
    if let [unit] = units { Some(*unit) } else { None }
}

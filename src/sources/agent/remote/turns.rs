//! Which of the hosts' processes may be paused now. They take turns, and the sick go first.
//!
//! An agent repeats each wish every second, so nothing here needs a timer.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use tokio::sync::mpsc::Sender;

use crate::evidence::protocol::{Purpose, Request};

/// A wish that is not repeated has been given up.
const WISH_LASTS: Duration = Duration::from_secs(3);
/// A host that hangs in its turn keeps the others waiting for no longer than this.
const LONGEST_TURN: Duration = Duration::from_secs(2);
const LONGEST_MEMORY_DUMP: Duration = Duration::from_secs(120);
/// By then the first thread dumps have shown which instance is the sick one.
const TIME_TO_COMPARE: Duration = Duration::from_secs(3);
/// A few instances are enough to show a cause, so the rest are entered slowly.
const PROMPT_ENTRIES: usize = 3;
const ENTRY_GAP: Duration = Duration::from_secs(10);
const USERS_CHOICE_LASTS: Duration = Duration::from_secs(10);

#[derive(Clone, Default)]
pub struct Turns(Arc<Mutex<Queue<Requester>>>);

/// A pid, and the way to its agent.
type Requester = (u32, Sender<Request>);

pub struct Rank {
    pub source: String,
    pub application: String,
    pub concern: Concern,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Concern {
    Sick,
    /// It shows no fault, but may have a part in one.
    Involved,
    None,
}

impl Turns {
    /// The sickest first.
    pub fn rank(&self, ranks: Vec<Rank>) {
        self.change(|queue, _| queue.rank(ranks));
    }

    /// The user has asked for a look at it.
    pub fn prefer(&self, source: &str) {
        self.change(|queue, now| queue.users_choice = Some((source.to_owned(), now)));
    }

    pub(super) fn wish(&self, source: String, pid: u32, purpose: Purpose, agent: Sender<Request>) {
        self.change(|queue, now| queue.wish(source, purpose, (pid, agent), now));
    }

    pub(super) fn end(&self, source: &str) {
        self.change(|queue, _| queue.end(source));
    }

    fn change(&self, change: impl FnOnce(&mut Queue<Requester>, Instant)) {
        let (mut queue, now) =
            (self.0.lock().unwrap_or_else(PoisonError::into_inner), Instant::now());
        change(&mut queue, now);
        if let Some(Wish { purpose, reply_to: (pid, agent), .. }) = queue.next(now) {
            // An agent that does not read loses its turn when the time is up.
            let _ = agent.try_send(Request::Turn { pid, purpose });
        }
    }
}

struct Queue<Address> {
    /// The oldest first.
    wishes: Vec<Wish<Address>>,
    /// By source, each with its place in the order.
    ranks: HashMap<String, (usize, Rank)>,
    users_choice: Option<(String, Instant)>,
    /// Whose turn it is, and until when at the latest.
    current: Option<(String, Instant)>,
    looked_at: HashSet<String>,
    /// The application of each process that has been entered, and when that was.
    entries: Vec<(String, Instant)>,
    /// One consent is good for one dump.
    has_dumped_memory: bool,
}

struct Wish<Address> {
    source: String,
    purpose: Purpose,
    reply_to: Address,
    since: Instant,
    repeated_at: Instant,
}

impl<Address> Default for Queue<Address> {
    fn default() -> Self {
        Self {
            wishes: Vec::new(),
            ranks: HashMap::new(),
            users_choice: None,
            current: None,
            looked_at: HashSet::new(),
            entries: Vec::new(),
            has_dumped_memory: false,
        }
    }
}

impl<Address> Queue<Address> {
    fn rank(&mut self, ranks: Vec<Rank>) {
        let places = ranks.into_iter().enumerate();
        self.ranks = places.map(|(place, rank)| (rank.source.clone(), (place, rank))).collect();
        self.looked_at.retain(|source| self.ranks.contains_key(source));
    }

    fn wish(&mut self, source: String, purpose: Purpose, reply_to: Address, now: Instant) {
        match self.wishes.iter_mut().find(|it| it.purpose == purpose && it.source == source) {
            Some(wish) => wish.repeated_at = now,
            None => {
                self.wishes.push(Wish { source, purpose, reply_to, since: now, repeated_at: now })
            }
        }
    }

    fn end(&mut self, source: &str) {
        self.current.take_if(|(own, _)| own == source);
    }

    /// The wish that is granted now, if any is.
    fn next(&mut self, now: Instant) -> Option<Wish<Address>> {
        if self.current.as_ref().is_some_and(|(_, until)| now < *until) {
            return None;
        }
        self.wishes.retain(|wish| now - wish.repeated_at < WISH_LASTS);
        self.users_choice.take_if(|(_, at)| now - *at > USERS_CHOICE_LASTS);
        let is_unseen =
            |it: &Wish<_>| it.purpose == Purpose::Look && !self.looked_at.contains(&it.source);
        let has_seen_all = !self.wishes.iter().any(is_unseen);
        let wishes = self.wishes.iter().enumerate();
        let due = wishes.filter(|(_, wish)| self.is_due(wish, has_seen_all, now));
        let (place, _) = due.min_by_key(|(_, wish)| self.order(wish))?;
        let wish = self.wishes.remove(place);
        self.begin(&wish, now);
        Some(wish)
    }

    fn is_due(&self, wish: &Wish<Address>, has_seen_all: bool, now: Instant) -> bool {
        let rank = self.ranks.get(&wish.source).map(|(_, rank)| rank);
        let is_compared = has_seen_all && now - wish.since >= TIME_TO_COMPARE;
        let is_chosen = self.is_chosen(wish);
        match (wish.purpose, rank) {
            (Purpose::Look, _) => true,
            (Purpose::MemoryDump, _) => {
                let is_sick = rank.is_some_and(|rank| rank.concern == Concern::Sick);
                !self.has_dumped_memory && (is_chosen || is_sick && is_compared)
            }
            (Purpose::Entry, _) if is_chosen => true,
            (Purpose::Entry, Some(rank)) => self.may_enter(rank, is_compared, now),
            (Purpose::Entry, None) => false,
        }
    }

    /// Of an application that looks well, one instance stands for all.
    fn may_enter(&self, rank: &Rank, is_compared: bool, now: Instant) -> bool {
        let earlier =
            self.entries.iter().filter(|(application, _)| *application == rank.application);
        let (count, last) = earlier.fold((0, None), |(count, _), (_, at)| (count + 1, Some(*at)));
        let is_rested = count < PROMPT_ENTRIES || last.is_none_or(|at| now - at >= ENTRY_GAP);
        match rank.concern {
            Concern::Sick => is_rested,
            Concern::Involved => is_rested && is_compared,
            Concern::None => count == 0 && is_compared,
        }
    }

    /// Of equals the oldest goes first, so that every process gets its looks.
    fn order(&self, wish: &Wish<Address>) -> impl Ord + use<Address> {
        let rank = self.ranks.get(&wish.source);
        let concern = rank.map_or(Concern::None, |(_, rank)| rank.concern);
        let place = rank.filter(|_| wish.purpose != Purpose::Look).map(|(place, _)| *place);
        (!self.is_chosen(wish), concern, place.unwrap_or(usize::MAX))
    }

    fn is_chosen(&self, wish: &Wish<Address>) -> bool {
        self.users_choice.as_ref().is_some_and(|(source, _)| *source == wish.source)
    }

    fn begin(&mut self, wish: &Wish<Address>, now: Instant) {
        let mut longest = LONGEST_TURN;
        match wish.purpose {
            Purpose::Look => _ = self.looked_at.insert(wish.source.clone()),
            Purpose::Entry => {
                let rank = self.ranks.get(&wish.source);
                self.entries.extend(rank.map(|(_, rank)| (rank.application.clone(), now)));
            }
            Purpose::MemoryDump => {
                self.has_dumped_memory = true;
                longest = LONGEST_MEMORY_DUMP;
            }
        }
        self.current = Some((wish.source.clone(), now + longest));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The second at which each instance gets its turn, when all of them want one from the start.
    fn turns(purpose: Purpose, concerns: &[Concern]) -> Vec<(u64, usize)> {
        let (mut queue, start) = (Queue::default(), Instant::now());
        let mut ranks = Vec::new();
        for (number, &concern) in concerns.iter().enumerate() {
            ranks.push(Rank { source: number.to_string(), application: "shop".into(), concern });
        }
        ranks.sort_by_key(|rank| rank.concern);
        queue.rank(ranks);
        let mut granted: Vec<(u64, usize)> = Vec::new();
        for second in 0..30 {
            let now = start + Duration::from_secs(second);
            for number in (0..concerns.len()).filter(|it| granted.iter().all(|own| own.1 != *it)) {
                queue.wish(number.to_string(), purpose, number, now);
            }
            if let Some(wish) = queue.next(now) {
                assert!(queue.next(now).is_none(), "two turns at once");
                queue.end(&wish.source);
                granted.push((second, wish.reply_to));
            }
        }
        granted
    }

    const WELL: Concern = Concern::None;
    const SICK: Concern = Concern::Sick;

    #[test]
    fn all_are_looked_at_in_turn_and_the_sick_first() {
        assert_eq!(turns(Purpose::Look, &[WELL, WELL, SICK]), [(0, 2), (1, 0), (2, 1)]);
    }

    #[test]
    fn only_the_sick_are_entered_or_else_one_that_stands_for_all() {
        assert_eq!(turns(Purpose::Entry, &[WELL, SICK, WELL]), [(0, 1)]);
        assert_eq!(turns(Purpose::Entry, &[WELL; 5]), [(3, 0)]);
        assert_eq!(turns(Purpose::Entry, &[SICK; 6]), [(0, 0), (1, 1), (2, 2), (12, 3), (22, 4)]);
    }

    #[test]
    fn memory_is_dumped_once_and_never_of_a_healthy_instance() {
        assert_eq!(turns(Purpose::MemoryDump, &[WELL, SICK, SICK]), [(3, 1)]);
        assert_eq!(turns(Purpose::MemoryDump, &[WELL, Concern::Involved]), []);
    }

    #[test]
    fn a_turn_that_never_ends_passes_on_and_the_users_choice_goes_first() {
        let (mut queue, start) = (Queue::default(), Instant::now());
        queue.wish("hung".into(), Purpose::Look, 0, start);
        queue.next(start).unwrap();
        queue.wish("next".into(), Purpose::Look, 1, start);
        queue.wish("chosen".into(), Purpose::Entry, 2, start);
        queue.users_choice = Some(("chosen".into(), start));
        assert!(queue.next(start + LONGEST_TURN / 2).is_none());
        assert_eq!(queue.next(start + LONGEST_TURN).unwrap().reply_to, 2);
    }
}

//! Job queues: how long each is, and how that changes over a few seconds. No job is read.
//!
//! A server counts pushes and pops only for all lists together. So each length is read many times a
//! second, which shows the jobs that are taken from a queue even while it grows.

mod layout;
mod search;

use std::cmp::Reverse;
use std::time::Duration;

use itertools::Itertools;
use redis::Value;
use tokio::time::{Instant, sleep};

use super::Bookmark;
use super::reader::{Outcome, Reader, about, amount, bytes, is_withheld, words};
use crate::evidence::keyspace::NodeContents;
use crate::evidence::keyspace::queues::{
    Jobs, Movement, POPS, PRUNINGS, PUSHES, Poppers, Queue, QueueKind, Queues,
};
use crate::evidence::server::{CallCounts, ClientGroup};
use crate::evidence::server_output::info::Info;
use crate::evidence::server_output::key_name::escape;
use crate::sources::servers::link::{Words, text};
use layout::{Layout, Part};

pub use search::Search;

const MOST_FOLLOWED: usize = 16;
const MOST_TOUCHED: usize = 10_000;
const READINGS_APART: Duration = Duration::from_millis(10);
/// Long enough for a list that is in use to show it.
const GLANCE: Duration = Duration::from_millis(500);
const SPAN: Duration = Duration::from_secs(3);
/// While no job has been seen to leave a queue, it is worth waiting for a slow one.
const LONGEST_SPAN: Duration = Duration::from_secs(5);
/// Most jobs pass through a shorter queue between two readings.
const LEAST_WAITING: u64 = 10;

struct Followed {
    layout: Layout,
    questions: Vec<(Part, Words)>,
    queue: Queue,
    /// Its length is unknown, which must not pass for a queue that has emptied.
    is_withheld: bool,
}

pub async fn sample(reader: &mut Reader, bookmark: &mut Bookmark) -> Outcome<NodeContents> {
    let Bookmark { search: kept, touched, .. } = bookmark;
    let leaves_traces = !reader.leave_no_trace().await;
    let search = match kept.take() {
        Some(search) if search.good_until > Instant::now() => search,
        earlier => search::run(reader, earlier.map(|it| it.followed).unwrap_or_default()).await?,
    };
    let search = kept.insert(search);
    reader.place = search.place.clone();
    let info = &reader.target.info;
    let all = search.queues.iter().map(|(database, it)| Followed::new(*database, it, info));
    let mut followed = all.collect_vec();
    let left_out = choose(reader, &mut followed).await?;
    search.followed = followed.iter().map(|it| (it.queue.database, it.layout.clone())).collect();
    if leaves_traces && touched.len() < MOST_TOUCHED {
        for long in followed.iter().filter(|it| it.is_long()) {
            let keys = long.asked(Some(Part::Waiting)).map(|(_, words)| words[1].clone());
            touched.extend(keys.map(|key| (long.queue.database, key)));
        }
    }
    let mut queues = Queues { left_out, ..follow(reader, followed).await? };
    for (&database, &count) in &search.lasting_results {
        add_results(&mut queues.followed, database, count);
    }
    Ok(NodeContents { queues: Some(queues), ..reader.coverage() })
}

/// Keeps those that matter most. Returns how many of the others might have mattered too.
async fn choose(reader: &mut Reader, all: &mut Vec<Followed>) -> Outcome<u64> {
    read(reader, all.iter_mut(), Some(Part::Waiting)).await?;
    all.iter_mut().for_each(Followed::begin);
    if all.len() > MOST_FOLLOWED {
        sleep(GLANCE).await;
        read(reader, all.iter_mut(), Some(Part::Waiting)).await?;
    }
    let withheld = all.extract_if(.., |it| it.is_withheld).count();
    all.retain(|it| it.queue.kind != QueueKind::List || it.queue.after.waiting > 0);
    all.sort_by_key(|it| {
        let is_of_a_library = it.queue.kind != QueueKind::List;
        Reverse((it.is_worth_polling(), is_of_a_library, it.queue.after.waiting))
    });
    let others = all.split_off(all.len().min(MOST_FOLLOWED));
    Ok((withheld + others.iter().filter(|it| it.is_worth_polling()).count()) as u64)
}

async fn follow(reader: &mut Reader, mut all: Vec<Followed>) -> Outcome<Queues> {
    if all.is_empty() {
        return Ok(Queues::default());
    }
    let calls_before = list_calls(reader).await;
    read(reader, all.iter_mut(), None).await?;
    all.iter_mut().for_each(Followed::begin);
    let started = Instant::now();
    while started.elapsed() < SPAN
        || (started.elapsed() < LONGEST_SPAN && all.iter().any(Followed::seems_stopped))
    {
        sleep(READINGS_APART).await;
        let is_early = started.elapsed() < GLANCE;
        let polled =
            all.iter_mut().filter(|it| it.is_worth_polling() || (is_early && it.is_long()));
        read(reader, polled, Some(Part::Waiting)).await?;
    }
    read(reader, all.iter_mut(), None).await?;
    let seconds = started.elapsed().as_secs_f64();
    let mut calls = list_calls(reader).await;
    for (command, count) in &mut calls {
        *count = count.saturating_sub(calls_before.get(command).copied().unwrap_or(0));
    }
    let mut followed = Vec::new();
    for one in all {
        followed.push(one.finish(reader).await?);
    }
    let poppers = reader.target.clients.as_deref().map(|clients| poppers(clients));
    Ok(Queues { seconds, calls, poppers, followed, left_out: 0 })
}

/// Asks for one part of each queue, or for all of its parts.
async fn read(
    reader: &mut Reader,
    queues: impl Iterator<Item = &mut Followed>,
    only: Option<Part>,
) -> Outcome<()> {
    for (database, queues) in queues.into_group_map_by(|it| it.queue.database) {
        let questions = queues.iter().flat_map(|it| it.asked(only)).map(|(_, words)| words.clone());
        let replies = reader.ask_in_batches(database, questions.collect()).await?;
        let mut replies = replies.iter();
        for followed in queues {
            let answers = followed.asked(only).map(|(part, _)| *part).zip(replies.by_ref());
            followed.take_in(&answers.collect_vec());
        }
    }
    Ok(())
}

impl Followed {
    fn new(database: u32, layout: &Layout, info: &Info) -> Self {
        let (key, name) = (escape(&layout.key), escape(layout.name.as_bytes()));
        Self {
            queue: Queue { database, key, name, kind: layout.kind, ..Queue::default() },
            questions: layout.questions(info),
            layout: layout.clone(),
            is_withheld: false,
        }
    }

    fn asked(&self, only: Option<Part>) -> impl Iterator<Item = &(Part, Words)> {
        self.questions.iter().filter(move |(part, _)| only.is_none_or(|only| only == *part))
    }

    fn begin(&mut self) {
        self.queue.before = self.queue.after;
        self.queue.movement = Movement { least: self.queue.after.waiting, ..Movement::default() };
    }

    fn is_long(&self) -> bool {
        self.queue.after.waiting >= LEAST_WAITING
    }

    /// Most plain lists are no queues, and lie still.
    fn is_worth_polling(&self) -> bool {
        let Movement { rising_steps, fallen, .. } = self.queue.movement;
        self.is_long() && (self.queue.kind != QueueKind::List || rising_steps + fallen > 0)
    }

    fn seems_stopped(&self) -> bool {
        self.is_worth_polling() && self.queue.movement.fallen == 0
    }

    fn take_in(&mut self, answers: &[(Part, &Value)]) {
        self.is_withheld = answers.first().is_some_and(|(_, reply)| is_withheld(reply));
        if self.is_withheld {
            return;
        }
        let sum = |wanted: Part| {
            let of_the_part = answers.iter().filter(|(part, _)| *part == wanted);
            of_the_part.filter_map(|(_, reply)| amount(reply)).sum1::<u64>()
        };
        let Queue { after, movement, consumers, is_paused, .. } = &mut self.queue;
        let waiting = sum(Part::Waiting).unwrap_or(0);
        movement.steps += 1;
        movement.rising_steps += u64::from(waiting > after.waiting);
        movement.fallen += after.waiting.saturating_sub(waiting);
        movement.least = movement.least.min(waiting);
        *after = Jobs {
            waiting,
            in_hand: sum(Part::InHand),
            scheduled: sum(Part::Scheduled),
            finished: sum(Part::Finished),
        };
        *consumers = sum(Part::Consumers);
        let mut pauses = answers.iter().filter(|(part, _)| *part == Part::Paused);
        *is_paused = pauses.any(|(_, reply)| ["1", "string"].contains(&&*text(reply)));
    }

    async fn finish(self, reader: &mut Reader) -> Outcome<Queue> {
        let Self { layout, mut queue, .. } = self;
        let questions = [&["MEMORY", "USAGE"][..], &["PTTL"]].map(|it| about(it, &layout.key, &[]));
        let replies = reader.ask_all(queue.database, questions.into()).await?;
        queue.bytes = amount(&replies[0]).unwrap_or(0);
        queue.has_ttl = amount(&replies[1]).is_some();
        if let Some(clients) =
            reader.target.clients.as_ref().filter(|_| queue.kind == QueueKind::BullMq)
        {
            let workers = clients.iter().filter(|group| layout.is_named_by(&group.name));
            queue.consumers = Some(workers.map(|group| group.count).sum());
        }
        Ok(queue)
    }
}

/// The node's totals. They are empty if it does not give them.
async fn list_calls(reader: &mut Reader) -> CallCounts {
    let reply = reader.ask(0, words(["INFO", "commandstats"])).await.unwrap_or(Value::Nil);
    let info = Info::parse(String::from_utf8_lossy(bytes(&reply)).into_owned());
    if info.command_totals().next().is_none() {
        return CallCounts::new();
    }
    let names = PUSHES.iter().chain(&POPS).chain(&PRUNINGS).chain(&["ltrim", "lrange"]);
    names.map(|&name| (name.to_owned(), info.calls(name).unwrap_or(0.0) as u64)).collect()
}

fn poppers(clients: &[ClientGroup]) -> Poppers {
    let popping = clients.iter().filter(|group| POPS.contains(&group.last_command.as_str()));
    let blocked = popping.clone().filter(|group| group.is_in_blocking_command());
    Poppers {
        count: popping.clone().map(|group| group.count).sum(),
        blocked: blocked.map(|group| group.count).sum(),
        least_idle_s: popping.map(|group| group.least_idle_s).min(),
    }
}

/// Results are often kept in a database of their own, where they stand for a queue.
fn add_results(queues: &mut Vec<Queue>, database: u32, count: u64) {
    let is_beside = |it: &&mut Queue| it.kind == QueueKind::Celery && it.database == database;
    match queues.iter_mut().find(is_beside) {
        Some(queue) => queue.lasting_results = count,
        None => queues.push(Queue {
            database,
            key: escape(layout::CELERY_RESULT) + "*",
            name: "results".to_owned(),
            kind: QueueKind::Celery,
            lasting_results: count,
            ..Queue::default()
        }),
    }
}

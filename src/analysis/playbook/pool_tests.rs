//! The pool playbooks, on evidence that is hard to stage.

use itertools::Itertools;

use super::{PlaybookSet, Walker};
use crate::analysis::history::History;
use crate::analysis::signals::Signals;
use crate::base::clock::Timestamp;
use crate::evidence::process::{
    Holders, Message, Pool, PoolHolders, Thread, ThreadDump, ThreadGroup,
};
use crate::evidence::waits::WaitGraph;
use crate::evidence::{Evidence, Record};

const WAITING: &str = "java.util.concurrent.locks.LockSupport.park(LockSupport.java:341)
    org.apache.commons.pool2.impl.LinkedBlockingDeque.takeFirst(LinkedBlockingDeque.java:583)
    org.apache.commons.pool2.impl.GenericObjectPool.borrowObject(GenericObjectPool.java:442)
    redis.clients.util.Pool.getResource(Pool.java:49)
    com.shop.Pipes.pool(Pipes.java:12)
    com.shop.Pipes.get(Pipes.java:27)
    com.shop.Cache$$EnhancerBySpringCGLIB$$1.get(Cache.java:1)
    com.shop.Cache.batchGet(Cache.java:88)";
const READING: &str = "redis.clients.util.RedisInputStream.ensureFill(RedisInputStream.java:196)";

/// Each pool is given as the candidates for each of its connections, and its waiters.
fn snapshot(pools: &[(&[&[u64]], &[u64])]) -> Holders {
    let pool = |(number, (connections, waiting)): (usize, &(&[&[u64]], &[u64]))| PoolHolders {
        pool: Pool {
            id: number.to_string(),
            node: Some(format!("node:{number}")),
            max: Some(connections.len() as u64),
            in_use: connections.len() as u64,
            borrowed_total: Some(9),
            returned_total: Some(5),
            waiters: waiting.len() as u64,
            ..Pool::default()
        },
        connections: connections.iter().map(|threads| threads.to_vec()).collect(),
        waiting: waiting.to_vec(),
        moved: false,
    };
    Holders { pools: pools.iter().enumerate().map(pool).collect(), ..Holders::default() }
}

fn deadlock() -> Holders {
    snapshot(&[(&[&[1], &[2], &[3]], &[4, 5, 6]), (&[&[4], &[5], &[6]], &[1, 2, 3])])
}

fn sample(holders: &Holders) -> Message {
    Message::Pools { pools: holders.pools.iter().map(|it| it.pool.clone()).collect() }
}

fn dump(groups: &[(&str, &str, &str)]) -> Message {
    let words = |text: &str| text.split_whitespace().map(String::from).collect();
    let group = |&(threads, frames, lock): &(&str, &str, &str)| ThreadGroup {
        threads: words(threads),
        frames: words(frames),
        waiting_on: Some(lock.to_owned()),
        ..ThreadGroup::default()
    };
    Message::Threads(ThreadDump {
        groups: groups.iter().map(group).collect(),
        ..ThreadDump::default()
    })
}

fn findings(messages: impl IntoIterator<Item = Message>) -> String {
    findings_among("pool-", messages)
}

/// The messages come a second apart.
fn history_of(messages: impl IntoIterator<Item = Message>) -> History {
    let mut history = History::default();
    for (second, message) in (0..).zip(messages) {
        let evidence = Evidence::Process { source: "app".to_owned(), message };
        history.ingest(Record { at: Timestamp(second * 1000), evidence });
    }
    history.is_complete = true;
    history
}

/// Of the playbooks whose ids start so.
pub fn findings_among(start: &str, messages: impl IntoIterator<Item = Message>) -> String {
    let history = history_of(messages);
    let (playbook_set, signals) = (PlaybookSet::built_in().unwrap(), Signals::of(&history));
    let mut walker = Walker::new(&history, &signals);
    let playbooks = playbook_set.playbooks().filter(|playbook| playbook.id().starts_with(start));
    let walks = playbooks.map(|playbook| walker.walk(playbook)).collect_vec();
    assert!(!format!("{walks:?}").contains("faulty"), "{walks:#?}");
    let findings = walks.iter().flat_map(|walk| &walk.findings);
    findings.map(|finding| format!("{} {}", finding.playbook, finding.certainty)).join(", ")
}

fn findings_of(holders: Holders) -> String {
    findings([sample(&holders), Message::Holders(holders)])
}

#[test]
fn any_doubt_about_a_holder_takes_the_proof_away() {
    let with = |change: fn(&mut Holders)| {
        let mut holders = deadlock();
        change(&mut holders);
        findings_of(holders)
    };
    assert_eq!(with(|_| {}), "pool-deadlock proved");
    assert_eq!(with(|it| it.pools[0].connections[0] = vec![1, 2]), "pool-deadlock proved");
    assert_eq!(with(|it| it.pools[0].connections[0] = vec![1, 9]), "pool-deadlock likely");
    assert_eq!(with(|it| it.pools[0].connections[0] = vec![]), "pool-deadlock likely");
    assert_eq!(with(|it| it.incomplete = Some("cut short".into())), "pool-deadlock likely");
    assert_eq!(with(|it| it.pools[0].connections[0] = vec![9]), "pool-exhausted suspected");
    assert_eq!(with(|it| it.pools[0].moved = true), "pool-exhausted suspected");
    assert_eq!(with(|it| it.pools[0].pool.max = Some(4)), "pool-exhausted suspected");
    assert_eq!(with(|it| it.pools[0].pool.wait_limit_ms = Some(50)), "pool-exhausted suspected");
}

#[test]
fn a_proof_lapses_when_a_pool_moves_or_the_agent_is_lost() {
    let mut later = deadlock();
    later.pools[0].pool.borrowed_total = Some(10);
    let proof = [sample(&deadlock()), Message::Holders(deadlock())];
    assert_eq!(findings([&proof[..], &[sample(&later)]].concat()), "pool-exhausted likely");
    assert_eq!(findings([&proof[..], &[Message::Lost { reason: "gone".into() }]].concat()), "");
}

#[test]
fn a_thread_that_borrows_twice_from_one_pool_deadlocks_alone() {
    assert_eq!(findings_of(snapshot(&[(&[&[1]], &[1])])), "pool-deadlock proved");
}

#[test]
fn holders_that_wait_for_another_thread_may_be_deadlocked_and_busy_ones_are_not() {
    let with_holders_at = |frame: &str| {
        let mut holders = snapshot(&[(&[&[1], &[2]], &[3])]);
        holders.stacks = vec![vec![frame.to_owned()]];
        holders.threads =
            [1, 2].map(|id| Thread { id, stack: Some(0), ..Thread::default() }).into();
        findings_of(holders)
    };
    let park = "java.util.concurrent.locks.LockSupport.park(LockSupport.java:341)";
    assert_eq!(with_holders_at(park), "pool-deadlock suspected");
    assert_eq!(with_holders_at(&park.replace("park", "parkNanos")), "pool-exhausted suspected");
}

#[test]
fn a_dump_that_ends_before_its_threads_does_not_tell_a_leak_from_a_deadlock() {
    let mut cut = snapshot(&[(&[&[], &[]], &[1]), (&[&[], &[]], &[2])]);
    cut.incomplete = Some("cut short".into());
    assert_eq!(findings_of(cut), "pool-deadlock suspected");
}

#[test]
fn threads_that_pile_up_behind_a_leak_are_not_called_deadlocked() {
    let leak = snapshot(&[(&[&[], &[]], &[1]), (&[&[1], &[2]], &[3]), (&[&[3]], &[2])]);
    assert_eq!(findings_of(leak), "pool-leak likely");
}

#[test]
fn a_connection_kept_in_a_field_is_no_leak() {
    assert_eq!(findings_of(snapshot(&[(&[&[], &[1], &[2], &[3]], &[])])), "");
}

#[test]
fn thread_dumps_alone_only_suspect() {
    let stuck = [("a b", WAITING, "0x1"), ("c d", WAITING, "0x2")];
    let after_a_collection = [("a b", WAITING, "0x7"), ("c d e", WAITING, "0x8")];
    let reshuffled = [("a c", WAITING, "0x1"), ("b d", WAITING, "0x2")];
    assert_eq!(findings([dump(&stuck)]), "pool-deadlock suspected");
    assert_eq!(findings([dump(&stuck), dump(&after_a_collection)]), "pool-deadlock suspected");
    assert_eq!(findings([dump(&stuck), dump(&reshuffled)]), "pool-exhausted suspected");
    assert_eq!(findings([dump(&stuck[..1])]), "pool-leak suspected");
    assert_eq!(findings([dump(&[stuck[0], ("r", READING, "")])]), "pool-exhausted suspected");
    assert_eq!(findings([dump(&stuck), dump(&[("r", READING, "")])]), "");
}

#[test]
fn a_database_pool_is_not_ours() {
    let frames = WAITING.replace("redis.clients.util.Pool", "org.apache.commons.dbcp2.Source");
    assert_eq!(findings([dump(&[("a b", &frames, "0x1"), ("c", &frames, "0x2")])]), "");
}

#[test]
fn holders_in_another_language_are_not_blamed_for_other_work() {
    let held_elsewhere = |frame: &str| {
        let mut holders = snapshot(&[(&[&[1]], &[2])]);
        holders.stacks = vec![vec![frame.to_owned()]];
        holders.threads = vec![Thread { id: 1, stack: Some(0), ..Thread::default() }];
        let signals = Signals::of(&history_of([sample(&holders), Message::Holders(holders)]));
        signals.pools.applications[0].pools[0].connections.as_ref().unwrap().held_elsewhere
    };
    assert_eq!(held_elsewhere("com.shop.Cache.render(Cache.java:88)"), 1);
    assert_eq!(held_elsewhere("read_response (redis/connection.py:512)"), 0);
}

#[test]
fn a_hold_that_expires_or_a_wait_with_a_way_out_proves_nothing() {
    let with = |change: fn(&mut WaitGraph)| {
        let mut graph = WaitGraph::from(deadlock());
        change(&mut graph);
        // The released form, which follows, cannot say either, and must not replace the newer.
        findings([vec![sample(&deadlock())], Message::Waits(graph).in_both_forms()].concat())
    };
    assert_eq!(with(|_| {}), "pool-deadlock proved");
    assert_eq!(with(|it| it.holds[0].expires_in_ms = Some(900)), "pool-exhausted suspected");
    assert_eq!(with(|it| it.waits[0].has_alternatives = true), "pool-exhausted suspected");
}

#[test]
fn a_poller_that_is_caught_asking_has_not_left_the_queue() {
    let taking = |inside: &str| {
        format!(
            "{inside} org.springframework.integration.redis.util.RedisLockRegistry$RedisLock.lock(L.java:1)
            com.shop.Catalog.restock(Catalog.java:5)"
        )
    };
    let queued = taking("java.util.concurrent.locks.ReentrantLock.lock(ReentrantLock.java:322)");
    let poller_in = |call: &str| dump(&[("a b c", &queued, "0x1"), ("d", &taking(call), "")]);
    let history = history_of([
        poller_in("java.lang.Thread.sleep(Thread.java:1)"),
        poller_in("org.springframework.data.redis.core.RedisTemplate.execute(T.java:1)"),
    ]);
    assert_eq!(Signals::of(&history).pools.applications[0].locks[0].dumps, 2);
}

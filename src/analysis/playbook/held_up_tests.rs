//! `client-starved` and `blocked-event-loop`, on evidence that is hard to stage.

use super::pool_tests::findings_among;
use crate::evidence::process::{Message, ThreadDump, ThreadGroup, Usage};

/// CPU, throttled and collection milliseconds, as an agent read them from a JVM in a control group
/// with a quota of 5 ms in 100, and then once the quota was lifted.
const THROTTLED: [(u64, u64, u64); 5] =
    [(2540, 3313, 625), (2610, 4625, 625), (2680, 6148, 823), (2730, 6874, 823), (2780, 7528, 823)];
const LIFTED: [(u64, u64, u64); 3] = [(2860, 8150, 823), (3040, 8150, 823), (3160, 8150, 823)];

const LOOP: &str = "io.netty.channel.nio.NioEventLoop.run(NioEventLoop.java:510)
    io.netty.util.concurrent.SingleThreadEventExecutor$4.run(SingleThreadEventExecutor.java:997)";
const SELECTING: &str = "sun.nio.ch.SelectorImpl.lockAndDoSelect(SelectorImpl.java:129)";
const HANDLER: &str =
    "io.lettuce.core.protocol.CommandHandler.channelRead(CommandHandler.java:599)";
const PARKED: &str = "java.util.concurrent.locks.LockSupport.park(LockSupport.java:211)";

fn starved(readings: &[(u64, u64, u64)]) -> String {
    let usage = |&(cpu, throttled, gc): &(u64, u64, u64)| {
        let (cpu_ms, throttled_ms, gc_ms) = (Some(cpu), Some(throttled), Some(gc));
        Message::Usage(Usage { cpu_ms, throttled_ms, gc_ms, ..Usage::default() })
    };
    findings_among("client-starved", readings.iter().map(usage))
}

/// Each dump has the one thread, with those frames on top of an event loop's own.
fn blocked(thread: &str, state: &str, dumps: &[&[&str]]) -> String {
    let dump = |frames: &&[&str]| {
        let frames = frames.iter().chain([&LOOP]).flat_map(|text| text.split_whitespace());
        let group = ThreadGroup {
            threads: vec![thread.to_owned()],
            state: state.to_owned(),
            frames: frames.map(String::from).collect(),
            waiting_on: None,
        };
        Message::Threads(ThreadDump { groups: vec![group], ..ThreadDump::default() })
    };
    findings_among("blocked-event-loop", dumps.iter().map(dump))
}

#[test]
fn throttling_counts_only_while_it_goes_on() {
    assert_eq!(starved(&THROTTLED), "client-starved likely");
    assert_eq!(starved(&LIFTED), "");
}

#[test]
fn one_long_collection_is_enough_and_many_short_ones_are_not() {
    let with_pauses = |gc_ms: fn(u64) -> u64| {
        starved(&(0..11).map(|second| (second * 500, 0, gc_ms(second))).collect::<Vec<_>>())
    };
    assert_eq!(with_pauses(|second| if second < 7 { 0 } else { 1500 }), "client-starved likely");
    assert_eq!(with_pauses(|second| second * 60), "");
}

#[test]
fn a_lock_or_a_computation_must_be_seen_twice() {
    let name = "lettuce-nioEventLoop-4-1";
    let decoding = ["com.shop.Codec.decode(Codec.java:31)", HANDLER];
    let further_on = ["com.shop.Codec.decode(Codec.java:35)", HANDLER];
    assert_eq!(blocked(name, "BLOCKED", &[&decoding]), "");
    assert_eq!(blocked(name, "BLOCKED", &[&decoding, &decoding]), "blocked-event-loop likely");
    assert_eq!(blocked(name, "RUNNABLE", &[&decoding, &[SELECTING]]), "");
    assert_eq!(blocked(name, "RUNNABLE", &[&[HANDLER], &[HANDLER]]), "");
    assert_eq!(
        blocked(name, "RUNNABLE", &[&decoding, &further_on]),
        "blocked-event-loop suspected"
    );
}

#[test]
fn another_name_counts_only_with_the_clients_handler_in_the_stack() {
    let callback = "com.shop.Orders.save(Orders.java:12)";
    let found = blocked("reactor-http-nio-2", "WAITING", &[&[PARKED, callback, HANDLER]]);
    assert_eq!(found, "blocked-event-loop likely");
    assert_eq!(blocked("reactor-http-nio-2", "WAITING", &[&[PARKED, callback]]), "");
}

#[test]
fn a_selector_is_idle_unless_it_is_a_callbacks_own() {
    let (name, callback) = ("lettuce-nioEventLoop-4-1", "com.shop.Http.call(Http.java:9)");
    assert_eq!(blocked(name, "RUNNABLE", &[&[SELECTING], &[SELECTING]]), "");
    let found = blocked(name, "RUNNABLE", &[&[SELECTING, callback, HANDLER]]);
    assert_eq!(found, "blocked-event-loop likely");
}

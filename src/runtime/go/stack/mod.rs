//! What a goroutine's stack says that it is doing, in go-redis, in redigo and in Go itself.

pub mod frame;

use itertools::Itertools;

use crate::base::consent::Consent;
use crate::runtime::stack::{Activity, Author, Frame, Parked, StackRules};

pub const GO_REDIS: &str = "go-redis";
pub const REDIGO: &str = "redigo";

const CLIENTS: [(&str, &str); 4] = [
    ("github.com/redis/go-redis", GO_REDIS),
    ("github.com/go-redis/redis", GO_REDIS),
    ("github.com/gomodule/redigo", REDIGO),
    ("github.com/garyburd/redigo", REDIGO),
];

/// go-redis's methods that wait for something to arrive. redigo names a command only in a string.
const BLOCKING_COMMANDS: [&str; 11] = [
    "BLMPop",
    "BLMove",
    "BLPop",
    "BRPop",
    "BRPopLPush",
    "BZMPop",
    "BZPopMax",
    "BZPopMin",
    "XRead",
    "XReadGroup",
    "XReadStreams",
];

/// Written as the innermost frame, where only the connection shows it.
const IN_BLOCKING_COMMAND: &str = "<in a blocking command>";

/// The client library that a package or a module belongs to.
pub fn client(path: &str) -> Option<&'static str> {
    let path = path.rsplit("/vendor/").next().unwrap_or(path);
    let (_, name) = CLIENTS.iter().find(|(root, _)| {
        path.strip_prefix(root).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    })?;
    Some(name)
}

pub struct GoRules;

impl StackRules for GoRules {
    fn name(&self) -> &'static str {
        super::NAME
    }

    fn consent(&self) -> Consent {
        Consent::Memory
    }

    fn unit(&self, _: &[Frame]) -> &'static str {
        "goroutine"
    }

    fn recognises(&self, text: &str) -> bool {
        frame::parse(text).is_some_and(|frame| frame.component.ends_with(".go"))
    }

    fn frame<'a>(&self, text: &'a str) -> Frame<'a> {
        let author =
            if text == IN_BLOCKING_COMMAND { Author::Runtime } else { Author::Application };
        frame::parse(text).unwrap_or_else(|| Frame { author, ..Frame::plain(text) })
    }

    fn activity(&self, stack: &[Frame]) -> Activity {
        let Some(innermost) = stack.iter().position(is_in_client) else {
            return Activity::Elsewhere;
        };
        let (called, callers) = stack.split_at(innermost);
        let is_on_network = called.iter().any(|frame| frame.module == "net");
        // The client has called the application back, as Watch does.
        if !is_on_network && called.iter().any(|frame| frame.author != Author::Runtime) {
            return Activity::Elsewhere;
        }
        if calls(callers, "(*ConnPool).waitTurn") {
            return Activity::Waiting { has_limit: true };
        }
        if waits_in_redigo(called, callers) {
            // GetContext ends with its context, of which a stack shows nothing.
            return Activity::Waiting { has_limit: !calls(callers, "(*Pool).Get") };
        }
        if callers.iter().any(is_receiving_messages) {
            return Activity::Listening { is_subscribed: true };
        }
        let is_noted = stack[0].function == IN_BLOCKING_COMMAND;
        if is_on_network && (is_noted || callers.iter().any(is_blocking_command)) {
            return Activity::Listening { is_subscribed: false };
        }
        if is_on_network || calls(callers, "(*ConnPool).queuedNewConn") {
            return Activity::OnNetwork;
        }
        // A client's own goroutines, such as the one that closes idle connections, serve nobody.
        let has_caller = callers.iter().any(|it| it.author != Author::Runtime && !is_in_client(it));
        if has_caller { Activity::InClient } else { Activity::Elsewhere }
    }

    /// A transaction's own commands wait through its sticky pool, and only for its first connection.
    fn keeps_connection(&self, stack: &[Frame]) -> bool {
        calls(stack, "(*Client).Watch") && !calls(stack, "(*StickyConnPool).Get")
    }

    fn libraries(&self, stack: &[Frame]) -> Vec<&'static str> {
        stack.iter().filter_map(|frame| client(frame.module)).unique().collect()
    }

    fn parked(&self, stack: &[Frame]) -> Option<Parked> {
        let mut in_runtime = stack.iter().take_while(|frame| frame.author == Author::Runtime);
        in_runtime.any(waits_for_another_goroutine).then_some(Parked::ForEver)
    }
}

/// The state of a parked goroutine, in the words of the agent protocol. A channel or a `select`
/// may have a timer behind it, so only a lock or the like is known to have no limit.
pub fn state_of(frames: &[String]) -> &'static str {
    let stack: Vec<Frame> = frames.iter().map(|text| GoRules.frame(text)).collect();
    match GoRules.activity(&stack) {
        Activity::Waiting { has_limit: false } => "WAITING",
        _ if GoRules.parked(&stack).is_some() => "BLOCKED",
        _ if stack.iter().any(|frame| frame.module == "internal/poll") => "RUNNABLE",
        _ => "TIMED_WAITING",
    }
}

pub fn is_waiting_for_a_pool(frames: &[String]) -> bool {
    let stack: Vec<Frame> = frames.iter().map(|text| GoRules.frame(text)).collect();
    matches!(GoRules.activity(&stack), Activity::Waiting { .. })
}

/// For a goroutine whose connection last sent a blocking command, and which may still await it.
pub fn note_blocking_command(frames: &mut Vec<String>) {
    let stack: Vec<Frame> = frames.iter().map(|text| GoRules.frame(text)).collect();
    if GoRules.activity(&stack) == Activity::OnNetwork {
        frames.insert(0, IN_BLOCKING_COMMAND.to_owned());
    }
}

/// It waits for a connection inside a transaction, which has one.
pub fn is_nested(frames: &[String]) -> bool {
    let stack: Vec<Frame> = frames.iter().map(|text| GoRules.frame(text)).collect();
    GoRules.keeps_connection(&stack) && is_waiting_for_a_pool(frames)
}

/// It has had its turn in redigo's pool, and is opening or testing the connection.
pub fn is_borrowing(frames: &[String]) -> bool {
    let stack: Vec<Frame> = frames.iter().map(|text| GoRules.frame(text)).collect();
    calls(&stack, "(*Pool).GetContext") && !is_waiting_for_a_pool(frames)
}

fn is_in_client(frame: &Frame) -> bool {
    client(frame.module).is_some()
}

fn calls(stack: &[Frame], function: &str) -> bool {
    stack.iter().any(|frame| frame.function == function && is_in_client(frame))
}

/// Before 1.8, redigo waited in `get` itself, on a channel or a condition.
fn waits_in_redigo(called: &[Frame], callers: &[Frame]) -> bool {
    let is_locking = called.iter().any(|frame| frame.function.starts_with("(*Mutex)"));
    let waits_here = ["(*Pool).waitVacantConn", "(*Pool).get"].contains(&callers[0].function);
    waits_here && !is_locking
}

fn is_receiving_messages(frame: &Frame) -> bool {
    let methods = ["(*PubSub).Receive", "PubSubConn.Receive", "(*PubSubConn).Receive"];
    is_in_client(frame) && methods.iter().any(|method| frame.function.starts_with(method))
}

fn is_blocking_command(frame: &Frame) -> bool {
    let method = frame.function.rsplit('.').next().unwrap_or_default();
    is_in_client(frame) && BLOCKING_COMMANDS.contains(&method)
}

fn waits_for_another_goroutine(frame: &Frame) -> bool {
    let waits = ["Mutex).Lock", "Mutex).lockSlow", "Mutex).RLock", "Group).Wait", "Cond).Wait"];
    frame.module.ends_with("sync") && waits.iter().any(|wait| frame.function.ends_with(wait))
}

//! What a stack says that its thread is doing. Frames are innermost first.

use itertools::Itertools;

const JDK: [&str; 5] = ["java.", "javax.", "jdk.", "sun.", "com.sun."];
/// Other code that is not the application's own.
const LIBRARIES: [&str; 12] = [
    "kotlin.",
    "scala.",
    "org.apache.",
    "redis.clients.",
    "io.valkey.",
    "io.lettuce.",
    "org.redisson.",
    "org.springframework.",
    "io.netty.",
    "reactor.",
    "io.micrometer.",
    "io.opentelemetry.",
];
const CLIENTS: [&str; 3] = ["redis.clients.", "io.valkey.", "io.lettuce.core.support."];
/// Jedis's methods for the commands that wait until there is something to take.
const BLOCKING_CALLS: [&str; 7] =
    [".blpop", ".brpop", ".blmove", ".blmpop", ".bzpop", ".bzmpop", ".xread"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Activity {
    /// Queued for a connection of a Redis pool.
    Waiting {
        has_limit: bool,
    },
    /// Waiting for a node's reply, or for a new connection to it.
    OnNetwork,
    /// Waiting for something to arrive, as in BLPOP or SUBSCRIBE, which says nothing of the node.
    Listening {
        is_subscribed: bool,
    },
    /// Elsewhere in a Redis client.
    InClient,
    Elsewhere,
    /// It is not a Java stack.
    Unknown,
}

pub fn activity(frames: &[String]) -> Activity {
    let has = |text: &str| has_frame(frames, text);
    let is_in_client = CLIENTS.into_iter().any(has);
    // Database pools wait in the same method, so what counts is who called it.
    let borrowers =
        frames.iter().skip_while(|frame| !frame.contains("GenericObjectPool.borrowObject"));
    let is_for_redis =
        borrowers.filter(|frame| !frame.contains("pool2.impl.")).take(1).any(|frame| {
            let frame = frame.to_lowercase();
            ["redis", "jedis", "valkey", "lettuce"].iter().any(|word| frame.contains(word))
        });
    let network =
        ["Stream.ensureFill", "Stream.flushBuffer", "Socket.connect", "PipelineBase.sync"];
    let is_blocking_call =
        |frame: &String| !is_own(frame) && BLOCKING_CALLS.iter().any(|call| frame.contains(call));
    match () {
        () if !has("(") => Activity::Unknown,
        () if is_for_redis && has("Deque.takeFirst") => Activity::Waiting { has_limit: false },
        () if is_for_redis && has_limit(frames) => Activity::Waiting { has_limit: true },
        () if !is_in_client => Activity::Elsewhere,
        () if has("PubSub") => Activity::Listening { is_subscribed: true },
        () if frames.iter().any(is_blocking_call) => Activity::Listening { is_subscribed: false },
        () if network.into_iter().any(has) => Activity::OnNetwork,
        () => Activity::InClient,
    }
}

pub fn has_frame(frames: &[String], text: &str) -> bool {
    frames.iter().any(|frame| frame.contains(text))
}

/// A single call can have a wait limit although its pool has none.
pub fn has_limit(frames: &[String]) -> bool {
    let poll = frames.iter().position(|frame| frame.contains("Deque.pollFirst"));
    poll.is_some_and(|poll| frames[..poll].iter().any(|frame| frame.contains(".awaitNanos")))
}

/// The application's innermost call, and its caller in another class, since the first is so often
/// a helper: `Pipelines.get:27 from GameCache.batchGet:88`.
pub fn call_site(frames: &[String]) -> Option<String> {
    let sites = frames.iter().filter(|frame| is_own(frame)).map(|frame| short(frame));
    let classes = sites.unique_by(|site| site.split(['.', '$']).next().map(String::from));
    Some(classes.take(2).join(" from ")).filter(|site| !site.is_empty())
}

pub fn is_own(frame: &str) -> bool {
    let is_shaded = frame.contains(".pool2.impl.") || frame.contains(".redis.clients.");
    let is_library = is_of_the_jdk(frame) || LIBRARIES.iter().any(|name| frame.starts_with(name));
    !(is_shaded || is_library || frame.contains("$$"))
}

pub fn is_of_the_jdk(frame: &str) -> bool {
    JDK.iter().any(|name| frame.starts_with(name))
}

/// `Cache.java:88)` gives `:88`.
pub fn line_of(place: &str) -> &str {
    place.rfind(':').map_or("", |at| place[at..].trim_end_matches(')'))
}

/// The call site that most of the stacks have.
pub fn commonest_call_site<'a>(
    stacks: impl Iterator<Item = (&'a [String], usize)>,
) -> Option<String> {
    let sites = stacks.filter_map(|(frames, threads)| Some((call_site(frames)?, threads)));
    let totals = sites.into_grouping_map().sum();
    totals.into_iter().map(|(site, threads)| (threads, site)).max().map(|(_, site)| site)
}

/// `com.shop.Cache.get(Cache.java:88)` is `Cache.get:88`.
fn short(frame: &str) -> String {
    let Some((method, place)) = frame.split_once('(') else { return frame.to_owned() };
    let start = method.rmatch_indices('.').nth(1).map_or(0, |(at, _)| at + 1);
    format!("{}{}", &method[start..], line_of(place))
}

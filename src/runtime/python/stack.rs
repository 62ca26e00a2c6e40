//! The rules for Python's stacks, as `describe` writes them.

use super::redis_py::{LIBRARY, PACKAGES};
use crate::base::consent::Consent;
use crate::runtime::stack::{
    Activity, Author, ClientCall, Distraction, Frame, LockStage, LockWait, Parked, StackRules,
};

/// The state of a loop's thread that stayed in one task while others were waiting their turn.
pub const STALLED: &str = "STALLED";
/// Put below the frames of the thread that runs gevent's hub, which is on a stack of its own.
pub const GEVENT_LOOP: &str = "<gevent's loop>";

/// What a unit does that its frames do not show. It is written as the innermost frame.
#[derive(Clone, Copy, PartialEq)]
pub enum Note {
    Queued,
    QueuedWithLimit,
    InBlockingCommand,
    Parked,
    ParkedWithLimit,
    Sleeping,
    InSystemCall,
}

impl Note {
    pub fn text(self) -> &'static str {
        match self {
            Self::Queued => "<waits for a connection>",
            Self::QueuedWithLimit => "<waits for a connection, with a limit>",
            Self::InBlockingCommand => "<in a blocking command>",
            Self::Parked => "<waits for a lock or a thread>",
            Self::ParkedWithLimit => "<waits for a lock or a thread, with a limit>",
            Self::Sleeping => "<sleeps>",
            Self::InSystemCall => "<in a system call>",
        }
    }

    fn is_on(self, stack: &[Frame]) -> bool {
        stack.first().is_some_and(|frame| frame.function == self.text())
    }
}

pub struct PythonRules;

impl StackRules for PythonRules {
    fn name(&self) -> &'static str {
        super::NAME
    }

    fn consent(&self) -> Consent {
        Consent::Memory
    }

    fn unit(&self, stack: &[Frame]) -> &'static str {
        let is_asyncio = |frame: &Frame| frame.module.split('.').any(|part| part == "asyncio");
        if stack.iter().any(is_asyncio) { "task" } else { "thread" }
    }

    fn recognises(&self, text: &str) -> bool {
        text.contains(".py:") && parse(text).is_some()
    }

    fn frame<'a>(&self, text: &'a str) -> Frame<'a> {
        let author = if text.starts_with('<') { Author::Runtime } else { Author::Application };
        parse(text).unwrap_or_else(|| Frame { author, ..Frame::plain(text) })
    }

    fn activity(&self, stack: &[Frame]) -> Activity {
        // An application's reporter may write its frames in any way.
        if stack.iter().all(|frame| frame.module.is_empty()) {
            return Activity::Unknown;
        }
        if Note::Queued.is_on(stack) || Note::QueuedWithLimit.is_on(stack) {
            return Activity::Waiting { has_limit: Note::QueuedWithLimit.is_on(stack) };
        }
        let calls = client_calls(stack);
        let has = |ending: &str| calls.iter().any(|function| function.ends_with(ending));
        if has("PubSub.parse_response") {
            Activity::Listening { is_subscribed: true }
        } else if Note::InBlockingCommand.is_on(stack) {
            Activity::Listening { is_subscribed: false }
        } else if [".read_response", ".send_packed_command", "._connect"].into_iter().any(has) {
            Activity::OnNetwork
        } else if calls.is_empty() {
            Activity::Elsewhere
        } else {
            Activity::InClient
        }
    }

    fn parked(&self, stack: &[Frame]) -> Option<Parked> {
        if Note::Parked.is_on(stack) {
            return Some(Parked::ForEver);
        }
        Note::ParkedWithLimit.is_on(stack).then_some(Parked::WithLimit)
    }

    fn client_call(&self, stack: &[Frame]) -> Option<ClientCall> {
        let method = (*client_calls(stack).last()?).to_owned();
        Some(ClientCall { library: LIBRARY, method })
    }

    fn lock_wait(&self, _: &str, stack: &[Frame]) -> Option<LockWait> {
        let calls = client_calls(stack);
        let place = calls.iter().position(|function| *function == "Lock.acquire")?;
        let stage = if place == 0 { LockStage::Polling } else { LockStage::Asking };
        // The frames do not show `blocking_timeout`, so no wait is taken for endless.
        Some(LockWait { library: Some(LIBRARY), stage, has_limit: true })
    }

    /// The collector can finalise a PubSub or a pipeline while the pool has its own lock.
    fn waits_for_itself(&self, stack: &[Frame]) -> bool {
        let Some(finaliser) = stack.iter().position(|it| it.function.ends_with("__del__")) else {
            return false;
        };
        let (inner, outer) = stack.split_at(finaliser);
        let lends = |frame: &Frame| frame.function.ends_with("get_connection");
        client_calls(inner).first().is_some_and(|function| function.ends_with("release"))
            && outer.iter().any(|frame| lends(frame) && frame.author == Author::Library)
    }

    fn event_loop_of(&self, _: &str, stack: &[Frame]) -> Option<&'static str> {
        if stack.last().is_some_and(|frame| frame.function == GEVENT_LOOP) {
            return Some("gevent");
        }
        let is_loop = |frame: &Frame| runs_a_loop(frame.module, frame.function);
        stack.iter().any(is_loop).then_some("asyncio")
    }

    fn distraction(&self, state: &str, stack: &[Frame]) -> Option<Distraction> {
        if state != STALLED {
            return None;
        }
        Some(if !client_calls(stack).is_empty() {
            Distraction::Redis
        } else if Note::Sleeping.is_on(stack) {
            Distraction::Sleep
        } else if Note::InSystemCall.is_on(stack) {
            Distraction::Io
        } else if Note::Parked.is_on(stack) || is_in_threading(stack) {
            Distraction::Wait
        } else {
            Distraction::Compute
        })
    }
}

/// uvloop's own frames are in C, so it is known by what calls it.
pub fn runs_a_loop(module: &str, function: &str) -> bool {
    matches!(
        (module, function),
        ("asyncio.base_events", "BaseEventLoop.run_forever") | ("asyncio.runners", "Runner.run")
    )
}

fn is_in_threading(stack: &[Frame]) -> bool {
    Note::ParkedWithLimit.is_on(stack) && stack.get(1).is_some_and(|it| it.module == "threading")
}

/// The client's functions that the application has called, and not those that called it.
fn client_calls<'a>(stack: &[Frame<'a>]) -> Vec<&'a str> {
    let is_client = |frame: &&Frame| {
        PACKAGES.iter().any(|package| frame.module.split('.').next() == Some(package))
    };
    let inner = stack.iter().take_while(|it| it.author != Author::Application || is_client(it));
    inner.filter(is_client).map(|frame| frame.function).collect()
}

fn parse(text: &str) -> Option<Frame<'_>> {
    let (call, place) = text.strip_suffix(')')?.split_once(" (")?;
    let (module, function) = call.split_once(':')?;
    let (file, line) = place.rsplit_once(':')?;
    Some(Frame {
        module,
        short_module: module.rsplit('.').next().unwrap_or(module),
        component: file,
        function,
        line: Some(line.parse().ok()?).filter(|&line| line > 0),
        author: author(module, file),
    })
}

fn author(module: &str, file: &str) -> Author {
    let is_client = module.split('.').next().is_some_and(|package| PACKAGES.contains(&package));
    // A tool such as gunicorn begins with a script of its environment.
    let is_launcher = file.contains("/bin/") && !file.ends_with(".py");
    if is_client || is_launcher || file.contains("-packages/") {
        Author::Library
    } else if file.contains("/python3.") || file.starts_with("<frozen ") {
        Author::Runtime
    } else {
        Author::Application
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::stack::Language;

    #[test]
    fn a_handler_that_a_subscriber_calls_is_outside_the_client() {
        let frames = [
            "<sleeps>",
            "shop.mail:Mailer.send (/my app (2)/shop/mail.py:12)",
            "redis.client:PubSub.handle_message (/env/site-packages/redis/client.py:9)",
            "threading:Thread.run (/usr/lib/python3.11/threading.py:975)",
        ]
        .map(String::from);
        let stack = Language::named("Python 3.11.2").read(&frames);
        assert_eq!(stack.activity(), Activity::Elsewhere);
        assert_eq!(stack.call_site().unwrap(), "mail.Mailer.send:12");
    }
}

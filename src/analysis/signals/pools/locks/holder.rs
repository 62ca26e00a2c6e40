//! What the holder of a lock is doing.

use schemars::JsonSchema;
use serde::Serialize;

use super::UnitKey;
use crate::evidence::process::ThreadGroup;
use crate::runtime::stack::{Activity, Author, Frame, Language};

const FRAMES_SHOWN: usize = 5;

#[derive(Clone, Default, Serialize, JsonSchema)]
pub struct Holder {
    /// Its thread; none if that has ended, or is not known.
    pub name: Option<String>,
    /// Its process, if that is another than the waiters'.
    pub process: Option<String>,
    pub state: HolderState,
    /// The same in words, such as `has ended`.
    pub doing: String,
    /// Where it is in the application's own code.
    pub call_site: Option<String>,
    /// The top of its stack, innermost first.
    pub stack: Vec<String>,
    #[serde(skip)]
    pub frames: Vec<String>,
    /// The threads that may hold it, where the hold cannot end unless they go on.
    #[serde(skip)]
    pub candidates: Vec<UnitKey>,
    /// The hold and the waits were seen at one time, as a proof needs.
    #[serde(skip)]
    pub is_simultaneous: bool,
    /// The library for one of whose locks it waits.
    #[serde(skip)]
    awaited_library: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum HolderState {
    #[default]
    #[strum(to_string = "is not in view")]
    Unknown,
    #[strum(to_string = "has ended")]
    Ended,
    /// It is back in its thread pool, with no task.
    #[strum(to_string = "is idle")]
    Idle,
    #[strum(to_string = "waits for another lock")]
    AtLock,
    #[strum(to_string = "waits for a pooled connection")]
    AtPool,
    #[strum(to_string = "waits for Redis")]
    InCall,
    /// It is in a blocking read or a subscription.
    #[strum(to_string = "awaits messages")]
    Listening,
    #[strum(to_string = "is in other code")]
    Elsewhere,
}

impl Holder {
    pub fn ended() -> Self {
        Self::in_state(None, HolderState::Ended)
    }

    pub fn of_unknown_stack(name: Option<String>) -> Self {
        Self::in_state(name, HolderState::Unknown)
    }

    fn in_state(name: Option<String>, state: HolderState) -> Self {
        Self { name, state, doing: state.to_string(), ..Self::default() }
    }

    /// `thread` is a group with its state and its stack.
    pub fn of(name: &str, thread: &ThreadGroup, language: Language) -> Self {
        let stack = language.read(&thread.frames);
        let lock_wait = stack.lock_wait(&thread.state);
        let state = match stack.activity() {
            _ if thread.frames.is_empty() => HolderState::Unknown,
            _ if stack.is_idle() => HolderState::Idle,
            _ if lock_wait.is_some() => HolderState::AtLock,
            Activity::Waiting { .. } => HolderState::AtPool,
            Activity::Listening { .. } => HolderState::Listening,
            _ if stack.client_call().is_some() => HolderState::InCall,
            _ => HolderState::Elsewhere,
        };
        Self {
            call_site: stack.call_site(),
            stack: top_of(&stack.frames),
            frames: thread.frames.clone(),
            awaited_library: lock_wait.and_then(|wait| wait.library),
            ..Self::in_state(Some(name.to_owned()), state)
        }
    }

    pub fn is_asking_for(&self, library: Option<&str>) -> bool {
        library.is_some() && self.awaited_library == library
    }
}

/// From the call that the application made, since what is inside that says little.
fn top_of(frames: &[Frame]) -> Vec<String> {
    let own = frames.iter().position(|frame| frame.author == Author::Application);
    let start = own.map_or(frames.len().saturating_sub(FRAMES_SHOWN), |own| own.saturating_sub(1));
    frames[start..].iter().take(FRAMES_SHOWN).map(Frame::short).collect()
}

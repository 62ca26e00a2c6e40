//! The first lines of a thread as JConsole's Threads tab and `jstack -F` write them.

use super::StackedThread;

/// `Name: http-1`, which is a thread's only if [`state_below`] follows.
pub fn name_in(line: &str) -> Option<&str> {
    line.strip_prefix("Name: ")
}

/// `State: BLOCKED on java.lang.Object@1a2b owned by: main`
pub fn state_below(name: &str, line: &str, states: &[&str]) -> Option<StackedThread> {
    let rest = line.strip_prefix("State: ")?;
    let (rest, owner) =
        rest.split_once(" owned by: ").map_or((rest, None), |it| (it.0, Some(it.1)));
    let (state, lock) = rest.split_once(" on ").map_or((rest, None), |it| (it.0, Some(it.1)));
    states.contains(&state).then(|| StackedThread {
        name: name.to_owned(),
        state: state.to_owned(),
        waiting_on: lock.map(str::to_owned),
        awaited_owner: owner.map(str::to_owned),
        ..StackedThread::default()
    })
}

/// The id in `Thread 4243: (state = BLOCKED)`. That state is the VM's, and says nothing of locks.
pub fn forced_thread(line: &str) -> Option<&str> {
    Some(line.strip_prefix("Thread ")?.split_once(": (state = ")?.0)
}

/// `- shop.Cache.get(java.lang.String) @bci=4, line=20 (Compiled frame)`
pub fn forced_frame(line: &str) -> Option<String> {
    let (call, place) = line.strip_prefix("- ")?.split_once(") @bci=")?;
    let method = call.split_once('(')?.0;
    let number = place.split_once("line=").and_then(|(_, rest)| rest.split([' ', ',']).next());
    let class = method.rsplit('.').nth(1)?.split('$').next()?;
    Some(match number {
        Some(number) => format!("{method}({class}.java:{number})"),
        None => format!("{method}(Native Method)"),
    })
}

//! What the text of a dump says of locks.

use crate::evidence::process::LockOwner;

/// The part that begins with `Found one Java-level deadlock`.
#[derive(Default)]
pub struct DeadlockAccount {
    /// The lock that the last such line named, whose owner comes next.
    lock: Option<String>,
    /// The owners, where no dump came before to which they could be added.
    pub owners: Vec<LockOwner>,
    /// No dump came before, so its own stacks are read.
    pub is_alone: bool,
}

impl DeadlockAccount {
    pub fn owner_named_by(&mut self, line: &str) -> Option<LockOwner> {
        let monitor = line
            .strip_prefix("waiting to lock monitor ")
            .and_then(|it| it.split("(object ").nth(1));
        if let Some(rest) = monitor.or(line.strip_prefix("waiting for ownable synchronizer ")) {
            self.lock = rest.split(',').next().map(str::to_owned);
        }
        let thread = line.strip_prefix("which is held by ")?.trim_matches('"').to_owned();
        Some(LockOwner { id: self.lock.take()?, thread })
    }
}

pub fn add_owner(owners: &mut Vec<LockOwner>, owner: LockOwner) {
    owners.retain(|known| known.id != owner.id);
    owners.push(owner);
}

/// The lock in `parking to wait for <0x7f2c> (a Class)` or `waiting on Class@7f2c`.
pub fn awaited_lock(note: &str) -> Option<String> {
    let waits = ["parking to wait for", "waiting on", "waiting to lock", "blocked on"];
    let lock = waits.iter().find_map(|wait| note.trim_start().strip_prefix(wait))?;
    let lock = lock.split_whitespace().next()?.trim_matches(['<', '>']);
    // HotSpot writes `<no object reference available>` for a compiled frame.
    (lock != "no").then(|| lock.to_owned())
}

/// The lock in `locked <0x7f2c> (a Class)`, or in the list of ownable synchronizers.
pub fn held_lock(note: &str) -> Option<String> {
    let lock = note.strip_prefix("locked ").or(note.starts_with('<').then_some(note))?;
    Some(lock.split_whitespace().next()?.trim_matches(['<', '>']).to_owned())
}

/// The thread in `on Class@7f2c owned by "main" Id=1`, which JConsole writes without quotes.
pub fn owner_in(text: &str) -> Option<String> {
    let (_, rest) = text.split_once("owned by ")?;
    let name = match rest.strip_prefix('"') {
        Some(quoted) => quoted.split_once('"'),
        None => rest.rsplit_once(" Id=").or_else(|| rest.rsplit_once(" id=")),
    };
    Some(name?.0.to_owned())
}

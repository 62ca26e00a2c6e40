//! Dumps as text, read a line at a time so that one can be found in the middle of a long log.

use std::collections::HashSet;
use std::mem::take;
use std::sync::LazyLock;

use regex::Regex;

use super::locks::{DeadlockAccount, add_owner, awaited_lock, held_lock, owner_in};
use super::other_tools;
use super::{
    Dump, LIFELONG_THREAD, Origin, StackedThread, dump_of, implied_state, name_or_id, plain_frame,
    serves_virtual_threads,
};

/// A thread's first line, from HotSpot, `ThreadInfo` and Arthas, JConsole, VisualVM and the
/// actuator, and `Thread.dump_to_file`. Word processors and chats curl the quotes.
static THREAD: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?x)
        ^["“](?<name>.*)["”]\ +(?:\#|(?:daemon\ )?(?:prio=\d+\ )?[Ii]d=|-\ Thread\ t@|(?:daemon\ )?prio=\d+\ tid=)
            (?<id>[0-9a-fx]+)(?<rest>.*)
      | ^\#(?<listed_id>\d+)\ ["“](?<listed_name>.*)["”](?<listed_rest>[^"”]*)$"#;
    Regex::new(pattern).expect("the pattern is valid")
});

const STATES: [&str; 6] = ["NEW", "RUNNABLE", "BLOCKED", "WAITING", "TIMED_WAITING", "TERMINATED"];
const HEADINGS: [&str; 4] =
    ["Locked ownable synchronizers", "Locked synchronizers", "Total blocked: ", "Stack trace:"];

#[derive(Default)]
pub struct TextReader {
    dumps: Vec<Dump>,
    /// What the lines just before a dump say of it.
    preamble: Origin,
    current: Option<Unfinished>,
    deadlock: DeadlockAccount,
    /// The line before gave a name, as JConsole does above a thread's state.
    name_above: Option<String>,
}

#[derive(Default)]
struct Unfinished {
    origin: Origin,
    threads: Vec<StackedThread>,
    ids: HashSet<String>,
    uptime_ms: Option<u64>,
    /// HotSpot marks where its dumps start and end, so that a missing part can be noticed.
    from_hotspot: bool,
    has_start: bool,
    /// Frames belong to the last of `threads`.
    in_stack: bool,
    after_blank: bool,
    /// The last line of the dump stops in the middle.
    ragged: bool,
}

impl TextReader {
    /// Says whether the line was part of a dump.
    pub fn take(&mut self, line: &str) -> bool {
        let line = line.trim();
        if let Some(runtime) = line.strip_prefix("Full thread dump ") {
            self.close(false);
            let version = runtime.split(['(', ' ']).find(|word| looks_like_version(word));
            self.preamble.java_version = version.map(str::to_owned);
            let origin = take(&mut self.preamble);
            self.current = Some(Unfinished {
                origin,
                from_hotspot: true,
                has_start: true,
                ..Unfinished::default()
            });
            return true;
        }
        if line.starts_with("JNI global ref") {
            self.close(true);
            return true;
        }
        if line.starts_with(['"', '“', '#']) && self.start_thread(line) {
            return true;
        }
        if self.start_other_tools_thread(line) {
            return true;
        }
        if self.current.as_mut().is_some_and(|dump| dump.in_stack && dump.extend_stack(line)) {
            return true;
        }
        if self.take_deadlock_line(line) {
            return true;
        }
        self.note_preamble(line);
        self.current.is_some() && is_about_the_vm(line)
    }

    /// How many dumps have begun.
    pub fn begun(&self) -> usize {
        self.dumps.len() + usize::from(self.current.is_some())
    }

    pub fn finish(mut self) -> Vec<Dump> {
        self.close(false);
        self.dumps
    }

    /// The JVM's account of a deadlock follows the dump. It names the owner of a `ReentrantLock`,
    /// which the dump may not, and it is often all that somebody pastes.
    fn take_deadlock_line(&mut self, line: &str) -> bool {
        if let Some(owner) = self.deadlock.owner_named_by(line) {
            match self.dumps.last_mut() {
                Some(dump) => add_owner(&mut dump.threads.owners, owner),
                None => self.deadlock.owners.push(owner),
            }
            return true;
        }
        if line.contains("Java stack information for the threads listed above") {
            self.deadlock.is_alone = self.dumps.is_empty();
            return true;
        }
        let name = line.strip_prefix('"').and_then(|rest| rest.strip_suffix("\":"));
        let Some(name) = name.filter(|_| self.deadlock.is_alone) else { return false };
        let dump = self.current.get_or_insert_default();
        dump.threads.push(StackedThread { name: name.to_owned(), ..StackedThread::default() });
        dump.in_stack = true;
        dump.after_blank = false;
        true
    }

    fn note_preamble(&mut self, line: &str) {
        // Longer lines are a log's, and there can be millions of them.
        if line.len() > 40 {
            self.preamble = Origin::default();
        } else if let Ok(pid) = line.trim_end_matches(':').parse() {
            self.preamble.pid = Some(pid);
        } else if looks_like_version(line) {
            self.preamble.java_version = Some(line.to_owned());
        }
    }

    fn start_thread(&mut self, line: &str) -> bool {
        let Some(found) = THREAD.captures(line) else { return false };
        let part = |quoted: &str, listed: &str| {
            found.name(quoted).or(found.name(listed)).map_or("", |part| part.as_str())
        };
        let (id, rest) = (part("id", "listed_id"), part("rest", "listed_rest"));
        let name = name_or_id(part("name", "listed_name"), id);
        let dump = self.dump_for(id);
        let words = || rest.split_whitespace();
        if name == LIFELONG_THREAD {
            let address = words().find_map(|word| word.strip_prefix("tid=0x"));
            dump.origin.fingerprint = address.and_then(|hex| u64::from_str_radix(hex, 16).ok());
            dump.uptime_ms = figure(rest, "elapsed=", "s").map(|seconds| (seconds * 1000.0) as u64);
        }
        let mut states = words().map(|word| word.trim_start_matches("state="));
        let state = states.find(|word| STATES.contains(word)).unwrap_or_default().to_owned();
        let lock = words().skip_while(|word| *word != "on").nth(1).filter(|it| it.contains('@'));
        let waiting_on = lock.map(|lock| lock.trim_start_matches("lock=").to_owned());
        // JConsole copies HotSpot's first line, and not its last.
        let is_jconsoles = rest.trim_start().starts_with("in ") && !state.is_empty();
        dump.threads.push(StackedThread {
            name,
            state,
            waiting_on,
            awaited_owner: owner_in(rest),
            cpu_ms: figure(rest, "cpu=", "ms"),
            ..StackedThread::default()
        });
        dump.from_hotspot = !is_jconsoles && (dump.from_hotspot || rest.contains(" nid="));
        true
    }

    fn start_other_tools_thread(&mut self, line: &str) -> bool {
        let named = self.name_above.take();
        self.name_above = other_tools::name_in(line).map(str::to_owned);
        let forced = |id| StackedThread { name: name_or_id("", id), ..StackedThread::default() };
        let thread = (named.and_then(|name| other_tools::state_below(&name, line, &STATES)))
            .or_else(|| other_tools::forced_thread(line).map(forced));
        let Some(thread) = thread else {
            return self.name_above.is_some() && self.current.is_some();
        };
        self.dump_for(&thread.name).threads.push(thread);
        true
    }

    /// The dump in which the thread with this id begins.
    fn dump_for(&mut self, id: &str) -> &mut Unfinished {
        // Where nothing marks the start of a dump, a thread seen twice does.
        if self.current.as_ref().is_some_and(|dump| dump.ids.contains(id)) {
            self.close(false);
        }
        let dump = self.current.get_or_insert_with(|| Unfinished {
            origin: take(&mut self.preamble),
            ..Unfinished::default()
        });
        dump.ids.insert(id.to_owned());
        dump.in_stack = true;
        dump.after_blank = false;
        dump.ragged = false;
        dump
    }

    fn close(&mut self, has_end: bool) {
        let Some(mut dump) = self.current.take().filter(|dump| !dump.threads.is_empty()) else {
            return;
        };
        for thread in dump.threads.iter_mut().filter(|thread| thread.state.is_empty()) {
            thread.state = implied_state(&thread.frames).to_owned();
        }
        let is_whole = dump.has_start
            && has_end
            && !dump.threads.iter().any(|it| serves_virtual_threads(&it.name));
        // Arthas is usually asked for only a few threads.
        let is_selection = !dump.threads.iter().any(|thread| thread.name == LIFELONG_THREAD);
        let truncated = if dump.from_hotspot { !is_whole } else { dump.ragged || is_selection };
        let mut threads = dump_of(dump.threads, truncated);
        threads.uptime_ms = dump.uptime_ms;
        for owner in take(&mut self.deadlock).owners {
            add_owner(&mut threads.owners, owner);
        }
        self.dumps.push(Dump { threads, origin: dump.origin });
    }
}

impl Unfinished {
    fn extend_stack(&mut self, line: &str) -> bool {
        let Some(thread) = self.threads.last_mut() else { return false };
        if line.is_empty() {
            self.after_blank = true;
            return true;
        }
        if let Some(state) = line.strip_prefix("java.lang.Thread.State:") {
            let state = state.split_whitespace().find(|word| STATES.contains(word));
            thread.state = state.unwrap_or_default().to_owned();
        } else if let Some(frame) = other_tools::forced_frame(line) {
            thread.frames.push(frame);
        } else if line.starts_with("owned by ") {
            thread.awaited_owner = owner_in(line);
        } else if let Some(frame) = plain_frame(line.strip_prefix("at ").unwrap_or(line)) {
            thread.frames.push(frame);
        } else if let Some(note) = line.strip_prefix("- ") {
            thread.waiting_on = thread.waiting_on.take().or_else(|| awaited_lock(note));
            thread.awaited_owner = thread.awaited_owner.take().or_else(|| owner_in(note));
            if thread.state.is_empty() && note.starts_with("waiting to lock") {
                thread.state = "BLOCKED".to_owned();
            }
            thread.holds.extend(held_lock(note));
        } else if HEADINGS.iter().any(|heading| line.starts_with(heading)) {
            // What it heads follows.
        } else if line.starts_with("Mounted virtual thread") {
            // The frames so far were those of the thread that carries it.
            thread.frames.clear();
        } else {
            // A log's line may fall in the middle of a stack, but an exception brings its own.
            self.ragged |= line.starts_with("at ");
            self.in_stack = !(self.after_blank || line.contains("Exception"));
            return false;
        }
        self.after_blank = false;
        true
    }
}

/// What HotSpot writes of its own threads and lists. It is part of a dump, and tells nothing.
fn is_about_the_vm(line: &str) -> bool {
    let starts =
        ["Threads class SMR", "_java_thread_list=", "0x0", "Compiling: ", "No compile task"];
    starts.iter().any(|start| line.starts_with(start))
        || (line.starts_with('"') && line.contains(" tid=0x"))
}

/// The number in `cpu=12.50ms`. HotSpot writes it with the locale's decimal mark.
fn figure(text: &str, name: &str, unit: &str) -> Option<f64> {
    let word = text.split_whitespace().find_map(|word| word.strip_prefix(name))?;
    let number: f64 = word.strip_suffix(unit)?.replace(',', ".").parse().ok()?;
    number.is_finite().then_some(number)
}

/// `17.0.9+9`, `25+36-LTS`, or HotSpot's own `25.392-b08` on Java 8.
fn looks_like_version(word: &str) -> bool {
    word.starts_with(|first: char| first.is_ascii_digit())
        && (word.contains('+') || word.contains("-b"))
}

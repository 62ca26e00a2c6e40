//! Python's stacks as text: from `py-spy dump`, and from the standard library's faulthandler.

mod calls;

use std::collections::{BTreeMap, HashSet};

use calls::Call;

use super::NAME;
use crate::evidence::process::{Identity, ThreadDump, ThreadGroup};
use crate::runtime::dumps::{DumpedProcess, StackDump, TextDumpReader};

/// A program goes on logging while it prints a dump, so a few other lines do not end one.
const MOST_OTHER_LINES: usize = 20;
const MOST_THREADS: usize = 50_000;
const MOST_FRAMES: usize = 400;
const INNERMOST_FIRST: &str = " (most recent call first):";

const IS_PARTIAL: &str = "the dump is cut short, or has only some of the threads";
const LACKS_TASKS: &str = "it shows threads, and not the tasks or greenlets that wait on them; \
    `rediag check --pid PID --allow memory` reads those";

#[derive(Default)]
pub struct PythonDumps {
    dumps: Vec<Dump>,
    /// From py-spy's two lines above a dump.
    preamble: Identity,
    /// More lines may belong to the last dump.
    is_open: bool,
    other_lines: usize,
    /// py-spy is listing a frame's variables.
    in_variables: bool,
}

#[derive(Default)]
struct Dump {
    identity: Identity,
    threads: Vec<(String, Vec<Call>)>,
    ids: HashSet<String>,
    /// faulthandler stops at 100 threads, and at 100 frames.
    has_omissions: bool,
}

impl TextDumpReader for PythonDumps {
    fn take(&mut self, line: &str) -> bool {
        let is_taken = self.take_heading(line) || self.is_open && self.take_frame(line);
        self.other_lines = if is_taken { 0 } else { self.other_lines + 1 };
        self.is_open &= self.other_lines <= MOST_OTHER_LINES && !line.starts_with("Traceback (");
        is_taken
    }

    fn begun(&self) -> usize {
        self.dumps.len()
    }

    fn finish(self: Box<Self>) -> Vec<StackDump> {
        let has_frames = |dump: &Dump| dump.threads.iter().any(|(_, calls)| !calls.is_empty());
        self.dumps.into_iter().filter(has_frames).map(Dump::described).collect()
    }
}

impl PythonDumps {
    fn take_heading(&mut self, line: &str) -> bool {
        if !line.starts_with(['T', 'C', 'S', 'P']) {
            return false;
        }
        if let Some((pid, _)) = line.strip_prefix("Process ").and_then(|it| it.split_once(": ")) {
            // The rest is its command line, which may hold a password. Any log may say this too.
            self.preamble.pid = pid.parse().ok();
            self.is_open = false;
            return false;
        }
        if let Some(rest) = line.strip_prefix("Python v").filter(|_| self.preamble.pid.is_some()) {
            let version = rest.split(' ').next().unwrap_or_default();
            self.preamble.runtime = Some(format!("{NAME} {version}"));
            return true;
        }
        if line.starts_with("Timeout (") && line.ends_with(")!") {
            self.is_open = false;
            return true;
        }
        let Some((id, name)) = thread_in(line) else { return false };
        if !(self.is_open && self.dumps.last().is_some_and(|dump| !dump.ids.contains(id))) {
            let mut identity = std::mem::take(&mut self.preamble);
            identity.pid = identity.pid.filter(|_| identity.runtime.is_some());
            self.dumps.push(Dump { identity, ..Dump::default() });
        }
        (self.is_open, self.in_variables) = (true, false);
        if let Some(dump) = self.dumps.last_mut() {
            dump.has_omissions |= dump.threads.len() == MOST_THREADS;
            dump.threads.truncate(MOST_THREADS - 1);
            dump.threads
                .push((name.map_or_else(|| format!("thread {id}"), str::to_owned), Vec::new()));
            dump.ids.insert(id.to_owned());
        }
        true
    }

    fn take_frame(&mut self, line: &str) -> bool {
        let Some(dump) = self.dumps.last_mut() else { return false };
        if let Some(call) = Call::of_faulthandler(line).or_else(|| Call::of_py_spy(line)) {
            let calls = dump.threads.last_mut().map(|(_, calls)| calls);
            if let Some(calls) = calls.filter(|calls| call.is_python() && calls.len() < MOST_FRAMES)
            {
                calls.push(call);
            }
            self.in_variables = false;
            return true;
        }
        dump.has_omissions |= line == "...";
        self.in_variables |= matches!(line, "Arguments:" | "Locals:");
        let name = line.split_once(": ").map(|(name, _)| name);
        matches!(
            line,
            "" | "..." | "Arguments:" | "Locals:" | "<no Python frame>" | "Garbage-collecting"
        ) || self.in_variables && name.is_some_and(|name| !name.contains(' '))
    }
}

/// The thread's id and its name, in `Thread 12 (idle): "web-1"` or
/// `Current thread 0x7f [web-1] (most recent call first):`.
fn thread_in(line: &str) -> Option<(&str, Option<&str>)> {
    if line.strip_prefix("Stack") == Some(INNERMOST_FIRST) {
        return Some(("0", None));
    }
    let rest = line.strip_prefix("Thread ").or_else(|| line.strip_prefix("Current thread "))?;
    let (id, after) = rest.split_at(rest.find(' ')?);
    if let Some(name) = after.strip_suffix(INNERMOST_FIRST) {
        return Some((id, name.strip_prefix(" [").and_then(|name| name.strip_suffix(']'))));
    }
    let (state, name) = after.strip_prefix(" (")?.split_once(')')?;
    let name = name.strip_prefix(": \"").and_then(|name| name.strip_suffix('"'));
    matches!(state, "idle" | "active" | "active+gil" | "gil").then_some((id, name))
}

impl Dump {
    fn described(self) -> StackDump {
        let outermost = |(_, calls): &(String, Vec<Call>)| calls.last().cloned();
        let has_main =
            self.threads.iter().filter_map(outermost).any(|call| call.starts_a_program());
        let ends_whole =
            self.threads.last().and_then(outermost).is_some_and(|it| it.starts_a_thread());
        let mut has_tasks = false;
        let mut names = BTreeMap::<_, Vec<String>>::new();
        for (name, calls) in self.threads {
            has_tasks |= calls.iter().any(Call::runs_tasks);
            names.entry(calls::state_and_frames(calls)).or_default().push(name);
        }
        let groups = names.into_iter().map(|((state, frames), threads)| ThreadGroup {
            threads,
            state: state.to_owned(),
            frames,
            waiting_on: None,
        });
        let is_partial = self.has_omissions || !has_main || !ends_whole;
        let problem = is_partial.then_some(IS_PARTIAL).or(has_tasks.then_some(LACKS_TASKS));
        let threads = ThreadDump {
            groups: groups.collect(),
            truncated: problem.is_some(),
            ..ThreadDump::default()
        };
        let runtime = self.identity.runtime.clone().or(Some(NAME.to_owned()));
        let identity = Identity { name: "python".to_owned(), runtime, ..self.identity };
        let of = DumpedProcess {
            identity,
            is_named: false,
            fingerprint: None,
            landmarks: HashSet::new(),
            threads,
        };
        StackDump { of, written_time: None, problem: problem.map(str::to_owned) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::stack::{Activity, Language};

    /// From before Python 3.11, whose frames do not name their classes.
    const PY_SPY: &str = r#"Process 7: python app.py --password secret
Python v3.9.2 (/usr/bin/python3.9)

Thread 8 (idle): "web-1"
    wait (threading.py:312)
        Arguments:
            key: "secret (a.py:1)"
            args: ("secret", <module a.py>)
            more: (<secret at 0x7f>)
    get (queue.py:171)
    get_connection (redis/connection.py:1300)
    execute_command (redis/client.py:898)
    get (redis/commands/core.py:1728)
    load (shop/cart.py:12)
    _bootstrap (threading.py:912)
Thread 7 (active): "MainThread"
    recv (libc.so.6)
    read_response (redis/connection.py:800)
    parse_response (redis/client.py:1500)
    listen (redis/client.py:1600)
    <module> (app.py:3)
"#;

    fn read(text: &str) -> Vec<StackDump> {
        let mut reader = Box::<PythonDumps>::default();
        for line in text.lines() {
            reader.take(line.trim());
        }
        reader.finish()
    }

    #[test]
    fn bare_names_and_short_paths_still_say_what_each_thread_does() {
        let [dump] = &read(PY_SPY)[..] else { panic!("one dump") };
        assert_eq!((dump.of.identity.pid, &dump.problem), (Some(7), &None));
        let stack =
            |name| Language::named(NAME).read(&dump.of.threads.group_of(name).unwrap().frames);
        assert_eq!(stack("web-1").activity(), Activity::Waiting { has_limit: true });
        assert_eq!(stack("web-1").call_site().unwrap(), "cart.load:12");
        assert_eq!(stack("MainThread").activity(), Activity::Listening { is_subscribed: true });
        assert!(!format!("{:?}{:?}", dump.of.threads, dump.of.identity).contains("secret"));
    }

    #[test]
    fn a_dump_that_stops_inside_a_stack_is_partial() {
        let cut = &PY_SPY[..PY_SPY.find("    listen").unwrap()];
        let dumps = read(&[cut, PY_SPY].concat());
        assert_eq!(
            dumps.iter().map(|it| it.of.threads.truncated).collect::<Vec<_>>(),
            [true, false]
        );
    }
}

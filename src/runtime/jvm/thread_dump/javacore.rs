//! OpenJ9's javacore, in which each line begins with a tag that says what it is.

use std::collections::HashSet;

use super::{Dump, Origin, StackedThread, dump_of, implied_state, plain_frame};

#[derive(Default)]
pub struct JavacoreReader {
    dumps: Vec<Dump>,
    current: Option<Unfinished>,
}

#[derive(Default)]
struct Unfinished {
    origin: Origin,
    threads: Vec<StackedThread>,
    addresses: HashSet<String>,
    /// The lines that follow are about the last of `threads`.
    in_thread: bool,
    written_ns: Option<u64>,
    has_first_thread: bool,
    has_last_thread: bool,
}

impl JavacoreReader {
    /// Says whether the line was part of a javacore.
    pub fn take(&mut self, line: &str) -> bool {
        let is_tagged = matches!(line.as_bytes(), [b'0'..=b'9', b'A'..=b'Z', b'A'..=b'Z', ..]);
        if !is_tagged {
            return self.current.is_some() && line.starts_with("NULL");
        }
        let (tag, rest) = line.split_once([' ', '\t']).unwrap_or((line, ""));
        let rest = rest.trim_start();
        if tag == "0SECTION" && rest.starts_with("TITLE") {
            self.close();
        }
        if matches!(tag, "0SECTION" | "1TISIGINFO" | "1XMTHDINFO" | "3XMTHREADINFO") {
            self.current.get_or_insert_default();
        }
        self.current.as_mut().map(|dump| dump.take(tag, rest)).is_some()
    }

    pub fn begun(&self) -> usize {
        self.dumps.len() + usize::from(self.current.is_some())
    }

    pub fn finish(mut self) -> Vec<Dump> {
        self.close();
        self.dumps
    }

    fn close(&mut self) {
        let Some(mut dump) = self.current.take().filter(|dump| !dump.threads.is_empty()) else {
            return;
        };
        for thread in dump.threads.iter_mut().filter(|thread| thread.state.is_empty()) {
            thread.state = implied_state(&thread.frames).to_owned();
        }
        let mut threads = dump_of(dump.threads, !(dump.has_first_thread && dump.has_last_thread));
        let times = dump.written_ns.zip(dump.origin.fingerprint);
        threads.uptime_ms =
            times.and_then(|(now, start)| Some(now.checked_sub(start)? / 1_000_000));
        self.dumps.push(Dump { threads, origin: dump.origin });
    }
}

impl Unfinished {
    fn take(&mut self, tag: &str, rest: &str) {
        match tag {
            "1TIDATETIMEUTC" => self.origin.time = time_in(rest).map(|time| time + "Z"),
            "1TIDATETIME" if self.origin.time.is_none() => self.origin.time = time_in(rest),
            "1TINANOTIME" => self.written_ns = first_number(rest),
            // No other run of the JVM began in the same nanosecond.
            "1CISTARTNANO" => self.origin.fingerprint = first_number(rest),
            "1CIPROCESSID" => self.origin.pid = first_number(rest),
            "1CIJAVAVERSION" => {
                self.origin.java_version = rest.split(' ').nth(1).map(str::to_owned)
            }
            "1XMTHDINFO" => self.has_first_thread = true,
            "0SECTION" | "1XMTHDSUMMARY" => self.has_last_thread |= !self.threads.is_empty(),
            "3XMTHREADINFO" => self.in_thread = self.start_thread(rest).is_some(),
            _ => {
                if let Some(thread) = self.threads.last_mut().filter(|_| self.in_thread) {
                    describe(thread, tag, rest);
                }
            }
        }
    }

    /// `"main" J9VMThread:0x1A2B300, omrthread_t:0x7F0, java/lang/Thread:0xE0, state:P, prio=5`
    fn start_thread(&mut self, heading: &str) -> Option<()> {
        let (name, details) = heading.strip_prefix('"')?.rsplit_once('"')?;
        // The thread that asked for the dump may be listed twice.
        let address = details.split(',').next()?;
        self.addresses.insert(format!("{name}{address}")).then_some(())?;
        let state = match details.split_once("state:")?.1.split(',').next()? {
            "B" | "MW" => "BLOCKED",
            "R" => "RUNNABLE",
            // Only its frames tell whether a wait has a limit.
            _ => "",
        };
        let (name, state) = (name.to_owned(), state.to_owned());
        self.threads.push(StackedThread { name, state, ..StackedThread::default() });
        Some(())
    }
}

fn describe(thread: &mut StackedThread, tag: &str, rest: &str) {
    match tag {
        "4XESTACKTRACE" => thread.frames.extend(frame_in(rest)),
        "5XESTACKTRACE" => thread.holds.extend(address_in(rest)),
        // `Blocked on: shop/Cart@0xE00A2C48 Owned by: "main" (J9VMThread:0x1A2B300)`
        "3XMTHREADBLOCK" => {
            let (lock, owner) = rest.split_once(" Owned by: ").unwrap_or((rest, ""));
            let owner = owner.strip_prefix('"').and_then(|owner| owner.split_once('"'));
            thread.waiting_on = address_in(lock);
            thread.awaited_owner = owner.map(|(name, _)| name.to_owned());
        }
        "3XMCPUTIME" => thread.cpu_ms = first_number(rest).map(|seconds: f64| seconds * 1000.0),
        _ => {}
    }
}

/// `at shop/Cache.get(Cache.java:20(Compiled Code))`
fn frame_in(text: &str) -> Option<String> {
    let (method, place) = text.strip_prefix("at ")?.split_once('(')?;
    let place = place.split(['(', ')']).next()?;
    // The slash in a hidden class, as in `Cache$$Lambda/0x1c8.run`, stays.
    let method = method.replace('/', ".").replace(".0", "/0");
    plain_frame(&format!("{method}({place})"))
}

fn address_in(text: &str) -> Option<String> {
    Some(text.split_once('@')?.1.split([' ', ',', ')']).next()?.to_owned())
}

/// `Date: 2026/03/04 at 09:15:02:114`
fn time_in(text: &str) -> Option<String> {
    let (date, clock) = text.strip_prefix("Date:")?.trim_start().split_once(" at ")?;
    Some(format!("{date} {}.{}", clock.get(..8)?, clock.get(9..12).unwrap_or("0")))
}

fn first_number<T: std::str::FromStr>(text: &str) -> Option<T> {
    let is_figure = |word: &&str| word.starts_with(|first: char| first.is_ascii_digit());
    text.split(' ').find(is_figure)?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    const JAVACORE: &str = r#"0SECTION       TITLE subcomponent dump routine
1TIDATETIMEUTC Date: 2026/03/01 at 03:12:40:250 (UTC)
1TIDATETIME    Date: 2026/03/01 at 04:12:40:250
1TINANOTIME    System nanotime: 9000000000
1CISTARTNANO   JVM start nanotime: 2000000000
1CIPROCESSID   Process ID: 4242 (0x1092)
2CIENVVAR      PASSWORD=secret
NULL
1XMTHDINFO     Thread Details
3XMTHREADINFO      "rpc-1" J9VMThread:0x01, omrthread_t:0x7F, java/lang/Thread:0xE1, state:P, prio=5
3XMCPUTIME               CPU usage total: 0.250000000 secs, current category="Application"
3XMTHREADBLOCK     Parked on: java/util/concurrent/locks/ReentrantLock$NonfairSync@0xF1 Owned by: "rpc-2" (J9VMThread:0x02)
4XESTACKTRACE                at jdk/internal/misc/Unsafe.park(Native Method)
4XESTACKTRACE                at java/util/concurrent/locks/LockSupport.park(LockSupport.java:211(Compiled Code))
4XESTACKTRACE                at shop/Cart$$Lambda$7/0x0008.run(Bytecode PC:4)
3XMTHREADINFO      Anonymous native thread
4XENATIVESTACK               (0x00007F [libj9prt29.so+0x5c])
1XMTHDSUMMARY  Threads CPU Usage Summary"#;

    fn read(text: &str) -> Vec<Dump> {
        let mut reader = JavacoreReader::default();
        assert!(text.lines().all(|line| reader.take(line)));
        reader.finish()
    }

    #[test]
    fn a_javacore_gives_what_hotspots_dump_would() {
        let [Dump { threads, origin }] = &read(JAVACORE)[..] else { panic!("one dump") };
        assert_eq!(
            (origin.pid, origin.time.as_deref()),
            (Some(4242), Some("2026/03/01 03:12:40.250Z"))
        );
        assert_eq!(
            (threads.truncated, threads.uptime_ms, threads.cpu[0].ms),
            (false, Some(7000), 250.0)
        );
        let [group] = &threads.groups[..] else { panic!("one thread") };
        assert_eq!((&*group.state, group.waiting_on.as_deref()), ("WAITING", Some("0xF1")));
        assert_eq!(threads.owners[0].thread, "rpc-2");
        let frames = [
            "java.util.concurrent.locks.LockSupport.park(LockSupport.java:211)",
            "shop.Cart$$Lambda$7/0x0008.run(Bytecode PC:4)",
        ];
        assert_eq!(group.frames[1..], frames);
    }

    #[test]
    fn one_that_stops_among_its_threads_is_truncated() {
        let cut = &JAVACORE[..JAVACORE.find("1XMTHDSUMMARY").unwrap()];
        let dumps = read(&[cut, JAVACORE].concat());
        assert_eq!(dumps.iter().map(|it| it.threads.truncated).collect::<Vec<_>>(), [true, false]);
    }
}

//! The targets that are processes: a real application is stopped, and words of its memory are
//! changed for each attempt and then put back.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::process::Command;

use rediag::internals::parsers;
use rustix::process::Signal;

use crate::apps::{self, App};
use crate::servers::Server;
use crate::{Attempt, mutate};

const PAGE: usize = 4096;

struct Subject {
    app: App,
    memory: File,
    /// Those that are in use, by their address.
    pages: Vec<(u64, Vec<u8>)>,
}

pub fn python() -> Attempt {
    let server = Server::start(&[]).unwrap();
    let scenes =
        [("threaded.py", "deadlock"), ("threaded.py", "kept-lock"), ("tasks.py", "deadlock")];
    target(scenes.map(|(script, scene)| apps::python_script(script, scene, &server.address())))
}

pub fn go() -> Attempt {
    let (server, folder) = (Server::start(&[]).unwrap(), tempfile::tempdir().unwrap());
    let start = |library| apps::go_pools("nested", &server.address(), library, folder.path());
    target(["go-redis-8", "go-redis-9", "redigo"].map(start))
}

/// Memory cannot be kept, so the file only says how much of which process was changed.
fn target(commands: [Command; 3]) -> Attempt {
    let subjects = commands.map(Subject::start);
    Box::new(move |file| {
        let subject = fastrand::choice(&subjects).unwrap();
        let (pages, words) = (subject.pages.len() >> fastrand::u8(..8), 1 << fastrand::u8(..4));
        fs::write(file, format!("{words} words in {pages} pages of {}", subject.app.pid()))
            .unwrap();
        let _damage = subject.damage(pages, words);
        parsers::process(subject.app.child.id())
    })
}

/// Mended when it is dropped, also by a panic.
struct Damage<'a> {
    memory: &'a File,
    pages: Vec<&'a (u64, Vec<u8>)>,
}

impl Subject {
    fn start(command: Command) -> Self {
        let app = App::start(command);
        app.child.signal(Signal::STOP).unwrap();
        let path = |name: &str| format!("/proc/{}/{name}", app.pid());
        let memory = File::options().read(true).write(true).open(path("mem")).unwrap();
        let map = File::open(path("pagemap")).unwrap();
        let mut pages = Vec::new();
        for line in fs::read_to_string(path("maps")).unwrap().lines() {
            let fields: Vec<&str> = line.split(' ').collect();
            let (start, end) = fields[0].split_once('-').unwrap();
            let [start, end] = [start, end].map(|it| u64::from_str_radix(it, 16).unwrap());
            if !matches!(fields[1], "r--p" | "rw-p") {
                continue;
            }
            for address in (start..end).step_by(PAGE) {
                let (mut entry, mut page) = ([0; 8], vec![0; PAGE]);
                map.read_exact_at(&mut entry, address / PAGE as u64 * 8).unwrap();
                let is_present = u64::from_le_bytes(entry) >> 63 == 1;
                if is_present && memory.read_exact_at(&mut page, address).is_ok() {
                    pages.push((address, page));
                }
            }
        }
        pages.retain(|(_, page)| page.iter().any(|&byte| byte != 0));
        assert!(parsers::process(app.child.id()), "it cannot be read even as it is");
        Self { app, memory, pages }
    }

    fn damage(&self, pages: usize, words: usize) -> Damage<'_> {
        let pages = fastrand::choose_multiple(&self.pages, pages);
        for (address, page) in &pages {
            let mut changed = page.clone();
            for _ in 0..words {
                let at = 8 * fastrand::usize(..PAGE / 8);
                mutate::word(&mut changed, at, address + at as u64);
            }
            let _ = self.memory.write_all_at(&changed, *address);
        }
        Damage { memory: &self.memory, pages }
    }
}

impl Drop for Damage<'_> {
    fn drop(&mut self) {
        for (address, page) in &self.pages {
            let _ = self.memory.write_all_at(page, *address);
        }
    }
}

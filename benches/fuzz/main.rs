//! Gives each parser changed copies of real input, under a cap on memory, and keeps what makes it
//! panic, hang or run out of memory.
//!
//! `cargo bench --features benchmarks --bench fuzz -- [TARGET...] [SECONDS] [FOLDER...]`
//!
//! Each target runs for so many seconds, 600 by default. The files in the folders are
//! further seeds for `text`.

// The benchmark uses only part of what the tests share.
#![allow(dead_code, unused_imports)]

#[path = "../../tests/suite/support/apps.rs"]
mod apps;
#[path = "../../tests/suite/support/built.rs"]
mod built;
#[path = "../support/isolated.rs"]
mod isolated;
#[path = "../../tests/suite/support/java.rs"]
mod java;
#[path = "../../tests/suite/support/program.rs"]
mod program;
#[path = "../../src/experiments/lab/servers/mod.rs"]
mod servers;

mod files;
mod memory;
mod mutate;
mod replies;
mod seeds;

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Mutex;
use std::time::{Duration, Instant};
use std::{env, fs};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

const FOLDER: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/fuzz");
const MOST_BYTES: u64 = 1 << 30;
const MOST_SECONDS_FOR_ONE: u64 = 20;

/// Tries one new input, which it first writes to the file. Returns whether that was read as input
/// of its kind, and not refused.
type Attempt = Box<dyn FnMut(&Path) -> bool>;
type Target = (&'static str, fn() -> Attempt);

const TARGETS: [Target; 8] = [
    ("text", files::text),
    ("archives", files::archives),
    ("heap-dump", files::heap_dump),
    ("recording", files::recording),
    ("playbook", files::playbook),
    ("replies", replies::target),
    ("python", memory::python),
    ("go", memory::go),
];

fn main() -> ExitCode {
    let words: Vec<String> = env::args().skip(1).filter(|it| !it.starts_with('-')).collect();
    let seconds = words.iter().find_map(|word| word.parse().ok()).unwrap_or(600);
    let mut targets = TARGETS.to_vec();
    if targets.iter().any(|(name, _)| words.iter().any(|word| word == name)) {
        targets.retain(|(name, _)| words.iter().any(|word| word == name));
    }
    if isolated::is_inside() {
        return work(targets[0], seconds);
    }
    seeds::make(words.iter().map(Path::new).filter(|it| it.is_absolute()));
    let failures = targets.iter().filter(|(name, _)| !run_worker(name, seconds)).count();
    ExitCode::from(failures as u8)
}

/// A changed reply can name any address, so the worker has a network of its own.
fn run_worker(name: &str, seconds: u64) -> bool {
    let status = isolated::itself().args([name, &seconds.to_string()]).status().unwrap();
    if !matches!(status.code(), Some(0 | 1)) {
        println!("{name}: ended by {status} on {}", input_of(name).display());
    }
    status.success()
}

fn work((name, start): Target, seconds: u64) -> ExitCode {
    static PANIC: Mutex<Option<(String, String)>> = Mutex::new(None);
    let (mut attempt, input) = (start(), input_of(name));
    limit(Resource::Data, MOST_BYTES);
    limit(Resource::Core, 0);
    std::panic::set_hook(Box::new(|panic| {
        let place = panic.location().map(ToString::to_string).unwrap_or_default();
        PANIC.lock().unwrap().get_or_insert((place, panic.to_string()));
    }));
    let (mut tried, mut read, mut places) = (0, 0, HashSet::new());
    let end = Instant::now() + Duration::from_secs(seconds);
    while Instant::now() < end {
        limit(Resource::Cpu, cpu_seconds() + MOST_SECONDS_FOR_ONE);
        tried += 1;
        read += u64::from(catch_unwind(AssertUnwindSafe(|| attempt(&input))).unwrap_or(false));
        if let Some((place, message)) = PANIC.lock().unwrap().take()
            && places.insert(place)
        {
            let kept = input.with_extension(places.len().to_string());
            fs::copy(&input, &kept).unwrap();
            println!("{name}: {message:.400}\n  on {}", kept.display());
        }
    }
    println!(
        "{name}: {tried} inputs in {} s of CPU, of which {read} were not refused; {} panics",
        cpu_seconds(),
        places.len()
    );
    if places.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn input_of(name: &str) -> PathBuf {
    Path::new(FOLDER).join(name)
}

fn limit(resource: Resource, value: u64) {
    setrlimit(resource, Rlimit { current: Some(value), ..getrlimit(resource) }).unwrap();
}

/// With that of the children that have ended. The four fields are the 12th to 15th after the name.
fn cpu_seconds() -> u64 {
    let stat = fs::read_to_string("/proc/self/stat").unwrap();
    let fields = stat.rsplit_once(") ").unwrap().1.split(' ').skip(11).take(4);
    let ticks: u64 = fields.map(|field| field.parse::<u64>().unwrap()).sum();
    ticks / rustix::param::clock_ticks_per_second()
}

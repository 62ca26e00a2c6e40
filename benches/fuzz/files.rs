//! The targets that are files.

use std::fs;
use std::path::{Path, PathBuf};

use fastrand::{bool, choice, usize};
use rediag::internals::{parsers, recording};

use crate::{Attempt, built, mutate, seeds};

/// A small input is tried sooner, and each change in it counts for more.
const MOST_TEXT_BYTES: usize = 12_000;

/// Logs, pastes and dumps of stacks.
pub fn text() -> Attempt {
    let seeds = seeds::of("text");
    Box::new(move |file| {
        let mut input = mutate::lines(choice(&seeds).unwrap(), MOST_TEXT_BYTES).to_vec();
        for _ in 0..1 << usize(..7) {
            mutate::bytes(&mut input, choice(&seeds).unwrap());
        }
        report(file, &input)
    })
}

pub fn archives() -> Attempt {
    binary("archives", 3)
}

pub fn heap_dump() -> Attempt {
    binary("heap-dump", 8)
}

/// Its records are also the lines of the agent's protocol, and have the servers' replies as text.
pub fn recording() -> Attempt {
    let seeds: Vec<_> = recordings().iter().map(|it| recording::read(it).unwrap()).collect();
    Box::new(move |file| {
        let mut records = choice(&seeds).unwrap().clone();
        for _ in 0..1 << usize(..9) {
            let place = usize(..records.len());
            let mut changed = records[place].clone();
            mutate::json(&mut changed);
            if parsers::is_record(&changed) {
                records[place] = changed;
            }
        }
        recording::write(file, records.into_iter()).is_ok() && parsers::report(file, bool())
    })
}

pub fn playbook() -> Attempt {
    let files = built::entries(&Path::new(env!("CARGO_MANIFEST_DIR")).join("playbooks"));
    let recordings = recordings();
    Box::new(move |file| {
        let [seed, other] = [(); 2].map(|()| choice(&files).unwrap());
        let mut input = fs::read(seed).unwrap();
        for _ in 0..=usize(..2) {
            mutate::bytes(&mut input, &fs::read(other).unwrap());
        }
        fs::write(file, input).unwrap();
        let is_its_own = |it: &&PathBuf| it.parent().unwrap().ends_with(seed.file_stem().unwrap());
        let own: Vec<_> = recordings.iter().filter(is_its_own).collect();
        parsers::playbook(file, choice(own).unwrap_or(&recordings[0]))
    })
}

/// With up to two to the power of `most_changes`.
fn binary(kind: &str, most_changes: usize) -> Attempt {
    let seeds = seeds::of(kind);
    Box::new(move |file| {
        let mut input = choice(&seeds).unwrap().clone();
        for _ in 0..1 << usize(..most_changes) {
            let at = usize(..input.len() - 8);
            mutate::word(&mut input, at, at as u64);
        }
        if usize(..10) == 0 {
            input.truncate(usize(..input.len()));
        }
        report(file, &input)
    })
}

fn report(file: &Path, input: &[u8]) -> bool {
    fs::write(file, input).unwrap();
    parsers::report(file, bool())
}

fn recordings() -> Vec<PathBuf> {
    let cases = built::entries(Path::new(seeds::CASES));
    let files = cases.iter().flat_map(|case| built::entries(case));
    files.filter(|file| file.extension().is_some_and(|it| it == "rediag")).collect()
}

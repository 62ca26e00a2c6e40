//! Evidence from what people have after an incident: heap dumps, thread dumps, logs and pastes.
//!
//! Each file is recognised by its content and read by itself into a [`Found`]. The files are then
//! matched with each other, by process and by node, and become the records of a live watch.

mod archives;
mod found;
mod input;
mod logs;
mod memory_dumps;
mod naming;
mod nodes;
mod pastes;
mod processes;
mod server_logs;
mod text;
mod thread_dumps;
mod verifications;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use found::Found;
use input::{Input, STANDARD_INPUT};
use itertools::Itertools;
pub use logs::add_phrases;
use text::TextImporter;

use crate::evidence::{Evidence, Record};

const MOST_FILES_IN_FOLDER: usize = 10_000;

/// Each line is offered to these in turn. Logs come last, since any line can be a log's.
fn text_importers() -> Vec<Box<dyn TextImporter>> {
    let mut importers = thread_dumps::importers();
    importers.insert(0, Box::<verifications::Verifications>::default());
    importers.push(Box::<server_logs::ServerLogImporter>::default());
    importers.push(Box::<pastes::PasteImporter>::default());
    importers.push(Box::<logs::LogImporter>::default());
    importers
}

/// The records in time order, with an [`Evidence::File`] for every file, understood or not.
pub fn read(paths: &[PathBuf]) -> Vec<Record> {
    let mut files: Vec<Found> = paths.iter().flat_map(|path| read_path(path)).collect();
    let mut evidence = processes::evidence(&mut files);
    evidence.extend(nodes::evidence(&mut files));
    evidence.extend(server_logs::evidence(&mut files));
    evidence.extend(logs::evidence(&mut files, &evidence));
    for result in files.iter_mut().flat_map(|file| file.verifications.drain(..)) {
        evidence.push((Some(result.verified_at), Evidence::Verification(Box::new(result))));
    }
    // What has no time of its own is taken to go with the latest of what has.
    let times = evidence.iter().filter_map(|(at, _)| *at);
    let changed = files.iter().map(|file| file.file_time).max().unwrap_or_default();
    let span = times.minmax().into_option();
    for file in files.iter_mut().filter(|file| span.is_none() && !file.kinds.is_empty()) {
        file.time_guess = Some("has no time, so that of its last change is used".to_owned());
    }
    let (first, last) = span.unwrap_or((changed, changed));
    let summaries = files.iter().map(|file| (Some(first), Evidence::File(file.summary())));
    let timed =
        summaries.chain(evidence).map(|(at, evidence)| Record { at: at.unwrap_or(last), evidence });
    timed.sorted_by_key(|record| record.at).collect()
}

fn read_path(path: &Path) -> Vec<Found> {
    if path == Path::new(STANDARD_INPUT) || !path.is_dir() {
        return read_file(path);
    }
    let mut paths = Vec::new();
    match list_folder(path, &mut paths) {
        Ok(()) if !paths.is_empty() => {
            paths.iter().sorted().flat_map(|path| read_file(path)).collect()
        }
        listed => {
            let problem =
                listed.map_or_else(|error| error.to_string(), |()| "it has no files".into());
            vec![Found {
                name: path.display().to_string(),
                problems: vec![problem],
                ..Found::default()
            }]
        }
    }
}

/// Leaves out hidden files, links to folders, and pipes, which would never end.
fn list_folder(folder: &Path, files: &mut Vec<PathBuf>) -> Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_name().as_encoded_bytes().starts_with(b".") {
            continue;
        }
        let is_unreadable_folder =
            entry.file_type()?.is_dir() && list_folder(&entry.path(), files).is_err();
        if is_unreadable_folder || entry.path().is_file() {
            files.push(entry.path());
        }
        ensure!(
            files.len() <= MOST_FILES_IN_FOLDER,
            "it has over 10,000 files; name those that matter"
        );
    }
    Ok(())
}

fn read_file(path: &Path) -> Vec<Found> {
    let is_piped = path == Path::new(STANDARD_INPUT);
    let name = if is_piped { "standard input".to_owned() } else { path.display().to_string() };
    let mut files = Vec::new();
    read_named(name, Input::open(path), &mut files);
    files
}

/// Adds one [`Found`] or, for an archive, those of its entries.
fn read_named(name: String, input: Result<Input>, files: &mut Vec<Found>) {
    let mut found = Found { name, ..Found::default() };
    let outcome = match input.map(|input| (archives::format_of(&input.head), input)) {
        Ok((Some(format), input)) => match archives::read(format, input, &found.name, files) {
            Ok(()) => return,
            Err(error) => Err(error),
        },
        Ok((None, input)) => read_input(input, &mut found),
        Err(error) => Err(error),
    };
    found.problems.extend(outcome.err().map(|error| error.to_string()));
    files.push(found);
}

fn read_input(input: Input, found: &mut Found) -> Result<()> {
    found.file_time = input.changed;
    ensure!(
        !input.head.starts_with(crate::evidence::recording::MAGIC),
        "it is a recording, which must be named by itself as a plain, unpacked file"
    );
    if let Some(format) = memory_dumps::format_of(&input.head) {
        return memory_dumps::read(format, input, found);
    }
    refuse_binary(&input.head)?;
    let decoded =
        DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input.content);
    let mut importers = text_importers();
    let outcome = text::read(decoded, input.changed, &mut importers);
    importers.into_iter().for_each(|importer| importer.finish(found));
    outcome?;
    ensure!(
        !found.kinds.is_empty() || !found.problems.is_empty(),
        "it is not a heap dump, a thread dump or a log, nor the output of INFO, SLOWLOG GET, \
         CLIENT LIST or CLUSTER NODES"
    );
    Ok(())
}

fn refuse_binary(head: &[u8]) -> Result<()> {
    let archives: [(&[u8], &str); 4] =
        [(b"7z\xbc\xaf", "7z"), (b"\xfd7zXZ", "xz"), (b"BZh9", "bzip2"), (b"Rar!\x1a", "RAR")];
    if let Some((_, name)) = archives.iter().find(|(magic, _)| head.starts_with(magic)) {
        bail!("it is packed with {name}; unpack it, and give the files or their folder");
    }
    // UTF-16 has zero bytes, and a log that was emptied while open starts with them.
    let has_mark = head.starts_with(b"\xff\xfe") || head.starts_with(b"\xfe\xff");
    let has_zero = head.iter().skip_while(|&&byte| byte == 0).any(|&byte| byte == 0);
    ensure!(has_mark || !has_zero, "it is binary, and not a heap dump in the HPROF format");
    Ok(())
}

#[cfg(test)]
mod tests;

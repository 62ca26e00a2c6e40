//! `rediag record`: watching into a file, and `rediag recordings`: finding the automatic ones.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail};

use super::connection::duration;
use super::exit::{Outcome, print, tell, usage};
use super::live::{self, LiveArgs};
use super::unattended::{LineFormat, Unattended};
use crate::analysis::playbook::PlaybookSet;
use crate::app::replay;
use crate::base::text;
use crate::evidence::recording::{Destination, Recording, Status, automatic};

#[derive(clap::Args)]
pub struct Args {
    /// The file to write, which must be new [default: an automatic recording]
    #[arg(short = 'o', long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// How long to record [default: until Ctrl-C]
    #[arg(long = "for", value_name = "DURATION", value_parser = duration)]
    span: Option<Duration>,
    /// The form of the line that is printed when a finding begins, worsens or ends
    #[arg(long, default_value = "text")]
    format: LineFormat,
    /// Run this shell command at those times too, with the finding as JSON on its standard input
    #[arg(long, value_name = "COMMAND")]
    on_finding: Option<String>,
    #[command(flatten)]
    live: LiveArgs,
}

pub async fn run(args: Args) -> Outcome {
    let mut session = args.live.start()?;
    let is_new = args.output.as_ref().is_none_or(|path| !path.exists());
    let other_place = if args.output.is_none() { "; name a file with -o" } else { "" };
    session.record_to(args.output.map_or(Destination::Automatic, Destination::Named));
    let Some(opened) = session.flush_recording() else { bail!("the recording did not start") };
    if let Some(failure) = opened.failure {
        return Err(usage(format!("{failure}{other_place}")));
    }
    if args.span.is_none() {
        tell(format!("Recording to {}; Ctrl-C ends it.", opened.path.display()));
    }
    session.ping_between_samples();
    let mut unattended = Unattended::new(args.format, args.on_finding);
    let watched = live::watch(&mut session, args.span, |session| unattended.follow(session)).await;
    unattended.finish(&session.diagnosis);
    let status = session.flush_recording().unwrap_or(opened);
    let diagnosis = session.finish();
    if let Some(reason) = diagnosis.why_nothing_was_read().filter(|_| status.failure.is_none()) {
        // A mistyped address must not use up the file's name.
        if is_new {
            let _ = std::fs::remove_file(&status.path);
        }
        bail!(reason);
    }
    watched?;
    if let Some(failure) = status.failure {
        bail!(failure);
    }
    let history = &diagnosis.history;
    let length = text::duration(history.now.seconds_since(history.began.unwrap_or(history.now)));
    tell(format!("Recorded {length}. {}", how_to_read(&status)?));
    Ok(ExitCode::SUCCESS)
}

fn how_to_read(status: &Status) -> Result<String> {
    let files = status.files();
    if files.is_empty() {
        return Ok(format!("It was moved or removed, and is no longer {}.", status.path.display()));
    }
    let parts = status.earlier.len() + 1;
    let missing = match parts - files.len() {
        0 => String::new(),
        1 => format!("One of its {parts} files was pruned or moved. "),
        count => format!("{count} of its {parts} files were pruned or moved. "),
    };
    let names: Vec<_> = files.iter().map(|file| file.to_string_lossy()).collect();
    let names = shlex::try_join(names.iter().map(AsRef::as_ref))?;
    Ok(format!("{missing}Read it with: rediag report {names}"))
}

/// Oldest first, so that the newest is nearest to the prompt.
pub fn list() -> Outcome {
    let recordings = automatic::list();
    let playbook_set = PlaybookSet::built_in().unwrap_or_default();
    for (path, size) in &recordings {
        let about = Recording::open(path).map_or("cannot be read".to_owned(), |it| describe(&it));
        let size = text::bytes(*size as f64);
        let finding = replay::leading_finding(path, playbook_set.clone());
        let finding = finding.map(|it| format!("  {}\n", text::printable(&it))).unwrap_or_default();
        let entry = format!("{}\n  {about}, {size}\n{finding}", path.display());
        print(&text::printable_lines(&entry))?;
    }
    tell(format!(
        "{} in {}. The oldest go when all would take over {}; rename one to keep it.",
        text::counted(recordings.len(), "automatic recording"),
        automatic::folder().display(),
        text::bytes(automatic::MOST_BYTES as f64),
    ));
    Ok(ExitCode::SUCCESS)
}

fn describe(recording: &Recording) -> String {
    let (first, last) = recording.span();
    let target = match recording.start() {
        Some(start) if !start.target.is_empty() => format!(" of {}", start.target),
        _ => String::new(),
    };
    format!("{}{target} from {}", text::duration(last.seconds_since(first)), first.rfc3339())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::evidence::recording::Recorder;

    #[test]
    fn every_part_is_named_and_a_missing_one_is_admitted() {
        let folder = tempfile::tempdir().unwrap();
        let paths = ["1", "2", "3"].map(|name| folder.path().join(name));
        let [first, mut second, mut third] =
            paths.clone().map(|path| Recorder::start(Destination::Named(path)));
        second.follow(&first);
        third.follow(&second);
        while !paths.iter().all(|path| path.exists()) {
            std::thread::yield_now();
        }
        let [one, two, three] = paths.each_ref().map(|path| path.display());
        let told = how_to_read(&third.status()).unwrap();
        assert_eq!(told, format!("Read it with: rediag report {one} {two} {three}"));

        std::fs::remove_file(&paths[0]).unwrap();
        let told = how_to_read(&third.status()).unwrap();
        assert!(
            told.starts_with("One of its 3 files")
                && told.ends_with(&format!("report {two} {three}"))
        );
    }
}

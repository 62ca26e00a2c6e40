//! `rediag record`: watching into a file, and `rediag recordings`: finding the automatic ones.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::bail;

use super::connection::duration;
use super::exit::{Outcome, print, tell, usage};
use super::live::{self, LiveArgs};
use crate::base::text;
use crate::evidence::Evidence;
use crate::evidence::recording::{Destination, Recording, automatic};

#[derive(clap::Args)]
pub struct Args {
    /// The file to write, which must be new [default: an automatic recording]
    #[arg(short = 'o', long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// How long to record [default: until Ctrl-C]
    #[arg(long = "for", value_name = "DURATION", value_parser = duration)]
    span: Option<Duration>,
    #[command(flatten)]
    live: LiveArgs,
}

pub async fn run(args: Args) -> Outcome {
    let mut session = args.live.start()?;
    let is_new = args.output.as_ref().is_none_or(|path| !path.exists());
    session.record_to(args.output.map_or(Destination::Automatic, Destination::Named));
    let Some(opened) = session.flush_recording() else { bail!("the recording did not start") };
    if let Some(failure) = opened.failure {
        return Err(usage(failure));
    }
    if args.span.is_none() {
        tell(format!("Recording to {}; Ctrl-C ends it.", opened.path.display()));
    }
    let watched = live::watch(&mut session, args.span).await;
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
    let path = status.path.to_string_lossy();
    tell(format!("Recorded {length}. Read it with: rediag report {}", shlex::try_quote(&path)?));
    Ok(ExitCode::SUCCESS)
}

/// Oldest first, so that the newest is nearest to the prompt.
pub fn list() -> Outcome {
    let recordings = automatic::list();
    for (path, size) in &recordings {
        let about = Recording::open(path).map_or("cannot be read".to_owned(), |it| describe(&it));
        let entry = format!("{}\n  {about}, {}\n", path.display(), text::bytes(*size as f64));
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
    let target = match recording.records_from(first).next(recording).map(|it| it.evidence) {
        Some(Evidence::Started(start)) if !start.target.is_empty() => {
            format!(" of {}", start.target)
        }
        _ => String::new(),
    };
    format!("{}{target} from {}", text::duration(last.seconds_since(first)), first.rfc3339())
}

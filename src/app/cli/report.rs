//! `rediag report`: the report for files.

use std::path::PathBuf;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::Result;

use super::connection::duration;
use super::exit::{Outcome, usage};
use super::output::OutputArgs;
use super::playbooks::PlaybookArgs;
use crate::app::replay::{self, ReplayInput};
use crate::base::clock::Timestamp;
use crate::evidence::Mark;
use crate::evidence::recording::{Recording, is_recording};
use crate::sources::files;

const DAY: Duration = Duration::from_secs(86_400);
const ONE_OR_TWO: &str = "name one recording, or two by themselves as BEFORE and AFTER";

#[derive(clap::Args)]
pub struct Args {
    /// Files or folders; - is standard input. Two recordings are compared as BEFORE and AFTER,
    /// unless they are parts of one
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Begin here: 03:12:40 or 2026-12-25T03:12:40Z in UTC, 5m after the start, -5m before the end
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    from: Option<String>,
    /// End here
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    to: Option<String>,
    /// Compare what came before this time with what came after
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    fix_deployed: Option<String>,
    /// Add your own phrases for the errors in logs; may be repeated
    #[arg(long, value_name = "FILE")]
    log_phrases: Vec<PathBuf>,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    playbooks: PlaybookArgs,
}

pub fn run(args: Args) -> Outcome {
    args.output.check()?;
    let (playbook_set, answers) = args.playbooks.load()?;
    files::add_phrases(&args.log_phrases).map_err(|error| usage(format!("{error:#}")))?;
    let mut inputs = inputs_of(&args.files)?;
    for input in &mut inputs {
        for answer in &answers {
            input.mark(input.span().0, answer.clone());
        }
    }
    let is_one_recording = matches!(&inputs[..], [input] if input.recording.is_some());
    if !is_one_recording && [&args.from, &args.to, &args.fix_deployed].iter().any(|it| it.is_some())
    {
        return Err(usage("--from, --to and --fix-deployed need exactly one recording"));
    }
    let report = match &mut inputs[..] {
        [input] => {
            let span = args.span_of(input)?;
            replay::report(input, playbook_set, span, args.output.redact)?
        }
        [before, after] => replay::comparison([before, after], playbook_set, args.output.redact)?,
        _ => return Err(usage(ONE_OR_TWO)),
    };
    args.output.deliver(&report)
}

/// One input, unless the files are several recordings that are not parts of one.
fn inputs_of(files: &[PathBuf]) -> Result<Vec<ReplayInput>> {
    let paths: Vec<PathBuf> = files.iter().filter(|file| is_recording(file)).cloned().collect();
    if paths.len() > 1 {
        let recordings = Recording::open_all(&paths)?;
        if paths.len() == files.len() {
            return ReplayInput::each_of(recordings);
        }
        if recordings.len() > 1 {
            return Err(usage(ONE_OR_TWO));
        }
    }
    Ok(vec![ReplayInput::open(files)?])
}

impl Args {
    /// Also marks the fix.
    fn span_of(&self, input: &mut ReplayInput) -> Result<(Timestamp, Timestamp)> {
        let whole @ (first, last) = input.span();
        let moment =
            |text: &Option<String>| text.as_ref().map(|text| moment(text, whole)).transpose();
        let from = moment(&self.from)?.map_or(first, |from| from.max(first));
        let to = moment(&self.to)?.map_or(last, |to| to.min(last));
        let outside = |what: &str, (start, end): (Timestamp, Timestamp)| {
            usage(format!("{what}, which runs from {} to {}", start.rfc3339(), end.rfc3339()))
        };
        if from > to || (from == to && first < last) {
            return Err(outside("--from and --to leave nothing of the recording", whole));
        }
        match moment(&self.fix_deployed)? {
            Some(fix) if (from..=to).contains(&fix) => input.mark(fix, Mark::FixDeployed),
            Some(_) => return Err(outside("--fix-deployed is outside the report", (from, to))),
            None => {}
        }
        Ok((from, to))
    }
}

fn moment(text: &str, (first, last): (Timestamp, Timestamp)) -> Result<Timestamp> {
    let text = text.trim().to_uppercase();
    let bare = text.trim_end_matches("+00:00").trim_end_matches("UTC").trim_end_matches(['Z', ' ']);
    let seconds = if bare.matches(':').count() == 1 { ":00" } else { "" };
    let since_epoch = |text: String| {
        let time = humantime::parse_rfc3339_weak(&(text + seconds)).ok()?;
        time.duration_since(UNIX_EPOCH).ok()
    };
    let of_day = || {
        let time = since_epoch(format!(
            "1970-01-01T{}{bare}",
            if bare.find(':')? == 1 { "0" } else { "" }
        ))?;
        let that_day = Timestamp(first.0 - first.0.rem_euclid(DAY.as_millis() as i64)) + time;
        let distance = |at: &Timestamp| (first.0 - at.0).max(at.0 - last.0).max(0);
        [that_day, that_day + DAY].into_iter().min_by_key(distance)
    };
    let relative = || match text.to_lowercase().strip_prefix('-') {
        Some(before_end) => Some(last - duration(before_end).ok()?),
        None if text == "0" => Some(first),
        None => Some(first + duration(text.to_lowercase().trim_start_matches('+')).ok()?),
    };
    let absolute = since_epoch(bare.to_owned()).map(|time| Timestamp(0) + time);
    absolute.or_else(of_day).or_else(relative).ok_or_else(|| {
        usage(format!(
            "`{text}` is not a time; write 03:12:40 or 2026-12-25T03:12:40Z in UTC, or 5m"
        ))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_read_as_people_write_them_across_midnight() {
        let midnight = Timestamp::midnight(2026, 12, 25).unwrap();
        let span = (midnight - Duration::from_secs(600), midnight + Duration::from_secs(600));
        let read = |text| moment(text, span).map(|at| at.seconds_since(midnight)).ok();
        for text in ["00:05", "0:05:00z", "2026-12-25 00:05:00Z", "2026-12-25T00:05", "15m", "-5m"]
        {
            assert_eq!(read(text), Some(300.0), "{text}");
        }
        assert_eq!(read("23:55"), Some(-300.0));
        assert_eq!((read("soon"), read("2026-12-25T00:05:00+02:00")), (None, None));
    }
}

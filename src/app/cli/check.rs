//! `rediag check`: a short watch, then the report.

use std::time::Duration;

use super::connection::duration;
use super::exit::Outcome;
use super::live::{self, LiveArgs};
use super::output::OutputArgs;
use crate::evidence::recording::Destination;
use crate::report::Report;

#[derive(clap::Args)]
pub struct Args {
    /// How long to watch
    #[arg(long = "for", value_name = "DURATION", default_value = "5s", value_parser = duration)]
    span: Duration,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    live: LiveArgs,
}

pub async fn run(args: Args) -> Outcome {
    args.output.check()?;
    let mut session = args.live.start()?;
    // A redacted report is worked out from a recording.
    let scratch = args.output.redact.then(tempfile::NamedTempFile::new).transpose()?;
    if let Some(file) = &scratch {
        session.record_to(Destination::Named(file.path().to_owned()));
    }
    live::watch(&mut session, Some(args.span), |_| {}).await?;
    session.give_up_on_silent_agents();
    let report =
        if args.output.redact { session.report(true)? } else { Report::of(&session.finish()) };
    args.output.deliver(&report)
}

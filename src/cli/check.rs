//! `rediag check`: a short watch, then the report.

use std::time::Duration;

use super::connection::duration;
use super::exit::Outcome;
use super::live::{self, LiveArgs};
use super::output::OutputArgs;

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
    let mut session = args.live.start()?;
    live::watch(&mut session, Some(args.span)).await?;
    args.output.deliver(&session.finish())
}

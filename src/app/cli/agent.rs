//! `rediag agent`: the application host's half.

use std::process::ExitCode;

use super::exit::{Outcome, interruption};
use crate::base::consent::Consent;

#[derive(clap::Args)]
pub struct Args {
    /// The process to report on
    #[arg(long, required_unless_present = "all")]
    pid: Option<u32>,
    /// Report on every process here that is connected to the console's servers, as --via does
    #[arg(long, conflicts_with = "pid")]
    all: bool,
    /// Permit this from the start; the console sends its own permissions as well
    #[arg(long, value_delimiter = ',', value_name = "WHAT")]
    allow: Vec<Consent>,
}

pub async fn run(args: Args) -> Outcome {
    crate::sources::agent::serve(args.pid, args.allow.into_iter().collect(), interruption()?)
        .await?;
    Ok(ExitCode::SUCCESS)
}

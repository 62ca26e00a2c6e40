//! `rediag lab`: an incident to practise on.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;

use super::connection::duration;
use super::exit::{Outcome, interruption, print, tell, usage};
use crate::experiments::lab::{self, Scenario, Stage, Variant};

#[derive(clap::Args)]
pub struct Args {
    /// The incident to stage
    playbook: String,
    /// Stage the same application with the fault cured
    #[arg(long)]
    fixed: bool,
    /// Clean up after this long [default: on Ctrl-C]
    #[arg(long = "for", value_name = "DURATION", value_parser = duration)]
    span: Option<Duration>,
}

pub async fn run(args: Args) -> Outcome {
    let scenario = lab::scenario(&args.playbook).map_err(usage)?;
    let variant = if args.fixed { Variant::Fixed } else { Variant::Faulty };
    let mut interrupted = std::pin::pin!(interruption()?);
    let stage = stage(scenario, variant)?;
    let story = if args.fixed { scenario.cure } else { scenario.fault };
    let command = shlex::try_join(stage.arguments().iter().map(String::as_str))?;
    print(&format!(
        "{story}\nIn another terminal, run:\n\n  rediag {command}\n\nCtrl-C stops the lab and removes it.\n"
    ))?;
    let _ = tokio::time::timeout(args.span.unwrap_or(Duration::MAX), &mut interrupted).await;
    Ok(ExitCode::SUCCESS)
}

pub fn stage(scenario: &Scenario, variant: Variant) -> Result<Stage> {
    tell(format!("Starting throwaway servers for {}...", scenario.id));
    (scenario.stage)(variant)
}

//! `rediag TARGET` and `rediag replay`: the console, live or on files.

use std::path::PathBuf;
use std::pin::{Pin, pin};
use std::process::ExitCode;

use anyhow::Result;

use super::exit::{Outcome, interruption, tell, usage};
use super::live::LiveArgs;
use super::playbooks::PlaybookArgs;
use crate::app::console::{self, Look, Options, Source};
use crate::app::replay::Player;
use crate::evidence::recording::Destination;
use crate::sources::files;

#[derive(clap::Args)]
pub struct ScreenArgs {
    /// Draw with ASCII characters only
    #[arg(long)]
    ascii: bool,
    /// In exports, replace addresses and names with stand-ins
    #[arg(long)]
    redact: bool,
}

#[derive(clap::Args)]
pub struct ReplayArgs {
    /// A recording, or dumps, logs and pasted output
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Add your own phrases for the errors in logs; may be repeated
    #[arg(long, value_name = "FILE")]
    log_phrases: Vec<PathBuf>,
    #[command(flatten)]
    screen: ScreenArgs,
    #[command(flatten)]
    playbooks: PlaybookArgs,
}

impl ScreenArgs {
    /// Fails if there is no terminal.
    pub fn look(&self) -> Result<Look> {
        console::require_terminal().map_err(usage)?;
        let is_colourless = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        Ok(Look { is_ascii: self.ascii, is_colourless })
    }

    pub async fn show(
        &self,
        source: Source,
        greeting: Option<String>,
        interrupted: Pin<&mut impl Future<Output = ()>>,
    ) -> Outcome {
        let options = Options { look: self.look()?, redact: self.redact, greeting };
        console::run(source, options, interrupted).await?.into_iter().for_each(tell);
        Ok(ExitCode::SUCCESS)
    }
}

pub fn recorded(live: LiveArgs) -> Result<Source> {
    let mut session = live.start()?;
    session.record_to(Destination::Automatic);
    Ok(Source::live(session))
}

pub async fn live(live: LiveArgs, screen: ScreenArgs) -> Outcome {
    screen.look()?;
    let source = recorded(live)?;
    screen.show(source, None, pin!(interruption()?)).await
}

pub async fn replay(args: ReplayArgs) -> Outcome {
    let (playbook_set, answers) = args.playbooks.load()?;
    args.screen.look()?;
    files::add_phrases(&args.log_phrases).map_err(|error| usage(format!("{error:#}")))?;
    let mut player = Player::open(&args.files, playbook_set)?;
    for answer in answers {
        player.mark(answer);
    }
    args.screen.show(Source::replay(player), None, pin!(interruption()?)).await
}

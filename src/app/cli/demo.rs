//! `rediag demo`: the console on a lab or, with no server installed, on a recording of one.

use std::io::Write;
use std::pin::pin;
use std::process::ExitCode;

use clap::{Args as _, FromArgMatches};
use itertools::Itertools;

use super::console::{ScreenArgs, recorded};
use super::exit::{Outcome, interruption, usage};
use super::live::LiveArgs;
use super::{lab, playbooks};
use crate::app::console::{self, Source};
use crate::app::replay::Player;
use crate::base::text::nearest;
use crate::experiments::lab::servers::server_program;
use crate::experiments::lab::{SCENARIOS, Variant, scenario};

/// `tests/record.sh demos` makes these again.
const RECORDINGS: [(&str, &[u8]); 4] = [
    ("topology-storm", include_bytes!("../../../assets/demo/topology-storm.rediag")),
    ("cross-slot-mget", include_bytes!("../../../assets/demo/cross-slot-mget.rediag")),
    ("pool-deadlock", include_bytes!("../../../assets/demo/pool-deadlock.rediag")),
    (IN_PYTHON, include_bytes!("../../../assets/demo/python-deadlock.rediag")),
];
/// The lab cannot stage it, since that takes Python and redis-py.
const IN_PYTHON: &str = "python-deadlock";
const TITLE_IN_PYTHON: &str = "Pool deadlock in Python (a recording)";
const GREETING_IN_PYTHON: &str = "Demo: this is a real recording of a Python service, read from its \
    memory. Its threads each hold a connection of redis-py's pool, and wait for a second.";

#[derive(clap::Args)]
pub struct Args {
    /// The incident [default: choose from a list]
    playbook: Option<String>,
    /// Show the same application with the fault cured
    #[arg(long)]
    fixed: bool,
    #[command(flatten)]
    screen: ScreenArgs,
}

pub async fn run(args: Args) -> Outcome {
    if let Some(name) = &args.playbook {
        let known = SCENARIOS.iter().map(|scenario| scenario.id).chain([IN_PYTHON]);
        if let Some(nearest) = nearest(name, known).filter(|nearest| nearest != name) {
            return Err(usage(format!("there is no demo of `{name}`; the nearest is `{nearest}`")));
        }
    }
    let (look, playbook_set) = (args.screen.look()?, playbooks::playbook_set(&[])?);
    let has_server = server_program().is_some();
    let mut interrupted = pin!(interruption()?);
    let name = match args.playbook.as_deref() {
        Some(name) => name,
        None => {
            let staged = SCENARIOS.iter().map(|scenario| scenario.id).filter(|_| has_server);
            let ids = RECORDINGS.iter().map(|(id, _)| *id).chain(staged).unique().collect_vec();
            let label = |id: &&str| {
                format!("{id:<20}{}", playbook_set.get(id).map_or(TITLE_IN_PYTHON, |it| &it.title))
            };
            let text = if has_server {
                "It is staged on throwaway servers, on this host."
            } else {
                "No server is installed, so it is played from a real recording."
            };
            let chosen = console::choose(
                "Choose an incident",
                text,
                ids.iter().map(label).collect(),
                look,
                interrupted.as_mut(),
            )
            .await?;
            let Some(position) = chosen else { return Ok(ExitCode::SUCCESS) };
            ids[position]
        }
    };
    let scenario = scenario(name).ok();
    if args.fixed && scenario.is_none() {
        return Err(usage(format!("{name} is a recording, and has no cured twin")));
    }
    if let Some(scenario) = scenario.filter(|_| has_server) {
        let (variant, story) = if args.fixed {
            (Variant::Fixed, scenario.cure)
        } else {
            (Variant::Faulty, scenario.fault)
        };
        let stage = lab::stage(scenario, variant)?;
        let parser = LiveArgs::augment_args(
            clap::Command::new("demo").no_binary_name(true).disable_help_flag(true),
        );
        let live = LiveArgs::from_arg_matches(&parser.try_get_matches_from(stage.arguments())?)?;
        return args
            .screen
            .show(
                recorded(live)?,
                Some(format!("Demo, on throwaway servers. {story}")),
                interrupted,
            )
            .await;
    }
    let Some((_, recording)) = RECORDINGS.iter().find(|(id, _)| *id == name && !args.fixed) else {
        let recorded = RECORDINGS.map(|(id, _)| id).join(", ");
        anyhow::bail!(
            "that demo needs redis-server or valkey-server on PATH; without one, try {recorded}"
        );
    };
    let mut file = tempfile::NamedTempFile::new()?;
    file.write_all(recording)?;
    let player = Player::open(&[file.path().to_owned()], playbook_set)?;
    let greeting = scenario.map_or(GREETING_IN_PYTHON.to_owned(), |scenario| {
        format!("Demo: no server is installed, so this is a real recording. {}", scenario.fault)
    });
    args.screen.show(Source::replay_from_the_start(player), Some(greeting), interrupted).await
}

//! `rediag acl`: the least that rediag's user must be allowed, read off the gate's table.

use std::process::ExitCode;

use itertools::Itertools;

use super::exit::{Outcome, print, tell};
use crate::base::consent::Consent;
use crate::experiments::verify::Limits;
use crate::sources::gate;

/// Any user may send these.
const ALWAYS_ALLOWED: [&str; 3] = ["auth", "hello", "quit"];
/// A server refuses a whole rule that names a command it lacks, so these are left to the user.
const ON_NEWER_SERVERS: [&str; 3] = ["client|no-touch", "cluster|slot-stats", "hotkeys"];

#[derive(clap::Args)]
pub struct Args {
    /// Also cover what these consents permit; several with commas between
    #[arg(long, value_delimiter = ',', value_name = "WHAT")]
    allow: Vec<Consent>,
    /// Also allow CONFIG GET, with which the user can read the server's passwords
    #[arg(long)]
    config: bool,
    /// Print the rule for a Sentinel instead
    #[arg(long, conflicts_with_all = ["allow", "config"])]
    sentinel: bool,
}

/// Only the rule goes to standard output, so that `$(rediag acl)` can stand in a command.
pub fn run(args: Args) -> Outcome {
    let (newer, commands): (Vec<_>, Vec<_>) = args
        .commands()
        .partition(|command| ON_NEWER_SERVERS.iter().any(|newer| command.starts_with(newer)));
    let permissions = |commands: &[&str]| commands.iter().map(|it| format!("+{it}")).join(" ");
    let keys = args.key_pattern().map(|pattern| format!(" ~{pattern}")).unwrap_or_default();
    print(&format!("-@all {}{keys}\n", permissions(&commands)))?;

    tell("Users are not shared, so on every node: ACL SETUSER rediag on >PASSWORD RULE");
    if !newer.is_empty() {
        tell(format!("Add those that the server has: {}", permissions(&newer)));
    }
    if !args.config && !args.sentinel {
        tell("Settings are not checked without --config, which also reveals the passwords.");
    }
    Ok(ExitCode::SUCCESS)
}

impl Args {
    fn commands(&self) -> impl Iterator<Item = &'static str> {
        let is_needed = |command: &&str| match *command {
            "info" | "client|setname" => true,
            "config|get" => self.config,
            _ if ALWAYS_ALLOWED.contains(command) => false,
            _ => command.starts_with("sentinel|") == self.sentinel,
        };
        let allowed = gate::rules()
            .filter(|(consent, _)| consent.is_none_or(|consent| self.allow.contains(&consent)));
        allowed.map(|(_, command)| command).filter(is_needed).unique()
    }

    fn key_pattern(&self) -> Option<String> {
        let allows = |consent| self.allow.contains(&consent);
        if allows(Consent::Scan) || allows(Consent::Values) {
            return Some("*".to_owned());
        }
        allows(Consent::Write).then(|| format!("{}*", Limits::default().key_prefix))
    }
}

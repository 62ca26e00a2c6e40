//! The command line. Each subcommand is a file with its `Args` and its `run`.

mod acl;
mod agent;
mod check;
mod connection;
mod console;
mod demo;
mod exit;
mod lab;
mod live;
mod log_file;
mod manual;
mod output;
mod playbooks;
mod record;
mod report;
mod unattended;
mod usage_error;
mod verify;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::{ArgAction, CommandFactory, Parser, Subcommand};

use exit::Outcome;

/// A console for Redis and Valkey incidents that sees both the servers and the application.
///
/// It only reads counters, unless you allow more.
#[derive(Parser)]
#[command(
    name = "rediag",
    version,
    after_help = manual::EXAMPLES,
    disable_help_flag = true,
    args_conflicts_with_subcommands = true
)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    screen: console::ScreenArgs,
    #[command(flatten)]
    live: live::LiveArgs,
    /// Add what rediag itself does to this file, to debug it; no password or value goes there
    #[arg(long, value_name = "FILE", global = true, help_heading = None::<&str>)]
    log_file: Option<PathBuf>,
    /// Print help (-h is the host, as in redis-cli)
    #[arg(long, action = ArgAction::Help, global = true, help_heading = None::<&str>)]
    help: Option<bool>,
}

#[derive(Subcommand)]
enum Command {
    /// Watch for a few seconds, run every playbook, and print the report
    Check(Box<check::Args>),
    /// Watch into a file, to replay or report on later
    Record(Box<record::Args>),
    /// List the recordings that the console made by itself
    Recordings,
    /// Print the report for recordings, dumps, logs or pasted output
    Report(report::Args),
    /// Open the console on a recording, or on dumps, logs and pasted output
    Replay(console::ReplayArgs),
    /// Report on one process to a console, over standard input and output
    Agent(agent::Args),
    /// Run a faulty pattern and its repair against the servers, and compare them
    Verify(Box<verify::Args>),
    /// Open the console on a staged incident
    Demo(demo::Args),
    /// Stage an incident on throwaway servers
    Lab(lab::Args),
    /// List, read or validate playbooks
    Playbooks(playbooks::Args),
    /// Print a completion script for a shell
    Completions(manual::CompletionArgs),
    /// Print the manual page; read it with `rediag man | man -l -`
    Man,
    /// Print the least ACL rule for rediag's user
    Acl(acl::Args),
}

/// Runs the program.
pub fn main() -> ExitCode {
    let cli = Cli::try_parse()
        .unwrap_or_else(|error| usage_error::for_the_user(error, Cli::command()).exit());
    exit::status(run(cli))
}

fn run(cli: Cli) -> Outcome {
    if let Some(path) = &cli.log_file {
        log_file::start(path)?;
    }
    // The sources run on the one worker, so that neither they nor the screen wait for the other.
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let outcome = runtime.block_on(async {
        match cli.command {
            Some(Command::Check(args)) => check::run(*args).await,
            Some(Command::Record(args)) => record::run(*args).await,
            Some(Command::Recordings) => record::list(),
            Some(Command::Report(args)) => report::run(args),
            Some(Command::Agent(args)) => agent::run(args).await,
            Some(Command::Verify(args)) => verify::run(*args).await,
            Some(Command::Lab(args)) => lab::run(args).await,
            Some(Command::Playbooks(args)) => playbooks::run(args),
            Some(Command::Acl(args)) => acl::run(args),
            Some(Command::Replay(args)) => console::replay(args).await,
            Some(Command::Demo(args)) => demo::run(args).await,
            Some(Command::Completions(args)) => manual::completions(args, Cli::command()),
            Some(Command::Man) => manual::man(Cli::command()),
            None => console::live(cli.live, cli.screen).await,
        }
    });
    // The agents are ended as their tasks are dropped, but a name lookup that hangs must not keep
    // us from exiting.
    runtime.shutdown_timeout(Duration::from_secs(3));
    outcome
}

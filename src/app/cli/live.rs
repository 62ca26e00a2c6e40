//! The flags that every live command has, and watching without a console.

use std::time::Duration;

use anyhow::{Result, bail};

use super::connection::{ConnectionArgs, duration};
use super::exit::{interruption, tell, usage};
use super::playbooks::PlaybookArgs;
use crate::app::session::{Session, Sources};
use crate::base::consent::Consent;
use crate::sources::agent::{AgentSpec, RemoteHost};

const SHORTEST_INTERVAL: Duration = Duration::from_millis(100);
const LONGEST_INTERVAL: Duration = Duration::from_secs(30);
const LONGEST_WAIT_FOR_SAMPLES: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub struct LiveArgs {
    /// Also watch this process on this host; may be repeated
    #[arg(long)]
    pid: Vec<u32>,
    /// Also watch a process elsewhere: --agent 'ssh app1 rediag agent --pid 4242'; may be repeated
    #[arg(long, value_name = "COMMAND")]
    agent: Vec<String>,
    /// Watch every connected process on the hosts of --on, reached by this: --via 'ssh {}'
    #[arg(long, value_name = "COMMAND", requires = "on")]
    via: Option<String>,
    /// The names for the {} in --via, with commas or line breaks between; may be repeated
    #[arg(long, value_name = "HOSTS", requires = "via")]
    on: Vec<String>,
    /// Permit more than reading counters; several with commas between
    #[arg(long, value_delimiter = ',', value_name = "WHAT")]
    allow: Vec<Consent>,
    /// Seconds between samples, from 0.1 to 30
    #[arg(short = 'i', value_name = "SECONDS", default_value = "1", value_parser = interval)]
    interval: Duration,
    #[command(flatten)]
    playbooks: PlaybookArgs,
    #[command(flatten)]
    connection: ConnectionArgs,
}

impl LiveArgs {
    pub fn start(self) -> Result<Session> {
        let hosts = self.hosts()?.into_iter().map(AgentSpec::Host);
        let (playbook_set, answers) = self.playbooks.load()?;
        let commands = self
            .agent
            .into_iter()
            .zip(1..)
            .map(|(command, number)| AgentSpec::Command { command, number });
        let pids = itertools::Itertools::unique(self.pid.into_iter()).map(AgentSpec::Pid);
        let agents: Vec<AgentSpec> = pids.chain(commands).chain(hosts).collect();
        let takes_nodes_from_agents = !agents.is_empty() && !self.connection.names_a_server();
        let mut connection = self.connection.options()?;
        if takes_nodes_from_agents {
            connection.seeds.clear();
        }
        let sources = Sources {
            connection,
            agents,
            consents: self.allow.into_iter().collect(),
            interval: self.interval,
        };
        let mut session = Session::start(sources, playbook_set).map_err(usage)?;
        for answer in answers {
            session.mark(answer);
        }
        Ok(session)
    }

    fn hosts(&self) -> Result<Vec<RemoteHost>> {
        let Some(via) = &self.via else { return Ok(Vec::new()) };
        if !self.connection.names_a_server() {
            return Err(usage("--via finds the processes by their server, so name one: HOST:PORT"));
        }
        RemoteHost::all(via, &self.on).map_err(usage)
    }
}

/// Watches until the time is up or the user interrupts. Ends at once if nothing can be read.
pub async fn watch(
    session: &mut Session,
    span: Option<Duration>,
    mut after_each_assessment: impl FnMut(&Session),
) -> Result<()> {
    // The sample that is due as the time runs out is worth the moment that it takes.
    let grace = Duration::from_millis(150);
    let mut time_up =
        std::pin::pin!(tokio::time::sleep(span.map_or(Duration::MAX, |span| span + grace)));
    let mut interrupted = std::pin::pin!(interruption()?);
    let mut work = None;
    loop {
        // A heap dump has paused the application, so its result is waited for.
        let latest = session.work_in_progress();
        if latest != work {
            work = latest;
            work.iter().for_each(tell);
        }
        tokio::select! {
            is_assessed = session.advance() => {
                if is_assessed {
                    after_each_assessment(session);
                }
            }
            () = &mut time_up, if work.is_none() && !session.has_arriving_hosts() => break,
            () = &mut interrupted => return Ok(()),
        }
        if session.false_start().is_some() {
            return Ok(());
        }
        if let Some(reason) = session.recording().and_then(|status| status.failure) {
            bail!(reason);
        }
    }
    tokio::select! {
        _ = tokio::time::timeout(LONGEST_WAIT_FOR_SAMPLES, session.finish_sampling()) => {}
        () = interrupted => {}
    }
    Ok(())
}

fn interval(text: &str) -> Result<Duration, String> {
    let is_allowed = |span: &Duration| (SHORTEST_INTERVAL..=LONGEST_INTERVAL).contains(span);
    Some(duration(text)?)
        .filter(is_allowed)
        .ok_or_else(|| "it must be from 0.1 to 30 seconds".to_owned())
}

//! `rediag verify`: a faulty pattern against its repair, on the user's own cluster.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::builder::RangedU64ValueParser;
use futures_util::FutureExt;
use indicatif::{ProgressBar, ProgressStyle};

use super::connection::{ConnectionArgs, duration};
use super::exit::{Outcome, interruption, tell, usage};
use super::output::OutputArgs;
use crate::analysis::diagnosis::Diagnosis;
use crate::analysis::playbook::PlaybookSet;
use crate::base::connect::Dialer;
use crate::base::consent::Consent;
use crate::evidence::verification::{Verdict, Verification};
use crate::evidence::{Evidence, Record};
use crate::experiments::verify::{
    Figures, Halt, Limits, MOST_KEYS_PER_CALL, Plan, Progress, Run, Servers,
};
use crate::report::{Format, Report};
use crate::sources::gate::Gate;

const INTERRUPTED: u8 = 130;

#[derive(clap::Args)]
pub struct Args {
    /// topology-storm, cross-slot-mget, pool-deadlock or round-trips
    playbook: String,
    /// How long to run, from 1s to 10m [default: 10s]
    #[arg(long = "for", value_name = "DURATION", value_parser = duration)]
    span: Option<Duration>,
    /// It needs `write`, for its own prefixed, expiring keys
    #[arg(long, value_delimiter = ',', value_name = "WHAT", hide_possible_values = true)]
    allow: Vec<Consent>,
    /// The service to run on, if the target is a Sentinel that watches several
    #[arg(long, value_name = "NAME")]
    sentinel_service: Option<String>,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    application: ApplicationArgs,
    #[command(flatten)]
    caps: CapArgs,
    #[command(flatten)]
    connection: ConnectionArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "The application to imitate")]
struct ApplicationArgs {
    /// How many callers it has
    #[arg(long, value_name = "N", value_parser = up_to(1_000_000))]
    threads: Option<usize>,
    /// How many keys it reads in one call
    #[arg(long, value_name = "N", value_parser = up_to(MOST_KEYS_PER_CALL))]
    batch_size: Option<usize>,
    /// How many connections its pool has for each node
    #[arg(long, value_name = "N", value_parser = up_to(1_000_000))]
    pool_size: Option<usize>,
    /// Its client sends the parts of a split MGET one after another
    #[arg(long)]
    sequential: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Caps")]
struct CapArgs {
    /// Operations a second over all nodes [default: 2,000 to 20,000, by playbook]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(100..))]
    max_rate: Option<u32>,
    /// The faulty pattern's connections over all nodes
    #[arg(long, value_name = "N", value_parser = up_to(10_000))]
    #[arg(default_value_t = Limits::default().connections)]
    max_connections: usize,
    /// What the names of its keys start with
    #[arg(long, value_name = "TEXT", default_value_t = Limits::default().key_prefix)]
    key_prefix: String,
}

pub async fn run(args: Args) -> Outcome {
    args.output.check()?;
    let ApplicationArgs { threads, batch_size, pool_size, sequential } = args.application;
    let limits = Limits {
        duration: args.span.unwrap_or(Limits::default().duration),
        rate: args.caps.max_rate,
        connections: args.caps.max_connections,
        key_prefix: args.caps.key_prefix,
    };
    let figures = Figures { threads, batch_size, pool_size, sequential };
    let plan = Plan::new(&args.playbook, figures, &limits).map_err(usage)?;
    for line in plan.statement().iter() {
        tell(textwrap::fill(line, 80));
    }
    if !args.allow.contains(&Consent::Write) {
        return Err(usage("nothing was sent; add --allow write to put this load on the servers"));
    }
    let dialer = Dialer::new(args.connection.options()?).map_err(usage)?;
    let servers =
        Servers { dialer, more_seeds: Vec::new(), sentinel_service: args.sentinel_service };
    match carry_out(plan, servers, Gate::allowing(args.allow.into_iter().collect())).await? {
        Ok(verification) => {
            let status = u8::from(verification.verdict != Verdict::Fixed);
            deliver(verification, &args.output)?;
            Ok(ExitCode::from(status))
        }
        Err(halt @ Halt::Unsuitable(_)) => Err(usage(halt)),
        Err(halt @ Halt::Cancelled(_)) => {
            tell(format!("rediag: {halt}"));
            Ok(ExitCode::from(INTERRUPTED))
        }
        Err(halt) => Err(halt.into()),
    }
}

async fn carry_out(
    plan: Plan,
    servers: Servers,
    gate: Gate,
) -> Result<Result<Box<Verification>, Halt>> {
    let mut interrupted = std::pin::pin!(interruption()?.fuse());
    let bar =
        ProgressBar::new(100).with_style(ProgressStyle::with_template("{percent:>3}% {msg}")?);
    let mut run = Run::start(plan, servers, gate);
    loop {
        tokio::select! {
            () = &mut interrupted => run.cancel(),
            progress = run.next() => match progress {
                Progress::Step(doing, done) => {
                    bar.set_message(doing);
                    bar.set_position((done * 100.0) as u64);
                }
                Progress::Round(_) => {}
                Progress::Finished(outcome) => {
                    bar.finish_and_clear();
                    return Ok(outcome);
                }
            },
        }
    }
}

/// As text and JSON the result stands alone. A document is a report that holds it.
fn deliver(verification: Box<Verification>, output: &OutputArgs) -> Result<()> {
    if output.format() == Format::Json {
        return output.write(&(serde_json::to_string_pretty(&verification)? + "\n"));
    }
    if output.format() == Format::Text {
        return output
            .write(&(crate::report::verification::lines(&verification, 80).join("\n") + "\n"));
    }
    let mut diagnosis = Diagnosis::new(PlaybookSet::default());
    diagnosis.ingest(Record::now(Evidence::Sent(verification.commands_sent.clone())));
    diagnosis.ingest(Record::now(Evidence::Verification(verification)));
    diagnosis.finish();
    output.deliver(&Report::of(&diagnosis)).map(drop)
}

fn up_to(most: usize) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=most as u64)
}

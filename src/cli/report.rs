//! `rediag report`: the report for files.

use std::path::PathBuf;

use super::exit::Outcome;
use super::output::OutputArgs;
use super::playbooks::PlaybookArgs;
use crate::replay::{self, Material};

#[derive(clap::Args)]
pub struct Args {
    /// Files or folders; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    playbooks: PlaybookArgs,
}

pub fn run(args: Args) -> Outcome {
    args.output.check()?;
    let (library, answers) = args.playbooks.load()?;
    let mut material = Material::open(&args.files)?;
    let span = material.span();
    answers.into_iter().for_each(|answer| material.mark(span.0, answer));
    args.output.deliver(&replay::report(&material, library, span, args.output.redact)?)
}

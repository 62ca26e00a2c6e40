//! `rediag report`: the report for files.

use std::path::PathBuf;

use super::exit::Outcome;
use super::output::OutputArgs;
use super::playbooks::PlaybookArgs;
use crate::diagnosis::Diagnosis;
use crate::evidence::{Evidence, Record};
use crate::import;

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
    let (library, answers) = args.playbooks.load()?;
    let mut diagnosis = Diagnosis::new(library);
    for record in import::read(&args.files) {
        diagnosis.ingest(record);
    }
    for answer in answers {
        diagnosis.ingest(Record { at: diagnosis.history.now, evidence: Evidence::Mark(answer) });
    }
    diagnosis.finish();
    args.output.deliver(&diagnosis)
}

//! `rediag playbooks`, and the flags that choose playbooks for the other commands.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use itertools::Itertools;

use super::exit::{Outcome, print, tell, usage};
use crate::analysis::playbook::vocabulary::SIGNALS;
use crate::analysis::playbook::{Mistake, Playbook, PlaybookSet};
use crate::app::cases::{self, Case};
use crate::base::text::{counted, printable, printable_lines};
use crate::evidence::Mark;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// Add your own playbooks; may be repeated
    #[arg(long, value_name = "DIR", global = true)]
    playbook_dir: Vec<PathBuf>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print a playbook's file, to read or to copy
    Show { id: String },
    /// Report every mistake in a folder of playbooks, or in one file
    Check { dir: PathBuf },
    /// List the signals that a playbook can read
    Signals,
    /// Run the playbooks over a folder of recorded cases, and compare with what each expects
    Test { dir: PathBuf },
}

#[derive(clap::Args)]
pub struct PlaybookArgs {
    /// Run only this playbook; may be repeated
    #[arg(long, value_name = "ID")]
    playbook: Vec<String>,
    /// Add your own playbooks; may be repeated
    #[arg(long, value_name = "DIR")]
    playbook_dir: Vec<PathBuf>,
    /// Answer a question that the console would ask: --answer topology-storm.library=Lettuce
    #[arg(long, value_name = "ID=CHOICE")]
    answer: Vec<String>,
}

impl PlaybookArgs {
    /// The playbooks to run, and the user's answers to their questions.
    pub fn load(&self) -> Result<(PlaybookSet, Vec<Mark>)> {
        let playbook_set = playbook_set(&self.playbook_dir)?;
        let answers = self.answer.iter().map(|text| answer(text, &playbook_set)).try_collect()?;
        let chosen = if self.playbook.is_empty() {
            playbook_set
        } else {
            playbook_set.only(&self.playbook).map_err(usage)?
        };
        Ok((chosen, answers))
    }
}

pub fn run(args: Args) -> Outcome {
    let mut playbook_set = playbook_set(&args.playbook_dir)?;
    let text = match args.action {
        None => playbook_set.playbooks().map(listing).join(""),
        Some(Action::Show { id }) => {
            playbook_set.source(&id).map_err(usage)?.replace("\r\n", "\n").replace('\t', "    ")
        }
        Some(Action::Check { dir }) => {
            let added = playbook_set.add(&dir).map_err(refusal)?;
            if !added.lesser_mistakes.is_empty() {
                return Err(refusal(added.lesser_mistakes));
            }
            let ids = added.ids;
            format!("No mistakes in {}: {}\n", counted(ids.len(), "playbook"), ids.join(", "))
        }
        Some(Action::Signals) => {
            let line = |(path, description): (String, String)| {
                format!("{path:<44} {description}").trim_end().to_owned() + "\n"
            };
            SIGNALS.paths("").into_iter().map(line).collect()
        }
        Some(Action::Test { dir }) => return test(&dir, &playbook_set),
    };
    print(&printable_lines(&text))?;
    Ok(ExitCode::SUCCESS)
}

/// A case that cannot be tried does not keep the others from running.
fn test(folder: &Path, playbook_set: &PlaybookSet) -> Outcome {
    let files = cases::find(folder).map_err(|error| usage(format!("{error:#}")))?;
    let mut failed = 0;
    let mut mistakes = Vec::new();
    for file in &files {
        let case = Case::read(file, playbook_set, |text| answer(text, playbook_set));
        let line = match case.and_then(|case| case.differences(playbook_set)) {
            Ok(differences) if differences.is_empty() => format!("ok      {}", file.display()),
            Ok(differences) => {
                failed += 1;
                format!("FAILED  {}: {}", file.display(), differences.join("; "))
            }
            Err(error) => {
                mistakes.push(format!("{}: {error:#}", file.display()));
                format!("BAD     {}", file.display())
            }
        };
        print(&(printable(&line) + "\n"))?;
    }
    let passed = files.len() - failed - mistakes.len();
    print(&format!("{passed} of {} passed.\n", counted(files.len(), "case")))?;
    if !mistakes.is_empty() {
        return Err(usage(mistakes.join("\nrediag: ")));
    }
    Ok(ExitCode::from(u8::from(failed > 0)))
}

pub fn playbook_set(folders: &[PathBuf]) -> Result<PlaybookSet> {
    let mut playbook_set = PlaybookSet::built_in().map_err(refusal)?;
    for folder in folders {
        for mistake in playbook_set.add(folder).map_err(refusal)?.lesser_mistakes {
            tell(format!("rediag: warning: {mistake}"));
        }
    }
    Ok(playbook_set)
}

fn refusal(mistakes: Vec<Mistake>) -> anyhow::Error {
    usage(mistakes.iter().join("\nrediag: "))
}

fn listing(playbook: &Playbook) -> String {
    let id = format!("{:<19} ", playbook.id());
    let indent = " ".repeat(20);
    let about = playbook.about.split_whitespace().join(" ");
    textwrap::fill(
        &about,
        textwrap::Options::new(80).initial_indent(&id).subsequent_indent(&indent),
    ) + "\n"
}

fn answer(text: &str, playbook_set: &PlaybookSet) -> Result<Mark> {
    let form = || usage("write --answer as PLAYBOOK.STEP=CHOICE");
    let (question, typed) = text.split_once('=').ok_or_else(form)?;
    let (playbook, step) = question.split_once('.').ok_or_else(form)?;
    let steps = &playbook_set.get(playbook).map_err(usage)?.steps;
    let asking = steps.iter().find(|own| own.id.get_ref() == step && !own.ask.is_empty());
    let choices =
        &asking.ok_or_else(|| usage(format!("{playbook} asks no question `{step}`")))?.ask;
    let choice = choices.iter().find(|choice| choice.eq_ignore_ascii_case(typed.trim()));
    let choice = choice
        .ok_or_else(|| usage(format!("the choices for {question} are: {}", choices.join(", "))))?;
    Ok(Mark::Answered { question: question.to_owned(), answer: choice.clone() })
}

//! The case file. Users write these, so a key may be added but never renamed or removed.

use std::fs;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result, anyhow, bail, ensure};
use itertools::Itertools;
use serde::Deserialize;
use strum::VariantNames;

use super::expectation::Expectation;
use crate::analysis::playbook::PlaybookSet;
use crate::analysis::playbook::format::Conclusion;
use crate::evidence::Mark;

const LARGEST_FILE: u64 = 1 << 20;

pub struct Case {
    pub(super) files: Vec<PathBuf>,
    pub(super) answers: Vec<Mark>,
    pub(super) expected: Expectation,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct CaseFile {
    files: Vec<PathBuf>,
    answers: Vec<String>,
    leads: Option<String>,
    conclusion: Option<String>,
    severity: Option<String>,
    certainty: Option<String>,
    words: Vec<String>,
    quiet: bool,
    ruled_out: Vec<String>,
    not_checked: Vec<String>,
}

/// Every `.toml` file in a folder and the folders below it, in order; or the one file named.
pub fn find(path: &Path) -> Result<Vec<PathBuf>> {
    if path.is_file() {
        return Ok(vec![path.to_owned()]);
    }
    let mut files = Vec::new();
    add_files_under(path, &mut files)?;
    ensure!(!files.is_empty(), "{}: there is no .toml file in it", path.display());
    files.sort();
    Ok(files)
}

fn add_files_under(folder: &Path, files: &mut Vec<PathBuf>) -> Result<()> {
    for entry in fs::read_dir(folder).with_context(|| folder.display().to_string())? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().to_lowercase();
        if name.starts_with('.') {
            continue;
        }
        // A link to a folder is not followed, since it could lead in a circle.
        if entry.file_type()?.is_dir() {
            add_files_under(&entry.path(), files)?;
        } else if name.ends_with(".toml") {
            files.push(entry.path());
        }
    }
    Ok(())
}

impl Case {
    /// Every name in it is checked, so that a misspelt one is not taken for a playbook's failure.
    pub fn read(
        path: &Path,
        playbook_set: &PlaybookSet,
        parse_answer: impl Fn(&str) -> Result<Mark>,
    ) -> Result<Self> {
        let written = CaseFile::read(path)?;
        written.check_expectations()?;
        written.check_names(playbook_set)?;
        Ok(Self {
            files: written.files_beside(path)?,
            answers: written.answers.iter().map(|text| parse_answer(text)).try_collect()?,
            expected: Expectation {
                leads: written.leads,
                conclusion: written.conclusion,
                severity: level("severity", written.severity)?,
                certainty: level("certainty", written.certainty)?,
                words: written.words,
                is_quiet: written.quiet,
                ruled_out: written.ruled_out,
                not_checked: written.not_checked,
            },
        })
    }
}

impl CaseFile {
    fn read(path: &Path) -> Result<Self> {
        ensure!(path.metadata()?.len() <= LARGEST_FILE, "it is over 1 MB, the limit for a case");
        let source = fs::read_to_string(path)?;
        let error = match toml::from_str(&source) {
            Ok(written) => return Ok(written),
            Err(error) => error,
        };
        if source.parse::<toml::Table>().is_ok_and(|table| table.contains_key("step")) {
            bail!("it is a playbook and not a case; keep the cases in a folder of their own");
        }
        let offset = error.span().map_or(0, |span| span.start);
        let line = source.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1;
        bail!("line {line}: {}", error.message())
    }

    fn check_expectations(&self) -> Result<()> {
        if self.leads.is_some() {
            return Ok(());
        }
        let details = [&self.conclusion, &self.severity, &self.certainty];
        ensure!(
            details.iter().all(|detail| detail.is_none()) && self.words.is_empty(),
            "`conclusion`, `severity`, `certainty` and `words` are about the leading finding, \
             so name its playbook with `leads`"
        );
        ensure!(
            self.quiet || !self.ruled_out.is_empty() || !self.not_checked.is_empty(),
            "it expects nothing; add `leads = \"PLAYBOOK\"` or `quiet = true`"
        );
        Ok(())
    }

    fn check_names(&self, playbook_set: &PlaybookSet) -> Result<()> {
        for id in self.leads.iter().chain(&self.ruled_out).chain(&self.not_checked) {
            playbook_set.get(id).map_err(anyhow::Error::msg)?;
        }
        if let (Some(id), Some(conclusion)) = (&self.leads, &self.conclusion) {
            let playbook = playbook_set.get(id).map_err(anyhow::Error::msg)?;
            ensure!(
                playbook.conclusions.iter().any(|known| is_named(known, conclusion)),
                "{id} has no conclusion `{conclusion}`; it has {}",
                playbook.conclusions.iter().map(|known| known.id.get_ref()).join(", ")
            );
        }
        Ok(())
    }

    fn files_beside(&self, case: &Path) -> Result<Vec<PathBuf>> {
        ensure!(!self.files.is_empty(), "it names no evidence; add `files = [\"NAME.rediag\"]`");
        let mut files = Vec::new();
        for name in &self.files {
            let file = case.with_file_name("").join(name);
            file.metadata().with_context(|| format!("cannot read {}", file.display()))?;
            files.push(file);
        }
        Ok(files)
    }
}

/// In a report, each finding of a conclusion with `each` has a suffix of its own.
fn is_named(conclusion: &Conclusion, name: &str) -> bool {
    let id = conclusion.id.get_ref();
    name == id || (conclusion.each.is_some() && name.starts_with(&format!("{id}-")))
}

fn level<Level: FromStr + VariantNames>(key: &str, word: Option<String>) -> Result<Option<Level>> {
    let Some(word) = word else { return Ok(None) };
    match word.parse() {
        Ok(level) => Ok(Some(level)),
        Err(_) => Err(anyhow!("`{word}` is no {key}; write one of {}", Level::VARIANTS.join(", "))),
    }
}

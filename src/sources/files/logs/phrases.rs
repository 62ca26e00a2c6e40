//! The phrases of `assets/log-phrases.toml` and of the user's own files, and what each means.

use std::collections::BTreeMap;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, OnceLock};

use anyhow::{Context as _, Result, anyhow, ensure};
use regex::Regex;
use serde::{Deserialize, Deserializer, de};

use super::search::{SHORTEST_PHRASE, Search};
use crate::evidence::logs::ErrorKind;

const LARGEST_FILE: u64 = 256 << 10;

/// How much must show that an error is about Redis, and not about a database or an HTTP call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Context {
    #[default]
    Anywhere,
    NearMention,
    NearClient,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Calm,
    Warning,
    Error,
}

#[derive(Clone, Copy)]
pub enum Meaning {
    Error(ErrorKind, Context),
    /// None where several libraries use the name.
    Client(Option<&'static Library>),
    /// It counts only in the top frame of a stack trace.
    Frame(&'static Library),
    /// The line has the library's own measurements.
    Figures(&'static Library),
    Mention,
    /// The node's address follows. It follows many errors too.
    Address,
    Dialling,
    Level(Level),
    ClassEnding,
    ServerCode,
    SystemCode,
    Failure,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Library {
    pub name: String,
    /// Its name is given only when that of the library inside it is not.
    #[serde(default)]
    pub wraps_another: bool,
    #[serde(default)]
    names: Vec<Phrase>,
    #[serde(default)]
    frames: Vec<Phrase>,
    #[serde(default)]
    figures_near: Vec<Phrase>,
    #[serde(default)]
    figures: BTreeMap<String, Pattern>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Phrases {
    mentions: Vec<Phrase>,
    clients: Vec<Phrase>,
    addresses: Vec<Phrase>,
    dialling: Vec<Phrase>,
    class_endings: Vec<Phrase>,
    server_codes: Vec<Phrase>,
    system_codes: Vec<Phrase>,
    failures: Vec<Phrase>,
    nothing: Vec<String>,
    levels: BTreeMap<Level, Vec<Phrase>>,
    library: Vec<Library>,
    errors: BTreeMap<ErrorKind, ErrorPhrases>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ErrorPhrases {
    anywhere: Vec<Phrase>,
    near_mention: Vec<Phrase>,
    near_client: Vec<Phrase>,
}

struct Phrase(String);

/// Its first group is a number. It is compiled only if a log needs it.
struct Pattern {
    text: String,
    regex: OnceLock<Option<Regex>>,
}

static USERS_PHRASES: OnceLock<Vec<Phrases>> = OnceLock::new();
static BUILT_IN: LazyLock<Phrases> = LazyLock::new(|| {
    toml::from_str(include_str!("../../../../assets/log-phrases.toml")).expect("tests read it")
});
static SEARCH: LazyLock<Search<Meaning>> =
    LazyLock::new(|| Search::of(all_files().flat_map(Phrases::meanings)));

/// For every log that this process reads, so it must be called before the first.
pub fn add_files(paths: &[PathBuf]) -> Result<()> {
    let read = |path: &PathBuf| read_file(path).with_context(|| path.display().to_string());
    let files = paths.iter().map(read).collect::<Result<_>>()?;
    ensure!(USERS_PHRASES.set(files).is_ok(), "the phrases for logs have been read already");
    Ok(())
}

/// Calls `found` with the meaning and the place of each phrase, in the order of their starts.
pub fn each_in(line: &str, found: impl FnMut(Meaning, Range<usize>)) {
    SEARCH.each(line, found);
}

/// Whether the text after `err=` or the like says that there was none.
pub fn starts_with_nothing(text: &str) -> bool {
    text.is_empty() || all_files().flat_map(|it| &it.nothing).any(|word| text.starts_with(word))
}

fn all_files() -> impl Iterator<Item = &'static Phrases> {
    std::iter::once(&*BUILT_IN).chain(USERS_PHRASES.get_or_init(Vec::new))
}

fn read_file(path: &Path) -> Result<Phrases> {
    let metadata = fs::metadata(path)?;
    ensure!(
        metadata.is_file() && metadata.len() <= LARGEST_FILE,
        "it must be a file of up to 256 KB"
    );
    let text = fs::read_to_string(path)?;
    let phrases: Phrases = toml::from_str(&text).map_err(|error| {
        let before = &text[..error.span().map_or(0, |span| span.start)];
        anyhow!("line {}: {}", before.matches('\n').count() + 1, error.message())
    })?;
    for (name, pattern) in phrases.library.iter().flat_map(|library| &library.figures) {
        let groups =
            Regex::new(&pattern.text).with_context(|| format!("figure {name}"))?.captures_len();
        ensure!(groups > 1, "figure {name} needs a group in brackets, around its number");
    }
    Ok(phrases)
}

impl Library {
    /// Each measurement in the line, by name.
    pub fn figures_in(&self, line: &str) -> Vec<(&str, f64)> {
        let mut figures = Vec::new();
        for (name, Pattern { text, regex }) in &self.figures {
            let Some(regex) = regex.get_or_init(|| Regex::new(text).ok()) else { continue };
            let numbers =
                regex.captures_iter(line).filter_map(|it| it.get(1)?.as_str().parse().ok());
            let numbers = numbers.filter(|number: &f64| number.is_finite()).take(8);
            figures.extend(numbers.map(|number| (name.as_str(), number)));
        }
        figures
    }
}

impl Phrases {
    fn meanings(&'static self) -> Vec<(&'static str, Meaning)> {
        let mut groups = vec![
            (Meaning::Mention, &self.mentions),
            (Meaning::Client(None), &self.clients),
            (Meaning::Address, &self.addresses),
            (Meaning::Dialling, &self.dialling),
            (Meaning::ClassEnding, &self.class_endings),
            (Meaning::ServerCode, &self.server_codes),
            (Meaning::SystemCode, &self.system_codes),
            (Meaning::Failure, &self.failures),
        ];
        for (&level, words) in &self.levels {
            groups.push((Meaning::Level(level), words));
        }
        for library in &self.library {
            groups.push((Meaning::Client(Some(library)), &library.names));
            groups.push((Meaning::Frame(library), &library.frames));
            groups.push((Meaning::Figures(library), &library.figures_near));
        }
        for (&kind, errors) in &self.errors {
            groups.push((Meaning::Error(kind, Context::Anywhere), &errors.anywhere));
            groups.push((Meaning::Error(kind, Context::NearMention), &errors.near_mention));
            groups.push((Meaning::Error(kind, Context::NearClient), &errors.near_client));
        }
        let mut meanings = Vec::new();
        for (meaning, group) in groups {
            meanings.extend(group.iter().map(|phrase| (phrase.0.as_str(), meaning)));
        }
        meanings
    }
}

impl<'de> Deserialize<'de> for Phrase {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let text = String::deserialize(input)?;
        if text.len() < SHORTEST_PHRASE {
            return Err(de::Error::custom("a phrase needs four characters or more"));
        }
        Ok(Self(text))
    }
}

impl<'de> Deserialize<'de> for Pattern {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Ok(Self { text: String::deserialize(input)?, regex: OnceLock::new() })
    }
}

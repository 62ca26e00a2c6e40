//! The phrases of `assets/log-phrases.toml`, all of which are searched for in one pass over a line.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use serde::Deserialize;

use crate::evidence::logs::ErrorKind;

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
    names: Vec<String>,
    #[serde(default)]
    frames: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Phrases {
    mentions: Vec<String>,
    clients: Vec<String>,
    addresses: Vec<String>,
    dialling: Vec<String>,
    class_endings: Vec<String>,
    server_codes: Vec<String>,
    system_codes: Vec<String>,
    failures: Vec<String>,
    nothing: Vec<String>,
    levels: BTreeMap<Level, Vec<String>>,
    library: Vec<Library>,
    errors: BTreeMap<ErrorKind, ErrorPhrases>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ErrorPhrases {
    anywhere: Vec<String>,
    near_mention: Vec<String>,
    near_client: Vec<String>,
}

struct Search {
    automaton: AhoCorasick,
    /// By the number of the phrase.
    meanings: Vec<Meaning>,
}

static PHRASES: LazyLock<Phrases> = LazyLock::new(|| {
    toml::from_str(include_str!("../../../../assets/log-phrases.toml")).expect("tests read it")
});
static SEARCH: LazyLock<Search> = LazyLock::new(|| Search::of(&PHRASES));

/// The meaning and the place of each phrase in the line, in the order of their ends.
pub fn in_line(line: &str) -> impl Iterator<Item = (Meaning, Range<usize>)> {
    let Search { automaton, meanings } = &*SEARCH;
    automaton.find_overlapping_iter(line).map(|it| (meanings[it.pattern().as_usize()], it.range()))
}

/// Whether the text after `err=` or the like says that there was none.
pub fn starts_with_nothing(text: &str) -> bool {
    text.is_empty() || PHRASES.nothing.iter().any(|word| text.starts_with(word))
}

impl Search {
    fn of(phrases: &'static Phrases) -> Self {
        let mut groups = vec![
            (Meaning::Mention, &phrases.mentions),
            (Meaning::Client(None), &phrases.clients),
            (Meaning::Address, &phrases.addresses),
            (Meaning::Dialling, &phrases.dialling),
            (Meaning::ClassEnding, &phrases.class_endings),
            (Meaning::ServerCode, &phrases.server_codes),
            (Meaning::SystemCode, &phrases.system_codes),
            (Meaning::Failure, &phrases.failures),
        ];
        for (&level, words) in &phrases.levels {
            groups.push((Meaning::Level(level), words));
        }
        for library in &phrases.library {
            groups.push((Meaning::Client(Some(library)), &library.names));
            groups.push((Meaning::Frame(library), &library.frames));
        }
        for (&kind, errors) in &phrases.errors {
            groups.push((Meaning::Error(kind, Context::Anywhere), &errors.anywhere));
            groups.push((Meaning::Error(kind, Context::NearMention), &errors.near_mention));
            groups.push((Meaning::Error(kind, Context::NearClient), &errors.near_client));
        }
        let (mut texts, mut meanings) = (Vec::new(), Vec::new());
        for (meaning, group) in groups {
            texts.extend(group);
            meanings.resize(texts.len(), meaning);
        }
        let mut builder = AhoCorasick::builder();
        builder.match_kind(MatchKind::Standard).kind(Some(AhoCorasickKind::DFA)).prefilter(false);
        Self { automaton: builder.build(texts).expect("the phrases are few"), meanings }
    }
}

//! Finding names inside other text: those that the evidence has elsewhere, and any address.

use std::cmp::Reverse;
use std::net::IpAddr;
use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use regex::Regex;

use super::stand_ins::{Kind, StandIns};

/// A shorter name cannot be told from a word or a figure.
const SHORTEST_NAME: usize = 3;

/// Each has what it finds in its last group.
static SHAPES: LazyLock<[(Regex, Kind); 5]> = LazyLock::new(|| {
    let shapes = [
        (r"(?:://)?([^\s/@]+)@", Kind::User),
        (r"(?:\bUser |DnsName\(.)([^\s\x22]+)(?: has |\x22)", Kind::User),
        (r"\b((?:[[:alnum:]_-]+\.)+[a-z]{2,})\b", Kind::Host),
        (r"\b([[:alpha:]][[:alnum:]_-]*):[0-9]{4,5}\b", Kind::Host),
        (r"(?:^|[\s(=\x22'`])(~?(?:/[^\s/,;:)\x22'`]+){2,})", Kind::Source),
    ];
    shapes.map(|(pattern, kind)| (Regex::new(pattern).expect("a valid pattern"), kind))
});
static IP_ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"[0-9]{1,3}(?:\.[0-9]{1,3}){3}|[[:xdigit:]]*(?::[[:xdigit:]]*){2,}";
    Regex::new(pattern).expect("a valid pattern")
});

pub struct Finder {
    names: AhoCorasick,
    stand_ins: Vec<String>,
}

enum Found<'a> {
    Known(&'a str),
    New(Kind),
}

impl Finder {
    pub fn of(mut known: Vec<(String, String)>) -> anyhow::Result<Self> {
        known.retain(|(name, _)| name.len() >= SHORTEST_NAME && name.parse::<u16>().is_err());
        let (names, stand_ins): (Vec<_>, _) = known.into_iter().unzip();
        Ok(Self {
            names: AhoCorasick::builder().ascii_case_insensitive(true).build(names)?,
            stand_ins,
        })
    }

    pub fn replace_in_prose(&self, text: &str, stand_ins: &mut StandIns) -> String {
        let shaped = SHAPES.iter().flat_map(|(shape, kind)| {
            let groups = shape.captures_iter(text).filter_map(|found| found.get(1));
            groups.map(|group| (group.range(), Found::New(*kind)))
        });
        replace(text, self.known(text).chain(ip_addresses(text)).chain(shaped), stand_ins)
    }

    /// A client called `redis` must not change what a frame of `redis.clients` means.
    pub fn replace_in_code(&self, text: &str, stand_ins: &mut StandIns) -> String {
        let is_word = |span: &Range<usize>| {
            let name = &text[span.clone()];
            name.chars().all(char::is_alphabetic) || name.parse::<f64>().is_ok()
        };
        let known = self.known(text).filter(|(span, _)| !is_word(span));
        replace(text, known.chain(ip_addresses(text)), stand_ins)
    }

    fn known<'a>(&'a self, text: &'a str) -> impl Iterator<Item = (Range<usize>, Found<'a>)> {
        let found =
            self.names.find_overlapping_iter(text).filter(|it| stands_alone(text, it.range()));
        found.map(|it| (it.range(), Found::Known(&self.stand_ins[it.pattern().as_usize()])))
    }
}

fn ip_addresses<'a>(text: &'a str) -> impl Iterator<Item = (Range<usize>, Found<'a>)> {
    let address = |found: regex::Match| {
        // A port may follow an IPv6 address without brackets, and a colon may end a clause.
        let ends = [found.len(), found.as_str().rfind(':').unwrap_or(0)];
        let end = ends
            .into_iter()
            .find(|&end| end > 2 && found.as_str()[..end].parse::<IpAddr>().is_ok())?;
        Some(found.start()..found.start() + end)
    };
    let spans = IP_ADDRESS.find_iter(text).filter_map(address);
    let is_address =
        |span: &Range<usize>| text[span.clone()].contains('.') || stands_alone(text, span.clone());
    spans.filter(is_address).map(|span| (span, Found::New(Kind::Host)))
}

fn stands_alone(text: &str, span: Range<usize>) -> bool {
    let joins = |at: usize| {
        text[..at].ends_with(|it: char| it.is_ascii_alphanumeric())
            && text[at..].starts_with(|it: char| it.is_ascii_alphanumeric())
    };
    !joins(span.start) && !joins(span.end)
}

/// Where two overlap, the earlier and then the longer wins.
fn replace<'a>(
    text: &str,
    found: impl Iterator<Item = (Range<usize>, Found<'a>)>,
    stand_ins: &mut StandIns,
) -> String {
    let mut found: Vec<_> = found.collect();
    found.sort_by_key(|(span, _)| (span.start, Reverse(span.end)));
    let (mut replaced, mut done) = (String::new(), 0);
    for (span, found) in found {
        if span.start >= done {
            replaced += &text[done..span.start];
            replaced += &match found {
                Found::Known(stand_in) => stand_in.to_owned(),
                Found::New(kind) => stand_ins.of(kind, &text[span.clone()]),
            };
        }
        done = done.max(span.end);
    }
    replaced + &text[done..]
}

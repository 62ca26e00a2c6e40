//! The two things that are copied out of a line: an exception's class and a node's address.

use std::ops::Range;

use crate::base::connect::address;

const LONGEST_CLASS: usize = 160;

/// Whether the phrase at that place is not part of a longer word, or of a path.
pub fn stands_alone(line: &str, place: Range<usize>) -> bool {
    let bytes = line.as_bytes();
    let before = place.start.checked_sub(1).map_or(b' ', |index| bytes[index]);
    let after = bytes.get(place.end).copied().unwrap_or(b' ');
    let is_joined_before = is_in_word(bytes[place.start]) && (is_in_word(before) || before == b'/');
    let is_joined_after = is_in_word(bytes[place.end - 1]) && is_in_word(after);
    // `log_level":"error"` is a level, though `MAX_ERROR` is not.
    let is_field_name = before == b'_' && bytes[place.start].is_ascii_lowercase();
    (is_field_name || !is_joined_before) && !is_joined_after
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

/// The class whose name has that ending, as in `java.io.IOException`, `Redis::CommandError` or
/// `Predis\ClientException`.
pub fn class_ending_at(line: &str, ending: Range<usize>) -> Option<&str> {
    let after = &line[ending.end..];
    if after.bytes().next().is_some_and(|byte| is_in_word(byte) || b".=".contains(&byte)) {
        return None;
    }
    let in_name = |byte: &u8| is_in_word(*byte) || b".$:\\".contains(byte);
    let length =
        line[..ending.end].bytes().rev().take(LONGEST_CLASS + 1).take_while(in_name).count();
    let name = without_lead(&line[ending.end - length..ending.end]);
    let own_name = name.rsplit(['.', ':', '\\', '$']).next()?;
    // By itself, `Error` is more often a word than a class.
    let is_only_a_word = name.len() == ending.len() && !after.starts_with(':');
    let is_json_key = after.starts_with("\":");
    let is_class = own_name.starts_with(|first: char| first.is_ascii_uppercase());
    (is_class && !is_only_a_word && !is_json_key && length <= LONGEST_CLASS).then_some(name)
}

/// Drops what ran into a name from the left: `key:`, or the end of a line that JSON has escaped.
fn without_lead(mut name: &str) -> &str {
    for escape in ["\\n", "\\t"] {
        name = name.rsplit_once(escape).map_or(name, |(_, rest)| rest);
    }
    let bytes = name.as_bytes();
    let is_colon = |index: usize| bytes.get(index) == Some(&b':');
    let is_lone_colon = |&index: &usize| {
        is_colon(index) && !is_colon(index + 1) && !is_colon(index.wrapping_sub(1))
    };
    let start = (0..bytes.len()).rev().find(is_lone_colon).map_or(0, |colon| colon + 1);
    name[start..].trim_start_matches(['.', ':', '\\'])
}

/// The start of the text without any `user:password@`. A password may hold any character, so the
/// `@` is looked for before anything is taken for the end of the address.
fn after_login(text: &str) -> Option<&str> {
    let mut words = text.split(' ');
    let word = words.next()?;
    // In JSON the next field follows with no space.
    let word = word.split_once("\",\"").map_or(word, |(value, _)| value);
    if let Some((_, place)) = word.rsplit_once('@') {
        return Some(place);
    }
    let may_be_cut_at_a_space = !word.ends_with([',', ']', ')', '.', ':', '"'])
        && words.next().is_some_and(|next| next.contains('@') && !next.contains('"'));
    (!may_be_cut_at_a_space).then_some(word)
}

/// From `host:6379`, `[host/10.0.0.1:6379]`, `host/<unresolved>:6379` or `redis://user:word@host:6379`.
pub fn leading_address(text: &str) -> Option<String> {
    let word = after_login(text)?.split([',', '"', ';', '?']).next()?;
    // Go gives both ends of a connection, and its JSON escapes the arrow.
    let after = |arrow: &[u8]| {
        Some(word.as_bytes().windows(arrow.len()).position(|it| it == arrow)? + arrow.len())
    };
    let peer = &word[after(b"->").or_else(|| after(b"-\\u003e")).unwrap_or(0)..];
    let word = peer.split('\\').next()?;
    let (host, after) = word.trim_end_matches([':', '.', ']', ')']).rsplit_once(':')?;
    let port = after.split('/').next()?.parse().ok()?;
    let host = host
        .strip_suffix("/<unresolved>")
        .unwrap_or(host)
        .rsplit('/')
        .next()?
        .trim_matches(['[', ']']);
    let in_host = |byte: u8| byte.is_ascii_alphanumeric() || b".-_:".contains(&byte);
    let is_host = (1..=253).contains(&host.len()) && host.bytes().all(in_host);
    // Otherwise `user:42`, the key, would pass for an address.
    let is_plausible = !host.contains(':') || host.parse::<std::net::Ipv6Addr>().is_ok();
    (is_host && is_plausible && port >= 1024).then(|| address::join(host, port))
}

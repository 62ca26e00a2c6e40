//! The two things that are copied out of a line: an exception's class and a node's address.

use std::ops::Range;

const LONGEST_CLASS: usize = 160;
const LONGEST_ADDRESS: usize = 4096;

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

pub fn is_in_class(byte: u8) -> bool {
    matches!(byte, b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'.' | b'$' | b':' | b'\\')
}

/// The class whose name has that ending, as in `java.io.IOException`, `Redis::CommandError` or
/// `Predis\ClientException`.
pub fn class_ending_at(line: &str, ending: Range<usize>) -> Option<&str> {
    let after = &line[ending.end..];
    if after.bytes().next().is_some_and(|byte| is_in_word(byte) || b".=".contains(&byte)) {
        return None;
    }
    let in_name = |byte: &u8| is_in_class(*byte);
    let length =
        line[..ending.end].bytes().rev().take(LONGEST_CLASS + 1).take_while(in_name).count();
    let name = without_lead(&line[ending.end - length..ending.end]);
    let own_name = name.as_bytes().rsplit(|&byte| !is_in_word(byte)).next()?;
    // By itself, `Error` is more often a word than a class.
    let is_only_a_word = name.len() == ending.len() && !after.starts_with(':');
    let is_json_key = after.starts_with("\":");
    let is_class = own_name.first().is_some_and(u8::is_ascii_uppercase);
    (is_class && !is_only_a_word && !is_json_key && length <= LONGEST_CLASS).then_some(name)
}

/// Drops what ran into a name from the left: `key:`, or the end of a line that JSON has escaped.
fn without_lead(name: &str) -> &str {
    let bytes = name.as_bytes();
    let is_colon = |index: usize| bytes.get(index) == Some(&b':');
    let start =
        memchr::memchr2_iter(b':', b'\\', bytes).rev().find_map(|index| match bytes[index..] {
            [b'\\', b'n' | b't', ..] => Some(index + 2),
            [b':', ..] if !is_colon(index + 1) && !is_colon(index.wrapping_sub(1)) => {
                Some(index + 1)
            }
            _ => None,
        });
    name[start.unwrap_or(0)..].trim_start_matches(['.', ':', '\\'])
}

/// The start of the text without any `user:password@`. A password may hold any character, so the
/// `@` is looked for before anything is taken for the end of the address.
fn after_login(text: &str) -> Option<&str> {
    let (word, rest) = split_at_space(text);
    if memchr::memchr(b'@', text.as_bytes()).is_none() {
        return Some(word);
    }
    // In JSON the next field follows with no space.
    let word = word.split_once("\",\"").map_or(word, |(value, _)| value);
    if let Some((_, place)) = word.rsplit_once('@') {
        return Some(place);
    }
    let (next, _) = split_at_space(rest);
    let may_be_cut_at_a_space = !word.ends_with([',', ']', ')', '.', ':', '"'])
        && next.contains('@')
        && !next.contains('"');
    (!may_be_cut_at_a_space).then_some(word)
}

fn split_at_space(text: &str) -> (&str, &str) {
    memchr::memchr(b' ', text.as_bytes()).map_or((text, ""), |at| (&text[..at], &text[at + 1..]))
}

/// Go gives both ends of a connection, and its JSON escapes the arrow between them.
fn peer_in(mut word: &str) -> &str {
    let ends_address = |byte: u8| matches!(byte, b',' | b'"' | b';' | b'?' | b'\\' | b'>');
    while let Some(end) = word.bytes().position(ends_address) {
        let (before, rest) = word.split_at(end);
        match rest.strip_prefix('>').or(rest.strip_prefix("\\u003e")) {
            Some(peer) if before.ends_with('-') => word = peer,
            // Java's name for an address that it has not looked up.
            Some(_) if before.ends_with("/<unresolved") => {
                let port = rest[1..].bytes().position(ends_address).unwrap_or(rest.len() - 1);
                return &word[..end + 1 + port];
            }
            _ => return before,
        }
    }
    word
}

/// From `host:6379`, `[host/10.0.0.1:6379]`, `host/<unresolved>:6379` or `redis://user:word@host:6379`.
fn leading_address(text: &str) -> Option<(&str, &str)> {
    let word = peer_in(after_login(text)?).trim_end_matches([':', '.', ']', ')']);
    let colon = word.bytes().rposition(|byte| byte == b':')?;
    let (host, after) = (&word[..colon], &word[colon + 1..]);
    let port = &after[..after.bytes().position(|byte| byte == b'/').unwrap_or(after.len())];
    let host = host.strip_suffix("/<unresolved>").unwrap_or(host);
    let start = host.bytes().rposition(|byte| byte == b'/').map_or(0, |slash| slash + 1);
    let host = host[start..].trim_matches(['[', ']']);
    let is_in_name = |byte: u8| is_in_word(byte) || byte == b'.' || byte == b'-';
    let is_host = ((1..=253).contains(&host.len()) && host.bytes().all(is_in_name))
        || host.parse::<std::net::Ipv6Addr>().is_ok();
    // Otherwise `user:42`, the key, would pass for an address.
    (is_host && port.parse::<u16>().ok()? >= 1024).then_some((host, port))
}

/// Adds the address that the text starts with, if it starts with one, as `host:port`.
pub fn write_leading_address(text: &str, address: &mut String) {
    // No address or password is longer, and the text may be megabytes.
    let text = &text[..text.floor_char_boundary(LONGEST_ADDRESS)];
    match leading_address(text) {
        Some((host, port)) if host.contains(':') => address.extend(["[", host, "]:", port]),
        Some((host, port)) => address.extend([host, ":", port]),
        None => {}
    }
}

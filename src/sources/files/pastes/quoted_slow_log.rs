//! SLOWLOG GET from redis-cli's `--json`, `--quoted-json` and `--csv`, also as `jq` lays it out.
//!
//! All of them write numbers bare and text in quotes, so an entry begins at three bare numbers,
//! and brackets need not be followed. Bytes that are not UTF-8 make the JSON invalid anyway.

use super::slow_log::{LONGEST_ITEM, MOST_ENTRIES, MOST_ITEMS, TIMES, is_client};
use super::{Block, Taken};
use crate::evidence::server::SlowEntry;
use crate::evidence::server_output::slow_log::RawEntry;
use crate::sources::files::found::Reply;
use crate::sources::files::text::Line;

#[derive(Default)]
pub struct QuotedSlowLogBlock {
    /// The bare numbers since the last text; only the last three are kept.
    numbers: Vec<u64>,
    /// The id, time and duration of the entry that is being read, and its texts.
    entry: Option<([u64; 3], Vec<String>)>,
    entries: Vec<SlowEntry>,
    is_cut: bool,
}

enum Token<'a> {
    Number(u64),
    Text(&'a str),
}

impl Block for QuotedSlowLogBlock {
    fn take(&mut self, line: &Line) -> Taken {
        let mut rest = line.text;
        let mut has_entry = self.entry.is_some();
        while let Some(token) = next_token(&mut rest) {
            match token {
                Token::Number(number) => self.take_number(number),
                Token::Text(text) if self.take_text(text) => has_entry = true,
                Token::Text(_) => return Taken::No,
            }
        }
        if !rest.is_empty() {
            self.is_cut |= has_entry && rest.starts_with('"');
            has_entry &= rest.len() < line.text.len() || rest.starts_with('"');
            self.numbers.clear();
            self.close_entry();
        }
        if has_entry { Taken::Yes } else { Taken::No }
    }

    fn finish(&mut self) -> Option<(Reply, bool)> {
        self.close_entry();
        let Self { entries, is_cut, numbers, .. } = std::mem::take(self);
        (!entries.is_empty()).then_some((Reply::SlowLog(entries), is_cut || numbers.len() > 1))
    }
}

impl QuotedSlowLogBlock {
    fn take_number(&mut self, number: u64) {
        if self.numbers.len() == 3 {
            self.numbers.remove(0);
        }
        self.numbers.push(number);
    }

    /// Says whether it is part of an entry.
    fn take_text(&mut self, text: &str) -> bool {
        if !self.numbers.is_empty() {
            self.close_entry();
            let head = <[u64; 3]>::try_from(std::mem::take(&mut self.numbers)).ok();
            let is_time = |seconds: u64| seconds.try_into().is_ok_and(|it| TIMES.contains(&it));
            self.entry = head.filter(|head| is_time(head[1])).map(|head| (head, Vec::new()));
        }
        let Some((_, texts)) = &mut self.entry else { return false };
        if texts.len() < MOST_ITEMS {
            texts.push(text[..text.floor_char_boundary(LONGEST_ITEM)].to_owned());
        }
        true
    }

    fn close_entry(&mut self) {
        let Some(([id, epoch_s, duration_us], texts)) = self.entry.take() else { return };
        let (words, client_address, client_name) = match &texts[..] {
            [words @ .., address, name] if is_client(address) => (words, &**address, &**name),
            // Any table of numbers and text could look like this, unless others came before.
            _ if self.entries.is_empty() => return,
            words => (words, "", ""),
        };
        self.is_cut |= client_address.is_empty() || self.entries.len() == MOST_ENTRIES;
        if self.entries.len() < MOST_ENTRIES {
            let epoch_s = epoch_s.cast_signed();
            let entry = RawEntry { id, epoch_s, duration_us, words, client_address, client_name };
            self.entries.push(entry.without_values());
        }
    }
}

/// None at the end of the line, or at what is no token; `rest` then begins there.
fn next_token<'a>(rest: &mut &'a str) -> Option<Token<'a>> {
    let text = rest.trim_start_matches(['[', ']', ',', ' ']);
    if text.is_empty() || text.starts_with('"') {
        *rest = text;
    }
    if let Some(quoted) = text.strip_prefix('"') {
        let end = closing_quote(quoted)?;
        *rest = &quoted[end + 1..];
        return Some(Token::Text(&quoted[..end]));
    }
    let (digits, after) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    let number = digits.parse().ok().filter(|_| after.starts_with([',', ']']))?;
    *rest = after;
    Some(Token::Number(number))
}

fn closing_quote(text: &str) -> Option<usize> {
    let mut bytes = text.bytes().enumerate();
    while let Some((place, byte)) = bytes.next() {
        match byte {
            b'"' => return Some(place),
            b'\\' => _ = bytes.next(),
            _ => {}
        }
    }
    None
}

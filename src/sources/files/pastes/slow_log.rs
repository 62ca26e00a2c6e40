//! SLOWLOG GET. A terminal gets it numbered and quoted; a pipe gets one bare item to a line.
//!
//! An entry is an id, a time, a duration, the command's words, the client's address and its name.
//! Nothing marks where the words end, so an entry is read once the next one has begun.

use std::net::IpAddr;
use std::ops::Range;

use super::{Block, Taken};
use crate::base::connect::address;
use crate::evidence::server::SlowEntry;
use crate::evidence::server_output::slow_log::RawEntry;
use crate::sources::files::found::Reply;
use crate::sources::files::text::Line;

/// The three numbers and the command's name.
const HEAD: usize = 4;
/// The server keeps 32 words of 128 bytes, and in a pipe each may have line breaks.
pub const MOST_ITEMS: usize = 400;
pub const LONGEST_ITEM: usize = 600;
pub const MOST_ENTRIES: usize = 100_000;
/// The seconds since 1970 that an entry's time can be.
pub const TIMES: Range<i64> = 1_000_000_000..4_000_000_000;

#[derive(Default)]
pub struct SlowLogBlock {
    /// Of the entry being read or, before the first, the last few numbers.
    items: Vec<String>,
    in_entry: bool,
    is_numbered: bool,
    has_client: bool,
    entries: Vec<SlowEntry>,
    is_cut: bool,
}

impl Block for SlowLogBlock {
    fn take(&mut self, line: &Line) -> Taken {
        let (item, is_numbered) = unnumbered(line.text);
        let is_filler =
            if self.in_entry { self.is_numbered && !is_numbered } else { item.is_empty() };
        if is_filler {
            return Taken::No;
        }
        let is_number = item.parse::<u64>().is_ok();
        if !self.in_entry && !is_number && self.items.len() < HEAD - 1 {
            self.items.clear();
            return Taken::No;
        }
        self.items.push(item[..item.floor_char_boundary(LONGEST_ITEM)].to_owned());
        let start = self.items.len().saturating_sub(HEAD);
        let may_end = !self.in_entry || self.has_client || is_numbered;
        if may_end && head(&self.items[start..]).is_some() {
            let next = self.items.split_off(start);
            self.close_entry();
            self.items = next;
            self.in_entry = true;
            self.is_numbered = is_numbered;
        } else if !self.in_entry {
            self.items.drain(..self.items.len().saturating_sub(HEAD - 1));
            self.items.retain(|_| is_number);
        } else if self.items.len() > MOST_ITEMS {
            self.close_entry();
        }
        // What follows the client may be any other text.
        let follows_client = self.items.iter().nth_back(1).is_some_and(|it| is_client(it));
        let is_taken = self.in_entry && (!self.has_client || follows_client && !item.contains(' '));
        self.has_client |= self.in_entry && is_client(item);
        if is_taken { Taken::Yes } else { Taken::No }
    }

    fn finish(&mut self) -> Option<(Reply, bool)> {
        self.close_entry();
        let Self { entries, is_cut, .. } = std::mem::take(self);
        (!entries.is_empty()).then_some((Reply::SlowLog(entries), is_cut))
    }
}

impl SlowLogBlock {
    fn close_entry(&mut self) {
        let items = std::mem::take(&mut self.items);
        let was_open = std::mem::take(&mut self.in_entry);
        self.has_client = false;
        let Some((id, epoch_s, duration_us)) = head(&items).filter(|_| was_open) else { return };
        let client = items.iter().rposition(|item| is_client(item));
        let words = &items[HEAD - 1..client.unwrap_or(items.len()).max(HEAD)];
        let name =
            client.and_then(|at| items.get(at + 1)).filter(|name| !name.contains([' ', '`']));
        let client_address = client.map_or("", |at| &items[at]);
        let client_name = name.map_or("", String::as_str);
        let entry = RawEntry { id, epoch_s, duration_us, words, client_address, client_name };
        self.is_cut = client.is_none() || self.entries.len() == MOST_ENTRIES;
        if self.entries.len() < MOST_ENTRIES {
            self.entries.push(entry.without_values());
        }
    }
}

/// The id, time and duration, if the items start as an entry does.
fn head(items: &[String]) -> Option<(u64, i64, u64)> {
    let [id, time, duration, command, ..] = items else { return None };
    let in_name = |byte: u8| byte.is_ascii_alphabetic() || b"._-".contains(&byte);
    let is_command = (2..40).contains(&command.len()) && command.bytes().all(in_name);
    let time = time.parse().ok().filter(|time| TIMES.contains(time))?;
    Some((id.parse().ok()?, time, duration.parse().ok()?)).filter(|_| is_command)
}

/// The item in `2) 1) (integer) 14` or `4) 1) "keys"`.
fn unnumbered(line: &str) -> (&str, bool) {
    let is_digit = |character: char| character.is_ascii_digit();
    let mut item = line;
    while item.starts_with(is_digit)
        && let Some(rest) = item.trim_start_matches(is_digit).strip_prefix(')')
    {
        item = rest.trim_start();
    }
    if item.len() == line.len() {
        return (line, false);
    }
    let quoted = item.strip_prefix('"').map(|rest| rest.strip_suffix('"').unwrap_or(rest));
    (quoted.or(item.strip_prefix("(integer) ")).unwrap_or(item), true)
}

/// A Unix socket's client is `/path:0`, and a script's is `?:0`.
pub fn is_client(item: &str) -> bool {
    let is_local = item.starts_with(['/', '?']) && item.ends_with(":0");
    is_local || address::split(item).is_some_and(|(host, _)| host.parse::<IpAddr>().is_ok())
}

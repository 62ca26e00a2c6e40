//! INFO, whole or a section at a time.

use std::collections::HashSet;

use super::{Block, Taken};
use crate::evidence::server_output::info::{self, Info};
use crate::sources::files::found::Reply;
use crate::sources::files::text::Line;

/// What the Server section begins with, in each make of server.
const VERY_FIRST_FIELDS: [&str; 5] =
    ["redis_version", "server_name", "garnet_version", "kvrocks_version", "version"];
/// How each other section's first field begins. Tickets lose the headings, which Markdown eats.
const FIRST_FIELDS: [&str; 11] = [
    "connected_clients",
    "used_memory",
    "loading",
    "total_connections_received",
    "role",
    "used_cpu_sys",
    "cmdstat_",
    "errorstat_",
    "latency_percentiles_usec_",
    "cluster_enabled",
    "db0",
];
const MOST_FIELDS: usize = 10_000;
const LONGEST_FIELD: usize = 4096;

#[derive(Default)]
pub struct InfoBlock {
    text: String,
    names: HashSet<String>,
    has_errors_heading: bool,
    /// Where the last line starts, if it has no line break.
    unfinished: Option<usize>,
    /// Other text has come since its last field.
    is_interrupted: bool,
    has_later_section: bool,
}

impl Block for InfoBlock {
    fn take(&mut self, line: &Line) -> Taken {
        let Some(name) = field_name(line.text) else {
            self.has_errors_heading |= line.text == "# Errorstats";
            let is_heading = line.text.starts_with("# ");
            self.is_interrupted = !is_heading && (self.is_interrupted || !line.text.is_empty());
            return Taken::No;
        };
        let is_very_first = VERY_FIRST_FIELDS.contains(&name);
        if (self.names.is_empty() || self.is_interrupted) && !is_very_first && !starts_section(name)
        {
            return Taken::No;
        }
        // Each module has a line of the same name.
        let is_again = self.names.contains(name) && name != "module";
        // INFO's first section, after others, is from a later call.
        if is_again || (is_very_first && self.has_later_section) {
            return Taken::StartsAnother;
        }
        if self.names.len() < MOST_FIELDS && self.names.insert(name.to_owned()) {
            self.unfinished = line.is_unfinished.then_some(self.text.len());
            self.text.extend([line.text, "\n"]);
        }
        self.is_interrupted = false;
        self.has_later_section |= starts_section(name);
        Taken::Yes
    }

    fn finish(&mut self) -> Option<(Reply, bool)> {
        let Self { mut text, names, has_errors_heading, unfinished, .. } = std::mem::take(self);
        if names.len() < 2 && !text.starts_with("cmdstat_") && !text.starts_with("errorstat_") {
            return None;
        }
        let has = |name: &str| names.contains(name);
        // Any configuration file may have a version.
        if text.starts_with("version:") && !has("redis_version") && !has("connected_clients") {
            return None;
        }
        // With the first two sections it is the default or the full INFO, whose end is known.
        let last_field = if has("connected_clients") { "cluster_enabled" } else { "lru_clock" };
        let is_other_make =
            ["garnet_version", "dragonfly_version", "kvrocks_version"].into_iter().any(has);
        let is_cut =
            has("redis_version") && !has(last_field) && (!is_other_make || unfinished.is_some());
        // Without its line break, a number may have lost digits.
        if let Some(start) = unfinished.filter(|_| is_cut) {
            text.truncate(start);
        }
        let has_error_counts = has_errors_heading || text.contains("errorstat_");
        Some((Reply::Info { info: Info::parse(info::trimmed(&text)), has_error_counts }, is_cut))
    }
}

fn starts_section(name: &str) -> bool {
    FIRST_FIELDS.iter().any(|first| name.starts_with(first))
}

fn field_name(line: &str) -> Option<&str> {
    if !line.starts_with(|first: char| first.is_ascii_lowercase()) || line.len() > LONGEST_FIELD {
        return None;
    }
    let in_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-|.".contains(byte);
    let (name, rest) = line.split_at(line.bytes().take_while(in_name).count());
    (rest.starts_with(':') && !rest.starts_with(": ")).then_some(name)
}

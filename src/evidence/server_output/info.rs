//! INFO: one `name:value` to a line, where a value may be a list of `key=value`.

use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashTable};

use crate::base::connect::address;

/// How the lines of the latencystats section begin. A command's name follows.
pub const PERCENTILES: &str = "latency_percentiles_usec_";
const OTHER_MAKES: [(&str, &str); 3] = [
    ("Garnet", "garnet_version"),
    ("Dragonfly", "dragonfly_version"),
    ("Kvrocks", "kvrocks_version"),
];

#[derive(Clone, Debug, Default)]
pub struct Info {
    text: String,
    fields: Vec<Field>,
    /// The first field of each name.
    by_name: HashTable<Field>,
    hasher: DefaultHashBuilder,
}

/// Where a line is in the text. It is small, since a thousand nodes' must fit the processor's cache.
#[derive(Clone, Copy, Debug)]
struct Field {
    start: u32,
    colon: u32,
    end: u32,
}

/// A line of commandstats, which counts from when the counters were reset.
#[derive(Default)]
pub struct CommandTotals {
    pub calls: f64,
    pub usec: f64,
    pub rejected: f64,
    pub failed: f64,
}

impl CommandTotals {
    pub fn parse(value: &str) -> Self {
        let mut totals = Self::default();
        for (key, part) in parts(value) {
            let total = match key {
                "calls" => &mut totals.calls,
                "usec" => &mut totals.usec,
                "rejected_calls" => &mut totals.rejected,
                "failed_calls" => &mut totals.failed,
                _ => continue,
            };
            *total = number(part).unwrap_or(0.0);
        }
        totals
    }
}

/// The lines worth recording: without headings, restatements for humans and the host's paths.
pub fn trimmed(reply: &str) -> String {
    let mut kept = String::with_capacity(reply.len());
    for field in Field::all_in(reply) {
        let name = field.name(reply);
        if !name.ends_with("_human") && !matches!(name, "executable" | "config_file") {
            kept.push_str(&reply[field.start as usize..field.end as usize]);
            kept.push('\n');
        }
    }
    kept
}

/// The keys and values in a value such as `calls=12,usec=80`.
pub fn parts(value: &str) -> impl Iterator<Item = (&str, &str)> {
    // For such short texts, a set of one is searched much faster than a character.
    value.split([',']).filter_map(|pair| pair.split_once(['=']))
}

pub fn part<'a>(value: &'a str, key: &str) -> Option<&'a str> {
    parts(value).find(|(own, _)| *own == key).map(|(_, part)| part)
}

pub fn part_number(value: &str, key: &str) -> Option<f64> {
    number(part(value, key)?)
}

pub fn is_database(field: &str) -> bool {
    is_numbered(field, "db")
}

fn is_numbered(field: &str, prefix: &str) -> bool {
    field.strip_prefix(prefix).is_some_and(|number| number.parse::<u32>().is_ok())
}

pub fn number(value: &str) -> Option<f64> {
    value.parse().ok().filter(|number: &f64| number.is_finite())
}

impl Info {
    pub fn parse(text: String) -> Self {
        let fields: Vec<Field> = Field::all_in(&text).collect();
        let hasher = DefaultHashBuilder::default();
        let hash = |field: &Field| hasher.hash_one(field.name(&text));
        let mut by_name = HashTable::with_capacity(fields.len());
        for field in &fields {
            let is_namesake = |other: &Field| other.name(&text) == field.name(&text);
            by_name.entry(hash(field), is_namesake, hash).or_insert(*field);
        }
        Self { text, fields, by_name, hasher }
    }

    pub fn into_text(self) -> String {
        self.text
    }

    pub fn fields(&self) -> impl Iterator<Item = (&str, &str)> {
        self.fields.iter().map(|field| self.resolve(field))
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        let has_name = |field: &Field| field.name(&self.text) == name;
        Some(self.by_name.find(self.hasher.hash_one(name), has_name)?.value(&self.text))
    }

    /// The fields whose names begin so.
    pub fn fields_starting(&self, prefix: &str) -> impl Iterator<Item = (&str, &str)> {
        // This is much of the time that a sample takes, so one letter is compared first.
        let (bytes, initial) = (self.text.as_bytes(), prefix.bytes().next());
        let alike = self.fields.iter().filter(move |it| Some(bytes[it.start as usize]) == initial);
        alike.map(|field| self.resolve(field)).filter(move |(name, _)| name.starts_with(prefix))
    }

    /// As [`Self::get`], but quick when the field is where another sample had it.
    pub fn get_near(&self, name: &str, position: usize) -> Option<&str> {
        match self.fields.get(position).map(|field| self.resolve(field)) {
            Some((own, value)) if own == name => Some(value),
            _ => self.get(name),
        }
    }

    pub fn number(&self, name: &str) -> Option<f64> {
        number(self.get(name)?)
    }

    /// How often a command has run since the counters began.
    pub fn calls(&self, command: &str) -> Option<f64> {
        part_number(self.get(&format!("cmdstat_{command}"))?, "calls")
    }

    pub fn command_totals(&self) -> impl Iterator<Item = (&str, CommandTotals)> {
        self.fields_starting("cmdstat_").filter_map(|(name, value)| {
            Some((name.strip_prefix("cmdstat_")?, CommandTotals::parse(value)))
        })
    }

    /// What the server is, by its own name and version.
    pub fn make(&self) -> Option<(&'static str, &str)> {
        for (name, field) in OTHER_MAKES {
            if let Some(version) = self.get(field) {
                return Some((name, version.trim_start_matches(|it: char| !it.is_ascii_digit())));
            }
        }
        // KeyDB gives its own version as Redis's, and has no field with its name.
        let is_keydb = self.get("server_threads").or(self.get("mvcc_depth")).is_some();
        self.product().map(|(name, version)| (if is_keydb { "KeyDB" } else { name }, version))
    }

    /// The Redis or Valkey that it behaves as. Valkey keeps `redis_version` at 7.2.4 for old clients.
    pub fn product(&self) -> Option<(&'static str, &str)> {
        let valkey = self.get("valkey_version").map(|version| ("Valkey", version));
        valkey.or_else(|| Some(("Redis", self.get("redis_version")?)))
    }

    pub fn major_version(&self) -> Option<u32> {
        self.product()?.1.split('.').next()?.parse().ok()
    }

    pub fn mode(&self) -> Option<&str> {
        self.get("server_mode").or_else(|| self.get("redis_mode"))
    }

    pub fn is_cluster(&self) -> bool {
        self.mode() == Some("cluster") || self.get("cluster_enabled") == Some("1")
    }

    pub fn is_replica(&self) -> Option<bool> {
        self.get("role").map(|role| role != "master")
    }

    /// Whether it is a replica that has lost its primary, or has yet to catch up with it.
    pub fn is_link_down(&self) -> bool {
        self.get("master_link_status") == Some("down")
    }

    pub fn primary_address(&self) -> Option<String> {
        Some(address::join(self.get("master_host")?, self.get("master_port")?.parse().ok()?))
    }

    /// The values of the `slaveN` lines.
    pub fn replicas(&self) -> impl Iterator<Item = &str> {
        self.fields_starting("slave").filter(|(name, _)| is_numbered(name, "slave")).map(|it| it.1)
    }

    pub fn replica_addresses(&self) -> Vec<String> {
        self.replicas().filter_map(replica_address).collect()
    }

    /// Those that wait for the snapshot, or are receiving it.
    pub fn syncing_replica_addresses(&self) -> Vec<String> {
        let syncing = self.replicas().filter(|value| part(value, "state") != Some("online"));
        syncing.filter_map(replica_address).collect()
    }

    /// A part of the `dbN` lines, such as `keys` or `expires`, summed over the databases.
    pub fn keyspace_total(&self, key: &str) -> f64 {
        self.databases().filter_map(|(_, value)| part_number(value, key)).fold(0.0, |a, b| a + b)
    }

    /// The `dbN` lines.
    pub fn databases(&self) -> impl Iterator<Item = (&str, &str)> {
        self.fields_starting("db").filter(|(name, _)| is_database(name))
    }

    /// Bytes that can still be allocated before the node evicts or refuses; none without a limit.
    pub fn headroom(&self) -> Option<f64> {
        let limit = self.number("maxmemory").filter(|&limit| limit > 0.0)?;
        let exempt = self.number("mem_not_counted_for_evict").unwrap_or(0.0);
        Some(limit - self.number("used_memory")? + exempt)
    }

    fn resolve(&self, field: &Field) -> (&str, &str) {
        (field.name(&self.text), field.value(&self.text))
    }
}

impl Field {
    fn all_in(text: &str) -> impl Iterator<Item = Self> {
        let bytes = text.as_bytes();
        let ends = memchr::memchr_iter(b'\n', bytes).chain([bytes.len()]);
        let mut next_start = 0;
        ends.filter_map(move |end| {
            let start = std::mem::replace(&mut next_start, end + 1);
            let line = bytes[start..end].trim_ascii_end();
            let place = |offset: usize| u32::try_from(start + offset).ok();
            let colon = place(memchr::memchr(b':', line)?)?;
            Some(Self { start: place(0)?, colon, end: place(line.len())? })
        })
    }

    fn name(self, text: &str) -> &str {
        &text[self.start as usize..self.colon as usize]
    }

    fn value(self, text: &str) -> &str {
        &text[self.colon as usize + 1..self.end as usize]
    }
}

fn replica_address(value: &str) -> Option<String> {
    // A tool that only fetches the snapshot listens on no port.
    let port = part(value, "port")?.parse().ok().filter(|&port| port != 0)?;
    Some(address::join(part(value, "ip")?, port))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn valkey_is_told_from_the_version_it_imitates() {
        let text =
            "# Server\r\nredis_version:7.2.4\r\nvalkey_version:9.1.0\r\nserver_mode:cluster\r\n";
        let info = Info::parse(trimmed(text));
        assert_eq!(info.product(), Some(("Valkey", "9.1.0")));
        assert!(info.is_cluster());
    }

    #[test]
    fn lists_inside_values_are_read() {
        let text = "slave0:ip=::1,port=7001,state=online\nslave1:ip=10.0.0.1,port=0\n\
                    slave_priority:100\ndb0:keys=3,expires=1\ndb4:keys=2,expires=0\n";
        let info = Info::parse(text.to_owned());
        assert_eq!(info.replica_addresses(), ["[::1]:7001"]);
        assert_eq!(info.keyspace_total("keys"), 5.0);
    }

    /// Searching for each of them line by line would take many minutes.
    #[test]
    fn every_line_of_a_very_long_reply_is_found() {
        let lines: Vec<String> =
            (0..200_000).map(|code| format!("errorstat_E{code}:{code}\n")).collect();
        let info = Info::parse(lines.concat());
        for (name, value) in info.fields() {
            assert_eq!(info.get_near(name, 0), Some(value));
        }
        assert_eq!((info.get("errorstat_E"), info.get("z")), (None, None));
    }

    proptest::proptest! {
        #![proptest_config(crate::base::seeded::seeded())]

        #[test]
        fn any_text_can_be_read(text in "(?s)[a-c:=,é \r\n]{0,60}") {
            let info = Info::parse(text.clone());
            for (name, value) in info.fields() {
                let line = format!("{name}:{value}");
                assert!(text.contains(&line) && info.get(name).is_some());
            }
        }
    }
}

//! INFO: one `name:value` to a line, where a value may be a list of `key=value`.

use std::ops::Range;
use std::sync::OnceLock;

use crate::base::connect::address;

/// An ordinary INFO is searched line by line. Scripts can add a line for every error code that they
/// make up, and then it needs an index.
const MOST_LINES_SEARCHED: usize = 1000;

/// How the lines of the latencystats section begin. A command's name follows.
pub const PERCENTILES: &str = "latency_percentiles_usec_";
const OTHER_MAKES: [(&str, &str); 3] = [
    ("Garnet", "garnet_version"),
    ("Dragonfly", "dragonfly_version"),
    ("Kvrocks", "kvrocks_version"),
];

/// Where a line's name and value are in the text.
type Field = (Range<usize>, Range<usize>);

#[derive(Clone, Debug, Default)]
pub struct Info {
    text: String,
    fields: Vec<Field>,
    /// Positions in `fields`, sorted by name.
    index: OnceLock<Vec<usize>>,
}

/// The lines worth recording: without headings, restatements for humans and the host's paths.
pub fn trimmed(reply: &str) -> String {
    let mut kept = String::with_capacity(reply.len());
    for line in reply.lines() {
        let Some((name, _)) = line.split_once(':') else { continue };
        if !name.ends_with("_human") && !matches!(name, "executable" | "config_file") {
            kept.push_str(line);
            kept.push('\n');
        }
    }
    kept
}

/// One part of a value such as `calls=12,usec=80`.
pub fn part<'a>(value: &'a str, key: &str) -> Option<&'a str> {
    value.split(',').find_map(|pair| pair.strip_prefix(key)?.strip_prefix('='))
}

pub fn part_number(value: &str, key: &str) -> Option<f64> {
    number(part(value, key)?)
}

pub fn number(value: &str) -> Option<f64> {
    value.parse().ok().filter(|number: &f64| number.is_finite())
}

impl Info {
    pub fn parse(text: String) -> Self {
        let mut fields = Vec::with_capacity(text.len() / 24);
        let mut start = 0;
        for line in text.split_inclusive('\n') {
            if let Some(colon) = line.bytes().position(|byte| byte == b':') {
                let end = start + line.trim_ascii_end().len();
                fields.push((start..start + colon, start + colon + 1..end));
            }
            start += line.len();
        }
        Self { text, fields, index: OnceLock::new() }
    }

    pub fn into_text(self) -> String {
        self.text
    }

    pub fn fields(&self) -> impl Iterator<Item = (&str, &str)> {
        self.fields.iter().map(|field| self.resolve(field))
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        if self.fields.len() > MOST_LINES_SEARCHED {
            return self.get_by_index(name);
        }
        let as_long = self.fields.iter().filter(|(own, _)| own.len() == name.len());
        self.starting(as_long, name).next().map(|(_, value)| value)
    }

    /// The fields whose names begin so.
    pub fn fields_starting(&self, prefix: &str) -> impl Iterator<Item = (&str, &str)> {
        self.starting(self.fields.iter(), prefix)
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

    /// Each command's name, calls and microseconds, since the counters were reset.
    pub fn command_totals(&self) -> impl Iterator<Item = (&str, f64, f64)> {
        self.fields_starting("cmdstat_").filter_map(|(name, value)| {
            let name = name.strip_prefix("cmdstat_")?;
            Some((name, part_number(value, "calls")?, part_number(value, "usec")?))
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

    pub fn replica_addresses(&self) -> Vec<String> {
        self.numbered("slave").filter_map(|(_, value)| replica_address(value)).collect()
    }

    /// Those that wait for the snapshot, or are receiving it.
    pub fn syncing_replica_addresses(&self) -> Vec<String> {
        let replicas = self.numbered("slave").map(|(_, value)| value);
        let syncing = replicas.filter(|value| part(value, "state") != Some("online"));
        syncing.filter_map(replica_address).collect()
    }

    /// A part of the `dbN` lines, such as `keys` or `expires`, summed over the databases.
    pub fn keyspace_total(&self, key: &str) -> f64 {
        self.numbered("db").filter_map(|(_, value)| part_number(value, key)).fold(0.0, |a, b| a + b)
    }

    /// Bytes that can still be allocated before the node evicts or refuses; none without a limit.
    pub fn headroom(&self) -> Option<f64> {
        let limit = self.number("maxmemory").filter(|&limit| limit > 0.0)?;
        let exempt = self.number("mem_not_counted_for_evict").unwrap_or(0.0);
        Some(limit - self.number("used_memory")? + exempt)
    }

    fn get_by_index(&self, name: &str) -> Option<&str> {
        let field_at = |position: usize| self.resolve(&self.fields[position]);
        let index = self.index.get_or_init(|| {
            let mut positions: Vec<usize> = (0..self.fields.len()).collect();
            positions.sort_by_key(|&position| field_at(position).0);
            positions
        });
        let first = index.partition_point(|&position| field_at(position).0 < name);
        let (found, value) = field_at(*index.get(first)?);
        (found == name).then_some(value)
    }

    fn numbered(&self, prefix: &str) -> impl Iterator<Item = (&str, &str)> {
        let is_index = |rest: &str| rest.parse::<u32>().is_ok();
        self.fields_starting(prefix).filter(move |(name, _)| is_index(&name[prefix.len()..]))
    }

    /// This is much of the time that a sample takes, so two letters are compared first.
    fn starting<'a>(
        &'a self,
        fields: impl Iterator<Item = &'a Field>,
        prefix: &str,
    ) -> impl Iterator<Item = (&'a str, &'a str)> {
        let (bytes, wanted) = (self.text.as_bytes(), prefix.as_bytes());
        let alike = fields.filter(move |(own, _)| match wanted {
            [first, .., last] => {
                bytes[own.start] == *first && bytes.get(own.start + wanted.len() - 1) == Some(last)
            }
            _ => true,
        });
        alike.map(|field| self.resolve(field)).filter(move |(name, _)| name.starts_with(prefix))
    }

    fn resolve(&self, (name, value): &Field) -> (&str, &str) {
        (&self.text[name.clone()], &self.text[value.clone()])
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

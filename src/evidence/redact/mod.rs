//! Replacing names in the evidence with stand-ins, before any diagnosis.
//!
//! What is worked out afterwards, in prose or in a picture, never sees a real name. Every string
//! of every record is visited, so a new kind of evidence is covered as soon as it exists.

#![cfg(feature = "cli")]

mod fields;
mod passwords;
mod prose;
mod stand_ins;

use itertools::Itertools;
use serde_json::{Value, json};

use crate::evidence::server_output::info;
use crate::evidence::{Evidence, Mark, Record};
use fields::Holds;
use prose::Finder;
use stand_ins::{Kind, StandIns};

pub use passwords::{drop_passwords, without_logins, without_marked_passwords};

pub struct Redactor {
    stand_ins: StandIns,
    finder: Finder,
}

impl Redactor {
    /// It reads all the records first, since a note can mention a name before any source does.
    pub fn for_records(records: impl Iterator<Item = Record>) -> anyhow::Result<Self> {
        let mut redactor = Self { stand_ins: StandIns::default(), finder: Finder::of(Vec::new())? };
        records.for_each(|record| _ = redactor.redact(record));
        redactor.finder = Finder::of(redactor.stand_ins.known())?;
        Ok(redactor)
    }

    /// A record that makes no sense without its names becomes a notice that it is missing.
    pub fn redact(&mut self, record: Record) -> Record {
        let mut value = json!(record);
        self.visit(&mut value, "", "");
        let notice =
            || Mark::Notice("Some evidence could not be redacted, and is left out".to_owned());
        serde_json::from_value(value)
            .unwrap_or_else(|_| Record { at: record.at, evidence: Evidence::Mark(notice()) })
    }

    fn visit(&mut self, value: &mut Value, parent: &str, field: &str) {
        let holds = || fields::holds(parent, field).unwrap_or(Holds::Prose);
        match value {
            Value::String(text) if !text.is_empty() => *text = self.replace(text, holds()),
            Value::Array(items) => items.iter_mut().for_each(|it| self.visit(it, parent, field)),
            Value::Object(fields) => {
                let kind = fields.get("type").and_then(Value::as_str).unwrap_or(field).to_owned();
                let is_map =
                    matches!(fields::holds(parent, field), Some(Holds::Technical | Holds::Prose));
                for (name, mut value) in std::mem::take(fields) {
                    match is_map {
                        true => self.visit(&mut value, parent, field),
                        false => self.visit(&mut value, &kind, &name),
                    }
                    let may_be_address = name.contains(['.', ':']);
                    let name =
                        if may_be_address { self.replace(&name, Holds::Technical) } else { name };
                    fields.insert(name, value);
                }
            }
            _ => {}
        }
    }

    fn replace(&mut self, text: &str, holds: Holds) -> String {
        let stand_ins = &mut self.stand_ins;
        match holds {
            Holds::OurWords => text.to_owned(),
            Holds::Name(kind) => stand_ins.of(kind, text),
            Holds::Addresses => text.split(',').map(|it| stand_ins.of(Kind::Address, it)).join(","),
            Holds::Prose => self.finder.replace_in_prose(text, stand_ins),
            Holds::Technical => self.finder.replace_in_code(text, stand_ins),
            Holds::Info => text.lines().map(|line| self.info_line(line) + "\n").collect(),
            Holds::AnotherProgramsWords => "(left out of a redacted report)".to_owned(),
        }
    }

    fn info_line(&mut self, line: &str) -> String {
        let Some((name, value)) = line.split_once(':') else { return String::new() };
        if name.starts_with("cmdstat_")
            || name.starts_with(info::PERCENTILES)
            || name.ends_with("_version")
            || info::number(value).is_some()
        {
            return line.to_owned();
        }
        if name.ends_with("_host") || name == "availability_zone" {
            return format!("{name}:{}", self.stand_ins.of(Kind::Host, value));
        }
        let mut parts = value.split(',').map(|part| match part.split_once('=') {
            Some((key @ ("ip" | "bind" | "address"), address)) => {
                format!("{key}={}", self.stand_ins.of(Kind::Address, address))
            }
            _ => self.replace(part, Holds::Technical),
        });
        format!("{name}:{}", parts.join(","))
    }
}

#[cfg(test)]
mod tests;

//! One JSON record: either a program's own, or a collector's envelope around a program's line.

use super::fields::{self, Place, Role, Value};
use crate::base::clock::Timestamp;
use crate::sources::files::text::time::{self, WrittenTime};

/// It keeps its buffer from one record to the next.
#[derive(Default)]
pub struct Record {
    pub time: Option<WrittenTime>,
    time_depth: usize,
    level: Option<&'static str>,
    message: String,
    has_message: bool,
    is_collectors: bool,
    is_programs: bool,
    has_trace: bool,
    is_from_standard_error: bool,
    /// CloudWatch's queries give a field's name and its value as two fields.
    next_role: Option<Role>,
}

impl Record {
    pub fn read(&mut self, json: &str, file_time: Timestamp) -> serde_json::Result<()> {
        let mut message = std::mem::take(&mut self.message);
        message.clear();
        *self = Self { message, ..Self::default() };
        fields::walk(json, &mut |place, value| self.note(place, value, file_time))
    }

    pub fn is_of_a_log(&self) -> bool {
        self.has_message || self.is_programs || self.level.is_some()
    }

    /// The program's text, if the record is only an envelope.
    pub fn carried(&self) -> Option<&str> {
        let is_bare = self.has_message && !self.is_programs && self.level.is_none();
        (self.is_collectors || is_bare).then_some(&self.message)
    }

    /// `ERROR`, `WARN`, `INFO` or nothing. Collectors call all of standard error an error.
    pub fn level(&self) -> &'static str {
        let is_default = self.is_collectors && self.is_from_standard_error;
        self.level.filter(|_| !is_default).unwrap_or_default()
    }

    /// Its other fields on one line, and its stack traces as lines, if it has any.
    pub fn apart_from_traces(&self, json: &str) -> Option<(String, String)> {
        if !self.has_trace || !self.is_of_a_log() {
            return None;
        }
        let (mut others, mut traces) = (String::from("{"), String::with_capacity(json.len()));
        let mut sort = |place: Place, value: Value| match value {
            Value::Text(class) if is_frame(place) => traces.extend(["at ", class, "\n"]),
            Value::Text(text) if has_lines(text) => traces.extend([text, "\n"]),
            Value::Text(text) if !is_about_frame(place) => {
                others.extend(["\"", place.name, "\":\"", text, "\","]);
            }
            _ => {}
        };
        fields::walk(json, &mut sort).ok()?;
        Some((others, traces))
    }

    fn note(&mut self, place: Place, value: Value, file_time: Timestamp) {
        let role = match (place.name, value) {
            ("field", Value::Text(name)) => return self.next_role = fields::role_of(name),
            ("value", _) => self.next_role.take(),
            (name, _) => fields::role_of(name),
        };
        if let Value::Text(text) = value {
            self.has_trace |= is_frame(place) || has_lines(text);
            self.is_from_standard_error |= place.name == "logName" && text.ends_with("stderr");
        }
        match (role, value) {
            (Some(Role::Carried), Value::Text(text)) => {
                text.clone_into(&mut self.message);
                (self.has_message, self.is_collectors) = (true, true);
            }
            // journald gives a line that has colours as a list of its bytes.
            (Some(Role::Carried), Value::Number(byte)) => {
                self.message.push(char::from(byte as u8));
                (self.has_message, self.is_collectors) = (true, true);
            }
            (Some(Role::Message), Value::Text(text)) if !self.is_collectors => {
                // A second message is an error's, inside a program's own record.
                self.is_programs |= self.has_message;
                self.has_message = true;
                text.clone_into(&mut self.message);
            }
            (Some(Role::OwnMessage | Role::Error), _) => self.is_programs = true,
            (Some(Role::Time), _) if self.time.is_none() || place.depth < self.time_depth => {
                if let Some(time) = time_of(value, file_time) {
                    (self.time, self.time_depth) = (Some(time), place.depth);
                }
            }
            (Some(Role::Level), _) => self.level = self.level.or_else(|| level_of(value)),
            _ => {}
        }
    }
}

fn has_lines(text: &str) -> bool {
    memchr::memchr(b'\n', text.as_bytes()).is_some()
}

/// Log4j gives each frame as an object.
fn is_frame(place: Place) -> bool {
    place.is_in_list && place.name == "class"
}

fn is_about_frame(place: Place) -> bool {
    place.is_in_list && matches!(place.name, "method" | "file" | "location" | "version")
}

fn time_of(value: Value, file_time: Timestamp) -> Option<WrittenTime> {
    match value {
        Value::Number(number) => time::since_epoch(number),
        Value::Text(text) => match time::leading(text, file_time) {
            Some((time, _)) => Some(time),
            None => time::since_epoch(text.parse().ok()?),
        },
    }
}

fn level_of(value: Value) -> Option<&'static str> {
    let number = match value {
        Value::Number(number) => number as u64,
        Value::Text(text) if let Ok(number) = text.parse() => number,
        Value::Text(text) => {
            let start: [u8; 3] = *text.as_bytes().first_chunk()?;
            return match &start.map(|byte| byte.to_ascii_lowercase()) {
                b"err" | b"fat" | b"cri" | b"sev" | b"ale" | b"eme" | b"pan" | b"dpa" => {
                    Some("ERROR")
                }
                b"war" => Some("WARN"),
                b"inf" | b"deb" | b"tra" | b"not" | b"ver" => Some("INFO"),
                _ => None,
            };
        }
    };
    // The scales of syslog, of pino and of Monolog.
    Some(match number {
        0..=3 | 50..=60 | 400.. => "ERROR",
        4 | 40 | 300 => "WARN",
        _ => "INFO",
    })
}

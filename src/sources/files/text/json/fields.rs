//! The fields of a JSON record, at any depth, and what loggers and collectors mean by their names.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// A program's line, as a collector found it.
    Carried,
    /// Either that or a program's own message.
    Message,
    /// Only a program's own record has it.
    OwnMessage,
    Error,
    Time,
    Level,
}

pub fn role_of(name: &str) -> Option<Role> {
    Some(match name {
        "MESSAGE" | "textPayload" | "_raw" => Role::Carried,
        "message" | "Message" | "@message" | "log" | "line" => Role::Message,
        "msg" | "@m" | "@mt" | "event" | "short_message" | "MessageTemplate" | "Body" => {
            Role::OwnMessage
        }
        "error" | "err" | "exception" | "Exception" | "stack" | "stack_trace" | "stacktrace"
        | "exc_info" | "@x" => Role::Error,
        "time"
        | "Time"
        | "timestamp"
        | "Timestamp"
        | "timeStamp"
        | "@timestamp"
        | "ts"
        | "@t"
        | "date"
        | "datetime"
        | "asctime"
        | "timeMillis"
        | "epochSecond"
        | "timeUnixNano"
        | "_time"
        | "TimeGenerated"
        | "__REALTIME_TIMESTAMP" => Role::Time,
        "level" | "Level" | "lvl" | "@l" | "log.level" | "LogLevel" | "levelname"
        | "level_name" | "severity" | "severityText" | "PRIORITY" => Role::Level,
        _ => return None,
    })
}

#[derive(Clone, Copy)]
pub enum Value<'a> {
    Text(&'a str),
    Number(f64),
}

#[derive(Clone, Copy, Default)]
pub struct Place<'a> {
    pub name: &'a str,
    pub depth: usize,
    pub is_in_list: bool,
}

/// Calls `visit` for each text and number, and builds nothing.
pub fn walk(json: &str, visit: &mut impl FnMut(Place, Value)) -> serde_json::Result<()> {
    let mut input = serde_json::Deserializer::from_str(json.trim_end_matches(','));
    Walk { place: Place::default(), visit }.deserialize(&mut input)?;
    input.end()
}

struct Walk<'a, F> {
    place: Place<'a>,
    visit: &'a mut F,
}

#[derive(Deserialize)]
struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'de, F: FnMut(Place, Value)> DeserializeSeed<'de> for Walk<'_, F> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        input.deserialize_any(self)
    }
}

impl<'de, F: FnMut(Place, Value)> Visitor<'de> for Walk<'_, F> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("any value")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(Name(name)) = map.next_key()? {
            let place = Place { name: &name, depth: self.place.depth + 1, ..self.place };
            map.next_value_seed(Walk { place, visit: self.visit })?;
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        let place = Place { is_in_list: true, ..self.place };
        while list.next_element_seed(Walk { place, visit: self.visit })?.is_some() {}
        Ok(())
    }

    fn visit_str<E>(self, text: &str) -> Result<(), E> {
        (self.visit)(self.place, Value::Text(text));
        Ok(())
    }

    fn visit_f64<E>(self, number: f64) -> Result<(), E> {
        (self.visit)(self.place, Value::Number(number));
        Ok(())
    }

    fn visit_u64<E: serde::de::Error>(self, number: u64) -> Result<(), E> {
        self.visit_f64(number as f64)
    }

    fn visit_i64<E: serde::de::Error>(self, number: i64) -> Result<(), E> {
        self.visit_f64(number as f64)
    }

    fn visit_bool<E>(self, _: bool) -> Result<(), E> {
        Ok(())
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }
}

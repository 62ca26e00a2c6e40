//! Times as logs write them. This runs on every line, so it compares shapes and uses no regex.

mod date;
mod scanner;
mod time_of_day;

use scanner::Scanner;

use crate::base::clock::Timestamp;

const DAY_MS: i64 = 86_400_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WrittenTime {
    pub at: Timestamp,
    pub lacks: Lacks,
    pub order: Order,
}

/// What had to be assumed: UTC for the zone, and the rest from when the file was last changed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lacks {
    #[default]
    Nothing,
    Zone,
    Year,
    Date,
}

/// Of day and month. With slashes the month usually comes first, and otherwise the day.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Order {
    /// The date shows nothing of it, and needs none.
    #[default]
    Irrelevant,
    Usual,
    Unusual,
    /// It was read in the usual order. In the other it would be so many days later.
    Ambiguous(i16),
}

impl Lacks {
    /// Worded to follow a file's name.
    pub fn guess(self) -> Option<&'static str> {
        Some(match self {
            Self::Nothing => return None,
            Self::Zone => "has no time zone, so UTC is assumed",
            Self::Year => "has no year, which is taken from the file",
            Self::Date => "has no date, which is taken from the file",
        })
    }
}

impl WrittenTime {
    /// For a time whose day and month cannot be mistaken.
    pub fn new(at: Timestamp, lacks: Lacks) -> Self {
        Self { at, lacks, order: Order::Irrelevant }
    }

    /// With day and month the other way round, if they can be.
    pub fn in_unusual_order(self) -> Timestamp {
        let Order::Ambiguous(days) = self.order else { return self.at };
        Timestamp(self.at.0 + i64::from(days) * DAY_MS)
    }
}

/// The time that the text starts with, and the text after it.
pub fn leading(text: &str, file_time: Timestamp) -> Option<(WrittenTime, &str)> {
    let mut scanner = Scanner(text.as_bytes());
    let mut date = date::take(&mut scanner, file_time)?;
    let millis = time_of_day::take(&mut scanner)?;
    let offset = time_of_day::take_zone_minutes(&mut scanner);
    date.take_late_year(&mut scanner);
    let mut time = date.midnight(file_time)?;
    time.at.0 += millis - offset.unwrap_or(0) * 60_000;
    if offset.is_some() && time.lacks == Lacks::Zone {
        time.lacks = Lacks::Nothing;
    }
    Some((time, &text[text.len() - scanner.0.len()..]))
}

/// The time of a line that does not start with one: after its level or a prefix, or in a field.
pub fn inside(text: &str, file_time: Timestamp) -> Option<WrittenTime> {
    const SEARCHED_BYTES: usize = 160;
    let is_before_word = |byte: u8| matches!(byte, b' ' | b'[' | b'=' | b':' | b'"' | b'|' | b'\t');
    let bytes = text.bytes().take(SEARCHED_BYTES).enumerate();
    let starts = bytes.filter(|(_, byte)| is_before_word(*byte)).map(|(at, _)| at + 1);
    for start in std::iter::once(0).chain(starts) {
        let (before, rest) = text.split_at(start);
        if let Some((time, _)) = leading(rest, file_time) {
            return Some(time);
        }
        let may_be_number = ["ts=", "time=", "timestamp=", "\"ts\":", "\"time\":"];
        if start == 0 || may_be_number.iter().any(|name| before.ends_with(name)) {
            let length = rest.bytes().take_while(|it| it.is_ascii_digit() || *it == b'.').count();
            if let Some(time) = rest[..length].parse().ok().and_then(since_epoch) {
                return Some(time);
            }
        }
    }
    None
}

/// From seconds, or thousandths, millionths or billionths of them, in the years 2001 to 2065.
pub fn since_epoch(number: f64) -> Option<WrittenTime> {
    let mut in_millis = [number * 1e3, number, number / 1e3, number / 1e6].into_iter();
    let at = Timestamp(in_millis.find(|millis| (1e12..3e12).contains(millis))? as i64);
    Some(WrittenTime::new(at, Lacks::Nothing))
}

/// The program's own time, unless its collector's says more and is the same moment in some zone.
pub fn surer(collected: Option<WrittenTime>, own: Option<WrittenTime>) -> Option<WrittenTime> {
    const ZONE_STEP_MS: i64 = 900_000;
    const DELAY_MS: i64 = 30_000;
    let (Some(collected), Some(own)) = (collected, own) else { return own.or(collected) };
    let apart = (collected.at.0 - own.at.0 + DELAY_MS).rem_euclid(ZONE_STEP_MS);
    Some(if collected.lacks < own.lacks && apart < 2 * DELAY_MS { collected } else { own })
}

#[cfg(test)]
mod tests;

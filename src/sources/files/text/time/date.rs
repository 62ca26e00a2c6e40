//! The usual spellings of a date, in numbers or with an English month.

use super::scanner::Scanner;
use super::{DAY_MS, Lacks, Order, WrittenTime};
use crate::base::clock::Timestamp;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

#[derive(Clone, Copy)]
pub enum Date {
    Missing,
    Whole {
        year: i64,
        month: i64,
        day: i64,
    },
    WithoutYear {
        month: i64,
        day: i64,
    },
    /// Day and month are named for their usual order, and may be the other way round.
    InEitherOrder {
        year: i64,
        month: i64,
        day: i64,
    },
}

/// Also takes what parts the date from the time of day.
#[inline(always)]
pub fn take(scanner: &mut Scanner, file_time: Timestamp) -> Option<Date> {
    let date = match *scanner.0 {
        [b'0'..=b'9', b':', ..] | [b'0'..=b'9', b'0'..=b'9', b':', ..] => {
            return Some(Date::Missing);
        }
        [b'0'..=b'9', ..] => from_number(scanner, file_time)?,
        [b'A'..=b'W', b'a'..=b'y', b'a'..=b'y', ..] => from_word(scanner, file_time)?,
        _ => return None,
    };
    if scanner.one_of(b"T :_-,")? != b'T' && !scanner.is_in_word() {
        scanner.text(" ");
        _ = scanner.text("- ") || scanner.text("@ ");
    }
    Some(date)
}

impl Date {
    /// `date` and Java write the year after the time.
    pub fn take_late_year(&mut self, scanner: &mut Scanner) {
        let Self::WithoutYear { month, day } = *self else { return };
        let year = scanner.attempt(|scanner| {
            scanner.one_of(b" ")?;
            let (year, _) = scanner.digits().filter(|(year, _)| (2000..2100).contains(year))?;
            (!scanner.is_in_word()).then_some(year)
        });
        if let Some(year) = year {
            *self = Self::Whole { year, month, day };
        }
    }

    #[inline(always)]
    pub fn midnight(self, file_time: Timestamp) -> Option<WrittenTime> {
        let (at, lacks, order) = match self {
            Self::Whole { year, month, day } => {
                (Timestamp::midnight(year, month, day)?, Lacks::Zone, Order::Irrelevant)
            }
            Self::Missing => {
                let at = Timestamp(file_time.0 - file_time.0.rem_euclid(DAY_MS));
                (at, Lacks::Date, Order::Irrelevant)
            }
            Self::WithoutYear { month, day } => {
                let years = (0..5).map(|ago| file_time.year() - ago);
                let mut dates = years.filter_map(|year| Timestamp::midnight(year, month, day));
                (dates.find(|date| date.0 <= file_time.0 + DAY_MS)?, Lacks::Year, Order::Irrelevant)
            }
            Self::InEitherOrder { year, month, day } => {
                let (at, order) = in_either_order(year, month, day)?;
                (at, Lacks::Zone, order)
            }
        };
        Some(WrittenTime { at, lacks, order })
    }
}

fn in_either_order(year: i64, month: i64, day: i64) -> Option<(Timestamp, Order)> {
    Some(match (Timestamp::midnight(year, month, day), Timestamp::midnight(year, day, month)) {
        (Some(usual), Some(other)) if usual == other => (usual, Order::Irrelevant),
        (Some(usual), Some(other)) => {
            (usual, Order::Ambiguous(((other.0 - usual.0) / DAY_MS) as i16))
        }
        (Some(usual), None) => (usual, Order::Usual),
        (None, other) => (other?, Order::Unusual),
    })
}

#[inline(always)]
fn from_number(scanner: &mut Scanner, file_time: Timestamp) -> Option<Date> {
    match scanner.digits()? {
        (year @ 1970..2200, 4) => {
            let mark = scanner.one_of(b"-/. ")?;
            let month = if mark == b' ' { None } else { scanner.small() };
            let month = month.or_else(|| month_named(scanner.letters()))?;
            scanner.one_of(&[mark])?;
            Some(Date::Whole { year, month, day: scanner.small()? })
        }
        (all @ 20_000_000..21_000_000, 8) => {
            Some(Date::Whole { year: all / 10_000, month: all / 100 % 100, day: all % 100 })
        }
        (first, 1 | 2) => from_small_number(first, scanner, file_time),
        _ => None,
    }
}

fn from_small_number(first: i64, scanner: &mut Scanner, file_time: Timestamp) -> Option<Date> {
    let mark = scanner.one_of(b"-/. ")?;
    let Some(second) = scanner.small() else {
        let month = month_named(scanner.letters())?;
        return Some(with_any_year(month, first, mark, scanner));
    };
    if mark == b' ' {
        return None;
    }
    // Android's `03-01`.
    if scanner.one_of(&[mark]).is_none() {
        return (mark != b'.').then_some(Date::WithoutYear { month: first, day: second });
    }
    let is_recent = |year: i64| (0..2).contains(&(file_time.year() - 2000 - year));
    let year = match scanner.digits()? {
        (year, 4) => year,
        // Spark and Hadoop write the year first.
        (day, 2) if mark != b'.' && is_recent(first) && !is_recent(day) => {
            return Some(Date::Whole { year: 2000 + first, month: second, day });
        }
        (year, 2) => 2000 + year,
        _ => return None,
    };
    let (month, day) = if mark == b'/' { (first, second) } else { (second, first) };
    Some(Date::InEitherOrder { year, month, day })
}

fn from_word(scanner: &mut Scanner, file_time: Timestamp) -> Option<Date> {
    let mut word = scanner.letters();
    if matches!(word, b"Mon" | b"Tue" | b"Wed" | b"Thu" | b"Fri" | b"Sat" | b"Sun") {
        scanner.text(",");
        scanner.one_of(b" ")?;
        word = scanner.letters();
        if word.is_empty() {
            return from_number(scanner, file_time);
        }
    }
    scanner.one_of(b" ")?;
    scanner.text(" ");
    let day = scanner.small()?;
    scanner.text(",");
    Some(with_any_year(month_named(word)?, day, b' ', scanner))
}

/// Takes a year if one comes next, after the mark.
fn with_any_year(month: i64, day: i64, mark: u8, scanner: &mut Scanner) -> Date {
    let year = scanner.attempt(|scanner| {
        scanner.one_of(&[mark])?;
        match scanner.digits()? {
            (year, 4) => Some(year),
            (year, 2) if mark != b' ' => Some(2000 + year),
            _ => None,
        }
    });
    year.map_or(Date::WithoutYear { month, day }, |year| Date::Whole { year, month, day })
}

/// From its first three letters or more.
fn month_named(word: &[u8]) -> Option<i64> {
    let is_named = |month: &&str| {
        month.as_bytes().get(..word.len().max(3)).is_some_and(|it| it.eq_ignore_ascii_case(word))
    };
    MONTHS.iter().position(is_named).map(|index| index as i64 + 1)
}

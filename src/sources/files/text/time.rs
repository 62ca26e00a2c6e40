//! Times as logs write them. This runs on every line, so it compares shapes and uses no regex.

use crate::base::clock::Timestamp;

const MONTHS: [&[u8; 3]; 12] = [
    b"Jan", b"Feb", b"Mar", b"Apr", b"May", b"Jun", b"Jul", b"Aug", b"Sep", b"Oct", b"Nov", b"Dec",
];
const DAY_MS: i64 = 86_400_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WrittenTime {
    pub at: Timestamp,
    pub lacks: Lacks,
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

/// The time that the text starts with, and the text after it.
pub fn leading(text: &str, file_time: Timestamp) -> Option<(WrittenTime, &str)> {
    let mut rest = text.as_bytes();
    let (midnight, lacks) = date(&mut rest, file_time)?;
    let [hour, minute, second] = numbers(&mut rest, b"99:99:99")?;
    if hour > 23 || minute > 59 || second > 60 {
        return None;
    }
    let millis = fraction_ms(&mut rest);
    let offset = zone_minutes(&mut rest);
    let seconds = (hour * 60 + minute - offset.unwrap_or(0)) * 60 + second;
    let at = Timestamp(midnight.0 + seconds * 1000 + millis);
    let lacks = if offset.is_some() && lacks == Lacks::Zone { Lacks::Nothing } else { lacks };
    Some((WrittenTime { at, lacks }, &text[text.len() - rest.len()..]))
}

/// The time of a line that does not start with one: after its level, or in a field.
pub fn inside(text: &str, file_time: Timestamp) -> Option<WrittenTime> {
    const FIELDS: [&str; 5] = ["time\":", "imestamp\":", "\"ts\":", "\"@t\":", "timeMillis\":"];
    if text.starts_with('{') {
        let values = FIELDS.iter().filter_map(|field| Some(text.split_once(field)?.1));
        let mut values = values.map(|value| value.trim_start_matches([' ', '"']));
        return values.find_map(|it| leading(it, file_time).map(|it| it.0).or_else(|| epoch(it)));
    }
    let starts = text.bytes().take(48).enumerate().filter(|(_, byte)| b" [=:\"".contains(byte));
    starts.into_iter().find_map(|(at, _)| Some(leading(&text[at + 1..], file_time)?.0))
}

/// Seconds or milliseconds since 1970.
fn epoch(text: &str) -> Option<WrittenTime> {
    let mut rest = text.as_bytes();
    let millis = numbers(&mut rest, b"9999999999999")
        .map(|[millis]| millis)
        .or_else(|| numbers(&mut rest, b"9999999999").map(|[s]| s * 1000 + fraction_ms(&mut rest)));
    Some(WrittenTime { at: Timestamp(millis?), lacks: Lacks::Nothing })
}

fn date(rest: &mut &[u8], file_time: Timestamp) -> Option<(Timestamp, Lacks)> {
    let month = |name: &[u8]| MONTHS.iter().position(|it| *it == name).map(|at| at as i64 + 1);
    let shapes: [&[u8]; 3] = [b"9999-99-99T", b"9999-99-99 ", b"9999/99/99 "];
    if let Some([year, month, day]) = shapes.iter().find_map(|shape| numbers(rest, shape)) {
        return Some((Timestamp::midnight(year, month, day)?, Lacks::Zone));
    }
    if rest.get(2) == Some(&b':') {
        return Some((Timestamp(file_time.0 - file_time.0.rem_euclid(DAY_MS)), Lacks::Date));
    }
    // Tomcat's `25-Dec-2026`.
    if let Some(month) = month(rest.get(3..6)?) {
        let [day, year] = numbers(rest, b"99-???-9999 ")?;
        return Some((Timestamp::midnight(year, month, day)?, Lacks::Zone));
    }
    // Syslog's `Dec 25`, which is not in the file's future.
    let month = month(&rest[..3])?;
    let shapes: [&[u8]; 3] = [b"??? 99 ", b"???  9 ", b"??? 9 "];
    let [day] = shapes.iter().find_map(|shape| numbers(rest, shape))?;
    let mut dates =
        (0..2).filter_map(|ago| Timestamp::midnight(file_time.year() - ago, month, day));
    Some((dates.find(|date| date.0 <= file_time.0 + DAY_MS)?, Lacks::Year))
}

/// Takes text of a shape in which `9` is a digit and `?` is anything, and gives its numbers.
#[inline(always)]
fn numbers<const N: usize>(rest: &mut &[u8], shape: &[u8]) -> Option<[i64; N]> {
    let (text, after) = rest.split_at_checked(shape.len())?;
    let (mut found, mut count) = ([0; N], 0);
    for (at, (&byte, &wanted)) in text.iter().zip(shape).enumerate() {
        if wanted == b'9' && byte.is_ascii_digit() {
            found[count] = found[count] * 10 + i64::from(byte - b'0');
            count += usize::from(shape.get(at + 1) != Some(&b'9'));
        } else if wanted == b'9' || (wanted != b'?' && wanted != byte) {
            return None;
        }
    }
    *rest = after;
    Some(found)
}

fn fraction_ms(rest: &mut &[u8]) -> i64 {
    let [b'.' | b',', digits @ ..] = *rest else { return 0 };
    let count = digits.iter().take_while(|byte| byte.is_ascii_digit()).count();
    *rest = &digits[count..];
    digits[..count]
        .iter()
        .zip([100, 10, 1])
        .map(|(digit, worth)| i64::from(digit - b'0') * worth)
        .sum()
}

fn zone_minutes(rest: &mut &[u8]) -> Option<i64> {
    if let Some(after) = rest.strip_prefix(b"Z").or_else(|| rest.strip_prefix(b" UTC")) {
        *rest = after;
        return Some(0);
    }
    let (sign, mut after) = match *rest {
        [b'+', after @ ..] | [b' ', b'+', after @ ..] => (1, after),
        [b'-', after @ ..] | [b' ', b'-', after @ ..] => (-1, after),
        _ => return None,
    };
    let joined = |[both]: [i64; 1]| [both / 100, both % 100];
    let [hours, minutes] =
        numbers(&mut after, b"99:99").or_else(|| numbers(&mut after, b"9999").map(joined))?;
    *rest = after;
    Some(sign * (hours * 60 + minutes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_formats_give_the_same_instant() {
        let file_time = Timestamp::midnight(2026, 3, 1).unwrap();
        for (line, lacks) in [
            ("2026-03-01T03:12:40.250123456Z x", Lacks::Nothing),
            ("2026-03-01T11:12:40.250+08:00 x", Lacks::Nothing),
            ("2026-02-28 22:12:40,250 -0500 x", Lacks::Nothing),
            ("redis: 2026/03/01 03:12:40.25 pool.go:1: x", Lacks::Zone),
            ("[ERROR] [2026-03-01 03:12:40.250] x", Lacks::Zone),
            ("01-Mar-2026 03:12:40.250 SEVERE", Lacks::Zone),
            ("Mar  1 03:12:40.250 app1 java[7]: x", Lacks::Year),
            ("03:12:40.250 [main] x", Lacks::Date),
            (r#"{"msg":"at 09:00:00","ts":1772334760.25}"#, Lacks::Nothing),
            (r#"{"@timestamp": "2026-03-01T03:12:40.250Z"}"#, Lacks::Nothing),
        ] {
            let found = leading(line, file_time).map(|it| it.0).or(inside(line, file_time));
            assert_eq!(
                found,
                Some(WrittenTime { at: Timestamp(1_772_334_760_250), lacks }),
                "{line}"
            );
        }
    }
}

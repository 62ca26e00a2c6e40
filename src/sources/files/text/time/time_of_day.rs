//! The time of day, and its zone.

use super::scanner::Scanner;

/// In milliseconds.
#[inline(always)]
pub fn take(scanner: &mut Scanner) -> Option<i64> {
    let mut hour = scanner.small()?;
    scanner.one_of(b":")?;
    let minute = scanner.small()?;
    scanner.one_of(b":")?;
    let second = scanner.small()?;
    let millis = take_fraction_ms(scanner);
    if let Some(is_afternoon) = scanner.attempt(take_half_of_day) {
        hour = hour % 12 + if is_afternoon { 12 } else { 0 };
    }
    let is_valid = hour < 24 && minute < 60 && second <= 60;
    is_valid.then_some(((hour * 60 + minute) * 60 + second) * 1000 + millis)
}

/// How far it is ahead of UTC.
#[inline(always)]
pub fn take_zone_minutes(scanner: &mut Scanner) -> Option<i64> {
    if scanner.text("Z") {
        return Some(0);
    }
    let offset = scanner.attempt(take_offset);
    // Go writes both the offset and the name, and JavaScript `GMT+0100`.
    let named = scanner.attempt(take_named_zone);
    offset.or_else(|| named.map(|named| scanner.attempt(take_offset).unwrap_or(named)))
}

#[inline(always)]
fn take_fraction_ms(scanner: &mut Scanner) -> i64 {
    let [b'.' | b',' | b':', digits @ ..] = scanner.0 else { return 0 };
    let count = digits.iter().take_while(|byte| byte.is_ascii_digit()).count();
    if count > 0 {
        scanner.0 = &digits[count..];
    }
    let worths = digits[..count].iter().zip([100, 10, 1]);
    worths.map(|(digit, worth)| i64::from(digit - b'0') * worth).sum()
}

#[inline(always)]
fn take_half_of_day(scanner: &mut Scanner) -> Option<bool> {
    // Java 20 and later put a narrow space there.
    _ = scanner.text(" ") || scanner.text("\u{202f}");
    let half = scanner.one_of(b"APap")?;
    scanner.one_of(b"Mm")?;
    (!scanner.is_in_word()).then_some(half.eq_ignore_ascii_case(&b'p'))
}

#[inline(always)]
fn take_offset(scanner: &mut Scanner) -> Option<i64> {
    let is_apart = scanner.text(" ");
    let sign = if scanner.one_of(b"+-")? == b'+' { 1 } else { -1 };
    let (hours, minutes) = match scanner.digits()? {
        (both, 4) => (both / 100, both % 100),
        (hours, 2) if scanner.text(":") => (hours, scanner.small()?),
        // After a space, `-12` is more likely the message's.
        (hours, 1 | 2) if !is_apart || sign == 1 => (hours, 0),
        _ => return None,
    };
    (hours <= 14 && minutes % 15 == 0).then_some(sign * (hours * 60 + minutes))
}

/// Names that several zones share, such as CST and IST, are left out.
#[inline(always)]
fn take_named_zone(scanner: &mut Scanner) -> Option<i64> {
    let [b' ', _, _, b'C' | b'T' | b'S' | b'K', ..] = scanner.0 else { return None };
    scanner.text(" ");
    let hours = match scanner.letters() {
        b"UTC" | b"GMT" | b"WET" => 0,
        b"CET" | b"BST" => 1,
        b"CEST" | b"EET" => 2,
        b"EEST" | b"MSK" => 3,
        b"HKT" | b"SGT" => 8,
        b"JST" | b"KST" => 9,
        b"AEST" => 10,
        b"EDT" => -4,
        b"EST" | b"CDT" => -5,
        b"MDT" => -6,
        b"MST" | b"PDT" => -7,
        b"PST" => -8,
        _ => return None,
    };
    Some(hours * 60)
}

//! Small changes to real input, of the kinds that parsers trip over.

use fastrand::{bool, choice, u8, u64, usize};
use serde_json::{Value, json};

const NUMBERS: [&str; 12] = [
    "0",
    "-1",
    "1",
    "65536",
    "4294967296",
    "9223372036854775807",
    "-9223372036854775808",
    "18446744073709551615",
    "99999999999999999999999",
    "1e308",
    "NaN",
    "inf",
];
const TOKENS: [&str; 24] = [
    "\n", "\r\n", " ", "\t", ":", ",", "=", "\"", "'", "\\", "[", "]", "{", "}", "(", ")", "-",
    ".", "é", "日", "😀", "\u{feff}", "\x1b[", "\u{202e}",
];

/// `other` is another input, from which pieces are taken.
pub fn bytes(input: &mut Vec<u8>, other: &[u8]) {
    let at = usize(..=input.len());
    let span = at..input.len().min(at + (1 << usize(..8)));
    match u8(..9) {
        0 => drop(input.splice(span, [u8(..)])),
        1 => drop(input.drain(span)),
        2 => drop(input.splice(at..at, input[span].repeat(1 << usize(..9)))),
        3 | 4 => drop(input.splice(at..at, choice(TOKENS).unwrap().bytes())),
        5 => drop(input.splice(at..at, lines(other, 400).to_vec())),
        6 => drop(input.drain(at..end_of(input, at, |byte| byte != b'\n'))),
        _ => {
            let start = end_of(input, at, |byte| !byte.is_ascii_digit());
            let end = end_of(input, start, |byte| byte.is_ascii_digit());
            input.splice(start..end, choice(NUMBERS).unwrap().bytes());
        }
    }
}

/// A run of whole lines from anywhere, of about so many bytes at most.
pub fn lines(input: &[u8], most: usize) -> &[u8] {
    let end_of_line = |at: usize| input.len().min(end_of(input, at, |byte| byte != b'\n') + 1);
    let start = if input.len() <= most { 0 } else { end_of_line(usize(..input.len() - most)) };
    &input[start..end_of_line(input.len().min(start + most))]
}

/// Keeps every length, as binary formats and memory need: one word becomes another.
pub fn word(input: &mut [u8], at: usize, own_address: u64) {
    let nearby = (at + 8 * usize(..128)).saturating_sub(512).min(input.len() - 8);
    let read = |at: usize| u64::from_le_bytes(input[at..at + 8].try_into().unwrap());
    let new = match u8(..7) {
        0 => 0,
        1 => u64::MAX >> u8(..40),
        2 => read(at) ^ 1 << u8(..64),
        3 => read(at).wrapping_add(8 * u64(..8)).wrapping_sub(32),
        4 => own_address.wrapping_sub(8 * u64(..8)),
        _ => read(nearby),
    };
    input[at..at + 8].copy_from_slice(&new.to_le_bytes());
}

/// Changes one value, somewhere inside this one.
pub fn json(value: &mut Value) {
    let goes_deeper = u8(..8) > 0;
    match value {
        Value::Object(fields) if !fields.is_empty() => {
            let name = choice(fields.keys()).unwrap().clone();
            if goes_deeper { json(&mut fields[&name]) } else { drop(fields.remove(&name)) }
        }
        Value::Array(items) if !items.is_empty() => {
            let place = usize(..items.len());
            match (goes_deeper, bool()) {
                (true, _) => json(&mut items[place]),
                (false, true) => items.truncate(place),
                (false, false) => items.push(items[place].clone()),
            }
        }
        Value::String(text) => {
            let mut changed = if goes_deeper { text.clone().into_bytes() } else { Vec::new() };
            for _ in 0..=text.len() / 200 {
                bytes(&mut changed, text.as_bytes());
            }
            *text = String::from_utf8_lossy(&changed).into_owned();
        }
        Value::Bool(truth) => *truth = !*truth,
        _ => *value = serde_json::from_str(choice(NUMBERS).unwrap()).unwrap_or(json!(u64(..40))),
    }
}

fn end_of(input: &[u8], from: usize, goes_on: impl Fn(u8) -> bool) -> usize {
    from + input[from..].iter().take_while(|&&byte| goes_on(byte)).count()
}

//! Key names are bytes. As text they are escaped in the way that redis-cli reads between quotes.

use std::fmt::Write;

use crate::base::text::printable;

pub fn escape(name: &[u8]) -> String {
    let mut text = String::with_capacity(name.len());
    let in_hex = |text: &mut String, bytes: &[u8]| {
        for byte in bytes.iter() {
            let _ = write!(text, "\\x{byte:02x}");
        }
    };
    for chunk in name.utf8_chunks() {
        for character in chunk.valid().split_inclusive(|_| true) {
            if matches!(character, "\\" | "\"") || printable(character) != character {
                in_hex(&mut text, character.as_bytes());
            } else {
                text.push_str(character);
            }
        }
        in_hex(&mut text, chunk.invalid());
    }
    text
}

/// Also reads what the server quotes in MONITOR.
pub fn unescape(text: &[u8]) -> Vec<u8> {
    let (mut name, mut rest) = (Vec::with_capacity(text.len()), text);
    loop {
        let (byte, length) = match *rest {
            [] => return name,
            [b'\\', b'x', high, low, ..] if let Some(byte) = from_hex(high, low) => (byte, 4),
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', b'r', ..] => (b'\r', 2),
            [b'\\', b't', ..] => (b'\t', 2),
            [b'\\', b'a', ..] => (7, 2),
            [b'\\', b'b', ..] => (8, 2),
            [b'\\', byte, ..] => (byte, 2),
            [byte, ..] => (byte, 1),
        };
        name.push(byte);
        rest = &rest[length..];
    }
}

/// The escaped pattern that matches the keys which begin with an escaped prefix, and no others.
pub fn pattern_for(prefix: &str) -> String {
    let literal = |byte| b"*?[]\\".contains(&byte).then_some(b'\\').into_iter().chain([byte]);
    let bytes: Vec<u8> = unescape(prefix.as_bytes()).into_iter().flat_map(literal).collect();
    escape(&bytes) + "*"
}

fn from_hex(high: u8, low: u8) -> Option<u8> {
    Some((char::from(high).to_digit(16)? * 16 + char::from(low).to_digit(16)?) as u8)
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #![proptest_config(crate::base::seeded::seeded())]

        #[test]
        fn any_name_is_printable_and_comes_back(name: Vec<u8>) {
            let text = escape(&name);
            assert_eq!(printable(&text), text);
            assert_eq!(unescape(text.as_bytes()), name);
        }
    }

    #[test]
    fn a_prefix_is_no_wildcard() {
        assert_eq!(pattern_for("caf\u{e9}:"), "caf\u{e9}:*");
        assert_eq!(unescape(pattern_for(&escape(b"*[a]\\\n")).as_bytes()), b"\\*\\[a\\]\\\\\n*");
    }
}

//! Finds where replies end in a stream of RESP2, without building them.

use super::error::Error;

/// A marker, a sign, 19 digits and a line end.
const LONGEST_NUMBER_LINE: usize = 23;
const LONGEST_TEXT_LINE: usize = 1 << 20;

/// The first line of a reply.
#[derive(Debug, PartialEq)]
pub enum Header<'a> {
    Status(&'a [u8]),
    Error(&'a [u8]),
    Integer(i64),
    Nil,
    /// This many bytes follow, and a line end.
    Bulk(usize),
    Array(usize),
}

/// The header that `bytes` starts with and its length, or None if it is not all there yet.
#[inline(always)]
pub fn header(bytes: &[u8]) -> Result<Option<(Header<'_>, usize)>, Error> {
    // Nearly every reply of a batch read is a short string, or nil.
    let value = |digit: u8| usize::from(digit - b'0');
    Ok(Some(match *bytes {
        [b'$', a @ b'0'..=b'9', b'\r', b'\n', ..] => (Header::Bulk(value(a)), 4),
        [b'$', a @ b'0'..=b'9', b @ b'0'..=b'9', b'\r', b'\n', ..] => {
            (Header::Bulk(value(a) * 10 + value(b)), 5)
        }
        [b'$', b'-', b'1', b'\r', b'\n', ..] => (Header::Nil, 5),
        _ => return any_header(bytes),
    }))
}

fn any_header(bytes: &[u8]) -> Result<Option<(Header<'_>, usize)>, Error> {
    let longest = match bytes.first() {
        None => return Ok(None),
        Some(b'+' | b'-') => LONGEST_TEXT_LINE,
        Some(b':' | b'$' | b'*') => LONGEST_NUMBER_LINE,
        Some(_) => return Err(malformed()),
    };
    let Some(end) = memchr::memchr(b'\n', &bytes[..bytes.len().min(longest)]) else {
        return if bytes.len() < longest { Ok(None) } else { Err(malformed()) };
    };
    let line = bytes[1..end].strip_suffix(b"\r").ok_or_else(malformed)?;
    let header = match bytes[0] {
        b'+' => Header::Status(line),
        b'-' => Header::Error(line),
        b':' => Header::Integer(number(line)?),
        _ if line == b"-1" => Header::Nil,
        b'$' => Header::Bulk(number(line)?),
        _ => Header::Array(number(line)?),
    };
    Ok(Some((header, end + 1)))
}

fn number<T: std::str::FromStr>(line: &[u8]) -> Result<T, Error> {
    str::from_utf8(line).ok().and_then(|text| text.parse().ok()).ok_or_else(malformed)
}

#[cold]
pub fn malformed() -> Error {
    Error::protocol("the reply is not in Redis's protocol")
}

/// Remembers how far it got, so that no byte is looked at twice as more arrive.
#[derive(Debug)]
pub struct Framer {
    scanned: usize,
    /// An array adds its elements here, so nesting needs no stack.
    missing: usize,
}

impl Framer {
    pub fn expecting(replies: usize) -> Self {
        Self { scanned: 0, missing: replies }
    }

    /// The length of all the expected replies, once `bytes` holds them. An announced size is
    /// checked against the limit before its bytes arrive.
    pub fn advance(&mut self, bytes: &[u8], limit: usize) -> Result<Option<usize>, Error> {
        let oversized =
            || Error::protocol(format_args!("the reply is over the limit of {limit} bytes"));
        while self.missing > 0 {
            let Some((header, length)) = header(&bytes[self.scanned..])? else {
                return Ok(None);
            };
            let (body, elements) = match header {
                Header::Bulk(size) => (size.saturating_add(2), 0),
                Header::Array(elements) => (0, elements),
                _ => (0, 0),
            };
            let end = (self.scanned + length).saturating_add(body);
            if end.saturating_add(elements) > limit {
                return Err(oversized());
            }
            if end > bytes.len() {
                return Ok(None);
            }
            if bytes[end - 2..end] != *b"\r\n" {
                return Err(malformed());
            }
            self.scanned = end;
            self.missing = (self.missing - 1).saturating_add(elements);
        }
        Ok(Some(self.scanned))
    }
}

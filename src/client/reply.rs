//! Replies, as views into the bytes that were read.

use bytes::Bytes;

use super::error::Error;
use super::frame::{Framer, Header, header, malformed};

/// Deeper than any command's reply, and shallow enough for any stack.
const DEEPEST_NESTING: usize = 64;

/// What a server answered.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reply {
    /// No value, as for a missing key.
    Nil,
    /// A number.
    Integer(i64),
    /// A value, or a status such as `OK`.
    Bytes(Bytes),
    /// A list of replies.
    Array(Vec<Reply>),
    /// An error inside an array, which a script can return. Any other error is an `Err`.
    Error(Error),
}

impl Reply {
    /// The value, or None for nil. Any other reply is an error.
    pub fn into_bytes(self) -> Result<Option<Bytes>, Error> {
        match self {
            Self::Bytes(bytes) => Ok(Some(bytes)),
            Self::Nil => Ok(None),
            Self::Error(error) => Err(error),
            _ => Err(Error::protocol("the reply is not a string")),
        }
    }

    /// The number, if the reply is one.
    pub fn as_integer(&self) -> Option<i64> {
        if let Self::Integer(number) = self { Some(*number) } else { None }
    }

    /// The text, if the reply is a string in UTF-8.
    pub fn as_str(&self) -> Option<&str> {
        if let Self::Bytes(bytes) = self { str::from_utf8(bytes).ok() } else { None }
    }

    /// The elements, if the reply is an array.
    pub fn as_array(&self) -> Option<&[Reply]> {
        if let Self::Array(elements) = self { Some(elements) } else { None }
    }

    /// Looks a name up in an array of names and values in turn.
    pub(super) fn field(&self, name: &str) -> Option<&str> {
        let mut pairs = self.as_array()?.chunks_exact(2);
        pairs.find(|pair| pair[0].as_str() == Some(name))?[1].as_str()
    }
}

/// The whole replies to one batch, in order.
pub struct Replies {
    bytes: Bytes,
    position: usize,
}

impl Replies {
    /// The bytes must have passed the framer.
    pub(super) fn new(bytes: Bytes) -> Self {
        Self { bytes, position: 0 }
    }

    pub fn next_reply(&mut self) -> Result<Reply, Error> {
        let start = self.position;
        match self.decode(0) {
            Ok(Reply::Error(error)) => Err(error),
            Ok(reply) => Ok(reply),
            Err(error) => {
                // The next reply must not start in the middle of this one.
                let rest = &self.bytes[start..];
                let length = Framer::expecting(1).advance(rest, usize::MAX)?;
                self.position = start + length.unwrap_or(rest.len());
                Err(error)
            }
        }
    }

    /// The usual case of `next_reply`, with nothing built around it.
    #[inline]
    pub(super) fn next_if_string(&mut self) -> Option<Bytes> {
        match header(&self.bytes[self.position..]) {
            Ok(Some((Header::Bulk(size), length))) => Some(self.take_body(length, size)),
            _ => None,
        }
    }

    /// Steps into an array of exactly this length, whose elements then come one by one.
    pub(super) fn enter_array(&mut self, elements: usize) -> Result<(), Error> {
        match header(&self.bytes[self.position..])? {
            Some((Header::Array(found), length)) if found == elements => {
                self.position += length;
                Ok(())
            }
            _ => self.next_reply().and(Err(Error::protocol("the reply has the wrong length"))),
        }
    }

    #[inline]
    fn take_body(&mut self, header_length: usize, size: usize) -> Bytes {
        let start = self.position + header_length;
        self.position = start + size + 2;
        self.bytes.slice(start..start + size)
    }

    fn decode(&mut self, depth: usize) -> Result<Reply, Error> {
        if depth > DEEPEST_NESTING {
            return Err(Error::protocol("the reply is nested too deeply"));
        }
        let (header, length) = header(&self.bytes[self.position..])?.ok_or_else(malformed)?;
        let reply = match header {
            Header::Bulk(size) => return Ok(Reply::Bytes(self.take_body(length, size))),
            Header::Array(elements) => {
                self.position += length;
                let elements = (0..elements).map(|_| self.decode(depth + 1));
                return Ok(Reply::Array(elements.collect::<Result<_, _>>()?));
            }
            Header::Status(text) => Reply::Bytes(self.bytes.slice_ref(text)),
            Header::Error(text) => Reply::Error(Error::from_server(text)),
            Header::Integer(number) => Reply::Integer(number),
            Header::Nil => Reply::Nil,
        };
        self.position += length;
        Ok(reply)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn any_reply() -> impl Strategy<Value = Reply> {
        let leaf = prop_oneof![
            Just(Reply::Nil),
            any::<i64>().prop_map(Reply::Integer),
            prop::collection::vec(any::<u8>(), 0..200).prop_map(|bytes| Reply::Bytes(bytes.into())),
        ];
        leaf.prop_recursive(4, 40, 6, |inner| {
            prop::collection::vec(inner, 0..6).prop_map(Reply::Array)
        })
    }

    fn encode(reply: &Reply) -> Vec<u8> {
        match reply {
            Reply::Nil => b"$-1\r\n".to_vec(),
            Reply::Integer(number) => format!(":{number}\r\n").into_bytes(),
            Reply::Bytes(bytes) => {
                [format!("${}\r\n", bytes.len()).as_bytes(), bytes, b"\r\n"].concat()
            }
            Reply::Array(elements) => {
                let header = format!("*{}\r\n", elements.len());
                header.bytes().chain(elements.iter().flat_map(encode)).collect()
            }
            Reply::Error(error) => format!("-{error}\r\n").into_bytes(),
        }
    }

    proptest! {
        #![proptest_config(crate::base::seeded::seeded())]

        #[test]
        fn replies_survive_being_cut_anywhere(
            replies in prop::collection::vec(any_reply(), 1..5),
            step in 1..40_usize,
        ) {
            let wire: Vec<u8> = replies.iter().flat_map(encode).collect();
            let mut framer = Framer::expecting(replies.len());
            for arrived in (0..wire.len()).step_by(step) {
                prop_assert_eq!(framer.advance(&wire[..arrived], usize::MAX), Ok(None));
            }
            let with_more = [&wire[..], b"+next"].concat();
            prop_assert_eq!(framer.advance(&with_more, usize::MAX), Ok(Some(wire.len())));
            let mut decoded = Replies::new(wire.into());
            for reply in replies {
                prop_assert_eq!(decoded.next_reply(), Ok(reply));
            }
        }

        #[test]
        fn whatever_passes_the_framer_decodes(
            wire in "([-+:$*](-?[0-9]{1,2}|[0-9]{19,21})?\r?\n|ab\r\n){0,12}",
        ) {
            if let Ok(Some(length)) = Framer::expecting(1).advance(wire.as_bytes(), 1000) {
                let mut replies = Replies::new(Bytes::copy_from_slice(&wire.as_bytes()[..length]));
                prop_assert!(replies.decode(0).is_ok());
                prop_assert_eq!(replies.position, length);
            }
        }
    }

    #[test]
    fn a_reply_that_is_nested_too_deeply_does_not_shift_the_next() {
        let wire = format!("{}:1\r\n:2\r\n", "*1\r\n".repeat(100_000));
        let mut replies = Replies::new(wire.into());
        assert_eq!(replies.next_reply(), Err(Error::protocol("the reply is nested too deeply")));
        assert_eq!(replies.next_reply(), Ok(Reply::Integer(2)));
    }
}

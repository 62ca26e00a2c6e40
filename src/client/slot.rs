//! The cluster's hash of a key.

pub const SLOT_COUNT: usize = 16_384;

/// The cluster slot of a key. Only its hash tag counts, if it has one: the text between the first
/// `{` and the next `}`, when that is not empty.
///
/// ```
/// use rediag::client::slot_of;
/// assert_eq!(slot_of("{user:7}:cart"), slot_of("user:7"));
/// ```
pub fn slot_of(key: impl AsRef<[u8]>) -> u16 {
    let key = key.as_ref();
    crc16::State::<crc16::XMODEM>::calculate(hash_tag(key).unwrap_or(key)) % SLOT_COUNT as u16
}

fn hash_tag(key: &[u8]) -> Option<&[u8]> {
    let rest = &key[memchr::memchr(b'{', key)? + 1..];
    Some(&rest[..memchr::memchr(b'}', rest)?]).filter(|tag| !tag.is_empty())
}

//! The cluster's hash of a key: CRC16/XMODEM, modulo the number of slots.
//!
//! Hashing comes before a batch's first write, while the servers stand idle. The usual byte-wise
//! CRC was a quarter of the client's own time, so this one takes four bytes at a step and looks
//! for a hash tag in the same pass.

pub const SLOT_COUNT: usize = 16_384;

const POLYNOMIAL: u16 = 0x1021;

/// `TABLES[n][byte]` is the CRC of that byte followed by `n` zero bytes.
static TABLES: [[u16; 256]; 4] = {
    let mut tables = [[0; 256]; 4];
    let mut entry = 0;
    while entry < 4 * 256 {
        let (zeros, byte) = (entry / 256, entry % 256);
        let (mut crc, mut bits) = ((byte as u16) << 8, 8 * (zeros + 1));
        while bits > 0 {
            crc = (crc << 1) ^ if crc & 0x8000 == 0 { 0 } else { POLYNOMIAL };
            bits -= 1;
        }
        tables[zeros][byte] = crc;
        entry += 1;
    }
    tables
};

/// The cluster slot of a key. Only its hash tag counts, if it has one: the text between the first
/// `{` and the next `}`, when that is not empty.
///
/// ```
/// use rediag::client::slot_of;
/// assert_eq!(slot_of("{user:7}:cart"), slot_of("user:7"));
/// ```
pub fn slot_of(key: impl AsRef<[u8]>) -> u16 {
    slot_and_tagging(key.as_ref()).0
}

/// The slot, and whether a hash tag chose it.
#[inline]
pub fn slot_and_tagging(key: &[u8]) -> (u16, bool) {
    let (crc, has_brace) = crc_and_brace(key);
    let of_tag = if has_brace { hash_tag(key).map(|tag| crc_and_brace(tag).0) } else { None };
    (of_tag.unwrap_or(crc) % SLOT_COUNT as u16, of_tag.is_some())
}

#[inline]
fn crc_and_brace(bytes: &[u8]) -> (u16, bool) {
    let entry = |zeros: usize, byte: u8| TABLES[zeros][usize::from(byte)];
    let (mut crc, mut has_brace) = (0_u16, false);
    let (words, rest) = bytes.as_chunks::<4>();
    for &word in words {
        let [a, b, c, d] = (u32::from_be_bytes(word) ^ u32::from(crc) << 16).to_be_bytes();
        crc = entry(3, a) ^ entry(2, b) ^ entry(1, c) ^ entry(0, d);
        has_brace |= has_zero_byte(u32::from_ne_bytes(word) ^ u32::from_ne_bytes([b'{'; 4]));
    }
    for &byte in rest {
        crc = (crc << 8) ^ entry(0, (crc >> 8) as u8 ^ byte);
        has_brace |= byte == b'{';
    }
    (crc, has_brace)
}

#[inline]
fn has_zero_byte(word: u32) -> bool {
    word.wrapping_sub(0x0101_0101) & !word & 0x8080_8080 != 0
}

fn hash_tag(key: &[u8]) -> Option<&[u8]> {
    let rest = &key[memchr::memchr(b'{', key)? + 1..];
    Some(&rest[..memchr::memchr(b'}', rest)?]).filter(|tag| !tag.is_empty())
}

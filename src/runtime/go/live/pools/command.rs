//! Whether a connection's last command was one that blocks. A stack does not show a command that
//! is named in a string, as all of redigo's are.

use crate::runtime::go::live::module::Slice;
use crate::runtime::go::live::value::Value;

const BLOCKING: [&str; 10] = [
    "BLMOVE",
    "BLMPOP",
    "BLPOP",
    "BRPOP",
    "BRPOPLPUSH",
    "BZMPOP",
    "BZPOPMAX",
    "BZPOPMIN",
    "XREAD",
    "XREADGROUP",
];
/// Enough for the number of arguments, and the longest of those names with its length.
const BYTES_READ: u64 = 24;

/// `buffer` is that of a `bufio.Writer`, which still begins with what it last sent.
pub fn is_blocking(buffer: &Value) -> bool {
    let Ok(slice) = Slice::at(buffer.pages, buffer.address) else { return false };
    let Ok(start) = buffer.pages.text(slice.start, slice.length.min(BYTES_READ)) else {
        return false;
    };
    let name = start.split("\r\n").nth(2).unwrap_or_default();
    BLOCKING.iter().any(|blocking| blocking.eq_ignore_ascii_case(name))
}

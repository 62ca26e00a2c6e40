//! Taking this machine out of what it recorded. `tests/quick/cases.rs` checks the result.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use crate::support::recording::Unpacked;

/// Each pattern fits both a text file and the JSON inside a recording.
const REPLACEMENTS: [(&str, &str); 5] = [
    // INFO names the kernel's build.
    (r#"(?m)(^|\\n)os:(\w+)[^\\\r\n]*"#, "${1}os:${2}"),
    (r#"("type":"hello"[^}]*"host":)"[^"]*""#, r#"${1}"app1""#),
    (r#"("type":"hello"[^}]*"name":)"rediag[^"]*""#, r#"${1}"rediag""#),
    // This part of a path tells Python's own code and its packages from the application's.
    (r"\((?:/[\w.@+-]+)*(/lib/python3\.\d+/)", "(python${1}"),
    // Of any other absolute path, only the last name stays.
    (r#"(?m)(^|\\[nt]|[\s"'=(\[:])(?:/[\w.@+-]+)+/"#, "${1}"),
];

pub fn copy(from: &Path, to: &Path) {
    let is_recording = fs::read(from).unwrap().starts_with(b"\x89rediag");
    let content = if is_recording {
        Unpacked::read(from).rewritten(scrubbed)
    } else {
        scrubbed(&fs::read_to_string(from).expect("only text can be scrubbed")).into_bytes()
    };
    fs::write(to, content).unwrap();
}

fn scrubbed(text: &str) -> String {
    static PATTERNS: LazyLock<[(Regex, &str); 5]> =
        LazyLock::new(|| REPLACEMENTS.map(|(pattern, by)| (Regex::new(pattern).unwrap(), by)));
    let mut text = text.to_owned();
    for (pattern, by) in PATTERNS.iter() {
        text = pattern.replace_all(&text, *by).into_owned();
    }
    text
}

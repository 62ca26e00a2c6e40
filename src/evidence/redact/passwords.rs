//! Passwords that come along when the user pastes a URL or a command into a note.

use std::sync::LazyLock;

use regex::Regex;

use crate::evidence::{Evidence, Mark};

/// Every other source drops passwords by itself.
pub fn drop_passwords(evidence: &mut Evidence) {
    static PASSWORD: LazyLock<Regex> = LazyLock::new(|| {
        let in_url = r"(://)\S*(@)";
        let after_flag = r#"((?:\s-a|--pass|requirepass|masterauth)\s+|(?i:password|_auth)=)(?:"[^"]*"|'[^']*'|\S+)"#;
        // Two words, since a user's name may come first.
        let after_auth = r"(\bAUTH\s+)\S+(?:\s+\S+)?";
        Regex::new(&format!("{in_url}|{after_flag}|{after_auth}")).expect("a valid pattern")
    });
    if let Evidence::Mark(Mark::Note(text)) = evidence {
        *text = PASSWORD.replace_all(text, "$1$3$4***$2").into_owned();
    }
}

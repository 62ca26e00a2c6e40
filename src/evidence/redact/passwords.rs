//! Passwords that come along with text that the user typed, or that another program printed.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::evidence::hosts::HostStatus;
use crate::evidence::process::Message;
use crate::evidence::{Evidence, Mark};

const WORD: &str = r#"(?:"[^"]*"|'[^']*'|\S+)"#;
/// After "auth" or "password", these begin a sentence about it and not the thing itself.
const PLAIN_WORDS: &str = "and change changed command error errors expired fail failed failing fails \
    failure failures for from has in is of on reset rotated rotation service to was";

/// Every other source drops passwords by itself.
pub fn drop_passwords(evidence: &mut Evidence) {
    match evidence {
        Evidence::Mark(Mark::Note(text)) => *text = without_passwords(text),
        Evidence::Process { message: Message::Lost { reason }, .. }
        | Evidence::Host(HostStatus { complaint: Some(reason), .. }) => {
            *reason = without_marked_passwords(reason);
        }
        Evidence::File(file) => file.name = without_logins(&file.name).into_owned(),
        _ => {}
    }
}

/// Hides the `user:password@` of every URL.
pub fn without_logins(text: &str) -> Cow<'_, str> {
    static LOGIN: LazyLock<Regex> = LazyLock::new(|| pattern(r"://[^/\s]\S*@"));
    LOGIN.replace_all(text, "://***@")
}

/// Hides what a URL, a flag, a setting or a variable marks as a password.
pub fn without_marked_passwords(text: &str) -> String {
    static MARKED: LazyLock<Regex> = LazyLock::new(|| {
        let flag = r"(?:^|\s)-a\s+|--(?:sentinel-)?pass(?:word)?[\s=]+";
        let setting = r"(?:requirepass|masterauth|primaryauth|sentinel-pass|auth-pass\s+\S+)\s+";
        let variable = r"(?:pass|password|passwd|pwd?|auth|token|secret)=";
        pattern(&format!("((?i:{setting}|{variable})|{flag}){WORD}"))
    });
    MARKED.replace_all(&without_logins(text), "$1***").into_owned()
}

/// For a note, which may also hold a pasted command or a sentence.
fn without_passwords(note: &str) -> String {
    static SPOKEN: LazyLock<Regex> = LazyLock::new(|| {
        // Two words after AUTH, since a user's name may come first.
        let command = format!(r"(?<command>\bauth2?\s+)(?<first>{WORD})(?:\s+{WORD})?");
        let label = r"\b(?:password|passwd|pwd?)(?:\s+(?:is|was|to)\s+|\s*:\s*|\s+)";
        pattern(&format!("(?i){command}|(?<label>{label})(?<only>{WORD})"))
    });
    // An ACL rule, and a URL without its scheme.
    static IN_A_WORD: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"(\s['"]?>)[^\s\d=]\S*|(\s['"]?>)\d+[^\s\d]\S{3,}|((?:^|\s)[\w.-]*:)[^/\s]\S*(@)"#,
        )
    });
    let note = without_marked_passwords(note);
    let note = SPOKEN.replace_all(&note, hide_unless_plain);
    IN_A_WORD.replace_all(&note, "$1$2$3***$4").into_owned()
}

fn hide_unless_plain(found: &Captures) -> String {
    let part = |one, other| found.name(one).or(found.name(other)).map_or("", |it| it.as_str());
    let next_word = part("first", "only").trim_end_matches(['.', ',', ';']);
    if next_word == "***" || PLAIN_WORDS.split(' ').any(|word| word == next_word) {
        return found[0].to_owned();
    }
    format!("{}***", part("command", "label"))
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_is_hidden_however_it_is_written() {
        for note in [
            "auth hunter2",
            "ran Auth app hunter2",
            "HELLO 3 AUTH app 'x hunter2'",
            "-a hunter2",
            "redis-cli --pass=hunter2",
            "--password hunter2",
            "CONFIG SET REQUIREPASS hunter2",
            "sentinel auth-pass orders hunter2",
            "ACL SETUSER app on >hunter2 ~*",
            "the password is hunter2",
            "Password: hunter2",
            "cache:6379,password=hunter2",
            "app:hunter2@cache:6379",
        ] {
            assert!(!without_passwords(note).contains("hunter2"), "{note}");
        }
    }

    #[test]
    fn a_note_about_passwords_is_kept() {
        for note in
            ["auth service restarted", "password rotated at 03:12, p99 >50ms", "ssh me@app1"]
        {
            assert_eq!(without_passwords(note), note);
        }
    }
}

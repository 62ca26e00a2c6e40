//! Folding a long shell command so that it still runs.

use unicode_width::UnicodeWidthStr;

const PROGRAMS: [&str; 6] = ["redis-cli ", "valkey-cli ", "rediag ", "sudo ", "jcmd ", "kubectl "];

/// Any other line comes back as it is, since there is no knowing where it may be broken.
pub fn folded(line: &str, width: usize) -> Vec<String> {
    let is_command = PROGRAMS.iter().any(|program| line.starts_with(program));
    if !is_command || line.width() <= width {
        return vec![line.to_owned()];
    }
    let mut lines = vec![String::new()];
    for word in words(line) {
        match lines.last_mut() {
            Some(last) if last.is_empty() => *last += word,
            Some(last) if last.width() + word.width() + 3 <= width => *last += &format!(" {word}"),
            last => {
                if let Some(last) = last {
                    *last += " \\";
                }
                lines.push(format!("  {word}"));
            }
        }
    }
    lines
}

/// Split at the spaces that the shell splits at. A comment stays with the word before it.
fn words(line: &str) -> Vec<&str> {
    let (mut words, mut start, mut quote, mut is_escaped) = (Vec::new(), 0, None, false);
    for (position, character) in line.char_indices() {
        match (quote, character) {
            _ if std::mem::take(&mut is_escaped) => {}
            (None | Some('"'), '\\') => is_escaped = true,
            (None, '\'' | '"' | '`') => quote = Some(character),
            (Some(open), _) if open == character => quote = None,
            (None, ' ') if line[position..].trim_start().starts_with(['#', '\\']) => break,
            (None, ' ') => {
                words.push(&line[start..position]);
                start = position + 1;
            }
            _ => {}
        }
    }
    words.push(&line[start..]);
    words.retain(|word| !word.is_empty());
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #![proptest_config(crate::base::seeded::seeded())]

        #[test]
        fn a_folded_command_has_the_same_words(
            arguments in proptest::collection::vec("[a-c '\"#\\\\]{0,12}", 0..12),
        ) {
            let quoted = shlex::try_join(arguments.iter().map(String::as_str)).unwrap();
            let command = folded(&format!("rediag first {quoted} # a comment"), 30).join("\n");
            let script = format!("rediag() {{ printf %s, \"$@\"; }}\n{command}");
            let printed = std::process::Command::new("sh").args(["-c", &script]).output().unwrap();
            let expected: String = arguments.iter().map(|word| format!("{word},")).collect();
            assert_eq!(printed.stdout, format!("first,{expected}").as_bytes());
        }
    }

    #[test]
    fn only_shell_commands_are_folded() {
        assert_eq!(
            folded("redis-cli -h one -p 1 ping", 20),
            ["redis-cli -h one \\", "  -p 1 ping"]
        );
        assert_eq!(folded("// a long comment in Java", 10), ["// a long comment in Java"]);
    }
}

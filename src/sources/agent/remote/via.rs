//! The user's command for reaching a host, and the hosts' names.
//!
//! A name is never part of the shell's code: it is an argument, to which each `{}` refers.

use anyhow::{Result, ensure};
use itertools::Itertools;
use tokio::process::Command;

use crate::base::children::PASSWORD_VARIABLES;
use crate::base::text::steers;

/// Each takes four descriptors, of the usual limit of 1,024.
const MOST_HOSTS: usize = 200;

#[derive(Clone, Debug, PartialEq)]
pub struct RemoteHost {
    pub name: String,
    via: Via,
}

#[derive(Clone, Debug, PartialEq)]
struct Via {
    /// With `$1` for the name.
    code: String,
    /// The name may reach a second shell, which would read it as code.
    may_be_read_again: bool,
}

impl RemoteHost {
    /// `lists` are the values of `--on`.
    pub fn all(via: &str, lists: &[String]) -> Result<Vec<Self>> {
        let via = Via::parse(via)?;
        let names = lists.iter().flat_map(|list| names_in(list)).unique().collect_vec();
        ensure!(!names.is_empty(), "--on names no host; if a command gave the list, it found none");
        ensure!(
            names.len() <= MOST_HOSTS,
            "--on names {} hosts, and at most {MOST_HOSTS} can be watched",
            names.len()
        );
        Ok(names.into_iter().map(|name| Self { name: name.to_owned(), via: via.clone() }).collect())
    }

    /// Why it is not safe to try, if it is not.
    pub fn objection(&self) -> Option<&'static str> {
        let is_plain = |it: char| it.is_alphanumeric() || "._-@:/+=%".contains(it);
        if self.name.starts_with('-') {
            Some("it was not tried, since its name would be taken for an option")
        } else if self.name.contains(steers) {
            Some("it was not tried, since its name has a control character")
        } else if self.via.may_be_read_again && !self.name.chars().all(is_plain) {
            Some("it was not tried, since --via could hand its name to a shell, which would run it")
        } else {
            None
        }
    }

    /// Runs `words` there. They must need no quoting, since `ssh` hands them to a shell and
    /// `kubectl` does not.
    pub(super) fn command(&self, words: &str) -> Command {
        let mut command = Command::new("sh");
        command.arg("-c").arg(format!("{} {words}", self.via.code)).arg("sh").arg(&self.name);
        for name in PASSWORD_VARIABLES {
            command.env_remove(name);
        }
        command
    }
}

/// Commas or lines part the names. In a list that has neither, spaces do.
fn names_in(list: &str) -> Vec<&str> {
    if !list.contains([',', '\n']) {
        return list.split_whitespace().collect();
    }
    list.split([',', '\n']).map(str::trim).filter(|name| !name.is_empty()).collect()
}

impl Via {
    fn parse(text: &str) -> Result<Self> {
        ensure!(
            text.contains("{}"),
            "--via needs {{}} for the host's name, as in --via 'ssh {{}}'"
        );
        let mut via = Self { code: String::new(), may_be_read_again: false };
        let mut quote = None;
        let mut characters = text.trim().chars().peekable();
        while let Some(character) = characters.next() {
            if character == '{' && characters.next_if_eq(&'}').is_some() {
                via.add_name(quote);
                continue;
            }
            via.code.push(character);
            match (character, quote) {
                ('\\', None | Some('"')) => via.code.extend(characters.next()),
                ('\'' | '"', None) => quote = Some(character),
                _ if Some(character) == quote => quote = None,
                _ => {}
            }
        }
        ensure!(quote.is_none(), "--via has a quotation mark that is not closed");
        Ok(via)
    }

    fn add_name(&mut self, quote: Option<char>) {
        let joins_its_words = |word: &str| matches!(word, "ssh" | "tsh" | "autossh" | "eval");
        let mut words = self.code.split(|it: char| !it.is_alphanumeric());
        self.may_be_read_again |= quote.is_some() || words.any(joins_its_words);
        self.code += match quote {
            None => "\"${1}\"",
            Some('"') => "${1}",
            Some(_) => "'\"${1}\"'",
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hosts(via: &str, list: &str) -> Vec<RemoteHost> {
        RemoteHost::all(via, &[list.to_owned()]).unwrap()
    }

    #[test]
    fn names_are_parted_by_commas_lines_or_spaces() {
        for list in ["pod/a,pod/b", "pod/a\r\npod/b\n", " pod/a pod/b", "pod/a, pod/b,,pod/a"] {
            let names = hosts("ssh {}", list).into_iter().map(|it| it.name).collect_vec();
            assert_eq!(names, ["pod/a", "pod/b"], "{list:?}");
        }
    }

    #[test]
    fn a_name_arrives_whole_however_its_place_is_quoted() {
        let name = "a  b;$(echo c)`echo d`'\"*\\";
        for via in ["printf '<%s>' {}", "printf '<%s>' \"{}\"", "printf '<%s>' '{}'"] {
            let mut command = hosts(via, &format!("{name},"))[0].command("sh").into_std();
            let printed = String::from_utf8(command.output().unwrap().stdout).unwrap();
            assert_eq!(printed, format!("<{name}><sh>"), "{via}");
        }
    }

    #[test]
    fn a_name_that_another_program_could_run_is_not_tried() {
        let is_tried = |via, name| hosts(via, name)[0].objection().is_none();
        assert!(is_tried("ssh gate ssh {}", "me@app-1.example"));
        assert!(is_tried("kubectl exec -i {} --", "a;b"));
        assert!(!is_tried("/usr/bin/ssh gate docker exec -i {}", "a;b"));
        assert!(!is_tried("sh -c 'enter {} \"$@\"' sh", "$(b)"));
        assert!(!is_tried("kubectl exec -i {} --", "--help"));
    }
}

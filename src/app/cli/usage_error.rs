//! Mistakes on the command line. They are quoted back, and a misplaced word may be a password.

use std::ffi::OsString;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Command, Error};

use crate::base::connect::address;
use crate::evidence::redact::without_marked_passwords;

const HIDDEN: &str = "***";

pub fn for_the_user(error: Error, mut command: Command) -> Error {
    let is_after_the_target = error.kind() == ErrorKind::ArgumentConflict
        && error.get(ContextKind::InvalidSubcommand).is_some();
    if !is_after_the_target {
        return without_secrets(error);
    }
    // The word before it was taken for the target, and clap would call this one a subcommand.
    let is_typed = |name: &&str| {
        let is_near =
            |word: OsString| strsim::damerau_levenshtein(&word.to_string_lossy(), name) <= 1;
        std::env::args_os().skip(1).any(is_near)
    };
    let message = match command.get_subcommands().map(Command::get_name).find(is_typed) {
        Some(name) => {
            format!("write `rediag {name}` first, and the address and the options after it")
        }
        None => "there is a word too many; put commas between several addresses".to_owned(),
    };
    command.error(ErrorKind::ArgumentConflict, message)
}

fn without_secrets(mut error: Error) -> Error {
    // In other databases' clients `-p` takes the password.
    let is_about_the_port = text(&error, ContextKind::InvalidArg).starts_with("-p ");
    for kind in [ContextKind::InvalidArg, ContextKind::InvalidValue, ContextKind::InvalidSubcommand]
    {
        let quoted = text(&error, kind);
        let could_be_anything = match kind {
            ContextKind::InvalidValue => is_about_the_port,
            ContextKind::InvalidArg => {
                error.kind() == ErrorKind::UnknownArgument && !is_flag_or_address(&quoted)
            }
            _ => false,
        };
        let shown = match kind {
            _ if could_be_anything => HIDDEN.to_owned(),
            // Here it is the name of one of our flags.
            ContextKind::InvalidArg if error.kind() != ErrorKind::UnknownArgument => continue,
            _ => without_marked_passwords(&quoted),
        };
        if shown != quoted && !quoted.is_empty() {
            error.insert(kind, ContextValue::String(shown));
            // The tips quote it too.
            error.remove(ContextKind::Suggested);
        }
    }
    error
}

fn text(error: &Error, kind: ContextKind) -> String {
    error.get(kind).map(ToString::to_string).unwrap_or_default()
}

fn is_flag_or_address(word: &str) -> bool {
    let is_url_with_login = word.contains("://") && word.contains('@') && !word.contains(' ');
    word.starts_with('-')
        || is_url_with_login
        || (address::split(word).is_some() && !word.contains('@'))
}

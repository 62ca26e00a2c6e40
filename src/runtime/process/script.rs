//! What an interpreter runs, as far as its command line and its files tell.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Process, command_name};

const INTERPRETERS: [&str; 7] = ["node", "python", "ruby", "php", "perl", "bun", "deno"];
/// Options that are followed by code, which may hold a secret, in one interpreter or another.
const CODE_OPTIONS: [&str; 5] = ["-c", "-e", "-p", "--eval", "--print"];
/// Options that are followed by a file that is not the script.
const PRELOAD_OPTIONS: [&str; 5] = ["-r", "--require", "--import", "--loader", "--env-file"];
const NODE_CLIENTS: [&str; 2] = ["ioredis", "@redis/client"];

/// `python` for /usr/bin/python3.11, and `php` for php-fpm8.2.
pub fn interpreter(process: &Process) -> Option<&'static str> {
    let program = fs::read_link(format!("/proc/{}/exe", process.pid)).ok();
    let name =
        program.and_then(|path| Some(file_name(&path)?.trim_end_matches(" (deleted)").to_owned()));
    interpreter_called(&name.unwrap_or_else(|| command_name(process.pid)))
}

fn interpreter_called(program: &str) -> Option<&'static str> {
    INTERPRETERS.into_iter().find(|name| {
        let Some(rest) = program.strip_prefix(name) else { return false };
        let rest =
            ["js", "-fpm", "-cgi"].iter().find_map(|it| rest.strip_prefix(it)).unwrap_or(rest);
        !rest.starts_with(|next: char| !next.is_ascii_digit())
    })
}

/// The script without its folder, the module, or the first word of the title that the process has
/// given itself, as gunicorn, Sidekiq and PHP-FPM do. Never an argument.
pub fn name(process: &Process) -> Option<String> {
    interpreter(process)?;
    let command_line = process.read("cmdline");
    let title =
        command_line.split(['\0', ' ', ':']).next().and_then(|it| file_name(Path::new(it)))?;
    if interpreter_called(title).is_none() {
        return Some(title.to_owned());
    }
    let script = script_in(&command_line, |word| absolute(process, word).is_some())?;
    file_name(Path::new(script)).map(str::to_owned)
}

/// The Redis clients that are installed where a Node script would find them.
pub fn packages(process: &Process) -> Vec<String> {
    if interpreter(process) != Some("node") {
        return Vec::new();
    }
    let command_line = process.read("cmdline");
    let script = script_in(&command_line, |word| absolute(process, word).is_some());
    let Some(start) = absolute(process, script.unwrap_or(".")) else { return Vec::new() };
    let is_installed = |package: &&str| {
        let mut folders = start.ancestors().map(|it| it.join("node_modules").join(package));
        folders.any(|folder| process.has_file(&folder.to_string_lossy()))
    };
    NODE_CLIENTS.into_iter().filter(is_installed).map(str::to_owned).collect()
}

/// An unknown option may take a value, so only a word that names a file is taken for the script.
fn script_in(command_line: &str, exists: impl Fn(&str) -> bool) -> Option<&str> {
    let mut words = command_line.split('\0').skip(1);
    loop {
        match words.next()? {
            "" => return None,
            "-m" => return words.next(),
            word if CODE_OPTIONS.contains(&word) => return None,
            word if PRELOAD_OPTIONS.contains(&word) => _ = words.next(),
            word if word.starts_with('-') => {}
            word if exists(word) || exists(&format!("{word}.js")) => return Some(word),
            // The process may have changed its folder since.
            word if [".js", ".mjs", ".py", ".rb", ".php"].iter().any(|it| word.ends_with(it)) => {
                return Some(word);
            }
            _ => {}
        }
    }
}

/// As the process sees it; none if there is no such file.
fn absolute(process: &Process, path: &str) -> Option<PathBuf> {
    let path = fs::read_link(format!("/proc/{}/cwd", process.pid)).ok()?.join(path);
    process.has_file(path.to_str()?).then_some(path)
}

fn file_name(path: &Path) -> Option<&str> {
    path.file_name()?.to_str()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn script(command_line: &str) -> Option<String> {
        let exists = |word: &str| ["/bin/gunicorn", "server.js", "./trace.js"].contains(&word);
        script_in(&command_line.replace(' ', "\0"), exists).map(str::to_owned)
    }

    #[test]
    fn the_script_is_never_an_argument_or_code() {
        assert_eq!(script("python3 -u /bin/gunicorn shop:app").unwrap(), "/bin/gunicorn");
        assert_eq!(script("python3 -m celery -b redis://:secret@db").unwrap(), "celery");
        assert_eq!(script("node --token secret -r ./trace.js server secret").unwrap(), "server");
        assert_eq!(script("python3 -c secret.py"), None);
    }

    #[test]
    fn an_interpreter_may_have_a_version_in_its_name() {
        let names = ["python3.11", "php-fpm8.2", "nodejs", "node_exporter", "bundle"];
        let expected = [Some("python"), Some("php"), Some("node"), None, None];
        assert_eq!(names.map(interpreter_called), expected);
    }
}

//! The playbooks at hand: those built in, and the user's own.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use itertools::Itertools;

use super::built_in::BUILT_IN;
use super::check::{self, unknown_name};
use super::format::{FORMAT_VERSION, Playbook};

const LARGEST_FILE: u64 = 1 << 20;

#[derive(Clone, Default)]
pub struct PlaybookSet {
    entries: Vec<Arc<Entry>>,
}

struct Entry {
    file: PathBuf,
    source: String,
    playbook: Playbook,
}

#[derive(Debug)]
pub struct Added {
    pub ids: Vec<String>,
    /// Those that did not keep the playbooks from loading.
    pub lesser_mistakes: Vec<Mistake>,
}

#[derive(Clone, Debug)]
pub struct Mistake {
    file: PathBuf,
    line: Option<usize>,
    message: String,
    stops_loading: bool,
}

impl PlaybookSet {
    /// The tests check these, so that starting need not.
    pub fn built_in() -> Result<Self, Vec<Mistake>> {
        static PARSED: LazyLock<Result<Vec<Arc<Entry>>, Mistake>> = LazyLock::new(|| {
            BUILT_IN
                .iter()
                .map(|(file, text)| Entry::parse(file.into(), text).map(Arc::new))
                .collect()
        });
        Ok(Self { entries: PARSED.clone().map_err(|mistake| vec![mistake])? })
    }

    /// Adds each `.toml` file in a folder, or one file. One with the id of a built-in playbook
    /// takes its place.
    pub fn add(&mut self, path: &Path) -> Result<Added, Vec<Mistake>> {
        let files = playbook_files(path).map_err(|mistake| vec![mistake])?;
        let (added, mut mistakes): (Vec<_>, Vec<_>) =
            files.into_iter().map(Entry::read).map_ok(Arc::new).partition_result();
        for twin in added.iter().duplicates_by(|entry| entry.playbook.id()) {
            let message = format!("another file here has the id `{}`", twin.playbook.id());
            mistakes.push(twin.mistake(twin.playbook.id.span().start, message));
        }
        for entry in &added {
            match self.entries.iter_mut().find(|own| own.playbook.id() == entry.playbook.id()) {
                Some(own) => *own = entry.clone(),
                None => self.entries.push(entry.clone()),
            }
        }
        mistakes.extend(added.iter().flat_map(|entry| self.mistakes_in(entry)));
        if mistakes.iter().any(|mistake| mistake.stops_loading) {
            return Err(mistakes);
        }
        let ids = added.iter().map(|entry| entry.playbook.id().to_owned()).collect();
        Ok(Added { ids, lesser_mistakes: mistakes })
    }

    /// The error names the nearest id.
    pub fn only(&self, ids: &[String]) -> Result<Self, String> {
        Ok(Self { entries: ids.iter().unique().map(|id| self.entry(id).cloned()).try_collect()? })
    }

    pub fn playbooks(&self) -> impl Iterator<Item = &Playbook> {
        self.entries.iter().map(|entry| &entry.playbook)
    }

    pub fn get(&self, id: &str) -> Result<&Playbook, String> {
        Ok(&self.entry(id)?.playbook)
    }

    pub fn source(&self, id: &str) -> Result<&str, String> {
        Ok(&self.entry(id)?.source)
    }

    fn entry(&self, id: &str) -> Result<&Arc<Entry>, String> {
        let found = self.entries.iter().find(|entry| entry.playbook.id() == id);
        found.ok_or_else(|| unknown_name("playbook", id, self.playbooks().map(Playbook::id)))
    }

    fn mistakes_in(&self, entry: &Entry) -> Vec<Mistake> {
        let ids = self.playbooks().map(Playbook::id).collect_vec();
        let located = |flaw: check::Flaw| {
            let offset = entry.source[flaw.span.clone()].find(&flaw.word).unwrap_or(0);
            let mistake = entry.mistake(flaw.span.start + offset, flaw.message);
            Mistake { stops_loading: flaw.stops_loading, ..mistake }
        };
        check::flaws(&entry.playbook, &ids)
            .into_iter()
            .map(located)
            .sorted_by_key(|mistake| mistake.line)
            .collect()
    }
}

impl Entry {
    fn read(file: PathBuf) -> Result<Self, Mistake> {
        if file.metadata().is_ok_and(|metadata| metadata.len() > LARGEST_FILE) {
            return Err(Mistake::in_file(&file, "it is over 1 MB, the limit for a playbook"));
        }
        let source =
            std::fs::read_to_string(&file).map_err(|error| Mistake::in_file(&file, error))?;
        Self::parse(file, &source)
    }

    fn parse(file: PathBuf, source: &str) -> Result<Self, Mistake> {
        #[derive(serde::Deserialize)]
        struct Version {
            format: u32,
        }
        let parsed = toml::from_str::<Playbook>(source);
        let version = match &parsed {
            Ok(playbook) => playbook.format,
            Err(_) => toml::from_str::<Version>(source).ok().map(|version| version.format),
        };
        if let Some(newer) = version.filter(|&version| version > FORMAT_VERSION) {
            let message = format!(
                "it is in playbook format {newer}, and this rediag reads up to {FORMAT_VERSION}; use a newer rediag"
            );
            return Err(Mistake::in_file(&file, message));
        }
        let playbook = parsed.map_err(|error| Mistake {
            line: error.span().map(|span| line_at(source, span.start)),
            ..Mistake::in_file(&file, with_nearest(error.message()))
        })?;
        Ok(Self { file, source: source.to_owned(), playbook })
    }

    fn mistake(&self, offset: usize, message: String) -> Mistake {
        Mistake {
            line: Some(line_at(&self.source, offset)),
            ..Mistake::in_file(&self.file, message)
        }
    }
}

impl Mistake {
    fn in_file(file: &Path, message: impl ToString) -> Self {
        Self {
            file: file.to_owned(),
            line: None,
            message: message.to_string(),
            stops_loading: true,
        }
    }
}

impl fmt::Display for Mistake {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        write!(formatter, "{}{line}: {}", self.file.display(), self.message)
    }
}

fn playbook_files(path: &Path) -> Result<Vec<PathBuf>, Mistake> {
    if path.is_file() {
        return Ok(vec![path.to_owned()]);
    }
    let listing = std::fs::read_dir(path).map_err(|error| Mistake::in_file(path, error))?;
    let is_playbook = |file: &PathBuf| {
        let name = file.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        name.ends_with(".toml") && !name.starts_with('.')
    };
    match listing.flatten().map(|entry| entry.path()).filter(is_playbook).sorted().collect_vec() {
        none if none.is_empty() => Err(Mistake::in_file(path, "there is no .toml file in it")),
        files => Ok(files),
    }
}

fn line_at(source: &str, offset: usize) -> usize {
    source.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1
}

/// serde says "unknown field `x`, expected one of `a`, `b`".
fn with_nearest(message: &str) -> String {
    let mut quoted = message.split('`').skip(1).step_by(2);
    match (message.split(' ').take(2).collect_vec().as_slice(), quoted.next()) {
        (["unknown", "field"], Some(name)) => unknown_name("key", name, quoted),
        (["unknown", "variant"], Some(name)) => unknown_name("choice", name, quoted),
        _ => message.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_built_in_playbooks_are_the_folder_and_have_no_mistakes() {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("playbooks");
        let mut playbook_set = PlaybookSet::default();
        let Added { ids, lesser_mistakes } = playbook_set
            .add(&folder)
            .unwrap_or_else(|mistakes| panic!("{}", mistakes.iter().join("\n")));
        assert!(lesser_mistakes.is_empty(), "{}", lesser_mistakes.iter().join("\n"));
        let embedded = BUILT_IN.iter().map(|(file, _)| file.trim_end_matches(".toml"));
        assert_eq!(embedded.sorted().collect_vec(), ids.iter().sorted().collect_vec());
    }
}

//! Building a test application once, for all the tests and for later runs.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

pub const APPS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/apps");

/// A folder that `build` has filled, and fills again when one of `sources` has changed.
pub fn folder(name: &str, sources: &[PathBuf], build: impl FnOnce(&Path)) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    fs::create_dir_all(&folder).unwrap();
    let lock = File::create(folder.join("lock")).unwrap();
    lock.lock().unwrap();

    let mut hasher = DefaultHasher::new();
    for source in sources {
        hash_tree(source, &mut hasher);
    }
    let (stamp, digest) = (folder.join("stamp"), hasher.finish().to_string());
    if !fs::read_to_string(&stamp).is_ok_and(|built| built == digest) {
        build(&folder);
        fs::write(stamp, digest).unwrap();
    }
    folder
}

/// In the order of their names.
pub fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut entries: Vec<_> = fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()).collect();
    entries.sort();
    entries
}

fn hash_tree(path: &Path, hasher: &mut DefaultHasher) {
    path.file_name().hash(hasher);
    if path.is_file() {
        return fs::read(path).unwrap().hash(hasher);
    }
    for entry in entries(path) {
        hash_tree(&entry, hasher);
    }
}

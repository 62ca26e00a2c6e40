//! The folder of automatic recordings, and its cap on space.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use regex::Regex;

use crate::base::clock::Timestamp;

/// All automatic recordings together.
pub const MOST_BYTES: u64 = 512 << 20;
/// A longer watch goes on in another file, so that its oldest part can be pruned.
pub const LARGEST_FILE: u64 = MOST_BYTES / 4;

pub fn folder() -> PathBuf {
    let state = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from);
    let state = state.filter(|path| path.is_absolute());
    let state =
        state.unwrap_or_else(|| std::env::home_dir().unwrap_or_default().join(".local/state"));
    state.join("rediag/recordings")
}

/// Oldest first, each with its size. A file under any other name is the user's.
pub fn list() -> Vec<(PathBuf, u64)> {
    let ours = Regex::new(r"^auto-[0-9]{8}-[0-9]{6}-[0-9]+\.rediag$").expect("a valid pattern");
    let entries = fs::read_dir(folder()).into_iter().flatten().flatten();
    let entries = entries.filter(|entry| ours.is_match(&entry.file_name().to_string_lossy()));
    entries
        .filter_map(|entry| Some((entry.path(), entry.metadata().ok()?.len())))
        .sorted()
        .collect()
}

pub(super) fn new_path() -> PathBuf {
    let name = format!("auto-{}-{}.rediag", Timestamp::now().for_file_name(), std::process::id());
    folder().join(name)
}

/// Removes the oldest recordings until one more of the largest size would fit.
pub(super) fn make_room() -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder())?;
    let recordings = list();
    let mut total: u64 = recordings.iter().map(|(_, size)| size).sum();
    for (path, size) in recordings {
        if total + LARGEST_FILE > MOST_BYTES && !is_in_use(&path) && fs::remove_file(path).is_ok() {
            total -= size;
        }
    }
    Ok(())
}

fn is_in_use(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| matches!(file.try_lock(), Err(TryLockError::WouldBlock)))
}

//! `--log-file`: what rediag itself did, for whoever has to debug it.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::Mutex;

use anyhow::Result;

use super::exit::usage;
use crate::base::text::printable;
use crate::evidence::recording::is_recording;
use crate::evidence::redact::without_marked_passwords;

pub fn start(path: &Path) -> Result<()> {
    let refusal = |problem: String| usage(format!("cannot log to {}: {problem}", path.display()));
    if is_recording(path) {
        return Err(refusal("it is a recording; name another file".to_owned()));
    }
    let file = File::options().append(true).create(true).mode(0o600).open(path);
    let file = file.map_err(|error| refusal(error.to_string()))?;
    tracing_subscriber::fmt()
        .with_max_level(tracing::Level::DEBUG)
        // A complaint about a full disk would be drawn over the console.
        .log_internal_errors(false)
        .with_writer(Mutex::new(CleanLines(file)))
        .init();
    // The arguments are left out, since they may hold a password.
    tracing::info!(version = env!("CARGO_PKG_VERSION"), pid = std::process::id(), "started");
    Ok(())
}

/// Each write is one event. It may quote another program, so it is cleaned and kept to one line.
struct CleanLines(File);

impl Write for CleanLines {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let line = printable(&without_marked_passwords(String::from_utf8_lossy(event).trim_end()));
        self.0.write_all(format!("{line}\n").as_bytes())?;
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

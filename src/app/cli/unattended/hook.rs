//! Running the user's `--on-finding` command.

use std::io::{self, Seek, Write};
use std::process::Stdio;
use std::sync::Arc;

use tokio::process::{Child, Command};
use tokio::sync::Semaphore;

use crate::app::cli::exit::tell;
use crate::base::children::PASSWORD_VARIABLES;

/// A command that hangs must not fill the host with its copies.
const MOST_AT_ONCE: usize = 16;

pub struct Hook {
    command: String,
    places: Arc<Semaphore>,
}

impl Hook {
    pub fn new(command: String) -> Self {
        Self { command, places: Arc::new(Semaphore::new(MOST_AT_ONCE)) }
    }

    /// Returns at once. A command that still runs when rediag ends is left to finish.
    pub fn start(&self, json: &str) {
        let Ok(place) = Arc::clone(&self.places).try_acquire_owned() else {
            return tell(format!("--on-finding was not run: {MOST_AT_ONCE} earlier runs go on."));
        };
        let mut child = match self.spawn(json) {
            Ok(child) => child,
            Err(error) => return tell(format!("--on-finding could not be run: {error}")),
        };
        tokio::spawn(async move {
            if let Ok(status) = child.wait().await
                && !status.success()
            {
                tell(format!("--on-finding failed, with {status}."));
            }
            drop(place);
        });
    }

    /// The finding is in a file, since a pipe would make one of the two wait for the other.
    fn spawn(&self, json: &str) -> io::Result<Child> {
        let mut input = tempfile::tempfile()?;
        input.write_all(json.as_bytes())?;
        input.rewind()?;
        let mut shell = Command::new("sh");
        shell.args(["-c", &self.command]).stdin(input).stdout(Stdio::null()).stderr(Stdio::null());
        for name in PASSWORD_VARIABLES {
            shell.env_remove(name);
        }
        shell.spawn()
    }
}

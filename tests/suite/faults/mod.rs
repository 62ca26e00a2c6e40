//! Faults staged under the console. Each must reach the timeline, live and in the recording, and
//! rediag must recover by itself.

mod host;
mod links;
mod memory;
mod nodes;

use std::path::{Path, PathBuf};

use crate::support::program::{self, wait_for_samples};
use crate::support::pty::Console;
use crate::support::servers::{Server, wait_until};

/// The console on its timeline.
struct Watching {
    console: Console,
    seen: Vec<String>,
}

impl Watching {
    fn start(arguments: &[&str], count: usize) -> Self {
        Self::start_with(arguments, &[], count)
    }

    fn start_with(arguments: &[&str], variables: &[(&str, &str)], count: usize) -> Self {
        let mut console = Console::open_with(&[arguments, &["-i", "0.2"]].concat(), variables);
        console.wait_for(&format!("{count}/{count} answer")).resize(160, 60).press("t");
        Self { console, seen: Vec::new() }
    }

    /// Waits for the next such line of the timeline.
    #[track_caller]
    fn event(&mut self, text: &str) -> &mut Self {
        self.seen.push(text.to_owned());
        let count = self.seen.iter().filter(|seen| *seen == text).count();
        self.console.wait_until(text, |console| console.screen().matches(text).count() >= count);
        self
    }

    #[track_caller]
    fn event_of(&mut self, server: &Server, text: &str) -> &mut Self {
        self.event(&format!("{} {text}", server.address()))
    }

    #[track_caller]
    fn answering(&mut self, share: &str) -> &mut Self {
        self.console.wait_for(&format!("{share} answer"));
        self
    }

    /// In the table of nodes, the state stands in place of the figures.
    #[track_caller]
    fn marks_as(&mut self, state: &str) -> &mut Self {
        self.console.show("Commands").wait_for(&format!("{state} since")).press("t");
        self
    }

    #[track_caller]
    fn quit(&mut self) {
        self.console.press("q");
        self.assert_recorded();
    }

    #[track_caller]
    fn assert_recorded(&mut self) {
        assert_eq!(self.console.exit_status(), 0);
        let recording = only_file_in(self.console.folder.path());
        let run = program::run(&["report", "--format", "json", recording.to_str().unwrap()]);
        let timeline = run.json()["timeline"].to_string();
        assert!(self.seen.iter().all(|text| timeline.contains(text)), "{timeline}");
        assert!(run.errors.is_empty() && !timeline.contains("damaged"), "{run:?}");
    }
}

fn only_file_in(folder: &Path) -> PathBuf {
    let path = folder.read_dir().unwrap().next().unwrap().unwrap().path();
    if path.is_dir() { only_file_in(&path) } else { path }
}

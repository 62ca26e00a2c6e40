//! The console: one loop over one event enum. It never waits for the network, and nothing outside
//! this module knows of ratatui.

mod app;
mod chrome;
mod dialog;
mod effects;
mod keys;
mod look;
mod menu;
mod playback;
mod source;
mod terminal;
#[cfg(test)]
mod tests;
mod view;
mod views;
mod widgets;

use std::io;
use std::pin::Pin;
use std::time::Duration;

use anyhow::{Result, bail};
use crossterm::event::{self, EventStream, KeyEvent, KeyEventKind};
use futures_util::stream::{Stream, StreamExt, select_all};
use tokio::time::MissedTickBehavior;

use crate::sources::agent::Candidate;
use app::App;
use terminal::Terminal;

pub use keys::manual as key_manual;
pub use look::Look;
pub use menu::choose;
pub use source::Source;
pub use terminal::require as require_terminal;

/// Often enough for a progress bar. A frame that is no different sends nothing.
const TICK: Duration = Duration::from_millis(250);

pub struct Options {
    pub look: Look,
    pub redact: bool,
    /// Shown until the first key, such as that this is a demo.
    pub greeting: Option<String>,
}

enum Event {
    Key(KeyEvent),
    Paste(String),
    Resize,
    Tick,
    /// Evidence came in; `is_assessed` says whether the playbooks were walked again.
    Evidence {
        is_assessed: bool,
    },
    /// The processes on this host that are connected to the servers.
    Candidates(Vec<Candidate>),
    Quit,
}

/// Runs until the user quits or `interrupted` completes. Returns what to print afterwards.
pub async fn run(
    source: Source,
    options: Options,
    mut interrupted: Pin<&mut impl Future<Output = ()>>,
) -> Result<Vec<String>> {
    let (jobs, mut finished_jobs) = tokio::sync::mpsc::unbounded_channel();
    let mut app = App::new(source, options, jobs);
    let mut terminal = Terminal::enter()?;
    // Asking the terminal is costly, and `select_all` asks only once it has been woken.
    let mut input = select_all([EventStream::new()]);
    let mut ticks = tokio::time::interval(TICK);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
    while !app.is_done {
        let copied = app.clipboard.take().map_or(Ok(()), |text| terminal.copy(&text));
        let drawn = if std::mem::take(&mut app.is_dirty) {
            terminal.draw(|frame| app.draw(frame))
        } else {
            Ok(())
        };
        // A terminal that has gone away ends the console as `q` does, so the recording is closed.
        if copied.and(drawn).is_err() {
            break;
        }
        let event = tokio::select! {
            biased;
            event = user_event(&mut input, interrupted.as_mut()) => event,
            Some(event) = finished_jobs.recv() => event,
            _ = ticks.tick() => Event::Tick,
            is_assessed = app.source.advance() => Event::Evidence { is_assessed },
        };
        app.handle(event);
        if let Some(reason) = app.source.false_start() {
            app.close();
            bail!(reason);
        }
    }
    drop(terminal);
    Ok(app.close())
}

async fn user_event(
    input: &mut (impl Stream<Item = io::Result<event::Event>> + Unpin),
    mut interrupted: Pin<&mut impl Future<Output = ()>>,
) -> Event {
    loop {
        let event = tokio::select! {
            event = input.next() => event,
            () = &mut interrupted => None,
        };
        match event {
            Some(Ok(event::Event::Key(key))) if key.kind != KeyEventKind::Release => {
                return Event::Key(key);
            }
            Some(Ok(event::Event::Paste(text))) => return Event::Paste(text),
            Some(Ok(event::Event::Resize(..))) => return Event::Resize,
            Some(Ok(_)) => {}
            Some(Err(_)) | None => return Event::Quit,
        }
    }
}

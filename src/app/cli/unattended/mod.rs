//! What `record` does when a finding changes: it says so, runs the user's command, and takes the
//! evidence that would vanish. None of that ever holds up the recording.

mod changes;
mod hook;

use std::collections::HashSet;
use std::sync::mpsc::{self, SyncSender};
use std::time::{Duration, Instant};

use itertools::Itertools;
use serde::Serialize;

use super::exit::{print, tell};
use crate::analysis::diagnosis::Diagnosis;
use crate::analysis::diagnosis::reach::{UnreadSource, unread_sources};
use crate::app::session::Session;
use crate::base::text::printable;
use crate::report::{self, ReportedFinding, Utc};
use changes::{Change, Changes};
use hook::Hook;

const MOST_LINES_WAITING: usize = 1000;
const PATIENCE_WITH_THE_READER: Duration = Duration::from_secs(2);
/// A look at a process may pause it, so a finding that flickers must not bring one each time.
const BETWEEN_CAPTURES: Duration = Duration::from_secs(30);
const MOST_PROCESSES_CAPTURED: usize = 2;
const TIME_TO_CONNECT: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum LineFormat {
    Text,
    Json,
}

pub struct Unattended {
    changes: Changes,
    format: LineFormat,
    hook: Option<Hook>,
    lines: SyncSender<String>,
    /// Closes when every line has been printed.
    printed: mpsc::Receiver<()>,
    last_capture: Option<Instant>,
    told_unread: HashSet<String>,
}

#[derive(Serialize)]
struct News<'a> {
    event: Change,
    at: Utc,
    #[serde(flatten)]
    finding: &'a ReportedFinding,
}

impl Unattended {
    pub fn new(format: LineFormat, command: Option<String>) -> Self {
        let (lines, waiting) = mpsc::sync_channel::<String>(MOST_LINES_WAITING);
        let (printing, printed) = mpsc::channel();
        std::thread::spawn(move || {
            let _printing = printing;
            waiting.iter().try_for_each(|line| print(&line))
        });
        let (changes, hook) = (Changes::default(), command.map(Hook::new));
        Self {
            changes,
            format,
            hook,
            lines,
            printed,
            last_capture: None,
            told_unread: HashSet::new(),
        }
    }

    /// Call after each assessment.
    pub fn follow(&mut self, session: &Session) {
        let history = &session.diagnosis.history;
        if history.began.is_some_and(|began| began + TIME_TO_CONNECT <= history.now) {
            self.tell_of_unread_sources(&session.diagnosis);
        }
        let mut afflicted = None;
        for (event, ranked) in self.changes.in_findings(session.diagnosis.findings()) {
            let finding = ReportedFinding::of(&ranked, history);
            self.announce(&News { event, at: Utc(history.now), finding: &finding });
            if matches!(event, Change::Began | Change::Worsened) {
                let sources = ranked.processes.iter().map(|process| process.source.clone());
                afflicted.get_or_insert_with(Vec::new).extend(sources);
            }
        }
        if let Some(sources) = afflicted {
            self.capture(session, sources);
        }
    }

    /// A mistyped pid must not come to light only in the morning.
    fn tell_of_unread_sources(&mut self, diagnosis: &Diagnosis) {
        if diagnosis.why_nothing_was_read().is_some() {
            return;
        }
        for UnreadSource { source, reason } in unread_sources(&diagnosis.history) {
            if self.told_unread.insert(source.clone()) {
                tell(format!("Recording goes on, but {source} cannot be read: {reason}"));
            }
        }
    }

    pub fn finish(mut self, diagnosis: &Diagnosis) {
        self.tell_of_unread_sources(diagnosis);
        drop(self.lines);
        let _ = self.printed.recv_timeout(PATIENCE_WITH_THE_READER);
    }

    fn announce(&mut self, news: &News) {
        let json = match serde_json::to_string(news) {
            Ok(json) => report::harmless_json(&json),
            Err(error) => return tell(format!("A finding could not be written: {error}")),
        };
        if let Some(hook) = &mut self.hook {
            hook.start(&json);
        }
        let line = if self.format == LineFormat::Json { json } else { sentence(news) };
        if self.lines.try_send(line).is_err() {
            tracing::warn!("a line about a finding was dropped, since nothing reads the output");
        }
    }

    /// A finding about no process may still show in the stacks, so the first ones are asked.
    fn capture(&mut self, session: &Session, mut sources: Vec<String>) {
        if self.last_capture.is_some_and(|last| last.elapsed() < BETWEEN_CAPTURES) {
            return;
        }
        self.last_capture = Some(Instant::now());
        session.read_logs_and_clients_soon();
        if sources.is_empty() {
            sources.extend(session.diagnosis.history.processes.keys().cloned());
        }
        for source in sources.iter().unique().take(MOST_PROCESSES_CAPTURED) {
            session.snapshot(source);
        }
    }
}

fn sentence(News { event, at, finding }: &News) -> String {
    let finding = &finding.finding;
    let severity = finding.severity.to_string().to_uppercase();
    let line = format!("{at} {event}: {severity} {}: {}", finding.playbook, finding.summary);
    printable(&line) + "\n"
}

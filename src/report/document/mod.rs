//! A report as headings, sentences and tables. All its text is plain; each format escapes it.

mod findings;
mod glance;
mod instances;
mod keys;
mod limits;
mod measurements;
mod opening;
mod sources;

use super::model::comparison::Measure;
use super::model::series::Series;
use super::model::waits::Waits;
use super::model::{Event, Occurrence, Report, Utc};
use super::summary;
use crate::analysis::history::timeline::EventKind;
use crate::analysis::playbook::outcome::{Severity, StepResult};
use crate::evidence::verification::Table;

const MOST_EVENTS: usize = 60;

pub struct Document<'a> {
    pub title: String,
    pub summary: Vec<(String, String)>,
    pub blocks: Vec<Block<'a>>,
    /// What few readers need. It is folded where the format can.
    pub appendix: Vec<Block<'a>>,
    report: &'a Report,
    detail: Detail,
}

/// A terminal has less room than a page.
#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    Brief,
    Full,
}

pub enum Block<'a> {
    Section(String),
    /// A section too.
    Finding(Severity, String),
    Subsection(String),
    Paragraph(String),
    Warning(String),
    /// Short labels, each with its text.
    Facts(Vec<(String, String)>),
    List(Vec<String>),
    Steps(&'a [StepResult]),
    /// Text to copy, whose lines must stay as they are.
    Code(String),
    Table(Table),
    /// With its caption. What it shows must also be said in words or in a table.
    Picture(Picture<'a>, String),
}

pub enum Picture<'a> {
    Lines {
        times: &'a [Utc],
        series: &'a [Series],
        events: &'a [Event],
        occurrences: &'a [Occurrence],
    },
    Occupancy(&'a Waits),
    WaitGraph(&'a Waits),
    BeforeAndAfter(Vec<Measure>),
}

pub const APPENDIX: &str = "Appendix: hygiene, what was ruled out, and what was read and sent";

/// A picture of more pools than this cannot be read.
pub const MOST_POOLS: usize = 12;

impl<'a> Document<'a> {
    pub fn of(report: &'a Report, detail: Detail) -> Self {
        let target = report.about.target.as_ref().filter(|target| !target.is_empty());
        let mut document = Self {
            title: target.map_or("rediag report".to_owned(), |it| format!("rediag report: {it}")),
            summary: summary::labelled(report),
            blocks: Vec::new(),
            appendix: Vec::new(),
            report,
            detail,
        };
        document.opening_picture();
        document.comparison();
        document.alarms();
        document.odd_instances();
        document.waits();
        // With no incident to tell of, these are what the reader came for.
        if !report.has_warnings() {
            document.background();
        }
        document.timeline();
        document.verifications();
        document.notes();
        document.data_loss();
        document.further();
        if !report.has_warnings() {
            document.not_checked();
        }
        let body_length = document.blocks.len();
        if report.has_warnings() {
            document.background();
            document.not_checked();
        }
        document.hygiene();
        document.ruled_out();
        document.sources();
        document.commands_sent();
        document.appendix = document.blocks.split_off(body_length);
        document
    }

    fn background(&mut self) {
        self.vitals();
        self.callers();
        self.command_mix();
        self.queues();
        self.keys();
    }

    fn timeline(&mut self) {
        let events = &self.report.timeline;
        if events.iter().all(|event| event.text.starts_with("The evidence ")) {
            return;
        }
        let is_users =
            |event: &Event| matches!(event.kind, EventKind::Note | EventKind::FixDeployed);
        let is_shown = |&(position, event): &(usize, &Event)| {
            position.min(events.len() - 1 - position) < MOST_EVENTS / 2 || is_users(event)
        };
        let entry = |(_, event): (usize, &Event)| {
            let basis = if is_users(event) { "[entered] " } else { "" };
            (self.report.about.short(event.at), format!("{basis}{}", event.text))
        };
        let shown: Vec<_> = events.iter().enumerate().filter(is_shown).map(entry).collect();
        let left_out = events.len() - shown.len();
        self.section("Timeline (UTC)");
        self.blocks.push(Block::Facts(shown));
        self.say_left_out(left_out, "event");
    }

    fn section(&mut self, title: &str) {
        self.blocks.push(Block::Section(title.to_owned()));
    }

    fn say(&mut self, text: impl Into<String>) {
        self.blocks.push(Block::Paragraph(text.into()));
    }

    fn say_left_out(&mut self, count: usize, noun: &str) {
        if count > 0 {
            let count = crate::base::text::counted(count, &format!("more {noun}"));
            self.say(format!("The JSON report has {count}."));
        }
    }

    /// Those that have a text.
    fn facts<'l>(&mut self, facts: impl IntoIterator<Item = (&'l str, Option<String>)>) {
        let known = facts.into_iter().filter_map(|(label, text)| Some((label.to_owned(), text?)));
        let known: Vec<_> = known.collect();
        self.blocks.extend((!known.is_empty()).then_some(Block::Facts(known)));
    }

    fn table<const N: usize>(
        &mut self,
        columns: [&str; N],
        rows: impl Iterator<Item = [String; N]>,
    ) {
        let (columns, rows) = (columns.map(String::from).into(), rows.map(Vec::from).collect());
        self.blocks.push(Block::Table(Table { title: String::new(), columns, rows }));
    }
}

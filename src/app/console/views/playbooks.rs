//! The playbooks and how each stands: all of them, or those that could explain a symptom.

use clap::ValueEnum;
use itertools::Itertools;
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};

use super::playbook::Walkthrough;
use crate::analysis::diagnosis::{Diagnosis, Status};
use crate::analysis::playbook::Playbook;
use crate::analysis::playbook::format::Symptom;
use crate::analysis::playbook::outcome::Severity;
use crate::app::console::keys::Action;
use crate::app::console::look::{self, FAINT, GOOD, PLAIN, STRONG};
use crate::app::console::view::{Effect, Hint, Question, Scene, View, matches};
use crate::app::console::widgets::{Cell, Column, Cursor, Page, Table, put};
use crate::base::text;

const COLUMNS: [Column; 3] = [Column::Text("playbook"), Column::Text("result"), Column::Text("")];
const DETAIL_ROWS: u16 = 6;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Selection {
    #[default]
    All,
    RuledOut,
    NotChecked,
    For(Symptom),
}

#[derive(Default)]
pub struct Playbooks {
    selection: Selection,
    cursor: Cursor,
    filter: String,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Result {
    Found(std::cmp::Reverse<Severity>),
    Ended,
    NotChecked,
    RuledOut,
}

struct Standing<'a> {
    playbook: &'a Playbook,
    result: Result,
    reason: String,
    /// What stood in its way, even if it found something.
    obstacle: Option<String>,
}

pub fn ask_for_symptom() -> Question {
    let choice = |symptom: &Symptom| {
        let view = Playbooks::of(Selection::For(*symptom));
        (describe(*symptom).to_owned(), Some(Effect::Open(Box::new(view))))
    };
    Question {
        title: "What do you see?".to_owned(),
        text: String::new(),
        choices: Symptom::value_variants().iter().map(choice).collect(),
    }
}

impl Playbooks {
    pub fn of(selection: Selection) -> Self {
        Self { selection, ..Self::default() }
    }

    /// What was found comes first, then the checks that cost least.
    fn standings<'a>(&self, diagnosis: &'a Diagnosis) -> Vec<Standing<'a>> {
        let is_selected = |standing: &Standing| match self.selection {
            Selection::All => true,
            Selection::RuledOut => standing.result == Result::RuledOut,
            Selection::NotChecked => standing.obstacle.is_some(),
            Selection::For(symptom) => standing.playbook.symptoms.contains(&symptom),
        };
        let cost =
            |playbook: &Playbook| playbook.steps.iter().flat_map(|step| &step.needs).max().copied();
        let selected = standings(diagnosis)
            .into_iter()
            .filter(is_selected)
            .filter(|standing| matches(&self.filter, standing.playbook.id()));
        selected.sorted_by_key(|standing| (standing.result, cost(standing.playbook))).collect()
    }
}

impl View for Playbooks {
    fn title(&self, _: Scene) -> String {
        match self.selection {
            Selection::All => "Playbooks".to_owned(),
            Selection::RuledOut => "Ruled out".to_owned(),
            Selection::NotChecked => "Not checked".to_owned(),
            Selection::For(symptom) => {
                format!("What could explain it: {}", describe(symptom).to_lowercase())
            }
        }
    }

    fn draw(&mut self, scene: Scene, area: Rect, frame: &mut Buffer) {
        let standings = self.standings(scene.diagnosis);
        let mut lead = Page::new(area.width);
        match self.selection {
            Selection::For(_) => _ = lead.say(&outlook(&standings), STRONG),
            _ if standings.is_empty() => _ = lead.say("There are none.", STRONG),
            _ => {}
        }
        let detail_rows = if area.height >= 2 * DETAIL_ROWS { DETAIL_ROWS } else { 0 };
        let heights = [
            Constraint::Length(lead.lines.len() as u16),
            Constraint::Fill(1),
            Constraint::Length(detail_rows),
        ];
        let [above, list, below] = Layout::vertical(heights).areas(area);
        put(lead.lines, above, frame);
        let row = |standing: &Standing| {
            let result = match standing.result {
                Result::Found(severity) => {
                    Cell(severity.0.to_string().to_uppercase(), look::of_severity(severity.0))
                }
                Result::Ended => Cell("ended".to_owned(), PLAIN),
                Result::NotChecked => Cell("not checked".to_owned(), STRONG),
                Result::RuledOut => Cell("ruled out".to_owned(), GOOD),
            };
            (
                standing.playbook.id().to_owned(),
                vec![standing.playbook.id().into(), result, Cell(self.reason(standing), FAINT)],
            )
        };
        Table { columns: &COLUMNS, rows: standings.iter().map(row).collect(), sorted_by: None }
            .draw(&mut self.cursor, list, frame);
        if let Some(standing) = standings.get(self.cursor.position()) {
            let mut detail = Page::new(area.width);
            detail
                .gap()
                .say(&self.reason(standing), STRONG)
                .text(&standing.playbook.about.split_whitespace().join(" "));
            put(detail.lines, below, frame);
        }
    }

    fn act(&mut self, action: Action, _: Scene) -> Option<Effect> {
        self.cursor.act(action);
        let playbook = self.cursor.key().filter(|_| action == Action::Open)?;
        Some(Effect::Open(Box::new(Walkthrough::of(playbook))))
    }

    fn hints(&self, _: Scene) -> Vec<Hint> {
        vec![
            (Action::Open, "walk through it"),
            (Action::Symptom, "symptom"),
            (Action::Filter, "filter"),
        ]
    }

    fn filter(&mut self) -> Option<&mut String> {
        Some(&mut self.filter)
    }
}

impl Playbooks {
    fn reason(&self, standing: &Standing) -> String {
        standing
            .obstacle
            .clone()
            .filter(|_| self.selection == Selection::NotChecked)
            .unwrap_or_else(|| standing.reason.clone())
    }
}

fn standings(diagnosis: &Diagnosis) -> Vec<Standing<'_>> {
    let (findings, ruled_out, not_checked) =
        (diagnosis.findings(), diagnosis.ruled_out(), diagnosis.not_checked());
    let standing = |playbook| {
        let id = Playbook::id(playbook);
        let reason_in = |verdicts: &[crate::analysis::diagnosis::Verdict]| {
            verdicts
                .iter()
                .find(|verdict| verdict.playbook == id)
                .map(|verdict| verdict.reason.clone())
        };
        let obstacle = reason_in(&not_checked);
        let (result, reason) = match (
            findings
                .iter()
                .map(|ranked| ranked.episode)
                .find(|episode| episode.finding.playbook == id),
            reason_in(&ruled_out),
        ) {
            (Some(episode), _) if episode.status == Status::Ended => {
                (Result::Ended, episode.finding.summary.clone())
            }
            (Some(episode), _) => (
                Result::Found(std::cmp::Reverse(episode.finding.severity)),
                episode.finding.summary.clone(),
            ),
            (None, Some(reason)) => (Result::RuledOut, reason),
            (None, None) => {
                (Result::NotChecked, obstacle.clone().unwrap_or_else(|| "no sample yet".to_owned()))
            }
        };
        Standing { playbook, result, reason, obstacle }
    };
    diagnosis.playbooks().map(standing).collect()
}

fn outlook(standings: &[Standing]) -> String {
    let count = |result| standings.iter().filter(|standing| standing.result == result).count();
    let ruled_out = text::counted(count(Result::RuledOut), "cause");
    match standings.first() {
        Some(Standing { playbook, result: Result::Found(severity), .. })
            if severity.0 > Severity::Note =>
        {
            format!("{} fits the evidence. Enter walks through it.", playbook.id())
        }
        _ if count(Result::NotChecked) > 0 => format!(
            "Nothing fits so far: {ruled_out} ruled out, {} not checked. Take those from the top; each says what to collect.",
            count(Result::NotChecked)
        ),
        _ => format!(
            "No playbook fits: {ruled_out} ruled out. Leave rediag recording until it happens again, and collect the \
             application's log and a few thread dumps for `rediag report`."
        ),
    }
}

fn describe(symptom: Symptom) -> &'static str {
    match symptom {
        Symptom::Timeouts => "Timeouts or slow requests",
        Symptom::Errors => "Errors",
        Symptom::Hung => "A hung application",
        Symptom::HighCpu => "High CPU",
        Symptom::Memory => "Memory that is full or growing",
        Symptom::WrongData => "Wrong or missing data",
    }
}

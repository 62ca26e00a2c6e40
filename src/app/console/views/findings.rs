//! The first screen: what was found, the command mix, and what was and was not checked.

use itertools::Itertools;
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::text::{Line, Span};

use super::playbook::Walkthrough;
use super::playbooks::{Playbooks, Selection};
use super::{callers, mix, nodes};
use crate::analysis::diagnosis::reach;
use crate::analysis::diagnosis::{Episode, Ranked, Status, Verdict};
use crate::analysis::history::History;
use crate::analysis::playbook::need::Need;
use crate::analysis::playbook::outcome::{Severity, Side};
use crate::app::console::keys::Action;
use crate::app::console::look::{self, ACCENT, BAD, FAINT, GOOD, PLAIN, STRONG, WARY};
use crate::app::console::view::{Effect, Hint, Scene, View};
use crate::app::console::widgets::{Cursor, Page, clipped, put, rule};
use crate::base::text;

const RULED_OUT: &str = "ruled out";
const NOT_CHECKED: &str = "not checked";
const HEADINGS: &str = "  how bad  how sure  where   what";
const LEAST_ROWS_FOR_MIX: u16 = 4;

/// Forty hosts that fail must not push the findings off the screen.
const MOST_UNREAD: usize = 2;

#[derive(Default)]
pub struct Findings {
    cursor: Cursor,
}

impl View for Findings {
    fn title(&self, _: Scene) -> String {
        "Findings".to_owned()
    }

    fn draw(&mut self, scene: Scene, area: Rect, frame: &mut Buffer) {
        let findings = scene.diagnosis.findings();
        self.cursor.follow(
            findings
                .iter()
                .map(|ranked| key(ranked.episode))
                .chain([RULED_OUT, NOT_CHECKED].map(str::to_owned)),
        );
        let selected = self.cursor.position();
        let mut vitals = nodes::overview::lines(scene, area.width);
        vitals.extend((!vitals.is_empty()).then(Line::default));
        let heights = [Constraint::Length(vitals.len() as u16), Constraint::Fill(1)];
        let [top, area] = Layout::vertical(heights).areas(area);
        put(vitals, top, frame);

        let mut lines = preamble(scene, &findings, area.width);
        lines.extend((!findings.is_empty()).then(|| Line::styled(HEADINGS, FAINT)));
        let mut end_of_selected = 0;
        for (index, ranked) in findings.iter().enumerate() {
            lines.extend(entry(ranked, &scene.diagnosis.history, index == selected, area.width));
            end_of_selected = if index == selected { lines.len() } else { end_of_selected };
        }
        let has_traffic = !scene.diagnosis.signals.nodes.is_empty();
        let spare = area.height.saturating_sub(lines.len() as u16 + 4);
        let mix_rows = if has_traffic && spare >= LEAST_ROWS_FOR_MIX { spare } else { 0 };
        let [list, traffic, checks] = Layout::vertical([
            Constraint::Fill(1),
            Constraint::Length(mix_rows),
            Constraint::Length(3),
        ])
        .areas(area);
        put(
            lines.into_iter().skip(end_of_selected.saturating_sub(list.height.into())),
            list,
            frame,
        );

        let across = |area: Rect| area.outer(Margin::new(1, 0)).intersection(frame.area);
        let (traffic_rule, checks_rule) = (across(traffic), across(checks));
        let heaviest = callers::heaviest(&scene.diagnosis.history).map(|it| format!("; {it}"));
        let title = format!("Command mix, on all nodes{}", heaviest.unwrap_or_default());
        put([rule(&title, traffic_rule.width)], traffic_rule, frame);
        put(
            [Line::default()].into_iter().chain(mix::lines(
                scene,
                traffic.width,
                traffic.height.saturating_sub(1),
            )),
            traffic,
            frame,
        );
        put([Line::styled("─".repeat(checks_rule.width.into()), FAINT)], checks_rule, frame);
        let line = |label, verdicts: Vec<Verdict>, key| {
            verdict_line(label, &verdicts, self.cursor.key() == Some(key), area.width)
        };
        let diagnosis = scene.diagnosis;
        put(
            [
                Line::default(),
                line("Ruled out", diagnosis.ruled_out(), RULED_OUT),
                line("Not checked", diagnosis.not_checked(), NOT_CHECKED),
            ],
            checks,
            frame,
        );
    }

    fn act(&mut self, action: Action, scene: Scene) -> Option<Effect> {
        self.cursor.act(action);
        let view: Box<dyn View> = match self.cursor.key().filter(|_| action == Action::Open)? {
            RULED_OUT => Box::new(Playbooks::of(Selection::RuledOut)),
            NOT_CHECKED => Box::new(Playbooks::of(Selection::NotChecked)),
            selected => {
                let findings = scene.diagnosis.findings();
                let ranked = findings.iter().find(|ranked| key(ranked.episode) == selected)?;
                Box::new(Walkthrough::of_finding(&ranked.episode.finding))
            }
        };
        Some(Effect::Open(view))
    }

    fn hints(&self, _: Scene) -> Vec<Hint> {
        let is_on_a_list = matches!(self.cursor.key(), Some(RULED_OUT | NOT_CHECKED));
        vec![
            (Action::Open, if is_on_a_list { "list them" } else { "evidence and fix" }),
            (Action::Symptom, "symptoms"),
        ]
    }
}

fn key(episode: &Episode) -> String {
    format!("{:?}/{}", episode.finding.key, episode.first_seen.0)
}

/// What is wrong with the sources themselves and, if nothing is alarming, what that does and does not mean.
fn preamble(scene: Scene, findings: &[Ranked], width: u16) -> Vec<Line<'static>> {
    let (history, mut page) = (&scene.diagnosis.history, Page::new(width));
    let lead = || vec![Span::styled("! ", BAD)];
    let silent = &scene.diagnosis.signals.silent_nodes;
    let is_explained = |address: &String| {
        findings.iter().any(|ranked| {
            ranked.episode.status != Status::Ended
                && ranked.episode.finding.severity > Severity::Note
                && ranked.episode.finding.nodes.contains(address)
        })
    };
    if let [first, others @ ..] =
        silent.iter().filter(|node| !is_explained(&node.address)).collect_vec().as_slice()
    {
        let more = if others.is_empty() {
            String::new()
        } else {
            format!(" (and {})", text::counted(others.len(), "other node"))
        };
        page.hanging(lead(), &format!("{}{more}", first.detail), PLAIN);
    }
    let unread = reach::unread_sources(history);
    let others = unread.iter().filter(|it| !history.nodes.contains_key(&it.source)).collect_vec();
    for it in others.iter().take(MOST_UNREAD) {
        page.hanging(lead(), &format!("{} cannot be read: {}", it.source, it.reason), PLAIN);
    }
    if let more @ 1.. = others.len().saturating_sub(MOST_UNREAD) {
        let key = if history.is_watched() { " Press i for all." } else { "" };
        page.hanging(lead(), &format!("{more} more cannot be read.{key}"), PLAIN);
    }
    let denied = history
        .nodes
        .values()
        .flat_map(|node| node.unanswered.keys())
        .sorted()
        .dedup()
        .map(|question| question.command_and_permission().0)
        .collect_vec();
    if !denied.is_empty() {
        page.hanging(
            lead(),
            &format!("Cannot ask for {}. Not checked, below, says why.", text::listed(&denied, 6)),
            PLAIN,
        );
    }
    if !findings.iter().any(|ranked| ranked.episode.finding.is_alarming()) {
        say_what_silence_means(scene, !unread.is_empty(), &mut page);
    }
    page.lines
}

fn say_what_silence_means(scene: Scene, has_unread_source: bool, page: &mut Page) {
    let history = &scene.diagnosis.history;
    let is_warming_up = history.is_watched()
        && !history.is_complete
        && Need::Rates.check(history).is_err()
        && history.now.seconds_since(history.began.unwrap_or_default()) < 5.0;
    if is_warming_up || scene.diagnosis.walks.is_empty() {
        page.say("Taking the first samples…", STRONG);
        page.text("The first answers come in two seconds.").gap();
        return;
    }
    let so_far = if scene.is_live || !history.is_watched() { "" } else { " up to this moment" };
    match &reach::limits_of_sight(history)[..] {
        _ if has_unread_source => {
            page.say("Not everything could be read: this is no all-clear.", WARY)
        }
        [] => {
            page.say(&format!("No incident found{so_far} in what could be checked."), GOOD.bold())
        }
        limits => {
            page.say(&format!("No incident found{so_far} ({}).", limits.join("; ")), GOOD.bold())
        }
    };
    match history.processes.is_empty() && scene.is_live {
        true => {
            page.text("Still in trouble? Press w to pick a symptom, or a to watch the application.")
        }
        false => page.text("Still in trouble? Press w to pick a symptom."),
    }
    .gap();
}

fn entry(ranked: &Ranked, history: &History, is_selected: bool, width: u16) -> Vec<Line<'static>> {
    let Ranked { episode, cause, .. } = ranked;
    let finding = &episode.finding;
    let is_past = episode.status == Status::Ended;
    let label = match cause {
        _ if is_past => "ENDED".to_owned(),
        Some(_) => " symptom".to_owned(),
        None => finding.severity.to_string().to_uppercase(),
    };
    let style =
        if is_past || cause.is_some() { FAINT } else { look::of_severity(finding.severity) };
    let place =
        if finding.side == Side::Unknown { "unclear".to_owned() } else { finding.side.to_string() };
    let lead = vec![
        Span::styled(if is_selected { "> " } else { "  " }, STRONG),
        Span::styled(format!("{label:<9}"), style),
        Span::raw(format!("{:<10}{:<8}", finding.certainty, place)),
    ];
    let mut page = Page::new(width);
    let leads_a_story = finding.severity > Severity::Note && cause.is_none() && !is_past;
    page.hanging(
        lead,
        &ranked.summary(history),
        if leads_a_story || is_selected { STRONG } else { PLAIN },
    );
    if finding.severity > Severity::Note && (is_selected || cause.is_none()) {
        let indent = || vec![Span::raw(" ".repeat(29))];
        page.hanging(indent(), &format!("{}, {}", finding.playbook, when(episode)), FAINT);
        if let Some(sender) = finding.sent_by.as_ref().filter(|_| is_selected) {
            page.hanging(indent(), &format!("Sent by: {sender}"), PLAIN);
        }
        if let Some((_, latest)) = episode.eased() {
            page.hanging(
                indent(),
                &format!("Now a {}: {}", latest.severity, latest.summary),
                PLAIN,
            );
        }
        if let Some(fix) = finding.fixes.first().filter(|_| is_selected && !is_past) {
            page.hanging(indent(), &format!("Do now: {}", fix.title), ACCENT);
        }
    }
    page.lines
}

fn when(episode: &Episode) -> String {
    let (first, last) = (episode.first_seen.time_of_day(), episode.last_seen.time_of_day());
    match episode.status {
        Status::Ended => format!("{first} to {last}"),
        Status::OutOfSight => format!("last seen {last}; cannot be checked now"),
        Status::Ongoing if episode.is_lingering() => {
            format!("not seen since {last}; it may be over")
        }
        Status::Ongoing if episode.was_seen_to_begin => format!("since {first}"),
        Status::Ongoing => format!("since {first} or earlier"),
    }
}

fn verdict_line(label: &str, verdicts: &[Verdict], is_selected: bool, width: u16) -> Line<'static> {
    let names = verdicts
        .iter()
        .map(|verdict| verdict.playbook.as_str())
        .filter(|name| *name != "*")
        .unique()
        .collect_vec();
    let lead = format!("{} {label} ({}): ", if is_selected { ">" } else { " " }, names.len());
    let names = if names.is_empty() { "nothing".to_owned() } else { names.join(", ") };
    let names = clipped(&names, usize::from(width).saturating_sub(lead.len()));
    Line::from(vec![
        Span::styled(lead, if is_selected { STRONG } else { PLAIN }),
        Span::styled(names, FAINT),
    ])
}

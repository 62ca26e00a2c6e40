//! What surrounds every view: the header, the tabs, notices and the footer.

use itertools::Itertools;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::keys;
use super::look::{ACCENT, BAD, FAINT, GOOD, PLAIN, SELECTED, STRONG, WARY};
use super::source::Source;
use super::view::Hint;
use super::widgets::{Page, clipped};
use crate::analysis::diagnosis::Diagnosis;
use crate::base::text;
use crate::evidence::server::DeploymentKind;

const GAP: &str = "  ";

/// The parts are dropped from the least important up, until the rest fit.
pub fn header(source: &Source, width: u16) -> Line<'static> {
    let diagnosis = source.scene().diagnosis;
    let history = &diagnosis.history;
    let target = history
        .start
        .as_ref()
        .map_or_else(|| text::counted(history.files.len(), "file"), |start| start.target.clone());
    let allowed = match history.consents.iter().join(",") {
        none if none.is_empty() => ("read-only".to_owned(), PLAIN),
        some => (format!("allowed: {some}"), WARY),
    };
    let own_load =
        diagnosis.signals.nodes.iter().map(|node| node.usage.own_time_share()).fold(0.0, f64::max);
    let is_live = source.scene().is_live;
    let mut parts: Vec<(u8, (String, Style))> = [
        Some((2, (clipped(&target, 40), STRONG))).filter(|_| !target.is_empty()),
        (history.kind != DeploymentKind::Unknown).then(|| (1, (history.kind.to_string(), PLAIN))),
        nodes_up(diagnosis).map(|part| (9, part)),
        applications(diagnosis).map(|part| (7, part)),
        Some((8, source.clock())),
        is_live.then_some((5, allowed)),
        (is_live && own_load > 0.0)
            .then(|| (3, (format!("own load {}", text::percent(own_load)), PLAIN))),
        source.recording_label().map(|part| (6, part)),
    ]
    .into_iter()
    .flatten()
    .collect();
    while parts.iter().map(|(_, (text, _))| text.width() + GAP.len()).sum::<usize>()
        > usize::from(width) + 1
        && parts.len() > 1
    {
        parts.remove(parts.iter().position_min_by_key(|(importance, _)| *importance).unwrap_or(0));
    }
    let spans = parts
        .into_iter()
        .flat_map(|(_, (text, style))| [Span::styled(text, style), Span::raw(GAP)]);
    [Span::raw(" ")].into_iter().chain(spans).collect()
}

pub fn tabs(names: impl Iterator<Item = &'static str>, selected: usize) -> Line<'static> {
    let tab = |(index, name)| {
        let (number, name) = (format!(" {} ", index + 1), Span::raw(name));
        if index == selected {
            [Span::styled(number, SELECTED), name.style(SELECTED)]
        } else {
            [Span::styled(number, FAINT), name]
        }
    };
    names.enumerate().flat_map(tab).collect()
}

pub fn notice(notice: Option<&str>, source: &Source, width: u16) -> Vec<Line<'static>> {
    let mut page = Page::new(width.saturating_sub(1));
    for (text, style) in
        source.notices().into_iter().chain(notice.map(|notice| (notice.to_owned(), STRONG)))
    {
        page.hanging(vec![Span::styled(" ▶ ", ACCENT)], &text, style);
    }
    page.lines
}

/// `always` stays; of `hints`, as many as there is room for.
pub fn footer(hints: &[Hint], always: &[Hint], width: u16) -> Line<'static> {
    let size = |(action, text): &Hint| keys::label(*action).width() + text.width() + 1 + GAP.len();
    let mut used: usize = always.iter().map(size).sum();
    let fitting = hints.iter().take_while(|hint| {
        used += size(hint);
        used <= usize::from(width) + 1
    });
    let spans = fitting.chain(always).flat_map(|(action, text)| {
        [Span::styled(keys::label(*action), ACCENT.bold()), Span::raw(format!(" {text}{GAP}"))]
    });
    [Span::raw(" ")].into_iter().chain(spans).collect()
}

fn nodes_up(diagnosis: &Diagnosis) -> Option<(String, Style)> {
    let history = &diagnosis.history;
    let (up, all) =
        (history.nodes.values().filter(|node| node.is_answering()).count(), history.nodes.len());
    let has_failures = history.nodes.values().any(|node| node.failure.is_some());
    match (up, all) {
        (_, 0) => None,
        (0, _) if !has_failures => Some(("connecting…".to_owned(), PLAIN)),
        _ => Some((format!("{up}/{all} answer"), if has_failures { BAD } else { GOOD })),
    }
}

fn applications(diagnosis: &Diagnosis) -> Option<(String, Style)> {
    let processes = &diagnosis.history.processes;
    match processes.values().filter(|process| process.lost.is_some()).count() {
        0 => (!processes.is_empty()).then(|| (text::counted(processes.len(), "app"), GOOD)),
        lost => Some((format!("{} LOST", text::counted(lost, "app")), BAD)),
    }
}

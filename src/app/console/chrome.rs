//! What surrounds every view: the header, the tabs, notices and the footer.

use itertools::Itertools;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::keys;
use super::look::{ACCENT, BAD, FAINT, GOOD, PLAIN, SELECTED, STRONG, WARY};
use super::source::Source;
use super::view::{Hint, Scene};
use super::widgets::{Page, clipped};
use crate::analysis::diagnosis::Diagnosis;
use crate::analysis::history::History;
use crate::base::text;
use crate::evidence::hosts::HostState;
use crate::evidence::server::DeploymentKind;

const GAP: &str = "  ";

/// Parts of less importance than this give way before any part is shortened.
const ESSENTIAL: u8 = 5;
const SHORTEST_TARGET: usize = 16;

struct Part {
    importance: u8,
    text: String,
    /// Takes the place of `text` when room is short.
    brief: Option<String>,
    style: Style,
}

impl Part {
    fn of(importance: u8, (text, style): (String, Style)) -> Self {
        Self { importance, text, brief: None, style }
    }

    fn or_briefly(self, brief: String) -> Self {
        Self { brief: Some(brief), ..self }
    }
}

/// Whoever has several consoles open must always see which servers this one shows.
pub fn header(source: &Source, width: u16) -> Line<'static> {
    let mut parts = header_parts(source);
    let used = |parts: &[Part]| parts.iter().map(|it| it.text.width() + GAP.len()).sum::<usize>();
    while used(&parts) > usize::from(width) + 1 && parts.len() > 1 {
        let least = parts.iter().position_min_by_key(|it| it.importance).unwrap_or(0);
        let may_shorten = parts[least].importance >= ESSENTIAL;
        let wordy = parts.iter_mut().filter(|it| may_shorten && it.brief.is_some());
        match wordy.min_by_key(|it| it.importance) {
            Some(part) => part.text = part.brief.take().unwrap_or_default(),
            None => _ = parts.remove(least),
        }
    }
    let spans = parts.into_iter().flat_map(|it| [Span::styled(it.text, it.style), Span::raw(GAP)]);
    [Span::raw(" ")].into_iter().chain(spans).collect()
}

fn header_parts(source: &Source) -> Vec<Part> {
    let Scene { diagnosis, is_live, .. } = source.scene();
    let history = &diagnosis.history;
    let target = history
        .start
        .as_ref()
        .map_or_else(|| text::counted(history.files.len(), "file"), |start| start.target.clone());
    let allowed = match history.consents.len() {
        0 => Part::of(5, ("read-only".to_owned(), PLAIN)),
        count => Part::of(5, (format!("allowed: {}", history.consents.iter().join(",")), WARY))
            .or_briefly(format!("{count} allowed")),
    };
    let own_load =
        diagnosis.signals.nodes.iter().map(|node| node.usage.own_time_share()).fold(0.0, f64::max);
    let parts = [
        (!target.is_empty()).then(|| {
            Part::of(10, (clipped(&target, 40), STRONG))
                .or_briefly(clipped(&target, SHORTEST_TARGET))
        }),
        (history.kind != DeploymentKind::Unknown)
            .then(|| Part::of(1, (history.kind.to_string(), PLAIN))),
        nodes_up(diagnosis).map(|part| Part::of(9, part)),
        applications(diagnosis).map(|part| Part::of(7, part)),
        Some(Part { brief: source.brief_clock(), ..Part::of(8, source.clock()) }),
        is_live.then_some(allowed),
        (is_live && own_load > 0.0)
            .then(|| Part::of(3, (format!("own load {}", text::percent(own_load)), PLAIN))),
        source.recording_label().map(|part| Part::of(6, part)),
    ];
    parts.into_iter().flatten().collect()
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
    let History { processes, hosts, .. } = &*diagnosis.history;
    let failed = hosts.iter().filter(|(_, host)| host.status.state == HostState::Failed).count();
    if failed > 0 {
        return Some((format!("{} FAILED", text::counted(failed, "host")), BAD));
    }
    match processes.values().filter(|process| process.lost.is_some()).count() {
        0 => (!processes.is_empty()).then(|| (text::counted(processes.len(), "app"), GOOD)),
        lost => Some((format!("{} LOST", text::counted(lost, "app")), BAD)),
    }
}

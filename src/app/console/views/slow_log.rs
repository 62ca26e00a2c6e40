//! The slow logs of all nodes, grouped by command and caller.

use itertools::Itertools;
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::Span;

use crate::analysis::history::{RECENT, Timed};
use crate::analysis::playbook::need::Need;
use crate::app::console::keys::Action;
use crate::app::console::look::{FAINT, PLAIN};
use crate::app::console::view::{Effect, Hint, Scene, View, matches};
use crate::app::console::widgets::{
    Cell, Column, Cursor, Page, Table, explain_emptiness, put, rule,
};
use crate::base::text;
use crate::evidence::server::SlowEntry;

const COLUMNS: [Column; 7] = [
    Column::Text("command"),
    Column::Text("caller"),
    Column::Number("last"),
    Column::Number("total"),
    Column::Number("worst"),
    Column::Number("count"),
    Column::Number("nodes"),
];
const FIRST_SORTABLE: usize = 2;
const SORTABLE: usize = 4;

#[derive(Default)]
pub struct SlowLog {
    cursor: Cursor,
    order: usize,
    filter: String,
}

/// Newest first, each with its node.
struct Group<'a>(Vec<(&'a str, &'a Timed<SlowEntry>)>);

impl Group<'_> {
    fn newest(&self) -> &Timed<SlowEntry> {
        self.0[0].1
    }

    /// In the order of the sortable columns.
    fn figures(&self) -> [i64; SORTABLE] {
        let durations = || self.0.iter().map(|(_, entry)| entry.value.duration_us as i64);
        [
            self.newest().at.0,
            durations().fold(0, i64::saturating_add),
            durations().max().unwrap_or(0),
            self.0.len() as i64,
        ]
    }
}

impl View for SlowLog {
    fn title(&self, _: Scene) -> String {
        "Slow log, of all nodes".to_owned()
    }

    fn draw(&mut self, scene: Scene, area: Rect, frame: &mut Buffer) {
        let history = &scene.diagnosis.history;
        let entries = history.nodes.iter().flat_map(|(address, node)| {
            node.slow_log.iter().flatten().map(move |entry| (address.as_str(), entry))
        });
        let entries = entries.sorted_by_key(|(_, entry)| std::cmp::Reverse(entry.at)).collect_vec();
        if entries.is_empty() {
            let (why, more) = match Need::SlowLog.check(history) {
                Ok(_) => ("The slow log is empty.", "It has only commands that took longer than slowlog-log-slower-than to run. A flood of quick commands, a stalled process and a fault in the client leave it empty.".to_owned()),
                Err(reason) => ("The slow log has not been read.", format!("Because {reason}.")),
            };
            return explain_emptiness(why, &more, area, frame);
        }
        let groups = entries
            .into_iter()
            .into_group_map_by(|(_, entry)| key(&entry.value))
            .into_iter()
            .filter(|(key, _)| matches(&self.filter, key));
        let groups = groups
            .map(|(key, entries)| (key, Group(entries)))
            .sorted_by_cached_key(|(key, group)| (-group.figures()[self.order], key.clone()))
            .collect_vec();
        let row = |(key, group): &(String, Group)| {
            let ([_, total, worst, count], newest) = (group.figures(), group.newest());
            let style = if newest.at < history.now - RECENT { FAINT } else { PLAIN };
            let texts = [
                text::command_name(&newest.value.command),
                caller(&newest.value),
                format!(
                    "{} ago",
                    text::duration(history.now.seconds_since(newest.at).max(0.0).round())
                ),
                text::duration(total as f64 / 1e6),
                text::duration(worst as f64 / 1e6),
                count.to_string(),
                group.0.iter().map(|(node, _)| node).unique().count().to_string(),
            ];
            (key.clone(), texts.map(|text| Cell(text, style)).into())
        };
        let list_height = (groups.len() as u16 + 2).min(area.height / 2 + 2);
        let [list, detail] =
            Layout::vertical([Constraint::Length(list_height), Constraint::Fill(1)]).areas(area);
        let table = Table {
            columns: &COLUMNS,
            rows: groups.iter().map(row).collect(),
            sorted_by: Some(FIRST_SORTABLE + self.order),
        };
        table.draw(&mut self.cursor, list, frame);

        let mut page = Page::new(area.width);
        page.lines.push(rule("Its latest entries, without their values", area.width));
        let selected =
            groups.get(self.cursor.position()).into_iter().flat_map(|(_, group)| &group.0);
        for (node, Timed { at, value }) in selected.take(detail.height.into()) {
            let lead = format!(
                "{}  {:>8}  {}  ",
                at.time_of_day(),
                text::duration(value.duration_us as f64 / 1e6),
                scene.short(node)
            );
            let arguments = text::counted(value.arguments as usize, "argument");
            let what = value
                .key
                .as_ref()
                .map_or_else(|| arguments.clone(), |key| format!("{key}  ({arguments})"));
            page.hanging(vec![Span::styled(lead, FAINT)], &what, PLAIN);
        }
        put(page.lines, detail, frame);
    }

    fn act(&mut self, action: Action, _: Scene) -> Option<Effect> {
        self.order = (self.order + usize::from(action == Action::Sort)) % SORTABLE;
        self.cursor.act(action);
        None
    }

    fn hints(&self, _: Scene) -> Vec<Hint> {
        vec![(Action::Sort, "sort"), (Action::Filter, "filter")]
    }

    fn filter(&mut self) -> Option<&mut String> {
        Some(&mut self.filter)
    }
}

fn key(entry: &SlowEntry) -> String {
    format!("{} {}", entry.command, caller(entry))
}

fn caller(entry: &SlowEntry) -> String {
    format!("{} {}", entry.client_host, entry.client_name).trim().to_owned()
}

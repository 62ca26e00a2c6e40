//! Nodes: every node's vital signs in one table, and those of the selected node over time.

mod detail;
mod figures;
mod info;
pub mod overview;

use itertools::Itertools;
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use unicode_width::UnicodeWidthStr;

use crate::analysis::history::node::Role;
use crate::analysis::vitals::{self, NodeVitals, Vital};
use crate::app::console::keys::Action;
use crate::app::console::look::{BAD, FAINT, PLAIN, WARY};
use crate::app::console::view::{Effect, Hint, Scene, View, matches};
use crate::app::console::widgets::{
    Cell, Column, Cursor, Page, Table, explain_emptiness, put, rule,
};
use crate::base::text;
pub use detail::NodeDetail;
pub use figures::ODD;
use figures::{arrow, in_brief, whole_percent};

/// After the node and its role, in the order of [`Vital::ALL`].
const SHORT_HEADINGS: [&str; 9] =
    ["mem", "conns", "blkd", "cmd/s", "CPU", "hits", "evict", "lag", "rtt"];
const LONG_HEADINGS: [&str; 9] = [
    "memory",
    "clients",
    "blocked",
    "commands/s",
    "CPU",
    "hit ratio",
    "evictions/s",
    "lag",
    "round trip",
];
/// What all but the node's name takes, with the short headings and with the long.
const SHORT_WIDTH: usize = 61;
const LONG_WIDTH: usize = 96;
const LEAST_ROWS_BELOW: u16 = 5;

#[derive(Default)]
pub struct Nodes {
    cursor: Cursor,
    /// Without it, the silent and the odd come first and the rest go by shard.
    sorted_by: Option<Vital>,
    filter: String,
}

impl View for Nodes {
    fn title(&self, _: Scene) -> String {
        format!("Nodes; {ODD} unlike its peers, ↑↓ rising or falling in the last minute")
    }

    fn draw(&mut self, scene: Scene, area: Rect, frame: &mut Buffer) {
        let mut all = vitals::of(&scene.diagnosis.history);
        if all.is_empty() {
            let advice = "Give rediag an address, or a node's INFO in a file.";
            return explain_emptiness("No server is being watched.", advice, area, frame);
        }
        let spared = overview::spared_nodes(scene, &all);
        let names = all.iter().map(|it| scene.short(it.address)).collect_vec();
        let (width, ending) = (usize::from(area.width), common_ending(&names).len());
        let longest = names.iter().map(|name| name.width()).max().unwrap_or(0);
        let is_roomy = width >= LONG_WIDTH + longest;
        let room = width.saturating_sub(SHORT_WIDTH).max(8);
        all.retain(|it| matches(&self.filter, it.address));
        self.sort(&mut all);

        let headings = if is_roomy { LONG_HEADINGS } else { SHORT_HEADINGS };
        let columns = [Column::Text("node"), Column::Number("role")]
            .into_iter()
            .chain(headings.map(Column::Number));
        let name = |it: &NodeVitals| {
            let name = scene.short(it.address);
            if longest > room { tail(&name[..name.len() - ending], room) } else { name.to_owned() }
        };
        let table = Table {
            columns: &columns.collect_vec(),
            rows: all.iter().map(|it| row(it, name(it), is_roomy)).collect(),
            sorted_by: self.sorted_by.map(|vital| 2 + vital as usize),
        };
        let wanted = (all.len() + 1).min(area.height.saturating_sub(LEAST_ROWS_BELOW).into());
        let [list, below] =
            Layout::vertical([Constraint::Length(wanted as u16), Constraint::Fill(1)]).areas(area);
        table.draw_with_gutter(1, &mut self.cursor, list, frame);

        let mut page = Page::new(area.width);
        if let Some(spared) = spared {
            page.say(&spared, FAINT);
        }
        if let Some(selected) = all.get(self.cursor.position()) {
            page.lines.push(rule(selected.address, area.width));
            detail::describe(selected.node, &mut page);
            page.lines.extend(figures::graphs(selected, &scene.diagnosis.history, area.width));
        }
        put(page.lines, below, frame);
    }

    fn act(&mut self, action: Action, _: Scene) -> Option<Effect> {
        match action {
            Action::Open => {
                return Some(Effect::Open(Box::new(NodeDetail::of(self.cursor.key()?))));
            }
            Action::Sort => {
                let next = self.sorted_by.map_or(0, |vital| vital as usize + 1);
                self.sorted_by = Vital::ALL.get(next).copied();
            }
            _ => self.cursor.act(action),
        }
        None
    }

    fn hints(&self, _: Scene) -> Vec<Hint> {
        vec![(Action::Open, "latency and INFO"), (Action::Sort, "sort"), (Action::Filter, "filter")]
    }

    fn filter(&mut self) -> Option<&mut String> {
        Some(&mut self.filter)
    }
}

impl Nodes {
    fn sort(&self, all: &mut [NodeVitals]) {
        all.sort_by_key(|it| {
            let is_ordinary = it.odd().next().is_none() && !it.is_link_down();
            (it.node.is_answering(), is_ordinary, it.shard, it.node.role() == Some(Role::Replica))
        });
        let Some(vital) = self.sorted_by else { return };
        let badness = |it: &NodeVitals| match vital {
            Vital::Memory => it.memory_share().or(it.value(vital)),
            Vital::HitRatio => it.value(vital).map(|hits| 1.0 - hits),
            _ => it.value(vital),
        };
        all.sort_by(|left, right| {
            badness(right).unwrap_or(-1.0).total_cmp(&badness(left).unwrap_or(-1.0))
        });
    }
}

fn row(vitals: &NodeVitals, name: String, is_roomy: bool) -> (String, Vec<Cell>) {
    let role = vitals.node.role().map_or(String::new(), |role| role.to_string());
    let role = if is_roomy { &role } else { role.get(..3).unwrap_or_default() };
    let shard = vitals.shard.map(|shard| format!(" {shard}")).unwrap_or_default();
    let mut cells = vec![name.into(), format!("{role}{shard}").into()];
    if vitals.node.is_answering() {
        cells.extend(Vital::ALL.map(|vital| cell(vitals, vital, is_roomy)));
    } else {
        let node = vitals.node;
        let since =
            node.failure.as_ref().map(|_| format!(" since {}", node.state_since.time_of_day()));
        cells.push(Cell(node.state.to_string().to_uppercase() + &since.unwrap_or_default(), BAD));
    }
    (vitals.address.to_owned(), cells)
}

fn cell(vitals: &NodeVitals, vital: Vital, is_roomy: bool) -> Cell {
    let figure = vitals.get(vital);
    let text = match (vital, figure.value, vitals.memory_limit) {
        (Vital::Lag, ..) if vitals.is_link_down() => return Cell("DOWN ".to_owned(), BAD),
        (_, None, _) => return Cell("· ".to_owned(), FAINT),
        (Vital::Memory, Some(used), Some(limit)) if is_roomy => {
            format!("{} of {}", in_brief(vital, used), in_brief(vital, limit))
        }
        (Vital::Memory, Some(used), Some(limit)) => whole_percent(used / limit),
        (Vital::Memory, Some(used), None) if is_roomy => text::bytes(used),
        (_, Some(value), _) => in_brief(vital, value),
    };
    let (mark, style) = if figure.is_odd { (ODD, WARY) } else { ("", PLAIN) };
    Cell(format!("{mark}{text}{}", arrow(figure.trend)), style)
}

/// The port and the domain, where all of several names have the same.
fn common_ending<'a>(names: &[&'a str]) -> &'a str {
    let [first, _, ..] = names else { return "" };
    let is_numeric = first.starts_with(|it: char| it.is_ascii_digit() || it == '[');
    let starts = first.match_indices(if is_numeric { &[':'][..] } else { &['.', ':'] });
    let mut endings = starts.filter(|(at, _)| *at > 0).map(|(at, _)| &first[at..]);
    endings.find(|ending| names.iter().all(|name| name.ends_with(ending))).unwrap_or_default()
}

/// Names differ at their end.
pub fn tail(name: &str, room: usize) -> String {
    match name.chars().count().saturating_sub(room) {
        0 => name.to_owned(),
        excess => std::iter::once('…').chain(name.chars().skip(excess + 1)).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_names_keep_the_part_in_which_they_differ() {
        let names = ["orders-0001.k3x.example.com:6379", "orders-0002.k3x.example.com:6379"];
        assert_eq!(common_ending(&names), ".k3x.example.com:6379");
        assert_eq!(common_ending(&["10.0.1.5:6379", "10.0.2.5:6379"]), ":6379");
        assert_eq!(tail("orders-0001", 8), "…rs-0001");
    }
}

//! The clients of all nodes, grouped by host, name and library.

use itertools::Itertools;
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};

use crate::analysis::playbook::need::Need;
use crate::app::console::keys::Action;
use crate::app::console::look::{PLAIN, WARY};
use crate::app::console::view::{Effect, Hint, Scene, View, matches};
use crate::app::console::widgets::{Cell, Column, Cursor, Page, Table, explain_emptiness, put};
use crate::base::text;
use crate::evidence::server::ClientGroup;
use crate::evidence::server_output::client_list::absorb;

const COLUMNS: [Column; 7] = [
    Column::Text("host"),
    Column::Text("name and library"),
    Column::Number("conns"),
    Column::Number("idle"),
    Column::Number("unsent"),
    Column::Number("unread"),
    Column::Number("nodes"),
];
const FIRST_SORTABLE: usize = 2;
const SORTABLE: usize = 4;
const LARGE_BUFFER: u64 = 1 << 20;

#[derive(Default)]
pub struct Clients {
    cursor: Cursor,
    order: usize,
    filter: String,
}

struct Group<'a> {
    key: String,
    sum: ClientGroup,
    /// Each with its node.
    parts: Vec<(&'a str, &'a ClientGroup)>,
}

impl View for Clients {
    fn title(&self, scene: Scene) -> String {
        let history = &scene.diagnosis.history;
        let lists = history
            .nodes
            .values()
            .filter(|node| node.is_answering())
            .filter_map(|node| node.client_lists.back());
        let age = lists
            .map(|list| history.now.seconds_since(list.at))
            .reduce(f64::max)
            .filter(|age| *age > 10.0);
        format!(
            "Clients, of all nodes{}",
            age.map(|age| format!(" (up to {} old)", text::duration(age))).unwrap_or_default()
        )
    }

    fn draw(&mut self, scene: Scene, area: Rect, frame: &mut Buffer) {
        let mut groups = groups(scene);
        if groups.is_empty() {
            let (why, more) = match Need::Clients.check(&scene.diagnosis.history) {
                Ok(_) => (
                    "No client is connected but rediag.",
                    "The application's connections will appear here.".to_owned(),
                ),
                Err(reason) => ("The clients have not been listed.", format!("Because {reason}.")),
            };
            return explain_emptiness(why, &more, area, frame);
        }
        groups.retain(|group| matches(&self.filter, &group.key));
        let figure = |sum: &ClientGroup| {
            [sum.count, sum.most_idle_s, sum.output_bytes, sum.query_bytes][self.order]
        };
        groups
            .sort_by_cached_key(|group| (std::cmp::Reverse(figure(&group.sum)), group.key.clone()));
        let [list, detail] =
            Layout::vertical([Constraint::Fill(1), Constraint::Length(area.height.min(20) / 4)])
                .areas(area);
        let table = Table {
            columns: &COLUMNS,
            rows: groups.iter().map(row).collect(),
            sorted_by: Some(FIRST_SORTABLE + self.order),
        };
        table.draw(&mut self.cursor, list, frame);
        if let Some(group) = groups.get(self.cursor.position()) {
            let mut page = Page::new(area.width);
            page.gap()
                .field("On", &tally(group, |node, _| scene.short(node).to_owned()), PLAIN)
                .field(
                    "Last ran",
                    &tally(group, |_, part| text::command_name(&part.last_command)),
                    PLAIN,
                )
                .field("User", &tally(group, |_, part| part.user.clone()), PLAIN);
            put(page.lines, detail, frame);
        }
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

fn groups(scene: Scene<'_>) -> Vec<Group<'_>> {
    let answering = scene.diagnosis.history.nodes.iter().filter(|(_, node)| node.is_answering());
    let lists = answering
        .filter_map(|(address, node)| Some((address.as_str(), &node.client_lists.back()?.value)));
    let parts = lists.flat_map(|(address, list)| list.iter().map(move |part| (address, part)));
    let group = |(key, parts): (String, Vec<_>)| {
        let mut members = parts.iter().map(|(_, part): &(_, &ClientGroup)| *part);
        let mut sum = members.next()?.clone();
        for part in members {
            absorb(&mut sum, part);
        }
        Some(Group { key, sum, parts })
    };
    parts
        .into_group_map_by(|(_, part)| format!("{} {}", part.host, label(part)))
        .into_iter()
        .filter_map(group)
        .collect()
}

fn label(clients: &ClientGroup) -> String {
    let kinds = [('O', "(MONITOR)"), ('S', "(replica)"), ('M', "(primary)"), ('P', "(subscriber)")];
    let kind =
        kinds.iter().find(|(flag, _)| clients.flags.contains(*flag)).map_or("", |(_, kind)| kind);
    [&clients.name, &clients.library, kind].iter().filter(|part| !part.is_empty()).join(" ")
}

fn row(Group { key, sum, parts }: &Group) -> (String, Vec<Cell>) {
    let buffer = |bytes: u64| {
        Cell(text::bytes(bytes as f64), if bytes >= LARGE_BUFFER { WARY } else { PLAIN })
    };
    let idle = [sum.least_idle_s, sum.most_idle_s]
        .iter()
        .dedup()
        .map(|idle| text::duration(*idle as f64))
        .join(" to ");
    let nodes = parts.iter().map(|(node, _)| node).unique().count();
    let cells = vec![
        sum.host.clone().into(),
        label(sum).into(),
        text::compact(sum.count as f64).into(),
        idle.into(),
        buffer(sum.output_bytes),
        buffer(sum.query_bytes),
        nodes.to_string().into(),
    ];
    (key.clone(), cells)
}

/// `GET x12, SET x3`
fn tally(group: &Group, name: impl Fn(&str, &ClientGroup) -> String) -> String {
    let counts = group
        .parts
        .iter()
        .map(|(node, part)| (name(node, part), part.count))
        .into_grouping_map()
        .sum();
    let largest_first =
        counts.into_iter().sorted_by_key(|(name, count)| (std::cmp::Reverse(*count), name.clone()));
    text::listed(&largest_first.map(|(name, count)| format!("{name} x{count}")).collect_vec(), 4)
}

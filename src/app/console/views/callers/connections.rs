//! One caller's connections, each with the command that would close it.

use std::cmp::Reverse;

use itertools::Itertools;
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};

use crate::analysis::callers::{self, Caller, Grouping, Identity};
use crate::analysis::playbook::redis_cli;
use crate::analysis::signals::command_line;
use crate::app::console::keys::Action;
use crate::app::console::look::{FAINT, WARY};
use crate::app::console::view::{Effect, Hint, Scene, View, matches};
use crate::app::console::widgets::Column::{Number, Text};
use crate::app::console::widgets::{Cell, Column, Cursor, Page, Table, explain_emptiness, put};
use crate::base::connect::address;
use crate::base::text;
use crate::evidence::clients::{ClientGroup, ListedConnection};
use crate::evidence::server_output::client_list::VARIOUS;

const COLUMNS: [Column; 7] = [
    Text("address"),
    Number("id"),
    Text("node"),
    Number("calls/s"),
    Number("age"),
    Number("idle"),
    Text("last ran"),
];
const ROWS_BELOW: u16 = 6;

pub struct Connections {
    /// Of the caller.
    key: String,
    label: String,
    grouping: Grouping,
    cursor: Cursor,
    filter: String,
}

struct Row<'a> {
    node: &'a str,
    group: &'a ClientGroup,
    connection: ListedConnection,
}

impl Connections {
    pub fn of(caller: Identity, grouping: Grouping) -> Self {
        let (cursor, filter) = Default::default();
        Self { key: super::key(caller), label: caller.label(), grouping, cursor, filter }
    }

    fn caller<'a>(&self, scene: Scene<'a>) -> Option<Caller<'a>> {
        let callers = callers::of(&scene.diagnosis.history, self.grouping);
        callers.into_iter().find(|it| super::key(it.identity) == self.key)
    }

    /// The busiest first.
    fn rows<'a>(&self, caller: &Caller<'a>) -> Vec<Row<'a>> {
        let mut rows = Vec::new();
        for &(node, group) in &caller.groups {
            let listed = group.sample.iter().chain(&group.busiest);
            rows.extend(listed.map(|&connection| Row { node, group, connection }));
        }
        rows.retain(|row| {
            matches(&self.filter, &format!("{} {}", row.key(), row.group.last_command))
        });
        rows.sort_by_key(|Row { node, connection, .. }| {
            (Reverse(connection.per_second), *node, connection.id)
        });
        rows
    }
}

impl View for Connections {
    fn title(&self, _: Scene) -> String {
        format!("Connections of {}", self.label)
    }

    fn draw(&mut self, scene: Scene, area: Rect, frame: &mut Buffer) {
        let Some(caller) = self.caller(scene).filter(|it| it.connections() > 0) else {
            let advice = "They have closed, or are too brief to be listed.";
            return explain_emptiness(
                "The last CLIENT LIST has none of them.",
                advice,
                area,
                frame,
            );
        };
        let rows = self.rows(&caller);
        if rows.is_empty() && self.filter.is_empty() {
            let why = "This recording has only the totals of its connections.";
            return explain_emptiness(why, "An earlier rediag made it.", area, frame);
        }
        let [list, below] =
            Layout::vertical([Constraint::Fill(1), Constraint::Length(ROWS_BELOW)]).areas(area);
        let cells = rows.iter().map(|row| (row.key(), row.cells(scene))).collect();
        Table { columns: &COLUMNS, rows: cells, sorted_by: None }.draw(
            &mut self.cursor,
            list,
            frame,
        );

        let mut page = Page::new(area.width);
        if self.filter.is_empty() && (rows.len() as u64) < caller.connections() {
            let all = text::number(caller.connections() as f64);
            page.say(
                &format!(
                    "These are {} of its {all}, spread from the oldest to the newest.",
                    rows.len()
                ),
                FAINT,
            );
        }
        if let Some(command) = rows.get(self.cursor.position()).and_then(|row| row.kill(scene)) {
            page.text("To close the selected one:").code(&command).say(
                "Its calls under way fail, and a job that it has popped and not yet read is lost. Most clients connect again at once.",
                WARY,
            );
        }
        put(page.lines, below, frame);
    }

    fn act(&mut self, action: Action, scene: Scene) -> Option<Effect> {
        self.cursor.act(action);
        if action != Action::Copy {
            return None;
        }
        let rows = self.rows(&self.caller(scene)?);
        let text = rows.iter().find(|row| Some(&*row.key()) == self.cursor.key())?.kill(scene)?;
        Some(Effect::Copy { what: "the command", text })
    }

    fn hints(&self, scene: Scene) -> Vec<Hint> {
        let copy = scene.is_live.then_some((Action::Copy, "copy CLIENT KILL"));
        copy.into_iter().chain([(Action::Filter, "filter")]).collect()
    }

    fn filter(&mut self) -> Option<&mut String> {
        Some(&mut self.filter)
    }
}

impl Row<'_> {
    fn key(&self) -> String {
        format!("{} {} {}", self.node, self.address(), self.connection.id)
    }

    fn address(&self) -> String {
        match self.connection.port {
            0 => self.group.host.clone(),
            port => address::join(&self.group.host, port),
        }
    }

    fn cells(&self, scene: Scene) -> Vec<Cell> {
        let ListedConnection { age_s, idle_s, id, per_second, .. } = self.connection;
        let states =
            [('b', "(blocked)"), ('P', "(subscriber)"), ('O', "(MONITOR)"), ('x', "(in MULTI)")];
        let states = states.iter().filter(|(flag, _)| self.group.flags.contains(*flag));
        let command = match self.group.last_command.as_str() {
            "NULL" => "nothing".to_owned(),
            command => text::command_name(command),
        };
        let texts = [
            self.address(),
            if id > 0 { id.to_string() } else { "-".to_owned() },
            scene.short(self.node).to_owned(),
            per_second.map_or("-".to_owned(), |calls| text::compact(calls as f64)),
            text::duration(age_s as f64),
            text::duration(idle_s as f64),
            [command.as_str()].into_iter().chain(states.map(|(_, state)| *state)).join(" "),
        ];
        texts.map(Cell::from).into()
    }

    /// It gives both the id and the address, since a restarted node gives the id to somebody else.
    /// There is none in a replay, whose connections are long gone.
    fn kill(&self, scene: Scene) -> Option<String> {
        let node = scene.diagnosis.history.nodes.get(self.node).filter(|_| scene.is_live)?;
        let start = redis_cli(&command_line::to_node(self.node, node));
        let id = self.connection.id;
        if self.group.host == VARIOUS || self.connection.port == 0 {
            return Some(format!("{start} CLIENT KILL ID {id}"));
        }
        Some(format!(
            "{start} CLIENT KILL ID {id} ADDR {}",
            shlex::try_quote(&self.address()).ok()?
        ))
    }
}

//! One caller's connections, each with the command that would close it.

use itertools::Itertools;
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};

use crate::analysis::callers::{self, Caller, Connection, Grouping, Identity};
use crate::analysis::playbook::redis_cli;
use crate::analysis::signals::command_line;
use crate::app::console::keys::Action;
use crate::app::console::look::{FAINT, WARY};
use crate::app::console::view::{Effect, Hint, Scene, View, matches};
use crate::app::console::widgets::Column::{Number, Text};
use crate::app::console::widgets::{Cell, Column, Cursor, Page, Table, explain_emptiness, put};
use crate::base::connect::address;
use crate::base::text;
use crate::evidence::clients::ListedConnection;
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

impl Connections {
    pub fn of(caller: Identity, grouping: Grouping) -> Self {
        let (cursor, filter) = Default::default();
        Self { key: super::key(caller), label: caller.label(), grouping, cursor, filter }
    }

    fn caller<'a>(&self, scene: Scene<'a>) -> Option<Caller<'a>> {
        let callers = callers::of(&scene.diagnosis.history, self.grouping);
        callers.into_iter().find(|it| super::key(it.identity) == self.key)
    }

    fn rows<'a>(&self, caller: &Caller<'a>, scene: Scene<'a>) -> Vec<Connection<'a>> {
        let mut rows = caller.kept_connections(&scene.diagnosis.history);
        rows.retain(|row| matches(&self.filter, &format!("{} {}", key(row), doing(row))));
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
        let rows = self.rows(&caller, scene);
        if rows.is_empty() && self.filter.is_empty() {
            let why = "This recording has only the totals of its connections.";
            return explain_emptiness(why, "An earlier rediag made it.", area, frame);
        }
        let [list, below] =
            Layout::vertical([Constraint::Fill(1), Constraint::Length(ROWS_BELOW)]).areas(area);
        let cells = rows.iter().map(|row| (key(row), cells(row, scene))).collect();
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
        if let Some(command) = rows.get(self.cursor.position()).and_then(|row| kill(row, scene)) {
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
        let rows = self.rows(&self.caller(scene)?, scene);
        let text = kill(rows.iter().find(|row| Some(&*key(row)) == self.cursor.key())?, scene)?;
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

fn key(row: &Connection) -> String {
    format!("{} {} {}", row.node, own_address(row), row.listed.id)
}

fn own_address(row: &Connection) -> String {
    match row.listed.port {
        0 => row.group.host.clone(),
        port => address::join(&row.group.host, port),
    }
}

/// `BLPOP (blocked), by worker.py`
fn doing(row: &Connection) -> String {
    let states =
        [('b', "(blocked)"), ('P', "(subscriber)"), ('O', "(MONITOR)"), ('x', "(in MULTI)")];
    let states = states.iter().filter(|(flag, _)| row.group.flags.contains(*flag));
    let command = match row.group.last_command.as_str() {
        "NULL" => "nothing".to_owned(),
        command => text::command_name(command),
    };
    let owner = row.process.map(|(name, _)| format!(", by {name}")).unwrap_or_default();
    [command.as_str()].into_iter().chain(states.map(|(_, state)| *state)).join(" ") + &owner
}

fn cells(row: &Connection, scene: Scene) -> Vec<Cell> {
    let ListedConnection { age_s, idle_s, id, .. } = row.listed;
    let texts = [
        own_address(row),
        if id > 0 { id.to_string() } else { "-".to_owned() },
        scene.short(row.node).to_owned(),
        row.per_second.map_or("-".to_owned(), text::compact),
        text::duration(age_s as f64),
        text::duration(idle_s as f64),
        doing(row),
    ];
    texts.map(Cell::from).into()
}

/// It gives both the id and the address, since a restarted node gives the id to somebody else.
/// There is none in a replay, whose connections are long gone.
fn kill(row: &Connection, scene: Scene) -> Option<String> {
    let node = scene.diagnosis.history.nodes.get(row.node).filter(|_| scene.is_live)?;
    let (start, id) = (redis_cli(&command_line::to_node(row.node, node)), row.listed.id);
    if row.group.host == VARIOUS || row.listed.port == 0 {
        return Some(format!("{start} CLIENT KILL ID {id}"));
    }
    let address = own_address(row);
    Some(format!("{start} CLIENT KILL ID {id} ADDR {}", shlex::try_quote(&address).ok()?))
}

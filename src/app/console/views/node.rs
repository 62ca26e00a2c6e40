//! One node: what it is, its vital signs over time, and its commands.

use itertools::Itertools;
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};

use super::command::{CommandDetail, Measure};
use crate::analysis::history::interval::Interval;
use crate::analysis::history::node::NodeHistory;
use crate::analysis::signals::series;
use crate::analysis::signals::usage::CommandRate;
use crate::app::console::keys::Action;
use crate::app::console::look::{ACCENT, BAD, PLAIN};
use crate::app::console::view::{Effect, Hint, Scene, View, matches};
use crate::app::console::widgets::{
    Cell, Column, Cursor, Page, Table, explain_emptiness, graph, put,
};
use crate::base::text;

type Vital = (&'static str, fn(&Interval) -> f64, fn(f64) -> String);

const VITALS: [Vital; 6] = [
    ("commands/s", |interval| per_second(interval, &["total_commands_processed"]), text::compact),
    ("CPU", |interval| per_second(interval, &["used_cpu_user", "used_cpu_sys"]), text::percent),
    ("round trip", |interval| interval.round_trip_ms.unwrap_or(0.0) / 1000.0, text::duration),
    ("sent/s", |interval| per_second(interval, &["total_net_output_bytes"]), text::bytes),
    ("connects/s", |interval| per_second(interval, &["total_connections_received"]), text::compact),
    ("errors/s", |interval| per_second(interval, &["total_error_replies"]), text::compact),
];
const COLUMNS: [Column; 6] = [
    Column::Text("command"),
    Column::Number("calls/s"),
    Column::Number("time"),
    Column::Number("each"),
    Column::Number("refused/s"),
    Column::Text("calls over time"),
];

pub struct NodeDetail {
    address: String,
    cursor: Cursor,
    measure: Measure,
    filter: String,
}

impl NodeDetail {
    pub fn of(address: &str) -> Self {
        Self {
            address: address.to_owned(),
            cursor: Cursor::default(),
            measure: Measure::Calls,
            filter: String::new(),
        }
    }
}

impl View for NodeDetail {
    fn title(&self, _: Scene) -> String {
        self.address.clone()
    }

    fn draw(&mut self, scene: Scene, area: Rect, frame: &mut Buffer) {
        let history = &scene.diagnosis.history;
        let Some(node) = history.nodes.get(&self.address) else {
            return explain_emptiness(
                "This node has left the deployment.",
                "The timeline (t) says when.",
                area,
                frame,
            );
        };
        let over_time = |taken: usize, measure: &dyn Fn(&Interval) -> f64| {
            series::of(
                history,
                [node].into_iter(),
                usize::from(area.width).saturating_sub(taken),
                measure,
            )
        };
        let mut page = description(node, area.width);
        for (name, measure, show) in VITALS {
            let series = over_time(36, &measure);
            let latest = node
                .intervals
                .back()
                .filter(|_| node.is_answering())
                .map_or_else(|| "?".to_owned(), |last| show(measure(last)));
            let top = graph::highest(&series);
            page.lines.push(Line::from(vec![
                Span::raw(format!("{name:<11}{latest:>9}  ")),
                Span::styled(graph::sparkline(&series, top), ACCENT),
                Span::raw(format!(" max {}", show(top))),
            ]));
        }
        let [above, below] = Layout::vertical([
            Constraint::Length(page.lines.len() as u16 + 1),
            Constraint::Fill(1),
        ])
        .areas(area);
        put(page.lines, above, frame);

        let usage = scene
            .diagnosis
            .signals
            .nodes
            .iter()
            .find(|node| node.address == self.address)
            .map(|node| &node.usage);
        let commands = usage
            .iter()
            .flat_map(|usage| usage.commands())
            .filter(|rate| matches(&self.filter, &rate.name));
        let commands = commands
            .sorted_by(|left, right| self.measure.of(right).total_cmp(&self.measure.of(left)));
        let row = |rate: CommandRate| {
            let series =
                over_time(56, &|interval| series::calls_per_second(interval, &[&rate.name]));
            let cells = vec![
                text::command_name(&rate.name).into(),
                text::compact(rate.per_second).into(),
                text::percent(rate.time_share).into(),
                text::duration(rate.mean_ms / 1000.0).into(),
                Cell(
                    text::compact(rate.rejected_per_second),
                    if rate.rejected_per_second > 0.0 { BAD } else { PLAIN },
                ),
                Cell(graph::sparkline(&series, graph::highest(&series)), ACCENT),
            ];
            (rate.name, cells)
        };
        let sorted_by = Some(if self.measure == Measure::Calls { 1 } else { 2 });
        Table { columns: &COLUMNS, rows: commands.map(row).collect(), sorted_by }.draw(
            &mut self.cursor,
            below,
            frame,
        );
    }

    fn act(&mut self, action: Action, _: Scene) -> Option<Effect> {
        match action {
            Action::Sort | Action::Measure => self.measure = self.measure.other(),
            Action::Open => {
                return Some(Effect::Open(Box::new(CommandDetail::of(
                    self.cursor.key()?.to_owned(),
                    self.measure,
                ))));
            }
            _ => self.cursor.act(action),
        }
        None
    }

    fn hints(&self, _: Scene) -> Vec<Hint> {
        vec![(Action::Open, "command"), (Action::Sort, "sort"), (Action::Filter, "filter")]
    }

    fn filter(&mut self) -> Option<&mut String> {
        Some(&mut self.filter)
    }
}

fn description(node: &NodeHistory, width: u16) -> Page {
    let mut page = Page::new(width);
    if let Some(failure) = &node.failure {
        page.say(failure, BAD);
    }
    let Some(read) = &node.info else { return page };
    let info = &read.value;
    let limit = info
        .number("maxmemory")
        .filter(|limit| *limit > 0.0)
        .map(|limit| format!(" of {}", text::bytes(limit)));
    let facts = [
        node.role().map(|role| {
            info.primary_address()
                .map_or_else(|| role.to_string(), |primary| format!("replica of {primary}"))
        }),
        info.product().map(|(product, version)| format!("{product} {version}")),
        info.number("uptime_in_seconds").map(|uptime| format!("up {}", text::duration(uptime))),
        info.number("used_memory")
            .map(|used| format!("{}{} used", text::bytes(used), limit.unwrap_or_default())),
        Some(text::counted(info.keyspace_total("keys") as usize, "key")),
        info.number("connected_clients").map(|clients| text::counted(clients as usize, "client")),
    ];
    let staleness = if node.is_answering() {
        String::new()
    } else {
        format!("STALE, as of {}: ", read.at.time_of_day())
    };
    page.text(&(staleness + &facts.into_iter().flatten().join(", "))).gap();
    page
}

fn per_second(interval: &Interval, fields: &[&str]) -> f64 {
    fields.iter().fold(0.0, |sum, field| sum + interval.change(field)).max(0.0) / interval.seconds
}

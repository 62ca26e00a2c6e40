//! One node: its graphs, its commands with their latency, and its INFO.

use itertools::Itertools;
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};

use super::{figures, info};
use crate::analysis::history::interval::Interval;
use crate::analysis::history::node::NodeHistory;
use crate::analysis::signals::series;
use crate::analysis::signals::usage::CommandRate;
use crate::analysis::vitals::{self, NodeVitals};
use crate::app::console::keys::Action;
use crate::app::console::look::{ACCENT, BAD, FAINT, PLAIN, SELECTED};
use crate::app::console::view::{Effect, Hint, Scene, View, matches};
use crate::app::console::views::command::{CommandDetail, Measure};
use crate::app::console::widgets::Column::{Number, Text};
use crate::app::console::widgets::{
    Cell, Cursor, Page, Scroll, Table, explain_emptiness, graph, put,
};
use crate::base::text;

/// A label, INFO's field, and how its rate is written.
type Counter = (&'static str, &'static str, fn(f64) -> String);

/// Graphs beside the vital signs.
const TRAFFIC: [Counter; 3] = [
    ("sent/s", "total_net_output_bytes", text::bytes),
    ("connects/s", "total_connections_received", text::compact),
    ("errors/s", "total_error_replies", text::compact),
];
/// What the table of commands takes without its graphs.
const TABLE_WIDTH: usize = 88;

#[derive(Clone, Copy, PartialEq)]
enum Sheet {
    Graphs,
    Commands,
    Info,
}

const SHEETS: [(Sheet, &str); 3] =
    [(Sheet::Graphs, "Graphs"), (Sheet::Commands, "Commands and latency"), (Sheet::Info, "INFO")];

pub struct NodeDetail {
    address: String,
    sheet: Sheet,
    cursor: Cursor,
    scroll: Scroll,
    measure: Measure,
    filter: String,
}

impl NodeDetail {
    pub fn of(address: &str) -> Self {
        Self {
            address: address.to_owned(),
            sheet: Sheet::Graphs,
            cursor: Cursor::default(),
            scroll: Scroll::default(),
            measure: Measure::Calls,
            filter: String::new(),
        }
    }

    fn turn(&mut self, by: usize) {
        self.sheet = SHEETS[(self.sheet as usize + by) % SHEETS.len()].0;
        self.filter.clear();
    }

    fn sheet_names(&self) -> Line<'static> {
        let names = SHEETS.iter().flat_map(|(sheet, name)| {
            let (name, style) = if *sheet == self.sheet {
                (format!("[{name}]"), SELECTED)
            } else {
                (format!(" {name} "), PLAIN)
            };
            [Span::styled(name, style), Span::raw(" ")]
        });
        names.collect()
    }

    fn draw_commands(&mut self, scene: Scene, node: &NodeHistory, area: Rect, frame: &mut Buffer) {
        let history = &scene.diagnosis.history;
        let measured = scene.diagnosis.signals.nodes.iter().find(|it| it.address == self.address);
        let mut rates = measured.iter().flat_map(|it| it.usage.commands()).collect_vec();
        // Those that are not running now have their percentiles too. Ours are of no interest.
        for (name, _) in node.info.iter().flat_map(|info| info.value.command_totals()) {
            if node.percentiles_ms(name)[1].is_some()
                && !history.sent.contains_key(name)
                && rates.iter().all(|it| it.name != name)
            {
                rates.push(CommandRate { name: name.to_owned(), ..CommandRate::default() });
            }
        }
        rates.retain(|rate| matches(&self.filter, &rate.name));
        rates.sort_by(|left, right| self.measure.of(right).total_cmp(&self.measure.of(left)));
        let points = usize::from(area.width).saturating_sub(TABLE_WIDTH);
        let row = |rate: CommandRate| {
            let calls = series::of(history, [node].into_iter(), points, |interval| {
                series::calls_per_second(interval, &[&rate.name])
            });
            let milliseconds = |ms: Option<f64>| match ms {
                None => "-".to_owned(),
                Some(..0.001) => "<1 us".to_owned(),
                Some(ms) => text::duration(ms / 1000.0),
            };
            let mut cells = vec![
                text::command_name(&rate.name).into(),
                text::compact(rate.per_second).into(),
                text::percent(rate.time_share).into(),
                milliseconds(Some(rate.mean_ms).filter(|_| rate.per_second > 0.0)).into(),
            ];
            cells.extend(node.percentiles_ms(&rate.name).map(|ms| milliseconds(ms).into()));
            let refused = rate.rejected_per_second;
            cells.push(Cell(text::compact(refused), if refused > 0.0 { BAD } else { PLAIN }));
            cells.push(Cell(graph::sparkline(&calls, graph::highest(&calls)), ACCENT));
            (rate.name, cells)
        };
        let figures = ["calls/s", "time", "mean", "p50", "p99", "p99.9", "refused/s"].map(Number);
        let columns = [&[Text("command")][..], &figures, &[Text("")]].concat();
        let sorted_by = Some(if self.measure == Measure::Calls { 1 } else { 2 });
        let table =
            Table { columns: &columns, rows: rates.into_iter().map(row).collect(), sorted_by };
        table.draw(&mut self.cursor, area, frame);
    }
}

impl View for NodeDetail {
    fn title(&self, _: Scene) -> String {
        self.address.clone()
    }

    fn draw(&mut self, scene: Scene, area: Rect, frame: &mut Buffer) {
        let all = vitals::of(&scene.diagnosis.history);
        let Some(vitals) = all.iter().find(|it| it.address == self.address) else {
            let why = "This node has left the deployment.";
            return explain_emptiness(why, "The timeline (t) says when.", area, frame);
        };
        let mut page = Page::new(area.width);
        page.lines.push(self.sheet_names());
        match self.sheet {
            Sheet::Graphs => add_graphs(vitals, scene, area.width, &mut page),
            Sheet::Commands => _ = page.say(about_percentiles(vitals.node), FAINT),
            Sheet::Info if vitals.node.is_answering() => {}
            Sheet::Info => describe(vitals.node, &mut page),
        }
        let heights = [Constraint::Length(page.lines.len() as u16), Constraint::Fill(1)];
        let [above, below] = Layout::vertical(heights).areas(area);
        put(page.lines, above, frame);
        if self.sheet == Sheet::Info {
            self.scroll.draw(info::page(vitals.node, &self.filter, area.width).lines, below, frame);
        } else {
            self.draw_commands(scene, vitals.node, below, frame);
        }
    }

    fn act(&mut self, action: Action, scene: Scene) -> Option<Effect> {
        match (action, self.sheet) {
            (Action::Right, _) => self.turn(1),
            (Action::Left, _) => self.turn(SHEETS.len() - 1),
            (Action::Copy, Sheet::Info) => {
                let node = scene.diagnosis.history.nodes.get(&self.address)?;
                return Some(Effect::Copy {
                    what: "INFO",
                    text: info::as_text(node, &self.filter),
                });
            }
            (_, Sheet::Info) => self.scroll.act(action),
            (Action::Sort | Action::Measure, _) => self.measure = self.measure.other(),
            (Action::Open, _) => {
                let command = self.cursor.key()?.to_owned();
                return Some(Effect::Open(Box::new(CommandDetail::of(command, self.measure))));
            }
            _ => self.cursor.act(action),
        }
        None
    }

    fn hints(&self, _: Scene) -> Vec<Hint> {
        let own = match self.sheet {
            Sheet::Info => [(Action::Filter, "search"), (Action::Copy, "copy")],
            _ => [(Action::Open, "command"), (Action::Sort, "sort")],
        };
        [(Action::Right, "page")].into_iter().chain(own).collect()
    }

    fn filter(&mut self) -> Option<&mut String> {
        Some(&mut self.filter)
    }
}

/// What the node is or, first, why it does not answer.
pub fn describe(node: &NodeHistory, page: &mut Page) {
    if let Some(failure) = &node.failure {
        page.say(failure, BAD);
    }
    let Some(read) = &node.info else { return };
    let info = &read.value;
    let facts = [
        node.role().map(|role| {
            info.primary_address()
                .map_or(role.to_string(), |primary| format!("replica of {primary}"))
        }),
        info.make().map(|(product, version)| format!("{product} {version}")),
        info.number("uptime_in_seconds").map(|uptime| format!("up {}", text::duration(uptime))),
        Some(text::counted(info.keyspace_total("keys") as usize, "key")),
        match info.headroom() {
            Some(_) => info.get("maxmemory_policy").map(str::to_owned),
            None => info.get("maxmemory").map(|_| "no maxmemory".to_owned()),
        },
    ];
    let staleness = if node.is_answering() {
        String::new()
    } else {
        format!("When last read, at {}: ", read.at.time_of_day())
    };
    page.text(&(staleness + &facts.into_iter().flatten().join(", ")));
}

fn add_graphs(vitals: &NodeVitals, scene: Scene, width: u16, page: &mut Page) {
    let history = &scene.diagnosis.history;
    describe(vitals.node, page);
    page.lines.extend(figures::graphs(vitals, history, width));
    for (label, field, show) in TRAFFIC {
        let rate = |interval: &Interval| interval.change(field).max(0.0) / interval.seconds;
        let points = figures::over_time(vitals.node, history, width, |it| Some(rate(it)));
        let latest = vitals.node.intervals.back().filter(|_| vitals.node.is_answering());
        let value = latest.map_or("-".to_owned(), |last| show(rate(last))) + " ";
        let peak = show(graph::highest(&points));
        page.lines.push(figures::graph_line(label, &value, false, &points, &peak));
    }
}

fn about_percentiles(node: &NodeHistory) -> &'static str {
    match node.percentiles {
        Some(_) => "Percentiles cover the node's whole run, and the rest the last 5 seconds.",
        None => "No percentiles were read. They need Redis 7 or later, and latency-tracking.",
    }
}

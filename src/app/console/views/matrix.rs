//! Nodes against commands. A node that differs from its peers is marked, and comes first.

use std::collections::HashMap;

use itertools::{Itertools, izip};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::command::{CommandDetail, Measure};
use super::nodes::NodeDetail;
use crate::analysis::history::node::{NodeHistory, Role};
use crate::analysis::signals::Signals;
use crate::analysis::signals::outliers::{Standing, standings};
use crate::analysis::signals::usage::Usage;
use crate::app::console::keys::Action;
use crate::app::console::look::{BAD, FAINT, PLAIN, SELECTED, STRONG, WARY};
use crate::app::console::view::{Effect, Hint, Scene, View, matches};
use crate::app::console::widgets::{Cursor, clipped, explain_emptiness, padded, put};

/// The key of the first row and of the first column, which are sums.
const ALL: &str = "all";
const MOST_COLUMNS: usize = 40;

#[derive(Default)]
pub struct Matrix {
    rows: Cursor,
    columns: Cursor,
    first_column: usize,
    measure: Measure,
    /// Without it, odd nodes come first and the rest go by role and address.
    sorted_by: Option<String>,
    /// Kept from frame to frame, so that columns of like size do not keep changing places.
    order: Vec<String>,
    filter: String,
}

struct CommandColumn<'a> {
    name: String,
    total: f64,
    /// By node, for the nodes that have rates.
    cells: HashMap<&'a str, (f64, Standing)>,
}

impl<'a> CommandColumn<'a> {
    fn of(name: String, signals: &'a Signals, measure: Measure) -> Self {
        let nodes = signals.nodes.iter().filter(|node| node.seconds > 0.0).collect_vec();
        let figures =
            nodes.iter().map(|it| (it.role, figure(&it.usage, &name, measure))).collect_vec();
        let standings = standings(&figures, measure.noise());
        let mut cells = HashMap::new();
        for (node, (_, figure), standing) in izip!(nodes, figures, standings) {
            cells.insert(node.address.as_str(), (figure, standing));
        }
        Self { total: figure(&signals.total.on_all_nodes, &name, measure), name, cells }
    }

    fn has_a_high_node(&self) -> bool {
        self.cells.values().any(|(_, standing)| *standing == Standing::High)
    }

    fn is_odd_on(&self, address: &str) -> bool {
        self.cells.get(address).is_some_and(|(_, standing)| *standing != Standing::Ordinary)
    }

    /// A node with no figure sorts first, as the one most in need of a look.
    fn sort_key_of(&self, address: &str) -> f64 {
        self.cells.get(address).map_or(f64::INFINITY, |(figure, _)| *figure)
    }

    fn width(&self) -> usize {
        self.name.width().clamp(6, 16) + 2
    }
}

fn figure(usage: &Usage, command: &str, measure: Measure) -> f64 {
    measure.of(&if command == ALL { usage.overall() } else { usage.command(command) })
}

impl View for Matrix {
    fn title(&self, _: Scene) -> String {
        format!("{}; ▲▼ unlike its peers", self.measure.title())
    }

    fn draw(&mut self, scene: Scene, area: Rect, frame: &mut Buffer) {
        let history = &scene.diagnosis.history;
        if history.nodes.is_empty() {
            return explain_emptiness(
                "No server is being watched.",
                "Give rediag an address, or two INFO outputs from one node.",
                area,
                frame,
            );
        }
        // A filter is for the commands if it names any, and otherwise for the nodes.
        let names_commands = scene
            .diagnosis
            .signals
            .total
            .on_all_nodes
            .commands()
            .any(|rate| matches(&self.filter, &rate.name));
        let (for_commands, for_nodes) = if names_commands {
            (self.filter.clone(), String::new())
        } else {
            (String::new(), self.filter.clone())
        };
        let columns = self.command_columns(scene, &for_commands);
        let nodes = self.sorted_nodes(scene, &columns, &for_nodes);
        self.columns.follow(columns.iter().map(|column| column.name.clone()));
        self.rows.follow(
            [ALL]
                .into_iter()
                .chain(nodes.iter().map(|(address, _)| address.as_str()))
                .map(str::to_owned),
        );

        let name_width = nodes
            .iter()
            .map(|(address, _)| scene.short(address).width())
            .max()
            .unwrap_or(0)
            .clamp(5, 28);
        let columns =
            self.fitting(&columns, usize::from(area.width).saturating_sub(name_width + 12));
        let mut lines = vec![self.heading(&columns, name_width)];
        for row in self.rows.window(usize::from(area.height).saturating_sub(1)) {
            let node = row.checked_sub(1).map(|index| nodes[index]);
            lines.push(self.row(scene, node, &columns, name_width, row == self.rows.position()));
        }
        put(lines, area, frame);
    }

    fn act(&mut self, action: Action, _: Scene) -> Option<Effect> {
        let command = self.columns.key().unwrap_or(ALL).to_owned();
        match (action, self.rows.key()) {
            (Action::Left, _) => self.columns.act(Action::Up),
            (Action::Right, _) => self.columns.act(Action::Down),
            (Action::Measure, _) => {
                self.measure = self.measure.other();
                self.order.clear();
            }
            (Action::Sort, _) => {
                self.sorted_by =
                    Some(command).filter(|command| self.sorted_by.as_ref() != Some(command))
            }
            (Action::Open, Some(node)) if command == ALL && node != ALL => {
                return Some(Effect::Open(Box::new(NodeDetail::of(node))));
            }
            (Action::Open, _) if command == ALL => {
                return Some(Effect::Say(
                    "Move right to a command, or down to a node, to open it.".to_owned(),
                ));
            }
            (Action::Open, _) => {
                return Some(Effect::Open(Box::new(CommandDetail::of(command, self.measure))));
            }
            _ => self.rows.act(action),
        }
        None
    }

    fn hints(&self, _: Scene) -> Vec<Hint> {
        let opens = if self.columns.position() == 0 { "node" } else { "command" };
        vec![
            (Action::Open, opens),
            (Action::Measure, self.measure.other().name()),
            (Action::Sort, "sort"),
            (Action::Filter, "filter"),
        ]
    }

    fn filter(&mut self) -> Option<&mut String> {
        Some(&mut self.filter)
    }
}

impl Matrix {
    fn command_columns<'a>(&mut self, scene: Scene<'a>, filter: &str) -> Vec<CommandColumn<'a>> {
        let (signals, measure) = (&scene.diagnosis.signals, self.measure);
        let commands =
            signals.total.on_all_nodes.commands().filter(|rate| matches(filter, &rate.name));
        let busiest = commands
            .sorted_by(|left, right| measure.of(right).total_cmp(&measure.of(left)))
            .take(MOST_COLUMNS);
        let mut columns =
            busiest.map(|it| CommandColumn::of(it.name, signals, measure)).collect_vec();
        if !self.is_order_outgrown(&columns) {
            columns.sort_by_key(|column| self.place_of(column).unwrap_or(usize::MAX));
        }
        self.order = columns.iter().map(|column| column.name.clone()).collect();
        // So that what is odd is never off the screen.
        columns.sort_by_key(|column| !column.has_a_high_node());
        columns.insert(0, CommandColumn::of(ALL.to_owned(), signals, measure));
        columns
    }

    fn place_of(&self, column: &CommandColumn) -> Option<usize> {
        self.order.iter().position(|name| *name == column.name)
    }

    /// Whether a column stands behind one of less than half its size.
    fn is_order_outgrown(&self, largest_first: &[CommandColumn]) -> bool {
        largest_first.iter().tuple_combinations().any(|(larger, smaller)| {
            larger.total > 2.0 * smaller.total + self.measure.noise()
                && self.place_of(larger).is_none_or(|own| Some(own) > self.place_of(smaller))
        })
    }

    fn sorted_nodes<'a>(
        &self,
        scene: Scene<'a>,
        columns: &[CommandColumn],
        filter: &str,
    ) -> Vec<(&'a String, &'a NodeHistory)> {
        let mut nodes = scene
            .diagnosis
            .history
            .nodes
            .iter()
            .filter(|(address, _)| matches(filter, address))
            .collect_vec();
        if let Some(column) =
            columns.iter().find(|column| Some(&column.name) == self.sorted_by.as_ref())
        {
            nodes.sort_by(|(left, _), (right, _)| {
                column.sort_key_of(right).total_cmp(&column.sort_key_of(left))
            });
        } else {
            nodes.sort_by_cached_key(|(address, node)| {
                let is_odd = columns.iter().any(|column| column.is_odd_on(address));
                (node.is_answering(), !is_odd, node.role() == Some(Role::Replica))
            });
        }
        nodes
    }

    /// The columns that there is room for, the selected one among them, each with its width.
    fn fitting<'c>(
        &mut self,
        columns: &'c [CommandColumn],
        room: usize,
    ) -> Vec<(&'c CommandColumn<'c>, usize)> {
        let selected = self.columns.position();
        self.first_column = self.first_column.min(selected);
        while self.first_column < selected
            && columns[self.first_column..=selected].iter().map(CommandColumn::width).sum::<usize>()
                > room
        {
            self.first_column += 1;
        }
        let mut fitting = Vec::new();
        let mut used = 0;
        for column in &columns[self.first_column..] {
            used += column.width();
            if used > room {
                break;
            }
            fitting.push((column, column.width()));
        }
        fitting
    }

    fn heading(&self, columns: &[(&CommandColumn, usize)], name_width: usize) -> Line<'static> {
        let mut spans =
            vec![Span::styled(format!("  {} {:<8}", padded("node", name_width), "role"), FAINT)];
        for (column, width) in columns {
            let mark = if self.sorted_by.as_ref() == Some(&column.name) { "↓" } else { " " };
            let name = clipped(&column.name, width - 2);
            let style = if self.columns.key() == Some(&column.name) { SELECTED } else { STRONG };
            spans.extend([
                Span::raw(" ".repeat(width - 1 - name.width())),
                Span::styled(name, style),
                Span::raw(mark),
            ]);
        }
        let is_cut = self.first_column + columns.len() <= self.order.len();
        spans.extend(is_cut.then(|| Span::styled("›", STRONG)));
        spans.into()
    }

    fn row(
        &self,
        scene: Scene,
        node: Option<(&String, &NodeHistory)>,
        columns: &[(&CommandColumn, usize)],
        name_width: usize,
        is_selected: bool,
    ) -> Line<'static> {
        let name = node.map_or(ALL, |(address, _)| scene.short(address));
        let role =
            node.and_then(|(_, node)| node.role()).map(|role| role.to_string()).unwrap_or_default();
        let lead = format!(
            "{} {} {role:<8}",
            if is_selected { ">" } else { " " },
            padded(name, name_width)
        );
        let mut spans = vec![Span::styled(lead, if is_selected { STRONG } else { PLAIN })];
        if let Some((_, node)) = node.filter(|(_, node)| !node.is_answering()) {
            let since =
                node.failure.as_ref().map(|_| format!(" since {}", node.state_since.time_of_day()));
            spans.push(Span::styled(
                format!("  {}{}", node.state.to_string().to_uppercase(), since.unwrap_or_default()),
                BAD,
            ));
            return spans.into();
        }
        for (column, width) in columns {
            let cell = match node {
                Some((address, _)) => column.cells.get(address.as_str()).copied(),
                None => (!column.cells.is_empty()).then_some((column.total, Standing::Ordinary)),
            };
            let (text, mark, style) = match cell {
                None => ("?".to_owned(), " ", FAINT),
                Some((figure, Standing::High)) => (self.measure.show(figure), "▲", BAD.reversed()),
                Some((figure, Standing::Low)) => (self.measure.show(figure), "▼", WARY),
                Some((0.0, _)) => ("·".to_owned(), " ", FAINT),
                Some((figure, _)) => (self.measure.show(figure), " ", PLAIN),
            };
            let is_under_cursor = is_selected && self.columns.key() == Some(&column.name);
            let style = if is_under_cursor { style.underlined().bold() } else { style };
            spans.extend([
                Span::raw(" ".repeat(width.saturating_sub(text.width() + 1))),
                Span::styled(text + mark, style),
            ]);
        }
        spans.into()
    }
}

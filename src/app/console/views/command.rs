//! One command over time, with another laid over it.

use itertools::Itertools;
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};

use crate::analysis::callers;
use crate::analysis::history::interval::Interval;
use crate::analysis::signals::series;
use crate::analysis::signals::usage::CommandRate;
use crate::app::console::keys::Action;
use crate::app::console::look::{ACCENT, PLAIN, WARY};
use crate::app::console::view::{Effect, Hint, Scene, View};
use crate::app::console::widgets::graph::{self, AXIS_WIDTH};
use crate::app::console::widgets::{Column, Cursor, Page, Table, clipped, put};
use crate::base::text;

const NO_OVERLAY: &str = "nothing";
const MOST_TO_COMPARE: usize = 20;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Measure {
    #[default]
    Calls,
    Time,
}

pub struct CommandDetail {
    command: String,
    measure: Measure,
    overlay: Cursor,
}

impl Measure {
    pub fn other(self) -> Self {
        if self == Self::Calls { Self::Time } else { Self::Calls }
    }

    pub fn name(self) -> &'static str {
        if self == Self::Calls { "calls" } else { "time" }
    }

    pub fn title(self) -> &'static str {
        if self == Self::Calls { "Calls a second" } else { "Share of the server's time" }
    }

    pub fn of(self, rate: &CommandRate) -> f64 {
        if self == Self::Calls { rate.per_second } else { rate.time_share }
    }

    pub fn show(self, figure: f64) -> String {
        if self == Self::Calls { text::compact(figure) } else { text::percent(figure) }
    }

    /// A difference between nodes that is too small to point out.
    pub fn noise(self) -> f64 {
        if self == Self::Calls { 10.0 } else { 0.005 }
    }

    fn in_interval(self, interval: &Interval, command: &str) -> f64 {
        let used = interval.command_from_callers(command);
        match self {
            Self::Calls => used.calls.max(0.0) / interval.seconds,
            Self::Time => used.usec.max(0.0) / 1e6 / interval.seconds,
        }
    }
}

impl CommandDetail {
    pub fn of(command: String, measure: Measure) -> Self {
        Self { command, measure, overlay: Cursor::default() }
    }

    fn busiest_node(&self, scene: Scene) -> String {
        let figures = scene
            .diagnosis
            .signals
            .nodes
            .iter()
            .map(|node| (node, self.measure.of(&node.callers_usage.command(&self.command))));
        let total: f64 = figures.clone().map(|(_, figure)| figure).sum();
        let busiest =
            figures.max_by(|left, right| left.1.total_cmp(&right.1)).filter(|_| total > 0.0);
        busiest
            .map(|(node, figure)| {
                format!(
                    ", {} of it on {}",
                    text::percent(figure / total),
                    scene.short(&node.address)
                )
            })
            .unwrap_or_default()
    }
}

impl View for CommandDetail {
    fn title(&self, _: Scene) -> String {
        format!(
            "{} on all nodes: {}",
            text::command_name(&self.command),
            self.measure.title().to_lowercase()
        )
    }

    fn draw(&mut self, scene: Scene, area: Rect, frame: &mut Buffer) {
        let (history, usage, measure) =
            (&scene.diagnosis.history, &scene.diagnosis.signals.total.on_all_nodes, self.measure);
        let points = usize::from(area.width).saturating_sub(AXIS_WIDTH);
        let over_time = |command: &str| {
            series::of(history, history.nodes.values(), points, |interval| {
                measure.in_interval(interval, command)
            })
        };
        let own = over_time(&self.command);
        let others = usage
            .commands()
            .filter(|rate| rate.name != self.command)
            .sorted_by(|left, right| right.per_second.total_cmp(&left.per_second));
        // Those that keep closest pace come first. Whole tenths keep the rows from trading places.
        let others = others
            .take(MOST_TO_COMPARE)
            .map(|rate| (series::correlation(&own, &over_time(&rate.name)).0, rate));
        let gap = |rate: &CommandRate| {
            (rate.per_second / usage.command(&self.command).per_second).ln().abs() as i64
        };
        let others = others.sorted_by_key(|(correlation, rate)| {
            (-(correlation.unwrap_or(0.0) * 10.0).round() as i64, gap(rate), rate.name.clone())
        });
        let row = |(correlation, rate): (Option<f64>, CommandRate)| {
            let correlation = correlation
                .map_or_else(|| "?".to_owned(), |correlation| format!("{correlation:.2}"));
            (
                rate.name.clone(),
                vec![
                    text::command_name(&rate.name).into(),
                    measure.show(measure.of(&rate)).into(),
                    correlation.into(),
                ],
            )
        };
        let rows =
            others.map(row).chain([(NO_OVERLAY.to_owned(), vec![NO_OVERLAY.into()])]).collect_vec();

        let list_height = (rows.len() as u16 + 1).min(area.height / 3);
        let mut sender = Page::new(area.width);
        if let Some(heaviest) = callers::heaviest_of(&self.command, &[], history) {
            sender.field("Sent by", &heaviest, PLAIN);
        }
        let [above, legend, chart, list] = Layout::vertical([
            Constraint::Length(sender.lines.len() as u16),
            Constraint::Length(2),
            Constraint::Fill(1),
            Constraint::Length(list_height),
        ])
        .areas(area);
        put(sender.lines, above, frame);
        let columns = [
            Column::Text("compare with"),
            Column::Number(measure.name()),
            Column::Number("correlation"),
        ];
        Table { columns: &columns, rows, sorted_by: None }.draw(&mut self.overlay, list, frame);

        let overlay = self
            .overlay
            .key()
            .filter(|name| *name != NO_OVERLAY)
            .map(|name| (name, over_time(name)));
        let entry = |glyph, style, name: &str, rest: String| {
            let text = format!(
                "{} {}{rest}",
                text::command_name(name),
                measure.show(measure.of(&usage.command(name)))
            );
            Line::from(vec![
                Span::styled(glyph, style),
                Span::raw(clipped(&text, usize::from(area.width).saturating_sub(2))),
            ])
        };
        let mean = text::duration(usage.command(&self.command).mean_ms / 1000.0);
        let of_overlay = overlay.iter().map(|(name, series)| {
            entry(
                "● ",
                WARY,
                name,
                format!(", on its own scale up to {}", measure.show(graph::highest(series))),
            )
        });
        put(
            [entry(
                "█ ",
                ACCENT,
                &self.command,
                format!("{}; {mean} a call", self.busiest_node(scene)),
            )]
            .into_iter()
            .chain(of_overlay),
            legend,
            frame,
        );
        let overlay = overlay.as_ref().map(|(_, series)| series.as_slice());
        let bars =
            graph::chart(&own, overlay, usize::from(chart.height).saturating_sub(1), |top| {
                measure.show(top)
            });
        put(
            bars.into_iter().chain([graph::time_axis(points, history.cadence().as_secs_f64())]),
            chart,
            frame,
        );
    }

    fn act(&mut self, action: Action, _: Scene) -> Option<Effect> {
        match action {
            Action::Measure => self.measure = self.measure.other(),
            _ => self.overlay.act(action),
        }
        None
    }

    fn hints(&self, _: Scene) -> Vec<Hint> {
        vec![(Action::Down, "overlay"), (Action::Measure, self.measure.other().name())]
    }
}

//! The busiest commands of the whole deployment, each with its recent past.

use itertools::Itertools;
use ratatui::text::{Line, Span};

use crate::analysis::signals::series;
use crate::app::console::look::{ACCENT, FAINT};
use crate::app::console::view::Scene;
use crate::app::console::widgets::{graph, padded};
use crate::base::text;

const NAME_WIDTH: usize = 18;
const LEAD_WIDTH: usize = 2 + NAME_WIDTH + 10;

pub fn lines(scene: Scene, width: u16, rows: u16) -> Vec<Line<'static>> {
    let (history, usage) = (&scene.diagnosis.history, &scene.diagnosis.signals.total.on_all_nodes);
    let busiest = usage
        .commands()
        .sorted_by(|left, right| right.per_second.total_cmp(&left.per_second))
        .take(rows.into());
    let points = usize::from(width).saturating_sub(LEAD_WIDTH);
    let lines = busiest.map(|rate| {
        let series = series::of(history, history.nodes.values(), points, |interval| {
            interval.command_from_callers(&rate.name).calls.max(0.0) / interval.seconds
        });
        Line::from(vec![
            Span::raw(format!(
                "  {}{:>6}/s  ",
                padded(&text::command_name(&rate.name), NAME_WIDTH),
                text::compact(rate.per_second)
            )),
            Span::styled(graph::sparkline(&series, graph::highest(&series)), ACCENT),
        ])
    });
    match lines.collect_vec() {
        none if none.is_empty() && usage.seconds > 0.0 => {
            vec![Line::styled("  The servers are running no commands but ours.", FAINT)]
        }
        none if none.is_empty() => vec![Line::styled("  Rates need two samples of a node.", FAINT)],
        some => some,
    }
}

//! How vital signs are written, and drawn over time.

use ratatui::text::{Line, Span};

use crate::analysis::history::History;
use crate::analysis::history::interval::Interval;
use crate::analysis::history::node::NodeHistory;
use crate::analysis::signals::series;
use crate::analysis::vitals::{NodeVitals, Trend, Vital};
use crate::app::console::look::{ACCENT, FAINT, PLAIN, WARY};
use crate::app::console::widgets::graph;
use crate::base::text;

/// Stands before a figure that is unlike those of the other nodes.
pub const ODD: &str = "*";
const LABEL_WIDTH: usize = 12;
const VALUE_WIDTH: usize = 16;
const PEAK_WIDTH: usize = 13;

pub fn in_full(vital: Vital, value: f64) -> String {
    match vital {
        Vital::Memory | Vital::Lag => text::bytes(value),
        Vital::Cpu | Vital::HitRatio => text::percent(value),
        Vital::RoundTrip => text::duration(value / 1000.0),
        _ => text::compact(value),
    }
}

/// At most five characters.
pub fn in_brief(vital: Vital, value: f64) -> String {
    match vital {
        Vital::Memory | Vital::Lag => text::bytes(value).replace([' ', ',', 'B'], ""),
        Vital::Cpu | Vital::HitRatio => whole_percent(value),
        Vital::RoundTrip if value < 1.0 => format!("{value:.1}ms"),
        Vital::RoundTrip => in_full(vital, value).replace(' ', ""),
        _ if value >= 1.0 => text::compact(value.round()),
        _ => text::compact(value),
    }
}

pub fn whole_percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

pub fn arrow(trend: Option<Trend>) -> &'static str {
    match trend {
        Some(Trend::Rising) => "↑",
        Some(Trend::Falling) => "↓",
        _ => " ",
    }
}

/// One line for each vital sign that the node has shown.
pub fn graphs(vitals: &NodeVitals, history: &History, width: u16) -> Vec<Line<'static>> {
    let mut lines = Vec::new();
    for vital in Vital::ALL {
        let figure = vitals.get(vital);
        let points = over_time(vitals.node, history, width, |it| vital.over(&[it], vitals.primary));
        let value = match (vital, figure.value, vitals.memory_limit) {
            (Vital::Lag, ..) if vitals.is_link_down() => "link down".to_owned(),
            (Vital::Lag, None, _) if points.iter().all(Option::is_none) => continue,
            (Vital::HitRatio, None, _) if vitals.value(Vital::Commands).is_some() => {
                "no reads".to_owned()
            }
            (Vital::Memory, Some(used), Some(limit)) => {
                format!("{} of {}", text::bytes(used), text::bytes(limit))
            }
            (_, value, _) => value.map_or("-".to_owned(), |value| in_full(vital, value)),
        };
        let value =
            format!("{}{value}{}", if figure.is_odd { ODD } else { "" }, arrow(figure.trend));
        let peak = in_full(vital, graph::highest(&points));
        lines.push(graph_line(&vital.to_string(), &value, figure.is_odd, &points, &peak));
    }
    lines
}

/// As many points as [`graph_line`] has room for.
pub fn over_time(
    node: &NodeHistory,
    history: &History,
    width: u16,
    measure: impl Fn(&Interval) -> Option<f64>,
) -> Vec<Option<f64>> {
    let length = usize::from(width).saturating_sub(LABEL_WIDTH + VALUE_WIDTH + 2 + PEAK_WIDTH);
    let points =
        series::of(history, [node].into_iter(), length, |it| measure(it).unwrap_or(f64::NAN));
    points.into_iter().map(|point| point.filter(|value| !value.is_nan())).collect()
}

pub fn graph_line(
    label: &str,
    value: &str,
    is_odd: bool,
    points: &graph::Series,
    peak: &str,
) -> Line<'static> {
    let has_points = points.iter().any(Option::is_some);
    Line::from(vec![
        Span::raw(format!("{label:<LABEL_WIDTH$}")),
        Span::styled(
            format!("{value:>width$} ", width = VALUE_WIDTH + 1),
            if is_odd { WARY } else { PLAIN },
        ),
        Span::styled(graph::sparkline(points, graph::highest(points)), ACCENT),
        Span::styled(if has_points { format!(" max {peak}") } else { String::new() }, FAINT),
    ])
}

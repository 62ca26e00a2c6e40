//! Graphs made of block glyphs, which every font has. A missing point is a gap.

use ratatui::style::Style;
use ratatui::text::{Line, Span};

use crate::app::console::look::{ACCENT, FAINT, WARY};

const EIGHTHS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
/// The room left of a graph for its scale.
pub const AXIS_WIDTH: usize = 9;

pub type Series = [Option<f64>];

pub fn highest(series: &Series) -> f64 {
    series.iter().flatten().copied().fold(0.0, f64::max)
}

/// One row, from zero up to `top`.
pub fn sparkline(series: &Series, top: f64) -> String {
    series.iter().map(|point| glyph(*point, top, 0, 1)).collect()
}

/// `width` cells, filled for `share` of them.
pub fn bar(share: f64, width: usize) -> String {
    let filled = ((share * width as f64).ceil() as usize).min(width);
    "█".repeat(filled) + &"░".repeat(width - filled)
}

/// Bars with a scale beside them. `overlay` is laid over them as dots, on a scale of its own.
pub fn chart(
    bars: &Series,
    overlay: Option<&Series>,
    height: usize,
    label: impl Fn(f64) -> String,
) -> Vec<Line<'static>> {
    let top = highest(bars);
    let overlay_top = overlay.map_or(0.0, highest);
    let dot_row = |column: usize| {
        let share = overlay?.get(column).copied()?? / overlay_top.max(f64::MIN_POSITIVE);
        Some(((share * height as f64).ceil() as usize).clamp(1, height) - 1)
    };
    let line = |row: usize| {
        let scale = match row {
            _ if row + 1 == height => label(top),
            0 => "0".to_owned(),
            _ => String::new(),
        };
        let mut spans =
            vec![Span::styled(format!("{scale:>width$}│", width = AXIS_WIDTH - 1), FAINT)];
        for (column, point) in bars.iter().enumerate() {
            let (glyph, style): (char, Style) = match dot_row(column) {
                Some(dot) if dot == row => ('●', WARY),
                _ => (glyph(*point, top, row, height), ACCENT),
            };
            spans.push(Span::styled(glyph.to_string(), style));
        }
        Line::from(spans)
    };
    (0..height).rev().map(line).collect()
}

/// The line under a chart of `points` that are `seconds_apart`.
pub fn time_axis(points: usize, seconds_apart: f64) -> Line<'static> {
    let start = format!("{} ago", crate::base::text::duration(points as f64 * seconds_apart));
    let gap = points.saturating_sub(start.len());
    Line::styled(format!("{:AXIS_WIDTH$}{start}{:>gap$}", "", "now"), FAINT)
}

fn glyph(point: Option<f64>, top: f64, row: usize, height: usize) -> char {
    let Some(value) = point else { return ' ' };
    // Zero is a thin line, so that it differs from a gap.
    let eighths =
        ((value / top.max(f64::MIN_POSITIVE) * (height * 8) as f64).round() as usize).max(1);
    EIGHTHS[eighths.saturating_sub(row * 8).min(8)]
}

//! Rows of cells under headings. Columns take the room that their text needs.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::{Cursor, clipped, padded, put};
use crate::app::console::look::{ACCENT, FAINT, PLAIN, STRONG};

const GUTTER: usize = 2;
const CURSOR_WIDTH: usize = 2;

#[derive(Clone, Copy)]
pub enum Column {
    /// Left-aligned, and the first to be cut when room is short.
    Text(&'static str),
    Number(&'static str),
}

pub struct Cell(pub String, pub Style);

pub struct Table<'a> {
    pub columns: &'a [Column],
    /// Each with the key by which the cursor keeps to it.
    pub rows: Vec<(String, Vec<Cell>)>,
    /// The column that the rows are in order of.
    pub sorted_by: Option<usize>,
}

impl<Text: Into<String>> From<Text> for Cell {
    fn from(text: Text) -> Self {
        Self(text.into(), PLAIN)
    }
}

impl Table<'_> {
    pub fn draw(self, cursor: &mut Cursor, area: Rect, frame: &mut Buffer) {
        self.draw_with_gutter(GUTTER, cursor, area, frame);
    }

    /// For cells that end in a mark or a space of their own, one column between them is enough.
    pub fn draw_with_gutter(
        self,
        gutter: usize,
        cursor: &mut Cursor,
        area: Rect,
        frame: &mut Buffer,
    ) {
        cursor.follow(self.rows.iter().map(|(key, _)| key.clone()));
        let room = usize::from(area.height).saturating_sub(1);
        let is_cut = self.rows.len() > room && room > 1;
        let shown = cursor.window(room - usize::from(is_cut));
        let headings: Vec<Cell> = self
            .columns
            .iter()
            .enumerate()
            .map(|(index, column)| self.heading(index, *column))
            .collect();
        let widths = self.widths(&headings, area.width.into(), gutter);
        let mut lines = vec![self.line(&headings, &widths, gutter, false)];
        lines.extend(shown.clone().map(|index| {
            self.line(&self.rows[index].1, &widths, gutter, index == cursor.position())
        }));
        if is_cut {
            lines.push(Line::styled(
                format!("  {} to {} of {}", shown.start + 1, shown.end, self.rows.len()),
                ACCENT,
            ));
        }
        put(lines, area, frame);
    }

    /// The last cell of a short row takes the room of those that are missing.
    fn runs_on(&self, cells: &[Cell], index: usize) -> bool {
        cells.len() < self.columns.len() && index + 1 == cells.len()
    }

    fn heading(&self, index: usize, column: Column) -> Cell {
        let (Column::Text(title) | Column::Number(title)) = column;
        let mark = if self.sorted_by == Some(index) { "▼" } else { "" };
        Cell(format!("{title}{mark}"), FAINT)
    }

    fn widths(&self, headings: &[Cell], available: usize, gutter: usize) -> Vec<usize> {
        let rows = || self.rows.iter().map(|(_, cells)| cells.as_slice()).chain([headings]);
        let widest = |index: usize| {
            rows()
                .filter(|cells| !self.runs_on(cells, index))
                .filter_map(|cells| Some(cells.get(index)?.0.width()))
                .max()
                .unwrap_or(0)
        };
        let mut widths: Vec<usize> =
            (0..self.columns.len()).map(|index| widest(index).min(available)).collect();
        let gutters = gutter * widths.len().saturating_sub(1);
        let excess =
            (CURSOR_WIDTH + widths.iter().sum::<usize>() + gutters).saturating_sub(available);
        for _ in 0..excess {
            let texts = widths
                .iter_mut()
                .zip(self.columns)
                .filter(|(_, column)| matches!(column, Column::Text(_)));
            if let Some((width, _)) = texts.max_by_key(|(width, _)| **width) {
                *width = width.saturating_sub(1);
            }
        }
        widths
    }

    fn line(
        &self,
        cells: &[Cell],
        widths: &[usize],
        gutter: usize,
        is_selected: bool,
    ) -> Line<'static> {
        let mut spans = vec![Span::styled(if is_selected { "> " } else { "  " }, STRONG)];
        for (index, (Cell(text, style), &width)) in cells.iter().zip(widths).enumerate() {
            let text = match self.columns[index] {
                _ if self.runs_on(cells, index) => clipped(text, usize::MAX),
                Column::Text(_) => padded(text, width),
                Column::Number(_) => format!("{:>width$}", clipped(text, width)),
            };
            spans.extend([
                Span::styled(text, if is_selected { style.bold() } else { *style }),
                Span::raw(" ".repeat(gutter)),
            ]);
        }
        spans.into()
    }
}

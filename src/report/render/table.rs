//! A table as plain text. Figures are set to the right, and cells wrap where there is no room.

use itertools::Itertools;
use unicode_width::UnicodeWidthStr;

use super::is_numeric;
use super::text::wrap;
use crate::base::text::printable;
use crate::evidence::verification::Table;

/// It stands before every column.
const GAP: &str = "  ";

/// The headings and the rows, without the title.
pub fn lines(table: &Table, width: usize) -> Vec<String> {
    let widths = column_widths(table, width);
    let to_the_right = (0..widths.len()).map(|column| is_numeric(table, column)).collect_vec();
    let mut lines = Vec::new();
    for row in all_rows(table) {
        let cells =
            row.iter().zip(&widths).map(|(text, &width)| wrap("", text, width)).collect_vec();
        let height = cells.iter().map(Vec::len).max().unwrap_or(0);
        for index in 0..height {
            let mut line = String::new();
            for (column, cell) in cells.iter().enumerate() {
                let text = cell.get(index).map_or("", String::as_str);
                let padding = " ".repeat(widths[column].saturating_sub(text.width()));
                let parts = if to_the_right[column] { [&padding, text] } else { [text, &padding] };
                line.push_str(GAP);
                line.extend(parts);
            }
            lines.push(line.trim_end().to_owned());
        }
    }
    lines
}

/// The widest columns give way first.
fn column_widths(table: &Table, width: usize) -> Vec<usize> {
    let count = table.columns.len();
    let room = width.saturating_sub(GAP.len() * count).max(2 * count);
    let mut widths = vec![0; count];
    for row in all_rows(table) {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = printable(cell).width().clamp(*width, room);
        }
    }
    while widths.iter().sum::<usize>() > room
        && let Some(widest) = widths.iter_mut().max()
    {
        *widest -= 1;
    }
    widths
}

fn all_rows(table: &Table) -> impl Iterator<Item = &Vec<String>> {
    [&table.columns].into_iter().chain(&table.rows)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_by_their_width_on_screen_and_wrap_to_fit() {
        let row = |cells: [&str; 2]| cells.map(String::from).to_vec();
        let rows = vec![row(["注文", "7"]), row(["one write each", "1,200"])];
        let table = Table { title: String::new(), columns: row(["cure", "calls"]), rows };
        assert_eq!(
            lines(&table, 18),
            ["  cure       calls", "  注文           7", "  one write  1,200", "  each"]
        );
    }
}

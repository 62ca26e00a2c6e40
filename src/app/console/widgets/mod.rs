//! The parts that views are made of.

mod cursor;
pub mod graph;
mod page;
mod table;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::look::{FAINT, STRONG};
use crate::base::text::printable;

pub use cursor::Cursor;
pub use page::{Page, Scroll};
pub use table::{Cell, Column, Table};

/// Draws lines from the top of `area`, as many as fit.
pub fn put<'a>(lines: impl IntoIterator<Item = Line<'a>>, area: Rect, frame: &mut Buffer) {
    for (line, row) in lines.into_iter().zip(area.rows()) {
        line.render(row, frame);
    }
}

/// A rule with a title in it.
pub fn rule(title: &str, width: u16) -> Line<'static> {
    let title = clipped(title, usize::from(width).saturating_sub(4));
    let rest = "─".repeat(usize::from(width).saturating_sub(title.width() + 3));
    Line::from(vec![
        Span::styled("─ ", FAINT),
        Span::styled(title, STRONG),
        Span::styled(format!(" {rest}"), FAINT),
    ])
}

/// An empty view says why it is empty, and what would fill it.
pub fn explain_emptiness(why: &str, what_would_fill_it: &str, area: Rect, frame: &mut Buffer) {
    let mut page = Page::new(area.width);
    page.gap().say(why, STRONG).gap().text(what_would_fill_it);
    put(page.lines, area, frame);
}

/// At most `width` columns, with an ellipsis if something was cut.
pub fn clipped(text: &str, width: usize) -> String {
    let text = printable(text);
    if text.width() <= width {
        return text;
    }
    let mut used = 0;
    let fits = |character: &char| {
        used += character.width().unwrap_or(0);
        used < width
    };
    text.chars().take_while(fits).chain((width > 0).then_some('…')).collect()
}

/// Exactly `width` columns.
pub fn padded(text: &str, width: usize) -> String {
    let text = clipped(text, width);
    format!("{text}{}", " ".repeat(width.saturating_sub(text.width())))
}

//! Wrapped text, and scrolling through it.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use textwrap::{Options, WordSplitter};
use unicode_width::UnicodeWidthStr;

use super::{padded, put};
use crate::app::console::keys::Action;
use crate::app::console::look::{ACCENT, FAINT, PLAIN};
use crate::base::text::printable;

/// Longer lines are hard to read, however wide the terminal.
const LONGEST_LINE: u16 = 120;

pub struct Page {
    pub lines: Vec<Line<'static>>,
    width: usize,
}

#[derive(Default)]
pub struct Scroll {
    first_shown: usize,
    rows: usize,
    last_first: usize,
}

impl Page {
    pub fn new(width: u16) -> Self {
        Self { lines: Vec::new(), width: width.min(LONGEST_LINE).into() }
    }

    pub fn text(&mut self, text: &str) -> &mut Self {
        self.say(text, PLAIN)
    }

    pub fn say(&mut self, text: &str, style: Style) -> &mut Self {
        self.hanging(Vec::new(), text, style)
    }

    /// A short label, with its text wrapped in a column beside it.
    pub fn field(&mut self, label: &str, text: &str, style: Style) -> &mut Self {
        self.hanging(vec![Span::styled(padded(label, 11), FAINT)], text, style)
    }

    /// The same, for labels of a few words.
    pub fn wide_field(&mut self, label: &str, text: &str, style: Style) -> &mut Self {
        self.hanging(vec![Span::styled(padded(label, 15), FAINT)], text, style)
    }

    /// Text to copy. Nothing stands before it, so that selecting it with the mouse takes only it.
    pub fn code(&mut self, code: &str) -> &mut Self {
        for line in code.lines() {
            self.say(line, ACCENT);
        }
        self
    }

    pub fn hanging(&mut self, lead: Vec<Span<'static>>, text: &str, style: Style) -> &mut Self {
        let indent: usize = lead.iter().map(|span| span.content.width()).sum();
        let options = Options::new(self.width.saturating_sub(indent).max(8))
            .word_splitter(WordSplitter::NoHyphenation);
        let mut lead = Some(lead);
        for part in textwrap::wrap(&printable(text), options) {
            let mut spans = lead.take().unwrap_or_else(|| vec![Span::raw(" ".repeat(indent))]);
            spans.push(Span::styled(part.into_owned(), style));
            self.lines.push(spans.into());
        }
        self
    }

    /// An empty line, unless there is one already.
    pub fn gap(&mut self) -> &mut Self {
        if self.lines.last().is_none_or(|line| line.width() > 0) {
            self.lines.push(Line::default());
        }
        self
    }
}

impl Scroll {
    pub fn draw(&mut self, mut lines: Vec<Line>, area: Rect, frame: &mut Buffer) {
        self.rows = area.height.into();
        self.last_first = lines.len().saturating_sub(self.rows);
        self.first_shown = self.first_shown.min(self.last_first);
        let below = self.last_first - self.first_shown;
        if below > 0 && self.rows > 1 {
            lines[self.first_shown + self.rows - 1] =
                Line::styled(format!("▼ {} more lines", below + 1), ACCENT);
        }
        put(lines.into_iter().skip(self.first_shown), area, frame);
    }

    pub fn has_more_below(&self) -> bool {
        self.first_shown < self.last_first
    }

    pub fn act(&mut self, action: Action) {
        let page = self.rows.saturating_sub(2).max(1);
        self.first_shown = match action {
            Action::Up => self.first_shown.saturating_sub(1),
            Action::Down => self.first_shown.saturating_add(1),
            Action::PageUp => self.first_shown.saturating_sub(page),
            Action::PageDown => self.first_shown.saturating_add(page),
            Action::First => 0,
            Action::Last => usize::MAX,
            _ => self.first_shown,
        };
    }
}

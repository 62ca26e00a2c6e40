//! Styles, and the last pass over a frame, which makes it safe for the terminal at hand.
//!
//! Views draw with colour and block glyphs as they like. Only the terminal's own 16 colours are
//! used, none as a background, and none carries a meaning that a word or a mark does not.

use ratatui::buffer::Buffer;
use ratatui::style::{Color, Style};
use unicode_width::UnicodeWidthStr;

use crate::analysis::playbook::outcome::Severity;
use crate::base::text::printable;

pub const PLAIN: Style = Style::new();
pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dim();
pub const SELECTED: Style = Style::new().reversed();
pub const GOOD: Style = Style::new().green();
pub const BAD: Style = Style::new().red().bold();
/// Yellow cannot be read on a light background.
pub const WARY: Style = Style::new().magenta().bold();
pub const ACCENT: Style = Style::new().cyan();

const ASCII_TWINS: [(&str, char); 13] = [
    ("─━", '-'),
    ("│┃", '|'),
    ("┌┐└┘├┤┬┴┼", '+'),
    ("▁░", '_'),
    ("▂▃·", '.'),
    ("▄▅", '='),
    ("▆▇█", '#'),
    ("●•", '*'),
    ("▶→›", '>'),
    ("◀←‹", '<'),
    ("▲↑", '^'),
    ("▼↓", 'v'),
    ("…", '~'),
];

#[derive(Clone, Copy, Debug, Default)]
pub struct Look {
    pub is_ascii: bool,
    pub is_colourless: bool,
}

pub fn of_severity(severity: Severity) -> Style {
    match severity {
        Severity::Critical => BAD,
        Severity::Warning => WARY,
        Severity::Note => PLAIN,
    }
}

impl Look {
    pub fn finish(self, frame: &mut Buffer) {
        for cell in &mut frame.content {
            if self.is_colourless {
                cell.set_fg(Color::Reset).set_bg(Color::Reset);
            }
            let symbol = cell.symbol();
            if symbol.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
                continue;
            }
            if self.is_ascii {
                let twin = ASCII_TWINS.iter().find(|(glyphs, _)| glyphs.contains(symbol));
                cell.set_char(twin.map_or('?', |(_, twin)| *twin));
            } else if printable(symbol) != symbol || symbol.width() == 0 {
                cell.set_char('?');
            }
        }
    }
}

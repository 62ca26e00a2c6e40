//! What is drawn over a view and takes its keys: a question, or a line of typing.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Margin, Rect};
use ratatui::text::Span;
use ratatui::widgets::{Block, Clear, Widget};

use super::keys::{self, Action};
use super::look::{FAINT, PLAIN, SELECTED, STRONG};
use super::view::{Effect, Question};
use super::widgets::{Cursor, Page, clipped, padded, put};

const WIDTH: u16 = 76;
const LONGEST_INPUT: usize = 2000;

pub enum Dialog {
    Question(Question, Cursor),
    Filter(String),
    Note(String),
}

pub enum Reply {
    StillOpen,
    Cancelled,
    Accepted,
}

impl Dialog {
    pub fn asking(question: Question) -> Self {
        let mut cursor = Cursor::default();
        cursor.follow((0..question.choices.len()).map(|index| index.to_string()));
        Self::Question(question, cursor)
    }

    pub fn press(&mut self, key: KeyEvent) -> Reply {
        match (self, key.code) {
            (_, KeyCode::Esc) | (Self::Question(..), KeyCode::Char('q')) => {
                return Reply::Cancelled;
            }
            (_, KeyCode::Enter) => return Reply::Accepted,
            (Self::Question(_, cursor), _) => {
                keys::action(key).into_iter().for_each(|action| cursor.act(action))
            }
            (Self::Filter(text) | Self::Note(text), KeyCode::Backspace) => _ = text.pop(),
            (Self::Filter(text) | Self::Note(text), KeyCode::Char('u'))
                if key.modifiers == KeyModifiers::CONTROL =>
            {
                text.clear()
            }
            (dialog, KeyCode::Char(typed)) if !key.modifiers.contains(KeyModifiers::CONTROL) => {
                dialog.paste(&typed.to_string())
            }
            _ => {}
        }
        Reply::StillOpen
    }

    pub fn paste(&mut self, pasted: &str) {
        if let Self::Filter(text) | Self::Note(text) = self {
            let room = LONGEST_INPUT.saturating_sub(text.chars().count());
            text.extend(
                pasted
                    .chars()
                    .take(room)
                    .map(|character| if character.is_control() { ' ' } else { character }),
            );
        }
    }

    pub fn into_effect(self) -> Option<Effect> {
        match self {
            Self::Question(question, cursor) => {
                question.choices.into_iter().nth(cursor.position())?.1
            }
            Self::Note(text) if !text.trim().is_empty() => {
                Some(Effect::Mark(crate::evidence::Mark::Note(text.trim().to_owned())))
            }
            Self::Note(_) | Self::Filter(_) => None,
        }
    }

    pub fn hints(&self) -> Vec<(Action, &'static str)> {
        match self {
            Self::Question(question, _) if question.choices.is_empty() => {
                vec![(Action::Open, "close")]
            }
            Self::Question(..) => {
                vec![(Action::Down, "choose"), (Action::Open, "confirm"), (Action::Back, "cancel")]
            }
            Self::Filter(_) => vec![(Action::Open, "keep the filter"), (Action::Back, "clear it")],
            Self::Note(_) => vec![(Action::Open, "add the note"), (Action::Back, "cancel")],
        }
    }

    pub fn draw(&mut self, area: Rect, frame: &mut Buffer) {
        let width = WIDTH.min(area.width);
        let mut page = Page::new(width.saturating_sub(4));
        let mut place = String::new();
        let title = match self {
            // The view's own title shows the filter, and its rows are what the user is watching.
            Self::Filter(_) => return,
            Self::Note(text) => {
                page.text(&format!("{text}█"))
                    .gap()
                    .say("It goes into the report, and is kept with the recording.", FAINT);
                "Note for the timeline"
            }
            Self::Question(question, cursor) => {
                question.text.lines().for_each(|paragraph| _ = page.text(paragraph));
                if !question.choices.is_empty() && !page.lines.is_empty() {
                    page.gap();
                }
                let room = usize::from(area.height).saturating_sub(page.lines.len() + 2).max(1);
                if question.choices.len() > room {
                    place = format!(" {} of {} ", cursor.position() + 1, question.choices.len());
                }
                for index in cursor.window(room) {
                    let (mark, style) =
                        if index == cursor.position() { (">", SELECTED) } else { (" ", PLAIN) };
                    let choice = padded(
                        &format!("{mark} {}", question.choices[index].0),
                        usize::from(width).saturating_sub(4),
                    );
                    page.lines.push(Span::styled(choice, style).into());
                }
                &question.title
            }
        };
        let outline = area
            .centered(Constraint::Length(width), Constraint::Length(page.lines.len() as u16 + 2));
        let title = Span::styled(
            format!(" {} ", clipped(title, usize::from(width).saturating_sub(4))),
            STRONG,
        );
        Clear.render(Rect { x: area.x, width: area.width, ..outline }, frame);
        Block::bordered().title(title).title_bottom(place).render(outline, frame);
        put(page.lines, outline.inner(Margin::new(2, 1)), frame);
    }
}

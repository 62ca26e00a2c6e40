//! A choice that has to be made before there is anything to show.

use std::pin::Pin;

use crossterm::event::EventStream;
use ratatui::layout::{Constraint, Layout};

use super::dialog::{Dialog, Reply};
use super::terminal::Terminal;
use super::view::Question;
use super::widgets::put;
use super::{Event, Look, chrome, keys, user_event};

/// The position of the choice that was taken; none if the user left.
pub async fn choose(
    title: &str,
    text: &str,
    choices: Vec<String>,
    look: Look,
    mut interrupted: Pin<&mut impl Future<Output = ()>>,
) -> std::io::Result<Option<usize>> {
    let choices = choices.into_iter().map(|label| (label, None)).collect();
    let mut dialog =
        Dialog::asking(Question { title: title.to_owned(), text: text.to_owned(), choices });
    let (mut terminal, mut input) = (Terminal::enter()?, EventStream::new());
    loop {
        terminal.draw(|frame| {
            let rows = Layout::vertical([Constraint::Fill(1), Constraint::Length(1)]);
            let [body, footer] = frame.area.layout(&rows);
            dialog.draw(body, frame);
            put([chrome::footer(&dialog.hints(), &[], footer.width)], footer, frame);
            look.finish(frame);
        })?;
        match user_event(&mut input, interrupted.as_mut()).await {
            Event::Key(key) if keys::is_interrupt(key) => return Ok(None),
            Event::Key(key) => match (dialog.press(key), &dialog) {
                (Reply::StillOpen, _) => {}
                (Reply::Accepted, Dialog::Question(_, cursor)) => {
                    return Ok(Some(cursor.position()));
                }
                _ => return Ok(None),
            },
            Event::Quit => return Ok(None),
            _ => {}
        }
    }
}

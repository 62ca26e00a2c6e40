//! Whole screens, drawn from the demo's real recordings, whose times stand in for the clock.

mod picture;
mod screens;

use std::path::Path;
use std::time::Duration;

use crossterm::event::KeyCode;
use itertools::Itertools;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::app::App;
use super::playback::Playback;
use super::{Event, Look, Options, Source, views};
use crate::analysis::playbook::PlaybookSet;
use crate::app::replay::Player;

struct Session(App);

impl Session {
    /// Paused near the end of the recording, with only the playbook that it shows, so that work on
    /// another playbook leaves these screens alone.
    fn of(playbook: &str, look: Look) -> Self {
        let playbook_set = PlaybookSet::built_in().unwrap().only(&[playbook.to_owned()]).unwrap();
        Self::with(playbook_set, playbook, look)
    }

    fn with(playbook_set: PlaybookSet, recording: &str, look: Look) -> Self {
        let file =
            Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("assets/demo/{recording}.rediag"));
        let mut player = Player::open(&[file], playbook_set).unwrap();
        player.seek(player.span().1 - Duration::from_millis(1500));
        let source = Source::Replay(Box::new(Playback::paused(player)));
        let options = Options { look, redact: false, greeting: None };
        Self(App::new(source, options, tokio::sync::mpsc::unbounded_channel().0))
    }

    /// `\n` is Enter and `\x1b` is Esc. A frame is drawn before each key, as it would be.
    /// The name of a tab stands for its number.
    fn press(&mut self, keys: &str) -> &mut Self {
        if let Some(tab) = views::tabs().iter().position(|(name, _)| *name == keys) {
            return self.press(&(tab + 1).to_string());
        }
        for key in keys.chars() {
            self.frame(80, 24);
            let code = match key {
                '\n' => KeyCode::Enter,
                '\x1b' => KeyCode::Esc,
                _ => KeyCode::Char(key),
            };
            self.0.handle(Event::Key(code.into()));
        }
        self
    }

    fn frame(&mut self, width: u16, height: u16) -> Buffer {
        let mut frame = Buffer::empty(Rect::new(0, 0, width, height));
        self.0.draw(&mut frame);
        frame
    }

    fn screen(&mut self, width: u16, height: u16) -> String {
        let frame = self.frame(width, height);
        let rows = frame.content.chunks(width.max(1).into());
        rows.map(|row| row.iter().map(|cell| cell.symbol()).join("").trim_end().to_owned())
            .join("\n")
    }
}

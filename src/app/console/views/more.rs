//! The views that have a letter and no tab, for whoever does not know the letters.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use crate::app::console::keys::{self, Action};
use crate::app::console::look::ACCENT;
use crate::app::console::view::{Effect, Hint, Scene, View};
use crate::app::console::widgets::{Cell, Column, Cursor, Table};

const COLUMNS: [Column; 3] = [Column::Text("key"), Column::Text("view"), Column::Text("shows")];
const ENTRIES: [(Action, &str, &str); 6] = [
    (Action::Instances, "Instances", "Each application's processes side by side, and the hosts"),
    (Action::Playbooks, "Playbooks", "Every fault that rediag looks for, and how each stands"),
    (Action::Symptom, "Symptoms", "What could explain the trouble that you see"),
    (Action::Timeline, "Timeline", "What happened when, with your own notes"),
    (Action::Verify, "Verify", "Whether a repair would help, tried on these servers"),
    (Action::Help, "Help", "Every key, and what the words and marks mean"),
];

#[derive(Default)]
pub struct More(Cursor);

impl View for More {
    fn title(&self, _: Scene) -> String {
        "More views; their keys work on every screen".to_owned()
    }

    fn draw(&mut self, _: Scene, area: Rect, frame: &mut Buffer) {
        let rows = ENTRIES.map(|(action, name, shows)| {
            let key = Cell(keys::label(action).to_owned(), ACCENT);
            (name.to_owned(), vec![key, name.into(), shows.into()])
        });
        Table { columns: &COLUMNS, rows: rows.into(), sorted_by: None }.draw(
            &mut self.0,
            area,
            frame,
        );
    }

    fn act(&mut self, action: Action, _: Scene) -> Option<Effect> {
        self.0.act(action);
        (action == Action::Open).then(|| Effect::Act(ENTRIES[self.0.position()].0))
    }

    fn hints(&self, _: Scene) -> Vec<Hint> {
        vec![(Action::Open, "open"), (Action::Down, "choose")]
    }
}

//! A place in a list that changes under it. It stays on its item, not on its row.

use std::ops::Range;

use crate::app::console::keys::Action;

#[derive(Default)]
pub struct Cursor {
    /// None until the user moves, so that the cursor stays on whatever is at the top.
    key: Option<String>,
    keys: Vec<String>,
    position: usize,
    first_shown: usize,
    page: usize,
}

impl Cursor {
    /// Call with the keys of the items, in order, before drawing them.
    pub fn follow(&mut self, keys: impl IntoIterator<Item = String>) {
        self.keys = keys.into_iter().collect();
        let found = self.key.as_ref().and_then(|key| self.keys.iter().position(|own| own == key));
        self.position = found.unwrap_or(self.position).min(self.keys.len().saturating_sub(1));
    }

    pub fn position(&self) -> usize {
        self.position
    }

    pub fn key(&self) -> Option<&str> {
        self.keys.get(self.position).map(String::as_str)
    }

    /// The items to draw where there is room for `rows` of them.
    pub fn window(&mut self, rows: usize) -> Range<usize> {
        self.page = rows.max(1);
        let last_first = self.keys.len().saturating_sub(self.page);
        self.first_shown = self
            .first_shown
            .clamp((self.position + 1).saturating_sub(self.page), self.position)
            .min(last_first);
        self.first_shown..(self.first_shown + rows).min(self.keys.len())
    }

    pub fn act(&mut self, action: Action) {
        let wanted = match action {
            Action::Up => self.position.saturating_sub(1),
            Action::Down => self.position + 1,
            Action::PageUp => self.position.saturating_sub(self.page),
            Action::PageDown => self.position + self.page,
            Action::First => 0,
            Action::Last => usize::MAX,
            _ => return,
        };
        self.position = wanted.min(self.keys.len().saturating_sub(1));
        self.key = self.keys.get(self.position).cloned();
    }
}

//! Every key, and what the marks on the screen mean.

use itertools::Itertools;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Span;

use crate::app::console::keys::{self, Action};
use crate::app::console::look::{ACCENT, PLAIN};
use crate::app::console::view::{Effect, Hint, Scene, View};
use crate::app::console::widgets::{Page, Scroll, padded};

const COLUMN_WIDTH: usize = 39;
const KEY_WIDTH: usize = 10;

#[derive(Default)]
pub struct Help(Scroll);

impl View for Help {
    fn title(&self, _: Scene) -> String {
        "Help".to_owned()
    }

    fn draw(&mut self, _: Scene, area: Rect, frame: &mut Buffer) {
        let keys = keys::manual().collect_vec();
        let rows = keys.len().div_ceil((usize::from(area.width) / COLUMN_WIDTH).clamp(1, 3));
        let mut page = Page::new(area.width);
        for row in 0..rows {
            let spans = keys[row..].iter().step_by(rows).flat_map(|(key, help)| {
                [
                    Span::styled(padded(key, KEY_WIDTH), ACCENT.bold()),
                    Span::raw(padded(help, COLUMN_WIDTH - KEY_WIDTH)),
                ]
            });
            page.lines.push(spans.collect());
        }
        page.gap()
            .field("proved", "The evidence leaves no other explanation.", PLAIN)
            .field("likely", "The evidence fits, and the usual look-alikes are excluded.", PLAIN)
            .field("suspected", "There are signs, and other causes fit them too.", PLAIN)
            .field("where", "The fault is in the server, the client, or the path between.", PLAIN)
            .field("symptom", "The finding above it explains it.", PLAIN)
            .field("ENDED", "It has not been seen for ten seconds.", PLAIN)
            .field("Nodes", "mem is the share of maxmemory in use or, without one, the bytes. blkd is blocked clients, evict is keys evicted a second, lag is the bytes that a replica is behind, and rtt is rediag's own round trip. pri 2 and rep 2 are the primary and a replica of one shard.", PLAIN)
            .field("~", "An estimate.", PLAIN)
            .gap()
            .text("rediag only reads counters until you allow more, and shows fixes without applying them.");
        self.0.draw(page.lines, area, frame);
    }

    fn act(&mut self, action: Action, _: Scene) -> Option<Effect> {
        self.0.act(action);
        None
    }

    fn hints(&self, _: Scene) -> Vec<Hint> {
        Vec::new()
    }
}

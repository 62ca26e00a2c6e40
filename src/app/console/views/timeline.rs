//! What happened, newest first.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Span;

use crate::analysis::history::timeline::EventKind;
use crate::app::console::keys::Action;
use crate::app::console::look::{FAINT, GOOD, PLAIN, STRONG};
use crate::app::console::view::{Effect, Hint, Scene, View, matches};
use crate::app::console::widgets::{Page, Scroll, explain_emptiness};
use crate::base::text::duration;

#[derive(Default)]
pub struct Timeline {
    scroll: Scroll,
    filter: String,
}

impl View for Timeline {
    fn title(&self, _: Scene) -> String {
        "Timeline, in UTC".to_owned()
    }

    fn draw(&mut self, scene: Scene, area: Rect, frame: &mut Buffer) {
        let events = &scene.diagnosis.history.timeline.events;
        if events.is_empty() {
            let hint = "Findings, restarts, failovers and lost nodes appear here. n adds a note of your own.";
            return explain_emptiness("Nothing has happened yet.", hint, area, frame);
        }
        let is_watched = scene.diagnosis.history.is_watched();
        let mut page = Page::new(area.width);
        for event in events.iter().rev().filter(|event| matches(&self.filter, &event.text)) {
            let (mark, style) = match event.kind {
                EventKind::Finding => ("", STRONG),
                EventKind::Note => ("Note: ", GOOD),
                EventKind::FixDeployed => ("", GOOD.bold()),
                _ => ("", PLAIN),
            };
            let time = Span::styled(format!("{}  ", event.at.time_of_day()), FAINT);
            let earlier = match scene.diagnosis.history.began.map(|it| it.seconds_since(event.at)) {
                Some(seconds @ 1.0..) if is_watched => {
                    format!(" ({} before the watch)", duration(seconds.round()))
                }
                _ => String::new(),
            };
            page.hanging(vec![time], &format!("{mark}{}{earlier}", event.text), style);
        }
        self.scroll.draw(page.lines, area, frame);
    }

    fn act(&mut self, action: Action, _: Scene) -> Option<Effect> {
        self.scroll.act(action);
        None
    }

    fn hints(&self, _: Scene) -> Vec<Hint> {
        vec![
            (Action::Note, "note"),
            (Action::FixDeployed, "fix deployed"),
            (Action::Filter, "filter"),
        ]
    }

    fn filter(&mut self) -> Option<&mut String> {
        Some(&mut self.filter)
    }
}

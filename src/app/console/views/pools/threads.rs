//! A group's threads and their stacks, as they were when it was opened.

use itertools::Itertools;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Span;

use crate::app::console::keys::Action;
use crate::app::console::look::{FAINT, PLAIN, STRONG};
use crate::app::console::view::{Effect, Hint, Scene, View};
use crate::app::console::widgets::{Page, Scroll};
use crate::base::text::counted;
use crate::evidence::process::ThreadGroup;
use crate::runtime::stack::{Author, Language};

pub struct Threads {
    title: String,
    language: Language,
    /// Each distinct stack with its threads' names, the commonest first.
    stacks: Vec<(Vec<String>, Vec<String>)>,
    scroll: Scroll,
}

impl Threads {
    /// In the order given.
    pub fn open_groups(title: String, language: Language, groups: Vec<ThreadGroup>) -> Effect {
        let stacks = groups.into_iter().map(|group| (group.frames, group.threads)).collect();
        Effect::Open(Box::new(Self { title, language, stacks, scroll: Scroll::default() }))
    }

    pub fn open<'a>(
        title: String,
        language: Language,
        threads: impl Iterator<Item = (&'a str, &'a [String])>,
    ) -> Effect {
        let by_stack = threads.map(|(name, frames)| (frames, name.to_owned())).into_group_map();
        let stacks = by_stack.into_iter().map(|(frames, names)| (frames.to_vec(), names));
        let stacks =
            stacks.sorted().sorted_by_key(|(_, names)| std::cmp::Reverse(names.len())).collect();
        Effect::Open(Box::new(Self { title, language, stacks, scroll: Scroll::default() }))
    }
}

impl View for Threads {
    fn title(&self, _: Scene) -> String {
        self.title.clone()
    }

    fn draw(&mut self, _: Scene, area: Rect, frame: &mut Buffer) {
        let mut page = Page::new(area.width);
        for (frames, names) in &self.stacks {
            page.field(&counted(names.len(), "thread"), &names.join(" "), PLAIN);
            let frames = self.language.read(frames).frames;
            // The runtime's ways of parking a thread would push the application's code off the screen.
            let parking = frames.iter().take_while(|frame| frame.author == Author::Runtime).count();
            for frame in frames.iter().skip(parking.saturating_sub(1)) {
                let (mark, style) = if frame.author == Author::Application {
                    ("▶ ", STRONG)
                } else {
                    ("  ", FAINT)
                };
                page.hanging(vec![Span::styled(mark, style)], &frame.long(), style);
            }
            page.gap();
        }
        self.scroll.draw(page.lines, area, frame);
    }

    fn act(&mut self, action: Action, _: Scene) -> Option<Effect> {
        self.scroll.act(action);
        let paragraph = |(frames, names): &(Vec<String>, Vec<String>)| {
            format!("{}\n    at {}\n", names.join(" "), frames.join("\n    at "))
        };
        (action == Action::Copy).then(|| Effect::Copy {
            what: "the stacks",
            text: self.stacks.iter().map(paragraph).join("\n"),
        })
    }

    fn hints(&self, _: Scene) -> Vec<Hint> {
        vec![(Action::Down, "scroll"), (Action::Copy, "copy the stacks")]
    }
}

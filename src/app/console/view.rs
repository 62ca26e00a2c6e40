//! What a view is: it draws a diagnosis, and answers a key with an effect. It does no I/O.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::keys::Action;
use crate::analysis::diagnosis::Diagnosis;
use crate::analysis::playbook::need::Need;
use crate::app::session::Trial;
use crate::base::connect::address;
use crate::base::consent::Consent;
use crate::evidence::Mark;
use crate::experiments::verify::Plan;
use crate::report::Format;

pub trait View {
    fn title(&self, scene: Scene) -> String;

    fn draw(&mut self, scene: Scene, area: Rect, frame: &mut Buffer);

    fn act(&mut self, action: Action, scene: Scene) -> Option<Effect>;

    /// The keys that matter here, most useful first, each with what it does here.
    fn hints(&self, scene: Scene) -> Vec<Hint>;

    /// The source of the process that it shows, if it shows one.
    fn process(&self, _scene: Scene) -> Option<String> {
        None
    }

    /// For a view that can be filtered.
    fn filter(&mut self) -> Option<&mut String> {
        None
    }
}

pub type Hint = (Action, &'static str);

#[derive(Clone, Copy)]
pub struct Scene<'a> {
    pub diagnosis: &'a Diagnosis,
    /// False in a replay, where nothing more can be collected.
    pub is_live: bool,
    pub trial: Option<&'a Trial>,
}

pub enum Effect {
    /// Shows a view over this one, until Esc.
    Open(Box<dyn View>),
    /// As if the user had pressed the key for it.
    Act(Action),
    Ask(Question),
    Say(String),
    Mark(Mark),
    Copy {
        what: &'static str,
        text: String,
    },
    Export(Format),
    /// Gets evidence that is missing, first asking for whatever that takes.
    Collect(Need),
    Allow {
        consent: Consent,
        then: Need,
    },
    /// The user has seen its load and said yes.
    Verify(Box<Plan>),
    WatchProcess {
        pid: u32,
        then: Option<Need>,
    },
}

/// A choice that is put to the user. Esc takes none of them.
pub struct Question {
    pub title: String,
    pub text: String,
    pub choices: Vec<(String, Option<Effect>)>,
}

impl Scene<'_> {
    /// `:7001` where every node is on one host, and otherwise the whole address.
    pub fn short(self, node: &str) -> &str {
        let nodes = &self.diagnosis.history.nodes;
        let host = address::host(node);
        // The addresses are in order, so the first and the last speak for all.
        let ends = [nodes.keys().next(), nodes.keys().next_back()];
        let is_one_host =
            nodes.len() > 1 && ends.into_iter().flatten().all(|end| address::host(end) == host);
        node.rfind(':').filter(|_| is_one_host).map_or(node, |colon| &node[colon..])
    }
}

pub fn matches(filter: &str, text: &str) -> bool {
    filter.is_empty() || text.to_lowercase().contains(&filter.to_lowercase())
}

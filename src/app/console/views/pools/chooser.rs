//! Which of the watched processes a view shows, and what to say when there is nothing to show.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;

use crate::analysis::history::process::ProcessHistory;
use crate::analysis::signals::pools::{Application, Pool, PoolState};
use crate::app::console::keys::Action;
use crate::app::console::look::{BAD, PLAIN, WARY};
use crate::app::console::view::{Hint, Scene};
use crate::app::console::widgets::explain_emptiness;
use crate::base::consent::Consent;

#[derive(Default)]
pub struct Chooser {
    /// None until the user chooses, so that the process with the most waiters is shown.
    source: Option<String>,
}

impl Chooser {
    pub fn of(source: String) -> Self {
        Self { source: Some(source) }
    }

    /// None if no process is watched, or if the chosen one is lost.
    pub fn chosen<'a>(&self, scene: Scene<'a>) -> Option<(&'a Application, &'a ProcessHistory)> {
        let source = self.source(scene)?;
        Some((application(scene, source)?, scene.diagnosis.history.processes.get(source)?))
    }

    pub fn title(&self, view: &str, scene: Scene) -> String {
        let processes = &scene.diagnosis.history.processes;
        let Some(source) = self.source(scene) else { return view.to_owned() };
        let name = application(scene, source).map_or(source, |application| &application.name);
        let position = processes.keys().position(|own| own == source).unwrap_or(0) + 1;
        match (processes.len(), processes.values().filter(|it| it.lost.is_some()).count()) {
            (1, _) => format!("{view}: {name}"),
            (all, 0) => format!("{view}: {name}, {position} of {all}"),
            (all, lost) => format!("{view}: {name}, {position} of {all} ({lost} lost)"),
        }
    }

    pub fn act(&mut self, action: Action, scene: Scene) {
        let sources: Vec<&String> = scene.diagnosis.history.processes.keys().collect();
        let Some(position) = sources.iter().position(|&own| Some(own) == self.source(scene)) else {
            return;
        };
        let step = match action {
            Action::Left => sources.len() - 1,
            Action::Right => 1,
            _ => return,
        };
        self.source = Some(sources[(position + step) % sources.len()].clone());
    }

    pub fn hints(&self, scene: Scene, open: &'static str) -> Vec<Hint> {
        let processes = scene.diagnosis.history.processes.len();
        let hints = [
            (self.chosen(scene).is_some() && !open.is_empty(), (Action::Open, open)),
            (processes > 1, (Action::Right, "process")),
            (scene.is_live && processes > 0, (Action::Refresh, "read holders")),
            (scene.is_live, (Action::Attach, "watch an application")),
        ];
        hints.into_iter().filter_map(|(applies, hint)| applies.then_some(hint)).collect()
    }

    /// For when [`Self::chosen`] gives nothing.
    pub fn explain_absence(&self, scene: Scene, area: Rect, frame: &mut Buffer) {
        let process =
            self.source(scene).and_then(|source| scene.diagnosis.history.processes.get(source));
        let (why, advice) = match process {
            Some(ProcessHistory { lost: Some(reason), .. }) => {
                ("This agent is lost.", reason.as_str())
            }
            Some(_) => ("The agent is starting.", ""),
            None if scene.is_live => (
                "No application is being watched, and the servers cannot see into its pools.",
                "Press a to choose a process on this host. For those elsewhere, start rediag with \
                 --via 'ssh {}' --on HOST,HOST.",
            ),
            None => (
                "Nothing here is from an application.",
                "Add a thread dump or a heap dump to the files.",
            ),
        };
        explain_emptiness(why, advice, area, frame);
    }

    pub fn source<'a>(&self, scene: Scene<'a>) -> Option<&'a String> {
        let processes = &scene.diagnosis.history.processes;
        let chosen = processes.keys().find(|&source| Some(source) == self.source.as_ref());
        let busiest = scene.diagnosis.signals.pools.applications.first();
        chosen.or(busiest.map(|application| &application.source)).or(processes.keys().next())
    }
}

pub fn application<'a>(scene: Scene<'a>, source: &str) -> Option<&'a Application> {
    scene.diagnosis.signals.pools.applications.iter().find(|it| it.source == source)
}

/// Why the pools or their holders are not known, and what would show them.
pub fn what_is_missing(scene: Scene, process: &ProcessHistory) -> String {
    let consent = process.language.consent().unwrap_or(Consent::Attach);
    let has_consent = scene.diagnosis.history.consents.contains(&consent);
    match process.unavailable.values().next() {
        Some(reason) => format!("The pools cannot be read: {reason}."),
        None if !process.pools.is_empty() => "No Redis pool was found in this process.".to_owned(),
        None if !scene.is_live => {
            "A heap dump would show the pools, and who holds their connections.".to_owned()
        }
        None if has_consent => "Reading the pools…".to_owned(),
        None if consent == Consent::Memory => {
            "Press r to see the pools and who holds their connections. It asks before it reads."
                .to_owned()
        }
        None => {
            "Press r to see the pools and who holds their connections. It asks before it attaches."
                .to_owned()
        }
    }
}

/// `20/20`
pub fn use_of(pool: &Pool) -> String {
    pool.max.map_or_else(|| pool.in_use.to_string(), |max| format!("{}/{max}", pool.in_use))
}

pub fn style_of(fate: PoolState) -> Style {
    match fate {
        PoolState::Flowing => PLAIN,
        PoolState::Exhausted => WARY,
        PoolState::Leaking | PoolState::Deadlocked => BAD,
    }
}

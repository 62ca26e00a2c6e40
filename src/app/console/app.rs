//! The console's state, and where each event goes.

use crossterm::event::KeyEvent;
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Margin};
use tokio::sync::mpsc::UnboundedSender;

use super::dialog::{Dialog, Reply};
use super::keys::{self, Action};
use super::source::Source;
use super::view::{Effect, View};
use super::widgets::{put, rule};
use super::{Event, Options, chrome, views};
use crate::analysis::playbook::need::Need;
use crate::evidence::Mark;

/// A frame reads every node, so a large cluster's are drawn less often between assessments.
const NODES_PER_TICK: usize = 250;

pub struct App {
    pub source: Source,
    pub options: Options,
    /// Each tab is a stack: its own view, and those opened from it.
    tabs: Vec<(&'static str, Vec<Box<dyn View>>)>,
    tab: usize,
    pub dialog: Option<Dialog>,
    /// Shown until the next key.
    pub notice: Option<String>,
    pub clipboard: Option<String>,
    /// Printed once the console has closed.
    pub farewell: Vec<String>,
    /// What the user wants of the process that they are about to choose.
    pub wanted: Option<Need>,
    /// The source of the one process that the next look is for, since a look may pause it.
    pub addressee: Option<String>,
    pub jobs: UnboundedSender<Event>,
    pub is_dirty: bool,
    pub is_done: bool,
    has_new_evidence: bool,
    ticks_since_frame: usize,
}

impl App {
    pub fn new(source: Source, mut options: Options, jobs: UnboundedSender<Event>) -> Self {
        Self {
            source,
            notice: options.greeting.take(),
            options,
            tabs: views::tabs().into_iter().map(|(name, view)| (name, vec![view])).collect(),
            tab: 0,
            dialog: None,
            clipboard: None,
            farewell: Vec::new(),
            wanted: None,
            addressee: None,
            jobs,
            is_dirty: true,
            is_done: false,
            has_new_evidence: false,
            ticks_since_frame: 0,
        }
    }

    pub fn handle(&mut self, event: Event) {
        match event {
            Event::Key(key) => self.press(key),
            Event::Paste(text) => self.dialog.iter_mut().for_each(|dialog| dialog.paste(&text)),
            Event::Candidates(candidates) => self.offer(candidates),
            Event::Quit => self.is_done = true,
            Event::Resize | Event::Evidence { is_assessed: true } => {}
            // A thousand nodes must not mean a thousand frames.
            Event::Evidence { is_assessed: false } => return self.has_new_evidence = true,
            Event::Tick => {
                self.ticks_since_frame += 1;
                let nodes = self.source.scene().diagnosis.history.nodes.len();
                let is_due = self.ticks_since_frame > nodes / NODES_PER_TICK;
                if !(self.source.tick() || self.has_new_evidence && is_due) {
                    return;
                }
            }
        }
        (self.is_dirty, self.has_new_evidence, self.ticks_since_frame) = (true, false, 0);
    }

    pub fn draw(&mut self, frame: &mut Buffer) {
        let screen = frame.area;
        let notice = chrome::notice(self.notice.as_deref(), &self.source, screen.width);
        let heights = [1, 1, 1, 0, notice.len() as u16, 1].map(Constraint::Length);
        let [header, tabs, title, body, notices, footer] = Layout::vertical([
            heights[0],
            heights[1],
            heights[2],
            Constraint::Fill(1),
            heights[4],
            heights[5],
        ])
        .areas(screen);
        put([chrome::header(&self.source, screen.width)], header, frame);
        put([chrome::tabs(self.tabs.iter().map(|(name, _)| *name), self.tab)], tabs, frame);
        put(notice, notices, frame);

        let (scene, stack) = (self.source.scene(), &mut self.tabs[self.tab].1);
        let is_nested = stack.len() > 1;
        let Some(view) = stack.last_mut() else { return };
        view.draw(scene, body.inner(Margin::new(1, 0)), frame);
        let filter = match (&self.dialog, view.filter()) {
            (Some(Dialog::Filter(_)), Some(filter)) => format!("  /{filter}█"),
            (_, Some(filter)) if !filter.is_empty() => format!("  /{filter}"),
            _ => String::new(),
        };
        put([rule(&(view.title(scene) + &filter), screen.width)], title, frame);
        let hints = match &self.dialog {
            Some(dialog) => chrome::footer(&dialog.hints(), &[], screen.width),
            None => {
                let back = is_nested.then_some((Action::Back, "back"));
                let own: Vec<_> =
                    view.hints(scene).into_iter().chain(back).chain(self.source.hints()).collect();
                chrome::footer(
                    &own,
                    &[(Action::Export, "export"), (Action::Help, "help"), (Action::Quit, "quit")],
                    screen.width,
                )
            }
        };
        put([hints], footer, frame);
        self.dialog.iter_mut().for_each(|dialog| dialog.draw(body, frame));
        self.options.look.finish(frame);
    }

    pub fn open(&mut self, view: Box<dyn View>) {
        self.tabs[self.tab].1.push(view);
    }

    /// In place of a view with the same title, if that is on top.
    pub fn open_afresh(&mut self, view: Box<dyn View>) {
        let (scene, stack) = (self.source.scene(), &mut self.tabs[self.tab].1);
        stack.pop_if(|top| top.title(scene) == view.title(scene));
        stack.push(view);
    }

    /// The process in view or, where none is, the one that most needs looking into.
    pub fn selected_process(&self) -> Option<String> {
        let scene = self.source.scene();
        let in_view = self.tabs[self.tab].1.iter().rev().find_map(|view| view.process(scene));
        // The applications are in the order of their queues, the longest first.
        let busiest = scene.diagnosis.signals.pools.applications.first();
        in_view.or_else(|| Some(busiest?.source.clone()))
    }

    pub fn close(mut self) -> Vec<String> {
        self.farewell.extend(self.source.session().and_then(|session| session.end_trial()));
        self.farewell.extend(self.source.close());
        self.farewell
    }

    fn press(&mut self, key: KeyEvent) {
        self.notice = None;
        if keys::is_interrupt(key) {
            return self.is_done = true;
        }
        let Some(mut dialog) = self.dialog.take() else {
            return keys::action(key).into_iter().for_each(|action| self.act(action));
        };
        let reply = dialog.press(key);
        if let (Dialog::Filter(typed), Some(filter)) = (&dialog, self.filter()) {
            *filter = if matches!(reply, Reply::Cancelled) { String::new() } else { typed.clone() };
        }
        match reply {
            Reply::StillOpen => self.dialog = Some(dialog),
            Reply::Accepted => {
                dialog.into_effect().into_iter().for_each(|effect| self.apply(effect))
            }
            Reply::Cancelled => {}
        }
    }

    pub fn act(&mut self, action: Action) {
        let (scene, count) = (self.source.scene(), self.tabs.len());
        if let Some(effect) =
            self.tabs[self.tab].1.last_mut().and_then(|view| view.act(action, scene))
        {
            return self.apply(effect);
        }
        match action {
            Action::Quit => self.is_done = true,
            Action::Back => self.go_back(),
            Action::ShowTab(tab) if tab == self.tab => self.tabs[tab].1.truncate(1),
            Action::ShowTab(tab) if tab < count => self.tab = tab,
            Action::NextTab => self.tab = (self.tab + 1) % count,
            Action::PreviousTab => self.tab = (self.tab + count - 1) % count,
            Action::Filter => {
                self.dialog = self.filter().map(|filter| Dialog::Filter(filter.clone()))
            }
            Action::Note => self.dialog = Some(Dialog::Note(String::new())),
            Action::FixDeployed => self.apply(Effect::Mark(Mark::FixDeployed)),
            Action::Help => self.open_once(Box::<views::Help>::default()),
            Action::Instances => self.open_once(Box::<views::Instances>::default()),
            Action::Playbooks => self.open_once(Box::<views::Playbooks>::default()),
            Action::Verify => self.open_once(Box::<views::Verify>::default()),
            Action::Timeline => self.open_once(Box::<views::Timeline>::default()),
            Action::Symptom => self.apply(Effect::Ask(views::ask_for_symptom())),
            Action::Attach => self.find_processes(None),
            Action::Refresh => self.apply(Effect::Collect(Need::Holders)),
            Action::Copy => self.copy_summary(),
            Action::Export => self.ask_how_to_export(),
            other => self.notice = self.source.steer(other).err().map(|error| format!("{error:#}")),
        }
    }

    /// Its key also closes it.
    fn open_once(&mut self, view: Box<dyn View>) {
        let (scene, stack) = (self.source.scene(), &mut self.tabs[self.tab].1);
        if stack.pop_if(|top| top.title(scene) == view.title(scene)).is_none() {
            stack.push(view);
        }
    }

    fn go_back(&mut self) {
        if self.source.stop_verifying() {
            return;
        }
        if self.source.stop_sampling() {
            self.notice = Some("Sampling stopped.".to_owned());
        } else if let Some(filter) = self.filter().filter(|filter| !filter.is_empty()) {
            filter.clear();
        } else if self.tabs[self.tab].1.len() > 1 {
            self.tabs[self.tab].1.pop();
        } else {
            self.tab = 0;
        }
    }

    fn filter(&mut self) -> Option<&mut String> {
        self.tabs[self.tab].1.last_mut()?.filter()
    }
}

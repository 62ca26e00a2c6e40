//! Walking through a playbook, a page at a time: each step, the conclusion, then each fix.

mod pages;

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};

use super::verify;
use crate::analysis::diagnosis::Status;
use crate::analysis::playbook::need::Need;
use crate::analysis::playbook::outcome::{Finding, FindingKey, FixEffect, StepResult, Walk};
use crate::app::console::keys::Action;
use crate::app::console::look::WARY;
use crate::app::console::view::{Effect, Hint, Question, Scene, View};
use crate::app::console::widgets::{Page, Scroll, explain_emptiness, put};
use crate::evidence::Mark;
use pages::WalkthroughPage;

/// From this width there is room for the outline beside the page.
const WIDE: u16 = 130;
const OUTLINE_WIDTH: u16 = 50;

pub struct Walkthrough {
    playbook: String,
    /// The one finding that was opened, of the several that a playbook may have.
    finding: Option<FindingKey>,
    position: usize,
    scroll: Scroll,
}

impl Walkthrough {
    pub fn of(playbook: &str) -> Self {
        Self {
            playbook: playbook.to_owned(),
            finding: None,
            position: 0,
            scroll: Scroll::default(),
        }
    }

    pub fn of_finding(finding: &Finding) -> Self {
        Self { finding: Some(finding.key.clone()), ..Self::of(&finding.playbook) }
    }

    /// The pages, and whether they show the past because the finding is no longer there.
    fn all_pages<'a>(&self, scene: Scene<'a>) -> (Vec<WalkthroughPage<'a>>, bool) {
        let mut episodes = scene.diagnosis.findings().into_iter().map(|ranked| ranked.episode);
        let episode = episodes.find(|episode| match &self.finding {
            Some(opened) => episode.finding.key == *opened,
            None => episode.finding.playbook == self.playbook,
        });
        let Some(walk) = self.most_telling_walk(scene) else { return (Vec::new(), false) };
        let (steps, findings): (_, Vec<&Finding>) = match episode {
            Some(episode) if episode.finding.key.topic.is_none() || self.finding.is_some() => {
                (&episode.finding.steps, vec![&episode.finding])
            }
            _ => (&walk.steps, walk.findings.iter().collect()),
        };
        let mut all: Vec<WalkthroughPage> = steps.iter().map(WalkthroughPage::Step).collect();
        for finding in &findings {
            all.push(WalkthroughPage::Conclusion(finding));
            all.extend(finding.fixes.iter().map(WalkthroughPage::Fix));
            all.extend(finding.verify.as_deref().map(WalkthroughPage::Verify));
        }
        all.extend(findings.is_empty().then_some(WalkthroughPage::Nothing(walk)));
        (all, episode.is_some_and(|episode| episode.status != Status::Ongoing))
    }

    /// Of one walk for each process: one that found something, or else one that could not tell.
    fn most_telling_walk<'a>(&self, scene: Scene<'a>) -> Option<&'a Walk> {
        let walks = scene.diagnosis.walks.iter().filter(|walk| walk.playbook == self.playbook);
        walks.min_by_key(|walk| (walk.findings.is_empty(), walk.is_ruled_out()))
    }

    fn current<'a>(&self, scene: Scene<'a>) -> Option<(WalkthroughPage<'a>, bool)> {
        let (all, _) = self.all_pages(scene);
        let position = self.position.min(all.len().checked_sub(1)?);
        Some((all[position], position + 1 == all.len()))
    }

    fn turn_to(&mut self, position: usize) {
        self.position = position;
        self.scroll = Scroll::default();
    }

    /// What Enter offers on a step that could not tell.
    fn question(&self, step: &StepResult, scene: Scene) -> Option<Question> {
        let collectable = step.missing.filter(|need| scene.is_live && need.can_be_collected());
        if collectable.is_none() && !step.is_waiting_for_the_user() {
            return None;
        }
        let answer = |choice: &String| {
            let question = format!("{}.{}", self.playbook, step.id);
            (
                choice.clone(),
                Some(Effect::Mark(Mark::Answered { question, answer: choice.clone() })),
            )
        };
        let collect = |need: Need| {
            let how = if need.is_of_the_application() {
                "Find out from the application"
            } else {
                "Find out by sampling"
            };
            (format!("{how} (you will see the cost first)"), Some(Effect::Collect(need)))
        };
        let skip = ("I do not know; go on without it".to_owned(), Some(Effect::Act(Action::Right)));
        let mut choices: Vec<_> = collectable.map(collect).into_iter().collect();
        // An Enter too many must neither enter a guess nor look for a process that may be elsewhere.
        let lacks_process = collectable.is_some_and(Need::is_of_the_application)
            && scene.diagnosis.history.processes.is_empty();
        let place = if lacks_process && !step.choices.is_empty() { 0 } else { choices.len() };
        choices.insert(place, skip);
        choices.extend(step.choices.iter().map(answer));
        Some(Question {
            title: "This step needs you".to_owned(),
            text: step.question.clone(),
            choices,
        })
    }
}

impl View for Walkthrough {
    fn title(&self, scene: Scene) -> String {
        let (all, is_past) = self.all_pages(scene);
        let title = scene
            .diagnosis
            .playbook_set
            .get(&self.playbook)
            .map_or(self.playbook.as_str(), |playbook| &playbook.title);
        let past = if is_past { " (as it was; it is not seen now)" } else { "" };
        format!("{title}: {}{past}", pages::place(&all, self.position))
    }

    fn draw(&mut self, scene: Scene, area: Rect, frame: &mut Buffer) {
        let (all, _) = self.all_pages(scene);
        let Some(last) = all.len().checked_sub(1) else {
            return explain_emptiness(
                "This playbook has not run yet.",
                "It runs on the first sample.",
                area,
                frame,
            );
        };
        let position = self.position.min(last);
        let outline_width = if area.width >= WIDE { OUTLINE_WIDTH } else { 0 };
        let [outline, sheet] =
            Layout::horizontal([Constraint::Length(outline_width), Constraint::Fill(1)])
                .areas(area);
        put(pages::outline(&all, position, outline.width.saturating_sub(3)), outline, frame);
        let needs_the_user = matches!(all[position], WalkthroughPage::Step(step) if self.question(step, scene).is_some());
        let page =
            pages::page(all[position], all.get(position + 1).copied(), needs_the_user, sheet.width);
        let mut lines = page.lines;
        if let WalkthroughPage::Fix(fix) = all[position]
            && fix.effect != FixEffect::Harmless
            && !scene.is_live
        {
            let mut warning = Page::new(sheet.width);
            warning.say("This is a replay. The command fits the servers as they were then.", WARY);
            lines.splice(..0, warning.lines);
        }
        self.scroll.draw(lines, sheet, frame);
    }

    fn act(&mut self, action: Action, scene: Scene) -> Option<Effect> {
        let ((current, is_last), (all, _)) = (self.current(scene)?, self.all_pages(scene));
        let position = self.position.min(all.len() - 1);
        match (action, current) {
            // Nobody should go on without having been shown the rest of the page.
            (Action::Open, _) if self.scroll.has_more_below() => self.scroll.act(Action::PageDown),
            (Action::Open, WalkthroughPage::Step(step)) if self.question(step, scene).is_some() => {
                return self.question(step, scene).map(Effect::Ask);
            }
            (Action::Open, WalkthroughPage::Verify(_))
                if verify::is_offered(&self.playbook, scene) =>
            {
                return Some(verify::open(&self.playbook, scene));
            }
            (Action::Open, WalkthroughPage::Nothing(_)) => return Some(Effect::Act(Action::Back)),
            (Action::Open, _) if is_last => return Some(Effect::Act(Action::Export)),
            (Action::Open | Action::Right, _) if !is_last => self.turn_to(position + 1),
            (Action::Left, _) => self.turn_to(position.saturating_sub(1)),
            (Action::First, _) => self.turn_to(0),
            (Action::Last, _) => self.turn_to(
                all.iter().position(|current| !matches!(current, WalkthroughPage::Step(_)))?,
            ),
            (Action::Copy, WalkthroughPage::Fix(fix)) => {
                let text = fix
                    .copy
                    .clone()
                    .or_else(|| fix.text.clone())
                    .unwrap_or_else(|| fix.title.clone());
                return Some(Effect::Copy { what: "the fix", text });
            }
            _ => self.scroll.act(action),
        }
        None
    }

    fn hints(&self, scene: Scene) -> Vec<Hint> {
        let Some((current, is_last)) = self.current(scene) else { return Vec::new() };
        let enter = match current {
            _ if self.scroll.has_more_below() => "more",
            WalkthroughPage::Step(step) if self.question(step, scene).is_some() => "answer",
            WalkthroughPage::Verify(_) if verify::is_offered(&self.playbook, scene) => {
                "verify here"
            }
            WalkthroughPage::Nothing(_) => "done",
            _ if is_last => "export",
            _ => "next",
        };
        let own = match current {
            WalkthroughPage::Fix(_) => Some((Action::Copy, "copy")),
            WalkthroughPage::Verify(_) => Some((Action::FixDeployed, "fix deployed")),
            _ => None,
        };
        [(Action::Open, enter)].into_iter().chain(own).chain([(Action::Right, "turn")]).collect()
    }
}

//! The cures that can be tried on the user's own cluster, and what came of them.

mod trial;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Line;

use crate::app::console::keys::Action;
use crate::app::console::look::{FAINT, PLAIN, SELECTED, WARY};
use crate::app::console::view::{Effect, Hint, Question, Scene, View};
use crate::app::console::widgets::{Cursor, Page, padded, put};
use crate::evidence::verification::Verification;
use crate::experiments::verify::{self, Figures, Halt, Limits, Plan};

pub use trial::TrialPage;

#[derive(Default)]
pub struct Verify {
    cursor: Cursor,
}

/// Whether there is a verification of this playbook to run or to read.
pub fn is_offered(playbook: &str, scene: Scene) -> bool {
    verify::playbooks().any(|known| known == playbook)
        && (scene.is_live || result(playbook, scene).is_some())
}

/// Shows the latest attempt, or asks for a first.
pub fn open(playbook: &str, scene: Scene) -> Effect {
    let was_tried = scene.trial.is_some_and(|trial| trial.plan.playbook() == playbook);
    if was_tried || result(playbook, scene).is_some() {
        return Effect::Open(Box::new(TrialPage::of(playbook)));
    }
    ask_to_run(playbook, scene)
}

/// Every run asks, since each has a load of its own. The cursor starts on no.
fn ask_to_run(playbook: &str, scene: Scene) -> Effect {
    if !scene.is_live {
        return Effect::Say("This is a replay, so nothing can be run.".to_owned());
    }
    if scene.trial.is_some_and(|trial| trial.is_running()) {
        return Effect::Say("One verification is running already.".to_owned());
    }
    let plan = match plan(playbook, scene) {
        Ok(plan) => plan,
        Err(halt) => return Effect::Say(format!("It cannot run: {halt}.")),
    };
    let guard = "It stops by itself if a node's latency, errors or memory get worse.";
    Effect::Ask(Question {
        title: format!("Allow `write`, and verify {playbook}?"),
        text: format!("{}\n{guard}", plan.statement().join("\n")),
        choices: vec![
            ("No".to_owned(), None),
            ("Yes, put this load on the servers".to_owned(), Some(Effect::Verify(Box::new(plan)))),
        ],
    })
}

fn plan(playbook: &str, scene: Scene) -> Result<Plan, Halt> {
    Plan::new(playbook, Figures::diagnosed(playbook, &scene.diagnosis.signals), &Limits::default())
}

fn result<'a>(playbook: &str, scene: Scene<'a>) -> Option<&'a Verification> {
    scene.diagnosis.history.verifications.iter().rfind(|result| result.playbook == playbook)
}

fn describe(playbook: &str, scene: Scene, page: &mut Page) {
    let Ok(plan) = plan(playbook, scene) else { return };
    let [before, after] = plan.patterns();
    let sizes = if Figures::diagnosed(playbook, &scene.diagnosis.signals) == Figures::default() {
        "Defaults. A diagnosis of the application would set them."
    } else {
        "From the diagnosis of your application."
    };
    page.gap().field("Before", &before, PLAIN).field("After", &after, PLAIN);
    page.field("Sizes", sizes, PLAIN).gap();
    for line in plan.statement() {
        match line.split_once(": ") {
            Some((label, text)) if label.len() < 11 => page.field(label, text, PLAIN),
            _ => page.field("", &line, PLAIN),
        };
    }
    page.gap().say("It is a reproduction made by rediag, not your application.", FAINT);
}

impl View for Verify {
    fn title(&self, _: Scene) -> String {
        "Verify: the faulty pattern against its repair, on these servers".to_owned()
    }

    fn draw(&mut self, scene: Scene, area: Rect, frame: &mut Buffer) {
        let findings = scene.diagnosis.findings();
        let rank =
            |playbook: &str| findings.iter().position(|it| it.episode.finding.playbook == playbook);
        let mut playbooks: Vec<_> = verify::playbooks().collect();
        playbooks.sort_by_key(|playbook| rank(playbook).unwrap_or(usize::MAX));
        self.cursor.follow(playbooks.iter().map(ToString::to_string));

        let mut page = Page::new(area.width);
        let leading = findings.first().map(|it| &it.episode.finding).filter(|it| it.is_alarming());
        if let Some(finding) = leading.filter(|it| !playbooks.contains(&it.playbook.as_str())) {
            let id = &finding.playbook;
            let advice = "Apply its fix, press d, and see whether it ends.";
            page.say(&format!("None of these verifies {id}. {advice}"), WARY).gap();
        }
        for (index, playbook) in playbooks.into_iter().enumerate() {
            let trial = scene.trial.filter(|trial| trial.plan.playbook() == playbook);
            let state = match (trial, result(playbook, scene)) {
                (Some(trial), _) if trial.is_running() => "running".to_owned(),
                (Some(trial), _) if trial.halt.is_some() => "no verdict".to_owned(),
                (_, Some(result)) => result.verdict.words().to_owned(),
                _ => "not run".to_owned(),
            };
            let found = if rank(playbook).is_some() { "found here" } else { "" };
            let (mark, style) =
                if index == self.cursor.position() { (">", SELECTED) } else { (" ", PLAIN) };
            let row = format!("{mark} {playbook:<18}{found:<13}{state}");
            page.lines.push(Line::styled(padded(&row, area.width.into()), style));
        }
        self.cursor.key().into_iter().for_each(|playbook| describe(playbook, scene, &mut page));
        put(page.lines, area, frame);
    }

    fn act(&mut self, action: Action, scene: Scene) -> Option<Effect> {
        self.cursor.act(action);
        self.cursor.key().filter(|_| action == Action::Open).map(|playbook| open(playbook, scene))
    }

    fn hints(&self, scene: Scene) -> Vec<Hint> {
        let opens_a_page = |playbook| matches!(open(playbook, scene), Effect::Open(_));
        let enter = if self.cursor.key().is_some_and(opens_a_page) {
            "show"
        } else {
            "run (it asks first)"
        };
        vec![(Action::Open, enter), (Action::Down, "choose")]
    }
}

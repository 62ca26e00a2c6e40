//! One verification: graphs while it runs, and then its result.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::{ask_to_run, result};
use crate::app::console::keys::Action;
use crate::app::console::look::{ACCENT, BAD, FAINT, GOOD, PLAIN, STRONG, WARY};
use crate::app::console::view::{Effect, Hint, Scene, View};
use crate::app::console::widgets::{Page, Scroll, graph, padded};
use crate::app::session::Trial;
use crate::base::text::{counted, duration, number};
use crate::evidence::verification::{Verdict, Verification};
use crate::experiments::verify::RoundReport;
use crate::report::verification;

/// The columns beside a graph: the side's name, and its latest figure.
const MARGINS: usize = 11 + 11;

/// A figure of each round, and how to write it.
struct Measure {
    title: &'static str,
    of: fn(&RoundReport) -> Option<f64>,
    show: fn(f64) -> String,
}

const MEASURES: [Measure; 3] = [
    Measure {
        title: "Median latency, by round",
        of: |round| round.p50_ms,
        show: |ms| duration(ms / 1e3),
    },
    Measure { title: "Calls a second", of: |round| Some(round.per_second), show: number },
    Measure { title: "Stuck callers", of: |round| Some(round.stuck as f64), show: number },
];

pub struct TrialPage {
    playbook: String,
    scroll: Scroll,
}

impl TrialPage {
    pub fn of(playbook: &str) -> Self {
        Self { playbook: playbook.to_owned(), scroll: Scroll::default() }
    }

    fn trial<'a>(&self, scene: Scene<'a>) -> Option<&'a Trial> {
        scene.trial.filter(|trial| trial.plan.playbook() == self.playbook)
    }

    fn is_running(&self, scene: Scene) -> bool {
        self.trial(scene).is_some_and(Trial::is_running)
    }
}

impl View for TrialPage {
    fn title(&self, _: Scene) -> String {
        format!("Verifying {}", self.playbook)
    }

    fn draw(&mut self, scene: Scene, area: Rect, frame: &mut Buffer) {
        let mut page = Page::new(area.width);
        match (self.trial(scene), result(&self.playbook, scene)) {
            (Some(trial), _) if trial.is_running() => {
                let [before, after] = trial.plan.patterns();
                page.field("Before", &before, PLAIN).field("After", &after, PLAIN);
                draw_graphs(trial, area.width, &mut page);
            }
            (Some(trial @ Trial { halt: Some(halt), .. }), _) => {
                page.say("NO VERDICT", WARY).text(&format!("Verification {halt}."));
                draw_graphs(trial, area.width, &mut page);
            }
            (trial, Some(result)) => {
                draw_result(result, area.width, &mut page);
                if let Some(trial) = trial {
                    draw_graphs(trial, area.width, &mut page);
                }
            }
            _ => _ = page.gap().text("There was no result yet at the moment that is shown."),
        }
        self.scroll.draw(page.lines, area, frame);
    }

    fn act(&mut self, action: Action, scene: Scene) -> Option<Effect> {
        match action {
            Action::Refresh => return Some(ask_to_run(&self.playbook, scene)),
            Action::Open if self.is_running(scene) => {}
            Action::Open if self.scroll.has_more_below() => self.scroll.act(Action::PageDown),
            Action::Open => return Some(Effect::Act(Action::Export)),
            _ => self.scroll.act(action),
        }
        None
    }

    fn hints(&self, scene: Scene) -> Vec<Hint> {
        if self.is_running(scene) {
            return Vec::new();
        }
        let enter = if self.scroll.has_more_below() { "more" } else { "export" };
        let again = scene.is_live.then_some((Action::Refresh, "run again"));
        [(Action::Open, enter)].into_iter().chain(again).collect()
    }
}

fn draw_result(result: &Verification, width: u16, page: &mut Page) {
    let verdict = match result.verdict {
        Verdict::Fixed => GOOD.bold(),
        Verdict::NoChange => WARY,
        Verdict::Worse => BAD,
    };
    let styles = [verdict].into_iter().chain(std::iter::repeat(PLAIN));
    let lines = verification::lines(result, width.clamp(20, 120).into()).into_iter().zip(styles);
    page.lines.extend(lines.map(|(line, style)| Line::styled(line, style)));
}

/// Both sides share a scale, so that their heights can be compared.
fn draw_graphs(trial: &Trial, width: u16, page: &mut Page) {
    if trial.rounds.iter().all(Vec::is_empty) {
        return;
    }
    let room = usize::from(width).saturating_sub(MARGINS).max(1);
    for measure in &MEASURES {
        let series = trial.rounds.each_ref().map(|rounds| {
            rounds[rounds.len().saturating_sub(room)..].iter().map(measure.of).collect::<Vec<_>>()
        });
        let top = graph::highest(&series.concat());
        page.gap().say(measure.title, STRONG);
        for (side, points) in ["before", "after"].into_iter().zip(&series) {
            let latest = points.last().copied().flatten().map_or("-".to_owned(), measure.show);
            page.lines.push(Line::from(vec![
                Span::styled(padded(&format!("  {side}"), 11), FAINT),
                Span::raw(format!("{latest:>9}  ")),
                Span::styled(graph::sparkline(points, top), ACCENT),
            ]));
        }
    }
    let errors = |rounds: &Vec<RoundReport>| rounds.iter().map(|round| round.errors as usize).sum();
    let [before, after] = trial.rounds.each_ref().map(errors);
    page.gap().text(&format!("{} before, {after} after.", counted(before, "error")));
}

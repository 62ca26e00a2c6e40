//! The text of each page of a walkthrough.

use ratatui::style::Style;
use ratatui::text::{Line, Span};

use crate::analysis::playbook::outcome::{Answer, Finding, Fix, Side, StepResult, Walk};
use crate::app::console::look::{self, ACCENT, FAINT, GOOD, PLAIN, STRONG, WARY};
use crate::app::console::widgets::Page;
use crate::base::text;

#[derive(Clone, Copy)]
pub enum WalkthroughPage<'a> {
    Step(&'a StepResult),
    Conclusion(&'a Finding),
    Fix(&'a Fix),
    Verify(&'a str),
    /// The walk ended with no finding.
    Nothing(&'a Walk),
}

impl WalkthroughPage<'_> {
    fn headline(self) -> String {
        match self {
            Self::Step(step) => step.question.clone(),
            Self::Conclusion(_) | Self::Nothing(_) => "The conclusion".to_owned(),
            Self::Fix(fix) => format!("Fix: {}", fix.title),
            Self::Verify(_) => "Check that it worked".to_owned(),
        }
    }
}

/// `step 2 of 5`, `fix 1 of 3`.
pub fn place(pages: &[WalkthroughPage], position: usize) -> String {
    let position = position.min(pages.len().saturating_sub(1));
    let Some(current) = pages.get(position) else { return "waiting".to_owned() };
    let alike = |pages: &[WalkthroughPage]| {
        pages
            .iter()
            .filter(|other| std::mem::discriminant(*other) == std::mem::discriminant(current))
            .count()
    };
    match current {
        WalkthroughPage::Step(_) => {
            format!("step {} of {}", alike(&pages[..=position]), alike(pages))
        }
        WalkthroughPage::Fix(_) => {
            format!("fix {} of {}", alike(&pages[..=position]), alike(pages))
        }
        WalkthroughPage::Conclusion(_) | WalkthroughPage::Nothing(_) => "conclusion".to_owned(),
        WalkthroughPage::Verify(_) => "verify".to_owned(),
    }
}

pub fn outline(pages: &[WalkthroughPage], position: usize, width: u16) -> Vec<Line<'static>> {
    let mut page = Page::new(width);
    page.gap();
    for (index, current) in pages.iter().enumerate() {
        let answer = match current {
            WalkthroughPage::Step(step) if step.answer == Answer::CannotTell => "?".to_owned(),
            WalkthroughPage::Step(step) if !step.is_open_question() => step.answer.to_string(),
            _ => String::new(),
        };
        let (mark, style) = if index == position { (">", STRONG) } else { (" ", FAINT) };
        page.hanging(
            vec![Span::styled(format!("{mark} {answer:<4}"), style)],
            &current.headline(),
            style,
        );
    }
    page.lines
}

pub fn page(
    current: WalkthroughPage,
    next: Option<WalkthroughPage>,
    needs_the_user: bool,
    width: u16,
) -> Page {
    let mut page = Page::new(width);
    match current {
        WalkthroughPage::Step(step) => describe_step(step, &mut page),
        WalkthroughPage::Conclusion(finding) => describe_finding(finding, &mut page),
        WalkthroughPage::Fix(fix) => describe_fix(fix, &mut page),
        WalkthroughPage::Verify(how) => {
            let on_the_application = "Once the fix is out, press d and keep watching. The report then compares the \
                                      application before and after.";
            page.gap()
                .say(&current.headline(), STRONG)
                .gap()
                .text(how)
                .gap()
                .text(on_the_application);
        }
        WalkthroughPage::Nothing(walk) => describe_nothing(walk, &mut page),
    }
    match next {
        _ if needs_the_user => page.gap().field(
            "Next",
            "Press Enter to answer this, or to collect the evidence.",
            ACCENT,
        ),
        Some(next) => page.gap().field("Next", &next.headline(), ACCENT),
        None if matches!(current, WalkthroughPage::Nothing(_)) => &mut page,
        None => page.gap().field("Next", "Export the report.", ACCENT),
    };
    page
}

fn describe_step(step: &StepResult, page: &mut Page) {
    page.gap().say(&step.question, STRONG).gap();
    for line in &step.evidence {
        page.field(&line.basis.to_string(), &line.text, PLAIN);
    }
    let style: Style = if step.answer == Answer::CannotTell { WARY } else { STRONG };
    let because =
        step.obstacle.as_ref().map(|obstacle| format!(": {obstacle}")).unwrap_or_default();
    let partly = step
        .nodes_covered
        .map(|nodes| format!(" (going by {})", text::counted(nodes, "node")))
        .unwrap_or_default();
    page.gap();
    if step.answer == Answer::CannotTell || !step.is_open_question() {
        let answer = step.answer.to_string().to_uppercase();
        page.field("Answer", &format!("{answer}{because}{partly}"), style);
    }
    if let Some(means) = &step.means {
        page.field("Means", means, PLAIN);
    }
}

fn describe_finding(finding: &Finding, page: &mut Page) {
    let place = match finding.side {
        Side::Client => "The fault is in the application",
        Side::Server => "The fault is in the server",
        Side::Path => "The fault is between the application and the server",
        Side::Unknown => "Where the fault lies is not yet known",
    };
    let severity = finding.severity.to_string();
    let weight = format!("{}, {}. {place}.", severity.to_uppercase(), finding.certainty);
    page.say(&finding.summary, STRONG).say(&weight, look::of_severity(finding.severity)).gap();
    let nodes = (!finding.nodes.is_empty()).then(|| text::listed(&finding.nodes, 4));
    if let Some(nodes) = nodes {
        page.wide_field("Nodes", &nodes, PLAIN);
    }
    for (label, text) in finding.story() {
        page.wide_field(label, text, PLAIN);
    }
    if let Some(data_loss) = &finding.data_loss {
        page.wide_field("Was data lost?", data_loss, PLAIN);
    }
    if let Some(avoid) = &finding.avoid {
        page.wide_field("Avoid", avoid, WARY);
    }
}

fn describe_fix(fix: &Fix, page: &mut Page) {
    page.gap().say(&fix.title, STRONG);
    if let Some(text) = &fix.text {
        page.text(text);
    }
    if let Some(copy) = &fix.copy {
        page.gap().code(copy);
    }
    page.gap().field("Risk", &fix.risk, PLAIN);
    if fix.undo_is_a_command() {
        page.field("Undo", "Put back what was read:", PLAIN).code(&fix.undo);
    } else {
        page.field("Undo", &fix.undo, PLAIN);
    }
}

fn describe_nothing(walk: &Walk, page: &mut Page) {
    if walk.is_ruled_out() {
        page.gap().say("Ruled out.", GOOD.bold()).gap();
        if let Some(means) = walk.steps.last().and_then(|step| step.means.as_ref()) {
            page.text(means);
        }
        return;
    }
    page.gap().say("Not checked: this is not the same as healthy.", WARY).gap();
    for reason in walk.reasons_for_doubt() {
        page.hanging(vec![Span::raw("- ")], &reason, PLAIN);
    }
}

//! The deployment's vital signs in a line, for the first screen.

use itertools::Itertools;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::figures::{ODD, arrow, in_brief, whole_percent};
use crate::analysis::vitals::{self, NodeVitals, Trend, Vital};
use crate::app::console::look::{FAINT, PLAIN, WARY};
use crate::app::console::view::Scene;
use crate::app::console::widgets::{Page, clipped};
use crate::base::text;

const GAP: &str = "  ";

/// Counts are added up, and of the other figures the worst node's is given. A second line names
/// the nodes that are odd or are being spared, if there are any.
pub fn lines(scene: Scene, width: u16) -> Vec<Line<'static>> {
    let all = vitals::of(&scene.diagnosis.history);
    let mut parts = Vital::ALL.into_iter().filter_map(|vital| part(vital, &all)).collect_vec();
    // Signs of trouble stay, and everyday figures give way from the right.
    while parts.iter().map(|(text, _)| text.width() + GAP.len()).sum::<usize>()
        > usize::from(width) + GAP.len()
    {
        let last = parts.iter().rposition(|(_, is_trouble)| !is_trouble);
        parts.remove(last.unwrap_or(parts.len() - 1));
    }
    let spans = parts.into_iter().flat_map(|(text, is_trouble)| {
        [Span::styled(text, if is_trouble { WARY } else { PLAIN }), Span::raw(GAP)]
    });
    let figures = Some(spans.collect::<Line>()).filter(|line| line.width() > 0);
    let odd = odd_nodes(scene, &all).map(|text| Line::styled(clipped(&text, width.into()), WARY));
    let mut page = Page::new(width);
    page.lines.extend(figures.into_iter().chain(odd));
    if let Some(spared) = spared_nodes(scene, &all) {
        page.say(&spared, FAINT);
    }
    page.lines
}

pub fn spared_nodes(scene: Scene, all: &[NodeVitals]) -> Option<String> {
    let spared = all.iter().filter_map(|it| Some((it.address, it.node.short_of?))).collect_vec();
    let lacking =
        spared.iter().map(|(_, shortage)| shortage.to_string()).sorted().dedup().join(" or ");
    Some(match spared[..] {
        [] => return None,
        [_] if all.len() == 1 => {
            format!("The node is short of {lacking}, so rediag asks it less often.")
        }
        [(address, _)] => {
            format!("{} is short of {lacking}, so rediag asks it less often.", scene.short(address))
        }
        _ => format!(
            "{} nodes are short of {lacking}, so rediag asks them less often.",
            spared.len()
        ),
    })
}

fn odd_nodes(scene: Scene, all: &[NodeVitals]) -> Option<String> {
    let odd = all.iter().filter(|it| it.odd().next().is_some()).collect_vec();
    let oddest = odd.iter().rev().max_by_key(|it| it.odd().count())?;
    let figures = oddest.odd().map(|vital| vital.to_string()).collect_vec();
    let others = match odd.len() - 1 {
        0 => String::new(),
        others => format!(" ({} too)", text::counted(others, "other")),
    };
    Some(format!(
        "{ODD} {} is unlike its peers in {}{others}",
        scene.short(oddest.address),
        text::listed(&figures, 2)
    ))
}

/// The text, and whether it is a sign of trouble. None for what is unknown, or rightly zero.
fn part(vital: Vital, all: &[NodeVitals]) -> Option<(String, bool)> {
    if vital == Vital::Lag && all.iter().any(NodeVitals::is_link_down) {
        return Some(("replica link down".to_owned(), true));
    }
    let known = || all.iter().filter_map(|it| Some((it, it.value(vital)?)));
    let weight = |(node, value): &(&NodeVitals, f64)| match vital {
        Vital::HitRatio => -value,
        Vital::Memory => node.memory_share().map_or(value * f64::EPSILON, |share| share + 1.0),
        _ => *value,
    };
    let (worst, value) = known().max_by(|left, right| weight(left).total_cmp(&weight(right)))?;
    let sum: f64 = known().map(|(_, value)| value).sum();
    let (most, total) = (in_brief(vital, value), in_brief(vital, sum));
    let trend = worst.get(vital).trend;
    let (text, is_trouble) = match vital {
        Vital::Memory => {
            (format!("memory {}", worst.memory_share().map_or(most, whole_percent)), false)
        }
        Vital::Clients => (format!("clients {total}"), false),
        Vital::Commands => (format!("cmds {total}/s"), false),
        Vital::Cpu => (format!("CPU {most}"), false),
        Vital::HitRatio => (format!("hits {most}"), false),
        Vital::RoundTrip => (format!("round trip {most}"), false),
        // Workers that wait for jobs are blocked, and a cache evicts: only a rise is news.
        Vital::Blocked if sum > 0.0 => (format!("blocked {total}"), trend == Some(Trend::Rising)),
        Vital::Evictions if sum > 0.0 => {
            (format!("evicts {total}/s"), trend == Some(Trend::Rising))
        }
        Vital::Lag if value >= vital.tolerance_among_peers().least => (format!("lag {most}"), true),
        _ => return None,
    };
    Some((text + arrow(trend).trim(), is_trouble))
}

//! Charts in SVG. Widths are in percent and letters in pixels, so they stay legible on a phone.

use itertools::Itertools;

use super::xml;
use crate::analysis::history::timeline::EventKind;
use crate::analysis::signals::ratio;
use crate::base::clock::Timestamp;
use crate::base::text::{compact, number};
use crate::report::document::MOST_POOLS;
use crate::report::model::comparison::Measure;
use crate::report::model::series::Series;
use crate::report::model::waits::{Shown, Waits};
use crate::report::model::{Event, Occurrence, Utc};

const PLOT_TOP: f64 = 32.0;
const PLOT_HEIGHT: f64 = 170.0;
/// So that lines differ in print too, and one that lies on another can be seen.
const DASHES: [&str; 7] = ["none", "7 5", "1 4", "10 4 1 4", "3 4", "14 5", "1 7"];
/// In percent of the width.
const NARROWEST_BAND: f64 = 0.4;
const MOST_MARKS: usize = 12;
const LONGEST_LABEL: usize = 26;

pub fn lines(
    times: &[Utc],
    series: &[Series],
    events: &[Event],
    occurrences: &[Occurrence],
) -> String {
    let [first, .., last] = *times else { return String::new() };
    let across =
        |at: Utc| 100.0 * ratio(at.0.seconds_since(first.0), last.0.seconds_since(first.0));
    let top = round_up(series.iter().filter_map(Series::peak).fold(1.0, f64::max));
    let bottom = PLOT_TOP + PLOT_HEIGHT;
    let mut parts = Vec::new();
    for occurrence in occurrences.iter().filter(|it| it.to >= first && it.from <= last) {
        let (left, right) = (across(occurrence.from).max(0.0), across(occurrence.to).min(100.0));
        parts.push(format!(
            r#"<rect class="occurrence" x="{left:.2}%" y="{PLOT_TOP}" width="{:.2}%" height="{PLOT_HEIGHT}"/>"#,
            (right - left).max(NARROWEST_BAND)
        ));
    }
    let has_bands = !parts.is_empty();
    for share in [0.0, 0.5, 1.0] {
        let y = bottom - share * PLOT_HEIGHT;
        parts.push(format!(r#"<line class="rule" x2="100%" y1="{y}" y2="{y}"/>"#));
        parts.push(label(0.0, y - 4.0, "start", "soft", &compact(top * share)));
    }
    let is_mark = |it: &&Event| matches!(it.kind, EventKind::Note | EventKind::FixDeployed);
    let marks = events.iter().filter(is_mark).filter(|it| (first..=last).contains(&it.at));
    for event in marks.sorted_by_key(|it| it.kind != EventKind::FixDeployed).take(MOST_MARKS) {
        let (x, title) = (across(event.at), xml(&event.text));
        parts.push(format!(
            r#"<line class="event" x1="{x:.1}%" x2="{x:.1}%" y1="16" y2="{bottom}"><title>{title}</title></line>"#
        ));
        let anchor = if x > 50.0 { "end" } else { "start" };
        let is_fix = event.kind == EventKind::FixDeployed;
        parts.push(label(x, 12.0, anchor, "", if is_fix { "fix deployed" } else { "note" }));
    }
    let path = |(position, series): (usize, &Series)| {
        let points = times.iter().zip(&series.values);
        let points = points.map(|(&at, value)| Some((across(at), 100.0 - 100.0 * (*value)? / top)));
        format!(r#"<path {} d="{}"/>"#, stroke(position), outline(points))
    };
    parts.push(format!(
        r#"<svg y="{PLOT_TOP}" height="{PLOT_HEIGHT}" viewBox="0 0 100 100" preserveAspectRatio="none">{}</svg>"#,
        series.iter().enumerate().map(path).join("")
    ));
    let middle = Utc(Timestamp(first.0.0.midpoint(last.0.0)));
    for (at, anchor) in [(first, "start"), (middle, "middle"), (last, "end")] {
        parts.push(label(across(at), bottom + 16.0, anchor, "soft", &at.0.time_of_day()));
    }
    drawing("A chart over time", bottom + 22.0, &parts) + &legend(series, has_bands)
}

pub fn occupancy(waits: &Waits) -> String {
    const ROW: f64 = 34.0;
    let mut pools = waits.boxes();
    pools.rotate_right(waits.resources.len());
    pools.truncate(MOST_POOLS);
    let size = |pool: &Shown| pool.size as f64;
    let longest = pools.iter().map(|pool| size(pool) + pool.waiters as f64).fold(0.0, f64::max);
    let percent = |count: f64| 100.0 * ratio(count, longest);
    let mut parts = Vec::new();
    for (position, pool) in pools.iter().enumerate() {
        let (top, size) = (position as f64 * ROW + 17.0, percent(size(pool)));
        parts.push(label(0.0, top - 5.0, "start", "", &shortened(&pool.name)));
        parts.push(label(100.0, top - 5.0, "end", "soft", &pool.occupancy));
        parts.push(format!(r#"<rect class="track" y="{top}" width="{size:.1}%" height="9"/>"#));
        parts.push(bar(top, percent(pool.in_use as f64), "s0"));
        parts.push(format!(
            r#"<rect x="{size:.1}%" y="{}" width="{:.1}%" height="3" fill="var(--s1)"/>"#,
            top + 3.0,
            percent(pool.waiters as f64)
        ));
    }
    drawing("Pool occupancy", pools.len() as f64 * ROW, &parts)
}

pub fn before_and_after(measures: &[Measure]) -> String {
    const ROW: f64 = 54.0;
    const LONGEST_BAR: f64 = 68.0;
    let mut parts = Vec::new();
    for (position, measure) in measures.iter().enumerate() {
        let y = position as f64 * ROW;
        let most = measure.before.into_iter().chain(measure.after).fold(0.0, f64::max);
        parts.push(label(0.0, y + 12.0, "start", "", &measure.name));
        let sides = [("before", measure.before, "s6", 18.0), ("after", measure.after, "s0", 32.0)];
        for (side, value, colour, offset) in sides {
            let length = LONGEST_BAR * ratio(value.unwrap_or(0.0), most);
            let text = format!("{} {side}", value.map_or("not known".to_owned(), number));
            parts.push(bar(y + offset, length.max(0.3), colour));
            parts.push(label(length + 1.5, y + offset + 9.0, "start", "soft", &text));
        }
    }
    drawing("Before and after", measures.len() as f64 * ROW, &parts)
}

/// A long name keeps both its ends, since host names differ at the start and ports at the end.
pub fn shortened(name: &str) -> String {
    let characters = name.chars().collect_vec();
    if characters.len() <= LONGEST_LABEL {
        return name.to_owned();
    }
    let (start, end) = (&characters[..LONGEST_LABEL - 8], &characters[characters.len() - 7..]);
    start.iter().chain(&['…']).chain(end).collect()
}

/// A missing point breaks the line.
fn outline(points: impl Iterator<Item = Option<(f64, f64)>>) -> String {
    let mut is_drawing = false;
    let step = |point: Option<(f64, f64)>| {
        let was_drawing = std::mem::replace(&mut is_drawing, point.is_some());
        let (x, y) = point?;
        Some(if was_drawing { format!("L{x:.2} {y:.1}") } else { format!("M{x:.2} {y:.1}h0") })
    };
    points.filter_map(step).collect()
}

fn legend(series: &[Series], has_bands: bool) -> String {
    let entry = |(position, series): (usize, &Series)| {
        let sample =
            format!(r#"<svg width="28" height="8"><path {} d="M0 4h26"/></svg>"#, stroke(position));
        format!("<span>{sample} {}</span>", xml(&series.name))
    };
    let band = r#"<span><svg width="14" height="10"><rect class="occurrence" width="14" height="10"/></svg> the incident</span>"#;
    let entries = series.iter().enumerate().map(entry).chain(has_bands.then(|| band.to_owned()));
    format!(r#"<div class="legend">{}</div>"#, entries.format(""))
}

fn stroke(position: usize) -> String {
    let style = position % DASHES.len();
    format!(r#"class="series" stroke="var(--s{style})" stroke-dasharray="{}""#, DASHES[style])
}

fn bar(y: f64, percent: f64, colour: &str) -> String {
    format!(r#"<rect y="{y}" width="{percent:.1}%" height="9" fill="var(--{colour})"/>"#)
}

fn label(percent: f64, y: f64, anchor: &str, class: &str, text: &str) -> String {
    format!(
        r#"<text class="{class}" x="{percent:.1}%" y="{y}" text-anchor="{anchor}">{}</text>"#,
        xml(text)
    )
}

fn drawing(name: &str, height: f64, parts: &[String]) -> String {
    format!(
        r#"<svg role="img" aria-label="{name}" width="100%" height="{height}">{}</svg>"#,
        parts.join("\n")
    )
}

/// To a figure whose half is round too.
fn round_up(value: f64) -> f64 {
    let unit = 10_f64.powf(value.log10().floor());
    let steps = [1.0, 1.2, 1.6, 2.0, 3.0, 4.0, 6.0, 8.0].into_iter().map(|step| step * unit);
    steps.into_iter().find(|&step| step >= value).unwrap_or(10.0 * unit)
}

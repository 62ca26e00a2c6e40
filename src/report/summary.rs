//! The five lines that open a report: what, where, since when, how sure, and what to do now.

use itertools::Itertools;

use super::model::comparison::Verdict;
use super::model::{Report, ReportedFinding};
use crate::analysis::diagnosis::Status;
use crate::analysis::playbook::outcome::{Certainty, Side};
use crate::base::text::{counted, duration, listed};
use crate::runtime::stack::Language;

const LABELS: [&str; 5] = ["What", "Where", "When", "How sure", "Do now"];

pub fn labelled(report: &Report) -> Vec<(String, String)> {
    let lines = match report.leading() {
        Some(lead) => [
            what(report, lead),
            place(report, lead),
            when(report, lead),
            how_sure(lead),
            advice(report, lead),
        ],
        None => all_quiet(report),
    };
    LABELS.map(String::from).into_iter().zip(lines).collect()
}

pub fn when(report: &Report, reported: &ReportedFinding) -> String {
    let (first, last) = (reported.first_seen, report.about.short(reported.last_seen));
    if report.about.target.is_none() || !reported.finding.moments.is_empty() {
        let guess = time_guess(report);
        return match reported.last_seen.0.seconds_since(first.0) < 1.0 {
            true => format!("As of {first}, by the files.{guess}"),
            false => format!("From {first} to {}, by the files.{guess}", reported.last_seen),
        };
    }
    let length = duration(reported.last_seen.0.seconds_since(first.0).round().max(1.0));
    let start = match reported.was_seen_to_begin {
        true => format!("Began {first}"),
        false => format!("Since {first} or earlier"),
    };
    if let Some(latest) = reported.occurrences.last() {
        let (from, to) = (report.about.short(latest.from), report.about.short(latest.to));
        let is_past = reported.is_in_stalls && reported.finding.occurs_in_stalls
            || reported.status == Status::Ended;
        match (&reported.recurrence, is_past) {
            (Some(_), true) => {
                let end = report.about.short(report.about.to);
                return format!(
                    "{start}; the last time was {from} to {to}. The evidence ends at {end}."
                );
            }
            (Some(_), false) if reported.status == Status::Ongoing => {
                return format!("{start}; back since {from}, and still going at {last}.");
            }
            (None, true) if reported.is_in_stalls => {
                return format!("{start}; one stall, which ended at {to}.");
            }
            _ => {}
        }
    }
    match reported.status {
        Status::Ongoing => match &reported.eased {
            Some(eased) => {
                let worst = report.about.short(eased.last_at_its_worst);
                format!(
                    "{start}; at its worst until {worst}, and still a {} at {last}.",
                    eased.severity
                )
            }
            None => format!("{start}; still going at {last}."),
        },
        Status::Ended if report.comparison.is_some() => format!("{start}; last seen at {last}."),
        Status::Ended => format!("{start}; ended at {last}, after {length}."),
        Status::OutOfSight => format!("{start}; could not be checked after {last}."),
    }
}

/// ` Guessed: app.log has no time zone, so UTC is assumed.`, or nothing.
fn time_guess(report: &Report) -> String {
    let mut guesses =
        report.files.iter().filter_map(|it| Some((&it.name, it.time_guess.as_ref()?)));
    let Some((path, guess)) = guesses.next() else { return String::new() };
    let name = path.rsplit('/').next().unwrap_or(path);
    match guesses.count() {
        0 => format!(" Guessed: {name} {guess}."),
        others => format!(" Guessed, for {}: {name} {guess}.", counted(others + 1, "file")),
    }
}

pub fn side(side: Side) -> &'static str {
    match side {
        Side::Client => "In the client",
        Side::Server => "In the server",
        Side::Path => "Between client and server",
        Side::Unknown => "Client or server, not yet known",
    }
}

fn what(report: &Report, lead: &ReportedFinding) -> String {
    let over = match (lead.status, &lead.eased) {
        (Status::Ended, _) if lead.recurrence.is_some() => ", on and off",
        (Status::Ended, _) => ", now over",
        (_, Some(_)) => " at its worst, now milder",
        _ => "",
    };
    let others = report.findings.iter().filter(|it| it.is_alarming() && it.symptom_of.is_none());
    let others = others.map(|it| &it.finding.playbook).filter(|&id| *id != lead.finding.playbook);
    let also = match others.unique().collect_vec() {
        none if none.is_empty() => String::new(),
        others => format!(" Also: {}.", listed(&others, 3)),
    };
    let is_graver_symptom = |it: &&ReportedFinding| {
        it.symptom_of.as_ref() == Some(&lead.finding.playbook)
            && it.finding.severity > lead.finding.severity
    };
    let symptom = report.findings.iter().find(is_graver_symptom);
    let sentence = |it: &ReportedFinding| it.finding.summary.trim_end_matches('.').to_owned();
    let result = symptom.map(|it| format!(" The result: {}.", sentence(it))).unwrap_or_default();
    let severity = symptom.unwrap_or(lead).finding.severity.to_string().to_uppercase();
    let unread = unread(report).map(|it| format!(" Not checked: {it}.")).unwrap_or_default();
    let company = lead.recurrence.as_ref().and_then(|it| it.company());
    let company = company.map(|it| format!(" {it}.")).unwrap_or_default();
    format!("{severity}{over}: {}.{company}{result}{also}{unread}", sentence(lead))
}

fn place(report: &Report, lead: &ReportedFinding) -> String {
    let side = side(lead.finding.side);
    let is_among_others = report.processes.len() > 1 || !report.hosts.is_empty();
    let instances = (is_among_others && !lead.sources.is_empty())
        .then(|| format!(" ({})", listed(&lead.sources, 3)));
    let side = format!("{side}{}", instances.unwrap_or_default());
    match &lead.finding.nodes[..] {
        [] => format!("{side}; seen in {}.", lead.application.clone().unwrap_or(sources(report))),
        nodes => format!("{side}; it affects {}.", listed(nodes, 2)),
    }
}

fn how_sure(lead: &ReportedFinding) -> String {
    let meaning = match lead.finding.certainty {
        Certainty::Proved => "Proved: the evidence shows the cause itself",
        Certainty::Likely => "Likely: the evidence fits, but is not proof",
        Certainty::Suspected => "Suspected: there are signs, and other causes fit them too",
    };
    format!("{meaning} ({}).", lead.finding.playbook)
}

fn advice(report: &Report, lead: &ReportedFinding) -> String {
    let fixes = match (lead.finding.first_step(), lead.finding.fixes.len()) {
        (None, _) => next_step(report).unwrap_or_else(|| "Read the report's evidence.".to_owned()),
        (Some(only), 1) => format!("{only}."),
        (Some(first), all) => format!("{first}. The report has {}.", counted(all - 1, "other fix")),
    };
    match &report.comparison {
        Some(it) if it.verdict == Verdict::Fixed => format!("Keep watching. {}", it.sentence()),
        Some(it) if it.verdict == Verdict::Unproved => format!("Measure again. {}", it.sentence()),
        Some(it) => format!("{} {fixes}", it.sentence()),
        None if lead.status == Status::Ended && lead.recurrence.is_none() => {
            format!("It is over. If it comes back: {fixes}")
        }
        None => fixes,
    }
}

fn all_quiet(report: &Report) -> [String; 5] {
    let about = &report.about;
    let when = match about.target {
        Some(_) => format!("{} to {}.", about.from, about.short(about.to)),
        None => format!("As of {}.{}", about.to, time_guess(report)),
    };
    let unchecked = report.not_checked.iter().map(|it| &it.playbook).filter(|&id| id != "*");
    let (ruled_out, unchecked) = (report.ruled_out.len(), unchecked.unique().count());
    if let Some(run) = report.verifications.last().filter(|_| ruled_out + unchecked == 0) {
        return [
            format!("{}: {}", run.verdict.words().to_uppercase(), run.summary),
            format!("In a reproduction of {} on the cluster.", run.playbook),
            when,
            "Measured, with rediag's own load and not the application's.".to_owned(),
            "If the repair helps, deploy it and compare the application itself.".to_owned(),
        ];
    }
    [
        what_was_not_found(report),
        match sources(report) {
            none if none.is_empty() => "Nothing could be looked at.".to_owned(),
            sources => format!("Looked at {sources}."),
        },
        when,
        format!("{} ruled out; {unchecked} not checked.", counted(ruled_out, "cause")),
        next_step(report).unwrap_or_else(|| match about.target {
            Some(_) => "If the trouble comes and goes, leave `rediag record` running.".to_owned(),
            None => "Files show little; if it happens again, run `rediag check` then.".to_owned(),
        }),
    ]
}

fn what_was_not_found(report: &Report) -> String {
    if let Some(unread) = unread(report) {
        return format!("NOT CHECKED, so this is no all-clear: {unread}.");
    }
    let limits = match &report.limits_of_sight[..] {
        [] => String::new(),
        limits => format!(" ({})", limits.join("; ")),
    };
    let notes = match report.findings.len() {
        0 => String::new(),
        notes => format!("; {} below", counted(notes, "note")),
    };
    if report.ruled_out.is_empty() {
        format!("Nothing was found, but nothing could be ruled out either{limits}{notes}.")
    } else if notes.is_empty() {
        format!("Nothing wrong was found{limits}.")
    } else {
        format!("Nothing urgent was found{limits}{notes}.")
    }
}

/// `pid 4242 could not be read: it belongs to another user; run rediag as that user`
fn unread(report: &Report) -> Option<String> {
    let reason = report.unread.first()?.reason.trim_end_matches('.');
    let sources = listed(&report.unread.iter().map(|it| &it.source).collect_vec(), 2);
    let of_first = if report.unread.len() > 1 { ". The first" } else { "" };
    Some(format!("{sources} could not be read{of_first}: {reason}"))
}

/// The step that is most likely to find something: first whatever hides the application, since
/// the servers are where a fault is easiest to see, and then the consents.
fn next_step(report: &Report) -> Option<String> {
    if let Some(unread) = report.unread.first() {
        return Some(format!("Mend what kept {} from being read, and run again.", unread.source));
    }
    let is_watched = report.about.target.is_some();
    if is_watched && report.processes.is_empty() {
        return Some("If users still suffer, add --pid PID to see the application.".to_owned());
    }
    let without_pools = report.processes.iter().filter(|it| is_watched && it.pools.is_empty());
    if without_pools.clone().any(|process| process.runtime.is_none()) {
        let step = "If users still suffer, give the application's log to `rediag report`.";
        return Some(step.to_owned());
    }
    let mut wanted = report.consents.iter().map(|wanted| wanted.allow).collect_vec();
    let runtimes = without_pools.filter_map(|process| process.runtime.as_deref());
    let ways_in = runtimes.filter_map(|runtime| Language::named(runtime).consent());
    let ways_in = ways_in.filter(|it| !report.allowed.contains(it)).unique().collect_vec();
    if !ways_in.is_empty() {
        wanted = ways_in;
    }
    (!wanted.is_empty())
        .then(|| format!("To look further, add --allow {}.", wanted.iter().join(",")))
}

fn sources(report: &Report) -> String {
    let is_read = |source: &String| report.unread.iter().all(|it| it.source != *source);
    let counts = [
        (report.nodes.iter().filter(|it| is_read(&it.address)).count(), "node"),
        (report.processes.iter().filter(|it| is_read(&it.source)).count(), "process"),
        (report.files.iter().filter(|it| is_read(&it.name)).count(), "file"),
    ];
    let present = counts.into_iter().filter(|(count, _)| *count > 0);
    listed(&present.map(|(count, noun)| counted(count, noun)).collect_vec(), 3)
}

//! The sections that are made of figures: before and after, pools, commands and verifications.

use itertools::Itertools;

use super::opening::{COMMANDS_CAPTION, POOLS_CAPTION, WAIT_GRAPH_CAPTION};
use super::{Block, Detail, Document, MOST_POOLS, Picture};
use crate::base::text::{counted, listed, number};
use crate::evidence::verification::Verification;
use crate::report::model::Utc;
use crate::report::model::comparison::{Measure, TRAFFIC};
use crate::report::model::series::Series;
use crate::report::model::waits::{WaitedPool, Waits};

const MOST_FRAMES: usize = 16;
/// The smaller of two figures is below this share of the larger.
const CHANGED: f64 = 0.7;
const FEWEST_POINTS: usize = 3;

impl<'a> Document<'a> {
    pub(super) fn comparison(&mut self) {
        let Some(comparison) = &self.report.comparison else { return };
        let about = &self.report.about;
        let span = |(from, to): (Utc, Utc)| format!("{} to {}", about.short(from), about.short(to));
        self.section("Before and after the fix");
        self.say(comparison.sentence());
        self.blocks.extend(comparison.warnings.iter().cloned().map(Block::Warning));
        let fates = comparison.findings.iter().map(|it| (it.after.to_string(), it.summary.clone()));
        let spans = [("Before", comparison.before), ("After", comparison.after)];
        let spans = spans.into_iter().filter_map(|(side, it)| Some((side.to_owned(), span(it?))));
        self.blocks.push(Block::Facts(fates.chain(spans).collect()));
        if comparison.measures.is_empty() {
            return;
        }
        let row = |it: &Measure| [it.name.clone(), figure(it.before), figure(it.after), change(it)];
        self.table(
            ["On average", "Before", "After", "Change"],
            comparison.measures.iter().map(row),
        );
        let has_changed = |it: &&Measure| match it.before.zip(it.after) {
            Some((was, is)) => was.min(is) < was.max(is) * CHANGED,
            None => false,
        };
        let is_shown = |it: &&Measure| has_changed(it) || it.name == TRAFFIC;
        self.before_and_after(comparison.measures.iter().filter(is_shown).cloned().collect());
    }

    pub(super) fn waits(&mut self) {
        let Some(waits) = &self.report.waits else { return };
        if self.detail == Detail::Brief && waits.boxes().iter().all(|it| it.waiters == 0) {
            return;
        }
        self.section(if waits.resources.is_empty() {
            "Connection pools"
        } else {
            "What threads wait for"
        });
        let at = self.report.about.short(waits.at);
        self.say(format!("In {} at {at}, the worst moment that was seen.", waits.process));
        let row = |(position, pool): (usize, &WaitedPool)| {
            let limit = pool.max.map_or("no limit".to_owned(), |max| max.to_string());
            let (in_use, waiting) =
                (format!("{} of {limit}", pool.in_use), pool.waiters.to_string());
            [pool.name.clone(), pool.state.to_string(), in_use, waiting, awaited(waits, position)]
        };
        let rows = waits.pools.iter().enumerate().take(MOST_POOLS).map(row);
        self.locks_and_shared_connections(waits);
        if !waits.pools.is_empty() {
            self.table(["Pool", "State", "In use", "Waiting", "Its holders wait for"], rows);
        }
        self.say_left_out(waits.pools.len().saturating_sub(MOST_POOLS), "pool");
        self.picture(
            Picture::Occupancy(waits),
            "Each pool: its size as an outline, its connections in use, and then its queue.",
        );
        if !waits.main_edges(MOST_POOLS).is_empty() {
            self.picture(Picture::WaitGraph(waits), WAIT_GRAPH_CAPTION);
        }
        self.lines(&self.report.series.pools, POOLS_CAPTION);
        self.waiting_stack(waits);
    }

    pub(super) fn command_mix(&mut self) {
        let commands = &self.report.series.commands;
        if commands.is_empty() {
            return;
        }
        let row = |series: &Series| {
            let known = || series.values.iter().flatten().copied();
            let least = known().reduce(f64::min);
            [series.name.clone(), figure(least), figure(series.peak()), figure(known().last())]
        };
        self.section("Command mix");
        self.lines(commands, COMMANDS_CAPTION);
        self.table(["Calls a second", "Least", "Most", "At the end"], commands.iter().map(row));
    }

    pub(super) fn verifications(&mut self) {
        let report = self.report;
        if report.verifications.is_empty() && report.comparison.is_none() && report.has_warnings() {
            self.section("Verification");
            self.say(
                "No fix has been verified. `rediag report BEFORE AFTER` compares two recordings.",
            );
        }
        report.verifications.iter().for_each(|verification| self.verification(verification));
    }

    fn verification(&mut self, verification: &Verification) {
        let Verification { playbook, verdict, summary, before, after, notes, .. } = verification;
        self.section(&format!("Verification of {playbook}: {}", verdict.words()));
        self.say(summary);
        self.facts([
            ("Before", Some(before.pattern.clone())),
            ("After", Some(after.pattern.clone())),
        ]);
        let measure = |name: &str, before, after| Measure { name: name.to_owned(), before, after };
        self.before_and_after(vec![
            measure("Median, ms", before.p50_ms, after.p50_ms),
            measure("99th percentile, ms", before.p99_ms, after.p99_ms),
            measure("Calls a second", Some(before.per_second), Some(after.per_second)),
            measure("Stuck callers", Some(before.stuck as f64), Some(after.stuck as f64)),
        ]);
        for table in verification.all_tables() {
            self.blocks.push(Block::Subsection(table.title.clone()));
            self.blocks.push(Block::Table(table));
        }
        self.blocks.push(Block::List(notes.clone()));
    }

    fn locks_and_shared_connections(&mut self, Waits { resources, .. }: &Waits) {
        if resources.is_empty() {
            return;
        }
        let rows = resources.iter().take(MOST_POOLS).map(|it| {
            let site = it.call_site.clone().unwrap_or_else(|| "-".to_owned());
            let kind = it.kind.replace('_', " ");
            [it.name.clone(), kind, it.waiters.to_string(), it.holder.clone(), site]
        });
        self.table(["Waited for", "Kind", "Waiting", "Held up by", "Waiting at"], rows);
        self.say_left_out(resources.len().saturating_sub(MOST_POOLS), "lock");
        let first = &resources[0];
        if self.detail != Detail::Brief && !first.holder_stack.is_empty() {
            self.say(format!("The stack of the thread that has {}:", first.name));
            self.stack(&first.holder_stack);
        }
    }

    fn waiting_stack(&mut self, Waits { stack, threads_with_stack: threads, .. }: &Waits) {
        if stack.is_empty() || self.detail == Detail::Brief {
            return;
        }
        let count = counted(threads.len(), "waiting thread");
        self.say(format!("The stack of {count} ({}):", listed(threads, 3)));
        self.stack(stack);
    }

    fn stack(&mut self, stack: &[String]) {
        let frames =
            stack.iter().take(MOST_FRAMES).map(|frame| crate::base::text::printable(frame));
        self.blocks.push(Block::Code(frames.collect_vec().join("\n")));
    }

    pub(super) fn lines(&mut self, series: &'a [Series], caption: &str) {
        let (times, events) = (&self.report.series.times, &self.report.timeline);
        let occurrences = self.report.leading().map_or(&[][..], |lead| &lead.occurrences);
        if times.len() >= FEWEST_POINTS && !series.is_empty() {
            self.picture(Picture::Lines { times, series, events, occurrences }, caption);
        }
    }

    fn before_and_after(&mut self, measures: Vec<Measure>) {
        let caption = "Before and after. Each pair of bars has its own scale.";
        if !measures.is_empty() {
            self.picture(Picture::BeforeAndAfter(measures), caption);
        }
    }

    pub(super) fn picture(&mut self, picture: Picture<'a>, caption: &str) {
        let opened_the_report = |block: &Block| match (block, &picture) {
            (_, Picture::BeforeAndAfter(_)) => false,
            (block, _) => matches!(block, Block::Picture(_, shown) if shown == caption),
        };
        if !self.blocks.iter().any(opened_the_report) {
            self.blocks.push(Block::Picture(picture, caption.to_owned()));
        }
    }
}

/// The pool that most of this one's holders wait for or, in a cycle, the next.
fn awaited(waits: &Waits, pool: usize) -> String {
    let edges = waits.edges.iter().chain(&waits.resource_edges).filter(|edge| edge.from == pool);
    let main = waits.main_edges(usize::MAX).into_iter().find(|edge| edge.from == pool);
    let Some(main) = main else {
        return "-".to_owned();
    };
    let others = edges.map(|edge| edge.threads).sum::<usize>() - main.threads;
    let others = if others > 0 { format!(", others x{others}") } else { String::new() };
    format!("{} x{}{others}", waits.boxes()[main.to].name, main.threads)
}

fn figure(value: Option<f64>) -> String {
    value.map_or("-".to_owned(), number)
}

fn change(measure: &Measure) -> String {
    match measure.before.zip(measure.after) {
        Some((was, is)) if was >= 0.005 && is > was * 3.0 => format!("x{}", number(is / was)),
        Some((was, is)) if was >= 0.005 => {
            format!("{:+}%", ((is / was - 1.0) * 100.0).round() as i64)
        }
        _ => "-".to_owned(),
    }
}

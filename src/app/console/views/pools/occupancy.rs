//! Pools: how full each is and how many wait for it, now and lately.

use itertools::Itertools;
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::Span;

use super::chooser::{Chooser, style_of, use_of, what_is_missing};
use super::groups::Groups;
use crate::analysis::history::process::ProcessHistory;
use crate::analysis::signals::pools::Pool;
use crate::app::console::keys::Action;
use crate::app::console::look::{ACCENT, FAINT, PLAIN, STRONG};
use crate::app::console::view::{Effect, Hint, Scene, View, matches};
use crate::app::console::widgets::Column::{Number, Text};
use crate::app::console::widgets::{Cell, Cursor, Page, Table, graph, put};
use crate::base::text;
use crate::evidence::process::{self, Usage};

/// The room that everything takes but the pools' names and the two histories.
const FIXED_WIDTH: usize = 52;

#[derive(Default)]
pub struct Pools {
    chooser: Chooser,
    cursor: Cursor,
    filter: String,
    is_by_waiters: bool,
}

impl View for Pools {
    fn title(&self, scene: Scene) -> String {
        self.chooser.title("Pools", scene)
    }

    fn draw(&mut self, scene: Scene, area: Rect, frame: &mut Buffer) {
        let Some((application, process)) = self.chooser.chosen(scene) else {
            return self.chooser.explain_absence(scene, area, frame);
        };
        let mut pools =
            application.pools.iter().filter(|it| matches(&self.filter, &it.name)).collect_vec();
        if self.is_by_waiters {
            pools.sort_by_key(|pool| std::cmp::Reverse((pool.waiters, pool.in_use)));
        }
        self.cursor.follow(pools.iter().map(|pool| pool.reading.id.clone()));
        let mut page = Page::new(area.width);
        page.gap();
        if application.pools.is_empty() {
            page.say(&what_is_missing(scene, process), STRONG).gap();
            describe_process(&mut page, process);
            describe_connections(&mut page, process);
            return put(page.lines, area, frame);
        }
        if let Some(pool) = pools.get(self.cursor.position()) {
            let label = format!("{:<9}  ", scene.short(&pool.name));
            page.hanging(vec![Span::styled(label, FAINT)], &flow(pool), PLAIN);
        }
        describe_process(&mut page, process);
        let foot = Constraint::Length((page.lines.len() as u16).min(area.height / 3));
        let [top, bottom] = Layout::vertical([Constraint::Fill(1), foot]).areas(area);
        self.draw_table(scene, process, &pools, top, frame);
        put(page.lines, bottom, frame);
    }

    fn act(&mut self, action: Action, scene: Scene) -> Option<Effect> {
        self.cursor.act(action);
        self.chooser.act(action, scene);
        self.is_by_waiters ^= action == Action::Sort;
        let (application, _) = self.chooser.chosen(scene).filter(|_| action == Action::Open)?;
        Some(Groups::open(application, self.cursor.key()?))
    }

    fn process(&self, scene: Scene) -> Option<String> {
        self.chooser.source(scene).cloned()
    }

    fn hints(&self, scene: Scene) -> Vec<Hint> {
        let has_pools = self.chooser.chosen(scene).is_some_and(|(it, _)| !it.pools.is_empty());
        let mut hints = self.chooser.hints(scene, if has_pools { "holders" } else { "" });
        hints.extend(
            [(Action::Sort, "sort"), (Action::Filter, "filter")].into_iter().filter(|_| has_pools),
        );
        hints
    }

    fn filter(&mut self) -> Option<&mut String> {
        Some(&mut self.filter)
    }
}

impl Pools {
    pub fn of(source: String) -> Self {
        Self { chooser: Chooser::of(source), ..Self::default() }
    }

    fn draw_table(
        &mut self,
        scene: Scene,
        process: &ProcessHistory,
        pools: &[&Pool],
        area: Rect,
        frame: &mut Buffer,
    ) {
        let names = pools.iter().map(|pool| scene.short(&pool.name).len()).max().unwrap_or(0);
        let length = (usize::from(area.width).saturating_sub(FIXED_WIDTH + names) / 2).min(60);
        let history = |pool: &Pool, measure: fn(&process::Pool) -> u64| {
            let samples = process
                .pools
                .iter()
                .rev()
                .map(|all| all.value.iter().find(|it| it.id == pool.reading.id));
            let points = samples.map(|it| Some(measure(it?) as f64)).pad_using(length, |_| None);
            points.take(length).collect_vec().into_iter().rev().collect_vec()
        };
        let queues = pools.iter().map(|pool| history(pool, |it| it.waiters)).collect_vec();
        let longest_queue = queues.iter().map(|queue| graph::highest(queue)).fold(1.0, f64::max);
        let row = |(pool, queue): (&&Pool, &Vec<Option<f64>>)| {
            let in_use = history(pool, |it| it.in_use);
            let size = pool.max.map_or(graph::highest(&in_use), |max| max as f64).max(1.0);
            let cells = vec![
                scene.short(&pool.name).into(),
                Cell(graph::bar(pool.in_use as f64 / size, 5), style_of(pool.fate)),
                use_of(pool).into(),
                Cell(graph::sparkline(&in_use, size), ACCENT),
                pool.waiters.to_string().into(),
                Cell(graph::sparkline(queue, longest_queue), ACCENT),
                Cell(pool.fate.to_string(), style_of(pool.fate)),
            ];
            (pool.reading.id.clone(), cells)
        };
        let columns = [
            Text("pool"),
            Text(""),
            Number("in use"),
            Text("lately"),
            Number("waiting"),
            Text("lately"),
            Text("state"),
        ];
        let rows = pools.iter().zip(&queues).map(row).collect();
        Table { columns: &columns, rows, sorted_by: self.is_by_waiters.then_some(4) }.draw(
            &mut self.cursor,
            area,
            frame,
        );
    }
}

fn flow(pool: &Pool) -> String {
    let limit = match pool.wait_limit_ms {
        None => "callers wait for ever".to_owned(),
        Some(0) => "callers never wait".to_owned(),
        Some(ms) => format!("callers wait up to {}", text::duration(ms as f64 / 1000.0)),
    };
    match pool.borrows_per_second.zip(pool.hold_ms) {
        Some((0.0, _)) => format!("nothing borrowed lately; {limit}"),
        Some((rate, 0.0)) => format!("{} borrows/s; {limit}", text::number(rate)),
        Some((rate, ms)) => format!(
            "{} borrows/s, each kept {}; {limit}",
            text::number(rate),
            text::duration(ms / 1000.0)
        ),
        None => limit,
    }
}

fn describe_process(page: &mut Page, process: &ProcessHistory) {
    if let Some(latest) = process.usage.back() {
        let earlier = process.usage.iter().rev().take(6).next_back().unwrap_or(latest);
        let share = |name: &str, total: fn(&Usage) -> Option<u64>| {
            let seconds = Some(latest.at.seconds_since(earlier.at)).filter(|&it| it > 0.0)?;
            let ms = total(&latest.value)?.checked_sub(total(&earlier.value)?)?;
            Some(format!("{name} {:.0}%", ms as f64 / 10.0 / seconds))
        };
        let usage = &latest.value;
        let facts = [
            share("CPU", |it| it.cpu_ms),
            share("GC", |it| it.gc_ms),
            share("throttled", |it| it.throttled_ms),
            usage.resident_bytes.map(|bytes| text::bytes(bytes as f64)),
            usage.threads.map(|count| text::counted(count as usize, "thread")),
            usage.descriptors.map(|count| format!("{count} open files")),
        ];
        page.field("process", &facts.into_iter().flatten().join(", "), PLAIN);
    }
    let libraries = process.libraries.iter().flatten();
    let named = libraries
        .map(|it| format!("{} {}", it.name, it.version.as_deref().unwrap_or("(version unknown)")));
    let software = process.identity.runtime.clone().into_iter().chain(named).join(", ");
    if !software.is_empty() {
        page.field("runs", &software, PLAIN);
    }
}

fn describe_connections(page: &mut Page, process: &ProcessHistory) {
    page.gap();
    for peer in process.usage.back().iter().flat_map(|usage| &usage.value.connections) {
        let (count, unread) = (
            text::counted(peer.count as usize, "connection"),
            text::bytes(peer.unread_bytes as f64),
        );
        page.say(
            &format!("{}  {count}; {unread} of replies that it has yet to read", peer.peer),
            FAINT,
        );
    }
}

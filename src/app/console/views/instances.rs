//! Instances: each watched process beside the others of its application, and the hosts that fail.

use itertools::Itertools;
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use unicode_width::UnicodeWidthStr;

use super::nodes::{ODD, tail};
use super::pools::Pools;
use crate::analysis::history::hosts::Host;
use crate::analysis::instances::{self, Instance, Measure};
use crate::app::console::keys::Action;
use crate::app::console::look::{BAD, FAINT, PLAIN, WARY, of_severity};
use crate::app::console::view::{Effect, Hint, Scene, View, matches};
use crate::app::console::widgets::{
    Cell, Column, Cursor, Page, Table, explain_emptiness, put, rule,
};
use crate::base::text::counted;
use crate::evidence::hosts::HostState;

/// In the order of [`Measure::ALL`].
const SHORT_HEADINGS: [&str; 7] = ["CPU", "mem", "thrds", "conns", "send/s", "rtt", "wait"];
/// What the figures take, with the short headings and with the long.
const SHORT_WIDTH: usize = 50;
const LONG_WIDTH: usize = 68;
const ROWS_BELOW: u16 = 6;

#[derive(Default)]
pub struct Instances {
    cursor: Cursor,
    /// Without it, the sick and the odd come first.
    sorted_by: Option<Measure>,
    filter: String,
}

impl View for Instances {
    fn title(&self, scene: Scene) -> String {
        let history = &scene.diagnosis.history;
        let processes = counted(history.processes.len(), "process");
        let hosts = match (history.hosts.iter().count(), history.hosts.unread().count()) {
            (0, _) => String::new(),
            (all, 0) => format!(" on {}", counted(all, "host")),
            (all, unread) => format!(" on {}, {unread} not read", counted(all, "host")),
        };
        format!("Instances: {processes}{hosts}; {ODD} unlike its peers")
    }

    fn draw(&mut self, scene: Scene, area: Rect, frame: &mut Buffer) {
        let history = &scene.diagnosis.history;
        if history.processes.is_empty() && history.hosts.is_empty() {
            let advice = "Press a to choose a process on this host. For every process on other \
                          hosts, start rediag with --via 'ssh {}' --on HOST,HOST.";
            return explain_emptiness("No application is being watched.", advice, area, frame);
        }
        let all = self.listed(scene);
        let [list, below] =
            Layout::vertical([Constraint::Fill(1), Constraint::Length(ROWS_BELOW)]).areas(area);
        self.draw_table(scene, &all, list, frame);

        let mut page = Page::new(area.width);
        let key = self.cursor.key().unwrap_or_default();
        page.lines.push(rule(key, area.width));
        if let Some(instance) = all.iter().find(|instance| instance.source == key) {
            describe(instance, &all, &mut page);
        } else if let Some((_, host)) = history.hosts.iter().find(|(name, _)| *name == key) {
            describe_host(host, scene, &mut page);
        }
        put(page.lines, below, frame);
    }

    fn act(&mut self, action: Action, scene: Scene) -> Option<Effect> {
        match action {
            Action::Open => return Some(Effect::Open(Box::new(Pools::of(self.process(scene)?)))),
            Action::Sort => {
                let next = self.sorted_by.map_or(0, |measure| measure as usize + 1);
                self.sorted_by = Measure::ALL.get(next).copied();
            }
            _ => self.cursor.act(action),
        }
        None
    }

    fn hints(&self, scene: Scene) -> Vec<Hint> {
        let mut hints = vec![(Action::Open, "pools")];
        hints.extend(scene.is_live.then_some((Action::Refresh, "look closer")));
        hints.extend([(Action::Sort, "sort"), (Action::Filter, "filter")]);
        hints
    }

    fn process(&self, scene: Scene) -> Option<String> {
        let key = self.cursor.key()?;
        scene.diagnosis.history.processes.contains_key(key).then(|| key.to_owned())
    }

    fn filter(&mut self) -> Option<&mut String> {
        Some(&mut self.filter)
    }
}

impl Instances {
    /// A host that fails has one row, which stands for its processes.
    fn listed<'a>(&self, scene: Scene<'a>) -> Vec<Instance<'a>> {
        let hosts = &scene.diagnosis.history.hosts;
        let mut all = instances::of(scene.diagnosis);
        all.retain(|it| {
            !(hosts.has(it.source) && it.process.lost.is_some())
                && (matches(&self.filter, it.source) || matches(&self.filter, it.application))
        });
        if let Some(measure) = self.sorted_by {
            let value = |instance: &Instance| instance.get(measure).value.unwrap_or(-1.0);
            all.sort_by(|left, right| value(right).total_cmp(&value(left)));
        }
        all
    }

    fn draw_table(&mut self, scene: Scene, all: &[Instance], area: Rect, frame: &mut Buffer) {
        let has_several = !all.iter().map(|instance| instance.application).all_equal();
        let name = |it: &Instance| match has_several && it.application != it.source {
            true => format!("{} {}", it.source, it.application),
            false => it.source.to_owned(),
        };
        let longest = all.iter().map(|it| name(it).width()).max().unwrap_or(0);
        let is_roomy = usize::from(area.width) >= LONG_WIDTH + longest;
        let room = usize::from(area.width).saturating_sub(SHORT_WIDTH).max(12);

        let mut rows = all.iter().map(|it| row(it, tail(&name(it), room))).collect_vec();
        // The sick and the odd stay on top, however many hosts there are to remark on.
        let is_notable = |it: &&Instance| it.is_odd() || it.present_faults().next().is_some();
        let place = all.iter().take_while(is_notable).count();
        let hosts = scene.diagnosis.history.hosts.iter();
        let hosts = hosts.filter(|(name, _)| matches(&self.filter, name));
        rows.splice(place..place, hosts.filter_map(|(name, host)| host_row(name, host, room)));

        let headings = if is_roomy { Measure::ALL.map(Measure::name) } else { SHORT_HEADINGS };
        let mut columns = vec![Column::Text(""), Column::Text("instance")];
        columns.extend(headings.map(Column::Number));
        let sorted_by = self.sorted_by.map(|measure| 2 + measure as usize);
        Table { columns: &columns, rows, sorted_by }.draw_with_gutter(
            1,
            &mut self.cursor,
            area,
            frame,
        );
    }
}

fn row(instance: &Instance, name: String) -> (String, Vec<Cell>) {
    let gravest = instance.present_faults().next().map(|fault| of_severity(fault.weight.0));
    let style = gravest.unwrap_or(if instance.is_odd() { WARY } else { PLAIN });
    let mark = if instance.is_odd() { ODD } else { "" };
    let mut cells = vec![Cell(mark.to_owned(), style), Cell(name, style)];
    match &instance.process.lost {
        Some(reason) => cells.push(Cell(format!("LOST: {reason}"), BAD)),
        None => cells.extend(Measure::ALL.map(|measure| cell(instance, measure))),
    }
    (instance.source.to_owned(), cells)
}

fn cell(instance: &Instance, measure: Measure) -> Cell {
    let figure = instance.get(measure);
    match (figure.value, figure.unlike) {
        (None, _) => Cell("·".to_owned(), FAINT),
        (Some(value), None) => measure.show(value).into(),
        (Some(value), Some(_)) => Cell(format!("{ODD}{}", measure.show(value)), WARY),
    }
}

/// None for a host of which there is nothing to say but its processes.
fn host_row(name: &str, host: &Host, room: usize) -> Option<(String, Vec<Cell>)> {
    let remark = host.remark()?;
    let state = match host.status.state {
        HostState::Failed => Cell(format!("FAILED: {remark}"), BAD),
        _ => Cell(remark, FAINT),
    };
    Some((name.to_owned(), vec!["".into(), tail(name, room).into(), state]))
}

fn describe(instance: &Instance, all: &[Instance], page: &mut Page) {
    let peers = all.iter().filter(|it| it.application == instance.application).count();
    let runtime =
        instance.process.identity.runtime.as_ref().map(|runtime| format!(" on {runtime}"));
    let (name, runtime) = (instance.application, runtime.unwrap_or_default());
    page.text(&format!("{name}{runtime}, of which there {}.", there_are(peers)));
    if let Some(reason) = &instance.process.lost {
        page.say(&format!("It is lost: {reason}."), BAD);
    }
    match instance.differences() {
        none if none.is_empty() => page.say("Nothing sets it apart.", FAINT),
        differences => page.say(&format!("Of note: {}.", differences.join("; ")), WARY),
    };
}

fn there_are(instances: usize) -> String {
    format!("{} {}", if instances == 1 { "is" } else { "are" }, counted(instances, "instance"))
}

fn describe_host(host: &Host, scene: Scene, page: &mut Page) {
    let remark = host.remark().unwrap_or_default();
    if host.status.state != HostState::Failed {
        page.text(&format!("Since {}, {remark}.", host.since.time_of_day()));
        return;
    }
    let again = if scene.is_live { " rediag keeps trying." } else { "" };
    let since = host.since.time_of_day();
    page.text(&format!("It has failed since {since}: {}.{again}", remark.trim_end_matches('.')));
}

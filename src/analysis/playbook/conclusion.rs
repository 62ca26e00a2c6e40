//! From a playbook's conclusion to its findings, with every sentence filled in.

use itertools::Itertools;
use minijinja::Value;
use minijinja::value::ValueKind;

use super::filters::address_of;
use super::fixes;
use super::format::{Conclusion, Line};
use super::formula::LocatedFormula;
use super::narrowing::source_of;
use super::outcome::{
    Certainty, EvidenceLine, Finding, FindingKey, ProcessName, Severity, Side, StepResult,
};
use super::scope::{Scope, fault};
use crate::analysis::callers;
use crate::analysis::signals::holdups;
use crate::base::moments::Moment;

/// A line that repeats for each of a thousand nodes would bury the rest.
const MOST_REPEATS: usize = 5;
/// The parts of an item that say which one it is, and that do not change while it lasts.
const IDENTIFYING_PARTS: [&str; 6] = ["source", "address", "kind", "key", "prefix", "name"];

/// One, or one for each item of its `each`.
pub fn findings_of<'a>(
    conclusion: &'a Conclusion,
    steps: &[StepResult],
    scope: &mut Scope<'a>,
) -> Vec<Finding> {
    let Some(each) = &conclusion.each else { return vec![conclude(conclusion, steps, scope)] };
    let subjects = match scope.items(each) {
        Ok(subjects) => subjects,
        Err(error) => {
            scope.faults.push(fault(each, error));
            return vec![conclude(conclusion, steps, scope)];
        }
    };
    let mut findings: Vec<Finding> = Vec::new();
    for (number, subject) in (1..).zip(subjects) {
        let mut topic = format!("{} {}", conclusion.id, identity_of(&subject));
        if findings.iter().any(|earlier| earlier.key.topic.as_ref() == Some(&topic)) {
            topic += &format!(" {number}");
        }
        scope.subject = Some(subject);
        let mut finding = conclude(conclusion, steps, scope);
        finding.conclusion += &format!("-{number}");
        finding.key.topic = Some(topic);
        findings.push(finding);
    }
    scope.subject = None;
    findings
}

fn identity_of(item: &Value) -> String {
    if item.kind() != ValueKind::Map {
        return item.to_string();
    }
    let parts = IDENTIFYING_PARTS.iter().filter_map(|part| item.get_attr(part).ok());
    parts.filter(|part| !part.is_undefined()).join(" ")
}

fn conclude<'a>(
    conclusion: &'a Conclusion,
    steps: &[StepResult],
    scope: &mut Scope<'a>,
) -> Finding {
    let playbook = scope.playbook;
    let mut steps = steps.to_vec();
    if let Some(last) = steps.last_mut() {
        last.evidence.extend(conclusion.evidence.iter().flat_map(|line| evidence_of(line, scope)));
    }
    let nodes = items_of(&conclusion.nodes, scope).into_iter().filter(|node| !node.is_none());
    let nodes = nodes.map(|node| address_of(&node)).unique().collect_vec();
    // If the playbook is faulty here, the finding is still shown and claims the least.
    let certainty =
        scope.prose(&conclusion.certainty, None).parse().unwrap_or(Certainty::Suspected);
    let is_partial = steps.iter().any(|step| step.is_partial);
    let stands_apart = playbook.has_several_findings() || conclusion.during.is_some();
    Finding {
        key: FindingKey {
            playbook: playbook.id().to_owned(),
            topic: stands_apart.then(|| conclusion.id.get_ref().clone()),
            process: scope.process.map(str::to_owned),
        },
        playbook: playbook.id().to_owned(),
        conclusion: conclusion.id.get_ref().clone(),
        severity: scope.prose(&conclusion.severity, None).parse().unwrap_or(Severity::Warning),
        certainty: if is_partial { certainty.min(Certainty::Likely) } else { certainty },
        side: scope.prose(&conclusion.side, None).parse().unwrap_or(Side::Unknown),
        sent_by: sender_of(conclusion, &nodes, scope),
        nodes,
        processes: processes_of(conclusion, scope),
        moments: items_of(&conclusion.during, scope).iter().filter_map(moment_of).collect(),
        occurs_in_stalls: occurs_in_stalls(conclusion, scope),
        chart: playbook.chart,
        summary: scope.prose(&conclusion.summary, None),
        cause: scope.optional_prose(&conclusion.cause),
        trigger: scope.optional_prose(&conclusion.trigger),
        made_worse_by: scope.optional_prose(&conclusion.made_worse_by),
        data_loss: scope.optional_prose(&conclusion.data_loss),
        disproved_by: scope.optional_prose(&conclusion.disproved_by),
        avoid: scope.optional_prose(&conclusion.avoid),
        verify: scope.optional_prose(&conclusion.verify),
        leads_to: items_of(&conclusion.leads_to, scope).iter().map(Value::to_string).collect(),
        evidence: steps.iter().flat_map(|step| step.evidence.clone()).collect(),
        fixes: fixes::offered(conclusion, scope),
        steps,
    }
}

fn sender_of<'a>(
    conclusion: &'a Conclusion,
    nodes: &[String],
    scope: &mut Scope<'a>,
) -> Option<String> {
    scope.optional_prose(&conclusion.sent_by).or_else(|| {
        let command = scope.value(conclusion.command.as_ref()?, None).ok()?;
        callers::heaviest_of(command.as_str()?, nodes, scope.history)
    })
}

/// Those that the conclusion names, or else the one that is being judged.
fn processes_of<'a>(conclusion: &'a Conclusion, scope: &mut Scope<'a>) -> Vec<ProcessName> {
    let history = scope.history;
    let named = items_of(&conclusion.processes, scope);
    let named = named.iter().filter_map(|item| source_of(item, history));
    let judged = scope.process.filter(|_| conclusion.processes.is_none()).map(str::to_owned);
    named.chain(judged).unique().filter_map(|source| ProcessName::of(&source, history)).collect()
}

fn moment_of(item: &Value) -> Option<Moment> {
    // A playbook may write a moment itself, and no number of its may overflow.
    let part = |name| item.get_attr(name).ok()?.as_i64().filter(|it| (0..1 << 50).contains(it));
    Some(Moment {
        from_ms: part("from_ms")?,
        to_ms: part("to_ms")?,
        count: part("count").unwrap_or(1).unsigned_abs(),
        before_ms: part("before_ms").unwrap_or(0),
        after_ms: part("after_ms").unwrap_or(0),
    })
}

fn items_of<'a>(list: &'a Option<impl LocatedFormula>, scope: &mut Scope<'a>) -> Vec<Value> {
    list.as_ref().and_then(|list| scope.items(list).ok()).unwrap_or_default()
}

pub fn evidence_of<'a>(line: &'a Line, scope: &mut Scope<'a>) -> Vec<EvidenceLine> {
    let Some((basis, text)) = line.texts().next() else { return Vec::new() };
    let mut items = match &line.each {
        None => vec![None],
        Some(each) => match scope.items(each) {
            Ok(items) => items.into_iter().map(Some).collect(),
            Err(error) => {
                return vec![EvidenceLine { basis, text: format!("({})", fault(each, error)) }];
            }
        },
    };
    items.retain(|item| scope.holds(line.when.as_ref(), item.as_ref()));
    let mut texts =
        items.iter().take(MOST_REPEATS).map(|item| scope.prose(text, item.as_ref())).collect_vec();
    if items.len() > MOST_REPEATS {
        texts.push(format!("and {} more like these", items.len() - MOST_REPEATS));
    }
    texts.retain(|text| !text.is_empty());
    texts.into_iter().map(|text| EvidenceLine { basis, text }).collect()
}

/// A stall that has not ended has no length yet.
fn occurs_in_stalls<'a>(conclusion: &'a Conclusion, scope: &mut Scope<'a>) -> bool {
    let process = scope.process.and_then(|source| scope.history.processes.get(source));
    conclusion.occurs_in_stalls.as_ref().is_some_and(|it| scope.holds(Some(it), None))
        && !process.is_some_and(holdups::is_going_on)
}

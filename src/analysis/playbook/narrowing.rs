//! The signals as a playbook with `scope = "process"` sees them: those of one process, beside the
//! servers'.
//!
//! A list belongs to the processes if its items have a `source` that names one. It may be a signal,
//! such as `event_loops`, or a part of one, such as `pools.applications`.

use std::collections::{BTreeMap, HashMap};

use minijinja::Value;
use minijinja::value::ValueKind;

use crate::analysis::history::History;

pub struct Narrowing {
    signals: BTreeMap<String, Value>,
    lists: Vec<ListByProcess>,
}

struct ListByProcess {
    signal: String,
    part: Option<String>,
    items: HashMap<String, Vec<Value>>,
}

impl Narrowing {
    /// Sorts every list once, so that the cost of all the processes grows only with their number.
    pub fn of(signals: &Value, history: &History) -> Self {
        let signals = members(signals);
        let mut lists = Vec::new();
        for (signal, value) in &signals {
            let parts = members(value).into_iter().map(|(part, value)| (Some(part), value));
            for (part, list) in parts.chain([(None, value.clone())]) {
                if let Some(items) = by_process(&list, history) {
                    lists.push(ListByProcess { signal: signal.clone(), part, items });
                }
            }
        }
        Self { signals, lists }
    }

    pub fn to(&self, source: &str) -> Value {
        let mut signals = self.signals.clone();
        for list in &self.lists {
            let mut narrowed = Value::from(list.items.get(source).cloned().unwrap_or_default());
            if let Some(part) = &list.part {
                let mut parts = members(&signals[&list.signal]);
                parts.insert(part.clone(), narrowed);
                narrowed = Value::from_pairs(parts);
            }
            signals.insert(list.signal.clone(), narrowed);
        }
        let process =
            signals["processes"].get_item_by_index(0).ok().filter(|it| !it.is_undefined());
        if let Some(process) = process {
            signals
                .insert("libraries".to_owned(), process.get_attr("libraries").unwrap_or_default());
            signals.insert("process".to_owned(), process);
        }
        Value::from_pairs(signals)
    }
}

/// Empty for anything but a record.
fn members(value: &Value) -> BTreeMap<String, Value> {
    let names = value.try_iter().ok().filter(|_| value.kind() == ValueKind::Map);
    let with_value = |name: Value| Some((name.to_string(), value.get_item(&name).ok()?));
    names.into_iter().flatten().filter_map(with_value).collect()
}

fn by_process(list: &Value, history: &History) -> Option<HashMap<String, Vec<Value>>> {
    let mut items = HashMap::<_, Vec<_>>::new();
    for item in list.try_iter().ok().filter(|_| list.kind() == ValueKind::Seq)? {
        items.entry(source_of(&item, history)?).or_default().push(item);
    }
    Some(items).filter(|items| !items.is_empty())
}

/// The process that an item of a signal is about.
pub fn source_of(item: &Value, history: &History) -> Option<String> {
    let source = item.get_attr("source").ok()?.as_str()?.to_owned();
    history.processes.contains_key(&source).then_some(source)
}

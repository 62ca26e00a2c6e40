//! What playbooks can do with a value, beyond minijinja's built-ins, and how values are printed.

pub mod cli;

use std::sync::LazyLock;

use itertools::Itertools;
use minijinja::value::ValueKind;
use minijinja::{Environment, Error, ErrorKind, UndefinedBehavior, Value};
use regex::Regex;

use crate::analysis::signals::libraries::version_order;
use crate::base::text;

/// Enough for a filter over thousands of nodes; it stops a runaway loop in a user's playbook.
const FUEL: u64 = 200_000;
const LISTED_AT_MOST: usize = 3;

/// To suggest in place of a misspelt one: ours, and the built-ins that playbooks mostly use.
pub const COMMON: &str = "bytes cli command counted listed ms number percent seconds default first \
    int join last length list lower map max min reject rejectattr replace select selectattr sort \
    split sum unique upper";

#[derive(Clone, Copy, PartialEq)]
pub enum Quoting {
    None,
    Shell,
}

pub fn environment(quoting: Quoting) -> Environment<'static> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_fuel(Some(FUEL));
    environment
        .set_formatter(move |output, _, value| Ok(output.write_str(&shown(value, quoting)?)?));
    environment.add_filter("number", text::number);
    environment.add_filter("percent", text::percent);
    environment.add_filter("bytes", text::bytes);
    environment.add_filter("seconds", text::duration);
    environment.add_filter("ms", |ms: f64| text::duration(ms / 1000.0));
    environment.add_filter("command", text::command_name);
    environment.add_filter("counted", counted);
    environment.add_filter("listed", listed);
    environment.add_filter("cli", cli::for_node);
    environment.add_filter("cluster_cli", cli::for_cluster);
    environment.add_filter("quoted", |word: &str| Value::from_safe_string(quoted(word)));
    environment.add_filter("on_key", cli::on_key);
    environment.add_filter("scan", cli::scan);
    environment.add_function("ratio", crate::analysis::signals::ratio);
    environment.add_test("before", |version: Option<&str>, limit: &str| {
        version.is_some_and(|version| version_order(version) < version_order(limit))
    });
    environment
}

/// The filters that `code` names and that do not exist. minijinja notices one only when it is
/// reached, which for a playbook may be in the middle of an incident.
pub fn unknown_in<'a>(code: &'a str, environment: &Environment) -> Vec<&'a str> {
    static STRING_OR_FILTER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|\|\s*(\w+)"#).expect("it is valid")
    });
    let is_unknown = |name: &&str| {
        let applied = environment.render_str(&format!("{{{{ 0 | {name} }}}}"), ());
        applied.is_err_and(|error| error.kind() == ErrorKind::UnknownFilter)
    };
    let names = STRING_OR_FILTER.captures_iter(code).filter_map(|it| Some(it.get(1)?.as_str()));
    names.unique().filter(is_unknown).collect()
}

/// An address, or the address of something that has one.
pub fn address_of(item: &Value) -> String {
    item.get_attr("address")
        .ok()
        .filter(|address| !address.is_undefined())
        .as_ref()
        .unwrap_or(item)
        .to_string()
}

fn shown(value: &Value, quoting: Quoting) -> Result<String, Error> {
    Ok(match value.kind() {
        // Only an `if` without an `else` gets this far; an unknown name has been refused.
        ValueKind::Undefined => String::new(),
        ValueKind::None => "unknown".to_owned(),
        ValueKind::Number if !value.is_integer() && quoting == Quoting::None => {
            text::number(value.clone().try_into()?)
        }
        _ if quoting == Quoting::Shell && !value.is_safe() => quoted(&value.to_string()),
        _ => text::printable(&value.to_string()),
    })
}

pub fn quoted(word: &str) -> String {
    shlex::try_quote(&text::printable(word)).unwrap_or_default().into_owned()
}

/// From a number, or from a list of that length.
fn counted(amount: Value, noun: &str) -> Result<String, Error> {
    let count = amount
        .len()
        .map_or_else(|| f64::try_from(amount).map(|count| count.round() as usize), Ok)?;
    Ok(text::counted(count, noun))
}

fn listed(items: Value, at_most: Option<usize>) -> Result<String, Error> {
    let names: Vec<String> = items.try_iter()?.map(|item| address_of(&item)).collect();
    Ok(text::listed(&names, at_most.unwrap_or(LISTED_AT_MOST)))
}

#[cfg(test)]
mod tests {
    use minijinja::context;

    use super::*;

    #[test]
    fn a_hostile_name_stays_one_word_in_a_command() {
        let values = context! { key => "a'; rm -rf ~ #\n\x1b", node => "[::1]:7000" };
        let command = environment(Quoting::Shell)
            .render_str("{{ node | cli }} UNLINK {{ key }}", values)
            .unwrap();
        assert_eq!(
            shlex::split(&command).unwrap(),
            ["redis-cli", "-h", "::1", "-p", "7000", "UNLINK", "a'; rm -rf ~ #??"]
        );
    }

    #[test]
    fn an_if_needs_no_else_and_a_missing_value_is_still_an_error() {
        let prose = environment(Quoting::None);
        assert_eq!(prose.render_str("a{{ 'b' if false }}", ()).unwrap(), "a");
        assert!(prose.render_str("{{ [] | first }}", ()).is_err());
    }

    #[test]
    fn prose_rounds_measurements_and_leaves_identifiers_alone() {
        let template = "{{ 12480.3 }} {{ 12480 }} {{ none }} {{ [1, 2] | counted('node') }} {{ '2.1.21.RELEASE' is before('2.2') }}";
        let prose = environment(Quoting::None).render_str(template, ()).unwrap();
        assert_eq!(prose.to_lowercase(), "12,480 12480 unknown 2 nodes true");
    }
}

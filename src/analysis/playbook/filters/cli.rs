//! The filters that write redis-cli command lines.

use itertools::Itertools;
use minijinja::{Error, State, Value};

use super::{address_of, quoted};
use crate::analysis::signals::command_line::CommandLine;
use crate::base::connect::address;
use crate::evidence::server_output::key_name;

/// Every formula is given this signal, whether or not it names it.
pub const SIGNAL: &str = "command_line";

/// The start of a command line that reaches the node.
pub fn for_node(state: &State, node: Value) -> Result<Value, Error> {
    let start = start(&command_line(state, &node)?);
    let database = node.get_attr("database").ok().and_then(|database| database.as_i64());
    Ok(Value::from_safe_string(match database {
        None | Some(0) => start,
        Some(database) => format!("{start} -n {database}"),
    }))
}

/// A `--cluster` command. Redis's tool moves only database 0 of a slot, and Valkey has several.
pub fn for_cluster(state: &State, node: Value, action: &str) -> Result<Value, Error> {
    let line = command_line(state, &node)?;
    let program = if line.is_valkey { "valkey-cli" } else { "redis-cli" };
    // The tool goes on to the announced addresses of the other nodes, so a tunnel is of no use.
    let (options, address) = (options(&line), quoted(&address_of(&node)));
    Ok(Value::from_safe_string(format!("{program}{options} --cluster {action} {address}")))
}

/// A command line for something that has an `address` and a `key`, whatever bytes are in that.
pub fn on_key(state: &State, item: Value, command: &str) -> Result<Value, Error> {
    let key = item.get_attr("key")?.to_string();
    let (option, key) = as_argument(&key, " --quoted-input", "");
    Ok(Value::from_safe_string(format!("{}{option} {command} {key}", for_node(state, item)?)))
}

/// A command line that lists the keys under something's `prefix`, quoted as redis-cli reads them.
pub fn scan(state: &State, item: Value) -> Result<Value, Error> {
    let pattern = key_name::pattern_for(&item.get_attr("prefix")?.to_string());
    let (option, pattern) = as_argument(&pattern, "--quoted-pattern", "--pattern");
    let start = for_node(state, item)?;
    Ok(Value::from_safe_string(format!("{start} --no-raw --scan {option} {pattern}")))
}

/// It names redis-cli for Valkey too: Valkey installs that name, and many hosts have no other.
pub fn start(line: &CommandLine) -> String {
    match address::split(&line.address) {
        Some((host, port)) => format!("redis-cli -h {} -p {port}{}", quoted(host), options(line)),
        None => format!("redis-cli -s {}{}", quoted(&line.address), options(line)),
    }
}

fn options(line: &CommandLine) -> String {
    line.options.iter().map(|word| format!(" {}", quoted(word))).join("")
}

fn command_line(state: &State, node: &Value) -> Result<CommandLine, Error> {
    let address = address_of(node);
    let Some(lines) = state.lookup(SIGNAL).filter(|lines| !lines.is_undefined()) else {
        return Ok(CommandLine { address, ..CommandLine::default() });
    };
    let line = lines.get_attr(&address)?;
    Ok(CommandLine {
        address: line.get_attr("address")?.to_string(),
        options: line.get_attr("options")?.try_iter()?.map(|word| word.to_string()).collect(),
        is_valkey: line.get_attr("is_valkey")?.is_true(),
    })
}

/// redis-cli undoes the escapes in a name only between double quotes, and only when told to.
fn as_argument<'a>(name: &str, if_escaped: &'a str, if_plain: &'a str) -> (&'a str, String) {
    match name.contains('\\') {
        true => (if_escaped, quoted(&format!("\"{name}\""))),
        false => (if_plain, quoted(name)),
    }
}

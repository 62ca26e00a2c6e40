//! The JSON of `jcmd Thread.dump_to_file -format=json` and of Spring Boot's `/actuator/threaddump`.

use serde_json::Value;

use super::{Dump, Origin, StackedThread, dump_of, implied_state, name_or_id, plain_frame};

/// The dump that the text starts with. Of a cut one, it gives the threads before the cut.
pub fn read_json(text: &str) -> Option<Dump> {
    if !text.trim_start().starts_with('{') {
        return None;
    }
    let whole = first_value(text);
    let truncated = whole.is_none();
    let document = whole.or_else(|| closed_after_last_thread(text))?;
    let dump = &document["threadDump"];
    let containers = items(&dump["threadContainers"]).chain([&document]);
    let threads = containers.flat_map(|container| items(&container["threads"]));
    let threads = dump_of(threads.filter_map(thread).collect(), truncated);
    let origin = Origin {
        time: scalar(&dump["time"]),
        pid: scalar(&dump["processId"]).and_then(|pid| pid.parse().ok()),
        java_version: scalar(&dump["runtimeVersion"]),
        fingerprint: None,
    };
    (!threads.groups.is_empty()).then_some(Dump { threads, origin })
}

fn first_value(text: &str) -> Option<Value> {
    serde_json::Deserializer::from_str(text).into_iter().next()?.ok()
}

fn closed_after_last_thread(text: &str) -> Option<Value> {
    let (key, closing) = match text.rfind("\"tid\"") {
        Some(key) => (key, "{}]}]}}"),
        None => (text.rfind("\"threadName\"")?, "{}]}"),
    };
    let start = text[..key].rfind('{')?;
    first_value(&[&text[..start], closing].concat())
}

fn thread(thread: &Value) -> Option<StackedThread> {
    let either = |jcmd: &str, actuator: &str| thread.get(jcmd).unwrap_or(&thread[actuator]);
    let stack = either("stack", "stackTrace").as_array()?;
    let frames: Vec<String> = stack.iter().filter_map(frame).collect();
    let locks = [&thread["parkBlocker"]["object"], &thread["blockedOn"], &thread["waitingOn"]];
    let monitors = items(&thread["monitorsOwned"]);
    Some(StackedThread {
        name: name_or_id(
            either("name", "threadName").as_str()?,
            scalar(either("tid", "threadId"))?,
        ),
        state: either("state", "threadState").as_str().unwrap_or(implied_state(&frames)).to_owned(),
        waiting_on: locks.into_iter().chain([&thread["lockName"]]).find_map(scalar),
        frames,
        awaited_owner: scalar(&thread["lockOwnerName"]),
        holds: monitors.flat_map(|monitor| items(&monitor["locks"])).filter_map(scalar).collect(),
        cpu_ms: None,
    })
}

fn frame(frame: &Value) -> Option<String> {
    if let Some(text) = frame.as_str() {
        return plain_frame(text);
    }
    let place = match (frame["fileName"].as_str(), frame["lineNumber"].as_i64()) {
        (_, Some(-2)) => "Native Method".to_owned(),
        (Some(file), Some(line @ 0..)) => format!("{file}:{line}"),
        (file, _) => file.unwrap_or("Unknown Source").to_owned(),
    };
    Some(format!("{}.{}({place})", frame["className"].as_str()?, frame["methodName"].as_str()?))
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// jcmd writes its numbers as strings.
fn scalar(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned).or_else(|| value.as_u64().map(|number| number.to_string()))
}

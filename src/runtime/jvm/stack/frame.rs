//! Taking a Java frame apart, and matching it.

use crate::runtime::stack::{Author, Frame};

const JDK: [&str; 5] = ["java.", "javax.", "jdk.", "sun.", "com.sun."];
/// Other code that is not the application's own.
const LIBRARIES: [&str; 12] = [
    "kotlin.",
    "scala.",
    "org.apache.",
    "redis.clients.",
    "io.valkey.",
    "io.lettuce.",
    "org.redisson.",
    "org.springframework.",
    "io.netty.",
    "reactor.",
    "io.micrometer.",
    "io.opentelemetry.",
];
/// Parts of a name that survive when a library is copied into the application's own package.
const SHADED: [&str; 2] = [".pool2.impl.", ".redis.clients."];
const SOURCE_FILES: [&str; 5] = [".java", ".kt", ".scala", ".groovy", ".clj"];

/// `text` is like `com.shop.Cache.get(Cache.java:88)`.
pub fn frame(text: &str) -> Frame<'_> {
    let Some((class, method, place)) = parts(text) else { return Frame::plain(text) };
    let short_class = class.rsplit('.').next().unwrap_or(class);
    Frame {
        module: class,
        short_module: short_class,
        component: short_class.split('$').next().unwrap_or(short_class),
        function: method,
        line: place.rsplit_once(':').and_then(|(_, line)| line.parse().ok()),
        author: author(class),
    }
}

pub fn is_java(text: &str) -> bool {
    let Some((_, _, place)) = parts(text) else { return false };
    let file = place.split(':').next().unwrap_or(place);
    matches!(file, "Native Method" | "Unknown Source")
        || SOURCE_FILES.iter().any(|ending| file.ends_with(ending))
}

fn parts(text: &str) -> Option<(&str, &str, &str)> {
    let (call, place) = text.strip_suffix(')')?.split_once('(')?;
    let (class, method) = call.rsplit_once('.')?;
    Some((class, method, place))
}

fn author(class: &str) -> Author {
    if JDK.iter().any(|package| class.starts_with(package)) {
        return Author::Runtime;
    }
    let is_generated = class.contains("$$");
    let is_library = LIBRARIES.iter().any(|package| class.starts_with(package))
        || SHADED.iter().any(|package| class.contains(package));
    if is_generated || is_library { Author::Library } else { Author::Application }
}

/// A call is written as the end of a class's name, a dot, and a method that may end in `*`:
/// `Deque.takeFirst`, `Thread.sleep*`, `NioSocketImpl.*`, or `.mget` for any class.
pub fn is_call(frame: &Frame, call: &str) -> bool {
    position(std::slice::from_ref(frame), call).is_some()
}

/// Where the innermost frame of that call is.
pub fn position(stack: &[Frame], call: &str) -> Option<usize> {
    let (class, method) = call.rsplit_once('.')?;
    let start = method.strip_suffix('*');
    stack.iter().position(|frame| {
        let is_method = match start {
            Some(start) => frame.function.starts_with(start),
            None => frame.function == method,
        };
        is_method && frame.module.ends_with(class)
    })
}

pub fn has_call(stack: &[Frame], call: &str) -> bool {
    position(stack, call).is_some()
}

pub fn has_any_call(stack: &[Frame], calls: &[&str]) -> bool {
    calls.iter().any(|call| has_call(stack, call))
}

/// Whether the name of some class contains `part`, which also finds a shaded copy of a package.
pub fn has_class(stack: &[Frame], part: &str) -> bool {
    stack.iter().any(|frame| frame.module.contains(part))
}

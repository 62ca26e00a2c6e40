//! The outer members of a JSON document of which only the beginning is at hand.

/// An envelope may hold the answer, but what lies deeper or in a list is the application's data.
const DEEPEST: usize = 2;

/// Each member's name and all that follows its colon. Python's single quotes are read too.
pub fn outer_members(text: &str) -> Vec<(&str, &str)> {
    let (mut members, mut open, mut rest) = (Vec::new(), Vec::new(), text);
    while let Some(position) = rest.find(['{', '}', '[', ']', '"', '\'']) {
        rest = &rest[position..];
        if let Some((name, after)) = quoted(rest) {
            let is_outer = open.len() <= DEEPEST && !open.contains(&b'[');
            let value = after.trim_start().strip_prefix(':').filter(|_| is_outer);
            members.extend(value.map(|value| (name, value.trim_start())));
            rest = after;
            continue;
        }
        match rest.as_bytes()[0] {
            bracket @ (b'{' | b'[') => open.push(bracket),
            _ => _ = open.pop(),
        }
        rest = &rest[1..];
    }
    members
}

/// The inside of the string that `text` begins with, still escaped, and what follows it.
pub fn quoted(text: &str) -> Option<(&str, &str)> {
    let quote = text.chars().next().filter(|first| matches!(first, '"' | '\''))?;
    let (inside, mut is_escaped) = (&text[1..], false);
    let end = inside.find(|character| {
        let is_end = character == quote && !is_escaped;
        is_escaped = character == '\\' && !is_escaped;
        is_end
    });
    Some(end.map_or((inside, ""), |end| (&inside[..end], &inside[end + 1..])))
}

//! Numbers and names as a tired reader wants them.

use itertools::Itertools;

/// Names come from the systems being watched, so nothing in them may steer a terminal.
pub fn printable(text: &str) -> String {
    let harmless = |character| if steers(character) { '?' } else { character };
    text.chars().map(harmless).collect()
}

/// As [`printable`], for text whose line breaks are ours.
pub fn printable_lines(text: &str) -> String {
    text.split('\n').map(printable).join("\n")
}

pub fn steers(character: char) -> bool {
    let reorders_text = matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    character.is_control() || reorders_text
}

/// Three significant digits or so: `0.25`, `7.5`, `412`, `12,480`.
pub fn number(value: f64) -> String {
    let decimals = match value.abs() {
        size if size >= 9.95 => return grouped(value.round() as i64),
        size if size >= 1.0 => 1,
        _ => 2,
    };
    let text = format!("{value:.decimals$}");
    match text.trim_end_matches('0').trim_end_matches('.') {
        "-0" => "0".to_owned(),
        text => text.to_owned(),
    }
}

fn grouped(value: i64) -> String {
    let digits = value.unsigned_abs().to_string();
    let groups = digits.as_bytes().rchunks(3).rev();
    let sign = if value < 0 { "-" } else { "" };
    format!("{sign}{}", groups.map(String::from_utf8_lossy).join(","))
}

/// At most five characters, for table cells: `412`, `12k`, `1.2M`.
pub fn compact(value: f64) -> String {
    match value.abs() {
        size if size >= 999_500_000.0 => format!("{}G", number(value / 1e9)),
        size if size >= 999_500.0 => format!("{}M", number(value / 1e6)),
        size if size >= 9_999.5 => format!("{}k", number(value / 1e3)),
        _ => number(value).replace(',', ""),
    }
}

/// A share between 0 and 1.
pub fn percent(share: f64) -> String {
    if share > 0.0 && share < 0.0001 {
        return "<0.01%".to_owned();
    }
    format!("{}%", number(share * 100.0))
}

pub fn bytes(count: f64) -> String {
    const UNITS: [&str; 5] = ["B", "KB", "MB", "GB", "TB"];
    let step = (count.abs().max(1.0).log(1024.0) as usize).min(UNITS.len() - 1);
    let scaled = count / 1024_f64.powi(step as i32);
    format!("{} {}", number(scaled), UNITS[step])
}

pub fn duration(seconds: f64) -> String {
    let (size, unit) = match seconds.abs() {
        0.0 => (0.0, "s"),
        span if span < 0.001 => (seconds * 1e6, "us"),
        span if span < 1.0 => (seconds * 1e3, "ms"),
        span if span < 120.0 => (seconds, "s"),
        span if span < 7200.0 => (seconds / 60.0, "min"),
        span if span < 172_800.0 => (seconds / 3600.0, "h"),
        _ => (seconds / 86_400.0, "days"),
    };
    format!("{} {unit}", number(size))
}

/// `1 node`, `12 nodes`, `3 processes`, `2 primaries`.
pub fn counted(count: usize, noun: &str) -> String {
    let amount = grouped(count as i64);
    match noun.strip_suffix('y') {
        _ if count == 1 => format!("1 {noun}"),
        Some(stem) if !stem.ends_with(['a', 'e', 'o']) => format!("{amount} {stem}ies"),
        _ if noun.ends_with(['s', 'x']) || noun.ends_with("ch") => format!("{amount} {noun}es"),
        _ => format!("{amount} {noun}s"),
    }
}

/// `a`, `a and b`, `a, b, c and 9 more`.
pub fn listed<T: AsRef<str>>(items: &[T], at_most: usize) -> String {
    let joined = |items: &[T]| items.iter().map(T::as_ref).join(", ");
    match items {
        // "And 1 more" is no shorter than its name.
        _ if items.len().saturating_sub(at_most) > 1 => {
            let left_out = items.len() - at_most;
            format!("{} and {left_out} more", joined(&items[..at_most]))
        }
        [] | [_] => joined(items),
        [first @ .., last] => format!("{} and {}", joined(first), last.as_ref()),
    }
}

/// `cluster|nodes` as a user would type it.
pub fn command_name(counted_as: &str) -> String {
    counted_as.replace('|', " ").to_uppercase()
}

/// The candidate that a misspelt name most likely meant.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let distance = |candidate: &&str| strsim::damerau_levenshtein(name, candidate);
    candidates.into_iter().min_by_key(distance)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_about_three_digits() {
        let shown = [0.0, 0.254, 7.0, 7.54, 9.97, 412.4, 12_480.0, -1200.0].map(number);
        assert_eq!(shown, ["0", "0.25", "7", "7.5", "10", "412", "12,480", "-1,200"]);
        assert_eq!([4120.0, 12_480.0, 1.2e6].map(compact), ["4120", "12k", "1.2M"]);
        assert_eq!([512.0, 1536.0].map(bytes), ["512 B", "1.5 KB"]);
        assert_eq!([0.000_043, 0.03, 600.0].map(duration), ["43 us", "30 ms", "10 min"]);
    }

    #[test]
    fn lists_and_counts_read_as_english() {
        assert_eq!(listed(&["a", "b", "c"], 3), "a, b and c");
        assert_eq!(listed(&["a", "b", "c"], 1), "a and 2 more");
        assert_eq!(counted(2, "primary"), "2 primaries");
        assert_eq!(counted(2, "key"), "2 keys");
    }

    #[test]
    fn control_characters_never_survive() {
        assert_eq!(printable("a\x1b[2J\u{9b}\u{202e}\nb"), "a?[2J???b");
    }
}

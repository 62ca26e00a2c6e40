//! What kind of thing a value is, going by its first bytes.
//!
//! A value is an error by its shape and not by a word somewhere in it: an article about errors, or
//! a document whose `error` is null, is ordinary content.

mod json;

use std::io::Read;
use std::sync::LazyLock;

use regex::Regex;

use crate::evidence::keyspace::ValueClass::{self, *};
use crate::evidence::server_output::key_name::unescape;
use json::{outer_members, quoted};

/// Words by which a purge can tell an error from its neighbours, most telling first.
const MARKS: [&str; 20] = [
    "exception",
    "traceback",
    "unavailable",
    "gateway",
    "server error",
    "timeout",
    "refused",
    r#""error":""#,
    r#""error": ""#,
    r#""error":{"#,
    r#""error": {"#,
    r#""errors":[{"#,
    r#""errors": [{"#,
    r#":"error""#,
    r#": "error""#,
    "error",
    "500",
    "502",
    "503",
    "504",
];
const MOST_UNPACKED: u64 = 2048;
/// A value may be compressed and wrapped, and its body wrapped again.
const MOST_LAYERS: usize = 4;

const FAULT: &str = r"(?:internal[ _]?(?:server[ _]?)?error|server[ _]error|bad[ _]gateway|gateway[ _]time-?out|(?:service|server|backend|upstream|database)[ _](?:is )?(?:temporarily )?(?:unavailable|down)|too many (?:requests|connections)|connection (?:refused|reset|timed out|failed|error)|unknown error|down for maintenance|(?:request|read|upstream|operation) time(?:d )?out|upstream (?:connect )?error|no healthy upstream|backend fetch failed|econn(?:refused|reset)|etimedout|deadline[ _]exceeded|something went wrong|an? (?:\w+ )?error (?:has )?occurred|whitelabel error|(?:application|database|runtime|proxy) error|error establishing|sqlstate|(?:could not|unable to|failed to) (?:connect|fetch|load))";
const ABSENT: &str = r"(?:not[ _-]?found|no[ _]?such|does ?n[o']t[ _]?exist|no[ _](?:results?|data|match|record|\w+[ _]found)|unknown[ _](?:user|id|key|item|product|sku)|nxdomain|\x22(?:missing|deleted|gone)\x22\s*[,}])";

macro_rules! patterns {
    ($($name:ident = $pattern:expr;)*) => {$(
        static $name: LazyLock<Regex> = LazyLock::new(|| {
            let pattern = $pattern.replace("FAULT", FAULT).replace("ABSENT", ABSENT);
            Regex::new(&pattern).expect("the tests use every pattern")
        });
    )*};
}

patterns! {
    NOTHING = r"(?i)^[[:punct:] ]*(?:null|nil|none|n|undefined|miss(?:ing)?|empty|absent|negative|tombstone|(?:404\W*)?ABSENT)?[[:punct:] ]*$";
    NULL_OBJECT = r"NullValue|(?:NotFound|NoSuch\w+|DoesNotExist|NoResult)(?:Exception|Error)?";
    SCALAR = r"^(?s:.{0,8}|[-+]?[0-9.]+)$";
    STATUS_LINE = r"^(?s:.{0,8})HTTP/[0-9.]+ ([0-9]{3})";
    STATUS_FIELD = r#"(?i)status(?:_?code)?["';:= ]{1,4}(?:i:)?([0-9]{3})(?:[^0-9]|$)"#;
    HEADING = r"(?i)<(?:title|h1|h2)[^>]*>\s*(?:(?:[^<]*[|:,!–-] *(?:but )?)?(?:(?:http )?(?:status |error )?5[0-9]{2}[^a-z0-9<]*)?FAULT|(?:error|error 5[0-9]{2}|5[0-9]{2} error)\s*(?:<|[|–-] ))|>\s*5[0-9]{2}[^a-z0-9<]+FAULT|^(?:<\?xml[^>]*>\s*)?<error>|<\w+:Fault>";
    ABSENT_HEADING = r"(?i)<(?:title|h1)[^>]*>\s*(?:404|(?:page )?ABSENT)";
    TRACE = r#"Traceback \(most recent call last\)|(?:\n|\\n)(?:\s|\\t)+at [^\n(]{3,200}\([^\n)]*(?::[0-9]+|Native Method)\)|(?:\n|\\n) +at [^\n]{3,200}:line [0-9]|goroutine [0-9]+ \[|Stack trace:(?:\s|\\n)*#0|\.rb:[0-9]+:in "#;
    SERIALISED_EXCEPTION = r"^(?s:.{0,160})[a-zA-Z\x22](?:Exception|Error)(?:[^a-z]|$)|java\.lang\.Throwable";
    LOGGED_EXCEPTION = r"^(?s:.{0,60})[A-Za-z](?:Exception|Error): ";
    EXCEPTION_NAME = r"^(?:[A-Za-z0-9_]+[.$\\:]+)*[A-Za-z]*(?:Exception|Error)(?:[:(]|$)";
    MESSAGE = r"(?i)^\W{0,4}(?:(?:error|err|fatal|panic|exception)(?:\s*[:!]|[ _]5[0-9]{2}|\W*$)|(?:http )?5[0-9]{2}\W+error|http 5[0-9]{2}\W*$|.{0,60}FAULT)";
    ANY_FAULT = r"(?i)FAULT";
    ANY_ABSENT = r"(?i)ABSENT";
    NO_ERROR = r#"(?i)^(?:null|none|false|-?[0-9]|\[\s*\]|\{\s*\}|["'](?:|0|ok|no|none|null|false|success)["']|\{\s*"code"\s*:\s*(?:0|null))"#;
}

pub fn of(head: &[u8]) -> ValueClass {
    of_layer(head, MOST_LAYERS)
}

pub fn marks(head: &[u8]) -> Vec<&'static str> {
    let text = String::from_utf8_lossy(head).to_ascii_lowercase();
    MARKS.into_iter().filter(|mark| text.contains(mark)).collect()
}

/// A hash is classed as the document that has its fields for members.
pub fn hash_as_json<'a>(fields: impl Iterator<Item = (&'a [u8], &'a [u8])>) -> Vec<u8> {
    let member = |(name, value): (&[u8], &[u8])| {
        let [name, value] = [name, value].map(String::from_utf8_lossy);
        let value = serde_json::from_str(&value).unwrap_or_else(|_| value.as_ref().into());
        (name.into_owned(), value)
    };
    serde_json::Value::Object(fields.map(member).collect()).to_string().into_bytes()
}

fn of_layer(head: &[u8], layers_left: usize) -> ValueClass {
    let Some(layers_left) = layers_left.checked_sub(1) else { return Text };
    if let Some(unpacked) = unpacked(head) {
        return of_layer(&unpacked, layers_left);
    }
    let text = String::from_utf8_lossy(head);
    let text = text.trim_start_matches(['\u{feff}', ' ', '\n', '\r', '\t']);
    let is_binary = text.contains(|it: char| it == '\u{fffd}' || (it < ' ' && !it.is_whitespace()));
    if let Some(class) = status(&STATUS_LINE, text) {
        return class;
    }
    match text.as_bytes() {
        _ if !is_binary && NOTHING.is_match(text) => Negative,
        [b'{', ..] if !is_binary => of_document(text, layers_left),
        [b'"', ..] => of_string(text, layers_left).unwrap_or(Text),
        _ if HEADING.is_match(text) => ErrorPage,
        _ if ABSENT_HEADING.is_match(text) => Negative,
        [b'<', ..] if text.len() < 300 && ANY_FAULT.is_match(text) => ErrorPage,
        [b'<', ..] if !is_binary => Markup,
        [b'[', ..] if text.len() < 300 && text.contains(['"', '\'']) => of_tuple(text),
        [b'[', b'{' | b'"' | b'[', ..] => Json,
        [b'O' | b'a', b':', b'0'..=b'9', ..] => of_object(text),
        _ if is_binary && head.len() > 8 => of_object(text),
        _ => of_text(text),
    }
}

fn of_text(text: &str) -> ValueClass {
    let is_error =
        [&EXCEPTION_NAME, &LOGGED_EXCEPTION, &MESSAGE].iter().any(|it| it.is_match(text));
    match text {
        _ if text.len() < 200 && (is_error || text.len() < 50) && is_about_absence(text) => {
            Negative
        }
        _ if TRACE.is_match(text) => StackTrace,
        _ if is_error => ErrorText,
        _ if text.len() < 200
            && let Some(class) = status(&STATUS_FIELD, text) =>
        {
            class
        }
        _ if SCALAR.is_match(text) => Flag,
        _ => match text.split_once("\r\n\r\n") {
            Some((_, body)) if text.starts_with("HTTP/") => of_layer(body.as_bytes(), 2),
            _ => Text,
        },
    }
}

/// What Java, pickle, PHP, Marshal or MessagePack wrote.
fn of_object(text: &str) -> ValueClass {
    match status(&STATUS_FIELD, text) {
        Some(class) => class,
        None if NULL_OBJECT.is_match(text) => Negative,
        None if SERIALISED_EXCEPTION.is_match(text) => Exception,
        None if TRACE.is_match(text) => StackTrace,
        None if text.len() < 600 && ANY_FAULT.is_match(text) => ErrorText,
        None => Binary,
    }
}

/// A short list, such as a status with its body, or a class name with its object.
fn of_tuple(text: &str) -> ValueClass {
    let first = text[1..].trim_start();
    match quoted(first) {
        Some((name, _)) if NULL_OBJECT.is_match(name) => Negative,
        Some((name, _)) if name.contains('.') && EXCEPTION_NAME.is_match(name) => Exception,
        _ if first.starts_with('5') && ANY_FAULT.is_match(text) => HttpError,
        _ => Json,
    }
}

fn of_document(text: &str, layers_left: usize) -> ValueClass {
    let classes = outer_members(text).into_iter().filter_map(|(name, value)| {
        let name = name.to_ascii_lowercase().replace(['_', '-', '@', '$'], "");
        of_member(&name, value, text, layers_left)
    });
    let classes: Vec<ValueClass> = classes.collect();
    match classes.iter().min() {
        Some(HttpError) => HttpError,
        Some(_) if classes.contains(&Negative) || is_about_absence(text) => Negative,
        Some(class) => *class,
        None => Json,
    }
}

fn of_member(name: &str, value: &str, document: &str, layers_left: usize) -> Option<ValueClass> {
    let string = quoted(value).map(|(string, _)| string);
    let code = || by_status(string.unwrap_or(value).split(|it: char| !it.is_ascii_digit()).next()?);
    let has_a_mark = || !marks(document.replace(char::is_numeric, "").as_bytes()).is_empty();
    match name {
        "status" | "result" | "type"
            if string.is_some_and(|it| it.eq_ignore_ascii_case("error")) =>
        {
            Some(ErrorJson)
        }
        "status" | "statuscode" | "httpstatus" | "httpcode" | "responsecode" | "errorcode"
        | "error"
            if code().is_some() =>
        {
            code()
        }
        // A code may be a product's or an area's.
        "code" if code().is_some() => code().filter(|_| has_a_mark()),
        "success" | "ok" if value.starts_with(['f', 'F']) => has_a_mark().then_some(ErrorJson),
        "error" | "errors" | "err" | "errormessage" | "errormsg" | "errmsg" | "exception"
        | "fault" | "stacktrace" | "traceback" => (!NO_ERROR.is_match(value)).then_some(ErrorJson),
        "class" | "type" | "name" | "classname" if EXCEPTION_NAME.is_match(string?) => {
            Some(Exception)
        }
        "found" | "exists" => value.starts_with(['f', 'F']).then_some(Negative),
        "body" | "content" | "data" | "value" | "payload" | "response" | "html" | "result"
        | "status" | "message" | "msg" | "detail" | "reason" | "code" | "stack" | "trace" => {
            of_string(value, layers_left).filter(|class| class.is_error())
        }
        _ => None,
    }
}

fn of_string(text: &str, layers_left: usize) -> Option<ValueClass> {
    let inside = quoted(text)?.0.replace("\\u003c", "<").replace("\\u003e", ">");
    Some(of_layer(&unescape(inside.as_bytes()), layers_left))
}

fn is_about_absence(text: &str) -> bool {
    ANY_ABSENT.is_match(text) && !ANY_FAULT.is_match(text) && !TRACE.is_match(text)
}

fn status(pattern: &Regex, text: &str) -> Option<ValueClass> {
    by_status(&pattern.captures(text)?[1])
}

/// Asking again would bring the same 404, so caching it is a choice; a 503 or a 429 passes.
fn by_status(code: &str) -> Option<ValueClass> {
    match code.parse().ok()? {
        500..=511 | 520..=530 | 599 | 408 | 429 => Some(HttpError),
        400..=451 => Some(Negative),
        _ => None,
    }
}

/// As much as can be made of the beginning of a compressed value.
fn unpacked(head: &[u8]) -> Option<Vec<u8>> {
    let decoder: Box<dyn Read> = match head {
        [0x1f, 0x8b, ..] => Box::new(flate2::read::GzDecoder::new(head)),
        [0x78, 0x01 | 0x5e | 0x9c | 0xda, ..] => Box::new(flate2::read::ZlibDecoder::new(head)),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => Box::new(zstd::Decoder::new(head).ok()?),
        _ => return None,
    };
    let mut unpacked = Vec::new();
    let _ = decoder.take(MOST_UNPACKED).read_to_end(&mut unpacked);
    Some(unpacked).filter(|unpacked| !unpacked.is_empty())
}

#[cfg(test)]
mod tests;

//! The lines that importers are given, whatever was put around them.

use std::cell::RefCell;
use std::rc::Rc;

use itertools::Itertools;
use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::base::seeded::seeded;

const START_MS: i64 = 1_772_334_760_000;
const JAVA: &str = "ERROR could not read \"user\"
java.io.IOException: Broken pipe
\tat com.shop.Cache.get(Cache.java:88)
\tat com.shop.Orders.list(Orders.java:12)

INFO done
";
const PYTHON: &str = "Traceback (most recent call last):
  File \"shop.py\", line 3, in get
    return cache.get(key)
OSError: no
";
const GO: &str = "goroutine 1 [select]:\nmain.get()\n\t/app/main.go:42 +0x1d\n";
const SERVER: &str =
    "7:M 01 Mar 2026 03:12:40.250 * Ready\n7:M 01 Mar 2026 03:12:41.250 # Stopping\n";

#[derive(Debug)]
struct Seen {
    text: String,
    at: Option<Timestamp>,
    form: Form,
    label: String,
    sender: String,
    number: u64,
}

struct Collector(Rc<RefCell<Vec<Seen>>>);

impl TextImporter for Collector {
    fn take(&mut self, line: &Line) -> bool {
        self.0.borrow_mut().push(Seen {
            text: line.text.to_owned(),
            at: line.time.map(|time| time.at),
            form: line.form,
            label: line.label.to_owned(),
            sender: line.sender(),
            number: line.number,
        });
        true
    }

    fn finish(self: Box<Self>, _: &mut Found) {}
}

fn seen_in(text: &str) -> Vec<Seen> {
    let seen = Rc::default();
    read(text.as_bytes(), Timestamp(START_MS), &mut [Box::new(Collector(Rc::clone(&seen)))])
        .unwrap();
    seen.take()
}

fn texts_in(text: &str) -> Vec<String> {
    seen_in(text).into_iter().map(|line| line.text).collect()
}

fn trimmed(text: &str) -> Vec<&str> {
    text.lines().map(str::trim).collect()
}

#[test]
fn a_prefix_that_no_list_has_is_learnt_from_the_lines() {
    for prefix in [
        "2026-03-01T03:12:40.123000+00:00 ecs/shop/4f1c ",
        "2026-03-01T03:12:40.123456+00:00 app[web.1]: ",
        "2026-03-01T03:12:40.12+0000 [APP/PROC/WEB/0] OUT ",
        "shop-7d9-x2 app ",
        "INFO   | jvm 1    | 2026/03/01 03:12:40 | ",
        "\x1b[32m0|shop  |\x1b[0m ",
        "logs/shop.log:120:",
        "<<größe>> {zone=b} ~ ",
    ] {
        for clean in [JAVA, PYTHON, GO, SERVER] {
            let text: String = clean.lines().flat_map(|line| [prefix, line, "\n"]).collect();
            assert_eq!(texts_in(&text), trimmed(clean), "{prefix}");
        }
    }
}

#[test]
fn rsyslogs_escapes_are_undone_and_an_orders_number_is_not() {
    let line =
        |text: &str| format!("2026-03-01T03:12:40Z app1 java: {}\n", text.replace('\t', "#011"));
    assert_eq!(texts_in(&JAVA.lines().map(line).join("")), trimmed(JAVA));
    let joined = format!("Mar  1 03:12:40 app1 shop: {}", PYTHON.trim().replace('\n', "#012"));
    assert_eq!(texts_in(&joined), trimmed(PYTHON));
    assert_eq!(texts_in("order #0123\n"), ["order #0123"]);
}

#[test]
fn a_message_that_names_a_frame_is_no_prefix() {
    let log = "ERROR slow call at a.B.c(B.java:1)\nERROR slow call at a.B.d(B.java:2)\n\
        IOException: \tat a.B.c(B.java:1)\nIOException: \tat a.B.d(B.java:2)\n";
    assert_eq!(texts_in(log), trimmed(log));
}

#[test]
fn the_sender_is_the_margin_without_its_time() {
    let seen = seen_in("cache-1  | 2026-03-01T03:12:40Z ready\nready\n");
    assert_eq!([&seen[0].sender, &seen[1].sender], ["cache-1", ""]);
}

/// A record for each line, a second apart.
fn records(text: &str, record: impl Fn(&str, i64) -> Value) -> Vec<Value> {
    text.lines().zip(0..).map(|(line, second)| record(line, START_MS + second * 1000)).collect()
}

#[test]
fn every_export_gives_the_programs_lines_in_order_with_their_times() {
    let journald = records(
        JAVA,
        |line, at| json!({"PRIORITY": "6", "MESSAGE": line, "__REALTIME_TIMESTAMP": format!("{at}000")}),
    );
    let coloured = records(
        JAVA,
        |line, at| json!({"MESSAGE": format!("\x1b[0m{line}").as_bytes(), "__REALTIME_TIMESTAMP": at * 1000}),
    );
    let docker = records(
        JAVA,
        |line, at| json!({"log": format!("{line}\n"), "stream": "stderr", "time": Timestamp(at).rfc3339()}),
    );
    let events =
        records(JAVA, |line, at| json!({"timestamp": at, "message": line, "ingestionTime": 1}));
    let rows = records(JAVA, |line, at| {
        let at = Timestamp(at).rfc3339();
        json!([{"field": "@timestamp", "value": at}, {"field": "@message", "value": line}])
    });
    let google = records(
        JAVA,
        |line, at| json!({"labels": {"a": ["b"]}, "severity": "INFO", "textPayload": line, "timestamp": Timestamp(at).rfc3339()}),
    );
    let newest_first = |records: &[Value]| records.iter().rev().cloned().collect_vec();
    let documents = [
        json!({"events": events, "searchedLogStreams": [{"logStreamName": "a"}]}),
        json!({"results": newest_first(&rows), "status": "Complete"}),
        json!({"took": 1, "hits": {"hits": events.iter().map(|it| json!({"_source": it})).collect_vec()}}),
        json!(newest_first(&google)),
    ];
    let mut exports = Vec::new();
    for values in documents.into_iter().map(|it| vec![it]).chain([journald, coloured, docker]) {
        exports.push(values.iter().map(|value| format!("{value}\n")).join(""));
        exports.push(values.iter().map(|value| format!("{value:#}\n")).join(""));
    }
    for export in exports {
        // CloudWatch's list of streams is given too, since it might have been records.
        let seen = seen_in(&export).into_iter().filter(|it| it.form == Form::Plain).collect_vec();
        assert_eq!(seen.iter().map(|line| &line.text).collect_vec(), trimmed(JAVA), "{export}");
        assert_eq!(seen[2].at, Some(Timestamp(START_MS + 2000)), "{export}");
    }
}

#[test]
fn a_list_on_one_line_may_be_longer_than_any_block() {
    let list = json!(records(&"a } b\n".repeat(9000), |line, at| json!({"time": at, "log": line})));
    assert_eq!(texts_in(&list.to_string()), ["a } b"; 9000]);
}

#[test]
fn a_programs_own_record_keeps_its_fields_and_gives_its_trace_as_lines() {
    let plain = r#"{"level":50,"time":1772334760000,"msg":"no","cache":"redis"}"#;
    let [record] = &seen_in(plain)[..] else { panic!() };
    assert_eq!((&*record.text, &*record.label, record.form), (plain, "ERROR", Form::Record));
    assert_eq!(record.at, Some(Timestamp(START_MS)));

    let traced = json!({"level": "warn", "stack": "Error: no\n    at get (a.js:1:2)", "id": "7"});
    let expected = [r#"{"level":"warn","id":"7","#, "Error: no", "at get (a.js:1:2)"];
    assert_eq!(texts_in(&traced.to_string()), expected);
    assert_eq!(texts_in(&json!({"MESSAGE": traced.to_string()}).to_string()), expected);
}

#[test]
fn the_tags_of_a_javacore_are_no_prefix() {
    let javacore = "3XMTHREADINFO3     Java callstack:\n\
        4XESTACKTRACE          at shop/Cache.get(Cache.java:20)\n\
        4XESTACKTRACE          at shop/Cart.show(Cart.java:7)";
    assert_eq!(texts_in(javacore), trimmed(javacore));
}

#[test]
fn json_that_is_no_log_is_left_as_it_is() {
    let dump = json!({"threads": [{"threadName": "message", "stackTrace": [{"line": 1}]}]});
    let slow_log = json!([[1, 1_772_334_760, 9, ["SET", "message"]]]);
    for text in
        [format!("{dump:#}"), dump.to_string(), format!("{slow_log:#}"), slow_log.to_string()]
    {
        assert_eq!(texts_in(&text), trimmed(&text));
    }
}

#[test]
fn a_damaged_or_cut_record_is_marked_and_spoils_no_other() {
    let export = "[\n{\"message\": \"a\"},\n{\"message\": \"b\n},\n{\"message\": \"c\"},\n{\"mess";
    let seen = seen_in(export).into_iter().map(|line| (line.number, line.form)).collect_vec();
    assert_eq!(seen, [(2, Form::Plain), (3, Form::Damaged), (5, Form::Plain), (6, Form::Damaged)]);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_text_can_be_read(
        text in r#"(\{"message":|"log"|[\[\]{}",\\ \n\r\t\x1b]|é|\u{a0}|#01[12]|at a\.b\(\)|:M 01 Mar 2|3:12:40|a\|){0,40}"#,
    ) {
        let most = text.matches(['\n', '\r']).count() as u64 + 1;
        prop_assert!(seen_in(&text).iter().all(|line| (1..=most).contains(&line.number)));
    }
}

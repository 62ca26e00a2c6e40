//! Reports in every format: no secret in them, no name that is more than text, none if redacted.

use std::fs;
use std::process::Command;
use std::sync::LazyLock;

use serde_json::{Value, json};
use tempfile::TempDir;
use unicode_width::UnicodeWidthStr;

use crate::recording::{KEPT, path_in};
use crate::support::program::{alarms, run};
use crate::support::servers::Fleet;
use crate::support::traffic::Traffic;

const FORMATS: [&str; 4] = ["text", "markdown", "html", "json"];
/// Every planted secret has the one, and every planted name the other.
const SECRET: &str = "s3cret";
const PRIVATE: &str = "acme";
const HOSTILE: &str = "<img src=x onerror=alert(1)></text></svg><script>\"]|[a](http://x)```\n# \u{1b}[2J\u{9b}\u{202e}";

/// A real storm with planted secrets, beside a deadlocked application whose names are hostile.
static PLANTED: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let settings =
        ["requirepass s3cret-password", "slowlog-log-slower-than 0", "slowlog-max-len 9000"];
    let (fleet, folder) = (Fleet::cluster(1, 0, &settings).unwrap(), TempDir::new().unwrap());
    let (file, messages) = (path_in(&folder, "planted"), path_in(&folder, "messages"));
    fs::write(&messages, hostile_application()).unwrap();
    let commands = [
        "ACL SETUSER acme-user on >s3cret-of-user +@all ~*",
        "AUTH acme-user s3cret-of-user",
        "CLIENT SETNAME acme<script>alert(1)</script>",
        "SET acme:key s3cret-value",
        "EVAL return'acme-s3cret-script' 1 acme:key s3cret-argument",
    ];
    let _traffic =
        Traffic::start(&fleet.servers[0], &[&commands[..], &["CLUSTER NODES"; 5]].concat());
    let url = format!("redis://:s3cret-password@{}", fleet.seed());
    let agent = format!("TOKEN=s3cret-in-command sh -c 'cat {messages}; cat >/dev/null'");
    let recorded = run(&[
        "record",
        &url,
        "--agent",
        &agent,
        "--allow",
        "attach,scan,values",
        "--for",
        "5s",
        "-o",
        &file,
    ]);
    assert_eq!(recorded.status, 0, "{recorded:?}");
    fs::read(file).unwrap()
});

/// Two threads, each of which holds the one connection that the other waits for.
fn hostile_application() -> String {
    let name = |kind: &str, number: u64| format!("{HOSTILE}{PRIVATE}-{kind}-{number}");
    let pool = |id: u64| json!({"id": id.to_string(), "node": name("node", id), "max": 1, "in_use": 1, "waiters": 1});
    let holders =
        [0, 1].map(|id| json!({"pool": pool(id), "connections": [[id]], "waiting": [1 - id]}));
    let threads = [0, 1].map(|id| json!({"id": id, "name": name("thread", id), "stack": 0}));
    let messages = [
        json!({"type": "hello", "protocol": 1, "pid": 7, "host": "app1.acme.example", "name": name("app", 0)}),
        json!({"type": "pools", "pools": [pool(0), pool(1)]}),
        json!({"type": "holders", "pools": holders, "threads": threads, "stacks": [[HOSTILE]]}),
    ];
    messages.map(|message| format!("{message}\n")).concat()
}

fn planted_report(format: &str, flags: &[&str]) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, &*PLANTED).unwrap();
    let run =
        run(&[&["report", file.path().to_str().unwrap(), "--format", format], flags].concat());
    assert_eq!(run.status, 1, "{run:?}");
    run.output
}

/// Written from `docs/recordings.md`, and not with the program's own reader.
fn unpacked(recording: &[u8]) -> String {
    let (mut rest, mut dictionary, mut text) = (&recording[16..], Vec::new(), Vec::new());
    while !rest.is_empty() {
        let field = |at: usize| u32::from_le_bytes(rest[at..at + 4].try_into().unwrap()) as usize;
        let (is_dictionary, packed) = (rest[4] & 1 == 1, &rest[41..41 + field(29)]);
        let with = if is_dictionary { &[][..] } else { &dictionary };
        let plain = zstd::bulk::Decompressor::with_dictionary(with)
            .unwrap()
            .decompress(packed, field(25))
            .unwrap();
        text.extend(&plain);
        rest = &rest[41 + packed.len()..];
        if is_dictionary {
            dictionary = plain;
        }
    }
    String::from_utf8(text).unwrap()
}

#[test]
fn no_password_or_value_is_in_a_recording_or_a_report() {
    let recording = unpacked(&PLANTED);
    assert!(
        ["acme:key", "acme-user", r#""command":"eval""#].iter().all(|it| recording.contains(it))
    );
    for text in FORMATS.map(|format| planted_report(format, &[])).into_iter().chain([recording]) {
        assert!(!text.contains(SECRET), "{text}");
    }
}

#[test]
fn a_redacted_report_has_no_name_and_the_same_reasoning() {
    for format in FORMATS {
        let (plain, redacted) =
            (planted_report(format, &[]), planted_report(format, &["--redact"]));
        for name in [PRIVATE, "127.0.0.1"] {
            assert!(plain.contains(name) && !redacted.contains(name), "{name} in {redacted}");
        }
    }
    let [plain, redacted] = [&[][..], &["--redact"]]
        .map(|flags| serde_json::from_str::<Value>(&planted_report("json", flags)).unwrap());
    assert!(["pool-deadlock", "topology-storm"].iter().all(|it| alarms(&plain).contains(it)));
    assert_eq!(alarms(&redacted), alarms(&plain));
    assert_eq!(redacted["about"]["target"], redacted["nodes"][0]["address"]);
    let pools = &redacted["processes"][0]["pools"];
    assert!(
        pools[0]["holding"] == pools[1]["waiting"] && pools[0]["holding"] != pools[0]["waiting"]
    );
    assert!(!redacted["timeline"].to_string().contains("could not be redacted"));
}

#[test]
fn hostile_names_stay_text_in_a_terminal_in_markdown_and_in_mermaid() {
    for text in FORMATS.map(|format| planted_report(format, &[])) {
        assert!(!text.contains(|it: char| it.is_control() && it != '\n' || it == '\u{202e}'));
    }
    let markdown = planted_report("markdown", &[]);
    let (mut fence, mut has_graph) = (None::<&str>, false);
    for line in markdown.lines() {
        match fence {
            Some(open) if line == open.trim_end_matches("mermaid") => fence = None,
            Some("```mermaid") => {
                has_graph |= line.contains("#60;img");
                assert!(
                    line.matches('"').count() <= 2 && !line.replace("<br>", "").contains('<'),
                    "{line}"
                );
            }
            Some(_) => {}
            None if line.starts_with("```") => fence = Some(line),
            None if line == "</details>" || line.starts_with("<details><summary>Appendix") => {}
            None => assert!(
                !["<", "[a](", "http://", "```"].iter().any(|it| line.contains(it)),
                "{line}"
            ),
        }
    }
    assert!(has_graph && fence.is_none(), "{markdown}");
}

#[test]
fn in_chromium_the_page_fits_a_phone_has_its_pictures_and_runs_nothing() {
    let folder = TempDir::new().unwrap();
    fs::write(path_in(&folder, "report.html"), planted_report("html", &[])).unwrap();
    let probe = r#"<iframe src="report.html" width="360" height="9000" onload="
        const page = this.contentDocument, count = it => page.querySelectorAll(it).length;
        document.body.textContent = JSON.stringify({
            active: count('script, img, a, link, iframe, [onerror]'),
            pictures: [...page.querySelectorAll('figure > svg')].map(it => it.ariaLabel),
            overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
            shown: page.body.innerText.includes('onerror=alert(1)'),
        })"></iframe>"#;
    fs::write(path_in(&folder, "probe.html"), probe).unwrap();
    let mut chromium = Command::new("chromium");
    chromium.args(["--headless", "--no-sandbox", "--allow-file-access-from-files", "--dump-dom"]);
    chromium.args(["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]);
    chromium.arg(format!("--user-data-dir={}", path_in(&folder, "profile")));
    let page = chromium.arg(format!("file://{}", path_in(&folder, "probe.html"))).output().unwrap();
    let page = String::from_utf8(page.stdout).unwrap();
    let seen: Value =
        serde_json::from_str(&page[page.find('{').unwrap()..=page.rfind('}').unwrap()]).unwrap();
    assert_eq!(
        (&seen["active"], &seen["overflow"], &seen["shown"]),
        (&json!(0), &json!(0), &json!(true))
    );
    for picture in ["Pool occupancy", "The wait graph", "A chart over time"] {
        assert!(seen["pictures"].as_array().unwrap().contains(&json!(picture)), "{seen}");
    }
}

#[test]
fn text_fits_80_columns_and_opens_with_the_answer() {
    let text = planted_report("text", &[]);
    assert!(text.lines().all(|line| line.width() <= 80), "{text}");
    let text = run(&["report", KEPT]).output;
    let first_screen = text.lines().take(24).collect::<Vec<_>>().join("\n");
    for words in ["What:", "deadlocked", "When:", "How sure: Proved", "Do now:", "Cause:"] {
        assert!(first_screen.contains(words), "{first_screen}");
    }
}

#[test]
fn a_file_is_replaced_only_when_that_is_asked_for() {
    let folder = TempDir::new().unwrap();
    let (page, recording) = (path_in(&folder, "page.HTML"), path_in(&folder, "recording"));
    fs::write(&page, "mine").unwrap();
    fs::copy(KEPT, &recording).unwrap();
    run(&["report", KEPT, "-o", &page]).assert_refused(2, "--force");
    run(&["report", KEPT, "-o", &recording, "--force"]).assert_refused(2, "it is a recording");
    assert_eq!(fs::read_to_string(&page).unwrap(), "mine");
    assert_eq!(run(&["report", KEPT, "-o", &page, "--force"]).status, 1);
    assert!(fs::read_to_string(&page).unwrap().starts_with("<!doctype html>"));
}

//! `rediag playbooks`, users' own playbooks, and the pages about them.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use crate::support::program::{Run, check_that, entry, run};
use crate::support::servers::Server;
use crate::support::traffic::Traffic;

fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn page(name: &str) -> String {
    std::fs::read_to_string(in_project("docs").join(name)).unwrap()
}

fn example() -> String {
    let guide = page("writing-playbooks.md");
    guide.split("```toml\n").nth(1).unwrap().split("```").next().unwrap().to_owned()
}

fn folder_of(files: &[(&str, String)]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
    folder
}

fn checked(files: &[(&str, String)]) -> Run {
    run(&["playbooks", "check", folder_of(files).path().to_str().unwrap()])
}

fn table_row(file: &Path) -> String {
    let playbook: toml::Table = std::fs::read_to_string(file).unwrap().parse().unwrap();
    let list = |key: &str| {
        let items = playbook.get(key).and_then(|it| it.as_array()).into_iter().flatten();
        items.map(|item| item.as_str().unwrap()).join(", ")
    };
    let id = playbook["id"].as_str().unwrap();
    let about = playbook["about"].as_str().unwrap().split_whitespace().join(" ");
    let (symptoms, explains) = (list("symptoms"), list("explains"));
    format!("| [`{id}`](../playbooks/{id}.toml) | {about} | {symptoms} | {explains} |\n")
}

#[test]
fn the_table_of_playbooks_is_what_the_files_say() {
    let files = std::fs::read_dir(in_project("playbooks")).unwrap();
    let table = files.map(|file| table_row(&file.unwrap().path())).sorted().join("");
    let (written, is_row) = (page("playbooks.md"), |line: &&str| line.starts_with("| [`"));
    let lines = || written.split_inclusive('\n');
    let before = lines().take_while(|line| !is_row(line)).join("");
    let after = lines().skip_while(|line| !is_row(line)).skip_while(is_row).join("");
    let made = before + &table + &after;
    if std::env::var_os("REDIAG_UPDATE_DOCS").is_some() {
        return std::fs::write(in_project("docs/playbooks.md"), made).unwrap();
    }
    assert!(made == written, "docs/playbooks.md is stale; run this test with REDIAG_UPDATE_DOCS=1");
}

#[test]
fn the_guides_example_finds_its_incident_and_nothing_else() {
    let folder = folder_of(&[("wrong-type.toml", example())]);
    let server = Server::start(&[]).unwrap();
    let arguments = [server.address(), format!("--playbook-dir={}", folder.path().display())];
    check_that("3s", &arguments, |report| entry(report, "ruled_out", "wrong-type").is_some());

    server.run("LPUSH cart item").unwrap();
    let _reader = Traffic::start(&server, &["GET cart"]);
    let report = check_that("3s", &arguments, |it| entry(it, "findings", "wrong-type").is_some());
    let finding = entry(&report, "findings", "wrong-type").unwrap();
    assert_eq!(finding["nodes"][0], server.address());
    let command = format!("redis-cli -h 127.0.0.1 -p {} INFO commandstats", server.port());
    assert_eq!(finding["fixes"][0]["copy"], command);
}

#[test]
fn a_mistake_is_reported_with_its_file_its_line_and_the_nearest_name() {
    let mistakes = [
        ("symptoms =", "symptom =", "there is no key `symptom`; the nearest is `symptoms`"),
        ("[\"errors\"]", "[\"error\"]", "the nearest is `errors`"),
        ("[\"rates\"]", "[\"rate\"]", "the nearest is `rates`"),
        ("from = \"nodes\"", "from = \"node\"", "the nearest is `nodes`"),
        ("limit.errors", "limit.erors", "the nearest is `errors`"),
        ("it.address }} refuses", "it.adress }} refuses", "the nearest is `address`"),
        (
            "it.rate.errorstat_WRONGTYPE >=",
            "it.rate.evicted_key >=",
            "the nearest is `evicted_keys`",
        ),
        ("conclude = \"mismatch\"", "conclude = \"mismach\"", "the nearest is `mismatch`"),
        ("\"warning\"", "\"warn\"", "the nearest is `warning`"),
        ("length > 0", "length >", "syntax error"),
        ("| length", "| lenght", "the nearest is `length`"),
        ("| listed", "| list3d", "the nearest is `listed`"),
        ("title = \"Wrong type\"", "title = Wrong type", "quoted"),
    ];
    let example = example();
    let names = (0..mistakes.len()).map(|number| format!("case-{number}.toml")).collect_vec();
    let files = mistakes.iter().zip(&names).map(|((right, wrong, _), name)| {
        (name.as_str(), example.replacen(right, wrong, 1).replace("wrong-type", name))
    });
    let run = checked(&files.collect_vec());
    assert_eq!(run.status, 2);
    for ((right, _, words), name) in mistakes.iter().zip(&names) {
        let line = example.lines().position(|line| line.contains(right)).unwrap() + 1;
        let says_so =
            |said: &str| said.contains(&format!("{name}:{line}: ")) && said.contains(words);
        assert!(run.errors.lines().any(says_so), "{name}:{line}: {words}\n{}", run.errors);
    }
}

#[test]
fn a_folder_that_cannot_be_used_is_refused_with_the_reason() {
    checked(&[("notes.txt", example())]).assert_refused(2, "no .toml file");
    checked(&[("a.toml", example()), ("b.toml", example())]).assert_refused(2, "another file");
    let newer = example().replace("format = 1", "format = 2\nnovelty = true");
    checked(&[("a.toml", newer)]).assert_refused(2, "use a newer rediag");
}

#[test]
fn a_playbook_saved_on_windows_is_the_same_playbook() {
    let saved = format!("\u{feff}{}", example().replace('\n', "\r\n"));
    let run = checked(&[("WRONG-TYPE.TOML", saved)]);
    assert_eq!(run.output, "No mistakes in 1 playbook: wrong-type\n", "{run:?}");
}

//! Whole files, clean and as people really save them.

use std::io::Write;

use flate2::write::GzEncoder;
use proptest::prelude::*;

use super::*;
use crate::base::seeded::seeded;
use crate::evidence::files::ImportedFile;
use crate::evidence::server::NodeSample;

const THREADS: &str = r#"2026-03-01 03:12:40
Full thread dump OpenJDK 64-Bit Server VM (17.0.9+9 mixed mode):

"Reference Handler" #2 daemon prio=10 os_prio=0 tid=0x7f01 nid=0x10 waiting on condition
   java.lang.Thread.State: RUNNABLE

"rpc-1" #20 prio=5 os_prio=0 tid=0x7f02 nid=0x11 waiting on condition  [0x7f]
   java.lang.Thread.State: WAITING (parking)
	at jdk.internal.misc.Unsafe.park(java.base@17.0.9/Native Method)
	- parking to wait for  <0x00c1> (a java.util.concurrent.locks.Condition)
	at com.shop.Cache.get(Cache.java:88)

JNI global refs: 9, weak refs: 0
"#;
const JSON_THREADS: &str = r#"{
  "threadDump": {
    "processId": "7",
    "time": "2026-03-01T03:12:40.1Z",
    "threadContainers": [
      {
        "threads": [
          {
            "tid": "3",
            "name": "main",
            "stack": [
              "com.shop.Cache.get(Cache.java:88)"
            ]
          }
        ]
      }
    ]
  }
}
"#;
const LOG: &str = "2026-03-01 03:12:40.100 ERROR failed
redis.clients.jedis.exceptions.JedisConnectionException: Failed to connect to 10.0.0.1:7001.
\tat redis.clients.jedis.Connection.connect(Connection.java:1)
Caused by: java.net.ConnectException: Connection refused
";
const INFO: &str = "# Server
redis_version:7.0.15
run_id:aaaa
tcp_port:7001
server_time_usec:1772334760000000
lru_clock:1

# Clients
connected_clients:12

# Errorstats
errorstat_OOM:count=3

# Cluster
cluster_enabled:0
";
const NUMBERED_SLOW_LOG: &str = r#"1) 1) (integer) 8
   2) (integer) 1772334760
   3) (integer) 250000
   4) 1) "SET"
      2) "user:1"
      3) "10.9.9.9:80"
      4) "secret"
   5) "10.0.0.5:41000"
   6) "web"
2) 1) (integer) 7
   2) (integer) 1772334750
   3) (integer) 90000
   4) 1) "keys"
      2) "*"
   5) "10.0.0.6:41001"
   6) ""
"#;
const PIPED_SLOW_LOG: &str = "8\n1772334760\n250000\nSET\nuser:1\n10.9.9.9:80\nsecret\n\
    10.0.0.5:41000\nweb\n7\n1772334750\n90000\nkeys\n*\n10.0.0.6:41001\n\n";
const JSON_SLOW_LOG: &str = r#"[[8,1772334760,250000,["SET","user:1","10.9.9.9:80","secret"],"10.0.0.5:41000","web"],[7,1772334750,90000,["keys","*"],"10.0.0.6:41001",""]]
"#;
const CLIENTS: &str = "id=3 addr=10.0.0.5:41000 laddr=10.0.0.1:7001 age=9 idle=9 flags=N cmd=get
id=4 addr=10.0.0.5:41001 laddr=10.0.0.1:7001 age=9 idle=8 flags=N cmd=get
";
const NODES: &str = "\
aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa 10.0.0.1:7001@17001 myself,master - 0 0 1 connected 0-99
bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb 10.0.0.2:7002@17002 master - 0 0 2 connected 100-16383
";
const SAMPLES: [&str; 8] =
    [THREADS, JSON_THREADS, LOG, INFO, NUMBERED_SLOW_LOG, PIPED_SLOW_LOG, CLIENTS, NODES];

const MARGINS: [&str; 8] = [
    "",
    "    ",
    "> ",
    "2026-03-01T05:00:00.123456789Z ",
    "2026-03-01T05:00:00.123456789Z stdout F ",
    "[pod/shop-7d9/app] 2026-03-01T05:00:00Z ",
    "Mar 01 05:00:00 app1 java[4242]: ",
    "shop-1  | ",
];

pub fn found_in(content: &[u8]) -> Found {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(content).unwrap();
    read_file(file.path()).remove(0)
}

/// The summaries of the files, and the rest of the evidence with the folder's name left out.
fn imported(contents: &[&[u8]]) -> (Vec<ImportedFile>, Vec<Evidence>) {
    let folder = tempfile::tempdir().unwrap();
    for (number, content) in contents.iter().enumerate() {
        fs::write(folder.path().join(number.to_string()), content).unwrap();
    }
    let json = serde_json::to_string(&read(&[folder.path().into()])).unwrap();
    let json = json.replace(folder.path().to_str().unwrap(), "");
    let records: Vec<Record> = serde_json::from_str(&json).unwrap();
    assert!(records.is_sorted_by_key(|record| record.at));
    records.into_iter().partition_map(|record| match record.evidence {
        Evidence::File(file) => itertools::Either::Left(file),
        other => itertools::Either::Right(other),
    })
}

fn node_samples(contents: &[&str]) -> Vec<NodeSample> {
    let (_, evidence) = imported(&contents.iter().map(|text| text.as_bytes()).collect_vec());
    let sample =
        |evidence| if let Evidence::Node(sample) = evidence { Some(*sample) } else { None };
    evidence.into_iter().filter_map(sample).collect()
}

pub fn gzipped(content: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(content).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn each_kind_is_known_by_its_content_and_a_stranger_spoils_nothing() {
    let contents = SAMPLES.iter().chain(&["Dear all,\nit is slow.\n", ""]).map(|it| it.as_bytes());
    let (files, _) = imported(&contents.collect_vec());
    let kinds = files.iter().map(|file| file.kind.as_deref().unwrap_or("-")).join(", ");
    let expected = "thread dump, thread dump, application log, INFO, SLOWLOG GET, SLOWLOG GET, \
        CLIENT LIST, CLUSTER NODES, -, -";
    assert_eq!(kinds, expected);
    assert!(files.iter().all(|file| file.kind.is_some() != file.problem.is_some()), "{files:?}");
}

#[test]
fn one_file_may_hold_every_kind() {
    let (files, _) =
        imported(&[[LOG, THREADS, LOG, PIPED_SLOW_LOG, INFO, CLIENTS, NODES].concat().as_bytes()]);
    let kinds = "thread dump, SLOWLOG GET, INFO, CLIENT LIST, CLUSTER NODES, application log";
    assert_eq!(files[0].kind.as_deref(), Some(kinds));
    assert!(files[0].contents.as_ref().unwrap().contains("2 Redis client errors"));
}

#[test]
fn a_slow_log_reads_the_same_in_every_form_and_keeps_no_value() {
    let samples = node_samples(&[NUMBERED_SLOW_LOG]);
    assert_eq!(samples, node_samples(&[PIPED_SLOW_LOG]));
    let csv = JSON_SLOW_LOG.replace(['[', ']'], "");
    let spread =
        format!("{:#}\n", serde_json::from_str::<serde_json::Value>(JSON_SLOW_LOG).unwrap());
    for quoted in [JSON_SLOW_LOG, &csv, &spread] {
        assert_eq!(samples, node_samples(&[quoted]), "{quoted}");
    }
    let set = &samples[0].slow_log.as_ref().unwrap()[1];
    assert_eq!((&*set.client_host, &*set.client_name, set.arguments), ("10.0.0.5", "web", 3));
    assert!(!format!("{samples:?}").contains("secret"));
}

#[test]
fn another_make_of_server_is_one_info_under_its_own_name() {
    for (server, end, name) in [
        ("garnet_version:1.0.5\nos:Unix\nrun_id:a\nredis_version:7.4.3", "", "Garnet 1.0.5"),
        ("redis_version:7.4.0\ndragonfly_version:df-v1.30.3", "", "Dragonfly 1.30.3"),
        ("version:2.12.1\nkvrocks_version:2.12.1\nredis_version:4.0.0", "", "Kvrocks 2.12.1"),
        ("redis_version:6.3.4", "cluster_enabled:0\n# KeyDB\nmvcc_depth:0\n", "KeyDB 6.3.4"),
    ] {
        let info = format!("# Server\n{server}\n\n# Clients\nconnected_clients:3\n{end}");
        let file = found_in(info.as_bytes()).summary();
        assert_eq!((file.contents.as_deref(), file.problem), (Some(name), None));
    }
}

#[test]
fn replies_of_one_node_are_joined_and_those_of_another_are_not() {
    let later = INFO.replace("1772334760", "1772334770");
    let other = INFO.replace("aaaa", "bbbb");
    let samples = node_samples(&[&later, INFO, CLIENTS, &other]);
    let addresses = samples.iter().map(|sample| &sample.address).collect_vec();
    assert_eq!(addresses, ["10.0.0.1:7001", "unknown-host:7001", "10.0.0.1:7001"]);
    assert!(
        samples[2].info.as_ref().unwrap().contains("1772334770") && samples[2].clients.is_some()
    );
}

#[test]
fn counters_that_only_the_later_info_has_do_not_become_rates() {
    let later = INFO.replace("1772334760", "1772334770") + "cmdstat_keys:calls=900,usec=9\n";
    let info = node_samples(&[INFO, &later])[1].info.clone().unwrap();
    assert!(!info.contains("cmdstat_") && info.contains("errorstat_"));
}

#[test]
fn dumps_of_one_run_share_a_source() {
    let restarted = THREADS.replace("0x7f01", "0x7e01");
    let (_, evidence) = imported(&[THREADS.as_bytes(), THREADS.as_bytes(), restarted.as_bytes()]);
    let source =
        |evidence| if let Evidence::Process { source, .. } = evidence { source } else { panic!() };
    assert_eq!(evidence.into_iter().map(source).dedup().collect_vec(), ["/0", "/2"]);
}

#[test]
fn a_cut_file_says_so() {
    let before =
        |text: &'static str, end: &str| text.as_bytes()[..text.find(end).unwrap()].to_vec();
    let packed = gzipped(LOG.repeat(50).as_bytes());
    for cut in [
        before(THREADS, "Cache.java"),
        before(INFO, "unt=3"),
        before(NUMBERED_SLOW_LOG, "10.0.0.6"),
        before(JSON_SLOW_LOG, ".0.6"),
        before(CLIENTS, "idle=8"),
        before(NODES, "383"),
        packed[..packed.len() - 9].to_vec(),
    ] {
        let file = found_in(&cut).summary();
        assert!(
            file.kind.is_some() && file.problem.as_ref().is_some_and(|it| it.contains("cut short")),
            "{file:?}"
        );
    }
}

#[test]
fn what_is_not_read_is_told_apart() {
    for (content, words) in [
        (&b"7z\xbc\xaf"[..], "packed with 7z"),
        (b"\x7fELF\0\0 OOM command not allowed when used memory", "binary"),
    ] {
        let file = found_in(content).summary();
        assert!(file.kind.is_none() && file.problem.unwrap().contains(words));
    }
}

#[test]
fn a_gzip_bomb_is_refused() {
    let line = gzipped(&[vec![b'a'; 1 << 20], vec![b'\n']].concat());
    let mut input = tempfile::NamedTempFile::new().unwrap();
    input.write_all(&line.repeat(300)).unwrap();
    let mut content = Input::open(input.path()).unwrap().content;
    let error = std::io::copy(&mut content, &mut std::io::sink()).unwrap_err();
    assert!(error.to_string().contains("600 times"));
}

#[test]
fn an_endless_line_is_refused() {
    let file = read_file(Path::new("/dev/zero"))[0].summary();
    assert!(file.problem.unwrap().contains("over 64 MB"));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_messy_file_gives_what_the_clean_one_does(
        clean in prop::sample::select(&SAMPLES[..]),
        margin in prop::sample::select(&MARGINS[..]),
        ending in prop::sample::select(&["\n", "\r\n", "\r", "\r\r\n"][..]),
        [has_spaces, is_fenced, has_mark, is_utf16, is_packed] in any::<[bool; 5]>(),
    ) {
        let mut text: String = clean.lines().flat_map(|line| [margin, line, ending]).collect();
        if has_spaces {
            text = text.replace('\t', "    ");
        }
        if is_fenced {
            text = format!("This is what I got:\n```\nops@app1:~$ cat saved\n{text}```\nAny ideas?");
        }
        let text = if has_mark || is_utf16 { format!("\u{feff}{text}") } else { text };
        let bytes = if is_utf16 { text.encode_utf16().flat_map(u16::to_le_bytes).collect() } else { text.into_bytes() };
        let bytes = if is_packed { gzipped(&bytes) } else { bytes };
        let (mut files, evidence) = imported(&[&bytes]);
        // The words around a fence are told as skipped, unless they are part of a log.
        prop_assert!(files[0].skipped.take().is_none() || is_fenced);
        prop_assert_eq!((files, evidence), imported(&[clean.as_bytes()]));
    }

    #[test]
    fn shuffled_cut_and_damaged_lines_are_read_or_explained(
        picks in prop::collection::vec(any::<(prop::sample::Index, prop::sample::Index, u8)>(), 0..80),
    ) {
        let lines = SAMPLES.iter().flat_map(|sample| sample.lines()).collect_vec();
        let mut content = Vec::new();
        for (line, end, damage) in picks {
            let line = line.get(&lines).as_bytes();
            content.extend(if damage % 4 == 0 { &line[..end.index(line.len() + 1)] } else { line });
            content.extend(if damage % 8 == 0 { [damage, b'\n'] } else { *b" \n" });
        }
        let (files, _) = imported(&[&content]);
        prop_assert!(files[0].kind.is_some() || files[0].problem.is_some());
    }
}

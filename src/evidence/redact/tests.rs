use std::path::Path;

use regex::Regex;

use super::*;

fn redacted(evidence: &[Value]) -> Vec<Value> {
    let record = |is: &Value| serde_json::from_value(json!({"at": 0, "is": is})).unwrap();
    let mut redactor = Redactor::for_records(evidence.iter().map(record)).unwrap();
    let redact = |record| json!(redactor.redact(record))["is"].take();
    evidence.iter().map(record).map(redact).collect()
}

#[test]
fn every_text_field_of_the_evidence_is_classified() {
    let field = Regex::new(r"(?m)^ +(?:pub )?(\w+): [^=\n]*\bString\b[^=\n]*,$").unwrap();
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/evidence");
    let files = folder.read_dir().unwrap().map(|it| it.unwrap().path()).filter(|it| it.is_file());
    let source: String = files.map(|file| std::fs::read_to_string(file).unwrap()).collect();
    let names = field.captures_iter(&source).map(|found| found[1].to_owned()).collect_vec();
    let unlisted = names.iter().filter(|name| fields::holds("", name).is_none()).collect_vec();
    assert!(
        names.len() > 40 && unlisted.is_empty(),
        "say in fields.rs what these hold: {unlisted:?}"
    );
}

#[test]
fn a_name_has_one_stand_in_wherever_it_comes() {
    let [note, sample] = &redacted(&[
        json!({"mark": {"note": "Billing-7 on DB1 (10.0.0.12) read {cart}:ann as alice"}}),
        json!({"node": {
            "address": "db1.corp.example:7001",
            "info": "role:slave\nmaster_host:db1.corp.example\nslave0:ip=10.0.0.12,port=7002\n",
            "clients": [{"host": "10.0.0.12", "name": "billing-7", "user": "alice"}],
            "slow_log": [{"command": "get", "key": "{cart}:ann", "client_host": "10.0.0.1"}],
        }}),
    ])[..] else {
        panic!()
    };
    assert_eq!(note["mark"]["note"], "client-1 on host-2 (host-1) read {key-1}:key-2 as user-1");
    assert_eq!(sample["node"]["address"], "host-2:7001");
    assert_eq!(
        sample["node"]["info"],
        "role:slave\nmaster_host:host-2\nslave0:ip=host-1,port=7002\n"
    );
    assert_eq!(sample["node"]["slow_log"][0]["key"], "{key-1}:key-2");
    assert_eq!(sample["node"]["slow_log"][0]["client_host"], "host-3");
}

#[test]
fn addresses_that_only_a_note_has_are_replaced_too() {
    let note = "at 03:12:40 redis://bob:s3cret@cache.prod.example:6379, [fe80::1]:7000, app7:8080, \
                192.168.7.9. See /home/bob/x.log. NOPERM User carol has no permissions";
    assert_eq!(
        redacted(&[json!({"mark": {"note": note}})])[0]["mark"]["note"],
        "at 03:12:40 redis://user-1@host-1:6379, [host-2]:7000, host-3:8080, host-4. See file-1 \
         NOPERM User user-2 has no permissions"
    );
}

#[test]
fn frames_keep_their_meaning_when_a_name_is_a_plain_word() {
    let frame = "redis.clients.jedis.Jedis.get(Jedis.java:1)";
    let message = json!({"type": "threads", "groups": [{"threads": ["redis"], "frames": [frame]}]});
    let dump = &redacted(&[json!({"process": {"source": "pid 7", "message": message}})])[0];
    let group = &dump["process"]["message"]["groups"][0];
    assert_eq!((&group["threads"][0], &group["frames"][0]), (&json!("thread-1"), &json!(frame)));
    assert_eq!(dump["process"]["source"], "pid 7");
}

#[test]
fn goroutines_keep_their_numbers() {
    let threads = json!(["goroutine 42", "unnumbered goroutine 0fa3-7"]);
    let message = json!({"type": "threads", "groups": [{"threads": threads, "frames": []}]});
    let dump = &redacted(&[json!({"process": {"source": "pid 7", "message": message}})])[0];
    assert_eq!(dump["process"]["message"]["groups"][0]["threads"], threads);
}

#[test]
fn a_key_that_is_spelt_like_one_of_our_words_loses_no_evidence() {
    let group = json!({"prefix": "json:values:*", "key": "json:values:1", "class": "json"});
    let nodes = json!([{"address": "db:1", "value_groups": [group]}]);
    let sample = &redacted(&[json!({"sampled": {"probe": "values", "nodes": nodes}})])[0];
    let group = &sample["sampled"]["nodes"][0]["value_groups"][0];
    assert_eq!((&group["prefix"], &group["class"]), (&json!("key-1:key-2:*"), &json!("json")));
}

#[test]
fn a_refusal_loses_the_name_of_its_user() {
    let refusal = "NOPERM User carol has no permissions";
    let sample = json!({"node": {"unanswered": {"info": refusal, "settings": refusal}}});
    let expected = "NOPERM User user-1 has no permissions";
    assert_eq!(
        redacted(&[sample])[0]["node"]["unanswered"],
        json!({"info": expected, "settings": expected})
    );
}

#[test]
fn a_password_that_is_pasted_into_a_note_is_dropped() {
    let note = |text: &str| Evidence::Mark(Mark::Note(text.to_owned()));
    let mut pasted = note("tried rediss://bob:p@ss@db:1, redis-cli -a 'a b' ping, REDISCLI_AUTH=x");
    drop_passwords(&mut pasted);
    assert_eq!(pasted, note("tried rediss://***@db:1, redis-cli -a *** ping, REDISCLI_AUTH=***"));
    let mut typed = note("AUTH bob secret fails");
    drop_passwords(&mut typed);
    assert_eq!(typed, note("AUTH *** fails"));
}

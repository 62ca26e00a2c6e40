use super::*;

const JSTACK: &str = r#"4242:
2026-03-01 03:12:40
Full thread dump OpenJDK 64-Bit Server VM (17.0.9+9-Debian mixed mode, sharing):

"Reference Handler" #2 daemon prio=10 os_prio=0 cpu=0.1ms elapsed=9.1s tid=0x7f01 nid=0x10 waiting on condition  [0x7f]
   java.lang.Thread.State: RUNNABLE
	at java.lang.ref.Reference.waitForReferencePendingList(java.base@17.0.9/Native Method)

"rpc "a"" #20 prio=5 os_prio=0 cpu=1.0ms elapsed=9.0s tid=0x7f02 nid=0x11 waiting on condition  [0x7f]
   java.lang.Thread.State: WAITING (parking)
	at jdk.internal.misc.Unsafe.park(java.base@17.0.9/Native Method)
	- parking to wait for  <0x00c1> (a java.util.concurrent.locks.AbstractQueuedSynchronizer$ConditionObject)
	at com.shop.Cache$$Lambda$7/0x0008.run(Unknown Source)

"rpc-b" #21 [18] prio=5 os_prio=0 cpu=1.0ms elapsed=9.0s tid=0x7f03 nid=18 waiting on condition  [0x7f]
   java.lang.Thread.State: WAITING (parking)
	at jdk.internal.misc.Unsafe.park(java.base@17.0.9/Native Method)
	- parking to wait for  <0x00c1> (a java.util.concurrent.locks.AbstractQueuedSynchronizer$ConditionObject)
	at com.shop.Cache$$Lambda$7/0x0008.run(Unknown Source)

"VM Thread" os_prio=0 cpu=3.1ms elapsed=9.1s tid=0x7f04 nid=0x13 runnable

JNI global refs: 9, weak refs: 0

Found one Java-level deadlock:
"rpc-b":
	at com.shop.Other.run(Other.java:1)
"#;

const FRAMES: [&str; 2] = [
    "jdk.internal.misc.Unsafe.park(Native Method)",
    "com.shop.Cache$$Lambda$7/0x0008.run(Unknown Source)",
];

#[test]
fn threads_with_one_stack_and_one_lock_form_a_group() {
    let [dump] = &parse(JSTACK)[..] else { panic!("one dump") };
    assert!(!dump.truncated);
    assert_eq!(dump.groups.len(), 2);
    let group = &dump.groups[0];
    assert_eq!(group.threads, ["rpc \"a\"", "rpc-b"]);
    assert_eq!((&*group.state, group.waiting_on.as_deref()), ("WAITING", Some("0x00c1")));
    assert_eq!(group.frames, FRAMES);
}

#[test]
fn curled_quotes_change_nothing_and_a_dump_with_no_thread_is_none() {
    let curled = JSTACK.replace("\n\"", "\n“").replace("\" #", "” #");
    assert_eq!(parse(&curled), parse(JSTACK));
    assert!(parse(&JSTACK.replace('"', "")).is_empty());
}

#[test]
fn a_dump_without_its_start_or_its_end_is_truncated() {
    let middle = JSTACK.find("\"rpc-b\"").unwrap();
    let dumps = parse(&[&JSTACK[..middle], JSTACK, &JSTACK[middle..]].concat());
    assert_eq!(dumps.iter().map(|dump| dump.truncated).collect::<Vec<_>>(), [true, false, true]);
}

#[test]
fn arthas_output_is_split_where_a_thread_comes_again() {
    let thread = r#""rpc-1" Id=20 cpuUsage=0.0% deltaTime=0ms time=9ms WAITING on a.Condition@5f2
    at java.base@17.0.9/jdk.internal.misc.Unsafe.park(Native Method)
    -  waiting on a.Condition@5f2
    at app//com.shop.Cache$$Lambda$7/0x0008.run(Unknown Source)

"#;
    let dumps = parse(&thread.repeat(2));
    assert_eq!(dumps.len(), 2);
    let group = &dumps[1].groups[0];
    assert_eq!((&*group.state, group.waiting_on.as_deref()), ("WAITING", Some("a.Condition@5f2")));
    assert_eq!(group.frames, FRAMES);
}

#[test]
fn both_of_jconsoles_forms_give_the_lock_and_its_owner() {
    let listed = r#""rpc-1" Id=20 in BLOCKED on lock=shop.Cart@5f2
     owned by rpc 2 Id=21
    at shop.Cart.add(Cart.java:9)
"#;
    let copied = "Name: rpc-1\nState: BLOCKED on shop.Cart@5f2 owned by: rpc 2
Total blocked: 1  Total waited: 0\n\nStack trace: \nshop.Cart.add(Cart.java:9)\n";
    let [dump] = &parse(listed)[..] else { panic!("one dump") };
    assert_eq!(dump.owners, [LockOwner { id: "shop.Cart@5f2".into(), thread: "rpc 2".into() }]);
    assert_eq!((&*dump.groups[0].state, dump.groups[0].frames.len()), ("BLOCKED", 1));
    assert_eq!(parse(copied), parse(listed));
}

#[test]
fn a_forced_dump_takes_its_states_from_its_frames() {
    let forced = "Thread 4243: (state = BLOCKED)
 - sun.misc.Unsafe.park(boolean, long) @bci=0 (Interpreted frame)
 - shop.Cart$1.add(java.lang.String) @bci=4, line=9 (Compiled frame; information may be imprecise)";
    let group = &parse(forced)[0].groups[0];
    assert_eq!((&*group.state, &*group.frames[1]), ("WAITING", "shop.Cart$1.add(Cart.java:9)"));
}

#[test]
fn cut_json_gives_the_threads_before_the_cut() {
    let json = r#"{"threadDump": {"processId": "7", "threadContainers": [{"threads": [
        {"tid": "31", "name": "", "stack": ["java.base\/java.lang.Thread.sleep(Thread.java:5)"]},
        {"tid": "32", "name": "cut", "stack": ["java.ba"#;
    let [dump] = &parse(json)[..] else { panic!("one dump") };
    assert!(dump.truncated);
    assert_eq!(dump.groups[0].threads, ["#31"]);
    assert_eq!(dump.groups[0].state, "TIMED_WAITING");
}

proptest::proptest! {
    #![proptest_config(crate::base::seeded::seeded())]

    #[test]
    fn a_dump_cut_anywhere_before_its_end_is_truncated(length in 0..JSTACK.find("JNI").unwrap()) {
        proptest::prop_assert!(parse(&JSTACK[..length]).iter().all(|dump| dump.truncated));
    }

    #[test]
    fn any_thread_name_comes_back(name in "[^\r\n]{0,20}[^\\s]") {
        let dumps = parse(&JSTACK.replace("rpc-b\" #21", &format!("{name}\" #21")));
        proptest::prop_assert_eq!(&dumps[0].groups[0].threads[1], &name);
    }
}

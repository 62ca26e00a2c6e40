//! The time that the agent reports as collection pauses, under each of the JVM's collectors.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use crate::support::agent::Agent;
use crate::support::java::jdk_tool;
use crate::support::servers::OwnedChild;

/// Collects for a while, and prints the milliseconds of pauses and of cycles by the JVM's beans.
const PROGRAM: &str = r#"
import java.lang.management.*;

public class Collect {
    public static void main(String[] arguments) throws Exception {
        Object[] live = new Object[400_000];
        java.util.Arrays.setAll(live, index -> new int[2]);
        while (total("") < 400) {
            System.gc();
        }
        System.out.println((total("") - total("Cycles")) + " " + total("Cycles"));
        System.in.read();
        System.out.println(live.length);
    }

    static long total(String ending) {
        return ManagementFactory.getGarbageCollectorMXBeans().stream()
                .filter(bean -> bean.getName().endsWith(ending))
                .mapToLong(GarbageCollectorMXBean::getCollectionTime).sum();
    }
}"#;

fn is_in_this_jdk(option: &str) -> bool {
    Command::new(jdk_tool("java")).args([option, "-version"]).output().unwrap().status.success()
}

#[test]
fn pauses_are_counted_and_concurrent_work_is_not() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("Collect.java"), PROGRAM).unwrap();
    let javac = Command::new(jdk_tool("javac")).arg("Collect.java").current_dir(&folder).status();
    assert!(javac.unwrap().success());

    let options =
        ["Serial", "Parallel", "G1", "Z", "Shenandoah"].map(|it| format!("-XX:+Use{it}GC"));
    for option in options.iter().filter(|option| is_in_this_jdk(option)) {
        let mut java = Command::new(jdk_tool("java"));
        java.args([option, "-Xmx128m", "Collect"]).current_dir(&folder);
        java.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut app = OwnedChild::spawn(java).unwrap();
        let line = BufReader::new(app.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let (pauses, cycles) = line.split_once(' ').unwrap();
        let (pauses, cycles): (f64, f64) = (pauses.parse().unwrap(), cycles.parse().unwrap());

        let reported = Agent::on(app.id()).next("usage")["gc_ms"].as_f64().unwrap();
        let is_nearer_to_the_pauses = (reported - pauses).abs() < (pauses + cycles) / 2.0;
        assert!(is_nearer_to_the_pauses, "{option}: {reported} ms, and the beans say {line}");
    }
}

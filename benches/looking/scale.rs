//! The console on large clusters, with its playbooks and its recording.

use std::time::{Duration, Instant};

use crate::key_times::KeyTimes;
use crate::playback;
use crate::process;
use crate::pty::Console;
use crate::servers::Fleet;

const WATCH: Duration = Duration::from_secs(15);

pub fn real() {
    let fleet = Fleet::cluster(100, 0, &["cluster-node-timeout 60000"]).unwrap();
    measure(&fleet.seed(), 100, "real");
}

pub fn played() {
    let addresses = playback::serve(1000);
    let mut console = measure(&addresses[0], addresses.len(), "played back");
    let odd_port = addresses[playback::ODD_NODE].rsplit(':').next().unwrap();
    console.show("Commands").wait_until("the odd node first", |console| {
        let screen = console.screen();
        screen.lines().find(|line| line.contains("primary")).is_some_and(|it| it.contains(odd_port))
    });
}

fn measure(seed: &str, count: usize, kind: &str) -> Console {
    let (started, mut console) = (Instant::now(), Console::open(&[seed]));
    console.wait_for(&format!("{count}/{count} answer"));
    let until_all_answer = started.elapsed();
    std::thread::sleep(Duration::from_secs(5));

    let cpu_before = process::cpu(console.pid());
    std::thread::sleep(WATCH);
    let per_sample =
        (process::cpu(console.pid()) - cpu_before) / (count as u32 * WATCH.as_secs() as u32);
    let mut keys = KeyTimes::default();
    keys.measure_for(&mut console, WATCH);
    println!(
        "{count} nodes, {kind}: all answer after {until_all_answer:.1?}; {per_sample:.0?} of CPU \
         per node-sample; {:.0} MB at most; {}",
        process::megabytes(console.pid(), "VmHWM"),
        keys.summary(),
    );
    console
}

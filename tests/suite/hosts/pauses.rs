//! Which JVMs are paused, when all of them may be.

use crate::support::java::JavaApp;
use crate::support::pool_app::{self, OLDEST_JEDIS};
use crate::support::pty::Console;
use crate::support::sandbox::{Sandbox, Sandboxes, child_of, proc_file};
use crate::support::servers::Fleet;

#[test]
fn only_the_sick_jvm_is_entered_until_the_user_asks_for_another() {
    let (cluster, sandboxes) = (Fleet::cluster(3, 0, &[]).unwrap(), Sandboxes::new());
    let hosts = ["app1", "app2"].map(|name| sandboxes.add(name));
    let start = |host: &Sandbox, threads: &str| {
        let options = [threads, "-Dpool=4", &pool_app::port_option(&cluster)];
        JavaApp::spawn(host.inside(&JavaApp::command(OLDEST_JEDIS, &options)))
    };
    let (well, mut sick) = (start(&hosts[0], "-Dthreads=1"), start(&hosts[1], "-Dthreads=40"));
    pool_app::settled_ledger(&mut sick);

    let via = sandboxes.via();
    let mut console =
        Console::open(&[&cluster.seed(), "--via", &via, "--on", "app1,app2", "--allow", "attach"]);
    console.wait_for("proved").press("i").wait_for("> * app2 pid").wait_for("pool-deadlock");
    console.press("j\r").wait_for("attaches only to instances that look sick");
    assert!(is_entered(&sick) && !is_entered(&well));

    console.press("r").wait_until("the other JVM is entered", |_| is_entered(&well));
    console.wait_for("in use");
}

fn is_entered(app: &JavaApp) -> bool {
    proc_file(child_of(app.pid()).unwrap(), "maps").contains("librediag")
}

//! The fixes of pool-deadlock, pool-leak and pool-exhausted.

use serde_json::{Value, json};

use super::scripted::{Scripted, about, report_on};
use super::snippet::{Program, resolve_dependency, text_of};
use crate::fixes::offered::{Offered, shell};
use crate::support::java;
use crate::support::pool_app::{self, NEWEST_JEDIS, OLDEST_JEDIS, settled_ledger};
use crate::support::program::{REDIAG, check};
use crate::support::servers::{Fleet, Server};

const POOL_SETTINGS: &str = include_str!("hosts/PoolSettings.java");
const LEAKY_POOL: &str = include_str!("hosts/LeakyPool.java");

/// Each pool is full. It is given as the threads that reach each connection, and its waiters.
fn with_pools(process: Scripted, pools: &[(Value, Value)]) -> Scripted {
    let mut readings = Vec::new();
    let mut holders = Vec::new();
    for (number, (connections, waiting)) in pools.iter().enumerate() {
        let size = connections.as_array().unwrap().len();
        let waiters = waiting.as_array().unwrap().len();
        let pool = json!({"id": format!("pool-{number}"), "max": size, "in_use": size, "waiters": waiters});
        holders.push(json!({"pool": pool, "connections": connections, "waiting": waiting}));
        readings.push(pool);
    }
    let sample = json!({"type": "pools", "pools": readings});
    let sampled = process.saying(sample.clone()).saying(sample.clone()).saying(sample);
    sampled.saying(json!({"type": "holders", "pools": holders}))
}

/// Six threads, on two pools of two.
fn deadlocked(process: Scripted) -> Scripted {
    let pools = [(json!([[1], [2]]), json!([3, 4, 5])), (json!([[3], [4]]), json!([1, 2, 6]))];
    with_pools(process, &pools)
}

fn leaking(process: Scripted) -> Scripted {
    with_pools(process, &[(json!([[], []]), json!([1]))])
}

/// Three threads wait on a pool of two.
fn exhausted(process: Scripted) -> Scripted {
    with_pools(process, &[(json!([[1], [2]]), json!([3, 4, 5]))])
}

/// Each fix of a setting in a report on all three incidents, with the size and wait that it gives.
fn setting_fixes(process: &Scripted, server: &Server) -> Vec<(Offered, &'static str)> {
    let processes = [deadlocked, leaking, exhausted].map(|stage| stage(process.clone()));
    let report = report_on(&processes, &[&server.address()]);
    let limit = Offered::in_report(&report, "pool-deadlock/limit-wait");
    assert_eq!(Offered::in_report(&report, "pool-leak/limit-wait").copy, limit.copy);
    assert_eq!(Offered::in_report(&report, "pool-exhausted/limit-wait").copy, limit.copy);
    let for_every_thread = Offered::in_report(&report, "pool-deadlock/enlarge");
    let for_the_queue = Offered::in_report(&report, "pool-exhausted/enlarge");
    assert!(
        for_every_thread.undo.contains("back to 2") && for_the_queue.undo.contains("back to 2")
    );
    vec![(limit, "2 2 200"), (for_every_thread, "6 6 -1"), (for_the_queue, "5 5 -1")]
}

/// Pastes a `rediag check`, which exits with 1 since it finds something.
fn report_from(fix: &Offered) -> Value {
    let command = text_of(fix).replacen("rediag", REDIAG, 1);
    serde_json::from_str(&shell(&format!("{command} --for 4s --format json || true"))).unwrap()
}

#[test]
fn pool_settings_compile_and_take_effect_in_each_version() {
    let server = Server::start(&[]).unwrap();
    for module in [OLDEST_JEDIS, "pools-jedis-3", "pools-jedis-4", NEWEST_JEDIS, "lettuce-5.3"] {
        // The class takes a type only from commons-pool2 2.6 on.
        let host = match module {
            OLDEST_JEDIS => POOL_SETTINGS.replace("<Object>", ""),
            _ => POOL_SETTINGS.to_owned(),
        };
        for (fix, expected) in setting_fixes(&Scripted::on(module), &server) {
            assert_eq!(Program::with_fix(module, &host, &fix).run(&[]), expected, "{module}");
        }
    }
}

#[test]
fn spring_boot_is_given_its_own_properties_and_takes_them() {
    let server = Server::start(&[]).unwrap();
    for (module, client, unused) in
        [("spring-boot-2", "jedis", "lettuce-core"), ("spring-boot-3", "lettuce", "jedis")]
    {
        let boot = Program::compile(&java::classpath(module), include_str!("hosts/Boot.java"));
        let fixes = setting_fixes(&Scripted::without(module, &[unused]), &server);
        let properties = format!("{}\n{}\n", text_of(&fixes[0].0), text_of(&fixes[1].0));
        boot.add_resource("application.properties", &properties);
        assert_eq!(boot.run(&[client]), "6 6 200", "{properties}");
        assert_eq!(text_of(&fixes[2].0), text_of(&fixes[1].0).replace('6', "5"));
    }
}

#[test]
fn there_is_no_code_for_a_library_that_was_not_found() {
    let server = Server::start(&[]).unwrap();
    for process in [Scripted::new("shop", "Rust"), Scripted::on("spring-boot-3")] {
        let processes = [deadlocked, leaking, exhausted].map(|stage| stage(process.clone()));
        let report = report_on(&processes, &[&server.address(), "--playbook", "pool-deadlock"]);
        assert!(Offered::find(&report, "pool-deadlock/limit-wait").is_some());
        for finding in report["findings"].as_array().unwrap() {
            let mut fixes = finding["fixes"].as_array().unwrap().iter();
            assert!(fixes.all(|fix| fix["copy"].is_null()), "{finding:#}");
        }
    }
}

#[test]
fn a_pool_is_not_enlarged_beyond_what_the_server_accepts() {
    let server = Server::start(&["maxclients 20"]).unwrap();
    let queue = (json!([[1], [2]]), (3..40).collect());
    let report = with_pools(Scripted::on(OLDEST_JEDIS), &[queue]).report(&[&server.address()]);
    let fix = Offered::in_report(&report, "pool-exhausted/enlarge");
    assert!(fix.copy.is_none() && fix.words.contains("no room"), "{fix:?}");
}

#[test]
fn a_real_deadlock_is_proved_by_the_offered_command_and_cured_by_the_offered_code() {
    let cluster = Fleet::cluster(3, 0, &[]).unwrap();
    let port = cluster.servers[0].port().to_string();
    for (module, host) in [
        (OLDEST_JEDIS, include_str!("hosts/OldJedisBatches.java")),
        (NEWEST_JEDIS, include_str!("hosts/PipelineBatches.java")),
    ] {
        let mut app = pool_app::start(module, &cluster, &["-Dthreads=40", "-Dpool=4"]);
        settled_ledger(&mut app);
        let suspicion = check("4s", &[&cluster.seed(), "--pid", &app.pid().to_string()]);
        let look = Offered::in_report(&suspicion, "pool-deadlock/find-holders");
        let proof = report_from(&look);
        assert_eq!(proof["findings"][0]["certainty"], "proved");
        drop(app);

        let cure = Offered::in_report(&proof, "pool-deadlock/borrow-in-order");
        assert_eq!(Program::with_fix(module, host, &cure).run(&[&port]), "0 in use");
    }
}

#[test]
fn a_leak_that_only_stacks_show_is_looked_into_with_the_real_pid() {
    let cluster = Fleet::cluster(3, 0, &[]).unwrap();
    let options = ["-Dmode=LEAK", "-Dthreads=40", "-Dpool=4"];
    let mut app = pool_app::start(OLDEST_JEDIS, &cluster, &options);
    settled_ledger(&mut app);
    let report = check("4s", &[&cluster.seed(), "--pid", &app.pid().to_string()]);
    let look = Offered::in_report(&report, "pool-leak/find-holders");
    assert_eq!(report_from(&look)["findings"][0]["conclusion"], "leak");
}

#[test]
fn holders_behind_a_lock_get_a_dump_that_shows_its_owner() {
    let cluster = Fleet::cluster(3, 0, &[]).unwrap();
    let options = ["-Dmode=LOCKED", "-Dthreads=40", "-Dpool=4"];
    let app = pool_app::start(OLDEST_JEDIS, &cluster, &options);
    app.wait_for_frames(&["GameCache.getUnderLock", "borrowObject"]);
    let pid = app.pid().to_string();
    let report = check("5s", &[&cluster.seed(), "--pid", &pid, "--allow", "attach"]);
    let fix = Offered::in_report(&report, "pool-deadlock/dump-and-restart");
    assert!(super::held_up::saved_dump(&fix).contains("GameCache.getUnderLock"));
}

#[test]
fn each_client_gives_its_connection_back_even_when_the_command_fails() {
    let server = Server::start(&[]).unwrap();
    let cluster = Fleet::cluster(1, 0, &[]).unwrap();
    for (module, server, host) in [
        (OLDEST_JEDIS, &server, include_str!("hosts/JedisLoan.java")),
        ("pools-jedis-4", &server, include_str!("hosts/JedisLoan.java")),
        (NEWEST_JEDIS, &cluster.servers[0], include_str!("hosts/PipelineLoan.java")),
        ("lettuce-newest", &server, include_str!("hosts/LettuceLoan.java")),
    ] {
        server.run("RPUSH list item").unwrap();
        let report = leaking(Scripted::on(module)).report(&[&server.address()]);
        let fix = Offered::in_report(&report, "pool-leak/give-back");
        let output = Program::with_fix(module, host, &fix).run(&[&server.port().to_string()]);
        assert_eq!(output, "WRONGTYPE, 0 in use", "{module}");
    }
}

#[test]
fn lost_connections_are_taken_back_where_the_pool_can_be_reached() {
    let server = Server::start(&[]).unwrap();
    let processes = [NEWEST_JEDIS, OLDEST_JEDIS].map(|module| leaking(Scripted::on(module)));
    let report = report_on(&processes, &[&server.address()]);
    assert!(Offered::find(&about(&report, OLDEST_JEDIS), "pool-leak/reclaim").is_none());
    let fix = Offered::in_report(&about(&report, NEWEST_JEDIS), "pool-leak/reclaim");
    let output =
        Program::with_fix(NEWEST_JEDIS, LEAKY_POOL, &fix).run(&[&server.port().to_string()]);
    assert!(output.contains("LeakyPool.forget") && output.ends_with("true"), "{output}");
}

#[test]
fn the_release_that_ends_jedis_own_leak_exists_and_keeps_its_pool_whole() {
    let server = Server::start(&[]).unwrap();
    let jedis = json!({"type": "libraries", "libraries": [{"name": "jedis", "version": "2.10.0"}]});
    let report =
        leaking(Scripted::new("shop", "JVM 17").saying(jedis)).report(&[&server.address()]);
    let classpath = resolve_dependency(&Offered::in_report(&report, "pool-leak/upgrade-jedis"));
    let program = Program::compile(&classpath, include_str!("hosts/ContendedPool.java"));
    assert_eq!(program.run(&[&server.port().to_string()]), "0 in use");
}

#[test]
fn the_slow_log_of_the_node_that_keeps_the_connections_is_shown() {
    let server = Server::start(&["slowlog-log-slower-than 0"]).unwrap();
    let mut process = Scripted::on(OLDEST_JEDIS);
    let pool = json!({"id": "a", "node": server.address(), "max": 2, "in_use": 2, "waiters": 3});
    for _ in 0..3 {
        process = process.saying(json!({"type": "pools", "pools": [pool]}));
    }
    server.signal(rustix::process::Signal::STOP).unwrap();
    let report = process.report(&[&server.address()]);
    server.signal(rustix::process::Signal::CONT).unwrap();
    server.run("GET culprit").unwrap();
    assert!(Offered::in_report(&report, "pool-exhausted/slow-log").paste().contains("culprit"));
}

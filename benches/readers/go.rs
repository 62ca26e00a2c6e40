//! 10,000 goroutines on a heap of 1 GB, beside pprof's `debug=2`.

use std::time::Instant;

use crate::apps::{self, App};
use crate::has_part;
use crate::measure::{self, RUNS, ask};
use crate::servers::Server;

const POOL_SIZE: usize = 4;
const WORKERS: usize = 12;

pub fn run(server: &Server) {
    let folder = tempfile::tempdir().unwrap();
    let start = |scene: &str, library: &str| {
        App::start(apps::go_pools(scene, &server.address(), library, folder.path()))
    };

    if has_part("holders") || has_part("watching") {
        println!("Go, 10,000 goroutines");
        let mut app = start("crowd", "go-redis-9");
        if has_part("holders") {
            let paused = ask(&mut app, "");
            measure::holders(&app, POOL_SIZE, WORKERS);
            println!("    the world was stopped for {:.0} ms", ask(&mut app, "") - paused);
            pprof(&mut app);
        }
        if has_part("watching") {
            measure::watching(&app);
        }
    }
    if has_part("looks") {
        for library in ["go-redis-8", "go-redis-9", "redigo"] {
            measure::looks_at_a_healthy_pool(library, &start("busy", library), POOL_SIZE);
        }
    }
}

fn pprof(app: &mut App) {
    let (mut times, mut pauses) = (Vec::new(), Vec::new());
    for _ in 0..RUNS {
        let (paused, started) = (ask(app, ""), Instant::now());
        pauses.push(ask(app, "dump") - paused);
        times.push(measure::milliseconds(started));
    }
    println!("  pprof debug=2: {}", measure::spread(times));
    println!("    the world was stopped for {}", measure::spread(pauses));
}

//! 400 threads and 5,000 tasks on a heap of three million objects, beside `py-spy dump --locals`.

use std::time::Instant;

use crate::apps::{self, App};
use crate::has_part;
use crate::measure::{self, RUNS, ask};
use crate::servers::Server;

const POOL_SIZE: usize = 50;

pub fn run(server: &Server) {
    for (kind, count) in [("threads", 400), ("tasks", 5000)] {
        if !has_part("holders") && !has_part("watching") {
            break;
        }
        println!("Python, {count} {kind}");
        let mut app = start("crowd.py", kind, server);
        if has_part("holders") {
            ask(&mut app, "");
            measure::holders(&app, POOL_SIZE, count);
            println!("    the process stood still for at most {:.0} ms", ask(&mut app, ""));
            py_spy(&app);
            println!("    the process stood still for at most {:.0} ms", ask(&mut app, ""));
        }
        if has_part("watching") {
            measure::watching(&app);
        }
    }
    if has_part("looks") {
        measure::looks_at_a_healthy_pool("redis-py", &start("threaded.py", "saturated", server), 4);
    }
}

fn start(script: &str, scene: &str, server: &Server) -> App {
    App::start(apps::python_script(script, scene, &server.address()))
}

fn py_spy(app: &App) {
    let mut times = Vec::new();
    for _ in 0..RUNS {
        let mut command = apps::python_tool("py-spy");
        let started = Instant::now();
        let result = command.args(["dump", "--locals", "--pid", &app.pid()]).output().unwrap();
        times.push(measure::milliseconds(started));
        assert!(result.status.success(), "{}", String::from_utf8_lossy(&result.stderr));
    }
    println!("  py-spy dump --locals: {}", measure::spread(times));
}

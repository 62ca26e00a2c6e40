//! The logs that are timed. Each is an hour long, and names twelve nodes.

use serde_json::json;

const REFUSED: &str = "redis get: dial tcp 10.0.0.NODE:6379: connect: connection refused";

pub struct Kind {
    pub name: &'static str,
    /// `WHEN` and `NODE` are replaced in it.
    entry: String,
    /// What a list of records starts and ends with.
    ends: [&'static str; 2],
}

pub fn all() -> Vec<Kind> {
    let frames = (0..20).map(|line| {
        format!("\tat redis.clients.jedis.Connection.connect(Connection.java:{line})\n")
    });
    let trace = format!(
        "redis.clients.jedis.exceptions.JedisConnectionException: Failed to connect to \
         10.0.0.NODE:7001.\n{}Caused by: java.net.ConnectException: Connection refused\n",
        frames.collect::<String>()
    );
    let traced = format!("WHEN ERROR [rpc-7] c.s.Cache - read failed\n{trace}");
    let error = format!("WHEN ERROR {REFUSED}");
    let event = json!({"logStreamName": "ecs/shop/4f1c", "timestamp": 1_772_334_760_250_u64, "message": error});
    let journal = json!({
        "__REALTIME_TIMESTAMP": "1772334760250000", "_BOOT_ID": "4f1c".repeat(8), "_HOSTNAME": "app1",
        "_SYSTEMD_UNIT": "shop.service", "_PID": "4242", "PRIORITY": "6", "MESSAGE": error,
    });
    let lines = |name, entry: &dyn ToString| Kind {
        name,
        entry: entry.to_string().trim_end().to_owned() + "\n",
        ends: ["", ""],
    };
    vec![
        lines(
            "requests",
            &"WHEN INFO  [http-nio-8080-exec-7] c.s.Orders - GET /orders/NODE 200 in 12 ms",
        ),
        lines("stack traces", &traced),
        lines(
            "stack traces with a prefix",
            &traced.lines().flat_map(|line| ["shop-7d9 app ", line, "\n"]).collect::<String>(),
        ),
        lines("only errors", &error),
        lines(
            "only unknown errors",
            &"WHEN ERROR [rpc-7] c.s.Orders - java.sql.SQLException: no row NODE",
        ),
        lines(
            "a server's own",
            &"7:M 01 Mar 2026 03:12:40.250 * 10000 changes in 60 seconds. Saving...",
        ),
        lines(
            "JSON requests",
            &json!({"level": "info", "time": "WHEN", "msg": "served", "path": "/orders/NODE"}),
        ),
        lines(
            "JSON errors",
            &json!({"level": "error", "time": "WHEN", "msg": "read failed", "error": REFUSED}),
        ),
        lines(
            "JSON stack traces",
            &json!({"@timestamp": "WHEN", "level": "ERROR", "stack_trace": trace}),
        ),
        lines("journald errors", &journal),
        Kind {
            name: "CloudWatch errors",
            entry: format!("{event:#},\n"),
            ends: ["{\n\"events\": [\n", "{}\n]\n}\n"],
        },
        Kind {
            name: "errors in a list on one line",
            entry: format!("{event},"),
            ends: ["[", "{}]"],
        },
    ]
}

impl Kind {
    pub fn log(&self, bytes: usize) -> String {
        let at = |second: usize| {
            let time = format!("2026-03-01 03:{:02}:{:02}.250", second / 60, second % 60);
            self.entry.replace("WHEN", &time).replace("NODE", &(second % 12).to_string())
        };
        let repeats = (bytes / 3600).div_ceil(at(0).len());
        let entries: String = (0..3600).map(|second| at(second).repeat(repeats)).collect();
        [self.ends[0], &entries, self.ends[1]].concat()
    }
}

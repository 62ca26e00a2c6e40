//! An application and a server, each in a network namespace of its own, with a router between them.
//!
//! They are inside a user namespace, so no privilege is needed and the host's network is untouched.
//! Each lasts as long as the process that holds it.

use std::process::{Command, Stdio};

use super::servers::{OwnedChild, server_program, wait_until};

pub const SERVER: &str = "10.0.2.2:7000";
pub const SERVER_BY_IPV6: &str = "[fd02::2]:7000";

pub struct Network {
    pub redis: OwnedChild,
    pub application: Host,
    pub router: Host,
    pub server: Host,
}

pub struct Host(OwnedChild);

impl Network {
    pub fn start() -> Self {
        let mut first = Command::new("unshare");
        first.args(["--user", "--map-root-user", "--net", "cat"]);
        let router = Host::hold(first);
        let application = router.neighbour(1);
        let server = router.neighbour(2);
        router.run("ip link set lo up");
        router.run(
            "echo 1 | tee /proc/sys/net/ipv4/ip_forward /proc/sys/net/ipv6/conf/all/forwarding",
        );

        Self { redis: server.start_redis(), application, router, server }
    }

    /// Adds an nftables rule for the packets that the router passes on.
    pub fn filter(&self, rule: &str) {
        self.router.run(&format!(
            "nft 'add table inet faults; add chain inet faults pass {{ type filter hook forward priority 0; }};
             add rule inet faults pass {rule}'"
        ));
    }
}

impl Host {
    fn hold(mut command: Command) -> Self {
        command.stdin(Stdio::piped());
        let holder = OwnedChild::spawn(command).unwrap();
        let name = format!("/proc/{}/comm", holder.id());
        wait_until("the namespace is made", || Ok(std::fs::read_to_string(&name)? == "cat\n"))
            .unwrap();
        Self(holder)
    }

    /// A new host at 10.0.NUMBER.2, whose way out is through this one.
    pub fn neighbour(&self, number: u8) -> Self {
        let host = Self::hold(self.inside(Command::new("unshare").args(["--net", "cat"])));
        self.run(&format!(
            "echo 0 >/proc/sys/net/ipv6/conf/default/accept_dad
             ip link add to{number} type veth peer name out netns {}
             ip address add 10.0.{number}.1/24 dev to{number}
             ip address add fd0{number}::1/64 dev to{number} nodad
             ip link set to{number} up",
            host.0.id()
        ));
        host.run(&format!(
            "ip link set lo up
             ip address add 10.0.{number}.2/24 dev out
             ip address add fd0{number}::2/64 dev out nodad
             ip link set out up
             ip route add default via 10.0.{number}.1
             ip -6 route add default via fd0{number}::1"
        ));
        host
    }

    /// On port 7000.
    pub fn start_redis(&self) -> OwnedChild {
        let mut redis = Command::new(server_program().unwrap());
        redis.args(["--port", "7000", "--save", "", "--protected-mode", "no"]);
        let mut redis = self.inside(&redis);
        redis.stdout(Stdio::null());
        let redis = OwnedChild::spawn(redis).unwrap();
        self.wait_for("redis-cli -p 7000 PING", "PONG");
        redis
    }

    /// The same program with the same arguments, on this host.
    pub fn inside(&self, command: &Command) -> Command {
        let mut inside = Command::new("nsenter");
        inside.args([
            "--target",
            &self.0.id().to_string(),
            "--user",
            "--net",
            "--preserve-credentials",
        ]);
        inside.arg(command.get_program()).args(command.get_args());
        if let Some(folder) = command.get_current_dir() {
            inside.current_dir(folder);
        }
        inside
    }

    /// Runs shell commands, and returns what they printed.
    #[track_caller]
    pub fn run(&self, script: &str) -> String {
        let script = format!("PATH=$PATH:/usr/sbin:/sbin\n{script}");
        let result = self.inside(Command::new("sh").args(["-ec", &script])).output().unwrap();
        assert!(result.status.success(), "{script}\n{result:?}");
        String::from_utf8(result.stdout).unwrap()
    }

    pub fn wait_for(&self, command: &str, text: &str) {
        let script = format!("{command} || true");
        wait_until(&format!("{command} gives {text}"), || Ok(self.run(&script).contains(text)))
            .unwrap();
    }
}

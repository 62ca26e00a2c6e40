//! Through a real sshd, which the test starts on loopback with keys and a user of its own.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Command, Stdio};

use super::{assert_unread, client, hosts_of_processes};
use crate::support::apps::App;
use crate::support::program::check;
use crate::support::sandbox::{Sandbox, Sandboxes, child_of};
use crate::support::servers::{Fleet, OwnedChild, wait_until};

#[test]
fn a_host_is_read_over_ssh_while_others_fail_or_hang() {
    let (watched, other) = (Fleet::standalone(0, &[]).unwrap(), Fleet::standalone(0, &[]).unwrap());
    let sandboxes = Sandboxes::new();
    let (sandbox, folder) = (sandboxes.add("host"), sandboxes.path(""));
    let (port, closed_port) = (free_port(), free_port());
    let sshd = start_sshd(&sandbox, &folder, port);
    let beside = |command: Command| App::start(beside_sshd(&sshd, &command));
    let _apps = [&watched, &watched, &other].map(|fleet| beside(client(&fleet.seed(), 1)));
    // It accepts connections, and never says a word.
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let settings = format!(
        "Host app1 locked\n Port {port}\nHost down\n Port {closed_port}\nHost hung\n Port {}\n\
         Host locked\n PubkeyAuthentication no\n\
         Host *\n HostName 127.0.0.1\n User shop\n IdentityFile {1}/user_key\n IdentityAgent none\n \
         UserKnownHostsFile {1}/known_hosts\n StrictHostKeyChecking accept-new\n",
        silent.local_addr().unwrap().port(),
        folder.display()
    );
    fs::write(folder.join("ssh_config"), settings).unwrap();

    let via = format!("ssh -F {}/ssh_config {{}}", folder.display());
    let odd_name = format!("app1;touch {}/ran", folder.display());
    let names = format!("hung,down,app1\nlocked,{odd_name}");
    let report = check("4s", &[&watched.seed(), "--via", &via, "--on", &names]);

    assert_eq!(hosts_of_processes(&report), ["app1", "app1"], "{}", report["hosts"]);
    assert_unread(&report, "down", "Connection refused");
    assert_unread(&report, "hung", "has not answered");
    assert_unread(&report, "locked", "Permission denied");
    assert_unread(&report, &odd_name, "was not tried");
    assert!(!folder.join("ran").exists());
    assert_eq!(fs::read_dir(folder.join("tmp")).unwrap().count(), 0);
    let mut names = sandbox.inside(Command::new("sh").args(["-c", "cat /proc/[0-9]*/comm"]));
    let has_ended = || Ok(!String::from_utf8(names.output()?.stdout)?.contains("rediag"));
    wait_until("the agent has ended", has_ended).unwrap();
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// It runs as an ordinary user, since root would need the privileges of the real one.
fn start_sshd(sandbox: &Sandbox, folder: &Path, port: u16) -> OwnedChild {
    let settings = format!(
        "ListenAddress 127.0.0.1:{port}\nHostKey {0}/host_key\nAuthorizedKeysFile {0}/user_key.pub\n\
         PidFile none\nStrictModes no\nUsePAM no\nPasswordAuthentication no\nLogLevel QUIET\n\
         KbdInteractiveAuthentication no\nSetEnv TMPDIR={0}/tmp PATH=/usr/bin:/bin\n",
        folder.display()
    );
    fs::write(folder.join("sshd_config"), settings).unwrap();
    let user = format!("shop:x:1000:1000::{}:/bin/sh\n", folder.display());
    fs::write(folder.join("passwd"), user).unwrap();
    let script = "cd \"$0\" && mkdir tmp
        ssh-keygen -q -t ed25519 -N '' -f host_key && ssh-keygen -q -t ed25519 -N '' -f user_key
        mount --bind passwd /etc/passwd
        exec unshare --user --map-user=1000 --map-group=1000 /usr/sbin/sshd -D -e -f \"$0/sshd_config\"";
    let mut command = sandbox.inside(Command::new("sh").args(["-ec", script]).arg(folder));
    command.stdin(Stdio::null());
    let sshd = OwnedChild::spawn(command).unwrap();
    wait_until("sshd listens", || Ok(TcpStream::connect(("127.0.0.1", port)).is_ok())).unwrap();
    sshd
}

/// As the user who logs in.
fn beside_sshd(sshd: &OwnedChild, command: &Command) -> Command {
    let mut beside = Command::new("nsenter");
    beside.args(["--target", &child_of(sshd.id()).unwrap().to_string()]);
    beside.args(["--user", "--pid", "--mount", "--preserve-credentials"]);
    beside.arg(command.get_program()).args(command.get_args());
    beside
}

//! Every way of reaching a server.

use std::path::Path;
use std::process;

use rediag::client::{Builder, Client, ErrorKind};

use super::*;
use crate::support::servers::{Fleet, Server};

async fn assert_works(builder: Builder) {
    let client = builder.timeout(PATIENCE).connect().await.unwrap();
    let keys = numbered_keys(30);
    fill(&client, &keys).await;
    assert_holds_own_names(&client, &keys).await;
}

async fn refusal(builder: Builder) -> ErrorKind {
    let error = builder.connect().await.unwrap_err();
    assert!(!format!("{error} {error:?}").contains("hunter"), "{error}");
    error.kind()
}

#[tokio::test]
async fn passwords_users_and_expiring_tokens() {
    let user = "user app on >hunter/2 ~key:* +get +mget +set +cluster|slots";
    let fleet = Fleet::cluster(2, 0, &["requirepass hunter1", user]).unwrap();
    let seed = fleet.seed();
    assert_works(Client::builder(&seed).password("hunter1")).await;
    assert_works(Client::builder(&format!("redis://app:hunter%2F2@{seed}"))).await;
    assert_eq!(refusal(Client::builder(&seed)).await, ErrorKind::Denied);
    assert_eq!(refusal(Client::builder(&seed).password("hunter3")).await, ErrorKind::Denied);

    let token = fleet.servers[0].folder().join("token");
    std::fs::write(&token, "hunter/2\n").unwrap();
    let builder = Client::builder(&seed).user("app");
    let client =
        builder.password_command(format!("cat '{}'", token.display())).connect().await.unwrap();
    assert_eq!(client.get("other").await.unwrap_err().kind(), ErrorKind::Denied);
    std::fs::write(&token, "hunter4").unwrap();
    for server in &fleet.servers {
        server.run("ACL SETUSER app resetpass >hunter4").unwrap();
        server.run("CLIENT KILL USER app").unwrap();
    }
    eventually("the new token is used", async || client.get("key:1").await.is_ok()).await;
}

/// `name.crt` and `name.key`, signed by `ca.crt` unless they are that.
fn make_certificate(folder: &Path, name: &str) {
    let signing = match name {
        "ca" => "",
        _ => {
            "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE \
             -addext subjectAltName=DNS:localhost"
        }
    };
    let arguments = format!(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN={name} \
         -out {name}.crt -keyout {name}.key {signing}"
    );
    let mut openssl = process::Command::new("openssl");
    assert!(
        openssl
            .args(arguments.split_whitespace())
            .current_dir(folder)
            .output()
            .unwrap()
            .status
            .success()
    );
}

#[tokio::test]
async fn tls_is_verified_and_a_client_certificate_is_presented() {
    let folder = tempfile::tempdir().unwrap();
    let file = |name: &str| folder.path().join(name);
    make_certificate(folder.path(), "ca");
    make_certificate(folder.path(), "node");
    let files = [("ca-cert", "ca.crt"), ("cert", "node.crt"), ("key", "node.key")]
        .map(|(setting, name)| format!("tls-{setting}-file {}", file(name).display()));
    let server =
        Server::start(&["port 0", "tls-port {port}", &files[0], &files[1], &files[2]]).unwrap();
    let by_name = format!("rediss://localhost:{}", server.port());
    let identified = |target: &str| {
        Client::builder(target).client_certificate(file("node.crt"), file("node.key"))
    };

    assert_works(identified(&by_name).ca_file(file("ca.crt"))).await;
    assert_works(identified(&server.address()).ca_file(file("ca.crt")).server_name("localhost"))
        .await;
    assert_works(identified(&server.address()).insecure()).await;
    assert!(identified(&by_name).connect().await.is_err());
    assert!(identified(&server.address()).ca_file(file("ca.crt")).connect().await.is_err());
    assert!(Client::builder(&by_name).ca_file(file("ca.crt")).connect().await.is_err());
    assert_eq!(refusal(identified(&by_name).ca_file(file("missing"))).await, ErrorKind::Invalid);
}

#[tokio::test]
async fn sockets_ipv6_databases_replicas_and_spare_seeds() {
    let fleet = Fleet::standalone(1, &["unixsocket redis.sock", "bind 127.0.0.1 ::1"]).unwrap();
    let (primary, seed) = (&fleet.servers[0], fleet.seed());
    let socket = format!("unix://{}", primary.folder().join("redis.sock").display());
    let ipv6 = format!("[::1]:{}", primary.port());
    for target in [socket, ipv6, fleet.servers[1].address(), format!("127.0.0.1:1,{seed}")] {
        assert_works(Client::builder(&target)).await;
    }
    assert_works(Client::builder(&format!("redis://{seed}/3"))).await;
    assert!(primary.query::<String>("INFO keyspace").unwrap().contains("db3:keys=30"));
    assert_eq!(refusal(Client::builder(&format!("redis://{seed}/99"))).await, ErrorKind::Invalid);
    assert_eq!(refusal(Client::builder("127.0.0.1:1")).await, ErrorKind::Unavailable);
    assert_eq!(refusal(Client::builder("http://hunter2@cache")).await, ErrorKind::Invalid);
}

#[tokio::test]
async fn announced_addresses_are_mapped() {
    let fleet = Fleet::cluster(1, 0, &["cluster-announce-ip 127.0.0.1", "cluster-announce-port 1"])
        .unwrap();
    assert_works(Client::builder(&fleet.seed()).map_address("127.0.0.1:1", fleet.seed())).await;

    let unmapped = Client::builder(&fleet.seed()).timeout(Duration::from_secs(1)).connect().await;
    let error = unmapped.unwrap().set("b", "x").await.unwrap_err();
    assert!(error.to_string().starts_with("127.0.0.1:1: cannot connect"), "{error}");
    assert!(!error.may_have_been_applied());
}

#[tokio::test]
async fn a_sentinels_failover_is_followed() {
    let fleet = Fleet::standalone(1, &["requirepass hunter1", "masterauth hunter1"]).unwrap();
    let monitor = format!("sentinel monitor orders 127.0.0.1 {} 1", fleet.servers[0].port());
    let sentinel = Server::start(&[&monitor, "sentinel auth-pass orders hunter1"]).unwrap();
    let builder = || Client::builder(&sentinel.address()).password("hunter1");
    assert_eq!(refusal(builder().sentinel_service("other")).await, ErrorKind::Invalid);
    assert_works(builder().user("default").sentinel_service("orders")).await;

    let client = builder().connect().await.unwrap();
    eventually("the failover starts", async || sentinel.run("SENTINEL FAILOVER orders").is_ok())
        .await;
    eventually("writes reach the new primary", async || {
        let _ = client.run(&Command::new("INCRBYFLOAT").key("a").arg("1")).await;
        // Sentinel closes every client's connection to the node that it promotes.
        let info = fleet.replicas()[0].query::<String>("INFO commandstats");
        info.is_ok_and(|info| {
            info.contains("cmdstat_incrbyfloat:") && !info.contains("cmdstat_incrbyfloat:calls=0")
        })
    })
    .await;
}

#[tokio::test]
async fn writes_go_to_the_new_primary_while_a_frozen_replica_holds_up_the_failover() {
    let fleet = Fleet::standalone(2, &[]).unwrap();
    let [old, new, frozen] = &fleet.servers[..] else { unreachable!() };
    frozen.run("CONFIG SET replica-priority 0").unwrap();
    let monitor = format!("sentinel monitor orders 127.0.0.1 {} 1", old.port());
    let sentinel =
        Server::start(&[&monitor, "sentinel down-after-milliseconds orders 600000"]).unwrap();
    eventually("the Sentinel has heard from both replicas", async || {
        let replicas: Vec<Vec<String>> = sentinel.query("SENTINEL REPLICAS orders").unwrap();
        replicas.iter().filter(|fields| fields.contains(&"ok".to_owned())).count() == 2
    })
    .await;
    frozen.signal(rustix::process::Signal::STOP).unwrap();
    eventually("the failover starts", async || sentinel.run("SENTINEL FAILOVER orders").is_ok())
        .await;
    eventually("the replica is promoted", async || {
        let primary: (String, u16) =
            sentinel.query("SENTINEL GET-MASTER-ADDR-BY-NAME orders").unwrap();
        primary.1 == new.port()
    })
    .await;
    let listed: Vec<String> = sentinel.query("SENTINEL MASTER orders").unwrap();
    assert!(listed.contains(&old.port().to_string()), "the failover should still be under way");

    patient_client(&sentinel.address()).await.set("order", "paid").await.unwrap();
    assert!(new.query::<bool>("EXISTS order").unwrap());
    assert!(!old.query::<bool>("EXISTS order").unwrap());
}

#[tokio::test]
async fn a_sentinel_user_who_may_only_list_the_services_finds_the_primary() {
    let server = Server::start(&["user app on >hunter1 ~* +@all"]).unwrap();
    let monitor = format!("sentinel monitor orders 127.0.0.1 {} 1", server.port());
    let sentinel = Server::start(&[&monitor, "user app on >hunter1 +sentinel|masters"]).unwrap();
    assert_works(Client::builder(&sentinel.address()).user("app").password("hunter1")).await;
}

//! A script's own errors are not taken for the server's refusals.

use rediag::client::{Command, ErrorKind};

use super::*;
use crate::support::servers::Fleet;

#[tokio::test]
async fn a_script_that_writes_and_then_returns_an_error_runs_once() {
    let script = "redis.call('INCR', KEYS[1]) return redis.error_reply(ARGV[1])";
    for fleet in [Fleet::standalone(0, &[]).unwrap(), Fleet::cluster(1, 0, &[]).unwrap()] {
        let client = Client::connect(&fleet.seed()).await.unwrap();
        for code in ["TRYAGAIN", "LOADING", "READONLY", "CLUSTERDOWN", "MASTERDOWN", "MOVED", "ASK"]
        {
            let message = format!("{code} over the limit");
            let call = Command::new("EVAL").arg(script).arg("1").key(code).arg(&message);
            let error = client.run(&call).await.unwrap_err();
            assert_eq!((error.kind(), error.to_string()), (ErrorKind::Server, message));
            assert_eq!(client.get(code).await.unwrap().unwrap(), "1", "{code}");
        }
    }
}

#[tokio::test]
async fn a_script_that_the_server_turns_away_is_sent_again() {
    let fleet = Fleet::cluster(1, 0, &[]).unwrap();
    let (server, client) = (&fleet.servers[0], patient_client(&fleet.seed()).await);
    let slot = rediag::client::slot_of("visits");
    server.run(&format!("CLUSTER DELSLOTS {slot}")).unwrap();

    let call =
        Command::new("EVAL").arg("return redis.call('INCR', KEYS[1])").arg("1").key("visits");
    let mending = async {
        let was_refused = async || counter(&fleet.servers, "errorstat_CLUSTERDOWN:count=") > 0;
        eventually("the script is refused", was_refused).await;
        server.run(&format!("CLUSTER ADDSLOTS {slot}")).unwrap();
    };
    let (reply, ()) = tokio::join!(client.run(&call), mending);
    assert_eq!(reply.unwrap().as_integer(), Some(1));
}

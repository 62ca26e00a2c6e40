//! Turning a running cluster into one that its clients reach over TLS.

use std::net::TcpListener;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::servers::Fleet;

/// Returns the URL of its seed.
pub fn turn_on(fleet: &Fleet) -> Result<String> {
    let pem = fleet.servers[0].folder().join("both.pem");
    let mut openssl = Command::new("openssl");
    openssl.args(["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=localhost"]);
    ensure!(openssl.arg("-keyout").arg(&pem).arg("-out").arg(&pem).output()?.status.success());
    let (pem, mut ports) = (pem.display(), Vec::new());
    for server in &fleet.servers {
        let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
        server.run(&format!(
            "CONFIG SET tls-cert-file {pem} tls-key-file {pem} tls-auth-clients no tls-port {port}"
        ))?;
        server.run(&format!("CONFIG SET cluster-announce-port {port}"))?;
        ports.push(port);
    }
    for server in &fleet.servers {
        ports.iter().try_for_each(|port| server.wait_for("CLUSTER NODES", &format!(":{port}@")))?;
    }
    Ok(format!("rediss://127.0.0.1:{}", ports[0]))
}

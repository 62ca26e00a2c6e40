//! How a node is reached from here, so that a command in a report can reach it in the same way.

use std::net::IpAddr;
use std::path::Path;

use crate::base::connect::{Dialer, Password, TlsOptions, address};
use crate::evidence::server::{Route, TlsOption};

/// None where the node's own address is all that is needed.
pub fn to(name: &str, dialled: &str, dialer: &Dialer) -> Option<Route> {
    let options = dialer.options();
    let reachable = dialer.reachable(if is_tunnel(dialled) { dialled } else { name });
    let has_password = !matches!(options.password, Password::None);
    let route = Route {
        address: Some(reachable).filter(|reachable| reachable != name),
        user: options.user.clone(),
        asks_for_password: has_password && std::env::var_os("REDISCLI_AUTH").is_none(),
        tls: options.tls.as_ref().map(tls_options),
    };
    (route != Route::default()).then_some(route)
}

/// Any other seed may be a load balancer or a name that leads to another node next time.
fn is_tunnel(seed: &str) -> bool {
    let Some((host, _)) = address::split(seed) else { return true };
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
}

fn tls_options(tls: &TlsOptions) -> Vec<TlsOption> {
    let files = [
        ("cacert", tls.ca_file.as_ref()),
        ("cacertdir", tls.ca_folder.as_ref()),
        ("cert", tls.identity.as_ref().map(|(certificate, _)| certificate)),
        ("key", tls.identity.as_ref().map(|(_, key)| key)),
    ];
    let mut options = Vec::new();
    for (kind, file) in files {
        if let Some(file) = file {
            options.push(TlsOption { kind: kind.to_owned(), name: Some(full_path(file)) });
        }
    }
    if tls.server_name.is_some() {
        options.push(TlsOption { kind: "sni".to_owned(), name: tls.server_name.clone() });
    }
    if tls.insecure {
        options.push(TlsOption { kind: "insecure".to_owned(), name: None });
    }
    options
}

/// The command may be pasted in another folder.
fn full_path(file: &Path) -> String {
    std::path::absolute(file).as_deref().unwrap_or(file).display().to_string()
}

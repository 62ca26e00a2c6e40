//! Works out which node each pasted reply came from. Replies say little of that themselves.

use std::collections::HashMap;

use super::found::{Found, Paste, Reply};
use crate::base::connect::address;

const UNKNOWN_HOST: &str = "unknown-host";

/// A reply, its node, and the index of its file.
pub type Named = (String, usize, Paste);

pub fn named(files: &mut [Found]) -> Vec<Named> {
    let in_file = |(index, file): (usize, &mut Found)| {
        std::mem::take(&mut file.pastes).into_iter().map(move |paste| (index, paste))
    };
    let pastes: Vec<(usize, Paste)> = files.iter_mut().enumerate().flat_map(in_file).collect();
    let mut names: Vec<Option<String>> = pastes.iter().map(|(_, paste)| stated(paste)).collect();
    name_by_run(&pastes, &mut names);

    // A reply that says nothing goes with its neighbour in the file, or with the only node there is.
    let known: Vec<&String> = names.iter().flatten().collect();
    let only = known.first().filter(|first| known.iter().all(|name| name == *first));
    let name_of = |at: usize| {
        let in_same_file = |other: &usize| pastes[*other].0 == pastes[at].0;
        let before = (0..=at).rev().take_while(in_same_file);
        let after = (at..pastes.len()).take_while(in_same_file);
        let near = before.chain(after).find_map(|other| names[other].as_ref()).or(only.copied());
        match (near, &pastes[at].1.reply) {
            (Some(name), _) => name.clone(),
            (None, Reply::Clients { local_address: Some(address), .. }) => address.clone(),
            (None, _) if known.is_empty() => UNKNOWN_HOST.to_owned(),
            (None, _) => format!("{UNKNOWN_HOST}-in-file-{}", pastes[at].0 + 1),
        }
    };
    let names: Vec<String> = (0..pastes.len()).map(name_of).collect();
    names.into_iter().zip(pastes).map(|(name, (file, paste))| (name, file, paste)).collect()
}

fn stated(paste: &Paste) -> Option<String> {
    let own_line = match &paste.reply {
        Reply::Cluster(nodes) => nodes.iter().find(|node| node.has_flag("myself")),
        _ => None,
    };
    let announced = own_line.map(|node| node.address.clone()).filter(|it| !it.is_empty());
    paste.prompt.clone().or(announced)
}

/// INFO has a run id and a port, but no host.
fn name_by_run(pastes: &[(usize, Paste)], names: &mut [Option<String>]) {
    let local_addresses = pastes.iter().filter_map(|(_, paste)| match &paste.reply {
        Reply::Clients { local_address, .. } => local_address.clone(),
        _ => None,
    });
    let mut addresses: Vec<String> =
        names.iter().flatten().cloned().chain(local_addresses).collect();
    addresses.sort();
    addresses.dedup();
    let mut runs: HashMap<&str, String> = HashMap::new();
    for ((_, paste), name) in pastes.iter().zip(names) {
        let Reply::Info { info, .. } = &paste.reply else { continue };
        let Some((run, port)) = info.get("run_id").zip(info.get("tcp_port")) else { continue };
        if !runs.contains_key(run) {
            let is_free = |name: &String| !runs.values().any(|taken| taken == name);
            // Every host calls itself 127.0.0.1, so there a new run is no sign of a restart.
            let stated = name.take().filter(|name| is_free(name) || !is_loopback(name));
            let on_port: Vec<_> =
                addresses.iter().filter(|it| it.ends_with(&format!(":{port}"))).collect();
            let by_port = || on_port.first().filter(|_| on_port.len() == 1).copied().cloned();
            let made_up = (1..).map(|number| match number {
                1 => format!("{UNKNOWN_HOST}:{port}"),
                _ => format!("{UNKNOWN_HOST}-{number}:{port}"),
            });
            let chosen = stated.or_else(|| by_port().into_iter().chain(made_up).find(is_free));
            runs.insert(run, chosen.unwrap_or_default());
        }
        *name = runs.get(run).cloned();
    }
}

fn is_loopback(node: &str) -> bool {
    ["127.0.0.1", "localhost", "[::1]", "::1"].contains(&address::host(node))
}

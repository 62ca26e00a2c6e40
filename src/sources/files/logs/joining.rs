//! Each log's errors, once all the files have shown which addresses are Redis servers.

use std::collections::HashSet;

use super::KIND;
use crate::base::clock::Timestamp;
use crate::base::text::counted;
use crate::evidence::Evidence;
use crate::evidence::logs::{ErrorKind, LogErrors};
use crate::sources::files::found::Found;

/// `others` is the evidence from everything but applications' logs.
pub fn evidence(
    files: &mut [Found],
    others: &[(Option<Timestamp>, Evidence)],
) -> Vec<(Option<Timestamp>, Evidence)> {
    let nodes = known_nodes(files, others);
    let mut evidence = Vec::new();
    for file in files {
        let Some(mut errors) = file.log_errors.take() else { continue };
        for series in &mut errors {
            let Some(kind) = series.kind_if_redis.take() else { continue };
            series.node.take_if(|node| !nodes.contains(node));
            if series.node.is_some() {
                (series.kind, series.class) = (kind, None);
            }
        }
        if let Some(index) = file.kinds.iter().position(|kind| *kind == KIND) {
            file.contents[index] = totals(&errors);
        }
        let last = errors.iter().filter_map(|series| series.span).map(|(_, last)| last).max();
        evidence.push((last, Evidence::Log(errors)));
    }
    evidence
}

fn known_nodes(files: &[Found], others: &[(Option<Timestamp>, Evidence)]) -> HashSet<String> {
    let logged = files.iter().flat_map(|file| file.log_errors.iter().flatten());
    let of_redis = logged.filter(|series| series.kind != ErrorKind::Other);
    let mut nodes: HashSet<String> = of_redis.filter_map(|series| series.node.clone()).collect();
    for (_, evidence) in others {
        if let Evidence::Node(sample) = evidence {
            nodes.insert(sample.address.clone());
            nodes.extend(sample.cluster.iter().flatten().map(|node| node.address.clone()));
        }
    }
    nodes
}

pub fn totals(errors: &[LogErrors]) -> String {
    let (mut of_redis, mut others, mut untimed) = (0, 0, 0);
    for series in errors {
        let total = if series.kind == ErrorKind::Other { &mut others } else { &mut of_redis };
        *total += series.count as usize;
        untimed += series.count - series.over_time.iter().map(|(_, count)| count).sum::<u64>();
    }
    let mut words = counted(of_redis, "Redis client error");
    if others > 0 {
        words += &format!(" and {}", counted(others, "other error"));
    }
    if untimed > 0 {
        words += &format!(", {untimed} with no time");
    }
    words
}

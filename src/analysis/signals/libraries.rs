//! Which client libraries the watched processes use.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::lookup::Lookup;
use crate::analysis::history::process::ProcessHistory;
use crate::evidence::process::Library;
use crate::runtime::stack::Activity;

/// The artifact ids of the clients whose pools can be read, and their short names.
const POOL_CLIENTS: [(&str, &str); 2] = [("jedis", "jedis"), ("lettuce-core", "lettuce")];

#[derive(Serialize, JsonSchema)]
pub struct Libraries {
    /// Such as `jedis 2.9.0`.
    pub found: Vec<String>,
    /// By artifact id: `libraries.has['lettuce-core']`.
    pub has: Lookup<bool>,
    /// By artifact id, the oldest in use; none if not known. Test it with `is before('2.2')`.
    pub version: Lookup<Option<String>>,
    /// Whose pools the threads wait on: `jedis` or `lettuce`. None if it is neither, or may be either.
    pub pool_client: Option<&'static str>,
}

pub fn of<'a>(processes: impl IntoIterator<Item = &'a ProcessHistory>) -> Libraries {
    let mut all = Vec::new();
    let mut of_waiters = Vec::new();
    for process in processes {
        let mut own = process.libraries.clone().unwrap_or_default();
        for group in process.dumps.back().into_iter().flat_map(|dump| &dump.value.groups) {
            let stack = process.language.read(&group.frames);
            for name in stack.libraries() {
                // A stack shows no version.
                let seen = Library { name: name.to_owned(), version: None };
                if own.iter().all(|library| library.name != name) {
                    own.push(seen.clone());
                }
                if matches!(stack.activity(), Activity::Waiting { .. }) {
                    of_waiters.push(seen);
                }
            }
        }
        all.extend(own);
    }
    all.sort_by_key(|library| {
        (library.name.clone(), library.version.as_deref().map(version_order))
    });
    all.dedup();
    let label = |Library { name, version }: &Library| {
        version.as_ref().map_or_else(|| name.clone(), |version| format!("{name} {version}"))
    };
    let for_has = all.clone();
    Libraries {
        found: all.iter().map(label).collect(),
        pool_client: only_pool_client(&of_waiters).or_else(|| only_pool_client(&all)),
        has: Lookup::new(move |name| for_has.iter().any(|library| library.name == name)),
        version: Lookup::new(move |name| {
            all.iter()
                .filter(|library| library.name == name)
                .find_map(|library| library.version.clone())
        }),
    }
}

fn only_pool_client(libraries: &[Library]) -> Option<&'static str> {
    let present = POOL_CLIENTS
        .into_iter()
        .filter(|(artifact, _)| libraries.iter().any(|library| library.name == *artifact));
    present.exactly_one().ok().map(|(_, client)| client)
}

/// `1.8.4.RELEASE` gives 1, 8 and 4.
pub fn version_order(version: &str) -> [u32; 3] {
    let mut numbers = version.split(['.', '-']).map_while(|part| part.parse().ok());
    std::array::from_fn(|_| numbers.next().unwrap_or(0))
}

//! Which client libraries the watched processes use.

use schemars::JsonSchema;
use serde::Serialize;

use super::lookup::Lookup;
use crate::analysis::history::process::ProcessHistory;
use crate::evidence::process::Library;

#[derive(Serialize, JsonSchema)]
pub struct Libraries {
    /// Such as `jedis 2.9.0`.
    pub found: Vec<String>,
    /// By artifact id: `libraries.has['lettuce-core']`.
    pub has: Lookup<bool>,
    /// By artifact id, the oldest in use; none if not known. Test it with `is before('2.2')`.
    pub version: Lookup<Option<String>>,
}

pub fn of<'a>(processes: impl IntoIterator<Item = &'a ProcessHistory>) -> Libraries {
    let of_processes = processes.into_iter().filter_map(|process| process.libraries.as_ref());
    let mut all: Vec<Library> = of_processes.flatten().cloned().collect();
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
        has: Lookup::new(move |name| for_has.iter().any(|library| library.name == name)),
        version: Lookup::new(move |name| {
            all.iter()
                .filter(|library| library.name == name)
                .find_map(|library| library.version.clone())
        }),
    }
}

/// `1.8.4.RELEASE` gives 1, 8 and 4.
pub fn version_order(version: &str) -> [u32; 3] {
    let mut numbers = version.split(['.', '-']).map_while(|part| part.parse().ok());
    std::array::from_fn(|_| numbers.next().unwrap_or(0))
}

//! Which pools to follow in a process that has thousands, as one does that makes a client for each
//! request.

use std::cmp::Reverse;
use std::collections::HashMap;

use crate::evidence::process::Pool;

const MOST_FOR_A_NODE: usize = 100;
const MOST_POOLS: usize = 2000;

/// Takes each pool with its address. Gives the addresses of the busiest, each with the number of
/// pools to its node that it stands for: [`Pool::unlisted_alike`].
pub fn busiest(mut pools: Vec<(u64, Pool)>) -> HashMap<u64, u64> {
    pools.sort_by_key(|(_, pool)| Reverse((pool.waiters, pool.in_use, pool.idle)));
    let mut followed = HashMap::new();
    let mut by_node = HashMap::<Option<String>, Vec<u64>>::new();
    for (address, pool) in pools {
        let alike = by_node.entry(pool.node).or_default();
        if alike.len() < MOST_FOR_A_NODE && followed.len() < MOST_POOLS {
            alike.push(address);
            followed.insert(address, 0);
        } else if let Some(&first) = alike.first() {
            *followed.entry(first).or_default() += 1;
        }
    }
    followed
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crowd_hides_neither_a_busy_pool_nor_another_nodes() {
        let pool =
            |node: &str, waiters| Pool { node: Some(node.into()), waiters, ..Pool::default() };
        let mut pools: Vec<_> = (0..5000).map(|address| (address, pool("a:1", 0))).collect();
        pools.extend([(5000, pool("a:1", 3)), (5001, pool("b:1", 0))]);
        let followed = busiest(pools);
        assert_eq!((followed.len(), followed[&5000], followed[&5001]), (101, 4901, 0));
    }
}

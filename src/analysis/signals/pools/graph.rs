//! The wait graph over resources and units, and its reduction.
//!
//! A pool has many connections, so a cycle proves nothing: one holder outside it frees a
//! connection, and the cycle unwinds. What proves a deadlock is a set of resources of which every
//! hold belongs to a unit that waits, with no limit, on a resource of the set. A lock is a pool of
//! one.

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;

/// Resources are numbered by their place in `holds`.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    /// For each hold of each resource, the units that may have it. None if the resource has room
    /// for another hold, or soon will.
    pub holds: Vec<Option<Vec<Vec<u64>>>>,
    /// For each unit that waits with no limit, the resource that it waits on.
    pub awaited: HashMap<u64, usize>,
}

/// What is assumed of a hold whose holder is not known for sure.
#[derive(Clone, Copy)]
enum Doubt {
    IsGivenBack,
    IsKept,
}

impl Graph {
    /// The resources that are stuck whichever of a hold's candidates really has it.
    pub fn proved_stuck(&self) -> BTreeSet<usize> {
        self.reduce(Doubt::IsGivenBack)
    }

    /// The resources that are stuck if what is unheld never comes back, and each other hold
    /// belongs to a candidate that waits.
    pub fn possibly_stuck(&self) -> BTreeSet<usize> {
        self.reduce(Doubt::IsKept)
    }

    /// Each resource of one cycle among `stuck`, with how many of its holders wait on the next.
    pub fn cycle(&self, stuck: &BTreeSet<usize>, start: usize) -> Vec<(usize, usize)> {
        let mut path: Vec<(usize, usize)> = Vec::new();
        let mut resource = start;
        while path.iter().all(|&(visited, _)| visited != resource) {
            let holders: BTreeSet<&u64> = self.holds[resource].iter().flatten().flatten().collect();
            let wanted = holders.into_iter().filter_map(|unit| self.awaited.get(unit));
            let counts = wanted.filter(|next| stuck.contains(next)).counts();
            // Ties go by number, so that the cycle that is shown does not flicker.
            let Some((count, next)) = counts.into_iter().map(|(&next, count)| (count, next)).max()
            else {
                return Vec::new();
            };
            path.push((resource, count));
            resource = next;
        }
        path.into_iter().skip_while(|&(visited, _)| visited != resource).collect()
    }

    /// Drops each resource with a hold that can end, until there is none to drop.
    fn reduce(&self, doubt: Doubt) -> BTreeSet<usize> {
        let mut stuck: BTreeSet<usize> = self.holds.iter().positions(Option::is_some).collect();
        loop {
            let mut remaining = stuck.clone();
            remaining.retain(|&resource| {
                let mut holds = self.holds[resource].iter().flatten();
                holds.all(|candidates| self.never_ends(candidates, &stuck, doubt))
            });
            if remaining.len() == stuck.len() {
                return stuck;
            }
            stuck = remaining;
        }
    }

    fn never_ends(&self, candidates: &[u64], stuck: &BTreeSet<usize>, doubt: Doubt) -> bool {
        let awaited = candidates.iter().filter_map(|unit| self.awaited.get(unit));
        let stuck_candidates = awaited.filter(|resource| stuck.contains(resource)).count();
        match doubt {
            Doubt::IsGivenBack => stuck_candidates > 0 && stuck_candidates == candidates.len(),
            Doubt::IsKept => stuck_candidates > 0 || candidates.is_empty(),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::Config;
    use proptest::{collection, option};

    use super::*;

    const POOLS: usize = 4;
    const THREADS: u64 = 6;

    type Connections = Vec<Option<Vec<Vec<u64>>>>;

    fn worlds(most_candidates: usize) -> impl Strategy<Value = (Connections, HashMap<u64, usize>)> {
        let candidates = prop_oneof![
            1 => Just(vec![]),
            12 => collection::vec(0..THREADS, 1..=most_candidates),
        ];
        let pools =
            collection::vec(option::weighted(0.9, collection::vec(candidates, 1..3)), POOLS);
        let waits = collection::vec(option::weighted(0.85, 0..POOLS), THREADS as usize);
        let by_thread = |waits: Vec<Option<usize>>| {
            (0..).zip(waits).filter_map(|(thread, pool)| Some((thread, pool?))).collect()
        };
        (pools, waits.prop_map(by_thread))
    }

    fn graph(pools: &Connections, awaited: &HashMap<u64, usize>) -> Graph {
        Graph { holds: pools.clone(), awaited: awaited.clone() }
    }

    /// Plays out every order in which threads could finish, and gives the pools that never have a
    /// free connection in any of them. An unheld connection is taken to come back.
    fn never_free(pools: &Connections, awaited: &HashMap<u64, usize>) -> BTreeSet<usize> {
        let is_free = |pool: usize, finished: u32| {
            pools[pool].as_ref().is_none_or(|connections| {
                connections
                    .iter()
                    .any(|held| held.first().is_none_or(|thread| finished >> thread & 1 == 1))
            })
        };
        let (mut reached, mut queue) = (BTreeSet::from([0_u32]), vec![0]);
        while let Some(finished) = queue.pop() {
            let can_run =
                |thread: &u64| awaited.get(thread).is_none_or(|&pool| is_free(pool, finished));
            let next = (0..THREADS).filter(can_run).map(|thread| finished | 1 << thread);
            queue.extend(next.filter(|&next| reached.insert(next)));
        }
        (0..POOLS)
            .filter(|&pool| reached.iter().all(|&finished| !is_free(pool, finished)))
            .collect()
    }

    /// Every way to settle who really holds each ambiguous connection.
    fn resolutions(pools: &Connections) -> Vec<Connections> {
        let of_connection = |candidates: &Vec<u64>| match candidates.len() {
            0 => vec![vec![]],
            _ => candidates.iter().map(|&thread| vec![thread]).collect(),
        };
        let of_pool = |pool: &Option<Vec<Vec<u64>>>| match pool {
            None => vec![None],
            Some(all) => {
                all.iter().map(of_connection).multi_cartesian_product().map(Some).collect()
            }
        };
        pools.iter().map(of_pool).multi_cartesian_product().collect()
    }

    proptest! {
        #![proptest_config(Config { cases: 1000, ..crate::base::seeded::seeded() })]

        #[test]
        fn the_reduction_agrees_with_playing_out_every_schedule((pools, awaited) in worlds(1)) {
            prop_assert_eq!(graph(&pools, &awaited).proved_stuck(), never_free(&pools, &awaited));
        }

        #[test]
        fn a_proof_holds_whoever_the_ambiguous_holders_are((pools, awaited) in worlds(2)) {
            let answers = resolutions(&pools).into_iter().map(|world| never_free(&world, &awaited));
            let in_every_world = answers.reduce(|all, one| &all & &one).unwrap();
            let graph = graph(&pools, &awaited);
            prop_assert_eq!(graph.proved_stuck(), in_every_world);
            prop_assert!(graph.proved_stuck().is_subset(&graph.possibly_stuck()));
        }

        #[test]
        fn every_step_of_the_cycle_is_a_real_wait((pools, awaited) in worlds(1)) {
            let graph = graph(&pools, &awaited);
            let stuck = graph.proved_stuck();
            for &start in &stuck {
                let cycle = graph.cycle(&stuck, start);
                prop_assert!(!cycle.is_empty());
                for (&(pool, count), &(next, _)) in cycle.iter().circular_tuple_windows() {
                    let holders = pools[pool].iter().flatten().flatten().unique();
                    prop_assert_eq!(holders.filter(|it| awaited.get(it) == Some(&next)).count(), count);
                }
            }
        }
    }

    #[test]
    fn a_cycle_with_one_running_holder_is_no_deadlock() {
        let pools = vec![Some(vec![vec![1], vec![3]]), Some(vec![vec![2]])];
        let mut awaited = HashMap::from([(1, 1), (2, 0)]);
        assert!(graph(&pools, &awaited).proved_stuck().is_empty());
        awaited.insert(3, 1);
        assert_eq!(graph(&pools, &awaited).proved_stuck().len(), 2);
    }
}

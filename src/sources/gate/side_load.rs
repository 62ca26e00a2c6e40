//! What rediag sends to a node besides its samples, such as a verification's load. The sampler
//! takes it out of the node's rates, or the console would diagnose its own experiment.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::evidence::server::OwnTraffic;

/// Clones share one account.
#[derive(Clone, Default)]
pub struct SideLoad(Arc<Mutex<HashMap<String, NodeLoad>>>);

/// As [`OwnTraffic`], with names that cost nothing to add to.
#[derive(Default)]
pub struct NodeLoad {
    pub calls: BTreeMap<&'static str, u64>,
    pub counters: BTreeMap<&'static str, u64>,
}

impl SideLoad {
    pub fn record(&self, address: &str, change: impl FnOnce(&mut NodeLoad)) {
        let mut nodes = self.lock();
        match nodes.get_mut(address) {
            Some(load) => change(load),
            None => change(nodes.entry(address.to_owned()).or_default()),
        }
    }

    /// A node can be known by more than one address.
    pub fn add_to(&self, own: &mut OwnTraffic, addresses: &[&str]) {
        let add = |totals: &mut BTreeMap<String, u64>, more: &BTreeMap<&str, u64>| {
            more.iter()
                .for_each(|(name, amount)| *totals.entry(name.to_string()).or_default() += amount);
        };
        for (_, load) in
            self.lock().iter().filter(|(address, _)| addresses.contains(&address.as_str()))
        {
            add(&mut own.calls, &load.calls);
            add(&mut own.counters, &load.counters);
        }
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<String, NodeLoad>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

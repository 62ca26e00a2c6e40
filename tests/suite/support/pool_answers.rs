//! Comparing what rediag says of the pools with an application's own ledger.

use std::collections::BTreeSet;

use serde_json::Value;

use super::pool_app::Ledger;
use super::program::check_that;

/// The report of a check, with consent to attach, that leads with a proved deadlock.
#[track_caller]
pub fn proof_of(arguments: &[&str]) -> Value {
    check_that("2s", &[arguments, &["--allow", "attach"]].concat(), |report| {
        let first = &report["findings"][0];
        first["playbook"] == "pool-deadlock" && first["certainty"] == "proved"
    })
}

/// Every pool, waiter and holder, and no other.
#[track_caller]
pub fn assert_matches(report: &Value, ledger: &Ledger) {
    let pools = report["processes"][0]["pools"].as_array().unwrap();
    assert_eq!(pools.len(), ledger.pools.len());
    for pool in pools {
        let truth = &ledger.pools[pool["node"].as_str().unwrap()];
        let names =
            |list: &str| serde_json::from_value::<BTreeSet<String>>(pool[list].clone()).unwrap();
        assert_eq!((&names("waiting"), &names("holding")), (&truth.waiting, &truth.holding));
        assert_eq!(pool["unheld"], truth.leaked);
        assert_eq!(pool["in_use"], truth.holding.len() + truth.leaked);
    }
}

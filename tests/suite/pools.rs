//! The pool incidents, on real applications.

use crate::support::pool_app::{self, NEWEST_JEDIS, OLDEST_JEDIS};
use crate::support::servers::Fleet;

#[test]
fn the_applications_stage_their_incidents() {
    let cluster = Fleet::cluster(3, 0, &[]).unwrap();
    for module in [OLDEST_JEDIS, "pools-jedis-3", "pools-jedis-4", NEWEST_JEDIS] {
        for mode in ["-Dmode=DEADLOCK", "-Dmode=THREAD_LOCAL", "-Dmode=LEAK"] {
            let mut app = pool_app::start(module, &cluster, &[mode, "-Dthreads=40", "-Dpool=4"]);
            assert_eq!(pool_app::settled_ledger(&mut app).parked, 40);
        }
    }
}

//! The lab's own promises.

use crate::support::servers::Fleet;

#[test]
fn a_new_cluster_is_whole_on_every_node() {
    let fleet = Fleet::cluster(3, 3, &[]).unwrap();
    for server in &fleet.servers {
        let info: String = server.query("CLUSTER INFO").unwrap();
        assert!(info.contains("cluster_slots_ok:16384") && info.contains("cluster_known_nodes:6"));
    }
}

//! What a test may expect of the server that tests/matrix.sh has put in its way.

use super::servers::Server;

/// Redis 7.0 brought counters for each subcommand, latency histograms and `maxmemory-clients`.
pub fn is_before_7(server: &Server) -> bool {
    server.query::<String>("INFO server").unwrap().contains("redis_version:6.")
}

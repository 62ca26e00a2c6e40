import io.lettuce.core.cluster.*;

/** Refreshes the topology once, and prints how many nodes it has. */
final class Refresh {
    public static void main(String[] arguments) {
        ClusterTopologyRefreshOptions.Builder refresh = ClusterTopologyRefreshOptions.builder();
        // FIX
        RedisClusterClient client = RedisClusterClient.create("redis://" + arguments[0]);
        client.setOptions(ClusterClientOptions.builder().topologyRefreshOptions(refresh.build()).build());
        System.out.println(client.getPartitions().size() + " nodes");
        System.exit(0);
    }
}

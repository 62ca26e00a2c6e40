import java.util.*;
import java.util.concurrent.*;
import redis.clients.jedis.*;
import redis.clients.jedis.providers.ClusterConnectionProvider;
import redis.clients.jedis.util.JedisClusterCRC16;

/** Forty threads read keys of all nodes, in any order, through pools of one connection. */
final class PipelineBatches {
    public static void main(String[] arguments) throws Exception {
        HostAndPort seed = new HostAndPort("127.0.0.1", Integer.parseInt(arguments[0]));
        ConnectionPoolConfig config = new ConnectionPoolConfig();
        config.setMaxTotal(1);
        JedisClientConfig client = DefaultJedisClientConfig.builder().timeoutMillis(60_000).build();
        ClusterConnectionProvider provider = new ClusterConnectionProvider(Collections.singleton(seed), client, config);
        RedisClusterClient cluster = RedisClusterClient.builder()
                .nodes(Collections.singleton(seed)).clientConfig(client).connectionProvider(provider).build();
        try (ClusterPipeline pipeline = cluster.pipelined()) {
            Arrays.asList("a", "b", "c", "d", "e", "f").forEach(key -> pipeline.set(key, key));
        }
        List<Callable<Object>> requests = new ArrayList<>();
        for (int request = 0; request < 200; request++) {
            List<String> keys = new ArrayList<>(Arrays.asList("a", "b", "c", "d", "e", "f"));
            Collections.shuffle(keys, new Random(request));
            requests.add(() -> read(cluster, provider, Collections.unmodifiableList(keys)));
        }
        ExecutorService threads = Executors.newFixedThreadPool(40);
        for (Future<Object> served : threads.invokeAll(requests)) {
            served.get();
        }
        threads.shutdown();
        System.out.println(provider.getNodes().values().stream().mapToInt(pool -> pool.getNumActive()).sum() + " in use");
        System.exit(0);
    }

    private static Object read(RedisClusterClient cluster, ClusterConnectionProvider provider, List<String> keys) {
        Map<String, Response<String>> replies = new HashMap<>();
        // FIX
        for (String key : keys) {
            if (!key.equals(replies.get(key).get())) {
                throw new IllegalStateException("The reply is not that of " + key);
            }
        }
        return replies;
    }
}

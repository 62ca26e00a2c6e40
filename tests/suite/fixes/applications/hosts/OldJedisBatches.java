import java.util.*;
import java.util.concurrent.*;
import redis.clients.jedis.*;
import redis.clients.util.JedisClusterCRC16;

/** Forty threads read keys of all nodes, in any order, through pools of one connection. */
final class OldJedisBatches {
    public static void main(String[] arguments) throws Exception {
        HostAndPort seed = new HostAndPort("127.0.0.1", Integer.parseInt(arguments[0]));
        JedisPoolConfig config = new JedisPoolConfig();
        config.setMaxTotal(1);
        JedisCluster cluster = new JedisCluster(seed, 60_000, config);
        JedisClusterInfoCache slots = new JedisClusterInfoCache(config, 60_000);
        try (Jedis jedis = new Jedis(seed.getHost(), seed.getPort())) {
            slots.discoverClusterNodesAndSlots(jedis);
        }
        Arrays.asList("a", "b", "c", "d", "e", "f").forEach(key -> cluster.set(key, key));
        List<Callable<Object>> requests = new ArrayList<>();
        for (int request = 0; request < 200; request++) {
            List<String> keys = new ArrayList<>(Arrays.asList("a", "b", "c", "d", "e", "f"));
            Collections.shuffle(keys, new Random(request));
            requests.add(() -> read(slots, Collections.unmodifiableList(keys)));
        }
        ExecutorService threads = Executors.newFixedThreadPool(40);
        for (Future<Object> served : threads.invokeAll(requests)) {
            served.get();
        }
        threads.shutdown();
        System.out.println(slots.getNodes().values().stream().mapToInt(pool -> pool.getNumActive()).sum() + " in use");
        System.exit(0);
    }

    private static Object read(JedisClusterInfoCache slots, List<String> keys) {
        Map<JedisPool, List<String>> keysByPool = new LinkedHashMap<>();
        for (String key : keys) {
            JedisPool pool = slots.getSlotPool(JedisClusterCRC16.getSlot(key));
            keysByPool.computeIfAbsent(pool, absent -> new ArrayList<>()).add(key);
        }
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

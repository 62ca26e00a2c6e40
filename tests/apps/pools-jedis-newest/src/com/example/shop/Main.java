package com.example.shop;

import java.time.Duration;
import java.util.Collections;
import redis.clients.jedis.ClusterPipeline;
import redis.clients.jedis.ConnectionPoolConfig;
import redis.clients.jedis.DefaultJedisClientConfig;
import redis.clients.jedis.HostAndPort;
import redis.clients.jedis.JedisClientConfig;

public final class Main {
    private Main() {}

    // The newest Jedis prefers RedisClusterClient, which Jedis 4 lacks. Their pipeline is the same.
    @SuppressWarnings("deprecation")
    public static void main(String[] arguments) throws Exception {
        ConnectionPoolConfig pool = new ConnectionPoolConfig();
        pool.setMaxTotal(Settings.POOL_SIZE);
        pool.setMaxIdle(Settings.POOL_SIZE);
        pool.setMaxWait(Duration.ofMillis(Settings.WAIT_LIMIT_MS));
        pool.setJmxEnabled(Settings.JMX);
        JedisClientConfig client =
                DefaultJedisClientConfig.builder().timeoutMillis(Settings.SOCKET_TIMEOUT_MS).build();
        HostAndPort seed = new HostAndPort(Settings.HOST, Settings.PORT);
        redis.clients.jedis.JedisCluster cluster =
                new redis.clients.jedis.JedisCluster(Collections.singleton(seed), client, 5, pool);
        Workload.run(new Catalog(), () -> new StockPipeline(cluster.pipelined()));
    }

    private static final class StockPipeline implements Batch {
        private final ClusterPipeline pipeline;

        StockPipeline(ClusterPipeline pipeline) {
            this.pipeline = pipeline;
        }

        @Override
        public void get(String key) {
            pipeline.get(key);
        }

        @Override
        public void sync() {
            pipeline.sync();
        }

        @Override
        public void close() {
            pipeline.close();
        }
    }
}

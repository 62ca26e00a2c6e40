package com.example.shop;

import java.util.Map;
import redis.clients.jedis.HostAndPort;
import redis.clients.jedis.JedisCluster;
import redis.clients.jedis.JedisPool;
import redis.clients.jedis.JedisPoolConfig;

public final class Main {
    private Main() {}

    // The setters in milliseconds are deprecated later, but all that commons-pool2 2.4 has.
    @SuppressWarnings("deprecation")
    public static void main(String[] arguments) throws Exception {
        JedisPoolConfig config = new JedisPoolConfig();
        config.setMaxTotal(Settings.POOL_SIZE);
        config.setMaxIdle(Settings.POOL_SIZE);
        config.setMaxWaitMillis(Settings.WAIT_LIMIT_MS);
        config.setJmxEnabled(Settings.JMX);
        // Without an evictor, and with JMX off, the library keeps no list of its pools.
        config.setTimeBetweenEvictionRunsMillis(-1);
        HostAndPort seed = new HostAndPort(Settings.HOST, Settings.PORT);
        Map<String, JedisPool> pools = new JedisCluster(seed, Settings.SOCKET_TIMEOUT_MS, config).getClusterNodes();
        Catalog catalog = new Catalog();
        Workload.run(catalog, () -> new PipelineHelper(key -> pools.get(catalog.addressOf(key))));
    }
}

package com.example.shop;

import java.time.Duration;
import java.util.concurrent.ThreadLocalRandom;
import redis.clients.jedis.ConnectionPoolConfig;
import redis.clients.jedis.HostAndPort;
import redis.clients.jedis.JedisCluster;

/** Reads pages, some far more often than others, and fills in those that the cluster lacks. */
public final class Main {
    private static final String PAGE = new String(new char[1000]).replace('\0', 'p');

    private Main() {}

    public static void main(String[] arguments) throws Exception {
        ConnectionPoolConfig pool = new ConnectionPoolConfig();
        pool.setMaxWait(Duration.ofSeconds(1));
        JedisCluster cluster = new JedisCluster(new HostAndPort("127.0.0.1", Integer.getInteger("port")), pool);
        Workers.start("http", 12, 100, worker -> {
            ThreadLocalRandom random = ThreadLocalRandom.current();
            String key = "page:" + (int) (100_000 * Math.pow(random.nextDouble(), 6));
            if (cluster.get(key) == null) {
                cluster.setex(key, random.nextInt(1800, 3600), PAGE);
            }
        });
        Workers.answerUntilTheInputEnds();
    }
}

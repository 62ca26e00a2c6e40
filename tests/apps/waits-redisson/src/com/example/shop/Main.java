package com.example.shop;

import java.time.Duration;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.locks.ReentrantLock;
import org.redisson.Redisson;
import org.redisson.api.RedissonClient;
import org.redisson.config.Config;
import org.redisson.config.SingleServerConfig;
import redis.clients.jedis.Jedis;
import redis.clients.jedis.JedisPool;
import redis.clients.jedis.JedisPoolConfig;
import redis.clients.jedis.JedisPubSub;

/** Stages the incident, or the healthy twin, that the property `mode` names. */
public final class Main {
    private static final int PORT = Integer.getInteger("port");
    private static final int THREADS = Integer.getInteger("threads", 12);
    private static final String MODE = System.getProperty("mode");

    private Main() {}

    public static void main(String[] arguments) throws Exception {
        RedissonClient redisson = connect();
        Orders orders = new Orders(redisson);
        switch (MODE) {
            case "ABANDONED":
                orders.failWhileLocked(Boolean.getBoolean("ends"));
                Workers.start("http", THREADS, 20, worker -> orders.reserve(Orders.STOCK));
                break;
            case "WAITING":
                Workers.start("http", THREADS, 20, worker -> orders.reserve(Orders.STOCK));
                break;
            case "TRANSFER":
                int lease = Integer.getInteger("lease", -1);
                String[] keys = System.getProperty("keys").split(",");
                Workers.start("transfer", keys.length - 1, 0, at -> orders.transfer(keys[at], keys[at + 1], lease));
                break;
            case "LOCK_AND_POOL":
                JedisPool pool = jedisPool(1);
                Workers.start("billing", 1, 0, worker -> orders.lockThenBorrow(pool));
                Workers.start("shipping", 1, 0, worker -> orders.borrowThenLock(pool));
                break;
            case "JAVA_LOCKS":
                deadlockOnJavaLocks();
                break;
            case "SUBSCRIPTIONS":
                for (int order = 0; order < THREADS; order++) {
                    redisson.getLock("lock:order:" + order).lock();
                }
                Workers.start("http", THREADS, 20, order -> orders.reserve("lock:order:" + order));
                break;
            case "SMALL_POOL":
                Workers.start("consumer", 4, 20, worker -> redisson.getBlockingQueue("jobs").take());
                Workers.start("http", THREADS, 20, worker -> redisson.getBucket("price").get());
                break;
            case "CALLS":
                JedisPool prices = jedisPool(THREADS);
                Workers.start("http", THREADS, 20, worker -> redisson.getBucket("price").get());
                Workers.start("rpc", THREADS, 20, worker -> readPrice(prices));
                break;
            default:
                stayHealthy(redisson, orders);
        }
        Workers.answerUntilTheInputEnds();
    }

    private static RedissonClient connect() {
        Config config = new Config().setNettyThreads(2).setThreads(2);
        SingleServerConfig server = config.useSingleServer().setAddress("redis://127.0.0.1:" + PORT);
        server.setConnectionMinimumIdleSize(1).setTimeout(60_000);
        if (MODE.equals("SUBSCRIPTIONS")) {
            server.setSubscriptionConnectionPoolSize(2).setSubscriptionsPerConnection(1);
        } else if (MODE.equals("SMALL_POOL")) {
            server.setConnectionPoolSize(4);
        }
        Tuning.apply(server);
        return Redisson.create(config);
    }

    /** A lock that changes hands, consumers, subscribers, and a standby that waits to be the leader. */
    private static void stayHealthy(RedissonClient redisson, Orders orders) {
        JedisPool pool = jedisPool(THREADS * 2);
        redisson.getLock("lock:leader").lock();
        Workers.start("standby", 1, 0, worker -> redisson.getLock("lock:leader").lock());
        Workers.start("http", THREADS, 20, worker -> orders.reserve(Orders.STOCK));
        Workers.start("consumer", THREADS, 20, worker -> redisson.getBlockingQueue("jobs").take());
        Workers.start("mailer", THREADS, 20, worker -> {
            try (Jedis jedis = pool.getResource()) {
                jedis.blpop(0, "mail");
            }
        });
        Workers.start("subscriber", THREADS, 20, worker -> {
            try (Jedis jedis = pool.getResource()) {
                jedis.subscribe(new JedisPubSub() {}, "prices");
            }
        });
    }

    private static void deadlockOnJavaLocks() {
        Object monitor = new Object();
        ReentrantLock lock = new ReentrantLock();
        CyclicBarrier bothHoldOne = new CyclicBarrier(2);
        Workers.start("billing", 1, 0, worker -> {
            synchronized (monitor) {
                bothHoldOne.await();
                lock.lock();
            }
        });
        Workers.start("shipping", 1, 0, worker -> {
            lock.lock();
            bothHoldOne.await();
            synchronized (monitor) {
                lock.unlock();
            }
        });
    }

    private static void readPrice(JedisPool pool) {
        try (Jedis jedis = pool.getResource()) {
            jedis.get("price");
        }
    }

    private static JedisPool jedisPool(int size) {
        JedisPoolConfig config = new JedisPoolConfig();
        config.setMaxTotal(size);
        config.setMaxIdle(size);
        config.setTimeBetweenEvictionRuns(Duration.ofMillis(-1));
        return new JedisPool(config, "127.0.0.1", PORT, 60_000);
    }
}

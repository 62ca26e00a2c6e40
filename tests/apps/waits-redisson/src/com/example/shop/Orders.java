package com.example.shop;

import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import org.redisson.api.RLock;
import org.redisson.api.RedissonClient;
import redis.clients.jedis.Jedis;
import redis.clients.jedis.JedisPool;

/** The ways in which the service uses its locks. */
final class Orders {
    static final String STOCK = "lock:stock";

    private final RedissonClient redisson;

    Orders(RedissonClient redisson) {
        this.redisson = redisson;
    }

    void reserve(String key) throws InterruptedException {
        Guard.run(redisson.getLock(key), () -> Workers.sleep(20));
    }

    /** The thread that failed goes back to its pool or, if that is shut down, ends. */
    void failWhileLocked(boolean ends) throws InterruptedException {
        ExecutorService pool = Executors.newFixedThreadPool(1, task -> new Thread(task, "importer"));
        Future<?> outcome = pool.submit(() -> {
            Guard.run(redisson.getLock(STOCK), () -> Integer.parseInt("not a quantity"));
            return null;
        });
        while (!outcome.isDone()) {
            Workers.sleep(10);
        }
        if (ends) {
            pool.shutdown();
            pool.awaitTermination(1, TimeUnit.MINUTES);
        }
    }

    /** It asks for the second lock only once another thread has it. A lease of -1 is renewed. */
    void transfer(String from, String to, int leaseSeconds) {
        RLock second = redisson.getLock(to);
        redisson.getLock(from).lock(leaseSeconds, TimeUnit.SECONDS);
        while (!second.isLocked()) {
            Workers.sleep(50);
        }
        second.lock();
    }

    void lockThenBorrow(JedisPool pool) {
        redisson.getLock(STOCK).lock();
        while (pool.getNumActive() == 0) {
            Workers.sleep(50);
        }
        pool.getResource().close();
    }

    void borrowThenLock(JedisPool pool) {
        RLock lock = redisson.getLock(STOCK);
        try (Jedis jedis = pool.getResource()) {
            while (!lock.isLocked()) {
                Workers.sleep(50);
            }
            lock.lock();
            jedis.ping();
        }
    }
}

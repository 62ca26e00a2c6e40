package com.example.shop;

import java.time.Duration;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.locks.Lock;
import org.springframework.data.redis.connection.RedisConnection;
import org.springframework.data.redis.core.StringRedisTemplate;

/** What the service does with Redis. */
final class Catalog {
    private final StringRedisTemplate template;

    Catalog(StringRedisTemplate template) {
        this.template = template;
    }

    String price() {
        return template.opsForValue().get("price");
    }

    /** Some pages are read far more often than others. */
    void page() {
        ThreadLocalRandom random = ThreadLocalRandom.current();
        String key = "page:" + (int) (100_000 * Math.pow(random.nextDouble(), 6));
        if (template.opsForValue().get(key) == null) {
            template.opsForValue().set(key, "p".repeat(1000), Duration.ofSeconds(random.nextInt(1800, 3600)));
        }
    }

    /** The template takes a connection of its own for this. */
    String nextMail() {
        return template.opsForList().leftPop("mail", Duration.ofSeconds(50));
    }

    void restock(Lock lock) {
        lock.lock();
        try {
            template.opsForValue().increment("stock");
            Workers.sleep(20);
        } finally {
            lock.unlock();
        }
    }

    /** The bug: a transaction takes a connection from the pool, and nothing closes it. */
    void countVisit() {
        RedisConnection connection = template.getRequiredConnectionFactory().getConnection();
        connection.multi();
        connection.stringCommands().incr(new byte[] {'n'});
        connection.exec();
    }
}

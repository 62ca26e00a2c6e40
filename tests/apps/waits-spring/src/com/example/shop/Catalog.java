package com.example.shop;

import java.time.Duration;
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

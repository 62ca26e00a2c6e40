package com.example.shop;

import io.lettuce.core.RedisClient;
import io.lettuce.core.api.StatefulRedisConnection;
import java.time.Duration;
import java.time.Instant;
import org.redisson.Redisson;
import org.redisson.api.RedissonClient;
import org.redisson.config.Config;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.data.redis.core.StringRedisTemplate;
import redis.clients.jedis.Jedis;
import redis.clients.jedis.JedisPool;
import redis.clients.jedis.JedisPoolConfig;

/** Makes each client fail, and logs the errors as an application would. `port` must be at maxmemory. */
public final class Main {
    private static final String HOST = "127.0.0.1";
    private static final int PORT = Integer.getInteger("port");
    private static final int CLOSED_PORT = Integer.getInteger("closed");

    private Main() {}

    public static void main(String[] arguments) {
        JedisPoolConfig one = new JedisPoolConfig();
        one.setMaxTotal(1);
        one.setMaxWait(Duration.ofMillis(1));
        JedisPool pool = new JedisPool(one, HOST, PORT, 60_000);
        Jedis jedis = pool.getResource();
        StatefulRedisConnection<String, String> lettuce = RedisClient.create("redis://" + HOST + ":" + PORT).connect();
        Config config = new Config();
        config.useSingleServer().setAddress("redis://" + HOST + ":" + PORT).setRetryAttempts(0).setTimeout(1000)
                .setConnectionMinimumIdleSize(1);
        RedissonClient redisson = Redisson.create(config);

        log(pool::getResource);
        log(() -> jedis.set("secret-key", "secret-value"));
        log(() -> lettuce.sync().set("secret-key", "secret-value"));
        log(() -> new JedisPool(HOST, CLOSED_PORT).getResource());
        log(() -> spring(CLOSED_PORT).opsForValue().get("secret-key"));

        jedis.clientPause(60_000);
        lettuce.setTimeout(Duration.ofMillis(10));
        log(() -> lettuce.sync().get("secret-key"));
        log(() -> redisson.getBucket("secret-key").get());
        Runtime.getRuntime().halt(0);
    }

    private static StringRedisTemplate spring(int port) {
        LettuceConnectionFactory factory = new LettuceConnectionFactory(HOST, port);
        factory.afterPropertiesSet();
        return new StringRedisTemplate(factory);
    }

    private static void log(Runnable call) {
        try {
            call.run();
        } catch (RuntimeException failure) {
            System.out.println(Instant.now() + " ERROR [main] c.e.shop.Main - request failed: " + failure.getMessage());
            failure.printStackTrace(System.out);
        }
    }
}

package com.example.shop;

import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.ImportAutoConfiguration;
import org.springframework.boot.autoconfigure.data.redis.RedisAutoConfiguration;
import org.springframework.data.redis.core.RedisCallback;
import org.springframework.data.redis.core.StringRedisTemplate;
import org.springframework.integration.redis.util.RedisLockRegistry;

/** Stages the incident, or the healthy twin, that the property `mode` names. */
@ImportAutoConfiguration(RedisAutoConfiguration.class)
public class Main {
    private static final int THREADS = Integer.getInteger("threads", 12);
    private static final String MODE = System.getProperty("mode");

    public static void main(String[] arguments) throws Exception {
        System.setProperty("spring.data.redis.host", "127.0.0.1");
        System.setProperty("spring.data.redis.port", System.getProperty("port"));
        // Boot pools whenever commons-pool2 is there, and its starter does not bring that.
        System.setProperty("spring.data.redis.lettuce.pool.enabled", String.valueOf(MODE.equals("LEAK")));
        System.setProperty("spring.main.banner-mode", "off");
        StringRedisTemplate template = SpringApplication.run(Main.class).getBean(StringRedisTemplate.class);
        Catalog catalog = new Catalog(template);
        RedisLockRegistry locks =
                new RedisLockRegistry(template.getRequiredConnectionFactory(), "locks", Long.getLong("lease", 60_000));
        catalog.price();
        switch (MODE) {
            case "BLOCKED" -> {
                Workers.start("consumer", 1, 20, worker -> Jobs.take(template));
                Workers.start("http", THREADS, 20, worker -> catalog.price());
            }
            case "CALLS" -> Workers.start("http", THREADS, Integer.getInteger("rest", 20), worker -> catalog.price());
            case "CACHE" -> Workers.start("http", THREADS, 100, worker -> catalog.page());
            case "LOCKS" -> Workers.start("http", THREADS, 20, worker -> catalog.restock(locks.obtain("stock")));
            case "LEAK" -> Workers.start("http", THREADS, 20, worker -> catalog.countVisit());
            case "PIPELINES" -> Workers.start("http", THREADS, 20, worker ->
                    template.executePipelined((RedisCallback<Object>) connection -> connection.ping()));
            default -> {
                Workers.start("mailer", THREADS, 20, worker -> catalog.nextMail());
                Workers.start("stock", THREADS, 20, worker -> catalog.restock(locks.obtain("stock")));
                Workers.start("http", THREADS, 100, worker -> catalog.price());
            }
        }
        Workers.answerUntilTheInputEnds();
    }
}

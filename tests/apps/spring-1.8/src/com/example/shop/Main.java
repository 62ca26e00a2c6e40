package com.example.shop;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.springframework.data.redis.connection.RedisClusterConfiguration;
import org.springframework.data.redis.connection.jedis.JedisConnectionFactory;
import org.springframework.data.redis.core.StringRedisTemplate;

/**
 * A product page that is cached through Spring Data Redis. Any line of input stops the visitors,
 * and is answered with the number of pages served.
 */
public final class Main {
    /** `millis` or `seconds` for the unit of the expiry; `read` to read it back instead. */
    private static final String EXPIRY = System.getProperty("expiry", "millis");
    /** How many other pages each one reads with multiGet. */
    private static final int RELATED = Integer.getInteger("related", 0);
    private static final AtomicLong PAGES = new AtomicLong();
    private static volatile boolean isOpen = true;

    private Main() {}

    public static void main(String[] arguments) throws Exception {
        RedisClusterConfiguration cluster =
                new RedisClusterConfiguration(Collections.singleton(System.getProperty("seed")));
        JedisConnectionFactory factory = new JedisConnectionFactory(cluster);
        factory.afterPropertiesSet();
        StringRedisTemplate template = new StringRedisTemplate(factory);
        servePage(template);

        List<Thread> visitors = new ArrayList<>();
        for (int number = 0; number < Integer.getInteger("threads", 2); number++) {
            Thread visitor = new Thread(() -> browse(template), "visitor-" + number);
            visitors.add(visitor);
            visitor.start();
        }
        System.out.println("ready");
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        while (input.readLine() != null) {
            isOpen = false;
            for (Thread visitor : visitors) {
                visitor.join();
            }
            System.out.println("{\"pages\":" + PAGES.get() + "}");
        }
        System.exit(0);
    }

    private static void browse(StringRedisTemplate template) {
        while (isOpen) {
            servePage(template);
            LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(Integer.getInteger("pauseMs", 5)));
        }
    }

    private static void servePage(StringRedisTemplate template) {
        String key = "page:" + ThreadLocalRandom.current().nextInt(1000);
        template.opsForValue().get(key);
        if (RELATED > 0) {
            template.opsForValue().multiGet(IntStream.range(0, RELATED).mapToObj(page -> "page:" + page).collect(Collectors.toList()));
        }
        if (EXPIRY.equals("millis")) {
            template.opsForValue().set(key, "<html>...</html>", 60_000, TimeUnit.MILLISECONDS);
        } else if (EXPIRY.equals("seconds")) {
            template.opsForValue().set(key, "<html>...</html>", 60, TimeUnit.SECONDS);
        } else {
            template.getExpire(key, TimeUnit.SECONDS);
        }
        PAGES.incrementAndGet();
    }
}

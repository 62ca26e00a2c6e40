package com.example.shop;

import io.lettuce.core.api.async.RedisAsyncCommands;
import java.nio.charset.StandardCharsets;
import org.springframework.data.redis.core.RedisCallback;
import org.springframework.data.redis.core.StringRedisTemplate;

/** The bug: the native connection is the shared one. The tests of the fixes replace this class. */
final class Jobs {
    private Jobs() {}

    @SuppressWarnings("unchecked")
    static Object take(StringRedisTemplate redisTemplate) {
        return redisTemplate.execute((RedisCallback<Object>) connection -> {
            RedisAsyncCommands<byte[], byte[]> commands = (RedisAsyncCommands<byte[], byte[]>) connection.getNativeConnection();
            return commands.blpop(0, "jobs".getBytes(StandardCharsets.UTF_8)).toCompletableFuture().join();
        });
    }
}

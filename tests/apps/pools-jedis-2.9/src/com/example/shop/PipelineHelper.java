package com.example.shop;

import java.util.LinkedHashMap;
import java.util.Map;
import java.util.function.Function;
import redis.clients.jedis.Jedis;
import redis.clients.jedis.JedisPool;
import redis.clients.jedis.Pipeline;

/** The helper that teams wrote before Jedis had a cluster pipeline. */
final class PipelineHelper implements Batch {
    private final Function<String, JedisPool> poolOfKey;
    private final Map<JedisPool, Jedis> connections = new LinkedHashMap<>();
    private final Map<JedisPool, Pipeline> pipelines = new LinkedHashMap<>();

    PipelineHelper(Function<String, JedisPool> poolOfKey) {
        this.poolOfKey = poolOfKey;
    }

    @Override
    public void get(String key) {
        JedisPool pool = poolOfKey.apply(key);
        if (!connections.containsKey(pool)) {
            Jedis connection = pool.getResource();
            connections.put(pool, connection);
            pipelines.put(pool, connection.pipelined());
        }
        pipelines.get(pool).get(key);
    }

    @Override
    public void sync() {
        pipelines.values().forEach(Pipeline::sync);
    }

    @Override
    public void close() {
        connections.values().forEach(Jedis::close);
    }
}

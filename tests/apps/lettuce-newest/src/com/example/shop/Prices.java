package com.example.shop;

import io.lettuce.core.LettuceFutures;
import io.lettuce.core.RedisFuture;
import io.lettuce.core.cluster.api.StatefulRedisClusterConnection;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;

/** Reads a basket's prices with one call of mget. */
final class Prices {
    /** FLUSHED is the playbook's cure, and needs the connection to itself. */
    enum Api { SYNC, ASYNC, REACTIVE, FLUSHED }

    private static final Api API = Api.valueOf(System.getProperty("api", "SYNC"));
    private static final int KEYS = Integer.getInteger("keys", 50);
    /** Whether a shop's keys share a hash tag, which is a cure. */
    private static final boolean TAGGED = Boolean.getBoolean("tagged");
    private static final int SHOPS = 24;

    private final StatefulRedisClusterConnection<String, String> connection;

    Prices(StatefulRedisClusterConnection<String, String> connection) {
        this.connection = connection;
    }

    void fill() {
        List<RedisFuture<?>> writes = new ArrayList<>();
        for (int shop = 0; shop < SHOPS; shop++) {
            for (String key : basket(shop)) {
                writes.add(connection.async().set(key, "19.99 EUR"));
            }
        }
        LettuceFutures.awaitAll(connection.getTimeout(), writes.toArray(new RedisFuture<?>[0]));
    }

    long quote() {
        String[] keys = basket(ThreadLocalRandom.current().nextInt(SHOPS));
        switch (API) {
            case SYNC:
                return connection.sync().mget(keys).size();
            case ASYNC:
                return connection.async().mget(keys).thenApply(found -> found.size()).toCompletableFuture().join();
            case REACTIVE:
                return connection.reactive().mget(keys).filter(price -> price.hasValue()).count().block();
            default:
                return quoteByNode(keys);
        }
    }

    private long quoteByNode(String[] keys) {
        connection.setAutoFlushCommands(false);
        List<RedisFuture<String>> values = new ArrayList<>();
        for (String key : keys) {
            values.add(connection.async().get(key));
        }
        connection.flushCommands();
        LettuceFutures.awaitAll(connection.getTimeout(), values.toArray(new RedisFuture<?>[0]));
        return values.size();
    }

    private static String[] basket(int shop) {
        String[] keys = new String[KEYS];
        for (int item = 0; item < KEYS; item++) {
            keys[item] = "price:" + (TAGGED ? "{" + shop + "}" : shop) + ":" + item;
        }
        return keys;
    }
}

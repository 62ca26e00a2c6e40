package com.example.shop;

import io.lettuce.core.RedisFuture;
import io.lettuce.core.RedisURI;
import io.lettuce.core.cluster.RedisClusterClient;
import io.lettuce.core.cluster.api.StatefulRedisClusterConnection;
import io.lettuce.core.codec.ByteArrayCodec;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Scanner;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;

/**
 * Pipelined GETs, flushed once a batch. Each caller has a connection of its own, as that needs.
 *
 * <p>Each line of input has the callers, the keys and the milliseconds of one turn. The answer is each read's nanoseconds.
 */
public final class Main {
    private Main() {}

    public static void main(String[] arguments) throws Exception {
        RedisURI seed = RedisURI.create(System.getProperty("url"));
        seed.setVerifyPeer(false);
        RedisClusterClient client = RedisClusterClient.create(seed);
        List<StatefulRedisClusterConnection<byte[], byte[]>> connections = new ArrayList<>();
        ExecutorService threads = Executors.newCachedThreadPool();
        System.out.println("ready");
        Scanner input = new Scanner(System.in, "UTF-8");
        while (input.hasNextInt()) {
            int callers = input.nextInt();
            List<byte[]> keys = keys(input.nextInt());
            while (connections.size() < callers) {
                connections.add(connect(client));
            }
            long end = System.nanoTime() + input.nextLong() * 1_000_000;
            List<Future<List<Long>>> turns = new ArrayList<>();
            for (StatefulRedisClusterConnection<byte[], byte[]> connection : connections.subList(0, callers)) {
                turns.add(threads.submit(() -> readUntil(end, connection, keys)));
            }
            List<Long> times = new ArrayList<>();
            for (Future<List<Long>> turn : turns) {
                times.addAll(turn.get());
            }
            System.out.println(times);
        }
        Runtime.getRuntime().halt(0);
    }

    private static List<byte[]> keys(int count) {
        List<byte[]> keys = new ArrayList<>();
        for (int number = 0; number < count; number++) {
            keys.add(String.format("price:%06d", number).getBytes(StandardCharsets.UTF_8));
        }
        return keys;
    }

    /** A command to a node that is not connected yet would miss its flush. */
    private static StatefulRedisClusterConnection<byte[], byte[]> connect(RedisClusterClient client) {
        StatefulRedisClusterConnection<byte[], byte[]> connection = client.connect(ByteArrayCodec.INSTANCE);
        keys(100).forEach(connection.sync()::get);
        connection.setAutoFlushCommands(false);
        return connection;
    }

    private static List<Long> readUntil(long end, StatefulRedisClusterConnection<byte[], byte[]> connection, List<byte[]> keys)
            throws Exception {
        List<Long> times = new ArrayList<>();
        for (long started = System.nanoTime(); started < end; started = System.nanoTime()) {
            List<RedisFuture<byte[]>> replies = new ArrayList<>(keys.size());
            for (byte[] key : keys) {
                replies.add(connection.async().get(key));
            }
            connection.flushCommands();
            for (RedisFuture<byte[]> reply : replies) {
                if (reply.get() == null) {
                    throw new IllegalStateException("a value was lost");
                }
            }
            times.add(System.nanoTime() - started);
        }
        return times;
    }
}

package com.example.shop;

import io.lettuce.core.ReadFrom;
import io.lettuce.core.cluster.RedisClusterClient;
import io.lettuce.core.cluster.api.StatefulRedisClusterConnection;
import java.io.IOException;
import java.time.Duration;
import java.util.LinkedList;
import java.util.List;
import java.util.concurrent.Callable;

/** A pricing service on Lettuce. System properties say what a run stages. */
public final class Main {
    private static final int PORT = Integer.getInteger("port");
    private static final int THREADS = Integer.getInteger("threads", 4);
    private static final int THINK_MS = Integer.getInteger("think", 50);
    /** What a callback does on the event loop: one of {@link Audit.Work}. */
    private static final String CALLBACK = System.getProperty("callback");
    /** Whether the callback is given an executor of its own, which is the cure. */
    private static final boolean OFFLOADED = Boolean.getBoolean("offloaded");
    private static final boolean FROM_REPLICAS = Boolean.getBoolean("replicas");
    /** Whether full collections follow one another, as in a heap that is nearly full. */
    private static final boolean COLLECTING = Boolean.getBoolean("collecting");

    private static final List<Integer> BALLAST = new LinkedList<>();

    private Main() {}

    public static void main(String[] arguments) throws IOException {
        StatefulRedisClusterConnection<String, String> connection =
                RedisClusterClient.create("redis://127.0.0.1:" + PORT).connect();
        connection.setTimeout(Duration.ofMinutes(10));
        if (FROM_REPLICAS) {
            connection.setReadFrom(ReadFrom.REPLICA);
        }
        Prices prices = new Prices(connection);
        prices.fill();
        prices.quote();
        for (int number = 0; number < THREADS; number++) {
            repeat("rpc-" + number, prices::quote);
        }
        if (CALLBACK != null) {
            repeat("audit", new Audit(connection, Audit.Work.valueOf(CALLBACK), OFFLOADED)::check);
        }
        if (COLLECTING) {
            repeat("importer", Main::collect);
        }
        System.out.println("ready");
        while (System.in.read() >= 0) {
            // It runs until its input ends.
        }
        System.exit(0);
    }

    private static Object collect() {
        while (BALLAST.size() < 1_000_000) {
            BALLAST.add(BALLAST.size());
        }
        System.gc();
        return BALLAST;
    }

    private static void repeat(String name, Callable<?> request) {
        Runnable loop = () -> {
            try {
                while (true) {
                    request.call();
                    Thread.sleep(THINK_MS);
                }
            } catch (Exception failure) {
                failure.printStackTrace();
            }
        };
        new Thread(loop, name).start();
    }
}

package com.example.shop;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ThreadFactory;
import java.util.function.Supplier;

/** Runs the RPC threads, prints `ready`, answers each input line with the ledger, and ends with the input. */
public final class Workload {
    private static final List<Object[]> BALLAST = new ArrayList<>();

    private Workload() {}

    public static void run(Catalog catalog, Supplier<Batch> batches) throws Exception {
        fillHeap();
        Ledger ledger = new Ledger(catalog.nodes);
        GameCache cache = new GameCache(batches, catalog, ledger);
        CountDownLatch start = new CountDownLatch(1);
        ThreadFactory factory = Settings.VIRTUAL ? virtualThreads() : Thread::new;
        Thread[] workers = new Thread[Settings.THREADS];
        for (int index = 0; index < workers.length; index++) {
            int worker = index;
            workers[worker] = factory.newThread(() -> work(worker, cache, catalog, start));
            workers[worker].setName("rpc-" + worker);
            workers[worker].start();
        }
        start.countDown();
        System.out.println("ready");
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        List<Batch> audited = new ArrayList<>();
        while (input.readLine() != null) {
            audited.clear();
            if (Settings.AUDIT) {
                audited.addAll(cache.openBatches());
            }
            System.out.println(ledger.record(workers));
        }
        Runtime.getRuntime().halt(0);
    }

    private static void work(int worker, GameCache cache, Catalog catalog, CountDownLatch start) {
        Random random = new Random(worker);
        try {
            start.await();
            while (true) {
                List<String> keys = new ArrayList<>();
                while (keys.size() < Settings.KEYS_PER_REQUEST) {
                    keys.add(catalog.keys.get(random.nextInt(catalog.keys.size())));
                }
                serveOrGiveUp(worker, cache, keys);
                if (Settings.THINK_MS > 0) {
                    Thread.sleep(Settings.THINK_MS);
                }
            }
        } catch (InterruptedException stopped) {
            Thread.currentThread().interrupt();
        }
    }

    private static void serveOrGiveUp(int worker, GameCache cache, List<String> keys) {
        try {
            cache.serve(worker, keys);
        } catch (RuntimeException failure) {
            // With a wait limit, failed requests are part of the incident.
            if (Settings.WAIT_LIMIT_MS < 0) {
                throw failure;
            }
        }
    }

    /** By reflection, so that the same classes run on JDK 8. */
    private static ThreadFactory virtualThreads() throws ReflectiveOperationException {
        Object builder = Thread.class.getMethod("ofVirtual").invoke(null);
        return (ThreadFactory) Class.forName("java.lang.Thread$Builder").getMethod("factory").invoke(builder);
    }

    /** Many small objects, which is what makes a heap slow to walk: 52 bytes each, with its slot. */
    private static void fillHeap() {
        for (int megabyte = 0; megabyte < Settings.BALLAST_MB; megabyte++) {
            Object[] chunk = new Object[20_165];
            for (int index = 0; index < chunk.length; index++) {
                chunk[index] = new long[4];
            }
            BALLAST.add(chunk);
        }
    }
}

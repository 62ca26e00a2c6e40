package com.example.shop;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;

/** The application's own code: one method for each way to use, or misuse, the pools. */
final class GameCache {
    private static final ThreadLocal<List<Batch>> BOUND_TO_THREAD = ThreadLocal.withInitial(ArrayList::new);

    private final Map<Integer, Batch> registry = new ConcurrentHashMap<>();
    private final Supplier<Batch> batches;
    private final Catalog catalog;
    private final Ledger ledger;

    GameCache(Supplier<Batch> batches, Catalog catalog, Ledger ledger) {
        this.batches = batches;
        this.catalog = catalog;
        this.ledger = ledger;
    }

    List<Batch> openBatches() {
        return new ArrayList<>(registry.values());
    }

    void serve(int worker, List<String> keys) {
        switch (Settings.MODE) {
            case THREAD_LOCAL:
                getInThreadScope(worker, keys);
                return;
            case LEAK:
                getAndForget(worker, keys.get(0));
                return;
            case NESTED:
                whileHolding(keys.get(0), () -> whileHolding(keys.get(0), Thread::yield));
                return;
            case LOCKED:
                whileHolding(keys.get(0), () -> getUnderLock(keys.get(0)));
                return;
            case SINGLE:
                batchGet(worker, keys.subList(0, 1));
                return;
            case ORDERED:
                keys.sort(Comparator.comparing(catalog::nodeOf));
                batchGet(worker, keys);
                return;
            default:
                batchGet(worker, keys);
        }
    }

    private void batchGet(int worker, List<String> keys) {
        try (Batch batch = batches.get()) {
            try {
                if (Settings.MODE == Settings.Mode.REGISTRY) {
                    registry.put(worker, batch);
                }
                for (String key : keys) {
                    ledger.asks(worker, catalog.nodeOf(key));
                    batch.get(key);
                    ledger.got(worker, catalog.nodeOf(key));
                }
                batch.sync();
            } finally {
                registry.remove(worker);
                ledger.finishes(worker);
            }
        }
    }

    private void whileHolding(String key, Runnable work) {
        try (Batch batch = batches.get()) {
            batch.get(key);
            batch.sync();
            work.run();
        }
    }

    private synchronized void getUnderLock(String key) {
        whileHolding(key, Thread::yield);
    }

    private void getInThreadScope(int worker, List<String> keys) {
        try {
            for (String key : keys) {
                if (!ledger.holds(worker, catalog.nodeOf(key))) {
                    bindToThread(worker, key);
                }
            }
        } finally {
            ledger.finishes(worker);
            BOUND_TO_THREAD.get().forEach(Batch::close);
            BOUND_TO_THREAD.get().clear();
        }
    }

    private void bindToThread(int worker, String key) {
        Batch batch = batches.get();
        ledger.asks(worker, catalog.nodeOf(key));
        batch.get(key);
        ledger.got(worker, catalog.nodeOf(key));
        BOUND_TO_THREAD.get().add(batch);
    }

    private void getAndForget(int worker, String key) {
        int node = catalog.nodeOf(key);
        Batch batch = batches.get();
        try {
            ledger.asks(worker, node);
            batch.get(key);
            ledger.got(worker, node);
            batch.sync();
        } finally {
            ledger.finishes(worker);
        }
        if (node == 0) {
            ledger.leaks(node);
        } else {
            batch.close();
        }
    }
}

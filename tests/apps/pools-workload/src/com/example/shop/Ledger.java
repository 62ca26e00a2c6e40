package com.example.shop;

import java.util.List;
import java.util.StringJoiner;
import java.util.concurrent.atomic.AtomicIntegerArray;
import java.util.concurrent.atomic.LongAdder;

/** Who holds and who awaits what. It is all numbers, so it gives a heap walk no hint. */
final class Ledger {
    private static final int NOTHING = 0;
    private static final int AWAITS = 1;
    private static final int HOLDS = 2;

    private final List<String> nodes;
    private final AtomicIntegerArray states;
    private final AtomicIntegerArray leaked;
    private final LongAdder requests = new LongAdder();
    private final LongAdder changes = new LongAdder();

    Ledger(List<String> nodes) {
        this.nodes = nodes;
        states = new AtomicIntegerArray(Settings.THREADS * nodes.size());
        leaked = new AtomicIntegerArray(nodes.size());
    }

    boolean holds(int worker, int node) {
        return states.get(worker * nodes.size() + node) == HOLDS;
    }

    void asks(int worker, int node) {
        if (!holds(worker, node)) {
            set(worker, node, AWAITS);
        }
    }

    void got(int worker, int node) {
        set(worker, node, HOLDS);
    }

    void leaks(int node) {
        leaked.incrementAndGet(node);
    }

    /** Called before the connections go back, so the ledger never shows more than is held. */
    void finishes(int worker) {
        for (int node = 0; node < nodes.size(); node++) {
            set(worker, node, NOTHING);
        }
        requests.increment();
    }

    /** One line of JSON. `parked` counts the workers that wait on a full pool; `settled` means all. */
    String record(Thread[] workers) {
        long changesBefore = changes.sum();
        StringJoiner pools = new StringJoiner(",", "{", "}");
        int parked = 0;
        for (int node = 0; node < nodes.size(); node++) {
            StringJoiner waiting = new StringJoiner(",", "[", "]");
            StringJoiner holding = new StringJoiner(",", "[", "]");
            int taken = leaked.get(node);
            int parkedHere = 0;
            for (int worker = 0; worker < workers.length; worker++) {
                int state = states.get(worker * nodes.size() + node);
                String name = '"' + workers[worker].getName() + '"';
                if (state == HOLDS) {
                    holding.add(name);
                    taken++;
                } else if (state == AWAITS) {
                    waiting.add(name);
                    parkedHere += workers[worker].getState().name().endsWith("WAITING") ? 1 : 0;
                }
            }
            parked += taken == Settings.POOL_SIZE ? parkedHere : 0;
            pools.add("\"" + nodes.get(node) + "\":{\"waiting\":" + waiting + ",\"holding\":" + holding
                    + ",\"leaked\":" + leaked.get(node) + "}");
        }
        parked = changes.sum() == changesBefore ? parked : 0;
        return "{\"requests\":" + requests.sum() + ",\"parked\":" + parked + ",\"settled\":"
                + (parked == workers.length) + ",\"pools\":" + pools + "}";
    }

    private void set(int worker, int node, int state) {
        changes.increment();
        states.set(worker * nodes.size() + node, state);
    }
}

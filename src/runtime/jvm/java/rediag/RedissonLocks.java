package rediag;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.locks.LockSupport;

/**
 * The locks that one Redisson client awaits or keeps alive. It subscribes to each lock that it
 * awaits, and its watchdog lists each that it renews. One taken with a lease is in neither list.
 */
final class RedissonLocks {
    private static final int MOST_LOCKS = 500;

    private final Heap heap;
    private final Redisson client;
    private final String prefix;
    private final Map<Object, List<Thread>> parked = new IdentityHashMap<>();
    private final Map<Long, Thread> threadsById = new HashMap<>();
    /** By key. */
    private final Map<String, List<Thread>> waiters = new LinkedHashMap<>();
    private final Map<String, Long> queued = new LinkedHashMap<>();
    private final Map<String, Object> renewals = new LinkedHashMap<>();

    /** `sharedWatchdog` is the one map in which older versions list the locks of all clients. */
    RedissonLocks(Heap heap, Redisson client, Object sharedWatchdog, List<Thread> threads) {
        this.heap = heap;
        this.client = client;
        prefix = client.id() + ":";
        for (Thread thread : threads) {
            threadsById.put(heap.number(thread, "tid"), thread);
            Object blocker = LockSupport.getBlocker(thread);
            if (!parked.containsKey(blocker)) {
                parked.put(blocker, new ArrayList<Thread>());
            }
            parked.get(blocker).add(thread);
        }
        readSubscriptions();
        readWatchdog(sharedWatchdog);
    }

    /** Those that are awaited come first. */
    List<Resource> all() {
        Map<String, Object> keys = new LinkedHashMap<String, Object>(queued);
        keys.putAll(renewals);
        String deployment = client.deployment();
        List<Resource> locks = new ArrayList<>();
        for (String key : keys.keySet()) {
            if (locks.size() < MOST_LOCKS) {
                locks.add(describe(key, deployment));
            }
        }
        return locks;
    }

    private void readSubscriptions() {
        for (Map.Entry<Object, Object> entry : client.lockSubscriptions().entrySet()) {
            String key = withoutPrefix(entry.getKey());
            Object latch = heap.get(heap.get(entry.getValue(), "latch"), "sync");
            Long callers = heap.number(entry.getValue(), "counter");
            if (key == null || latch == null || callers == null) {
                continue;
            }
            List<Thread> threads = parked.containsKey(latch) ? parked.get(latch) : new ArrayList<Thread>();
            key = withoutWaiter(key, threads);
            if (!queued.containsKey(key)) {
                queued.put(key, 0L);
                waiters.put(key, new ArrayList<Thread>());
            }
            queued.put(key, queued.get(key) + callers);
            waiters.get(key).addAll(threads);
        }
    }

    private void readWatchdog(Object sharedWatchdog) {
        for (Map.Entry<Object, Object> entry : Heap.entries(sharedWatchdog).entrySet()) {
            String key = withoutPrefix(entry.getKey());
            if (key != null) {
                renewals.put(key, entry.getValue());
            }
        }
        Object scheduler = heap.get(heap.get(client.manager, "serviceManager"), "renewalScheduler");
        for (String task : new String[] {"readLockReference", "reference"}) {
            Object byKey = heap.get(heap.get(heap.get(scheduler, task), "value"), "name2entry");
            for (Map.Entry<Object, Object> entry : Heap.entries(byKey).entrySet()) {
                renewals.put(String.valueOf(entry.getKey()), entry.getValue());
            }
        }
    }

    private Resource describe(String key, String deployment) {
        Object renewal = renewals.get(key);
        // The key stays out of the id, so that a redacted report can replace it.
        Resource lock = new Resource("lock-" + Integer.toHexString((prefix + key).hashCode()), "lock", renewal);
        if (waiters.containsKey(key)) {
            lock.waiters.addAll(waiters.get(key));
        }
        for (String field : new String[] {"threadId2counter", "threadId2lockName", "threadIds"}) {
            for (Object id : Heap.entries(heap.get(renewal, field)).keySet()) {
                if (id instanceof Long && !lock.holders.contains(id)) {
                    lock.holders.add((Long) id);
                }
            }
        }
        Thread holder = lock.holders.isEmpty() ? null : threadsById.get(lock.holders.get(0));
        lock.description
                .put("library", "Redisson")
                .put("key", key)
                .put("deployment", deployment)
                .put("database", client.setting("database"))
                .put("capacity", 1)
                .put("is_renewed", renewal != null)
                .put("queued", queued.containsKey(key) ? queued.get(key) : 0L)
                .put("holder", holder == null ? null : Threads.nameOf(heap, holder));
        return lock;
    }

    /** Null if the name is another client's. */
    private String withoutPrefix(Object name) {
        boolean isOurs = name instanceof String && ((String) name).startsWith(prefix);
        return isOurs ? ((String) name).substring(prefix.length()) : null;
    }

    /** A fair lock has a subscription for each waiter, whose id ends the name. */
    private String withoutWaiter(String key, List<Thread> threads) {
        String suffix = threads.size() == 1 ? ":" + heap.number(threads.get(0), "tid") : null;
        boolean hasSuffix = suffix != null && key.endsWith(suffix);
        return hasSuffix && !renewals.containsKey(key) ? key.substring(0, key.length() - suffix.length()) : key;
    }
}

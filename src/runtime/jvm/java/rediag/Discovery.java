package rediag;

import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.WeakHashMap;

/** The pools and Redisson clients found so far. No one route finds them in every application, so all are taken. */
final class Discovery {
    private final Heap heap;
    /** Weak, so that being watched keeps no pool alive. */
    private final Map<String, WeakReference<Object>> known = new LinkedHashMap<>();
    private final Set<Object> redissonManagers = Collections.newSetFromMap(new WeakHashMap<Object, Boolean>());
    private WeakReference<Object> sharedWatchdog = new WeakReference<>(null);
    private int count;

    Discovery(Heap heap) {
        this.heap = heap;
    }

    List<Pool> pools() {
        List<Pool> pools = new ArrayList<>();
        for (Iterator<Map.Entry<String, WeakReference<Object>>> all = known.entrySet().iterator(); all.hasNext(); ) {
            Map.Entry<String, WeakReference<Object>> entry = all.next();
            Object object = entry.getValue().get();
            Pool pool = object == null ? null : new Pool(heap, object, entry.getKey());
            if (pool == null || pool.isClosed()) {
                all.remove();
            } else {
                pools.add(pool);
            }
        }
        return pools;
    }

    List<Redisson> redissons() {
        List<Redisson> clients = new ArrayList<>();
        for (Object manager : redissonManagers) {
            clients.add(new Redisson(heap, manager));
        }
        return clients;
    }

    /** The one map in which older versions of Redisson list the locks that they renew, or null. */
    Object sharedWatchdog() {
        return sharedWatchdog.get();
    }

    /** JMX and the evictor list their pools, if they are on. Otherwise any static field may lead there. */
    void searchStatics(Object[] classes) {
        List<Object> registries = new ArrayList<>();
        List<Object> others = new ArrayList<>();
        for (Object loaded : classes) {
            Class<?> type = (Class<?>) loaded;
            String name = type.getName();
            if (name.endsWith("redisson.RedissonBaseLock") || name.endsWith("redisson.RedissonLock")) {
                noteWatchdog(Heap.getStatic(type, "EXPIRATION_RENEWAL_MAP"));
            }
            if (name.equals("javax.management.MBeanServerFactory") || name.endsWith("pool2.impl.EvictionTimer")) {
                Heap.addStatics(type, registries);
            } else if (type.getClassLoader() != null && !name.startsWith("rediag.")) {
                Heap.addStatics(type, others);
            }
        }
        search(registries);
        search(others);
    }

    private void noteWatchdog(Object locks) {
        if (locks != null) {
            sharedWatchdog = new WeakReference<>(locks);
        }
    }

    /** Whether it found a pool that was not known. */
    boolean search(List<Object> starts) {
        Set<Object> met = Collections.newSetFromMap(new IdentityHashMap<Object, Boolean>());
        for (WeakReference<Object> pool : known.values()) {
            met.add(pool.get());
        }
        int before = count;
        Search search = new Search(heap, starts, Heap.walkLimit() / 3);
        redissonManagers.addAll(search.redissonManagers);
        for (Object object : search.pools) {
            Pool pool = new Pool(heap, object, "pool-" + (count + 1));
            if (met.add(object) && !pool.isClosed() && pool.isForRedis()) {
                known.put(pool.id, new WeakReference<>(object));
                count++;
            }
        }
        return count > before;
    }
}

package rediag;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** The locks and shared connections of the client libraries. Reading them pauses nothing. */
final class Resources {
    private final Heap heap;
    private final Discovery discovery;
    private final LettuceConnections connections;
    private final Lettuce lettuce;
    private Map<String, Resource> locksBefore = new HashMap<>();

    Resources(Heap heap, Discovery discovery) {
        this.heap = heap;
        this.discovery = discovery;
        connections = new LettuceConnections(heap);
        lettuce = new Lettuce(heap, connections);
    }

    /** A lock that nobody here awaits is listed once it has been held from one sample to the next. */
    Json sample() throws InterruptedException {
        Json message = Json.message("resources");
        List<Json> listed = lettuce.look(message);
        Map<String, Resource> locks = locks(Arrays.asList(Threads.platform()));
        for (Resource lock : locks.values()) {
            if (!lock.waiters.isEmpty() || lock.turn == null || lock.hasSameTurnAs(locksBefore.get(lock.id))) {
                listed.add(lock.description);
            }
            lock.waiters.clear();
        }
        locksBefore = locks;
        return message.put("resources", listed);
    }

    /** By id. A connection is listed only if a command waits behind another. */
    Map<String, Resource> withThreads(List<Thread> threads) {
        Map<String, Resource> all = locks(threads);
        for (Object handler : connections.handlers()) {
            SharedConnection connection = new SharedConnection(heap, handler);
            if (connection.inFlight() > 1) {
                Resource described = connection.describeWithThreads();
                all.put(described.id, described);
            }
        }
        return all;
    }

    private Map<String, Resource> locks(List<Thread> threads) {
        Map<String, Resource> locks = new LinkedHashMap<>();
        for (Redisson client : discovery.redissons()) {
            for (Resource lock : new RedissonLocks(heap, client, discovery.sharedWatchdog(), threads).all()) {
                locks.put(lock.id, lock);
            }
        }
        return locks;
    }

    List<Json> redissonPools() {
        List<Json> pools = new ArrayList<>();
        for (Redisson client : discovery.redissons()) {
            pools.addAll(client.pools());
        }
        return pools;
    }
}

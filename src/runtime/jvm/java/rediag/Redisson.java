package rediag;

import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;

/** One Redisson client, read through the fields of its connection manager. */
final class Redisson {
    private static final int FUTURES_TO_THE_CALLER = 2;

    final Object manager;
    private final Heap heap;

    Redisson(Heap heap, Object manager) {
        this.heap = heap;
        this.manager = manager;
    }

    /** The random id with which the names of its locks' owners begin. */
    String id() {
        return String.valueOf(heap.either(heap.get(manager, "serviceManager"), manager, "id"));
    }

    /** Two pools for each node: one for commands, and one for subscriptions. */
    List<Json> pools() {
        List<Json> pools = new ArrayList<>();
        for (Object shard : shards()) {
            Object primary = heap.get(shard, "masterEntry");
            Set<Object> nodes = Collections.newSetFromMap(new IdentityHashMap<Object, Boolean>());
            nodes.add(primary);
            nodes.addAll(Heap.entries(heap.get(shard, "client2Entry")).values());
            for (Object node : nodes) {
                Long size = setting(node == primary ? "masterConnectionPoolSize" : "slaveConnectionPoolSize");
                Object commands = permits(node, "connectionsHolder", "freeConnectionsCounter");
                addPool(pools, node, commands, size, null);
                Object subscriptions = permits(node, "pubSubConnectionsHolder", "freeSubscribeConnectionsCounter");
                addPool(pools, node, subscriptions, setting("subscriptionConnectionPoolSize"), "subscriptions");
            }
        }
        return pools;
    }

    /** The lowest address among its primaries, which all clients of one deployment agree on. */
    String deployment() {
        String lowest = null;
        for (Object shard : shards()) {
            String address = address(heap.get(shard, "masterEntry"));
            if (address != null && (lowest == null || address.compareTo(lowest) < 0)) {
                lowest = address;
            }
        }
        return lowest;
    }

    /** An entry for each lock that is awaited, by the client's id and the key. */
    Map<Object, Object> lockSubscriptions() {
        return Heap.entries(heap.get(heap.get(heap.get(manager, "subscribeService"), "lockPubSub"), "entries"));
    }

    Long setting(String name) {
        return heap.number(heap.either(manager, heap.get(manager, "serviceManager"), "config"), name);
    }

    private List<Object> shards() {
        List<Object> shards = new ArrayList<>(Heap.entries(heap.get(manager, "client2entry")).values());
        Object only = heap.get(manager, "masterSlaveEntry");
        if (shards.isEmpty() && only != null) {
            shards.add(only);
        }
        return shards;
    }

    /** Older versions keep both semaphores in the node's entry. */
    private Object permits(Object node, String holder, String oldField) {
        Object permits = heap.get(heap.get(node, holder), "freeConnectionsCounter");
        return permits == null ? heap.get(node, oldField) : permits;
    }

    private void addPool(List<Json> pools, Object node, Object permits, Long size, String purpose) {
        Object counter = heap.get(permits, "counter");
        Long free = counter == null ? heap.number(permits, "counter") : heap.number(counter, "value");
        if (free == null || size == null) {
            return;
        }
        Object queue = heap.get(permits, "listeners");
        Object index = heap.get(queue, "index");
        int waiters = free > 0 ? 0 : liveRequests(index == null ? queue : index);
        if (purpose != null) {
            // A subscriber joins the queue again with each try, and never leaves it.
            waiters = Math.min(waiters, Math.max(1, locksAwaitingSubscription()));
        }
        pools.add(new Json()
                .put("id", "redisson-" + Integer.toHexString(System.identityHashCode(permits)))
                .put("node", address(node))
                .put("library", "Redisson")
                .put("purpose", purpose)
                .put("max", size)
                .put("in_use", Math.max(0, size - Math.max(0, free)))
                .put("wait_limit_ms", waitLimit())
                .put("waiters", waiters));
    }

    private int liveRequests(Object queue) {
        int count = 0;
        for (Object request : Heap.items(queue)) {
            count += hasBeenGivenUp(request, FUTURES_TO_THE_CALLER) ? 0 : 1;
        }
        return count;
    }

    /** Many versions leave a try that has timed out in the queue, and end only a future that it would complete. */
    private boolean hasBeenGivenUp(Object future, int steps) {
        if (!(future instanceof CompletableFuture)) {
            return false;
        }
        if (heap.get(future, "result") != null) {
            return true;
        }
        Object callback = steps == 0 ? null : heap.get(heap.get(future, "stack"), "fn");
        for (Object captured : callback == null ? new Object[0] : heap.references(callback)) {
            if (hasBeenGivenUp(captured, steps - 1)) {
                return true;
            }
        }
        return false;
    }

    private int locksAwaitingSubscription() {
        int count = 0;
        for (Object entry : lockSubscriptions().values()) {
            Object promise = heap.get(entry, "promise");
            count += promise != null && heap.get(promise, "result") == null ? 1 : 0;
        }
        return count;
    }

    /** A caller gives up once all its attempts have failed. The newest versions vary the gap. */
    private long waitLimit() {
        Long attempts = setting("retryAttempts");
        Long gap = setting("retryInterval");
        return ((attempts == null ? 3 : attempts) + 1) * (gap == null || gap <= 0 ? 1500 : gap);
    }

    private String address(Object node) {
        Object resolved = heap.get(heap.get(node, "client"), "resolvedAddr");
        InetSocketAddress peer = resolved instanceof InetSocketAddress ? (InetSocketAddress) resolved : null;
        boolean isKnown = peer != null && peer.getAddress() != null;
        return isKnown ? Pool.join(peer.getAddress().getHostAddress(), peer.getPort()) : null;
    }
}

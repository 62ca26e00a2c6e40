package rediag;

import java.net.InetSocketAddress;
import java.net.Socket;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.locks.LockSupport;

/** A commons-pool2 GenericObjectPool, from 2.4 on, read through its fields. */
final class Pool {
    /** Between them, these lead from the factory or a connection to the address in Jedis and Lettuce. */
    private static final String[] TOWARDS_ADDRESS = {
        "hostAndPort", "value", "jedisSocketFactory", "connectionBuilder", "socketFactory", "client", "connection", "socket",
        "channelWriter", "delegate", "channel"
    };
    private static final int MOST_WAITERS = 1_000_000;

    final String id;
    private final Heap heap;
    private final Object pool;

    Pool(Heap heap, Object pool, String id) {
        this.heap = heap;
        this.pool = pool;
        this.id = id;
    }

    boolean isClosed() {
        return heap.number(pool, "closed") != 0;
    }

    /** Database and HTTP pools are built on the same class. */
    boolean isForRedis() {
        for (Object part : new Object[] {pool, heap.get(pool, "factory"), anyConnection()}) {
            if (part != null && heap.shape(part).isAboutRedis) {
                return true;
            }
        }
        return false;
    }

    Json describe(int waiters) {
        long max = heap.number(pool, "maxTotal");
        long idle = heap.number(heap.get(pool, "idleObjects"), "count");
        String node = address(heap.get(pool, "factory"), 4);
        return new Json()
                .put("id", id)
                .put("node", node == null ? address(anyConnection(), 6) : node)
                .put("max", max < 0 ? null : Long.valueOf(max))
                .put("in_use", Math.max(0, entries().size() - idle))
                .put("idle", idle)
                .put("wait_limit_ms", waitLimit())
                .put("borrowed_total", counter("borrowedCount"))
                .put("returned_total", counter("returnedCount"))
                .put("waiters", waiters);
    }

    /** Differs once anything has been borrowed, returned or destroyed. */
    List<Long> counters() {
        return Arrays.asList(counter("borrowedCount"), counter("returnedCount"), counter("destroyedCount"));
    }

    /** Read from the condition's own queue, which has virtual threads too. */
    List<Thread> waiters() {
        Object condition = heap.get(heap.get(pool, "idleObjects"), "notEmpty");
        List<Thread> waiters = new ArrayList<>();
        Object node = heap.get(condition, "firstWaiter");
        for (int step = 0; node != null && step < MOST_WAITERS; step++) {
            // JDK 14 renamed the field.
            Object thread = heap.get(node, heap.shape(node).fields.containsKey("waiter") ? "waiter" : "thread");
            if (thread instanceof Thread && LockSupport.getBlocker((Thread) thread) == condition) {
                waiters.add((Thread) thread);
            }
            node = heap.get(node, "nextWaiter");
        }
        return waiters;
    }

    List<Object> connections() {
        List<Object> connections = new ArrayList<>();
        for (Object entry : entries()) {
            connections.add(heap.get(entry, "object"));
        }
        return connections;
    }

    /** Each borrowed connection, with the number of its loan. */
    Map<Object, Long> loans() {
        Map<Object, Long> loans = new IdentityHashMap<>();
        for (Object entry : entries()) {
            Object state = heap.get(entry, "state");
            if (state instanceof Enum && ((Enum<?>) state).name().equals("ALLOCATED")) {
                loans.put(heap.get(entry, "object"), heap.number(entry, "borrowedCount"));
            }
        }
        return loans;
    }

    private Collection<?> entries() {
        return ((Map<?, ?>) heap.get(pool, "allObjects")).values();
    }

    private Object anyConnection() {
        for (Object entry : entries()) {
            return heap.get(entry, "object");
        }
        return null;
    }

    private long counter(String name) {
        return ((Number) heap.get(pool, name)).longValue();
    }

    Long waitLimit() {
        if (heap.number(pool, "blockWhenExhausted") == 0) {
            return 0L;
        }
        Long limit = heap.number(pool, "maxWaitMillis");
        if (limit == null) {
            // Only 2.10.0 has the second name.
            Object duration = heap.get(pool, "maxWaitDuration");
            limit = ((Duration) (duration == null ? heap.get(pool, "maxWait") : duration)).toMillis();
        }
        return limit < 0 ? null : limit;
    }

    private String address(Object object, int stepsLeft) {
        if (object instanceof Socket) {
            Object peer = ((Socket) object).getRemoteSocketAddress();
            InetSocketAddress inet = peer instanceof InetSocketAddress ? (InetSocketAddress) peer : null;
            return inet == null ? null : join(inet.getHostString(), inet.getPort());
        }
        String peer = SharedConnection.peerOf(heap, object);
        if (peer != null) {
            return peer;
        }
        Object host = heap.get(object, "host");
        Long port = heap.number(object, "port");
        if (host instanceof String && port != null) {
            return join((String) host, port);
        }
        for (int index = 0; object != null && stepsLeft > 0 && index < TOWARDS_ADDRESS.length; index++) {
            String found = address(heap.get(object, TOWARDS_ADDRESS[index]), stepsLeft - 1);
            if (found != null) {
                return found;
            }
        }
        return null;
    }

    static String join(String host, long port) {
        return (host.contains(":") && !host.startsWith("[") ? "[" + host + "]" : host) + ":" + port;
    }
}

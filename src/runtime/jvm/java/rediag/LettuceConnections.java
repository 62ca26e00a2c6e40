package rediag;

import java.lang.ref.WeakReference;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Set;

/** Finds Lettuce's connections. Each has a CommandHandler, which its event loop leads to. */
final class LettuceConnections {
    private static final long SHORTEST_GAP_NANOS = 5_000_000_000L;
    /** The gap between searches is this many times their length. */
    private static final int THRIFT = 1000;

    private final Heap heap;
    private final List<WeakReference<Object>> known = new ArrayList<>();
    private long nextSearch = System.nanoTime();

    LettuceConnections(Heap heap) {
        this.heap = heap;
    }

    List<Object> handlers() {
        long start = System.nanoTime();
        if (start - nextSearch >= 0) {
            search();
            nextSearch = start + Math.max(SHORTEST_GAP_NANOS, (System.nanoTime() - start) * THRIFT);
        }
        List<Object> handlers = new ArrayList<>();
        for (WeakReference<Object> reference : known) {
            Object handler = reference.get();
            if (handler != null) {
                handlers.add(handler);
            }
        }
        return handlers;
    }

    private void search() {
        known.clear();
        Set<Object> seen = Collections.newSetFromMap(new IdentityHashMap<Object, Boolean>());
        ArrayDeque<Object> pending = new ArrayDeque<>();
        pending.add(eventLoopTasks());
        for (int limit = Heap.walkLimit() / 4; !pending.isEmpty() && seen.size() < limit; ) {
            for (Object object : heap.references(pending.poll())) {
                if (object == null) {
                    continue;
                }
                String type = object.getClass().getName();
                if (type.endsWith("lettuce.core.protocol.CommandHandler") && seen.add(object)) {
                    known.add(new WeakReference<>(object));
                } else if (leadsToChannels(object, type) && seen.size() < limit && seen.add(object)) {
                    pending.add(object);
                }
            }
        }
    }

    /** An application may give Lettuce the event loops of its web server, which have other names. */
    private Object[] eventLoopTasks() {
        List<Object> own = new ArrayList<>();
        List<Object> others = new ArrayList<>();
        for (Thread thread : Threads.platform()) {
            if (heap.shape(thread).fields.containsKey("threadLocalMap")) {
                List<Object> tasks = thread.getName().matches("lettuce-\\w+EventLoop.*") ? own : others;
                tasks.add(heap.get(thread, "target"));
                tasks.add(heap.get(heap.get(thread, "holder"), "task"));
            }
        }
        return (own.isEmpty() ? others : own).toArray();
    }

    /** Field names differ between Netty's versions and transports, so it goes by package. */
    private static boolean leadsToChannels(Object object, String type) {
        return object instanceof Object[]
                || type.contains("netty.") && !type.contains("netty.buffer.") && !Heap.isBarrier(object)
                || type.startsWith("java.util.")
                || type.startsWith("sun.nio.ch.");
    }
}

package rediag;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;

/** The application's threads, numbered. */
final class Threads {
    private static final int MOST_VIRTUAL = 20_000;

    final List<Thread> all = new ArrayList<>();
    /** Some virtual threads may be missing. */
    boolean isPartial;

    private final Map<Thread, Integer> numbers = new IdentityHashMap<>();
    private final Map<Long, Thread> byId = new HashMap<>();

    /** Waiters are given first, so that they are in even when there are too many threads. */
    Threads(Heap heap, List<Thread> waiters) {
        for (Thread thread : platform()) {
            add(thread);
        }
        int most = all.size() + MOST_VIRTUAL;
        List<Thread> others = new ArrayList<>(waiters);
        others.addAll(tracked(heap));
        for (Thread thread : others.subList(0, Math.min(others.size(), most))) {
            add(thread);
        }
        isPartial |= others.size() > most;
        for (Thread thread : all) {
            byId.put(heap.number(thread, "tid"), thread);
        }
    }

    static Thread[] platform() {
        ThreadGroup root = Thread.currentThread().getThreadGroup();
        while (root.getParent() != null) {
            root = root.getParent();
        }
        Thread[] platform = new Thread[root.activeCount() * 2 + 64];
        return Arrays.copyOf(platform, root.enumerate(platform));
    }

    static boolean isVirtual(Thread thread) {
        return thread.getClass().getName().equals("java.lang.VirtualThread");
    }

    /** Virtual threads have no name unless they are given one. */
    static String nameOf(Heap heap, Thread thread) {
        return thread.getName().isEmpty() ? "#" + heap.number(thread, "tid") : thread.getName();
    }

    /** Null if no living thread has that id. */
    Thread withId(Long id) {
        return byId.get(id);
    }

    /** Null for a thread that is not listed. */
    Integer numberOf(Thread thread) {
        return numbers.get(thread);
    }

    private void add(Thread thread) {
        if (!(thread instanceof Agent) && !numbers.containsKey(thread)) {
            numbers.put(thread, all.size());
            all.add(thread);
        }
    }

    /** No API lists virtual threads, but the JDK keeps them in containers for its own thread dumps. */
    private List<Thread> tracked(Heap heap) {
        List<Object> containers = new ArrayList<>();
        for (String name : new String[] {"ThreadContainers", "ThreadContainers$RootContainer$TrackingRootContainer"}) {
            try {
                Heap.addStatics(Class.forName("jdk.internal.vm." + name, false, null), containers);
            } catch (ClassNotFoundException noVirtualThreads) {
                return new ArrayList<>();
            }
        }
        Search search = new Search(heap, containers, Heap.walkLimit());
        isPartial = search.gaveUp || "false".equals(System.getProperty("jdk.trackAllThreads"));
        return search.threads;
    }
}

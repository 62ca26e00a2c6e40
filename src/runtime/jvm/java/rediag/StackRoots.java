package rediag;

import java.util.ArrayList;
import java.util.List;

/** What each thread has in its frames, read in one short pause. */
final class StackRoots {
    private static final int KIND_BITS = 3;
    private static final int THREAD = 1;
    private static final int VIRTUAL_THREAD = 2;
    private static final int VIRTUAL_THREAD_LIST = 3;
    private static final int CONNECTION = 4;
    private static final int SHARED = 6;

    /** By thread number: the objects that only that thread has, and every connection that it has. */
    final List<List<Object>> ofThread = new ArrayList<>();
    /** Objects, other than connections, that several threads have. */
    final List<Object> shared = new ArrayList<>();
    long pauseNanos;

    StackRoots(List<Thread> threads, List<Object> connections) {
        long tags = Vm.openTags();
        if (tags == 0) {
            throw new UnsupportedOperationException();
        }
        try {
            read(tags, threads, connections);
        } finally {
            Vm.closeTags(tags);
        }
    }

    private void read(long tags, List<Thread> threads, List<Object> connections) {
        Object[] virtualThreads = tagThreads(tags, threads);
        for (int number = 0; number < connections.size(); number++) {
            Vm.setTag(tags, connections.get(number), (long) number << KIND_BITS | CONNECTION);
        }
        long start = System.nanoTime();
        long[] sightings = Vm.markStackRoots(tags, virtualThreads);
        pauseNanos = System.nanoTime() - start;
        Object[] marked = sightings == null ? null : Vm.marked(tags, threads.size());
        if (marked == null) {
            throw new UnsupportedOperationException();
        }
        for (long sighting : sightings) {
            ofThread.get((int) sighting).add(connections.get((int) (sighting >> 32)));
        }
        for (Object object : marked) {
            long tag = Vm.tagOf(tags, object);
            (tag == SHARED ? shared : ofThread.get((int) (tag >> KIND_BITS))).add(object);
        }
    }

    /** Gives the virtual ones, if any, in a list that the walk will enter. */
    private Object[] tagThreads(long tags, List<Thread> threads) {
        List<Thread> virtual = new ArrayList<>();
        for (Thread thread : threads) {
            boolean isVirtual = Threads.isVirtual(thread);
            Vm.setTag(tags, thread, (long) ofThread.size() << KIND_BITS | (isVirtual ? VIRTUAL_THREAD : THREAD));
            ofThread.add(new ArrayList<Object>());
            if (isVirtual) {
                virtual.add(thread);
            }
        }
        if (virtual.isEmpty()) {
            return null;
        }
        Object[] list = virtual.toArray();
        Vm.setTag(tags, list, VIRTUAL_THREAD_LIST);
        return list;
    }
}

package rediag;

import java.util.ArrayList;
import java.util.BitSet;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;

/**
 * Which threads hold a connection, as opposed to merely being able to reach it.
 *
 * <p>All threads are walked from their roots together, a level at a time. An object that two
 * threads meet is shared, and the walk does not go through it. If one had already gone through,
 * both are named for what it found. The reader of heap dumps applies the same rule.
 */
final class HolderWalk {
    private static final int DEPTH = 10;
    private static final int MOST_STEPS_PER_THREAD = 100_000;

    /** Some thread reaches more objects than were looked at. */
    boolean gaveUp;

    private final Heap heap;
    private final Map<Object, List<Visit>> arrivals = new IdentityHashMap<>();
    private final Map<Object, Visit> firstVisits = new IdentityHashMap<>();
    private final int limit = Heap.walkLimit();
    private final BitSet waiters;
    private final int[] steps;
    private List<Visit> next = new ArrayList<>();
    private int remembered;

    HolderWalk(Heap heap, StackRoots roots, List<Object> connections, BitSet waiters) {
        this.heap = heap;
        this.waiters = waiters;
        steps = new int[roots.ofThread.size()];
        for (Object connection : connections) {
            arrivals.put(connection, new ArrayList<Visit>());
        }
        for (Object object : roots.shared) {
            firstVisits.put(object, new Visit(object, -1, null));
        }
        for (int thread = 0; thread < steps.length; thread++) {
            meet(roots.ofThread.get(thread).toArray(), thread, null);
        }
        for (int depth = 0; depth < DEPTH; depth++) {
            walkLevel();
        }
    }

    Set<Integer> threadsReaching(Object connection) {
        Set<Integer> threads = new TreeSet<>();
        for (Visit arrival : arrivals.get(connection)) {
            arrival.addClaimants(threads);
        }
        return threads;
    }

    private void walkLevel() {
        // What is shared is settled for the whole level first, so the threads' order is no matter.
        List<Visit> level = new ArrayList<>();
        for (Visit visit : next) {
            if (!visit.isShared()) {
                level.add(visit);
            }
        }
        next = new ArrayList<>();
        for (Visit visit : level) {
            meet(heap.references(visit.object), visit.thread, visit);
        }
    }

    private void meet(Object[] objects, int thread, Visit from) {
        // A huge array is passed over, so that the rest of the thread's objects are still seen.
        if (objects.length > MOST_STEPS_PER_THREAD) {
            gaveUp = true;
            return;
        }
        // Half of the budget is kept for the waiters, whom a proof is about.
        int allowed = waiters.get(thread) ? limit : limit / 2;
        for (Object object : objects) {
            if (++steps[thread] > MOST_STEPS_PER_THREAD || remembered > allowed && from != null) {
                gaveUp = true;
                return;
            }
            if (!heap.isLeaf(object) && !Heap.isBarrier(object) && !heap.shape(object).isPool
                    && !heap.shape(object).isLoanRegister) {
                arrive(object, thread, from);
            }
        }
    }

    private void arrive(Object object, int thread, Visit from) {
        Visit first = firstVisits.get(object);
        if (first != null && (first.thread == thread || first.thread < 0)) {
            return;
        }
        Visit visit = new Visit(object, thread, from);
        remembered++;
        if (arrivals.containsKey(object)) {
            arrivals.get(object).add(visit);
        } else if (first == null) {
            firstVisits.put(object, visit);
            next.add(visit);
        } else {
            first.contest(visit);
        }
    }
}
